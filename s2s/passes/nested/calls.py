"""Specialises a derivative that is taken inside the function being compiled.

    %1 = call grad, g                 %1 = cos x
    %2 = call %1, x          ->       %2 = mul x, %1

The inner derivative is compiled by itself, for the types at hand and with only its own `wrt`
active. The result is ordinary IR, which is then read like any other function. Each level thus has
an activity analysis of its own, and no perturbation can be taken for another.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from types import MethodType
from typing import Any

from s2s.api import derivatives
from s2s.calling.derivative import Derivative
from s2s.environment.signatures import signature_of
from s2s.helpers import checks
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Value, Var, constant
from s2s.ir.payloads import Closure, Link
from s2s.ir.types import Type
from s2s.passes.nested.inner import Key, Start, compile_inner
from s2s.passes.nested.matrices import QUESTIONS, answer
from s2s.passes.specialise.engine import Handlers, Names, Specialiser, functions
from s2s.passes.specialise.engine.contents import display
from s2s.passes.specialise.engine.variables import extern
from s2s.passes.specialise.numpy.arrays import as_operand
from s2s.prelude import mapping, matrices
from s2s.prelude.derivatives import BATCHED, COMPOSED, Settings, derive, with_keywords
from s2s.prelude.structures import as_floats

HANDLERS = Handlers()


def _bound(s: Specialiser, function: Value, settings: Settings) -> Value:
    return s.call(MethodType, derive, s.call(syntax.make_tuple, function, tuple(settings)))


def _known(s: Specialiser, given: Value) -> Any:
    """The constant that a value is, also if it is a tuple of variables whose types say so."""
    items = display(s, given)
    if items is None:
        return constant(given)
    found = tuple(_known(s, item) for item in items)
    return UNKNOWN if any(item is UNKNOWN for item in found) else found


def _option(s: Specialiser, name: str, given: Any) -> Any:
    found = _known(s, given) if hasattr(given, "type") else given
    if found is UNKNOWN:
        s.refuse(f"`{name}` is not known before the function runs", "Write it as a literal.")
    return found


def _maker(make: Callable[..., Derivative]) -> None:
    @HANDLERS.function(make)
    def made(s: Specialiser, *args: Value, **kwargs: Value) -> Value:
        try:
            given = inspect.signature(make).bind(*args, **kwargs)
        except TypeError as error:
            return s.call(syntax.throw, s.call(TypeError, f"{make.__name__}(): {error}"))
        given.apply_defaults()
        chosen = {k: _option(s, k, v) for k, v in given.arguments.items() if k in Settings._fields}
        if make is derivatives.vmap:
            chosen["wrt"] = _option(s, "in_axes", given.arguments["in_axes"])
        return _bound(s, given.arguments["f"], Settings(make.__name__, **chosen))


for _kind in ("grad", "value_and_grad", "vjp", "jvp", "vmap", *COMPOSED):
    _maker(getattr(derivatives, _kind))


def _call_existing(s: Specialiser, made: Any, args: Sequence[Value], names: Names) -> Value | None:
    """Call a Derivative that the running program has made."""
    if not isinstance(made, Derivative):
        return None
    function, options = extern(s, Link(made, "attribute", "function")), made.options
    settings = Settings(options.kind, made.wrt, options.has_aux, options.mode, options.sparse)
    return s.call_with(_bound(s, function, settings), args, names)


HANDLERS.interceptors.append(_call_existing)


def _parameter_names(t: Type) -> list[str]:
    """The named parameters of a callable, as far as they are known."""
    if t.cls is MethodType and t.items:
        function, receiver = t.items
        if function == Const(derive).type:
            return _parameter_names(receiver.parts()[0])
        if function == Const(with_keywords).type:
            return []
        return _parameter_names(function)[1:]
    if isinstance(t.cls, Closure):
        signature = t.cls.function.signature
    else:
        signature = signature_of(t.known[0].value) if t.known and t.only(ty.CODE) else None
    params = signature.parameters.values() if signature else ()
    return [p.name for p in params if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _key(s: Specialiser, function: Value, wrt: Key, given: dict[Key, Value]) -> Key:
    """Where in a call the argument stands that `wrt` names."""
    if wrt in given:
        return wrt
    names = _parameter_names(function.type)
    for position, name in enumerate(names):
        spellings = (name, position, position - len(names))
        for key in spellings if wrt in spellings else ():
            if key in given:
                return key
    s.refuse(f"this call passes no argument for wrt={wrt!r}", "Pass it, or correct `wrt`.")


def _labels(function: Value, given: dict[Key, Value]) -> dict[Key, str]:
    """A different name for each argument: its parameter's, or else its own."""
    names = dict(enumerate(_parameter_names(function.type)))
    labels: dict[Key, str] = {key: key for key in given if isinstance(key, str)}
    for key in (key for key in given if isinstance(key, int)):
        label = names.get(key) or getattr(given[key], "name", None) or "x"
        while label in labels.values():
            label += "_"
        labels[key] = label
    return labels


