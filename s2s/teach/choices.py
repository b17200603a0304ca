"""The step for a number that a branch picks, as in `max(a, 0)` or `0 if x < 0 else x`.

The edge from the value that is taken has the partial 1. An edge from a value that is passed over,
or that was only compared, has the partial 0, so the graph shows where the gradient stops.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from s2s.emit.expressions import PRODUCT, Code
from s2s.teach.formulas import slot
from s2s.teach.scopes import Test
from s2s.teach.steps import D, Node, Step, Wording, product

# The first arguments of a choice's node. The values that were only compared follow.
TAKEN, PASSED_OVER, DECISION = 0, 1, 2


@dataclass(eq=False, kw_only=True)
class Choice(Step):
    test: Test
    arms: list[bool] = field(default_factory=list)  # for each arm: whether taking it makes a node
    offered: list[bool] = field(default_factory=list)  # and whether its value exists beforehand

    def partial(self, node: Node, edge: int) -> float:
        return float(node.positions[edge][0] == TAKEN)

    def pull(self, node: Node, edge: int, adjoint: Any) -> Any:
        return product(adjoint, self.partial(node, edge))

    push = pull  # type: ignore[assignment]

    def wording(self, node: Node, edge: int) -> Wording:
        partial = f"{self.partial(node, edge):.0f}"
        scaled = Code(f"{D} * {partial}", PRODUCT)
        return Wording(scaled, scaled, Code(partial))

    def definition(self, node: Node) -> Code:
        if self.test.kind not in ("max", "min") or node.args[PASSED_OVER] is None:
            return Code(slot(TAKEN))
        # The test asks whether the second argument beats the first.
        order = (PASSED_OVER, TAKEN) if node.args[DECISION].taken else (TAKEN, PASSED_OVER)
        return Code(f"{self.test.kind}({', '.join(map(slot, order))})")
