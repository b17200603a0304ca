"""Compare a gradient with finite differences. This imports the file, to run the function."""

from __future__ import annotations

import argparse
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from s2s.calling.options import BACKENDS
from s2s.cli.model import add_model_arguments, evaluate_arguments, select


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument
    add("--at", required=True, metavar="ARGS", help="the arguments, such as '3, np.ones(4)'")
    add("--backend", choices=BACKENDS, default="numpy")
    add("--rtol", type=float, default=1e-5, help="the relative tolerance (default: 1e-5)")


def _imported(name: str, path: Path, root: Path) -> ModuleType:
    sys.path.insert(0, str(root))
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def run(options: argparse.Namespace) -> int:
    from s2s.api.checking import compare, report
    from s2s.driver.ahead.generate import prepare
    from s2s.frontend.limits import deep_recursion

    args, kwargs = evaluate_arguments(options.at, "--at")
    world, (target,) = select(options, single=True)
    target.example = args, {**target.static, **kwargs}
    if target.wrt is None:
        with deep_recursion():
            target.wrt = tuple(prepare(target, "vjp", world, True)[0].request.wrt)
    module = _imported(target.function.__module__, options.model, world.root)
    function = getattr(module, target.name)
    rows = compare(function, *target.example, target.wrt, options.backend, options.rtol)
    passed = all(row.agrees for row in rows)
    print(report(target.name, rows), file=sys.stdout if passed else sys.stderr)
    return int(not passed)
