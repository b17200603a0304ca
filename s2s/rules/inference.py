"""Result types of library functions, from the types of their arguments.

Each function here takes IR values in the places of the library function's own arguments.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Value, Var, constant
from s2s.ir.types import Dim, Shape, Type

SOME_NUMERIC = ty.numeric(ty.EVERY_NUMBER, None, None)
_SAMPLES = {ty.BOOL: True, ty.INT: 1, ty.REAL: 0.5, ty.COMPLEX: 0.5 + 0.5j}


def known(value: Value | None, default: Any = None) -> Any:
    """The constant that an optional argument holds, or UNKNOWN."""
    return default if value is None else constant(value)


def literal(value: Value) -> Any:
    """The constant that a value holds, or the tuple of constants, or else UNKNOWN."""
    t = value.type
    if t.only(ty.TUPLE) and t.items is not None:
        items = tuple(literal(typed(item)) for item in t.items)
        return UNKNOWN if any(item is UNKNOWN for item in items) else items
    return constant(value) if ty.is_literal(constant(value)) else UNKNOWN


def typed(t: Type) -> Value:
    """Some value of a type, to pass to the functions here."""
    return Var(type=t)


def as_array(t: Type, depth: int = 0) -> Type:
    """The type of `np.asarray` of a value, except that numbers stay as they are."""
    if t.only(ty.NUMERIC):
        return t
    if t.kinds & (ty.FOREIGN | ty.DICT | ty.RECORD | ty.STRING | ty.CODE) or depth > 4:
        return SOME_NUMERIC._replace(kinds=SOME_NUMERIC.kinds | t.kinds & ty.NUMBER)
    own = t._replace(kinds=t.kinds & ty.NUMERIC) if t.kinds & ty.NUMERIC else ty.NOTHING
    held = [site.contents for site in t.sites if site.kind == ty.LIST]
    held += [ty.element_of(t)] * bool(t.kinds & ty.TUPLE) + [ty.INTEGER] * bool(t.kinds & ty.RANGE)
    if not held:
        return Type(own.kinds, own.numbers, own.dtype, own.shape) if own.kinds else SOME_NUMERIC
    item = as_array(ty.join_all(held), depth + 1) if any(h.kinds for h in held) else ty.FLOAT
    if t.only(ty.TUPLE) and t.items and item.dtype is None:
        item = _widest(item, [as_array(part, depth + 1) for part in t.items])
    length = len(t.items) if t.items is not None and t.only(ty.TUPLE) else None
    shape = (length, *item.shape) if isinstance(item.shape, tuple) else None
    joined = ty.join(Type(ty.ARRAY, item.numbers, item.dtype, shape), own)
    return Type(joined.kinds, joined.numbers, joined.dtype, joined.shape)


def _widest(joined: Type, items: Sequence[Type]) -> Type:
    """Items that are all present are promoted to one dtype."""
    dtypes = [item.dtype for item in items if item.dtype is not None]
    if len(dtypes) == len(items):
        dtype = np.result_type(*dtypes)
        return joined._replace(numbers=ty.numbers_of(dtype) | joined.numbers & ty.ROOT, dtype=dtype)
    inexact = any(not item.numbers & ty.WHOLE for item in items)
    return joined._replace(numbers=joined.numbers & ~ty.WHOLE) if inexact else joined


def shape_of(value: Value) -> Shape:
    return as_array(value.type).shape


def flat_shape(value: Value) -> tuple[Dim, ...]:
    shape = shape_of(value)
    return shape if isinstance(shape, tuple) and len(shape) == 1 else (None,)


def _samples(t: Type) -> tuple[tuple[type, Any], ...]:
    """One value for each type that an operand may have, paired with that type."""
    return _samples_of(t.kinds, t.numbers, None if t.dtype is None else t.dtype.char, t.dtypes)


@cache
def _samples_of(
    kinds: int, numbers: int, dtype: str | None, dtypes: frozenset[np.dtype[Any]] | None
) -> tuple[tuple[type, Any], ...]:
    python = [sample for kind, sample in _SAMPLES.items() if numbers & kind]
    found: list[Any] = python if kinds & ty.NUMBER else []
    if dtype is None and dtypes:
        ordered = sorted(dtypes, key=str)
        found = found + [np.asarray(_SAMPLES[ty.numbers_of(d)]).astype(d)[()] for d in ordered]
    elif kinds & (ty.SCALAR | ty.ARRAY):
        found = found + [np.asarray(s).astype(dtype or type(s))[()] for s in python]
    return tuple((type(sample), sample) for sample in found)


def _try_quietly(function: Any, samples: list[Any]) -> Any:
    """Call a function on samples, or on others that give the same type and no warning."""
    if isinstance(function, np.ufunc):  # some warn of an order that is not whole
        return function(*(type(sample)(1) for sample in samples))
    if function is operator.invert and type(samples[0]) is bool:
        return ~int(samples[0])
    if any(isinstance(sample, np.complexfloating) for sample in samples):
        try:
            function(*(complex(s) if isinstance(s, np.complexfloating) else s for s in samples))
        except TypeError:  # NumPy's own would lose its imaginary part
            samples = [s.real if isinstance(s, np.complexfloating) else s for s in samples]
    return function(*samples)


@cache
def _probe(function: Any, *samples: tuple[tuple[type, Any], ...]) -> Type:
    found = ty.NOTHING
    for args in itertools.product(*samples):
        try:
            with np.errstate(all="ignore"):
                result = _try_quietly(function, [sample for _, sample in args])
        except (TypeError, ArithmeticError, Warning):
            continue
        except ValueError:  # outside the domain of a `math` function
            result = 0.5j if getattr(function, "__module__", None) == "cmath" else 0.5
        dtype = np.asarray(result).dtype
        kinds = ty.SCALAR if isinstance(result, np.generic) else ty.NUMBER
        kinds = ty.ARRAY if isinstance(result, np.ndarray) else kinds
        found = ty.join(found, Type(kinds, ty.numbers_of(dtype), dtype, np.shape(result)))
    return found if found.kinds and found.shape == () else ty.ANY


def elementwise_type(function: Any, *args: Value, **keywords: Value) -> Type:
    """Broadcast the shapes, and find the dtype by running the function on samples."""
    only_scalars = getattr(function, "__module__", None) in ("math", "cmath")
    only_scalars |= function in (float, int, complex, bool)
    types = [as_array(arg.type) for arg in args]
    overloaded = not only_scalars and any(arg.type.kinds & ty.FOREIGN for arg in args)
    if getattr(function, "__module__", None) == "_operator":
        overloaded |= not all(arg.type.only(ty.NUMERIC | ty.NONE) for arg in args) and not any(
            arg.type.only(ty.ARRAY) for arg in args
        )
    found = ty.ANY if keywords or overloaded else _probe(function, *map(_samples, types))
    if found is ty.ANY or only_scalars:
        return found
    shape, numbers = ty.broadcast(t.shape for t in types), found.numbers
    kinds = found.kinds
    if shape != ():
        kinds = ty.ARRAY | (0 if isinstance(shape, tuple) else kinds)
    exact = all(ty.numpy_dtypes(t) is not None for t in types) or numbers == ty.BOOL
    dtype = found.dtype if exact else None
    if function in (operator.pow, pow) and found.kinds & ty.NUMBER:
        exponent = constant(args[1])
        if numbers & ty.INT and not (type(exponent) is int and exponent >= 0):
            numbers, dtype = numbers | ty.REAL, dtype if numbers & ty.REAL else None
        whole = not types[1].numbers & ty.REAL or type(exponent) is float and exponent % 1 == 0
        positive = type(constant(args[0])) in (int, float) and constant(args[0]) >= 0
        numbers |= 0 if whole or positive else ty.ROOT
    if numbers & ty.REAL and any(t.numbers & ty.ROOT for t in types):
        holomorphic = _probe(function, *[_samples(ty.number(ty.COMPLEX))] * len(args))
        numbers |= ty.ROOT if holomorphic.numbers == ty.COMPLEX else 0
    dtypes = ty.numpy_dtypes(found) if exact and dtype is None else None
    return Type(kinds, numbers, dtype, shape, dtypes=dtypes or None)


def promoted(shape: Shape, *args: Value, inexact: bool = False) -> Type:
    """A result with the common dtype of the arguments; with `inexact`, at least floating point."""
    types = [as_array(arg.type) for arg in args]
    samples = [*map(_samples, types), *([((float, 0.5),)] * inexact)]
    found = _probe(_common, *samples)
    if found is ty.ANY:
        return ty.numeric(ty.EVERY_NUMBER, None, shape)
    exact = all(ty.numpy_dtypes(t) is not None for t in types)
    roots = ty.ROOT * any(t.numbers & ty.ROOT for t in types)
    return ty.numeric(found.numbers | roots, found.dtype if exact else None, shape)


def _common(*samples: Any) -> Any:
    return np.result_type(*samples).type(1)


def array(t: Type) -> Type:
    """The same, from a function that gives an array even when it has no axes."""
    return Type(ty.ARRAY, t.numbers, t.dtype, t.shape)


def with_dtype(t: Type, dtype: Value | None) -> Type:
    """Apply an optional `dtype` argument."""
    given = known(dtype)
    if given is None:
        return t
    try:
        exact = np.dtype(given)
    except TypeError:
        return t._replace(numbers=ty.EVERY_NUMBER, dtype=None)
    if exact.kind not in "biufc":
        return ty.ANY
    return t._replace(numbers=ty.numbers_of(exact), dtype=exact)


def same_type(a: Value, *_: Any, **__: Any) -> Type:
    """The shape and dtype of the first argument."""
    return promoted(shape_of(a), a)


def moved(shape: Shape, a: Value) -> Type:
    """An array of this shape, made of the elements of `a`."""
    return array(promoted(shape, a))


def same_rank(a: Value, *_: Any, **__: Any) -> Type:
    """An array with the dtype of the first argument, and as many axes."""
    shape = shape_of(a)
    return moved((None,) * len(shape) if isinstance(shape, tuple) else None, a)


def indices(shape: Shape) -> Type:
    return Type(ty.ARRAY, ty.INT, np.dtype(np.intp), shape)


def real_part(t: Type) -> Type:
    """The type of a magnitude of floating-point numbers of this type."""
    return t._replace(
        numbers=ty.REAL, dtype=None if t.dtype is None else np.finfo(t.dtype).dtype, dtypes=None
    )


def evaluated(function: Any, otherwise: Type, *args: Value) -> Type:
    """The result itself, if the arguments are constants on which the function succeeds."""
    values = [literal(arg) for arg in args]
    if any(value is UNKNOWN for value in values):
        return otherwise
    try:
        return ty.type_of_constant(function(*values))
    except (TypeError, ValueError, LookupError):
        return otherwise  # it fails again when it runs


def always(result: Type) -> Any:
    return lambda *_, **__: result


def size_in(t: Type) -> Dim:
    """The size that an integer holds."""
    value = t.known[0].value if t.known else None
    return (value if value >= 0 else None) if type(value) is int else t.size


def shape_in(value: Value) -> Shape:
    """The shape that a `shape` argument asks for."""
    t = value.type
    if t.is_scalar:
        return (size_in(t),)
    if t.only(ty.TUPLE) and t.items is not None:
        return tuple(map(size_in, t.items))
    return t.size if t.only(ty.TUPLE) and isinstance(t.size, frozenset) else None


def axes_in(axis: Any, rank: int) -> list[int] | None:
    """A constant `axis` argument as positions, or None if it is unknown or out of range."""
    if axis is None:
        return list(range(rank))
    axes = axis if isinstance(axis, tuple) else (axis,)
    valid = all(type(k) is int and -rank <= k < rank for k in axes)
    return [k % rank for k in axes] if valid else None


def reduced_shape(a: Value, axis: Value | None = None, keepdims: Value | None = None) -> Shape:
    shape, keep = shape_of(a), known(keepdims, False)
    if known(axis) is None and keep is False:
        return ()
    if isinstance(shape, frozenset) and keep is True and ty.is_literal(known(axis)):
        return frozenset({ty.Reduced(shape, known(axis))})
    if not isinstance(shape, tuple) or keep is UNKNOWN:
        return None
    axes = axes_in(known(axis), len(shape))
    if axes is None:
        one_axis = axis is not None and axis.type.is_integer and bool(shape)
        return (None,) * (len(shape) - (not keep)) if keep or one_axis else None
    return tuple(1 if k in axes else n for k, n in enumerate(shape) if keep or k not in axes)


def scanned_shape(a: Value, axis: Value | None, default: int | None = None) -> Shape:
    """The shape of `a`, or of its flattening if the axis is None. A number counts as a vector."""
    if known(axis, default) is None:
        return flat_shape(a)
    if axis is not None and axis.type.kinds & ty.NONE or as_array(a.type).rank is None:
        return None
    return shape_of(a) or (1,)


def resized(a: Value, axis: Value | None, default: int | None = None) -> Shape:
    """The same, with a new length along the axis."""
    shape = scanned_shape(a, axis, default)
    if not isinstance(shape, tuple):
        return None
    changed = axes_in(known(axis, default), len(shape))
    return tuple(n if changed and k not in changed else None for k, n in enumerate(shape))


def summed(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: Any = None) -> Type:
    found = promoted(reduced_shape(a, axis, keepdims), a)
    if found.numbers & ty.WHOLE:
        widened = None if found.dtype is None else np.sum(found.dtype.type(0)).dtype
        found = found._replace(numbers=found.numbers & ~ty.BOOL | ty.INT, dtype=widened)
    return with_dtype(found, dtype)


def averaged(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: Any = None) -> Type:
    return with_dtype(promoted(reduced_shape(a, axis, keepdims), a, inexact=True), dtype)


def extreme(a: Value, axis: Any = None, *, keepdims: Any = None) -> Type:
    return promoted(reduced_shape(a, axis, keepdims), a)


def reduced_to(numbers: int, a: Value, axis: Any = None, *, keepdims: Any = None) -> Type:
    return ty.numeric(numbers, ty.PYTHON_DTYPES[numbers], reduced_shape(a, axis, keepdims))


def index_parts(index: Type) -> Sequence[Type] | None:
    if index.only(ty.TUPLE):
        return index.items
    return None if index.kinds & ty.TUPLE else [index]


def is_basic_index(index: Type) -> bool:
    """Whether the index certainly names each element at most once, and gives a view."""
    parts = index_parts(index)
    return parts is not None and all(
        part.only(ty.SLICE | ty.NONE | ty.NUMBER | ty.SCALAR) and not part.numbers & ty.BOOL
        for part in parts
    )


def _sliced(n: Dim, part: Type) -> Dim:
    if part.known is None:
        return None
    cut = part.known[0].value
    if cut == slice(None) or cut == slice(None, None, -1):
        return n
    if not all(type(bound) is int for bound in (cut.start or 0, cut.stop or 0, cut.step or 1)):
        return None
    if isinstance(n, int):
        return len(range(n)[cut]) if cut.step != 0 else None
    start, stop = cut.start or 0, cut.stop
    if n is not None and cut.step is None and start >= 0 and (stop is None or stop < 0):
        return frozenset({(n, "less", start - (stop or 0))})  # so x[1:] and x[:-1] agree
    return None


def indexed_shape(shape: Shape, index: Type) -> Shape:
    parts = index_parts(index)
    if not isinstance(shape, tuple) or parts is None:
        return None
    arrays = [as_array(part) for part in parts if part.only(ty.ARRAY | ty.LIST | ty.TUPLE)]
    if len(parts) == len(arrays) == 1 and arrays[0].rank:
        if arrays[0].numbers == ty.BOOL:
            return (None, *shape[arrays[0].rank :])
        if arrays[0].numbers == ty.INT and isinstance(arrays[0].shape, tuple):
            return arrays[0].shape + shape[1:]
    if len(parts) == len(arrays) and all(a.numbers == ty.INT for a in arrays):
        common = ty.broadcast(a.shape for a in arrays)
        return common + shape[len(parts) :] if isinstance(common, tuple) else None
    mixed = any(p.kinds not in (ty.SLICE, ty.NONE) and not p.is_scalar for p in parts)
    if mixed or not is_basic_index(index):
        return None
    dots = [part.known is not None and part.known[0].value is ... for part in parts]
    spare = len(shape) - sum(not dot and part.kinds != ty.NONE for dot, part in zip(dots, parts))
    if spare < 0 or sum(dots) > 1:
        return None
    rest, found = list(shape), list[Dim]()
    for dot, part in zip(dots, parts):
        if dot:
            found, rest = found + rest[:spare], rest[spare:]
        elif part.kinds == ty.NONE:
            found.append(1)
        elif part.kinds == ty.SLICE:
            found.append(_sliced(rest.pop(0), part))
        else:
            rest.pop(0)
    return (*found, *rest)


def indexed(a: Value, index: Value) -> Type:
    source = as_array(a.type)
    found = ty.numeric(source.numbers, source.dtype, indexed_shape(source.shape, index.type))
    parts = index_parts(index.type) or ()
    keeps_array = any(part.only(ty.SLICE | ty.NONE) for part in parts)
    return array(found) if keeps_array else found
