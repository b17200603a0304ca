"""The default back end: plain Python and NumPy, written to be read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from s2s.emit.freeing import FreeingWriter
from s2s.emit.module import Module, write_module
from s2s.emit.statements import FunctionWriter
from s2s.ir.nodes import Function
from s2s.passes.optimise.numpy_idioms import use_numpy_idioms
from s2s.passes.optimise.share_factorizations import share_factorizations
from s2s.passes.pipeline import Pipeline


def write(derivatives: Sequence[tuple[Pipeline, Function]], origin: str, default: Any) -> Module:
    pipeline = derivatives[0][0]
    # A file may be differentiated again, and a route for symmetric matrices would mislead that.
    tuning = [use_numpy_idioms, *[share_factorizations] * (not pipeline.world.standalone)]
    entries = [own.finish(function, *tuning) for own, function in derivatives]
    # A file is written to be read, and there `del` would be clutter.
    writer = (
        FreeingWriter if pipeline.optimise and not pipeline.world.standalone else FunctionWriter
    )
    return write_module(entries, pipeline.world, origin, default, not pipeline.optimise, writer)
