"""SciPy's filters, interpolants, distances, distributions and sums over samples."""

import numpy as np
from sampling import between, given, number, positive, real, row
from scipy import integrate, interpolate, signal, stats
from scipy.spatial import distance

_KNOTS = np.linspace(0, 1, 7)
_CURVE = np.sin(3 * _KNOTS)
_TABLE = np.sin(np.arange(42.0)).reshape(2, 7, 3)
_POINTS = given([-0.2, 0.1, 0.4, 0.75, 1.3])
_SURFACE = interpolate.RectBivariateSpline(_KNOTS, _KNOTS, np.outer(_CURVE, _CURVE**2), kx=1)
_INTERPOLANTS = [
    interpolate.CubicSpline(_KNOTS, _CURVE),
    interpolate.PchipInterpolator(_KNOTS, _TABLE, axis=1),
    interpolate.make_interp_spline(_KNOTS, _TABLE, axis=1),
    interpolate.UnivariateSpline(_KNOTS, _CURVE, s=0, ext=3),
    interpolate.interp1d(_KNOTS, _TABLE, axis=1, bounds_error=False, fill_value=0.0),
    interpolate.interp1d(_KNOTS, _CURVE, "cubic", fill_value="extrapolate"),
    interpolate.interp1d(_KNOTS, _CURVE, "previous", bounds_error=False, fill_value=0.0),
    interpolate.KroghInterpolator(_KNOTS, _CURVE),
]
_UNEVEN = real(6).then(lambda x: 0.2 * x + np.arange(len(x)))


def real_only(found):
    """SciPy works in double precision here, and drops or rejects an imaginary part."""
    return found.without("complex", "single_precision")


def method(instance, name, *args, **keywords):
    def caller(instance, *args, **keywords):
        return getattr(instance, name)(*args, **keywords)

    found = row(getattr(type(instance), name), instance, *args, **keywords)
    return real_only(found.through(caller, 0)).without("unknown_types")


def freezing(distribution, x, *args):
    return distribution(*args).pdf(x)


def estimating(x, *args):
    return stats.gaussian_kde(*args)(x)


def freezing_by_name(x, loc):
    return stats.norm.freeze(loc).pdf(x)


def signal_rows():
    for f in (signal.convolve, signal.correlate, signal.fftconvolve, signal.oaconvolve):
        for mode in ("full", "same", "valid"):
            yield row(f, real(5), real(2), mode)
            yield row(f, real(2, 3), real(5, 4), mode)
    for f in (signal.convolve2d, signal.correlate2d):
        yield row(f, real(4, 5), real(2, 3))
        yield row(f, real(4, 5), real(2, 3), "valid")
        for boundary in ("fill", "wrap", "symm"):
            yield row(f, real(4, 5), real(2, 3), "same", boundary, 0.5)


def distance_rows():
    other = between(-1.3, 0.8, 4)  # never the same point, where a distance has a kink
    for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation"):
        yield row(getattr(distance, name), real(4), other)
        yield row(getattr(distance, name), real(4), other, positive(4))
        yield row(distance.cdist, real(3, 4), between(-1.6, 0.7, 2, 4), name)
    yield row(distance.minkowski, real(4), other, 3)
    yield row(distance.seuclidean, real(4), other, positive(4))
    yield row(distance.mahalanobis, real(2), positive(2), given([[2.0, 0.3], [0.1, 1.0]]))
    yield row(distance.pdist, real(4, 2), "minkowski", p=3)
    yield row(distance.cdist, real(3, 2)).through(lambda x: distance.cdist(x, x))
    yield row(distance.squareform, real(6))


