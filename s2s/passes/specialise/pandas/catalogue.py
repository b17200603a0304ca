"""The methods of pandas objects that s2s knows, by what they do with differentiated values."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.ir import types as ty
from s2s.ir.types import DECAYS, FRAME, SERIES, WINDOWS
from s2s.passes.specialise.pandas.tables import CELL, DATA, GROUPS, UNSURE
from s2s.prelude.pandas import groups, tables, windows

# The kind of a result is given outright, or by one of these from the kind of the receiver.
SAME, REDUCED = -1, -2
Formula = tuple[Any, ...]  # a function of `prelude/pandas`, and its leading arguments


def _each(kinds: int, names: str) -> dict[str, int]:
    return dict.fromkeys(names.split(), kinds)


# Methods that move values, and leave each in a column of the same name.
MOVING = _each(
    SAME,
    "copy head tail shift ffill bfill fillna dropna where mask reindex reindex_like set_index drop "
    "sort_index take repeat truncate filter select_dtypes asfreq rename_axis droplevel swaplevel "
    "reorder_levels combine_first to_period to_timestamp tz_localize tz_convert between_time "
    "at_time reset_index first last nth replace",
) | _each(FRAME, "join merge")
RELABELLING = _each(SAME, "rename set_axis add_prefix add_suffix transpose map")
RELABELLING |= _each(FRAME, "to_frame pivot melt") | _each(DATA, "stack unstack get_group")
RELABELLING |= _each(DATA | UNSURE, "squeeze xs get")
# These choose and order rows by their values.
CHOOSING = _each(SAME, "sort_values nlargest nsmallest drop_duplicates query")
DISCRETE = _each(
    SAME, "isna notna isnull notnull isin between rank round eq ne lt le gt ge floordiv"
)
DISCRETE |= _each(REDUCED, "any all count nunique idxmax idxmin argmax argmin")
DISCRETE |= _each(SERIES, "duplicated value_counts cumcount ngroup argsort") | _each(DATA, "size")
DISCRETE |= _each(CELL, "equals first_valid_index last_valid_index") | _each(ty.INDEX, "keys")

# By what wraps the Series or DataFrame, if anything does.
FORMULAS: dict[int, dict[str, tuple[int, Formula]]] = {
    0: {
        **{
            name: (REDUCED, (formula, getattr(np, name), getattr(np, f"nan{name}")))
            for formula, listed in (
                (tables.reduction, "sum mean prod min max median"),
                (tables.spread, "std var"),
            )
            for name in listed.split()
        },
        "quantile": (DATA | UNSURE, (tables.quantile,)),
        "cumsum": (SAME, (tables.scan, np.cumsum, 0.0)),
        "cumprod": (SAME, (tables.scan, np.cumprod, 1.0)),
        "cummax": (SAME, (tables.scan, tables.running_maximum, -np.inf)),
        "cummin": (SAME, (tables.scan, tables.running_minimum, np.inf)),
        "astype": (SAME, (tables.converted,)),
        "interpolate": (SAME, (tables.interpolated,)),
        "cov": (FRAME, (tables.covariances, np.cov)),
        "corr": (FRAME, (tables.covariances, np.corrcoef)),
    },
    GROUPS: {
        **{
            name: (SAME, (groups.aggregate, getattr(groups, name)))
            for name in ("mean", "var", "std")
        },
        "sum": (SAME, (groups.aggregate, groups.total)),
        **dict.fromkeys(("min", "max"), (SAME, (groups.extreme,))),
        "cumsum": (SAME, (groups.cumsum,)),
    },
    WINDOWS: {
        "sum": (SAME, (windows.total,)),
        "mean": (SAME, (windows.mean,)),
        **{name: (SAME, (windows.spread, name == "std")) for name in ("var", "std")},
        **{n: (SAME, (windows.ordered, getattr(np, f"nan{n}"))) for n in ("min", "max", "median")},
    },
    DECAYS: {
        "mean": (SAME, (windows.decayed_mean,)),
        **{name: (SAME, (windows.decayed_spread, name == "std")) for name in ("var", "std")},
    },
}
TRANSFORMS = {"sum": groups.total, "mean": groups.mean, "var": groups.var, "std": groups.std}
BOTH: dict[str, Formula] = {
    n: (getattr(tables, n),) for n in ("diff", "pct_change", "sem", "skew", "kurt")
}
OF_GROUPS: dict[str, Formula] = {"diff": (groups.diff,), "pct_change": (groups.pct_change,)}
DEFINITIONS: dict[int, dict[str, Formula]] = {
    DATA: BOTH,
    SERIES: {
        **BOTH,
        **{
            n: (getattr(tables, n),)
            for n in ("cov", "corr", "autocorr", "item", "tolist", "to_dict")
        },
        "to_list": (tables.tolist,),
        "items": (tables.series_items,),
        "apply": (tables.series_apply,),
        "map": (tables.series_map,),
    },
    FRAME: {
        **BOTH,
        "pivot_table": (tables.pivot_table,),
        "apply": (tables.frame_apply,),
        "map": (tables.frame_map,),
    },
    GROUPS | FRAME: {**OF_GROUPS, "apply": (groups.apply,)},
    GROUPS | SERIES: {
        **OF_GROUPS,
        **dict.fromkeys(("apply", "agg", "aggregate"), (groups.apply,)),
        "transform": (groups.transform,),
        **{n: (groups.each_reduced, n) for n in ("prod", "median", "quantile", "sem")},
        **{n: (groups.each_scanned, n) for n in ("cumprod", "cummax", "cummin")},
    },
}
WRAPPING = {
    "groupby": GROUPS,
    "resample": GROUPS,
    "rolling": WINDOWS,
    "expanding": WINDOWS,
    "ewm": DECAYS,
}
# What may follow `as_index=False`.
AGGREGATING = _each(SAME, "sum mean var std min max median prod first last count nunique agg")
PER_ROW = _each(SAME, "transform cumsum cumprod cummax cummin shift diff pct_change ffill rank")
LISTING = {"itertuples": ty.ROW, "iterrows": SERIES, "items": SERIES}
CHANGING = ("insert", "update", "pop", "__setattr__", "__setitem__", "__delitem__")
