"""The decorators that give a function a rule, and the table that they fill."""

from __future__ import annotations

import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

from s2s.environment.describe import is_code
from s2s.ir.types import Known

F = TypeVar("F", bound=Callable[..., Any])


class Entry(NamedTuple):
    function: Known
    kind: str  # the name of the decorator
    rule: Known  # for `implicit`, the residual


# It is replaced and never changed, so one `is` shows that a compiled derivative is still right.
ENTRIES: tuple[Entry, ...] = ()
_adding = threading.Lock()


def _checked(function: Any, kind: str) -> Known:
    if not is_code(function) or not callable(function) or isinstance(function, type):
        raise TypeError(
            f"s2s.{kind} takes a function, not {type(function).__name__}; "
            "call it from a function defined with `def`, and pass that"
        )
    return Known(function)


def _add(function: Any, kind: str, rule: Any) -> None:
    global ENTRIES
    entry = Entry(_checked(function, kind), kind, _checked(rule, kind))
    with _adding:
        ENTRIES = (*(old for old in ENTRIES if old[:2] != entry[:2]), entry)
    if isinstance(function, FunctionType):
        # A function that is pickled by value takes its attributes along.
        vars(function)[f"_s2s_{kind}"] = function, rule


def declare_again(function: FunctionType) -> None:
    """Enter the rules of a function that has come from another process."""
    for kind in (decorator.__name__ for decorator in DECORATORS):
        owner, rule = vars(function).get(f"_s2s_{kind}", (None, None))
        if owner is function:  # `functools.wraps` copies attributes
            _add(function, kind, rule)


def _rule_for(function: Any, kind: str) -> Callable[[F], F]:
    def decorate(rule: F) -> F:
        _add(function, kind, rule)
        return rule

    _checked(function, kind)
    return decorate


def vjp_rule(function: Callable[..., Any]) -> Callable[[F], F]:
    """Decorate `rule(cotangent, result, *args)`, which returns a tuple of gradients.

    The tuple has one entry for each argument of `function`. None means no derivative.
    """
    return _rule_for(function, "vjp_rule")


def jvp_rule(function: Callable[..., Any]) -> Callable[[F], F]:
    """Decorate `rule(tangents, result, *args)`, which returns the tangent of the result.

    `tangents` is a tuple with one entry for each argument of `function`.
    """
    return _rule_for(function, "jvp_rule")


def implicit(residual: Callable[..., Any]) -> Callable[[F], F]:
    """Decorate a `solver(*args)` whose result makes `residual(result, *args)` zero.

    The result is differentiated by the implicit function theorem, and the solver is only run.
    """

    def decorate(solver: F) -> F:
        _add(solver, "implicit", residual)
        return solver

    _checked(residual, "implicit")
    return decorate


DECORATORS = (vjp_rule, jvp_rule, implicit)
