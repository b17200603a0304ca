"""Steps by which a derivative is stated for one level of differentiation at a time.

    x = held(solver, p)                 x = solver(p)
    return attach(x, step)       ->     return x            and, in the derivative, dx = dstep

`held` and `frozen` values are constants to the derivative being taken. Once it has been taken they
are plain calls and copies again, and `attach` is gone. An outer derivative then meets the same
solver, and states its derivative afresh. So a formula that is exact at first order serves all.
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from s2s.helpers import shadows
from s2s.helpers.solvers import check_absent
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Op, Value, Var, constant, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import Primitive, writes
from s2s.ir.types import Type
from s2s.passes.specialise.engine import NONE, Handlers, Names, Specialiser
from s2s.passes.specialise.engine.branches import make_tuple
from s2s.passes.specialise.engine.functions import call_definition, trial
from s2s.passes.specialise.engine.heap import inactive
from s2s.passes.specialise.python.unknown import call_unknown
from s2s.prelude.derivatives import BATCHED, is_readable
from s2s.prelude.matrices import jacobian_times
from s2s.rules.registry import definition, lookup
from s2s.rules.solvers import roots, steps

HANDLERS = Handlers()
_SOLVERS = tuple(
    f"s2s.rules.scipy.{name}" for name in ("integrate.odes", "integrate.quadrature", "optimize")
)
SNAPSHOT = Primitive(shadows.snapshot, kinds.MEMORY, total=True)


def attached(value: Any, *sources: Any) -> Any:
    """The operation that gives a value a derivative. The next specialisation removes it."""
    return value


def hold(
    s: Specialiser,
    function: Any,
    args: Sequence[Value],
    names: Names,
    unseen: bool,
    result: Type | None = None,
) -> Value:
    if s.facts.leaked and (s.facts.global_state or unseen):
        s.refuse(
            "this call may read a differentiated value that was stored outside the function",
            "Pass the value as an argument.",
        )
    return s.opaque(function, args, names, unseen=unseen, result=result or s.heap.unknown(s.key()))


def _held(s: Specialiser, callee: Any, args: Sequence[Value], names: Names) -> Value | None:
    if callee is not steps.held:
        return None
    function = constant(args[0])
    # A keyword at its default would be clutter.
    defaults = getattr(function, "__kwdefaults__", None) or {}
    kept = [
        (arg, name)
        for arg, name in zip(args[1:], names[1:])
        if name not in defaults or ty.Known(constant(arg)) != ty.Known(defaults[name])
    ]
    values, names = [arg for arg, _ in kept], tuple(name for _, name in kept)
    if lookup(function) and not any(value.type.varied for value in values):
        # No rule is needed, so the solver is an ordinary call that may do anything.
        return call_unknown(s, function, values, names)
    return hold(s, function, values, names, unseen=False)


def _with_options(s: Specialiser, callee: Any, args: Sequence[Value], names: Names) -> Value | None:
    """Call a solver with `**options` whose keys are not known until it runs.

    The options that decide what is called, or the form of the result, must not be among them.
    """
    written = definition(callee) if "**" in names and "*" not in names else None
    if not isinstance(written, FunctionType) or not written.__module__.startswith(_SOLVERS):
        return None
    options = [arg for arg, name in zip(args, names) if name == "**"]
    if any(arg.type.varied for arg in options) or not any(arg.type.varied for arg in args):
        return None
    later = list(inspect.signature(written).parameters.values())[names.count(None) :]
    fixed = {
        p.name: Const(p.default)
        for p in later
        if p.name not in names and (p.kind is p.KEYWORD_ONLY or p.name in ("args", "full_output"))
    }
    cause = f"s2s must see {', '.join(f'`{name}`' for name in fixed)} in the call itself"
    for arg in options if fixed else ():
        s.call(check_absent, tuple(fixed), arg, s.message(cause, "Take it out of the dict."))
    return call_definition(s, callee, written, [*args, *fixed.values()], (*names, *fixed))


HANDLERS.interceptors += [_held, _with_options]


def changed_by(s: Specialiser, op: Op) -> set[ty.Site]:
    """As `writes`, counting a `+=` that was read as `+`."""
    return set(op.args[0].type.sites) if op in s.shortcuts.augmented else writes(op)


@HANDLERS.function(steps.check_stateless)
def _check_stateless(s: Specialiser, callback: Value, *args: Value) -> Value:
    if callback.type.reachable() or s.facts.leaked:
        varied = [Var(type=as_active(s, arg.type)) for arg in args]
        earlier, s.world.relied_on = s.world.relied_on, set()
        block, _ = trial(s, lambda: s.call(callback, *varied))
        s.heap.read_by_callbacks |= s.world.relied_on
        s.world.relied_on |= earlier
        changed = {site for op in walk(block) for site in changed_by(s, op)}
        if any(site.active for site in changed & callback.type.reachable()):
            s.refuse(
                "the solver's function stores a differentiated value outside itself",
                "Let it make its own arrays, and compute other outputs from the solution.",
            )
    return NONE


@HANDLERS.function(steps.may_change)
def _may_change(s: Specialiser, callback: Value, *args: Value) -> Value:
    block, _ = trial(s, lambda: s.call(callback, *args))
    outside = [op for op in walk(block) if op.code is Opcode.EXTERN]
    sites = callback.type.reachable().union(*(op.result.type.reachable() for op in outside))
    # Whoever holds a pullback may change anything before calling it.
    later = s.options.kind == "vjp"
    changes = any(site.written and not site.active for site in sites)
    return Const(later or changes or any(op.link.volatile for op in outside))


@HANDLERS.function(steps.is_written)
def _is_written(s: Specialiser, x: Value) -> Value:
    return Const(s.options.kind == "vjp" or any(site.written for site in x.type.reachable()))


@HANDLERS.function(steps.is_reverse)
def _is_reverse(s: Specialiser) -> Value:
    return Const(s.options.kind not in ("jvp", *BATCHED))


@HANDLERS.function(steps.at_call)
def _at_call(s: Specialiser, cause: Value, solver: Value) -> Value:
    return Const(s.message(constant(cause).format(constant(solver))), "NO_DERIVATIVE")


@HANDLERS.function(steps.frozen)
def freeze(s: Specialiser, x: Value) -> Value:
    if not x.type.varied:
        return x
    return s.emit(Opcode.APPLY, [x], s.heap.rebuilt(x.type, s.key(), inactive), prim=SNAPSHOT)


@HANDLERS.function(roots.products_of)
def _products_of(s: Specialiser, f: Value, x: Value) -> Value:
    readable = not s.options.nested and constant(s.call(is_readable, f, 0, x)) is True
    return s.call(jacobian_times, f, x) if readable else NONE


@HANDLERS.function(steps.is_varied)
def _is_varied(s: Specialiser, x: Value) -> Value:
    return s.call(bool, x.type.varied)


@HANDLERS.function(steps.without_derivative)
def _without_derivative(s: Specialiser, x: Value, what: Value) -> Value:
    why = s.message(f"{constant(what)} has no derivative", "Pass it through s2s.stop_gradient.")
    return s.opaque(syntax.narrow, [x, ty.EVERY_KIND], result=s.unfollowed(why))


@HANDLERS.function(steps.report)
def _report(s: Specialiser, kind: Value, /, **fields: Value) -> Value:
    cls = constant(kind)
    return make_tuple(s, [fields[name] for name in cls._fields], cls)


def bare(t: Type) -> Type:
    """The type of another number or array of the same form."""
    return Type(t.kinds, t.numbers, t.dtype, t.shape)


def as_active(s: Specialiser, t: Type) -> Type:
    """The type of a constant once a derivative is attached to it."""
    if not t.only(ty.NUMERIC):
        return t
    return s.complete(bare(t)._replace(active=bool(t.numbers & ~ty.WHOLE)))


def _to_carrier(g: Any, out: Any, value: Any, carrier: Any) -> Any:
    return g


ATTACHED = Primitive(
    attached,
    kinds.GENERAL,
    rule=_to_carrier,
    tangent=_to_carrier,
    signature=inspect.signature(steps.attach),
    wrt=("carrier",),
)


@HANDLERS.function(steps.attach)
def _attach(s: Specialiser, value: Value, carrier: Value) -> Value:
    if not carrier.type.varied:
        return value
    # The rule's formula reads the value too, so the model must not be able to write to it.
    own = (
        value if value.type.is_scalar else s.emit(Opcode.APPLY, [value], value.type, prim=SNAPSHOT)
    )
    return s.emit(Opcode.APPLY, [own, carrier], as_active(s, value.type), prim=ATTACHED)


@HANDLERS.function(attached)
def _detach(s: Specialiser, value: Value, /, *sources: Value) -> Value:
    return value
