"""Decides what a call is: one with a handler, a primitive, Python code to read, or opaque."""

from __future__ import annotations

import builtins
import functools
import inspect
import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from s2s.api.markers import stop_gradient
from s2s.environment.describe import is_library
from s2s.environment.generated import original_of
from s2s.environment.jitted import is_jitclass
from s2s.helpers import shadows
from s2s.helpers.collections_ import BASES, base_of
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Const, Op, Value, Var, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Closure, Hint, Link
from s2s.ir.primitive import Primitive
from s2s.ir.types import Known
from s2s.passes.specialise.engine import Handlers, Names, Specialiser, functions
from s2s.passes.specialise.engine.arguments import accepts, expand, split_arguments
from s2s.passes.specialise.engine.branches import as_option, by_option, choose, make_tuple
from s2s.passes.specialise.engine.contents import display
from s2s.passes.specialise.numpy import folding, forms
from s2s.passes.specialise.numpy.library_values import with_library_value
from s2s.passes.specialise.numpy.primitives import apply_primitive, with_whole_numbers
from s2s.passes.specialise.python.closures import call_closure, make_closure
from s2s.passes.specialise.python.constants import answer, cached_answer
from s2s.passes.specialise.python.following import follow, is_followed, source_of
from s2s.passes.specialise.python.hidden_calls import check_hidden_calls
from s2s.passes.specialise.python.records import construct
from s2s.passes.specialise.python.special_methods import call_special
from s2s.passes.specialise.python.unknown import call_library, call_unknown, report
from s2s.rules.iteration import transposed
from s2s.rules.registry import OWN_FORMULAS, definition, lookup

HANDLERS = Handlers()
_OPERATORS = *kinds.SUMS, *kinds.NEGATIONS, *kinds.PRODUCTS, *kinds.QUOTIENTS, *kinds.COMPARISONS
_ARITHMETIC = frozenset(map(id, (*_OPERATORS, operator.pow, syntax.scale, syntax.accumulate)))


@HANDLERS.operation(Opcode.CALL)
def _call(s: Specialiser, op: Op, callee: Value, *args: Value) -> list[Value]:
    return [call(s, callee, args, op.keywords()[1:])]


@HANDLERS.operation(Opcode.APPLY)
def _apply_again(s: Specialiser, op: Op, *args: Value) -> list[Value]:
    """Specialise the output of an earlier run."""
    assert op.prim is not None
    function, names, varied = op.prim.function, op.keywords(), any(a.type.varied for a in args)
    if op.cls and function is syntax.make_tuple:
        return [make_tuple(s, args, op.cls)]
    if op.cls and function is syntax.narrow and op.prim.derivative != kinds.OPAQUE:
        options = [option for option in ty.alternatives(args[0].type) if option.cls == op.cls]
        return [as_option(s, args[0], options[0]) if options else args[0]]
    if op.payload is Hint.TYPED:
        results = [Var(type=s.complete(functions.adopted(s, old.type))) for old in op.results]
        return list(s.append(Op(op.code, list(args), results, prim=op.prim, names=names)).results)
    if op.prim.effect and lookup(function) is None and op.prim.derivative != kinds.OPAQUE:
        return [report(s, function, args, names)]
    if op.prim.derivative == kinds.OPAQUE and not varied and Known(function) not in _RETYPED:
        old = op.result.type
        result = None if old.kinds == ty.EVERY_KIND else functions.adopted(s, old, args)
        unseen, writes = op.prim.unseen, op.prim.writes
        made = s.opaque(function, args, names, unseen=unseen, writes=writes, result=result)
        return [s.with_traits(made, effect=True) if op.prim.effect else made]
    if function is shadows.closure:
        return [make_closure(s, op.held(Closure), args[2:])]
    # A derivative may move a variable that has no value yet, or ask for its shape.
    lenient = UNBOUND in args and (op.prim.derivative == kinds.STRUCTURAL or op.prim.like)
    with s.entering(replace(s.frame, library=True) if lenient else s.frame):
        found = call(s, Const(function), args, names)
    if len(op.results) == 1:
        return [found]
    return display(s, found) or [s.call(operator.getitem, found, k) for k in range(len(op.results))]


_RETYPED = {Known(function) for function in (zip, enumerate, reversed, iter, stop_gradient)}


