"""Follows differentiated values while pandas moves them about.

The values themselves are kept in a list of arrays. A pandas object that holds some has a twin, in
which each is replaced by its address in that list. Whatever moves the cells of the one is done to
the other, so pandas itself works out where each value has gone.
"""

import bisect

import numpy as np

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.pandas_numbers import (
    cells,
    check_axes,
    is_table,
    labels_of,
    like,
    picked,
    table_in,
)


class Twins:
    """An address is a float near 1e250, whose last 48 bits count through the arrays' elements."""

    FIRST = 0x73D5 << 48

    def __init__(self, memos=()):
        """`memos` has the columns that an earlier call may have set, each with a refusal."""
        self.memos, self.stored = dict(memos), set()
        self.twins = {}  # by the identity of an object, which is kept alive beside its twin
        self.whole = {}  # the same, for those that are still just one array of the list
        self.values, self.starts = [], [0]
        self.viewed = set()

    def lost(self):
        return NotDifferentiable(
            "pandas has used differentiated values as labels or keys, or has changed their type\n"
            "Keep them in float64 columns. Use s2s.stop_gradient of them as a key."
        )

    def check_fresh(self, labels):
        for label in labels if self.memos else ():
            if label not in self.stored and (label in self.memos or ... in self.memos):
                raise NotDifferentiable(self.memos.get(label) or self.memos[...])

    def reserve(self, size):
        """Count in the array that goes next in the list, and return its position there."""
        self.values.append(None)
        self.starts.append(self.starts[-1] + size)
        return len(self.values) - 1

    def addresses(self, values, entry=None, copy=True):
        """The addresses of an array's values, by default the next one's. NaN and inf stay."""
        if np.iscomplexobj(values):
            raise NotDifferentiable("a pandas object is complex\nUse a NumPy array.")
        values = np.array(values, float, copy=copy or None)
        entry = self.reserve(values.size) if entry is None else entry
        self.values[entry] = values.ravel()
        first = self.FIRST + self.starts[entry]
        found = np.arange(first, first + values.size, dtype=np.int64).view(float)
        np.copyto(found, self.values[entry], where=~np.isfinite(self.values[entry]))
        return found.reshape(values.shape)[()]

    def enter(self, x):
        """Note that the numbers of x go next in the list. Its twin can wait until it is needed."""
        self.whole[id(x)] = x, self.reserve(x.size)

    def make_twin(self, x, copy=True):
        twin = like(x, self.addresses(cells(x), self.whole.pop(id(x))[1], copy))
        for k, dtype in enumerate([x.dtype] if x.ndim == 1 else x.dtypes):
            if dtype.kind in "biu" and x.ndim == 1:
                twin = x.copy()
            elif dtype.kind != "f" and dtype.name != "object" and x.ndim == 2:
                twin.isetitem(k, x.iloc[:, k].array)
        self.twins[id(x)] = x, twin

    def of(self, x):
        """The twin of x, or a container like x with twins in it."""
        if id(x) in self.whole:
            self.make_twin(x)
        if id(x) in self.twins:
            return self.twins[id(x)][1]
        if type(x) is dict:
            return {key: self.of(item) for key, item in x.items()}
        return type(x)(map(self.of, x)) if type(x) in (list, tuple) else x

    def own(self, x):
        """The twin of a Series or DataFrame, which can be changed without changing that."""
        if is_table(x) and self.of(x) is x:
            self.twins[id(x)] = x, x.copy(deep=False)
        return self.of(x)

    def call(self, function, args, keywords):
        """Call a function, or the first argument's method of that name, on twins."""
        args = [self.own(args[0]), *map(self.of, args[1:])] if args else args
        function = getattr(args.pop(0), function) if isinstance(function, str) else function
        return function(*args, **self.of(keywords))

    def follow(self, result, function, /, *args, **keywords):
        """Repeat on twins the call that gave the result. Returns the result's twin."""
        if np.isscalar(result):  # a cell, of which the last key or else the Series names the column
            x, key = args[0], args[-1]
            self.check_fresh(
                key[-1:]
                if type(key) is tuple
                else [getattr(x, "name", key), key][: 1 + isinstance(key, str)]
            )
        return self.pair(result, self.call(function, args, keywords))

    def pair(self, result, twin):
        if is_table(result) and not all(a.equals(b) for a, b in zip(result.axes, twin.axes)):
            raise self.lost()
        if not np.isscalar(result) and result is not None:
            self.twins[id(result)] = result, twin
        return twin

    def follow_each(self, results, method, /, *args, **keywords):
        """The same, for a method that gives rows, or pairs of a label and an object."""
        self.check_fresh(labels_of(table_in(args[0])))
        for result, twin in zip(results, self.call(method, args, keywords), strict=True):
            self.pair(*((result, twin) if method == "itertuples" else (result[1], twin[1])))

    def follow_rows(self, result, method, x, /, *args, **keywords):
        """The same, for a method that looks at the values to choose and order rows."""
        numbered = x.reset_index(drop=True)
        plain = {key: value for key, value in keywords.items() if key != "ignore_index"}
        try:
            chosen = getattr(numbered, method)(*args, **plain)
        except (KeyError, NameError):  # it goes by the index too
            return self.follow(result, method, x, *args, **keywords)
        return self.pair(result, self.own(x).iloc[chosen.index].set_axis(result.index))

    def store(self, x, locator, key, value):
        """Repeat `x[key] = value`, or the same through `x.loc` or its kin."""
        import pandas as pd

        twin, value = self.own(x), self.of(value)
        label = key[-1] if locator and type(key) is tuple else key
        self.stored.update(
            labels_of(x)
            if x.ndim == 1
            else label
            if type(label) is list
            else [label] * np.isscalar(label)
        )
        if locator or x.ndim == 1 or not isinstance(key, str | int | list):
            self.check_unviewed(x, locator, key, int(pd.__version__.partition(".")[0]))
        try:
            (getattr(twin, locator) if locator else twin)[key] = value
        except TypeError:  # a column of integers has taken a whole number, but takes no address
            twin = twin.astype(
                float if x.ndim == 1 else dict.fromkeys(x.select_dtypes("number"), float)
            )
            (getattr(twin, locator) if locator else twin)[key] = value
            self.twins[id(x)] = x, twin

    def view(self, labels):
        """Note that the model has an array which may share memory with these columns."""
        self.viewed.update(labels)

    def check_unviewed(self, x, locator, key, version):
        if version < 3:
            raise NotDifferentiable(
                "before pandas 3, a write to cells may reach other objects\nAssign a whole column."
            )
        named = locator in ("loc", "at") and type(key) is tuple and isinstance(key[-1], str)
        if not self.viewed.isdisjoint(key[-1:] if named and x.ndim == 2 else labels_of(x)):
            raise NotDifferentiable(
                "this write may change an array that was taken from the same column\n"
                "Take that array with `.to_numpy(copy=True)`."
            )

    def adopt(self, x, other):
        """Note that x has been changed in place, and now equals the other."""
        self.whole.pop(id(x), None)
        if id(other) in self.whole:
            self.whole[id(x)] = x, self.whole[id(other)][1]
        else:
            self.twins[id(x)] = x, self.own(other).copy(deep=False)

    def offsets(self, twin):
        """For each cell: how far into the list its address leads, and whether it holds one."""
        offsets = np.asarray(twin, order="C").view(np.int64) - self.FIRST
        return offsets, (offsets >= 0) & (offsets < self.starts[-1])

    def holds(self, x):
        """Whether a Series or DataFrame has any differentiated value."""
        self.check_fresh(labels_of(x))
        return self.of(x) is not x and bool(self.offsets(cells(self.of(x)))[1].any())

    def find(self, value, twin):
        """The array and the element in it that one cell is, or else -1."""
        check_axes([] if is_table(value) else 0, 0)
        offset = (
            int(np.float64(twin).view(np.int64)) - self.FIRST if isinstance(twin, float) else -1
        )
        if not 0 <= offset < self.starts[-1]:
            return -1, -1
        entry = bisect.bisect_right(self.starts, offset) - 1
        if self.values[entry][offset - self.starts[entry]] != value:
            raise self.lost()
        return entry, offset - self.starts[entry]

    def locate(self, x, values):
        """The arrays that x draws on, and where in those each of its values is, or -1."""
        self.check_fresh(labels_of(x))
        if id(x) in self.whole and x.ndim == 1:
            return (self.whole[id(x)][1],), None
        twin = cells(self.of(x))
        offsets, held = self.offsets(twin)
        if offsets.shape != values.shape:
            raise self.lost()
        found = offsets.ravel() if held.all() else offsets[held]
        extremes = (found.min(), found.max()) if found.size else ()
        entries = sorted({bisect.bisect_right(self.starts, k) - 1 for k in extremes})
        if len(entries) > 1:
            starts = np.array(self.starts)
            which = np.searchsorted(starts, found, "right") - 1
            used = np.bincount(which, minlength=len(self.values)) > 0
            entries = np.flatnonzero(used).tolist()
            offsets[held] -= np.cumsum(np.diff(starts) * ~used)[which]
        else:
            offsets -= sum(self.starts[k] for k in entries)
        offsets[~held] = -1
        pool = [self.values[k] for k in entries] or [np.zeros(0)]
        moved = picked(pool[0] if len(pool) == 1 else np.concatenate(pool), offsets, twin)
        if not np.all((moved == values) | np.isnan(moved) & np.isnan(values)):
            raise self.lost()
        return tuple(entries), offsets


def positions_after(how, result, function, x, /, *args, **keywords):
    """The position in x of each cell of the result, or -1. `how` names a method of `Twins`."""
    twins = Twins()
    twins.enter(x)
    twins.make_twin(x, copy=False)
    found, held = twins.offsets(cells(getattr(twins, how)(result, function, x, *args, **keywords)))
    found[~held] = -1
    return found
