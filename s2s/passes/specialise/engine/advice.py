"""What to advise where there is no derivative. A rule is offered only where one would be used."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from s2s.environment.describe import is_installed
from s2s.errors import Call, Span, located
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Value, constant
from s2s.passes.specialise.engine.state import Frame, Names

_CONSTANT = "If no derivative should pass here, put the values through s2s.stop_gradient."
_CONTAINERS = "Keep differentiated values in a list, a tuple, a dict or a NumPy array."
_ENCLOSE = "move the step into a function of numbers and arrays, and give that an s2s.vjp_rule"


def _public_name(function: Any) -> tuple[str, str] | None:
    """The outermost module that offers the function, and its name there."""
    name, parts = getattr(function, "__name__", ""), getattr(function, "__module__", None) or ""
    packages = [parts.rsplit(".", k)[0] for k in range(parts.count("."), -1, -1)]
    for module in (*packages, "numpy", "scipy.special"):  # a ufunc may not know its module
        if getattr(sys.modules.get(module), "__dict__", {}).get(name) is function:
            return module.removeprefix("_") if module == "_operator" else module, name
    return None


def _takes_a_rule(args: Sequence[Value]) -> bool:
    """Whether a rule could return a gradient for each argument that needs one."""
    varied = [arg.type for arg in args if arg.type.varied]
    opaque = ty.CODE | ty.RECORD | ty.FOREIGN | ty.STRING
    return bool(varied) and not any(t.only(opaque) for t in varied)


def _parameters(function: Any, args: Sequence[Value], names: Names) -> dict[str, Value]:
    """The rule's parameters, in the order in which it is given them."""
    keywords = {name: arg for arg, name in zip(args, names) if name}
    positional = list(args[: len(args) - len(keywords)])
    if isinstance(function, FunctionType):
        signature = inspect.signature(function, follow_wrapped=False)
        starred = any(
            p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in signature.parameters.values()
        )
        given = dict(zip(signature.parameters, positional)) | keywords
        if not starred and not {"cotangent", "result"} & given.keys():
            return {name: given[name] for name in signature.parameters if name in given}
    own = [getattr(arg, "name", None) or "" for arg in positional]
    taken = [*own, *keywords, "cotangent", "result"]
    usable = [name.isidentifier() and taken.count(name) == 1 for name in own]
    labels = [name if ok else f"arg{k}" for k, (name, ok) in enumerate(zip(own, usable))]
    return dict(zip(labels, positional)) | keywords


def _template(function: Any, args: Sequence[Value], names: Names) -> str | None:
    """A rule for the user to fill in, or None if the function cannot be given one."""
    path = None if isinstance(function, type) else _public_name(function)
    if path is None or "*" in names or "**" in names or not _takes_a_rule(args):
        return None
    module, name = path
    params = _parameters(function, args, names)
    gradients = ["cotangent * ..." if arg.type.varied else "None" for arg in params.values()]
    bare = module in ("builtins", "__main__")
    lines = [
        *([] if bare else [f"import {module}", ""]),
        f"@s2s.vjp_rule({name if bare else f'{module}.{name}'})",
        f"def _(cotangent, result, {', '.join(params)}):",
        f"    return ({', '.join(gradients)}{',' * (len(gradients) == 1)})",
    ]
    return "\n".join(f"    {line}".rstrip() for line in lines)


def _is_container(function: Any) -> bool:
    return isinstance(function, type) and hasattr(function, "__len__")


def no_rule(
    span: Span | None,
    function: Any,
    args: Sequence[Value] = (),
    detail: str = "",
    names: Names = (),
) -> str:
    """The refusal for a function, or for the attribute or method that a string names."""
    function = set if function is syntax.make_set else function
    if function is syntax.call_method:
        function = f".{constant(args[1])}()"
    elif function is syntax.call:
        function, args, names = constant(args[0]), args[1:], names[1:]
    name = function if isinstance(function, str) else getattr(function, "__name__", None)
    what = "this call" if function is UNKNOWN or name is None else f"`{name}`"
    advice = f"Write it with supported functions, or {_ENCLOSE}. {_CONSTANT}"
    if function in (setattr, delattr):
        advice = "Keep the value in a local variable, a dict or an object of a plain class."
    elif _is_container(function):
        advice = _CONTAINERS
    elif template := _template(function, args, names):
        advice = f"{_CONSTANT} Otherwise write it with supported functions, or give it a rule:"
        advice += f"\n\n{template}"
    return located(span, f"s2s has no derivative for {what}{detail}", advice)


@cache
def _in_a_library(file: str) -> bool:
    return is_installed(Path(file))


def library_call(frame: Frame, span: Span | None) -> Call | None:
    """The call at `span`, if it enters an installed library, whose code the user cannot change."""
    function = frame.function
    own = function and function.span
    if not (function and span and own and own != span and _in_a_library(own.file)):
        return None
    if span.caller:
        return Call(span, "")
    params = function.signature.parameters.values() if function.signature else ()
    # The rule takes every parameter, so that it serves however the call is spelled.
    args = [frame.env.get(param) for param in function.body.params[function.captured :]]
    plain = all(
        p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in params
    )
    template = _template(frame.scope, list(filter(None, args)), ()) if plain and all(args) else None
    if template is None or frame.scope.__name__ != function.name:
        return Call(span, f"To leave the library as it is, {_ENCLOSE}.")
    return Call(
        span, f"To leave the library as it is, give `{function.name}` a rule:\n\n{template}"
    )


def as_called(message: str, span: Span | None) -> str:
    """A refusal that was worded for a library's own line, led by the call that reached it."""
    place = span and span.caller and re.match(rf"{re.escape(span.file)}:\d+:\d+: ", message)
    if not place:
        return message
    cause, _, _, *advice = message[place.end() :].split("\n")
    return located(span, cause, "\n".join(advice))
