"""What the forward sweep must keep for the reverse sweep: the values that the partials read.

For `p2 = p1 * x` that is `p1`. The arguments are at hand anyway, so they are not counted.
"""

from __future__ import annotations

import re
from collections import Counter
from functools import cache
from typing import Any

import numpy as np

from s2s.ir.nodes import Const
from s2s.teach import notation
from s2s.teach.folding import Fold
from s2s.teach.formulas import RESULT, slot, slots_in
from s2s.teach.scenes import Item
from s2s.teach.steps import Node, Ruled, Step
from s2s.teach.view import View

MAX_STEPS = 200  # of a fold, whose formulas are read to count what it saves
# Of these a formula reads only the shape.
_SHAPE_ONLY = re.compile(rf"{slot('[0-9]+')}\.(shape|size|ndim)|(?<=^spread\()(.*), {slot('0')}\)$")


class Saved:
    def __init__(self, view: View) -> None:
        self.view, self.slots = view, cache(self._slots)

    def _slots(self, step: Step) -> list[Any]:
        """The arguments, and the result, that the formulas of a step's edges mention."""
        node = self.view.tape.first_nodes[step]
        if not isinstance(step, Ruled):
            return []
        edges = {position[0]: edge for edge, position in enumerate(node.positions)}
        formulas = [self.view.wording(node, edge).pull.text for edge in edges.values()]
        if any("_vjp(" in text or "∂" in text for text in formulas):
            read: set[Any] = set(range(len(step.op.args)))
        else:
            read = {key for text in formulas for key in slots_in(_SHAPE_ONLY.sub(r"\2", text))}
        params = self.view.program.body.params
        kept = [
            k
            for k, arg in enumerate(step.op.args)
            if k in read and arg not in params and not isinstance(arg, Const)
        ]
        return [*kept, *[RESULT] * (RESULT in read)]

    def entry(self, item: Item) -> dict[str, Any] | None:
        """What a node or a fold puts on the tape.

        Push style is done with it once the sweep has passed `index`, and pull style `pulled`.
        """
        if isinstance(item, Fold):
            start, stop = item.start.nodes, item.stop.nodes
            steps = Counter(self.view.tape.steps[start:stop]).most_common(MAX_STEPS)
            size = sum(len(self.slots(step)) * repeats for step, repeats in steps)
            text = f"{item.title}: {notation.count(size, 'value')}"
        else:
            start, stop = item.index, item.index + 1
            texts = [self.described(item, key) for key in self.slots(item.step)]
            size, text = len(texts), ", ".join(texts)
        if not size:
            return None
        pulled = int(self.view.tape.sources(start, stop).min(initial=start))
        return {"text": text, "size": size, "index": start, "pulled": pulled}

    def described(self, node: Node, key: Any) -> str:
        value = node.value if key == RESULT else node.args[key]
        name = self.view.slots(node)[key]
        if not isinstance(value, int | float | np.generic | np.ndarray):
            return name
        if name == notation.summary(value):
            name = getattr(node.step.op.args[key], "name", None) or name
        return " = ".join(dict.fromkeys([name, notation.argument(value)]))
