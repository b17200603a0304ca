"""Specialises a call of a function that has a user's rule.

    %1 = call f, x          ->      %1 = f x                    a constant, never inlined
                                    %2 = attached %1, site, x   whose derivative is the rule

The function is read only to learn what it returns and whether it has effects.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from s2s.environment.signatures import declared_signature, default_link
from s2s.environment.user_rules import DECORATORS
from s2s.helpers.custom import check_unchanged, checked_result
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Op, Value, Var, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import has_effect
from s2s.ir.types import Type
from s2s.passes.specialise.engine import Handlers, Names, Specialiser, functions
from s2s.passes.specialise.engine.arguments import accepts, split_arguments
from s2s.passes.specialise.engine.branches import make_tuple
from s2s.passes.specialise.engine.contents import display
from s2s.passes.specialise.engine.variables import extern
from s2s.passes.specialise.pandas.tables import tracked_sites
from s2s.passes.specialise.python.calls import call_plain
from s2s.passes.user_rules.expansion import RuledCall, primitive_for
from s2s.passes.user_rules.levels import as_active, bare, changed_by, freeze, hold
from s2s.rules.solvers.roots import solution

HANDLERS = Handlers()


@HANDLERS.function(*DECORATORS)
def _declare(s: Specialiser, *args: Value, **keywords: Value) -> Value:
    return s.refuse(
        "a rule is declared inside the function being differentiated",
        "Move the function and its rule out, and pass what they capture as arguments.",
    )


def _name(function: Any) -> str:
    return str(getattr(function, "__name__", "function"))


def _in_own_memory(s: Specialiser, t: Type) -> Type:
    if t.only(ty.TUPLE) and t.items is not None:
        return ty.tuple_of([_in_own_memory(s, item) for item in t.items], t.cls)
    if t.only(ty.NUMERIC | ty.NONE | ty.STRING):
        return s.complete(bare(t))
    return s.heap.unknown(s.key())._replace(kinds=t.kinds)


def _run(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names
) -> tuple[Value, set[ty.Site]]:
    """The function's result as a constant, and the memory of others that it may be a view of."""
    copies = [freeze(s, arg) for arg in args]
    block, like = functions.trial(s, lambda: call_plain(s, function, copies, names))
    given = {site for copy in copies for site in copy.type.reachable()}
    unseen = any(has_effect(op) or changed_by(s, op) & given for op in walk(block))
    read = like.type if like is not None else ty.NOTHING
    t = _in_own_memory(s, read)
    watched = [unseen and arg.type.varied and bool(arg.type.reachable()) for arg in args]
    passed = [copy if watch else arg for arg, copy, watch in zip(args, copies, watched)]
    if any(arg.type.varied for arg in args):
        value = hold(s, function, passed, names, unseen, t)
    else:
        value = s.opaque(function, passed, names, unseen=unseen, result=t)
    for arg, copy in zip(args, passed):
        if copy is not arg:
            s.call(check_unchanged, copy, arg, _name(function))
    viewed = [arg for arg, copy in zip(args, copies) if copy.type.sites & read.sites]
    others = {site for arg in viewed for site in arg.type.sites}
    others |= {site for site in read.sites if site.shared}
    return value, others if t.only(ty.NUMERIC) else set()


def _spelled_out(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, defaults: bool
) -> tuple[list[Value], Names]:
    """The arguments in the order of the function's parameters, by position where possible."""
    if not isinstance(function, FunctionType):
        return list(args), names
    positional, keywords = split_arguments(args, names)
    signature = declared_signature(function, follow_wrapped=False)
    bound = signature.bind(*positional, **keywords)
    for name, param in signature.parameters.items() if defaults else ():
        if name not in bound.arguments and param.default is not param.empty:
            bound.arguments[name] = extern(s, default_link(function, param))
    return [*bound.args, *bound.kwargs.values()], (None,) * len(bound.args) + tuple(bound.kwargs)


