"""Keeps what Numba compiles in the cache.

Numba's own files would do, but it fails on a damaged one or a full disk, and never deletes any.
"""

from __future__ import annotations

import ast
import pickle
import re
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any
from weakref import WeakValueDictionary

from numba.core import caching, compiler, config, serialize
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

from s2s.calling.cache import files
from s2s.calling.cache.entries import key_for
from s2s.calling.jit.pipeline import KernelCompiler

_WORKSPACES = WeakValueDictionary[tuple[str, str], type]()
_DEFINED: dict[tuple[CodeType, ModuleType], tuple[list[str], CodeType]] = {}


class KernelCache(caching.NullCache):
    """The machine code of one function of a module, for each signature and processor."""

    def __init__(self, module: str, function: str) -> None:
        self.names = module, function

    def key(self, signature: Any, codegen: Any) -> str:
        settings = config.OPT, config.BOUNDSCHECK, config.DEBUGINFO_DEFAULT
        return key_for(self.names, str(signature), codegen.magic_tuple(), str(settings))

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba would load all of its compiler here, and SciPy with it
        for record in files.records(self.key(signature, context.codegen()), at_most=4):
            return compiler.CompileResult._rebuild(context, *pickle.loads(record))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        # Addresses and lifted loops mean nothing to another process.
        if not result.lifted and not result.library.has_dynamic_globals:
            files.add(self.key(signature, result.codegen), serialize.dumps(result._reduce()))


def _is_for_numba(statement: ast.stmt) -> bool:
    decorators = map(ast.unparse, getattr(statement, "decorator_list", ()))
    return any(re.search(r"\b(njit|intrinsic|register_jitable)\b", text) for text in decorators)


def _define(tree: ast.Module, code: CodeType, shared: ModuleType) -> tuple[list[str], CodeType]:
    """Run a module in `shared`. Returns the names that Numba has made, and the code of the rest."""
    exec(code, vars(shared))
    names = [vars(statement)["name"] for statement in tree.body if _is_for_numba(statement)]
    for name in names:
        if isinstance(kernel := getattr(shared, name), Dispatcher):
            kernel._cache = KernelCache(shared.__name__, name)  # type: ignore[attr-defined]
            kernel._compiler.pipeline_class = KernelCompiler  # type: ignore[attr-defined]
    tree.body = [statement for statement in tree.body if not _is_for_numba(statement)]
    return names, compile(tree, code.co_filename, "exec", dont_inherit=True)


def run_sharing_kernels(
    parse: Callable[[], ast.Module], code: CodeType, module: ModuleType, shared: ModuleType
) -> None:
    """Run one copy of a module. Its kernels are compiled once, for this process and for others.

    Numba never forgets a function that it has been shown, so all copies use those of `shared`.
    """
    if (code, shared) not in _DEFINED:
        _DEFINED[code, shared] = _define(parse(), code, shared)
    names, rest = _DEFINED[code, shared]
    vars(module).update((name, getattr(shared, name)) for name in names)
    exec(rest, vars(module))
    # Copies that await the garbage collector should not each hold memory for temporaries.
    for name, value in list(vars(module).items()):
        if isinstance(value, type) and name.rstrip("_") == "Workspaces":
            setattr(module, name, _WORKSPACES.setdefault((shared.__name__, name), value))
