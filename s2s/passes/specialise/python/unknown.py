"""Calls of code that s2s cannot read, and has no rule for."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from s2s.helpers.checks import refuse
from s2s.helpers.outside import check_not_users, is_packaged
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Op, Value, constant
from s2s.ir.opcodes import Opcode
from s2s.passes.specialise.engine import NONE, Names, Specialiser
from s2s.passes.specialise.engine.advice import no_rule
from s2s.passes.specialise.engine.specialiser import refusal_in
from s2s.passes.specialise.numpy.purity import home_of, is_pure
from s2s.passes.specialise.python.dynamic_calls import call_dynamically
from s2s.passes.specialise.python.looking import look
from s2s.rules import inference
from s2s.rules.registry import primitive

_FORMATTING = (str, repr, format, syntax.text, np.array2string)
_LABELS = ("set_postfix", "set_postfix_str", "set_description", "set_description_str")  # of a bar
BAR_METHODS = (*_LABELS, "update", "refresh", "close")
# Each gives the items of its first argument, or else counts as `range` does.
_PROGRESS_BARS = (
    *("tqdm.tqdm", "tqdm.tqdm_notebook", "tqdm.tqdm_asyncio", "tqdm.trange", "tqdm.tnrange"),
    *("rich.track", "progressbar.progressbar", "alive_progress.alive_it"),
)
CLOCKS = (time.time, time.perf_counter, time.monotonic, time.process_time)


def makes_bar(op: Op) -> bool:
    return f"{home_of(op.function)}.{getattr(op.function, '__name__', '')}" in _PROGRESS_BARS


def report(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value:
    """A call that only shows its arguments."""
    prim = replace(primitive(print), function=function)
    return s.emit(Opcode.APPLY, args, ty.type_of_constant(None), prim=prim, names=names)


def format_text(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value:
    result = ty.TEXT
    if any(arg.type.varied for arg in args):
        why = s.message("a derivative cannot pass through text", "Use the number itself.")
        result = result._replace(active=True, refusal=why)
    return s.opaque(function, args, names, result=result)


def _elementwise_result(s: Specialiser, function: Any, args: Sequence[Value]) -> ty.Type | None:
    """The type of a `math` function or a ufunc on constants, which running it on samples shows."""
    ufunc = isinstance(function, np.ufunc) and not function.signature
    if not args or not (ufunc or home_of(function) in ("math", "cmath")):
        return None
    found = inference.elementwise_type(function, *args)
    return None if found is ty.ANY else s.complete(found)


def call_library(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, has_rule: bool
) -> Value:
    """Call a known function. `has_rule` says that its rule declined these arguments."""
    if function in _FORMATTING:
        return format_text(s, function, args, names)
    owner = getattr(function, "__self__", None)
    if home_of(function) == "logging" or isinstance(owner, logging.Logger):
        return report(s, function, args, names)
    if function in CLOCKS and not args:
        return s.opaque(function, args, unseen=True, result=ty.FLOAT)
    why = no_rule(s.at.span, function, args, " with these arguments" if has_rule else "", names)
    if not is_pure(function, args, names):
        return call_unknown(s, function, args, names, why)
    plain = not any(names) and not any(arg.type.varied for arg in args)
    result = _elementwise_result(s, function, args) if plain else None
    return s.opaque(function, args, names, why=why, result=result)


def _holds_only_text(t: ty.Type) -> bool:
    """Whether all that depends on a differentiated value is text, as in a file that logs it."""
    if t.only(ty.STRING):
        return True
    return not t.active and not t.shadowed and all(site.kind == ty.FOREIGN for site in t.sites)


def _may_run_models(function: Any, args: Sequence[Value]) -> bool:
    """Whether a call could come to code of the user's, which can read any global."""
    given = any(arg.type.kinds & (ty.CODE | ty.RECORD | ty.FOREIGN) for arg in args)
    return given or home_of(function) not in ("numpy", "scipy", "time", "builtins")


def _stays_in_library(s: Specialiser, args: Sequence[Value]) -> bool:
    """Whether an installed package makes the call, and hands it no function of the user's."""
    given = [option for arg in args for option in ty.options_of(arg.type) if option.only(ty.CODE)]
    homes = [
        getattr(t.known[0].value, "__module__", None) if t.known else "__main__" for t in given
    ]
    return bool(s.at.span and s.at.span.caller) and all(map(is_packaged, filter(None, homes)))


def _keep_from_state(s: Specialiser, function: Any, args: Sequence[Value]) -> None:
    """Code of the user's that runs unseen could change an object and leave its shadow behind."""
    if function in (syntax.call, syntax.call_method) and not _is_packaged(args[0].type):
        why = s.message(
            "s2s cannot see this call, which may change the differentiated state of an object",
            "Call the function by its name, or move the call out of the model.",
        )
        s.opaque(check_not_users, [args[0], why], writes=True, result=NONE.type)


def _is_packaged(t: ty.Type) -> bool:
    return isinstance(t.cls, type) and is_packaged(t.cls.__module__)


def call_unknown(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, why: str | None = None
) -> Value:
    """A call of code that may do anything."""
    varied = [arg.type for arg in args if arg.type.varied]
    trusted = s.facts.leaked and not varied and _stays_in_library(s, args)
    if s.facts.following and not varied or trusted:
        _keep_from_state(s, function, args)
    if not varied and s.facts.leaked and not trusted and _may_run_models(function, args):
        why = s.message(
            "this call may read a differentiated value that was stored outside the function",
            "Pass the value as an argument.",
        )
        return s.opaque(function, args, names, unseen=True, result=s.unfollowed(why))
    if not varied:
        return s.opaque(function, args, names, unseen=True)
    why = refusal_in(varied) or why or no_rule(s.at.span, function, args, names=names)
    if function is syntax.call_method and constant(args[1]) in _LABELS and not args[0].type.varied:
        s.opaque(check_not_users, [args[0], why], writes=True, result=NONE.type)
        return report(s, function, args, names)
    if function is syntax.call_method and all(map(_holds_only_text, varied)):
        for site in args[0].type.sites:
            s.heap.set(site, "refusal", site.refusal or why)
        return s.opaque(function, args, names, unseen=True, result=s.unfollowed(why))
    if found := look(s, function, args, names, why):
        return found
    found = call_dynamically(s, function, args, names, why)
    # A library's methods tend to change their objects, which a call compiled at run time may not.
    if function in (syntax.call, syntax.call_method, setattr) and (not found or s.frame.call):
        s.heap.look_into(args[0].type.sites)  # to learn its class, and so the code that runs
    if found:
        return found
    # It could copy a differentiated value into an argument, where nothing would notice it.
    given = args[1:] if function is syntax.call else args
    holds_some = function in (syntax.call, syntax.call_method) and args[0].type.varied
    if holds_some or any(arg.type.reachable() for arg in given):
        return s.call(refuse, why)
    return s.opaque(function, args, names, why=why, unseen=True)
