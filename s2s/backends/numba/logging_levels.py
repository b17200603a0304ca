"""Asks a logger once, ahead of a loop, whether it would show what each trip logs.

for t in steps:                 logged = log.isEnabledFor(10)
  log.debug("%d", t)     ->     for t in steps:
                                  if logged: log.debug("%d", t)
"""

from __future__ import annotations

import logging
from dataclasses import replace

from s2s.backends.numba.motion import is_pure
from s2s.backends.numba.side_effects import SideEffects
from s2s.helpers.journal import is_logged
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Op, Value, Var, blocks, constant, definitions, uses, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import OPAQUE, Primitive
from s2s.passes.specialise.numpy.purity import home_of

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO}


def _called(op: Op) -> tuple[Value, str] | None:
    """The logger and the name of its method. None stands for the root logger."""
    if op.applies(syntax.call_method):
        cls = op.args[0].type.cls
        logs = isinstance(cls, type) and issubclass(cls, logging.Logger | logging.LoggerAdapter)
        return (op.args[0], constant(op.args[1])) if logs else None
    return (Const(None), op.prim.name) if op.prim and home_of(op.function) == "logging" else None


def _ask(op: Op, defs: dict[Value, Op], inside: set[Var]) -> list[Op]:
    """The operations that tell whether a call logs, if they can go ahead of the loop."""
    logger, method = _called(op) or (Const(None), "")
    made, ops = defs.get(logger), []
    standard = logger.type.cls is logging.Logger or op.applies(logging.debug, logging.info)
    if method not in _LEVELS or not standard or made and made.code is not Opcode.EXTERN:
        return []
    if logger in inside:
        return []
    if made:
        logger = Var(type=logger.type)
        ops.append(replace(made, results=[logger]))
    args, prim = [logger, Const(_LEVELS[method])], Primitive(is_logged, OPAQUE, effect=True)
    return [*ops, Op(Opcode.APPLY, args, [Var("logged", ty.BOOLEAN)], span=op.span, prim=prim)]


def _guard(block: Block, op: Op, logged: Var) -> None:
    """Put a call under an `if`, with the steps just before it that only build its message."""
    start = end = block.ops.index(op)
    later = set(uses(Block(ops=block.ops[end + 1 :], yields=block.yields)))
    while start and is_pure(step := block.ops[start - 1]) and later.isdisjoint(step.results):
        if step.result.type.kinds & ty.NUMERIC:
            break
        start -= 1
    then = Block(ops=block.ops[start : end + 1])
    block.ops[start : end + 1] = [Op(Opcode.IF, [logged], [], [then, Block()], op.span)]


def skip_disabled_logging(block: Block) -> None:
    for op in list(block.ops):
        if not op.is_loop:
            for region in op.regions:
                skip_disabled_logging(region)
            continue
        (body,), effects = op.regions, SideEffects(Block(ops=[op]))
        methods = {called[1] for inner in walk(body) if (called := _called(inner))}
        settled = methods <= {*_LEVELS, "warning", "error", "exception", "critical", "log"}
        if not settled or any(map(effects.is_unknown, effects.effects)):
            skip_disabled_logging(body)
            continue
        defs, read = definitions(body), set(uses(body))
        params = {param for inner in blocks(body) for param in inner.params}
        for inner in list(blocks(body)):
            for call in [call for call in inner.ops if call in effects.position]:
                if (asking := _ask(call, defs, params)) and call.result not in read:
                    at = block.ops.index(op)
                    block.ops[at:at] = asking
                    _guard(inner, call, asking[-1].result)
