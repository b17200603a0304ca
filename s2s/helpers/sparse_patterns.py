"""Where the entries of a sparse matrix are, apart from what they hold.

A matrix that carries a derivative is a `Pattern` and a vector of values. SciPy drops an entry that
happens to be zero, although its derivative need not be. So each operation here runs SciPy's own on
matrices whose entries are numbered from 1, in which nothing cancels. That gives the pattern of the
result, in SciPy's format and order, and shows where each value goes.
"""

import functools
import math

import numpy as np
from scipy import sparse

from s2s.helpers.checks import NotDifferentiable

# Whether SciPy would store just the entries of a pattern, in its order.
SAME, SAME_BUT_ZEROS, UNLIKE = "same", "same but for zeros", "unlike"


def with_data(matrix, data):
    """A matrix that shares the indices of another. A constructor would check them all again."""
    new = object.__new__(type(matrix))
    vars(new).update(vars(matrix), data=data)
    return new


def copy_of(matrix):
    """`matrix.copy()` without those checks, for a format that keeps its entries in arrays."""
    new = with_data(matrix, matrix.data.copy())
    if matrix.format == "coo":
        new.coords = tuple(map(np.copy, matrix.coords))
    elif matrix.format == "dia":
        new.offsets = matrix.offsets.copy()
    else:
        new.indices, new.indptr = matrix.indices.copy(), matrix.indptr.copy()
    return new


class Pattern:
    """The places of a matrix's entries, in the order of its values. It never changes."""

    def __init__(self, matrix, likeness=SAME, format=None):
        if matrix.ndim != 2:
            raise NotDifferentiable("a sparse array that carries a derivative must have two axes")
        self.format, self.packed = format or matrix.format, None
        if matrix.format in ("dia", "bsr"):
            places = np.arange(1, matrix.data.size + 1).reshape(matrix.data.shape)
            stored = places * (matrix.data != 0) if matrix.format == "dia" else places
            self.packed, matrix = matrix, with_data(matrix, stored).tocsr()
            self.places = matrix.data - 1
        self.matrix = matrix.tocsr() if matrix.format in ("lil", "dok") else matrix
        self.shape, self.size = matrix.shape, len(self.matrix.data)
        self.is_matrix = isinstance(matrix, sparse.spmatrix)
        prunes = likeness == SAME and self.format in ("dia", "lil", "dok")
        self.likeness = SAME_BUT_ZEROS if prunes else likeness
        if self.packed is None and self.format in ("dia", "bsr"):
            self.likeness = UNLIKE

    @property
    def data(self):
        """The values of the matrix from which the pattern was taken."""
        return self.matrix.data if self.packed is None else self.packed.data.ravel()[self.places]

    @functools.cached_property
    def coords(self):
        matrix = self.matrix
        if matrix.format == "coo":
            return matrix.row.astype(np.intp), matrix.col.astype(np.intp)
        major = np.repeat(np.arange(len(matrix.indptr) - 1), np.diff(matrix.indptr))
        return (major, matrix.indices.astype(np.intp))[:: 1 if matrix.format == "csr" else -1]

    @functools.cached_property
    def transposed(self):
        return Pattern(self.matrix.T, self.likeness)

    def filled(self, values):
        """A matrix to compute with, in CSR, CSC or COO format."""
        return with_data(self.matrix, values)

    def numbered(self, start=0):
        """A matrix whose entries count on from `start`. SciPy may sort it in place."""
        numbers = np.arange(start + 1.0, start + self.size + 1)
        if self.packed is None:
            return copy_of(self.filled(numbers))
        data = np.zeros(self.packed.data.size)
        data[self.places] = numbers
        return with_data(self.packed, data.reshape(self.packed.data.shape))

    def key(self, rows, columns):
        """A number for each place, which rises in the order in which places are usually stored."""
        if self.matrix.format == "csc":
            return columns * self.shape[0] + rows
        return rows * self.shape[1] + columns

    @functools.cached_property
    def sorted_keys(self):
        keys = self.key(*self.coords)
        order = np.argsort(keys, kind="stable")
        return np.append(keys[order], np.iinfo(np.intp).max), np.append(order, -1)

    def find(self, rows, columns):
        """The position among the values of the entry at each place, or -1 if there is none."""
        (keys, order), wanted = self.sorted_keys, self.key(rows, columns)
        if 4 * wanted.size > self.size:
            vars(self).pop("sorted_keys", None)  # they would soon be sorted again
        nearest = np.searchsorted(keys, wanted)
        return np.where(keys[nearest] == wanted, order[nearest], -1)

    @functools.cached_property
    def summed(self):
        """The pattern without duplicates, and where each entry goes. That is None if all stay."""
        if self.matrix.has_canonical_format:
            return self, None
        matrix = copy_of(self.filled(np.ones(self.size)))
        matrix.sum_duplicates()
        if matrix.nnz == self.size:
            return self, None
        found = Pattern(matrix, UNLIKE, self.format)
        return found, found.find(*self.coords)


