"""Calls from a kernel out to Python, for an effect or for an operation that has no lowering.

Each gets a small Python function, which turns the kernel's numbers and arrays into the model's
values, does the operation, and turns the results back. `helpers/kernel_calls.py` makes the call.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from s2s.backends.numba.builder import test
from s2s.backends.numba.dtypes import DType
from s2s.backends.numba.loops import BOOL, INT, SMALL, Buffer, Call, Do, Expr, Literal, Load
from s2s.backends.numba.lowering.core import CALLED_OUT, Convertible, Lowering, lowers
from s2s.backends.numba.polynomial import ZERO, Poly
from s2s.backends.numba.values import (
    CASTS,
    DTYPES,
    Array,
    Maybe,
    Range,
    Unsupported,
    as_given_back,
    as_variable,
    could_mislead,
    is_held_wider,
    is_tuple,
    is_written,
    kind_of,
)
from s2s.helpers import journal, kernel_calls, shadows
from s2s.helpers.number_types import with_type
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, copy_block, free_variables, walk_op
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DISCRETE, Primitive, writes
from s2s.passes.memory.in_place import overwrites


@dataclass(frozen=True)
class Handle:
    """A Python object, which the kernel knows by its position in the list of objects."""

    position: Poly


def _is_number_or_array(held: ty.Type) -> bool:
    number = held.is_scalar or held.shape == () and held.kinds & ty.SCALAR and not is_written(held)
    sized = number or held.only(ty.ARRAY) and held.rank and held.dtype is not None
    try:
        kind_of(held)
    except Unsupported:
        return False
    return bool(sized) and not is_held_wider(held)


def _numba_name(kind: DType) -> str:
    return "bool_" if kind == BOOL else kind.value


def _reaches_python_again(k: Lowering, var: Var) -> bool:
    """Whether only other calls out read the value, so that it need not enter the kernel."""
    readers = k.context.readers[var]
    yielded = var in k.context.block_results
    return not yielded and all(op.applies(journal.record) for op in readers)


class _CallOut:
    """Writes one call: the Python function, and the kernel's statements."""

    def __init__(self, k: Lowering, op: Op) -> None:
        self.k, self.op = k, op
        self.objects = Var("objects", keep=True)
        self.body = Block([self.objects])
        self.args: list[Expr] = []
        self.gives: list[tuple[Value, str]] = []  # each result, and Numba's name for its type
        self.answer = Buffer("answer", BOOL, depth=k.depth, pinned=True)
        self.sizes: dict[ty.Dim, Poly] = {}  # the symbolic sizes of the arguments
        # Python may hold on to an array, which the kernel's next trip would overwrite.
        kept = not all(var.type.only(ty.NUMERIC) for var in op.results) or writes(op)
        self.copies = bool(kept or overwrites(op) or op.applies(journal.record))

    def python(self, function: Any, *args: Any, name: str | None = None) -> Var:
        values = [arg if isinstance(arg, Var | Const) else Const(arg) for arg in args]
        prim = Primitive(function, DISCRETE)
        self.body.ops.append(Op(Opcode.APPLY, values, [Var(name)], prim=prim))
        return self.body.ops[-1].result

    # From the kernel to Python

    def parameter(self, expr: Expr, name: str | None) -> Var:
        self.args.append(expr)
        self.body.params.append(Var(name or "x", keep=True))
        return self.body.params[-1]

    def argument(self, var: Var) -> Value:
        k = self.k
        outside = var in k.params or var not in k.values
        in_kernel = var.type.kinds & ty.ARRAY and is_written(var.type) or var in k.exported
        if outside and not in_kernel and var not in k.context.unset:
            position = k.objects.setdefault(var, len(k.objects))
            return self.python(operator.getitem, self.objects, position, name=var.name)
        held, made = var.type, k.context.defs.get(var)
        if made and made.applies(syntax.make_list):  # its type joins those of its items
            held = held._replace(items=tuple(item.type for item in made.args))
        return self.value(k.value(var), held, var.name)

    def value(self, x: Any, held: ty.Type, name: str | None) -> Value:
        if could_mislead(held) and not (isinstance(x, Handle) or self.op.applies(with_type)):
            raise Unsupported("it needs a value whose dtype varies")
        if isinstance(x, Handle):
            position = self.parameter(x.position, name)
            return self.python(operator.getitem, self.objects, position)
        if isinstance(x, Array) and x.shape:
            return self.array(x, held, name)
        if isinstance(x, Expr):
            return self.number(x, held, name)
        if isinstance(x, Maybe):
            inner = self.value(x.value, held._replace(kinds=held.kinds & ty.NUMERIC), name)
            return self.python(kernel_calls.or_none, self.parameter(x.is_set, "is_set"), inner)
        if is_tuple(x) and held.cls is None and not any(site.written for site in held.sites):
            each = ty.join_all([held.element or ty.NOTHING, *(s.contents for s in held.sites)])
            items = [self.value(*pair, name) for pair in zip(x, held.items or [each] * len(x))]
            return self.python(
                syntax.make_list if held.only(ty.LIST) else syntax.make_tuple, *items
            )
        if isinstance(x, slice) or isinstance(x, Range) and held.only(ty.RANGE):
            bounds = [self.value(n, ty.INTEGER, None) for n in (x.start, x.stop, x.step)]
            return self.python(slice if isinstance(x, slice) else range, *bounds)
        if isinstance(x, Convertible | Array) or not (held.known or x is None):
            raise Unsupported("it needs a value that cannot leave compiled code")
        return Const(x)

    def number(self, x: Expr, held: ty.Type, name: str | None) -> Value:
        if not held.is_scalar:
            raise Unsupported("it needs a value that cannot leave compiled code")
        fixed = x.value if isinstance(x, Literal) else getattr(x, "constant", None)
        value: Value = self.parameter(x, name) if fixed is None else Const(fixed)
        if x.kind.is_inexact and held.numbers & ty.WHOLE and not self.op.applies(with_type):
            value = self.python(kernel_calls.fractional, value)
        if held.kinds & ty.SCALAR:
            return self.python(
                as_given_back(held) if held.dtypes else (held.dtype or x.kind.numpy).type, value
            )
        return value

    def array(self, x: Array, held: ty.Type, name: str | None) -> Value:
        k = self.k
        if k.context.layout_matters and len(x.shape) > 1:
            raise Unsupported("the order in memory of an array matters")
        if not held.only(ty.ARRAY) or held.dtype not in (None, DTYPES[x.kind]):
            raise Unsupported("it needs a value that cannot leave compiled code")
        self.sizes.update(zip(held.shape, x.shape) if isinstance(held.shape, tuple) else ())
        whole = x if x.is_whole else k.copy(x)
        value = self.parameter(Load(whole.buffer), name)
        return self.python(np.ndarray.copy, value) if self.copies else value

    # From Python to the kernel

    def item(self, value: Value, kind: DType, numba_type: str) -> Expr:
        self.gives.append((value, numba_type))
        return Call(operator.getitem, (Load(self.answer), Poly.of(len(self.gives))), kind)

    def result(self, value: Var, held: ty.Type, as_object: bool) -> Any:
        """Have the function return a value. Gives a function that reads it, after the call."""
        k = self.k
        if held.only(ty.NONE):
            return lambda: None
        if held.only(ty.TUPLE) and held.items and held.cls is None and not as_object:
            parts = [
                self.result(self.python(operator.getitem, value, n), item, False)
                for n, item in enumerate(held.items)
            ]
            return lambda: tuple(read() for read in parts)
        if as_object or not _is_number_or_array(held):
            position = self.item(self.python(kernel_calls.keep, self.objects, value), INT, "int64")
            return lambda: Handle(k.variable(position))
        kind = kind_of(held)
        if held.shape == ():
            kind = as_variable(kind)
            number = self.item(self.python(CASTS[kind], value), kind, _numba_name(kind))
            return lambda: k.variable(number)
        assert isinstance(held.shape, tuple)
        if k.context.layout_matters and len(held.shape) > 1:
            raise Unsupported("the order in memory of its result matters")
        new = self.python(kernel_calls.new_array, value, DTYPES[kind], len(held.shape))
        axes = ", ".join([":"] * (len(held.shape) - 1) + ["::1"])
        array = self.item(new, kind, f"{_numba_name(kind)}[{axes}]")
        return lambda: self.received(array, held.shape)

    def received(self, array: Expr, dims: tuple[ty.Dim, ...]) -> Array:
        k, buffer = self.k, self.k.buffer(array.kind)
        buffer.pinned = True
        k.emit(Do(array, target=Load(buffer), span=k.span))
        for axis, dim in enumerate(dims):
            size = k.buffer(INT)
            size.low, size.magnitude = ZERO, SMALL
            k.emit(
                Do(Call(kernel_calls.extent, (Load(buffer), Poly.of(axis)), INT), (), Load(size))
            )
            expected = Poly.of(dim) if isinstance(dim, int) else dim and self.sizes.get(dim)
            if isinstance(expected, Poly):
                k.check(test(operator.eq, Poly.of(size), expected))
            buffer.shape += (expected if isinstance(expected, Poly) else Poly.of(size),)
        return Array.of(buffer)

    # The whole

    def check_aliases(self, given: list[Var]) -> None:
        """Python gets copies and gives copies, which will not do for an array that is shared."""
        seen: set[ty.Site] = set()
        shared: set[ty.Site] = set()
        for var in [*given, *self.op.results[overwrites(self.op) :]]:
            own = {site for site in var.type.reachable() if site.kind == ty.ARRAY and site.written}
            shared |= own & seen
            seen |= own
        changed = {site for inner in walk_op(self.op) for site in writes(inner)}
        sums = any(map(overwrites, list(walk_op(self.op))[1:]))
        if not self.op.applies(journal.record) and (shared or changed & seen or sums):
            raise Unsupported("it writes to an array, or gives a view of one that is written to")

    def write(self) -> list[Any]:
        k, op = self.k, self.op
        block = Block(ops=[op], yields=list(op.results))
        given = free_variables(block)
        self.check_aliases(given)
        inner = copy_block(block, {var: self.argument(var) for var in given})
        if op in k.context.silenced and not op.applies(journal.record):
            quiet = self.python(np.errstate, "ignore")
            self.body.ops[-1].names, inner.params = ("all",), [Var()]
            results = [replace(var) for var in op.results]
            inner = Block(ops=[Op(Opcode.WITH, [quiet], results, [inner])], yields=list(results))
        self.body.ops += inner.ops
        whole = op.applies(journal.record) or op in k.context.called_out  # not just a rare case
        readers = [
            self.result(value, var.type, whole and _reaches_python_again(k, var))  # type: ignore[arg-type]
            if var in k.context.block_results or k.context.readers[var]
            else lambda: None
            for var, value in zip(op.results, inner.yields)
        ]
        self.body.yields = [self.python(syntax.make_tuple, *(value for value, _ in self.gives))]
        k.calls.append(Function(f"call_out_{len(k.calls) + 1}", self.body))
        gives = ", ".join(name for _, name in self.gives)
        bridge = _bridge(k)
        args = Load(bridge), Poly.of(len(k.calls)), Literal(gives, gives, BOOL), *self.args
        k.emit(Do(Call(kernel_calls.call_out, args, BOOL), (bridge,), Load(self.answer), k.span))
        k.check(Call(operator.getitem, (Load(self.answer), ZERO), BOOL))
        return [read() for read in readers]


def _bridge(k: Lowering) -> Buffer:
    if k.bridge is None:
        k.bridge = Var("python", ty.Type(ty.ARRAY, ty.INT, np.dtype(np.int64), (1,)))
        k.params[k.bridge] = k.receive_array("python", INT, [None])
    return k.params[k.bridge]


@lowers(shadows.laid_out_copy)
def _(k: Lowering, x: Any) -> Any:
    """A recorded call's result is already a copy here. An input's is best made by Python."""
    made = k.context.defs.get(k.op.args[0])
    if k.op.args[0] in k.params or not (made and made.applies(journal.record)):
        raise Unsupported("it has no compiled form")
    return x


@lowers(CALLED_OUT)
def call_out(k: Lowering, op: Op) -> list[Any]:
    return _CallOut(k, op).write()
