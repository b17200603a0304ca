"""Calls of Python code: inlined, kept as a call, or left to run as they stand."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from inspect import Parameter
from itertools import zip_longest
from types import FunctionType
from typing import Any

from s2s.frontend.lower import lower
from s2s.frontend.source import NoSource
from s2s.helpers.checks import refuse
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Const, Function, Op, Value, Var, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Link, RuleOf
from s2s.ir.primitive import OPAQUE
from s2s.ir.types import Type
from s2s.passes.specialise.engine import Handlers, Names, Specialiser
from s2s.passes.specialise.engine.binding import bind
from s2s.passes.specialise.engine.branches import region
from s2s.passes.specialise.engine.effort import MAX_OPTIONAL, NotWorthIt
from s2s.passes.specialise.engine.generators import Suspended, suspend
from s2s.passes.specialise.engine.heap import Instance, inactive, named_sizes
from s2s.passes.specialise.engine.specialiser import is_own
from s2s.passes.specialise.engine.state import Frame, Inlined
from s2s.passes.specialise.engine.tracking import Tracker
from s2s.passes.specialise.engine.variables import extern
from s2s.rules.registry import ALWAYS_USED

HANDLERS = Handlers()

# Once copies of a function have added this many operations, further calls stay calls.
INLINE_BUDGET = 400
MAX_COPIES = 2  # of any size, if it is given a container whose contents are known
KERNEL_ALLOWANCE = 3  # times as many for a kernel, since a call would keep its loop in Python
MAX_LEVELS = 8  # of a recursion that is written out


def live_default(s: Specialiser, live: FunctionType, param: Parameter) -> Value:
    keyword = param.kind is param.KEYWORD_ONLY
    link = Link(live, "keyword", param.name) if keyword else Link(live, "default", param.default)
    return extern(s, link)


def _nesting_allowed(s: Specialiser, library: bool, values: Sequence[Value]) -> int:
    """How often a function may be inlined within itself before it counts as recursive."""
    if library:
        return MAX_LEVELS  # rules recurse on ranks and structures, which are usually known
    if s.options.for_kernels and any(v.type.is_integer and v.type.known for v in values):
        return MAX_LEVELS  # it may count down to its base case
    # Given another function, the same code may be a wrapper around something else.
    return 2 if any(value.type.kinds == ty.CODE for value in values) else 0


def _is_general(s: Specialiser, function: Function, values: Sequence[Value]) -> bool:
    """Whether a rule has often been expanded already, for arrays with any number of axes."""
    if s.options.differentiating or s.options.nested or not s.frame.rule:
        return False
    if s.out.inlined_size.get(function, 0) <= INLINE_BUDGET:
        return False
    types = [value.type for value in values]
    return all(t.only(ty.NUMERIC) for t in types) and any(t.rank is None for t in types)


def inline(s: Specialiser, function: Function, scope: Any, values: Sequence[Value]) -> Value:
    """Specialise a function's body in place, or call it if it is recursive or has grown large."""
    library = is_own(scope)
    levels = sum(f.function is function and f.scope is scope for f in s.frame.callers())
    budget = INLINE_BUDGET * (KERNEL_ALLOWANCE if s.options.for_kernels else 1)
    copied = s.out.inlined_size.get(function, 0)
    large = not library and copied > budget
    if s.options.shallow and not library and not large:
        if levels == MAX_LEVELS:
            return s.call(syntax.throw, s.call(RecursionError))
    elif levels > _nesting_allowed(s, library, values):
        s.facts.kept.add(function)
    # A call would lose sight of a library's options, and every branch on them would be read.
    if large and s.out.copies[function] < MAX_COPIES:
        packaged = scope is not None and scope.__globals__.get("__package__")
        large = not (packaged and any(map(s.out.tracker.held, values)))
    # The numbers in pandas objects are kept by the outermost function.
    large = large and not any(site.table and site.refusal for site in s.heap.sites.values())
    if (
        function in s.facts.kept
        or large
        and s.options.differentiating
        or _is_general(s, function, values)
    ):
        return invoke(s, function, scope, values)
    rule = s.frame.rule or library and not s.options.differentiating
    frame = Frame(s.key(), function, scope, s.frame, library, rule, depth=s.frame.depth + 1)
    frame.jit = s.frame.jit
    frame.env.update(zip(function.body.params, values))
    for value, param in zip(values, function.body.params):
        if isinstance(value, Var) and value.name is None and not library:
            value.name = param.name
    s.out.copies[function] += 1
    before, block, start = s.out.size, s.out.block, len(s.out.block.ops)
    try:
        with s.entering(frame):
            return s.run(function.body)[0]
    finally:
        s.out.inlined_size[function] = copied + s.out.size - before
        if s.options.on_inline and not library and not rule:
            s.options.on_inline(Inlined(function, list(values), s.at.span, block.ops[start:]))


