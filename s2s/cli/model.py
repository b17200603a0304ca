"""The options by which every command names a model, and the functions that they select."""

from __future__ import annotations

import argparse
import ast
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from s2s.errors import CompileError, UsageError
from s2s.frontend.limits import deep_recursion
from s2s.ir.types import is_literal
from s2s.world.signatures import signature_of

if TYPE_CHECKING:
    from s2s.generic.generate import Target
    from s2s.world.standin import Definition, StandinWorld


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="a Python file; it is read, and never run")
    add("-f", "--function", action="append", metavar="NAME", help="the function to differentiate")
    add("--wrt", metavar="x,y", help="the parameters to differentiate with respect to")
    add(
        "--static",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="fix a parameter's value",
    )


def evaluate_arguments(text: str, option: str) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Read text such as `3, np.ones(4), mode="fast"`, as the arguments of a call."""
    names = {"np": np, "numpy": np, "math": math, "pi": math.pi, "inf": math.inf, "nan": math.nan}
    try:
        return eval(f"(lambda *args, **kwargs: (args, kwargs))({text})", names)
    except Exception as error:
        raise UsageError(f"cannot read {option} {text!r}: {error}") from None


def _static(settings: list[str]) -> dict[str, Any]:
    found = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        try:
            found[name.strip()] = ast.literal_eval(text)
        except (SyntaxError, ValueError):
            found[name.strip()] = text  # a bare word
        if not equals or not is_literal(found[name.strip()]):
            raise UsageError(
                f"--static needs NAME=VALUE with a number, string or tuple: {setting!r}"
            )
    return found


def _default_names(definitions: dict[str, Definition]) -> list[str]:
    marked = [name for name, found in definitions.items() if found.options is not None]
    # A `main` that only drives the model does not make it a helper.
    with_parameters = {k: d for k, d in definitions.items() if signature_of(d.inner).parameters}
    helpers = _used_by(with_parameters)
    return marked or [name for name in with_parameters if name not in helpers and name[0] != "_"]


def _used_by(definitions: dict[str, Definition]) -> set[str]:
    return {
        node.id
        for name, found in definitions.items()
        for node in ast.walk(found.node)
        if isinstance(node, ast.Name) and node.id != name
    }


def select(options: argparse.Namespace, single: bool = False) -> tuple[StandinWorld, list[Target]]:
    """Read the model's file, and find the functions that the options ask for."""
    from s2s.generic.generate import Target
    from s2s.world.standin import StandinWorld

    if not options.model.is_file():
        raise UsageError(f"{options.model}: no such file")
    with deep_recursion():
        world = StandinWorld(options.model)
    definitions, static = world.definitions, _static(options.static)
    names = list(dict.fromkeys(options.function or _default_names(definitions)))
    if not names:
        raise CompileError(f"{options.model} has no function to differentiate; name one with -f")
    if single and len(names) > 1:
        raise UsageError(f"choose one function with -f: {', '.join(names)}")
    targets = []
    for name in names:
        if name not in definitions:
            known = ", ".join(definitions) or "none"
            raise UsageError(f"{options.model} has no function {name!r}; it has {known}")
        found = definitions[name]
        wrt = (found.options or {}).get("wrt")
        if options.wrt is not None:
            listed = [part.strip() for part in options.wrt.split(",") if part.strip()]
            wrt = tuple(int(part) if part.isdigit() else part for part in listed)
            wrt = wrt[0] if len(wrt) == 1 else wrt
        targets.append(Target(found.function, wrt, static))
    for name in static:
        if not any(name in signature_of(target.function).parameters for target in targets):
            raise UsageError(f"--static names {name!r}, which is not a parameter")
    return world, targets
