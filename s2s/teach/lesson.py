"""Everything that the views say about one function at one point, checked against the compiler."""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator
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
from s2s.teach.control import Control
from s2s.teach.folding import Fold
from s2s.teach.model import Model, at_point
from s2s.teach.probes import Run, trace
from s2s.teach.recorder import Recorder
from s2s.teach.reruns import Reruns
from s2s.teach.scenes import Scene, scenes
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
    scenes: list[Scene]  # the first is of the whole run
    imports: set[str]  # the modules from which the function read data

    @property
    def whole(self) -> Scene:
        return self.scenes[0]

    @cached_property
    def code(self) -> dict[str, Module | CompileError]:
        """The generated code for each walk, or why it cannot be written."""
        return {walk: _generated(self.model, walk) for walk in WALKS}

    @cached_property
    def reruns(self) -> Reruns | None:
        return Reruns(self.model, self.tape) if self.model.is_repeatable else None

    @cached_property
    def shown(self) -> set[Node]:
        return {node for scene in self.scenes for node in scene.nodes}

    @cached_property
    def readers(self) -> dict[Node, list[tuple[Node, int]]]:
        """The edges out of each node into nodes that are shown, in the reverse sweep's order."""
        found = defaultdict(list)
        for node in sorted(self.shown, key=lambda node: -node.index):
            for edge, parent in enumerate(node.parents):
                found[parent].append((node, edge))
        return found

    def _seeds(self, nodes: list[Node]) -> list[Seed]:
        limit = min(MAX_SWEEPS, max(SWEPT_NODES // len(self.tape.nodes), 1))
        return list(itertools.islice(sweeps.seeds(nodes), limit))

    @cached_property
    def reverse(self) -> list[Sweep]:
        """One sweep for each of the first few elements of the result."""
        watched = defaultdict(set)
        for scene in self.scenes:
            drawn = [item for item in (*scene.earlier, *scene.nodes) if isinstance(item, Node)]
            watched[scene.stop.nodes].update(drawn)
            for link in scene.links:
                if isinstance(link.source, Node) and isinstance(link.target, Fold):
                    watched[link.target.start.nodes].add(link.source)
                    watched[link.target.stop.nodes].add(link.source)
        seeds = self._seeds(self.view.outputs)
        return [sweeps.reverse(self.tape, seed, self.shown, watched) for seed in seeds]

    @cached_property
    def forward(self) -> list[Sweep]:
        """One sweep for each of the first few elements of the inputs."""
        kept = {*self.shown, *self.view.outputs, *self.readers}
        found = [sweeps.forward(self.tape, seed, kept) for seed in self._seeds(self.tape.inputs)]
        for back in self.reverse:
            scale = _scale(back, self.tape)
            for ahead in found:
                self.compare(_entry(ahead, back.seed), _entry(back, ahead.seed), scale)
        return found

    def check(self, pullback: Any) -> None:
        """Refuse unless the sweeps give what the generated derivative gives."""
        results = leaves(self.tape.result)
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


def _generated(model: Model, walk: str) -> Module | CompileError:
    result = model.primal.body.yields[0].type
    scalar = result.is_scalar and result.is_real
    try:
        if walk == "forward":
            return model.derivative("jvp")
        return model.derivative("value_and_grad" if scalar else "vjp", walk)
    except CompileError as error:
        return error


def _recorded(model: Model) -> Run:
    """Run the model. If a second run would be harmless, first try to give nodes to integers."""
    if model.is_repeatable:
        control = Control(Recorder(), whole_as_float=True)
        try:
            run = trace(model, control)
        except Exception:
            if not control.converted:
                raise
        else:
            if not control.converted or _is_what_python_gives(model, run.tape):
                return run
    return trace(model, Control(Recorder(), whole_as_float=False))


def _is_what_python_gives(model: Model, tape: Tape) -> bool:
    plain = Reruns(model, tape).results(model.point)
    mine = [leaf for _, leaf in leaves(tape.result)]
    return plain is not None and all(map(_agree, mine, plain))


def prepare_lesson(target: Target, world: World, trips: Collection[int] = ()) -> Lesson:
    """Compile and run a function at `target.example`. Call it while `working`.

    The lesson holds these `trips` of each loop, however long the loop is.
    """
    model = at_point(target, world)
    try:
        tape, pullback, imports = _recorded(model)
    except CompileError:
        raise
    except Exception as error:
        cause = f"`{target.name}` fails at this point with {type(error).__name__}: {error}"
        raise refusal(model.primal.span, cause) from error
    if not tape.outputs:
        raise refusal(model.primal.span, f"`{target.name}` returns no number or array")
    lesson = Lesson(model, tape, View(tape, model.primal), scenes(tape, trips), imports)
    lesson.check(pullback)
    return lesson
