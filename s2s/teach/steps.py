"""One kind of step for each way that a derivative passes through an operation.

A step belongs to an operation of the program, and serves every node that the operation makes.
`pull` and `push` take a derivative along one of a node's edges, backwards and forwards.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from s2s.emit.expressions import PRODUCT, Code
from s2s.environment.observe import World
from s2s.errors import Span
from s2s.helpers.adjoints import spread, unbroadcast
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, definitions
from s2s.ir.opcodes import Opcode
from s2s.passes.differentiate.analysis import operands
from s2s.passes.differentiate.writer import Writer
from s2s.passes.pipeline import respecialise
from s2s.teach.formulas import DERIVATIVE, RESULT, Formulas, TooInvolved, grouped, slot
from s2s.teach.scopes import Scope, Test

D = slot(DERIVATIVE)


class Node:
    """One value of one run.

    Edge `e` comes from `parents[e]`. `positions[e]` says which argument that is, and which leaf of
    the argument, since it may be a container.
    """

    __slots__ = ("args", "index", "parents", "partials", "positions", "scope", "step", "value")

    def __init__(
        self,
        index: int,
        step: Step,
        value: Any,
        args: tuple[Any, ...] = (),
        parents: Any = (),
        positions: Any = (),
        scope: Scope = None,
    ) -> None:
        self.index, self.step, self.value, self.args = index, step, value, args
        self.parents, self.positions, self.scope = parents, positions, scope
        self.partials: Sequence[float] | None = None  # for each edge, if they are plain numbers

    @property
    def prototype(self) -> Any:
        """Any value with this one's shape and dtype, which is cheap to get."""
        return self.value


class Wording(NamedTuple):
    """Formulas for what an edge does to an adjoint (`pull`) and to a tangent (`push`)."""

    pull: Code
    push: Code
    partial: Code | None = None  # the factor, if the edge only multiplies


@dataclass(eq=False)
class Step:
    """The step of an input, and the base of the others."""

    name: str
    span: Span | None = None
    op: Op = field(default_factory=lambda: Op(Opcode.LET))
    within: Test | None = field(default=None, kw_only=True)  # the condition under which it runs

    def partial(self, node: Node, edge: int) -> Any:
        """The factor by which an edge multiplies, or None if it is another kind of linear map."""
        return None

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        raise NotImplementedError

    def push(self, node: Node, edge: int, tangent: Any) -> Any:
        raise NotImplementedError

    def wording(self, node: Node, edge: int) -> Wording:
        raise NotImplementedError

    def add_pulled(self, node: Node, edge: int, adjoint: Any, total: Any) -> Any:
        """The parent's adjoint after this edge, for a node that is not shown.

        It may reuse the memory of `total`, and on the node's last edge that of `adjoint`.
        """
        term = self.pull(node, edge, adjoint)
        return np.array(term)[()] if total is None else total + term

    def push_all(self, node: Node, tangents: dict[int, Any], kept: Container[Node]) -> Any:
        """The sum of the terms along these edges. It overwrites no tangent of a node in `kept`."""
        return sum(self.push(node, edge, tangent) for edge, tangent in tangents.items())

    def definition(self, node: Node) -> Code:
        """The operation, with a slot for each argument. An input has none."""
        return self.operation

    @cached_property
    def operation(self) -> Code:
        if self.op.prim is None:
            return Code("")
        args, names = unknowns(self.op)
        op = replace(self.op, args=args, results=[Var()], derived=False)
        return Formulas(Block(ops=[op]), names).formula(op.result)


def unknowns(op: Op) -> tuple[list[Value], dict[Any, str]]:
    """The arguments with new variables for all but constants, and a placeholder for each."""
    fresh = [arg if isinstance(arg, Const) else Var(type=arg.type) for arg in op.args]
    return fresh, {arg: slot(k) for k, arg in enumerate(fresh) if isinstance(arg, Var)}


