"""The methods of a Series or a DataFrame. `steps.py` says what formulas and definitions are."""

import numpy as np

from s2s.helpers.pandas_numbers import is_table, may_be_floats
from s2s.prelude.pandas.steps import checked, numbers, plain
from s2s.rules.registry import provably, unsupported


def _axis(axis):
    return 0 if axis == "index" else 1 if axis == "columns" else axis


def _reduced(result, x, axis, numeric_only):
    """The numbers that a reduction takes in, and the axis along which it runs."""
    values = numbers(x.select_dtypes(["number", "bool"]) if numeric_only else x)
    return values, None if provably(values.ndim == 1) else _axis(axis)


# Formulas


def reduction(strict, skipping, result, x, axis=0, skipna=True, numeric_only=False):
    values, axis = _reduced(result, x, axis, numeric_only)
    return skipping(values, axis=axis) if skipna else strict(values, axis=axis)


def spread(strict, skipping, result, x, axis=0, skipna=True, ddof=1, numeric_only=False):
    values, axis = _reduced(result, x, axis, numeric_only)
    return (
        skipping(values, axis=axis, ddof=ddof) if skipna else strict(values, axis=axis, ddof=ddof)
    )


def quantile(result, x, q=0.5, axis=0, numeric_only=False):
    values, axis = _reduced(result, x, axis, numeric_only)
    return np.nanquantile(values, q, axis=axis)


def scan(running, neutral, result, x, axis=0, skipna=True):
    values, axis = numbers(x), _axis(axis) or 0
    if not skipna:
        return running(values, axis=axis)
    missing = np.isnan(values)
    return np.where(missing, np.nan, running(np.where(missing, neutral, values), axis=axis))


def running_maximum(values, axis):
    return np.maximum.accumulate(values, axis=axis)


def running_minimum(values, axis):
    return np.minimum.accumulate(values, axis=axis)


def converted(result, x, dtype):
    """Floats of another width keep their derivative, but integers and text have none."""
    return np.where(may_be_floats(result), numbers(x), numbers(result))


def product(x, other):
    """`x @ other`, for which pandas matches the labels of the inner axis."""
    if is_table(x) and is_table(other):
        other = other.reindex(x.axes[-1])
    return plain(x) @ plain(other)


def covariances(function, result, x):
    found = function(numbers(x), rowvar=False)
    return checked(found, result)


def interpolated(result, x, method="linear", limit=None, limit_direction=None, limit_area=None):
    """Each gap lies on the line between the known values around it, or level with the only one."""
    rows = x.isna() * 0.0
    rows = rows.add(
        np.arange(len(x)) if method == "linear" else x.index.to_numpy().astype(float), axis=0
    )
    known = rows.where(x.notna())
    before, after = numbers(known.ffill().bfill()), numbers(known.bfill().ffill())
    share = (numbers(rows) - before) / np.where(after == before, np.inf, after - before)
    return checked(
        (1 - share) * numbers(x.ffill().bfill()) + share * numbers(x.bfill().ffill()), result
    )


def as_column(x):
    return np.reshape(x, (-1, 1)) if np.ndim(x) == 1 else x


def with_fill(function, fill_value, a, b):
    """`fill_value` stands for a value that is missing on one side only."""
    only_a, only_b = np.isnan(a) & ~np.isnan(b), np.isnan(b) & ~np.isnan(a)
    return function(np.where(only_a, fill_value, a), np.where(only_b, fill_value, b))


def bounded(values, lower, upper):
    """A bound that is missing does not apply."""
    if lower is not None:
        values = np.maximum(values, np.where(np.isnan(lower), -np.inf, lower))
    if upper is not None:
        values = np.minimum(values, np.where(np.isnan(upper), np.inf, upper))
    return values


# Definitions


def diff(x, periods=1, axis=0):
    return x - x.shift(periods, axis=axis)


def pct_change(x, periods=1, fill_method=None):
    if fill_method is not None:
        unsupported("s2s has no derivative for `fill_method`", "Call `.ffill()` first.")
    return x / x.shift(periods) - 1


def sem(x, axis=0, ddof=1):
    return x.std(axis=axis, ddof=ddof) / np.sqrt(x.notna().sum(axis=axis))


def skew(x):
    centred, n = x - x.mean(), x.count()
    return (centred**3).sum() / x.std() ** 3 * n / ((n - 1) * (n - 2))


def kurt(x):
    centred, n = x - x.mean(), x.count()
    fourth = (centred**4).sum() / x.var() ** 2 * n * (n + 1) / (n - 1)
    return (fourth - 3 * (n - 1) ** 2) / ((n - 2) * (n - 3))


def pivot_table(x, values, index, columns, aggfunc="mean"):
    if not provably(
        isinstance(index, str) and isinstance(columns, str) and isinstance(values, str)
    ):
        unsupported("s2s follows `pivot_table` for single labels only", "Use `groupby`.")
    return x.groupby([index, columns])[values].agg(aggfunc).dropna().unstack()


def _centred(x, other):
    """The rows that both Series have values in, less their means."""
    x, other = (x + 0 * other).dropna(), (other + 0 * x).dropna()
    return x - x.mean(), other - other.mean()


def cov(x, other, *, ddof=1):
    x, other = _centred(x, other)
    return (x * other).sum() / (len(x) - ddof)


def corr(x, other):
    x, other = _centred(x, other)
    return (x * other).sum() / np.sqrt((x * x).sum() * (other * other).sum())


def autocorr(x, lag=1):
    return corr(x, x.shift(lag))


def pipe(x, function, /, *args, **keywords):
    return function(x, *args, **keywords)


def tolist(x):
    return [value for value in x]  # noqa: C416 - `list` would come back here


def item(x):
    (value,) = x
    return value


def to_dict(x):
    return {label: value for label, value in x.items()}  # noqa: C416 - as above


def series_items(x):
    return [(x.index[k], x.iloc[k]) for k in range(len(x))]


def _stacked(results, labels, axis):
    """What `apply` makes of its function's results, which were for rows if the axis is 1."""
    import pandas as pd

    if is_table(results[0]):
        found = pd.concat(results, axis=1).set_axis(labels, axis=1)
        return found.T if axis == 1 else found
    return pd.Series(results, index=labels)


def series_apply(x, function, args=(), **keywords):
    if provably(isinstance(function, np.ufunc)):
        return function(x)
    results = [function(value, *args, **keywords) for value in x]
    return _stacked(results, x.index, 1).rename(x.name)


def series_map(x, function):
    return series_apply(x, function)


def frame_apply(x, function, axis=0, args=(), **keywords):
    if provably(isinstance(function, np.ufunc)):
        return function(x)
    if _axis(axis) == 1:
        return _stacked([function(row, *args, **keywords) for _, row in x.iterrows()], x.index, 1)
    return _stacked([function(column, *args, **keywords) for _, column in x.items()], x.columns, 0)


def frame_map(x, function):
    return _stacked([column.map(function) for _, column in x.items()], x.columns, 0)
