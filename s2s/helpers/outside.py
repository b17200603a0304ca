"""Derivatives of objects that exist before the call, such as a simulator that the model steps.

Such an object is changed in place, as the model would change it. Its shadow is made when it is
first needed, and is found by the object's identity, so every way to the object leads to one shadow.

What the object held before the call is a constant. That would be wrong for a memo cache, whose old
value stands in for one that depends on the arguments. So the compiler names the attributes that
could be one, and the call is refused if an old value of theirs reaches the result.
"""

import collections
import sys
import types

import numpy as np

from s2s.helpers.checks import NotDifferentiable, refuse_if_used
from s2s.helpers.collections_ import ITEMS, base_of, items_of
from s2s.helpers.shadows import (
    LazyShadow,
    callable_parts,
    is_numeric,
    parts_of,
    rebuild,
    zeros_laid_out,
)


class Outside:
    """The shadows of one call.

    `caches` has a message for each name that could hold a cache, and `iterates` for each that
    could hold a converged first guess. Everything else goes by the nearest attribute or key above
    it. `directions` is None in reverse mode, and else the shape of a number's tangent.
    """

    def __init__(self, caches=(), iterates=(), directions=None, twice=False):
        self.caches, self.iterates, self.directions = dict(caches), dict(iterates), directions
        self.twice = twice  # this derivative is itself differentiated
        self.made, self.memory, self.leaves, self.doubts = {}, {}, [], []
        self.written, self.constants = {}, []

    def watch(self, written, read, variables, *arguments):
        """Note what the model reads as a constant, which must not be written by another name."""
        self.written, seen = dict(written), set()
        pending = [*variables, *((None, x) for x in arguments)]
        for name, x in pending:
            if (
                isinstance(x, np.ndarray | list | dict | collections.deque)
                and name not in self.written
            ):
                self.constants.append(x)
            if isinstance(x, np.ndarray | float | int | str) or (name, id(x)) in seen:
                continue
            seen.add((name, id(x)))
            if base_of(type(x)):
                pending += [(name, Attributes(x)[ITEMS]), *Attributes(x).among(read)]
            elif isinstance(x, dict):
                keys = (key if name and (key in read or key in self.written) else name for key in x)
                pending += zip(keys, x.values())
            elif isinstance(x, list | tuple):
                pending += [(name, item) for item in x if type(item) is not float]
            elif parts := callable_parts(x):
                pending += [(name, part) for part in parts.values()]
            elif not isinstance(x, type | types.ModuleType):
                pending += [(key, value) for key, value in Attributes(x).among(read)]

    def shadow(self, holder, key, name=None, doubt=None, above=None):
        """The shadow of `holder[key]`. `doubt` is the name of a cache that it lies in."""
        x = holder[key]
        name = key if isinstance(key, str) and (name is None or self.is_named(key)) else name
        name = above if name == ITEMS else name
        doubt = name if name in self.caches or name in self.iterates and not doubt else doubt
        if name in self.written and any(overlap(x, other) for other in self.constants):
            raise NotDifferentiable(self.written[name])
        if is_numeric(x):
            return self.of_numbers(holder, key, doubt)
        if x is None or isinstance(x, str):
            return None
        if id(x) not in self.made:
            self.of_container(x, name, doubt)
        return self.made[id(x)][1]

    def is_named(self, key):
        return key in self.caches or key in self.iterates or key in self.written

    def of_container(self, x, name, doubt):
        parts = callable_parts(x) or x
        if type(x) is list or isinstance(x, tuple):
            self.made[id(x)] = x, (found := [])
            found += [self.shadow(x, k, name or 0, doubt) for k in range(len(x))]
        elif type(parts) is dict:
            entries: dict = {}
            self.made[id(x)] = x, entries
            entries.update((key, self.shadow(parts, key, name or 0, doubt)) for key in parts)
        else:
            fields = x if isinstance(x, LazyShadow) else Attributes(x)
            lazy = LazyShadow(Names(), lambda key: self.shadow(fields, key, None, doubt, name))
            self.made[id(x)] = x, lazy

    def of_numbers(self, holder, key, doubt):
        x = holder[key]
        dx = self.zeros(x)
        self.leaves.append(dx)
        if doubt is None or np.asarray(x).dtype.kind not in "fc":
            return dx if self.directions != () or isinstance(x, np.ndarray) else 0.0
        if self.twice:  # a first derivative of zero would not show that the second is
            raise NotDifferentiable(self.caches.get(doubt) or self.iterates[doubt])
        # The zeros that a buffer was allocated with were computed by no call.
        blank = doubt not in self.caches and np.ndim(x) > 0 and np.any(x)
        old = np.not_equal(x, 0) if blank else np.ones(np.shape(x), bool)
        self.doubts.append((doubt, dx, old, np.copy(x), holder, key))
        if self.directions is None:
            return dx
        dx[old] = np.nan  # a tangent that depends on it will show that
        return dx if isinstance(x, np.ndarray) else dx[()]

    def zeros(self, x):
        """Zeros like x. Views of one array get views of one shadow."""
        more, dtype = self.directions or (), np.result_type(np.asarray(x), 1.0)
        if not isinstance(x, np.ndarray):
            return np.zeros(more, dtype)
        base = x
        while isinstance(base.base, np.ndarray):
            base = base.base
        if not (base.flags.forc and base.dtype == x.dtype == dtype and x.size):
            alone = np.zeros(x.shape + more, dtype) if more else zeros_laid_out(x, dtype)
            return self.made.setdefault(id(x), (x, alone))[1]
        if id(base) not in self.memory:
            self.memory[id(base)] = base, np.zeros((base.size, *more), dtype)
        whole, n = self.memory[id(base)][1], more[0] if more else 1
        start = 0 if x is base else (x.ctypes.data - base.ctypes.data) * n
        strides = (*(step * n for step in x.strides), *whole.strides[1:])
        return np.ndarray(x.shape + more, dtype, whole, start, strides)


