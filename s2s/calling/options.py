"""What a caller can ask of the compiler."""

from __future__ import annotations

import importlib.util
from typing import NamedTuple

from s2s.errors import CompileError

BACKENDS = ("numpy", "numba")  # those that write a module
CHOICES = ("auto", *BACKENDS)  # of the Python API, where "auto" moves from the one to the other
INSTALL_NUMBA = "Install it with `pip install numba scipy`, which is what the extra `fast` holds."
KINDS = ("grad", "value_and_grad", "vjp", "jvp", "jacobian", "hessian", "hvp")
STYLES = ("push", "pull")  # the two forms of the reverse sweep
MODES = ("reverse", "forward")
VIEWS = ("sweeps", "paths", "cost", "matrices")  # of `s2s explain`
JACOBIAN_MODES = ("auto", *MODES)
# The stages of the pipeline, in order.
STAGES = ("lower", "specialise", "differentiate", "expand", "optimise", "save")


# A dtype's name, and for each axis whether its length is 1.
Form = tuple[str, tuple[bool, ...]]


class Options(NamedTuple):
    kind: str  # one of KINDS
    wrt: tuple[str, ...]
    bare: bool  # one gradient, not a tuple of one
    backend: str = "numpy"
    has_aux: bool = False
    # For a call made by another derivative, which lends its own values and does not see a copy
    # change. "reads": it must not write to those that it differentiates. "owns": its result must
    # not be a view of them either.
    borrowing: str | None = None
    mode: str = "auto"  # of a Jacobian; one of JACOBIAN_MODES
    sparse: bool = False
    checkpoint: bool = False
    from_numba: bool = False  # write the module for callers under `njit`
    seen: tuple[tuple[str, Form | None], ...] = ()  # what unknown calls have turned out to give


def has_numba() -> bool:
    """It imports nothing to find out."""
    try:
        return importlib.util.find_spec("numba") is not None
    except ImportError:  # an import hook forbids it
        return False


def check_backend(name: str) -> None:
    if name not in CHOICES:
        raise ValueError(f"unknown backend {name!r}; choose from {', '.join(CHOICES)}")
    if name == "numba" and not has_numba():
        cause = "the numba back end needs Numba, which is not installed"
        raise CompileError(f"{cause}.\n{INSTALL_NUMBA}")


def first_backend(name: str) -> str:
    """The back end that writes the module with which this choice starts."""
    return "numpy" if name == "auto" else name
