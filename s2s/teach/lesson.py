"""Everything that the views say about one function at one point, checked against the compiler."""

from __future__ import annotations

import contextlib
import io
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from s2s.driver.ahead.generate import Target
from s2s.emit.module import Module
from s2s.environment.observe import World
from s2s.errors import CompileError, refusal
from s2s.frontend.limits import deep_recursion
from s2s.teach import sweeps
from s2s.teach.model import Model, at_point, load
from s2s.teach.probes import trace, with_own_generators
from s2s.teach.steps import Node
from s2s.teach.sweeps import Seed, Sweep
from s2s.teach.tape import Tape
from s2s.teach.trees import filled, leaves
from s2s.teach.view import View

MAX_SWEEPS = 4
SWEPT_NODES = 50_000  # further sweeps are shown only while they visit no more than this in all
# The ways to walk through a derivative, and their titles.
WALKS = {"push": "Reverse: push", "pull": "Reverse: pull", "forward": "Forward"}


@dataclass
class Lesson:
    model: Model
    tape: Tape
    view: View
    code: dict[str, Module | CompileError]  # for each walk, or why it cannot be written
    imports: set[str]  # the modules from which the function read data

    def _seeds(self, nodes: list[Node]) -> list[Seed]:
        limit = min(MAX_SWEEPS, max(SWEPT_NODES // len(self.tape.nodes), 1))
        return list(itertools.islice(sweeps.seeds(nodes), limit))

    @cached_property
    def reverse(self) -> list[Sweep]:
        """One sweep for each of the first few elements of the result."""
        shown = set(self.view.nodes)
        return [sweeps.reverse(self.tape, seed, shown) for seed in self._seeds(self.view.outputs)]

    @cached_property
    def forward(self) -> list[Sweep]:
        """One sweep for each of the first few elements of the inputs."""
        nodes = self.view.nodes
        kept = {*nodes, *self.view.outputs, *(parent for node in nodes for parent in node.parents)}
        found = [sweeps.forward(self.tape, seed, kept) for seed in self._seeds(self.tape.inputs)]
        for ahead, back in itertools.product(found, self.reverse):
            self.compare(
                _entry(ahead, back.seed), _entry(back, ahead.seed), _scale(back, self.tape)
            )
        return found

    def check(self, value: Any, pullback: Any) -> None:
        """Refuse unless the sweeps give what the generated derivative gives."""
        results = leaves(self.tape.result)
        for (_, mine), (_, theirs) in zip(results, leaves(value)):
            if not _agree(mine, theirs):
                cause = "two runs of the function gave different results"
                advice = (
                    "Pass random numbers or their generator as an argument, and no array twice."
                )
                raise refusal(self.model.primal.span, cause, advice)
        for sweep in self.reverse:
            seeds = [np.zeros(np.shape(leaf))[()] for _, leaf in results]
            seeds[self.tape.outputs.index(sweep.seed.node)] = sweep.seed.derivative
            gradients = leaves(pullback(filled(self.tape.result, seeds)))
            for node, (_, gradient) in zip(self.tape.inputs, gradients, strict=True):
                self.compare(sweep.of(node), gradient, _scale(sweep, self.tape))

    def compare(self, mine: Any, theirs: Any, scale: float) -> None:
        if _agree(mine, theirs, scale) or _agree(mine, theirs, scale, _largest_epsilon(self.tape)):
            return
        for node in self.tape.nodes:
            weights = (self.view.weight(node, edge) for edge in range(len(node.parents)))
            if any(weight is not None and not np.isfinite(weight).all() for weight in weights):
                cause = "a partial here is not finite, and the views cannot show what it meets"
                raise refusal(node.step.span, cause, "Explain the function at a nearby point.")
        cause = "the views cannot follow this function's derivative"
        raise refusal(self.model.primal.span, cause, "Read the output of `s2s gen --plain`.")


def _entry(sweep: Sweep, at: Seed) -> Any:
    return np.asarray(sweep.of(at.node))[at.element]


def _scale(sweep: Sweep, tape: Tape) -> float:
    """The size of the terms in a sweep, to which its rounding errors are proportional."""
    terms = [flow.term for flows in sweep.flows.values() for flow in flows.values()]
    sizes = [np.max(np.abs(x), initial=0.0) for x in (*terms, *map(sweep.of, tape.inputs))]
    return float(max(filter(np.isfinite, sizes), default=0.0))


def _largest_epsilon(tape: Tape) -> float:
    """The rounding unit of the least precise value."""
    dtypes: set[Any] = {np.result_type(node.prototype) for node in tape.nodes}
    return max(float(np.finfo(dtype).eps) for dtype in dtypes)


def _agree(a: Any, b: Any, scale: float = 0.0, eps: float = 1e-16) -> bool:
    tolerance = eps**0.5
    return bool(np.allclose(a, b, tolerance, tolerance * scale, equal_nan=True))


@contextlib.contextmanager
def working() -> Iterator[None]:
    """Turn off NumPy's warnings while a lesson is built or read: a partial may be infinite."""
    with deep_recursion(), np.errstate(all="ignore"):
        yield


@contextlib.contextmanager
def _without_side_effects() -> Iterator[None]:
    """Discard what the function prints, and leave the global random generators as they were."""
    states = random.getstate(), np.random.get_state()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _generated(model: Model, walk: str) -> Module | CompileError:
    result = model.primal.body.yields[0].type
    scalar = result.is_scalar and result.is_real
    try:
        if walk == "forward":
            return model.derivative("jvp")
        return model.derivative("value_and_grad" if scalar else "vjp", walk)
    except CompileError as error:
        return error


def prepare_lesson(target: Target, world: World) -> Lesson:
    """Compile and run a function at `target.example`. Call it while `working`."""
    model = at_point(target, world)
    span, reference = model.primal.span, model.derivative("vjp")
    code = {walk: _generated(model, walk) for walk in WALKS}
    try:
        with _without_side_effects():
            vjp = load(reference)[f"{target.name}_vjp"]
            value, pullback = model.call(vjp, with_own_generators(model.point))
    except CompileError:
        raise
    except Exception as error:
        cause = f"`{target.name}` fails at this point with {type(error).__name__}: {error}"
        raise refusal(span, cause) from error
    tape = trace(model)
    lesson = Lesson(model, tape, View(tape, model.primal), code, reference.linker.imported_models)
    if not tape.outputs:
        raise refusal(span, f"`{target.name}` returns no number or array")
    lesson.check(value, pullback)
    return lesson
