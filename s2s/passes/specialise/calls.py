"""Decides what a call is: an intrinsic, a primitive, Python code to read, or opaque."""

from __future__ import annotations

import builtins
import functools
import inspect
import logging
import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Const, Op, Value, Var, constant
from s2s.ir.primitive import Primitive
from s2s.ir.types import Known
from s2s.passes.specialise import folding, functions
from s2s.passes.specialise.branches import choose, make_tuple
from s2s.passes.specialise.containers import as_operand, check_inexact, display, entries, write
from s2s.passes.specialise.core import (
    INTRINSICS,
    OPERATIONS,
    Names,
    Specialiser,
    operation,
    taint_in,
)
from s2s.passes.specialise.functions import Closure
from s2s.rules import inference
from s2s.rules.registry import lookup, primitive
from s2s.templates import shadows
from s2s.templates.checks import as_numeric, refuse
from s2s.world.describe import is_library
from s2s.world.observe import Link

# Library functions that change an argument or the world. The rest of NumPy and SciPy is pure.
_IMPURE = frozenset(
    [
        "copyto",
        "put",
        "putmask",
        "place",
        "put_along_axis",
        "fill_diagonal",
        "at",
        "shuffle",
        "resize",
        "setfield",
        "seterr",
        "seterrcall",
        "set_printoptions",
        "save",
        "savez",
        "savez_compressed",
        "savetxt",
        "load",
        "loadtxt",
        "genfromtxt",
        "fromfile",
        "memmap",
        "nditer",
        "fromiter",
        "nan_to_num",
    ]
)
_PURE_MODULES = ("numpy", "scipy", "math", "cmath", "statistics", "_operator", "fractions")
_PURE_BUILTINS = frozenset(
    [
        "abs",
        "ascii",
        "bin",
        "bytes",
        "chr",
        "complex",
        "divmod",
        "float",
        "format",
        "frozenset",
        "hex",
        "max",
        "min",
        "oct",
        "ord",
        "pow",
        "repr",
        "round",
        "set",
        "sorted",
        "str",
        "sum",
        "text",
        "make_set",
    ]
)
# They turn numbers into text, or only report them.
_REPORTING = (str, repr, format, syntax.text, np.array2string)


@operation("call")
def _call(s: Specialiser, op: Op, callee: Value, *args: Value) -> list[Value]:
    return [call(s, callee, args, op.keywords()[1:])]


@operation("apply")
def _apply_again(s: Specialiser, op: Op, *args: Value) -> list[Value]:
    """Specialise the output of an earlier run."""
    assert op.prim is not None
    function, names, varied = op.prim.function, op.keywords(), any(a.type.varied for a in args)
    if op.attr and function is syntax.make_tuple:
        return [make_tuple(s, args, op.attr)]
    if op.prim.effect and lookup(function) is None:
        return [report(s, function, args, names)]
    if op.prim.derivative == kinds.OPAQUE and not varied and Known(function) not in _RETYPED:
        old = op.result.type
        result = None if old.kinds == ty.EVERY_KIND else functions.adopted(s, old, args)
        flags = {"unseen": op.prim.unseen, "writes": op.prim.writes, "result": result}
        return [s.opaque(function, args, names, **flags)]
    if function is syntax.call_method:
        again = Op("method", names=(None, *names[2:]), attr=constant(args[1]))
        return list(OPERATIONS["method"](s, again, args[0], *args[2:]))
    if function is syntax.call:
        return [call(s, args[0], args[1:], names[1:])]
    if function is shadows.closure:
        return [functions.make_closure(s, op.attr, args[2:])]
    found = call(s, Const(function), args, names)
    return [found] if len(op.results) == 1 else display(s, found) or []


_RETYPED = {Known(function) for function in (zip, enumerate, reversed, iter)}


def expand(s: Specialiser, args: Sequence[Value], names: Names) -> tuple[list[Value], Names]:
    """Spell out `*args` and `**kwargs` where their contents are known."""
    pairs: list[tuple[Value, str | None]] = []
    for arg, name in zip(args, names):
        items = display(s, arg) if name == "*" else None
        named = entries(s, arg) if name == "**" else None
        if items is not None:
            pairs += [(item, None) for item in items]
        elif named is not None and all(type(key) is str for key in named):
            pairs += [(value, key) for key, value in named.items()]
        else:
            pairs.append((arg, name))
    pairs.sort(key=lambda pair: pair[1] not in (None, "*"))
    return [arg for arg, _ in pairs], tuple(name for _, name in pairs)


