"""The step for an operation that is not elementwise, such as a product or a reduction."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from s2s.emit.expressions import ATOM, Code
from s2s.environment.describe import describe
from s2s.helpers.adjoints import zeros
from s2s.helpers.shadows import as_floats
from s2s.ir.nodes import Block, Function, Value, Var, constant, walk
from s2s.ir.opcodes import Opcode
from s2s.passes.differentiate.request import Request
from s2s.passes.pipeline import Pipeline, specialise
from s2s.passes.specialise import Parameter
from s2s.passes.user_rules.expansion import RuledCall
from s2s.passes.user_rules.levels import attached
from s2s.teach.formulas import RESULT, Formulas, TooInvolved, slot
from s2s.teach.model import load, module_for
from s2s.teach.steps import D, Node, Ruled, Wording, items_of, unknowns, values_of
from s2s.teach.trees import filled, leaves


@dataclass(eq=False)
class General(Ruled):
    """Any other operation. The compiler differentiates it as a function of its own."""

    which: int = 0  # of the operation's results
    compiled: dict[Any, Callable[..., Any]] = field(default_factory=dict)
    bodies: dict[Any, Block] = field(default_factory=dict)  # of derivatives, to read formulas from
    # The items of a list share one pullback: what it was asked last, and what it gave.
    asked: tuple[Any, ...] = (None, None, None)
    answer: list[tuple[str, Any]] = field(default_factory=list)

    @property
    def ruled_call(self) -> RuledCall | None:
        """The call, if the derivative comes from a rule of the user's."""
        calls = (constant(arg) for arg in self.op.args)
        return next((call for call in calls if isinstance(call, RuledCall)), None)

    @property
    def title(self) -> str:
        return (self.ruled_call or self.op.prim or self).name

    def definition(self, node: Node) -> Code:
        if self.ruled_call:
            found = Code(f"{self.title}({', '.join(map(slot, range(2, len(self.op.args))))})")
        else:
            found = self.operation
        return Code(f"{found.text}[{self.which}]") if len(self.op.results) > 1 else found

    def derivative(self, kind: str, k: int, args: tuple[Any, ...]) -> tuple[Pipeline, Function]:
        """The derivative by argument k, of a function of the arguments that are not constants."""
        fresh, names = unknowns(self.op)
        op = replace(self.op, args=fresh, results=[Var(type=r.type) for r in self.op.results])
        free = [j for j, arg in enumerate(fresh) if arg in names]
        kind_of = inspect.Parameter.POSITIONAL_OR_KEYWORD
        signature = inspect.Signature([inspect.Parameter(f"a{j}", kind_of) for j in free])
        body = Block(list(names), [op], [op.results[self.which]])
        primal = Function("step", body, self.span, signature)
        if op.function is not attached:  # which would lose its rule
            given = [Parameter(describe(args[j]) if args else fresh[j].type, j == k) for j in free]
            primal = specialise(primal, None, given, self.world)
        pipeline = Pipeline(self.world, Request(kind, "step", signature, [f"a{k}"], bare=True))
        return pipeline, pipeline.differentiate(primal)

    def run(self, kind: str, node: Node, k: int, **more: Any) -> Any:
        args = _arguments(node, k)
        given = [arg for arg, value in zip(args, self.op.args) if isinstance(value, Var)]
        key = kind, k, *map(describe, given)
        if key not in self.compiled:
            pipeline, function = self.derivative(kind, k, args)
            module = module_for(pipeline.finish(function), pipeline.world)
            self.compiled[key] = load(module)[function.name]
        return self.compiled[key](*given, **more)[1]

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        k, leaf = node.positions[edge]
        if self.asked[:2] != (node, k) or self.asked[2] is not adjoint:
            self.asked, self.answer = (node, k, adjoint), leaves(self.run("vjp", node, k)(adjoint))
        return self.answer[leaf][1]

    def push(self, node: Node, edge: int, tangent: Any) -> Any:
        return self.push_all(node, {edge: tangent}, ())

    def push_all(self, node: Node, tangents: dict[int, Any], kept: Container[Node]) -> Any:
        given = {node.positions[edge]: tangent for edge, tangent in tangents.items()}
        total = 0.0
        for k in dict.fromkeys(k for k, _ in given):
            parts = enumerate(leaves(node.args[k]))
            seeds = [given.get((k, leaf), zeros(part)) for leaf, (_, part) in parts]
            total = total + self.run("jvp", node, k, tangents=filled(node.args[k], seeds))
        return total

    def wording(self, node: Node, edge: int) -> Wording:
        k, leaf = node.positions[edge]
        path = leaves(node.args[k])[leaf][0] if node.args else ""
        back = self.formula("vjp", k, node) or Code(f"{self.title}_vjp({D})")
        forward = None if path else self.formula("jvp", k, node)
        back = Code(back.at(ATOM) + path) if path else back
        return Wording(back, forward or Code(f"{self.title}_jvp({D})"))

    def formula(self, kind: str, k: int, node: Node) -> Code | None:
        if self.ruled_call:
            return None
        args = _arguments(node, k)
        key = kind, k, *(describe(x) for x, arg in zip(args, self.op.args) if isinstance(arg, Var))
        if key not in self.bodies:
            self.bodies[key] = self.derivative(kind, k, args)[1].body
        body = self.bodies[key]
        names: dict[Value, str] = dict(zip(body.params, unknowns(self.op)[1].values()))
        for op in body.ops:
            if op.function is self.op.function and not op.derived:
                names[op.results[self.which]] = slot(RESULT)
        if kind == "vjp":
            (region,) = next(op for op in walk(body) if op.code is Opcode.PULLBACK).regions
            names[region.params[0]], found = D, region.yields[0]
        else:
            names[body.params[-1]], found = D, items_of(body, body.yields[0])[1]
        try:
            return Formulas(body, names, values_of(node)).formula(found)
        except TooInvolved:
            return None


class Mean(General):
    """A mean of N entries. Its derivative is written with the 1/N that a textbook has."""

    def count(self, node: Node) -> str:
        return (
            "N" if node.value is None else str(np.size(node.args[0]) // max(np.size(node.value), 1))
        )

    def is_plain(self, node: Node) -> bool:
        """Whether it has an array and at most its axes, and no mask."""
        assert self.op.prim
        names = self.op.prim.parameters(self.op.keywords())
        whole = not node.args or isinstance(node.args[0], np.ndarray)
        return whole and set(names[1:]) <= {"axis", "keepdims"}

    def wording(self, node: Node, edge: int) -> Wording:
        found = super().wording(node, edge)
        if not self.is_plain(node):
            return found
        return found._replace(pull=Code(f"spread({D} * (1/{self.count(node)}), {slot(0)})"))


def _arguments(node: Node, k: int) -> tuple[Any, ...]:
    """A list that is differentiated may hold integers too."""
    return tuple(as_floats(arg) if j == k else arg for j, arg in enumerate(node.args))
