"""Lowers comprehensions to loops, and calls, which may use a comprehension up.

`sum(x * x for x in xs)` becomes one loop that adds to a total, and no list is made.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import libcst as cst

from s2s.frontend.expressions import Expressions
from s2s.frontend.flow import FALSE, NONE, TRUE, Step
from s2s.frontend.scopes import Scope, children, dotted, keyword_of, loop_variables, reads_all
from s2s.helpers import sums
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value
from s2s.ir.opcodes import Opcode

REDUCTIONS: dict[str, Any] = {f.__name__: f for f in (sum, any, all, max, min)}


def _reduction(node: cst.Call) -> Any:
    """The builtin that the call seems to apply to a comprehension, if one loop can do both."""
    builtin = REDUCTIONS.get(dotted(node.func))
    if builtin is None or len(node.args) != 1 or node.args[0].star:
        return None
    source = node.args[0].value
    stops_early = builtin in (any, all)  # whereas a list is made in full
    if isinstance(source, cst.ListComp):
        return None if stops_early else builtin
    return builtin if isinstance(source, cst.GeneratorExp) else None


class Comprehensions:
    def __init__(self, code: Expressions) -> None:
        self.code, self.flow, self.variables = code, code.flow, code.variables
        self.value = code.value

    def Call(self, node: cst.Call) -> Value:
        if isinstance(node.func, cst.Attribute):
            owner, name = self.value(node.func.value), self.code.attribute_name(node.func.attr)
            return self._call(Opcode.METHOD, owner, node, name)
        callee = self.value(node.func)
        if dotted(node.func) == "super" and not node.args and self.variables.keys:
            first_parameter = next(iter(self.variables.keys))
            return self.flow.call(callee, *map(self.variables.load, ("__class__", first_parameter)))
        if builtin := _reduction(node):
            return self.flow.choose(
                self.flow.call(operator.is_, callee, builtin),
                lambda: self._reduce(builtin, node.args[0].value),
                lambda: self._call(Opcode.CALL, callee, node),
            )
        return self._call(Opcode.CALL, callee, node)

    def _call(self, code: Opcode, head: Value, node: cst.Call, method: str | None = None) -> Value:
        values = [self._argument(node, arg.value) for arg in node.args]
        names = (None, *map(keyword_of, node.args))
        return self.flow.add(code, [head, *values], payload=method, names=names)

    def _argument(self, call: cst.Call, node: cst.BaseExpression) -> Value:
        used_up = isinstance(node, cst.GeneratorExp) and reads_all(call)
        return self.ListComp(node) if used_up else self.value(node)

    def comprehend(
        self, node: Any, emit: Step, carried: Sequence[str] = (), first: Any = None
    ) -> None:
        """Run `emit` for each element. It may leave the loops, and may change `carried`.

        `first` is the first iterable, if that has been evaluated already.
        """
        first, outer = first or self.value(node.for_in.iter), self.variables.keys
        inside, own = Scope(*children(node)), loop_variables(node)
        keys = self.variables.keys = outer | {name: f"{name}@{id(node)}" for name in own}
        for name in filter(inside.captured.__contains__, own):
            self.variables.make_cell(keys[name])
        assigned = [*carried, *(keys[name] for name in inside.bound if name in keys)]

        def filtered(clause: cst.CompFor, tests: Sequence[cst.CompIf]) -> None:
            if tests:
                self.flow.branch(self.value(tests[0].test), lambda: filtered(clause, tests[1:]))
            elif clause.inner_for_in:
                iterate(clause.inner_for_in, self.value(clause.inner_for_in.iter))
            else:
                emit()

        def iterate(clause: cst.CompFor, iterable: Value) -> None:
            def trip(item: Value) -> None:
                self.code.assign(clause.target, item)
                filtered(clause, clause.ifs)

            self.flow.env["$stop"] = self.flow.loop(iterable, assigned, trip)

        iterate(node.for_in, first)
        self.flow.env["$stop"], self.variables.keys = FALSE, outer

    def _reduce(self, builtin: Any, node: Any) -> Value:
        """One of `REDUCTIONS` of a comprehension, as one loop with no list."""
        if builtin in (max, min):
            return self._extreme(operator.gt if builtin is max else operator.lt, node)
        return self._sum(node) if builtin is sum else self._search(builtin is any, node)

    def _sum(self, node: Any) -> Value:
        key, lost = f"$total@{id(node)}", f"$lost@{id(node)}"
        self.flow.env.update({key: Const(0), lost: Const(0.0)})

        def emit() -> None:
            terms = self.flow.env[key], self.value(node.elt)
            self.flow.put(key, self.flow.let("total", self.flow.call(operator.add, *terms)))
            if sums.COMPENSATED:
                error = self.flow.call(sums.rounding_error, *terms, self.flow.env[key])
                self.flow.put(lost, self.flow.call(operator.add, self.flow.env[lost], error))

        self.comprehend(node, emit, [key, lost])
        return self.flow.call(sums.corrected, self.flow.env.pop(key), self.flow.env.pop(lost))

    def _search(self, wanted: bool, node: Any) -> Value:
        """Stop at the first item whose truth is `wanted`: True for `any`, False for `all`."""
        key = f"$found@{id(node)}"
        self.flow.env[key], settled = (FALSE, TRUE) if wanted else (TRUE, FALSE)

        def emit() -> None:
            item = self.value(node.elt)
            decisive = item if wanted else self.flow.call(operator.not_, item)
            self.flow.branch(decisive, lambda: self.flow.env.update({key: settled, "$stop": TRUE}))

        self.comprehend(node, emit, [key])
        return self.flow.env.pop(key)

    def _extreme(self, beats: Any, node: Any) -> Value:
        key = f"$best@{id(node)}"
        self.flow.env[key] = NONE

        def emit() -> None:
            item, best = self.value(node.elt), self.flow.env[key]
            first = self.flow.call(operator.is_, best, None)
            compare = partial(self.flow.call, beats, item, best)
            wins = self.flow.choose(first, lambda: first, compare)
            self.flow.branch(wins, lambda: self.flow.put(key, item))

        def fail() -> None:
            self.flow.call(syntax.throw, self.flow.call(ValueError, "the iterable is empty"))

        self.comprehend(node, emit, [key])
        best = self.flow.env.pop(key)
        self.flow.branch(self.flow.call(operator.is_, best, None), fail)
        return self.flow.call(syntax.narrow, best, ty.EVERY_KIND & ~ty.NONE)

    def ListComp(self, node: Any) -> Value:
        items = self.flow.let("items", self.flow.call(syntax.make_list), keep=False)
        self.comprehend(node, lambda: self.flow.method(items, "append", self.value(node.elt)))
        return items

    def SetComp(self, node: cst.SetComp) -> Value:
        return self.flow.call(set, self.ListComp(node))

    def DictComp(self, node: cst.DictComp) -> Value:
        entries = self.flow.let("entries", self.flow.call(syntax.make_dict), keep=False)

        def insert() -> None:
            self.flow.call(operator.setitem, entries, *map(self.value, (node.key, node.value)))

        self.comprehend(node, insert)
        return entries
