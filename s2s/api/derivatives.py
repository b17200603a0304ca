"""The functions that users call.

`wrt` is a position or a name, or a tuple of them. `backend` is "numpy", "numba", or "auto", which
starts with NumPy and moves to machine code once that pays.
"""

from __future__ import annotations

from typing import Any

from s2s.calling.derivative import Derivative
from s2s.environment.signatures import Wrt, as_axes


def grad(
    f: Any, wrt: Wrt = 0, backend: str = "auto", has_aux: bool = False, checkpoint: bool = False
) -> Derivative:
    """The gradient of a function with a real scalar result.

    With `has_aux`, `f` returns `(result, aux)` and the derivative returns `(gradient, aux)`.
    With `checkpoint`, a loop of n steps keeps O(√n) states, for one more forward sweep.
    """
    return Derivative(f, "grad", wrt, backend, has_aux, checkpoint=checkpoint)


def value_and_grad(
    f: Any, wrt: Wrt = 0, backend: str = "auto", has_aux: bool = False, checkpoint: bool = False
) -> Derivative:
    """As `grad`, but the derivative returns `(value, gradient)`, where the value is all of f's."""
    return Derivative(f, "value_and_grad", wrt, backend, has_aux, checkpoint=checkpoint)


def vjp(f: Any, wrt: Wrt = 0, backend: str = "auto") -> Derivative:
    """Reverse mode. The derivative returns `(value, pullback)`; the pullback takes a cotangent."""
    return Derivative(f, "vjp", wrt, backend)


def jvp(f: Any, wrt: Wrt = 0, backend: str = "auto") -> Derivative:
    """Forward mode. The derivative takes `tangents=` too, and returns `(value, tangent)`."""
    return Derivative(f, "jvp", wrt, backend)


def jacobian(
    f: Any, wrt: Wrt = 0, backend: str = "auto", mode: str = "auto", sparse: bool = False
) -> Derivative:
    """The Jacobian, of shape `result.shape + argument.shape`.

    `mode` is "forward", "reverse", or "auto", which chooses by the sizes at each call. With
    `sparse` it is a SciPy CSR array, of shape `(result.size, argument.size)`.
    """
    return Derivative(f, "jacobian", wrt, backend, mode=mode, sparse=sparse)


def hessian(f: Any, wrt: Wrt = 0, backend: str = "auto", sparse: bool = False) -> Derivative:
    """The Jacobian of the gradient of a function with a real scalar result."""
    return Derivative(f, "hessian", wrt, backend, sparse=sparse)


def hvp(f: Any, wrt: Wrt = 0, backend: str = "auto") -> Derivative:
    """The Hessian times `tangents=`, without forming the Hessian."""
    return Derivative(f, "hvp", wrt, backend)


def wirtinger(f: Any, wrt: Wrt = 0, backend: str = "auto") -> Derivative:
    """The pair (∂f/∂z, ∂f/∂z̄), each of shape `result.shape + z.shape`."""
    return Derivative(f, "wirtinger", wrt, backend)


def vmap(f: Any, in_axes: Any = 0, backend: str = "auto") -> Derivative:
    """`f` on each slice of its arguments, with the results stacked along a new first axis.

    `in_axes` is the axis to slice, or a tuple with an entry for each positional argument. An entry
    of None passes that argument whole.
    """
    return Derivative(f, "vmap", as_axes(in_axes), backend)
