"""Runs the function again at other points, for finite differences and for gradient descent.

Finite differences are the one check that does not use the compiler's rules:

    df/dx ≈ (f(x + h) - f(x - h)) / 2h
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from s2s.emit.lines import Line
from s2s.emit.module import Module
from s2s.ir.opcodes import Opcode
from s2s.passes.pipeline import respecialise
from s2s.passes.specialise import Options
from s2s.teach.model import Model, load, module_for
from s2s.teach.recorder import renewed
from s2s.teach.sweeps import Seed, seeds
from s2s.teach.tape import Tape
from s2s.teach.trees import filled, leaves, mapped

MAX_ENTRIES = 64  # of the inputs, that are moved one at a time
MAX_WORK = 1_000_000  # nodes in all those runs
ELEMENTS_PER_NODE = 200  # of an array, that cost as much as one operation on numbers
TOLERANCE = 1e-4


class Endless(BaseException):
    """A `while` loop runs on and on at another point. No `except` of the model's should see it."""


def limited(module: Module, name: str, max_trips: int) -> Callable[..., Any]:
    """A generated function that raises `Endless` if a call makes too many trips of `while`s."""
    lines = []
    for line in module.lines:
        lines.append(line)
        if line.op and line.op.code is Opcode.WHILE and line.text.endswith(":"):
            lines.append(Line(f"{line.text.partition('while')[0]}    __count_trip()"))
    variables = load(replace(module, lines=lines))

    def call(*args: Any, **kwargs: Any) -> Any:
        trips = itertools.count()

        def count_trip() -> None:
            if next(trips) > max_trips:
                raise Endless

        variables["__count_trip"] = count_trip
        return variables[name](*args, **kwargs)

    return call


class Slope(NamedTuple):
    """A finite difference of one leaf of the result, and how far rounding may have moved it."""

    value: Any
    noise: Any

    def agrees(self, element: tuple[int, ...], derivative: Any) -> bool:
        value, noise = (np.asarray(part)[element] for part in self)
        return bool(np.all(abs(value - derivative) <= TOLERANCE * abs(value) + noise))


class Reruns:
    """Use it only if the model `is_repeatable`."""

    def __init__(self, model: Model, tape: Tape) -> None:
        self.model, self.tape = model, tape
        program = respecialise(model.primal, model.world, Options(optimise=False))
        max_trips = 10 * len(tape.decisions) + 1000
        self.function = limited(module_for(program, model.world), program.name, max_trips)

    def results(self, point: dict[str, Any]) -> list[Any] | None:
        """The leaves of the result, or None if the function fails there or changes its form."""
        try:
            found = self.model.call(
                self.function, {k: mapped(renewed, v) for k, v in point.items()}
            )
        except (Exception, Endless):
            return None
        values = [leaf for _, leaf in leaves(found)]
        shapes = [np.shape(leaf) for _, leaf in leaves(self.tape.result)]
        return values if list(map(np.shape, values)) == shapes else None

    def moved(self, seed: Seed, distance: float) -> dict[str, Any]:
        """The point, with one entry of one input moved."""
        point, wrt = self.model.point, self.model.request.wrt
        inputs = [point[name] for name in wrt]
        values = [leaf for _, leaf in leaves(inputs)]
        value = values[seed.node.index] = renewed(values[seed.node.index])
        if isinstance(value, np.ndarray):
            value[seed.element] += distance
        else:
            values[seed.node.index] = value + distance
        return point | dict(zip(wrt, filled(inputs, values)))

    def slope(self, seed: Seed) -> list[Slope] | None:
        """For each leaf of the result."""
        ends = filter(None, [*self.tape.inputs, *self.tape.outputs])
        eps = max(float(np.finfo(np.result_type(node.value)).eps) for node in ends)
        size = abs(float(np.asarray(seed.node.value)[seed.element]))
        h = eps ** (1 / 3) * (size if size > eps ** (1 / 3) else 1.0)
        above, below = (self.results(self.moved(seed, step)) for step in (h, -h))
        if above is None or below is None:
            return None
        pairs = [(np.asarray(a, float), np.asarray(b, float)) for a, b in zip(above, below)]
        return [
            Slope((a - b) / (2 * h), 10 * eps * (abs(a) + abs(b)) / h + h * h) for a, b in pairs
        ]

    @cached_property
    def slopes(self) -> dict[Seed, list[Slope] | None]:
        """By as many entries as there is time for, taken from each input in turn."""
        arrays = sum(np.size(node.prototype) for node in self.tape.first_nodes.values())
        each = 1 + arrays // (ELEMENTS_PER_NODE * len(self.tape.first_nodes))
        limit = min(MAX_ENTRIES, max(MAX_WORK // (2 * each * len(self.tape.nodes)), 2))
        rounds = itertools.zip_longest(*(seeds([node]) for node in self.tape.inputs))
        chosen = itertools.islice(filter(None, itertools.chain.from_iterable(rounds)), limit)
        return {seed: self.slope(seed) for seed in chosen}
