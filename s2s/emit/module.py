"""Assembles functions into the text of a module."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from s2s.emit.lines import Line
from s2s.emit.linker import Linker
from s2s.emit.statements import FunctionWriter
from s2s.ir.nodes import Function, functions
from s2s.version import MARK
from s2s.world.observe import World


@dataclass
class Module:
    lines: list[Line]
    linker: Linker

    @property
    def text(self) -> str:
        """Valid and tidy Python, but not wrapped to any width."""
        return "".join(f"{line.text}\n" for line in self.lines)

    @property
    def origins(self) -> list[tuple[int, str, int, int]]:
        """For each line of the text that came from the model: its number, and the place there."""
        spans = [line.span for line in self.lines for _ in line.text.split("\n")]
        return [
            (row, span.file, span.line, span.column) for row, span in enumerate(spans, 1) if span
        ]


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
) -> Module:
    """`default` gives the text of a default value of an entry's parameter."""
    every = list(dict.fromkeys(f for entry in entries for f in functions(entry)))
    blocked = {name for f in every if f.signature for name in f.signature.parameters}
    linker = Linker(world, blocked | {entry.name for entry in entries})
    names = {f: f.name if f in entries else linker.claim(f.name) for f in every}
    blocks: list[list[Line]] = []
    # Local names must avoid the module's, which are known only once everything is written.
    reserved: set[str] = set()
    while not blocks:
        reserved |= linker.taken
        writers = [writer_class(f, linker, names, set(reserved), three_address) for f in every]
        for writer in writers:
            f = writer.function
            text = partial(default, linker, f) if f in entries else lambda param: "None"
            blocks.append(writer.write(names[f], text))
        if any((linker.taken - reserved).intersection(w.names.values()) for w in writers):
            blocks = []
    header = docstring(f"Derivatives of {origin}. {MARK}; do not edit.")
    first, *model_code = linker.preamble()
    texts = [
        [Line(row) for row in text.split("\n")]
        for text in (f"{header}\n\n{first}".strip(), *model_code)
    ]
    helpers = [[Line(row) for row in text.split("\n")] for text in linker.helpers]
    gap = [Line(""), Line("")]
    return Module(
        [line for block in (*texts, *blocks, *helpers) for line in (*gap, *block)][2:], linker
    )
