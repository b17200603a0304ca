"""The steps that read and write the elements of arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2s.emit.expressions import Code
from s2s.ir import syntax
from s2s.teach.formulas import slot
from s2s.teach.steps import D, Node, Step, Wording
from s2s.templates.adjoints import last_writes, scatter_add, spread, unbroadcast, zeros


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


class Write(Step):
    """The new contents of an array, after some of it is assigned or added to.

    The arguments are the old contents, the text of what was written to, the value, and the flat
    places that it went to.
    """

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
