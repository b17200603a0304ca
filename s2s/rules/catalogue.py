"""The library functions that have a derivative, by their public names."""

from __future__ import annotations

import importlib
import sys
from collections import defaultdict
from typing import Any, NamedTuple

from s2s.ir import primitive as kinds
from s2s.ir.types import Known
from s2s.rules import registry

# Distinct objects that do the same thing.
_SYNONYMS = {
    "numpy.amax": "numpy.max",
    "numpy.amin": "numpy.min",
    "numpy.asanyarray": "numpy.asarray",
    "numpy.deg2rad": "numpy.radians",
    "numpy.rad2deg": "numpy.degrees",
    "numpy.cumulative_sum": "numpy.cumsum",
    "numpy.cumulative_prod": "numpy.cumprod",
}
_STANDARD = ("builtins", "math", "cmath")


class Entry(NamedTuple):
    namespace: str
    name: str
    aliases: tuple[str, ...]  # its other names, and the methods that stand for it
    functions: tuple[Any, ...]  # the objects behind all of these


def differentiable() -> list[Any]:
    """Every registered function that a derivative passes through, s2s's own included."""
    registry.load_all()
    passing = (kinds.ELEMENTWISE, kinds.LINEAR, kinds.MULTILINEAR, kinds.GENERAL, kinds.MEMORY)
    keys = [key for key, prim in registry.PRIMITIVES.items() if prim.derivative in passing]
    return [key.value for key in dict.fromkeys([*keys, *registry.DEFINITIONS])]


def _public_names() -> dict[Known, list[str]]:
    names = defaultdict(list)
    for namespace in dict.fromkeys([*_STANDARD, *registry.namespaces()]):
        for name, member in sorted(vars(importlib.import_module(namespace)).items()):
            if callable(member) and not name.startswith("_"):
                names[Known(member)].append(f"{namespace}.{name}")
    return names


def _names_of(function: Any, public: dict[Known, list[str]]) -> list[str]:
    """The function's names, its own first. A method is named after what it belongs to."""
    own = getattr(function, "__name__", "")
    found = public.get(Known(function), [])
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    if not found and Known(owner) in public and getattr(owner, "__module__", "") != "builtins":
        return [f"{_names_of(owner, public)[0]}.{own}"]
    module = getattr(function, "__module__", None) or ""
    if not found and module.startswith(("numpy.", "scipy.")) and module in sys.modules:
        path = ".".join(part for part in module.split(".") if not part.startswith("_"))
        return [f"{path}.{getattr(function, '__qualname__', own)}"]
    return sorted(found, key=lambda name: (name.rpartition(".")[2] != own, name.count(".")))


def _filed_under(name: str, every: set[str]) -> str:
    """The function of which this is another form: a synonym, or a method of an array or ufunc."""
    owner, _, last = name.rpartition(".")
    if owner == "numpy.ndarray" and f"numpy.{last}" in every:
        return f"numpy.{last}"
    return owner if owner in every else _SYNONYMS.get(name, name)


def entries() -> list[Entry]:
    """One entry for each distinct function."""
    functions, public = differentiable(), _public_names()
    named = [(names, f) for f in functions if (names := _names_of(f, public))]
    every = {names[0] for names, _ in named}
    groups = defaultdict(list)
    for names, function in named:
        groups[_filed_under(names[0], every)].append((names, function))
    found = []
    for full, members in groups.items():
        namespace, _, name = full.rpartition(".")
        others = {alias for names, _ in members for alias in names} - {full}
        aliases = sorted(a.removeprefix(full).removeprefix(f"{namespace}.") for a in others)
        found.append(Entry(namespace, name, tuple(aliases), tuple(f for _, f in members)))
    return sorted(found, key=lambda entry: entry[:2])
