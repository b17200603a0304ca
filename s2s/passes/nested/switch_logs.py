"""Compiles a copy of an integrand that logs its switches, for `helpers/solvers_switches.py`.

    %1 = lt t, onset        ->      %1 = lt t, onset
                                    call record, "model.py:7", False, %1, t - onset

Whether a switch makes the integrand jump shows only in its values: `table[int(t / p)]` jumps, and
linear interpolation with the same index does not. So that is decided when the derivative runs.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from s2s.errors import located
from s2s.helpers.checks import refuse
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import (
    Block,
    Builder,
    Const,
    Function,
    Op,
    Value,
    Var,
    blocks,
    constant,
    functions,
    operations,
)
from s2s.ir.opcodes import Opcode
from s2s.passes.nested.inner import Key, Start, fingerprint, specialise_inner
from s2s.passes.specialise.engine import Handlers, Specialiser
from s2s.passes.specialise.engine.arguments import accepts, split_arguments
from s2s.passes.specialise.engine.functions import inline, trial
from s2s.passes.user_rules import jumps
from s2s.passes.user_rules.jumps import Switch
from s2s.passes.user_rules.levels import as_active, bare
from s2s.prelude import matrices
from s2s.prelude.derivatives import Settings, is_readable
from s2s.rules.solvers import steps
from s2s.rules.solvers.edges import EDGES

HANDLERS = Handlers()


def _read(s: Specialiser, callback: Value, *args: Value) -> Function:
    return Function("callback", trial(s, lambda: s.call(steps.examined, callback, *args))[0])


@HANDLERS.function(steps.may_jump)
def _may_jump(s: Specialiser, callback: Value, time: Value, state: Value) -> Value:
    variables = [Var(type=s.complete(bare(time.type))), Var(type=as_active(s, state.type))]
    return Const(bool(jumps.moving_switches(_read(s, callback, *variables), variables)))


@HANDLERS.function(steps.has_decisions)
def _has_decisions(s: Specialiser, callback: Value, x: Value) -> Value:
    ops = operations(_read(s, callback, x)) if callback.type.varied else []
    return Const(any(any(jumps.decisions(op)) for op in ops))


@HANDLERS.function(steps.pushed)
def _pushed(s: Specialiser, function: Value, wrt: Value, seeds: Value, /, *args: Value) -> Value:
    if not constant(s.call(is_readable, function, wrt, *args)):
        return Const(None)
    both = s.call(matrices.pushed, function, s.call(syntax.make_tuple, *args), wrt, seeds)
    return s.call(operator.getitem, both, 1)


@HANDLERS.function(steps.is_examined)
def _is_examined(s: Specialiser) -> Value:
    return Const(any(frame.scope is steps.examined for frame in s.frame.callers()))


def _edge(code: Builder, switch: Switch) -> Value:
    """A smooth value that crosses a constant where the switch flips, or None."""
    op, movers = switch.op, switch.movers
    given = jumps.operands(op)
    numbers = all(x.type.only(ty.NUMERIC | ty.LIST | ty.TUPLE | ty.STRING) for x in given)
    known = None if switch.by_sign else EDGES.get(ty.Known(op.function))
    names = (None,) * len(given) if op.prim and op.prim.piece else op.keywords()
    if known and numbers and accepts(known, names) and not any(map(_holds_tuples, given)):
        positional, keywords = split_arguments(given, names)
        return code.call(known, *positional, **keywords)
    if len(movers) == 1 and movers[0].type.only(ty.NUMERIC):
        return code.call(np.real, movers[0])
    return Const(None)


def _holds_tuples(x: Value) -> bool:
    held = [*x.type.parts(), *(site.contents for site in x.type.sites if site.kind == ty.LIST)]
    return any(t.kinds & ~ty.NUMERIC for t in held)


def _logging(switch: Switch, log: Value) -> list[Op]:
    """The operations that write a switch to the log."""
    op, code = switch.op, Builder(span=switch.op.span)
    place = f"{Path(op.span.file).name}:{op.span.line}" if op.span else "the function"
    value = switch.value
    if op.prim is None:  # a branch
        value = code.call(bool, value)
    elif value is None and op.prim.piece:
        value = code.call(op.prim.piece, **jumps.piece_arguments(op))
    if value is None:
        cause = "what is integrated may jump in this call, whose code s2s cannot see in advance"
        code.call(refuse, located(op.span, cause, "Call the function by its own name."))
    else:
        code.call(syntax.call, log, place, switch.by_sign, value, _edge(code, switch))
    return code.block.ops


def _log_in_block(block: Block, log: Value, switches: dict[Op, list[Switch]]) -> None:
    ops: list[Op] = []
    signs = set()
    for op in block.ops:
        after: list[Op] = []
        for switch in switches.get(op, ()):
            if not switch.by_sign:
                (after if op.prim else ops).extend(_logging(switch, log))
            elif switch.value not in signs:
                signs.add(switch.value)
                ops += _logging(switch, log)
        if op.code is Opcode.INVOKE:
            op.args.append(log)
        ops += after if op.function is steps.show_switches else [op, *after]
    block.ops = ops


def _add_logging(entry: Function) -> None:
    """`entry` takes (callback, t, y, p). It and the functions that it calls gain a parameter."""
    variables = entry.body.params[1:3]
    switches = defaultdict(list)
    for switch in jumps.moving_switches(entry, variables):
        switches[switch.op].append(switch)
    for function in functions(entry):
        function.body.params.append(own := Var("record", ty.ANY))
        for block in list(blocks(function.body)):
            _log_in_block(block, own, switches)


def _call_logged(
    start: Start, s: Specialiser, callback: Value, record: Value, *args: Value
) -> Value:
    types: dict[Key, ty.Type] = {k: arg.type for k, arg in enumerate(args)}
    key = s.key(), *(fingerprint(t, {}) for t in (callback.type, *types.values()))
    if key not in s.facts.nested:
        labels: dict[Key, str] = dict(enumerate("typ"))
        _, entry = specialise_inner(start, s, Settings("vjp", (1, 2)), callback.type, types, labels)
        _add_logging(entry)
        s.facts.nested[key] = entry
    # It is the model's own arithmetic, which may not be rearranged as a rule's may.
    with s.entering(replace(s.frame, rule=False)):
        return inline(s, s.facts.nested[key], None, [callback, *args, record])


def compiling_handlers(start: Start) -> Handlers:
    """`start` gives a pipeline in which to specialise the integrand by itself."""
    table = Handlers()
    table.function(steps.call_logged)(partial(_call_logged, start))
    return table
