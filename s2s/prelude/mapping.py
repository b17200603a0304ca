"""`s2s.vmap`, as a loop over the slices. s2s compiles these.

`axes` says where the slices lie: an axis, None, or a tuple with an entry for each part of the
value. The entries for a dict or a dataclass are pairs of a name and its axes.
"""

# mypy: allow-untyped-defs, no-check-untyped-defs

from __future__ import annotations

import numpy as np

from s2s.helpers import mapping, shadows
from s2s.prelude.derivatives import is_repeatable, keeps_arguments
from s2s.prelude.structures import part_of, rebuild
from s2s.prelude.trees import fold, has_parts
from s2s.rules.registry import provably


def any_order(count):
    """`range(count)`, for a loop whose trips threads may share."""
    return range(count)


def stacked_dtype(x):
    """A dtype that holds x on every path, or None if the compiler knows of none."""


def axes_of(axes, key):
    if not isinstance(axes, tuple):
        return axes
    if not isinstance(key, str):
        return axes[key]
    return axes[0][1] if axes[0][0] == key else axes_of(axes[1:], key)


def each_mapped(x, axes, change):
    """x, with change(array, axis) in place of each array that is mapped."""
    if axes is None or x is None:
        return x
    if not has_parts(x):
        return change(x, axes)
    if isinstance(axes, tuple) and not provably(isinstance(x, tuple) and len(x) == len(axes)):
        mapping.check_axes(axes, fold(x, lambda keys, key, _: (*keys, key), ()))
    return rebuild(x, lambda key, part: each_mapped(part, axes_of(axes, key), change))


def slices_first(x, axis):
    if not provably(isinstance(x, np.ndarray) and np.ndim(x) > 0 and isinstance(axis, int)):
        x = mapping.as_mapped(x, axis)
    return x if axis == 0 else np.moveaxis(x, axis, 0)


def count_slices(x, axes, count):
    """How many slices the mapped arrays in x have. `count` is that of earlier ones, or None."""
    if axes is None or x is None:
        return count
    if has_parts(x):
        return fold(x, lambda n, key, part: count_slices(part, axes_of(axes, key), n), count)
    if count is not None and len(x) != count:
        raise ValueError(f"vmap is given arrays of {count} and of {len(x)} slices")
    return len(x) if count is None else count


def is_plain(x):
    """Whether room for a stack of such results can be made before they are known."""
    if has_parts(x):
        return fold(x, lambda so_far, _, part: so_far and is_plain(part), True)
    return x is None or stacked_dtype(x) is not None


def room_for(example, count):
    if has_parts(example):
        return rebuild(example, lambda _, part: room_for(part, count))
    if example is not None:
        return mapping.room((count,) + np.shape(example), stacked_dtype(example))


def check_shape(shape, wanted):
    if len(shape) > 0:
        if shape[0] != wanted[0]:
            raise ValueError("the function that vmap calls gives results of different shapes")
        check_shape(shape[1:], wanted[1:])


def put(room, k, result):
    if has_parts(room):
        fold(room, lambda _, key, part: put(part, k, part_of(result, key)), None)
    elif room is not None:
        check_shape(np.shape(result), np.shape(room)[1:])
        room[k] = result


def stacked(results):
    first = results[0]
    if has_parts(first):
        return rebuild(first, lambda key, _: stacked([part_of(each, key) for each in results]))
    return None if first is None else as_stack(results)


def as_stack(results):
    if callable(results[0]):
        raise TypeError("vmap cannot stack functions. Call a pullback inside the mapped function.")
    return np.stack(results)


def mapped(f, args, axes):
    args = each_mapped(args, axes, slices_first)
    count = count_slices(args, axes, None)
    if count is None or count == 0:
        raise ValueError("vmap is given no slices, so the shape of its result is not known")

    def slices(k):
        return each_mapped(args, axes, lambda x, _: x[k])

    keeps = keeps_arguments(f, (), *slices(0))
    if keeps and is_repeatable(f, (), *slices(0)):
        # Only the shape of this result is read, so the optimiser drops most of the work.
        example = f(*slices(0))
        if provably(is_plain(example)):
            room = room_for(example, count)
            for k in any_order(count):
                put(room, k, f(*slices(k)))
            return room
    return stacked([f(*slices(k) if keeps else shadows.snapshot(slices(k))) for k in range(count)])
