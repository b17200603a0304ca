"""Derivatives of mutable objects.

A container, or an array that is written to, has a shadow: an object of the same structure that
holds its derivative. Whatever is done to the one is done to the other, so aliases share a
derivative just as they share a value. In the reverse sweep a number's shadow is an array with no
axes, so that it can be added to in place.
"""

import collections
import copy
import dataclasses
import enum
import functools
import itertools
import numbers
import re
import types

import numpy as np

from s2s.helpers.adjoints import unbroadcast
from s2s.helpers.checks import NotDifferentiable, as_float, as_seed, check_real, check_separate
from s2s.helpers.collections_ import ITEMS, base_of, items_of


def parts_of(x):
    """The values that a container holds, by key, or None if x is not a container."""
    if isinstance(x, dict):
        return x
    if isinstance(x, list | tuple):
        return dict(enumerate(x))
    if isinstance(x, types.SimpleNamespace):
        return vars(x)
    if dataclasses.is_dataclass(x) and not isinstance(x, type):
        return {field.name: getattr(x, field.name) for field in dataclasses.fields(x)}
    return None


def rebuild(x, change):
    """A container of the same type as x, holding change(key, value) for each of its values."""
    parts = {key: change(key, value) for key, value in parts_of(x).items()}
    if isinstance(x, list | tuple):
        return x._make(parts.values()) if hasattr(x, "_make") else type(x)(parts.values())
    x = copy.copy(x)
    for key, value in parts.items():
        if isinstance(x, dict):
            x[key] = value
        else:
            object.__setattr__(x, key, value)
    return x


def is_numeric(x):
    return x.dtype.kind in "biufc" if isinstance(x, np.ndarray) else isinstance(x, numbers.Number)


def is_count(cls, name):
    """Whether a class declares a field as `int`, `bool` or the like, with no derivative."""
    name = cls._fields[name] if type(name) is int and hasattr(cls, "_fields") else name
    declared = [getattr(base, "__annotations__", {}) for base in getattr(cls, "__mro__", ())]
    text = str(next((fields[name] for fields in declared if name in fields), ""))
    whole = re.search(r"\b(u?int\d*|intp|integer|Integral|bool_?|Literal)\b", text)
    return bool(whole) and not re.search("float|complex", text)


def zeros_laid_out(x, dtype):
    """Zeros laid out like x, so that reshaping copies them just when it would copy x."""
    if x.flags.c_contiguous or x.flags.f_contiguous or 0 in x.strides:
        return np.zeros_like(x, dtype)
    # Only where the gaps are matters, so each shrinks to one element: a column stays small.
    steps, span, packed = [0] * x.ndim, x.itemsize, 1
    for k in sorted(range(x.ndim), key=lambda k: abs(x.strides[k])):
        if x.shape[k] > 1:
            step = packed + (abs(x.strides[k]) != span)
            steps[k] = step if x.strides[k] > 0 else -step
            span, packed = abs(x.strides[k]) * x.shape[k], step * x.shape[k]
    reach = [step * (n - 1) for step, n in zip(steps, x.shape)]
    buffer = np.zeros(sum(map(abs, reach)) + 1, dtype)
    start = -sum(r for r in reach if r < 0) * buffer.itemsize
    return np.ndarray(x.shape, dtype, buffer, start, [step * buffer.itemsize for step in steps])


def shadow(x):
    """A zero derivative for x that can be added to in place."""
    if isinstance(x, float | int):
        return np.zeros(())
    if type(x) is list or type(x) is tuple:
        return list(map(shadow, x))
    if type(x) is np.ndarray and x.dtype.kind == "f" and x.flags.c_contiguous:
        return np.zeros(x.shape, x.dtype.type)
    if is_numeric(x):
        return zeros_laid_out(np.asarray(x), np.result_type(np.asarray(x), 1.0))
    return mirrored(x, shadow)


