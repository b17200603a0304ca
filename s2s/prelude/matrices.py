"""Jacobians, Hessians and their kin, in terms of simpler derivatives. s2s compiles these.

Each takes a function of positional arguments, the arguments, `wrt` as positions, and `x`, which is
what stands at those positions.
"""

# mypy: allow-untyped-defs, no-check-untyped-defs

from __future__ import annotations

import numpy as np

from s2s.api.derivatives import grad, jvp, vjp
from s2s.helpers import checks
from s2s.helpers.adjoints import as_gradient
from s2s.helpers.batch import as_block
from s2s.prelude.derivatives import derive, is_readable, is_repeatable, is_vectorised
from s2s.prelude.structures import mirror
from s2s.prelude.trees import (
    as_matrix,
    has_parts,
    is_complex,
    leafwise,
    rows,
    size_of,
    starts,
)
from s2s.rules.registry import provably, unsupported
from s2s.rules.tangents import is_double

FEW = 32  # so few inputs go forward, where the size of the result cannot be had beforehand


def pushed(f, args, wrt, seeds):
    """f(*args), and its Jacobian times a matrix, from one sweep."""
    return derive((f, ("directions", wrt)), *args, tangents=seeds)


def jacobian_times(f, x):
    """The function that multiplies the Jacobian of f at x by a matrix."""
    return lambda seeds: pushed(f, (x,), 0, np.asarray(seeds, float).reshape(np.size(x), -1))[1]


def pulled(f, args, wrt, y, seeds):
    """The transposed Jacobian times a matrix: the tangents of the pullback, which is linear."""
    # Any cotangent would do, except one whose terms cancel and so pass for discarded.
    weights = np.exp(np.arange(size_of(y)) / max(size_of(y), 1))

    def pullback(cotangent):
        return vjp(f, wrt)(*args)[1](cotangent)

    return derive((pullback, ("linear_directions", 0)), shaped(weights, y), tangents=seeds)[1]


def pulled_in_turn(pullback, x, y, seeds):
    """As `pulled`, for a function that must run only once."""
    product = np.zeros((size_of(x), seeds.shape[1]), complex if is_complex(y) else float)
    for k in range(seeds.shape[1]):
        # A pullback gives a real gradient, so the imaginary part takes a call of its own.
        for unit in (1, 1j) if is_complex(y) else (1,):
            gradient = pullback(shaped(unit * seeds[:, k], y))
            product[:, k : k + 1] += unit * as_matrix(leafwise(gradient, _column, mirror), x, 1)
    return product


def _column(leaf, where):
    return np.reshape(leaf, (-1, 1))


def shaped(vector, like):
    """The numbers of a vector, in the structure of `like`."""

    def of_leaf(leaf, where):
        numbers = rows(vector, where)
        numbers = numbers if np.iscomplexobj(leaf) else np.real(numbers)
        return numbers if provably(np.ndim(leaf) == 1) else np.reshape(numbers, np.shape(leaf))[()]

    return leafwise(like, of_leaf)


def is_vector(x):
    return provably(isinstance(x, np.ndarray)) and is_double(x) and provably(np.ndim(x) == 1)


def blocks(matrix, y, x, transposed=False):
    """The Jacobian of each leaf of y with respect to each leaf of x, from the whole matrix."""
    if is_vector(y) and is_vector(x):
        own = as_gradient(matrix, matrix)  # a copy, unless nothing else holds it
        return own.T if transposed else own
    matrix = matrix.T if transposed else matrix

    def for_output(output, where):
        band = rows(matrix, where)
        return leafwise(x, lambda leaf, where: as_block(columns(band, where), output, leaf))

    return leafwise(y, for_output)


def columns(matrix, where):
    return matrix if where is None else matrix[:, where[0] : where[1]]


def goes_forward(x, y, mode):
    """A direction costs about twice as much in reverse."""
    if mode == "forward" or is_complex(y):
        return True
    return mode == "auto" and size_of(x) <= 2 * size_of(y)


def by_columns(f, args, wrt, x):
    y, matrix = pushed(f, args, wrt, np.eye(size_of(x)))
    return blocks(matrix, y, x)


