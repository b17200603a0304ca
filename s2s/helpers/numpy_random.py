"""How NumPy's random draws move with their parameters."""

import numpy as np


def checked(x, name, zero=True):
    """A copy of a parameter, which must be positive, or else zero if that is allowed."""
    if np.any(np.less(x, 0) if zero else np.less_equal(x, 0)):
        raise ValueError(f"{name} < 0" if zero else f"{name} <= 0")
    return x * 1.0


def gamma_draw(x, shape):
    """A copy of a draw from the gamma distribution that has this shape."""
    return x * 1.0


def student_parts(rng, df, size):
    """The normal and gamma numbers of `standard_t`, which draws them in turn."""
    shapes = np.broadcast_to(df / 2, np.shape(df) if size is None else size)
    pairs = [(rng.standard_normal(), rng.standard_gamma(shape)) for shape in shapes.flat]
    return np.reshape(pairs, (*shapes.shape, 2))


def sizes(size):
    """The `size` argument of a draw, as a tuple."""
    return () if size is None else tuple(np.atleast_1d(size).tolist())


def has_ties(variances):
    """Whether two principal axes have the same variance, so that their directions are arbitrary."""
    return bool(np.any(np.abs(np.diff(variances)) <= 1e-9 * np.abs(variances[1:])))


def generator_for(distribution, seed):
    """The generator that one of SciPy's distributions draws from, given its `random_state`."""
    if seed is None:
        return distribution.random_state
    return np.random.RandomState(seed) if isinstance(seed, int | np.integer) else seed