def mirrored(x, zero):
    """The shadow of a container or an object, with zero(value) for each value in it."""
    if base_of(type(x)) and not isinstance(x, dict):
        stored = {ITEMS: list(items_of(x)), **getattr(x, "__dict__", {})}
        return LazyShadow(stored, zero)
    if isinstance(x, list | tuple):
        return [zero(item) for item in x]
    parts = callable_parts(x) or parts_of(x)
    if parts is not None:
        found = {key: zero(value) for key, value in parts.items()}
        return LazyShadow(x, zero, found) if base_of(type(x)) else found
    if isinstance(x, str | type | types.ModuleType | types.FunctionType):
        return None
    sources = [dict(vars(x))] if hasattr(x, "__dict__") else []
    sources += [x] if hasattr(x, "__getitem__") else []
    return LazyShadow(collections.ChainMap(*sources), zero) if sources else None


class LazyShadow(dict):
    """A shadow whose entries are made when they are first read, as a defaultdict's are."""

    def __init__(self, source, zero, entries=()):
        super().__init__(entries)
        self.source, self.zero = source, zero

    def __missing__(self, key):
        source = self.source
        if base_of(type(source)) and not isinstance(source, LazyShadow):
            if key == ITEMS:
                return self  # the entries of a dict's subclass lie beside its attributes
            source = collections.ChainMap(getattr(source, "__dict__", {}), source)
        self[key] = self.zero(source[key])
        return self[key]


def with_every_field(dx, x):
    """The shadow of an object, as that of `vars(x)`."""
    for name in vars(x) if isinstance(dx, LazyShadow) else ():
        dx[name]
    return dx


def callable_parts(x):
    """The values that a closure, a partial or a bound method holds."""
    if isinstance(x, functools.partial):
        return dict(enumerate(getattr(x, "parts", (x.func, x.args, x.keywords))))
    return {0: x.__func__, 1: x.__self__} if isinstance(x, types.MethodType) else None


def snapshot(x):
    """A copy of x that later writes do not reach."""
    if isinstance(x, np.ndarray):
        return x.copy(order="K")
    if isinstance(x, float) or parts_of(x) is None:
        return x
    return rebuild(x, lambda _, value: snapshot(value))


def structure(dx):
    """A copy of a shadow's containers, which still shares its arrays."""
    if isinstance(dx, list | tuple):
        return [structure(item) for item in dx]
    return {key: structure(item) for key, item in dx.items()} if type(dx) is dict else dx


def add_into(dx, g):
    """Add g, which has the structure of x, to the shadow of x."""
    if isinstance(dx, np.ndarray):
        if g is not None:
            dx += unbroadcast(g, dx)
    elif dx is not None and g is not None:
        terms = dict(enumerate(g)) if isinstance(g, np.ndarray) else parts_of(g)
        for key, item in parts_of(dx).items():
            if item is not None:
                add_into(item, terms[key])


def take(dx, x):
    """The derivative of a number or array x, out of its shadow, which is left at zero."""
    if not isinstance(dx, np.ndarray):
        return 0.0
    g = dx.copy()[()]
    dx[...] = 0
    return g


def gather(dx, x):
    """The gradient for x, of its type and structure, out of its shadow, which is left at zero."""
    if type(x) is list or type(x) is tuple:
        return type(x)([gather(dx[k], item) for k, item in enumerate(x)])
    if type(x) is type(dx) is np.ndarray and x.dtype.kind == "f":
        g = dx.astype(x.dtype, "C")
        dx.fill(0)
        return g
    if is_numeric(x) and not isinstance(x, enum.Enum):
        g = np.conj(take(dx, x))
        return np.array(g, x.dtype) if isinstance(x, np.ndarray) else type(x)(g)
    return None if parts_of(x) is None else rebuild(x, lambda key, part: gather(dx[key], part))


def seed(g, x, conjugate=False):
    """A tangent or cotangent for x, checked against it, in the form that shadows have."""
    if is_numeric(x):
        g = as_seed(np.zeros_like(x) if g is None else g, x)
        return tangent_of(np.conj(g) if conjugate else g, x)
    parts, given = parts_of(x), parts_of(list(g) if isinstance(g, np.ndarray) else g)
    if parts is None:
        return None
    if g is not None and (given is None or given.keys() != parts.keys()):
        raise TypeError(f"expected a derivative with the structure of a {type(x).__name__}")
    seeds = {key: seed(given and given[key], part, conjugate) for key, part in parts.items()}
    return list(seeds.values()) if isinstance(x, list | tuple) else seeds