@dataclass(eq=False)
class Returned(Step):
    """The result of a run that computes none: an input as it is, or a constant."""

    text: str = slot(0)

    def partial(self, node: Node, edge: int) -> float:
        return 1.0

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        return adjoint

    def push(self, node: Node, edge: int, tangent: Any) -> Any:
        return tangent

    def wording(self, node: Node, edge: int) -> Wording:
        return Wording(Code(D), Code(D), Code("1"))

    def definition(self, node: Node) -> Code:
        return Code(self.text)


@dataclass(eq=False)
class Ruled(Step):
    """A step whose derivative is a rule of the compiler."""

    world: World = field(kw_only=True)


class Elementwise(Ruled):
    """Each edge multiplies by a partial."""

    @cached_property
    def takes_result(self) -> bool:
        assert self.op.prim and self.op.prim.rule
        return "out" in inspect.signature(self.op.prim.rule).parameters

    def partials(self, args: tuple[Any, ...], result: Any) -> Any:
        """A partial for each argument."""
        assert self.op.prim and self.op.prim.rule
        given = {name: arg for arg, name in zip(args, self.op.keywords()) if name}
        extra = {"out": result} if self.takes_result else {}
        found = self.op.prim.rule(*args[: len(args) - len(given)], **given, **extra)
        return found if len(args) > 1 else (found,)

    def partial(self, node: Node, edge: int) -> Any:
        if node.partials:
            return node.partials[edge]
        found = self.partials(node.args, node.value)[node.positions[edge][0]]
        return 0.0 if found is None else found * 1.0

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        term, parent = product(adjoint, self.partial(node, edge)), node.parents[edge].prototype
        if type(term) is type(parent) is np.ndarray and term.shape == parent.shape:
            return term
        return unbroadcast(np.asarray(term), np.asarray(parent))[()]

    def push(self, node: Node, edge: int, tangent: Any) -> Any:
        return spread(product(tangent, self.partial(node, edge)), node.value)

    def wording(self, node: Node, edge: int) -> Wording:
        partial = self.formula(node, node.positions[edge][0])
        forward = back = Code(f"{D} * {grouped(partial)}", PRODUCT)
        if node.value is not None and np.shape(node.value) != np.shape(node.parents[edge].value):
            whole = not np.ndim(node.parents[edge].value)
            back = Code(f"{'sum' if whole else 'unbroadcast'}({back.text})")
        return Wording(back, forward, partial)

    @cached_property
    def expansion(self) -> tuple[Block, dict[Value, str], dict[int, Value]]:
        """The compiler's expansion of the rule, its slots, and each operand's partial in it."""
        args, names = unknowns(self.op)
        result, code = Var(type=self.op.result.type), Writer(span=self.span)
        code.block.params = [*names, result]
        partials, wanted = code.partials(self.op, args, result), operands(self.op)
        code.block.yields = [code.call(syntax.make_tuple, *(partials[k] for k in wanted))]
        body = respecialise(Function("partials", code.block, self.span), self.world).body
        slots: dict[Value, str] = dict(zip(body.params, [*names.values(), slot(RESULT)]))
        return body, slots, dict(zip(wanted, items_of(body, body.yields[0])))

    def formula(self, node: Node, k: int) -> Code:
        body, slots, partials = self.expansion
        if partials[k].type.only(ty.NONE):
            return Code("0")
        try:
            return Formulas(body, slots, values_of(node)).formula(partials[k])
        except TooInvolved:
            return Code(f"∂{slot(RESULT)}/∂{slot(k)}", PRODUCT)


def values_of(node: Node) -> dict[str, Any]:
    """What a node's slots stand for, if it was run."""
    found = {slot(k): arg for k, arg in enumerate(node.args)}
    return found | {slot(RESULT): node.value} if found else {}


def product(derivative: Any, partial: Any) -> Any:
    """One step of the chain rule, in which zero times anything is zero, even times inf.

    The compiler does so only for some zeros. Where that matters, the lesson's check refuses.
    """
    found = derivative * partial
    if not math.isnan(np.vdot(found, found)):  # much quicker than `isnan` and `any`
        return found
    return np.where((derivative == 0) | (partial == 0), 0.0, found)[()]


def items_of(block: Block, value: Value) -> list[Value]:
    if isinstance(value, Const):
        return list(map(Const, value.value))
    return definitions(block)[value].args