def build(s: Specialiser, function: Function, frame: Frame, types: Sequence[Type]) -> Function:
    """Specialise a function as a separate function, without inlining it."""
    params = [
        Var(old.name, named_sizes(t, (frame.path, k)), True)
        for k, (old, t) in enumerate(zip(function.body.params, types))
    ]
    body, loops = Block(params), s.at.loops
    frame.env.update(zip(function.body.params, params))
    s.at.loops = frame.path + 1  # no iterator made outside is at this depth
    tracker, s.out.tracker, effort = s.out.tracker, Tracker(), s.facts.effort
    limit, effort.optional_until = (
        effort.optional_until,
        math.inf if effort.optional_until else None,
    )
    with s.entering(frame):
        body.yields = region(s, partial(s.run, function.body), body) or [UNBOUND]
    s.at.loops, s.out.tracker, effort.optional_until = loops, tracker, limit
    return Function(
        function.name, body, function.span, function.signature, function.captured, function.doc
    )


def _variant(t: Type) -> Any:
    """The facts about an argument for which a function is specialised separately."""
    known = t.known if not t.kinds & ty.NUMERIC or t.numbers == ty.BOOL else None
    return known, t.varied, t.cls, t.kinds & ~ty.NUMERIC, bool(t.kinds & ty.ARRAY)


def invoke(s: Specialiser, function: Function, scope: Any, values: Sequence[Value]) -> Value:
    types = [s.heap.lasting(value.type) for value in values]
    key = function, scope, s.frame.jit, *map(_variant, types)
    instance = s.heap.instances.setdefault(key, Instance(types))
    params = list(map(ty.join, instance.params, types))
    if instance.function is not None:
        s.heap.set(instance, "params", params)
        instance.calls += 1
    else:
        stub = Function(function.name, Block())
        instance.params, instance.function, instance.calls = params, stub, 1
        frame = Frame(s.facts.key(key), function, scope, library=is_own(scope), jit=s.frame.jit)
        vars(stub).update(vars(build(s, function, frame, instance.params)), signature=None)
        result = ty.join(instance.result, s.heap.lasting(stub.body.yields[0].type))
        # Only a call from within itself has been given the narrower type.
        s.heap.changed |= result != instance.result and instance.calls > 1
        instance.result = result
    for t in (*types, instance.result):
        s.heap.escape(t)
    return s.emit(Opcode.INVOKE, values, instance.result, payload=instance.function)


@HANDLERS.operation(Opcode.INVOKE)
def _invoke(s: Specialiser, op: Op, *args: Value) -> list[Value]:
    return [invoke(s, op.callee, None, args)]


def trial(s: Specialiser, attempt: Callable[[], Value]) -> tuple[Block, Value | None]:
    """Specialise something into a block of its own, which the caller may keep or drop."""
    block = Block()
    end = region(s, lambda: [attempt()], block)
    return block, end[0] if end else None


def inline_live(s: Specialiser, live: FunctionType, args: Sequence[Value], names: Names) -> Value:
    function = lower(live)
    values = bind(s, function, args, names, partial(live_default, s, live))
    if function.generator:
        return suspend(s, Suspended(function, live, values, s.frame.jit), Const(live), args, names)
    return inline(s, function, live, values)


def _as_typed(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, like: Value | None
) -> Value:
    """Call a pure function unchanged. `like` is its result on a trial, which gives the type."""
    result = None if like is None else like.type._replace(known=None)
    return s.opaque(function, args, names, result=result)


def _is_plain_data(value: Value) -> bool:
    return value.type.known is not None or all(
        part.only(ty.NUMERIC) for part in value.type.items or [value.type]
    )


def _is_transparent(block: Block) -> bool:
    """Whether a definition can stand in for its function. One that calls that function cannot."""
    return not any(
        op.is_loop or op.code is Opcode.INVOKE or op.prim and op.prim.derivative == OPAQUE
        for op in walk(block)
    )


def call_definition(
    s: Specialiser, function: Any, definition: FunctionType, args: Sequence[Value], names: Names
) -> Value | None:
    lazy = any(arg in s.shortcuts.generators for arg in args)
    if lazy or any(arg.type.varied for arg in args) or definition in ALWAYS_USED:
        return inline_live(s, definition, args, names)
    params = definition.__code__.co_varnames[: definition.__code__.co_argcount]
    labels = [name or param for name, param in zip_longest(names, params)]
    operands = [arg.type for arg, label in zip(args, labels) if label != "dtype"]
    if any(t.kinds & (ty.FOREIGN | ty.CODE) and not t.known for t in operands):
        return None
    # No derivative passes here, so the original runs. The definition tells its result and effects.
    block, like = trial(s, partial(inline_live, s, definition, args, names))
    own = {site for arg in args for site in arg.type.reachable()}
    if any(op.prim and op.prim.writes and op.args[0].type.sites & own for op in walk(block)):
        s.heap.write(own)
        return s.opaque(function, args, names, unseen=True, result=like.type if like else None)
    if any(op.prim and op.prim.unseen for op in walk(block)):
        return None
    partial_cover = any(op.function is refuse for op in walk(block))
    view = function in (dict.keys, dict.values, dict.items)  # their definitions give lists
    if partial_cover or view or like is not None and like.type.kinds == ty.FOREIGN:
        return s.opaque(function, args, names)
    if s.options.for_kernels and all(map(_is_plain_data, args)) and _is_transparent(block):
        return inline_live(s, definition, args, names)
    return _as_typed(s, function, args, names, like)


