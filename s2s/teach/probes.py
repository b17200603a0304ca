"""Runs the generated derivative once, with a call of the recorder after each forward operation.

    a = sin x        ->     %1 = sin x
                            a = record 0, %1, x

One run thus gives both the tape and the compiler's own pullback, against which the tape is checked.
Whatever the function prints or draws happens once, with nothing to hide or to put back.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from s2s.emit.lines import Line
from s2s.errors import Span
from s2s.helpers.shadows import snapshot
from s2s.ir import primitive as kinds
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Const, Function, Op, Value, Var, constant, functions, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import Primitive
from s2s.passes.specialise import Inlined
from s2s.passes.user_rules.expansion import RuledCall
from s2s.teach.conditions import Conditions
from s2s.teach.control import Control
from s2s.teach.model import Model, load
from s2s.teach.notation import summary
from s2s.teach.recorder import renewed
from s2s.teach.renaming import is_temporary
from s2s.teach.scopes import CallSite
from s2s.teach.steps import Returned
from s2s.teach.tape import Tape, step_for
from s2s.teach.trees import leaves, mapped


def record(site: int, *args: object) -> object:
    """Stands for the recorder, in the text of the program."""
    raise NotImplementedError


_RECORD = Primitive(record, kinds.OPAQUE, view=True)
_NOTE = Primitive(record, kinds.OPAQUE, effect=True)  # an effect, or it would be dead code
_CALL = re.compile(r"\b(record\w*)\((\d+)(?:, )?")


def _passed(op: Op) -> list[Value]:
    """The arguments as the recorder gets them. A user's rules exist only in the compiler."""
    return [Const(None) if isinstance(constant(arg), RuledCall) else arg for arg in op.args]


def _is_written(values: list[Any]) -> bool:
    return any(site.written for value in values for site in value.type.reachable())


class Probes:
    """Puts calls of the recorder into the forward sweep of a derivative.

    Differentiation keeps the model's plain operations as they are. It copies branches and loops,
    and those are known by their span, since each operation of the model has its own.
    """

    def __init__(self, model: Model, control: Control) -> None:
        self.model, self.control, self.recorder = model, control, control.recorder
        self.handlers: list[Callable[..., Any]] = []
        self.conditions: dict[Op, Conditions] = {}  # for each of the model's operations
        for function in functions(model.primal):
            self.conditions |= dict.fromkeys(walk(function.body), Conditions(function.body))
        self.regions = {id(op.span): op for op in self.conditions if op.span and op.regions}
        self.calls: dict[int, list[Inlined]] = {}  # by the span of the first operation, inner first
        for call in model.calls:
            self.calls.setdefault(id(call.ops[0].span), []).append(call)

    def probe(self, handler: Callable[..., Any], *args: Value, result: Var | None = None) -> Op:
        """A call with a `result` runs only if that is used. Any other call always runs."""
        self.handlers.append(handler)
        site = Const(len(self.handlers) - 1)
        return Op(Opcode.APPLY, [site, *args], [result or Var()], prim=_RECORD if result else _NOTE)

    def insert(self, derivative: Function) -> None:
        unchanged = functions(self.model.primal)
        pending = [f.body for f in functions(derivative) if f not in unchanged]
        while pending:
            block = pending.pop()
            forward = (op for op in block.ops if op.code is not Opcode.PULLBACK)
            pending += [region for op in forward for region in op.regions]
            block.ops = self.with_probes(block.ops)
        body, primal = derivative.body, self.model.primal
        params = dict(zip(self.model.point, primal.body.params))
        inputs = [params[name] for name in self.model.request.wrt]
        start = next(k for k, op in enumerate(body.ops) if op.code is Opcode.SECTION)
        body.ops.insert(start + 1, self.probe(self.began, *inputs))
        body.ops.append(self.probe(self.ended, *primal.body.yields))

    def began(self, *arguments: Any) -> None:
        for name, argument in zip(self.model.request.wrt, arguments):
            for path, leaf in leaves(argument, name):
                self.recorder.input(path, self.model.primal.span, leaf)

    def ended(self, result: Any) -> None:
        self.recorder.tape.result = result
        self.recorder.tape.outputs = [self.recorder.node_of(leaf) for _, leaf in leaves(result)]

    def with_probes(self, ops: list[Op]) -> list[Op]:
        found: list[Op] = []
        last = {id(op.span): op for op in ops}
        leaving: dict[Op, list[Op]] = {}
        for op in ops:
            for call in reversed(self.calls.pop(id(op.span), [])):
                if end := last.get(id(call.ops[-1].span)):
                    found.append(entry := self.entry(call))
                    leaving.setdefault(end, []).insert(0, self.exit(entry))
            found += [*self.around(op), *leaving.pop(op, ())]
        return found

    def entry(self, call: Inlined) -> Op:
        passed = [k for k, arg in enumerate(call.args) if _is_shown(arg)]
        args = [call.args[k] for k in passed]
        names = [param.name or "_" for param in call.function.body.params]
        arrays = any(arg.type.kinds & ty.ARRAY for arg in args)
        site = CallSite(call.function.name, names, call.function.captured, passed, arrays)
        return self.probe(self.control.calls(site), *args, result=Var())

    def exit(self, entry: Op) -> Op:
        return self.probe(self.control.leave, entry.result)

    def around(self, op: Op) -> list[Op]:
        original = self.regions.get(id(op.span)) if op.regions else op
        if original not in self.conditions or original.code is not op.code:
            return [op]
        conditions = self.conditions[original]
        if op.is_loop:
            return self.around_loop(op)
        if op.code is Opcode.TRY:
            scope = self.probe(self.control.current, result=Var())
            op.regions[1].ops.insert(0, self.probe(self.control.unwind, scope.result))
            return [scope, op]
        if original in conditions.tests:
            return self.around_test(op, original, conditions)
        if op in conditions.comparisons:
            return [op, self.probe(self.control.comparisons(*conditions.comparisons[op]), *op.args)]
        if op.prim and op.prim.derivative == kinds.MEMORY and op.prim.writes:
            return self.around_write(op) if op.args[0].type.varied else [op]
        handlers = [self.handler(op, which) for which in range(len(op.results) * bool(op.prim))]
        return self.replacing(op, [handler and (handler, _passed(op)) for handler in handlers])

    def replacing(self, op: Op, calls: list[Any]) -> list[Op]:
        """The operation, with each result passed through its handler, if it has one."""
        results, probes = list(op.results), []
        for which, (result, call) in enumerate(zip(op.results, calls)):
            if call:
                results[which] = Var(type=result.type)
                probes.append(self.probe(call[0], results[which], *call[1], result=result))
        return [replace(op, results=results), *probes]

    def around_test(self, op: Op, original: Op, conditions: Conditions) -> list[Op]:
        note = self.probe(self.control.decisions(conditions.tests[original]), op.args[0])
        decision = self.probe(self.control.latest_decision, result=Var())
        choices = [conditions.choice(original, which) for which in range(len(original.results))]
        calls = [
            found and (partial(self.control.chosen, found[0]), [decision.result, *found[1]])
            for found in choices
        ]
        return [note, decision, *self.replacing(op, calls)]

    def around_write(self, op: Op) -> list[Op]:
        before = self.probe(self.recorder.writer(op), *op.args, result=Var())
        return [before, op, self.probe(operator.call, before.result)]

    def around_loop(self, op: Op) -> list[Op]:
        (body,) = op.regions
        item = body.params[0]
        named = op.code is Opcode.FOR and item.type.is_scalar and item.name not in (None, "_")
        enter = partial(self.control.enter_loop, op.span, str(item.name) if named else "")
        entry = self.probe(enter, result=Var())
        body.ops.insert(0, self.probe(self.control.trips(), entry.result, *[item] * named))
        return [entry, op, self.exit(entry)]

    def handler(self, op: Op, which: int) -> Callable[..., Any] | None:
        if op.function is snapshot and not op.result.type.varied:  # `stop_gradient`
            return lambda result, _: mapped(renewed, result)
        step = step_for(op, which, self.model.world)
        if step is None:
            return None
        step.within = self.conditions[op].within.get(op)
        return self.recorder.handler(step, _is_written([*op.args, *op.results]))


