"""What a drawing of the graph says, and that drawing as DOT."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2s.teach import notation
from s2s.teach.folding import Fold
from s2s.teach.general_steps import Mean
from s2s.teach.glossary import explained
from s2s.teach.moments import seed_name
from s2s.teach.scenes import Item, Link, Scene, key_of
from s2s.teach.steps import Node
from s2s.teach.sweeps import Sweep
from s2s.teach.view import View
from s2s.version import MARK

MAX_TITLE, MAX_LABEL, MAX_ARRAY = 34, 26, 20


@dataclass
class Box:
    key: str
    role: str  # input, output, step or fold
    name: str
    definition: str = ""
    rows: dict[str, str] = field(default_factory=dict)  # the value and the derivative, or the size
    room: int = 0  # characters to leave for text that replaces a row's
    earlier: bool = False  # it was computed before the part of the run that is drawn

    @property
    def title(self) -> str:
        whole = f"{self.name} = {self.definition}" if self.definition else self.name
        return notation.shortened(whole, MAX_TITLE)


@dataclass
class Arrow:
    key: str
    source: str
    target: str
    label: list[str]  # the partial, and its value
    tooltip: str
    folded: bool


@dataclass
class Picture:
    name: str
    caption: str
    boxes: list[Box]
    arrows: list[Arrow]


def picture(view: View, scene: Scene, sweep: Sweep | None = None) -> Picture:
    """With a reverse sweep, the nodes carry values and adjoints."""
    caption = "An edge from u to v carries the one-step partial ∂v/∂u."
    if sweep:
        total = f"d{seed_name(view, sweep.seed)}/du"
        caption += f" A node carries its value, and the total derivative {view.prefix}u = {total}."
    boxes = [_box(view, item, sweep, earlier=True) for item in scene.earlier]
    boxes += [_box(view, item, sweep) for item in scene.items]
    arrows = [_arrow(view, link) for link in scene.links]
    meanings = explained(" ".join(arrow.tooltip for arrow in arrows))
    return Picture(view.program.name, " ".join([caption, *meanings]), boxes, arrows)


def _box(view: View, item: Item, sweep: Sweep | None, earlier: bool = False) -> Box:
    if isinstance(item, Fold):
        return Box(key_of(item), "fold", item.title, rows={"size": item.steps}, earlier=earlier)
    role = (
        "output"
        if item in view.outputs
        else "input"
        if item.index < len(view.tape.inputs)
        else "step"
    )
    definition = "" if earlier else view.definition(item)
    box = Box(key_of(item), role, view.name(item), definition, earlier=earlier)
    if sweep:
        value = _brief(item.value, with_shape=True)
        box.rows = {"value": value, "derivative": derivative_row(view, item, sweep.of(item))}
    return box


def _brief(x: Any, with_shape: bool = False) -> str:
    if not np.ndim(x):
        return notation.summary(x)
    text = notation.summary(x, 3)
    text = text if len(text) <= MAX_ARRAY else notation.extent(x, 2)
    return f"{notation.shape(x)} {text}" if with_shape else text


def derivative_row(view: View, node: Node, derivative: Any) -> str:
    return f"{view.d(node)} = {_brief(derivative)}"


def _arrow(view: View, link: Link) -> Arrow:
    ends = link.key, key_of(link.source), key_of(link.target)
    if link.node is None:
        text = notation.count(link.size, "edge")
        return Arrow(*ends, [text], text, True)
    formula = notation.printable(view.label(link.node, link.edge).text)
    label, weight = [notation.shortened(formula, MAX_LABEL)], view.weight(link.node, link.edge)
    if weight is not None and not np.ndim(weight) and notation.number(weight) != formula:
        label.append(f"= {notation.number(weight)}")
    if isinstance(step := link.node.step, Mean) and step.is_plain(link.node):
        label.append(" = ".join(dict.fromkeys(["1/N", f"1/{step.count(link.node)}"])))
    return Arrow(*ends, label, f"{view.ratio(link.node, link.edge)} = {formula}", False)


_FILLS = {"input": "#e3f0ff", "output": "#e4f6e9", "step": "#ffffff", "fold": "#f1f3f7"}


def _quoted(*lines: str) -> str:
    """A DOT string that Graphviz shows just as it is."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'


def dot(drawn: Picture) -> str:
    lines = [
        f"graph [rankdir=LR, fontname=Helvetica, fontsize=11, label={_quoted(drawn.caption)}]",
        'node [shape=box, style="rounded,filled", fontname=Courier, color="#8792a6"]',
        'edge [fontname=Courier, fontsize=12, color="#8792a6"]',
    ]
    for box in drawn.boxes:
        label = _quoted(box.title, *box.rows.values())
        lines.append(f'{box.key} [label={label}, fillcolor="{_FILLS[box.role]}"]')
    for arrow in drawn.arrows:
        texts = f"label={_quoted(*arrow.label)}, tooltip={_quoted(arrow.tooltip)}"
        lines.append(f"{arrow.source} -> {arrow.target} [{texts}{', style=dashed' * arrow.folded}]")
    body = "".join(f"  {line};\n" for line in lines)
    return f"// {MARK}\ndigraph {_quoted(drawn.name)} {{\n{body}}}\n"
