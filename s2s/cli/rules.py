"""List the library functions that have a derivative, and what each supports."""

from __future__ import annotations

import argparse
import importlib.util
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from s2s.rules.catalogue import Entry

_INTRODUCTION = """\
# Supported functions

<!-- Written by `s2s rules --markdown`. -->

{count} distinct functions have a derivative. Other names and methods for the same function are in
brackets. The operators, indexing, `np.r_`, `np.c_` and `np.vectorize` work too, as does any
function whose result is an index, a count or a mask. [Rules](rules.md) says what happens at ties
and kinks, and which arguments are refused.

| Namespace | Count | Functions |
| --- | --- | --- |"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="?", default="", help="list only the names that contain this")
    parser.add_argument("--markdown", action="store_true", help="write the table for the docs")


def _label(entry: Entry, quote: str = "") -> str:
    name, *aliases = (f"{quote}{text}{quote}" for text in (entry.name, *entry.aliases))
    return f"{name} ({', '.join(aliases)})" if aliases else name


def as_markdown(entries: Sequence[Entry]) -> str:
    lines = [_INTRODUCTION.format(count=len(entries))]
    for namespace, group in groupby(entries, lambda entry: entry.namespace):
        labels = [_label(entry, "`") for entry in group]
        lines.append(f"| `{namespace}` | {len(labels)} | {', '.join(labels)} |")
    return "\n".join(lines)


def _support(entry: Entry) -> str:
    """What the function's rule offers besides both modes, which every rule has."""
    prim = entry.primitive
    if prim is None:
        return "defined by other functions"
    parts = [f"{prim.derivative} in {', '.join(prim.wrt)}" if prim.wrt else "moves values"]
    parts += ["batched"] * prim.is_batched
    if importlib.util.find_spec("numba"):
        from s2s.backends.numba.lowering import has_lowering
        from s2s.ir.nodes import Op
        from s2s.ir.opcodes import Opcode

        parts += ["kernel"] * has_lowering(Op(Opcode.APPLY, prim=prim))
    return "; ".join(parts)


def as_text(entries: Sequence[Entry]) -> str:
    lines = [f"{entry.namespace}.{_label(entry)}: {_support(entry)}" for entry in entries]
    return "\n".join([*lines, f"{len(entries)} function{'s' * (len(entries) != 1)}"])


def run(options: argparse.Namespace) -> int:
    from s2s.rules.catalogue import entries

    found = [e for e in entries() if options.text in f"{e.namespace}.{_label(e)}"]
    print(as_markdown(found) if options.markdown else as_text(found))
    return 0
