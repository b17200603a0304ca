"""Keeps what Numba compiles in the cache.

Numba's own files would do, but it fails on a damaged one or a full disk, and never deletes any.
"""

from __future__ import annotations

import pickle
from types import ModuleType
from typing import Any

from numba.core import caching, compiler, config, serialize
from numba.core.dispatcher import Dispatcher

from s2s.calling.cache import files
from s2s.calling.cache.entries import key_for


class KernelCache(caching.NullCache):
    """The machine code of one function of a module, for each signature and processor."""

    def __init__(self, module: str, function: str) -> None:
        self.names = module, function

    def key(self, signature: Any, codegen: Any) -> str:
        settings = config.OPT, config.BOUNDSCHECK, config.DEBUGINFO_DEFAULT
        return key_for(self.names, str(signature), codegen.magic_tuple(), str(settings))

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for record in files.records(self.key(signature, context.codegen()), at_most=4):
            return compiler.CompileResult._rebuild(context, *pickle.loads(record))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        # Addresses and lifted loops mean nothing to another process.
        if not result.lifted and not result.library.has_dynamic_globals:
            files.add(self.key(signature, result.codegen), serialize.dumps(result._reduce()))


def share_kernels(module: ModuleType, shared: ModuleType) -> None:
    """Have a module's kernels compiled once, for all its copies in this process and in others."""
    kernels: dict[str, Any] = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, Dispatcher) and value.__module__ == module.__name__
    }
    for name, kernel in kernels.items():
        kernel._cache = KernelCache(module.__name__, name)
        setattr(module, name, vars(shared).setdefault(name, kernel))
