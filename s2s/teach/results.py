"""The total derivatives that the sweeps found, each beside a finite difference."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from s2s.teach import notation
from s2s.teach.lesson import Lesson
from s2s.teach.moments import seed_name
from s2s.teach.paths import first_path
from s2s.teach.steps import Node
from s2s.teach.sweeps import Sweep

MAX_OUTPUTS, MAX_INPUTS = 6, 12
DIGITS = 6
UNCHECKED = (
    "No finite differences: they would run the function again, "
    "and it may print, draw random numbers or change something."
)
DIFFERS = (
    "A finite difference can differ near a kink or a jump, where the function is very sensitive, "
    "and where stop_gradient or a rule of your own changes the derivative."
)


class Result(NamedTuple):
    name: str  # dz/dx
    value: Any
    check: str = ""  # what finite differences say
    agrees: bool = True

    @property
    def text(self) -> str:
        return f"{self.name} = {notation.described(self.value, DIGITS)}"


def conclusion(lesson: Lesson, walk: str) -> tuple[list[Result], list[str]]:
    """The values and their derivatives, and any remarks on them."""
    view, inputs, forward = lesson.view, lesson.tape.inputs, walk == "forward"
    found = [Result(view.name(node), node.value) for node in view.outputs[:MAX_OUTPUTS]]
    sweeps = lesson.forward if forward else lesson.reverse
    for sweep in sweeps:
        for node in (view.outputs if forward else inputs)[:MAX_INPUTS]:
            found.append((_tangent if forward else _adjoint)(lesson, sweep, node))
    notes = []
    left = sum(np.size(node.value) for node in (inputs if forward else view.outputs)) - len(sweeps)
    scalars = not any(np.ndim(node.value) for node in inputs)
    if left:
        notes.append(f"The whole derivative takes {notation.count(left, 'more sweep')}.")
    elif not forward and scalars and len(sweeps) == 1 < len(inputs) <= MAX_OUTPUTS:
        parts = [notation.summary(sweeps[0].of(node), DIGITS) for node in inputs]
        notes.append(f"gradient = ({', '.join(parts)})")
    notes += _zeros(lesson, lesson.reverse[0])
    if lesson.reruns is None or not all(result.agrees for result in found):
        notes.append(DIFFERS if lesson.reruns else UNCHECKED)
    return found, notes


def _adjoint(lesson: Lesson, sweep: Sweep, source: Node) -> Result:
    """The derivative of one entry of the result, by a whole input."""
    output, gradient = sweep.seed, np.asarray(sweep.of(source))
    name = f"d{seed_name(lesson.view, output)}/d{lesson.view.name(source)}"
    leaf, slopes = lesson.tape.outputs.index(output.node), lesson.reruns and lesson.reruns.slopes
    tried = {seed: found[leaf] for seed, found in (slopes or {}).items() if found}
    pairs = [
        (slope.value[output.element], slope.agrees(output.element, gradient[seed.element]))
        for seed, slope in tried.items()
        if seed.node is source
    ]
    return _checked(Result(name, gradient[()]), pairs)


def _tangent(lesson: Lesson, sweep: Sweep, output: Node) -> Result:
    """The derivative of a whole output, by one entry of an input."""
    tangent = np.asarray(sweep.of(output))
    result = Result(f"d{lesson.view.name(output)}/d{seed_name(lesson.view, sweep.seed)}", tangent)
    found = lesson.reruns and lesson.reruns.slope(sweep.seed)
    if not found or tangent.size > 10_000:
        return result
    slope = found[lesson.tape.outputs.index(output)]
    pairs = [(slope.value[k], slope.agrees(k, tangent[k])) for k in np.ndindex(tangent.shape)]
    return _checked(result, pairs)


def _checked(result: Result, pairs: list[tuple[Any, bool]]) -> Result:
    """Each pair is a finite difference, and whether it agrees."""
    if not pairs:
        return result
    agreeing, size = sum(agrees for _, agrees in pairs), np.size(result.value)
    if np.ndim(result.value):
        tried = "entries" if len(pairs) == size else "entries tried"
        text = f"finite differences agree in {agreeing} of {len(pairs)} {tried}"
    else:
        text = f"finite difference {notation.number(pairs[0][0], DIGITS)}"
    agrees = agreeing == len(pairs)
    return result._replace(check=f"{text} {'✓' if agrees else '✗'}", agrees=agrees)


def _zeros(lesson: Lesson, sweep: Sweep) -> Iterator[str]:
    """Why a derivative is zero."""
    view, output = lesson.view, seed_name(lesson.view, sweep.seed)
    for source in lesson.tape.inputs[:MAX_OUTPUTS]:
        if np.any(sweep.of(source)):
            continue
        start = f"d{output}/d{view.name(source)} is 0"
        if sweep.derivatives[source.index] is None:
            yield f"{start}: in this run no path leads from {view.name(source)} to {output}."
            continue
        for node, edge in reversed(first_path(lesson, source, sweep.seed.node)):
            weight = view.weight(node, edge)
            if weight is not None and not np.any(weight):
                line = f"{view.name(node)} = {view.definition(node)}"
                yield f"{start}: the gradient stops at {line}, where {view.ratio(node, edge)} = 0."
                break
