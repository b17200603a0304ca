"""Lowers the statements that have no body."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import libcst as cst

from s2s.frontend.calls import Calls
from s2s.frontend.expressions import OPERATORS
from s2s.frontend.flow import NONE
from s2s.frontend.scopes import (
    dotted,
    targets,
)
from s2s.ir import syntax
from s2s.ir.nodes import UNBOUND, Const, Value
from s2s.ir.opcodes import Opcode


class Statements(Calls):
    handling: Value | None = None  # the exception that a bare `raise` raises again
    protected = False  # a `finally` clause will still run

    def Pass(self, node: cst.CSTNode) -> None:
        pass

    Global = Nonlocal = Pass

    def Expr(self, node: cst.Expr) -> None:
        if not isinstance(node.value, cst.Yield):
            self.value(node.value)
        elif isinstance(given := node.value.value, cst.From):
            self.loop(self.value(given.item), ["$state"], self._yield_or_return, leaves=True)
        else:
            self._yield_or_return(self.value(given) if given else NONE)

    def yield_item(self, item: Value) -> Value:
        """Hand an item to the consuming loop. Returns whether that loop stops."""
        stop, self.env["$state"] = self.nest(Opcode.YIELD, [item, self.env["$state"]], [], 2)
        return stop

    def _yield_or_return(self, item: Value) -> None:
        self.branch(self.yield_item(item), partial(self.Return, cst.Return()))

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
            old = self.value(target)
            self.assign(target, self.call(syntax.augment, in_place, old, self.value(node.value)))
            return
        assert isinstance(target, cst.Subscript | cst.Attribute)
        owner = self.value(target.value)
        get: Callable[..., Any]
        put: Callable[..., Any]
        if isinstance(target, cst.Subscript):
            get, put, key = operator.getitem, operator.setitem, self.index(target)
        else:
            get, put, key = getattr, setattr, Const(self.attribute_name(target.attr))
        old = self.call(get, owner, key)
        new = self.call(syntax.augment, in_place, old, self.value(node.value), owner)
        self.call(put, owner, key, new)

    def Del(self, node: cst.Del) -> None:
        for target in targets(node.target):
            if isinstance(target, cst.Subscript):
                self.call(operator.delitem, self.value(target.value), self.index(target))
            elif isinstance(target, cst.Attribute):
                self.call(delattr, self.value(target.value), self.attribute_name(target.attr))
            else:
                self.assign(target, UNBOUND)

    def Import(self, node: cst.Import) -> None:
        for alias in node.names:
            path = dotted(alias.name)
            module, top = self.add(Opcode.IMPORT, payload=path), path.partition(".")[0]
            if alias.asname:
                self.assign(alias.asname.name, module)
            else:
                self.store(top, self.add(Opcode.IMPORT, payload=top))

    def ImportFrom(self, node: Any) -> None:
        path = "." * len(node.relative) + dotted(node.module)
        for alias in node.names:
            name = dotted(alias.name)
            found = self.call(getattr, self.add(Opcode.IMPORT, [name], payload=path), name)
            self.assign(alias.asname.name if alias.asname else alias.name, found)

    def Return(self, node: cst.Return) -> None:
        result = self.value(node.value) if node.value else NONE
        result = self.env.get("$state", result)
        if not self.protected:
            # Nothing reads the variables again, so they need no merging.
            self.env.update({k: UNBOUND for k in self.keys.values() if k not in self.cells})
        self.env["$result"] = result
        self.leave("$stop", "$leaving")

    def Break(self, node: cst.Break) -> None:
        self.leave("$stop")

    def Continue(self, node: cst.Continue) -> None:
        self.leave()

    def throw(self, *args: Any) -> None:
        self.call(syntax.throw, *args)
        self.dead = True

    def Raise(self, node: cst.Raise) -> None:
        if node.exc:
            parts = [node.exc, node.cause.item] if node.cause else [node.exc]
            self.throw(*map(self.value, parts))
        else:
            self.throw(self.handling or self.unsupported("`raise` outside a handler"))

    def Assert(self, node: cst.Assert) -> None:
        def fail() -> None:
            message = [self.value(node.msg)] if node.msg else []
            self.throw(self.call(AssertionError, *message))

        if __debug__:
            self.branch(self.value(node.test), lambda: None, fail)
