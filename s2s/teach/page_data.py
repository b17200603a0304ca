"""All that the page shows of one lesson, as plain data. The page computes no derivative itself."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np

from s2s.errors import CompileError
from s2s.teach import notation, remarks
from s2s.teach.arrays import Arrays
from s2s.teach.cost import advice, costs
from s2s.teach.entries import working_of
from s2s.teach.folding import Fold
from s2s.teach.generated import Code
from s2s.teach.lesson import WALKS, Lesson
from s2s.teach.listings import Listing
from s2s.teach.matrices import matrices, partial_products
from s2s.teach.moments import Moment
from s2s.teach.paths import Path, paths
from s2s.teach.picture import derivative_row, picture
from s2s.teach.results import conclusion
from s2s.teach.saved import Saved
from s2s.teach.scenes import Scene, key_of
from s2s.teach.steps import Node
from s2s.teach.story import Chapter, chapters, legend
from s2s.teach.svg import svg
from s2s.teach.text import heading

MAX_NODES_FOR_ALL_WALKS = 20_000  # a longer run is swept only in the mode that was asked for
MAX_SUM = 24  # characters of a sum that is written out in a box
PUSH_FOR_PULL = (
    "Code for loops, recursion, writes and containers can only push. "
    "The lit lines add up the terms of this step."
)

Data = dict[str, Any]


def page_data(lesson: Lesson, first: str) -> Data:
    """`first` is the walk that was asked for."""
    return _PageData(lesson, first).data()


def _without_blanks(data: Data) -> Data:
    return {key: value for key, value in data.items() if value not in (None, "", [], False)}


class _PageData:
    def __init__(self, lesson: Lesson, first: str) -> None:
        self.lesson, self.view = lesson, lesson.view
        self.walks = [walk for walk in WALKS if walk in ("push", "pull", first) or self.is_cheap()]
        tape, primal = lesson.tape, lesson.model.primal
        tests = dict.fromkeys(decision.test for decision in tape.decisions)
        spans = [primal.span, *(step.span for step in tape.first_nodes), *(t.span for t in tests)]
        self.listing = Listing(filter(None, [*spans, *(loop.span for loop in tape.loops[:100])]))
        self.arrays, self.saved = Arrays(), Saved(lesson.view)
        self.room: dict[str, int] = defaultdict(int)  # that each box needs for its derivative

    def is_cheap(self) -> bool:
        """Whether forward mode can be had too."""
        short = len(self.lesson.tape.nodes) <= MAX_NODES_FOR_ALL_WALKS
        return short and not isinstance(self.lesson.code["forward"], CompileError)

    def data(self) -> Data:
        lesson = self.lesson
        walks = {walk: self.walk(walk) for walk in self.walks}
        return {
            "title": heading(lesson),
            "source": [(row.number, row.text) for row in self.listing.rows],
            "walks": walks,
            "scenes": {scene.key: self.scene(scene) for scene in lesson.scenes},
            "folds": {f.key: _fold(scene, f) for scene in lesson.scenes for f in scene.folds},
            "paths": self.paths(),
            "cost": self.cost(),
            "matrices": self.matrices(),
            "arrays": self.arrays.held,
            "omitted": self.omitted(),
        }

    def scene(self, scene: Scene) -> Data:
        drawn = picture(self.view, scene, self.lesson.reverse[0])
        for box in drawn.boxes:
            box.room = self.room[box.key]
            if box.role == "fold" and not box.earlier:
                box.rows["action"] = "click to open"
        title = scene.part.title if scene.part else "Whole graph"
        return {"title": title, "svg": svg(drawn, standalone=False) if drawn.boxes else ""}

    def omitted(self) -> list[str]:
        lesson, found = self.lesson, []
        closed = [f for scene in lesson.scenes for f in scene.folds if not f.scenes]
        if closed:
            largest = max(closed, key=lambda fold: fold.size)
            steps = notation.count(sum(fold.size for fold in closed), "step")
            where = largest.title + " and others" * (len(closed) > 1)
            found.append(f"the detail of {where} ({steps}, which every total includes)")
        if "forward" not in self.walks:
            found.append("forward mode (ask for it with --mode forward)")
        if self.arrays.sampled:
            found.append(f"some entries of {notation.count(self.arrays.sampled, 'large array')}")
        return found

    # The steps

    def walk(self, walk: str) -> Data:
        lesson = self.lesson
        module, note = lesson.code[walk], ""
        if walk == "pull" and isinstance(module, CompileError):
            module, note = lesson.code["push"], PUSH_FOR_PULL
        if isinstance(module, CompileError):
            code, note = None, str(module)
        else:
            code = Code(module, pulls=walk == "pull" and not note)
        told = {scene.key: chapters(lesson, walk, scene) for scene in lesson.scenes}
        results, notes = conclusion(lesson, walk)
        return {
            "title": WALKS[walk],
            "code": [line.text for line in code.lines] if code else [],
            "note": note,
            "chapters": [
                {
                    "title": chapter.title,
                    "legend": legend(lesson, walk, chapter.sweep),
                    "backwards": chapter.backwards,
                    "steps": {key: self.steps(walk, each[k], code) for key, each in told.items()},
                }
                for k, chapter in enumerate(told["all"])
            ],
            "results": [
                {"text": result.text, "check": result.check, "name": result.name}
                | ({"array": self.arrays.add(result.value)} if np.ndim(result.value) else {})
                for result in results
            ],
            "remarks": notes,
        }

    def steps(self, walk: str, chapter: Chapter, code: Code | None) -> list[Data]:
        return [_without_blanks(self.step(walk, chapter, m, code)) for m in chapter.moments]

    def step(self, walk: str, chapter: Chapter, moment: Moment, code: Code | None) -> Data:
        item, node, decision = moment.item, moment.node, moment.decision
        saves = walk != "forward" and not chapter.backwards and item is not None
        undone = node or moment.fold
        cursor = undone.index if isinstance(undone, Node) else undone and undone.start.nodes
        return {
            "role": moment.role.name.lower(),
            "texts": [moment.statement, moment.numbers, moment.outcome],
            "remark": moment.remark,
            "place": remarks.place(moment.scope),
            "branch": node and remarks.branch(self.view, node),
            "item": item and key_of(item),
            "links": [link.key for link in moment.links if link.key],
            "fold": moment.fold and moment.fold.key,
            "derivative": self.derivative(moment),
            "source": self.listing.marked(decision and decision.only_comparison or moment.span),
            "code": code.rows(moment, chapter.backwards) if code else [],
            "working": working_of(self.view, chapter.sweep, moment, self.arrays),
            "saves": self.saved.entry(item) if saves and item else None,
            "undoes": [cursor] if chapter.backwards and undone else None,
        }

    def derivative(self, moment: Moment) -> str:
        """What a box says of its derivative after a moment: the sum so far, if that is short."""
        node = moment.item
        if not isinstance(node, Node) or moment.derivative is None:
            return ""
        text = f"{self.view.d(node)} = {moment.sum} = {notation.summary(moment.derivative)}"
        if not moment.sum or len(text) > MAX_SUM:
            text = derivative_row(self.view, node, moment.derivative)
        self.room[key_of(node)] = max(self.room[key_of(node)], len(text))
        return text

    # The other views

    def paths(self) -> list[Data]:
        return [
            {
                "title": group.title,
                "omitted": group.omitted,
                "total": group.total,
                "listed": [
                    {"texts": [p.route, p.factors, f"= {p.value}"], "links": self.links(p.edges)}
                    for p in group.listed
                ],
            }
            for group in paths(self.lesson)
        ]

    def links(self, path: Path) -> list[str]:
        """The drawn edges that a path follows."""
        scene, edges = self.lesson.whole, set(path)
        ends = {(scene.owner(node.parents[e].index), scene.owner(node.index)) for node, e in path}
        return [
            link.key
            for link in scene.links
            if (
                (link.node, link.edge) in edges if link.node else (link.source, link.target) in ends
            )
        ]

    def cost(self) -> Data:
        both = costs(self.lesson)
        modes = [
            {
                "mode": cost.mode,
                "size": cost.multiplications,
                "text": notation.count(cost.multiplications, "multiplication"),
                "detail": cost.detail,
                "paid": cost.paid,
            }
            for cost in both
        ]
        return {"modes": modes, "advice": advice(self.lesson, *both)}

    def matrices(self) -> Data:
        factors, product = matrices(self.lesson)
        modes = ["reverse", *["forward"] * ("forward" in self.walks)]
        return {
            "factors": list(map(asdict, factors)),
            "product": asdict(product),
            **{m: list(map(asdict, partial_products(self.lesson, m))) for m in modes},
        }


def _fold(scene: Scene, fold: Fold) -> Data:
    parts = [part.key for part in fold.scenes]
    return {"title": fold.title, "scene": scene.key, "parts": parts, "first": fold.numbers[0]}
