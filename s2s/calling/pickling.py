"""Sends source text along with a pickled derivative.

Dask and joblib send the functions of a script or a notebook as bytecode, to workers that may have
no such file. s2s compiles from text, so the text must travel too.
"""

from __future__ import annotations

import linecache
import sys
from types import CodeType, FunctionType
from typing import Any

from s2s.calling.cache.files import digest
from s2s.environment.describe import describe, is_derivative
from s2s.environment.observe import READERS, code_digest
from s2s.environment.user_rules import declare_again
from s2s.frontend.bytecode import nested_codes
from s2s.frontend.source import SENT, file_of
from s2s.ir.types import Known

# A file's name and lines, by the digest that a function's code has on arrival.
Sources = dict[str, tuple[str, list[str]]]


def _is_importable(code: Any) -> bool:
    home = getattr(code, "__module__", None)
    local = "<" in getattr(code, "__qualname__", "")
    return home != "__main__" and home in sys.modules and not local


def _held_by(code: Any) -> list[Any]:
    """The values that a function, a class or a wrapper refers to."""
    if is_derivative(code) or _is_importable(code):  # a derivative carries its own sources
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


def _code_in(description: Any) -> list[Any]:
    if isinstance(description, Known):
        return [description.value]
    parts = description if isinstance(description, tuple) else ()
    return [code for part in parts for code in _code_in(part)]


def _sent_as_bytecode(root: Any) -> list[FunctionType]:
    found, pending = {}, [root]
    while pending:
        for code in _code_in(describe(pending.pop())):
            if id(code) not in found:
                found[id(code)] = code
                pending += _held_by(code)
    return [f for f in found.values() if isinstance(f, FunctionType) and not _is_importable(f)]


def _in_file(code: CodeType, file: str) -> CodeType:
    consts = [_in_file(c, file) if isinstance(c, CodeType) else c for c in code.co_consts]
    return code.replace(co_filename=file, co_consts=tuple(consts))


def gather_sources(root: Any) -> Sources:
    return {
        code_digest(_in_file(function.__code__, SENT)): (
            file.name,
            [f"{line}\n" for line in file.lines],
        )
        for function in _sent_as_bytecode(root)
        if (file := file_of(function)).text
    }


def install_sources(root: Any, sources: Sources) -> None:
    """Give each function that arrived as bytecode its file and its rules again."""
    for function in _sent_as_bytecode(root):
        declare_again(function)
        # A function that was imported here after all, as by `spawn`, has another digest.
        if found := sources.get(code_digest(function.__code__)):
            file, lines = found
            if file.startswith("<"):  # inputs at a prompt may all have one name
                file = f"{file[:-1]} {digest(''.join(lines))[:8]}>"
            function.__code__ = _in_file(function.__code__, file)
            linecache.cache[file] = sum(map(len, lines)), None, lines, file
