"""Lowers sequences of statements, branches, loops and `with`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import libcst as cst

from s2s.frontend.expressions import Expressions, methods_by_node
from s2s.frontend.flow import FALSE, MAX_NESTING, NO_EXIT, TRUE
from s2s.frontend.patterns import every, matches
from s2s.frontend.scopes import Scope, dotted, falls_through, keyword_of, statements
from s2s.ir.nodes import UNBOUND, Block, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.recursion import deep

_ITERATORS = ("zip", "enumerate", "reversed")


class Control:
    def __init__(self, code: Expressions) -> None:
        self.code, self.flow, self.value = code, code.flow, code.value
        self.methods = methods_by_node(self)  # `Lowering` adds those for the other statements

    @deep
    def run(self, steps: Sequence[Any]) -> None:
        """Lower statements in turn. A step may also be a callable.

        What follows a possible exit is nested in a branch, until nesting gets too deep. From there
        on, each step is put under a test of its own.
        """
        for k, step in enumerate(steps):
            shallow = self.flow.nesting < MAX_NESTING
            if self.flow.finished:
                return
            if self.flow.env["$skip"] is not FALSE:
                self.flow.unless_exiting(partial(self.run, steps[k:] if shallow else [step]))
                if shallow:
                    return
            elif not isinstance(step, cst.CSTNode):
                step()
            else:
                self.flow.span = self.code.locate(step)
                if isinstance(step, cst.If) and shallow and self._one_arm_exits(step):
                    self.If(step, steps[k + 1 :])
                    return
                self.statement(step)

    def _one_arm_exits(self, node: cst.If) -> bool:
        """Whether one arm always exits, so that what follows belongs in the other."""
        closed = [arm for arm in (node.body, node.orelse) if not falls_through(statements(arm))]
        return any(arm is not None and Scope(arm).exits for arm in closed)

    def statement(self, node: cst.CSTNode) -> None:
        method = self.methods.get(type(node).__name__)
        if method is None:
            keyword = str(self.flow.span and self.flow.span.statement).split()[0]
            self.flow.unsupported(f"`{keyword}`")
        elif isinstance(node, cst.BaseSmallStatement):
            self.flow.attempt(partial(method, node))
        else:
            method(node)

    def header(self, node: cst.BaseExpression, then: Callable[[Value], Any]) -> None:
        """Evaluate the expression at the head of a compound statement, which may fail too."""
        self.flow.attempt(lambda: self.flow.put("$head", self.value(node)))
        head = self.flow.env.pop("$head", UNBOUND)
        self.flow.unless_exiting(lambda: then(head))

    def iterable(self, node: cst.BaseExpression, then: Callable[[Value], Any]) -> None:
        """As `header`, but an iterator is made beside its loop, and only its parts are tried."""
        if self.flow.catching and isinstance(node, cst.Call) and dotted(node.func) in _ITERATORS:
            self._iterator(node, then)
        else:
            self.header(node, then)

    def _iterator(self, node: cst.Call, then: Callable[[Value], Any]) -> None:
        names = [keyword_of(arg) for arg in node.args]

        def gather(values: list[Value]) -> None:
            if len(values) < len(names):
                self.iterable(node.args[len(values)].value, lambda value: gather([*values, value]))
            else:
                args = [self.value(node.func), *values]
                then(self.flow.add(Opcode.CALL, args, names=(None, *names)))

        gather([])

    def If(self, node: cst.If, rest: Sequence[Any] = ()) -> None:
        """`rest` is the statements that follow, if they are to go in the arm that carries on."""

        def arm(suite: Any) -> None:
            body = statements(suite)
            self.run([*body, *rest] if rest and falls_through(body) else body)

        arms = partial(arm, node.body), partial(arm, node.orelse)
        self.header(node.test, lambda test: self.flow.branch(test, *arms))

    def _loop(self, node: cst.For | cst.While, iterable: Value | None, trip: Any) -> Value:
        scope = Scope(node.body, node.test) if isinstance(node, cst.While) else Scope(node.body)
        if isinstance(node, cst.For):
            scope.bind(node.target)
        keys = self.code.variables.carried(scope.bound)
        if cst.Yield in scope.exits:
            keys.append("$state")
        leaves = bool({cst.Return, cst.Yield} & scope.exits) or bool(self.flow.catching)
        stopped = self.flow.loop(iterable, keys, trip, leaves)
        endless = isinstance(node, cst.While) and dotted(node.test) == "True"
        if endless and cst.Break not in scope.exits:
            self.flow.leave("$stop", "$leaving")
        return stopped

    def For(self, node: cst.For) -> None:
        def trip(item: Value) -> None:
            start = partial(self.flow.attempt, partial(self.code.assign, node.target, item))
            self.run([start, *statements(node.body)])

        def iterate(iterable: Value) -> None:
            stopped = self._loop(node, iterable, trip)
            if node.orelse:
                self.flow.branch(stopped, lambda: None, partial(self._otherwise, node))

        self.iterable(node.iter, iterate)

    def _otherwise(self, node: cst.For | cst.While) -> None:
        self.flow.env.update(NO_EXIT)
        self.run(statements(node.orelse))

    def While(self, node: cst.While) -> None:
        def end() -> None:
            self.flow.leave("$stop")
            if node.orelse:
                self.flow.env["$ended"] = TRUE

        def trip(_: Value) -> None:
            body = partial(self.run, statements(node.body))
            self.header(node.test, lambda test: self.flow.branch(test, body, end))

        outer = self.flow.env.get("$ended", FALSE)
        self.flow.env["$ended"] = FALSE
        self._loop(node, None, trip)
        ended, self.flow.env["$ended"] = self.flow.env["$ended"], outer
        self.flow.branch(ended, partial(self._otherwise, node))

    def Match(self, node: cst.Match) -> None:
        def choose(cases: Sequence[cst.MatchCase], subject: Value) -> None:
            if cases:
                case = cases[0]
                tests = [partial(matches, self.code, case.pattern, subject)]
                if case.guard:
                    tests.append(partial(self.value, case.guard))
                body = partial(self.run, statements(case.body))
                self.flow.branch(every(self.code, tests), body, partial(choose, cases[1:], subject))

        self.header(node.subject, partial(choose, node.cases))

    def With(self, node: cst.With, done: int = 0) -> None:
        """Several items nest, and `done` of them have been entered."""
        item, entered = node.items[done], Var()

        def body() -> None:
            if item.asname:
                self.code.assign(item.asname.name, entered)
            if done + 1 < len(node.items):
                self.With(node, done + 1)
            else:
                self.run(statements(node.body))

        blocks = [Block([entered])]
        self.header(item.item, lambda it: self.flow.split(Opcode.WITH, [it], body, blocks=blocks))
