"""Calls of Python code: inlined, kept as a call, or left to run as they stand."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from inspect import Parameter
from types import FunctionType
from typing import Any, NamedTuple

from s2s.frontend.lower import lower
from s2s.frontend.source import Nested, NoSource
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Const, Function, Op, Value, Var, walk
from s2s.ir.primitive import OPAQUE
from s2s.ir.types import Type
from s2s.passes.specialise.branches import choose, region
from s2s.passes.specialise.core import (
    OPERATIONS,
    Frame,
    Names,
    Specialiser,
    intrinsic,
    is_own,
    operation,
)
from s2s.passes.specialise.generators import Suspended, suspend
from s2s.passes.specialise.heap import Instance, inactive, named_sizes
from s2s.rules.registry import ALWAYS_USED
from s2s.templates import shadows
from s2s.templates.checks import refuse
from s2s.world.observe import Link

# Once copies of a function have added this many operations, further calls stay calls.
INLINE_BUDGET = 400

Default = Callable[[Parameter], Value]


class Closure(NamedTuple):
    """The code of a nested function, and the live function in whose module it lies."""

    function: Function
    scope: Any

    @property
    def origin(self) -> str:
        """Tells it from every other nested function, when the program runs."""
        span = self.function.span
        return f"{self.function.name}:{span.line}:{span.column}" if span else self.function.name


class Mismatch(Exception):
    """The arguments do not fit the parameters."""


def bind(
    s: Specialiser, function: Function, args: Sequence[Value], names: Names, default: Default
) -> list[Value]:
    """One value for each parameter. `*args` and `**kwargs` of unknown size are read at run time."""
    assert function.signature is not None
    pairs = list(zip(args, names))
    fixed = names.index("*") if "*" in names else len(names)
    positional = [arg for arg, name in pairs[:fixed] if name is None]
    keywords = {name: arg for arg, name in pairs if name not in (None, "*", "**")}
    more = options = None
    for arg, name in pairs[fixed:]:
        if name in (None, "*"):
            items = s.call(list, arg) if name else s.call(syntax.make_list, arg)
            more = items if more is None else s.call(operator.concat, more, items)
    for arg, name in pairs:
        if name == "**":
            options = options or s.call(dict, arg)
            s.call(dict.update, options, arg)

    def missing(param: Parameter) -> Value:
        if param.default is not param.empty:
            return default(param)
        if more is None and options is None:
            raise Mismatch(f"missing argument {param.name!r}")
        return _type_error(s, function, f"missing argument {param.name!r}")

    def by_name(param: Parameter) -> Value:
        if param.kind is not param.POSITIONAL_ONLY and param.name in keywords:
            return keywords.pop(param.name)
        if options is None:
            return missing(param)
        taken = partial(s.call, dict.pop, options, param.name)
        return choose(s, s.call(syntax.is_in, param.name, options), taken, partial(missing, param))

    values = []
    for param in function.signature.parameters.values():
        if param.kind is param.VAR_POSITIONAL:
            rest = s.call(syntax.make_tuple, *positional)
            values.append(
                rest if more is None else s.call(operator.concat, rest, s.call(tuple, more))
            )
            positional, more = [], None
        elif param.kind is param.VAR_KEYWORD:
            values.append(s.call(dict, *filter(None, [options]), **keywords))
            keywords, options = {}, None
        elif positional and param.kind is not param.KEYWORD_ONLY:
            values.append(positional.pop(0))
        elif (
            more is not None and param.kind is not param.KEYWORD_ONLY and param.name not in keywords
        ):
            first = partial(s.call, list.pop, more, 0)
            values.append(choose(s, s.call(len, more), first, partial(by_name, param)))
        else:
            values.append(by_name(param))
    if positional or keywords:
        raise Mismatch(f"unexpected argument {next(iter(keywords), '')}".strip())
    for extra in filter(None, (more, options)):
        fail = partial(_type_error, s, function, "unexpected argument")
        choose(s, s.call(len, extra), fail, lambda: UNBOUND)
    return values


def _type_error(s: Specialiser, function: Function, problem: str) -> Value:
    return s.call(syntax.throw, s.call(TypeError, f"{function.name}(): {problem}"))


def _live_default(s: Specialiser, live: FunctionType, param: Parameter) -> Value:
    keyword = param.kind is param.KEYWORD_ONLY
    link = Link(live, "keyword", param.name) if keyword else Link(live, "default", param.default)
    return OPERATIONS["extern"](s, Op("extern", attr=link))[0]


def inline(s: Specialiser, function: Function, scope: Any, values: Sequence[Value]) -> Value:
    """Specialise a function's body in place, or call it if it is recursive or has grown large."""
    library = is_own(scope)
    # The same function under another closure is a wrapper around something else, not recursion.
    levels = [f for f in s.frame.callers() if f.function is function and f.scope is scope]
    if len(levels) > (8 if library else 2 if any(v.type.kinds == ty.CODE for v in values) else 0):
        s.notes.kept.add(function)
    large = not library and s.inlined_size.get(function, 0) > INLINE_BUDGET and s.differentiating
    if function in s.notes.kept or large:
        return invoke(s, function, scope, values)
    rule = s.frame.rule or library and not s.differentiating
    frame = Frame(s.key(), function, scope, s.frame, library, rule, depth=s.frame.depth + 1)
    frame.env.update(zip(function.body.params, values))
    for value, param in zip(values, function.body.params):
        if isinstance(value, Var) and value.name is None and not library:
            value.name = param.name
    before = s.written
    try:
        with s.entering(frame):
            return s.run(function.body)[0]
    finally:
        s.inlined_size[function] = s.inlined_size.get(function, 0) + s.written - before


