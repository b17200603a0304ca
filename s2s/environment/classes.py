"""Rebuilds a class from its text, if doing so runs none of the user's code.

The compiler reads its methods. Generated code still uses the real class, from the real module.
"""

from __future__ import annotations

import abc
import ast
import copy
import dataclasses
import functools
import typing
from collections.abc import Callable
from typing import Any

from s2s.environment.describe import Unread

_DECORATORS = (property, staticmethod, classmethod, abc.abstractmethod, functools.cached_property)
_BASES = (object, abc.ABC, typing.NamedTuple)
Evaluate = Callable[[ast.expr], Any]


class _NotPlain(Exception):
    """Defining the class could run the user's code."""


class _Rebuilder:
    """Rewrites a class statement so that it uses only values that are already worked out."""

    def __init__(self, evaluate: Evaluate) -> None:
        self.evaluate = evaluate
        self.values: dict[str, Any] = {}  # by the names that the rewritten statement gives them

    def rewrite(self, node: ast.ClassDef) -> ast.ClassDef:
        if node.keywords:
            raise _NotPlain
        node = copy.copy(node)
        node.bases = [self.value(base, _is_plain_base) for base in node.bases]
        node.decorator_list = [self.value(part, _is_safe_to_call) for part in node.decorator_list]
        node.body = list(map(self.member, node.body))
        return node

    def name(self, value: Any) -> ast.Name:
        name = f"_s2s_{len(self.values)}"
        self.values[name] = value
        return ast.Name(name, ast.Load())

    def value(self, node: ast.expr, allowed: Callable[[Any], bool] | None = None) -> ast.expr:
        if isinstance(node, ast.Call):
            function = self.value(node.func, _is_safe_to_call)
            keywords = [ast.keyword(k.arg, self.value(k.value)) for k in node.keywords]
            return ast.Call(function, [self.value(arg) for arg in node.args], keywords)
        found = self.evaluate(node)
        if isinstance(found, Unread) or (allowed and not allowed(found)):
            raise _NotPlain
        return ast.copy_location(self.name(found), node)

    def decorator(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Attribute(ast.Name(), "setter" | "getter"):
                return node
        return self.value(node, lambda found: found in _DECORATORS)

    def member(self, node: ast.stmt) -> ast.stmt:
        node = copy.copy(node)
        match node:
            case ast.FunctionDef(name) if name != "__init_subclass__":
                node.decorator_list = list(map(self.decorator, node.decorator_list))
                node.args, node.returns = self.parameters(node.args), None
            case ast.AnnAssign(_, annotation, value) if not _changes_a_field(annotation):
                node.value = value and self.value(value)
                node.annotation = self.name(object)
            case ast.Assign(targets, value) if all(isinstance(t, ast.Name) for t in targets):
                node.value = self.value(value)
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case _:
                raise _NotPlain
        return node

    def parameters(self, node: ast.arguments) -> ast.arguments:
        node = copy.deepcopy(node)
        node.defaults = list(map(self.value, node.defaults))
        node.kw_defaults = [default and self.value(default) for default in node.kw_defaults]
        for argument in ast.walk(node):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        return node


def _is_safe_to_call(value: Any) -> bool:
    return value in (dataclasses.dataclass, dataclasses.field)


def _is_plain_base(value: Any) -> bool:
    return value in _BASES or (isinstance(value, type) and "_s2s_rebuilt" in vars(value))


def _changes_a_field(annotation: ast.expr) -> bool:
    """Whether an annotation means something to `dataclass`, so that it cannot be dropped."""
    return any(word in ast.unparse(annotation) for word in ("ClassVar", "InitVar", "KW_ONLY"))


def rebuild_class(
    node: ast.ClassDef, file: str, variables: dict[str, Any], evaluate: Evaluate
) -> Any:
    """The class, with `variables` as the globals of its methods, or else `Unread`."""
    rebuilder = _Rebuilder(evaluate)
    try:
        plain = rebuilder.rewrite(node)
    except _NotPlain:
        return Unread()
    variables.update(rebuilder.values)
    made: dict[str, Any] = {}
    module = ast.fix_missing_locations(ast.Module([plain], []))
    exec(compile(module, file, "exec", dont_inherit=True), variables, made)
    made[node.name]._s2s_rebuilt = True
    return made[node.name]
