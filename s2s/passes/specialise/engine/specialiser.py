"""What a handler is given: it reads untyped operations, and writes typed ones."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any, NoReturn

from s2s.environment.observe import World
from s2s.errors import located
from s2s.helpers import checks
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Const, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Refusal
from s2s.ir.primitive import Primitive
from s2s.ir.recursion import deep
from s2s.ir.types import Known, Type
from s2s.passes.specialise.engine.advice import library_call, no_rule
from s2s.passes.specialise.engine.handlers import Handlers
from s2s.passes.specialise.engine.heap import KEYS_PER_OP, Heap, named_sizes
from s2s.passes.specialise.engine.state import (
    Frame,
    Names,
    Options,
    Output,
    Position,
    Shortcuts,
    Stores,
)
from s2s.rules.registry import primitive

NONE = Const(None)


class Unreachable(Exception):
    """The operation just written never finishes, so the rest of its block does not run."""


@cache
def _opaque(function: Known, unseen: bool, writes: bool) -> Primitive:
    return Primitive(function.value, kinds.OPAQUE, view=True, unseen=unseen, writes=writes)


@cache
def _with_traits(prim: Primitive, **traits: Any) -> Primitive:
    return replace(prim, **traits)


def is_own(scope: Any) -> bool:
    """Whether code is part of s2s, so that its operations belong to the caller's line."""
    return (getattr(scope, "__module__", None) or "").startswith("s2s.")


def as_value(value: Any) -> Value:
    return value if isinstance(value, Var | Const) else Const(value)


def settled(value: Value) -> Value:
    """The constant in place of a variable, if its value is known and its name adds nothing."""
    t = value.type
    if isinstance(value, Var) and t.known is not None and len(t.known) == 1:
        plain = t.only(ty.NONE | ty.STRING | ty.CODE | ty.SLICE) or t.numbers == ty.BOOL
        if plain or not value.keep and t.is_integer:
            return Const(t.known[0].value)
    return value


