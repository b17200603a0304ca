"""The reverse step of one operation: it takes the adjoints of the results to the arguments."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import numpy as np

from s2s.helpers import checks, shadows
from s2s.helpers.adjoints import as_gradient, last_writes, scatter_add, unbroadcast
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Op, Value
from s2s.passes.differentiate import transpose
from s2s.passes.differentiate.adjoints import Adjoints
from s2s.passes.differentiate.analysis import operands
from s2s.passes.differentiate.broadcasts import Wide, stays_wide
from s2s.passes.differentiate.discards import DiscardedNaNs
from s2s.passes.differentiate.exponentials import denominator
from s2s.passes.differentiate.guards import Term, inheriting, sparse
from s2s.rules.inference import index_parts, is_basic_index


class Pullbacks:
    def __init__(self, adjoints: Adjoints, pull_back: transpose.PullBack) -> None:
        self.adjoints, self.pull_back = adjoints, pull_back
        self.code, self.analysis, self.guards = adjoints.code, adjoints.analysis, adjoints.guards
        self.discards = DiscardedNaNs(self.code)

    def of_operation(self, op: Op, args: list[Value], results: list[Value], held: dict) -> None:
        assert op.prim is not None
        if op.prim.derivative != kinds.OPAQUE and not operands(op):
            if self.adjoints.repeatable:
                for result in op.results:
                    self.adjoints.term_for(result)  # which leaves its shadow at zero
            return
        terms = [self.adjoints.term_for(result) for result in op.results]
        first = next(filter(None, terms), None)
        if first is None:
            return
        if op.prim.derivative == kinds.OPAQUE:
            self.of_opaque(op, first)
        elif op.function is syntax.read:
            self.of_read(op, args[1], first)
        elif op.prim.derivative == kinds.ELEMENTWISE:
            self.adjoints.compute_terms(self.of_elementwise, op, args, results[0], first)
        else:
            self.adjoints.compute_terms(self.of_general, op, args, results, terms, held)

    def of_opaque(self, op: Op, term: Term) -> None:
        if term.used is None:
            self.code.call(checks.refuse, op.refusal)
            return
        # Passing the derivative itself tells a second one that it may be nonzero nearby.
        reached = term.value
        if term.used is not reached:
            used = self.guards.indicator(term)
            reached = self.code.call(syntax.make_tuple, used, self.code.value_of(term, op.result))
        self.code.call(checks.refuse_if_used, reached, op.refusal)

    def of_elementwise(self, op: Op, args: list[Value], result: Value, term: Term) -> None:
        partials, analysis = self.code.partials(op, args, result), self.analysis
        self.guards.note_discard(op.result, term)
        positions = operands(op)
        if self.guards.shortens and self.guards.fans_out(op):
            term = self.guards.masked(term)
        if op.function is operator.mul and op.args[0] is op.args[1]:
            positions, partials = [0], [self.code.call(operator.mul, 2, partials[0])]
        for k in positions:
            arg, slope = op.args[k], partials[k]
            if k == 1 and self.guards.shortens and (below := denominator(op, analysis)):
                arg, slope = below.source, below.partial(self.code, args[0], args[1], result)
            new = self.guards.reverse_step(term, slope, op, k, result)
            new = self.guards.fit(new, arg, op.result)
            if op.function is np.real and arg.type.kinds & ty.ARRAY and not analysis.is_real(arg):
                # It must be complex, since complex terms may be added to it in place.
                new = self.guards.narrowed(new)
                new = new._replace(value=self.code.call(as_gradient, new.value, arg))
            narrow = bool(new.wide and not stays_wide(arg, op, new.wide, analysis))
            self.adjoints.contribute(arg, self.in_precision_of(arg, op, new), narrow=narrow)

    def in_precision_of(self, value: Value, op: Op, term: Term, seed: bool = False) -> Term:
        """A derivative has its value's precision, so float32 stays float32, and float64 float64.

        A rule may fill an array with its `seed`, so that must not be a Python number.
        """
        if not any(each.type.is_single for each in (*op.args, *op.results)):
            return term
        g = self.code.call(syntax.in_precision, term.value, value, seed)
        return term._replace(value=g, used=g if term.used is term.value else term.used)

    def of_general(
        self, op: Op, args: list[Value], results: list[Value], terms: list[Term | None], held: dict
    ) -> None:
        code, guards = self.code, self.guards
        prim = op.prim
        assert prim is not None
        guards.note_discard(op.results[0], terms[0])
        terms = [
            term and self.in_precision_of(result, op, guards.clean(term), seed=True)
            for result, term in zip(op.results, terms)
        ]
        seeds = [term.value if term else Const(None) for term in terms]
        given = [term for term in terms if term]

        def pulled(seeds: list[Value], args: Any, results: Any) -> dict[int, Value]:
            if prim.rule is None:
                return transpose.pullback(code, self.pull_back, op, args, results, seeds)
            leading = [seeds, results] if prim.derivative == kinds.GENERAL else [seeds]
            names = (None,) * len(leading) + op.keywords()
            packed = [transpose.packed(code, values) for values in leading]
            found = code.rule(prim.rule, [*packed, *args], names, prim.function)
            return {k: code.pick(found, op, k) for k in operands(op)}

        def pull(args: Any, results: Any) -> dict[int, Value]:
            found = pulled(seeds, args, results).items()
            return {k: code.call(syntax.or_zeros, value, op.args[k]) for k, value in found}

        routed = prim.routes and given[0].used
        reached_by = pulled([guards.indicator(given[0])], args, results) if routed else {}
        masked = all(term.used for term in given)
        exposed = masked and given[0].strict and bool(self.discards.suspects(op))
        mixes = exposed and len(results) == 1 and not op.result.type.is_scalar
        around = partial(self.discards.around, op, pull, seeds[0], args, results[0])
        for k, value in (around() if mixes else pull(args, results)).items():
            arg = op.args[k]
            if k == 0 and prim.reach and masked:
                value = guards.within_reach(op, args, given, value)
            elif masked and ((guards.diverging and not prim.routes) or (exposed and not mixes)):
                used = code.fold(operator.or_, [code.call(np.any, term.used) for term in given])
                value = guards.clean(Term(value, used, unguarded=True)).value
            complex_step = not all(map(self.analysis.is_real, [*op.results, *op.args]))
            if complex_step and arg.type.only(ty.NUMERIC) and arg.type.numbers != ty.COMPLEX:
                value = code.call(unbroadcast, value, arg)
            term = sparse(value, strict=True) if prim.selects else inheriting(value, *given)
            if prim.derivative == kinds.MULTILINEAR and op.result not in self.discards.screened:
                term = term._replace(strict=False)  # a NaN in a factor would reach the result
            if k in reached_by and arg.type.only(ty.NUMERIC) and not prim.selects:
                by_zeros = given[0].used is given[0].value
                term = term._replace(used=value if by_zeros else reached_by[k])
            self.adjoints.contribute(arg, self.in_precision_of(arg, op, term), held.get(arg))

    def of_read(self, op: Op, index: Value, term: Term) -> None:
        code, adjoints = self.code, self.adjoints
        if op.args[1].type.items == () and op.args[0].type.only(ty.NUMERIC):
            return adjoints.contribute(op.args[0], term)  # `x[()]` is all of x, even of a scalar
        g, array, path = self.guards.clean(term).value, op.args[0], [op.args[1]]
        basic = is_basic_index(op.args[1].type)
        # So that `a[i][j]` costs one element, and not a row:
        while _needs_axis(path[0], array) and (outer := adjoints.viewed(array)):
            array, path = outer.args[0], [outer.args[1], *path]
        if self.analysis.is_shadowed(array):
            target = code.shadows[array]
            for step in path[:-1]:
                target = code.call(syntax.read, target, step)
            code.call(
                syntax.write_add if basic else np.add.at, target, index, adjoints.signed(g, array)
            )
            return
        before = adjoints.terms.get(array)
        direct = basic and array.type.only(ty.NUMERIC) and _needs_axis(path[0], array)
        add = syntax.accumulate_at if direct else scatter_add
        start = code.named(code.value_of(before, array), array)
        total = code.call(add, start, g, *path[:-1], index)
        everywhere = before is not None and before.used is None
        found = Term(total) if everywhere else sparse(total, strict=True)
        adjoints.set_adjoint(
            array, found._replace(saturated=term.saturated or bool(before and before.saturated))
        )

    def of_write(self, op: Op, index: Value) -> None:
        array, _, value = op.args
        shadow = self.code.shadows[array]
        g = self.code.call(shadows.snapshot, self.code.call(syntax.read, shadow, index))
        if op.function is syntax.write:
            self.code.call(syntax.write, shadow, index, 0.0)
            if not is_basic_index(op.args[1].type) and not _is_mask(op.args[1]):
                g = self.code.call(last_writes, g, array, index)
        if self.guards.shortens and op.function is syntax.write_add and _may_stretch(value, array):
            term = self.adjoints.from_shadow(self.adjoints.signed(g, array), array, strict=True)
            wide = Wide(frozenset({op}), value)
            narrow = not stays_wide(value, op, wide, self.analysis)
            return self.adjoints.contribute(value, term._replace(wide=wide), narrow=narrow)
        fitted = self.code.call(unbroadcast, self.adjoints.signed(g, array), value)
        if value.type.is_single != array.type.is_single:
            fitted = self.code.call(syntax.in_precision, fitted, value)
        term = self.adjoints.from_shadow(fitted, array, strict=not value.type.is_scalar)
        self.adjoints.contribute(value, term)


def _needs_axis(index: Value, array: Value) -> bool:
    """Whether what is indexed must have an axis. A NumPy scalar takes `[...]` and `[None]` too."""
    parts = index_parts(index.type) or ()
    dots = Const(...).type
    takes_axis = any(part.is_integer or (part.only(ty.SLICE) and part != dots) for part in parts)
    return takes_axis or bool(array.type.rank)


def _may_stretch(value: Value, array: Value) -> bool:
    return value.type.rank is None and value.type.is_real and array.type.is_real


def _is_mask(index: Value) -> bool:
    return index.type.only(ty.ARRAY) and index.type.numbers == ty.BOOL
