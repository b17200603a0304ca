"""Keeps a discarded NaN out of a rule that mixes entries, such as a matrix product.

    y = X @ w                 if hides_nans(dy, y):
    return y[ok]        ->        dw = dy @ made_finite(X)
                              else:
                                  dw = dy @ X

If every used entry of y is finite, then none of them depends on a NaN in X, and any finite number
can stand in for it. A product cannot make a finite number of inf either. Other functions can, so
they are run again to see that the stand-ins change no used entry.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from s2s.helpers.singular import hides_nans, made_finite, same_where_used
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Op, Value
from s2s.ir.opcodes import Opcode
from s2s.passes.analysis.graphs import reached
from s2s.passes.differentiate.analysis import operands
from s2s.passes.differentiate.sweep import Sweep
from s2s.rules.inference import is_basic_index
from s2s.rules.registry import lookup

# They select, but a NaN in what they drop still reaches the result.
_PASS_NAN_ON = (np.maximum, np.minimum, np.max, np.min, np.amax, np.amin)
Pull = Callable[[Sequence[Value], Sequence[Value]], dict[int, Value]]


def _masks(op: Op) -> bool:
    if op.applies(syntax.read, syntax.write):
        return not is_basic_index(op.args[1].type)
    return bool(op.prim and op.prim.selects) and not op.applies(*_PASS_NAN_ON)


def _may_hold_nan(value: Value) -> bool:
    t = value.type
    return t.only(ty.NUMERIC) and bool(t.numbers & ~ty.WHOLE) and t.known is None


class DiscardedNaNs:
    def __init__(self, code: Sweep) -> None:
        self.code, self.analysis = code, code.analysis
        self.once = False  # the rule is written once, after the arguments have been chosen

    @cached_property
    def screened(self) -> set[Value]:
        """The values of which the function may go on to discard a NaN."""
        function, ops = self.code.function, self.analysis.start
        roots = [] if function.signature else list(function.body.yields)
        for op in ops:
            if _masks(op) or (op.function is syntax.read and not op.args[0].type.shadowed):
                roots += [op.args[k] for k in operands(op)]
            elif op.code is Opcode.IF and self.code.guards.screens(op.args[0]):
                return set(self.analysis.useful)
        found = reached(roots, self.analysis.flows)
        if any(value.type.shadowed for value in found):
            found |= reached(self.analysis.stored, self.analysis.flows)
        return found

    def suspects(self, op: Op) -> list[int]:
        """The positions of the arguments whose entries the reverse step may mix."""
        prim, active = op.prim, operands(op)
        assert prim is not None
        keeps_apart = prim.routes or prim.selects or (prim.reach and active == [0])
        if keeps_apart or op.result not in self.screened:
            return []
        values = [*op.results, *(op.args[k] for k in active)]
        if lookup(prim.function) is not prim or not all(v.type.only(ty.NUMERIC) for v in values):
            return []  # a user's own rule is given its arguments as they are
        only_linear = prim.derivative == kinds.LINEAR or (
            prim.derivative == kinds.MULTILINEAR and len(active) == 1
        )
        unread = active if only_linear else []
        return [k for k, arg in enumerate(op.args) if k not in unread and _may_hold_nan(arg)]

    def around(
        self, op: Op, pull: Pull, g: Value, args: list[Value], out: Value
    ) -> dict[int, Value]:
        """What `pull(args, [out])` gives, from finite stand-ins if `out` has a discarded NaN."""
        code, suspects, active = self.code, self.suspects(op), operands(op)

        def stand_ins() -> list[Value]:
            return [code.call(made_finite, a) if k in suspects else a for k, a in enumerate(args)]

        def unchanged() -> Value:
            again = code.rule(op.function, stand_ins(), op.keywords())
            return code.call(same_where_used, g, out, again)

        def repaired() -> list[Value]:
            return list(pull(stand_ins(), [code.call(made_finite, out)]).values())

        hidden = code.call(hides_nans, g, out)
        if op.prim and op.prim.derivative == kinds.GENERAL:
            hidden = code.choose(hidden, unchanged, lambda: Const(False))
        if self.once:

            def finite(value: Value) -> Value:
                found = code.choose(hidden, lambda: code.call(made_finite, value), lambda: value)
                name = getattr(value, "name", None)
                return code.let(name if type(name) is str else "finite", found)

            chosen = [finite(a) if k in suspects else a for k, a in enumerate(args)]
            return pull(chosen, [finite(out)])
        arms = [code.region(repaired), code.region(lambda: list(pull(args, [out]).values()))]
        found = code.nest(Opcode.IF, [hidden], arms, len(active))
        for result, k in zip(found, active):
            result.name = code.derivative_variable(op.args[k]).name
        return dict(zip(active, found))
