"""How large a function may be. Past these sizes libcst, or the C stack, would end the process."""

from __future__ import annotations

import ast
import gc
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from s2s.errors import CompileError, Span, refusal

MAX_DEPTH = 2_000  # of an expression; a sum is as deep as it has terms
MAX_BRANCHES = 300  # nested, as those of an `elif` chain are; Python 3.12 has stack for 370
MAX_STATEMENTS = 10_000
MAX_EXPRESSIONS = 200_000  # counting every name, number and operation
MAX_FRAMES = 50_000
PARSER_FRAMES = 1_000  # Python's default, at which its own parser is safe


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
def _recursion_limit(frames: int) -> Iterator[None]:
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(frames)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


@contextmanager
def deep_recursion() -> Iterator[None]:
    """The passes recurse over nested code, and real models nest deeply.

    They also make many objects and little garbage, so collecting it would take a third of the time.
    """
    collecting = gc.isenabled()
    gc.disable()
    try:
        with _recursion_limit(max(sys.getrecursionlimit(), MAX_FRAMES)):
            yield
    except RecursionError:
        raise CompileError("calls or blocks are nested too deeply to compile") from None
    finally:
        if collecting:
            gc.enable()


@contextmanager
def parsing(name: str) -> Iterator[None]:
    """Python's parser recurses in C as far as the recursion limit lets it, so keep that low."""
    used = sum(1 for _ in traceback.walk_stack(None))
    try:
        with _recursion_limit(2 * used + PARSER_FRAMES):  # a call through C counts twice
            yield
    except (RecursionError, MemoryError):
        raise CompileError(
            f"{name}: an expression or an `elif` chain is too long for Python to compile\n"
            f"Keep expressions within {MAX_DEPTH:,} terms, and chains within {MAX_BRANCHES:,}."
        ) from None
