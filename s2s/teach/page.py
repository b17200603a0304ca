"""A lesson as one HTML page that needs nothing else. `templates/page.js` steps through it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from html import escape
from string import Template
from typing import Any

from s2s.errors import CompileError
from s2s.teach import notation
from s2s.teach.cost import advice, costs
from s2s.teach.lesson import WALKS, Lesson
from s2s.teach.listings import Matcher, Row, generated_lines, source_rows
from s2s.teach.matrices import matrices
from s2s.teach.paths import Path, paths
from s2s.teach.picture import derivative_row, picture
from s2s.teach.steps import Node
from s2s.teach.story import Chapter, Moment, chapters, conclusion
from s2s.teach.svg import svg
from s2s.teach.text import heading, legend
from s2s.teach.view import View, key_of
from s2s.templates import template
from s2s.version import MARK

MAX_NODES_FOR_ALL_WALKS = 20_000  # a longer run is swept only in the mode that was asked for


def page(lesson: Lesson, first: str) -> str:
    """`first` is the walk that the page opens with."""
    told = {walk: chapters(lesson, walk) for walk in WALKS if _is_offered(lesson, walk, first)}
    moments = [moment for chapter in told["push"] for moment in chapter.moments]
    source = source_rows(filter(None, [lesson.model.primal.span, *(m.span for m in moments)]))
    walks = {walk: _walk(lesson, walk, story, source) for walk, story in told.items()}
    drawn = picture(lesson.view, lesson.reverse[0])
    steps = [step for walk in walks.values() for step in walk["steps"]]
    for box in drawn.boxes:
        box.room = max((len(s["derivative"]) for s in steps if s["item"] == box.key), default=0)
    data = {"first": first, "walks": walks, "source": [row[1:] for row in source]} | _views(lesson)
    return Template(template("page.html")).substitute(
        mark=MARK,
        title=escape(heading(lesson)),
        style=template("page_graph.css") + template("page.css"),
        graph=svg(drawn, standalone=False),
        data=json.dumps(data).replace("<", "\\u003c"),
        script=template("page.js"),
    )


def _is_offered(lesson: Lesson, walk: str, first: str) -> bool:
    if walk != "forward" or walk == first:
        return True
    possible = not isinstance(lesson.code[walk], CompileError)
    return possible and len(lesson.tape.nodes) <= MAX_NODES_FOR_ALL_WALKS


def _walk(lesson: Lesson, walk: str, story: list[Chapter], source: list[Row]) -> dict[str, Any]:
    module = lesson.code[walk]
    lines = [] if isinstance(module, CompileError) else generated_lines(module)
    return {
        "title": WALKS[walk],
        "legend": legend(lesson, walk),
        "code": [line.text for line in lines],
        "refusal": str(module) if isinstance(module, CompileError) else "",
        "steps": list(_steps(lesson.view, story, source, Matcher(lines))),
        "conclusion": conclusion(lesson, walk),
    }


def _steps(
    view: View, story: list[Chapter], source: list[Row], code: Matcher
) -> Iterator[dict[str, Any]]:
    rows = {row[:2]: k for k, row in enumerate(source)}
    for chapter in story:
        for moment in chapter.moments:
            yield {
                "chapter": chapter.title,
                "derived": moment.derived,
                "texts": [moment.statement, moment.numbers, moment.outcome],
                "remark": moment.remark,
                "item": moment.item and key_of(moment.item),
                "links": [link.key for link in moment.links],
                "value": moment.value,
                "derivative": _derivative(view, moment),
                "source": rows.get(moment.span[:2]) if moment.span else None,
                "code": code.rows(moment),
            }


def _derivative(view: View, moment: Moment) -> str:
    """What a node's box says of its derivative after a moment: the sum so far, if that is short."""
    if not isinstance(moment.item, Node) or moment.derivative is None:
        return ""
    summed = f"{view.d(moment.item)} = {moment.sum} = {notation.summary(moment.derivative)}"
    fits = moment.sum and len(summed) <= 20
    return summed if fits else derivative_row(view, moment.item, moment.derivative)


def _views(lesson: Lesson) -> dict[str, Any]:
    view = lesson.view
    both, (factors, product) = costs(view), matrices(lesson)
    groups = [
        {
            "title": group.title,
            "closing": [text for text in (group.omitted, group.total) if text],
            "listed": [
                {"texts": [p.route, p.factors, f"= {p.value}"], "links": _links(view, p.edges)}
                for p in group.listed
            ],
        }
        for group in paths(lesson)
    ]
    modes = [
        {
            "mode": cost.mode,
            "size": cost.multiplications,
            "text": notation.count(cost.multiplications, "multiplication"),
            "detail": cost.detail,
        }
        for cost in both
    ]
    return {
        "paths": groups,
        "cost": {"modes": modes, "advice": advice(view, *both)},
        "matrices": [asdict(matrix) for matrix in (product, *reversed(factors))],
    }


def _links(view: View, path: Path) -> list[str]:
    """The drawn edges that a path follows."""
    edges = set(path)
    ends = {(view.owner[node.parents[e].index], view.owner[node.index]) for node, e in path}
    return [
        link.key
        for link in view.links
        if ((link.node, link.edge) in edges if link.node else (link.source, link.target) in ends)
    ]
