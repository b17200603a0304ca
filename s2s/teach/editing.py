"""Changes the point of a lesson: to numbers that were typed in, or by gradient descent."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np

from s2s.errors import UsageError
from s2s.teach import notation
from s2s.teach.lesson import Lesson
from s2s.teach.reruns import Endless, limited
from s2s.teach.trees import filled, leaves

MAX_FIELDS = 64  # entries of an array that is offered for editing
MAX_COUNT = 1_000_000  # of an integer, which may well be a number of trips
MAX_STEPS = 1_000
MAX_WORK = 20_000_000  # nodes in all the steps of one descent
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")

Point = dict[str, Any]


def number(given: Any, name: str) -> float:
    """A finite number, from JSON or from a field's text. Nothing is ever evaluated."""
    text = str(given).strip().replace("−", "-") if type(given) in (int, float, str) else ""
    if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        shown = notation.shortened(notation.printable(str(given)), 30)
        raise UsageError(f"{name} must be a finite number, such as 0.5 or -2e-3, and not “{shown}”")
    return float(text)


def whole(given: Any, name: str, largest: int) -> int:
    value = number(given, name)
    if not (value.is_integer() and 1 <= value <= largest):
        raise UsageError(f"{name} must be a whole number from 1 to {largest:,}")
    return int(value)


def editable(point: Point, fixed: Any = ()) -> dict[str, Any]:
    """The real numbers and small arrays of a point, by name. `fixed` parameters are left out."""
    return {
        notation.printable(path): leaf
        for name, value in point.items()
        for path, leaf in leaves(value, name)
        if name not in fixed
        and np.asarray(leaf).dtype.kind in "iuf"
        and np.size(leaf) <= MAX_FIELDS
        and np.isfinite(leaf).all()
    }


def edited(point: Point, numbers: Any, fixed: Any = ()) -> Point:
    """`numbers` has a flat list of new entries for some of the names of `editable`."""
    old = editable(point, fixed)
    if not isinstance(numbers, dict) or numbers.keys() - old.keys():
        raise UsageError(f"the numbers that can be changed are {', '.join(old) or 'none'}")
    new = {name: _like(old[name], entries, name) for name, entries in numbers.items()}
    return {
        name: filled(value, [new.get(notation.printable(p), x) for p, x in leaves(value, name)])
        for name, value in point.items()
    }


def _like(old: Any, entries: Any, name: str) -> Any:
    """New entries, in the shape and type of the old value."""
    if not isinstance(entries, list) or len(entries) != np.size(old):
        raise UsageError(f"{name} needs {notation.count(np.size(old), 'number')}")
    names = [name + f"{list(k)}" * bool(k) for k in np.ndindex(np.shape(old))]
    values = np.reshape(list(map(number, entries, names)), np.shape(old))
    dtype = np.asarray(old).dtype
    if dtype.kind != "f":
        limit = max(MAX_COUNT, int(np.max(np.abs(old), initial=0)))
        if np.any(abs(values) > limit) or np.any(values.astype(dtype) != values):
            raise UsageError(f"{name} holds integers: use whole numbers, of at most {limit:,}")
    return values.astype(dtype) if isinstance(old, np.ndarray) else type(old)(values)


def can_descend(lesson: Lesson) -> bool:
    return len(lesson.tape.outputs) == 1 and not np.ndim(lesson.view.outputs[0].value)


def descended(lesson: Lesson, rate: float, steps: int) -> Point:
    """The point after some steps of `x -= rate * gradient`, with the generated derivative."""
    model, tape = lesson.model, lesson.tape
    if not can_descend(lesson):
        raise UsageError("gradient descent needs a function that returns one number")
    if steps > 1 and steps * len(tape.nodes) > MAX_WORK:
        raise UsageError(f"this run is too long for more than {MAX_WORK // len(tape.nodes)} steps")
    name, point, wrt = f"{model.request.name}_vjp", model.point, model.request.wrt
    vjp = limited(model.derivative("vjp"), name, MAX_COUNT)
    for _ in range(steps):
        try:
            value, pullback = model.call(vjp, point)
            gradients = leaves(pullback(filled(value, [1.0])))
        except (Exception, Endless) as error:
            cause = f"{type(error).__name__}: {error}" if str(error) else "a loop does not end"
            raise UsageError(f"the descent failed ({cause}); try a smaller rate") from None
        inputs = [point[name] for name in wrt]
        moved = [x - rate * g for (_, x), (_, g) in zip(leaves(inputs), gradients)]
        if not all(np.isfinite(x).all() for x in moved):
            raise UsageError("the descent left the finite numbers; try a smaller rate")
        point = point | dict(zip(wrt, filled(inputs, moved)))
    return point
