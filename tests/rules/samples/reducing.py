"""Reductions, running totals and statistics."""

import numpy as np
from sampling import between, form, given, number, positive, real, row

_MASK = np.array([[True, False, True], [True, True, True]])
_ZEROS = given([[2.0, 0.0, 3.0, 1.0], [0.0, 1.5, 0.0, 2.0], [0.5, -1.0, 2.0, 3.0]])
_GAPS = np.array([[0, np.nan, 0, 0], [0, 0, 0, 0], [np.nan, 0, 0, np.nan]])


def _with_gaps(function, *args, **keywords):
    return row(function, real(3, 4)).through(lambda a: function(a + _GAPS, *args, **keywords))


_PLAIN = (np.sum, np.prod, np.mean, np.max, np.min, np.amax, np.amin, np.ptp, np.var, np.std)
_PLAIN += (np.median, np.average)
_SKIPPING = (np.nansum, np.nanprod, np.nanmean, np.nanmax, np.nanmin, np.nanvar, np.nanstd)
_SKIPPING += (np.nanmedian,)
_PRODUCTS = (np.prod, np.nanprod, np.cumprod, np.nancumprod, np.cumulative_prod)

ROWS = [
    *(row(f, between(0.99, 1.01, 4)) for f in _PRODUCTS),
    *(row(f, real(2, 3)) for f in _PLAIN + _SKIPPING),
    *(row(f, real(2, 3, 2), axis=(0, -1)) for f in _PLAIN),
    *(row(f, real(2, 3), 1, keepdims=True) for f in _PLAIN),
    *(_with_gaps(f, axis=1) for f in (*_SKIPPING, np.nancumsum, np.nancumprod)),
    *(row(f, real(2, 3), 1, where=_MASK) for f in (np.sum, np.prod, np.mean, np.var, np.std)),
    *(
        row(f, real(2, 3), 0, initial=real(), where=_MASK)
        for f in (np.sum, np.prod, np.max, np.min)
    ),
    row(np.sum, real(2, 3), 0, complex, None, True),
    row(np.mean, real(2, 3), 0, out=real(3)),
    row(np.prod, _ZEROS, axis=1),
    row(np.var, real(2, 3), axis=0, ddof=1),
    row(np.std, real(2, 3), axis=1, correction=1, mean=real(2, 1)),
    *(row(f, real(2, 3)) for f in (np.cumsum, np.cumprod, np.nancumsum, np.nancumprod)),
    *(row(f, real(2, 3), axis=-2) for f in (np.cumsum, np.cumprod)),
    row(np.cumprod, _ZEROS, axis=1),
    row(np.cumulative_sum, real(2, 3), axis=1, include_initial=True),
    row(np.cumulative_prod, real(3), include_initial=True),
    row(np.quantile, real(2, 5), 0.3),
    row(np.quantile, real(2, 5), [0.1, 0.8], axis=1, keepdims=True),
    row(np.quantile, real(2, 5), given([0.1, 0.8]), axis=1),
    *(row(np.quantile, real(5), 0.4, method=m) for m in ("lower", "midpoint", "median_unbiased")),
    row(np.percentile, real(5), number(30.0)),
    row(np.percentile, real(2, 5), 30, axis=0),
    _with_gaps(np.nanquantile, 0.3, axis=1),
    _with_gaps(np.nanpercentile, (20, 70), method="higher"),
    row(np.average, real(2, 3), weights=positive(2, 3)),
    row(np.average, real(2, 3), 0, positive(2), returned=True),
    row(np.average, real(2, 3, 4), axis=(2, 0), weights=positive(4, 2)),
    row(np.cov, real(2, 5)),
    row(np.cov, real(5), bias=True),
    row(np.cov, real(4, 2), real(4), rowvar=False, ddof=2),
    row(np.cov, real(2, 3), fweights=[1, 2, 3], aweights=between(1, 2, 3)).without("empty"),
    row(np.corrcoef, real(3, 5)),
    row(np.corrcoef, real(5), real(5)),
    row(np.histogram, np.array([0.1, 0.9, 1.0, 2.0]), 3, (0, 1), weights=real(4)),
    row(np.bincount, real(5)).through(lambda w: np.bincount(np.arange(len(w)) // 2, w)),
    row(np.bincount, np.array([0, 2, 2, 1]), real(4), minlength=5),
]

# Other arguments and calling forms
_TOTALS = (np.sum, np.prod, np.mean, np.nansum, np.nanprod, np.nanmean)
_SPREADS = (np.var, np.std, np.nanvar, np.nanstd)
_EXTREMES = (np.max, np.min, np.nanmax, np.nanmin)
_LEVELS = {np.quantile: 0.3, np.nanquantile: 0.3, np.percentile: 30, np.nanpercentile: 30}
_METHODS = "inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen"
_METHODS += " weibull normal_unbiased higher nearest"

ROWS += [
    *(form(f, real(2, 3), axis=()) for f in (np.sum, np.prod, np.mean, np.max, np.median)),
    # This needs the compiler to know that the argument is a number.
    *(
        form(f, real(), axis=-1).without("unknown_types")
        for f in (np.sum, np.prod, np.max, np.nansum)
    ),
    form(np.cumsum, real(), axis=-1),
    *(form(f, real(2, 3), keepdims=True) for f in (np.prod, np.max, np.std, np.median)),
    *(form(f, real(2, 3, 2), (-1, 0), keepdims=True) for f in _SKIPPING),
    *(form(f, real(2, 3), -1, complex, keepdims=True, where=_MASK[0]) for f in _TOTALS),
    *(form(f, real(2, 3), dtype=complex) for f in _TOTALS[:3] + _PRODUCTS[2:4]),
    *(form(f, real(2, 3), 1, complex) for f in (np.cumsum, np.nancumsum)),
    *(form(f, real(2, 3), initial=real(), where=_MASK.tolist()) for f in (np.nansum, np.nanprod)),
    *(form(f, real(2, 3), 1, None, True, real(), _MASK) for f in _EXTREMES),
    form(np.max, real(2, 3), initial=None),
    form(np.min, real(0, 2), 0, initial=real()),
    form(np.sum, real(2, 3), 0, out=real(3), where=_MASK[0]),
    form(np.sum, real(3, 3), 1, out=real(3), where=_MASK[0]),
    *(form(f, real(2, 3), 1, float, None, 1, True, where=_MASK) for f in _SPREADS),
    *(form(f, real(2, 3), 1, mean=real(2, 1), correction=0.5) for f in _SPREADS),
    *(form(f, real(2, 3), dtype=float, where=_MASK) for f in _SPREADS),
    form(np.var, real(2, 3), 0, None),
    form(np.std, real(20, 15), None, None, ddof=np.uint8(1)),
    form(np.cumulative_sum, real(), dtype=complex, include_initial=True),
    form(np.cumulative_prod, real(2, 3), axis=-1, include_initial=True),
    form(np.median, real(2, 3, 2), [0, 2], None, False, True),
    *(form(f, real(2, 3, 2), [[q], [q / 2]], -1, keepdims=True) for f, q in _LEVELS.items()),
    *(
        form(f, real(2, 4), number(1.0 * q), 1, None, False, "linear", True)
        for f, q in _LEVELS.items()
    ),
    *(form(np.quantile, real(6), [0, 0.3, 0.5, 1], method=m) for m in _METHODS.split()),
    form(np.percentile, real(5), np.array([0, 30, 100], np.uint8)),
    form(np.quantile, [3, 1, 2, 7], number(0.4)),
    form(np.quantile, np.array([3, 1, 2, 7], np.uint8), number(0.4)),
    form(np.quantile, real(1), 1),
    form(np.average, real(2, 3), [0, 1], returned=True),
    form(np.average, real(2, 3), -1, [1, 2, 3], True, keepdims=True),
    form(np.average, real(2, 3), weights=_MASK),
    form(np.cov, real(2, 4), real(2, 4), True, True, 0, dtype=complex),
    form(np.cov, real(4, 1), real(4, 1), False),
    form(np.cov, real(3, 2), rowvar=False, fweights=np.array([200, 100, 3], np.uint8)),
    form(np.cov, real(3), aweights=np.array([200, 100, 3], np.uint8)),
    form(np.corrcoef, real(4, 2), real(4), rowvar=False, dtype=complex),
    form(np.corrcoef, real(4)),
    form(np.histogram, [[0.5, 3], [1, 7]], [0, 1, 3], None, None, real(2, 2)),
    form(np.histogram, np.array([3, 200, 7], np.uint8), weights=real(3)),
    form(np.bincount, [True, False, True], weights=real(3)),
]
