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

from s2s.errors import CompileError, Span, refusal
from s2s.helpers.shadows import snapshot
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Op
from s2s.passes.differentiate.analysis import operands
from s2s.teach.memory_steps import OLD, SOURCE, Change, Read, Reread, Version, Write
from s2s.teach.scopes import Scope
from s2s.teach.steps import Elementwise, Node, Step
from s2s.teach.tape import Tape
from s2s.teach.trees import leaves

MAX_NODES = 3_000_000
MAX_ELEMENTS = 100_000_000
MAX_INPUTS = 2_000
_FIRST, _SECOND, _BOTH = ((0, 0),), ((1, 0),), ((0, 0), (1, 0))  # as `Node.positions`


def too_large(span: Span | None) -> CompileError:
    advice = "Explain it at a smaller size: fewer trips, or shorter arrays."
    return refusal(span, "this run is too large to record", advice)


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
        self.scope: Scope = None  # the trip or call that the run is in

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
            raise too_large(node.step.span)
        node.scope = self.scope
        self.alive.append(held)
        self.tape.nodes.append(node)
        self.known[id(held)] = node
        return node

    def input(self, name: str, span: Span | None, value: Any) -> None:
        if len(self.tape.inputs) == MAX_INPUTS:
            cause = f"a graph cannot show more than {MAX_INPUTS} separate inputs"
            raise refusal(span, cause, "Pass them as one array.")
        self.tape.inputs.append(self.register(value, Step(name, span), snapshot(value)))

    def unary_handler(self, step: Elementwise, rule: Callable[..., Any]) -> Callable[..., Any]:
        """A quicker `computed` for a function of one float. Floats are most of a long loop."""
        known, nodes, takes_result = self.known, self.tape.nodes, step.takes_result

        def handle(result: Any, x: Any) -> Any:
            parent, index = known.get(id(x)), len(nodes)
            if parent is None or not isinstance(result, float) or index > MAX_NODES:
                return self.computed(step, [0], False, result, x)
            slope, result = rule(x, out=result) if takes_result else rule(x), result * 1.0
            node = known[id(result)] = Node(
                index, step, result, (x,), (parent,), _FIRST, self.scope
            )
            node.partials = (float(slope or 0.0),)
            nodes.append(node)
            return result

        return handle

    def binary_handler(self, step: Elementwise, rule: Callable[..., Any]) -> Callable[..., Any]:
        """The same for a function of two."""
        known, nodes, takes_result = self.known, self.tape.nodes, step.takes_result
        wanted = operands(step.op)
        left, right = 0 in wanted, 1 in wanted

        def handle(result: Any, x: Any, y: Any) -> Any:
            a, b, index = left and known.get(id(x)), right and known.get(id(y)), len(nodes)
            if not (a or b) or not isinstance(result, float) or index > MAX_NODES:
                return self.computed(step, wanted, False, result, x, y)
            dx, dy = rule(x, y, out=result) if takes_result else rule(x, y)
            result *= 1.0
            if a and b:
                node = Node(index, step, result, (x, y), (a, b), _BOTH, self.scope)
                node.partials = float(dx or 0.0), float(dy or 0.0)
            else:
                position = _FIRST if a else _SECOND
                node = Node(index, step, result, (x, y), (a or b,), position, self.scope)
                node.partials = (float((dx if a else dy) or 0.0),)
            known[id(result)] = node
            nodes.append(node)
            return result

        return handle

    def handler(self, step: Step, copies: bool) -> Callable[..., Any]:
        """Records a step's results. `copies` says that the arrays involved may be written to."""
        op = step.op
        plain = not any(op.keywords()) and not any(arg.type.kinds & ty.ARRAY for arg in op.args)
        if isinstance(step, Elementwise) and plain and len(op.args) <= 2:
            assert op.prim and op.prim.rule
            quick = self.unary_handler if len(op.args) == 1 else self.binary_handler
            return quick(step, op.prim.rule)
        return partial(self.computed, step, operands(op), copies)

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
