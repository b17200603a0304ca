"""Compiles a shallow recursion, by writing out its first levels.

A kernel cannot call itself. So the model is read again, with each function inlined in itself a few
times and an error in place of the next call. If that error is met, the NumPy version, which
recurses as the model does, takes the call. Later calls then keep the recursion in Python.
"""

from __future__ import annotations

from dataclasses import replace

from s2s.backends.numba.driver import apply
from s2s.backends.numba.restart import Variant
from s2s.backends.numba.side_effects import SideEffects
from s2s.errors import CompileError
from s2s.helpers.kernel_guesses import when_guess_fails
from s2s.ir.nodes import Function, Op, functions, operations, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DISCRETE, Primitive
from s2s.passes.pipeline import Pipeline

TOO_DEEP = "the depth of a recursion"  # the label of the guess


def _recurses(entry: Function) -> bool:
    calls = (
        (function, op.callee)
        for function in functions(entry)
        for op in walk(function.body)
        if op.code is Opcode.INVOKE
    )
    return any(caller in functions(callee) for caller, callee in calls)


def written_out(pipeline: Pipeline) -> Variant | None:
    """The derivative with its recursion written out, if it has one and may be run twice."""
    if not pipeline.model or pipeline.world.standalone or TOO_DEEP in dict(pipeline.request.seen):
        return None
    callee, params, span, primal = pipeline.model
    if not _recurses(primal):
        return None
    own = replace(pipeline, shallow=True, observers=[])
    try:
        flat = own.specialise(callee, params, span, pipeline.stale)
        # The model's own handlers must not see the error, and nor must a solver that calls it.
        if any(op.code in (Opcode.TRY, Opcode.WITH) for op in operations(flat)):
            return None
        derivative = own.differentiate(flat) if functions(flat) == [flat] else None
    except CompileError:
        return None
    if derivative is None or SideEffects(derivative.body).effects:
        return None
    learn: list[Op] = []  # it comes last, so that the model's own errors are not blamed on depth
    apply(learn, when_guess_fails, TOO_DEEP, None)
    learn[0].prim = Primitive(when_guess_fails, DISCRETE, effect=True)
    return Variant(own, derivative, learn)
