"""Keeps `0 * inf` from turning a discarded value's derivative into NaN.

    y = np.where(x > 0, np.sqrt(x), 0)    ->    dx = np.where(x > 0, dy * 0.5 / np.sqrt(x), 0)

A discarded value must contribute exactly zero, even where its partial is inf or NaN. But a zero
that was computed, as in `cos(sqrt(x))` at 0, times inf must stay NaN. So a `Term` remembers which
of its entries are used, and a guard is written only where an unused one can meet a partial that
may not be finite. Code that discards nothing gets no guard.

The used entries are either a *selection* that the model made, such as `x > 0`, or are read off the
zeros of a derivative. Such a zero may be an accident of the point, so its guard must let a second
derivative through.
"""

from __future__ import annotations

import operator
from typing import NamedTuple

import numpy as np

from s2s.helpers.adjoints import drop_discarded, spread, unbroadcast, where_used
from s2s.helpers.singular import kink, kink_slope
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Op, Temporary, Value, Var, constant
from s2s.ir.primitive import writes
from s2s.ir.types import Site
from s2s.passes.differentiate.analysis import MASKS, Analysis, has_constant_partial, operands
from s2s.passes.differentiate.broadcasts import Wide, is_undecided
from s2s.passes.differentiate.exponentials import is_off_its_pole, sign
from s2s.passes.differentiate.infinite_inputs import scaled_infinities
from s2s.passes.differentiate.writer import Writer


class Term(NamedTuple):
    value: Value
    used: Value | None = None  # zero where the derivative is a discarded one; None if nowhere
    unguarded: bool = False  # `value` is right only where `used`, so it must be masked when read
    strict: bool = False  # the model discards on purpose, so even its inputs may be NaN there
    saturated: bool = False  # it has passed a partial that vanishes at infinity
    wide: Wide | None = None  # set if a broadcast has yet to be undone


def sparse(value: Value, strict: bool = False) -> Term:
    """A derivative whose zeros all count as discarded."""
    return Term(value, value, strict=strict)


def inheriting(value: Value, *sources: Term | None) -> Term:
    """A derivative computed from these. Their masks are lost, so its own zeros serve as one."""
    known = [term for term in sources if term]
    masked = len(known) < len(sources) or any(term.used for term in known)
    strict, saturated = any(t.strict for t in known), any(t.saturated for t in known)
    return Term(value, value if masked else None, False, strict, saturated)


def _in_partial(op: Op, k: int) -> list[Value]:
    """The values of which the partial for argument k may be made."""
    return [op.args[1 - k]] if op.applies(*kinds.PRODUCTS) else [*op.args, op.result]


