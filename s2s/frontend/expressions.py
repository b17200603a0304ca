"""Lowers expressions, and the targets of assignments."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from s2s.errors import Span, located
from s2s.frontend.flow import FALSE, NONE, TRUE, Flow
from s2s.frontend.scopes import Scope, children, clauses, is_used_up, name_of
from s2s.ir import syntax
from s2s.ir.nodes import UNBOUND, Const, Value
from s2s.ir.types import EVERY_KIND
from s2s.ir.types import NONE as NONE_KIND
from s2s.templates.checks import refuse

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
_REDUCTIONS: dict[Any, Any] = {f.__name__: f for f in (sum, any, all, max, min)}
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
        self.plain = True

    def value(self, node: cst.BaseExpression) -> Value:
        outer = self.span
        self.span = self.locate(node, outer)
        method = getattr(self, type(node).__name__, None)
        result = method(node) if method else self.unsupported(f"`{type(node).__name__.lower()}`")
        self.span = outer
        return result

    def unsupported(self, what: str, advice: str = "") -> Value:
        self.plain = False
        cause = f"{what} is not supported in a function that a derivative passes through"
        advice = advice or "Move it into a helper that takes no differentiated value."
        return self.call(refuse, located(self.span, cause, advice))

    def attribute_name(self, node: cst.Name) -> str:
        name = name_of(node)
        private = self.owner and name.startswith("__") and not name.endswith("__")
        return f"_{str(self.owner).lstrip('_')}{name}" if private else name

    # Names and targets

    def load(self, name: str) -> Value:
        if name not in self.keys:
            self.plain &= name not in ("eval", "exec", "locals", "vars", "globals")
            return self.add("global", attr=name)
        key = self.keys[name]
        held = self.env.get(key, UNBOUND)
        return self.call(operator.getitem, held, 0) if key in self.cells else held

    def store(self, name: str, value: Value) -> None:
        key = self.keys.get(name)
        if key is None:
            self.plain = False
            self.call(syntax.set_global, name, value)
        elif key in self.cells:
            self.call(operator.setitem, self.env[key], 0, self.let(name, value))
        else:
            self.env[key] = self.let(name, value)

    def make_cell(self, key: str) -> None:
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
        parts = [element.slice for element in node.slice]
        if any(getattr(part, "star", None) for part in parts):
            return self.unsupported("`*` in a subscript", "Build the index as a tuple first.")
        items = [
            self.call(slice, *(self.value(n) if n else NONE for n in (p.lower, p.upper, p.step)))
            if isinstance(p, cst.Slice)
            else self.value(p.value)  # type: ignore[attr-defined]
            for p in parts
        ]
        single = len(items) == 1 and not isinstance(node.slice[0].comma, cst.Comma)
        return items[0] if single else self.call(syntax.make_tuple, *items)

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
        template = self._template(node, values)
        return self.call(syntax.text, template, *values)

    ConcatenatedString = FormattedString

    def _template(self, node: Any, values: list[Value]) -> str:
        if isinstance(node, cst.ConcatenatedString):
            return self._template(node.left, values) + self._template(node.right, values)
        if isinstance(node, cst.SimpleString):
            return str(node.evaluated_value).replace("{", "{{").replace("}", "}}")
        return self._fields(node, node.parts, values)

    def _fields(self, string: cst.FormattedString, parts: Any, values: list[Value]) -> str:
        template = ""
        for part in parts:
            if isinstance(part, cst.FormattedStringText):
                prefix, quote = "r" * ("r" in string.prefix), string.end
                literal = cst.SimpleString(f"{prefix}{quote}{part.value} {quote}")
                template += str(literal.evaluated_value)[:-1]
                continue
            conversion = part.conversion
            if part.equal:
                shown = cst.Module([]).code_for_node(part.with_changes(format_spec=None))[1:-1]
                shown = shown.removesuffix(f"!{conversion}")
                template += shown.replace("{", "{{").replace("}", "}}")
                conversion = conversion or (None if part.format_spec else "r")
            values.append(self.value(part.expression))
            spec = self._fields(string, part.format_spec or (), values)
            template += "{" + f"!{conversion}" * bool(conversion) + f":{spec}" * bool(spec) + "}"
        return template

    def _display(self, node: Any, make: Any, convert: Any) -> Value:
        if not any(isinstance(element, cst.StarredElement) for element in node.elements):
            return self.call(make, *(self.value(element.value) for element in node.elements))
        items = self.call(syntax.make_list)
        for element in node.elements:
            method = "extend" if isinstance(element, cst.StarredElement) else "append"
            self.add("method", [items, self.value(element.value)], attr=method)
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
                self.add("method", [entries, self.value(element.value)], attr="update")
        return entries

    # Operators

    def UnaryOperation(self, node: cst.UnaryOperation) -> Value:
        return self.call(_operator(node.operator), self.value(node.expression))

    def BinaryOperation(self, node: cst.BinaryOperation) -> Value:
        return self.call(_operator(node.operator), self.value(node.left), self.value(node.right))

    def BooleanOperation(self, node: cst.BooleanOperation) -> Value:
        left = self.value(node.left)
        arms = [lambda: self.value(node.right), lambda: left]
        return self.choose(left, *(arms if isinstance(node.operator, cst.And) else arms[::-1]))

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

    # Calls

    def Call(self, node: cst.Call) -> Value:
        func, args = node.func, node.args
        if isinstance(func, cst.Attribute):
            head, name = self.value(func.value), self.attribute_name(func.attr)
            return self._call("method", head, node, name)
        callee = self.value(func)
        spelled = func.value if isinstance(func, cst.Name) else None
        if spelled == "super" and not args and self.keys:
            return self.call(callee, self.load("__class__"), self.load(next(iter(self.keys))))
        if spelled in _REDUCTIONS and len(args) == 1 and not args[0].star:
            source, builtin = args[0].value, _REDUCTIONS[spelled]
            lazy = isinstance(source, cst.GeneratorExp)
            if lazy or (builtin not in (any, all) and isinstance(source, cst.ListComp)):
                return self.choose(
                    self.call(operator.is_, callee, builtin),
                    lambda: self._reduce(builtin, source),
                    lambda: self._call("call", callee, node),
                )
        return self._call("call", callee, node)

    def _call(self, code: str, head: Value, node: cst.Call, attr: Any = None) -> Value:
        values = [self.argument(node, arg.value) for arg in node.args]
        names = [arg.star or (name_of(arg.keyword) if arg.keyword else None) for arg in node.args]
        return self.add(code, [head, *values], attr=attr, names=(None, *names))

    # Comprehensions

    def argument(self, call: cst.Call, node: Any) -> Value:
        return self.ListComp(node) if is_used_up(call, node) else self.value(node)

    def _comprehend(
        self, node: Any, emit: Callable[[], Any], carried: Sequence[str] = (), first: Any = None
    ) -> None:
        """Run `emit` for each element. It may leave the loops, and may change `carried`."""
        first, outer = first or self.value(node.for_in.iter), self.keys
        inside, own = Scope(*children(node)), Scope()
        for clause in clauses(node):
            own.bind(clause.target)
        self.keys = outer | {name: f"{name}@{id(node)}" for name in own.bound}
        for name in own.bound:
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

    def _reduce(self, builtin: Any, node: Any) -> Value:
        """One of `_REDUCTIONS` of a comprehension, as one loop with no list."""
        if builtin in (max, min):
            return self._extreme(operator.gt if builtin is max else operator.lt, node)
        key = f"${'total' if builtin is sum else 'found'}@{id(node)}"
        self.env[key] = {sum: Const(0), any: FALSE, all: TRUE}[builtin]

        def emit() -> None:
            item = self.value(node.elt)
            if builtin is sum:
                self.env[key] = self.let("total", self.call(operator.add, self.env[key], item))
                return
            settled = {key: TRUE if builtin is any else FALSE, "$stop": TRUE}
            decisive = item if builtin is any else self.call(operator.not_, item)
            self.branch(decisive, lambda: self.env.update(settled))

        self._comprehend(node, emit, [key])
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

        self._comprehend(node, emit, [key])
        best = self.env.pop(key)
        self.branch(self.call(operator.is_, best, None), fail)
        return self.call(syntax.narrow, best, EVERY_KIND & ~NONE_KIND)

    def ListComp(self, node: Any) -> Value:
        items = self.let("items", self.call(syntax.make_list), keep=False)
        append = lambda: self.add("method", [items, self.value(node.elt)], attr="append")  # noqa: E731
        self._comprehend(node, append)
        return items

    def SetComp(self, node: cst.SetComp) -> Value:
        return self.call(set, self.ListComp(node))

    def DictComp(self, node: cst.DictComp) -> Value:
        entries = self.let("entries", self.call(syntax.make_dict), keep=False)

        def insert() -> None:
            self.call(operator.setitem, entries, self.value(node.key), self.value(node.value))

        self._comprehend(node, insert)
        return entries