class Specialiser:
    """One round. A handler uses the components here, and these methods:

    - `call`, `call_with` and `method` specialise a call, as if the model had made it.
    - `raw` and `emit` write an operation of known type, which `complete` gives memory of its own.
    - `opaque` writes a call that runs as it stands; `refuse` and `message` say why one cannot.
    - `producer` finds the operation that gave a value, and `key` names this point of the program.
    - `run` and `entering` read a block of the model, in a frame.
    """

    def __init__(self, world: World, handlers: Handlers, options: Options, heap: Heap) -> None:
        self.world, self.handlers, self.options = world, handlers, options
        self.heap, self.facts = heap, heap.facts
        self.frame = Frame(self.facts.key("entry"))
        self.at, self.out, self.shortcuts = Position(self.frame.path), Output(), Shortcuts()
        self.stores = Stores(self.out, self.at)

    def key(self) -> int:
        """A number for this point in the program, the same in every round."""
        self.at.count += 1
        return self.at.here + self.at.count

    # Reading the old IR

    def _read(self, value: Value) -> Value:
        return settled(self.frame.env.get(value, UNBOUND)) if isinstance(value, Var) else value

    @deep
    def run(self, block: Block) -> list[Value]:
        """Specialise a block's operations into the current block, and return its yields."""
        frame, at = self.frame, self.at
        saved = at.here, at.count, at.span, at.derived
        if not (frame.blocks or frame.library):
            frame.call = library_call(frame, at.span)
        frame.blocks[block] = self.out.block
        try:
            for here, op in zip(count(self.facts.key(frame.path, block), KEYS_PER_OP), block.ops):
                at.here, at.count = here, 0
                at.span = at.span if frame.library else op.span
                if frame.call and op.span and not frame.library:
                    at.span = op.span._replace(caller=frame.call)
                at.derived = op.derived or frame.library and saved[-1]
                results = self.handlers.operations[op.code](self, op, *map(self._read, op.args))
                for old, new in zip(op.results, results):
                    frame.env[old] = new
                    self._pass_name(new, old)
            return [self._read(value) for value in block.yields]
        finally:
            at.here, at.count, at.span, at.derived = saved

    def _pass_name(self, new: Value, old: Var) -> None:
        """A caller's name for a result wins over that in an inlined helper."""
        made, named_at = self.out.defs.get(new), self.out.named_at
        if not (isinstance(new, Var) and old.name and made) or self.frame.library and not old.keep:
            return
        if self.at.derived and not made.derived and not made.regions:
            return  # a derivative that is one of the model's own values must not rename it
        keep, depth = old.keep and not self.frame.library, self.frame.depth
        if new.name is None or keep and (not new.keep or named_at.get(new, 0) > depth):
            new.name, new.keep, named_at[new] = old.name, keep, depth

    @contextmanager
    def entering(self, frame: Frame) -> Iterator[None]:
        outer, self.frame = self.frame, frame
        try:
            yield
        finally:
            self.frame = outer

    # Writing the new IR

    def append(self, op: Op) -> Op:
        op.span, op.derived = self.at.span, self.frame.rule or self.at.derived
        self.out.block.ops.append(op)
        if op.code is Opcode.INVOKE or op.prim and op.prim.unseen:
            self.stores.latest.clear()
        self.out.tracker.passing(op, unique=not self.at.loops)
        self.out.size += 1
        self._spend(1)
        self.out.defs.update(dict.fromkeys(op.results, op))
        return op

    def _spend(self, operations: float) -> None:
        """Count the work of reading an installed package. The user's own code has no such limit."""
        if self.at.span and self.at.span.caller and self.options.differentiating:
            self.facts.effort.spend(operations, self.at.span)

    def emit(self, code: Opcode, args: Sequence[Any], result: Type, **fields: Any) -> Var:
        var = Var(type=named_sizes(result, self.key()))
        self.append(Op(code, list(map(as_value, args)), [var], **fields))
        if not result.kinds:
            raise Unreachable
        return var

    def raw(self, function: Any, args: Sequence[Any], result: Type, **fields: Any) -> Var:
        """Write a primitive whose result type is already worked out."""
        return self.emit(Opcode.APPLY, args, result, prim=primitive(function), **fields)

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Value:
        names = (None,) * len(args) + tuple(keywords)
        return settled(self.call_with(function, [*args, *keywords.values()], names))

    def call_with(self, function: Any, args: Sequence[Any], names: Names) -> Value:
        op = Op(Opcode.CALL, names=(None, *names))
        return self.handlers.operations[op.code](self, op, *map(as_value, (function, *args)))[0]

    def method(self, receiver: Value, name: str, *args: Any, names: Names = ()) -> Value:
        op = Op(Opcode.METHOD, names=(None, *(names or (None,) * len(args))), payload=name)
        return self.handlers.operations[op.code](self, op, receiver, *map(as_value, args))[0]

    def producer(self, value: Value, *functions: Any) -> Op | None:
        """The operation that gave the value. If functions are named, it must call one of them."""
        op = self.out.defs.get(value)
        return op if not functions or op and op.prim and op.applies(*functions) else None

    # What cannot be followed

    def message(self, cause: str, advice: str = "") -> str:
        return located(self.at.span, cause, advice)

    def refuse(self, cause: str, advice: str) -> NoReturn:
        """Fail on reaching this point."""
        self.raw(checks.refuse, [self.message(cause, advice)], ty.NOTHING)
        raise Unreachable

    def opaque(
        self,
        function: Any,
        args: Sequence[Any],
        names: Names = (),
        *,
        why: str | None = None,
        unseen: bool = False,
        writes: bool = False,
        result: Type | None = None,
        origin: int | None = None,
    ) -> Var:
        """Write an operation that runs as it stands. A derivative that reaches it is refused."""
        if not _is_hashable(function):  # a C function, say; the passes look functions up in tables
            function, args, names = syntax.call, [function, *args], names and (None, *names)
        values, key = list(map(as_value, args)), self.key()
        types = [value.type for value in values]
        for t in types if unseen else ():
            self.heap.clobber(t, (key, "stored"))
        if writes:
            self.heap.write(types[0].sites)
        if result is None:
            result = self.heap.unknown(key, types, origin=origin)
            held = frozenset().union(*(t.reachable() for t in types))
            # Each of these objects may hold all the others, and later calls must search them all.
            self._spend((len(held) / 50) ** 2)
            aliases = unseen or function not in _COMPUTING
            result = result._replace(sites=result.sites | held) if aliases else result
            if any(t.varied for t in types):
                why = refusal_in(types) or why or no_rule(self.at.span, function, values, "", names)
                result = self.heap.unknown(key)._replace(active=True, refusal=why)
        prim = _opaque(Known(function), unseen, writes)
        refusal = Refusal(result.refusal) if result.refusal else None
        return self.emit(Opcode.APPLY, values, result, prim=prim, names=names, payload=refusal)

    def with_traits(self, result: Var, **traits: bool) -> Var:
        """Say more of the opaque call that gave this result, in the fields of `Primitive`."""
        call = self.out.defs[result]
        call.prim = _with_traits(call.prim, **traits)
        return result

    def cannot_raise(self, result: Var) -> Var:
        """Mark the call that gave this result as one that `try` need not keep."""
        return self.with_traits(result, total=True)

    def unfollowed(self, why: str | None) -> Type:
        """The type of a result that has a derivative which s2s cannot follow, for this reason."""
        return self.heap.unknown(self.key())._replace(active=True, refusal=why)

    def complete(self, t: Type, views: Sequence[Value] = ()) -> Type:
        sites = (s for v in views for s in v.type.sites if s.kind in (ty.ARRAY, ty.FOREIGN))
        return self.heap.complete(t, self.key(), frozenset(sites))


# Operators that give a new object, whatever their operands are.
_COMPUTING = [operator.add, operator.sub, operator.neg]
_COMPUTING += [operator.mul, operator.matmul, operator.truediv, operator.pow]


def _is_hashable(function: Any) -> bool:
    try:
        hash(function)
    except TypeError:
        return False
    return True


def refusal_in(types: Sequence[Type]) -> str | None:
    refusals = [t.refusal for t in types] + [site.refusal for t in types for site in t.reachable()]
    return min(filter(None, refusals), default=None)