class Moves:
    """A map from `size` values to others. It adds them into `count` slots, and picks among those.

    Either step may be None. A slot of -1 drops a value, and a pick of -1 gives zero.
    """

    def __init__(self, size, slots=None, count=None, picks=None):
        self.size, self.slots, self.picks = size, slots, picks
        self.count = size if slots is None else count


def derived_pattern(matrix, operands, prunes=False, format=None):
    """The pattern of a result. `prunes` says that SciPy leaves out the zeros that it computes."""
    found = {SAME_BUT_ZEROS if prunes else SAME, *(operand.likeness for operand in operands)}
    if matrix.format == "coo" and any(operand.format == "dok" for operand in operands):
        found.add(UNLIKE)  # SciPy keeps those in the order in which they were written
    likeness = next(each for each in (UNLIKE, SAME_BUT_ZEROS, SAME) if each in found)
    return Pattern(matrix, likeness, format)


def pattern_of(matrix):
    """The pattern of a constant matrix."""
    if not sparse.issparse(matrix):
        raise NotDifferentiable(
            f"a {type(matrix).__name__} stands where s2s expected a sparse matrix; "
            "pass a dense one through np.asarray"
        )
    return Pattern(matrix if matrix.format in ("lil", "dok") else copy_of(matrix))


def values_of(matrix):
    """The values of a constant matrix, in the order of its pattern."""
    data = (Pattern(matrix) if sparse.issparse(matrix) else pattern_of(matrix)).data
    return data.astype(np.result_type(data, 1.0))


def sparse_constant(x):
    """A constant that may be dense, as a sparse matrix."""
    return x if sparse.issparse(x) else sparse.coo_matrix(x)


def may_be_nonzero(x):
    """Which elements need an entry. If x carries a derivative, the compiler takes all of them."""
    return np.not_equal(x, 0)


def pattern_where(needed):
    """The pattern for a dense matrix, and the places of its values in the flattened matrix."""
    rows, columns = np.nonzero(needed := np.atleast_2d(needed))
    matrix = sparse.coo_matrix((np.ones(len(rows)), (rows, columns)), needed.shape)
    return Pattern(matrix, SAME_BUT_ZEROS), rows * needed.shape[1] + columns


def assembled(cls, count, indices, shape):
    """The pattern of `cls((values, *indices), shape)`, before any duplicates are summed."""
    if len(indices) == 1:
        cls = sparse.coo_matrix if issubclass(cls, sparse.spmatrix) else sparse.coo_array
    return Pattern(cls((np.ones(count), *indices), shape, copy=True))


def built(function, shapes, packing, *args, **options):
    """What a function such as `diags` makes of arrays of these shapes: a pattern, and the moves.

    If `packing` is None, the function takes a list of the arrays. Otherwise there is one array,
    which is passed alone or in a tuple with the items of `packing`.
    """
    arrays, size = [], 0
    for shape in shapes:
        start, size = size, size + math.prod(shape)
        arrays.append(np.arange(start + 1.0, size + 1).reshape(shape)[()])
    first = arrays if packing is None else (arrays[0], *packing) if packing else arrays[0]
    matrix = function(first, *args, **options)
    pattern = derived_pattern(matrix, (), prunes=matrix.format != "bsr")
    return pattern, Moves(size, picks=pattern.data.astype(np.intp) - 1)


def converted(pattern, format, is_matrix=None):
    """The pattern in another format or class, and the moves. It sums duplicates as SciPy does."""
    if format in (None, pattern.format) and is_matrix in (None, pattern.is_matrix):
        return pattern, Moves(pattern.size)
    matrix, format = pattern.numbered(), format or pattern.format
    if is_matrix not in (None, pattern.is_matrix):
        matrix = getattr(sparse, f"{matrix.format}_{'matrix' if is_matrix else 'array'}")(matrix)
    if format in ("lil", "dok"):
        matrix = matrix.tocsr()
        matrix.sum_duplicates()
    else:
        matrix = matrix.asformat(format)
    found = derived_pattern(matrix, [pattern], format=format)
    if found.size == pattern.size and format != "bsr":
        return found, Moves(pattern.size, picks=found.data.astype(np.intp) - 1)
    return found, Moves(pattern.size, found.find(*pattern.coords), found.size)


def canonical(pattern):
    """What `sum_duplicates` makes of the pattern, and the moves."""
    if pattern.matrix.has_canonical_format:
        return pattern, Moves(pattern.size)
    matrix = copy_of(pattern.filled(np.ones(pattern.size)))
    matrix.sum_duplicates()
    found = Pattern(matrix, pattern.likeness, pattern.format)
    return found, Moves(pattern.size, found.find(*pattern.coords), found.size)


def transposed(pattern):
    """The pattern of `A.T`, and the moves."""
    if pattern.format in ("csr", "csc", "coo"):
        return pattern.transposed, Moves(pattern.size)
    return by_method(pattern, "transpose")


