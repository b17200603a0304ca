"""Draws a picture as SVG. Graphviz places boxes of given sizes, and never sees the user's text."""

from __future__ import annotations

import math
import textwrap
import unicodedata
from html import escape
from typing import Any

from s2s.errors import CompileError
from s2s.teach.picture import Arrow, Box, Picture
from s2s.templates import template
from s2s.version import MARK

# In pixels, to suit the monospace fonts of `page_graph.css`.
CHARACTER, SMALL_CHARACTER, ROW, LABEL_ROW, PADDING, MARGIN = 8.5, 7.9, 19, 16, 10, 14
POINTS = 72  # to an inch

Point = tuple[float, float]


class NoLayout(CompileError):
    """The library that lays graphs out is not installed."""


def _columns(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(c) in "WF" for c in text)


def _size(box: Box) -> Point:
    columns = max(box.room, *map(_columns, [box.title, *box.rows.values()]), 2)
    return columns * CHARACTER + 2 * PADDING, (len(box.rows) + 1) * ROW + PADDING + 2


def _label_size(arrow: Arrow) -> Point:
    width = max(map(_columns, arrow.label)) * SMALL_CHARACTER
    return width + PADDING + 2, len(arrow.label) * LABEL_ROW + 6


def _layout(drawn: Picture) -> Any:
    try:
        import pygraphviz
    except ImportError:
        raise NoLayout(
            "drawing a graph needs pygraphviz, which is not installed.\n"
            "Install it with `pip install pygraphviz`, which is what the extra `graph` holds."
        ) from None
    graph = pygraphviz.AGraph(directed=True, rankdir="LR", ranksep=0.25, nodesep=0.25)
    graph.node_attr.update(shape="box", fixedsize=True, label="")
    sizes = {box.key: _size(box) for box in drawn.boxes}
    sizes |= {arrow.key: _label_size(arrow) for arrow in drawn.arrows}
    for key, (width, height) in sizes.items():
        graph.add_node(key, width=width / POINTS, height=height / POINTS)
    graph.add_subgraph(
        [box.key for box in drawn.boxes if box.role == "input" or box.earlier], rank="same"
    )
    for arrow in drawn.arrows:  # a label is a node, so that it sits on its edge and on no other
        graph.add_edge(arrow.source, arrow.key, arrowhead="none", headport="w")
        graph.add_edge(arrow.key, arrow.target, arrowsize=0.8, tailport="e")
    graph.layout("dot")
    return graph


def _point(text: str) -> Point:
    """A position from Graphviz, whose y axis points up."""
    x, y = map(float, text.split(",")[-2:])
    return x, -y


def _text(x: float, y: float, kind: str, markup: str) -> str:
    return f'<text class="{kind}" x="{x:.1f}" y="{y:.1f}">{markup}</text>'


def _rectangle(centre: Point, size: Point) -> str:
    (x, y), (width, height) = centre, size
    corner = f'x="{x - width / 2:.1f}" y="{y - height / 2:.1f}"'
    return f'<rect {corner} width="{width:.1f}" height="{height}" rx="8"/>'


def _draw_box(box: Box, graph: Any) -> str:
    x, y = centre = _point(graph.get_node(box.key).attr["pos"])
    top = y - _size(box)[1] / 2
    name, rest = box.title[: len(box.name)], box.title[len(box.name) :]
    rows = {"title": f'<tspan class="name">{escape(name)}</tspan>{escape(rest)}'}
    rows |= {kind: escape(text) for kind, text in box.rows.items()}
    texts = [_text(x, top + ROW * k + 1, *row) for k, row in enumerate(rows.items(), 1)]
    tooltip = escape(" = ".join(filter(None, [box.name, box.definition])))
    kind = box.role + " earlier" * box.earlier
    return (
        f'<g id="{box.key}" class="node {kind}"><title>{tooltip}</title>'
        f"{_rectangle(centre, _size(box))}{''.join(texts)}</g>"
    )


def _joined(points: list[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}".replace(".0", "") for x, y in points)


def _head(base: Point, tip: Point) -> str:
    angle = math.atan2(tip[1] - base[1], tip[0] - base[0])
    dx, dy = 3.8 * math.sin(angle), -3.8 * math.cos(angle)
    return _joined([tip, (base[0] + dx, base[1] + dy), (base[0] - dx, base[1] - dy)])


def _tail(start: Point, onward: list[Point]) -> str:
    """An arrowhead at the start of an edge, which the page shows in the reverse sweep."""
    x, y = next((point for point in onward if math.dist(point, start) > 4), onward[-1])
    scale = 8 / (math.dist((x, y), start) or 1)
    base = start[0] + (x - start[0]) * scale, start[1] + (y - start[1]) * scale
    return f'<polygon class="tail" points="{_head(base, start)}"/>'


def _draw_arrow(arrow: Arrow, graph: Any, both_ways: bool) -> str:
    start, *inward = map(_point, graph.get_edge(arrow.source, arrow.key).attr["pos"].split())
    tip, resume, *onward = map(_point, graph.get_edge(arrow.key, arrow.target).attr["pos"].split())
    path = f"M{_joined([start])} C{_joined(inward)} L{_joined([resume])} C{_joined(onward)}"
    x, y = centre = _point(graph.get_node(arrow.key).attr["pos"])
    top = y - len(arrow.label) * LABEL_ROW / 2 - 3
    rows = enumerate(zip(("partial", "weight"), arrow.label), 1)
    texts = [_text(x, top + LABEL_ROW * k, kind, escape(text)) for k, (kind, text) in rows]
    ends, tail = "", ""
    if both_ways:
        ends, tail = f' data-ends="{arrow.source} {arrow.target}"', _tail(start, inward)
        path += f" L{_joined([tip])}"
    return (
        f'<g id="{arrow.key}" class="edge{" folded" * arrow.folded}"{ends}>'
        f"<title>{escape(arrow.tooltip)}</title>"
        f'<path d="{path}"/><polygon class="head" points="{_head(onward[-1], tip)}"/>{tail}'
        f"{_rectangle(centre, _label_size(arrow))}{''.join(texts)}</g>"
    )


def svg(drawn: Picture, standalone: bool = True) -> str:
    """A file of its own has a style sheet, a background and the caption."""
    graph = _layout(drawn)
    width, top = _point(graph.graph_attr["bb"])
    parts = [_draw_arrow(arrow, graph, not standalone) for arrow in drawn.arrows]
    parts += [_draw_box(box, graph) for box in drawn.boxes]
    caption = textwrap.wrap(drawn.caption, max(int(width / 6.6), 40)) if standalone else []
    for k, line in enumerate(caption, 1):
        parts.append(_text(0, PADDING + 17 * k, "caption", escape(line)))
    width = max(width, 280 * standalone) + 2 * MARGIN
    height = -top + 2 * MARGIN + (PADDING + 17 * len(caption)) * standalone
    corner = f'x="{-MARGIN}" y="{top - MARGIN:.0f}"'
    size = f'width="{width:.0f}" height="{height:.0f}"'
    if standalone:
        style = f"<style>\n{template('page_graph.css')}</style>"
        parts[:0] = [f"<!-- {MARK} -->", style, f'<rect class="paper" {corner} {size} rx="10"/>']
    namespace = 'xmlns="http://www.w3.org/2000/svg" ' * standalone
    return (
        f'<svg {namespace}class="graph" role="img" aria-label="The graph of {escape(drawn.name)}" '
        f'{size} viewBox="{-MARGIN} {top - MARGIN:.0f} {width:.0f} {height:.0f}">\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )
