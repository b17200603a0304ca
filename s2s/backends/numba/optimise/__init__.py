"""Turns one loop for each operation into few loops, with few arrays between them."""

from __future__ import annotations

from s2s.backends.numba.loops import Kernel
from s2s.backends.numba.optimise.blocking import block_long_rows
from s2s.backends.numba.optimise.carry import carry_overlaps
from s2s.backends.numba.optimise.coalesce import coalesce_copies
from s2s.backends.numba.optimise.contract import contract_arrays
from s2s.backends.numba.optimise.dead_stores import remove_dead_stores
from s2s.backends.numba.optimise.fills import fill_only_borders, merge_sums
from s2s.backends.numba.optimise.fuse import fuse_loops
from s2s.backends.numba.optimise.inline import inline_values
from s2s.backends.numba.optimise.operands import pass_operands_in_place
from s2s.backends.numba.optimise.place import place_parts
from s2s.backends.numba.optimise.share import share_subexpressions
from s2s.backends.numba.optimise.sink import sink_into_branches
from s2s.backends.numba.optimise.split import split_lives
from s2s.backends.numba.optimise.stencil import gather_stencils
from s2s.backends.numba.optimise.straight_trips import straighten_trips

PASSES = (
    split_lives,
    remove_dead_stores,
    merge_sums,
    inline_values,
    coalesce_copies,
    pass_operands_in_place,
    remove_dead_stores,
    gather_stencils,
    block_long_rows,
    fuse_loops,
    contract_arrays,
    share_subexpressions,
    carry_overlaps,
    fill_only_borders,
    inline_values,
    sink_into_branches,
    remove_dead_stores,
    place_parts,
    straighten_trips,
)


def optimise(kernel: Kernel) -> None:
    for run in PASSES:
        run(kernel.body)
