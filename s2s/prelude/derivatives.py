"""How compiled code spells a derivative, and what it may ask about the function."""

from __future__ import annotations

from typing import Any, NamedTuple

from s2s.calling.derivative import Derivative

BATCHED = ("directions", "linear_directions")  # their `tangents` is a matrix of seeds
COMPOSED = ("jacobian", "hessian", "hvp", "wirtinger")  # defined in `matrices.py`


class Settings(NamedTuple):
    """Which derivative is meant. In the IR it is a constant tuple."""

    kind: str
    wrt: Any
    has_aux: bool = False
    mode: str = "auto"
    sparse: bool = False


def derive(derivative: tuple[Any, tuple[Any, ...]], /, *args: Any, **kwargs: Any) -> Any:
    """Call the derivative that `(function, settings)` describes.

    Inside compiled code, a derivative is this function bound to such a pair.
    """
    function, (kind, wrt, *options) = derivative
    return Derivative(function, kind, wrt, "numpy", *options)(*args, **kwargs)


def with_keywords(target: tuple[Any, tuple[str | None, ...]], /, *args: Any) -> Any:
    """Call a function, passing each argument as its keyword says: a name, "*", "**" or None."""
    function, keywords = target
    positional: list[Any] = []
    named: dict[str, Any] = {}
    for keyword, arg in zip(keywords, args):
        if keyword in (None, "*"):
            positional += arg if keyword else [arg]
        else:
            named |= arg if keyword == "**" else {keyword: arg}
    return function(*positional, **named)


# The compiler answers these itself.


def is_repeatable(function: Any, wrt: Any, /, *args: Any) -> bool:
    """Whether nobody could tell if the call were made a second time."""
    return False


def keeps_arguments(function: Any, wrt: Any, /, *args: Any) -> bool:
    """Whether the call is sure to leave its arrays and containers as they were."""
    return False


def is_readable(function: Any, wrt: Any, /, *args: Any) -> bool:
    """Whether all the code that a derivative passes through is known before it runs."""
    return False
