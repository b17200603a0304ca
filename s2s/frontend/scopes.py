"""Which names a piece of syntax binds and reads, and where it may leave early."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any
from unicodedata import normalize

import libcst as cst

from s2s.ir.recursion import deep

_READS_ALL = {"list", "tuple", "set", "dict", "sorted", "join", "extend", "fsum"}
_MADE_A_LOOP = {"sum", "any", "all", "max", "min"}  # by the front end, if given nothing else
_LAYOUT = re.compile(
    r"whitespace|^[lr]par$|comma|_lines|^lines_|header|footer|semicolon|annotation"
)


@cache
def fields(cls: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(cls) if not _LAYOUT.search(field.name)]


def children(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """The nodes below one, without the layout, which makes libcst's own walk slow."""
    for name in fields(type(node)):
        child = getattr(node, name)
        if type(child) in (list, tuple):
            yield from child
        elif isinstance(child, cst.CSTNode):
            yield child


def name_of(node: cst.Name) -> str:
    """Python treats names as equal if their normal forms are, such as µ and μ."""
    return normalize("NFKC", node.value)


def dotted(node: cst.BaseExpression | None) -> str:
    path = ""
    while isinstance(node, cst.Attribute):
        path, node = f".{name_of(node.attr)}{path}", node.value
    return name_of(node) + path if isinstance(node, cst.Name) else path


def keyword_of(arg: cst.Arg) -> str | None:
    """How an argument is passed: after "*" or "**", by this name, or by position if None."""
    return arg.star or (name_of(arg.keyword) if arg.keyword else None)


def parameters(node: cst.FunctionDef | cst.Lambda) -> list[cst.Param]:
    p = node.params
    listed = [*p.posonly_params, *p.params, p.star_arg, *p.kwonly_params, p.star_kwarg]
    return [param for param in listed if isinstance(param, cst.Param)]


def targets(target: cst.BaseExpression) -> list[cst.BaseExpression]:
    """The names, attributes and items in the target of an assignment or of `del`."""
    if isinstance(target, cst.Tuple | cst.List):
        return [part for element in target.elements for part in targets(element.value)]
    return [target]


_CATCH_UNBOUND = {"UnboundLocalError", "NameError", "Exception", "BaseException"}


