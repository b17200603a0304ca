"""Sends source text along with a pickled derivative.

Dask and joblib send the functions of a script or a notebook as bytecode, to workers that may have
no such file. s2s compiles from text, so the text must travel too.
"""

from __future__ import annotations

import linecache
import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from s2s.frontend.source import nested_codes
from s2s.world.describe import describe, is_derivative
from s2s.world.observe import READERS, World, module_of


def _is_importable(code: Any) -> bool:
    home = getattr(code, "__module__", None)
    local = "<" in getattr(code, "__qualname__", "")
    return home != "__main__" and home in sys.modules and not local


def _held_by(code: Any) -> list[Any]:
    """The values that a function, a class or a wrapper refers to."""
    if is_derivative(code):
        return [code.function]
    if _is_importable(code):
        return []
    if isinstance(code, type):
        members = vars(code).values()
        return [*code.__bases__, *(getattr(m, "fget", getattr(m, "__func__", m)) for m in members)]
    if not isinstance(code, FunctionType):
        return [getattr(code, "__wrapped__", None)]
    names = {name for inner in nested_codes(code.__code__) for name in inner.co_names}
    cells = [READERS["cell"](code, k) for k in range(len(code.__closure__ or ()))]
    defaults = code.__defaults__, code.__kwdefaults__
    return [*map(code.__globals__.get, names), *cells, *defaults, vars(code)]


def _sent_as_bytecode(root: Any) -> Iterator[FunctionType]:
    world = World(describe(root))
    for code in world.objects:  # it grows as descriptions are read
        if isinstance(code, FunctionType) and not _is_importable(code):
            yield code
        for value in _held_by(code):
            world.fingerprint_of(describe(value))


def gather_sources(root: Any) -> dict[str, list[str]]:
    """The lines of each file that a worker could not find by importing."""
    files = {function.__code__.co_filename for function in _sent_as_bytecode(root)}
    return {file: lines for file in files if (lines := linecache.getlines(file))}


def install_sources(root: Any, sources: dict[str, list[str]]) -> None:
    """Make the lines known, unless the functions were after all imported here, as by `spawn`."""
    for function in _sent_as_bytecode(root):
        file = function.__code__.co_filename
        if file in sources and module_of(function) is None:
            linecache.cache[file] = sum(map(len, sources[file])), None, sources[file], file
