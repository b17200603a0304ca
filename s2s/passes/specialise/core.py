"""The state of one round of specialisation, and the writing of typed operations."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from s2s.environment.observe import World
from s2s.errors import Span, located
from s2s.helpers import checks
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, UNKNOWN, Block, Const, Function, Op, Value, Var, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Refusal
from s2s.ir.primitive import Primitive
from s2s.ir.types import Known, Type
from s2s.passes.specialise.heap import Heap, named_sizes
from s2s.passes.user_rules.advice import skeleton
from s2s.rules.registry import primitive

Names = tuple[str | None, ...]
NONE = Const(None)


class Unreachable(Exception):
    """The operation just written never finishes, so the rest of its block does not run."""


@dataclass
class Frame:
    """One function being read: the entry, a call that is inlined, or a kept function."""

    path: int
    function: Function | None = None
    scope: Any = None  # the live function whose globals it reads
    parent: Frame | None = None
    library: bool = False  # it is s2s's own code, so its operations belong to the caller's line
    rule: bool = False  # it computes a derivative, so algebra may rewrite it
    env: dict[Var, Value] = field(default_factory=dict)
    depth: int = 0
    consumer: Any = None  # of a generator: the loop that takes what it yields

    def callers(self) -> Iterator[Frame]:
        """This frame, and those that it is inlined in."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.parent

    blocks: dict[Block, Block] = field(default_factory=dict)  # from old to new, to renew twins


# Each is filled by a sibling module. A handler for a function gets the call's arguments, and may
# return None to pass the call on.
OPERATIONS: dict[Opcode, Callable[..., Sequence[Value]]] = {}
INTRINSICS: dict[Known, Callable[..., Value | None]] = {}


def operation(*codes: Opcode) -> Callable[[Any], Any]:
    return lambda handler: OPERATIONS.update(dict.fromkeys(codes, handler)) or handler


def intrinsic(*functions: Any) -> Callable[[Any], Any]:
    assert INTRINSICS.keys().isdisjoint(map(Known, functions)), functions
    return lambda handler: INTRINSICS.update({Known(f): handler for f in functions}) or handler


def first_choice(function: Any) -> Callable[[Any], Any]:
    """Register a handler ahead of the one that the function has, which gets what it passes on."""
    usual = INTRINSICS.pop(Known(function), lambda s, *args: None)
    return lambda handler: intrinsic(function)(
        lambda s, *args: handler(s, *args) or usual(s, *args)
    )


@cache
def _opaque(function: Known, unseen: bool, writes: bool) -> Primitive:
    return Primitive(function.value, kinds.OPAQUE, view=True, unseen=unseen, writes=writes)


def is_own(scope: Any) -> bool:
    """Whether code is part of s2s, so that its operations belong to the caller's line."""
    return (getattr(scope, "__module__", None) or "").startswith("s2s.")


def as_value(value: Any) -> Value:
    return value if isinstance(value, Var | Const) else Const(value)


def settled(value: Value) -> Value:
    """The constant itself, if the value is known and a name for it would add nothing."""
    t = value.type
    if isinstance(value, Var) and t.known is not None and len(t.known) == 1:
        plain = t.only(ty.NONE | ty.STRING | ty.CODE | ty.SLICE) or t.numbers == ty.BOOL
        if plain or not value.keep and t.is_integer:
            return Const(t.known[0].value)
    return value


