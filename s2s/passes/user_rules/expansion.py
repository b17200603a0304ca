"""Expands users' rules in the derivative: calls them, and checks what they return.

Users see gradients, while the compiler's cotangents are their conjugates.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from s2s.errors import located
from s2s.helpers import custom, shadows
from s2s.helpers.adjoints import zeros
from s2s.helpers.checks import refuse
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Op, Value, constant
from s2s.ir.primitive import Primitive
from s2s.ir.types import Type
from s2s.passes.specialise.engine import NONE, Handlers, Names, Specialiser
from s2s.passes.specialise.engine.arguments import split_arguments
from s2s.passes.specialise.engine.branches import make_tuple
from s2s.passes.specialise.engine.contents import display, entries, make_dict
from s2s.passes.user_rules.levels import attached
from s2s.passes.user_rules.linearity import first_nonlinear
from s2s.rules import inference
from s2s.rules.core import NO_VALUE
from s2s.rules.registry import discrete, linear

HANDLERS = Handlers()


@dataclass(eq=False)
class RuledCall:
    """One call of a function that has rules."""

    name: str
    rules: dict[str, Any]
    names: Names = ()
    varying: tuple[int, ...] = ()  # the positions of the arguments that have a derivative

    def __repr__(self) -> str:
        return f"<rules for {self.name}>"

    def describe(self, kind: str) -> str:
        code = getattr(self.rules[kind], "__code__", None)
        where = f" ({Path(code.co_filename).name}:{code.co_firstlineno})" if code else ""
        return f"the {'residual' if kind == 'implicit' else kind} for `{self.name}`{where}"


def why_not_transposable(op: Op, rule: Function) -> str | None:
    """The refusal, if the operation has a user's rule that cannot serve the other mode."""
    call = constant(op.args[1]) if op.function is attached else None
    culprit = first_nonlinear(rule) if isinstance(call, RuledCall) else None
    if call is None or culprit is None:
        return None
    given, needed, seed = "vjp_rule", "jvp_rule", "cotangent"
    if given not in call.rules:
        given, needed, seed = needed, given, "tangents"
    problem = f"show that `{culprit.prim and culprit.prim.name}` there is linear in the {seed}"
    if culprit.function is custom.checked_structure:
        problem = "follow the containers that it returns"
    return located(
        op.span,
        f"{call.describe(given)} must serve as its {needed} too, but s2s cannot {problem}",
        f"Give `{call.name}` a rule with @s2s.{needed} as well.",
    )


def pull_back(g: Any, out: Any, value: Any, call: Any, *args: Any) -> Any:
    """Stands for the user's vjp_rule, with the signature of the compiler's own rules."""


def push_forward(tangents: Any, out: Any, value: Any, call: Any, *args: Any) -> Any:
    """Stands for the user's jvp_rule."""


def primitive_for(call: RuledCall) -> Primitive:
    return Primitive(
        attached,
        kinds.GENERAL,
        rule=pull_back if "vjp_rule" in call.rules else None,
        tangent=push_forward if "jvp_rule" in call.rules else None,
        signature=inspect.signature(lambda value, call, *args: value),
        wrt=("args",),
    )


def _result_type(result: Value, name: Value, real: Value) -> Type:
    numbers = ty.INT | ty.REAL if constant(real) else ty.EVERY_NUMBER
    return Type(ty.NUMERIC, numbers)


def _derivative_type(d: Value, x: Value, rule: Value) -> Type:
    return inference.promoted(inference.shape_of(x), x, inexact=True)


discrete(custom.check_unchanged, infer=NO_VALUE, effect=True)


@linear(custom.checked_result, infer=_result_type)
@linear(custom.checked_derivative, infer=_derivative_type, like=(1,), view=True, effect=True)
def _(g: Any, d: Any, like: Any, label: Any) -> Any:
    return g


def _conjugate(s: Specialiser, d: Value, of: Value) -> Value:
    return d if of.type.is_real else s.call(np.conj, d)


def _items(s: Specialiser, found: Value, count: int, label: str) -> list[Value]:
    items = display(s, found)
    if found.type.only(ty.NUMERIC | ty.NONE) or items is not None and len(items) != count:
        given = "one value" if items is None else f"of {len(items)}"
        advice = "Return one entry for each, or None where there is no derivative."
        s.call(refuse, s.message(f"{label} must return a tuple of {count}, not {given}", advice))
    if items is None:
        checked = s.opaque(custom.checked_tuple, [found, count, label])
        items = [s.call(operator.getitem, checked, k) for k in range(count)]
    return items