def dense_jacobian(f, args, wrt, x, mode):
    readable = is_readable(f, wrt, *args)
    if readable and mode == "forward":
        return by_columns(f, args, wrt, x)
    if is_repeatable(f, wrt, *args):
        # Where only its size is read, the optimiser shares or drops most of this work.
        y, pullback = vjp(f, wrt)(*args)
        if provably(np.isscalar(y) and np.isrealobj(y)):
            return pullback(1.0)
        if goes_forward(x, y, mode):
            return by_columns(f, args, wrt, x)
        matrix = pulled(f, args, wrt, y, np.eye(size_of(y)))
        return blocks(matrix, y, x, transposed=True)
    if readable and mode == "auto" and size_of(x) <= FEW:
        return by_columns(f, args, wrt, x)
    y, pullback = vjp(f, wrt)(*args)
    return blocks(pulled_in_turn(pullback, x, y, np.eye(size_of(y))), y, x, transposed=True)


def start_search(outputs, inputs, loops, symmetric):
    """Stands for `sparsity.Search`, which needs SciPy and so is imported only when it is used."""


def record_product(search, product):
    """Stands for `sparsity.record_product`."""


def as_seeds(seeds):
    """The same value, which the compiler now knows to be a matrix."""
    return seeds


def recovered(product, outputs, inputs, loops, symmetric=False):
    """The sparse matrix that `product` multiplies by."""
    search = start_search(outputs, inputs, loops, symmetric)
    for seeds in search:
        record_product(search, product(as_seeds(seeds)))
    return search.matrix


def by_item(x, change):
    """change(x, None); or for a tuple, change(item, where) for each item."""
    if not isinstance(x, tuple):
        return change(None)
    first = starts(x, 0)
    return tuple(mirror(x, lambda k, item: change((first[k], first[k] + size_of(item)))))


def sparse_jacobian(f, args, wrt, x, mode, symmetric=False):
    y, pullback = vjp(f, wrt)(*args)
    m, n, loops = size_of(y), size_of(x), not is_vectorised(f, wrt, *args)
    if not is_repeatable(f, wrt, *args):
        matrix = recovered(
            lambda seeds: pulled_in_turn(pullback, x, y, seeds), n, m, loops
        ).T.tocsr()
    elif goes_forward(x, y, mode):
        matrix = recovered(lambda seeds: pushed(f, args, wrt, seeds)[1], m, n, loops, symmetric)
    else:
        matrix = recovered(lambda seeds: pulled(f, args, wrt, y, seeds), n, m, loops).T.tocsr()

    def of_rows(where_out):
        band = rows(matrix, where_out)
        return by_item(x, lambda where: columns(band, where))

    return by_item(y, of_rows)


def require_real(x):
    if is_complex(x):
        unsupported("a Jacobian or Hessian needs real arguments", "Use s2s.wirtinger.")


def jacobian(f, args, wrt, x, mode, sparse):
    require_real(x)
    return (sparse_jacobian if sparse else dense_jacobian)(f, args, wrt, x, mode)


def hessian(f, args, wrt, x, mode, sparse):
    require_real(x)
    if sparse:
        return sparse_jacobian(grad(f, wrt), args, wrt, x, "forward", symmetric=True)
    return blocks(pushed(grad(f, wrt), args, wrt, np.eye(size_of(x)))[1], x, x)


def hvp(f, args, wrt, x, tangents):
    """The gradient of the slope along `tangents`. Only the outer sweep has anything to save."""

    def slope(*point):
        value, tangent = jvp(f, wrt)(*point, tangents=tangents)
        checks.as_scalar(value)
        return tangent

    return grad(slope, wrt)(*args)


def wirtinger(f, args, wrt, z, mode, sparse):
    """With z = a + ib, ∂/∂z is (∂/∂a - i ∂/∂b) / 2 and ∂/∂z̄ is (∂/∂a + i ∂/∂b) / 2."""
    if isinstance(wrt, tuple) or has_parts(z):
        unsupported("wirtinger takes one number or array", "Call it once for each.")

    def parts(a, b):
        w = f(*args[:wrt], a + 1j * b, *args[wrt + 1 :])
        return np.real(w), np.imag(w)

    point = np.real(z) * 1.0, np.imag(z) * 1.0
    (ua, ub), (va, vb) = dense_jacobian(parts, point, (0, 1), point, "auto")
    return (ua + vb + 1j * (va - ub)) / 2, (ua - vb + 1j * (va + ub)) / 2
