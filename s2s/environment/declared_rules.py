"""Finds rules in the text of a module, for `s2s gen`, which does not run the decorators."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

from s2s.environment.describe import is_code
from s2s.environment.user_rules import DECORATORS, Entry, implicit
from s2s.errors import refusal
from s2s.frontend.source import SourceFile
from s2s.ir.types import Known

_NAMES = frozenset(decorator.__name__ for decorator in DECORATORS)
Evaluate = Callable[[ast.expr], Any]


def mentions_rules(tree: ast.AST) -> bool:
    fields = ("attr", "name", "id")
    return any(getattr(node, field, None) in _NAMES for node in ast.walk(tree) for field in fields)


def imported_names(tree: ast.AST) -> Iterator[str]:
    """What may be a module that the text imports. A relative name starts with dots."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = "." * node.level + (node.module or "")
            yield package
            yield from (f"{package}{'.' * bool(node.module)}{alias.name}" for alias in node.names)


class Declarations:
    """The rules that one module declares, gathered as its statements are read."""

    def __init__(self, file: SourceFile, evaluate: Evaluate) -> None:
        self.file, self.evaluate = file, evaluate
        self.entries: list[Entry] = []
        self.understood: set[ast.AST] = set()

    def decorator(self, node: ast.AST) -> Any:
        """Which decorator the expression calls, as `s2s.vjp_rule(f)` does, or None."""
        if not isinstance(node, ast.Call) or len(node.args) + len(node.keywords) != 1:
            return None
        if isinstance(node.func, ast.Attribute) and node.func.attr not in _NAMES:
            return None  # evaluating it would import a package for nothing
        callee = self.evaluate(node.func)
        return callee if any(callee is decorator for decorator in DECORATORS) else None

    def _argument(self, node: Any) -> Any:
        return self.evaluate(node.args[0] if node.args else node.keywords[0].value)

    def declare(self, node: ast.expr, decorated: Any) -> None:
        """Note that the decorator `node` is applied to a function."""
        decorator, argument = self.decorator(node), self._argument(node)
        function, rule = (decorated, argument) if decorator is implicit else (argument, decorated)
        self.understood.add(node)
        if is_code(function) and not is_code(rule):
            raise self._unreadable(node)
        self.entries.append(Entry(Known(function), decorator.__name__, Known(rule)))

    def applied(self, statement: ast.stmt) -> Any:
        """Read a statement such as `s2s.vjp_rule(f)(rule)`. Returns its value, or else None."""
        call = statement.value if isinstance(statement, ast.Expr | ast.Assign) else None
        if not (isinstance(call, ast.Call) and len(call.args) == 1 and self.decorator(call.func)):
            return None
        decorated = self.evaluate(call.args[0])
        self.declare(call.func, decorated)
        return decorated

    def check_complete(self) -> None:
        """Refuse a rule that only running the module would put in force, or not."""
        for node in ast.walk(self.file.tree) if mentions_rules(self.file.tree) else ():
            if isinstance(node, ast.Call) and node not in self.understood:
                decorator = mentions_rules(node.func) and self.decorator(node)
                if decorator and decorator is not implicit and is_code(self._argument(node)):
                    raise self._unreadable(node)

    def _unreadable(self, node: Any) -> Exception:
        return refusal(
            self.file.span(node),
            "this rule cannot be found without running the file",
            "Declare it with a decorator at the top level, on functions defined with `def`.",
        )
