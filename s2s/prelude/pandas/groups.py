"""The methods of what `groupby` and `resample` give."""

import numpy as np

from s2s.helpers.pandas_numbers import (
    aligned,
    group_numbers,
    group_outline,
    group_places,
    is_table,
    name_of,
    picked,
    running_totals,
    scattered,
)
from s2s.prelude.pandas.steps import checked, for_columns, numbers
from s2s.rules.registry import unsupported

# Each of these gives an array like `like`, from the values and the places that they go to.


def total(values, places, like):
    return scattered(values, places, like)


def _counts(places, like):
    return scattered(np.ones(places.shape), places, like)


def mean(values, places, like):
    return total(values, places, like) / np.maximum(_counts(places, like), 1)


def var(values, places, like, ddof=1):
    deviations = values - picked(mean(values, places, like), places)
    return total(deviations**2, places, like) / np.maximum(_counts(places, like) - ddof, 1)


def std(values, places, like, ddof=1):
    squares = var(values, places, like, ddof)
    return np.where(squares > 0, np.sqrt(squares), 0.0)


# Formulas


def aggregate(statistic, result, groups, *, numeric_only=False, **options):
    values = for_columns(result, groups)
    places = group_places(group_numbers(groups), ~np.isnan(values))
    return checked(statistic(values, places, numbers(result), **options), result)


def extreme(result, groups, numeric_only=False):
    """The mean of the values that equal the maximum or minimum, so that ties share equally."""
    values, rows, best = for_columns(result, groups), group_numbers(groups), numbers(result)
    reached = values == aligned(best, group_places(rows, ~np.isnan(values)))
    return checked(mean(values, group_places(rows, reached), best), result)


def transformed(statistic, result, groups):
    values, rows = for_columns(result, groups), group_numbers(groups)
    if statistic is None:
        found = mean(
            values, group_places(rows, values == numbers(result)), group_outline(rows, values)
        )
    else:
        found = statistic(
            values, group_places(rows, ~np.isnan(values)), group_outline(rows, values)
        )
    return checked(picked(found, group_places(rows, np.ones(values.shape, bool))), result)


def cumsum(result, groups):
    values = for_columns(result, groups)
    known = np.where(np.isnan(values), 0.0, values)
    return checked(running_totals(known, group_numbers(groups), False), result)


# Definitions


def diff(groups, periods=1):
    return groups.shift(0) - groups.shift(periods)


def pct_change(groups, periods=1):
    return groups.shift(0) / groups.shift(periods) - 1


def _rows(groups):
    """The positions of the rows of each group that has any."""
    rows = group_numbers(groups)
    order = np.argsort(rows, kind="stable")
    ends = np.cumsum(np.bincount(rows + 1))
    return [order[ends[k] : ends[k + 1]] for k in range(len(ends) - 1) if ends[k] < ends[k + 1]]


def in_order(groups):
    """The numbers of a grouped Series, one group after another."""
    rows = group_numbers(groups)
    order = np.argsort(rows, kind="stable")
    return numbers(groups)[order[rows[order] >= 0]]


def _keys(groups):
    sizes = groups.size()
    return sizes[sizes > 0].index


def apply(groups, function, *args, include_groups=False, **keywords):
    import pandas as pd

    table = groups.shift(0)  # which has just the selected columns
    results = [function(table.iloc[rows], *args, **keywords) for rows in _rows(groups)]
    if is_table(results[0]):
        unsupported(
            "s2s follows `apply` and `agg` of groups only if the function returns a number",
            "Use `transform`, or loop over the groups.",
        )
    return pd.Series(results, index=_keys(groups), name=name_of(table))


def transform(groups, function, *args, **keywords):
    table, values = groups.shift(0), np.full(len(groups.obj), np.nan)
    for rows in _rows(groups):
        values[rows] = function(table.iloc[rows], *args, **keywords)
    return table.isna() * 0.0 + values


def side_by_side(columns):
    import pandas as pd

    return pd.DataFrame(columns)


def each_reduced(name, groups, /, *args, **keywords):
    return apply(groups, lambda part: getattr(part, name)(*args, **keywords))


def each_scanned(name, groups, /, *args, **keywords):
    return transform(groups, lambda part: getattr(part, name)(*args, **keywords))
