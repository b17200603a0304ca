"""The library functions that have a derivative, by their public names."""

from __future__ import annotations

import importlib
import inspect
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from s2s.ir import primitive as kinds
from s2s.ir.primitive import Primitive
from s2s.ir.types import Known
from s2s.rules import registry

# Distinct objects in NumPy that do the same thing.
_SYNONYMS = {
    "amax": "max",
    "amin": "min",
    "asanyarray": "asarray",
    "deg2rad": "radians",
    "rad2deg": "degrees",
    "cumulative_sum": "cumsum",
    "cumulative_prod": "cumprod",
    "ndarray.conj": "conjugate",
    "ndarray.flatten": "ravel",
}
_STANDARD = ("builtins", "math", "cmath")
_PACKAGES = ("numpy.lib", "numpy.polynomial")  # their functions are in submodules
_OPERATORS = ("__call__", "__matmul__", "__mul__")

Name = tuple[str, str]  # a namespace, and a name within it


class Entry(NamedTuple):
    namespace: str
    name: str
    aliases: tuple[str, ...]  # its other names, and the methods that stand for it
    functions: tuple[Any, ...]  # the objects behind all of these

    @property
    def primitive(self) -> Primitive | None:
        """The function's own rule, unless it has only a definition."""
        rules = map(registry.lookup, sorted(self.functions, key=inspect.ismethoddescriptor))
        return next((rule for rule in rules if isinstance(rule, Primitive)), None)


def _differentiable() -> list[Any]:
    """Every registered function that a derivative passes through, s2s's own included."""
    registry.load_all()
    primitives = registry.PRIMITIVES.items()
    keys = [key for key, prim in primitives if prim.wrt or prim.derivative == kinds.MEMORY]
    return [key.value for key in dict.fromkeys([*keys, *registry.DEFINITIONS])]


def _members(namespace: str) -> Iterator[tuple[Name, Any]]:
    """What a namespace offers: its own members, those of its submodules, and their methods."""
    for name, member in sorted(vars(importlib.import_module(namespace)).items()):
        if name.startswith("_"):
            continue
        if isinstance(member, ModuleType):
            if namespace in _PACKAGES and member.__name__.startswith(namespace):
                yield from _members(member.__name__)
            continue
        if _supported(member) is not ...:
            continue  # see `_instances`
        yield (namespace, name), member
        if namespace not in _STANDARD and callable(member) and not inspect.isroutine(member):
            for method, function in _methods(member):
                yield (namespace, f"{name}.{method}"), function


def _supported(member: Any) -> Any:
    """What `registry.SUPPORTED` says of an instance. It says that a class has nothing."""
    classes = (member if isinstance(member, type) else type(member)).__mro__
    found = next((registry.SUPPORTED[cls] for cls in classes if cls in registry.SUPPORTED), ...)
    return () if isinstance(member, type) and found is not ... else found


def _instances(functions: set[Known]) -> Iterator[Entry]:
    """The objects that share their methods, each by its own name."""
    for namespace in registry.available():
        for name, member in vars(importlib.import_module(namespace)).items():
            methods = () if name.startswith("_") else _supported(member)
            if methods is None:
                shared = (f for _, f in _methods(member) if callable(f) and Known(f) in functions)
                yield Entry(namespace, name, (), tuple(shared))
            for method in () if methods in (None, ...) else methods:
                yield Entry(namespace, f"{name}.{method}", (), (getattr(type(member), method),))


def _methods(owner: Any) -> Iterator[tuple[str, Any]]:
    # A ufunc's methods are registered bound to it, and any other object's through its class.
    holder = owner if isinstance(owner, type | np.ufunc) else type(owner)
    if isinstance(holder, type) and np.ndarray in holder.__mro__[1:]:
        return  # a matrix or a masked array gives the methods other meanings
    if isinstance(holder, type) and issubclass(holder, dict):
        return  # SciPy's results have a dict's methods, and none of their own
    for name in dir(holder):
        if not name.startswith("_") or name in _OPERATORS:
            yield name, getattr(holder, name, None)


def _own_name(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{owner.__name__}.{function.__name__}"
    return str(getattr(function, "__qualname__", None) or getattr(function, "__name__", ""))


def _remoteness(function: Any, name: Name) -> tuple[bool, bool, int]:
    """Prefer the namespace that defines the function, then its own name, then a short one."""
    at_home = str(getattr(function, "__module__", "")).startswith(name[0])
    return not at_home, name[1] != _own_name(function), len(".".join(name))


def _public_names(functions: list[Any]) -> dict[Known, list[Name]]:
    """The names of each function, its own first. They all come from one namespace."""
    names: dict[Known, list[Name]] = {Known(function): [] for function in functions}
    for namespace in dict.fromkeys([*_STANDARD, *registry.available(), *_PACKAGES]):
        for name, member in _members(namespace):
            if callable(member) and Known(member) in names:
                names[Known(member)].append(name)
    for key, found in names.items():
        found.sort(key=partial(_remoteness, key.value))
        found[:] = [name for name in found if name[0] == found[0][0]]
    return {key: found for key, found in names.items() if found}


def _filed_under(name: Name, every: set[Name]) -> Name:
    """The function of which this is another form: a synonym, or a method of an array or ufunc."""
    namespace, own = name
    owner, _, last = own.rpartition(".")
    if owner == "ndarray" and (namespace, last) in every:
        return namespace, last
    if owner != "ndarray" and (namespace, owner) in every:
        return namespace, owner
    return (namespace, _SYNONYMS.get(own, own)) if namespace == "numpy" else name


def entries() -> list[Entry]:
    """One entry for each distinct function."""
    functions = _differentiable()
    public = _public_names(functions)
    every = {names[0] for names in public.values()}
    groups = defaultdict(list)
    for key, names in public.items():
        groups[_filed_under(names[0], every)].append(key)
    found = list(_instances(set(map(Known, functions))))
    for (namespace, name), keys in sorted(groups.items()):
        others = {alias for key in keys for _, alias in public[key]} - {name}
        aliases = sorted({_short(alias, name, others) for alias in others})
        found.append(Entry(namespace, name, tuple(aliases), tuple(key.value for key in keys)))
    return sorted(found, key=lambda entry: entry[:2])


def _short(alias: str, name: str, others: set[str]) -> str:
    """A method of the function itself is written `.method`."""
    owner, dot, last = alias.rpartition(".")
    return dot + last if owner in (name, *others) else alias
