"""What is stored for one compilation, and under which key."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from s2s import errors
from s2s.calling.cache import files
from s2s.environment.observe import Observation

# A constant that differs in every run leaves an entry each time. Only the latest are tried.
MAX_TRIED = 32


class Estimate(NamedTuple):
    """How long a call of a module takes. `passes/analysis/work` writes it."""

    formula: str  # the text of a function `estimate(args, kwargs)`, which gives rows of seconds
    rows: int
    # Each loop or function that is counted as it runs: its line in the module, its row, and
    # whether the call may be dropped there and started again.
    counters: list[tuple[int, int, bool]]
    compiling: float  # the seconds that Numba would take
    place: tuple[str, int]  # the file and line of the model's first loop, or else of its `def`
    obstacles: list[tuple[str, int, str, str]]  # a file, a line, a note and a complaint

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for _, _, note, _ in self.obstacles))


class Compiled(NamedTuple):
    text: str
    entry: str  # the name of the derivative in the module
    log: list[Observation]
    bindings: dict[str, tuple[int, str, Any]]  # names that the module expects to be given
    # A line of the text, and the model's file, line and column. Line 0 gives the model's `def`.
    origins: list[tuple[int, str, int, int]]
    estimate: Estimate | None = None  # there is none if no choice or warning could rest on it
    doubts: Sequence[tuple[str, int, str]] = ()  # a file, a line and a `ZeroDerivativeWarning`
    relied_on: Sequence[str] = ()  # the attributes of objects that were looked at

    @property
    def has_kernels(self) -> bool:
        return "no_cfunc_wrapper=True" in self.text


def _stamp(path: str) -> tuple[str, int, int]:
    """A file in a zip file takes the size and the time of the archive."""
    try:
        info = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        folder = os.path.dirname(path)
        return _stamp(folder) if folder != path else (path, 0, 0)
    return path, info.st_size, info.st_mtime_ns


def _python_files(folder: str) -> Iterator[str]:
    """Quicker than `os.walk`, which matters since every cached start waits for it."""
    for entry in os.scandir(folder):
        if entry.name.endswith(".py"):
            yield entry.path
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _python_files(entry.path)


@cache
def _toolchain() -> str:
    """Changes whenever s2s, Python or a library does. It imports none of them to find out."""
    package = os.path.dirname(errors.__file__)
    paths = list(_python_files(package)) if os.path.isdir(package) else [package]
    libraries = map(importlib.util.find_spec, ("numpy", "scipy", "numba", "llvmlite"))
    paths += [spec.origin for spec in libraries if spec and spec.origin]
    stamps = [_stamp(path) for path in sorted(paths)]
    return files.digest(repr((stamps, sys.version, sys.flags.optimize, np.__version__)))


def key_for(*parts: Any) -> str:
    return files.digest(repr((_toolchain(), parts)))


def store(key: str, compiled: Compiled) -> None:
    files.add(key, json.dumps(compiled).encode())


def entries(key: str) -> Iterator[Compiled]:
    """The versions stored under a key."""
    for record in files.records(key, MAX_TRIED):
        compiled = Compiled(*json.loads(record))
        log = [Observation(*row) for row in compiled.log]
        yield compiled._replace(
            log=log, estimate=compiled.estimate and Estimate(*compiled.estimate)
        )
