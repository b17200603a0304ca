"""The disk cache of compiled modules.

An entry is a module's text, with the log of everything that its compilation read. It is used only
if replaying that log against the running program gives the same answers. Entries are disposable:
any that cannot be read, or written, is simply compiled again.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import linecache
import os
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from s2s.errors import CompileError
from s2s.world.observe import Observation, World, holder


class Compiled(NamedTuple):
    text: str
    entry: str  # the name of the derivative in the module
    log: list[Observation]
    bindings: dict[str, tuple[int, str, Any]]  # names that the module expects to be given


def directory() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "s2s"
    return Path(os.environ.get("S2S_CACHE_DIR") or default)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


@cache
def _toolchain() -> str:
    """Changes whenever s2s, Python or NumPy does."""
    files = sorted(
        (folder, name, info.st_size, info.st_mtime_ns)
        for folder, _, names in os.walk(Path(__file__).parent)
        for name in names
        if name.endswith(".py") and (info := os.stat(os.path.join(folder, name)))
    )
    return digest(repr((files, sys.version, sys.flags.optimize, np.__version__)))


def key_for(*parts: Any) -> str:
    return digest(repr((_toolchain(), parts)))


def _write(path: Path, text: str) -> None:
    """Write a whole file or nothing, however many processes do so at once."""
    directory().mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, suffix=".tmp")
    try:
        with open(descriptor, "w", encoding="utf-8") as stream:
            stream.write(text)
        os.replace(name, path)
    finally:
        Path(name).unlink(missing_ok=True)


def store(key: str, compiled: Compiled) -> None:
    payload = json.dumps(compiled)
    with contextlib.suppress(OSError):
        _write(directory() / key / f"{digest(payload)}.json", payload)


def entries(key: str) -> Iterator[Compiled]:
    """The versions stored under a key. Each file is named by its own digest."""
    with contextlib.suppress(OSError):
        for path in list((directory() / key).glob("*.json")):
            with contextlib.suppress(OSError, ValueError):
                payload = path.read_text(encoding="utf-8")
                if digest(payload) == path.stem:
                    text, entry, log, bindings = json.loads(payload)
                    yield Compiled(text, entry, [Observation(*row) for row in log], bindings)


def _file_for(key: str, text: str) -> str:
    """A file that holds the text, for tracebacks, debuggers and Numba's own cache."""
    path = directory() / key / f"s2s_{digest(text)}.py"
    try:
        if not path.exists() or path.read_bytes() != text.encode():
            _write(path, text)
    except OSError:
        name = f"<{path.name}>"
        linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
        return name
    return str(path)


def load(key: str, compiled: Compiled, world: World) -> ModuleType:
    """Run the module, and hand it the objects that it names."""
    file = _file_for(key, compiled.text)
    module = ModuleType(f"s2s_{digest(compiled.text)}")
    module.__file__ = file
    exec(compile(compiled.text, file, "exec", dont_inherit=True), vars(module))
    for name, (index, how, part) in compiled.bindings.items():
        setattr(module, name, holder(world.objects[index], how, part))
    # Standalone modules have a class of their own for a refusal that depends on the path taken.
    module.NotDifferentiable = CompileError  # type: ignore[attr-defined]
    return module
