"""Writes statements of the loop language, and places each check as far out as it can go."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from s2s.backends.numba.dtypes import FLOAT, DType
from s2s.backends.numba.loops import (
    BOOL,
    INT,
    LARGE,
    SMALL,
    Allocate,
    Buffer,
    Call,
    Check,
    Expr,
    Load,
    Loop,
    Statement,
    Store,
    literal,
)
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.backends.numba.values import (
    Array,
    Range,
    Shape,
    Unsupported,
    as_variable,
    cast,
    element,
    fixed_value,
    order_in_memory,
    shape_of,
)
from s2s.errors import Span

Elements = Callable[[Shape], Expr]
_COMPLEX_TESTS: dict[Any, Any] = {operator.eq: operator.eq, operator.ne: operator.ne}
_COMPLEX_TESTS |= {math.isnan: np.isnan, math.isinf: np.isinf, math.isfinite: np.isfinite}


def test(function: Any, *operands: Expr | int | float) -> Expr:
    args = tuple(x if isinstance(x, Expr) else literal(x) for x in operands)
    if any(arg.kind.is_complex for arg in args):
        if function not in _COMPLEX_TESTS:
            raise Unsupported("it orders complex numbers")
        function = _COMPLEX_TESTS[function]
    return Call(function, args, BOOL)


def at_least_zero(value: Poly) -> Expr:
    """The comparison, with each term on the side where it is positive."""
    gains = Poly(tuple(term for term in value.terms if term[1] > 0))
    if value.offset < 0:
        return test(operator.lt, gains - value - 1, gains)
    return test(operator.le, gains - value, gains)


def _with_component(target: Call, value: Expr, combine: Any) -> tuple[Load, Expr]:
    """A store to the real or imaginary part of an element, as a store of the whole element."""
    (whole,) = target.args
    assert isinstance(whole, Load)
    new = Call(combine, (target, value), value.kind) if combine else value
    parts = (
        new if part is target.function else Call(part, (whole,), value.kind)
        for part in (np.real, np.imag)
    )
    return whole, Call(complex, tuple(parts), whole.kind)


@dataclass(eq=False)
class Scope:
    """A block that is being written."""

    repeats: bool = False
    counter: Buffer | None = None
    trips: Range | None = None  # of a loop that is never left early
    body: list[Statement] = field(default_factory=list)
    facts: list[Poly] = field(default_factory=list)  # each is known to be at least zero
    checked: set[Expr] = field(default_factory=set)
    computed: dict[Any, Any] = field(default_factory=dict)  # what later steps may use again


class Builder:
    def __init__(self) -> None:
        self.scopes = [Scope()]
        self.span: Span | None = None
        self.derived = False  # the operation at hand belongs to the derivative
        self.sizes: dict[Buffer, tuple[Buffer, int]] = {}  # the lengths of the parameters' axes
        self.solved: dict[Buffer, Poly] = {}  # those of them that must equal something else
        self.given: set[Buffer] = set()  # the atoms that are known on entry
        self.may_be_one: set[Poly] = set()  # lengths of slices, which may then be broadcast
        self.in_routines = ZERO  # how many multiplications its matrix products make
        self.inner_sizes: list[Poly] = []  # of the loops inside library routines

    @property
    def depth(self) -> int:
        return len(self.scopes) - 1

    @property
    def in_loop(self) -> bool:
        return any(scope.repeats for scope in self.scopes)

    def emit(self, statement: Statement) -> None:
        self.scopes[-1].body.append(statement)

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[list[Statement]]:
        self.scopes.append(scope)
        yield scope.body
        self.scopes.pop()

    @contextmanager
    def out_at(self, depth: int) -> Iterator[None]:
        """Write in an enclosing scope, ahead of the statement that is open there."""
        scopes, self.scopes = self.scopes, self.scopes[: depth + 1]
        yield
        self.scopes = scopes

    def remember(self, key: Any, value: Any) -> None:
        self.scopes[-1].computed[key] = value

    def recall(self, key: Any) -> Any:
        return next((scope.computed[key] for scope in self.scopes if key in scope.computed), None)

    def forget(self, buffer: Buffer) -> None:
        """Drop what was computed from a buffer that is about to change."""
        for scope in self.scopes:
            scope.computed = {
                key: value
                for key, value in scope.computed.items()
                if not any(getattr(part, "buffer", None) is buffer for part in key)
            }

    # Variables

    def buffer(self, kind: DType, shape: Sequence[Poly] = (), name: str | None = None) -> Buffer:
        return Buffer(name, kind, tuple(shape), self.depth, magnitude=LARGE)

    def assign(self, target: Load | Call, value: Expr, combine: Any = None) -> None:
        """Store a value. The kernel gives up on one that an integer target cannot hold."""
        self.check_fits(value, target.kind)
        value = cast(value, target.kind)
        if isinstance(target, Call):
            target, value, combine = *_with_component(target, value, combine), None
        self.emit(Store(target, value, combine, self.span, self.derived))

    def variable(self, value: Expr, name: str | None = None) -> Any:
        """A new variable that holds the value as it is now."""
        buffer = self.buffer(as_variable(value.kind), name=name)
        if value.kind.is_narrow:
            buffer.low, buffer.magnitude = Poly.of(value.kind.bounds[0]), value.kind.bounds[1] + 1
        self.assign(Load(buffer), value)
        return self.read(buffer)

    def read(self, variable: Buffer) -> Any:
        return Poly.of(variable) if variable.kind == INT else Load(variable)

    def size(self, function: Any, *args: Poly, low: Poly | None = None) -> Poly:
        """An integer, no larger than its operands, that is computed where they are known."""
        key = function, *(arg.substitute(self.solved) for arg in args)
        with self.out_at(max(map(self.home, args))):
            if self.recall(key) is None:
                self.remember(key, self.variable(Call(function, args, INT)))
                self.recall(key).atom.magnitude = max(arg.magnitude for arg in args)
            found = self.recall(key)
        found.atom.low = found.atom.low or low
        return found

    def quotient(self, x: Poly, y: Poly) -> Poly:
        """`x // y`, where y has been checked to be positive."""
        # The variable is shared with code outside this scope, where less may be known of x.
        with self.out_at(max(self.home(x), self.home(y))):
            always_natural = self.knows(x) and self.knows(y - 1)
        result = self.size(operator.floordiv, x, y, low=ZERO if always_natural else None)
        if not always_natural and self.knows(x):
            self.scopes[-1].facts.append(result)
        return result

    def natural(self, value: Poly) -> Poly:
        """The value, or zero if it is negative."""
        if value.constant is not None:
            return Poly.of(max(value.constant, 0))
        return value if self.knows(value) else self.size(max, value, ZERO, low=ZERO)

    def home(self, value: Poly) -> int:
        """The depth of the outermost scope in which the value is known."""
        return min(max((atom.depth for atom in value.atoms), default=0), self.depth)

    # Checks

    def check(self, condition: Expr) -> None:
        if condition not in self.scopes[-1].checked:
            self.scopes[-1].checked.add(condition)
            self.emit(Check(condition))

    def check_fits(self, value: Expr, kind: DType) -> None:
        """Check that a number is in the range of a dtype, if that is an integer one."""
        if not kind.is_integer or kind.holds(value.kind):
            return
        (low, high), fixed = kind.bounds, fixed_value(value)
        if fixed is not None and not value.kind.is_complex:
            if not low - 1 < fixed < high + 1:
                raise Unsupported(f"the constant {fixed} does not fit {kind}")
        elif value.kind.is_inexact:
            value = cast(value, FLOAT)
            self.check(test(operator.lt, float(low - 1), value))
            self.check(test(operator.lt, value, float(high + 1)))
        elif isinstance(value, Poly) and (kind.is_narrow and value.magnitude < SMALL**2):
            self.require(value - low)
            if value.magnitude > high:
                self.require(-value + high)
        else:
            least, most = value.kind.bounds
            if least < low:
                self.check(test(operator.le, literal(low, value.kind), value))
            if most > high:
                self.check(test(operator.le, value, literal(high, value.kind)))

    def as_index(self, value: Any) -> Any:
        """An unsigned 64-bit number as a polynomial, which any other integer is already."""
        if not (isinstance(value, Expr) and value.kind == DType.UINT64):
            return value
        self.check_fits(value, INT)
        index = self.variable(cast(value, INT))
        index.atom.low = ZERO
        return index

    def knows(self, value: Poly) -> bool:
        """Whether the value is certainly at least zero here."""
        value = value.substitute(self.solved)
        if value.is_natural():
            return True
        facts = {fact.substitute(self.solved) for scope in self.scopes for fact in scope.facts}
        return any((value - fact).is_natural() for fact in facts)

    def require(self, value: Poly, unless: tuple[Poly, ...] = ()) -> None:
        """Check that a value is at least zero, unless one of some others is.

        A loop's check moves outside it, for the first or last trip, unless it has no trips.
        """
        if self.knows(value):
            return
        scope = self.scopes[-1]
        worst = value.lowest(lambda atom: bool(scope.trips) and atom is scope.counter)
        if scope.repeats and all(self.home(x) < self.depth for x in (worst, *unless)):
            with self.out_at(self.depth - 1):
                certain = not scope.trips or self.knows(scope.trips.count - 1)
                self.require(worst, unless if certain else (*unless, -scope.trips.count))  # type: ignore[union-attr]
        else:
            either = map(at_least_zero, (value, *unless))
            self.check(reduce(lambda a, b: test(operator.or_, a, b), either))
        if not unless:
            scope.facts.append(value)
        if not (unless or self.depth) and value.atom in self.given:
            value.atom.low = ZERO

    def small(self, value: Poly) -> Poly:
        """A size or a bound, checked to be so small that sums of such values cannot overflow."""
        if value.magnitude < SMALL**2:
            return value
        if self.recall((Builder.small, value)) is None:
            copy = self.variable(value)
            self.check_small(copy.atom)
            copy.atom.magnitude, copy.atom.low = SMALL, ZERO if self.knows(value) else None
            self.remember((Builder.small, value), copy)
        return self.recall((Builder.small, value))

    def check_small(self, atom: Buffer) -> None:
        self.check(test(operator.lt, -SMALL, Poly.of(atom)))
        self.check(test(operator.lt, Poly.of(atom), SMALL))

    def same(self, first: Poly, second: Poly) -> Poly:
        """Check that two sizes are equal."""
        gap = (first - second).substitute(self.solved)
        if gap.constant:
            raise Unsupported("its shapes do not match")
        always = all(scope.repeats for scope in self.scopes[1:])
        unknowns = [a for a in gap.atoms if a in self.sizes and gap.slope(a) in (ONE, -ONE)]
        if always and unknowns and self.given.issuperset(gap.atoms):
            atom = unknowns[0]
            answer = {atom: Poly.of(atom) - gap * gap.slope(atom)}  # type: ignore[operator]
            self.solved = {a: x.substitute(answer) for a, x in self.solved.items()} | answer
        elif gap != ZERO:
            self.require(gap)
            self.require(-gap)
        return second if self.home(second) < self.home(first) else first

    def are_equal(self, first: Sequence[Poly], second: Sequence[Poly]) -> bool:
        """Whether two shapes are known to be the same."""
        gaps = ((m - n).substitute(self.solved) for m, n in zip(first, second))
        return len(first) == len(second) and all(gap == ZERO for gap in gaps)

    def same_shape(self, first: Shape, second: Shape) -> Shape:
        if len(first) != len(second):
            raise Unsupported("the rank of a value varies")
        return tuple(map(self.same, first, second))

    def broadcast(self, *shapes: Shape) -> Shape:
        """Only a size that is known to be 1 stretches. Any other must match."""
        rank = max(map(len, shapes))
        columns = zip(*((ONE,) * (rank - len(shape)) + shape for shape in shapes))
        return tuple(
            reduce(self.same, [n for n in sizes if n != ONE] or [ONE]) for sizes in columns
        )

    def fit(self, part: Shape, whole: Shape) -> None:
        """Check that one shape broadcasts to another."""
        self.same_shape(self.broadcast(whole, part), whole)

    # Arrays

    @contextmanager
    def loop(self, count: Poly, over_axis: bool = True, any_order: bool = False) -> Iterator[Poly]:
        if count == ONE:
            yield ZERO
            return
        counter = Buffer(None, INT, depth=self.depth + 1, low=ZERO, high=count - 1)
        with self.inside(Scope(True, counter, Range(ZERO, count, ONE, count))) as body:
            yield Poly.of(counter)
        self.emit(Loop(counter, count, body, over_axis=over_axis, any_order=any_order))

    @contextmanager
    def loops(self, shape: Sequence[Poly], over_axis: bool = True) -> Iterator[Shape]:
        with ExitStack() as stack:
            yield tuple(stack.enter_context(self.loop(size, over_axis)) for size in shape)

    @contextmanager
    def each_matrix(self, stack: Sequence[Poly]) -> Iterator[Shape]:
        """Loops over a stack of matrices, which threads may share unless a loop repeats them."""
        with ExitStack() as loops:
            shared = not self.in_loop
            yield tuple(loops.enter_context(self.loop(size, False, shared)) for size in stack)

    def empty(self, shape: Sequence[Poly], kind: DType) -> Array:
        buffer = self.buffer(kind, shape)
        if shape:
            self.emit(Allocate(Load(buffer)))
        return Array.of(buffer)

    def fill(self, target: Array, elements: Elements, combine: Any = None) -> None:
        with self.loops(target.shape) as index:
            self.assign(target.at(index), elements(index), combine)

    def compute(self, shape: Sequence[Poly], kind: DType, elements: Elements) -> Any:
        """A new array, or a number if the shape is empty."""
        result = self.empty(shape, kind)
        self.fill(result, elements)
        return self.finished(result)

    def finished(self, new: Array) -> Any:
        if new.shape:
            return new
        return self.variable(Load(new.buffer)) if new.kind.is_narrow else self.read(new.buffer)

    def copy(self, value: Any, kind: DType | None = None) -> Any:
        return self.compute(shape_of(value), kind or value.kind, lambda i: element(value, i))

    def write(self, target: Array, value: Any, combine: Any = None) -> None:
        """`target[...] = value`. The copy keeps overlap safe, and goes if it is not needed."""
        self.fit(shape_of(value), target.shape)
        self.forget(target.buffer)
        if len(shape_of(value)) == len(target.shape) and (order := order_in_memory(target, value)):
            target, value = target.permuted(order), value.permuted(order)
        source = self.copy(value) if isinstance(value, Array) else value
        self.fill(target, lambda index: element(source, index), combine)
