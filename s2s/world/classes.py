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

from s2s.world.describe import Unread

_CALLABLE = (dataclasses.dataclass, dataclasses.field)
_DECORATORS = (property, staticmethod, classmethod, abc.abstractmethod, functools.cached_property)
_BASES = (object, abc.ABC, typing.NamedTuple)
Evaluate = Callable[[ast.expr], Any]


class _NotPlain(Exception):
    """Defining the class could run the user's code."""


class _Rebuilder:
    def __init__(self, evaluate: Evaluate) -> None:
        self.evaluate = evaluate
        self.values: dict[str, Any] = {}

    def value(
        self, node: ast.expr, allowed: Callable[[Any], bool] = lambda value: True
    ) -> ast.expr:
        """An expression that gives the same value from a variable that is already worked out."""
        if isinstance(node, ast.Call):
            function = self.value(node.func, lambda found: found in _CALLABLE)
            keywords = [ast.keyword(k.arg, self.value(k.value)) for k in node.keywords]
            return ast.Call(function, [self.value(arg) for arg in node.args], keywords)
        found = self.evaluate(node)
        if isinstance(found, Unread) or not allowed(found):
            raise _NotPlain
        self.values[name := f"_s2s_{len(self.values)}"] = found
        return ast.copy_location(ast.Name(name, ast.Load()), node)

    def decorator(self, node: ast.expr) -> ast.expr:
        accessor = isinstance(node, ast.Attribute) and node.attr in ("setter", "getter")
        return node if accessor else self.value(node, lambda found: found in _DECORATORS)

    def member(self, node: ast.stmt) -> ast.stmt:
        node = copy.copy(node)
        if isinstance(node, ast.FunctionDef) and node.name != "__init_subclass__":
            node.decorator_list = list(map(self.decorator, node.decorator_list))
            node.args, node.returns = copy.deepcopy(node.args), None
            node.args.defaults = list(map(self.value, node.args.defaults))
            node.args.kw_defaults = [d and self.value(d) for d in node.args.kw_defaults]
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
        elif isinstance(node, ast.AnnAssign):
            if any(
                word in ast.unparse(node.annotation) for word in ("ClassVar", "InitVar", "KW_ONLY")
            ):
                raise _NotPlain
            node.value = node.value and self.value(node.value)
            self.values["_s2s_any"], node.annotation = object, ast.Name("_s2s_any", ast.Load())
        elif isinstance(node, ast.Assign) and all(isinstance(t, ast.Name) for t in node.targets):
            node.value = self.value(node.value)
        elif not isinstance(
            node.value if isinstance(node, ast.Expr) else node, ast.Constant | ast.Pass
        ):
            raise _NotPlain
        return node

    def is_base(self, value: Any) -> bool:
        return value in _BASES or isinstance(value, type) and "_s2s_rebuilt" in vars(value)


def rebuild_class(
    node: ast.ClassDef, file: str, variables: dict[str, Any], evaluate: Evaluate
) -> Any:
    """The class, with `variables` as the globals of its methods, or else `Unread`."""
    rebuilder, plain = _Rebuilder(evaluate), copy.copy(node)
    try:
        plain.bases = [rebuilder.value(base, rebuilder.is_base) for base in node.bases]
        plain.decorator_list = [
            rebuilder.value(d, _CALLABLE.__contains__) for d in node.decorator_list
        ]
        plain.body = list(map(rebuilder.member, node.body))
    except _NotPlain:
        return Unread()
    if node.keywords:
        return Unread()
    variables.update(rebuilder.values)
    made: dict[str, Any] = {}
    module = ast.fix_missing_locations(ast.Module([plain], []))
    exec(compile(module, file, "exec", dont_inherit=True), variables, made)
    made[node.name]._s2s_rebuilt = True
    return made[node.name]
