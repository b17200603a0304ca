"""The parameters of a callable, and those among them that `wrt` selects."""

from __future__ import annotations

import inspect
import sys
from inspect import Parameter, Signature
from typing import Any

import numpy as np

from s2s.errors import UsageError
from s2s.ir.payloads import Link

Wrt = int | str | tuple[int | str, ...] | list[int | str]


def is_starred(param: Parameter) -> bool:
    return param.kind in (param.VAR_POSITIONAL, param.VAR_KEYWORD)


def is_single(wrt: Wrt) -> bool:
    """Whether `wrt` asks for a bare gradient, and not for a tuple."""
    return not isinstance(wrt, tuple | list)


def _listed(wrt: Wrt) -> list[int | str]:
    return list(wrt) if isinstance(wrt, tuple | list) else [wrt]


def _positional(*names: str) -> Signature:
    return Signature([Parameter(name, Parameter.POSITIONAL_ONLY) for name in names])


def name_of(function: Any) -> str:
    """The identifier after which a callable's derivatives are named."""
    name = getattr(function, "__name__", type(function).__name__)
    return name if name.isidentifier() else "f"


def declared_signature(function: Any, follow_wrapped: bool = True) -> Signature:
    """As `inspect.signature`, but an annotation may name what only a type checker imports."""
    options: dict[str, Any] = {"follow_wrapped": follow_wrapped}
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        options["annotation_format"] = Format.FORWARDREF
    return inspect.signature(function, **options)


def signature_of(function: Any) -> Signature:
    """The signature that a callable's derivatives take."""
    if not callable(function):
        raise TypeError(f"s2s differentiates functions, not {type(function).__name__}")
    if isinstance(function, np.ufunc):  # its options, such as `out`, take no part
        numbered = [f"x{k + 1}" for k in range(function.nin)]
        return _positional("x") if function.nin == 1 else _positional(*numbered)
    own = _declared(function, follow_wrapped=False)
    # A wrapper's own parameters count, unless it only passes everything on.
    if own and not all(map(is_starred, own.parameters.values())):
        return own
    return _declared(function, follow_wrapped=True) or _positional("x")


def _declared(function: Any, follow_wrapped: bool) -> Signature | None:
    try:
        return declared_signature(function, follow_wrapped)
    except ValueError:  # some compiled functions declare none
        return None


def default_link(function: Any, param: Parameter) -> Link:
    """The way to the default value of one of a function's parameters."""
    if param.kind is param.KEYWORD_ONLY:
        return Link(function, "keyword", param.name)
    params = declared_signature(function, follow_wrapped=False).parameters.values()
    optional = [p.name for p in params if p.default is not p.empty]
    return Link(function, "default", optional.index(param.name))


def parameter_names(signature: Signature, wrt: Wrt, name: str) -> tuple[str, ...]:
    """The names of the parameters that `wrt` selects, of the function called `name`."""
    params = signature.parameters
    named = [param.name for param in params.values() if not is_starred(param)]
    found = []
    for item in _listed(wrt):
        if type(item) is int and -len(named) <= item < len(named):
            found.append(named[item])
        elif item in params:
            found.append(str(item))
        else:
            known = ", ".join(params) or "none"
            raise UsageError(f"`{name}` has no parameter {item!r}; it has {known}")
    if not found or len(set(found)) != len(found):
        raise UsageError("wrt must name at least one parameter, and none twice")
    return tuple(found)


def with_positions(signature: Signature, wrt: Wrt) -> Signature:
    """Spell out as much of `*args` as `wrt` counts into."""
    params = list(signature.parameters.values())
    star = next((k for k, p in enumerate(params) if p.kind is p.VAR_POSITIONAL), None)
    last = max((item for item in _listed(wrt) if type(item) is int), default=-1)
    if star is None or last < star:
        return signature
    before = [param.replace(default=param.empty) for param in params[:star]]
    extra = [
        Parameter(f"{params[star].name}_{k}", Parameter.POSITIONAL_OR_KEYWORD)
        for k in range(last + 1 - star)
    ]
    return signature.replace(parameters=[*before, *extra, *params[star:]])


def as_axes(axes: Any) -> Any:
    """`in_axes` as a constant: a list becomes a tuple, and a dict a tuple of pairs."""
    if isinstance(axes, dict):
        return tuple((name, as_axes(entry)) for name, entry in axes.items())
    if isinstance(axes, tuple | list):
        return tuple(map(as_axes, axes))
    if axes is None or isinstance(axes, int | np.integer) and not isinstance(axes, bool):
        return axes if axes is None else int(axes)
    raise UsageError(f"in_axes holds axes and None, not {axes!r}")
