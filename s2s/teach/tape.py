"""The record of one run: a node for each differentiated value, and the branches and loops taken.

The recorder hands back a new object for each result, and finds the node of an argument by its
identity, which tuples, lists, closures and calls all preserve. An array that is written to gets a
new node for each write.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from s2s.errors import Span, refusal
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir.nodes import Op
from s2s.passes.differentiate.analysis import COMPUTING, operands
from s2s.teach.general_steps import General
from s2s.teach.memory_steps import Read, Reread, Write
from s2s.teach.steps import Elementwise, Node, Step
from s2s.teach.trees import leaves
from s2s.templates.shadows import snapshot
from s2s.world.observe import World

MAX_NODES = 3_000_000
MAX_ELEMENTS = 100_000_000
MAX_INPUTS = 2_000


class Decision(NamedTuple):
    """A branch that the run took, just before the node with this index."""

    before: int
    span: Span
    taken: bool


@dataclass
class Loop:
    """One run of a loop. Each trip starts at the node with that index."""

    span: Span | None
    starts: list[int] = field(default_factory=list)
    end: int = 0


@dataclass
class Tape:
    nodes: list[Node] = field(default_factory=list)
    inputs: list[Node] = field(default_factory=list)
    outputs: list[Node | None] = field(default_factory=list)  # for each leaf of the result
    result: Any = None
    decisions: list[Decision] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)

    def add(self, step: Step, value: Any, *rest: Any) -> Node:
        self.nodes.append(Node(len(self.nodes), step, value, *rest))
        return self.nodes[-1]


def step_for(op: Op, which: int, world: World) -> Step | None:
    """The step that makes one result of an operation, if a derivative passes through it."""
    result = op.results[which]
    if op.prim is None or not result.type.varied or not operands(op):
        return None
    name = result.name or "t"
    if op.function is syntax.read:
        return Read(name, op.span, op)
    if op.prim.derivative == kinds.ELEMENTWISE:
        return Elementwise(name, op.span, op, world=world)
    return (
        General(name, op.span, op, which, world=world) if op.prim.derivative in COMPUTING else None
    )


def _base(array: np.ndarray) -> np.ndarray:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _places(view: np.ndarray) -> np.ndarray:
    """For each element of a view, its flat position in the array that owns the memory."""
    base = _base(view)
    numbered = np.empty_like(base, np.intp)
    numbered[...] = np.arange(base.size).reshape(base.shape)
    start, *strides = (
        distance // base.itemsize * numbered.itemsize
        for distance in (view.ctypes.data - base.ctypes.data, *view.strides)
    )
    return np.ndarray(view.shape, np.intp, numbered.ravel("K"), start, strides)


def renewed(x: Any) -> Any:
    """An equal number or array that no other variable holds."""
    if isinstance(x, np.ndarray):
        return x.copy(order="K")
    return x * 1.0 if isinstance(x, float | np.floating) else x


class Recorder:
    def __init__(self) -> None:
        self.tape = Tape()
        self.known: dict[int, Node] = {}  # by the identity of the value
        self.latest_write: dict[int, Node] = {}  # by the identity of the array that owns the memory
        self.alive: list[Any] = []  # so that no identity is used twice
        self.elements = 0

    def node_of(self, value: Any) -> Node | None:
        node = self.known.get(id(value))
        if not self.latest_write or type(value) is not np.ndarray:
            return node
        write = self.latest_write.get(id(_base(value)))
        if write is None or node and node.index >= write.index:
            return node
        places = _places(value)
        step = Reread(node.step.name if node else "view", write.step.span)
        contents = np.asarray(write.value.ravel()[places])
        return self.register(value, step, contents, (write.value, places), [write], [(0, 0)])

    def register(self, held: Any, step: Step, value: Any, *rest: Any) -> Node:
        if np.iscomplexobj(value):
            advice = "Write the real and imaginary parts as separate variables."
            raise refusal(step.span, "the teaching views show real numbers only", advice)
        self.elements += np.size(value) if type(step) is not Read else 1
        if self.elements > MAX_ELEMENTS or len(self.tape.nodes) > MAX_NODES:
            raise _too_large(step.span)
        self.alive.append(held)
        node = self.known[id(held)] = self.tape.add(step, value, *rest)
        return node

    def input(self, name: str, span: Span | None, value: Any) -> None:
        if len(self.tape.inputs) == MAX_INPUTS:
            cause = f"a graph cannot show more than {MAX_INPUTS} separate inputs"
            raise refusal(span, cause, "Pass them as one array.")
        self.tape.inputs.append(self.register(value, Step(name, span), snapshot(value)))

    def scalar_handler(self, step: Elementwise) -> Callable[..., Any]:
        """What `computed` does, for the one case that long loops consist of."""
        known, nodes, rule = self.known, self.tape.nodes, step.rule
        wanted = [(k, 0) for k in operands(step.op)]

        def handle(result: Any, *args: Any) -> Any:
            if not isinstance(result, float) or len(nodes) > MAX_NODES:
                return self.computed(step, False, result, *args)
            parents, positions, partials, every = [], [], [], rule(args, result)
            for position in wanted:
                if parent := known.get(id(args[position[0]])):
                    parents.append(parent)
                    positions.append(position)
                    partials.append(float(every[position[0]] or 0.0))
            if parents:
                result *= 1.0
                node = known[id(result)] = Node(len(nodes), step, result, args, parents, positions)
                node.partials = partials
                nodes.append(node)
            return result

        return handle

    def computed(self, step: Step, copies: bool, result: Any, *args: Any) -> Any:
        """Record a result. `copies` says that the arrays involved may be written to later."""
        edges = {}
        for k in operands(step.op):
            for leaf, (_, part) in enumerate(leaves(args[k])):
                if parent := self.node_of(part):
                    edges[k, leaf] = parent
        if not edges or np.asarray(result).dtype.kind not in "fc":
            return result
        shared = isinstance(result, np.ndarray) and any(
            isinstance(arg, np.ndarray) and _base(arg) is _base(result) for arg in args
        )
        if shared:
            result = result.view()
        elif not isinstance(result, np.ndarray) or result.base is not None:
            result = renewed(result)
        if isinstance(step, Read):
            args = edges[0, 0].value, snapshot(args[1])
        elif copies:
            args = snapshot(args)
        value = snapshot(result) if copies else result
        self.register(result, step, value, args, list(edges.values()), list(edges))
        return result

    def written(self, op: Op, array: np.ndarray, index: Any, value: Any) -> None:
        base, source = _base(array), self.node_of(value)
        before = self.known.get(id(base))
        if not before and not source:
            return
        places = np.array(_places(array)[index])
        replaced = op.function is syntax.write and np.unique(places).size == base.size
        parents = {(0, 0): None if replaced else before, (2, 0): source}
        edges = {position: node for position, node in parents.items() if node}
        own = getattr(op.args[0], "name", None) or "array"
        step = Write(before.step.name if before else own, op.span, op)
        args = None, (own, snapshot(index)), source.value if source else snapshot(value), places
        node = self.register(base, step, base.copy(), args, list(edges.values()), list(edges))
        self.latest_write[id(base)] = node

    def decided(self, span: Span, taken: bool) -> None:
        self.tape.decisions.append(Decision(len(self.tape.nodes), span, taken))

    def entered(self, span: Span | None) -> Loop:
        self.tape.loops.append(Loop(span))
        return self.tape.loops[-1]

    def tripped(self, loop: Loop) -> None:
        loop.starts.append(len(self.tape.nodes))

    def left(self, loop: Loop) -> None:
        loop.end = len(self.tape.nodes)


def _too_large(span: Span | None) -> Exception:
    advice = "Explain it at a smaller size: fewer trips, or shorter arrays."
    return refusal(span, "this run is too large to record", advice)
