"""Assembles functions into the text of a module."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from s2s.emit.lines import Line, Lines
from s2s.emit.linker import Linker
from s2s.emit.statements import FunctionWriter
from s2s.environment.observe import World
from s2s.errors import Obstacle
from s2s.ir.nodes import Function, functions
from s2s.ir.types import Known
from s2s.templates import template
from s2s.version import MARK


@dataclass
class Module:
    lines: list[Line]
    linker: Linker
    obstacles: list[Obstacle] = field(default_factory=list)  # what keeps code out of kernels
    compiled_for: list[str] = field(default_factory=list)  # the calls for which it has kernels

    @property
    def text(self) -> str:
        """Valid and tidy Python, but not wrapped to any width."""
        return "".join(f"{line.text}\n" for line in self.lines)

    @property
    def origins(self) -> list[tuple[int, str, int, int]]:
        """For each line of the text that came from the model: its number, and the place there."""
        spans = [line.span for line in self.lines for _ in line.text.split("\n")]
        own = {row: span.calls()[0] for row, span in enumerate(spans, 1) if span}
        return [(row, span.file, span.line, span.column) for row, span in own.items()]


def formatted(text: str) -> str:
    import black

    return black.format_str(text, mode=black.Mode())


def docstring(text: str) -> str:
    """A docstring that holds any text at all."""
    escaped = "".join(
        c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text.replace("\\", "\\\\")
    )
    return '"""' + escaped.replace('"', '\\"') + '"""'


def write_module(
    entries: Sequence[Function],
    world: World,
    origin: str,
    default: Callable[[Linker, Function, inspect.Parameter], str],
    three_address: bool = False,
    writer_class: type[FunctionWriter] = FunctionWriter,
    stand_ins: Mapping[Any, Any] | None = None,
    leading: Sequence[Function] = (),
) -> Module:
    """`default` gives the text of a default value of an entry's parameter.

    `stand_ins` has helpers to copy into the module in place of others. The `leading` functions,
    which the entries call, go first.
    """
    entries = [f for entry in entries for f in (entry, *entry.wrappers)]
    every = list(
        dict.fromkeys([*leading, *entries, *(f for entry in entries for f in functions(entry))])
    )
    stems = [
        f.name if f in entries else re.sub(r"_(forward|reverse)\w*$", "", f.name) for f in every
    ]
    every = [f for stem in dict.fromkeys(stems) for f, own in zip(every, stems) if own == stem]
    blocked = {name for f in every if f.signature for name in f.signature.parameters}
    linker = Linker(world, blocked | {entry.name for entry in entries})
    linker.stand_ins = {Known(old): new for old, new in (stand_ins or {}).items()}
    names = {f: f.name if f in entries else linker.claim(f.name) for f in every}

    def write(writer: FunctionWriter) -> Lines:
        f = writer.function
        defaults = partial(default, linker, f) if f in entries else lambda param: "None"
        return writer.write(names[f], defaults)

    # Local names must avoid the module's, which are known only once everything is written.
    while True:
        reserved = set(linker.taken)
        writers = [writer_class(f, linker, names, set(reserved), three_address) for f in every]
        bodies = [write(writer) for writer in writers]
        claimed = linker.taken - reserved
        if all(claimed.isdisjoint(writer.names.values()) for writer in writers):
            return Module(_assembled(origin, linker, bodies), linker)


def _split(text: str) -> Lines:
    return [Line(row) for row in text.split("\n")]


def _assembled(origin: str, linker: Linker, bodies: list[Lines]) -> Lines:
    """Fill in `templates/module.txt`. Each block of a part gets the blank lines above its name."""
    imports, *model_code = linker.preamble()
    parts = {
        "docstring": [_split(docstring(f"Derivatives of {origin}. {MARK}; do not edit."))],
        "imports": [_split(imports.rstrip())] if imports else [],
        "model_code": list(map(_split, model_code)),
        "derivatives": bodies,
        "helpers": list(map(_split, linker.helpers)),
    }
    lines: Lines = []
    for gap, name in re.findall(r"(\n*)\$(\w+)\n", template("module.txt")):
        for block in parts[name]:
            lines += [Line("") for _ in gap] + block
    return lines
