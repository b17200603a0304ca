"""The state of reverse mode: the steps still to undo, and the derivative of each value so far."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from s2s.errors import Span, located
from s2s.helpers import checks, shadows
from s2s.helpers.adjoints import unbroadcast
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Op, Value, Var
from s2s.passes.differentiate.mirror import Mirror
from s2s.passes.differentiate.terms import Term, like, sparse

Steps = list[tuple[Span | None, Callable[[], None]]]


class Adjoints(Mirror):
    def __init__(self, *args: Any, repeatable: bool = False, **options: Any) -> None:
        """`repeatable` says that the reverse sweep may run again, so it leaves shadows at zero."""
        super().__init__(*args, **options)
        self.repeatable = repeatable
        self.carried_marks: dict[Op, list[Term]] = {}
        self.watchers: dict[Op, list[Value]] = {}  # lists that note that a write has run
        self.steps: Steps = []
        self.adjoints: dict[Value, Term] = {}
        self.results: set[Value] = set()  # their derivative is the seed, which needs no name

    def later(self, step: Callable[..., Any], *args: Any) -> None:
        self.steps.append((self.span, partial(step, *args)))

    def undo(self, steps: Steps) -> None:
        for self.span, step in reversed(steps):
            step()

    @contextmanager
    def recording(self) -> Iterator[Steps]:
        outer, self.steps = self.steps, []
        yield self.steps
        self.steps = outer

    def saved(self, value: Value, op: Op) -> Value:
        """The value as the operation sees it."""
        changes = self.analysis.may_change(value, op)
        return self.call(shadows.snapshot, value) if changes else value

    def make_parameter_shadows(self) -> None:
        for param in filter(self.analysis.is_shadowed, self.function.body.params):
            self.shadows[param] = self.new_shadow(param)

    def term_for(self, result: Var) -> Term | None:
        if self.analysis.is_shadowed(result):
            return self.taken(self.shadows[result], result, result in self.analysis.negated)
        return self.adjoints.pop(result, None)

    def gradient(self, param: Var) -> Value:
        """A parameter's derivative, once the reverse sweep is done."""
        if param in self.shadows and not param.type.only(ty.NUMERIC):
            return self.call(shadows.gather, self.shadows[param], param)
        return self.value_of(self.term_for(param), param)

    # Adding to derivatives

    def contribute(self, value: Value, term: Term, shadow: Value | None = None) -> None:
        """Add to a value's derivative. For a container, the term has the same structure."""
        analysis = self.analysis
        if not value.type.varied:
            return
        if analysis.is_shadowed(value):
            self.add_to_shadow(shadow or self.shadows[value], value, term)
        elif value.type.shadowed and not value.type.kinds & ty.ARRAY:
            whole = self.clean(term)
            for k, item in enumerate(analysis.defs[value].args):
                part = self.call(operator.getitem, whole.value, k)
                if item.type.only(ty.NUMERIC):
                    part = self.call(unbroadcast, part, item)
                self.contribute(item, like(part, whole))
        else:
            self.set_adjoint(value, self.sum(self.adjoints.get(value), term))

    def set_adjoint(self, value: Value, term: Term) -> None:
        if value not in self.results:
            term = self.presentable(term, value)
            named = self.named(term.value, value)
            term = term._replace(value=named, used=named if term.used is term.value else term.used)
        self.adjoints[value] = term

    def signed(self, g: Value, value: Value) -> Value:
        """A derivative on its way into or out of a value's shadow."""
        return self.call(operator.neg, g) if value in self.analysis.negated else g

    def add_to_shadow(self, shadow: Value, value: Value, term: Term) -> None:
        g = self.signed(self.clean(term).value, value)
        if value.type.only(ty.NUMERIC):
            self.call(syntax.write_add, shadow, ..., g)
        else:
            self.call(shadows.add_into, shadow, g)

    def taken(self, shadow: Value, value: Value, negated: bool) -> Term:
        """The derivative that has gathered in a shadow, where the value's life began."""
        whole = value.type.only(ty.ARRAY) and not self.repeatable and value.type.rank
        g = shadow if whole else self.call(shadows.take, shadow, value)
        g = self.call(operator.neg, g) if negated else g
        return sparse(g, strict=bool(value.type.kinds & ty.ARRAY))

    def new_shadow(self, value: Value) -> Value:
        t = value.type
        simple = t.only(ty.ARRAY) and not t.numbers & ty.WHOLE and not self.analysis.layout_matters
        simple &= self.function.signature is not None  # a caller of a kept function may reshape it
        return self.named(self.call(np.zeros_like if simple else shadows.shadow, value), value)

    def boxed(self, value: Value, negated: bool = False) -> Value:
        """`negated` is the sign with which the receiver will read the shadow."""
        if self.analysis.is_shadowed(value):
            if (value in self.analysis.negated) != negated:
                why = "`.imag` of an array that is written to is stored or passed on as a view"
                self.call(checks.refuse, located(self.span, why, "Copy it, or pass the array."))
            return self.shadows[value]
        box = self.let("box", self.call(shadows.shadow, value), keep=False)
        if value.type.taint:
            self.later(lambda: self.call(checks.refuse_if_used, box, value.type.taint))
        if value.type.varied:
            self.later(lambda: self.contribute(value, self.taken(box, value, negated)))
        return box