def build(s: Specialiser, function: Function, frame: Frame, types: Sequence[Type]) -> Function:
    """Specialise a function as one of its own."""
    params = [
        Var(old.name, named_sizes(t, (frame.path, k)), True)
        for k, (old, t) in enumerate(zip(function.body.params, types))
    ]
    body, loops = Block(params), s.loops
    frame.env.update(zip(function.body.params, params))
    s.loops = frame.path + 1  # no iterator made outside is at this depth
    with s.entering(frame):
        body.yields = region(s, partial(s.run, function.body), body) or [UNBOUND]
    s.loops = loops
    return Function(
        function.name, body, function.span, function.signature, function.captured, function.doc
    )


def _variant(t: Type) -> Any:
    """What gets a function a version of its own."""
    known = t.known if not t.kinds & ty.NUMERIC or t.numbers == ty.BOOL else None
    return known, t.varied, t.cls, t.kinds & ~ty.NUMERIC, bool(t.kinds & ty.ARRAY)


def invoke(s: Specialiser, function: Function, scope: Any, values: Sequence[Value]) -> Value:
    types = [ty.without_sizes(value.type) for value in values]
    key = function, scope, *map(_variant, types)
    instance = s.heap.instances.setdefault(key, Instance(types))
    s.heap.set(instance, "params", list(map(ty.join, instance.params, types)))
    if instance.function is None:
        instance.function = stub = Function(function.name, Block())
        frame = Frame(s.notes.key(key), function, scope, library=is_own(scope))
        vars(stub).update(vars(build(s, function, frame, instance.params)), signature=None)
        result = ty.without_sizes(stub.body.yields[0].type)
        s.heap.set(instance, "result", ty.join(instance.result, result))
    for t in (*types, instance.result):
        s.heap.escape(t)
    return s.emit("invoke", values, instance.result, attr=instance.function)


@operation("invoke")
def _invoke(s: Specialiser, op: Op, *args: Value) -> list[Value]:
    return [invoke(s, op.attr, None, args)]


def trial(s: Specialiser, attempt: Callable[[], Value]) -> tuple[Block, Value | None]:
    """Specialise something into a block of its own, which the caller may keep or drop."""
    block = Block()
    end = region(s, lambda: [attempt()], block)
    return block, end[0] if end else None


def _inline_live(s: Specialiser, live: FunctionType, args: Sequence[Value], names: Names) -> Value:
    function = lower(live)
    try:
        values = bind(s, function, args, names, partial(_live_default, s, live))
    except Mismatch as mismatch:
        return _type_error(s, function, str(mismatch))
    if function.generator:
        return suspend(s, Suspended(function, live, values), Const(live), args, names)
    return inline(s, function, live, values)


def _as_typed(
    s: Specialiser, function: Any, args: Sequence[Value], names: Names, like: Value | None
) -> Value:
    """Call a pure function as it stands, with the type that reading a version of it gave."""
    result = None if like is None else like.type._replace(known=None)
    return s.opaque(function, args, names, result=result)


def _is_plain_data(value: Value) -> bool:
    return value.type.known is not None or all(
        part.only(ty.NUMERIC) for part in value.type.items or [value.type]
    )


def _is_transparent(block: Block) -> bool:
    return not any(op.is_loop or op.prim and op.prim.derivative == OPAQUE for op in walk(block))


