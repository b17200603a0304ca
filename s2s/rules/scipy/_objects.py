"""Support for SciPy's objects: splines, factorizations and the like."""

from __future__ import annotations

import inspect
from typing import Any

from s2s.ir import types as ty
from s2s.ir.primitive import GENERAL
from s2s.rules.inference import always
from s2s.rules.registry import register

_ANYTHING = inspect.signature(lambda *args, **options: None)


def makes(function: Any, cls: type) -> None:
    """Declare the class of what a function returns. A derivative in its arguments is refused."""
    register(function, GENERAL, infer=always(ty.Type(ty.FOREIGN, cls=cls)), signature=_ANYTHING)
