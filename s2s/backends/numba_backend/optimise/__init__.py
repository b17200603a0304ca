"""Turns one loop for each operation into few loops, with few arrays between them."""

from __future__ import annotations

from s2s.backends.numba_backend.loops import Kernel
from s2s.backends.numba_backend.optimise.blocking import block_long_rows
from s2s.backends.numba_backend.optimise.carry import carry_overlaps
from s2s.backends.numba_backend.optimise.coalesce import coalesce_copies
from s2s.backends.numba_backend.optimise.contract import contract_arrays
from s2s.backends.numba_backend.optimise.dead_stores import remove_dead_stores
from s2s.backends.numba_backend.optimise.fills import fill_only_borders, merge_sums
from s2s.backends.numba_backend.optimise.fuse import fuse_loops
from s2s.backends.numba_backend.optimise.inline import inline_values
from s2s.backends.numba_backend.optimise.share import share_subexpressions
from s2s.backends.numba_backend.optimise.stencil import gather_stencils

PASSES = (
    remove_dead_stores,
    merge_sums,
    inline_values,
    coalesce_copies,
    gather_stencils,
    block_long_rows,
    fuse_loops,
    contract_arrays,
    share_subexpressions,
    carry_overlaps,
    fill_only_borders,
    inline_values,
    remove_dead_stores,
)


def optimise(kernel: Kernel) -> None:
    for run in PASSES:
        run(kernel.body)
