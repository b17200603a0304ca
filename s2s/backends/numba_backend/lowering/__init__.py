"""Lowers operations of the IR to loops, one at a time. `optimise` then joins the loops up."""

from s2s.backends.numba_backend.lowering import (  # noqa: F401
    arithmetic,
    control,
    creation,
    indexing,
    linalg,
    products,
    rearranging,
    reductions,
    shapes,
    signals,
    statistics,
    tapes,
    tensors,
)
from s2s.backends.numba_backend.lowering.core import Context, Lowering, has_lowering

__all__ = ["Context", "Lowering", "has_lowering"]
