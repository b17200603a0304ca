"""Products and powers, and the array API's names for functions of the main namespace."""

import numpy as np

from s2s.rules.registry import define


@define(np.linalg.matrix_power)
def matrix_power(a, n):
    if n == 1:
        return np.asarray(a)  # NumPy does not copy it, so a later write shows in the result
    square = np.linalg.inv(a) if n < 0 else np.asarray(a)
    result = np.zeros_like(square) + np.eye(square.shape[-1], dtype=square.dtype)
    remaining = abs(int(n))
    while remaining:
        if remaining % 2:
            result = result @ square
        remaining //= 2
        if remaining:
            square = square @ square
    return result


@define(np.linalg.multi_dot)
def multi_dot(arrays):
    # Starting from the thinner end keeps a chain that ends in a vector cheap.
    if np.size(arrays[-1]) < np.size(arrays[0]):
        result = arrays[-1]
        for factor in arrays[-2::-1]:
            result = np.dot(factor, result)
        return result
    result = arrays[0]
    for factor in arrays[1:]:
        result = np.dot(result, factor)
    return result


@define(np.linalg.matmul)
def matmul(x1, x2, /):
    return np.matmul(x1, x2)


@define(np.linalg.outer)
def outer(x1, x2, /):
    return np.outer(x1, x2)


@define(np.linalg.cross)
def cross(x1, x2, /, *, axis=-1):
    return np.cross(x1, x2, axis=axis)


@define(np.linalg.vecdot)
def vecdot(x1, x2, /, *, axis=-1):
    return np.vecdot(x1, x2, axis=axis)


@define(np.linalg.tensordot)
def tensordot(x1, x2, /, *, axes=2):
    return np.tensordot(x1, x2, axes)


@define(np.linalg.matrix_transpose)
def matrix_transpose(x, /):
    return np.swapaxes(x, -1, -2)


@define(np.linalg.diagonal)
def diagonal(x, /, *, offset=0):
    return np.diagonal(x, offset, -2, -1)


@define(np.linalg.trace)
def trace(x, /, *, offset=0, dtype=None):
    return np.sum(np.diagonal(x, offset, -2, -1), axis=-1, dtype=dtype)
