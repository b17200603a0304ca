"""What a caller can ask of the compiler."""

from __future__ import annotations

from typing import NamedTuple

KINDS = ("grad", "value_and_grad", "vjp", "jvp", "jacobian", "hessian", "hvp")
STYLES = ("push", "pull")  # the two forms of the reverse sweep
MODES = ("reverse", "forward")
VIEWS = ("sweeps", "paths", "cost", "matrices")  # of `s2s explain`
JACOBIAN_MODES = ("auto", *MODES)
# The stages of the pipeline, in order.
STAGES = ("lower", "specialise", "differentiate", "expand", "optimise", "save")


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
