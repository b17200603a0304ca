"""Functions that do nothing when run, and tell the compiler something when compiled."""

from __future__ import annotations

from typing import TypeVar

T = TypeVar("T")


def stop_gradient(x: T) -> T:
    """Return `x`, which counts as a constant from here on."""
    return x