class Scope:
    """The names that some syntax uses, in the order in which it runs."""

    def __init__(self, *nodes: cst.CSTNode) -> None:
        self.clock = 0  # counts bindings and captures, to put them in order
        self.bound: dict[str, int] = {}  # when each name is last bound
        self.read: dict[str, None] = {}
        self.captured: dict[str, int] = {}  # when a nested function first takes each name
        self.outer: dict[str, type] = {}  # names declared `global` or `nonlocal`
        self.rebound_inside: set[str] = set()
        self.midway: set[str] = set()  # bound by a statement that may still raise afterwards
        self.caught_midway: set[str] = set()  # the same, inside `try`
        self.early: set[str] = set()  # read before this syntax has bound them
        self.maybe_unset: set[str] = set()  # read in a `try` that would catch UnboundLocalError
        self.exits: set[type] = set()  # Return, Break, Continue and Yield that leave this syntax
        for node in nodes:
            self.visit(node)

    @classmethod
    def of_function(cls, node: cst.FunctionDef | cst.Lambda | cst.GeneratorExp) -> Scope:
        if isinstance(node, cst.GeneratorExp):
            # Its first iterable is evaluated outside it.
            scope, clause = cls(), node.for_in.with_changes(iter=cst.Integer("0"))
            scope._ListComp(node.with_changes(for_in=clause))
            return scope
        scope = cls(node.body)
        for param in parameters(node):
            scope.bound.setdefault(name_of(param.name), 0)
        return scope

    @property
    def locals(self) -> set[str]:
        return self.bound.keys() - self.outer.keys()

    @property
    def free(self) -> list[str]:
        own = self.locals | {name for name, kind in self.outer.items() if kind is cst.Global}
        return [name for name in {**self.read, **self.captured, **self.outer} if name not in own]

    def needs_cell(self, name: str) -> bool:
        """Whether a nested function or a handler must see a later assignment to the name."""
        taken = self.captured.get(name)
        changes = taken is not None and self.bound[name] >= taken
        return changes or name in self.rebound_inside or name in self.caught_midway

    def bind(self, target: cst.CSTNode) -> None:
        if isinstance(target, cst.Name):
            self.clock += 1
            self.bound[name_of(target)] = self.clock
        elif isinstance(target, cst.Tuple | cst.List):
            for element in target.elements:
                self.bind(element.value)
        else:
            self.visit(target)

    def capture(self, names: Iterable[str]) -> None:
        self.clock += 1
        for name in names:
            self.captured.setdefault(name, self.clock)

    @deep
    def visit(self, node: Any) -> None:
        handler = getattr(self, f"_{type(node).__name__}", None)
        if handler:
            handler(node)
        elif node is not None:
            self.visit_all(children(node))

    def visit_all(self, nodes: Any) -> None:
        for node in nodes:
            self.visit(node)

    def _Name(self, node: cst.Name) -> None:
        self.read[name_of(node)] = None
        if name_of(node) not in self.bound:
            self.early.add(name_of(node))

    def _Attribute(self, node: cst.Attribute | cst.Arg) -> None:
        self.visit(node.value)

    _Arg = _Attribute

    def _Assign(self, node: cst.Assign) -> None:
        self.visit(node.value)
        for target in node.targets:
            self.bind(target.target)
        # A name is bound midway if a store that may raise, such as `a[i]`, comes after it.
        parts = [part for target in node.targets for part in targets(target.target)]
        last = max((k for k, p in enumerate(parts) if not isinstance(p, cst.Name)), default=0)
        self.midway.update(name_of(p) for p in parts[:last] if isinstance(p, cst.Name))

    def _AugAssign(self, node: cst.AugAssign | cst.AnnAssign | cst.NamedExpr) -> None:
        self.visit_all([node.target, node.value])
        self.bind(node.target)

    _AnnAssign = _AugAssign

    def _NamedExpr(self, node: Any) -> None:
        self._AugAssign(node)
        self.midway.add(name_of(node.target))

    def _Try(self, node: cst.Try) -> None:
        outside, self.midway = self.midway, set()
        self.visit_all(children(node))
        self.caught_midway |= self.midway
        self.midway |= outside
        if any(not h.type or _CATCH_UNBOUND & Scope(h.type).read.keys() for h in node.handlers):
            self.maybe_unset |= Scope(node.body).early

    def _Del(self, node: cst.Del) -> None:
        self.bind(node.target)

    def _AsName(self, node: cst.AsName) -> None:
        self.bind(node.name)

    def _ClassDef(self, node: cst.ClassDef) -> None:
        self.capture(Scope(*node.decorators, *node.bases, *node.keywords, node.body).free)
        self.bind(node.name)

    def _ImportAlias(self, node: cst.ImportAlias) -> None:
        self.bind(node.asname.name if node.asname else cst.Name(dotted(node.name).split(".")[0]))

    def _MatchAs(self, node: Any) -> None:
        self.visit_all(children(node))
        name = getattr(node, "name", None) or getattr(node, "rest", None)
        if name:
            self.bind(name)

    _MatchStar = _MatchMapping = _MatchAs

    def _Global(self, node: cst.Global | cst.Nonlocal) -> None:
        self.outer.update((name_of(item.name), type(node)) for item in node.names)

    _Nonlocal = _Global

    def _Return(self, node: cst.CSTNode) -> None:
        self.exits.add(type(node))
        self.visit_all(children(node))

    _Break = _Continue = _Yield = _Return

    def _For(self, node: cst.For | cst.While) -> None:
        start, outer_exits = self.clock, self.exits & {cst.Break, cst.Continue}
        if isinstance(node, cst.For):
            self.visit(node.iter)
            self.bind(node.target)
        else:
            self.visit(node.test)
        self.visit(node.body)
        # What a loop binds, it binds again after every capture in it.
        self.bound.update((name, self.clock) for name, at in self.bound.items() if at > start)
        self.exits = self.exits - {cst.Break, cst.Continue} | outer_exits
        self.visit(node.orelse)

    _While = _For

    def _FunctionDef(self, node: cst.FunctionDef | cst.Lambda) -> None:
        self.visit_all(param.default for param in parameters(node))
        inner = Scope.of_function(node)
        self.capture(inner.free)
        self.rebound_inside |= (inner.rebound_inside | inner.outer.keys()) & set(inner.free)
        if isinstance(node, cst.FunctionDef):
            self.visit_all(node.decorators)
            self.bind(node.name)

    _Lambda = _FunctionDef

    def _ListComp(self, node: cst.BaseComp) -> None:
        own, inner = loop_variables(node), Scope(*children(node))
        self.visit(node.for_in.iter)
        self.read.update((name, None) for name in inner.read if name not in own)
        self.early |= inner.early - {*own, *self.bound}
        self.capture(name for name in inner.captured if name not in own)
        self.bound.update(dict.fromkeys(inner.bound, self.clock))
        self.midway |= inner.midway

    _SetComp = _DictComp = _ListComp

    def _GeneratorExp(self, node: cst.GeneratorExp) -> None:
        self.visit(node.for_in.iter)
        self.capture(Scope.of_function(node).free)

    def _Call(self, node: cst.Call) -> None:
        self.visit(node.func)
        for arg in node.args:
            if isinstance(arg.value, cst.GeneratorExp) and reads_all(node):
                self._ListComp(arg.value)
            else:
                self.visit(arg.value)


