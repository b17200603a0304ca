"""Lets code under `numba.njit` call a derivative from the Python API."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import errors, registry, types
from numba.extending import NativeValue, models, overload, register_model, unbox
from numba.np.numpy_support import as_dtype

from s2s.environment.signatures import is_starred
from s2s.helpers.from_numba import implementation


class DerivativeType(types.Function):
    """Unlike other functions that Numba knows, it can be passed as an argument."""


register_model(DerivativeType)(models.OpaqueModel)
unbox(DerivativeType)(lambda kind, derivative, unboxing: NativeValue(derivative))


def _example(kind: Any) -> Any:
    """A value of a Numba type, to compile for."""
    kind = types.misc.unliteral(kind)
    if isinstance(kind, types.Array):
        return np.ones((2,) * kind.ndim, as_dtype(kind.dtype))
    if isinstance(kind, types.containers.BaseAnonymousTuple):
        return tuple(map(_example, kind))
    if not isinstance(kind, types.Number | types.Boolean):
        raise errors.TypingError(f"a derivative takes numbers, arrays and tuples here, not {kind}")
    number = as_dtype(kind).type(1)
    return number.item() if number.dtype in (int, float, complex) else number


def numba_type_of(derivative: Any, versions_for: Callable[..., Any]) -> Any:
    """The type of a function that stands for the derivative in Numba.

    `versions_for` takes the arguments of a call, and gives what `implementation` needs.
    """

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    stand_in.__name__ = stand_in.__qualname__ = derivative.__name__

    @overload(stand_in, strict=False)
    def choose(*args: Any, **kwargs: Any) -> Any:
        if any(map(is_starred, derivative.__signature__.parameters.values())):
            raise errors.TypingError(
                f"`{derivative.__name__}` must have a fixed list of parameters"
            )
        examples = {name: _example(kind) for name, kind in kwargs.items()}
        for version in versions_for(*map(_example, args), **examples):
            if found := implementation(derivative, version, args, kwargs):
                return found
        raise errors.TypingError(
            f"`{derivative.__name__}` does not give numbers and arrays of known types. "
            "Call it outside `njit`, or have the model return a tuple of those."
        )

    context = registry.cpu_target.typing_context
    context.refresh()
    return DerivativeType(context.resolve_value_type(stand_in).templates)
