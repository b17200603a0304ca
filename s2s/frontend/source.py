"""Finds the text of a live function, and proves that it is the text that runs."""

from __future__ import annotations

import ast
import io
import itertools
import linecache
import sys
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from s2s.errors import CompileError, Span, refusal
from s2s.frontend import escapes
from s2s.frontend.bytecode import nested_codes, same_code, written_name
from s2s.frontend.limits import parsing

if TYPE_CHECKING:
    from pathlib import Path

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

# Text that `s2s gen` has read for itself, by file name.
READ: dict[str, str] = {}
# The file name of a function that cloudpickle has sent from another process.
SENT = "<dynamic-code>"


class NoSource(Exception):
    """The function's text is missing, or is not what runs. Arguments: cause and advice."""


def code_key(node: Definition) -> tuple[str, int]:
    """The name and the first line that a function's code object carries."""
    if isinstance(node, ast.Lambda):
        return "<lambda>", node.lineno
    return node.name, min(part.lineno for part in [node, *node.decorator_list])


def _may_hold(node: ast.AST, line: int) -> bool:
    if not isinstance(node, ast.stmt):
        return True
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
    return first <= line <= (node.end_lineno or line)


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
        with parsing(self.name):
            return escapes.parse(self.text, self.name)

    def definitions_near(self, line: int) -> list[Definition]:
        """The functions around a line, and the lambdas in the statements around it."""
        nodes: list[ast.AST] = [self.tree]
        for node in nodes:
            nodes += [part for part in ast.iter_child_nodes(node) if _may_hold(part, line)]
        return [node for node in nodes if isinstance(node, Definition)]

    @cached_property
    def codes(self) -> dict[tuple[str, int], list[CodeType]]:
        found: dict[tuple[str, int], list[CodeType]] = {}
        with parsing(self.name):
            text, flags = escapes.hidden(self.text), ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            module = compile(text, self.name, "exec", flags, dont_inherit=True)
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


def readable(path: Path) -> Any:
    """The path, or the member that it names of a zip file, as in `lib.zip/model.py`."""
    import zipfile

    for parent in path.parents:
        if parent.is_file() and zipfile.is_zipfile(parent):
            return zipfile.Path(parent, path.relative_to(parent).as_posix())
    return path


def read_text(path: Path) -> str:
    """The text of a Python file, decoded as Python would."""
    stream = io.BytesIO(readable(path).read_bytes())
    encoding, _ = tokenize.detect_encoding(stream.readline)
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding).read()


def read_file(path: Path) -> SourceFile:
    """Read a file that has not been imported, and refuse it unless it is valid Python."""
    name = str(path)
    try:
        READ[name] = read_text(path)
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


def _typed_text(code: CodeType) -> str:
    """The text of code that was typed at the prompt, or given to `python -c`."""
    kept = getattr(linecache, "_getlines_from_code", None)  # since Python 3.13
    if kept:
        return "".join(kept(code))
    command = sys.orig_argv[-len(sys.argv) :]
    return (
        command[0] if command and sys.argv[:1] == ["-c"] and code.co_filename == "<string>" else ""
    )


def _files_of(function: FunctionType) -> Iterator[SourceFile]:
    """The texts that may hold the function, from the most likely."""
    name, variables = function.__code__.co_filename, function.__globals__
    if text := READ.get(name) or "".join(linecache.getlines(name, variables)):
        yield source_file(name, text)
    if text := _typed_text(function.__code__):
        yield source_file(name, text)
    # Bytecode that was compiled elsewhere still has the name of the file there.
    home = variables.get("__file__")
    moved = name == SENT or name.startswith("<frozen ") or not name.startswith("<")
    if isinstance(home, str) and home != name and moved:
        home = home.removesuffix("c")  # a zip file's modules are named after their `.pyc`
        if text := "".join(linecache.getlines(home, variables)):
            yield source_file(home, text)


def file_of(function: FunctionType) -> SourceFile:
    """The function's file, which has no text if it is missing. Nothing is parsed to find it."""
    return next(_files_of(function), None) or source_file(function.__code__.co_filename, "")


def module_file(module: ModuleType) -> SourceFile:
    """The file of one of s2s's own modules, which may be in a zip file."""
    loader: Any = module.__loader__
    return source_file(str(module.__file__), loader.get_source(module.__name__))


def is_generated(function: FunctionType) -> bool:
    """Whether `dataclass` or `namedtuple` wrote the function, so that it has no source."""
    by_dataclass = function.__code__.co_qualname.startswith("__create_fn__.")
    return by_dataclass or "_tuple_new" in function.__globals__


def _innermost_lambda(code: CodeType, nodes: list[Definition]) -> Definition:
    """Among lambdas that start on one line, the one whose body holds the code's positions."""
    spots = [(line, col) for line, _, col, end in code.co_positions() if line and col and end]

    def holds(node: Any) -> bool:
        body = node.body
        start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
        return all(start <= spot < end for spot in spots)

    return max(filter(holds, nodes), key=lambda node: node.col_offset, default=nodes[0])


def _definition_of(code: CodeType, file: SourceFile) -> Definition | None:
    key = written_name(code.co_name), code.co_firstlineno
    nodes = [node for node in file.definitions_near(key[1]) if code_key(node) == key]
    if not nodes or not (same := same_code(code, nodes[0], file.codes.get(key, []))):
        return None
    return nodes[0] if len(nodes) == 1 else _innermost_lambda(same, nodes)


def _is_template(file: SourceFile) -> bool:
    return "-packages" in file.name or "exec(" in file.text or "compile(" in file.text


def _why_missing(code: CodeType, file: SourceFile, error: SyntaxError | None) -> NoSource:
    # A library may compile a function from a template, and give it the name of a real file.
    written = code.co_name == "<lambda>" or f"def {written_name(code.co_name)}" in file.text
    if file.text and not file.name.startswith("<") and (written or not _is_template(file)):
        cause = f"{file.name} has changed since `{code.co_name}` was imported from it"
        if error:  # an edit in progress, or a warning that the program has made an error
            return NoSource(f"{cause}, or cannot be compiled", f"Line {error.lineno}: {error.msg}")
        hook = "If an import hook rewrites the module, turn that off for it."
        return NoSource(cause, f"Reload the module, or restart Python. {hook}")
    if code.co_filename == SENT:
        advice = (
            "Make the derivative before you send it to a worker, so that it takes the source along."
        )
    else:
        advice = "Define it in a file, a Jupyter or IPython cell, or a doctest."
    return NoSource(f"the source of `{code.co_name}` is not available", advice)


def locate(function: FunctionType) -> tuple[SourceFile, Definition]:
    """The file and the definition of exactly this function, never of one that it wraps."""
    error = None
    for _ in range(2):
        for file in _files_of(function):
            try:
                if node := _definition_of(function.__code__, file):
                    return file, node
            except SyntaxError as invalid:
                error = invalid
            linecache.checkcache(file.name)  # the module may have been reloaded since it was read
    raise _why_missing(function.__code__, file_of(function), error)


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