def _call_helper(s: Specialiser, live: FunctionType, args: Sequence[Value], names: Names) -> Value:
    """A helper is inlined only if what is known reduces it to straight-line code."""
    block, result = trial(s, partial(inline_live, s, live, args, names))
    if result is None or any(op.regions or op.code is Opcode.INVOKE for op in block.ops):
        return _as_typed(s, live, args, names, result)
    s.out.block.ops += block.ops
    return result


def _is_worth_reading(s: Specialiser, callee: Any, live: FunctionType) -> bool:
    """Whether to inline a call that no derivative passes through, for the sake of its types."""
    if callee is not live and not s.options.for_kernels:
        return False  # the wrapper makes it faster as it stands
    function = lower(live)
    recursive = function in s.facts.kept or any(f.function is function for f in s.frame.callers())
    small = s.out.inlined_size.get(function, 0) <= INLINE_BUDGET
    # A kernel needs to know what a recursion gives, and what a generator yields.
    typed = s.options.for_kernels and callee is live
    return function.plain and small and (typed or not function.generator and not recursive)


def _if_small(
    s: Specialiser, key: int, live: FunctionType, args: Sequence[Value], names: Names
) -> Value | None:
    """Inline a package's function that no derivative passes through, unless it proves large."""
    effort, at = s.facts.effort, s.at
    # As it stands, it would leave nothing known of a container or an object that it is given.
    structured = any(x.kind & ty.CONTAINER for arg in args for x in arg.type.reachable())
    if structured or effort.optional_until is not None or s.options.for_kernels:
        return inline_live(s, live, args, names)
    saved, block = (at.count, at.loops, at.in_try), s.out.block
    start, effort.optional_until = len(block.ops), effort.spent + MAX_OPTIONAL
    known, changes = dict(s.out.tracker.state), len(s.out.tracker.changes)
    try:
        return inline_live(s, live, args, names)
    except NotWorthIt:
        del block.ops[start:], s.out.tracker.changes[changes:]
        (at.count, at.loops, at.in_try), s.out.tracker.state = saved, known
        s.stores.latest.clear()
        s.facts.unread.add(key)
        s.heap.changed = True
        return None
    finally:
        effort.optional_until = None


def call_function(
    s: Specialiser, callee: Any, live: FunctionType, args: Sequence[Value], names: Names
) -> Value:
    """Call a Python function. `callee` is `live` itself, or a wrapper that only speeds it up."""
    varied = any(arg.type.varied for arg in args)
    is_method = "." in live.__qualname__
    if not varied and (live.__module__ or "").startswith("s2s.helpers") and not is_method:
        return _call_helper(s, live, args, names)
    key = s.key()
    if varied and live.__globals__.get("__package__"):
        # What a skipped call gave would leave every test of its class open.
        sites = (site for arg in args for site in arg.type.own_sites())
        s.heap.look_into(site for site in sites if site.origin in s.facts.unread)
    forced = key in s.facts.inlined or s.facts.leaked or s.options.probing
    forced |= s.frame.jit is not None and callee is live  # as it stands, it would run as Python
    try:
        if varied or forced or is_own(live):
            return inline_live(s, live, args, names)
        worthwhile = key not in s.facts.unread and _is_worth_reading(s, callee, live)
        if worthwhile and (found := _if_small(s, key, live, args, names)):
            return found
    except NoSource as problem:
        if varied:
            why = s.message(*problem.args)
            if any(arg.type.reachable() for arg in args):
                return s.call(refuse, why)
            return s.opaque(callee, args, names, why=why, unseen=True)
    s.facts.outside_changed = True
    return s.opaque(callee, args, names, unseen=True, origin=key)


def adopted(s: Specialiser, old: Type, args: Sequence[Value] = ()) -> Type:
    """A type from an earlier run, for an operation that this one cannot type again."""
    t = s.heap.rebuilt(old, s.key(), inactive, escaped=bool(old.kinds & ty.FOREIGN))
    held = frozenset().union(*(arg.type.reachable() for arg in args))
    if not old.kinds:
        return old
    return t._replace(sites=t.sites | {x for x in held if x.kind & old.kinds}) if t.sites else t


@HANDLERS.operation(Opcode.RULE)
def _rule(s: Specialiser, op: Op, rule: Value, *args: Value) -> list[Value]:
    """Expand a step of a derivative. Its payload is the function that it is the derivative of."""
    function = op.payload and op.held(RuleOf).function
    s.at.in_math_rule = getattr(function, "__module__", None) == "math"
    with s.entering(replace(s.frame, rule=True, library=True)):
        return [s.call_with(rule, args, op.keywords()[1:])]