class Specialiser:
    def __init__(self, world: World, heap: Heap, optimise: bool, differentiating: bool) -> None:
        self.world, self.heap, self.notes = world, heap, heap.notes
        self.optimise, self.differentiating = optimise, differentiating
        self.block = Block()
        self.frame = Frame(self.notes.key("entry"))
        self.span: Span | None = None
        self.here, self.count = self.frame.path, 0
        self.derived = False  # the operation being read belongs to an inner derivative
        self.loops = 0
        self.in_pullback = False
        self.tried = False  # a handler of the model's would see an exception from here
        self.defs: dict[Value, Op] = {}
        self.named_at: dict[Var, int] = {}
        self.iterators: dict[Value, tuple[int, int]] = {}  # their keys and loop depths
        # Values just stored in attributes and outside variables, by name: the owner, the value,
        # and where that was. Reading one back needs no shadow.
        self.stored: dict[str, tuple[Any, Value, Block, int]] = {}
        self.open_blocks: set[Block] = set()
        self.generators: dict[Value, Any] = {}  # those of them that are calls not yet started
        self.opened: list[Value] = []  # iterators that a loop has taken apart
        self.snapshots: list[Any] = []
        self.inlined_size: dict[Function, int] = {}
        self.written = 0  # operations so far
        self.scalar_rule = False  # the rule being expanded is that of a `math` function
        self.augmented: dict[
            Op, int
        ] = {}  # `+=` read as `+`, which is right if nothing else sees it

    def key(self) -> int:
        """A number for this point in the program, the same in every round."""
        self.count += 1
        return self.here + self.count

    # Reading the old IR

    def read(self, value: Value) -> Value:
        return settled(self.frame.env.get(value, UNBOUND)) if isinstance(value, Var) else value

    def run(self, block: Block) -> list[Value]:
        """Specialise a block's operations into the current block, and return its yields."""
        frame, saved = self.frame, (self.here, self.count, self.span, self.derived)
        frame.blocks[block] = self.block
        try:
            for op in block.ops:
                self.here, self.count = self.notes.key(frame.path, op), 0
                self.span = self.span if frame.library else op.span
                self.derived = op.derived or frame.library and saved[-1]
                results = OPERATIONS[op.code](self, op, *map(self.read, op.args))
                for old, new in zip(op.results, results):
                    frame.env[old] = new
                    self.christen(new, old)
            return [self.read(value) for value in block.yields]
        finally:
            self.here, self.count, self.span, self.derived = saved

    def christen(self, new: Value, old: Var) -> None:
        """Pass a name on. A caller's name for a result wins over that in an inlined helper."""
        internal = self.frame.library and not old.keep
        # A derivative may turn out to be one of the model's own values, which it must not rename.
        internal |= (
            self.derived
            and new in self.defs
            and not self.defs[new].derived
            and not self.defs[new].regions
        )
        if isinstance(new, Var) and old.name and new in self.defs and not internal:
            keep, depth = old.keep and not self.frame.library, self.frame.depth
            if new.name is None or keep and (not new.keep or self.named_at.get(new, 0) > depth):
                new.name, new.keep = old.name, keep
                self.named_at[new] = depth

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        self.open_blocks.add(block)
        try:
            yield
        finally:
            self.open_blocks.discard(block)
            self.block = outer

    @contextmanager
    def entering(self, frame: Frame) -> Iterator[None]:
        outer, self.frame = self.frame, frame
        try:
            yield
        finally:
            self.frame = outer

    # Writing the new IR

    def append(self, op: Op) -> Op:
        op.span, op.derived = self.span, self.frame.rule or self.derived
        self.block.ops.append(op)
        if op.code is Opcode.INVOKE or op.prim and op.prim.unseen:
            self.stored.clear()
        self.written += 1
        self.defs.update(dict.fromkeys(op.results, op))
        return op

    def emit(self, code: Opcode, args: Sequence[Any], result: Type, **fields: Any) -> Var:
        var = Var(type=named_sizes(result, self.key()))
        self.append(Op(code, list(map(as_value, args)), [var], **fields))
        if not result.kinds:
            raise Unreachable
        return var

    def raw(self, function: Any, args: Sequence[Any], result: Type, names: Names = ()) -> Var:
        """Write a primitive whose result type is already worked out."""
        return self.emit(Opcode.APPLY, args, result, prim=primitive(function), names=names)

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Value:
        names = (None,) * len(args) + tuple(keywords)
        values = [as_value(arg) for arg in (function, *args, *keywords.values())]
        op = Op(Opcode.CALL, names=(None, *names))
        return settled(OPERATIONS[Opcode.CALL](self, op, *values)[0])

    def method(self, receiver: Value, name: str, *args: Any) -> Value:
        op = Op(Opcode.METHOD, names=(None,) * (len(args) + 1), payload=name)
        return OPERATIONS[Opcode.METHOD](self, op, receiver, *map(as_value, args))[0]

    def producer(self, value: Value, *functions: Any) -> Op | None:
        """The operation that gave the value, if it is a call of one of these functions."""
        op = self.defs.get(value)
        return op if op and op.prim and any(op.prim.function is f for f in functions) else None

    def identity_of(self, owner: Value) -> Any:
        """Equal for values that are certainly one object."""
        made = self.defs.get(owner)
        fixed = made and made.code is Opcode.EXTERN and not made.link.volatile
        return made.link.place if made and fixed else owner

    def remember(self, owner: Any, name: str, value: Value) -> None:
        self.stored[name] = owner, value, self.block, self.loops

    def recall(self, owner: Any, name: str) -> Value | None:
        """What was last stored there, if every path to here has stored it and nothing else."""
        if name not in self.stored:
            return None
        stored_in, value, block, loops = self.stored[name]
        return (
            value
            if stored_in == owner and block in self.open_blocks and loops == self.loops
            else None
        )

    # What cannot be followed

    def message(self, cause: str, advice: str = "") -> str:
        return located(self.span, cause, advice)

    def refuse(self, cause: str, advice: str) -> Value:
        """Fail on reaching this point."""
        return self.raw(checks.refuse, [self.message(cause, advice)], ty.NOTHING)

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
            aliases = unseen or function not in _COMPUTING
            result = result._replace(sites=result.sites | held) if aliases else result
            if any(t.varied for t in types):
                why = taint_in(types) or why or self.no_rule(function, values)
                result = self.heap.unknown(key)._replace(active=True, taint=why)
        prim = _opaque(Known(function), unseen, writes)
        refusal = Refusal(result.taint) if result.taint else None
        return self.emit(Opcode.APPLY, values, result, prim=prim, names=names, payload=refusal)

    def no_rule(self, function: Any, args: Sequence[Value] = (), detail: str = "") -> str:
        function = "set" if function is syntax.make_set else function
        if function is syntax.call_method:
            function, args = f".{constant(args[1])}()", args[2:]
        elif function is syntax.call:
            known = constant(args[0])
            function, args = "this call" if known is UNKNOWN else known, args[1:]
        name = function if isinstance(function, str) else getattr(function, "__name__", function)
        return self.message(
            f"s2s has no derivative for `{name}`{detail}",
            "Write it with supported functions, pass its arguments through s2s.stop_gradient, "
            f"or give it a rule:\n\n{skeleton(self.span, args, not isinstance(function, str))}",
        )

    def complete(self, t: Type, views: Sequence[Value] = ()) -> Type:
        sites = (s for v in views for s in v.type.sites if s.kind in (ty.ARRAY, ty.FOREIGN))
        return self.heap.complete(t, self.key(), frozenset(sites))


# Operators that give a new object, whatever their operands are.
_COMPUTING = (
    operator.add,
    operator.sub,
    operator.mul,
    operator.truediv,
    operator.pow,
    operator.neg,
)


def _is_hashable(function: Any) -> bool:
    try:
        hash(function)
    except TypeError:
        return False
    return True


def taint_in(types: Sequence[Type]) -> str | None:
    taints = [t.taint for t in types] + [site.taint for t in types for site in t.reachable()]
    return min(filter(None, taints), default=None)
