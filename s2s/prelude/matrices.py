"""Jacobians, Hessians and their kin, in terms of simpler derivatives. s2s compiles these.

Each takes a function of positional arguments, the arguments, `wrt` as positions, and `x`, which is
what stands at those positions.

The Python API compiles only the mode of a Jacobian that is needed. So besides the modes that a user
names, there is "undecided", which only finds the mode, and there are "forward so far" and "reverse
so far". Each of them raises `OtherMode` on a call that it has no code for.
"""

# mypy: allow-untyped-defs, no-check-untyped-defs

from __future__ import annotations

import numpy as np

from s2s.api.derivatives import grad, jvp, vjp
from s2s.errors import OtherMode
from s2s.helpers import checks
from s2s.helpers.adjoints import as_gradient
from s2s.helpers.batch import as_block
from s2s.prelude.derivatives import derive, is_readable, is_repeatable
from s2s.prelude.structures import mirror
from s2s.prelude.trees import (
    as_matrix,
    has_parts,
    is_complex,
    leafwise,
    rows,
    size_of,
)
from s2s.rules.registry import provably, unsupported
from s2s.rules.tangents import is_double

FEW = 32  # so few inputs go forward, where the size of the result cannot be had beforehand
MANY = 1024  # up to so many inputs, it is soon enough to learn afterwards that the mode was wrong


def value_of(f, args, wrt):
    """f(*args), with the arguments left as they were."""
    return derive((f, ("value", wrt)), *args)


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


def prefers_forward(x, y):
    """A direction costs about twice as much in reverse."""
    return is_complex(y) or size_of(x) <= 2 * size_of(y)


def goes_forward(x, y, mode):
    if mode == "forward" or is_complex(y):
        return True
    if mode == "reverse":
        return False
    if mode == "auto":
        return prefers_forward(x, y)
    if prefers_forward(x, y) if mode == "reverse so far" else not prefers_forward(x, y):
        raise OtherMode("auto")
    return mode == "forward so far"


def is_real_number(y):
    return provably(np.isscalar(y) and np.isrealobj(y))


def decide(f, args, wrt, x, sparse):
    if is_repeatable(f, wrt, *args):
        y = value_of(f, args, wrt)
        if not prefers_forward(x, y):
            raise OtherMode("reverse so far")
        if sparse or not is_real_number(y) and size_of(x) <= MANY:
            raise OtherMode("forward so far")
    raise OtherMode("auto")


def by_columns(f, args, wrt, x, mode="forward"):
    if mode != "forward" and size_of(x) > MANY:
        raise OtherMode("auto")
    y, matrix = pushed(f, args, wrt, np.eye(size_of(x)))
    goes_forward(x, y, mode)
    return blocks(matrix, y, x)


def dense_jacobian(f, args, wrt, x, mode):
    readable = is_readable(f, wrt, *args)
    if readable and mode == "forward":
        return by_columns(f, args, wrt, x)
    if is_repeatable(f, wrt, *args):
        if mode == "forward so far":
            return by_columns(f, args, wrt, x, mode)
        # Where only its size is read, the optimiser shares or drops most of this work.
        y = value_of(f, args, wrt)
        if is_real_number(y):
            return vjp(f, wrt)(*args)[1](1.0)
        if goes_forward(x, y, mode):
            return by_columns(f, args, wrt, x)
        matrix = pulled(f, args, wrt, y, np.eye(size_of(y)))
        return blocks(matrix, y, x, transposed=True)
    if readable and mode != "reverse" and size_of(x) <= FEW:
        return by_columns(f, args, wrt, x)
    y, pullback = vjp(f, wrt)(*args)
    return blocks(pulled_in_turn(pullback, x, y, np.eye(size_of(y))), y, x, transposed=True)


def recovered(forward, reverse, goes_forward, outputs, inputs):
    """Stands for `sparse_derivative`, which calls the products. They become functions."""


def as_seeds(seeds):
    """The same value, which the compiler now knows to be a matrix."""
    return seeds


def sizes_of(x):
    if isinstance(x, tuple):
        return tuple(mirror(x, lambda _, item: size_of(item)))
    return size_of(x)


def sparse_in_turn(f, args, wrt, x):
    """For a function that must run only once."""
    y, pullback = vjp(f, wrt)(*args)

    def sparse_rows(seeds):
        return pulled_in_turn(pullback, x, y, as_seeds(seeds))

    return recovered(None, sparse_rows, False, sizes_of(y), sizes_of(x))


def sparse_jacobian(f, args, wrt, x, mode, symmetric=False):
    """With `symmetric`, it is the Jacobian of the gradient."""
    if not is_repeatable(grad(f, wrt) if symmetric else f, wrt, *args):
        return sparse_in_turn(grad(f, wrt) if symmetric else f, args, wrt, x)

    def sparse_forward(seeds):
        return pushed(grad(f, wrt) if symmetric else f, args, wrt, as_seeds(seeds))[1]

    def sparse_reverse(seeds):
        return pulled(f, args, wrt, value_of(f, args, wrt), as_seeds(seeds))

    def not_compiled(seeds):
        raise OtherMode("auto")

    def if_wanted(product, own):
        if mode == own or mode == "auto" or mode == own + " so far":
            return product
        return None if mode == "forward" or mode == "reverse" else not_compiled

    if symmetric:
        return recovered(sparse_forward, sparse_forward, True, sizes_of(x), sizes_of(x))
    y = value_of(f, args, wrt)
    if is_complex(y):
        return recovered(sparse_forward, None, True, sizes_of(y), sizes_of(x))
    products = if_wanted(sparse_forward, "forward"), if_wanted(sparse_reverse, "reverse")
    return recovered(*products, goes_forward(x, y, mode), sizes_of(y), sizes_of(x))


def require_real(x):
    if is_complex(x):
        unsupported("a Jacobian or Hessian needs real arguments", "Use s2s.wirtinger.")


def jacobian(f, args, wrt, x, mode, sparse):
    require_real(x)
    if mode == "undecided":
        decide(f, args, wrt, x, sparse)
    return (sparse_jacobian if sparse else dense_jacobian)(f, args, wrt, x, mode)


def hessian(f, args, wrt, x, mode, sparse):
    require_real(x)
    if sparse:
        return sparse_jacobian(f, args, wrt, x, "forward", symmetric=True)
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
