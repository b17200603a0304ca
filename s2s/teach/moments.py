"""One line of an explanation, and the phrases that several kinds of line share."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np

from s2s.errors import Span
from s2s.teach import notation
from s2s.teach.folding import Fold
from s2s.teach.notation import factor, summary
from s2s.teach.scenes import Item, Link, Scene
from s2s.teach.scopes import Decision, Scope
from s2s.teach.steps import Node
from s2s.teach.sweeps import Seed
from s2s.teach.view import View

MAX_TERMS = 6


class Role(Enum):
    VALUE = auto()  # a = sin(x)
    DECISION = auto()  # if a > 0
    FOLD = auto()  # … trips 3 to 19 …
    SEED = auto()  # dz = 1
    PUSH = auto()  # dx += da * cos(x)
    PULL = auto()  # dx = dz * 1 + da * cos(x)
    TANGENT = auto()  # da = dx * cos(x)


@dataclass
class Moment:
    """What is said, and what the page highlights while it says so."""

    role: Role
    statement: str  # dx += da * cos(x)
    numbers: str = ""  # 0.5 * 0.54 = 0.27
    outcome: str = ""  # dx = 1 + 0.27 = 1.27
    remark: str = ""
    span: Span | None = None
    item: Item | None = None  # the box that gets its value or its derivative
    links: list[Link] = field(default_factory=list)
    node: Node | None = None  # whose operation is being run or undone
    decision: Decision | None = None
    fold: Fold | None = None  # the moment stands in for this fold, while that is closed
    derivative: Any = None  # the item's derivative from now on
    sum: str = ""  # that derivative, as the sum of its terms so far

    @property
    def scope(self) -> Scope:
        """The trip or call that it is in."""
        if here := self.node or self.decision:
            return here.scope
        return self.fold.loop.outer if self.fold and self.fold.loop else None

    @property
    def edges(self) -> list[tuple[Node, int]]:
        return [(link.node, link.edge) for link in self.links if link.node]


def seed_name(view: View, seed: Seed) -> str:
    return view.name(seed.node) + f"[{', '.join(map(str, seed.element))}]" * bool(seed.element)


def folded(scene: Scene, fold: Fold) -> Moment:
    statement = f"… {fold.title}, {fold.steps} …"
    return Moment(
        Role.FOLD, statement, span=fold.span, item=fold, links=scene.into(fold), fold=fold
    )


def bundle(link: Link) -> str:
    return f"(sum over {notation.count(link.size, 'folded edge')})"


def product(view: View, link: Link, derivative: Any, term: Any) -> str:
    """The numbers of one product, or just its value where there are arrays."""
    assert link.node is not None
    weight = view.weight(link.node, link.edge)
    if weight is None or np.ndim(derivative) or np.ndim(weight) or np.ndim(term):
        return summary(term)
    return f"{summary(derivative)} * {factor(weight)}"


def added(terms: list[Any]) -> str:
    """A sum, of which only the ends are written if it is long."""
    texts = [summary(terms[0]), *map(factor, terms[1:])]
    return " + ".join(texts if len(texts) <= MAX_TERMS else [*texts[:2], "…", *texts[-2:]])


def equals(*texts: str) -> str:
    return " = ".join(dict.fromkeys(filter(None, texts)))
