"""Reverse mode.

    b = truediv a, y        ->     b = truediv a, y
                                   ...
                                   da = scale db, (1 / y)

The forward sweep notes, for each operation, a step that undoes it; the reverse sweep runs the
steps backwards. Writes are never undone. Instead an operand that a later write would change is
copied where it is read, which costs no more than reading it did.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from s2s.errors import Span
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, constant, free_variables, walk
from s2s.passes.differentiate import transpose
from s2s.passes.differentiate.analysis import (
    COMPUTING,
    has_constant_partial,
    is_surely_view,
    operands,
)
from s2s.passes.differentiate.mirror import Mirror
from s2s.passes.differentiate.terms import Term, like, sparse
from s2s.rules.inference import is_basic_index
from s2s.templates import checks, shadows
from s2s.templates.adjoints import last_writes, scatter_add, unbroadcast, where_used

Steps = list[tuple[Span | None, Callable[[], None]]]


class Reverse(Mirror):
    def __init__(self, *args: Any, repeatable: bool = False, **options: Any) -> None:
        """`repeatable` says that the reverse sweep may run again, so it leaves shadows at zero."""
        super().__init__(*args, **options)
        self.repeatable = repeatable
        self.carried_marks: dict[Op, list[Term]] = {}
        self.steps: Steps = []
        self.adjoints: dict[Value, Term] = {}
        self.results: set[Value] = set()  # their derivative is the seed, which needs no name

    def later(self, step: Callable[..., None], *args: Any) -> None:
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
            term = self.clean(term) if getattr(value, "keep", False) else term
            named = self.named(term.value, value)
            term = term._replace(value=named, used=named if term.used is term.value else term.used)
        self.adjoints[value] = term

    def add_to_shadow(self, shadow: Value, value: Value, term: Term) -> None:
        g = self.clean(term).value
        if value.type.only(ty.NUMERIC):
            self.call(syntax.write_add, shadow, ..., g)
        else:
            self.call(shadows.add_into, shadow, g)

    def taken(self, shadow: Value, value: Value) -> Term:
        """The derivative that has gathered in a shadow, where the value's life began."""
        whole = value.type.only(ty.ARRAY) and not self.repeatable and value.type.rank
        g = shadow if whole else self.call(shadows.take, shadow, value)
        return sparse(g, strict=bool(value.type.kinds & ty.ARRAY))

    def new_shadow(self, value: Value) -> Value:
        t = value.type
        simple = t.only(ty.ARRAY) and not t.numbers & ty.WHOLE and not self.analysis.layout_matters
        simple &= self.function.signature is not None  # a caller of a kept function may reshape it
        return self.named(self.call(np.zeros_like if simple else shadows.shadow, value), value)

    def boxed(self, value: Value) -> Value:
        if self.analysis.is_shadowed(value):
            return self.shadows[value]
        box = self.let("box", self.call(shadows.shadow, value), keep=False)
        if value.type.taint:
            self.later(lambda: self.call(checks.refuse_if_used, box, value.type.taint))
        if value.type.varied:
            self.later(lambda: self.contribute(value, self.taken(box, value)))
        return box

    # Operations

    def compute(self, op: Op) -> None:
        analysis, live = self.analysis, any(v.type.varied for v in op.results)
        differentiable = live and op.prim and op.prim.derivative in (*COMPUTING, kinds.MEMORY)
        args = [self.saved(arg, op) for arg in op.args] if differentiable else op.args
        if op.function is syntax.read:
            args = [op.args[0], args[1]]
        # A list may change before the reverse sweep, and its shadow with it.
        held = {
            arg: self.call(shadows.structure, self.shadows[arg])
            for arg in (op.args if differentiable else ())
            if analysis.is_shadowed(arg)
            and arg.type.kinds & ty.CONTAINER
            and analysis.may_change(arg, op)
        }
        self.block.ops.append(op)
        results = [self.saved(result, op) for result in op.results] if differentiable else []
        for result in filter(analysis.is_shadowed, op.results):
            self.shadows[result] = self.new_shadow(result)
        if (
            live
            and op.prim
            and op.prim.derivative != kinds.DISCRETE
            and (op.attr or differentiable)
        ):
            self.later(self.undo_compute, op, args, results, held)

    def term_for(self, result: Var) -> Term | None:
        if self.analysis.is_shadowed(result):
            return self.taken(self.shadows[result], result)
        return self.adjoints.pop(result, None)

    def undo_compute(self, op: Op, args: list[Value], results: list[Value], held: dict) -> None:
        assert op.prim is not None
        if op.prim.derivative != kinds.OPAQUE and not operands(op):
            if self.repeatable:
                [self.term_for(result) for result in op.results]
            return
        terms = [self.term_for(result) for result in op.results]
        first = next(filter(None, terms), None)
        if first is None:
            return
        if op.prim.derivative == kinds.OPAQUE:
            if first.used is None:
                self.call(checks.refuse, op.attr)
            else:
                self.call(checks.refuse_if_used, self.indicator(first), op.attr)
        elif op.function is syntax.read:
            self.undo_read(op, args[1], first)
        elif op.prim.derivative == kinds.ELEMENTWISE:
            self.undo_elementwise(op, args, results[0], first)
        else:
            self.undo_general(op, args, results, terms, held)

    def undo_elementwise(self, op: Op, args: list[Value], result: Value, term: Term) -> None:
        partials, analysis = self.partials(op, args, result), self.analysis
        overflowed = [v for v in (op.result, *op.args) if v in analysis.overflows]
        for k in operands(op):
            new = self.step(term, partials[k], op, k)
            if term.faded and overflowed and not self.is_finite_step(op, k):
                # Zero, times a partial that only overflowed, is zero.
                kept = term.value
                if op.result in analysis.poles:
                    kept = self.call(np.logical_or, kept, self.call(np.isfinite, result))
                new = new._replace(value=self.call(where_used, kept, new.value))
            new = new._replace(faded=new.faded or self.saturates(op, k))
            self.contribute(op.args[k], self.fit(new, op.args[k], op.result))

    def undo_general(
        self, op: Op, args: list[Value], results: list[Value], terms: list[Term | None], held: dict
    ) -> None:
        prim = op.prim
        assert prim is not None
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
            complex_step = not all(map(self.analysis.is_real, [*op.results, *op.args]))
            if complex_step and arg.type.only(ty.NUMERIC) and arg.type.numbers != ty.COMPLEX:
                value = self.call(unbroadcast, value, arg)
            term = sparse(value, strict=True) if prim.selects else like(value, *given)
            if k in marks and arg.type.only(ty.NUMERIC) and not prim.selects:
                term = term._replace(used=value if given[0].used is given[0].value else marks[k])
            self.contribute(arg, term, held.get(arg))

    def viewed(self, value: Value) -> Op | None:
        """The indexing that gave a value, if its derivative can go straight to the whole array."""
        op = self.analysis.defs.get(value)
        direct = op and op.function is syntax.read and not self.analysis.is_shadowed(value)
        basic = direct and is_basic_index(op.args[1].type) and op.args[0].type.only(ty.NUMERIC)  # type: ignore[union-attr]
        return (
            op
            if basic and not getattr(value, "keep", False) or basic and self.in_loop(op)
            else None
        )

    def in_loop(self, op: Any) -> bool:
        return self.analysis.loop_start[op] != self.analysis.start[op]

    def undo_read(self, op: Op, index: Value, term: Term) -> None:
        g, array, path = self.clean(term).value, op.args[0], [index]
        basic = is_basic_index(op.args[1].type)
        while outer := self.viewed(array):  # so that `a[i][j]` costs one element, not a row
            array, path = outer.args[0], [outer.args[1], *path]
        if self.analysis.is_shadowed(array):
            target = self.shadows[array]
            for step in path[:-1]:
                target = self.call(syntax.read, target, step)
            self.call(syntax.write_add if basic else np.add.at, target, index, g)
            return
        before = self.adjoints.get(array)
        add = syntax.accumulate_at if basic and array.type.only(ty.NUMERIC) else scatter_add
        total = self.call(add, self.value_of(before, array), g, *path)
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
        self.shadows[result] = self.named(self.nest("if", [shared], arms, 1)[0], result)

        def undo() -> None:
            copied = self.region(lambda: self.undo_compute(op, args, [result], {}) or [])  # type: ignore[func-returns-value]
            self.nest("if", [shared], [Block(), copied], 0)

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
            fitted = self.call(unbroadcast, g, value)
            self.contribute(value, sparse(fitted, strict=not value.type.is_scalar))

        if self.analysis.is_shadowed(array):
            self.later(undo)

    def structural(self, op: Op) -> None:
        self.block.ops.append(op)
        analysis = self.analysis
        if op.results and op.result in analysis.plain:
            return
        if not self.involves_shadows(op):
            if (
                op.function is syntax.narrow
                or op.function is syntax.alike
                or op.function is dict.get
            ):
                source = op.args[2 if op.function is dict.get else 0]
                self.later(self.pass_back, op, source)
            return
        twin = self.mirrored(op)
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

    # Control flow

    def touched(self, op: Op) -> list[Value]:
        """The outer values to whose derivatives the operation's regions may add."""
        found: dict[Value, None] = {}
        for region in op.regions:
            for value in free_variables(region):
                found.update(dict.fromkeys(self.receivers(value)))
        return [value for value in found if self.analysis.has_adjoint(value)]

    def receivers(self, value: Value) -> Iterator[Value]:
        if value in self.analysis.plain and not value.type.kinds & ty.ARRAY:
            for item in self.analysis.defs[value].args:
                yield from self.receivers(item)
            return
        yield value
        outer = self.viewed(value)
        if outer:
            yield from self.receivers(outer.args[0])

    def branches(self, op: Op) -> None:
        shadowed = [k for k, result in enumerate(op.results) if self.analysis.is_shadowed(result)]
        regions, recorded = [], []
        for index, old in enumerate(op.regions):

            def forward(old: Block = old, index: int = index) -> list[Value]:
                self.sweep(old)
                twins = [self.boxed_or_unbound(old.yields[k]) for k in shadowed]
                return [*old.yields, *twins, *[Const(index == 0)] * (op.code == "try")]

            with self.recording() as steps:
                regions.append(self.region(forward, Block(old.params)))
            recorded.append(steps)
        twins = [self.twin_variable(op.results[k]) for k in shadowed]
        self.shadows.update(zip((op.results[k] for k in shadowed), twins))
        succeeded = [Var("succeeded", keep=True)] * (op.code == "try")
        self.copy_region(op, regions=regions, results=[*op.results, *twins, *succeeded])
        self.span = op.span
        self.later(self.undo_branches, op, (succeeded or op.args)[0], regions, recorded)

    def undo_branches(
        self, op: Op, condition: Value, twins: list[Block], recorded: list[Steps]
    ) -> None:
        terms = [self.adjoints.pop(result, None) for result in op.results]

        def backward(old: Block, steps: Steps) -> list[Value]:
            for value, term in zip(old.yields, terms):
                if term:
                    self.contribute(value, term)
            self.undo(steps)
            return []

        if op.code == "with":
            backward(op.regions[0], recorded[0])
            return
        touched, outer, ends, regions = self.touched(op), self.adjoints, [], []
        for old, twin, steps in zip(op.regions, twins, recorded):
            self.span = op.span
            self.adjoints = {value: outer[value] for value in touched if value in outer}
            regions.append(self.region(partial(backward, old, steps), Block(twin=twin)))
            ends.append(self.adjoints)
        self.adjoints, self.span = outer, op.span
        changed = [v for v in touched if any(end.get(v) is not outer.get(v) for end in ends)]
        for region, end in zip(regions, ends):
            self.region(lambda: [self.value_of(end.get(v), v) for v in changed], region)  # noqa: B023
        results = [self.twin_variable(value) for value in changed]
        self.block.ops.append(Op("if", [condition], results, regions, op.span))
        screening = self.screens(condition)
        for value, result in zip(changed, results):
            term = like(result, *(end.get(value) for end in ends))
            outer[value] = term._replace(strict=term.strict or screening and bool(term.used))

    def screens(self, condition: Value, depth: int = 3) -> bool:
        """Whether a condition tests for NaN or inf, so that the branch discards on purpose."""
        op = self.analysis.defs.get(condition)
        if op is None or not depth:
            return False
        if op.prim and op.prim.name in ("isnan", "isinf", "isfinite"):
            return True
        if op.function in (operator.eq, operator.ne) and op.args[0] is op.args[1]:
            return True
        inner = [value for region in op.regions for value in region.yields]
        return any(self.screens(value, depth - 1) for value in (*op.args, *inner))

    def loop(self, op: Op) -> None:
        (old,) = op.regions
        shadowed = [k for k, p in enumerate(old.params) if k and self.analysis.is_shadowed(p)]
        starts = [self.boxed_or_unbound(op.args[k]) for k in shadowed]
        params = [self.twin_variable(old.params[k]) for k in shadowed]
        results = [self.twin_variable(op.results[k - 1]) for k in shadowed]
        self.shadows.update(zip((old.params[k] for k in shadowed), params))
        self.shadows.update(zip((op.results[k - 1] for k in shadowed), results))
        exits = [k for k, inner in enumerate(old.ops) if inner.code == "require"]
        whole = op.args[0].type.only(ty.RANGE) and constant(old.yields[0]) is False and not exits
        count, trips = Var("trips", keep=True), Var("trips", keep=True)

        def forward() -> list[Value]:
            head = exits[0] + 1 if exits else 0
            self.sweep(Block(ops=old.ops[:head]))
            counted = [] if whole else [self.let("trips", self.call(operator.add, count, 1))]
            self.sweep(Block(ops=old.ops[head:]))
            return [
                *old.yields,
                *(self.boxed_or_unbound(old.yields[k]) for k in shadowed),
                *counted,
            ]

        counting = not whole
        with self.recording() as steps:
            body = self.region(forward, Block([*old.params, *params, *[count] * counting]))
        args = [*op.args, *starts, *[Const(0)] * counting]
        self.copy_region(
            op, args=args, regions=[body], results=[*op.results, *results, *[trips] * counting]
        )
        self.span = op.span
        self.later(self.undo_loop, op, body, steps, None if whole else trips)

    def backwards(self, iterable: Value, trips: Value | None) -> Value:
        if not iterable.type.only(ty.RANGE):
            return self.call(range, trips)
        made = self.analysis.defs.get(iterable)
        if trips is not None and made and made.function is range and len(made.args) == 1:
            iterable = self.call(range, trips)
        elif trips is not None:
            iterable = self.call(operator.getitem, iterable, self.call(slice, None, trips, None))
        return self.call(reversed, iterable)

    def undo_loop(self, op: Op, twin: Block, steps: Steps, trips: Value | None) -> None:
        (old,), analysis, outer = op.regions, self.analysis, self.adjoints
        carried = [k for k, param in enumerate(old.params) if k and analysis.has_adjoint(param)]
        touched = self.touched(op)
        ends = [outer.pop(op.results[k - 1], None) for k in carried]
        befores = [outer.get(value) for value in touched]
        subjects = [*(op.results[k - 1] for k in carried), *touched]
        sources = [*(old.params[k] for k in carried), *touched]
        self.span = None
        starts = [self.named(self.value_of(t, v), v) for t, v in zip([*ends, *befores], subjects)]
        params = [self.twin_variable(value) for value in sources]
        # What may have been discarded on entering a trip: by what follows the loop, or a later trip.
        marks = self.carried_marks.setdefault(op, [Term(param) for param in params[: len(carried)]])
        marks[:] = map(like, params, marks, ends)

        def backward() -> list[Value]:
            self.adjoints = dict(zip(touched, map(sparse, params[len(carried) :])))
            for k, mark in zip(carried, marks):
                self.contribute(old.yields[k], mark)
            self.undo(steps)
            self.span = None
            return [Const(False), *(self.value_of(self.adjoints.get(v), v) for v in sources)]

        iterable = self.backwards(op.args[0], trips)
        while True:
            body = self.region(backward, Block([replace(old.params[0]), *params], twin=twin))
            inner = self.adjoints
            grown = list(map(like, params, marks, map(inner.get, sources)))
            if grown == marks:
                break
            marks[:] = grown
        self.adjoints, self.span = outer, op.span
        results = [self.twin_variable(value) for value in subjects]
        self.block.ops.append(Op("for", [iterable, *starts], results, [body], op.span))
        for value, result, before in zip(touched, results[len(carried) :], befores):
            everywhere = before is not None and before.used is None
            term = like(result, None, before, inner.get(value))
            outer[value] = term._replace(used=None, strict=False) if everywhere else term
        for k, result, mark in zip(carried, results, marks):
            self.contribute(op.args[k], like(result, mark))

    # Calls

    def invoke(self, op: Op) -> None:
        callee: Function = op.attr
        params, (returned,) = callee.body.params, callee.body.yields
        twins = [self.boxed(arg) for arg, param in zip(op.args, params) if param.type.shadowed]
        found = self.add("invoke", [*op.args, *twins], attr=self.halves(callee))
        value, shadow, pullback = (self.call(operator.getitem, found, k) for k in range(3))
        self.block.ops.append(Op("let", [value], [op.result], span=op.span))
        pullback = self.let("pullback", pullback)
        if returned.type.shadowed:
            self.shadows[op.result] = self.named(shadow, op.result)
        plain = [arg for arg, p in zip(op.args, params) if p.type.varied and not p.type.shadowed]

        def undo() -> None:
            term = self.adjoints.pop(op.result, None)
            seed = self.value_of(term, op.result) if not returned.type.shadowed else Const(None)
            gradients = self.call(pullback, seed)
            for k, arg in enumerate(plain):
                g = self.call(syntax.alike, self.call(operator.getitem, gradients, k), arg)
                self.contribute(arg, sparse(g, strict=bool(arg.type.kinds & ty.ARRAY)))

        self.later(undo)

    def halves(self, callee: Function) -> Function:
        """The callee as a function that returns its result, the result's shadow and a pullback."""
        if (Reverse, callee) not in self.kept:
            new = self.kept[Reverse, callee] = Function(f"{callee.name}_vjp", Block(), callee.span)
            new.doc = f"Return the result of {callee.name}, its shadow if any, and a pullback."
            sites = {s for op in walk(callee.body) for v in op.args for s in v.type.reachable()}
            changing = {site for site in sites if site.written or site.shared}
            inner = Reverse(callee, self.world, self.kept, changing, repeatable=self.repeatable)
            new.body = inner.as_halves()
        return self.kept[Reverse, callee]

    def as_halves(self) -> Block:
        old = self.function.body
        (returned,) = old.yields
        self.shadows = {p: self.twin_variable(p) for p in old.params if p.type.shadowed}
        self.block.params = [*old.params, *self.shadows.values()]  # type: ignore[list-item]
        self.sweep(old)
        seed = Var(f"d{getattr(returned, 'name', None) or 'result'}", keep=True)

        def backward() -> list[Value]:
            if not returned.type.shadowed:
                g = self.call(syntax.alike, seed, returned)
                self.contribute(returned, sparse(g, strict=bool(returned.type.kinds & ty.ARRAY)))
            self.undo(self.steps)
            plain = [p for p in old.params if p.type.varied and not p.type.shadowed]
            self.span = None
            gradients = [self.value_of(self.adjoints.get(p), p) for p in plain]
            return [self.call(syntax.make_tuple, *gradients)]

        pullback = self.add("pullback", regions=[self.region(backward, Block([seed]))])
        shadow = self.shadows.get(returned, Const(None))
        self.block.yields = [self.call(syntax.make_tuple, returned, shadow, pullback)]
        return self.block

    def is_finite_step(self, op: Op, k: int) -> bool:
        return (
            has_constant_partial(op, k)
            or self.saturates(op, k)
            and op.result not in self.analysis.overflows
        )


def _is_mask(index: Value) -> bool:
    return index.type.only(ty.ARRAY) and index.type.numbers == ty.BOOL
