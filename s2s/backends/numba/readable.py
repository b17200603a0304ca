"""Gives a generated file a NumPy version that is written to be read, to lead the module.

Compiled code falls back on the operations that it was made from, which are shaped for kernels.
Where that fallback is the whole derivative, the NumPy back end's own can take its place.
"""

from __future__ import annotations

from dataclasses import replace

from s2s.ir.nodes import Function, Op, walk
from s2s.ir.opcodes import Opcode
from s2s.passes.pipeline import Pipeline


def whole_fallback(pipeline: Pipeline, entry: Function) -> Op | None:
    """The call of the NumPy version, if the entry only tries kernels and then makes that call."""
    ops = [op for op in entry.body.ops if op.code is not Opcode.SECTION]
    simple = [op.code for op in ops] == [Opcode.TRY, Opcode.APPLY, Opcode.IF]
    if not (simple and pipeline.model and pipeline.optimise and pipeline.request.kind != "vjp"):
        return None
    calls = [op for op in walk(ops[-1].regions[0]) if op.code is Opcode.INVOKE]
    return calls[0] if len(calls) == 1 and calls[0].callee.name == f"{entry.name}_numpy" else None


def for_numpy(pipeline: Pipeline) -> tuple[Pipeline, Function]:
    """The same derivative, as it is made for the NumPy back end."""
    assert pipeline.model is not None
    callee, params, span, _ = pipeline.model
    request = replace(pipeline.request, for_reading=True)
    own = replace(pipeline, request=request, for_kernels=False, observers=[])
    return own, own.differentiate(own.specialise(callee, params, span))


def fall_back_on(readable: Function, call: Op, entry: Function) -> Function:
    """Make the call one of the readable derivative. Returns the function that it then calls."""
    slow = call.callee
    slow.body, call.args = readable.body, list(entry.body.params)
    slow.doc = f"{entry.name}, in NumPy. It runs whenever the compiled code gives up."
    return slow
