"""Lowers names, literals, operators, and the targets of assignments."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import groupby
from typing import Any

import libcst as cst

from s2s.errors import Span
from s2s.frontend.flow import FALSE, NONE, TRUE
from s2s.frontend.scopes import name_of
from s2s.frontend.variables import Variables
from s2s.ir import syntax
from s2s.ir.nodes import Const, Value
from s2s.ir.recursion import deep

# By the name of libcst's class. `AddAssign` and its kin are found through `Add`.
OPERATORS = {
    **{"Add": "add", "Subtract": "sub", "Multiply": "mul", "MatrixMultiply": "matmul"},
    **{"Divide": "truediv", "FloorDivide": "floordiv", "Modulo": "mod", "Power": "pow"},
    **{"BitAnd": "and_", "BitOr": "or_", "BitXor": "xor", "BitInvert": "invert"},
    **{"LeftShift": "lshift", "RightShift": "rshift", "Minus": "neg", "Plus": "pos", "Not": "not_"},
    **{"LessThan": "lt", "LessThanEqual": "le", "GreaterThan": "gt", "GreaterThanEqual": "ge"},
    **{"Equal": "eq", "NotEqual": "ne", "Is": "is_", "IsNot": "is_not"},
}
_MEMBERSHIP = {"In": syntax.is_in, "NotIn": syntax.not_in}
_SINGLETONS = {"True": TRUE, "False": FALSE, "None": NONE}


def _operator(node: cst.CSTNode) -> Any:
    kind = type(node).__name__
    return _MEMBERSHIP.get(kind) or getattr(operator, OPERATORS[kind])


def methods_by_node(*parts: object) -> dict[str, Callable[..., Any]]:
    """The methods that are named after a libcst class. Each lowers the nodes of that class."""
    return {name: getattr(p, name) for p in parts for name in vars(type(p)) if name[0].isupper()}


class Expressions:
    def __init__(self, variables: Variables, locate: Callable[..., Span], cls: str | None) -> None:
        self.flow, self.variables, self.locate = variables.flow, variables, locate
        self.cls = cls  # the enclosing class, whose name Python adds to private names
        self.methods = methods_by_node(self)  # `Lowering` adds those for calls, lambdas and so on

    @deep
    def value(self, node: cst.BaseExpression) -> Value:
        outer, kind = self.flow.span, type(node).__name__
        self.flow.span = self.locate(node, outer)
        method = self.methods.get(kind)
        result = method(node) if method else self.flow.unsupported(f"`{kind.lower()}`")
        self.flow.span = outer
        return result

    def attribute_name(self, node: cst.Name) -> str:
        name = name_of(node)
        if self.cls and name.startswith("__") and not name.endswith("__"):
            return f"_{self.cls.lstrip('_')}{name}"
        return name

    # Names and targets

    def place(self, node: cst.Subscript | cst.Attribute) -> tuple[Value, Value]:
        """The owner and the key: `a` and `i` for `a[i]`, or `a` and "b" for `a.b`."""
        owner = self.value(node.value)
        if isinstance(node, cst.Attribute):
            return owner, Const(self.attribute_name(node.attr))
        items = [self._index_part(element.slice) for element in node.slice]
        single = len(items) == 1 and not isinstance(node.slice[0].comma, cst.Comma)
        return owner, items[0] if single else self.flow.call(syntax.make_tuple, *items)

    def assign(self, target: cst.BaseExpression, value: Value) -> None:
        if isinstance(target, cst.Name):
            self.variables.store(name_of(target), value)
        elif isinstance(target, cst.Subscript | cst.Attribute):
            put = operator.setitem if isinstance(target, cst.Subscript) else setattr
            self.flow.call(put, *self.place(target), value)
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
            star, items = starred.index(True), self.flow.call(list, value)
            after = list(range(star + 1 - count, 0))
            indices[star:] = [slice(star, after[0] if after else None), *after]
        else:
            items = self.flow.call(syntax.unpack, value, count)
        return [self.flow.call(operator.getitem, items, index) for index in indices]

    def Name(self, node: cst.Name) -> Value:
        return _SINGLETONS.get(node.value) or self.variables.load(name_of(node))

    def NamedExpr(self, node: cst.NamedExpr) -> Value:
        self.assign(node.target, self.value(node.value))
        return self.value(node.target)

    def Attribute(self, node: cst.Attribute) -> Value:
        return self.flow.call(getattr, *self.place(node))

    def _index_part(self, part: cst.BaseSlice) -> Value:
        if isinstance(part, cst.Slice):
            bounds = part.lower, part.upper, part.step
            return self.flow.call(slice, *(self.value(b) if b else NONE for b in bounds))
        assert isinstance(part, cst.Index)
        if part.star:
            return self.flow.unsupported("`*` in a subscript", "Build the index as a tuple first.")
        return self.value(part.value)

    def Subscript(self, node: cst.Subscript) -> Value:
        return self.flow.call(operator.getitem, *self.place(node))

    # Literals

    def Integer(self, node: Any) -> Value:
        return Const(node.evaluated_value)

    Float = Imaginary = Integer

    def Ellipsis(self, node: cst.Ellipsis) -> Value:
        return Const(...)

    def _display(self, node: Any, make: Any, convert: Any) -> Value:
        if not any(isinstance(element, cst.StarredElement) for element in node.elements):
            return self.flow.call(make, *(self.value(element.value) for element in node.elements))
        items = self.flow.call(syntax.make_list)
        for element in node.elements:
            method = "extend" if isinstance(element, cst.StarredElement) else "append"
            self.flow.method(items, method, self.value(element.value))
        return items if convert is list else self.flow.call(convert, items)

    def Tuple(self, node: cst.Tuple) -> Value:
        """`(a, *b)` is `(a,) + tuple(b)`, so that its length is known if that of b is."""
        parts = []
        for starred, run in groupby(node.elements, lambda e: isinstance(e, cst.StarredElement)):
            values = (self.value(element.value) for element in run)
            if starred:
                parts += [self.flow.call(tuple, value) for value in values]
            else:
                parts.append(self.flow.call(syntax.make_tuple, *values))
        join = partial(self.flow.call, operator.concat)
        return reduce(join, parts) if parts else self.flow.call(syntax.make_tuple)

    def List(self, node: cst.List) -> Value:
        return self._display(node, syntax.make_list, list)

    def Set(self, node: cst.Set) -> Value:
        return self._display(node, syntax.make_set, set)

    def Dict(self, node: Any) -> Value:
        if all(isinstance(element, cst.DictElement) for element in node.elements):
            flat = [self.value(n) for e in node.elements for n in (e.key, e.value)]
            return self.flow.call(syntax.make_dict, *flat)
        entries = self.flow.call(syntax.make_dict)
        for element in node.elements:
            if isinstance(element, cst.DictElement):
                pair = self.value(element.key), self.value(element.value)
                self.flow.call(operator.setitem, entries, *pair)
            else:
                self.flow.method(entries, "update", self.value(element.value))
        return entries

    # Operators

    def UnaryOperation(self, node: cst.UnaryOperation) -> Value:
        return self.flow.call(_operator(node.operator), self.value(node.expression))

    def BinaryOperation(self, node: cst.BinaryOperation) -> Value:
        return self.flow.call(_operator(node.operator), *map(self.value, (node.left, node.right)))

    def BooleanOperation(self, node: cst.BooleanOperation) -> Value:
        left = self.value(node.left)
        if isinstance(node.operator, cst.And):
            return self.flow.choose(left, lambda: self.value(node.right), lambda: left)
        return self.flow.choose(left, lambda: left, lambda: self.value(node.right))

    def Comparison(self, node: cst.Comparison) -> Value:
        def compare(left: Value, rest: Sequence[cst.ComparisonTarget]) -> Value:
            right = self.value(rest[0].comparator)
            holds = self.flow.call(_operator(rest[0].operator), left, right)
            if len(rest) == 1:
                return holds
            return self.flow.choose(holds, lambda: compare(right, rest[1:]), lambda: holds)

        return compare(self.value(node.left), node.comparisons)

    def IfExp(self, node: cst.IfExp) -> Value:
        arms = partial(self.value, node.body), partial(self.value, node.orelse)
        return self.flow.choose(self.value(node.test), *arms)
