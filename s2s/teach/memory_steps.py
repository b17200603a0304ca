"""The steps that read and write the elements of arrays.

A place is an element's flat position in the array that owns the memory. Reading or writing a few
elements costs little however large the array, both to record and to sweep.
"""

from __future__ import annotations

from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np

from s2s.emit.expressions import Code
from s2s.helpers.adjoints import last_writes, scatter_add, spread, unbroadcast, zeros
from s2s.ir import syntax
from s2s.teach.formulas import slot
from s2s.teach.steps import D, Node, Step, Wording

# A write has an edge from the value that is written, and then one from the array's old contents.
SOURCE, OLD = (2, 0), (0, 0)


class Read(Step):
    """`array[index]`. The node's second argument is the index."""

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        return self.add_pulled(node, edge, adjoint, None)

    def add_pulled(self, node: Node, edge: int, adjoint: Any, total: Any) -> Any:
        total = zeros(node.parents[0].prototype) if total is None else total
        if type(node.args[1]) is int:
            total[node.args[1]] += adjoint
            return total
        return scatter_add(total, adjoint, node.args[1])

    def push(self, node: Node, edge: int, tangent: Any) -> Any:
        return np.asarray(tangent)[node.args[1]].copy()

    def wording(self, node: Node, edge: int) -> Wording:
        return Wording(Code(f"scatter({D}, at=[{slot(1)}])"), Code(f"{D}[{slot(1)}]"))

    def definition(self, node: Node) -> Code:
        return Code(f"{slot(0)}[{slot(1)}]")


class Reread(Step):
    """A view, seen again after a write to its base. The node's second argument is its places."""

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        return _scattered(adjoint, node.args[1], node.parents[0].prototype)

    def push(self, node: Node, edge: int, tangent: Any) -> Any:
        return tangent.flat[node.args[1]]

    def wording(self, node: Node, edge: int) -> Wording:
        return Wording(Code(f"scatter({D})"), Code(f"view({D})"))

    def definition(self, node: Node) -> Code:
        return Code(f"view({slot(0)})")


def _scattered(derivative: Any, places: Any, like: np.ndarray) -> np.ndarray:
    total = np.zeros(like.shape)
    np.add.at(total.reshape(-1), places, derivative)
    return total


class Change(NamedTuple):
    """The arguments of a write's node."""

    target: str  # the name of the array or view
    subscript: Any
    source: Any  # the value that was assigned or added
    places: Any
    contents: Any  # what is now at those places


class Version(Node):
    """An array just after a write. Its value is worked out only if it is needed."""

    __slots__ = ("base", "earlier", "known")

    def __init__(self, *fields: Any, base: np.ndarray, earlier: Version | None) -> None:
        super().__init__(*fields)
        self.base, self.earlier = base, earlier
        self.known = None if earlier else base.copy()

    @property
    def prototype(self) -> Any:
        return self.base

    @property
    def value(self) -> Any:
        later, version = [], self
        while version.known is None and version.earlier:
            later.append(version)
            version = version.earlier
        if later:
            self.known = np.array(version.known)
            for *_, places, contents in (version.args for version in reversed(later)):
                self.known.flat[places] = contents
        return self.known

    @value.setter
    def value(self, value: Any) -> None:
        self.known = value


class Write(Step):
    """Assigning or adding to some of an array. The node is a `Version`, with a `Change`."""

    def cleared(self, node: Node, derivative: np.ndarray) -> np.ndarray:
        """Zero the derivative of the old contents where they were overwritten, in place."""
        if self.op.function is syntax.write:
            derivative.flat[node.args[3]] = 0.0
        return derivative

    def without_overwritten(self, node: Node, derivative: Any) -> Any:
        """Zero the derivative of values that a repeated index overwrites, as in `a[[0, 0]] = v`."""
        places = node.args[3]
        if not places.ndim or self.op.function not in (syntax.write, syntax.write_add):
            return derivative
        return last_writes(spread(derivative, places), node.prototype.ravel("K"), places)

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        if node.positions[edge] == OLD:
            return self.cleared(node, np.array(adjoint))
        found = self.without_overwritten(node, adjoint.flat[node.args[3]])
        source = node.args[2]
        if isinstance(found, float) and isinstance(source, float):
            return found
        return unbroadcast(np.asarray(found), np.asarray(source))[()]

    def add_pulled(self, node: Node, edge: int, adjoint: Any, total: Any) -> Any:
        if node.positions[edge] == OLD and total is None and adjoint.ndim:
            return self.cleared(node, adjoint)
        return super().add_pulled(node, edge, adjoint, total)

    def push(self, node: Node, edge: int, tangent: Any) -> Any:
        return self.push_all(node, {edge: tangent}, node.parents)

    def push_all(self, node: Node, tangents: dict[int, Any], kept: Container[Node]) -> Any:
        given = {node.positions[edge]: tangent for edge, tangent in tangents.items()}
        if OLD in given:
            spare = isinstance(node.parents[-1], Version) and node.parents[-1] not in kept
            total = self.cleared(node, given[OLD] if spare else np.array(given[OLD], order="C"))
        else:
            total = np.zeros(node.prototype.shape)
        if SOURCE in given:
            np.add.at(
                total.reshape(-1), node.args[3], self.without_overwritten(node, given[SOURCE])
            )
        return total

    def wording(self, node: Node, edge: int) -> Wording:
        if node.positions[edge] == SOURCE:
            return Wording(Code(f"{D} at {slot(1)}", 0), Code(f"scatter({D}, at={slot(1)})"))
        same = Code(f"{D} without {slot(1)}", 0) if self.op.function is syntax.write else Code(D)
        return Wording(same, same)

    def definition(self, node: Node) -> Code:
        sign = "=" if self.op.function is syntax.write else "+="
        return Code(f"{slot(0)} with {slot(1)} {sign} {slot(2)}", 0)
