"""Differentiates a call whose callee is known only when it runs, by compiling it then.

For example, in `model.layers[k](x)` the layer may be any object. The generated code then calls
`vjp` or `jvp` of this module, which compiles the derivative of whichever callee it is given.

Only modules made by the Python API call this. A standalone module refuses such a call.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from inspect import Parameter, Signature
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from s2s.calling.derivative import Derivative
from s2s.environment.describe import describe
from s2s.environment.descriptions import UNKNOWN_VALUE
from s2s.errors import CompileError
from s2s.helpers.checks import refuse_if_used
from s2s.helpers.shadows import gather, is_numeric, mutables, parts_of, seed, snapshot
from s2s.ir import syntax


class CallSite(NamedTuple):
    """What the compiler knew at the call. Generated code passes it as a plain tuple."""

    method: bool  # the arguments start with a receiver and a name, and not with a callee
    names: tuple[str | None, ...]  # each value's keyword, "*", "**" or None
    varied: tuple[bool, ...]  # whether each value depends on what is being differentiated
    refusal: str  # the message for a callee that cannot be differentiated
    borrowing: str = "reads"  # see `Options`


def call(site: tuple[Any, ...], *values: Any) -> Any:
    """Stands for the call until differentiation turns it into `vjp` or `jvp`."""
    return _Call(CallSite(*site), values).run()


def _function(callee: Any, /, *args: Any, **keywords: Any) -> Any:
    return callee(*args, **keywords)


def _method(receiver: Any, name: str, /, *args: Any, **keywords: Any) -> Any:
    return syntax.call_method(receiver, name, *args, **keywords)


@lru_cache(maxsize=256)
def _derivative(
    method: bool, keys: tuple[Any, ...], wrt: tuple[int, ...], kind: str, borrowing: str
) -> Derivative:
    """One derivative serves every callee, since it is specialised on its first argument."""
    model = _method if method else _function
    forwarder = FunctionType(model.__code__, model.__globals__, "call")
    params = [
        Parameter(f"argument_{key}", Parameter.POSITIONAL_ONLY)
        if isinstance(key, int)
        else Parameter(key, Parameter.KEYWORD_ONLY)
        for key in keys
    ]
    vars(forwarder)["__signature__"] = Signature(params)
    derivative = Derivative(forwarder, kind, wrt)
    derivative.options = derivative.options._replace(borrowing=borrowing)
    return derivative


def _is_inexact(value: Any) -> bool:
    if is_numeric(value):
        return np.asarray(value).dtype.kind in "fc"
    return any(map(_is_inexact, (parts_of(value) or {}).values()))


def _is_plain(value: Any) -> bool:
    """Whether a derivative can be given for everything that the value holds."""
    if is_numeric(value) or isinstance(value, str | bytes | type | None):
        return True
    parts = parts_of(value)
    return parts is not None and all(map(_is_plain, parts.values()))


class _Call:
    """The arguments of one call by position or keyword, with `*args` and `**kwargs` expanded."""

    def __init__(self, site: CallSite, values: Sequence[Any]) -> None:
        self.site, self.values = site, values
        self.places: dict[Any, tuple[int, Any]] = {}  # which value, and which part of it
        self.arguments: dict[Any, Any] = {}
        for k, (value, name) in enumerate(zip(values, site.names)):
            parts = enumerate(value) if name == "*" else value.items() if name == "**" else None
            for part, item in [(None, value)] if parts is None else parts:
                key = len(self.places) if name in (None, "*") else part or name
                self.places[key], self.arguments[key] = (k, part), item
        self.wrt = [
            key
            for key, item in self.arguments.items()
            if site.varied[self.places[key][0]] and _is_inexact(item)
        ]

    def run(self, function: Any = None, **more: Any) -> Any:
        function = function or (_method if self.site.method else _function)
        positional = [item for key, item in self.arguments.items() if isinstance(key, int)]
        keywords = {key: item for key, item in self.arguments.items() if isinstance(key, str)}
        return function(*positional, **keywords, **more)

    def compiled(self, kind: str) -> Derivative:
        keys = tuple(self.arguments)
        try:
            if describe(self.values[0]) == UNKNOWN_VALUE:
                raise CompileError("")
            wrt = tuple(map(keys.index, self.wrt))
            derivative = _derivative(self.site.method, keys, wrt, kind, self.site.borrowing)
            derivative.compile_for(*self.arguments.values())
        except CompileError as error:
            located = ".py:" in str(error).partition("\n")[0]
            raise CompileError(str(error) if located else self.site.refusal) from None
        return derivative

    def checked(self, result: Any) -> Any:
        if not _is_plain(result):
            raise CompileError(self.site.refusal)
        return result

    def regrouped(self, gradients: Sequence[Any]) -> list[Any]:
        """One derivative for each of the original values, so with `*args` packed again."""
        found: list[Any] = [
            _zero(value) if varied else None for value, varied in zip(self.values, self.site.varied)
        ]
        for key, gradient in zip(self.wrt, gradients):
            (k, part), given = self.places[key], seed(gradient, self.arguments[key], True)
            if part is None:
                found[k] = given
            else:
                found[k][part] = given
        return found


def _zero(value: Any) -> Any:
    zero = seed(None, value)
    return 0.0 if zero is None else zero


def vjp(site: tuple[Any, ...], *values: Any) -> tuple[Any, Callable[[Any], list[Any]]]:
    """The result, and a pullback that takes the result's derivative."""
    call = _Call(CallSite(*site), values)
    if not call.wrt:
        return call.run(), lambda shadow: call.regrouped([])
    try:
        derivative = call.compiled("vjp")
    except CompileError as error:
        if mutables(list(call.arguments.values())[1:]):
            raise
        return call.run(), partial(_refuse_if_used, call, str(error))
    result, pullback = call.run(derivative)
    kept = snapshot(call.checked(result))
    return result, lambda shadow: call.regrouped(pullback(gather(shadow, kept)))


def _refuse_if_used(call: _Call, message: str, shadow: Any) -> list[Any]:
    """The pullback of a call that has no derivative, which matters only if its result does."""
    try:
        refuse_if_used(shadow, message)
    except NotImplementedError:
        raise CompileError(message) from None
    return call.regrouped([])


def jvp(site: tuple[Any, ...], tangents: Sequence[Any], *values: Any) -> tuple[Any, Any]:
    """The result, and its tangent."""
    call = _Call(CallSite(*site), values)
    if not call.wrt:
        result = call.run()
        return result, _zero(result)
    places = [call.places[key] for key in call.wrt]
    given = [tangents[k] if part is None else tangents[k][part] for k, part in places]
    result, tangent = call.run(call.compiled("jvp"), tangents=given)
    return result, seed(tangent, call.checked(result))
