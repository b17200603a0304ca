"""Tests that run before every call of a derivative, written out as one Python expression."""

from __future__ import annotations

from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np

from s2s.environment.describe import describe
from s2s.environment.descriptions import (
    Array,
    Constant,
    Described,
    Dict,
    List,
    Record,
    Scalar,
    Tuple,
)
from s2s.helpers.collections_ import base_of

MAX_TEXT = 10_000  # characters of a test that is written out


@lru_cache(maxsize=256)
def _compiled(text: str) -> CodeType:
    return compile(text, "<s2s>", "exec", dont_inherit=True)


def _keeps_all_in_dict(cls: type) -> bool:
    return not (base_of(cls) or any("__slots__" in vars(base) for base in cls.__mro__))


class Conditions:
    """A conjunction, as text, and the objects that the text names."""

    def __init__(self) -> None:
        self.tests: dict[str, None] = {}
        self.names: dict[int, str] = {}
        self.scope: dict[str, Any] = {}

    def __str__(self) -> str:
        return " and ".join(self.tests) or "True"

    def bind(self, value: Any) -> str:
        name = self.names.setdefault(id(value), f"_s2s_{len(self.names)}")
        self.scope[name] = value
        return name

    def require(self, test: str) -> None:
        self.tests[test] = None

    def require_description(self, expression: str, description: Described) -> None:
        test = f"{self.bind(describe)}({expression}) == {self.bind(description)}"
        shortcut = self._shortcut(expression, description)
        self.require(f"({shortcut} or {test})" if shortcut else test)

    def _shortcut(self, value: str, description: Described) -> str | None:
        """A quicker test, which only values of that description pass."""
        has_class = f"{self.bind(type)}({value}) is"
        match description:
            case type():
                return f"{has_class} {self.bind(description)}"
            case Constant(constant):
                return f"{value} is {self.bind(constant)}"
            case Scalar(dtype):
                return f"{has_class} {self.bind(dtype.type)}"
            case Array(dtype, rank, ones):
                units = "".join(f"{value}.shape[{axis}] == 1 and " for axis in ones)
                others = f"{value}.shape.count(1) == {len(ones)}"
                units += others if ones else f"1 not in {value}.shape"
                typed = f"{value}.dtype == {self.bind(dtype)} and {value}.ndim == {rank}"
                return f"{has_class} {self.bind(np.ndarray)} and {typed} and {units}"
            case Tuple(cls, items):
                return self._of_items(value, cls.value, {k: [x] for k, x in enumerate(items)})
            case List(items, int(length)):
                return self._of_items(value, list, dict.fromkeys(range(length), items))
            case Dict(fields):
                return self._of_items(value, dict, {key: [x] for key, x in fields})
            case Record(cls, fields) if _keeps_all_in_dict(cls.value):
                stored = self._shortcut(f"{value}.__dict__", Dict(fields))
                return stored and f"{has_class} {self.bind(cls.value)} and {stored}"
        return None

    def _of_items(self, value: str, cls: type, items: dict[Any, Any]) -> str | None:
        """`items` has, for each key, the descriptions that the item there may have."""
        tests = [f"{self.bind(type)}({value}) is {self.bind(cls)}"]
        measure, size = (list, list(items)) if cls is dict else (len, len(items))
        tests.append(f"{self.bind(measure)}({value}) == {self.bind(size)}")
        for key, options in items.items():
            each = [self._shortcut(f"{value}[{self.bind(key)}]", option) for option in options]
            if None in each or sum(map(len, tests)) > MAX_TEXT:
                return None
            tests.append(f"({' or '.join(filter(None, each))})")
        return " and ".join(tests)

    def define(self, name: str, text: str) -> Any:
        """Run the definition of a function, among the objects that are bound."""
        exec(_compiled(text), self.scope)
        return self.scope.pop(name)