def tangent_of(t, x):
    """The tangent t in memory of its own, laid out like x. With t None, a zero tangent."""
    if isinstance(x, np.ndarray) and is_numeric(x):
        own = shadow(x)
        own[...] = 0.0 if t is None else t
        return own
    if t is not None or is_numeric(x):
        return 0.0 if t is None else t
    return mirrored(x, functools.partial(tangent_of, None))


def shaped_like(t, x):
    """The tangent of a result x, with its type and structure, in memory of its own."""
    if is_numeric(x):
        dtype = np.result_type(np.asarray(x), 1.0)
        return np.array(t, dtype) if isinstance(x, np.ndarray) else dtype.type(t)
    return None if parts_of(x) is None else rebuild(x, lambda key, part: shaped_like(t[key], part))


def as_floats(x):
    """x, with the integers in it made floating point."""
    if is_numeric(x) and not isinstance(x, enum.Enum):
        if np.asarray(x).dtype.kind in "fc":
            return x
        return x.astype(float) if isinstance(x, np.ndarray) else float(x)
    if parts_of(x) is None:
        return x
    return rebuild(x, lambda key, part: part if is_count(type(x), key) else as_floats(part))


def as_float_fields(x, name):
    """A container of real numbers and arrays, with the integers made floating point."""
    if parts_of(x) is None:
        raise TypeError(f"{name} must be a list, a dict or a dataclass")
    check_real(**{f"{name}[{key!r}]": part for key, part in parts_of(x).items()})
    return rebuild(x, lambda _, part: as_float(part))


def mutables(x):
    """The arrays and containers in x."""
    parts = parts_of(x) or {}
    own = [x] if isinstance(x, np.ndarray | list | dict) else []
    return own + [found for part in parts.values() for found in mutables(part)]


def check_unshared(x, *others):
    """Check that no array or container in x is also elsewhere in x, or in the others."""
    mine, theirs = mutables(x), mutables(others)
    for a, b in itertools.chain(itertools.combinations(mine, 2), itertools.product(mine, theirs)):
        if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
            check_separate(a, b)
        elif a is b:
            raise NotDifferentiable("a container that is written to is passed twice; pass a copy")


def check_distinct(x):
    """Check that x holds no object twice, since a deep copy would have to do the same."""
    held = mutables(x)
    if len(set(map(id, held))) < len(held):
        raise NotDifferentiable("copy.deepcopy is given one array or container twice; copy each")


def private(x, *others):
    """A copy of an argument that the function writes to, so that the caller's is left alone."""
    check_unshared(x, *others)
    return laid_out_copy(x)


def laid_out_copy(x):
    if isinstance(x, np.ndarray) and is_numeric(x):
        own = zeros_laid_out(x, x.dtype)
        own[...] = x
        own.flags.writeable = x.flags.writeable
        return own
    return x if parts_of(x) is None else rebuild(x, lambda _, part: laid_out_copy(part))


def closure(function, label, *parts):
    """A nested function. `parts` holds the variables that it captured, then its defaults."""
    origin, captured = label
    defaults, keywords = parts[captured:], function.__kwdefaults__ or {}
    positional = len(defaults) - len(keywords)
    own = types.FunctionType(function.__code__, function.__globals__, None, defaults[:positional])
    own.__kwdefaults__ = dict(zip(keywords, defaults[positional:]))
    bound = functools.partial(own, *parts[:captured])
    vars(bound).update(parts=parts, origin=origin, __name__=function.__name__)
    return bound


def with_attribute(function, name, value):
    """A nested function that has been given an attribute, such as `terminal`."""
    if callable(function):  # and not its shadow
        function = copy.copy(function)
        function.__dict__ = {**vars(function), name: value}
    return function


def part(function, index):
    """One of the values that a callable holds."""
    return callable_parts(function)[index]


def new_record(cls):
    """An instance with no attributes. None of the class's own code runs."""
    makers = (vars(base).get("__new__") for base in cls.__mro__)
    return next(new for new in makers if isinstance(new, types.BuiltinFunctionType))(cls)


def field_default(cls, name):
    """The value that a named tuple or a dataclass gives a field which is left out."""
    if not dataclasses.is_dataclass(cls):
        return cls._field_defaults[name]
    field = cls.__dataclass_fields__[name]
    return (
        field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    )
