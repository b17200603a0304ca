"""Tests that run before every call of a derivative, written out as one Python expression."""

from __future__ import annotations

from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np

from s2s.environment.describe import describe
from s2s.environment.descriptions import Array, Constant, Described, Scalar


@lru_cache(maxsize=256)
def _compiled(text: str) -> CodeType:
    return compile(text, "<s2s>", "exec", dont_inherit=True)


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
            case Array(dtype, rank, ()):
                shaped = f"{value}.ndim == {rank} and 1 not in {value}.shape"
                typed = f"{value}.dtype == {self.bind(dtype)}"
                return f"{has_class} {self.bind(np.ndarray)} and {typed} and {shaped}"
        return None

    def define(self, name: str, text: str) -> Any:
        """Run the definition of a function, among the objects that are bound."""
        exec(_compiled(text), self.scope)
        return self.scope.pop(name)
