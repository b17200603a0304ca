"""The default back end: plain Python and NumPy, written to be read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from s2s.emit.freeing import FreeingWriter
from s2s.emit.module import Module, write_module
from s2s.emit.statements import FunctionWriter
from s2s.ir.nodes import Function, functions
from s2s.passes.optimise.dead_code import remove_dead_code
from s2s.passes.optimise.numpy_idioms import use_numpy_idioms
from s2s.passes.optimise.share_factorizations import share_factorizations
from s2s.passes.pipeline import Pipeline
from s2s.passes.polish.algebra import tidy_algebra
from s2s.passes.polish.halves import bundle_saved_values, drop_idle_marks, write_halves
from s2s.passes.polish.idle_loops import skip_idle_loops
from s2s.passes.polish.loop_ends import drop_loop_flags, name_result
from s2s.passes.polish.order import join_steps
from s2s.passes.polish.repeats import repeat_cheap_values
from s2s.passes.polish.shape_sources import choose_shape_sources
from s2s.passes.polish.short_helpers import shorter_helpers, widen_products
from s2s.passes.polish.tape_loops import loop_over_tapes
from s2s.passes.polish.textbook import use_textbook_forms


def _reshape_steps(entry: Function, for_reading: bool, short: bool) -> None:
    """The passes that come before values are saved, and so change what is."""
    for function in functions(entry):
        if short:
            widen_products(function)
        for run in (choose_shape_sources, tidy_algebra):
            run(function, for_reading)
            remove_dead_code(function, may_be_tried=function is not entry)
        join_steps(function)


def polished(pipeline: Pipeline, derivative: Function, short: bool = False) -> Function:
    """The derivative, ready to be written. `short` says that the module has the short helpers."""
    for_reading = pipeline.world.standalone
    drop_idle_marks(derivative)
    if pipeline.optimise:
        _reshape_steps(derivative, for_reading, short)
    bundle_saved_values(derivative)
    first = [drop_loop_flags, name_result, use_textbook_forms] if for_reading else []
    # A file may be differentiated again, and a route for symmetric matrices would mislead that.
    last = repeat_cheap_values if for_reading else share_factorizations
    pipeline.finish(derivative, loop_over_tapes, skip_idle_loops, *first, use_numpy_idioms, last)
    write_halves(derivative)
    return derivative


def write(derivatives: Sequence[tuple[Pipeline, Function]], origin: str, default: Any) -> Module:
    pipeline = derivatives[0][0]
    shorter = shorter_helpers([f for _, f in derivatives]) if pipeline.world.standalone else {}
    entries = [polished(own, function, bool(shorter)) for own, function in derivatives]
    # A file is written to be read, and there `del` would be clutter.
    writer = (
        FreeingWriter if pipeline.optimise and not pipeline.world.standalone else FunctionWriter
    )
    return write_module(
        entries, pipeline.world, origin, default, not pipeline.optimise, writer, shorter
    )
