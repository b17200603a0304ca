"""How the stand-in for a sparse matrix is stored, converted, indexed and written to."""

from __future__ import annotations

import numpy as np

from s2s.helpers import sparse_edits as edits
from s2s.helpers import sparse_patterns as patterns
from s2s.helpers.sparse_objects import SparseValues
from s2s.helpers.sparse_values import move, select
from s2s.rules.registry import provably, unsupported
from s2s.rules.scipy.sparse.dense import SparseVector, as_matrix, plain
from s2s.rules.solvers.steps import at_call
from s2s.rules.stand_ins import StandIn, has_changes, is_sparse, made, note_change, typed_field

_HIDDEN = (
    "`{}` of this matrix depends on what SciPy stores: it leaves out entries that are zero, and "
    "those have derivatives. Only the CSR, CSC and COO formats have one; try `multiply` or `sum`"
)


def new_matrix(cls, pattern, values, is_matrix, known_format=None):
    """`is_matrix` and `known_format` are what the compiler knows, or else None."""
    found = made(cls, values)
    found.pattern, found.edits, found.source = pattern, None, None
    found.is_matrix = typed_field(pattern, "is_matrix", True) if is_matrix is None else is_matrix
    found.known_format = known_format
    return found


def _is_integer(index):
    return isinstance(index, (int, np.integer))


def _is_pair(key):
    return isinstance(key, tuple) and len(key) == 2


def _is_element(key):
    if not provably(_is_pair(key)):
        return False
    known = provably(not _is_integer(key[1]))
    return not known and _is_integer(key[0]) and _is_integer(key[1])


def _is_vector(index):
    return provably(isinstance(index, (list, range)) or np.ndim(index) == 1)


def _converter(format):
    def convert(self, copy=False):
        return self.asformat(format, copy or format == "coo" and not self._has_format("coo"))

    return convert


