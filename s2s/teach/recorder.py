"""Fills a tape as the program runs.

The recorder hands back a new object for each result, and finds the node of an argument by its
identity, which tuples, lists, closures and calls all preserve. An array that is written to gets a
new node for each write.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from s2s.errors import Span, refusal
from s2s.helpers.shadows import snapshot
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Op
from s2s.passes.differentiate.analysis import operands
from s2s.teach.memory_steps import OLD, SOURCE, Change, Read, Reread, Version, Write
from s2s.teach.steps import Elementwise, Node, Step
from s2s.teach.tape import Decision, Loop, Tape
from s2s.teach.trees import leaves

MAX_NODES = 3_000_000
MAX_ELEMENTS = 100_000_000
MAX_INPUTS = 2_000


def _base(array: np.ndarray) -> np.ndarray:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def renewed(x: Any) -> Any:
    """An equal number or array that no other variable holds."""
    if isinstance(x, np.ndarray):
        return x.copy(order="K")
    return x * 1.0 if isinstance(x, float | np.floating) else x


def _frozen(x: Any) -> Any:
    return x if isinstance(x, int | float) else snapshot(x)


def _distinct(result: Any, args: tuple[Any, ...]) -> Any:
    """The result as a new object. It stays a view only if it is a view of an argument."""
    if not isinstance(result, np.ndarray):
        return renewed(result)
    base = _base(result)
    for arg in args:
        if isinstance(arg, np.ndarray) and _base(arg) is base:
            return result.view()
    return result if base is result else renewed(result)


class Recorder:
    def __init__(self) -> None:
        self.tape = Tape()
        self.known: dict[int, Node] = {}  # by the identity of the value
        # These two are by the identity of the array that owns the memory.
        self.latest_write: dict[int, Version] = {}
        self.numberings: dict[int, np.ndarray] = {}
        self.alive: list[Any] = []  # so that no identity is used twice
        self.elements = 0

    def places(self, view: np.ndarray) -> np.ndarray:
        """For each element of a view, its flat position in the array that owns the memory."""
        base = _base(view)
        if id(base) not in self.numberings:
            self.numberings[id(base)] = np.empty_like(base, np.intp)
            self.numberings[id(base)][...] = np.arange(base.size).reshape(base.shape)
        numbered = self.numberings[id(base)]
        if view is base:
            return numbered
        start, *strides = (
            distance // base.itemsize * numbered.itemsize
            for distance in (view.ctypes.data - base.ctypes.data, *view.strides)
        )
        return np.ndarray(view.shape, np.intp, numbered.ravel("K"), start, strides)

    def node_of(self, value: Any) -> Node | None:
        node = self.known.get(id(value))
        if not self.latest_write or type(value) is not np.ndarray:
            return node
        write = self.latest_write.get(id(_base(value)))
        if write is None or node and node.index >= write.index:
            return node
        step = Reread(node.step.name if node else "view", write.step.span)
        return self.register(value, step, value.copy(), (None, self.places(value)), [write], [OLD])

    def register(self, held: Any, step: Step, value: Any, *rest: Any) -> Node:
        """`held` is the object that the program has, and `value` what it holds now."""
        return self.keep(held, Node(len(self.tape.nodes), step, value, *rest), value)

    def keep(self, held: Any, node: Node, stored: Any) -> Node:
        if isinstance(stored, complex) or type(stored) is not float and stored.dtype.kind == "c":
            advice = "Write the real and imaginary parts as separate variables."
            raise refusal(node.step.span, "the teaching views show real numbers only", advice)
        self.elements += getattr(stored, "size", 1)
        if self.elements > MAX_ELEMENTS or node.index > MAX_NODES:
            advice = "Explain it at a smaller size: fewer trips, or shorter arrays."
            raise refusal(node.step.span, "this run is too large to record", advice)
        self.alive.append(held)
        self.tape.nodes.append(node)
        self.known[id(held)] = node
        return node

    def input(self, name: str, span: Span | None, value: Any) -> None:
        if len(self.tape.inputs) == MAX_INPUTS:
            cause = f"a graph cannot show more than {MAX_INPUTS} separate inputs"
            raise refusal(span, cause, "Pass them as one array.")
        self.tape.inputs.append(self.register(value, Step(name, span), snapshot(value)))

    def scalar_handler(self, step: Elementwise) -> Callable[..., Any]:
        """A quicker `computed` for arithmetic on floats, which is most of a long loop."""
        known, nodes, rule = self.known, self.tape.nodes, step.rule
        wanted = [(k, 0) for k in operands(step.op)]

        def handle(result: Any, *args: Any) -> Any:
            if not isinstance(result, float) or len(nodes) > MAX_NODES:
                return self.computed(step, operands(step.op), False, result, *args)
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

    def handler(self, step: Step, copies: bool) -> Callable[..., Any]:
        """Records a step's results. `copies` says that the arrays involved may be written to."""
        positions = operands(step.op)
        if isinstance(step, Elementwise) and not any(v.type.kinds & ty.ARRAY for v in step.op.args):
            return self.scalar_handler(step)
        return partial(self.computed, step, positions, copies)

    def edges(self, positions: list[int], args: tuple[Any, ...]) -> dict[tuple[int, int], Node]:
        found = {}
        for k in positions:
            for leaf, (_, part) in enumerate(leaves(args[k])):
                if parent := self.node_of(part):
                    found[k, leaf] = parent
        return found

    def computed(
        self, step: Step, positions: list[int], copies: bool, given: Any, *args: Any
    ) -> Any:
        edges = self.edges(positions, args)
        if not edges or not isinstance(given, float) and np.asarray(given).dtype.kind not in "fc":
            return given
        result = _distinct(given, args)
        if isinstance(step, Read):
            args = None, _frozen(args[1])
        elif copies:
            args = snapshot(args)
        value = snapshot(result) if copies else result
        self.register(result, step, value, args, list(edges.values()), list(edges))
        return result

    def writer(self, op: Op) -> Callable[..., Any]:
        """A function to call before a write, which returns the function to call after it."""
        target = getattr(op.args[0], "name", None) or "array"
        step_named = cache(lambda name: Write(name, op.span, op))

        def before(array: np.ndarray, index: Any, value: Any) -> Any:
            base = _base(array)
            parents = {SOURCE: self.node_of(value), OLD: self.known.get(id(base))}
            old = parents[OLD]
            step = step_named(old.step.name if old else target)
            return partial(
                self.written, step, array, parents, target, _frozen(index), _frozen(value)
            )

        return before

    def written(self, step: Write, array: np.ndarray, parents: dict, *given: Any) -> None:
        """`given` are the first fields of the `Change`."""
        if not any(parents.values()):
            return
        base, places = _base(array), self.places(array)[given[1]].copy()
        whole = places.size >= base.size and np.unique(places).size == base.size
        if whole and step.op.function is syntax.write:
            del parents[OLD]
        edges = {position: node for position, node in parents.items() if node}
        change = Change._make((*given, places, base.flat[places]))
        fields = len(self.tape.nodes), step, None, change, list(edges.values()), list(edges)
        version = Version(*fields, base=base, earlier=self.latest_write.get(id(base)))
        self.latest_write[id(base)] = version
        self.keep(base, version, change.contents)

    def decided(self, span: Span, taken: bool) -> None:
        self.tape.decisions.append(Decision(len(self.tape.nodes), span, taken))

    def entered(self, span: Span | None) -> Loop:
        self.tape.loops.append(Loop(span))
        return self.tape.loops[-1]

    def tripped(self, loop: Loop) -> None:
        loop.starts.append(len(self.tape.nodes))

    def left(self, loop: Loop) -> None:
        loop.end = len(self.tape.nodes)