class ZeroGuards:
    """The arithmetic of `Term`s."""

    def __init__(self, code: Writer, analysis: Analysis) -> None:
        self.code, self.analysis = code, analysis
        self.poles: set[Value] = set()  # values that may be infinite or NaN
        self.overflows: set[Value] = set()
        self.iterated: set[Value | Site] = set()  # they come from a loop, which may diverge
        self.selections: set[Value] = set()
        # For the mask of a side of `np.where`: that operation, the side, and the term it was given.
        self.sides: dict[Value | None, tuple[Op, int, Term]] = {}
        self.shortens = False  # steps may be joined, and broadcasts undone late
        self.scaled_infinities = scaled_infinities(analysis)
        self.diverging = False  # the steps still to write feed a loop's result that is discarded
        for op in analysis.finished:
            self._note_hazards(op)
            self._note_iterates(op)

    def _note_hazards(self, op: Op) -> None:
        """Follow infinities and NaNs through an elementwise operation."""
        prim = op.prim
        if prim is None or prim.derivative != kinds.ELEMENTWISE:
            return
        gives = op.result.type
        risky = not prim.benign(*op.args)
        silent = risky and gives.kinds & (ty.SCALAR | ty.ARRAY)  # Python's own numbers would raise
        if (
            prim.pole and silent and not is_off_its_pole(op, self.analysis)
        ) or self.poles.intersection(op.args):
            self.poles.add(op.result)
        inherited = self.overflows.intersection(op.args) and not (prim.saturates and risky)
        decays = op.function is np.exp and sign(op.args[0], self.analysis) < 0
        if (prim.overflows and silent or inherited) and not decays:
            self.overflows.add(op.result)

    def _note_iterates(self, op: Op) -> None:
        if self.analysis.loop_start[op] != self.analysis.start[op]:
            self.iterated.update(writes(op))
            return
        sources = [*op.args, *(value for region in op.regions for value in region.yields)]
        if op.is_loop or any(v in self.iterated or v.type.sites & self.iterated for v in sources):
            self.iterated.update(result for result in op.results if result.type.varied)

    def clean(self, term: Term) -> Term:
        """The derivative as it can be read: masked, and with the shape of its value."""
        return self.masked(self.narrowed(term))

    def narrowed(self, term: Term) -> Term:
        return self.summed_to(term, term.wide.of) if term.wide else term

    def masked(self, term: Term) -> Term:
        if not term.unguarded:
            return term
        guard = where_used if term.used in self.selections else drop_discarded
        value = self.code.call(guard, term.used, term.value)
        if isinstance(name := getattr(term.value, "name", None), Temporary):
            value = self.code.let(name, value, keep=False)
        return term._replace(value=value, unguarded=False)

    def note_discard(self, value: Value, term: Term | None, whole: bool = False) -> None:
        """A model may discard all of what comes from a loop just because the loop diverged."""
        if term and term.used and value in self.iterated:
            self.diverging |= whole or value.type.is_scalar

    def before_naming(self, term: Term, of: Value) -> Term:
        """Mask a derivative before it is named, so that `dx` never shows an unmasked number."""
        shown = isinstance(of, Var) and of.keep
        return self.masked(term) if shown and term.used in self.selections else term

    def fans_out(self, op: Op) -> bool:
        """Whether a sum hands its derivative to two operands, and one guard first is the fewest."""
        if not op.applies(*kinds.SUMS) or len(operands(op)) < 2:
            return False
        makers = [self.analysis.defs.get(arg) for arg in op.args]
        return not all(
            made
            and made.prim
            and made.prim.derivative == kinds.ELEMENTWISE
            and not all(has_constant_partial(made, k) for k in operands(made))
            for made in makers
        )

    def sum(self, first: Term | None, second: Term) -> Term:
        if first is None:
            return second
        if (first.wide and first.wide.extent) != (second.wide and second.wide.extent):
            first, second = self.narrowed(first), self.narrowed(second)
        shared = first.used is second.used
        if not shared:
            first, second = self.masked(first), self.masked(second)
        value = self.code.call(syntax.accumulate, first.value, second.value)
        used, strict = first.used, first.strict or second.strict
        one, other = self.sides.get(first.used), self.sides.get(second.used)
        if first.used is None or second.used is None:
            used = None
        elif one and other and one[0] is other[0] and one[1] != other[1]:
            used, strict = one[2].used, one[2].strict  # between them, the sides discard nothing
        elif not shared:
            own = first.used is first.value or second.used is second.value
            used = value if own else self.code.call(np.logical_or, first.used, second.used)
        unguarded = first.unguarded or second.unguarded
        # If an infinity reaches the result along one path, the other's zero is of no account.
        exposed = any(term.used is None and not term.saturated for term in (first, second))
        saturated = (first.saturated or second.saturated) and not exposed
        return Term(value, used, unguarded, strict and used is not None, saturated, first.wide)

    def step(self, term: Term, partial: Value, op: Op, k: int) -> Term:
        """Multiply a derivative by the partial of an elementwise operation in its argument k."""
        prim = op.prim
        assert prim is not None
        if prim.selects:
            masks = prim.function in MASKS
            value = term.value if masks else self.code.call(syntax.scale, term.value, partial)
            chosen = self.code.call(operator.ne, partial, 0)
            used = self.code.call(np.logical_and, term.used, chosen) if term.used else chosen
            if op.function is np.where and self.shortens:
                self.sides[used] = op, k, term
            if term.used and term.used not in self.selections:
                value = self.code.call(where_used, chosen, value)
                return term._replace(value=value, used=used, strict=True)
            self.selections.add(used)
            return term._replace(value=value, used=used, unguarded=True, strict=True)
        value = self.code.call(syntax.scale, term.value, partial)
        if op.function is kink_slope:
            always = constant(op.args[2])
            value = value if always else self.code.call(drop_discarded, term.value, value)
            return self.only_selected(term, value)
        if has_constant_partial(op, k):
            return term._replace(value=value)
        risky = not (prim.benign(*op.args) or is_off_its_pole(op, self.analysis))
        suspect = any(v in self.poles or v in self.overflows for v in _in_partial(op, k))
        suspect |= self.diverging
        exposed = term.strict or (prim.pole and risky) or suspect
        return term._replace(value=value, unguarded=term.unguarded or bool(term.used and exposed))

    def only_selected(self, term: Term, value: Value) -> Term:
        """A derivative whose NaNs are meant, so that only the model's selections may drop them."""
        selected = term.used in self.selections
        return term._replace(value=value, unguarded=True) if selected else Term(value)

    def saturates(self, op: Op, k: int) -> bool:
        assert op.prim is not None
        numerator = op.applies(*kinds.QUOTIENTS) and k == 0
        benign = op.prim.benign(*op.args) and op.function is not operator.truediv
        return op.prim.saturates and not numerator and not benign

    def is_finite_step(self, op: Op, k: int) -> bool:
        fades = self.saturates(op, k) and op.result not in self.overflows
        return fades or has_constant_partial(op, k)

    def reverse_step(self, term: Term, partial: Value, op: Op, k: int, result: Value) -> Term:
        """As `step`, and zero times a partial that only overflowed is zero."""
        if op.applies(kink, kink_slope):
            term = self.narrowed(term)
        if op.function is kink:
            return self.only_selected(term, self.code.call(kink_slope, partial, True, op.args[2]))
        new = self.step(term, partial, op, k)
        overflowed = not self.overflows.isdisjoint(_in_partial(op, k))
        if term.saturated and overflowed and not self.is_finite_step(op, k):
            kept = term.value
            if op.result in self.poles:
                kept = self.code.call(np.logical_or, kept, self.code.call(np.isfinite, result))
            new = new._replace(value=self.code.call(drop_discarded, kept, new.value))
        elif (op, k) in self.scaled_infinities:
            new = new._replace(value=self.code.call(drop_discarded, term.value, new.value))
        return new._replace(saturated=new.saturated or self.saturates(op, k))

    def forward_step(self, term: Term, partial: Value, op: Op, k: int) -> Term:
        """As `step`, and an overflowed tangent times a partial that has vanished is zero."""
        if op.function is kink:
            moves = self.code.call(np.logical_or, self.clean(term).value, op.args[2])
            return Term(self.code.call(kink_slope, partial, moves, True))
        term = self.step(term, partial, op, k)
        if op.prim and op.prim.selects:
            term = self.clean(term)._replace(strict=False)
        if op.args[k] in self.overflows and self.saturates(op, k):
            term = term._replace(value=self.code.call(drop_discarded, partial, term.value))
        if self.scaled_infinities.get((op, k)):
            finite = self.code.call(np.logical_not, self.code.call(np.isinf, partial))
            term = term._replace(value=self.code.call(drop_discarded, finite, term.value))
        return term

    def fit(self, term: Term, operand: Value, result: Value) -> Term:
        """Bring the derivative of a result to the shape and number type of an operand."""
        real = self.analysis.is_real(result) and not self.analysis.is_complex_root(operand)
        same = ty.fills(operand.type.shape, result.type.shape)
        if same and (real or operand.type.numbers == ty.COMPLEX):
            return term._replace(wide=term.wide and term.wide._replace(of=operand))
        if real and self.shortens and is_undecided(operand, result):
            extent = term.wide.extent if term.wide else result.type.shape
            return term._replace(wide=Wide(extent, operand))
        return self.summed_to(term, operand)

    def summed_to(self, term: Term, operand: Value) -> Term:
        term = self.masked(term)
        used = term.used
        if used and operand.type.shape == ():
            used = self.code.call(np.any, used)
        elif used:
            used = self.code.call(unbroadcast, self.indicator(term), operand)
        value = self.code.call(unbroadcast, term.value, operand)
        return term._replace(value=value, used=used, wide=None)

    def indicator(self, term: Term) -> Value:
        """1.0 where the derivative is used and 0.0 elsewhere, at its full shape."""
        one = self.code.call(syntax.in_precision, 1.0, term.value, True)
        ones = self.code.call(operator.mul, self.code.call(operator.ne, term.used, 0), one)
        return self.code.call(spread, ones, term.value)

    def within_reach(self, op: Op, args: list[Value], given: list[Term], g: Value) -> Value:
        """g, made exactly zero where it feeds only results that are discarded."""
        assert op.prim is not None
        names = (None, *op.keywords())
        masks = [
            self.code.rule(op.prim.reach, [self.indicator(term), *args], names) for term in given
        ]
        return self.clean(Term(g, self.code.fold(operator.add, masks), unguarded=True)).value

    def screens(self, condition: Value, depth: int = 3) -> bool:
        """Whether a condition reads a mask or tests for NaN, and so discards on purpose."""
        op = self.analysis.defs.get(condition)
        if op is None or not depth:
            return False
        if op.prim and op.prim.name in ("isnan", "isinf", "isfinite"):
            return True
        if op.function is syntax.read and op.result.type.numbers == ty.BOOL:
            return True
        if op.function in (operator.eq, operator.ne) and op.args[0] is op.args[1]:
            return True
        inner = [value for region in op.regions for value in region.yields]
        return any(self.screens(value, depth - 1) for value in (*op.args, *inner))