def rearranged(function, operands, *args, **options):
    """What a function that only moves entries makes of a pattern, or of nested lists of them.

    The moves are from all of their values, one operand after another.
    """
    summed: list[Pattern] = []
    given, slots = [], []

    def numbered(operand):
        if not isinstance(operand, Pattern):
            return None if operand is None else [numbered(item) for item in operand]
        (distinct, own), start = operand.summed, sum(each.size for each in summed)
        given.append(operand)
        summed.append(distinct)
        slots.append(start + (np.arange(operand.size) if own is None else own))
        return distinct.numbered(start)

    pattern = derived_pattern(function(numbered(operands), *args, **options), summed)
    size, count = (sum(each.size for each in group) for group in (given, summed))
    picks = pattern.data.astype(np.intp) - 1
    return pattern, Moves(size, None if size == count else np.concatenate(slots), count, picks)


def by_method(pattern, name, *args, **options):
    """The same for a method, such as `__getitem__`."""
    listed = pattern.format in ("lil", "dok")

    def result(matrix):
        found = getattr(matrix, name)(*args, **options)
        return found.tocsr().sorted_indices() if listed else found

    found, moves = rearranged(result, pattern)
    return Pattern(found.matrix, found.likeness, pattern.format) if listed else found, moves


def union(first, second):
    """The pattern of a sum, and the moves from the values of both terms."""
    found = derived_pattern(first.numbered() + second.numbered(), (first, second), prunes=True)
    slots = np.concatenate([found.find(*first.coords), found.find(*second.coords)])
    return found, Moves(len(slots), slots, found.size)


def moves_from(pattern, rows, columns):
    """The moves that give the elements at these places."""
    distinct, slots = pattern.summed
    return Moves(pattern.size, slots, distinct.size, distinct.find(rows, columns))


def paired(name, first, second):
    """The pattern of an elementwise method of two matrices, and the moves from each."""
    matrix = getattr(first.numbered(), name)(second.numbered())
    found = derived_pattern(matrix, (first, second), prunes=True)
    rows, columns = found.coords
    moves = (moves_from(p, rows % p.shape[0], columns % p.shape[1]) for p in (first, second))
    return found, *moves


def kronecker(first, second, format):
    """The pattern of a Kronecker product, and the moves from each factor."""
    operands = first.summed[0], second.summed[0]
    matrix = sparse.kron(operands[0].numbered(), operands[1].numbered(), format)
    found = derived_pattern(matrix, operands)
    rows, columns = (np.divmod(*pair) for pair in zip(found.coords, second.shape))
    return found, moves_from(first, rows[0], columns[0]), moves_from(second, rows[1], columns[1])


def along(pattern, axis):
    """The moves that sum a matrix along an axis."""
    kept = 1 - range(2)[axis]
    return Moves(pattern.size, pattern.coords[kept], pattern.shape[kept])


def to_diagonal(pattern, k):
    (rows, columns), (m, n), k = pattern.coords, pattern.shape, int(k)
    slots = np.where(columns - rows == k, np.minimum(rows, columns), -1)
    return Moves(pattern.size, slots, max(min(m + min(k, 0), n - max(k, 0)), 0))


def to_dense(pattern):
    (rows, columns), (m, n) = pattern.coords, pattern.shape
    return Moves(pattern.size, rows * n + columns, m * n)


def places_in(pattern, shape):
    """For each entry, its place in a flattened array of this shape, which is broadcast."""
    if np.broadcast_shapes(shape, pattern.shape) != pattern.shape:
        raise NotDifferentiable("a sparse matrix that carries a derivative cannot be broadcast")
    (rows, columns), (m, n) = pattern.coords, (1, 1, *shape)[-2:]
    return rows % m * n + columns % n


def without_zeros(pattern):
    """What `eliminate_zeros` makes of a pattern. The zeros stay, for their derivatives."""
    same = pattern.likeness == SAME
    return Pattern(pattern.matrix, SAME_BUT_ZEROS, pattern.format) if same else pattern


def is_stored(pattern, values):
    """Which of the entries SciPy would have."""
    return (values != 0) | (pattern.likeness == SAME)


def index_array(pattern, name):
    """An attribute such as `indices`, which the model cannot change."""
    view = np.asarray(getattr(pattern.matrix, name)).view()
    view.flags.writeable = False
    return view


def as_stored(pattern, values, message):
    """The pattern, once it is sure that SciPy would store just these values, in this order."""
    same = pattern.likeness == SAME or pattern.likeness == SAME_BUT_ZEROS and values.all()
    if not same or pattern.format not in ("csr", "csc", "coo"):
        raise NotDifferentiable(message)
    return pattern if pattern.likeness == SAME else Pattern(pattern.matrix)


def as_scipy(pattern, values):
    """The matrix that SciPy would have made, in memory of its own."""
    matrix = copy_of(pattern.filled(values))
    if pattern.likeness != SAME:
        matrix.eliminate_zeros()
    return matrix.asformat(pattern.format)
