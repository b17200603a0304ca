"""How large a function may be. Larger ones are refused before any work is done on them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from s2s.errors import CompileError, Span, refusal

MAX_DEPTH = 2_000  # of an expression; a sum is as deep as it has terms
MAX_BRANCHES = 300  # nested, as those of an `elif` chain are
MAX_STATEMENTS = 10_000
MAX_EXPRESSIONS = 200_000  # counting every name, number and operation


def _levels(node: ast.AST) -> tuple[int, int]:
    """How much depth and how many branches a node adds. Some flat syntax is lowered as a chain."""
    if isinstance(node, ast.BoolOp):
        return len(node.values), 0
    if isinstance(node, ast.Compare):
        return 1, len(node.ops) - 1
    if isinstance(node, ast.Match):
        return 0, len(node.cases)
    return isinstance(node, ast.expr), isinstance(node, ast.If | ast.IfExp)


def check_size(
    definition: ast.stmt | ast.expr, where: Callable[[ast.stmt | ast.expr], Span]
) -> None:
    """Refuse a function that is past a limit."""
    statements = expressions = 0
    pending: list[tuple[ast.AST, ast.stmt | ast.expr, int, int]] = [(definition, definition, 0, 0)]
    while pending:
        node, statement, depth, branches = pending.pop()
        if isinstance(node, ast.stmt) and node is not definition:
            statement, statements = node, statements + 1
        expressions += isinstance(node, ast.expr)
        deeper, more = _levels(node)
        depth, branches = depth + deeper, branches + more
        if depth > MAX_DEPTH:
            cause = f"this expression is more than {MAX_DEPTH:,} operations deep"
            raise refusal(where(statement), cause, "Split it into several statements.")
        if branches > MAX_BRANCHES:
            cause = f"this chain has more than {MAX_BRANCHES:,} branches"
            raise refusal(where(statement), cause, "Look the case up in a list or an array.")
        pending += [(child, statement, depth, branches) for child in ast.iter_child_nodes(node)]
        if statements > MAX_STATEMENTS or expressions > MAX_EXPRESSIONS:
            cause = f"{MAX_STATEMENTS:,} statements or {MAX_EXPRESSIONS:,} names and operations"
            advice = "Split it into several functions, and keep tables of data outside them."
            raise refusal(where(definition), f"this function has more than {cause}", advice)


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Refuse code that nests more deeply than the passes can follow, even with `@deep`."""
    try:
        yield
    except RecursionError as error:
        raise CompileError("calls or blocks are nested too deeply to compile") from error.__cause__


@contextmanager
def parsing(name: str) -> Iterator[None]:
    """Refuse a file that is too deep for Python's own parser."""
    try:
        yield
    except (RecursionError, MemoryError):
        raise CompileError(
            f"{name}: an expression or an `elif` chain is too long for Python to compile\n"
            f"Keep expressions within {MAX_DEPTH:,} terms, and chains within {MAX_BRANCHES:,}."
        ) from None
