"""For points at which the plain chain rule fails: discarded NaNs, and kinks."""

import numpy as np


def hides_nans(g, y):
    """Whether y holds inf or NaN, but only where its derivative g is zero."""
    if abs(np.vdot(y, y)) < np.inf:
        return False
    lost = ~np.isfinite(y)
    return bool(lost.any() and not np.any(lost & (g != 0)))


def made_finite(x):
    """x, with each inf or NaN replaced. The new numbers all differ, so no matrix turns singular."""
    x = np.array(x)
    lost = ~np.isfinite(x)
    x[lost] = 0.5 + 0.25 * np.sin(np.arange(np.count_nonzero(lost)) ** 2.0)
    return x[()]


def same_where_used(g, y, other):
    """Whether two results agree wherever the derivative g is not zero."""
    return bool(np.all(np.isclose(y, other, rtol=1e-12, atol=0) | (g == 0)))


def on_kink(ties):
    """Whether any entry lies on a kink, where a second derivative needs extra terms."""
    return ties.any() if isinstance(ties, np.ndarray) else ties


def kink(u, at, always):
    """Zero, with slope zero. Where `at` holds, its second derivative is NaN.

    Unless `always`, that is so only along directions in which u moves.
    """
    return 0.0 * np.logical_and(at, u == 0)


def kink_slope(z, moves, always):
    """Zero. Its own slope is NaN where z is 0 and `moves` holds."""
    return 0.0 * np.logical_and(moves, z == 0)
