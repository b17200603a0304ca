"""Python's builtins and container methods, in terms of loops and simpler operations."""

from __future__ import annotations

import bisect
import copy
import functools
import math
import numbers
import operator
import sys
import typing

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.helpers.shadows import check_distinct
from s2s.helpers.sums import COMPENSATED, corrected, rounding_error
from s2s.ir import types as ty
from s2s.rules.inference import always
from s2s.rules.iteration import indexable, snapshot
from s2s.rules.registry import define, discrete, provably, unsupported


@define(sum)
def _(iterable, /, start=0):
    total, lost = start, 0.0
    for item in iterable:
        before = total
        total = total + item
        if COMPENSATED:
            lost += rounding_error(before, item, total)
    return corrected(total, lost)


@define(math.fsum)
def _(iterable, /):
    # The value is fsum's own; the plain sum supplies only the derivative.
    items = list(iterable)
    total = float(sum(items))
    exact = math.fsum(stop_gradient(items))
    return exact + (total - stop_gradient(total)) if math.isfinite(total) else total


@define(math.prod)
def _(iterable, /, *, start=1):
    product = start
    for item in iterable:
        product = product * item
    return product


_NOTHING = object


def _best(better, args, key, default):
    """The first item that no later one is better than."""
    if provably(len(args) == 2 and key is None):
        return args[1] if better(args[1], args[0]) else args[0]
    items = args if len(args) > 1 else args[0]
    items = indexable(items)
    if len(items) == 0:
        if default is _NOTHING:
            raise ValueError("the iterable is empty")
        return default
    best = items[0]
    score = best if key is None else key(best)
    for item in items[1:]:
        candidate = item if key is None else key(item)
        if better(candidate, score):
            best, score = item, candidate
    return best


@define(max)
def _(*args, key=None, default=_NOTHING):
    return _best(operator.gt, args, key, default)


@define(min)
def _(*args, key=None, default=_NOTHING):
    return _best(operator.lt, args, key, default)


discrete(bisect.bisect_left, bisect.bisect_right, infer=always(ty.INTEGER))
discrete(float.is_integer, infer=always(ty.BOOLEAN))


@define(np.ndarray.view)
def _(a, /):
    return a[...]


@define(np.ndarray.__array_namespace__, always=True)
def _(a, /, *, api_version=None):
    return np


discrete(sys.getsizeof, infer=always(ty.INTEGER), like=(0,))


@define(divmod)
def _(x, y, /):
    return x // y, x % y


@define(complex)
def _(real=0.0, imag=0.0):
    if provably(np.isrealobj(real) and np.isrealobj(imag)):
        return float(real) + 1j * float(imag)
    joined = real + 1j * imag
    # The result is in double precision, whatever the parts are in.
    return joined if provably(isinstance(joined, complex)) else np.complex128(joined)


@define(sorted)
def _(iterable, /, *, key=None, reverse=False):
    items = list(iterable)
    if provably(key is None and reverse is False and len(items) == 2):  # a kernel can do this
        first, second = (items[1], items[0]) if items[1] < items[0] else (items[0], items[1])
        return [first, second]
    keys = items if key is None else [key(item) for item in items]
    return [items[k] for k in sorted_order(keys, reverse)]


def sorted_order(keys, reverse):
    return tuple(sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse))


discrete(sorted_order, infer=always(ty.Type(ty.TUPLE, element=ty.INTEGER)))


@define(list.sort)
def _(items, /, *, key=None, reverse=False):
    items[:] = sorted(items, key=key, reverse=reverse)


@define(functools.reduce)
def _(function, iterable, /, *initial):
    items = indexable(iterable)
    result = initial[0] if len(initial) else items[0]
    for k in range(0 if len(initial) else 1, len(items)):
        result = function(result, items[k])
    return result


@define(dict.values)
def _(entries, /):
    return snapshot(entries[key] for key in entries)


@define(dict.items)
def _(entries, /):
    return snapshot((key, entries[key]) for key in entries)


@define(dict.keys)
def _(entries, /):
    return snapshot(key for key in entries)


@define(dict.setdefault)
def _(entries, key, default=None, /):
    if key not in entries:
        entries[key] = default
    return entries[key]


@define(dict.fromkeys)
def _(iterable, value=None, /):
    return {key: value for key in iterable}  # noqa: C420 - that is what this defines


@define(dict.popitem)
def _(entries, /):
    if not entries:
        raise KeyError("popitem(): dictionary is empty")
    key = list(entries)[-1]
    return key, entries.pop(key)


@define(list.remove)
def _(items, value, /):
    del items[items.index(value)]


@define(list.copy)
def _(items, /):
    return list(items)


@define(dict.copy)
def _(entries, /):
    return dict(entries)


@define(typing.cast)
def _(typ, val):
    return val


@define(copy.copy)
def _(x):
    if isinstance(x, (list, dict, np.ndarray)):
        return x.copy(order="K") if isinstance(x, np.ndarray) else x.copy()
    if isinstance(x, (tuple, numbers.Number, str)) or x is None:
        return x
    return unsupported("a copy of this object cannot be followed", "Call its constructor.")


discrete(check_distinct, infer=always(ty.type_of_constant(None)), effect=True)


@define(copy.deepcopy)
def _(x):
    if isinstance(x, (list, tuple, dict)):
        check_distinct(x)
    return deep_copy(x)


def deep_copy(x):
    if isinstance(x, dict):
        return {key: deep_copy(x[key]) for key in x}
    if isinstance(x, list):
        return [deep_copy(item) for item in x]
    return tuple([deep_copy(item) for item in x]) if type(x) is tuple else copy.copy(x)


def unchanged(x):
    return x


def collect(iterable):
    """`list(iterable)`, for what is not already a list or a tuple."""
    items = []
    for item in iterable:
        items.append(item)
    return items


def collect_pairs(pairs):
    entries = {}
    for key, value in pairs:
        entries[key] = value
    return entries


def nested_lists(a):
    return float(a) if np.ndim(a) == 0 else [nested_lists(row) for row in a]


define(np.ndarray.tolist)(nested_lists)
