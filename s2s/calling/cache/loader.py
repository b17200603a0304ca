"""Turns the text of a compiled module into a running one."""

from __future__ import annotations

import ast
import linecache
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from types import CodeType, ModuleType

from s2s.calling.cache import files
from s2s.calling.cache.entries import Compiled
from s2s.environment.observe import World, holder
from s2s.errors import CompileError, OtherMode

_COUNT = "_s2s_count"
Counters = tuple[tuple[int, int], ...]  # a line of a module, and the row of its estimate


def _with_counters(text: str, counters: Counters) -> ast.Module:
    """The module, where each loop or function that is counted first calls `_s2s_count(row)`.

    The text stays as it is, so `.source` and tracebacks show only the derivative.
    """
    tree, rows = ast.parse(text), dict(counters)
    for node in ast.walk(tree) if rows else ():
        if isinstance(node, ast.For | ast.While | ast.FunctionDef) and node.lineno in rows:
            call = ast.Call(ast.Name(_COUNT, ast.Load()), [ast.Constant(rows[node.lineno])], [])
            node.body.insert(0, ast.copy_location(ast.Expr(call), node.body[0]))
    return ast.fix_missing_locations(tree) if rows else tree


def count_trips(module: ModuleType, counter: Callable[[int], None] | None) -> None:
    """Have a function told of each trip that is counted. Without one, they cost next to nothing."""
    vars(module)[_COUNT] = counter or abs


@lru_cache(maxsize=256)
def _code(text: str, counters: Counters) -> CodeType:
    """Tracebacks and debuggers can show its lines, even if its file is never written or is lost."""
    name = f"{files.digest(text)}.py"
    file = files.put(name, text.encode()) or f"s2s-{name}"
    linecache.cache[file] = len(text), None, [f"{line}\n" for line in text.split("\n")], file
    source = _with_counters(text, counters) if counters else text
    return compile(source, file, "exec", dont_inherit=True)


def load(compiled: Compiled, world: World) -> ModuleType:
    """Run the module, and hand it the objects that it names."""
    counted = compiled.estimate.counters if compiled.estimate else ()
    counters = tuple((line, row) for line, row, _ in counted)
    code = _code(compiled.text, counters)
    module = ModuleType(f"s2s_{files.digest(compiled.text)}")
    module.__file__ = code.co_filename
    # Dataclasses and Numba look a module up by name. Each load is a copy with its own bindings,
    # so what they find holds only what the copies share.
    shared = sys.modules.setdefault(module.__name__, ModuleType(module.__name__))
    count_trips(module, None)
    if compiled.has_kernels:
        from s2s.calling.cache.machine_code import run_sharing_kernels

        run_sharing_kernels(partial(_with_counters, compiled.text, counters), code, module, shared)
    else:
        exec(code, vars(module))
    for name, (index, how, part) in compiled.bindings.items():
        setattr(module, name, holder(world.objects[index], how, part))
    # Standalone modules have a class of their own for a refusal that depends on the path taken.
    module.NotDifferentiable = CompileError  # type: ignore[attr-defined]
    module.OtherMode = OtherMode  # type: ignore[attr-defined]
    return module
