"""Follows which constants are sparse matrices, and gives one a stand-in when it needs that.

    L = sparse.diags(...).tocsr()       # runs as it stands, and is known to be sparse
    A = x * L                           # a stand-in is made of L, and multiplied

A matrix that the model writes a derivative into, as in `A = lil_matrix(...); A[0, 0] = x`, needs
its stand-in from the start. The write notes where the matrix was made, and the next round does so.
"""

from __future__ import annotations

import importlib
import operator
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Value, constant
from s2s.ir.types import Type
from s2s.passes.specialise.engine import Handlers, Names, Specialiser
from s2s.passes.specialise.engine.arguments import split_arguments
from s2s.passes.specialise.engine.branches import make_tuple
from s2s.passes.specialise.numpy.primitives import apply_primitive
from s2s.passes.specialise.python.stand_ins import by_class, is_stand_in, may_be_stand_in
from s2s.prelude.pandas.steps import exported
from s2s.rules import stand_ins
from s2s.rules.inference import as_array, promoted, typed
from s2s.rules.registry import definition, lookup, primitive

HANDLERS = Handlers()

_FORMATS = ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")
_KEEP_FORMAT = ("copy", "astype", "conj", "conjugate", "power")
_GIVE_SPARSE = ("transpose", "multiply", "getrow", "getcol", "reshape", "asformat")
_READ_ONLY = ("toarray", "todense", "diagonal", "sum", "mean", "trace", "nonzero", "dot", "getnnz")
_METHODS = (*_GIVE_SPARSE, *_KEEP_FORMAT, "dot", *(f"to{format}" for format in _FORMATS), "T")
_CHANGE = ("setdiag", "__imul__", "__itruediv__")
# Functions of `scipy.sparse`, by whether they give an `spmatrix`. None means: as their operands.
_BUILDERS = {
    **dict.fromkeys(["diags", "spdiags", "eye", "identity"], True),
    **dict.fromkeys(["diags_array", "eye_array", "block_array"], False),
    **dict.fromkeys(["kron", "kronsum", "bmat", "hstack", "vstack", "block_diag", "tril", "triu"]),
}
_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv, operator.matmul)


@dataclass(frozen=True)
class Form:
    """Stands for the class of a constant sparse matrix. None means that a part is not known."""

    is_matrix: bool | None
    format: str | None = None


def _form_of_class(cls: Any) -> Form | None:
    if isinstance(cls, type) and cls.__module__.startswith("scipy.sparse"):
        format, _, kind = cls.__name__.partition("_")
        return Form(kind == "matrix", format) if format in _FORMATS else None
    return cls if isinstance(cls, Form) else None


def form_of(value: Value) -> Form | None:
    t = value.type
    return _form_of_class(t.cls) if t.only(ty.FOREIGN) and not t.refusal else None


def _is_real(value: Value, name: str | None) -> bool:
    """Whether an argument cannot make a matrix complex. A sparse matrix's type has `numbers`."""
    t, known = value.type, constant(value)
    if form_of(value):
        return bool(t.numbers) and not t.numbers & ty.COMPLEX
    if t.only(ty.STRING):
        return (
            name != "dtype" and isinstance(known, str) and (known in _FORMATS or known in _METHODS)
        )
    if t.only(ty.CODE):
        return any(known is each for each in (float, int, bool, np.float64, np.float32))
    if t.only(ty.TUPLE) and t.items is not None:
        return all(_is_real(typed(item), None) for item in t.items)
    return t.only(ty.NONE | ty.SLICE) or as_array(t).is_real


def _rules(name: str) -> Any:
    """A module of the rules. Looking up a function loads all of those for its namespace."""
    lookup(sys.modules["scipy.sparse"].diags)
    return importlib.import_module(f"s2s.rules.scipy.sparse.{name}")


def _stand_in(s: Specialiser, value: Value) -> Value:
    return s.call(_rules("matrices").from_constant, value)


def _result(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, form: Form, shares: bool
) -> Value:
    """A call that gives a constant matrix. `shares` says that it may be a view of its argument."""
    key = s.key()
    written, parts = definition(function), args[0].type.items if args else None
    of_parts = parts and (parts[0].only(ty.ARRAY) or all(part.is_integer for part in parts))
    if key in s.facts.inlined and written and isinstance(function, type) and of_parts:
        return s.call_with(written, args, names)
    sites = s.heap.unknown(key, origin=key).sites | (args[0].type.sites if shares else frozenset())
    real = all(map(_is_real, args, names or [None] * len(args)))
    numbers = ty.EVERY_NUMBER & ~ty.COMPLEX if real else ty.EVERY_NUMBER
    found = s.opaque(function, args, names, result=Type(ty.FOREIGN, numbers, sites=sites, cls=form))
    if key not in s.facts.inlined:
        return found
    if shares:  # what it may be a view of has no stand-in
        return _written_to(s, args[0])
    why = s.message("a derivative is written into a matrix of integers", "Make it floating point.")
    s.call(_rules("entries").check_floating, found, why)
    return _stand_in(s, found)


