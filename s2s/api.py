"""The functions that users call. `wrt` is a position or a name, or a tuple of them."""

from __future__ import annotations

from typing import Any

from s2s.derivative import Derivative, Wrt


def grad(f: Any, wrt: Wrt = 0, backend: str = "numpy", has_aux: bool = False) -> Derivative:
    """The gradient of a function with a real scalar result.

    With `has_aux`, `f` returns `(result, aux)` and the derivative returns `(gradient, aux)`.
    """
    return Derivative(f, "grad", wrt, backend, has_aux)


def value_and_grad(
    f: Any, wrt: Wrt = 0, backend: str = "numpy", has_aux: bool = False
) -> Derivative:
    """As `grad`, but the derivative returns `(value, gradient)`, where the value is all of f's."""
    return Derivative(f, "value_and_grad", wrt, backend, has_aux)


def vjp(f: Any, wrt: Wrt = 0, backend: str = "numpy") -> Derivative:
    """Reverse mode. The derivative returns `(value, pullback)`; the pullback takes a cotangent."""
    return Derivative(f, "vjp", wrt, backend)


def jvp(f: Any, wrt: Wrt = 0, backend: str = "numpy") -> Derivative:
    """Forward mode. The derivative takes `tangents=` too, and returns `(value, tangent)`."""
    return Derivative(f, "jvp", wrt, backend)
