"""One kind of step for each way that a derivative passes through an operation.

A step belongs to an operation of the program, and serves every node that the operation makes.
`pull` and `push` take a derivative along one of a node's edges, backwards and forwards.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from s2s.emit.expressions import PRODUCT, Code
from s2s.errors import Span
from s2s.ir import syntax
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, definitions, walk
from s2s.passes.differentiate.analysis import operands
from s2s.passes.differentiate.entry import Request
from s2s.passes.differentiate.terms import Chain
from s2s.passes.specialise import Parameter, respecialise, specialise
from s2s.pipeline import Pipeline
from s2s.teach.formulas import DERIVATIVE, RESULT, Formulas, TooInvolved, grouped, slot
from s2s.teach.model import load, module_for
from s2s.teach.trees import filled, leaves
from s2s.templates.adjoints import last_writes, scatter_add, spread, unbroadcast, zeros
from s2s.templates.shadows import as_floats
from s2s.world.describe import describe
from s2s.world.observe import World

D = slot(DERIVATIVE)


class Node:
    """One value of one run.

    Edge `e` comes from `parents[e]`. `positions[e]` says which argument that is, and which leaf of
    the argument, since it may be a container.
    """

    __slots__ = ("args", "index", "parents", "partials", "positions", "step", "value")

    def __init__(
        self,
        index: int,
        step: Step,
        value: Any,
        args: tuple[Any, ...] = (),
        parents: Any = (),
        positions: Any = (),
    ) -> None:
        self.index, self.step, self.value, self.args = index, step, value, args
        self.parents, self.positions = parents, positions
        self.partials: list[float] | None = None  # for each edge, if they are plain numbers


class Wording(NamedTuple):
    """What an edge does to a derivative, as formulas."""

    pull: Code
    push: Code
    partial: Code | None = None  # the factor, if the edge only multiplies


@dataclass(eq=False)
class Step:
    """The step of an input, and the base of the others."""

    name: str
    span: Span | None = None
    op: Op | None = None

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        raise NotImplementedError

    def push(self, node: Node, edge: int, tangent: Any) -> Any:
        raise NotImplementedError

    def wording(self, node: Node, edge: int) -> Wording:
        raise NotImplementedError

    def add_pulled(self, node: Node, edge: int, adjoint: Any, total: Any) -> Any:
        """The parent's adjoint after this edge. It may be `total` itself, changed."""
        term = self.pull(node, edge, adjoint)
        return np.array(term)[()] if total is None else total + term

    def definition(self) -> Code:
        """The operation, with a slot for each argument."""
        assert self.op is not None
        slots = [arg if isinstance(arg, Const) else Var(type=arg.type) for arg in self.op.args]
        op = replace(self.op, args=slots, results=[Var()], derived=False)
        names = {arg: slot(k) for k, arg in enumerate(slots) if isinstance(arg, Var)}
        return Formulas(Block(ops=[op]), names).formula(op.result)


@dataclass(eq=False)
class Ruled(Step):
    """A step whose derivative is a rule of the compiler."""

    op: Op
    world: World | None = None

    def unknowns(self, args: list[Value]) -> tuple[list[Value], dict[Value, str]]:
        """Fresh variables for the arguments that are not constants, and their slots."""
        fresh = [arg if isinstance(arg, Const) else Var(type=arg.type) for arg in args]
        return fresh, {arg: slot(k) for k, arg in enumerate(fresh) if isinstance(arg, Var)}


