"""NumPy's ways of writing a call that are not plain calls of a function with a rule."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from s2s.helpers.looking import leftovers
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.ir.payloads import Link
from s2s.passes.specialise.engine import NONE, Handlers, Names, Specialiser
from s2s.passes.specialise.engine.arguments import split_arguments
from s2s.passes.specialise.engine.contents import display
from s2s.passes.specialise.numpy.arrays import write
from s2s.passes.specialise.numpy.purity import home_of
from s2s.rules.iteration import flat_items
from s2s.rules.registry import definition

HANDLERS = Handlers()


# These say what class of array to make and where, and s2s has only one of each.
_IDLE_OPTIONS = ("subok", "device")
_UFUNC_DEFAULTS = (("where", True), ("casting", "same_kind"), ("order", "K"), ("subok", True))


@cache
def _signature(function: Any) -> inspect.Signature:
    """The library's own, which is empty if it declares none."""
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        return inspect.Signature()


def is_no_value(value: Value) -> bool:
    """Whether this is the marker that NumPy has for an argument that is not given."""
    return type(value.type.cls) is type and value.type.cls.__name__ == "_NoValueType"


def _has_no_effect(param: inspect.Parameter, value: Value) -> bool:
    default = ty.is_literal(param.default) and ty.Known(constant(value)) == ty.Known(param.default)
    return default or is_no_value(value) or param.name in _IDLE_OPTIONS


def without_defaults(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names
) -> Value | None:
    """Rewrite `np.median(a=x, overwrite_input=False)` as `np.median(x)`, which a rule may accept.

    It gives None if there is nothing to rewrite.
    """
    if "*" in names or "**" in names or home_of(function) not in ("numpy", "scipy"):
        return None
    positional, keywords = split_arguments(args, names)
    try:
        bound = _signature(function).bind(*positional, **keywords)
    except TypeError:
        return None
    if found := _without_overwriting(s, function, bound):
        return found
    params = [bound.signature.parameters[name] for name in bound.arguments]
    starred = any(param.kind is param.VAR_POSITIONAL for param in params)
    for param in params:
        may_be_named = param.kind is param.POSITIONAL_OR_KEYWORD and not starred
        named = may_be_named or param.kind is param.KEYWORD_ONLY
        if named and _has_no_effect(param, bound.arguments[param.name]):
            del bound.arguments[param.name]
    if (len(bound.args), bound.kwargs.keys()) == (len(positional), keywords.keys()):
        return _by_keyword(s, function, positional, keywords)
    return s.call(function, *bound.args, **bound.kwargs)


def _without_overwriting(
    s: Specialiser, function: Any, bound: inspect.BoundArguments
) -> Value | None:
    """`solve(a, b, overwrite_a=True)` is `solve(a, b)`, after which `a` holds what SciPy leaves."""
    given = bound.arguments
    flags = [k for k in given if k.startswith("overwrite_") and constant(given[k]) is not False]
    names = [next(iter(given)) if k == "overwrite_input" else k.partition("_")[2] for k in flags]
    if not flags or not all(k in given and given[k].type.only(ty.ARRAY) for k in names):
        return None
    why = s.message(
        f"a derivative passes through what `{function.__name__}` has left in an argument",
        f"Leave out `{flags[0]}`.",
    )
    args = [function, tuple(names), *given.values()]
    left = s.opaque(leftovers, args, (None, None, *given), why=why)
    arrays = [given[name] for name in names]
    for flag in flags:
        del given[flag]
    result = s.call(function, *bound.args, **bound.kwargs)
    for k, array in enumerate(arrays):
        like = s.complete(array.type._replace(sites=frozenset(), active=True, refusal=why))
        write(s, array, Const(...), s.opaque(operator.getitem, [left, k], result=like))
    return result


