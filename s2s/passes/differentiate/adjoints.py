"""The state of the reverse sweep: the steps still to write, and each value's adjoint so far."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from s2s.errors import Span, located
from s2s.helpers import checks, shadows
from s2s.helpers.adjoints import unbroadcast, zeros_if_set
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Op, Value, Var
from s2s.ir.primitive import writes
from s2s.ir.recursion import deep
from s2s.ir.types import Site
from s2s.passes.differentiate.guards import Term, inheriting, sparse
from s2s.passes.differentiate.sweep import Sweep
from s2s.rules.inference import is_basic_index

Steps = list[tuple[Span | None, Callable[[], None]]]


class Adjoints:
    def __init__(self, code: Sweep, repeatable: bool) -> None:
        """`repeatable` says that the reverse sweep may run again, so it leaves shadows at zero."""
        self.code, self.analysis, self.guards = code, code.analysis, code.guards
        self.repeatable = repeatable
        self.steps: Steps = []
        self.terms: dict[Value, Term] = {}
        self.results: set[Value] = set()  # their derivative is the seed, which needs no name
        self.outermost: Block | None = None  # of the reverse sweep
        self.dense: set[Site] = set()  # shadows of arrays of which no entry is discarded

    def later(self, step: Callable[..., Any], *args: Any) -> None:
        self.steps.append((self.code.span, partial(step, *args)))

    @deep
    def run(self, steps: Steps) -> None:
        self.outermost = self.outermost or self.code.block
        for self.code.span, step in reversed(steps):
            step()

    @contextmanager
    def recording(self) -> Iterator[Steps]:
        outer, self.steps = self.steps, []
        yield self.steps
        self.steps = outer

    def term_for(self, result: Var) -> Term | None:
        if self.analysis.is_shadowed(result):
            return self.taken(self.code.shadows[result], result, result in self.analysis.negated)
        return self.terms.pop(result, None)

    def values_of(self, terms: dict[Value, Term], values: Sequence[Value]) -> list[Value]:
        return [self.code.value_of(terms.get(value), value) for value in values]

    def gradient(self, param: Var) -> Value:
        """A parameter's derivative, once the reverse sweep is done."""
        if param in self.code.shadows and not param.type.only(ty.NUMERIC):
            return self.code.call(shadows.gather, self.code.shadows[param], param)
        return self.code.value_of(self.term_for(param), param)

    def contribute(
        self, value: Value, term: Term, shadow: Value | None = None, narrow: bool = False
    ) -> None:
        """Add to a value's derivative. For a container, the term has the same structure.

        `narrow` says to undo any broadcast now, in the whole sum so far.
        """
        analysis = self.analysis
        if not value.type.varied:
            return
        if analysis.is_shadowed(value):
            self.add_to_shadow(shadow or self.code.shadows[value], value, term)
        elif value.type.shadowed and not value.type.kinds & ty.ARRAY:
            whole = self.guards.clean(term)
            for k, item in enumerate(analysis.defs[value].args):
                part = self.code.call(operator.getitem, whole.value, k)
                if item.type.only(ty.NUMERIC):
                    part = self.code.call(unbroadcast, part, item)
                self.contribute(item, inheriting(part, whole))
        else:
            total = self.guards.sum(self.terms.get(value), term)
            self.set_adjoint(value, self.guards.narrowed(total) if narrow else total)

    def set_adjoint(self, value: Value, term: Term) -> None:
        self.terms[value] = term if value in self.results else self.code.named_term(term, value)

    def signed(self, g: Value, value: Value) -> Value:
        """A derivative on its way into or out of a value's shadow."""
        return self.code.call(operator.neg, g) if value in self.analysis.negated else g

    def add_to_shadow(self, shadow: Value, value: Value, term: Term) -> None:
        g = self.signed(self.guards.clean(term).value, value)
        if value.type.only(ty.NUMERIC):
            self.code.call(syntax.write_add, shadow, ..., g)
            if term.used is None and self.code.block is self.outermost and self.only_grows(value):
                self.dense |= value.type.sites
        else:
            self.code.call(shadows.add_into, shadow, g)

    def only_grows(self, value: Value) -> bool:
        """Whether the value is the whole of an array that is added to, and never overwritten."""
        analysis, sites, made = self.analysis, value.type.sites, self.analysis.defs.get(value)
        if made is None:
            single = value in analysis.function.body.params
        else:
            single = made not in analysis.parent and bool(made.prim and not made.prim.view)
        private = len(sites) == 1 and not any(site.shared or site.escaped for site in sites)
        writers = (op for op in analysis.start if writes(op) & sites)
        adds = (op.applies(syntax.write_add, np.add.at) for op in writers)
        return self.guards.shortens and single and private and all(adds)

    def from_shadow(self, g: Value, array: Value, strict: bool) -> Term:
        """A derivative that was read from an array's shadow, whose zeros may be discarded ones."""
        sites = array.type.sites
        return Term(g, saturated=True) if sites and sites <= self.dense else sparse(g, strict)

    def taken(self, shadow: Value, value: Value, negated: bool) -> Term:
        """Take the finished derivative out of a shadow, at the operation that made the value."""
        whole = value.type.only(ty.ARRAY) and not self.repeatable and value.type.rank
        g = shadow if whole else self.code.call(shadows.take, shadow, value)
        g = self.code.call(operator.neg, g) if negated else g
        return self.from_shadow(g, value, bool(value.type.kinds & ty.ARRAY))

    def shadow_of(self, value: Value, negated: bool = False) -> Value:
        """`negated` is the sign with which the receiver will read the shadow."""
        if self.analysis.is_shadowed(value):
            if (value in self.analysis.negated) != negated:
                why = "`.imag` of an array that is written to is stored or passed on as a view"
                self.code.call(
                    checks.refuse, located(self.code.span, why, "Copy it, or pass the array.")
                )
            return self.code.shadows[value]
        unset = value in self.analysis.unassigned and value.type.only(ty.ARRAY)
        made = self.code.call(zeros_if_set if unset else shadows.shadow, value)
        box = self.code.let("box", made, keep=False)
        if value.type.refusal:
            self.later(lambda: self.code.call(checks.refuse_if_used, box, value.type.refusal))
        # A container that has no shadow holds no derivative to pass back.
        if value.type.varied and value.type.kinds & ty.NUMERIC:
            self.later(lambda: self.contribute(value, self.taken(box, value, negated)))
        return box

    def pass_back(self, op: Op, source: Value) -> None:
        term = self.terms.pop(op.result, None)
        if term:
            self.contribute(source, term)

    def unload(self, shadow: Value, value: Value) -> None:
        term = self.terms.pop(value, None)
        if term:
            self.add_to_shadow(shadow, value, term)

    def viewed(self, value: Value) -> Op | None:
        """The indexing that gave a value, if its derivative can go straight to the whole array."""
        analysis, op = self.analysis, self.analysis.defs.get(value)
        if op is None or op.function is not syntax.read or analysis.is_shadowed(value):
            return None
        basic = is_basic_index(op.args[1].type) and op.args[0].type.only(ty.NUMERIC)
        in_loop = analysis.loop_start[op] != analysis.start[op]
        return op if basic and (in_loop or not op.result.keep) else None

    # Pull style changes these.

    def compute_terms(self, step: Callable[..., None], *args: Any) -> None:
        """Run a step that only computes terms and contributes them."""
        step(*args)

    @contextmanager
    def branching(self, op: Op) -> Iterator[None]:
        """Surrounds the reverse of an operation's branches."""
        yield