def distribution_rows():
    for name in ("logpdf", "pdf", "cdf", "sf", "logcdf", "logsf", "ppf", "isf"):
        yield method(stats.gamma, name, between(0.2, 0.8, 3), 2.5, number(-0.3), scale=positive(3))
        yield method(stats.norm(1, 2), name, between(0.2, 0.8, 3))
        yield method(
            stats.genextreme, name, between(0.2, 0.8, 3), given([-0.2, 0, 0.3]), loc=real()
        )
    for name in ("logpmf", "pmf", "cdf", "sf", "logcdf", "logsf"):
        yield method(stats.poisson, name, np.arange(3), positive(3), loc=-1)
    for name in ("ppf", "isf"):
        yield method(stats.poisson, name, 0.3, given([2.0, 4.0]), loc=1)
    for name in ("mean", "var", "std", "entropy"):
        yield method(stats.weibull_min, name, positive(3), real(), scale=positive())
    for name in ("logpdf", "pdf", "evaluate"):
        yield method(stats.gaussian_kde(_CURVE), name, real(3))
    estimate = row(stats.gaussian_kde, real(2, 3), real(2, 6), positive(), positive(6))
    yield real_only(estimate.through(estimating))
    yield real_only(row(stats.gaussian_kde, real(3), real(6), "silverman").through(estimating))
    student = type(stats.multivariate_t).__call__, stats.multivariate_t, real(2), real(2)
    found = row(*student, positive(2), positive(), False).through(freezing)
    yield real_only(found).without("unknown_types")
    yield method(stats.gamma, "median", positive(3), scale=positive())
    yield method(stats.t, "interval", between(0.5, 0.9), between(2, 4), scale=positive())
    yield method(stats.gamma, "rvs", between(2, 3), scale=positive(3), random_state=1)
    yield method(stats.lomax, "rvs", between(2, 3), real(), size=(2, 3), random_state=1)
    yield method(stats.multivariate_normal, "rvs", real(2), given([2.0, 1.0]), 3, 1)
    for name in ("logpmf", "pmf"):
        frozen = getattr(type(stats.poisson(1)), name)
        yield real_only(row(frozen, positive(3), name).through(poisson_at_two))
    for name in ("logpdf", "pdf"):
        covariance = given([[2.0, 0.0], [0.3, 1.0]])
        yield method(stats.multivariate_normal, name, real(3, 2), real(2), covariance)
        yield method(stats.multivariate_normal([0.0, 1.0], 2.0), name, real(2))
        options = {"allow_singular": True} if name == "pdf" else {}
        yield method(
            stats.multivariate_t, name, real(3, 2), real(2), covariance, positive(), **options
        )
        yield method(stats.multivariate_t([0.0, 1.0], 2.0, 3), name, real(2))
        yield method(stats.dirichlet, name, between(0.2, 0.4, 2), positive(3))
    for family in (stats.norm, stats.multivariate_normal):
        found = row(type(family).__call__, family, real(3), number(0.3), number(1.2))
        yield real_only(found.through(freezing)).without("unknown_types")
    yield real_only(row(type(stats.norm).freeze, real(3), real(3)).through(freezing_by_name))
    yield real_only(row(stats.entropy, positive(3, 2)))
    yield real_only(row(stats.entropy, positive(3), positive(3), 2))


def poisson_at_two(mu, name):
    return getattr(stats.poisson(mu), name)(2)


ROWS = [
    # For an empty input SciPy gives no error, but a result of some unrelated shape.
    *(found.without("empty") for found in signal_rows()),
    *map(real_only, distance_rows()),
    *distribution_rows(),
    *(method(interpolant, "__call__", _POINTS) for interpolant in _INTERPOLANTS),
    method(_INTERPOLANTS[0], "__call__", number(0.4), 1),
    *(
        real_only(row(interpolate.splev, _POINTS, interpolate.splrep(_KNOTS, _CURVE), der, ext))
        for der, ext in ((0, 0), (3, 1), (0, 3))
    ),
    real_only(row(interpolate.bisplev, _POINTS, _POINTS, (*_SURFACE.tck, *_SURFACE.degrees))),
    method(_SURFACE, "__call__", _POINTS, given([0.3, 0.6])),
    method(_SURFACE, "ev", _POINTS, _POINTS),
    *(
        found
        for f in (integrate.trapezoid, integrate.cumulative_trapezoid, integrate.simpson)
        for found in (
            row(f, real(5, 2), dx=number(0.3), axis=0),
            row(f, real(2, 6), x=_UNEVEN),
            row(f, real(2)),
        )
    ),
    row(integrate.cumulative_trapezoid, real(5), initial=0),
]