class Elementwise(Ruled):
    """Each edge multiplies by a partial."""

    @cached_property
    def rule(self) -> Callable[[tuple[Any, ...], Any], Any]:
        """From the arguments and the result to a partial for each argument."""
        assert self.op.prim and self.op.prim.rule
        rule, names = self.op.prim.rule, self.op.keywords()
        takes_result = "out" in inspect.signature(rule).parameters

        def partials(args: tuple[Any, ...], result: Any) -> Any:
            found = rule(*args, out=result) if takes_result else rule(*args)
            return found if len(args) > 1 else (found,)

        def with_keywords(args: tuple[Any, ...], result: Any) -> Any:
            given = {name: arg for arg, name in zip(args, names) if name}
            extra = {"out": result} if takes_result else {}
            return rule(*args[: len(args) - len(given)], **given, **extra)

        return with_keywords if any(names) else partials

    def partial(self, node: Node, edge: int) -> Any:
        if node.partials:
            return node.partials[edge]
        found = self.rule(node.args, node.value)[node.positions[edge][0]]
        return 0.0 if found is None else found * 1.0

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        term = spread(product(adjoint, self.partial(node, edge)), node.value)
        return unbroadcast(np.asarray(term), np.asarray(node.parents[edge].value))[()]

    def push(self, node: Node, edge: int, tangent: Any) -> Any:
        return spread(product(tangent, self.partial(node, edge)), node.value)

    def wording(self, node: Node, edge: int) -> Wording:
        partial = self.formulas[node.positions[edge][0]]
        forward = back = Code(f"{D} * {grouped(partial)}", PRODUCT)
        if node.value is not None and np.shape(node.value) != np.shape(node.parents[edge].value):
            whole = not np.ndim(node.parents[edge].value)
            back = Code(f"{'sum' if whole else 'unbroadcast'}({back.text})")
        return Wording(back, forward, partial)

    @cached_property
    def formulas(self) -> dict[int, Code]:
        """The partials, as the compiler expands its rule for this operation."""
        assert self.world is not None
        args, names = self.unknowns(self.op.args)
        result, code = Var(type=self.op.result.type), Chain(span=self.span)
        code.block.params = [*names, result]  # type: ignore[list-item]
        partials = code.partials(self.op, args, result)
        wanted = operands(self.op)
        code.block.yields = [code.call(syntax.make_tuple, *(partials[k] for k in wanted))]
        body = respecialise(Function("partials", code.block, self.span), self.world).body
        printer = Formulas(body, dict(zip(body.params, [*names.values(), slot(RESULT)])))
        found = {}
        for k, value in zip(wanted, _items(body, body.yields[0])):
            try:
                found[k] = Code("0") if value.type.kinds == _NONE else printer.formula(value)
            except TooInvolved:
                listed = ", ".join(map(slot, range(len(args))))
                found[k] = Code(f"∂{self.op.prim.name}/∂{slot(k)}({listed})")  # type: ignore[union-attr]
        return found


_NONE = Const(None).type.kinds


def product(derivative: Any, partial: Any) -> Any:
    """One step of the chain rule, in which a zero discards whatever it meets.

    The compiler does so only for some zeros. Where that matters, the lesson's check refuses.
    """
    found = derivative * partial
    return (
        np.where((derivative == 0) | (partial == 0), 0.0, found)[()]
        if np.isnan(found).any()
        else found
    )


def _items(block: Block, value: Value) -> list[Value]:
    if isinstance(value, Const):
        return list(map(Const, value.value))
    return definitions(block)[value].args


@dataclass(eq=False)
class General(Ruled):
    """Any other operation. The compiler differentiates it as a function of its own."""

    which: int = 0  # of the operation's results
    compiled: dict[Any, Callable[..., Any]] | None = None

    def definition(self) -> Code:
        found = super().definition()
        return Code(f"{found.text}[{self.which}]") if len(self.op.results) > 1 else found

    def derivative(self, kind: str, k: int, args: tuple[Any, ...]) -> tuple[Pipeline, Function]:
        """The derivative by argument k, of a function of the arguments that are not constants."""
        assert self.world is not None
        fresh, names = self.unknowns(self.op.args)
        op = replace(self.op, args=fresh, results=[Var() for _ in self.op.results])
        body = Block(list(names), [op], [op.results[self.which]])  # type: ignore[arg-type]
        free = [j for j, arg in enumerate(fresh) if arg in names]
        kind_of = inspect.Parameter.POSITIONAL_OR_KEYWORD
        signature = inspect.Signature([inspect.Parameter(f"a{j}", kind_of) for j in free])
        params = [Parameter(describe(args[j]) if args else fresh[j].type, j == k) for j in free]
        primal = specialise(Function("step", body, self.span, signature), None, params, self.world)
        pipeline = Pipeline(self.world, Request(kind, "step", signature, [f"a{k}"], bare=True))
        return pipeline, pipeline.differentiate(primal)

    def run(self, kind: str, node: Node, k: int, **more: Any) -> Any:
        self.compiled = self.compiled or {}
        args = tuple(as_floats(arg) if j == k else arg for j, arg in enumerate(node.args))
        given = [arg for arg, value in zip(args, self.op.args) if isinstance(value, Var)]
        key = kind, k, *map(describe, given)
        if key not in self.compiled:
            pipeline, function = self.derivative(kind, k, args)
            module = module_for(pipeline.finish(function), pipeline.world)
            self.compiled[key] = load(module)[function.name]
        return self.compiled[key](*given, **more)[1]

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        k, leaf = node.positions[edge]
        if self.latest[:3] != (node, k, id(adjoint)):  # a list's items share one pullback
            gradients = leaves(self.run("vjp", node, k)(adjoint))
            self.latest = node, k, id(adjoint), adjoint, gradients
        return self.latest[-1][leaf][1]

    latest: tuple[Any, ...] = ()

    def push(self, node: Node, edge: int, tangent: Any) -> Any:
        k, leaf = node.positions[edge]
        parts = [zeros(part) for _, part in leaves(node.args[k])]
        parts[leaf] = tangent
        return self.run("jvp", node, k, tangents=filled(node.args[k], parts))

    def wording(self, node: Node, edge: int) -> Wording:
        k, leaf = node.positions[edge]
        path = leaves(node.args[k])[leaf][0] if node.args else ""
        name = self.op.prim.name if self.op.prim else ""
        back = self.formula("vjp", k, node) or Code(f"{name}_vjp({D})")
        forward = None if path else self.formula("jvp", k, node)
        back = Code(back.at(PRODUCT + 3) + path) if path else back
        return Wording(back, forward or Code(f"{name}_jvp({D})"))

    def formula(self, kind: str, k: int, node: Node) -> Code | None:
        args = tuple(as_floats(arg) if j == k else arg for j, arg in enumerate(node.args))
        body = self.derivative(kind, k, args)[1].body
        names: dict[Value, str] = dict(zip(body.params, self.unknowns(self.op.args)[1].values()))
        own = [op for op in body.ops if op.function is self.op.function and not op.derived]
        names.update(
            (op.results[self.which], slot(RESULT)) for op in own if op.results[self.which :]
        )
        if kind == "vjp":
            (region,) = next(op for op in walk(body) if op.code == "pullback").regions
            names[region.params[0]], found = D, region.yields[0]
        else:
            names[body.params[-1]], found = D, _items(body, body.yields[0])[1]
        try:
            return Formulas(body, names).formula(found)
        except TooInvolved:
            return None