def _rule_arguments(
    s: Specialiser, function: Any, rules: dict[str, Any], args: Sequence[Value], names: Names
) -> tuple[list[Value], Names]:
    """What the rules are given after their leading parameters: defaults too, if they take them."""

    def unfit(names: Names) -> list[str]:
        return [
            kind
            for kind, rule in rules.items()
            if isinstance(rule, FunctionType)
            and not accepts(rule, names, 1 if kind == "implicit" else 2)
        ]

    for defaults in (True, False):
        values, keywords = _spelled_out(s, function, args, names, defaults)
        if not unfit(keywords):
            return values, keywords
    kind = unfit(keywords)[0]
    leading = {"vjp_rule": "cotangent, result", "jvp_rule": "tangents, result"}.get(kind, "result")
    described = RuledCall(_name(function), rules).describe(kind)
    s.refuse(
        f"{described} cannot take the {len(values)} argument(s) of this call",
        f"Its parameters are ({leading}, *args).",
    )


def _as_numbers(s: Specialiser, value: Value, name: str, real: bool) -> Value:
    """A result whose type could not be read is taken for a number or an array, under a guard."""
    t = value.type
    if t.only(ty.NUMERIC) or t.only(ty.NONE | ty.STRING):
        return value
    if not t.kinds & ty.NUMERIC:
        s.refuse(
            f"`{name}` has a rule, so it must return a number, an array, or a tuple of them",
            "Convert the result with np.array.",
        )
    return s.call(checked_result, value, name, real)


def _attach_rules(s: Specialiser, call: RuledCall, value: Value, args: list[Value]) -> Value:
    real = not any(arg.type.numbers & ty.COMPLEX for arg in args if arg.type.only(ty.NUMERIC))
    items, prim = display(s, value) if value.type.only(ty.TUPLE) else None, primitive_for(call)
    if items is None or len(items) < 2:
        value = _as_numbers(s, value, call.name, real)
        return s.emit(Opcode.APPLY, [value, call, *args], as_active(s, value.type), prim=prim)
    items = [_as_numbers(s, item, call.name, real) for item in items]
    results = [Var(type=as_active(s, item.type)) for item in items]
    s.append(Op(Opcode.APPLY, [make_tuple(s, items), Const(call), *args], results, prim=prim))
    return make_tuple(s, results, value.type.cls)


def _holds_only_data(t: Type) -> bool:
    if not t.varied or t.kinds == ty.EVERY_KIND:
        return True
    plain_record = hasattr(t.cls, "__dataclass_fields__") or _name(t.cls) == "SimpleNamespace"
    if t.kinds & ty.CODE or t.kinds & ty.RECORD and not plain_record:
        return False
    held = [part for site in t.sites for part in site.held() if part.sites != t.sites]
    return all(map(_holds_only_data, [*t.parts(), *held]))


def _is_list_of_numbers(s: Specialiser, t: Type) -> bool:
    """Rules see such a list as an array, so they can compute with it and with its derivative."""
    return t.only(ty.LIST) and t.varied and s.heap.load(t).is_scalar


def _call_with_rules(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names
) -> Value | None:
    rules = s.world.rules_for(function)  # by the name of the decorator that declared each
    if not rules:
        return None
    name, varied = _name(function), any(arg.type.varied for arg in args)
    if varied and ("*" in names or "**" in names):
        s.refuse(f"`{name}` has a rule, so its arguments must be counted", "Spell them out.")
    if tracked_sites(args):
        s.refuse(
            f"`{name}` has a rule, but is given a pandas object with differentiated values",
            "Pass its `.to_numpy()`.",
        )
    value, viewed = _run(s, function, args, names)
    if not varied:
        return value
    args, names = _rule_arguments(s, function, rules, args, names)
    if rules.keys() == {"implicit"}:
        positional, keywords = split_arguments(args, names)
        return s.call(solution, value, name, rules["implicit"], *positional, **keywords)
    if not all(_holds_only_data(arg.type) for arg in args):
        s.refuse(
            f"`{name}` has a rule, but is given a function or object with differentiated values",
            "Pass those values as arguments of their own.",
        )
    if isinstance(function, np.ufunc) and function.nout > 1:
        value = s.call(syntax.unpack, value, function.nout)
    args = [s.call(np.array, arg) if _is_list_of_numbers(s, arg.type) else arg for arg in args]
    varying = tuple(k for k, arg in enumerate(args) if arg.type.varied)
    result = _attach_rules(s, RuledCall(name, rules, names, varying), value, args)
    if viewed and any(site.written for site in viewed | result.type.sites):
        s.refuse(
            f"`{name}` has a rule, and returns a view of an array that is written to",
            "Return a copy.",
        )
    return result


HANDLERS.interceptors.append(_call_with_rules)