def call_definition(
    s: Specialiser, function: Any, definition: FunctionType, args: Sequence[Value], names: Names
) -> Value | None:
    if any(arg.type.varied or arg in s.generators for arg in args) or definition in ALWAYS_USED:
        return _inline_live(s, definition, args, names)
    if any(arg.type.kinds & (ty.FOREIGN | ty.CODE) and not arg.type.known for arg in args):
        return None
    # No derivative passes here, so the original runs. The definition tells its result and effects.
    block, like = trial(s, partial(_inline_live, s, definition, args, names))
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
    if "unfold" in s.notes.flags and all(map(_is_plain_data, args)) and _is_transparent(block):
        return _inline_live(s, definition, args, names)
    return _as_typed(s, function, args, names, like)


def call_function(
    s: Specialiser, callee: Any, live: FunctionType, args: Sequence[Value], names: Names
) -> Value:
    """Call a Python function. `callee` is `live` itself, or a wrapper that only speeds it up."""
    varied = any(arg.type.varied for arg in args)
    home = live.__module__ or ""
    if home.startswith("s2s.templates") and not varied:
        # A helper is inlined only if what is known reduces it to straight-line code.
        block, result = trial(s, partial(_inline_live, s, live, args, names))
        if result is None or any(op.regions or op.code == "invoke" for op in block.ops):
            return _as_typed(s, live, args, names, result)
        s.block.ops += block.ops
        return result
    key = s.key()
    needed = (
        varied
        or home.startswith("s2s.")
        or key in s.notes.inlined
        or bool(s.notes.flags & {"leaked", "probing"})
    )
    sped_up = callee is not live and "unfold" not in s.notes.flags
    installed = "-packages" in live.__code__.co_filename or sped_up
    try:
        function = lower(live) if needed or not installed else None
    except NoSource as problem:
        if varied:
            why = s.message(*problem.args)
            if any(arg.type.reachable() for arg in args):
                return s.call(refuse, why)
            return s.opaque(callee, args, names, why=why, unseen=True)
        function = None
    recursive = function in s.notes.kept or any(f.function is function for f in s.frame.callers())
    small = function and s.inlined_size.get(function, 0) <= INLINE_BUDGET
    if (
        needed
        and function
        or function
        and function.plain
        and not function.generator
        and small
        and not recursive
    ):
        return _inline_live(s, live, args, names)
    s.notes.flags.add("clobbered")
    return s.opaque(callee, args, names, unseen=True, origin=key)


def make_closure(s: Specialiser, closure: Closure, parts: Sequence[Value]) -> Value:
    t = Type(ty.CODE, items=tuple(value.type for value in parts), cls=closure)
    # The first argument is filled in by `reify`, if the closure is ever needed as an object.
    result = s.raw(shadows.closure, [None, (closure.origin, closure.function.captured), *parts], t)
    s.defs[result].attr = closure
    return result


@operation("closure")
def _closure(s: Specialiser, op: Op, *parts: Value) -> list[Value]:
    return [make_closure(s, Closure(op.attr, s.frame.scope), parts)]


@operation("verbatim")
def _verbatim(s: Specialiser, op: Op, *captured: Value) -> list[Value]:
    if any(value.type.varied for value in captured):
        s.refuse(
            "a class or generator that is defined here uses a differentiated value",
            "Define the class at the top level; in place of a generator, build a list.",
        )
    nested = Nested(s.frame.scope, *op.attr)
    return [s.opaque(nested, captured, unseen=True)]


@intrinsic(shadows.part)
def _part(s: Specialiser, function: Value, index: Value) -> Value:
    made, k = s.defs.get(function), index.type.known[0].value if index.type.known else 0
    if made and made.function is shadows.closure:
        return made.args[2 + k]
    if made and made.prim and made.function is function.type.cls and not made.prim.unseen:
        return made.args[k]
    held = function.type.items[k] if function.type.items else s.complete(ty.ANY)
    return s.raw(shadows.part, [function, index], held) if held.kinds else UNBOUND


def call_closure(s: Specialiser, callee: Value, args: Sequence[Value], names: Names) -> Value:
    function, scope = callee.type.cls

    def part(index: int) -> Value:
        return s.call(shadows.part, callee, index)

    try:
        values = bind(s, function, args, names, lambda p: part(function.captured + p.default))
    except Mismatch as mismatch:
        return _type_error(s, function, str(mismatch))
    values = [*map(part, range(function.captured)), *values]
    if function.generator:
        return suspend(s, Suspended(function, scope, values), callee, args, names)
    return inline(s, function, scope, values)


def adopted(s: Specialiser, old: Type, args: Sequence[Value] = ()) -> Type:
    """A type from an earlier run, for an operation that this one cannot type again."""
    t = s.heap.rebuilt(old, s.key(), inactive, escaped=bool(old.kinds & ty.FOREIGN))
    held = frozenset().union(*(arg.type.reachable() for arg in args))
    if not old.kinds:
        return old
    return t._replace(sites=t.sites | {x for x in held if x.kind & old.kinds}) if t.sites else t
