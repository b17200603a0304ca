"""Reductions, running totals and statistics."""

import numpy as np
from sampling import between, given, number, positive, real, row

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
    row(np.percentile, real(2, 5), 30, axis=0),
    row(np.percentile, real(5), number(30.0)),
    _with_gaps(np.nanquantile, 0.3, axis=1),
    _with_gaps(np.nanpercentile, (20, 70), method="higher"),
    row(np.average, real(2, 3), weights=positive(2, 3)),
    row(np.average, real(2, 3), 0, positive(2), returned=True),
    row(np.average, real(2, 3, 4), axis=(2, 0), weights=positive(4, 2)),
    row(np.cov, real(2, 5)),
    row(np.cov, real(5), bias=True),
    row(np.cov, real(4, 2), real(4), rowvar=False, ddof=2),
    row(np.cov, real(2, 3), fweights=[1, 2, 3], aweights=between(1, 2, 3)),
    row(np.corrcoef, real(3, 5)),
    row(np.corrcoef, real(5), real(5)),
    row(np.histogram, np.array([0.1, 0.9, 1.0, 2.0]), 3, (0, 1), weights=real(4)),
    row(np.bincount, real(5)).through(lambda w: np.bincount(np.arange(len(w)) // 2, w)),
    row(np.bincount, np.array([0, 2, 2, 1]), real(4), minlength=5),
]
