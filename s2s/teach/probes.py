"""Runs the unoptimised program once, with a call of the recorder after each operation.

    a = sin x        ->     %1 = sin x
                            a = record 0, %1, x

The program is written and run like any generated code.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from s2s.environment.observe import World
from s2s.errors import Span
from s2s.helpers.shadows import snapshot
from s2s.ir import primitive as kinds
from s2s.ir.nodes import Block, Const, Op, Value, Var, blocks, constant, functions
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import Primitive
from s2s.passes.pipeline import respecialise
from s2s.passes.specialise import Options
from s2s.passes.user_rules.expansion import RuledCall
from s2s.teach.model import Model, load, module_for
from s2s.teach.notation import summary
from s2s.teach.recorder import Recorder, renewed
from s2s.teach.steps import Returned
from s2s.teach.tape import Tape, step_for
from s2s.teach.trees import leaves, mapped


def record(site: int, *args: object) -> object:
    """Stands for the recorder, in the text of the program."""
    raise NotImplementedError


def _passed(op: Op) -> list[Value]:
    """The arguments as the recorder gets them. A user's rules exist only in the compiler."""
    return [Const(None) if isinstance(constant(arg), RuledCall) else arg for arg in op.args]


def _is_if_statement(span: Span) -> bool:
    """Whether a branch is the user's `if` itself, and not a part of its condition."""
    return span.text[span.column - 1 :].startswith(("if ", "if(", "elif ", "elif("))


def _is_written(values: list[Any]) -> bool:
    return any(site.written for value in values for site in value.type.reachable())


_RECORD = Primitive(record, kinds.OPAQUE, view=True)
_NOTE = Primitive(record, kinds.OPAQUE, effect=True)  # an effect, or it would be dead code


class Probes:
    """Puts calls of the recorder into a program."""

    def __init__(self, recorder: Recorder, world: World) -> None:
        self.recorder, self.world = recorder, world
        self.handlers: list[Callable[..., Any]] = []

    def probe(self, handler: Callable[..., Any], *args: Value, result: Var | None = None) -> Op:
        self.handlers.append(handler)
        site = Const(len(self.handlers) - 1)
        return Op(Opcode.APPLY, [site, *args], [result or Var()], prim=_RECORD if result else _NOTE)

    def insert(self, body: Block) -> None:
        for block in reversed(list(blocks(body))):
            block.ops = [new for op in block.ops for new in self.around(op)]

    def around(self, op: Op) -> list[Op]:
        recorder = self.recorder
        if op.is_loop:
            return self.around_loop(op)
        if op.code is Opcode.IF and op.span and _is_if_statement(op.span):
            for region, taken in zip(op.regions, (True, False)):
                region.ops.insert(0, self.probe(partial(recorder.decided, op.span, taken)))
        if op.prim and op.prim.derivative == kinds.MEMORY and op.prim.writes:
            return self.around_write(op) if op.args[0].type.varied else [op]
        results, probes = list(op.results), []
        for which, result in enumerate(op.results):
            if handler := self.handler(op, which):
                results[which] = Var(type=result.type)
                probes.append(self.probe(handler, results[which], *_passed(op), result=result))
        return [replace(op, results=results), *probes]

    def around_write(self, op: Op) -> list[Op]:
        before = self.probe(self.recorder.writer(op), *op.args, result=Var())
        return [before, op, self.probe(operator.call, before.result)]

    def around_loop(self, op: Op) -> list[Op]:
        recorder, (body,) = self.recorder, op.regions
        entry = self.probe(partial(recorder.entered, op.span), result=Var())
        start = next((k + 1 for k, inner in enumerate(body.ops) if inner.code is Opcode.REQUIRE), 0)
        body.ops.insert(start, self.probe(recorder.tripped, entry.result))
        return [entry, op, self.probe(recorder.left, entry.result)]

    def handler(self, op: Op, which: int) -> Callable[..., Any] | None:
        if op.function is snapshot and not op.result.type.varied:  # `stop_gradient`
            return lambda result, _: mapped(renewed, result)
        step = step_for(op, which, self.world)
        return self.recorder.handler(step, _is_written([*op.args, *op.results])) if step else None


def with_own_generators(point: dict[str, Any]) -> dict[str, Any]:
    """The arguments, with copies of random generators, so that each run draws the same."""
    generators = np.random.Generator | np.random.RandomState
    return {k: copy.deepcopy(v) if isinstance(v, generators) else v for k, v in point.items()}


def trace(model: Model) -> Tape:
    """Run the model. Its program is changed, so generate any derivatives first."""
    recorder = Recorder()
    point = {name: mapped(renewed, value) for name, value in model.point.items()}
    probes = Probes(recorder, model.world)
    for function in functions(model.primal):
        probes.insert(function.body)
    program = respecialise(model.primal, model.world, Options(optimise=False))
    module, handlers = module_for(program, model.world), probes.handlers
    variables = load(module)
    variables[module.linker.refer(record)] = lambda site, *args: handlers[site](*args)
    for name in model.request.wrt:
        for path, leaf in leaves(point[name], name):
            recorder.input(path, model.primal.span, leaf)
    tape = recorder.tape
    tape.result = model.call(variables[program.name], point)
    tape.outputs = [recorder.node_of(leaf) for _, leaf in leaves(tape.result)]
    if tape.outputs and not any(node and node.parents for node in tape.outputs):
        _add_result(tape, model.primal.span)
    return tape


def _add_result(tape: Tape, span: Span | None) -> None:
    """Give the graph an end that is not one of its inputs."""
    source, value = tape.outputs[0], np.asarray(leaves(tape.result)[0][1], float)[()]
    if source:
        tape.outputs[0] = tape.add(Returned("result", span), value, (value,), [source], [(0, 0)])
    elif not any(tape.outputs):
        tape.outputs[0] = tape.add(Returned("result", span, text=summary(value)), value)