def _is_shown(arg: Value) -> bool:
    return arg is not UNBOUND and arg.type.only(ty.NUMERIC) and arg.type.is_real


class Run(NamedTuple):
    tape: Tape
    pullback: Callable[[Any], Any]
    imports: set[str]  # the modules from which the function read data


def trace(model: Model, control: Control) -> Run:
    probes = Probes(model, control)
    module = model.derivative("vjp", edit=probes.insert)
    variables = load(replace(module, lines=list(map(_dispatched, module.lines))))
    variables[module.linker.refer(record)] = probes.handlers
    _, pullback = model.call(variables[f"{model.request.name}_vjp"], _distinct_inputs(model))
    tape = control.tape
    if tape.outputs and not any(node and node.parents for node in tape.outputs):
        _add_result(tape, model.result_name, model.primal.span)
    end = tape.outputs[0] if len(tape.outputs) == 1 else None
    if end and end.parents and is_temporary(end.step.name, end.step.span):
        end.step = replace(end.step, name=model.result_name)  # a recursion leaves it a temporary
    return Run(tape, pullback, module.linker.imported_models)


def _dispatched(line: Line) -> Line:
    """Write `record(3, x)` as `record[3](x)`, which calls the handler with nothing between."""
    return line._replace(text=_CALL.sub(r"\1[\2](", line.text, 1)) if _is_probe(line.op) else line


def _is_probe(op: Op | None) -> bool:
    return op is not None and op.function is record


def _distinct_inputs(model: Model) -> dict[str, Any]:
    """The point, with an object of its own for each input.

    Where the function writes to an argument or a global, it matters which arrays share memory. So
    they are then passed as they are, and the derivative copies or refuses them as it always does.
    """
    values = [v for f in functions(model.primal) for op in walk(f.body) for v in op.results]
    outside = {site for value in values for site in value.type.reachable() if site.shared}
    outside.update(*(param.type.reachable() for param in model.primal.body.params))
    writes = any(site.written and site.kind == ty.ARRAY for site in outside)

    def distinct(leaf: Any) -> Any:
        return leaf.view() if writes and isinstance(leaf, np.ndarray) else renewed(leaf)

    return model.point | {name: mapped(distinct, model.point[name]) for name in model.request.wrt}


def _add_result(tape: Tape, name: str, span: Span | None) -> None:
    """Give the graph an end that is not one of its inputs."""
    source, value = tape.outputs[0], np.asarray(leaves(tape.result)[0][1], float)[()]
    if source:
        tape.outputs[0] = tape.add(Returned(name, span), value, (value,), [source], [(0, 0)])
    elif not any(tape.outputs):
        tape.outputs[0] = tape.add(Returned(name, span, text=summary(value)), value)
