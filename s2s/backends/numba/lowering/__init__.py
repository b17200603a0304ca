"""Lowers operations of the IR to loops, one at a time. `optimise` then joins the loops up."""

from s2s.backends.numba.lowering import (  # noqa: F401
    arithmetic,
    branches,
    calls,
    counting,
    creation,
    diagonals,
    directions,
    distributions,
    draws,
    indexing,
    iteration,
    linalg,
    overlap,
    predicates,
    products,
    rearranging,
    reductions,
    repetition,
    sequences,
    shapes,
    signals,
    sorting,
    special,
    statistics,
    tapes,
    tensors,
)
from s2s.backends.numba.lowering.context import Context
from s2s.backends.numba.lowering.core import Lowering, has_lowering

__all__ = ["Context", "Lowering", "has_lowering"]
