"""The constructors of sparse matrices, and the functions that build one from others."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from s2s.helpers import sparse_patterns as patterns
from s2s.helpers.sparse_values import move, select
from s2s.rules.registry import define, provably
from s2s.rules.scipy.sparse.dense import plain
from s2s.rules.scipy.sparse.matrices import as_sparse, matrix
from s2s.rules.sequences import each
from s2s.rules.stand_ins import has_changes, is_sparse

FORMATS = ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")


def _vector(data, dtype):
    values = np.asarray(data) if dtype is None else np.asarray(data, dtype)
    return values if provably(np.ndim(values) == 1) else np.ravel(values)


def _from_parts(cls, format, is_matrix, parts, shape, dtype, copy):
    """`cls(parts)`, for a shape, or for an array and its indices."""
    if provably(np.ndim(parts[1]) == 0) and provably(np.ndim(parts[0]) == 0):
        values = np.zeros(0, float if dtype is None else dtype)
        return matrix(patterns.pattern_of(cls(parts)), values, is_matrix, format)
    if format == "dia" or format == "bsr" and len(parts) == 3:
        data = np.array(parts[0], dtype) if copy else np.asarray(parts[0], dtype)
        return _sharing(
            data, *patterns.built(cls, (data.shape,), parts[1:], shape), is_matrix, format
        )
    values = _vector(parts[0], dtype)
    pattern = patterns.assembled(cls, len(values), parts[1:], shape)
    if format == "coo" or len(parts) == 3:
        return matrix(pattern, np.copy(values) if copy else values, is_matrix, format)
    return matrix(pattern, values, is_matrix).converted(format, None)


def _sharing(data, pattern, moves, is_matrix, format):
    found = matrix(pattern, select(np.ravel(data), moves), is_matrix, format)
    found.source = data, moves
    return found


def _constructor(format, is_matrix):
    cls = getattr(sparse, f"{format}_{'matrix' if is_matrix else 'array'}")

    @define(cls)
    def _(arg1, shape=None, dtype=None, copy=False):
        if provably(isinstance(arg1, tuple)):
            return _from_parts(cls, format, is_matrix, arg1, shape, dtype, copy)
        given = as_sparse(arg1)
        if shape is not None and tuple(shape) != given.shape:
            raise ValueError("inconsistent shapes")
        found = given.converted(format, is_matrix)
        may_share = has_changes() and not copy and is_sparse(arg1)
        if may_share and given.format in ("csr", "csc", "coo") and format in ("coo", given.format):
            found.values = given.values  # as in SciPy
        return found if dtype is None else found.astype(dtype, copy=not has_changes())


for _format in FORMATS:
    _constructor(_format, True)
    _constructor(_format, False)


def _diagonals(function, is_matrix, diagonals, format, dtype, **options):
    if isinstance(diagonals, (list, tuple)):
        shapes, packing = each(np.shape, diagonals), None
        values = np.concatenate(each(np.ravel, diagonals))
    else:
        shapes, packing, values = (np.shape(plain(diagonals)),), (), np.ravel(diagonals)
    pattern, moves = patterns.built(function, shapes, packing, format=format, **options)
    values = move(values if dtype is None else values.astype(dtype), moves)
    return matrix(pattern, values, is_matrix, format or "dia")


@define(sparse.diags)
def _(diagonals, offsets=0, shape=None, format=None, dtype=None):
    return _diagonals(sparse.diags, True, diagonals, format, dtype, offsets=offsets, shape=shape)


@define(sparse.diags_array)
def _(diagonals, /, *, offsets=0, shape=None, format=None, dtype=None):
    function = sparse.diags_array
    return _diagonals(function, False, diagonals, format, dtype, offsets=offsets, shape=shape)


@define(sparse.spdiags)
def _(data, diags, m=None, n=None, format=None):
    data = np.asarray(data)
    pattern, moves = patterns.built(sparse.spdiags, (data.shape,), (), diags, m, n)
    return _sharing(data, pattern, moves, True, "dia").asformat(format)


def _block(block):
    """The pattern, the values and the class of a block, which may be None."""
    if block is None:
        return None, np.zeros(0, np.float32), True
    found = as_sparse(block)
    return (*found.entries(), found.is_matrix)


def _row(blocks):
    """The same for a row of blocks, which is an `spmatrix` if they all are."""
    parts = each(_block, blocks)
    values = np.concatenate(each(lambda part: part[1], parts))
    return each(lambda part: part[0], parts), values, _all(each(lambda part: part[2], parts))


def _all(flags):
    """Whether all are true, where the compiler knows, and else None."""
    if not provably(isinstance(flags, tuple)):
        return None
    return False if provably(False in flags) else True if provably(None not in flags) else None


def _joined(function, joined, format, dtype):
    operands, values, is_matrix = joined
    pattern, moves = patterns.rearranged(function, operands, format)
    values = move(values if dtype is None else values.astype(dtype), moves)
    return matrix(pattern, values, is_matrix, format)


def _stacking(function):
    @define(function)
    def _(blocks, format=None, dtype=None):
        return _joined(function, _row(blocks), format, dtype)


_stacking(sparse.hstack)
_stacking(sparse.vstack)


@define(sparse.block_diag)
def _(mats, format=None, dtype=None):
    return _joined(sparse.block_diag, _row(mats), format, dtype)


def _grid(blocks):
    rows = each(_row, blocks)
    values = np.concatenate(each(lambda row: row[1], rows))
    return each(lambda row: row[0], rows), values, _all(each(lambda row: row[2], rows))


@define(sparse.bmat)
def _(blocks, format=None, dtype=None):
    return _joined(sparse.bmat, _grid(blocks), format, dtype)


@define(sparse.block_array)
def _(blocks, *, format=None, dtype=None):
    operands, values, _ = _grid(blocks)
    pattern, moves = patterns.rearranged(sparse.block_array, operands, format=format)
    return matrix(
        pattern, move(values if dtype is None else values.astype(dtype), moves), False, format
    )


def _triangle(function):
    @define(function)
    def _(A, k=0, format=None):
        given = as_sparse(A)
        old, values = given.entries()
        pattern, moves = patterns.rearranged(function, old, k, format)
        return given.like(pattern, select(values, moves), format or "coo")


_triangle(sparse.tril)
_triangle(sparse.triu)


@define(sparse.kron)
def kron(A, B, format=None):
    left, right = as_sparse(A), as_sparse(B)
    (first, a), (second, b) = left.entries(), right.entries()
    pattern, from_a, from_b = patterns.kronecker(first, second, format)
    is_matrix = _all((left.is_matrix, right.is_matrix))
    return matrix(pattern, move(a, from_a) * move(b, from_b), is_matrix, format)


@define(sparse.kronsum)
def _(A, B, format=None):
    left, right = as_sparse(A), as_sparse(B)
    if left.shape[0] != left.shape[1] or right.shape[0] != right.shape[1]:
        raise ValueError("A and B must be square")
    first = kron(_identity(right), left, "coo")
    return (first + kron(right, _identity(left), "coo")).asformat(format)


def _identity(like):
    return _diagonal(np.ones(like.shape[0], like.dtype), like)


def _diagonal(values, like):
    return as_sparse(sparse.diags(values)).converted("dia", like.is_matrix)


@define(sparse.find)
def _(A):
    found = as_sparse(A).tocsr().tocoo(copy=True)
    found.eliminate_zeros()
    return found.row, found.col, found.data


@define(csgraph.laplacian)
def _(csgraph, normed=False, *, use_out_degree=False):
    given = as_sparse(csgraph)
    links = given - _diagonal(given.diagonal(), given)
    degrees = np.ravel(links.sum(axis=1 if use_out_degree else 0))
    if normed:
        scale = 1 / np.sqrt(np.where(degrees == 0, 1.0, degrees))
        links, degrees = links.multiply(scale).multiply(scale[:, None]), 1.0 * (degrees != 0)
    found = (_diagonal(degrees, given) - links).tocoo()
    return found if is_sparse(csgraph) else found.toarray()