def part(s: Specialiser, function: Value, index: int) -> Value:
    return s.call(shadows.part, function, index)


def call(s: Specialiser, callee: Value, args: Sequence[Value], names: Names) -> Value:
    # Differentiation may pack a variable that some path leaves unbound; the model may not.
    makers = () if s.options.differentiating else (syntax.make_list, syntax.make_tuple)
    packs = constant(callee) in makers
    if UNBOUND in (callee, *args) and not s.frame.library and not packs:
        error = s.call(UnboundLocalError, "a variable is read before it is given a value")
        return s.call(syntax.throw, error)
    if "*" in names or "**" in names:
        args, names = expand(s, args, names)
    t = callee.type
    options = [known.value for known in t.known or () if known.value is not None]
    if options and t.only(ty.CODE | ty.NONE):
        return _call_one_of(s, callee, options, args, names)
    if isinstance(t.cls, Closure):
        return call_closure(s, callee, args, names)
    if t.cls is MethodType:
        return call(s, part(s, callee, 0), [part(s, callee, 1), *args], (None, *names))
    if t.cls is functools.partial:
        bound, keywords = part(s, callee, 1), part(s, callee, 2)
        if any(map(_is_placeholder, bound.type.parts())):
            bound, args, names = _fill_placeholders(s, bound, args, names)
        args, names = expand(s, [bound, keywords, *args], ("*", "**", *names))
        last = [k for k, n in enumerate(names) if n in (None, "*", "**") or n not in names[k + 1 :]]
        return call(s, part(s, callee, 0), [args[k] for k in last], tuple(names[k] for k in last))
    if t.only(ty.RECORD | ty.FOREIGN) and t.cls:
        return s.method(callee, "__call__", *args, names=names)
    unknown = partial(call_unknown, s, syntax.call, [callee, *args], (None, *names))
    if not any(value.type.varied for value in (callee, *args)) and t.kinds & ty.FOREIGN:
        return unknown()
    return by_option(s, callee, lambda option: call(s, option, args, names), unknown)


def _is_placeholder(t: ty.Type) -> bool:
    """Whether a value is `functools.Placeholder`, which Python has from 3.14."""
    classes = [t.cls, *(type(known.value) for known in t.known or ())]
    return hasattr(functools, "Placeholder") and type(vars(functools)["Placeholder"]) in classes


def _fill_placeholders(
    s: Specialiser, bound: Value, args: Sequence[Value], names: Names
) -> tuple[Value, Sequence[Value], Names]:
    """A partial's own arguments with its gaps filled from the call, and the rest of the call."""
    items = display(s, bound) or []
    gaps = [k for k, item in enumerate(items) if _is_placeholder(item.type)]
    if not gaps or names[: len(gaps)] != (None,) * len(gaps):
        s.refuse("s2s cannot see what fills each `Placeholder`", "Pass those arguments one by one.")
    for k, arg in zip(gaps, args):
        items[k] = arg
    return make_tuple(s, items), args[len(gaps) :], names[len(gaps) :]


def _call_one_of(
    s: Specialiser, callee: Value, options: list[Any], args: Sequence[Value], names: Names
) -> Value:
    first = partial(call_known, s, options[0], args, names)
    if len(options) == 1:
        return first()
    same = s.call(operator.is_, callee, options[0])
    return choose(s, same, first, partial(_call_one_of, s, callee, options[1:], args, names))


