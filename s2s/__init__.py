"""Source-to-source automatic differentiation for Python and NumPy."""

# NumPy loads about 10 ms sooner from here than from the bottom of a chain of imports.
import numpy  # noqa: F401

from s2s.api.checking import check_grad
from s2s.api.decorator import differentiable
from s2s.api.derivatives import (
    grad,
    hessian,
    hvp,
    jacobian,
    jvp,
    value_and_grad,
    vjp,
    vmap,
    wirtinger,
)
from s2s.api.markers import stop_gradient
from s2s.environment.user_rules import implicit, jvp_rule, vjp_rule
from s2s.errors import CompileError, PerformanceWarning, ZeroDerivativeWarning
from s2s.teach.explanation import explain
from s2s.version import __version__

__all__ = [
    "CompileError",
    "PerformanceWarning",
    "ZeroDerivativeWarning",
    "__version__",
    "check_grad",
    "differentiable",
    "explain",
    "grad",
    "hessian",
    "hvp",
    "implicit",
    "jacobian",
    "jvp",
    "jvp_rule",
    "stop_gradient",
    "value_and_grad",
    "vjp",
    "vjp_rule",
    "vmap",
    "wirtinger",
]
