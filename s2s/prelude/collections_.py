"""The methods of `deque`, `defaultdict` and the rest, in terms of the plain list or dict inside.

A method that is not here means what it means for that list or dict.
"""

# mypy: allow-untyped-defs, no-check-untyped-defs

from __future__ import annotations

import collections
import copy
from collections.abc import Callable
from typing import Any

from s2s.helpers.collections_ import items_of, set_maxlen

METHODS: dict[tuple[type, str], Callable[..., Any]] = {}


def _of(base: type, name: str) -> Callable[[Any], Any]:
    return lambda method: METHODS.setdefault((base, name), method)


@_of(collections.deque, "__init__")
def start_queue(queue, iterable=(), maxlen=None):
    given = list(iterable)
    items_of(queue).clear()
    set_maxlen(queue, maxlen)
    for item in given:
        append(queue, item)


@_of(collections.deque, "append")
def append(queue, item, /):
    items, maxlen = items_of(queue), queue.maxlen
    if maxlen is None or len(items) < maxlen:
        items.append(item)
    elif maxlen:
        del items[0]
        items.append(item)


@_of(collections.deque, "appendleft")
def appendleft(queue, item, /):
    items, maxlen = items_of(queue), queue.maxlen
    if maxlen is None or len(items) < maxlen:
        items.insert(0, item)
    elif maxlen:
        del items[-1]
        items.insert(0, item)


@_of(collections.deque, "popleft")
def popleft(queue, /):
    items = items_of(queue)
    first = items[0]
    del items[0]
    return first


@_of(collections.deque, "extend")
def extend(queue, iterable, /):
    for item in list(iterable):
        append(queue, item)


@_of(collections.deque, "extendleft")
def extendleft(queue, iterable, /):
    for item in list(iterable):
        appendleft(queue, item)


@_of(collections.deque, "rotate")
def rotate(queue, n=1, /):
    items = items_of(queue)
    for _ in range(n % max(len(items), 1)):
        items.insert(0, items.pop())


@_of(collections.deque, "__iadd__")
@_of(list, "__iadd__")
def extended(sequence, iterable, /):
    if isinstance(sequence, list):
        items_of(sequence).extend(iterable)
    else:
        extend(sequence, iterable)
    return sequence


@_of(collections.deque, "copy")
@_of(collections.defaultdict, "copy")
@_of(collections.OrderedDict, "copy")
def copied(container, /):
    return copy.copy(container)


@_of(list, "__init__")
def start_list(sequence, iterable=(), /):
    items_of(sequence)[:] = list(iterable)


@_of(dict, "__init__")
def start_dict(mapping, /, *args, **named):
    items_of(mapping).update(dict(*args, **named))


@_of(collections.OrderedDict, "__init__")
@_of(collections.OrderedDict, "update")
def update_in_order(mapping, /, *args, **named):
    given = dict(*args, **named)
    for key in given:
        mapping[key] = given[key]


@_of(collections.OrderedDict, "popitem")
def popitem(mapping, last=True):
    items = items_of(mapping)
    if not items:
        raise KeyError("dictionary is empty")
    key = list(items)[-1 if last else 0]
    return key, items.pop(key)


@_of(collections.defaultdict, "__init__")
def start_with_factory(mapping, factory=None, /, *args, **named):
    object.__setattr__(mapping, "default_factory", factory)
    start_dict(mapping, *args, **named)


@_of(collections.defaultdict, "__missing__")
def missing(mapping, key, /):
    if mapping.default_factory is None:
        raise KeyError(key)
    mapping[key] = value = mapping.default_factory()
    return value


@_of(dict, "__getitem__")
def look_up(mapping, key, /):
    items = items_of(mapping)
    if hasattr(type(mapping), "__missing__") and key not in items:
        return mapping.__missing__(key)
    return items[key]
