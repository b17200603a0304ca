"""Lowers calls. One that reads a whole comprehension becomes part of its loop."""

from __future__ import annotations

import operator
from typing import Any

import libcst as cst

from s2s.frontend.comprehensions import REDUCTIONS, Comprehensions
from s2s.frontend.scopes import (
    dotted,
    keyword_of,
    reads_all,
)
from s2s.ir.nodes import Value
from s2s.ir.opcodes import Opcode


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


class Calls(Comprehensions):
    def Call(self, node: cst.Call) -> Value:
        if isinstance(node.func, cst.Attribute):
            owner, name = self.value(node.func.value), self.attribute_name(node.func.attr)
            return self._call(Opcode.METHOD, owner, node, name)
        callee = self.value(node.func)
        if dotted(node.func) == "super" and not node.args and self.keys:
            first_parameter = next(iter(self.keys))
            return self.call(callee, self.load("__class__"), self.load(first_parameter))
        if builtin := _reduction(node):
            return self.choose(
                self.call(operator.is_, callee, builtin),
                lambda: self.reduce(builtin, node.args[0].value),
                lambda: self._call(Opcode.CALL, callee, node),
            )
        return self._call(Opcode.CALL, callee, node)

    def _call(self, code: Opcode, head: Value, node: cst.Call, method: str | None = None) -> Value:
        values = [self._argument(node, arg.value) for arg in node.args]
        names = (None, *map(keyword_of, node.args))
        return self.add(code, [head, *values], payload=method, names=names)

    def _argument(self, call: cst.Call, node: cst.BaseExpression) -> Value:
        used_up = isinstance(node, cst.GeneratorExp) and reads_all(call)
        return self.ListComp(node) if used_up else self.value(node)