class Read(Step):
    """`array[index]`. The node's arguments are the array and the index."""

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        return self.add_pulled(node, edge, adjoint, None)

    def add_pulled(self, node: Node, edge: int, adjoint: Any, total: Any) -> Any:
        total = zeros(node.parents[0].value) if total is None else total
        return scatter_add(total, adjoint, node.args[1])

    def push(self, node: Node, edge: int, tangent: Any) -> Any:
        return np.asarray(tangent)[node.args[1]]

    def wording(self, node: Node, edge: int) -> Wording:
        return Wording(Code(f"scatter({D}, at=[{slot(1)}])"), Code(f"{D}[{slot(1)}]"))

    def definition(self) -> Code:
        return Code(f"{slot(0)}[{slot(1)}]")


class Reread(Step):
    """A view, seen again after a write. Its arguments are its base and its flat places there."""

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        total = zeros(node.args[0])
        scatter_add(total.reshape(-1), adjoint, node.args[1])
        return total

    def push(self, node: Node, edge: int, tangent: Any) -> Any:
        return np.ravel(tangent)[node.args[1]]

    def wording(self, node: Node, edge: int) -> Wording:
        return Wording(Code(f"scatter({D})"), Code(f"view({D})"))

    def definition(self) -> Code:
        return Code(f"view({slot(0)})")


@dataclass(eq=False)
class Write(Step):
    """The new contents of an array, after some of it is assigned or added to.

    The arguments are the old contents, the text of what was written to, the value, and the flat
    places that it went to.
    """

    op: Op

    def kept(self, node: Node, derivative: Any) -> Any:
        found = np.array(derivative, order="C")
        if self.op.function is syntax.write:
            found.reshape(-1)[node.args[3]] = 0.0
        return found

    def landed(self, node: Node, derivative: Any) -> Any:
        """Zero where a repeated index means that the value never arrived."""
        spread_out = spread(derivative, node.args[3])
        if self.op.function is syntax.write or self.op.function is syntax.write_add:
            return last_writes(spread_out, np.ravel(node.value), node.args[3])
        return spread_out

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        if node.positions[edge][0] == 0:
            return self.kept(node, adjoint)
        landed = self.landed(node, np.ravel(adjoint)[node.args[3]])
        return unbroadcast(np.asarray(landed), np.asarray(node.args[2]))[()]

    def push(self, node: Node, edge: int, tangent: Any) -> Any:
        if node.positions[edge][0] == 0:
            return self.kept(node, tangent)
        total = zeros(node.value)
        scatter_add(total.reshape(-1), self.landed(node, tangent), np.asarray(node.args[3]))
        return total

    def wording(self, node: Node, edge: int) -> Wording:
        if node.positions[edge][0]:
            return Wording(Code(f"{D} at {slot(1)}", 0), Code(f"scatter({D}, at={slot(1)})"))
        same = Code(f"{D} without {slot(1)}", 0) if self.op.function is syntax.write else Code(D)
        return Wording(same, same)

    def definition(self) -> Code:
        sign = "=" if self.op.function is syntax.write else "+="
        return Code(f"{slot(0)} with {slot(1)} {sign} {slot(2)}", 0)
