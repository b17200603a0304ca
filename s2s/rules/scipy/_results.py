"""Result types for the calls that no derivative passes through."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from s2s.ir import types as ty
from s2s.ir.primitive import OPAQUE
from s2s.ir.types import Type
from s2s.rules.inference import always
from s2s.rules.registry import register

SOME_ARRAY = Type(ty.ARRAY, ty.EVERY_NUMBER)
_ANYTHING = inspect.signature(lambda *args, **options: None)


def doubles(rank: int) -> Type:
    return ty.numeric(ty.REAL, np.dtype(float), (None,) * rank)


def returns(result: Type, *functions: Any) -> None:
    """State a result type, where the definition's own could differ from the one SciPy gives."""
    register(OPAQUE, *functions, infer=always(result), signature=_ANYTHING)


def makes(function: Any, cls: type) -> None:
    """State the class of the object that a function returns, so that its methods are found."""
    returns(Type(ty.FOREIGN, cls=cls), function)
