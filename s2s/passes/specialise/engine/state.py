"""The components of a `Specialiser`: its options, and what it keeps during one round."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from s2s.environment.jitted import Jit
from s2s.errors import Call, Span
from s2s.ir.nodes import Block, Function, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.passes.specialise.engine.tracking import Tracker

Names = tuple[str | None, ...]  # for each argument of a call: its keyword, "*", "**" or None


class Inlined(NamedTuple):
    """A call of one of the user's functions, and the operations that took its place."""

    function: Function
    args: list[Value]
    span: Span | None
    ops: list[Op]


class Options(NamedTuple):
    """What the caller asks of the specialiser."""

    optimise: bool = True
    differentiating: bool = True  # False for the run that expands a derivative's rules
    for_kernels: bool = False  # read calls that no derivative passes through, to compile them too
    shallow: bool = (
        False  # write out the first levels of a recursion, and raise in place of the next
    )
    probing: bool = False  # read every function, only to learn how the parameters are used
    nested: bool = False  # the result will be specialised again, as part of an outer function
    # The program's containers may have changed: 1 in an inner derivative, 2 in the outer function.
    stale: int = 0
    kind: str = ""  # of the derivative that is being taken, such as "jvp"
    on_inline: Callable[[Inlined], None] | None = None  # told of the calls of every round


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
    jit: Jit | None = None  # it was written for Numba, whose meaning it keeps
    consumer: Any = None  # of a generator: the loop that takes what it yields
    blocks: dict[Block, Block] = field(default_factory=dict)  # from each old block to its new one
    call: Call | None = None  # how it was reached, if it belongs to an installed library

    @cached_property
    def packaged(self) -> bool:
        """Whether it is part of a package, whose code tends to have many options."""
        if self.library or self.scope is None:
            return self.parent is not None and self.parent.packaged and not self.rule
        return bool(self.scope.__globals__.get("__package__")) and not self.jit

    def callers(self) -> Iterator[Frame]:
        """This frame, and those that it is inlined in."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.parent


@dataclass
class Position:
    """Where in the model the specialiser is."""

    here: int  # names the operation being read, and is the same in every round
    count: int = 0  # the keys that this operation has taken
    span: Span | None = None
    derived: bool = False  # the operation belongs to an inner derivative
    loops: int = 0  # how many loops are around it
    in_pullback: bool = False
    in_try: bool = False  # an `except` of the model's would see an exception from here
    in_math_rule: bool = False  # the rule being expanded is that of a `math` function


@dataclass
class Output:
    """The typed IR that has been written so far."""

    block: Block = field(default_factory=Block)  # the one being filled
    open_blocks: set[Block] = field(default_factory=set)  # it, and those around it
    defs: dict[Value, Op] = field(default_factory=dict)
    named_at: dict[Var, int] = field(default_factory=dict)  # the depth of the frame that named it
    tracker: Tracker = field(default_factory=Tracker)
    size: int = 0  # in operations
    inlined_size: dict[Function, int] = field(default_factory=dict)
    copies: Counter[Function] = field(default_factory=Counter)  # how often each has been inlined

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        self.open_blocks.add(block)
        try:
            yield
        finally:
            self.open_blocks.discard(block)
            self.block = outer


@dataclass
class Stores:
    """Values just stored in attributes and outside variables. Reading one back needs no shadow.

    An owner is an object, or the `Link.place` of a variable.
    """

    out: Output
    at: Position
    latest: dict[str, tuple[Any, Value, Block, int]] = field(default_factory=dict)

    def _identity(self, owner: Any) -> Any:
        made = self.out.defs.get(owner)
        fixed = made and made.code is Opcode.EXTERN and not made.link.volatile
        return made.link.place if made and fixed else owner

    def remember(self, owner: Any, name: str, value: Value) -> None:
        self.latest[name] = self._identity(owner), value, self.out.block, self.at.loops

    def recall(self, owner: Any, name: str) -> Value | None:
        """What was last stored there, if every path to here has stored it and nothing else."""
        stored_in, value, block, loops = self.latest.get(name, (None,) * 4)
        certain = block in self.out.open_blocks and loops == self.at.loops
        return value if certain and stored_in == self._identity(owner) else None


@dataclass
class Shortcuts:
    """What the round has assumed to get plainer code. Each is checked when the round ends."""

    iterators: dict[Value, tuple[int, int]] = field(default_factory=dict)  # key and loop depth
    generators: dict[Value, Any] = field(default_factory=dict)  # those that have not started
    opened: list[Value] = field(default_factory=list)  # those that a loop has taken apart
    snapshots: list[Any] = field(default_factory=list)  # lists that stand in for iterators
    augmented: dict[Op, int] = field(default_factory=dict)  # each `+=` that was read as `+`
    numbers: dict[Value, Value] = field(default_factory=dict)  # in pandas objects, as arrays
