"""Finds the text of a live function, and proves that it is the text that runs."""

from __future__ import annotations

import ast
import dis
import itertools
import linecache
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from s2s.errors import CompileError, Span, refusal
from s2s.frontend.limits import parsing

if TYPE_CHECKING:
    from pathlib import Path

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

# Text that `s2s gen` has read for itself, by file name.
READ: dict[str, str] = {}
# The file name of a function that cloudpickle has sent from another process.
SENT = "<dynamic-code>"
# How the names begin of the instructions that two compilations of one text have in common.
_MEANINGFUL = ("LOAD", "STORE", "BINARY", "UNARY", "COMPARE", "POP_J")


class NoSource(Exception):
    """The function's text is missing, or is not what runs. Arguments: cause and advice."""


def code_key(node: Definition) -> tuple[str, int]:
    """The name and the first line that a function's code object carries."""
    if isinstance(node, ast.Lambda):
        return "<lambda>", node.lineno
    return node.name, min(part.lineno for part in [node, *node.decorator_list])


@dataclass(eq=False)
class SourceFile:
    """The text of a file, parsed and compiled on demand."""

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
        """The functions in the file, by `code_key`."""
        found: dict[tuple[str, int], list[Definition]] = {}
        for node in ast.walk(self.tree):
            if isinstance(node, Definition):
                found.setdefault(code_key(node), []).append(node)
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
        text = self.lines[line - 1]
        return offset if text.isascii() else len(text.encode()[:offset].decode())

    def span(self, node: ast.stmt | ast.expr) -> Span:
        column = self.column(node.lineno, node.col_offset) + 1
        return Span(self.name, node.lineno, column, self.lines[node.lineno - 1])

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *itertools.accumulate(len(line) + 1 for line in self.lines)]

    def offset(self, line: int, byte: int) -> int:
        """The index in the text of a position as `ast` gives it."""
        return self._line_starts[line - 1] + self.column(line, byte)


source_file = lru_cache(maxsize=128)(SourceFile)


def read_file(path: Path) -> SourceFile:
    """Read a file that has not been imported, and refuse it unless it is valid Python."""
    name = str(path)
    try:
        with tokenize.open(path) as stream:
            READ[name] = stream.read()
        file = source_file(name, READ[name])
        _ = file.tree, file.codes  # so that syntax errors are raised here
    except OSError as error:
        raise CompileError(f"{path}: {error.strerror}") from None
    except (SyntaxError, ValueError) as error:
        if isinstance(error, SyntaxError) and error.lineno:
            span = Span(name, error.lineno, error.offset or 1, (error.text or "").rstrip())
            raise refusal(span, f"syntax error: {error.msg}") from None
        raise CompileError(f"{path}: {error}") from None
    return file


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
    text = READ.get(name) or "".join(linecache.getlines(name, function.__globals__))
    return source_file(name, text)


def _meaning(code: CodeType, skipped: set[int]) -> set[tuple[Any, ...]]:
    """What the code does at each position, apart from how its caller chose to compile it.

    IPython compiles one statement at a time, which changes how methods are loaded, and pytest
    rewrites the `assert` statements, whose lines are `skipped`.
    """
    steps = (step for inner in nested_codes(code) for step in dis.get_instructions(inner))
    return {
        (step.opname[:4], _operand(step), step.positions)
        for step in steps
        if step.opname.startswith(_MEANINGFUL) and step.argval is not None
        if step.positions and step.positions.lineno not in skipped
    }


def _operand(step: dis.Instruction) -> str:
    """An instruction's operand, as text that is the same in every compilation."""
    if step.opcode in dis.hasjrel or isinstance(step.argval, CodeType):
        return step.opname
    return stable_repr(step.argval)


def stable_repr(constant: Any) -> str:
    """The `repr` of a constant in a code object, whatever order a set's hashes give."""
    return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)


def _rewritten_lines(code: CodeType, node: Definition) -> set[int]:
    """The lines of the `assert` statements, if pytest has rewritten them."""
    if not any("@pytest_ar" in inner.co_names for inner in nested_codes(code)):
        return set()
    asserts = [part for part in ast.walk(node) if isinstance(part, ast.Assert)]
    return {line for part in asserts for line in range(part.lineno, (part.end_lineno or 0) + 1)}


def _is_compiled_from(code: CodeType, node: Definition, candidates: list[CodeType]) -> bool:
    if code in candidates:
        return True
    skipped = _rewritten_lines(code, node)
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


def _definition_of(code: CodeType, file: SourceFile) -> Definition | None:
    key = code.co_name, code.co_firstlineno
    try:
        nodes, candidates = file.definitions.get(key), file.codes.get(key, [])
    except SyntaxError:  # an edit in progress
        return None
    if not nodes:
        return None
    node = nodes[0] if len(nodes) == 1 else _innermost_lambda(code, nodes)
    return node if _is_compiled_from(code, node, candidates) else None


def _why_missing(code: CodeType, file: SourceFile) -> NoSource:
    if file.text:
        cause = f"{file.name} has changed since `{code.co_name}` was imported from it"
        return NoSource(cause, "Reload the module, or restart Python.")
    if code.co_filename == SENT:
        advice = (
            "Make the derivative before you send it to a worker, so that it takes the source along."
        )
    else:
        advice = "Define it in a file, a Jupyter or IPython cell, or a doctest."
    return NoSource(f"the source of `{code.co_name}` is not available", advice)


def locate(function: FunctionType) -> tuple[SourceFile, Definition]:
    """The file and the definition of exactly this function, never of one that it wraps."""
    for _ in range(2):
        file = file_of(function)
        if node := _definition_of(function.__code__, file):
            return file, node
        linecache.checkcache(file.name)  # the module may have been reloaded since it was read
    raise _why_missing(function.__code__, file)


@dataclass(eq=False)
class Nested:
    """A class or a generator that is defined inside a function, and runs as it stands."""

    scope: FunctionType
    line: int
    captured: tuple[str, ...]

    def locate(self) -> tuple[SourceFile, Any]:
        file, outer = locate(self.scope)
        kinds = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
        inside = (node for node in ast.walk(outer) if isinstance(node, kinds))
        return file, next(node for node in inside if node.lineno == self.line)
