"""The names and formulas by which a tape's nodes and edges are shown."""

from __future__ import annotations

from functools import cache, cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from s2s.emit.expressions import ATOM, Code
from s2s.helpers.shadows import is_numeric
from s2s.ir.nodes import Block, Const, Function, Value, Var, blocks, defined, functions
from s2s.teach import notation
from s2s.teach.choices import PASSED_OVER, TAKEN, Choice
from s2s.teach.formulas import DERIVATIVE, RESULT, Formulas, TooInvolved, fill
from s2s.teach.memory_steps import OLD, Read, Write
from s2s.teach.scopes import Trip, enclosing
from s2s.teach.steps import Node, Wording
from s2s.teach.tape import Tape
from s2s.teach.trees import leaves

MAX_LISTED = 6  # items of a container


class View:
    def __init__(self, tape: Tape, program: Function) -> None:
        self.tape, self.program = tape, program
        self.outputs = list(dict.fromkeys(filter(None, tape.outputs)))
        self.wording, self.slots = cache(self._wording), cache(self._slots)
        self.trip_starts = cache(self._trip_starts)

    @cached_property
    def _namesakes(self) -> dict[str, np.ndarray]:
        """For each name, the indices of the nodes that have it."""
        codes: dict[str, int] = {}
        code_of = {step: codes.setdefault(step.name, len(codes)) for step in self.tape.first_nodes}
        coded = np.fromiter(map(code_of.__getitem__, self.tape.steps), np.intp)
        ends = np.cumsum(np.bincount(coded))
        return dict(zip(codes, np.split(np.argsort(coded, kind="stable"), ends)))

    def _version(self, node: Node) -> int:
        """Number the nodes that share a name, by their trips or in order. The others get 0."""
        indices, inputs = self._namesakes[node.step.name], len(self.tape.inputs)
        if len(indices) == 1 or node.index < inputs:
            return 0
        if (starts := self.trip_starts(node.step.name)) is not None:
            return int(starts.searchsorted(node.index, "right"))
        return int(indices.searchsorted(node.index)) + int(indices[0] >= inputs)

    def _trip_starts(self, name: str) -> np.ndarray | None:
        """Where each trip begins, if the nodes with this name lie in different trips of a loop."""
        indices = self._namesakes[name]
        indices = indices[indices >= len(self.tape.inputs)]
        first, last = (_trip_of(self.tape.nodes[indices[k]]) for k in (0, -1))
        if first is None or last is None or first.loop is not last.loop:
            return None
        starts = np.fromiter(map(itemgetter(0), first.loop.marks), np.intp)
        return starts if np.all(np.diff(starts.searchsorted(indices, "right")) > 0) else None

    def name(self, node: Node) -> str:
        version, stem = self._version(node), notation.printable(node.step.name)
        return stem + notation.subscript(version) if version else stem

    @cached_property
    def prefix(self) -> str:
        """`d`, as in `dx`, unless that would make the name of another node."""
        names = self._namesakes
        return "d_" if any(f"d{name}" in names for name in names) else "d"

    def d(self, node: Node) -> str:
        return self.prefix + self.name(node)

    @cached_property
    def _printers(self) -> dict[Value, Formulas]:
        found: dict[Value, Formulas] = {}
        for function in functions(self.program):
            variables = [var for block in blocks(function.body) for var in defined(block)]
            names: dict[Value, str] = {var: var.name for var in variables if var.name and var.keep}
            found.update(dict.fromkeys(variables, Formulas(function.body, names)))
        return found

    def _spelled(self, value: Value, as_index: bool = False) -> str:
        """How the program writes a value that has no node."""
        printer = self._printers.get(value) or Formulas(Block(), {})
        try:
            if as_index:
                return printer.index_formula(value)
            return printer.formula(value).at(ATOM if isinstance(value, Var) else 0)
        except TooInvolved:
            return getattr(value, "name", None) or "constant"

    def _operand(self, node: Node, k: int, numeric: bool) -> str:
        """An argument: the name or value of its node, or else what the program calls it."""
        value = node.step.op.args[k]
        given: Any = node.args[k] if node.args else None
        parents = {leaf: p for (j, leaf), p in zip(node.positions, node.parents) if j == k}
        if parents and node.args and not is_numeric(given):
            return self._listed(given, parents)
        if parents:
            return notation.summary(parents[0].value) if numeric else self.name(parents[0])
        fixed = value in self.program.body.params or isinstance(value, Const)
        if is_numeric(given) and not np.ndim(given) and (numeric or not fixed):
            return notation.summary(given)
        return self._spelled(value)

    def _listed(self, container: Any, parents: dict[int, Node]) -> str:
        parts = leaves(container)
        texts = [
            self.name(parents[k]) if k in parents else notation.summary(part)
            for k, (_, part) in enumerate(parts[:MAX_LISTED])
        ]
        return f"[{', '.join(texts)}{', …' * (len(parts) > MAX_LISTED)}]"

    def _slots(self, node: Node, numeric: bool = False) -> dict[Any, str]:
        """What goes into the formulas of a node's step: names, or else numbers."""
        step, op = node.step, node.step.op
        if isinstance(step, Choice):
            named = {} if numeric else {k: p for (k, _), p in zip(node.positions, node.parents)}
            values = {k: node.args[k] for k in (TAKEN, PASSED_OVER) if node.args[k] is not None}
            texts = [
                self.name(named[k]) if k in named else notation.number(values[k]) for k in values
            ]
        elif op.prim is None:
            texts = list(map(self.name, node.parents))
        elif isinstance(step, Write):
            old = self.name(node.parents[-1]) if OLD in node.positions else step.name
            target, index = node.args[:2]
            texts = [old, f"{target}[{_index(index)}]", self._operand(node, 2, numeric)]
        elif isinstance(step, Read):
            short = node.args and "⟨" not in _index(node.args[1])
            index = _index(node.args[1]) if short else self._spelled(op.args[1], True)
            texts = [self.name(node.parents[0]), index]
        else:
            texts = [self._operand(node, k, numeric) for k in range(len(op.args))]
        result = notation.summary(node.value) if numeric else self.name(node)
        return {**dict(enumerate(texts)), RESULT: result}

    # Formulas

    def definition(self, node: Node, numeric: bool = False) -> str:
        """The right side of a node's line in the three-address program; empty for an input."""
        return notation.printable(fill(node.step.definition(node), self.slots(node, numeric)).text)

    def _wording(self, node: Node, edge: int) -> Wording:
        return node.step.wording(node, edge)

    def partial(self, node: Node, edge: int) -> Code | None:
        formula = self.wording(node, edge).partial
        return formula and fill(formula, self.slots(node))

    def weight(self, node: Node, edge: int) -> Any:
        """The value of an edge's partial, or None if it has none."""
        return None if node.prototype is None else node.step.partial(node, edge)

    def pulled(self, node: Node, edge: int, derivative: str | None = None) -> Code:
        slots = self.slots(node) | {DERIVATIVE: derivative or self.d(node)}
        return fill(self.wording(node, edge).pull, slots)

    def increment(self, node: Node, edge: int) -> str:
        """The statement by which the reverse sweep adds along an edge."""
        parent = self.d(node.parents[edge])
        if isinstance(node.step, Read) and not _may_repeat(node.args[1]):
            return f"{parent}[{self.slots(node)[1]}] += {self.d(node)}"
        return f"{parent} += {self.pulled(node, edge).text}"

    def pushed(self, node: Node, edge: int, derivative: str | None = None) -> Code:
        slots = self.slots(node) | {DERIVATIVE: derivative or self.d(node.parents[edge])}
        return fill(self.wording(node, edge).push, slots)

    def label(self, node: Node, edge: int) -> Code:
        """An edge's partial. Where that is a linear map, what it does to a tangent `□`."""
        return self.partial(node, edge) or self.pushed(node, edge, "□")

    def ratio(self, node: Node, edge: int) -> str:
        return f"∂{self.name(node)}/∂{self.name(node.parents[edge])}"


def _trip_of(node: Node) -> Trip | None:
    return next((scope for scope in enclosing(node.scope) if isinstance(scope, Trip)), None)


def _may_repeat(index: Any) -> bool:
    """Whether `+=` at this index could miss an element that it names twice."""
    parts = index if isinstance(index, tuple) else (index,)
    return any(np.ndim(part) for part in parts)


def _index(index: Any) -> str:
    if isinstance(index, tuple):
        return ", ".join(map(_index, index))
    if isinstance(index, slice):
        start, stop, step = ("" if n is None else n for n in (index.start, index.stop, index.step))
        return f"{start}:{stop}" + f":{step}" * (step != "")
    if index is None or index is ...:
        return "None" if index is None else "..."
    return str(index) if np.ndim(index) == 0 else notation.summary(np.asarray(index))
