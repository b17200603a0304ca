"""What the derivatives of solvers are written with. The specialiser gives each its meaning."""

from __future__ import annotations

from typing import Any


def held(function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call a function as it stands. Its result is a constant at this level of differentiation."""


def check_stateless(callback: Any, *args: Any) -> None:
    """Refuse a callback that keeps differentiated values, since a held call would lose them."""


def at_call(cause: str, solver: str) -> Any:
    """The text of an error that points at the user's call. The solver's name replaces `{}`."""


def may_jump(callback: Any, time: Any, state: Any) -> Any:
    """Whether the callback has a switch that depends on time or state, and on a derivative's input.

    The state counts as such an input, since it moves with whatever is differentiated.
    """


def has_decisions(callback: Any, x: Any) -> Any:
    """Whether the callback makes a discrete decision that depends on a differentiated value."""


def call_logged(callback: Any, record: Any, time: Any, state: Any, p: Any) -> Any:
    """callback(time, state, p), which now calls record(place, by_sign, value, edge) at each switch.

    `edges.py` says what an edge is. It is None if s2s knows of none.
    """


def pushed(function: Any, wrt: Any, seeds: Any, /, *args: Any) -> Any:
    """A function's Jacobian times a matrix, or None if its code is not known until it runs."""


def may_change(callback: Any, *args: Any) -> Any:
    """Whether something other than its parameters that the callback reads may change later."""


def is_written(x: Any) -> Any:
    """Whether anything that x holds or captures may be written to."""


def is_reverse() -> Any:
    """Whether the derivative being taken runs a reverse sweep."""


def examined(callback: Any, /, *args: Any) -> Any:
    """Call a function in order to find its switches."""
    return callback(*args)


def is_examined() -> Any:
    """Whether this code is being read under `examined`."""


def show_switches(value: Any) -> None:
    """Keep the code that computes an unused value, so that its switches are found."""


def frozen(x: Any) -> Any:
    """A copy of x that is a constant at this level of differentiation."""


def attach(value: Any, carrier: Any) -> Any:
    """A constant value, with the derivative of a carrier of the same shape."""


def is_varied(x: Any) -> Any:
    """Whether a derivative passes through x, or through anything that it holds or captures."""


def without_derivative(x: Any, what: str) -> Any:
    """x, which the model may look at, but a derivative that reaches it is refused."""


def report(cls: Any, /, **fields: Any) -> Any:
    """A named tuple of one of s2s's own classes. It is made only if it is needed as an object."""


def places_in(function: Any) -> Any:
    """Where a function holds differentiated numbers and arrays: its parameters."""


def parameters_of(function: Any, places: Any) -> Any:
    """A function's parameters, as one vector."""


def with_parameters(function: Any, places: Any, vector: Any) -> Any:
    """The function, with its parameters taken from a vector."""
