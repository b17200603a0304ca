"""Turns the text of a compiled module into a running one."""

from __future__ import annotations

import linecache
import sys
from functools import lru_cache
from types import CodeType, ModuleType

from s2s.calling.cache import files
from s2s.calling.cache.entries import Compiled
from s2s.environment.observe import World, holder
from s2s.errors import CompileError


@lru_cache(maxsize=256)
def _code(text: str) -> CodeType:
    """Tracebacks and debuggers can show its lines, even if its file is never written or is lost."""
    name = f"{files.digest(text)}.py"
    file = files.put(name, text.encode()) or f"s2s-{name}"
    linecache.cache[file] = len(text), None, [f"{line}\n" for line in text.split("\n")], file
    return compile(text, file, "exec", dont_inherit=True)


def load(compiled: Compiled, world: World) -> ModuleType:
    """Run the module, and hand it the objects that it names."""
    code = _code(compiled.text)
    module = ModuleType(f"s2s_{files.digest(compiled.text)}")
    module.__file__ = code.co_filename
    # Dataclasses and Numba look a module up by name. Each load is a copy with its own bindings,
    # so what they find holds only what the copies share.
    shared = sys.modules.setdefault(module.__name__, ModuleType(module.__name__))
    if "no_cfunc_wrapper=True" in compiled.text:  # it has kernels
        from s2s.calling.cache.machine_code import run_sharing_kernels

        run_sharing_kernels(compiled.text, code, module, shared)
    else:
        exec(code, vars(module))
    for name, (index, how, part) in compiled.bindings.items():
        setattr(module, name, holder(world.objects[index], how, part))
    # Standalone modules have a class of their own for a refusal that depends on the path taken.
    module.NotDifferentiable = CompileError  # type: ignore[attr-defined]
    return module
