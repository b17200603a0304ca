"""`@s2s.differentiable`: compiles a function when its module is imported."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from types import FunctionType
from typing import Any

from s2s.calling import cache
from s2s.calling.compiler import compiler
from s2s.calling.derivative import Derivative
from s2s.calling.options import check_backend, first_backend
from s2s.environment.observe import World
from s2s.environment.signatures import Wrt, declared_signature
from s2s.errors import CompileError
from s2s.ir.types import Known, is_literal


class _Unbound(Exception):
    """The function reads a name that its module has yet to define."""


def _generic_module(
    function: FunctionType, wrt: Wrt | None, backend: str, wait: bool
) -> cache.Compiled:
    """The formatted module. Its `entry` is the chosen `wrt`, as JSON.

    With `wait`, a name that is not bound yet raises `_Unbound`.
    """
    world = World(Known(function))
    key = cache.key_for(world.fingerprint, "decorator", wrt, backend, _declaration(function))
    for compiled in cache.entries(key):
        if World(Known(function)).replay(compiled.log):
            return compiled
    driver = compiler()
    try:
        found = driver.generate([driver.Target(function, wrt)], world, backend=backend)
    except CompileError:
        if not (wait and world.unbound):
            raise
    if wait and world.unbound:
        raise _Unbound
    request = found.requests[0]
    chosen = json.dumps(request.wrt[0] if request.bare else request.wrt)
    log = list(world.log.values())
    compiled = cache.Compiled(driver.formatted(found.module.text), chosen, log, {}, [])
    cache.store(key, compiled)
    return compiled


def _declaration(function: FunctionType) -> str:
    """What shapes the generic module, but is not in the function's code."""
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    shown = [value if is_literal(value) else type(value).__name__ for value in defaults]
    params = declared_signature(function, follow_wrapped=False).parameters.values()
    annotations = [getattr(p.annotation, "__forward_arg__", p.annotation) for p in params]
    return repr((annotations, shown))


def _attributes(
    function: FunctionType, wrt: Wrt | None, backend: str, wait: bool
) -> dict[str, Any]:
    """What a decorated function gains."""
    compiled = _generic_module(function, wrt, first_backend(backend), wait)
    chosen = json.loads(compiled.entry)
    return {
        "grad": Derivative(function, "grad", chosen, backend),
        "value_and_grad": Derivative(function, "value_and_grad", chosen, backend),
        "source": compiled.text,
    }


def _is_method(function: FunctionType) -> bool:
    *outer, _ = function.__code__.co_qualname.split(".")
    first = function.__code__.co_varnames[: function.__code__.co_argcount][:1]
    return bool(outer) and outer[-1] != "<locals>" and first == ("self",)


def _wrt_of_method(function: FunctionType) -> Wrt:
    chosen = compiler().real_parameters(function, World(Known(function)))
    chosen = [name for name in chosen if name != "self"]
    return chosen[0] if len(chosen) == 1 else tuple(chosen)


class Deferred:
    """A function whose compilation waits for first use, when its helpers or its object exist."""

    def __init__(self, function: FunctionType, wrt: Wrt | None, backend: str) -> None:
        functools.update_wrapper(self, function)
        self._function, self._wrt, self._backend = function, wrt, backend
        # Pickle finds a function by this name, and the plain one now leads here.
        function.__qualname__ = f"{function.__code__.co_qualname}.__wrapped__"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        method = functools.update_wrapper(
            functools.partial(self._function, instance), self._function, updated=()
        )
        del method.__wrapped__  # its signature is the partial's own
        for name in ("grad", "value_and_grad"):
            setattr(method, name, functools.partial(self._derivative, name, instance))
        return method

    def _derivative(self, kind: str, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(self, kind)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name not in ("grad", "value_and_grad", "source"):
            raise AttributeError(name)
        function, wrt, backend = self._function, self._wrt, self._backend
        if _is_method(function) and name != "source":
            # It is compiled for each object that it is called on, since nothing else tells what
            # `self` holds.
            wrt = _wrt_of_method(function) if wrt is None else wrt
            vars(self)[name] = Derivative(function, name, wrt, backend)
        else:
            vars(self).update(_attributes(function, wrt, backend, wait=False) | vars(self))
        return vars(self)[name]


def differentiable(
    function: Any = None, /, *, wrt: Wrt | None = None, backend: str = "auto"
) -> Callable[..., Any]:
    """Give a function the attributes `grad`, `value_and_grad` and `source`.

    Without `wrt`, the gradient is for every required parameter that is used as a real number.
    """
    if function is None:
        return functools.partial(differentiable, wrt=wrt, backend=backend)
    if not isinstance(function, FunctionType):
        raise TypeError("@s2s.differentiable goes directly on a function defined with `def`")
    check_backend(backend)
    if _is_method(function):
        return Deferred(function, wrt, backend)
    try:
        vars(function).update(_attributes(function, wrt, backend, wait=True))
    except _Unbound:
        return Deferred(function, wrt, backend)
    return function
