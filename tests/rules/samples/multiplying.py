"""Products, calculus on samples, and polynomials."""

import numpy as np
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre, polynomial
from sampling import between, given, number, positive, real, row

_KNOTS = given([0.0, 1.0, 2.5, 3.0])
_POINTS = given([-0.5, 0.4, 2.2, 2.7, 3.5])
_MODES = ("full", "same", "valid")
_SHAPES = [((2, 3), (3, 2)), ((3,), (3,)), ((3,), (2, 3, 2)), ((2, 2, 3), (3,))]
_SHAPES += [((2, 3), (2, 3, 2)), ((2, 2, 3), (3, 2))]
_CUBIC = np.poly1d([1.0, -2.0, 0.0, 0.5])
_FITTED = chebyshev.Chebyshev([1.0, -2.0, 0.3, 0.5], domain=(-2, 3))
_BASES = {"poly": polynomial, "cheb": chebyshev, "leg": legendre, "lag": laguerre}
_BASES |= {"herm": hermite, "herme": hermite_e}


def _series(suffix):
    return [getattr(module, prefix + suffix) for prefix, module in _BASES.items()]


ROWS = [
    *(row(f, real(*a), real(*b)) for f in (np.matmul, np.dot) for a, b in _SHAPES),
    row(np.matmul, real(2, 1, 2, 3), real(3, 3, 2)),
    row(np.dot, real(), real(2, 3)),
    row(np.outer, real(3), real(2, 2)),
    row(np.inner, real(2, 3), real(4, 3)),
    row(np.inner, real(3), real(3)),
    row(np.vdot, real(2, 3), real(2, 3)),
    row(np.vecdot, real(2, 3), real(3)),
    row(np.vecdot, real(3, 2), real(3), axis=0),
    *(row(getattr(np, n), real(3, 3), real(3, 3)) for n in ("matvec", "vecmat") if hasattr(np, n)),
    row(np.kron, real(2, 3), real(2, 2)),
    row(np.kron, real(2), real(2, 2)),
    row(np.tensordot, real(2, 3), real(3, 2), 1),
    row(np.tensordot, real(2, 3), real(2, 3)),
    row(np.tensordot, real(2, 3, 4), real(4, 2, 2), axes=([2, 0], [0, -1])),
    row(np.tensordot, real(2), real(3), axes=0),
    row(np.cross, real(2, 3), real(2, 3)),
    row(np.cross, real(2, 3), real(3)),
    row(np.cross, real(3, 2), real(2)),
    row(np.cross, real(2), real(3)),
    row(np.cross, real(3, 2), real(3, 2), axis=0),
    row(np.einsum, "ij,jk->ik", real(2, 3), real(3, 2)),
    row(np.einsum, "ii,ij,k", real(3, 3), real(3, 2), real(2)),
    row(np.einsum, "...i, ...i -> ...", real(2, 1, 3), real(4, 3)),
    row(np.einsum, "i...,ij->...j", real(1, 2), real(3, 2)),
    row(np.einsum, "ij,ij->", real(2, 3), real(2, 1), optimize=True),
    row(np.einsum, ",i", real(), real(3)),
    *(row(np.einsum, text, real(3, 3)) for text in ("ii", "ii->i", "ji", "ij->j", "...i->...")),
    # Calculus
    row(np.diff, real(2, 4)),
    row(np.diff, real(4, 2), 2, axis=0, prepend=real(), append=real(1, 2)),
    row(np.ediff1d, real(2, 2), to_end=real(), to_begin=[1.0, 2.0]),
    row(np.gradient, real(5)),
    row(np.gradient, real(3, 4), positive(), 0.5, edge_order=2),
    row(np.gradient, real(4, 2), _KNOTS, axis=0, edge_order=2),
    row(np.trapezoid, real(2, 4)),
    row(np.trapezoid, real(4, 2), _KNOTS, axis=0),
    row(np.trapezoid, real(2, 3), real(2, 3)),
    row(np.trapezoid, real(4), dx=positive()),
    row(np.unwrap, real(4).then(lambda p: p + 5.0 * np.arange(len(p)))),
    row(np.interp, between(0.1, 0.9, 4), np.array([0.0, 1.0, 2.0]), real(3)),
    row(np.interp, _POINTS, _KNOTS, real(4)),
    row(np.interp, number(0.4), _KNOTS, real(4)),
    row(np.interp, _POINTS, _KNOTS, real(4), left=real(), right=2.0),
    row(np.interp, _POINTS, _KNOTS, real(4), period=3.3),
    row(np.interp, _POINTS, [1.0], real(1)),
    *(row(f, real(6), real(3), mode) for f in (np.convolve, np.correlate) for mode in _MODES),
    *(row(f, real(2), real(5), mode) for f in (np.convolve, np.correlate) for mode in _MODES),
    row(np.convolve, real(5), real(4), "valid"),
    # Polynomials
    row(np.polyval, [real(), real(), real(), real()], real(2, 3)),
    row(np.polyval, real(3), real()),
    row(np.polyval, real(3, 2), real(2)),
    row(np.polyder, real(5), 2),
    row(np.polyint, real(3), 2, k=real(2)),
    row(np.polyadd, real(4), real(2)),
    row(np.polysub, real(2), real(4)),
    row(np.polymul, positive(3), positive(2)),
    row(np.poly, real(3)),
    row(np.roots, given([1.0, 0.5, -2.0, 3.0])),
    row(np.vander, real(4), 3),
    row(np.vander, given([0.0, -1.5]), increasing=True),
    row(np.polyfit, real(6), real(6), 2),
    row(np.polyfit, _POINTS, real(5, 2), 1, w=positive(5)),
    *(row(f, real(2, 3), [real(), real(), real(), real()]) for f in _series("val")),
    *(row(f, real(3), real(4, 2)) for f in _series("val")),
    *(row(f, real(3), real(3), real(3, 2)) for f in _series("val2d")),
    *(row(f, real(4), 3) for f in _series("vander")),
    row(np.poly1d.__call__, real(3)).through(lambda x: _CUBIC(x)),
    row(polynomial.Polynomial.__call__, real(3)).through(lambda x: _FITTED(x)),
    row(polynomial.polyvalfromroots, real(2, 3), [real(), real(), real()]),
]
