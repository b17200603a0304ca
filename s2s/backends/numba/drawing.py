"""Finds the random draws that kernels can make themselves.

Such a draw needs no journal. Its generator is put back as it was before the NumPy version starts
again, so all the draws from one generator must be of this kind, and no unknown code may draw too.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

from s2s.backends.numba.driver import apply
from s2s.backends.numba.lowering.draws import has_formula
from s2s.backends.numba.side_effects import RepeatableDraw, SideEffects, draw_in
from s2s.helpers import kernel_draws
from s2s.ir import syntax
from s2s.ir.nodes import Block, Const, Op, Value, Var, walk, walk_op
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import OPAQUE, Primitive
from s2s.passes.specialise.python.draws import GENERATOR


class Rewinding(NamedTuple):
    """The operations that note the states of generators, and those that restore them."""

    save: list[Op]
    restore: list[Op]


def _source(op: Op, effects: SideEffects) -> tuple[Any, Value | Op] | None:
    """If a draw's generator is fixed: a key for it, and itself or the read that gives it."""
    draw = draw_in(op)
    assert draw
    if isinstance(draw.source, Const):
        return draw.kind, Const(None) if draw.jitted else draw.source
    made = effects.defs.get(draw.source)
    if made is None:
        return draw.source, draw.source
    fixed = made.code is Opcode.EXTERN and not made.link.volatile
    return (made.link.place, made) if fixed else None


def _families(code: Block, effects: SideEffects) -> list[list[Op]]:
    """The sets of draws that may share a generator, and that are worth having in kernels."""
    found: dict[Any, list[Op]] = defaultdict(list)
    for op in effects.effects:
        if draw := draw_in(op):
            found[draw.jitted or draw.kind].append(op)
    looped = {inner for op in walk(code) if op.is_loop for inner in walk_op(op)}

    def suits(kind: Any, ops: list[Op]) -> bool:
        sources = [_source(op, effects) for op in ops]
        if None in sources or looped.isdisjoint(ops) or not all(map(has_formula, ops)):
            return False
        # A kernel works on a copy of a Twister's state, so two names for one would not do.
        apart = kind in (True, GENERATOR) or len({source[0] for source in sources if source}) == 1
        held = {site for op in ops for site in draw_in(op).source.type.sites}  # type: ignore[union-attr]
        others = (op for op in effects.position if op.prim and op not in ops)
        return apart and not any(arg.type.reachable() & held for op in others for arg in op.args)

    return [ops for kind, ops in found.items() if suits(kind, ops)]


def make_draws_repeatable(code: Block) -> Rewinding:
    """Mark the draws that kernels can make. It changes the operations in place."""
    effects, rewinding = SideEffects(code), Rewinding([], [])
    later = any(op.code is Opcode.PULLBACK for op in walk(code))
    if later or any(map(effects.is_unknown, effects.effects)):
        return rewinding
    before = {op: op.prim for ops in _families(code, effects) for op in ops}
    for op in before:
        op.prim = RepeatableDraw(op.function, OPAQUE, effect=True)
    if before and not SideEffects(code).once_only()[0].isdisjoint(before):
        for op, prim in before.items():
            op.prim = prim
        return rewinding
    for source in dict(filter(None, (_source(op, effects) for op in before))).values():
        if isinstance(source, Op):
            rewinding.save.append(replace(source, results=[Var()]))
            source = rewinding.save[-1].result
        rewind = Var("rewind", keep=True)
        apply(rewinding.save, kernel_draws.rewinder, source, result=rewind)
        prim = Primitive(syntax.call, OPAQUE, effect=True)
        rewinding.restore.append(Op(Opcode.APPLY, [rewind], [Var()], prim=prim))
    return rewinding