def call_known(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value:
    if function is syntax.call:
        return call(s, args[0], args[1:], names[1:])
    if function is syntax.call_method:
        return s.method(args[0], constant(args[1]), *args[2:], names=names[2:])
    if function is zip and tuple(names) == ("*",) and args[0].type.varied:
        return s.call(transposed, args[0])
    if _is_arithmetic(s, function, args):
        return call_plain(s, function, args, names)
    function = original_of(function, s.world)
    for intercept in s.handlers.interceptors:
        if found := intercept(s, function, args, names):
            return found
    return call_plain(s, function, args, names)


def _is_arithmetic(s: Specialiser, function: Any, args: Sequence[Value]) -> bool:
    """Whether it is an operator on numbers or arrays. Most calls are, and none is intercepted."""
    if id(function) not in _ARITHMETIC or s.frame.jit or s.world.rules:
        return False
    return all(arg.type.only(ty.NUMERIC) and not arg.type.refusal for arg in args)


def call_plain(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value:
    """Call a known function, whether or not the user has given it a rule."""
    positional, keywords = split_arguments(args, names)
    found = folding.evaluate(s, function, positional) if len(positional) == len(args) else None
    found = found or answer(s, function, args, names)
    objects = any(arg.type.kinds & ~ty.NUMERIC for arg in args)
    if found is None and objects and not keywords:
        found = call_special(s, function, positional)
    if found is None and objects:
        check_hidden_calls(s, function, args)
    for handler in s.handlers.functions.get(Known(function), ()):
        if found is None and accepts(handler, names, 1):
            found = handler(s, *positional, **keywords)
    if found is not None:
        return found
    if (vectorized := forms.vectorized_outside(s, function)) is not None:
        return call(s, vectorized, args, names)
    rule = lookup(function)
    if rule is not None and any(map(forms.is_no_value, args)):
        found = forms.without_defaults(s, function, args, names)
    if found is None and (rule is not None or isinstance(function, np.ufunc)):
        found = forms.with_output(s, function, positional, keywords)
    if found is None and isinstance(rule, Primitive) and rule.derivative != kinds.STRUCTURAL:
        found = apply_primitive(s, rule, args, names)
    written = definition(function) if found is None and rule is not None else None
    # Within its own definition, a function means its primitive.
    if isinstance(written, FunctionType) and written is not s.frame.scope and _fits(written, names):
        found = functions.call_definition(s, function, written, args, names)
        if found and written in OWN_FORMULAS:
            found = with_library_value(s, function, args, names, found)
    if found is None and rule is not None and any(arg.type.varied for arg in args):
        found = forms.without_defaults(s, function, args, names)
    if found is None and isinstance(rule, Primitive):
        found = with_whole_numbers(s, rule, args, names)
    return found or _without_rule(s, function, args, names, rule is not None)


def _fits(definition: FunctionType, names: Names) -> bool:
    """Whether a definition takes these arguments. One with `*args` takes starred ones too."""
    starred = definition.__code__.co_flags & inspect.CO_VARARGS
    return accepts(definition, tuple(n for n in names if n != "*") if starred else names)


def _without_rule(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, has_rule: bool
) -> Value:
    inner = _python_function(s, function)
    home = getattr(inner, "__module__", None) or ""
    runs_text = function in (builtins.eval, builtins.exec) and len(args) == 1
    if runs_text or function in (locals, vars, globals) and not args:
        return s.refuse(f"`{function.__name__}` hides which variables are used", "Write it out.")
    cached = inner is not function and s.frame.packaged and not any(names)
    if cached and (found := cached_answer(s, function, args)):
        return found
    if not has_rule and (live := source_of(inner)) and (found := follow(s, live, args, names)):
        return found
    if isinstance(inner, FunctionType) and not has_rule:
        own = home.startswith("s2s.") and not home.startswith("s2s.ir")
        if own or not is_library(home):
            return functions.call_function(s, function, inner, args, names)
    plain_class = _is_users_class(function) or function is SimpleNamespace
    plain_class |= bool(base_of(function)) and function in BASES
    if isinstance(function, type) and not has_rule and not plain_class:
        result = s.frame.packaged and hasattr(function, "_extra_fields")
        needed = result or any(arg.type.varied for arg in args)
        in_python = isinstance(function.__init__, FunctionType) or result  # type: ignore[misc]
        needed &= in_python or function.__init__ is object.__init__  # type: ignore[misc]
        plain_class = needed and (is_followed(function) or home.startswith("s2s.helpers"))
    made = construct(s, function, args, names) if plain_class else None
    return made or call_library(s, function, args, names, has_rule)


def _is_users_class(function: Any) -> bool:
    return (
        is_jitclass(function) or isinstance(function, type) and not is_library(function.__module__)
    )


def _python_function(s: Specialiser, function: Any) -> Any:
    """Look through wrappers that change only speed: Numba's, caches, and the decorator's."""
    if type(function).__module__.startswith("numba") and hasattr(function, "py_func"):
        return s.world.read(Link(function, "attribute", "py_func"))[1]
    if type(function).__name__ in ("_lru_cache_wrapper", "Deferred"):
        return s.world.read(Link(function, "attribute", "__wrapped__"))[1]
    return function