def _by_keyword(
    s: Specialiser, function: Any, positional: list[Value], keywords: dict[str, Value]
) -> Value | None:
    """Rewrite `brentq(f, a, b, (), 1e-9)` with `xtol=1e-9`, for a definition with `**options`."""
    written = definition(function)
    spec = inspect.getfullargspec(written) if written else None
    if spec is None or spec.varargs or not spec.varkw or len(positional) <= len(spec.args):
        return None
    count = len(spec.args)
    named = dict(zip(_positional_names(function)[count:], positional[count:]))
    if len(named) != len(positional) - count:
        return None
    return s.call(function, *positional[:count], **named, **keywords)


def _positional_names(function: Any) -> list[str]:
    if isinstance(function, np.ufunc):
        return [""] * function.nin + ["out"] * (function.nout == 1)
    params = _signature(function).parameters.values()
    return [p.name for p in params if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def _named_from_out(
    function: Any, positional: Sequence[Value], keywords: dict[str, Value]
) -> tuple[list[Value], dict[str, Value]]:
    """The same arguments, with `out` and those after it passed by name."""
    names = _positional_names(function)
    if "out" not in names or len(positional) > len(names):
        return list(positional), dict(keywords)
    k = names.index("out")
    return list(positional[:k]), dict(zip(names[k:], positional[k:])) | keywords


def _with_ufunc_options(
    s: Specialiser, ufunc: np.ufunc, inputs: list[Value], options: dict[str, Value]
) -> Value | None:
    """Rewrite `f(x, dtype=t)` as `f(np.asarray(x, t))`, and drop options at their defaults."""
    rest = {name: v for name, v in options.items() if (name, constant(v)) not in _UFUNC_DEFAULTS}
    dtype = rest.pop("dtype", NONE)
    if rest or not options or not any(value.type.varied for value in inputs):
        return None
    if constant(dtype) is not None:
        if ufunc in (np.abs, np.ldexp):  # their inputs differ in type from their results
            return None
        inputs = [s.call(np.asarray, value, dtype) for value in inputs]
    return s.call(ufunc, *inputs)


def with_output(
    s: Specialiser, function: Any, positional: list[Value], keywords: dict[str, Value]
) -> Value | None:
    """Rewrite `f(x, out=y)` as `y[...] = f(x)`."""
    if "*" in keywords or "**" in keywords or home_of(function) != "numpy":
        return None
    ufunc = isinstance(function, np.ufunc)
    inputs, options = _named_from_out(function, positional, keywords)
    if "out" not in options:
        return _with_ufunc_options(s, function, inputs, options) if ufunc else None
    out = options.pop("out")
    targets = display(s, out) if out.type.only(ty.TUPLE) else [out]
    if targets and all(constant(target) is None for target in targets):
        return s.call(function, *inputs, **options)
    one = targets is not None and len(targets) == 1
    out = targets[0] if targets and one else out
    if constant(out) is ...:  # it asks for an array even where the result has no axes
        return s.call(np.asarray, s.call(function, *inputs, **options))
    if not any(value.type.varied for value in (*positional, *keywords.values())):
        names = (None,) * len(inputs) + (*options, "out")
        args = [*inputs, *options.values(), out]
        return s.opaque(function, args, names, unseen=True, result=out.type if one else None)
    if not one:
        return s.refuse("`out` has a derivative only if it is one array", "Assign the results.")
    # A reduction's `where` chooses among the elements of its input, not of its result.
    mask = options.pop("where", None) if ufunc or function is np.clip else None
    result = s.call(function, *inputs, **options)
    write(s, out, Const(...), result if mask is None else s.call(np.where, mask, result, out))
    return out


def _reduce_number(function: Any) -> None:
    @HANDLERS.function(function)
    def reduce(s: Specialiser, a: Value, axis: Value, *rest: Value, **named: Value) -> Value | None:
        """NumPy lets a number be reduced along the axis 0 or -1, although it has no axes."""
        idle = a.type.varied and a.type.rank == 0 and constant(axis) in (0, -1)
        return s.call(function, a, None, *rest, **named) if idle else None


for _reduction in (np.sum, np.prod, np.max, np.amax, np.min, np.amin, np.nanmax, np.nanmin):
    _reduce_number(_reduction)


@HANDLERS.function(np.vectorize)
def _vectorize(s: Specialiser, pyfunc: Value, otypes: Value = NONE) -> Value:
    from s2s.rules.numpy.functional import vectorized

    return s.call(functools.partial, vectorized, pyfunc, otypes)


def vectorized_outside(s: Specialiser, function: Any) -> Value | None:
    """The same for an object that `np.vectorize` made before the model ran."""
    if type(function) is not np.vectorize or function.signature or function.excluded:
        return None
    fixed, pyfunc = s.world.read(Link(function, "attribute", "pyfunc"))
    return _vectorize(s, Const(pyfunc), Const(function.otypes)) if fixed else None


def flat_owner(s: Specialiser, value: Value) -> Value | None:
    """The array of which the value is the `flat`."""
    suspended = s.shortcuts.generators.get(value)
    if suspended and suspended.scope is flat_items:
        return suspended.values[0]
    made = s.producer(value, getattr)
    flat = made and constant(made.args[1]) == "flat" and made.args[0].type.only(ty.NUMERIC)
    return made.args[0] if made and flat else None


def _plain_slices(s: Specialiser, index: Value) -> Any:
    """The arguments of a slice, or a list of those for a tuple, if all are 64-bit numbers."""
    made, known = s.producer(index, syntax.make_tuple), constant(index)
    if made or type(known) is tuple:
        found = [_plain_slices(s, item) for item in (made.args if made else map(Const, known))]
        return found if all(type(cut) is tuple for cut in found) else None
    if type(known) is slice:
        parts = tuple[Value, ...](map(Const, (known.start, known.stop, known.step)))
    else:
        parts = tuple(cut.args) if (cut := s.producer(index, slice)) else ()
    given = [part.type for part in parts if constant(part) is not None]
    wide = all(t.only(ty.NUMBER) or t.is_scalar and t.dtype in ("i8", "f8") for t in given)
    return parts if wide and len(parts) > 1 else None


def _index_helper(s: Specialiser, helper: Any, index: Value) -> Value | None:
    from s2s.rules.numpy import grids
    from s2s.rules.numpy.joining import join_items, stretch

    made = s.producer(index, syntax.make_tuple)
    items = made.args if made else [index]
    # Here a slice holds the ends of a range of real numbers, which may have derivatives.
    slices = [s.producer(item, slice) for item in items]
    ends = [end for op in slices if op for end in op.args]
    varied, is_grid = any(v.type.varied for v in (index, *ends)), helper in (np.mgrid, np.ogrid)
    if is_grid and (varied or s.options.for_kernels) and (cuts := _plain_slices(s, index)):
        if isinstance(cuts, list):
            lines = [s.call(grids.line, *cut) for cut in cuts]
            return s.call(grids.grid, helper is np.ogrid, *lines)
        return s.call(grids.single, *cuts)
    if not varied:
        return None
    if is_grid:
        return s.refuse(
            "the ends of this grid have derivatives", "Use np.linspace and np.meshgrid."
        )
    items = [s.call(stretch, *op.args) if op else item for op, item in zip(slices, items)]
    key = s.call(syntax.make_tuple, *items) if made else items[0]
    return s.call(join_items, helper is np.c_, key)


def special_read(s: Specialiser, source: Value, index: Value) -> Value | None:
    """`np.r_[...]`, `np.c_[...]` and `a.flat[...]`."""
    if any(constant(source) is helper for helper in (np.r_, np.c_, np.mgrid, np.ogrid)):
        return _index_helper(s, constant(source), index)
    if owner := flat_owner(s, source):
        from s2s.rules.numpy.writing import read_flat

        return s.call(read_flat, owner, index)
    return None


def special_write(s: Specialiser, target: Value, index: Value, value: Value) -> Value | None:
    """`a.flat[...] = value`."""
    if owner := flat_owner(s, target):
        from s2s.rules.numpy.writing import write_flat

        return s.call(write_flat, owner, index, value)
    return None