class Names:
    """Gives back the name that it is asked for."""

    def __getitem__(self, name):
        return name


class Attributes:
    """An object's own attributes by name, read without running any code of its class."""

    def __init__(self, owner):
        self.owner = owner

    def __getitem__(self, name):
        if name == ITEMS:
            items = items_of(self.owner)
            return {k: items[k] for k in items} if isinstance(self.owner, dict) else list(items)
        member = getattr(type(self.owner), name, None)
        if isinstance(member, types.MemberDescriptorType):
            return member.__get__(self.owner)
        if isinstance(self.owner, type | types.CellType):
            return getattr(self.owner, name)
        return vars(self.owner)[name]

    def among(self, names):
        for name in names:
            try:
                yield name, self[name]
            except (KeyError, AttributeError, TypeError):
                continue


def overlap(x, other):
    if isinstance(x, np.ndarray) and isinstance(other, np.ndarray):
        return np.may_share_memory(x, other) and np.shares_memory(x, other)
    return x is other


def has_moved(before, holder, key):
    """Whether the call has changed a value by more than a solver does with its own answer."""
    try:
        after = holder[key]
    except (LookupError, AttributeError):
        return False
    if not is_numeric(after) or np.shape(after) != before.shape or not before.size:
        return False
    with np.errstate(all="ignore"):
        return np.max(np.abs(after - before)) > 1e-6 * np.max(np.abs(before))


def outside_shadows(roots, watched=None, **options):
    """An `Outside`, and then a shadow for each of the roots, which are pairs of name and value."""
    outside = Outside(**options)
    if watched:
        outside.watch(*watched)
    return outside, *(outside.shadow([x], 0, name) for name, x in roots)


def check_old_values(outside):
    """Fail if the result depends on what a cache held before the call. Leaves the shadows zero."""
    try:
        for name, dx, old, before, holder, key in outside.doubts:
            if name in outside.caches or not has_moved(before, holder, key):
                refuse_if_used(dx[old], outside.caches.get(name) or outside.iterates[name])
    finally:
        for dx in outside.leaves:
            dx[...] = 0


def check_old_tangents(outside, tangent):
    """The same test in forward mode, where those old values have NaN for a tangent."""
    if outside.doubts and is_numeric(tangent) and np.any(np.isnan(tangent)):
        name = outside.doubts[0][0]
        raise NotDifferentiable(outside.caches.get(name) or outside.iterates[name])
    for part in (parts_of(tangent) or {}).values():
        check_old_tangents(outside, part)


def lazily_in_directions(zero, n):
    """A zero tangent with a last axis for n directions, from one that is filled as it is read."""
    if isinstance(zero, LazyShadow):
        return LazyShadow(zero, lambda part: lazily_in_directions(part, n))
    if isinstance(zero, list | dict):
        return rebuild(zero, lambda _, part: lazily_in_directions(part, n))
    return None if zero is None else np.zeros((*np.shape(zero), n), np.result_type(zero))


def is_packaged(module):
    """Whether a module is built in, or comes with Python or with an installed package."""
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    standard = str(module).partition(".")[0] in sys.stdlib_module_names and module != "__main__"
    return standard or "site-packages" in file or "dist-packages" in file


def check_not_users(callee, message):
    """Check that a function, or an object whose method is called, is not the user's own."""
    callee = getattr(callee, "func", callee) if callable_parts(callee) else callee
    named = isinstance(callee, types.FunctionType | types.MethodType | type)
    home = callee.__name__ if isinstance(callee, types.ModuleType) else None
    if not is_packaged(home or (callee if named else type(callee)).__module__):
        raise NotDifferentiable(message)
