"""The numbers in pandas objects, and the positions that their labels, groups and windows imply.

Positions count through an array in C order, and -1 means that nothing is there.
"""

import math

import numpy as np

from s2s.helpers.checks import NotDifferentiable


def is_table(x):
    """Whether x is a Series or a DataFrame. A subclass may give the methods other meanings."""
    return type(x).__name__ in ("Series", "DataFrame") and type(x).__module__.startswith("pandas")


def table_in(x):
    """A Series or DataFrame itself, or the one that has been grouped or put in windows."""
    return x if is_table(x) else x.obj


def may_be_floats(x):
    """For each column, whether its dtype can hold a real number."""
    dtypes = [x.dtype] if x.ndim == 1 else x.dtypes
    return np.array([d.kind == "f" or d.name in ("object", "category") for d in dtypes])


def name_of(x):
    return x.name if x.ndim == 1 else None


def labels_of(x):
    """The labels of a DataFrame's columns, or the name of a Series."""
    return [x.name] if x.ndim == 1 else x.columns


def check_axes(x, ndim):
    if ndim not in (None, np.ndim(x)):
        raise NotDifferentiable(
            "a label selects more than one row or column here\n"
            "Make the labels unique, or select with a list of them."
        )


def cells(x, ndim=None):
    """The values as an array of floats, with NaN for those that are missing or no numbers."""
    x = table_in(x)
    check_axes(x, ndim)
    dtypes = [x.dtype] if x.ndim == 1 else list(x.dtypes)
    if any(dtype.kind == "c" for dtype in dtypes):
        raise NotDifferentiable("a pandas object is complex\nUse its `.to_numpy()`.")
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return np.asarray(x.to_numpy(), float)
    if x.ndim == 2:
        return np.stack([cells(x.iloc[:, k]) for k in range(x.shape[1])], axis=1)
    if x.dtype.kind in "biuf":
        return x.to_numpy(float, copy=True, na_value=np.nan)
    if x.dtype.name not in ("object", "category"):
        return np.full(len(x), np.nan)
    return np.array([v if isinstance(v, float | int | np.number) else np.nan for v in x], float)


def array_of(x, ndim=None, dtype=None):
    """The values as an array, in which integers and flags stay what they are."""
    check_axes(x, ndim)
    found = np.asarray(x, dtype)
    return found if found.dtype.kind in "biuf" else cells(x)


def unlabelled(x):
    return array_of(x) if is_table(x) else x


def like(x, values):
    """An object with the labels of x, and these values."""
    named = {"name": x.name} if x.ndim == 1 else {"columns": x.columns}
    return type(x)(values, index=x.index, copy=False, **named)


def positions(x):
    return like(x, np.arange(x.size, dtype=float).reshape(x.shape))


def whole(found):
    """Positions as integers, from floats that have NaN for none."""
    found = np.asarray(found, float)
    return np.where(np.isnan(found), -1, found).astype(np.intp)


def alignment(result, operands, k, axis="columns", level=None):
    """The position in operands[k] of each cell of the result, or None if they all correspond."""
    x = operands[k]
    check_axes(result, max(other.ndim for other in operands))
    across = x.ndim < result.ndim and axis not in (0, "index")
    if x.ndim == result.ndim and all(a.equals(b) for a, b in zip(x.axes, result.axes)):
        return None
    if x.ndim < result.ndim and x.index.equals(result.axes[across]):
        return np.arange(len(x)).reshape((1, -1) if across else (-1, 1))
    # pandas itself joins the labels, and so moves the positions as it has moved the values.
    found = positions(x)
    for j, other in enumerate(operands):
        if j != k:
            first = found.ndim > other.ndim or found.ndim == other.ndim and k < j
            pair = (found, other) if first else (other, found)
            along = None if found.ndim == other.ndim else axis
            found = pair[0].align(pair[1], axis=along, level=level)[not first]
    if found.ndim < result.ndim:
        labels = result.axes[across]
        found = found if found.index.equals(labels) else found.reindex(labels)
        return whole(found).reshape((1, -1) if across else (-1, 1))
    if not all(a.equals(b) for a, b in zip(found.axes, result.axes)):
        found = found.reindex_like(result)
    return whole(found)


def selected(x, locator, key):
    """`x.loc[key]`, or the same with `iloc`, `at` or `iat`."""
    return getattr(x, locator)[key]


def position_of(x, label):
    """Where a Series has the label."""
    found = x.index.get_loc(label)
    check_axes([] if isinstance(found, slice) else found, 0)
    return found


def picked(values, places, missing=0.0):
    """The values at these positions. `missing` is a number, or an array like the positions."""
    if places is None:
        return values
    found = (
        (values * 1.0 if values.dtype.kind in "biu" else values).take(places)
        if values.size
        else np.zeros(places.shape)
    )
    np.copyto(found, missing, where=places < 0)
    return found


def aligned(values, places, missing=np.nan):
    """The same, which is not linear in the values, and so has another derivative rule."""
    return picked(values, places, missing)


def scattered(values, places, like):
    """An array with the shape of `like`, in which each value is added at its position."""
    if places is None:
        return values
    # The position -1 is one past the end.
    found = np.zeros(like.size + 1, np.result_type(values, 1.0))
    np.add.at(found, places.ravel(), np.broadcast_to(values, places.shape).ravel())
    return found[:-1].reshape(like.shape)


