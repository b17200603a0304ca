"""Lowers comprehensions to loops."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import libcst as cst

from s2s.frontend.expressions import Expressions
from s2s.frontend.flow import FALSE, NONE, TRUE, Step
from s2s.frontend.scopes import (
    Scope,
    children,
    loop_variables,
)
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value
from s2s.ir.opcodes import Opcode

REDUCTIONS: dict[str, Any] = {f.__name__: f for f in (sum, any, all, max, min)}


class Comprehensions(Expressions):
    def comprehend(
        self, node: Any, emit: Step, carried: Sequence[str] = (), first: Any = None
    ) -> None:
        """Run `emit` for each element. It may leave the loops, and may change `carried`.

        `first` is the first iterable, if that has been evaluated already.
        """
        first, outer = first or self.value(node.for_in.iter), self.keys
        inside, own = Scope(*children(node)), loop_variables(node)
        self.keys = outer | {name: f"{name}@{id(node)}" for name in own}
        for name in own:
            if name in inside.captured:
                self.make_cell(self.keys[name])
        assigned = [*carried, *(self.keys[name] for name in inside.bound if name in self.keys)]

        def filtered(clause: cst.CompFor, tests: Sequence[cst.CompIf]) -> None:
            if tests:
                self.branch(self.value(tests[0].test), lambda: filtered(clause, tests[1:]))
            elif clause.inner_for_in:
                iterate(clause.inner_for_in, self.value(clause.inner_for_in.iter))
            else:
                emit()

        def iterate(clause: cst.CompFor, iterable: Value) -> None:
            def trip(item: Value) -> None:
                self.assign(clause.target, item)
                filtered(clause, clause.ifs)

            self.env["$stop"] = self.loop(iterable, assigned, trip)

        iterate(node.for_in, first)
        self.env["$stop"], self.keys = FALSE, outer

    def reduce(self, builtin: Any, node: Any) -> Value:
        """One of `REDUCTIONS` of a comprehension, as one loop with no list."""
        if builtin in (max, min):
            return self._extreme(operator.gt if builtin is max else operator.lt, node)
        return self._sum(node) if builtin is sum else self._search(builtin is any, node)

    def _sum(self, node: Any) -> Value:
        key = f"$total@{id(node)}"
        self.env[key] = Const(0)

        def emit() -> None:
            item = self.value(node.elt)
            self.env[key] = self.let("total", self.call(operator.add, self.env[key], item))

        self.comprehend(node, emit, [key])
        return self.env.pop(key)

    def _search(self, wanted: bool, node: Any) -> Value:
        """Stop at the first item whose truth is `wanted`: True for `any`, False for `all`."""
        key = f"$found@{id(node)}"
        self.env[key], settled = (FALSE, TRUE) if wanted else (TRUE, FALSE)

        def emit() -> None:
            item = self.value(node.elt)
            decisive = item if wanted else self.call(operator.not_, item)
            self.branch(decisive, lambda: self.env.update({key: settled, "$stop": TRUE}))

        self.comprehend(node, emit, [key])
        return self.env.pop(key)

    def _extreme(self, better: Any, node: Any) -> Value:
        key = f"$best@{id(node)}"
        self.env[key] = NONE

        def emit() -> None:
            item, best = self.value(node.elt), self.env[key]
            first = self.call(operator.is_, best, None)
            takes_over = self.choose(first, lambda: first, lambda: self.call(better, item, best))
            self.branch(takes_over, lambda: self.put(key, item))

        def fail() -> None:
            self.call(syntax.throw, self.call(ValueError, "the iterable is empty"))

        self.comprehend(node, emit, [key])
        best = self.env.pop(key)
        self.branch(self.call(operator.is_, best, None), fail)
        return self.call(syntax.narrow, best, ty.EVERY_KIND & ~ty.NONE)

    def ListComp(self, node: Any) -> Value:
        items = self.let("items", self.call(syntax.make_list), keep=False)

        def append() -> None:
            self.add(Opcode.METHOD, [items, self.value(node.elt)], payload="append")

        self.comprehend(node, append)
        return items

    def SetComp(self, node: cst.SetComp) -> Value:
        return self.call(set, self.ListComp(node))

    def DictComp(self, node: cst.DictComp) -> Value:
        entries = self.let("entries", self.call(syntax.make_dict), keep=False)

        def insert() -> None:
            self.call(operator.setitem, entries, self.value(node.key), self.value(node.value))

        self.comprehend(node, insert)
        return entries
