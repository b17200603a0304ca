"""Lowers names, literals, operators, and the targets of assignments."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import libcst as cst

from s2s.errors import Span, located
from s2s.frontend.flow import FALSE, NONE, TRUE, Flow, unset
from s2s.frontend.scopes import name_of
from s2s.frontend.strings import format_template
from s2s.helpers.checks import refuse
from s2s.ir import syntax
from s2s.ir.nodes import UNBOUND, Const, Value
from s2s.ir.opcodes import Opcode

# By the name of libcst's class. `AddAssign` and its kin are found through `Add`.
OPERATORS = {
    "Add": "add",
    "Subtract": "sub",
    "Multiply": "mul",
    "Divide": "truediv",
    "FloorDivide": "floordiv",
    "Modulo": "mod",
    "Power": "pow",
    "MatrixMultiply": "matmul",
    "LeftShift": "lshift",
    "RightShift": "rshift",
    "BitAnd": "and_",
    "BitOr": "or_",
    "BitXor": "xor",
    "Minus": "neg",
    "Plus": "pos",
    "BitInvert": "invert",
    "Not": "not_",
    "LessThan": "lt",
    "LessThanEqual": "le",
    "GreaterThan": "gt",
    "GreaterThanEqual": "ge",
    "Equal": "eq",
    "NotEqual": "ne",
    "Is": "is_",
    "IsNot": "is_not",
}
_MEMBERSHIP = {"In": syntax.is_in, "NotIn": syntax.not_in}
_SINGLETONS = {"True": TRUE, "False": FALSE, "None": NONE}


def _operator(node: cst.CSTNode) -> Any:
    kind = type(node).__name__
    return _MEMBERSHIP.get(kind) or getattr(operator, OPERATORS[kind])


class Expressions(Flow):
    """Each method that is named after a libcst class lowers that class."""

    def __init__(self, span: Span, locate: Callable[..., Span], owner: str | None) -> None:
        super().__init__(span)
        self.locate = locate
        self.owner = owner  # the enclosing class, by which private names are mangled
        self.keys: dict[str, str] = {}  # the `env` key of each local name
        self.cells: set[str] = set()  # keys whose value is a list of one item, shared with closures
        self.plain = True  # nothing so far needs the function's own frame, or is unsupported

    def value(self, node: cst.BaseExpression) -> Value:
        outer = self.span
        self.span = self.locate(node, outer)
        method = getattr(self, type(node).__name__, None)
        result = method(node) if method else self.unsupported(f"`{type(node).__name__.lower()}`")
        self.span = outer
        return result

    def unsupported(self, what: str, advice: str = "") -> Value:
        """Stand in for a construct with a refusal, which is raised only if it is reached."""
        self.plain = False
        cause = f"{what} is not supported in a function that a derivative passes through"
        advice = advice or "Move it into a helper that takes no differentiated value."
        return self.call(refuse, located(self.span, cause, advice))

    def attribute_name(self, node: cst.Name) -> str:
        name = name_of(node)
        if self.owner and name.startswith("__") and not name.endswith("__"):
            return f"_{self.owner.lstrip('_')}{name}"
        return name

    # Names and targets

    def load(self, name: str) -> Value:
        if name not in self.keys:
            self.plain &= name not in ("eval", "exec", "locals", "vars", "globals")
            return self.add(Opcode.GLOBAL, payload=name)
        key = self.keys[name]
        if self.env.get(unset(key), FALSE) is not FALSE:
            self.branch(self.env[unset(key)], partial(self._raise_unbound, name))
            self.env[unset(key)] = FALSE
        held = self.env.get(key, UNBOUND)
        return self.call(operator.getitem, held, 0) if key in self.cells else held

    def _raise_unbound(self, name: str) -> None:
        self.call(syntax.throw, self.call(UnboundLocalError, f"`{name}` has no value"))

    def store(self, name: str, value: Value) -> None:
        key = self.keys.get(name)
        if key and unset(key) in self.env:
            self.env[unset(key)] = TRUE if value is UNBOUND else FALSE
        if key is None:
            self.plain = False
            self.call(syntax.set_global, name, value)
        elif key in self.cells:
            self.call(operator.setitem, self.env[key], 0, self.let(name, value))
        else:
            self.env[key] = self.let(name, value)

    def make_cell(self, key: str) -> None:
        """Keep a variable in a list of one item, so that closures see it change."""
        self.cells.add(key)
        cell = self.call(syntax.make_list, self.env.get(key, NONE))
        self.env[key] = self.let(f"{key.partition('@')[0]}_cell", cell)

    def assign(self, target: cst.BaseExpression, value: Value) -> None:
        if isinstance(target, cst.Name):
            self.store(name_of(target), value)
        elif isinstance(target, cst.Subscript):
            self.call(operator.setitem, self.value(target.value), self.index(target), value)
        elif isinstance(target, cst.Attribute):
            self.call(setattr, self.value(target.value), self.attribute_name(target.attr), value)
        else:
            assert isinstance(target, cst.Tuple | cst.List)
            starred = [isinstance(element, cst.StarredElement) for element in target.elements]
            for element, item in zip(target.elements, self.unpack(value, starred)):
                self.assign(element.value, item)

    def unpack(self, value: Value, starred: Sequence[bool]) -> list[Value]:
        """The item for each target of an unpacking. `starred` says which takes the rest."""
        count = len(starred)
        indices: list[Any] = list(range(count))
        if any(starred):
            star, items = starred.index(True), self.call(list, value)
            after = list(range(star + 1 - count, 0))
            indices[star:] = [slice(star, after[0] if after else None), *after]
        else:
            items = self.call(syntax.unpack, value, count)
        return [self.call(operator.getitem, items, index) for index in indices]

    def Name(self, node: cst.Name) -> Value:
        return _SINGLETONS.get(node.value) or self.load(name_of(node))

    def NamedExpr(self, node: cst.NamedExpr) -> Value:
        self.assign(node.target, self.value(node.value))
        return self.value(node.target)

    def Attribute(self, node: cst.Attribute) -> Value:
        return self.call(getattr, self.value(node.value), self.attribute_name(node.attr))

    def index(self, node: cst.Subscript) -> Value:
        items = [self._index_part(element.slice) for element in node.slice]
        single = len(items) == 1 and not isinstance(node.slice[0].comma, cst.Comma)
        return items[0] if single else self.call(syntax.make_tuple, *items)

    def _index_part(self, part: cst.BaseSlice) -> Value:
        if isinstance(part, cst.Slice):
            bounds = part.lower, part.upper, part.step
            return self.call(slice, *(self.value(bound) if bound else NONE for bound in bounds))
        assert isinstance(part, cst.Index)
        if part.star:
            return self.unsupported("`*` in a subscript", "Build the index as a tuple first.")
        return self.value(part.value)

    def Subscript(self, node: cst.Subscript) -> Value:
        return self.call(operator.getitem, self.value(node.value), self.index(node))

    # Literals

    def Integer(self, node: Any) -> Value:
        return Const(node.evaluated_value)

    Float = Imaginary = SimpleString = Integer

    def Ellipsis(self, node: cst.Ellipsis) -> Value:
        return Const(...)

    def FormattedString(self, node: Any) -> Value:
        if isinstance(node, cst.ConcatenatedString) and node.evaluated_value is not None:
            return Const(node.evaluated_value)
        values: list[Value] = []
        template = format_template(node, lambda part: values.append(self.value(part)))
        return self.call(syntax.text, template, *values)

    ConcatenatedString = FormattedString

    def _display(self, node: Any, make: Any, convert: Any) -> Value:
        if not any(isinstance(element, cst.StarredElement) for element in node.elements):
            return self.call(make, *(self.value(element.value) for element in node.elements))
        items = self.call(syntax.make_list)
        for element in node.elements:
            method = "extend" if isinstance(element, cst.StarredElement) else "append"
            self.add(Opcode.METHOD, [items, self.value(element.value)], payload=method)
        return items if convert is list else self.call(convert, items)

    def Tuple(self, node: cst.Tuple) -> Value:
        return self._display(node, syntax.make_tuple, tuple)

    def List(self, node: cst.List) -> Value:
        return self._display(node, syntax.make_list, list)

    def Set(self, node: cst.Set) -> Value:
        return self._display(node, syntax.make_set, set)

    def Dict(self, node: Any) -> Value:
        if all(isinstance(element, cst.DictElement) for element in node.elements):
            flat = [self.value(n) for e in node.elements for n in (e.key, e.value)]
            return self.call(syntax.make_dict, *flat)
        entries = self.call(syntax.make_dict)
        for element in node.elements:
            if isinstance(element, cst.DictElement):
                pair = self.value(element.key), self.value(element.value)
                self.call(operator.setitem, entries, *pair)
            else:
                self.add(Opcode.METHOD, [entries, self.value(element.value)], payload="update")
        return entries

    # Operators

    def UnaryOperation(self, node: cst.UnaryOperation) -> Value:
        return self.call(_operator(node.operator), self.value(node.expression))

    def BinaryOperation(self, node: cst.BinaryOperation) -> Value:
        return self.call(_operator(node.operator), self.value(node.left), self.value(node.right))

    def BooleanOperation(self, node: cst.BooleanOperation) -> Value:
        left = self.value(node.left)
        if isinstance(node.operator, cst.And):
            return self.choose(left, lambda: self.value(node.right), lambda: left)
        return self.choose(left, lambda: left, lambda: self.value(node.right))

    def Comparison(self, node: cst.Comparison) -> Value:
        def compare(left: Value, rest: Sequence[cst.ComparisonTarget]) -> Value:
            right = self.value(rest[0].comparator)
            holds = self.call(_operator(rest[0].operator), left, right)
            if len(rest) == 1:
                return holds
            return self.choose(holds, lambda: compare(right, rest[1:]), lambda: holds)

        return compare(self.value(node.left), node.comparisons)

    def IfExp(self, node: cst.IfExp) -> Value:
        test = self.value(node.test)
        return self.choose(test, lambda: self.value(node.body), lambda: self.value(node.orelse))
