"""What one operation costs, in seconds, on a present-day processor.

The figures are fixed, so that the choice of back end is the same on every machine and in every run.
"""

from __future__ import annotations

import operator
from typing import NamedTuple

import numpy as np

from s2s.helpers.adjoints import scatter_add
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Op, Value
from s2s.ir.primitive import DISCRETE, ELEMENTWISE, MEMORY, MULTILINEAR, STRUCTURAL
from s2s.passes.analysis.work.formulas import Factors
from s2s.passes.analysis.work.sizes import Sizes, largest

# The interpreter's time for one operation.
ON_NUMBERS, ON_NUMPY_NUMBERS, ON_A_VIEW, ON_ARRAYS = 2.5e-8, 6e-8, 1.2e-7, 7e-7
# For each element of an array: arithmetic, a function such as `exp`, and a routine such as a sort.
ARITHMETIC, ELEMENTARY, ROUTINE = 5e-10, 3e-9, 1.5e-8
SCATTERED = 3e-9  # an element that an array of indices picks
# For each product of two elements, in BLAS: among matrices, and where memory sets the pace.
MATRIX_PRODUCT, VECTOR_PRODUCT = 2e-11, 2e-10
UNKNOWN_CALL = 2e-6
KERNEL_CALL = 1e-6

# What is left, in machine code, of the interpreter's time and of the time for elements.
INTERPRETER_LEFT, ELEMENTS_LEFT = 0.02, 0.4
# Importing Numba and compiling, and what each operation adds to that.
COMPILING, COMPILING_ON_NUMBERS = 0.7, 0.0006
# On arrays: for the loop over each axis, for a function such as `exp`, and for a library's routine.
COMPILING_AXIS, COMPILING_ELEMENTARY, COMPILING_ROUTINE = 0.009, 0.12, 0.03

_BY_ELEMENT = (syntax.read, syntax.write, syntax.write_add, syntax.accumulate_at, scatter_add)
_CHEAP = (np.where, np.maximum, np.minimum, np.abs, np.square, np.sign, np.negative, syntax.scale)
_ROUTINES = (np.sort, np.argsort, np.partition, np.unique, np.median, np.quantile, np.percentile)


class Price(NamedTuple):
    """Each part but the first is a product of factors."""

    interpreter: float
    elements: Factors = (0.0,)  # passes over arrays, which machine code fuses
    library: Factors = (0.0,)  # time in BLAS, LAPACK and the like, which stays as it is


def _has_index_array(op: Op) -> bool:
    if not op.applies(*_BY_ELEMENT):
        return False
    indices = op.args[2:] if op.applies(syntax.accumulate_at, scatter_add) else op.args[1:2]
    parts = [part for index in indices for part in index.type.items or [index.type]]
    return any(part.only(ty.ARRAY) for part in parts)


def _contents(op: Op) -> list[Value]:
    """The arrays that the operation goes through, element by element."""
    assert op.prim
    values: list[Value] = [arg for k, arg in enumerate(op.args) if k not in op.prim.like]
    if op.applies(*_BY_ELEMENT) or op.prim.derivative == MEMORY:
        values = values[1:]  # only a part of the first is touched
    elif op.prim.derivative == STRUCTURAL or op.applies(len, np.shape, np.size, np.ndim):
        return []
    gathers = op.applies(syntax.read) and _has_index_array(op)
    if op.prim.view and not op.prim.writes and not gathers and op.prim.derivative != ELEMENTWISE:
        return []
    if gathers or not op.applies(*_BY_ELEMENT):
        values += op.results
    return [value for value in values if value.type.only(ty.NUMERIC) and value.type.rank != 0]


def compiling(op: Op, cost: Price) -> float:
    """What an operation of this price adds to the time for compiling."""
    if cost.interpreter < ON_ARRAYS:
        return COMPILING_ON_NUMBERS * bool(cost.interpreter)
    loops = max((value.type.rank or 1 for value in (*op.args, *op.results)), default=1)
    elementary = COMPILING_ELEMENTARY * (cost.elements[0] == ELEMENTARY)
    return COMPILING_AXIS * loops + elementary + COMPILING_ROUTINE * bool(cost.library[0])


def price(op: Op, sizes: Sizes) -> Price:
    """The cost of an operation that has no regions."""
    if op.prim is None or op.applies(syntax.make_tuple, syntax.alike, syntax.narrow):
        return Price(0.0)
    if op.prim.unseen:
        return Price(ON_NUMPY_NUMBERS, library=(UNKNOWN_CALL,))
    extents = [sizes[value].extent for value in _contents(op)]
    if not extents:
        if any(result.type.only(ty.ARRAY) for result in op.results) and op.prim.view:
            return Price(ON_A_VIEW)
        numpy = any(value.type.kinds & (ty.SCALAR | ty.ARRAY) for value in op.args)
        return Price(ON_NUMPY_NUMBERS if numpy else ON_NUMBERS)
    extent, formulas = largest(extents), sizes.formulas
    home = str(getattr(op.function, "__module__", ""))
    if op.prim.derivative == MULTILINEAR and len(extents) > 1:
        # (m, k) by (k, n) gives (m, n), and takes mkn products: the root of the three sizes.
        if min(map(len, extents)) < 2 or len(extents) < 3:
            # The two sweeps can share one pass over the matrix.
            return Price(ON_ARRAYS, (VECTOR_PRODUCT / 2, *extent), (VECTOR_PRODUCT / 2, *extent))
        root = formulas.let("abs({}) ** 0.5", formulas.product(sum(extents, ())))
        return Price(ON_ARRAYS, library=(MATRIX_PRODUCT, root))
    if "linalg" in home and len(extent) > 1 and not op.applies(np.linalg.norm):
        iterative = op.prim.name.startswith(("eig", "svd", "pinv", "lstsq", "expm", "sqrtm"))
        each = MATRIX_PRODUCT * (10 if iterative else 1)
        return Price(4 * ON_ARRAYS, library=(each, *extent, extent[-1]))
    if op.prim.derivative == ELEMENTWISE:
        cheap = home in (operator.add.__module__, syntax.__name__) or op.applies(*_CHEAP)
        return Price(ON_ARRAYS, (ARITHMETIC if cheap else ELEMENTARY, *extent))
    if home.startswith(("scipy", "numpy.fft")) or op.prim.effect or op.applies(*_ROUTINES):
        return Price(2 * ON_ARRAYS, library=(ROUTINE, *extent))
    if _has_index_array(op):
        return Price(2 * ON_ARRAYS, (SCATTERED, *extent))
    calls = 1 if op.prim.derivative in (DISCRETE, MEMORY) else 2  # NumPy wraps the rest in Python
    return Price(calls * ON_ARRAYS, (ARITHMETIC, *extent))
