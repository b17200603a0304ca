"""What is stored for one compilation, and under which key."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from s2s import errors
from s2s.calling.cache import files
from s2s.environment.observe import Observation

# A constant that differs in every run leaves an entry each time. Only the latest are tried.
MAX_TRIED = 32


class Compiled(NamedTuple):
    text: str
    entry: str  # the name of the derivative in the module
    log: list[Observation]
    bindings: dict[str, tuple[int, str, Any]]  # names that the module expects to be given
    # A line of the text, and the model's file, line and column. Line 0 gives the model's `def`.
    origins: list[tuple[int, str, int, int]]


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
        yield compiled._replace(log=[Observation(*row) for row in compiled.log])
