"""Lowers the statements that have no body."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import libcst as cst

from s2s.frontend.expressions import OPERATORS, Expressions
from s2s.frontend.flow import NONE
from s2s.frontend.scopes import dotted, targets
from s2s.ir import syntax
from s2s.ir.nodes import UNBOUND, Value
from s2s.ir.opcodes import Opcode


class Statements:
    def __init__(self, code: Expressions) -> None:
        self.code, self.flow, self.value, self.assign = code, code.flow, code.value, code.assign
        self.handling: Value | None = None  # the exception that a bare `raise` raises again
        self.protected = False  # a `finally` clause will still run

    def Pass(self, node: cst.CSTNode) -> None:
        pass

    Global = Nonlocal = Pass

    def Expr(self, node: cst.Expr) -> None:
        if not isinstance(node.value, cst.Yield):
            self.value(node.value)
        elif isinstance(given := node.value.value, cst.From):
            self.flow.loop(self.value(given.item), ["$state"], self._yield_or_return, leaves=True)
        else:
            self._yield_or_return(self.value(given) if given else NONE)

    def _yield_or_return(self, item: Value) -> None:
        self.flow.branch(self.flow.yield_item(item), partial(self.Return, cst.Return()))

    def Assign(self, node: cst.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target.target, value)

    def AnnAssign(self, node: cst.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.value(node.value))

    def AugAssign(self, node: cst.AugAssign) -> None:
        name = OPERATORS[type(node.operator).__name__.removesuffix("Assign")]
        in_place, target = getattr(operator, f"i{name.rstrip('_')}"), node.target
        if isinstance(target, cst.Name):
            old, operand = self.value(target), self.value(node.value)
            self.assign(target, self.flow.call(syntax.augment, in_place, old, operand))
            return
        assert isinstance(target, cst.Subscript | cst.Attribute)
        owner, key = self.code.place(target)
        is_item = isinstance(target, cst.Subscript)
        get, put = (operator.getitem, operator.setitem) if is_item else (getattr, setattr)
        old = self.flow.call(get, owner, key)
        new = self.flow.call(syntax.augment, in_place, old, self.value(node.value), owner)
        self.flow.call(put, owner, key, new)

    def Del(self, node: cst.Del) -> None:
        for target in targets(node.target):
            if isinstance(target, cst.Subscript | cst.Attribute):
                delete = operator.delitem if isinstance(target, cst.Subscript) else delattr
                self.flow.call(delete, *self.code.place(target))
            else:
                self.assign(target, UNBOUND)

    def Import(self, node: cst.Import) -> None:
        for alias in node.names:
            path = dotted(alias.name)
            module, top = self.flow.add(Opcode.IMPORT, payload=path), path.partition(".")[0]
            if alias.asname:
                self.assign(alias.asname.name, module)
            else:
                self.code.variables.store(top, self.flow.add(Opcode.IMPORT, payload=top))

    def ImportFrom(self, node: Any) -> None:
        path = "." * len(node.relative) + dotted(node.module)
        for alias in node.names:
            name = dotted(alias.name)
            module = self.flow.add(Opcode.IMPORT, [name], payload=path)
            found = self.flow.call(getattr, module, name)
            self.assign(alias.asname.name if alias.asname else alias.name, found)

    def Return(self, node: cst.Return) -> None:
        result = self.value(node.value) if node.value else NONE
        result = self.flow.env.get("$state", result)
        if not self.protected:
            self.code.variables.forget()  # nothing reads them again, so they need no merging
        self.flow.env["$result"] = result
        self.flow.leave("$stop", "$leaving")

    def Break(self, node: cst.Break) -> None:
        self.flow.leave("$stop")

    def Continue(self, node: cst.Continue) -> None:
        self.flow.leave()

    def Raise(self, node: cst.Raise) -> None:
        if node.exc:
            parts = [node.exc, node.cause.item] if node.cause else [node.exc]
            self.flow.throw(*map(self.value, parts))
        else:
            self.flow.throw(self.handling or self.flow.unsupported("`raise` outside a handler"))

    def Assert(self, node: cst.Assert) -> None:
        def fail() -> None:
            message = [self.value(node.msg)] if node.msg else []
            self.flow.throw(self.flow.call(AssertionError, *message))

        if __debug__:
            self.flow.branch(self.value(node.test), lambda: None, fail)