def _written_to(s: Specialiser, target: Value) -> Value:
    """A derivative is written into a constant. This round fails, and the next may do better."""
    s.facts.inlined.update(site.origin for site in target.type.sites if site.origin is not None)
    return s.refuse(
        "a differentiated value is written into a sparse matrix that outlives the call",
        "Write to a copy of the matrix.",
    )


def _common_class(forms: Sequence[Form | None]) -> bool | None:
    flags = {form.is_matrix if form else None for form in forms}
    return flags.pop() if len(flags) == 1 else None


def _built(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    name, forms = getattr(function, "__name__", ""), [form_of(arg) for arg in args]
    if form := _form_of_class(function):
        given = forms[0] if args else None
        shares = given is not None and (given.format in (None, form.format) or form.format == "coo")
        return _result(s, function, args, names, form, shares and "copy" not in names)
    if name not in _BUILDERS or getattr(sys.modules["scipy.sparse"], name, None) is not function:
        return None
    is_matrix = _BUILDERS[name]
    if is_matrix is None and name.startswith(("kron", "tri")):
        is_matrix = _common_class(forms[: 2 if name.startswith("kron") else 1])
    format = constant(split_arguments(args, names)[1].get("format", Const(None)))
    form = Form(is_matrix, None if format is UNKNOWN else format)
    return _result(s, function, args, names, form, False)


def _times_dense(s: Specialiser, args: Sequence[Value], k: int) -> Value | None:
    """The product of the sparse matrix at position k with an array, which has that array's rank."""
    found, dense = apply_primitive(s, primitive(operator.matmul), args, (None, None)), args[1 - k]
    if found and args[k].type.numbers:
        entries = typed(ty.numeric(args[k].type.numbers, None, None))
        result = promoted((None,) * (dense.type.rank or 0), entries, dense)
        found.type = s.complete(result._replace(active=dense.type.varied))
    return found


def _of_operator(s: Specialiser, function: Any, args: Sequence[Value]) -> Value | None:
    forms = [form_of(arg) for arg in args]
    form, k = next((form, k) for k, form in enumerate(forms) if form)
    other = args[1 - k].type
    if all(forms):
        return _result(s, function, args, (), Form(_common_class(forms)), False)
    if may_be_stand_in(other):
        return None  # its own operator is called
    multiplies = function is operator.matmul or function is operator.mul and form.is_matrix
    if multiplies and other.only(ty.ARRAY) and other.rank in (1, 2):
        return _times_dense(s, args, k)
    if not other.varied:
        scales = other.is_scalar and function in (operator.mul, operator.truediv)[: 2 - k]
        return _result(s, function, args, (), form, False) if scales else None
    if function is operator.matmul or other.refusal:
        return None
    return s.call(function, *(_stand_in(s, x) if j == k else x for j, x in enumerate(args)))


def _of_index(s: Specialiser, matrix: Value, index: Value, form: Form) -> Value | None:
    parts = index.type.items or [index.type]
    sliced = any(part.only(ty.SLICE) for part in parts) or len(parts) == 1 and parts[0].rank == 1
    lines = form.is_matrix or all(part.only(ty.SLICE) or part.rank for part in parts)
    return (
        _result(s, operator.getitem, [matrix, index], (), form, False) if sliced and lines else None
    )


def _augmented(s: Specialiser, function: Any, target: Value, value: Value) -> Value | None:
    """`target += value`, where the target is not yet a stand-in."""
    form = form_of(target)
    adds = function in (operator.iadd, operator.isub)
    if form and value.type.varied and (form.format == "lil" or not adds and not value.type.rank):
        return _written_to(s, target)
    if not (form and value.type.varied or adds and may_be_stand_in(value.type)):
        return None
    if target.type.kinds & ty.FOREIGN and not (form and form.format):
        why = s.message("this changes a constant LIL matrix in place", "Write `A = A + B`.")
        s.call(_rules("entries").check_rebinds, target, why)
    return s.call(getattr(operator, function.__name__[1:]), target, value)


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    if "scipy.sparse" not in sys.modules or "*" in names or "**" in names:
        return None
    if function is syntax.augment and not is_stand_in(args[1].type):
        if may_be_stand_in(args[1].type):
            return by_class(s, args[1], lambda target: s.call(function, args[0], target, *args[2:]))
        return _augmented(s, constant(args[0]), args[1], args[2])
    if str(getattr(function, "__module__", "")).startswith("scipy.sparse"):
        held = [t for arg in args for t in (arg.type, *_contents(arg.type))]
        if any(t.varied or may_be_stand_in(t) for t in held):
            return None
        return _built(s, function, args, names)
    if not any(map(form_of, args[:2])):
        return None
    if any(function is each for each in _ARITHMETIC):
        return _of_operator(s, function, args)
    return _of_first(s, function, args, form) if (form := form_of(args[0])) else None


def _contents(t: Type) -> list[Type]:
    held = [*t.parts(), *(site.contents for site in t.reachable() if site.kind == ty.LIST)]
    return held + [part for each in held for part in each.parts()]


def _of_first(s: Specialiser, function: Any, args: Sequence[Value], form: Form) -> Value | None:
    name = constant(args[1]) if function is getattr and len(args) == 2 else None
    if function is operator.neg or function is abs:
        return _result(s, function, args, (), form, False)
    if function is operator.getitem and not args[1].type.varied:
        return _of_index(s, args[0], args[1], form)
    if (function is operator.setitem or function is setattr) and args[2].type.varied:
        return _written_to(s, args[0])
    if name == "T":
        return _result(s, function, args, (), Form(form.is_matrix), True)
    if name == "shape" and form.is_matrix:
        return s.call(stand_ins.typed_field, *args, (0, 0))
    return None


HANDLERS.interceptors.append(_intercept)


def method(
    s: Specialiser, receiver: Value, name: str, args: Sequence[Value], names: Names
) -> Value | None:
    """A method of a constant sparse matrix, or a call of what `factorized` made of one."""
    form, varied = form_of(receiver), any(a.type.varied or may_be_stand_in(a.type) for a in args)
    if receiver.type.cls is BuiltinFunctionType and varied and "scipy.sparse.linalg" in sys.modules:
        return s.call_with(
            _rules("linalg.direct").call_factorized, [receiver, *args], (None, *names)
        )
    if form is None:
        return None
    if varied and name in _CHANGE:
        return _written_to(s, receiver)
    if name == "dot" and len(args) == 1 and args[0].type.rank:
        return s.call(operator.matmul, receiver, *args)
    if varied:
        return s.method(_stand_in(s, receiver), name, *args, names=names)
    call = syntax.call_method, [receiver, Const(name), *args], (None, None, *names)
    if name[:2] == "to" and name[2:] in _FORMATS:
        shares = form.format in (None, name[2:]) and not args
        return _result(s, *call, Form(form.is_matrix, name[2:]), shares)
    if name in _KEEP_FORMAT:
        return _result(s, *call, form, False)
    if name in _GIVE_SPARSE or name == "dot" and len(args) == 1 and form_of(args[0]):
        return _result(s, *call, Form(form.is_matrix), name in ("transpose", "reshape", "asformat"))
    if name in _READ_ONLY and len(args) <= 1 and "out" not in names:
        dense = name in ("toarray", "diagonal") and form.is_matrix
        shape = (None, None) if name == "toarray" else (None,)
        result = s.complete(ty.numeric(ty.EVERY_NUMBER, None, shape)) if dense else None
        return s.opaque(*call, result=result or s.heap.unknown(s.key()))
    return None


@HANDLERS.function(stand_ins.known_form)
def _known_form(s: Specialiser, x: Value) -> Value:
    form = form_of(x) or Form(None)
    return make_tuple(s, [Const(form.is_matrix), Const(form.format)])


@HANDLERS.function(stand_ins.is_sparse)
def _is_sparse(s: Specialiser, x: Value) -> Value:
    t = x.type
    if is_stand_in(t):
        return Const(issubclass(t.cls, (_rules("storage").Stored, _rules("dense").SparseVector)))
    if may_be_stand_in(t):
        return by_class(s, x, lambda option: _is_sparse(s, option))
    if t.varied or not t.kinds & ty.FOREIGN:
        return Const(False)
    if form_of(x) or t.only(ty.FOREIGN) and t.cls is None:
        return Const(True)  # where matrices of two formats meet, the class is lost
    issparse = sys.modules["scipy.sparse"].issparse
    return Const(False) if t.cls else s.opaque(issparse, [x], result=ty.BOOLEAN)


@HANDLERS.function(exported)
def _exported(s: Specialiser, result: Value) -> None:
    """A stand-in has no public form for its tangent or cotangent."""
    held = [result.type, *(t for site in result.type.reachable() for t in site.held())]
    for t in held:
        held += t.parts()
    if any(is_stand_in(t) and t.varied for t in held):
        s.refuse(
            "the result is a sparse matrix, an np.matrix or an operator, and has no derivative",
            "Return an array, such as `A.data`, `A @ x` or `A.toarray()`.",
        )
