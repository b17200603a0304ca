"""The options by which every command names a model, and the functions that they select."""

from __future__ import annotations

import argparse
import ast
import dis
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from s2s.environment.signatures import Wrt, signature_of
from s2s.errors import CompileError, UsageError, refusal
from s2s.frontend.bytecode import nested_codes
from s2s.frontend.limits import deep_recursion
from s2s.frontend.source import readable
from s2s.ir.types import is_literal

if TYPE_CHECKING:
    from s2s.driver.ahead.generate import Target
    from s2s.environment.reader import Definition
    from s2s.environment.standin import StandinWorld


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


def _static(setting: str) -> tuple[str, Any]:
    """Read the NAME=VALUE of a `--static`."""
    name, equals, text = setting.partition("=")
    try:
        value = ast.literal_eval(text)
    except (SyntaxError, ValueError):
        value = float(text) if text in ("inf", "-inf") else text  # a bare word
    if not equals or not is_literal(value):
        raise UsageError(f"--static needs NAME=VALUE with a number, string or tuple: {setting!r}")
    return name.strip(), value


def _wrt(text: str) -> Wrt:
    """Read the names and positions of `--wrt`."""
    words = filter(None, map(str.strip, text.split(",")))
    listed = tuple(int(word) if word.isdecimal() else word for word in words)
    return listed[0] if len(listed) == 1 else listed


def _default_names(definitions: dict[str, Definition]) -> list[str]:
    """The decorated functions, or else the public ones with parameters that no other calls."""
    decorated = [name for name, found in definitions.items() if found.options is not None]
    # A `main` that only drives the model does not make it a helper.
    candidates = {
        name: found for name, found in definitions.items() if signature_of(found.inner).parameters
    }
    helpers = {name for found in candidates.values() for name in _globals_used(found)}
    return decorated or [name for name in candidates if name not in helpers and name[0] != "_"]


def _globals_used(definition: Definition) -> set[str]:
    """The global names that a function reads, other than its own name."""
    node = definition.node
    outside = [*node.decorator_list, node.args]
    names = {n.id for part in outside for n in ast.walk(part) if isinstance(n, ast.Name)}
    for code in nested_codes(definition.inner.__code__):
        steps = dis.get_instructions(code)
        names.update(step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    return names - {node.name}


def _definition(world: StandinWorld, name: str, model: Path) -> Definition:
    if name not in world.definitions:
        known = ", ".join(world.definitions) or "none"
        raise UsageError(f"{model} has no function {name!r}; it has {known}")
    found = world.definitions[name]
    if found.rebound:
        raise refusal(
            found.rebound,
            f"`{name}` is bound again here, to something that is known only by running the file",
            "Apply a wrapper with `@`, or give the result another name.",
        )
    return found


def select(options: argparse.Namespace, single: bool = False) -> tuple[StandinWorld, list[Target]]:
    """Read the model's file, and find the functions that the options ask for."""
    from s2s.driver.ahead.generate import Target
    from s2s.environment.standin import StandinWorld

    if not readable(options.model).is_file():
        raise UsageError(f"{options.model}: no such file")
    with deep_recursion():
        world = StandinWorld(options.model)
    static = dict(map(_static, options.static))
    names = list(dict.fromkeys(options.function or _default_names(world.definitions)))
    if not names:
        raise CompileError(f"{options.model} has no function to differentiate; name one with -f")
    if single and len(names) > 1:
        raise UsageError(f"choose one function with -f: {', '.join(names)}")
    targets = []
    for name in names:
        found = _definition(world, name, options.model)
        wrt = found.option("wrt") if options.wrt is None else _wrt(options.wrt)
        targets.append(Target(found.function, wrt, static))
    for name in static:
        if not any(name in signature_of(target.function).parameters for target in targets):
            raise UsageError(f"--static names {name!r}, which is not a parameter")
    return world, targets