def loop_variables(node: cst.BaseComp) -> list[str]:
    """The names that a comprehension's `for` clauses bind."""
    scope = Scope()
    clause: cst.CompFor | None = node.for_in
    while clause:
        scope.bind(clause.target)
        clause = clause.inner_for_in
    return list(scope.bound)


def reads_all(call: cst.Call) -> bool:
    """Whether a generator expression among the call's arguments is used up on the spot."""
    name = call.func.attr.value if isinstance(call.func, cst.Attribute) else dotted(call.func)
    return name in _READS_ALL or name in _MADE_A_LOOP and len(call.args) == 1


def yields_plainly(node: cst.FunctionDef, anywhere: bool = False) -> bool:
    """Whether each `yield` is a whole statement, and not in `try` or `with` unless `anywhere`."""

    @deep
    def check(part: cst.CSTNode) -> bool:
        if isinstance(part, cst.Expr) and isinstance(part.value, cst.Yield):
            return all(map(check, children(part.value)))
        if isinstance(part, cst.Yield if anywhere else cst.Yield | cst.Try | cst.With):
            return cst.Yield not in Scope(part).exits
        return isinstance(part, cst.FunctionDef | cst.Lambda) or all(map(check, children(part)))

    return not node.asynchronous and check(node.body)


def statements(suite: Any) -> list[Any]:
    """The statements of a suite or of an `else`, with lines of small statements opened up."""
    if suite is None:
        return []
    if isinstance(suite, cst.Else | cst.Finally):
        return statements(suite.body)
    if isinstance(suite, cst.If):
        return [suite]
    found: list[Any] = []
    for line in suite.body:
        found += line.body if isinstance(line, cst.SimpleStatementLine) else [line]
    return found


@deep
def falls_through(body: Sequence[Any]) -> bool:
    """Whether the statement after these can run. In doubt, it can."""
    last = body[-1] if body else None
    if isinstance(last, cst.If):
        return falls_through(statements(last.body)) or falls_through(statements(last.orelse))
    return not isinstance(last, cst.Return | cst.Break | cst.Continue | cst.Raise)