def _as_variable(s: Specialiser, value: Value) -> Value:
    """An argument as it is differentiated: integers count as real numbers."""
    if value.type.kinds & ty.FOREIGN:
        value = as_operand(s, value)
    return s.call(as_floats, value)


def _derive(
    start: Start, s: Specialiser, derivative: Value, /, *args: Value, **kwargs: Value
) -> Value:
    function, packed = (s.call(operator.getitem, derivative, k) for k in range(2))
    if _known(s, packed) is UNKNOWN:
        return s.refuse("it is not known which derivative this calls", "Call each in its branch.")
    settings = Settings(*_known(s, packed))
    given: dict[Key, Value] = dict([*enumerate(args), *kwargs.items()])
    if settings.kind == "vmap":
        return _map(s, function, settings.wrt, given)
    bare = not isinstance(settings.wrt, tuple)
    keys = [_key(s, function, wrt, given) for wrt in ([settings.wrt] if bare else settings.wrt)]
    given.update({key: _as_variable(s, given[key]) for key in keys})
    settings = settings._replace(wrt=keys[0] if bare else tuple(keys))
    if settings.kind in ("jvp", "hvp", *BATCHED):
        if "tangents" not in given:
            return s.call(syntax.throw, s.call(TypeError, "missing argument 'tangents'"))
        given["tangents"] = given.pop("tangents")  # it comes last
    if settings.kind in COMPOSED:
        return _compose(s, settings, function, given)
    inner = compile_inner(start, s, settings, function, given, _labels(function, given))
    for value, param in zip(given.values(), inner.body.params[1:]):
        if isinstance(value, Var) and not value.keep and param.name:
            value.name, value.keep = param.name, s.producer(value) is not None
    # It holds the model's own arithmetic too, which may not be rearranged as a rule's may.
    with s.entering(replace(s.frame, rule=False)):
        return functions.inline(s, inner, None, [function, *given.values()])


def _positional(s: Specialiser, function: Value, given: dict[Key, Value]) -> Value:
    """A function that takes the given arguments in order."""
    keywords = tuple(key if isinstance(key, str) else None for key in given)
    if not any(keywords):
        return function
    return s.call(MethodType, with_keywords, s.call(syntax.make_tuple, function, keywords))


def _map(s: Specialiser, function: Value, axes: Any, given: dict[Key, Value]) -> Value:
    """As in JAX, an argument that is passed by keyword is sliced along its first axis."""
    keywords = sum(isinstance(key, str) for key in given)
    axes = axes if isinstance(axes, tuple) else (axes,) * (len(given) - keywords)
    if len(axes) + keywords != len(given):
        wrong = f"in_axes has {len(axes)} entries for {len(given) - keywords} arguments"
        return s.call(syntax.throw, s.call(ValueError, wrong))
    args = s.call(syntax.make_tuple, *given.values())
    return s.call(mapping.mapped, _positional(s, function, given), args, axes + (0,) * keywords)


def _compose(s: Specialiser, settings: Settings, function: Value, given: dict[Key, Value]) -> Value:
    """Call the definition of a derivative, with every argument made positional."""
    options = [given.pop("tangents")] if settings.kind == "hvp" else settings[-2:]
    function = _positional(s, function, given)
    position = list(given).index
    if isinstance(settings.wrt, tuple):
        wrt: Any = tuple(map(position, settings.wrt))
        point = s.call(syntax.make_tuple, *(given[key] for key in settings.wrt))
    else:
        wrt, point = position(settings.wrt), given[settings.wrt]
    args = s.call(syntax.make_tuple, *given.values())
    return s.call(getattr(matrices, settings.kind), function, args, wrt, point, *options)


@HANDLERS.function(with_keywords)
def _with_keywords(s: Specialiser, target: Value, /, *args: Value) -> Value:
    function, keywords = (s.call(operator.getitem, target, k) for k in range(2))
    return s.call_with(function, args, constant(keywords))


@HANDLERS.function(checks.refuse_if_used)
def _refuse_if_used(s: Specialiser, derivative: Value, message: Value) -> Value | None:
    """An inner derivative that is zero here need not be zero nearby."""
    return s.call(checks.refuse, message) if derivative.type.varied else None


def compiling_handlers(start: Start) -> Handlers:
    """The handlers that compile an inner function. `start` gives them a pipeline to do it."""
    table = Handlers()
    table.function(derive)(partial(_derive, start))
    for question, against in QUESTIONS.items():
        table.function(question)(partial(answer, start, against))
    return table
