"""The contract of one operation: what runs, what it touches, what it gives, its derivative."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from s2s.ir.nodes import UNKNOWN, Block, Op, constant, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.types import ARRAY, OUTSIDE, Site, Type

# How a derivative passes through a primitive.
ELEMENTWISE = "elementwise"  # `rule` gives the partials
LINEAR = "linear"  # in all of `wrt` at once; `rule` is the transpose
MULTILINEAR = "multilinear"  # in each of `wrt` in turn; `rule` is the transpose
GENERAL = "general"  # `rule` is the pullback, `tangent` the pushforward; either implies the other
STRUCTURAL = "structural"  # moves values without computing, so the shadow is moved the same way
MEMORY = "memory"  # reads or writes array elements; the differentiation passes know each one
DISCRETE = "discrete"  # piecewise constant, so no derivative passes
DYNAMIC = "dynamic"  # the callee is compiled when the call runs
OPAQUE = "opaque"  # unknown: an error if a derivative must pass

# Arithmetic, as Python's operator and as NumPy's function.
SUMS = (operator.add, operator.sub, np.add, np.subtract)
NEGATIONS = (operator.neg, np.negative)
PRODUCTS = (operator.mul, np.multiply)
QUOTIENTS = (operator.truediv, np.divide)
COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)


class Batching(NamedTuple):
    """How a linear operation acts on tangents in many directions at once.

    A form takes the operation's result and then its arguments, with a tangent in place of each
    operand. An operation that is linear in each operand in turn has a form, or None, for each.
    """

    forms: tuple[Callable[..., Any] | None, ...]
    applies: Callable[..., Any] | None = None  # takes the call's arguments, and may decline them


@dataclass(eq=False)
class Primitive:
    function: Any
    derivative: str
    # Takes the call's arguments, as IR values. It may decline them by returning None.
    infer: Callable[..., Type | None] | None = None
    rule: Callable[..., Any] | None = None
    tangent: Callable[..., Any] | None = None
    signature: inspect.Signature | None = None  # the arguments that the rule handles
    wrt: tuple[str, ...] = ()  # the parameters that a derivative passes through
    like: tuple[int, ...] = ()  # positions of arguments of which only shape and dtype are read
    # The parameters that name the axes on which it works. It must treat all other axes alike.
    axes: tuple[str, ...] = ()
    flattens: bool = False  # an axis of None means the flattened array, and not every axis
    batch: Batching | None = None  # for a linear operation that `axes` does not describe
    reduces: bool = False  # each entry of its result comes from its own part of the first argument
    attribute: str = ""  # the attribute of an array that gives the same, such as "T"
    view: bool = False  # the result may share memory with an argument
    repeats: bool = False  # the view may show an element twice, so nothing can be added to it
    writes: bool = False  # it changes its first argument
    effect: bool = False  # it prints, raises or draws, so it runs exactly where it stands
    unseen: bool = False  # it may change its arguments and anything outside the function
    total: bool = False  # on numbers it never raises, so it may run where the model would not
    pole: bool = False  # a partial can be infinite or NaN at finite arguments
    unbounded: bool = False  # it grows without bound near a point at which it raises
    overflows: bool = False  # the result and its partials can overflow
    saturates: bool = False  # it gives a finite result, with partial zero, at infinity
    takes_infinity: bool = False  # models pass it infinities on purpose, and it is flat there
    selects: bool = False  # it discards some of its input
    routes: bool = False  # linear with no negative coefficient, so nothing cancels in it
    # Takes the call's arguments, and says if `pole`, `overflows` and `saturates` do not apply.
    benign: Callable[..., bool] = lambda *args: False
    # For a rule that treats rows or matrices apart: `reach(used, *args)` marks the entries of the
    # first argument on which the used entries of a result depend.
    reach: Callable[..., Any] | None = None
    # For an ELEMENTWISE or GENERAL rule: the groups of parameters in which the function is linear.
    # A sum has ("x y",), a product ("x", "y"), and a quotient ("x",).
    linear_in: tuple[str, ...] = ()
    # For a function that has both a derivative and jumps: a value that changes at each jump, as
    # `x // y` does for `x % y`. It takes the parameters that it names, and the result as `out`.
    piece: Callable[..., Any] | None = None

    @cached_property
    def name(self) -> str:
        return str(getattr(self.function, "__name__", self.function))

    @property
    def pure(self) -> bool:
        return not (self.writes or self.effect or self.unseen)

    @property
    def is_batched(self) -> bool:
        """Whether it takes all the directions of a Jacobian at once, and not one by one."""
        return bool(self.axes or self.batch or self.reduces) or self.derivative == ELEMENTWISE

    def parameters(self, names: tuple[str | None, ...]) -> list[str]:
        """The parameter that each argument of a call binds to. Raises TypeError if none does."""
        return _bound_parameters(self, names)

    def linear_groups(self, names: tuple[str | None, ...]) -> list[set[int]]:
        """Each set of a call's positions in which it is linear, with the other arguments fixed."""
        if self.derivative == LINEAR:
            return [set(self.operands(names))]
        if self.derivative == MULTILINEAR:
            return [{k} for k in self.operands(names)]
        return [
            {k for k, name in enumerate(self.parameters(names)) if name in group.split()}
            for group in self.linear_in
        ]

    def operands(self, names: tuple[str | None, ...]) -> list[int]:
        """The positions of the arguments that a derivative passes through."""
        if self.signature is None:
            return [k for k in range(len(names)) if k not in self.like]
        return [k for k, name in enumerate(self.parameters(names)) if name in self.wrt]


