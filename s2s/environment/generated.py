"""Recognises the helpers that s2s has copied into a module, so that it can be differentiated again.

They have rules of their own, which give shorter code than reading them would.
"""

from __future__ import annotations

import ast
import importlib
from functools import cache
from importlib import resources
from types import FunctionType
from typing import Any

from s2s import helpers
from s2s.environment.observe import World
from s2s.frontend.source import NoSource, locate
from s2s.version import MARK


@cache
def _helpers() -> dict[str, str]:
    """The module of each helper, by the helper's syntax."""
    found = {}
    for file in resources.files(helpers).iterdir():
        if file.name.endswith(".py"):
            for node in ast.parse(file.read_bytes()).body:
                found[ast.dump(node)] = f"{helpers.__name__}.{file.name.removesuffix('.py')}"
    return found


def original_of(function: Any, world: World) -> Any:
    """The helper that the function is an exact copy of, or else the function itself."""
    if not isinstance(function, FunctionType):
        return function
    if MARK not in world.text_of(function).partition("\n\n")[0]:
        return function
    try:
        module = _helpers().get(ast.dump(locate(function)[1]))
    except NoSource:
        return function
    return getattr(importlib.import_module(module), function.__name__) if module else function