def split_arguments(args: Sequence[Value], names: Names) -> tuple[list[Value], dict[str, Value]]:
    positional = [arg for arg, name in zip(args, names) if name is None]
    return positional, {name: arg for arg, name in zip(args, names) if name is not None}


def part(s: Specialiser, function: Value, index: int) -> Value:
    return s.call(shadows.part, function, index)


def call(s: Specialiser, callee: Value, args: Sequence[Value], names: Names) -> Value:
    if any(value is UNBOUND for value in (callee, *args)) and not s.frame.library:
        if constant(callee) not in (syntax.make_list, syntax.make_tuple) or s.differentiating:
            error = s.call(UnboundLocalError, "a variable is read before it is given a value")
            return s.call(syntax.throw, error)
    if "*" in names or "**" in names:
        args, names = expand(s, args, names)
    t = callee.type
    options = [known.value for known in t.known or () if known.value is not None]
    if options and t.only(ty.CODE | ty.NONE):
        return _call_one_of(s, callee, options, args, names)
    if isinstance(t.cls, Closure):
        return functions.call_closure(s, callee, args, names)
    if t.cls is MethodType:
        return call(s, part(s, callee, 0), [part(s, callee, 1), *args], (None, *names))
    if t.cls is functools.partial:
        bound, keywords = part(s, callee, 1), part(s, callee, 2)
        args, names = expand(s, [bound, keywords, *args], ("*", "**", *names))
        last = [k for k, n in enumerate(names) if n in (None, "*", "**") or n not in names[k + 1 :]]
        return call(s, part(s, callee, 0), [args[k] for k in last], tuple(names[k] for k in last))
    if t.only(ty.RECORD | ty.FOREIGN) and t.cls:
        op = Op("method", names=(None, *names), attr="__call__")
        return OPERATIONS["method"](s, op, callee, *args)[0]
    return call_unknown(s, syntax.call, [callee, *args], (None, *names))


def _call_one_of(
    s: Specialiser, callee: Value, options: list[Any], args: Sequence[Value], names: Names
) -> Value:
    first = partial(call_known, s, options[0], args, names)
    if len(options) == 1:
        return first()
    same = s.call(operator.is_, callee, options[0])
    return choose(s, same, first, partial(_call_one_of, s, callee, options[1:], args, names))


def call_unknown(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, why: str | None = None
) -> Value:
    """A call of code that cannot be read, and may do anything."""
    types = [arg.type for arg in args]
    if any(t.varied for t in types):
        why = why or taint_in(types) or s.no_rule(function, args)
        # It could copy a differentiated value into an argument, where nothing would notice it.
        if any(t.reachable() for t in types[function is syntax.call :]) or types[0].varied:
            return s.call(refuse, why)
    elif "leaked" in s.notes.flags:
        why = s.message(
            "this call may read a differentiated value that was stored outside the function",
            "Pass the value as an argument.",
        )
        tainted = s.heap.unknown(s.key())._replace(active=True, taint=why)
        return s.opaque(function, args, names, unseen=True, result=tainted)
    return s.opaque(function, args, names, why=why, unseen=True)


