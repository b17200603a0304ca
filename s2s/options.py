"""What a caller can ask of the compiler."""

from __future__ import annotations

from typing import NamedTuple

KINDS = ("grad", "value_and_grad", "vjp", "jvp")
STYLES = ("push", "pull")  # the two forms of the reverse sweep
# The stages of the pipeline, in order.
STAGES = ("lower", "specialise", "differentiate", "expand", "optimise", "save")


class Options(NamedTuple):
    kind: str  # one of KINDS
    wrt: tuple[str, ...]
    bare: bool  # one gradient, not a tuple of one
    backend: str = "numpy"
    has_aux: bool = False