class Stored(StandIn):
    """The entries are `values`, at the places in `pattern`, unless one of two fields is set.

    While the model writes elements, `edits` tells where each is among the values, which have room
    to spare. A DIA or BSR matrix shares the model's array, so `source` has that and its moves.
    """

    proxy, base = SparseValues, object

    def like(self, pattern, values, known_format=None):
        return new_matrix(type(self), pattern, values, self.is_matrix, known_format)

    def entries(self):
        """The pattern and the values."""
        if self.source is not None:
            return self.pattern, select(np.ravel(self.source[0]), self.source[1])
        if self.edits is not None:
            self.pattern, order = edits.edited(self.edits)
            if len(order) < len(self.values) or np.any(order[1:] < order[:-1]):
                self.values = self.values[order]
            self.edits = None
        return self.pattern, self.values

    def distinct_entries(self):
        """The same without duplicates. SciPy sums those in place, wherever it needs to."""
        if has_changes():
            self.sum_duplicates()
            return self.entries()
        pattern, moves = patterns.canonical(self.pattern)
        return pattern, move(self.entries()[1], moves)

    def own_entries(self):
        """Get ready to change the entries."""
        note_change()
        self.pattern, self.values = self.entries()
        self.source = None

    def sum_duplicates(self):
        if has_changes() and self.source is None:
            self._sum_duplicates(*self.entries())

    def _sum_duplicates(self, pattern, values):
        self.pattern, moves = patterns.canonical(pattern)
        if self.pattern is not pattern:
            self.values = move(values, moves)

    def sort_indices(self):
        self.sum_duplicates()

    def eliminate_zeros(self):
        self.own_entries()
        self.pattern = patterns.without_zeros(self.pattern)

    def prune(self):
        pass

    def check_format(self, full_check=True):
        pass

    # Attributes

    @property
    def shape(self):
        return typed_field(self.pattern, "shape", (0, 0))

    @property
    def ndim(self):
        return 2

    @property
    def dtype(self):
        return self.values.dtype

    @property
    def format(self):
        return typed_field(self.pattern, "format", "")

    def _as_stored(self, name):
        self.own_entries()
        self.pattern = patterns.as_stored(self.pattern, self.values, at_call(_HIDDEN, name))
        return self.pattern

    @property
    def data(self):
        self._as_stored("data")
        return self.values

    @data.setter
    def data(self, values):
        self._as_stored("data")
        if len(values) != len(self.values):
            unsupported("the number of entries changes", "Build a new matrix.")
        self.values = np.asarray(values)

    @property
    def indices(self):
        return patterns.index_array(self._as_stored("indices"), "indices")

    @property
    def indptr(self):
        return patterns.index_array(self._as_stored("indptr"), "indptr")

    @property
    def row(self):
        return patterns.index_array(self._as_stored("row"), "row")

    @property
    def col(self):
        return patterns.index_array(self._as_stored("col"), "col")

    @property
    def rows(self):
        unsupported(
            "the lists of a LIL matrix have no derivative", "Write `A[i, :] = 0` or `A[i, j] = x`."
        )

    @property
    def coords(self):
        return self.row, self.col

    # Conversions

    def _has_format(self, format):
        known = self.known_format
        return known == format if provably(known is not None) else self.format == format

    def converted(self, format, is_matrix):
        """A copy, in a format and a class."""
        old, values = self.entries()
        pattern, moves = patterns.converted(old, format, is_matrix)
        is_matrix = self.is_matrix if is_matrix is None else is_matrix
        return new_matrix(type(self), pattern, move(values, moves), is_matrix, format)

    def asformat(self, format, copy=False):
        if format is None or provably(self.known_format == format):
            return self.copy() if copy else self
        if has_changes() and not copy and self._has_format(format):
            return self
        return self.converted(format, None)

    tocsr, tocsc, tolil = _converter("csr"), _converter("csc"), _converter("lil")
    tocoo, todok, todia, tobsr = map(_converter, ("coo", "dok", "dia", "bsr"))

    def copy(self):
        pattern, values = self.entries()
        return self.like(pattern, np.copy(values), self.known_format)

    def astype(self, dtype, casting="unsafe", copy=True):
        if not copy and self.dtype == dtype:
            return self
        pattern, values = self.entries()
        return self.like(pattern, values.astype(dtype), self.known_format)

    def toarray(self, order=None):
        pattern, values = self.entries()
        found = np.reshape(move(values, patterns.to_dense(pattern)), self.shape)
        return np.array(found, order="F") if order == "F" else found

    def todense(self):
        return self.dense_result(self.toarray())

    def dense_result(self, array):
        return as_matrix(array) if self.is_matrix else array

    def transpose(self, axes=None, copy=False):
        old, values = self.entries()
        pattern, moves = patterns.transposed(old)
        listed = provably(self.known_format in ("coo", "lil", "dok"))
        shares = has_changes() and not copy and self.format in ("csr", "csc", "coo")
        values = values if shares else move(values, moves)
        return self.like(pattern, values, self.known_format if listed else None)

    T = property(transpose)

    def moved_by(self, name, *args, **options):
        """The result of a method that only moves entries."""
        old, values = self.entries()
        pattern, moves = patterns.by_method(old, name, *args, **options)
        return self.like(pattern, select(values, moves))

    def reshape(self, *shape, order="C"):
        return self.moved_by("reshape", *shape, order=order)

    def getrow(self, i):
        return self.moved_by("getrow", i)

    def getcol(self, j):
        return self.moved_by("getcol", j)

    # Elements

    def _begin_edits(self):
        if self.edits is None:
            note_change()
            if self.source is not None:
                self.values, self.source = self.entries()[1], None
            if not provably(self.known_format in ("lil", "dok")):
                self._sum_duplicates(self.pattern, self.values)
            self.edits = edits.Edits(self.pattern)

    def __getitem__(self, key):
        is_pair = provably(_is_pair(key))
        if not provably(self.edits is None) or provably(self.known_format in ("lil", "dok")):
            self._begin_edits()
            if _is_element(key):
                slot = edits.entry_at(self.edits, key[0], key[1])
                return self.values[slot] if slot >= 0 else 0.0
        elif _is_element(key):
            return np.sum(self.values[edits.entries_at(self.pattern, key[0], key[1])])
        is_line = provably(_is_integer(key))
        if is_pair and _is_vector(key[0]) and _is_vector(key[1]):
            if not provably(self.known_format in ("lil", "dok")):
                pattern, values = self.entries()
                return self.dense_result(select(values, edits.elements_at(pattern, key)))
            is_line = True
        elif is_pair:
            is_line = provably(_is_integer(key[0])) or provably(_is_integer(key[1]))
        if is_line and not self.is_matrix:
            return made(SparseVector, np.ravel(self._block(key, True).toarray()))
        return self._block(key, False)

    def _block(self, key, is_vector):
        if provably(self.edits is None):
            pattern, moves = edits.block(self.pattern, key, is_vector)
            return self.like(pattern, select(self.values, moves), self.known_format)
        pattern, positions = edits.edited_block(self.edits, key, is_vector)
        return self.like(pattern, self.values[positions], self.known_format)

    def __setitem__(self, key, value):
        self._begin_edits()
        value = plain(value)
        if provably(np.ndim(value) == 0) and not provably(value == 0) and _is_element(key):
            slot = edits.entry_at(self.edits, key[0], key[1], True)
            self._make_room()
            self.values[slot] = value
            return
        if provably(isinstance(value, Stored)):
            needed = value.like(value.entries()[0], np.ones(len(value.entries()[1]))).toarray() > 0
            value = value.toarray()
        else:
            value = value.toarray() if is_sparse(value) else value
            needed = patterns.may_be_nonzero(value)
        slots, sources = edits.entries_for(self.edits, key, needed)
        self._make_room()
        self.values[slots] = np.ravel(value)[sources]

    def _make_room(self):
        if room := edits.room_needed(self.edits, self.values):
            self.values = np.concatenate((self.values, np.zeros(room, self.values.dtype)))

    def setdiag(self, values, k=0):
        (m, n), row, column = self.shape, max(-int(k), 0), max(k, 0)
        count = min(m - row, n - column)
        if count <= 0:
            raise ValueError("k exceeds array dimensions")
        if np.ndim(values) > 0:
            count = min(count, len(values))
            values = np.asarray(values)[:count]
        self[np.arange(count) + row, np.arange(count) + column] = values