@cache
def _accepts(handler: Any, count: int, keywords: tuple[str, ...]) -> bool:
    try:
        inspect.signature(handler).bind(*range(count), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def accepts(handler: Any, names: Names, extra: int = 0) -> bool:
    keywords = tuple(name for name in names if name is not None)
    starred = "*" in names or "**" in names
    return not starred and _accepts(handler, names.count(None) + extra, keywords)


def call_known(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value:
    positional, keywords = split_arguments(args, names)
    found = folding.evaluate(s, function, positional) if len(positional) == len(args) else None
    handler = INTRINSICS.get(Known(function))
    if found is None and handler and accepts(handler, names, 1):
        found = handler(s, *positional, **keywords)
    if found is not None:
        return found
    rule = lookup(function)
    if rule is not None or isinstance(function, np.ufunc):
        found = _with_output(s, function, positional, keywords)
    if found is None and isinstance(rule, Primitive) and rule.derivative != kinds.STRUCTURAL:
        found = apply_primitive(s, rule, args, names)
    if found is None and isinstance(rule, FunctionType) and accepts(rule, names):
        found = functions.call_definition(s, function, rule, args, names)
    return found or _without_rule(s, function, args, names, rule is not None)


def _with_output(
    s: Specialiser, function: Any, positional: list[Value], keywords: dict[str, Value]
) -> Value | None:
    """Rewrite `f(x, out=y)` as `y[...] = f(x)`."""
    inputs, options = list(positional), dict(keywords)
    if isinstance(function, np.ufunc) and len(inputs) == function.nin + 1 and function.nout == 1:
        options["out"] = inputs.pop()
    if "out" not in options or "*" in options or "**" in options or not _home(function) == "numpy":
        return None
    out = options.pop("out")
    out = (display(s, out) or [out])[0] if out.type.only(ty.TUPLE) else out
    if constant(out) is None:
        return s.call(function, *inputs, **options)
    if not any(value.type.varied for value in (*positional, *keywords.values())):
        return s.opaque(
            function,
            [*inputs, *options.values(), out],
            (None,) * len(inputs) + (*options, "out"),
            unseen=True,
            result=out.type,
        )
    mask = options.pop("where", None)
    result = s.call(function, *inputs, **options)
    write(s, out, Const(...), result if mask is None else s.call(np.where, mask, result, out))
    return out


def apply_primitive(
    s: Specialiser, prim: Primitive, args: Sequence[Value], names: Names
) -> Value | None:
    if "*" in names or "**" in names:
        if names == ("*",) and prim.derivative == kinds.ELEMENTWISE and args[0].type.varied:
            items = display(s, s.call(syntax.unpack, args[0], len(prim.wrt))) or []
            return s.call(prim.function, *items)
        if prim.derivative != kinds.DISCRETE:
            return None
        result = ty.ANY if prim.function is not print else ty.type_of_constant(None)
        return s.emit("apply", args, s.complete(result), prim=prim, names=names)
    try:
        operands = [] if prim.derivative == kinds.DISCRETE else prim.operands(names)
    except TypeError:
        return None
    args = list(args)
    varied = [k for k, arg in enumerate(args) if arg.type.varied]
    active = any(k in operands for k in varied)
    if prim.derivative != kinds.DISCRETE:
        if any(k not in operands and k not in prim.like for k in varied):
            return None
        if any(site.taint for k in varied for site in args[k].type.reachable()):
            return None
    for k in operands if active and prim.function is not as_numeric else ():
        t = args[k].type
        if prim.derivative == kinds.ELEMENTWISE or not t.only(ty.LIST | ty.TUPLE | ty.NUMERIC):
            args[k] = as_operand(s, args[k])
    folded = folding.simplify(s, prim, args, names)
    if folded is not None:
        return folded
    positional, keywords = split_arguments(args, names)
    if prim.infer and not accepts(prim.infer, names):
        return None
    result = prim.infer(*positional, **keywords) if prim.infer else inference.SOME_NUMERIC
    if result.kinds == ty.EVERY_KIND:
        if not active and prim.derivative != kinds.DISCRETE:
            return s.opaque(prim.function, args, names)
        result = inference.SOME_NUMERIC if active else result
    if prim.function is syntax.throw and varied:
        s.notes.flags.add("thrown")
    return _write_primitive(s, prim, args, names, result, active)


def _write_primitive(
    s: Specialiser, prim: Primitive, args: list[Value], names: Names, result: ty.Type, active: bool
) -> Value:
    def marked(t: ty.Type) -> ty.Type:
        carries = active and bool(t.numbers & ~ty.WHOLE)
        return s.complete(t._replace(active=carries), args[:1] if prim.view else ())

    if result.items is None or prim.derivative == kinds.DISCRETE:
        value = s.emit("apply", args, marked(result), prim=prim, names=names)
        casts = "dtype" in getattr(prim.signature, "parameters", ())
        if value.type.active and casts and result.numbers == ty.EVERY_NUMBER:
            given = dict(zip(prim.parameters(names), args)).get("dtype")
            if given is not None and constant(given) is not None:
                check_inexact(s, value)
        return value
    results = [Var(type=marked(item)) for item in result.items]
    s.append(Op("apply", args, results, prim=prim, names=names))
    return make_tuple(s, results, result.cls)


def _home(function: Any) -> str:
    """The top-level package that a function comes from."""
    owner = getattr(function, "__self__", None)
    if isinstance(function, np.ufunc) or isinstance(owner, np.ufunc):
        return "numpy"
    module = getattr(function, "__module__", None)
    module = module or getattr(getattr(function, "__objclass__", owner), "__module__", "")
    return "random" if "random" in str(module) else str(module).partition(".")[0]


def _is_pure(function: Any, args: Sequence[Value], names: Names) -> bool:
    name, home = getattr(function, "__name__", ""), _home(function)
    takes_code = any(
        a.type.kinds & ty.CODE
        and a.type.kinds != ty.EVERY_KIND
        and not isinstance(constant(a), type)
        for a in args
    )
    if takes_code or any(n and (n in ("out", "**", "copy") or "overwrite" in n) for n in names):
        return False
    if home == "builtins" or function in (syntax.text, syntax.make_set):
        lazy = any(arg.type.kinds == ty.FOREIGN for arg in args)  # an iterator would advance
        error = isinstance(function, type) and issubclass(function, BaseException)
        return error or name in _PURE_BUILTINS and not lazy
    if isinstance(function, np.ufunc):
        return names.count(None) <= function.nin
    mutator = home == "_operator" and name.startswith(("i", "set", "del"))
    return home in _PURE_MODULES and name not in _IMPURE and not mutator


def _without_rule(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, has_rule: bool
) -> Value:
    inner = _python_function(s, function)
    home = getattr(inner, "__module__", None) or ""
    if function in (builtins.eval, builtins.exec, locals, vars, globals) and not args[1:]:
        if not (function is vars and args):
            return s.refuse(
                f"`{function.__name__}` hides which variables are used", "Write the code out."
            )
    if isinstance(inner, FunctionType) and not has_rule:
        own = home.startswith("s2s.") and not home.startswith("s2s.ir")
        if own or not is_library(home):
            return functions.call_function(s, function, inner, args, names)
    if (
        isinstance(function, type)
        and not is_library(function.__module__)
        or function is SimpleNamespace
    ):
        made = OPERATIONS["construct"](s, Op("construct", names=names), function, *args)
        if made:
            return made[0]
    if function in _REPORTING:
        return s.opaque(function, args, names, result=_reported(s, function, args))
    if _home(function) == "logging" or isinstance(getattr(function, "__self__", 0), logging.Logger):
        return report(s, function, args, names)
    why = s.no_rule(function, detail=" with these arguments" * has_rule)
    if not _is_pure(function, args, names):
        return call_unknown(s, function, args, names, why)
    result = None
    if not any(arg.type.varied for arg in args) and None in names and set(names) == {None}:
        scalar = _home(function) in ("math", "cmath") or isinstance(function, np.ufunc)
        found = inference.elementwise_type(function, *args) if scalar else ty.ANY
        result = None if found is ty.ANY or getattr(function, "signature", 0) else s.complete(found)
    return s.opaque(function, args, names, why=why, result=result)


def _reported(s: Specialiser, function: Any, args: Sequence[Value]) -> ty.Type:
    if not any(arg.type.varied for arg in args):
        return ty.TEXT
    why = s.message("a derivative cannot pass through text", "Use the number itself.")
    return ty.TEXT._replace(active=True, taint=why)


def report(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value:
    """A call that only shows its arguments."""
    prim = replace(primitive(print), function=function)
    return s.emit("apply", args, ty.type_of_constant(None), prim=prim, names=names)


def _python_function(s: Specialiser, function: Any) -> Any:
    """Look through wrappers that change only speed: Numba's, caches, and the decorator's."""
    if type(function).__module__.startswith("numba") and hasattr(function, "py_func"):
        return s.world.read(Link(function, "attribute", "py_func"))[1]
    if type(function).__name__ in ("_lru_cache_wrapper", "Deferred") and hasattr(
        function, "__wrapped__"
    ):
        return s.world.read(Link(function, "attribute", "__wrapped__"))[1]
    return function
