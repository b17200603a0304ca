"""The graph of a straight-line function at no point in particular: nodes, but no numbers."""

from __future__ import annotations

from s2s.driver.ahead.generate import Target, prepare
from s2s.environment.observe import World
from s2s.errors import CompileError, refusal
from s2s.helpers import checks
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir.nodes import Function, Op, Value
from s2s.passes.differentiate.analysis import operands
from s2s.passes.pipeline import NotScalar
from s2s.teach.renaming import rename, result_name
from s2s.teach.steps import Node, Step
from s2s.teach.tape import Tape, step_for

_UNCHANGED = (checks.as_scalar, checks.as_numeric, syntax.narrow)


def symbolic_tape(target: Target, world: World) -> tuple[Tape, Function]:
    """A tape whose nodes have no values, for `s2s graph` without `--at`, and its program."""
    try:
        primal = prepare(target, "value_and_grad", world, False)[1]
    except NotScalar:
        primal = prepare(target, "vjp", world, False)[1]
    rename(primal, result_name(primal))
    tape, known = Tape(), dict[Value, Node]()
    for param in primal.body.params:
        if param.type.varied:
            known[param] = tape.add(Step(str(param.name), primal.span), None)
    tape.inputs = list(tape.nodes)
    returned = list(primal.body.yields)
    for op in primal.body.ops:
        if not any(value.type.varied for value in (*op.args, *op.results)):
            continue
        if any(op.function is function for function in _UNCHANGED):
            known[op.result] = known[op.args[0]]
        elif op.function is syntax.make_tuple and op.results == returned:
            returned = op.args
        elif not op.prim or op.prim.derivative != kinds.DISCRETE:
            _add(tape, known, op, world)
    tape.outputs = [known.get(value) for value in returned]
    return tape, primal


def _add(tape: Tape, known: dict[Value, Node], op: Op, world: World) -> None:
    if op.prim and op.prim.derivative == kinds.OPAQUE and op.refusal:
        raise CompileError(op.refusal)
    for which, result in enumerate(op.results):
        step = step_for(op, which, world)
        if step is None and not result.type.varied and op.prim and not op.prim.writes:
            continue
        if step is None:
            cause = "the graph here depends on the values of the arguments"
            raise refusal(op.span, cause, "Give a point with --at, such as `--at 3,5`.")
        wanted = [k for k in operands(op) if op.args[k] in known]
        positions = [(k, 0) for k in wanted]
        known[result] = tape.add(step, None, (), [known[op.args[k]] for k in wanted], positions)
