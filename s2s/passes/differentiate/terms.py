"""Derivative values, and the chain rule on them.

A value that the function discards must contribute exactly zero, even where its partial is inf or
NaN. But a zero that was computed, times inf, must stay NaN. So a `Term` remembers which of its
zeros are of the first kind, and a guard is written only where one can meet a partial that may not
be finite. Code that discards nothing gets no guard.

A mark is either a *selection*, which the model made, or is read off the zeros of a derivative. Such
a zero may be an accident of the point, so its guard must let a second derivative through.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from s2s.errors import Span
from s2s.helpers.adjoints import (
    drop_discarded,
    spread,
    unbroadcast,
    where_used,
    zeros,
    zeros_if_set,
)
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Builder, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import RuleOf
from s2s.passes.differentiate.analysis import MASKS, Analysis, has_constant_partial


class Term(NamedTuple):
    value: Value
    used: Value | None = None  # zero where the derivative is a discarded one; None if nowhere
    dirty: bool = False  # `value` is right only where `used`, and must be masked before it is read
    strict: bool = False  # the model discards on purpose, so even its inputs may be NaN there
    faded: bool = False  # it has passed a partial that vanishes at infinity


def sparse(value: Value, strict: bool = False) -> Term:
    """A derivative whose zeros all count as discarded."""
    return Term(value, value, strict=strict)


def like(value: Value, *sources: Term | None) -> Term:
    """A derivative that comes from these by a path on which exact marks are lost. None is zero."""
    known = [term for term in sources if term]
    marked = len(known) < len(sources) or any(term.used for term in known)
    strict, faded = any(t.strict for t in known), any(t.faded for t in known)
    return Term(value, value if marked else None, False, strict, faded)


class Chain(Builder):
    """Writes the arithmetic of derivatives."""

    analysis: Analysis

    def __init__(self, span: Span | None = None) -> None:
        super().__init__(span=span)
        self.selections: set[Value] = set()
        self.diverging = False  # what is left to undo feeds a loop's result that may be discarded

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Var:
        names = (None,) * len(args) + tuple(keywords)
        return self.rule(function, [*args, *keywords.values()], names)

    def rule(self, function: Any, args: Sequence[Any], names: Sequence[Any], of: Any = None) -> Var:
        return self.add(
            Opcode.RULE, [function, *args], payload=RuleOf(of) if of else None, names=(None, *names)
        )

    def let(self, name: str | None, value: Value, keep: bool = True) -> Var:
        result = super().let(name, value, keep)
        self.block.ops[-1].derived = True
        return result

    def zeros(self, value: Value) -> Value:
        risky = value in self.analysis.unassigned and value.type.only(ty.ARRAY)
        return self.call(zeros_if_set if risky else zeros, value)

    def clean(self, term: Term) -> Term:
        if not term.dirty:
            return term
        guard = where_used if term.used in self.selections else drop_discarded
        return term._replace(value=self.call(guard, term.used, term.value), dirty=False)

    def note_discard(self, value: Value, term: Term | None, whole: bool = False) -> None:
        """A model may discard all of what comes from a loop just because the loop diverged."""
        if term and term.used and value in self.analysis.iterated:
            self.diverging |= whole or value.type.is_scalar

    def presentable(self, term: Term, of: Value) -> Term:
        """Apply a selection before the derivative gets a name, under which it would mislead."""
        shown = isinstance(of, Var) and of.keep
        return self.clean(term) if shown and term.used in self.selections else term

    def value_of(self, term: Term | None, of: Value) -> Value:
        return self.clean(term).value if term else self.zeros(of)

    def sum(self, first: Term | None, second: Term) -> Term:
        if first is None:
            return second
        shared = first.used is second.used
        if not shared:
            first, second = self.clean(first), self.clean(second)
        value = self.call(syntax.accumulate, first.value, second.value)
        used = first.used
        if first.used is None or second.used is None:
            used = None
        elif not shared:
            own = first.used is first.value or second.used is second.value
            used = value if own else self.call(np.logical_or, first.used, second.used)
        strict = used is not None and (first.strict or second.strict)
        return Term(value, used, first.dirty or second.dirty, strict, first.faded or second.faded)

    def partials(self, op: Op, args: Sequence[Value], result: Value) -> list[Value]:
        assert op.prim is not None and op.prim.rule is not None
        rule, given, names = op.prim.rule, list(args), op.keywords()
        if "out" in rule.__code__.co_varnames[: rule.__code__.co_argcount]:
            given, names = [*given, result], (*names, "out")
        found = self.rule(rule, given, names, op.function)
        if len(args) == 1:
            return [found]
        return [self.call(operator.getitem, found, k) for k in range(len(args))]

    def step(self, term: Term, partial: Value, op: Op, k: int) -> Term:
        """Multiply a derivative by the partial of an elementwise operation in its argument k."""
        prim, analysis = op.prim, self.analysis
        assert prim is not None
        if prim.selects:
            masks = prim.function in MASKS
            value = term.value if masks else self.call(syntax.scale, term.value, partial)
            chosen = self.call(operator.ne, partial, 0)
            used = self.call(np.logical_and, term.used, chosen) if term.used else chosen
            if term.used and term.used not in self.selections:
                return Term(
                    self.call(where_used, chosen, value), used, term.dirty, True, term.faded
                )
            self.selections.add(used)
            return Term(value, used, True, True, term.faded)
        value = self.call(syntax.scale, term.value, partial)
        if has_constant_partial(op, k):
            return term._replace(value=value)
        risky = not (prim.benign and prim.benign(*op.args))
        suspect = any(v in analysis.poles or v in analysis.overflows for v in (*op.args, op.result))
        suspect |= self.diverging
        exposed = term.strict or (prim.pole and risky) or suspect
        return term._replace(value=value, dirty=term.dirty or bool(term.used and exposed))

    def saturates(self, op: Op, k: int) -> bool:
        assert op.prim is not None
        numerator = op.function in (operator.truediv, np.divide) and k == 0
        benign = op.prim.benign and op.prim.benign(*op.args) and op.function is not operator.truediv
        return op.prim.saturates and not numerator and not benign

    def fit(self, term: Term, operand: Value, result: Value) -> Term:
        """Bring the derivative of a result to the shape and number type of an operand."""
        real = self.analysis.is_real(result) and not self.analysis.is_complex_root(operand)
        same = ty.fills(operand.type.shape, result.type.shape)
        if same and (real or operand.type.numbers == ty.COMPLEX):
            return term
        term = self.clean(term)
        used = term.used
        if used and operand.type.shape == ():
            used = self.call(np.any, used)
        elif used:
            used = self.call(unbroadcast, self.indicator(term), operand)
        return term._replace(value=self.call(unbroadcast, term.value, operand), used=used)

    def indicator(self, term: Term) -> Value:
        """1.0 where the derivative is used and 0.0 elsewhere, at its full shape."""
        marks = self.call(operator.mul, self.call(operator.ne, term.used, 0), 1.0)
        return self.call(spread, marks, term.value)

    def pick(self, found: Value, op: Op, k: int) -> Value:
        """The entry for argument k in what a rule returned."""
        index = entry_of(op, k)
        return found if index is None else self.call(operator.getitem, found, index)


def entry_of(op: Op, k: int) -> int | None:
    """Where argument k stands in a rule's tuple, or None if the rule has a single operand."""
    prim = op.prim
    assert prim is not None and prim.signature is not None
    bound = prim.parameters(op.keywords())
    starred = prim.signature.parameters[bound[k]].kind is inspect.Parameter.VAR_POSITIONAL
    if len(prim.wrt) == 1 and not starred:
        return None
    return prim.wrt.index(bound[k]) + k - bound.index(bound[k])
