"""Works out the top-level expressions of a module, as far as that runs none of the user's code."""

from __future__ import annotations

import ast
import builtins
import logging
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import FunctionType, ModuleType
from typing import Any

from s2s.environment.describe import Unread, is_code
from s2s.environment.observe import MISSING, World
from s2s.errors import CompileError
from s2s.frontend.source import SourceFile, code_key
from s2s.ir.payloads import Link
from s2s.ir.recursion import deep
from s2s.ir.types import is_literal

MAX_REPEATS = 1000  # a string or a tuple that is repeated more often is data, and not a constant
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
}


@dataclass
class Lazy:
    """A variable whose value is worked out when it is first needed."""

    find: Callable[[], Any]


def look_up(variables: dict[str, Any], name: str) -> Any:
    """The value of a stand-in's variable, or MISSING."""
    found = variables.get(name, MISSING)
    if isinstance(found, Lazy):
        variables[name] = Unread()  # in case it depends on itself
        found = variables[name] = found.find()
    return found


def _is_pure(function: Any) -> bool:
    name = getattr(function, "__name__", "")
    return function is float or function is getattr(math, name, MISSING)


def _is_long_repetition(function: Any, values: list[Any]) -> bool:
    sequence = any(isinstance(value, str | bytes | tuple) for value in values)
    many = any(type(value) is int and value > MAX_REPEATS for value in values)
    return function is operator.mul and sequence and many


@dataclass
class Evaluator:
    """Evaluates the expressions of one file."""

    world: World
    file: SourceFile
    module: ModuleType  # the globals of the functions that it makes
    variables: dict[str, Any]  # what names mean

    def frozen(self) -> Evaluator:
        """An evaluator for later use, in which names keep the meanings that they have now."""
        return replace(self, variables=dict(self.variables))

    def __call__(self, node: ast.expr) -> Any:
        """A literal, a function or a module, if the expression is plainly one. Else `Unread`."""
        found = self._value(node)
        known = found is not MISSING and (is_literal(found) or is_code(found))
        return found if known or isinstance(found, Unread) else Unread()

    def listing(self, node: ast.expr) -> Any:
        """As a call, but a list display is read too, as a tuple."""
        return self(ast.Tuple(node.elts, ast.Load()) if isinstance(node, ast.List) else node)

    def function(self, node: ast.FunctionDef | ast.Lambda) -> Any:
        """The undecorated function, or MISSING for a lambda that shares its line with another."""
        codes = self.file.codes.get(code_key(node), [])
        if len(codes) != 1:
            return MISSING
        made = FunctionType(codes[0], vars(self.module))
        keywords = zip(node.args.kwonlyargs, node.args.kw_defaults)
        made.__defaults__ = tuple(map(self, node.args.defaults)) or None
        made.__kwdefaults__ = {arg.arg: self(value) for arg, value in keywords if value} or None
        return made

    @deep
    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                found = look_up(self.variables, name)
                return vars(builtins).get(name, MISSING) if found is MISSING else found
            case ast.Attribute(owner, name) if isinstance(module := self(owner), ModuleType):
                return self.world.fetch(Link(module, "attribute", name))
            case ast.Lambda():
                return self.function(node)
            case ast.Tuple(items):
                return tuple(map(self, items))
            case ast.UnaryOp(op, operand):
                return self._compute(_OPERATORS[type(op)], [operand])
            case ast.BinOp(left, op, right):
                return self._compute(_OPERATORS[type(op)], [left, right])
            case ast.Call():
                return self._call(node)
        return MISSING

    def _call(self, node: ast.Call) -> Any:
        function = self(node.func)
        if getattr(function, "__module__", None) == "s2s.api.derivatives":
            return self._derivative(function, node)
        if function is logging.getLogger:
            return Unread(logging.Logger)
        if _is_pure(function) and not node.keywords:
            return self._compute(function, node.args)
        return MISSING

    def _derivative(self, make: Callable[..., Any], node: ast.Call) -> Any:
        """Make a derivative, as in `force = s2s.grad(energy)`. That runs none of the model."""
        args = list(map(self, node.args))
        options = {str(keyword.arg): self(keyword.value) for keyword in node.keywords}
        try:
            return make(*args, **options)
        except (CompileError, TypeError, ValueError):
            return MISSING

    def _compute(self, function: Callable[..., Any], operands: list[ast.expr]) -> Any:
        values = list(map(self, operands))
        if not all(map(is_literal, values)) or _is_long_repetition(function, values):
            return MISSING
        try:
            return function(*values)
        except (ArithmeticError, TypeError, ValueError):
            return MISSING