def columns_for(result, x, values):
    """The positions in x, whose numbers are `values`, of the columns that the result has."""
    x = table_in(x)
    check_axes(result, x.ndim)
    if x.ndim == 1 or x.columns.equals(result.columns):
        return None
    return np.arange(values.size).reshape(values.shape)[:, x.columns.get_indexer(result.columns)]


def group_numbers(groups):
    """For each row, the row of an aggregate that it goes to."""
    if not hasattr(type(groups), "ngroup"):  # it comes from `resample`, and its rows are in order
        sizes = groups.size().to_numpy()
        return np.repeat(np.arange(len(sizes)), sizes)
    found = groups.ngroup().to_numpy()
    found = found if found.dtype.kind == "i" else whole(found)
    if found.max(initial=-1) + 1 == groups.ngroups:
        return found
    sizes = groups.size().to_numpy()  # a category or a period may have no rows
    numbered = len(np.unique(found[found >= 0])) == found.max(initial=-1) + 1
    return np.append(np.flatnonzero(sizes), -1)[found] if numbered else found


def group_places(numbers, used):
    """The position in an aggregate that each cell goes to, if it is used."""
    if used.ndim == 2:
        width = used.shape[1]
        numbers = np.maximum(numbers[:, None] * width + np.arange(width), -1)
    return numbers if used.all() else np.where(used, numbers, -1)


def group_outline(numbers, values):
    """Zeros with a row for each group."""
    return np.zeros((numbers.max(initial=-1) + 1, *values.shape[1:]))


def running_totals(values, numbers, backwards):
    """The cumulative sums within each group."""
    import pandas as pd

    order = slice(None, None, -1 if backwards else 1)
    table = pd.DataFrame(values[order].reshape(len(values), -1))
    totals = table.groupby(numbers[order]).cumsum(skipna=False)
    return np.array(totals.to_numpy()[order]).reshape(values.shape)


def window_bounds(windows, result):
    """For each row, the first row of its window and the one after the last."""
    import pandas as pd

    x = table_in(windows)
    after = np.arange(1, len(result) + 1)
    size = getattr(windows, "window", None) or len(x)
    if type(windows).__name__.lower().endswith("groupby") and isinstance(size, int):
        keys = np.stack(result.index.codes[: result.index.nlevels - x.index.nlevels])
        first = np.any(np.diff(keys, prepend=-2), axis=0) * (after - 1)
        return np.stack([np.maximum(np.maximum.accumulate(first), after - size), after])
    if type(windows).__name__ == "Expanding":
        return np.stack([0 * after, after])
    if type(windows).__name__ != "Rolling" or windows.step not in (None, 1):
        raise NotDifferentiable("s2s cannot follow these windows\nLeave out `win_type` and `step`.")
    if isinstance(windows.window, int) and not windows.center and windows.closed is None:
        return np.stack([np.maximum(after - windows.window, 0), after])
    rows = pd.Series(after - 1.0, x.index if windows.on is None else windows.on)
    same = rows.rolling(windows.window, 0, center=windows.center, closed=windows.closed)
    # An empty window lies where the one before it ended, so that the bounds never go back.
    ends = np.maximum.accumulate(whole(same.max()) + 1)
    starts = ends - whole(same.count())
    return np.stack([np.minimum.accumulate(starts[::-1])[::-1], ends])


def window_sums(values, bounds):
    """The sum of the rows in each window."""
    starts, ends = bounds
    padded = np.concatenate([values, np.zeros((1, *values.shape[1:]))])
    if not starts.any():
        return np.cumsum(np.roll(padded, 1, axis=0), axis=0)[ends]
    if np.all(ends == len(values)):
        return np.cumsum(padded[::-1], axis=0)[::-1][starts]
    sums = np.add.reduceat(padded, bounds.T.ravel(), axis=0)[::2]
    sums[starts == ends] = 0
    return sums


def windows_holding(bounds):
    """The bounds of the windows that each row is in."""
    size = bounds.shape[1]
    return np.stack([np.cumsum(np.bincount(side, minlength=size))[:size] for side in bounds[::-1]])


def window_places(bounds, values):
    """The positions of the cells in each window, along a new last axis."""
    starts, ends = bounds
    rows = starts[:, None] + np.arange(np.max(ends - starts, initial=1))
    width = math.prod(values.shape[1:])
    places = rows[:, None] * width + np.arange(width)[:, None]
    return np.where((rows < ends[:, None])[:, None], places, -1).reshape(*values.shape, -1)


def check_agrees(formula, result):
    """Check that the formula which s2s differentiates has given what pandas did."""
    exact = cells(result) if is_table(result) else np.float64(result)
    scale = np.max(np.abs(exact), initial=0.0, where=np.isfinite(exact))
    with np.errstate(invalid="ignore"):
        same = np.shape(formula) == exact.shape and np.all(
            (np.abs(formula - exact) <= 1e-6 * scale + 1e-12) | (formula == exact) | np.isnan(exact)
        )
    if not same:
        raise NotDifferentiable(
            "s2s cannot follow this call of pandas with these options or data\n"
            "Select the numeric columns and drop missing values first, or compute it with NumPy."
        )
