"""The Numba back end: Python that calls compiled kernels, with the NumPy version behind it.

docs/numba.md describes the steps.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from s2s.backends.numba_backend import restart
from s2s.backends.numba_backend.driver import call_kernels, note
from s2s.backends.numba_backend.partition import Partition, Run
from s2s.emit.module import Module, write_module
from s2s.ir.nodes import Block, Function
from s2s.passes.dead_code import remove_dead_code
from s2s.pipeline import Pipeline


def _compiled(block: Block, name: str) -> Block | None:
    """The block with kernels in it, or None if no part of it is worth one."""
    restart.give_up_on_errors(block)
    partition = Partition(block)
    call_kernels(partition, block, f"{name}_kernel")
    remove_dead_code(Function(name, block))
    runs = any(isinstance(step, Run) for steps in partition.plan.values() for step in steps)
    return block if runs else None


def accelerate(function: Function) -> Function:
    body = function.body
    start = restart.last_trace(body)
    tail = Block(ops=body.ops[start:], yields=body.yields)
    copy = restart.private_copy(tail)
    fast = copy and _compiled(copy, function.name)
    if fast is None:
        body.ops.insert(0, note("Nothing here is compiled."))
        return function
    slow = restart.invocation(*restart.outlined(tail, f"{function.name}_numpy"))
    whole = restart.with_fallback(fast, slow)
    body.ops[start:], body.yields = whole.ops, whole.yields
    return function


def write(derivatives: Sequence[tuple[Pipeline, Function]], origin: str, default: Any) -> Module:
    entries = [accelerate(pipeline.finish(function)) for pipeline, function in derivatives]
    pipeline = derivatives[0][0]
    return write_module(entries, pipeline.world, origin, default, not pipeline.optimise)
