"""How numbers, arrays and counts are written in every view."""

from __future__ import annotations

import math
from decimal import Decimal
from typing import Any

import numpy as np

from s2s.helpers.shadows import is_numeric, parts_of

DIGITS = 4
LISTED = 4  # an array with no more elements than this is written out
MAX_QUOTED = 24  # items of an argument that is written as Python
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def number(x: Any, digits: int = DIGITS) -> str:
    value = float(x) + 0.0  # which turns -0 into 0
    if math.isfinite(value) and 10**digits <= abs(value) < 1e7:
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def shape(x: Any) -> str:
    return str(np.shape(x)) if np.ndim(x) else ""


def summary(x: Any, digits: int = DIGITS) -> str:
    """A number, a short array, or the range of a longer one."""
    if np.ndim(x) == 0:
        return number(x, digits)
    if np.size(x) <= LISTED:
        return f"[{', '.join(summary(item, digits) for item in x)}]"
    return extent(x, digits - 1)


def extent(x: Any, digits: int) -> str:
    low, high = number(np.min(x), digits), number(np.max(x), digits)
    return f"⟨all {low}⟩" if low == high else f"⟨{low} … {high}⟩"


def described(x: Any, digits: int = DIGITS) -> str:
    """A summary, after the shape if the summary does not show it."""
    return f"{shape(x)} {summary(x, digits)}" if np.size(x) > LISTED else summary(x, digits)


def argument(x: Any) -> str:
    """A value as it is written in a call."""
    if is_numeric(x) and not isinstance(x, int) and np.isrealobj(x):
        return summary(x) if np.size(x) <= LISTED else f"⟨shape {shape(x)}⟩"
    if isinstance(x, int | complex | str | None):
        return shortened(repr(x), 40)
    return "…" if parts_of(x) is not None else getattr(x, "__name__", type(x).__name__)


def source_of(x: Any) -> str:
    """Python that makes a value, if it is small and plain, and otherwise a description."""
    if isinstance(x, np.ndarray) and is_numeric(x) and x.size <= MAX_QUOTED:
        return f"np.array({x.tolist()})"
    if type(x) in (list, tuple) and len(x) <= MAX_QUOTED:
        items = ", ".join(map(source_of, x))
        return f"[{items}]" if type(x) is list else f"({items}{',' * (len(x) == 1)})"
    if type(x) is dict and len(x) <= MAX_QUOTED:
        return f"{{{', '.join(f'{source_of(k)}: {source_of(v)}' for k, v in x.items())}}}"
    return repr(float(x)) if isinstance(x, float) else argument(x)


def factor(x: Any) -> str:
    """A summary that can follow an operator."""
    text = summary(x)
    return f"({text})" if text.startswith("-") else text


def count(n: int | Decimal, noun: str) -> str:
    figure = f"{n:,}" if n < 10**24 else f"about {Decimal(n):.3g}"
    return f"{figure} {noun}{'s' * (n != 1)}"


def subscript(k: int) -> str:
    return str(k).translate(_SUBSCRIPTS)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def printable(text: str) -> str:
    """Text with no control characters, which terminals obey and XML forbids."""
    return "".join(c if c.isprintable() else " " for c in text)
