"""Folds and their scenes, and the generated lines that each step lights."""

import re
import sys

import numpy as np
import pytest
import teaching_models as models
from lessons import lesson_of

from s2s.teach import remarks
from s2s.teach.generated import Code
from s2s.teach.lesson import working
from s2s.teach.model import load
from s2s.teach.moments import Role
from s2s.teach.scopes import Trip, enclosing
from s2s.teach.story import chapters


def opened(lesson, walk, number, scene=None):
    """The moments of a chapter, with every fold open that can be."""
    chapter = chapters(lesson, walk, scene)[number]
    for moment in chapter.moments:
        if not (moment.fold and moment.fold.scenes):
            yield moment
        elif moment.role is Role.FOLD:
            for part in moment.fold.scenes[:: -1 if chapter.backwards else 1]:
                yield from opened(lesson, walk, number, part)


@pytest.fixture(scope="module")
def loop():
    return lesson_of(models.settle, 0.5, 0.4)


def test_an_open_loop_tells_each_trip_with_its_test_and_its_call(loop):
    moments = list(opened(loop, "push", 0))
    decisions = [moment for moment in moments if moment.decision]
    assert len(decisions) == 20
    for i, moment in enumerate(decisions):
        s = models.settle(0.5, 0.4, i)
        place = f"trip {i + 1} of 20, i = {i}"
        assert (moment.numbers, moment.outcome) == (f"{s:.4g} > 1", str(s > 1))
        assert remarks.place(moment.scope) == place
        after = moments[moments.index(moment) + 1]
        assert remarks.place(after.scope) == place + f" › in damp(s={s:.4g}, k=0.4)" * (s > 1)
        assert remarks.branch(loop.view, after.node) == f"s > 1.0 is {s > 1} ({s:.4g} > 1)"


FOLDED = [
    (models.nested, (0.7, 6, 7)),
    (models.nested, (0.7, 3, 30)),
    (models.nested, (0.7, 40, 40)),
    (models.recursive, (0.4, 40)),
    (models.interrupted, (1.3,)),
    (models.newton, (50.0,)),
]


@pytest.mark.parametrize(("f", "args"), FOLDED)
def test_folds_cut_no_trip_and_open_to_the_same_gradient(f, args):
    lesson = lesson_of(f, *args, wrt=0)
    nodes = lesson.tape.nodes

    def trips(index):
        return {scope for scope in enclosing(nodes[index].scope) if isinstance(scope, Trip)}

    assert lesson.whole.folds
    for fold in (fold for scene in lesson.scenes for fold in scene.folds):
        inside = set.intersection(*map(trips, range(fold.start.nodes, fold.stop.nodes)))
        around = set(enclosing(fold.loop.outer)) if fold.loop else inside
        for cut in {fold.start.nodes, fold.stop.nodes} - {0, len(nodes)}:
            assert trips(cut - 1) & trips(cut) <= around
    h = 1e-6 * args[0]
    slope = (f(args[0] + h, *args[1:]) - f(args[0] - h, *args[1:])) / (2 * h)
    with working():
        told = [moment.node for moment in opened(lesson, "push", 0) if moment.node]
        assert told == (nodes if len(nodes) < 400 else sorted(lesson.shown, key=lambda n: n.index))
        for walk in ("push", "pull"):
            last = [m for m in opened(lesson, walk, 1) if m.item is nodes[0]][-1]
            assert last.derivative == pytest.approx(slope, rel=1e-6)


def assignments(module, name, *args, **keywords):
    """Runs generated code. Gives each line that runs, with its target before and after."""
    lines, found, running = module.text.splitlines(), [], {}

    def watch(frame, event, _):
        if frame.f_code.co_name == name:
            if running:
                found.append((running["text"], running["old"], frame.f_locals.get(running["name"])))
            text = lines[frame.f_lineno - 1]
            target = re.match(r"\s*(\w*)", text)[1]
            running.update(text=text, name=target, old=frame.f_locals.get(target))
            return watch

    function, earlier = load(module)[name], sys.gettrace()
    sys.settrace(watch)
    try:
        function(*args, **keywords)
    finally:
        sys.settrace(earlier)
    return found


def does(moment, sweep, old, new):
    """Whether an assignment is what a moment says."""
    if moment.role is Role.VALUE:
        return np.allclose(new, moment.node.value)
    if moment.role is Role.PUSH:
        term = sweep.flows[moment.node][moment.edges[0][1]].term
        return np.allclose(new, term) or old is not None and np.allclose(new - old, term)
    return np.allclose(new, moment.derivative)


@pytest.mark.parametrize(
    ("f", "args", "walk"),
    [
        *((models.settle, (0.5, 0.4), walk) for walk in ("push", "forward")),
        *((models.lecture, (3.0, 5.0), walk) for walk in ("push", "pull", "forward")),
        (models.series, (0.3, 2.0, 9), "push"),
        (models.nested, (0.7, 5, 5), "push"),
        (models.three, (1.0, 2.0), "pull"),
    ],
)
def test_the_lit_line_computes_the_number_of_every_step(f, args, walk):
    lesson = lesson_of(f, *args)
    module, code = lesson.code[walk], Code(lesson.code[walk], pulls=walk == "pull")
    if walk == "forward":
        ran = assignments(module, f"{f.__name__}_jvp", *args, tangents=(1.0, 0.0))
    else:
        ran = assignments(module, f"{f.__name__}_value_and_grad", *args)
    remaining = iter(ran)  # so that the lines must also run in the order of the steps
    for number, chapter in enumerate(chapters(lesson, walk)[: 1 if walk == "forward" else 2]):
        for moment in opened(lesson, walk, number):
            rows = [code.lines[k].text for k in code.rows(moment, chapter.backwards)]
            assert not any("tape" in row for row in rows)
            if moment.decision:
                assert rows[-1].lstrip().startswith("if ")
                assert any(
                    text == rows[0] and new == moment.decision.taken for text, _, new in remaining
                )
            elif moment.node and not moment.node.parents and not chapter.backwards:
                assert moment.node.step.name in rows[0]
            else:
                lines = ran if walk == "pull" else remaining
                found = (
                    does(moment, chapter.sweep, *rest) for text, *rest in lines if text == rows[-1]
                )
                assert any(found), (moment.statement, rows)


def test_a_choice_lights_the_arm_that_was_taken():
    lesson = lesson_of(models.dead, -1.0, 2.0)
    code = Code(lesson.code["push"])
    rows = {
        moment.statement: [code.lines[k].text.strip() for k in code.rows(moment, chapter.backwards)]
        for chapter in chapters(lesson, "push")
        for moment in chapter.moments
    }
    assert rows["h = max(t1, 0)"][1:] == ["h = 0"]
    assert rows["dt1 += dh * 0"][1:] == ["dt1 = 0.0"]
