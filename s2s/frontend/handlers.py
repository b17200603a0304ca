"""Lowers `try`. A caught exception sets the flag `$failed`, and a handler is a branch on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import libcst as cst

from s2s.frontend.flow import FALSE, NO_EXIT, TRUE
from s2s.frontend.scopes import Scope, falls_through, statements
from s2s.frontend.statements import Statements
from s2s.ir.nodes import UNBOUND, Block, Const, Value, Var
from s2s.ir.opcodes import Opcode

_ANY_ERROR = Const(BaseException)


def _only_reports(node: cst.Try) -> bool:
    """Whether each handler raises, and reads no variable that the body sets."""
    bound = Scope(node.body).bound.keys()
    scopes = [Scope(handler.body) for handler in node.handlers]
    if any(scope.exits or bound & {*scope.read, *scope.captured} for scope in scopes):
        return False
    return not any(falls_through(statements(handler.body)) for handler in node.handlers)


class Handlers:
    def __init__(self, simple: Statements, run: Callable[[Sequence[Any]], None]) -> None:
        self.flow, self.simple, self.run = simple.flow, simple, run

    def Try(self, node: cst.Try) -> None:
        if not node.finalbody:
            self._try_except(node)
            return
        outer, protected = self.flow.catching, self.simple.protected
        self.flow.catching, self.simple.protected = [_ANY_ERROR], True
        self._try_except(node)
        self.flow.catching, self.simple.protected = outer, protected
        pending = {key: self.flow.env.get(key, UNBOUND) for key in (*NO_EXIT, "$error", "$result")}

        def resume() -> None:
            self.flow.env.update(pending)
            self._if_failed(lambda error: self.flow.attempt(partial(self.flow.throw, error)))

        self.flow.env.update(NO_EXIT)
        self.run([*statements(node.finalbody), resume])

    def _if_failed(self, handle: Callable[[Value], Any], otherwise: Sequence[Any] = ()) -> None:
        def failed() -> None:
            self.flow.env.update(NO_EXIT)
            handle(self.flow.env["$error"])

        def succeeded() -> None:
            self.flow.env["$failed"] = FALSE
            self.run(otherwise)

        self.flow.branch(self.flow.env["$failed"], failed, succeeded)

    def _try_except(self, node: cst.Try) -> None:
        body, outer = statements(node.body), self.flow.catching
        caught = [self.simple.value(h.type) if h.type else _ANY_ERROR for h in node.handlers]
        handle = partial(self._dispatch, list(zip(caught, node.handlers)), bool(outer))
        one_step = len(body) == 1 and isinstance(body[0], cst.BaseSmallStatement)
        if caught and not outer and (one_step and not node.orelse or _only_reports(node)):
            error = Var("error")
            arms = partial(self.run, body), partial(handle, error)
            self.flow.split(Opcode.TRY, caught, *arms, blocks=[Block(), Block([error])])
            self.run(statements(node.orelse))
            return
        # Each statement is tried by itself, so that a handler sees the work done so far.
        self.flow.catching = [*caught, *outer]
        self.run(body)
        self.flow.catching = outer
        if caught:
            self._if_failed(handle, statements(node.orelse))

    def _dispatch(
        self, handlers: list[tuple[Value, cst.ExceptHandler]], nested: bool, error: Value
    ) -> None:
        """Run the first handler that matches. If `nested`, the error may be for an outer `try`."""
        if not handlers:
            self.flow.attempt(partial(self.flow.throw, error))
            return
        (kind, handler), *others = handlers
        test = self.flow.call(isinstance, error, kind) if others or nested else TRUE
        handle = partial(self._handle, handler, error)
        self.flow.branch(test, handle, partial(self._dispatch, others, nested, error))

    def _handle(self, handler: cst.ExceptHandler, error: Value) -> None:
        outer, self.simple.handling = self.simple.handling, error
        if handler.name:
            self.simple.assign(handler.name.name, error)
        self.run(statements(handler.body))
        self.simple.handling = outer
