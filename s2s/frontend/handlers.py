"""Lowers `try`. A caught exception becomes an exit, and a handler a branch on its flag."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import libcst as cst

from s2s.frontend.control import Control
from s2s.frontend.flow import CALM, FALSE, TRUE
from s2s.frontend.scopes import (
    statements,
)
from s2s.ir.nodes import UNBOUND, Block, Const, Value, Var
from s2s.ir.opcodes import Opcode


class Handlers(Control):
    def Try(self, node: cst.Try) -> None:
        if not node.finalbody:
            self._try_except(node)
            return
        outer, protected = self.catching, self.protected
        self.catching, self.protected = [Const(BaseException)], True
        self._try_except(node)
        self.catching, self.protected = outer, protected
        pending = {key: self.env.get(key, UNBOUND) for key in (*CALM, "$error", "$result")}

        def resume() -> None:
            self.env.update(pending)
            self._if_failed(lambda error: self.attempt(partial(self.throw, error)))

        self.env.update(CALM)
        self.run([*statements(node.finalbody), resume])

    def _if_failed(self, handle: Callable[[Value], Any], otherwise: Sequence[Any] = ()) -> None:
        def failed() -> None:
            self.env.update(CALM)
            handle(self.env["$error"])

        def succeeded() -> None:
            self.env["$failed"] = FALSE
            self.run(otherwise)

        self.branch(self.env["$failed"], failed, succeeded)

    def _try_except(self, node: cst.Try) -> None:
        body, outer = statements(node.body), self.catching
        caught = [self.value(h.type) if h.type else Const(BaseException) for h in node.handlers]
        handle = partial(self._dispatch, list(zip(caught, node.handlers)), bool(outer))
        one_step = len(body) == 1 and isinstance(body[0], cst.BaseSmallStatement)
        if one_step and caught and not outer and not node.orelse:
            error = Var("error")
            arms = partial(self.run, body), partial(handle, error)
            self.split(Opcode.TRY, caught, *arms, blocks=[Block(), Block([error])])
            return
        # Each statement is tried by itself, so that a handler sees the work done so far.
        self.catching = [*caught, *outer]
        self.run(body)
        self.catching = outer
        if caught:
            self._if_failed(handle, statements(node.orelse))

    def _dispatch(
        self, handlers: list[tuple[Value, cst.ExceptHandler]], nested: bool, error: Value
    ) -> None:
        """Run the first handler that matches. If `nested`, the error may be for an outer `try`."""
        if not handlers:
            self.attempt(partial(self.throw, error))
            return
        (kind, handler), *others = handlers
        test = self.call(isinstance, error, kind) if others or nested else TRUE
        handle = partial(self._handle, handler, error)
        self.branch(test, handle, partial(self._dispatch, others, nested, error))

    def _handle(self, handler: cst.ExceptHandler, error: Value) -> None:
        outer, self.handling = self.handling, error
        if handler.name:
            self.assign(handler.name.name, error)
        self.run(statements(handler.body))
        self.handling = outer
