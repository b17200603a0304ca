"""Compiles every function of the standard library and NumPy. `make corpus` runs it.

Files are only read, as `s2s gen` reads them, and nothing is called. The outcome must be a module
that Python accepts or a `CompileError`.
"""

import argparse
import ast
import inspect
import sys
import sysconfig
import traceback
import warnings
from collections import Counter
from pathlib import Path
from types import CellType, FunctionType

sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
from judge import Stuck, deadline

from s2s import CompileError
from s2s.driver.ahead.generate import Target, generate
from s2s.environment.standin import StandinWorld
from s2s.frontend.bytecode import nested_codes
from s2s.frontend.limits import deep_recursion
from s2s.frontend.lower import lower
from s2s.frontend.source import read_file
from s2s.ir.verifier import verify

# Tests, and programs that act when they are imported.
SKIPPED = {"test", "tests", "site-packages", "idlelib", "turtledemo", "lib2to3", "_examples"}
SKIPPED |= {"antigravity", "this", "__main__", "__phello__", "__hello__", "conftest", "setup"}
MAX_SECONDS = 20


def files():
    for root in (Path(sysconfig.get_path("stdlib")), Path(np.__file__).parent):
        for path in sorted(root.rglob("*.py")):
            if SKIPPED.isdisjoint(path.relative_to(root).with_suffix("").parts):
                yield path


class Reader(StandinWorld):
    """Gives the file a name of its own, so that the compiler reads it as a user's code."""

    def _read(self, name, path):
        reader = super()._read(name, path)
        reader.module.__name__ = f"corpus_{name}"
        return reader

    def load(self, name):
        return super().load(name if SKIPPED.isdisjoint(name.split(".")) else "")


def functions(path):
    """Each function in the file, with methods, nested functions and lambdas."""
    world = Reader(path)
    variables = vars(next(iter(world.modules.values())))
    text = read_file(path).text
    # From Python 3.12, type aliases and bounds have code objects too.
    definitions = ast.FunctionDef | ast.AsyncFunctionDef
    names = {node.name for node in ast.walk(ast.parse(text)) if isinstance(node, definitions)}
    for code in nested_codes(compile(text, str(path), "exec", dont_inherit=True)):
        if code.co_name in {*names, "<lambda>"} and code.co_flags & inspect.CO_OPTIMIZED:
            cells = tuple(CellType() for _ in code.co_freevars)
            yield world, FunctionType(code, variables, closure=cells)


def outcome(world, function, whole):
    """How far the function got. Anything else that is raised is a bug in s2s."""
    try:
        with deadline(MAX_SECONDS), deep_recursion():
            verify("lower", lower(function))
            code = function.__code__
            if not whole or not code.co_argcount or code.co_freevars:
                return "lowered"
            last = code.co_varnames[: code.co_argcount][-1]
            text = generate([Target(function, last)], world, ["vjp"]).module.text
    except CompileError:
        return "refused"
    except Stuck:
        return "slow"
    compile(text, "<generated>", "exec")
    return "compiled"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--every", type=int, default=1, help="differentiate one function in so many"
    )
    parser.add_argument("--only", default="", help="a part of the files' paths")
    options, counts = parser.parse_args(), Counter()
    warnings.simplefilter("ignore")
    for path in (path for path in files() if options.only in str(path)):
        for world, function in functions(path):
            try:
                found = outcome(world, function, counts.total() % options.every == 0)
            except Exception as error:
                found, last = "failed", traceback.extract_tb(error.__traceback__)[-1]
                print(f"{last.filename}:{last.lineno}: {error!r:.150}")
            if found in ("failed", "slow"):
                print(f"  {found}: {path}:{function.__code__.co_firstlineno}", flush=True)
            counts[found] += 1
    print(dict(counts))
    sys.exit(bool(counts["failed"]))


if __name__ == "__main__":
    main()
