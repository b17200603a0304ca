"""Tells whether running code was compiled from a given text, by comparing bytecode.

Tools compile one text in different ways. IPython takes a statement at a time, which changes how
methods are loaded. pytest rewrites `assert` statements. marimo takes a cell out of the function
that holds it in the file, which shifts its columns and makes its variables global.
"""

from __future__ import annotations

import ast
import dis
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any

from s2s.frontend.escapes import restored

# How the names begin of the instructions that two compilations of one text have in common.
_COMPARED = ("LOAD", "STORE", "BINARY", "UNARY", "COMPARE", "POP_J", "IS_", "CONTAINS", "KW_")


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for item in code.co_consts:
        if isinstance(item, CodeType):
            yield from nested_codes(item)


def written_name(name: str) -> str:
    """A name as the text has it. marimo compiles a cell's private `_x` as `_cell_Hbol_x`."""
    return re.sub(r"^_cell_[^_]+(?=_)", "", name)


def stable_repr(constant: Any) -> str:
    """The `repr` of a constant in a code object, whatever order a set's hashes give."""
    return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)


def _operand(step: dis.Instruction, code: CodeType) -> str:
    """An instruction's operand, as text that is the same in every compilation."""
    value = code.co_consts[step.arg or 0] if step.opname == "KW_NAMES" else step.argval
    if step.opcode in dis.hasjrel or isinstance(value, CodeType):
        return step.opname
    is_name = isinstance(value, str) and step.opcode not in dis.hasconst
    return stable_repr(written_name(value) if is_name else restored(value))


def _is_compared(step: dis.Instruction, code: CodeType) -> bool:
    cells = code.co_freevars + code.co_cellvars
    makes_closure = step.opname.startswith(("LOAD_CLOSURE", "LOAD_FAST")) and step.argval in cells
    return step.opname.startswith(_COMPARED) and step.argval is not None and not makes_closure


def _meaning(code: CodeType, skipped: set[int]) -> Any:
    """The parameters, and what the code does at each position outside the `skipped` lines."""
    steps = [
        (step.opname[:4], _operand(step, inner), at)
        for inner in nested_codes(code)
        for step in dis.get_instructions(inner)
        if _is_compared(step, inner) and (at := step.positions) and at.lineno not in skipped
    ]
    margin = min((at.col_offset for *_, at in steps if at.col_offset), default=0)
    placed = {
        (*what, at.lineno, at.end_lineno, *(column and column - margin for column in at[2:]))
        for *what, at in steps
    }
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], placed


def _rewritten_lines(code: CodeType, node: ast.AST) -> set[int]:
    """The lines of the `assert` statements, if pytest has rewritten them."""
    if not any("@pytest_ar" in inner.co_names for inner in nested_codes(code)):
        return set()
    asserts = [part for part in ast.walk(node) if isinstance(part, ast.Assert)]
    return {line for part in asserts for line in range(part.lineno, (part.end_lineno or 0) + 1)}


def same_code(running: CodeType, node: ast.AST, candidates: list[CodeType]) -> CodeType | None:
    """The candidate that does what the running code does. They were compiled from `node`'s line."""
    if running in candidates:
        return running
    skipped = _rewritten_lines(running, node)
    meaning = _meaning(running, skipped)
    return next((code for code in candidates if _meaning(code, skipped) == meaning), None)
