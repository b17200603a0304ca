"""Finds the text of a live function, and proves that it is the text that runs."""

from __future__ import annotations

import ast
import dis
import linecache
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import CodeType, FunctionType
from typing import Any

from s2s.errors import Span
from s2s.frontend.limits import parsing

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

# Text that `s2s gen` has read for itself, by file name.
READ: dict[str, str] = {}
# The file name of a function that cloudpickle has sent from another process.
SENT = "<dynamic-code>"


class NoSource(Exception):
    """The function's text is missing, or is not what runs. Arguments: cause and advice."""


@dataclass(eq=False)
class SourceFile:
    name: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def tree(self) -> ast.Module:
        with warnings.catch_warnings(action="ignore"), parsing(self.name):
            return ast.parse(self.text, self.name)

    @cached_property
    def definitions(self) -> dict[tuple[str, int], list[Definition]]:
        """Functions by the name and first line that their code objects carry."""
        found: dict[tuple[str, int], list[Definition]] = {}
        for node in ast.walk(self.tree):
            if isinstance(node, Definition):
                first = min(n.lineno for n in [node, *getattr(node, "decorator_list", [])])
                found.setdefault((getattr(node, "name", "<lambda>"), first), []).append(node)
        return found

    @cached_property
    def codes(self) -> dict[tuple[str, int], list[CodeType]]:
        found: dict[tuple[str, int], list[CodeType]] = {}
        with warnings.catch_warnings(action="ignore"), parsing(self.name):
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            module = compile(self.text, self.name, "exec", flags, dont_inherit=True)
        for code in nested_codes(module):
            found.setdefault((code.co_name, code.co_firstlineno), []).append(code)
        return found

    def column(self, line: int, offset: int) -> int:
        """The index of the character at a byte offset, as `ast` counts."""
        return len(self.lines[line - 1].encode()[:offset].decode())

    def span(self, node: ast.stmt | ast.expr) -> Span:
        column = self.column(node.lineno, node.col_offset) + 1
        return Span(self.name, node.lineno, column, self.lines[node.lineno - 1])

    def segment(self, node: ast.stmt | ast.expr) -> str:
        assert node.end_lineno is not None and node.end_col_offset is not None
        lines = self.lines[node.lineno - 1 : node.end_lineno]
        lines[-1] = lines[-1][: self.column(node.end_lineno, node.end_col_offset)]
        lines[0] = lines[0][self.column(node.lineno, node.col_offset) :]
        return "\n".join(lines)


source_file = lru_cache(maxsize=128)(SourceFile)


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for item in code.co_consts:
        if isinstance(item, CodeType):
            yield from nested_codes(item)


def file_name(function: FunctionType) -> str:
    name = function.__code__.co_filename
    return function.__globals__.get("__file__", name) if name == SENT else name


def file_of(function: FunctionType) -> SourceFile:
    name = file_name(function)
    return source_file(
        name, READ.get(name) or "".join(linecache.getlines(name, function.__globals__))
    )


def _meaning(code: CodeType, skipped: set[int]) -> set[tuple[Any, ...]]:
    """What the code does at each position, apart from how its caller chose to compile it.

    IPython compiles one statement at a time, which changes how methods are loaded, and pytest
    rewrites the `assert` statements, whose lines are `skipped`.
    """
    found = set()
    for inner in nested_codes(code):
        for step in dis.get_instructions(inner):
            where = step.positions
            kept = step.opname.startswith(("LOAD", "STORE", "BINARY", "UNARY", "COMPARE", "POP_J"))
            if kept and where and where.lineno not in skipped and step.argval is not None:
                plain = step.opcode not in dis.hasjrel and not isinstance(step.argval, CodeType)
                shown = sorted(map(repr, step.argval)) if type(step.argval) is frozenset else None
                detail = repr(shown or step.argval) if plain else step.opname
                found.add((step.opname[:4], detail, where))
    return found


def _is_compiled_from(code: CodeType, node: Definition, candidates: list[CodeType]) -> bool:
    if code in candidates:
        return True
    asserts = [n for n in ast.walk(node) if isinstance(n, ast.Assert)]
    rewritten = any("@pytest_ar" in inner.co_names for inner in nested_codes(code))
    skipped = {k for n in asserts if rewritten for k in range(n.lineno, (n.end_lineno or 0) + 1)}
    running = _meaning(code, skipped)
    return any(_meaning(candidate, skipped) == running for candidate in candidates)


def _innermost_lambda(code: CodeType, nodes: list[Definition]) -> Definition:
    """Among lambdas that start on one line, the one whose body holds the code's positions."""
    spots = [(line, col) for line, _, col, end in code.co_positions() if line and col and end]

    def holds(node: Any) -> bool:
        body = node.body
        start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
        return all(start <= spot < end for spot in spots)

    return max(filter(holds, nodes), key=lambda node: node.col_offset, default=nodes[0])


def locate(function: FunctionType) -> tuple[SourceFile, Definition]:
    """The file and the definition of exactly this function, never of one that it wraps."""
    code, name = function.__code__, function.__code__.co_name
    key = (name, code.co_firstlineno)
    for _ in range(2):
        file = file_of(function)
        try:
            nodes = file.definitions.get(key, [])
            if nodes:
                node = nodes[0] if len(nodes) == 1 else _innermost_lambda(code, nodes)
                if _is_compiled_from(code, node, file.codes.get(key, [])):
                    return file, node
        except SyntaxError:
            pass  # an edit in progress
        linecache.checkcache(file.name)  # the module may have been reloaded since it was read
    if not file.text:
        raise NoSource(
            f"the source of `{name}` is not available",
            "Make the derivative before you send it to a worker, so that it takes the source along."
            if code.co_filename == SENT
            else "Define it in a file, a Jupyter or IPython cell, or a doctest.",
        )
    raise NoSource(
        f"{file.name} has changed since `{name}` was imported from it",
        "Reload the module, or restart Python.",
    )


@dataclass(eq=False)
class Nested:
    """A class or a generator that is defined inside a function, and runs as it stands."""

    scope: FunctionType
    line: int
    captured: tuple[str, ...]

    def locate(self) -> tuple[SourceFile, Any]:
        file, outer = locate(self.scope)
        kinds = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
        return file, next(
            n for n in ast.walk(outer) if isinstance(n, kinds) and n.lineno == self.line
        )