@cache
def _bound_parameters(prim: Primitive, names: tuple[str | None, ...]) -> list[str]:
    assert prim.signature is not None
    positions = [k for k, name in enumerate(names) if name is None]
    keywords = {name: k for k, name in enumerate(names) if name is not None}
    found = {}
    for name, bound in prim.signature.bind(*positions, **keywords).arguments.items():
        if isinstance(bound, int):
            found[bound] = name
        else:  # it is starred
            found.update(dict.fromkeys(bound.values() if isinstance(bound, dict) else bound, name))
    return [found[k] for k in range(len(names))]


def _with_outside(sites: set[Site]) -> set[Site]:
    return sites | {OUTSIDE} if any(site.escaped or site.shared for site in sites) else sites


def memory(held: Type) -> set[Site]:
    """The memory on which a value's contents depend."""
    return _with_outside(held.reachable())


def _unseen(op: Op) -> bool:
    return op.code is Opcode.INVOKE or bool(op.prim and op.prim.unseen)


def reads(op: Op) -> set[Site]:
    """The memory that the operation itself reads, leaving out its regions."""
    if op.code is Opcode.EXTERN:
        return {OUTSIDE} if op.link.volatile else set()
    if op.code is Opcode.LET:
        return set()
    like = op.prim.like if op.prim else ()
    found = {OUTSIDE} if _unseen(op) else set()
    for k, arg in enumerate(op.args[:1] if op.regions else op.args):
        held = arg.type
        if held.sites or held.items or held.element:
            # A list's shape is part of its contents, but an array's is not.
            sites = held.reachable()
            found |= _with_outside({s for s in sites if s.kind != ARRAY} if k in like else sites)
    return found


def writes(op: Op) -> set[Site]:
    """The memory that the operation itself may change, leaving out its regions."""
    if _unseen(op):
        return {OUTSIDE}.union(*(arg.type.reachable() for arg in op.args))
    if op.prim and op.prim.writes:
        target = op.args[0].type
        return _with_outside(target.reachable() if op.prim.view else set(target.sites))
    return set()


def writes_within(*ops: Op) -> set[Site]:
    """The memory that the operations may change, their regions included."""
    return {site for op in walk(Block(ops=list(ops))) for site in writes(op)}


def is_constant_formula(op: Op) -> bool:
    """Whether the operation is arithmetic on known numbers, such as `2 / 3` or `sqrt(2)`."""
    if op.prim is None or op.prim.derivative != ELEMENTWISE or not op.prim.pure:
        return False
    return op.result.type.is_scalar and all(constant(arg) is not UNKNOWN for arg in op.args)


def has_effect(op: Op) -> bool:
    """Whether the operation itself must run, whatever becomes of its results and writes."""
    return (
        _unseen(op) or op.code in (Opcode.WITH, Opcode.SECTION) or bool(op.prim and op.prim.effect)
    )
