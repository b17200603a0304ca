"""Reverse mode for single operations: computing, indexing, writing, and moving values about."""

from __future__ import annotations

import operator
from functools import partial, reduce

import numpy as np

from s2s.helpers import checks, shadows
from s2s.helpers.adjoints import as_gradient, drop_discarded, last_writes, scatter_add, unbroadcast
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Op, Value
from s2s.ir.opcodes import Opcode
from s2s.passes.differentiate import transpose
from s2s.passes.differentiate.adjoints import Adjoints
from s2s.passes.differentiate.analysis import (
    COMPUTING,
    has_constant_partial,
    is_surely_view,
    operands,
)
from s2s.passes.differentiate.terms import Term, like, sparse
from s2s.rules.inference import index_parts, is_basic_index


class Undo(Adjoints):
    def compute(self, op: Op) -> None:
        shadowed = list(filter(self.analysis.is_shadowed, op.results))
        kind = op.prim.derivative if op.prim else kinds.DISCRETE
        live = kind != kinds.DISCRETE and any(result.type.varied for result in op.results)
        if live and kind in (*COMPUTING, kinds.MEMORY):
            args, held = self.saved_arguments(op), self.saved_structures(op)
            self.block.ops.append(op)
            results = [self.saved(result, op) for result in op.results]
            self.later(self.undo_compute, op, args, results, held)
        else:
            self.block.ops.append(op)
            if live and op.refusal:  # it says why the operation has no derivative
                self.later(self.undo_compute, op, op.args, [], {})
            elif self.repeatable:
                for result in shadowed:
                    self.later(self.term_for, result)  # which leaves its shadow at zero
        for result in shadowed:
            self.shadows[result] = self.new_shadow(result)

    def saved_arguments(self, op: Op) -> list[Value]:
        args = [self.saved(arg, op) for arg in op.args]
        return [op.args[0], args[1]] if op.function is syntax.read else args

    def saved_structures(self, op: Op) -> dict[Value, Value]:
        """A list may change before the reverse sweep, and its shadow with it."""
        containers = [arg for arg in op.args if arg.type.kinds & ty.CONTAINER]
        return {
            arg: self.call(shadows.structure, self.shadows[arg])
            for arg in containers
            if self.analysis.is_shadowed(arg) and self.analysis.may_change(arg, op)
        }

    def undo_compute(self, op: Op, args: list[Value], results: list[Value], held: dict) -> None:
        assert op.prim is not None
        if op.prim.derivative != kinds.OPAQUE and not operands(op):
            if self.repeatable:
                for result in op.results:
                    self.term_for(result)  # which leaves its shadow at zero
            return
        terms = [self.term_for(result) for result in op.results]
        first = next(filter(None, terms), None)
        if first is None:
            return
        if op.prim.derivative == kinds.OPAQUE:
            self.undo_opaque(op, first)
        elif op.function is syntax.read:
            self.undo_read(op, args[1], first)
        elif op.prim.derivative == kinds.ELEMENTWISE:
            self.undo_elementwise(op, args, results[0], first)
        else:
            self.undo_general(op, args, results, terms, held)

    def undo_opaque(self, op: Op, term: Term) -> None:
        if term.used is None:
            self.call(checks.refuse, op.refusal)
            return
        # Passing the derivative itself tells a second one that it may be nonzero nearby.
        reached = term.value
        if term.used is not reached:
            marks = self.indicator(term)
            reached = self.call(syntax.make_tuple, marks, self.value_of(term, op.result))
        self.call(checks.refuse_if_used, reached, op.refusal)

    def undo_elementwise(self, op: Op, args: list[Value], result: Value, term: Term) -> None:
        partials, analysis = self.partials(op, args, result), self.analysis
        self.note_discard(op.result, term)
        overflowed = [v for v in (op.result, *op.args) if v in analysis.overflows]
        positions = operands(op)
        if op.function is operator.mul and op.args[0] is op.args[1]:
            positions, partials = [0], [self.call(operator.mul, 2, partials[0])]
        for k in positions:
            new = self.step(term, partials[k], op, k)
            if term.faded and overflowed and not self.is_finite_step(op, k):
                # Zero, times a partial that only overflowed, is zero.
                kept = term.value
                if op.result in analysis.poles:
                    kept = self.call(np.logical_or, kept, self.call(np.isfinite, result))
                new = new._replace(value=self.call(drop_discarded, kept, new.value))
            new = new._replace(faded=new.faded or self.saturates(op, k))
            new, arg = self.fit(new, op.args[k], op.result), op.args[k]
            if op.function is np.real and arg.type.kinds & ty.ARRAY and not analysis.is_real(arg):
                # It must be complex, since complex terms may be added to it in place.
                new = new._replace(value=self.call(as_gradient, new.value, arg))
            self.contribute(arg, new)

    def undo_general(
        self, op: Op, args: list[Value], results: list[Value], terms: list[Term | None], held: dict
    ) -> None:
        prim = op.prim
        assert prim is not None
        self.note_discard(op.results[0], terms[0])
        terms = [term and self.clean(term) for term in terms]
        seeds = [term.value if term else Const(None) for term in terms]
        several = len(results) > 1
        g, out = (self.call(syntax.make_tuple, *v) if several else v[0] for v in (seeds, results))

        def pulled(seed: Value) -> dict[int, Value]:
            if prim.rule is None:
                return transpose.pullback(self, op, args, results, seeds)
            leading = [seed, out] if prim.derivative == kinds.GENERAL else [seed]
            names = (None,) * len(leading) + op.keywords()
            found = self.rule(prim.rule, [*leading, *args], names, prim.function)
            return {k: self.pick(found, op, k) for k in operands(op)}

        given = [term for term in terms if term]
        marks = pulled(self.indicator(given[0])) if prim.routes and given[0].used else {}
        for k, value in pulled(g).items():
            arg = op.args[k]
            value = self.call(syntax.or_zeros, value, arg)
            if k == 0 and prim.reach and all(term.used for term in given):
                value = self.within_reach(op, args, given, value)
            elif self.diverging and not prim.routes and all(term.used for term in given):
                reached = [self.call(np.any, term.used) for term in given]
                used = reduce(partial(self.call, operator.or_), reached)
                value = self.clean(Term(value, used, dirty=True)).value
            complex_step = not all(map(self.analysis.is_real, [*op.results, *op.args]))
            if complex_step and arg.type.only(ty.NUMERIC) and arg.type.numbers != ty.COMPLEX:
                value = self.call(unbroadcast, value, arg)
            term = sparse(value, strict=True) if prim.selects else like(value, *given)
            if k in marks and arg.type.only(ty.NUMERIC) and not prim.selects:
                term = term._replace(used=value if given[0].used is given[0].value else marks[k])
            self.contribute(arg, term, held.get(arg))

    def within_reach(self, op: Op, args: list[Value], given: list[Term], g: Value) -> Value:
        """g, made exactly zero where it feeds only results that are discarded."""
        assert op.prim is not None
        names = (None, *op.keywords())
        masks = [self.rule(op.prim.reach, [self.indicator(term), *args], names) for term in given]
        used = reduce(partial(self.call, operator.add), masks)
        return self.clean(Term(g, used, dirty=True)).value

    def viewed(self, value: Value) -> Op | None:
        """The indexing that gave a value, if its derivative can go straight to the whole array."""
        analysis, op = self.analysis, self.analysis.defs.get(value)
        if op is None or op.function is not syntax.read or analysis.is_shadowed(value):
            return None
        basic = is_basic_index(op.args[1].type) and op.args[0].type.only(ty.NUMERIC)
        in_loop = analysis.loop_start[op] != analysis.start[op]
        return op if basic and (in_loop or not op.result.keep) else None

    def undo_read(self, op: Op, index: Value, term: Term) -> None:
        if op.args[1].type.items == () and op.args[0].type.only(ty.NUMERIC):
            return self.contribute(op.args[0], term)  # `x[()]` is all of x, even of a scalar
        g, array, path = self.clean(term).value, op.args[0], [op.args[1]]
        basic = is_basic_index(op.args[1].type)
        # So that `a[i][j]` costs one element, and not a row:
        while _needs_axis(path[0], array) and (outer := self.viewed(array)):
            array, path = outer.args[0], [outer.args[1], *path]
        if self.analysis.is_shadowed(array):
            target = self.shadows[array]
            for step in path[:-1]:
                target = self.call(syntax.read, target, step)
            self.call(
                syntax.write_add if basic else np.add.at, target, index, self.signed(g, array)
            )
            return
        before = self.adjoints.get(array)
        direct = basic and array.type.only(ty.NUMERIC) and _needs_axis(path[0], array)
        add = syntax.accumulate_at if direct else scatter_add
        start = self.named(self.value_of(before, array), array)
        total = self.call(add, start, g, *path[:-1], index)
        everywhere = before is not None and before.used is None
        found = Term(total) if everywhere else sparse(total, strict=True)
        self.set_adjoint(array, found._replace(faded=term.faded or bool(before and before.faded)))

    def view(self, op: Op) -> None:
        source, result = op.args[0], op.result
        args = [source, *(self.saved(arg, op) for arg in op.args[1:])]
        self.block.ops.append(op)
        if is_surely_view(op):
            self.shadows[result] = self.named(self.same_view(op, self.shadows[source]), result)
            return
        # Only the run can tell a view from a copy.
        shared = self.let("is_view", self.call(np.may_share_memory, result, source), keep=False)
        arms = [
            self.region(lambda: [self.same_view(op, self.shadows[source])]),
            self.region(lambda: [self.call(shadows.shadow, result)]),
        ]
        self.shadows[result] = self.named(self.nest(Opcode.IF, [shared], arms, 1)[0], result)

        def undo_copy() -> list[Value]:
            self.undo_compute(op, args, [result], {})
            return []

        def undo() -> None:
            self.nest(Opcode.IF, [shared], [Block(), self.region(undo_copy)], 0)

        self.later(undo)

    def write(self, op: Op) -> None:
        array, index, value = op.args
        index = self.saved(index, op)
        self.block.ops.append(op)

        def undo() -> None:
            shadow = self.shadows[array]
            g = self.call(shadows.snapshot, self.call(syntax.read, shadow, index))
            if op.function is syntax.write:
                self.call(syntax.write, shadow, index, 0.0)
                if not is_basic_index(op.args[1].type) and not _is_mask(op.args[1]):
                    g = self.call(last_writes, g, array, index)
            fitted = self.call(unbroadcast, self.signed(g, array), value)
            self.contribute(value, sparse(fitted, strict=not value.type.is_scalar))

        if self.analysis.is_shadowed(array):
            self.later(undo)

    def structural(self, op: Op) -> None:
        self.block.ops.append(op)
        analysis = self.analysis
        if op.results and op.result in analysis.plain:
            return
        if not self.involves_shadows(op):
            if op.applies(syntax.narrow, syntax.alike):
                self.later(self.pass_back, op, op.args[0])
            elif op.function is dict.get:
                self.later(self.pass_back, op, op.args[2])  # the default
            return
        negated = op.function is syntax.narrow and op.args[0] in analysis.negated
        twin = self.boxed(op.args[0], negated=True) if negated else self.mirrored(op)
        for k, result in enumerate(op.results):
            part = self.call(operator.getitem, twin, k) if len(op.results) > 1 else twin
            if result.type.only(ty.NUMERIC):
                part = self.call(syntax.alike, part, result)
            if analysis.is_shadowed(result):
                self.shadows[result] = self.named(part, result)
            elif result.type.varied:
                self.later(self.unload, self.let("box", part, keep=False), result)

    def pass_back(self, op: Op, source: Value) -> None:
        term = self.adjoints.pop(op.result, None)
        if term:
            self.contribute(source, term)

    def unload(self, shadow: Value, value: Value) -> None:
        term = self.adjoints.pop(value, None)
        if term:
            self.add_to_shadow(shadow, value, term)

    def is_finite_step(self, op: Op, k: int) -> bool:
        fades = self.saturates(op, k) and op.result not in self.analysis.overflows
        return fades or has_constant_partial(op, k)


def _needs_axis(index: Value, array: Value) -> bool:
    """Whether what is indexed must have an axis. A NumPy scalar takes `[...]` and `[None]` too."""
    parts = index_parts(index.type) or ()
    dots = Const(...).type
    takes_axis = any(part.is_integer or (part.only(ty.SLICE) and part != dots) for part in parts)
    return takes_axis or bool(array.type.rank)


def _is_mask(index: Value) -> bool:
    return index.type.only(ty.ARRAY) and index.type.numbers == ty.BOOL
