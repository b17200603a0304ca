"""Finds the public name of an object that belongs to a library."""

from __future__ import annotations

import sys
from types import MethodType
from typing import Any

import numpy as np

from s2s.environment.describe import is_library

# Where to look first, since an object's own `__module__` is often private.
_PUBLIC = (
    *("builtins", "math", "cmath", "operator", "functools", "types", "itertools"),
    *("numpy", "numpy.linalg", "numpy.fft", "numpy.random", "scipy.special", "scipy.linalg"),
)


def library_path(value: Any) -> tuple[str, str] | None:
    """The module that offers the value, and its name there."""
    if value is MethodType:
        return "types", "MethodType"
    if value is np.absolute:
        return "numpy", "abs"
    name = getattr(value, "__name__", "")
    parts = (getattr(value, "__module__", None) or "").split(".")
    packages = [".".join(parts[: k + 1]) for k in range(len(parts))]
    for module in filter(is_library, (*_PUBLIC, *packages)):
        if getattr(sys.modules.get(module), "__dict__", {}).get(name) is value:
            return module, name
    return None


def library_owner(value: Any) -> Any:
    """The library's class or ufunc of which the value is a member, or None."""
    owner = getattr(value, "__objclass__", None) or getattr(value, "__self__", None)
    is_class = isinstance(owner, type) and library_path(owner)
    return owner if is_class or type(owner).__name__ == "ufunc" else None
