"""The loop language, in which kernels are built and optimised: scalar statements in loops.

It is not SSA. A scalar variable is a buffer with no axes, so one analysis serves both.
Nothing is promoted by itself: the operands of a call are cast to the dtype in which it works, and a
stored value to that of its target.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from s2s.backends.numba.dtypes import BOOL as BOOL
from s2s.backends.numba.dtypes import COMPLEX, DType
from s2s.backends.numba.dtypes import FLOAT as FLOAT
from s2s.backends.numba.dtypes import INT as INT
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.errors import Span

SMALL, LARGE = 2**31, 2**63  # bounds on sizes, and on any integer
_serials = itertools.count()


@dataclass(eq=False, repr=False)
class Buffer:
    """A scalar variable, or an array of its own."""

    name: str | None
    kind: DType
    shape: tuple[Poly, ...] = ()
    depth: int = 0  # of the scope within which it keeps one value
    pinned: bool = False  # something else may hold it, so it must exist just as it is
    keep: bool = False  # the reader expects its name, so it is not folded into an expression
    movable: bool = False  # an array that may be allocated anywhere ahead of its first use
    boxed: bool = False  # an array with no axes
    low: Poly | None = None  # of an integer: its least and greatest values
    high: Poly | None = None
    magnitude: int = SMALL
    overlaps: Buffer | None = None  # leads to the one that stands for all that may share memory
    serial: int = field(default_factory=lambda: next(_serials))

    @property
    def memory(self) -> Buffer:
        return self.overlaps.memory if self.overlaps else self

    @property
    def is_variable(self) -> bool:
        return not (self.shape or self.boxed)

    def share_memory(self, other: Buffer) -> None:
        self.pinned = other.pinned = True
        if self.memory is not other.memory:
            self.memory.overlaps = other.memory


# Expressions. They never fail, and have no effects.


@dataclass(frozen=True)
class Literal:
    value: Any
    spelling: str  # tells 0.0 from -0.0
    kind: DType


@dataclass(frozen=True)
class Load:
    """An element. With fewer indices than axes, it is the array that they select."""

    buffer: Buffer
    index: tuple[Poly, ...] = ()

    @property
    def kind(self) -> DType:
        return self.buffer.kind

    @property
    def is_element(self) -> bool:
        return len(self.index) == len(self.buffer.shape)


@dataclass(frozen=True)
class Drawing:
    """As the function of a call: a distribution that Numba knows by this name."""

    __name__: str
    module: Any = None  # without one, it is a method of the first argument


@dataclass(frozen=True)
class Call:
    function: Any
    args: tuple[Expr, ...]
    kind: DType
    name: str | None = field(default=None, compare=False)  # what the model calls the value


Expr = Poly | Literal | Load | Call
Change = Callable[[Expr], Expr]


def literal(value: complex, kind: DType | None = None) -> Expr:
    """A constant, in its own dtype or converted to another as `astype` would."""
    if kind is None:
        whole = INT if not isinstance(value, int) or value < LARGE else DType.UINT64
        kind = {bool: BOOL, int: whole, complex: COMPLEX}.get(type(value), FLOAT)
    with np.errstate(over="ignore"):
        converted = np.array(value).astype(kind.numpy)[()]
    if kind == INT:
        return Poly.of(int(converted))
    return Literal(converted.item(), str(converted), kind)


def zero(kind: DType) -> Expr:
    return literal(0, kind)


def sum_of(terms: Iterable[Expr]) -> Expr:
    return reduce(lambda a, b: Call(operator.add, (a, b), a.kind), terms)


def parts(expr: Expr) -> tuple[Expr, ...]:
    """The expression and everything in it, operands first."""
    return (*_inside(expr), expr)


def _inside(expr: Expr) -> tuple[Expr, ...]:
    """Expressions never change, so each keeps this list, and that of its buffers."""
    kept = vars(expr)
    if "inside" not in kept:
        operands = expr.args if isinstance(expr, Call) else getattr(expr, "index", ())
        kept["inside"] = tuple(part for operand in operands for part in parts(operand))
    return kept["inside"]


def buffers_in(expr: Expr) -> tuple[Buffer, ...]:
    kept = vars(expr)
    if "buffers" not in kept:
        operands = expr.args if isinstance(expr, Call) else getattr(expr, "index", ())
        own = (expr.buffer,) if isinstance(expr, Load) else getattr(expr, "atoms", ())
        kept["buffers"] = (*itertools.chain.from_iterable(map(buffers_in, operands)), *own)
    return kept["buffers"]


def rewrite(expr: Any, change: Change) -> Any:
    """Apply a change to every part of an expression, operands first."""
    if isinstance(expr, Call):
        args = tuple([rewrite(arg, change) for arg in expr.args])
        if any(map(operator.is_not, args, expr.args)):
            expr = Call(expr.function, args, expr.kind, expr.name)
    elif isinstance(expr, Load) and expr.index:
        index = tuple([rewrite(position, change) for position in expr.index])
        if any(map(operator.is_not, index, expr.index)):
            expr = Load(expr.buffer, index)
    return change(expr)


def substitution(values: Mapping[Buffer, Poly]) -> Change:
    return lambda expr: expr.substitute(values) if isinstance(expr, Poly) else expr


def renaming(old: Buffer, new: Buffer) -> Change:
    return lambda e: Load(new, e.index) if isinstance(e, Load) and e.buffer is old else e


# Statements


@dataclass(eq=False)
class Store:
    target: Load
    value: Expr
    combine: Any = None  # the function that joins the old value to the new, in any order
    span: Span | None = None
    derived: bool = False  # it is known to belong to the derivative, and not to the model


@dataclass(eq=False)
class Do:
    """A step that handles whole arrays: a library routine, an allocation or a new name."""

    value: Expr
    changes: tuple[Buffer, ...] = ()
    target: Load | None = None
    span: Span | None = None


@dataclass(eq=False)
class Launch:
    """Runs the pieces of a loop on threads. `value` holds what each piece is given."""

    part: Kernel
    value: Call
    stop: Poly  # the number of pieces


@dataclass(eq=False)
class Allocate:
    target: Load


@dataclass(eq=False)
class Check:
    """Unless the value holds, the kernel gives up and the NumPy version runs instead."""

    value: Expr


@dataclass(eq=False)
class Break:
    pass


@dataclass(eq=False)
class If:
    value: Expr
    body: list[Statement]
    otherwise: list[Statement] = field(default_factory=list)


@dataclass(eq=False)
class While:
    body: list[Statement]


@dataclass(eq=False)
class Carry:
    """A variable in which each trip leaves a term for the next. These stand round the loop."""

    clear: Store
    settle: Store  # adds what the last trip left to its element


@dataclass(eq=False)
class Loop:
    counter: Buffer
    stop: Poly
    body: list[Statement]
    start: Poly = ZERO
    step: Poly = ONE
    over_axis: bool = False  # it comes from an array operation, and counts from 0 in steps of 1
    any_order: bool = False  # the model allows its sums to be reordered, as with `prange`
    block: int = 0  # it steps through an axis this many rows at a time
    jammed: bool = False  # each trip takes a few rows through its inner loop together
    carries: list[Carry] = field(default_factory=list)


Statement = Store | Do | Launch | Allocate | Check | Break | If | While | Loop
_EXPRESSIONS = {
    kind: [
        name for name in ("target", "value", "start", "stop", "step") if name in kind.__match_args__
    ]
    for kind in Statement.__args__
}


def bodies(statement: Statement) -> list[list[Statement]]:
    if isinstance(statement, If):
        return [statement.body, statement.otherwise]
    return [statement.body] if isinstance(statement, (Loop, While)) else []


def walk(block: Iterable[Statement]) -> Iterator[Statement]:
    for statement in block:
        yield statement
        if isinstance(statement, (Loop, If, While)):
            for body in bodies(statement):
                yield from walk(body)


def blocks(block: list[Statement]) -> list[list[Statement]]:
    """The block and all those in it, outer ones first."""
    return [block, *(body for statement in walk(block) for body in bodies(statement))]


def outer_blocks(block: list[Statement]) -> list[list[Statement]]:
    """The block and all those in it that no loop holds."""
    arms = (arm for statement in block if isinstance(statement, If) for arm in bodies(statement))
    return [block, *(inner for arm in arms for inner in outer_blocks(arm))]


def expressions(statement: Statement) -> list[Expr]:
    """Those of the statement itself, leaving out its bodies."""
    if isinstance(statement, Store):
        return [statement.target, statement.value]
    found = [getattr(statement, name) for name in _EXPRESSIONS[type(statement)]]
    sizes = statement.target.buffer.shape if isinstance(statement, Allocate) else ()
    return [*filter(None, found), *sizes]


def rewrite_all(block: Iterable[Statement], change: Change) -> None:
    for statement in walk(block):
        for name in _EXPRESSIONS[type(statement)]:
            if (expr := getattr(statement, name)) is not None:
                setattr(statement, name, rewrite(expr, change))


def _all_expressions(block: Iterable[Statement]) -> Iterator[Expr]:
    return itertools.chain.from_iterable(map(expressions, walk(block)))


def accesses(block: Iterable[Statement]) -> Iterator[Load]:
    """Every place that is read or written, other than the atoms of polynomials."""
    return (x for expr in _all_expressions(block) for x in parts(expr) if isinstance(x, Load))


def mentioned(block: Iterable[Statement]) -> Iterator[Buffer]:
    """Every buffer that is read or written, with repeats."""
    return itertools.chain.from_iterable(map(buffers_in, _all_expressions(block)))


def written(block: Iterable[Statement]) -> Iterator[Buffer]:
    for statement in walk(block):
        if isinstance(statement, Loop):
            yield statement.counter
        elif target := getattr(statement, "target", None):
            yield target.buffer
        if isinstance(statement, Do):
            yield from statement.changes


def nest(shape: tuple[Poly, ...], build: Callable[[tuple[Poly, ...]], Statement]) -> Statement:
    """Loops over a shape, round the statement that `build` gives for their index."""
    counters = [Buffer(None, INT, low=ZERO, high=size - 1) for size in shape]
    statement = build(tuple(map(Poly.of, counters)))
    for counter, size in reversed(list(zip(counters, shape))):
        statement = Loop(counter, size, [statement], over_axis=True)
    return statement


def perfect_nest(statement: Statement) -> tuple[list[Loop], Statement]:
    """The loops over axes that hold nothing but one another, and what is inside them."""
    loops = []
    while isinstance(statement, Loop) and statement.over_axis and len(statement.body) == 1:
        loops.append(statement)
        (statement,) = statement.body
    return loops, statement


def flatten(nested: Any) -> Iterator[Buffer]:
    """The buffers in a kernel's parameters or results."""
    if isinstance(nested, Buffer):
        yield nested
    else:
        for item in nested:
            yield from flatten(item)


@dataclass(eq=False)
class Kernel:
    """One compiled function. A parameter or a result is a buffer, or a tuple of them."""

    params: list[Any]
    body: list[Statement]
    results: list[Any]
    sizes: dict[Buffer, tuple[Buffer, int]]  # the parameter and axis whose length an atom is
    fixed: list[Buffer] = field(default_factory=list)  # sizes that are compiled in, if small
    short: list[Buffer] = field(default_factory=list)  # those of them that may call for lanes
    borrowed: set[Buffer] = field(default_factory=set)  # the arrays that lie in its workspace
    stacked: set[Buffer] = field(default_factory=set)  # those that lie on the stack, if small
    compact: bool = False  # it is written with as little support code as it can be

    @property
    def parts(self) -> list[Kernel]:
        return [statement.part for statement in walk(self.body) if isinstance(statement, Launch)]