def _checked(s: Specialiser, d: Value, x: Value, label: str) -> Value:
    """A rule's derivative for a number or array, unless the types show that it fits."""
    if d.type.only(ty.NONE):
        return s.call(zeros, x)
    alike = d.type.only(ty.NUMERIC) and d.type.shape is not None and d.type.shape == x.type.shape
    if alike and d.type.numbers == x.type.numbers:
        return d
    return s.call(custom.checked_derivative, d, x, label)


def _gradient(s: Specialiser, d: Value, x: Value, label: str) -> Value:
    if x.type.only(ty.NUMERIC):
        return _conjugate(s, _checked(s, d, x, label), x)
    items, named, given = display(s, x), entries(s, x), entries(s, d)
    if items is not None and d.type.only(ty.ARRAY):
        rows = s.call(custom.checked_derivative, d, s.call(np.asarray, x), label)
        d = make_tuple(s, [s.call(operator.getitem, rows, k) for k in range(len(items))])
    if items is not None and display(s, d) is not None:
        pairs = zip(_items(s, d, len(items), label), items)
        return make_tuple(s, [_gradient(s, *pair, label) for pair in pairs])
    if named and given and named.keys() == given.keys():
        return make_dict(s, {k: _gradient(s, given[k], named[k], label) for k in named})
    return s.opaque(custom.checked_structure, [d, x, label])


def _call_rule(
    s: Specialiser, call: RuledCall, kind: str, seed: Value, out: Value, args: Sequence[Value]
) -> Value:
    positional, keywords = split_arguments(args, call.names)
    return s.call(call.rules[kind], seed, out, *positional, **keywords)


def _cotangent(s: Specialiser, g: Value, out: Value) -> Value:
    """A copy, since the rule may write to it."""
    return s.call(shadows.snapshot, _conjugate(s, s.call(syntax.or_zeros, g, out), out))


@HANDLERS.function(pull_back)
def _pull_back(
    s: Specialiser, g: Value, out: Value, value: Value, site: Value, *args: Value
) -> Value:
    call: RuledCall = constant(site)
    results, label = display(s, out), call.describe("vjp_rule")
    if results is None:
        g = _cotangent(s, g, out)
    else:
        g = make_tuple(s, [_cotangent(s, *pair) for pair in zip(display(s, g) or (), results)])
    found = _items(s, _call_rule(s, call, "vjp_rule", g, out, args), len(args), label)
    gradients = [
        _gradient(s, found[k], arg, label) if k in call.varying else NONE
        for k, arg in enumerate(args)
    ]
    return make_tuple(s, gradients)


def _tangent(s: Specialiser, t: Value | None, x: Value) -> Value:
    """A copy of an argument's tangent, with the argument's structure. None stands for zero."""
    if x.type.only(ty.NUMERIC):
        return s.call(zeros, x) if t is None else s.call(shadows.snapshot, t)
    items = display(s, x) if x.type.only(ty.TUPLE) else None
    if items is not None:
        parts = [t and s.call(operator.getitem, t, k) for k in range(len(items))]
        return make_tuple(s, [_tangent(s, *pair) for pair in zip(parts, items)], x.type.cls)
    if not x.type.kinds & (ty.NUMERIC | ty.CONTAINER):
        return NONE
    return s.call(shadows.shaped_like, t or s.call(shadows.tangent_of, None, x), x)


@HANDLERS.function(push_forward)
def _push_forward(
    s: Specialiser, tangents: Value, out: Value, value: Value, site: Value, *args: Value
) -> Value:
    call: RuledCall = constant(site)
    results, label = display(s, out), call.describe("jvp_rule")
    given = [t if k in call.varying else None for k, t in enumerate(display(s, tangents) or ())]
    tangents = make_tuple(s, [_tangent(s, *pair) for pair in zip(given, args)])
    found = _call_rule(s, call, "jvp_rule", tangents, out, args)
    if results is None:
        return _checked(s, found, out, label)
    pairs = zip(_items(s, found, len(results), label), results)
    return make_tuple(s, [_checked(s, d, x, label) if x.type.numbers else NONE for d, x in pairs])
