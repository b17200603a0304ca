"""The graph that is shown: a tape's nodes with names and formulas, and folds where it is long."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from s2s.emit.expressions import ATOM, Code
from s2s.helpers.shadows import is_numeric
from s2s.ir.nodes import Block, Const, Function, Value, Var, blocks, defined, functions
from s2s.teach import notation
from s2s.teach.folding import Fold, folds
from s2s.teach.formulas import DERIVATIVE, RESULT, Formulas, TooInvolved, fill
from s2s.teach.memory_steps import OLD, Read, Write
from s2s.teach.steps import Elementwise, Node, Wording
from s2s.teach.tape import Tape
from s2s.teach.trees import leaves

Item = Node | Fold
MAX_LISTED = 6  # items of a container


@dataclass(eq=False)
class Link:
    """An edge as it is drawn. One with no `node` stands for `size` edges of a fold."""

    key: str
    source: Item
    target: Item
    node: Node | None = None
    edge: int = 0
    size: int = 1


def key_of(item: Item) -> str:
    return f"n{item.index}" if isinstance(item, Node) else f"f{item.start}"


class View:
    def __init__(self, tape: Tape, program: Function) -> None:
        self.tape, self.program = tape, program
        self.owner: list[Item] = list(tape.nodes)  # for each node, itself or the fold it is in
        for fold in folds(tape):
            self.owner[fold.start : fold.stop] = [fold] * (fold.stop - fold.start)
        self.items = list(dict.fromkeys(self.owner))
        self.nodes = [item for item in self.items if isinstance(item, Node)]
        self.outputs = list(dict.fromkeys(filter(None, tape.outputs)))
        self.versions = self._versions()
        self.links = [link for item in self.items for link in self._links_into(item)]
        self.wording, self.slots = cache(self._wording), cache(self._slots)

    def _versions(self) -> list[int]:
        """Number the nodes that share a name 1, 2 and so on. Inputs and unique names get 0."""
        names = [node.step.name for node in self.tape.nodes]
        totals, seen = Counter(names), Counter[str]()
        found = [0] * len(self.tape.inputs)
        for name in names[len(found) :]:
            seen[name] += 1
            found.append(seen[name] if totals[name] > 1 else 0)
        return found

    def _links_into(self, item: Item) -> list[Link]:
        nodes = [item] if isinstance(item, Node) else self.tape.nodes[item.start : item.stop]
        sources = [self.owner[parent.index] for node in nodes for parent in node.parents]
        sizes = Counter(sources)
        bundled = [
            s for s in sizes if isinstance(item, Fold) or isinstance(s, Fold) and sizes[s] > 2
        ]
        found = [
            Link(f"{key_of(source)}-{key_of(item)}", source, item, size=sizes[source])
            for source in bundled
            if source is not item
        ]
        if isinstance(item, Node):
            single = [
                (edge, source) for edge, source in enumerate(sources) if source not in bundled
            ]
            found += [Link(f"e{item.index}-{e}", source, item, item, e) for e, source in single]
        return found

    def into(self, item: Item) -> list[Link]:
        return [link for link in self.links if link.target is item]

    def out_of(self, item: Item) -> list[Link]:
        """In the order in which the reverse sweep comes to them."""
        return [
            link for target in self.items[::-1] for link in self.into(target) if link.source is item
        ]

    # Names

    def name(self, node: Node) -> str:
        version, stem = self.versions[node.index], notation.printable(node.step.name)
        return stem + notation.subscript(version) if version else stem

    @cached_property
    def prefix(self) -> str:
        """`d`, as in `dx`, unless that would make the name of another node."""
        names = {node.step.name for node in self.nodes}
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
        if op.prim is None:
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
        return notation.printable(fill(node.step.definition(), self.slots(node, numeric)).text)

    def _wording(self, node: Node, edge: int) -> Wording:
        return node.step.wording(node, edge)

    def partial(self, node: Node, edge: int) -> Code | None:
        formula = self.wording(node, edge).partial
        return formula and fill(formula, self.slots(node))

    def weight(self, node: Node, edge: int) -> Any:
        """The value of an edge's partial, or None if it has none."""
        if isinstance(node.step, Elementwise) and node.value is not None:
            return node.step.partial(node, edge)
        return None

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
