"""Guesses the ranks of arguments, for a module that is written before any call.

Kernels need ranks and dtypes, which `s2s gen` is seldom told. So the model is specialised for
one candidate after another, likeliest first, and those under which it makes sense are kept. A
wrong guess costs only speed: the module checks, and otherwise runs the NumPy version.
"""

from __future__ import annotations

import heapq
import inspect
import itertools
import math
import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from s2s.errors import CompileError
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Op, Value, walk
from s2s.ir.primitive import ELEMENTWISE
from s2s.passes.differentiate.entry import Guard
from s2s.passes.specialise import Parameter
from s2s.pipeline import Pipeline
from s2s.world.describe import UNKNOWN_VALUE

MAX_TRIALS, MAX_GUESSES, MARGIN = 150, 3, 1.3
_SCALARS = re.compile(r"d[txyz]|eps.*|lam.*|alpha|beta|gamma|nu|sigma|tau|.*rate|.*tol|lr|reg")
_VECTORS = re.compile(r"b_?\w?|.*bias.*|.*weights")
_NEEDS_AXES = (len, np.sum, np.mean, np.max, np.min, np.dot, operator.matmul, syntax.read)


class Form(NamedTuple):
    """A number, or an array none of whose axes has length 1."""

    number: type
    rank: int

    @property
    def description(self) -> Any:
        return ("array", np.dtype(self.number), self.rank, ()) if self.rank else self.number


Guess = dict[str, Form]


def _forms(name: str, param: Parameter, default: Any) -> dict[Form, float]:
    """The forms that a parameter may have, each with how unlikely it is by its name alone."""
    held = param.description
    if type(default) in (int, float):
        return {Form(float if param.active else type(default), 0): 0}
    if held == UNKNOWN_VALUE:
        integers = {Form(int, 1): 0.3, Form(int, 0): 0.6, Form(int, 2): 1}
        return integers | {Form(float, 1): 1.2, Form(float, 2): 1.7}
    costs = [1.0, 0.5, 1.0, 3.0, 5.0]
    costs[0] -= 2 * bool(_SCALARS.fullmatch(name))
    costs[1] -= 1 * bool(_VECTORS.fullmatch(name))
    costs[2] -= 1 * name[0].isupper()
    number = float if held.numbers & ty.REAL else int
    ranks = range(len(costs)) if held.rank is None else [held.rank]
    least = min(costs[min(rank, 4)] for rank in ranks)
    return {Form(number, rank): costs[min(rank, 4)] - least for rank in ranks}


def _is_open(param: Parameter, default: Any) -> bool:
    held = param.description
    if isinstance(held, ty.Type):
        real = held.only(ty.NUMERIC) and not held.numbers & ty.COMPLEX and held.known is None
        return real and (held.rank is None or held.dtype is None)
    return held == UNKNOWN_VALUE and (
        default is inspect.Parameter.empty or type(default) in (int, float)
    )


def _oddness(op: Op, guessed: set[Value]) -> float:
    """How unlikely it is that the model means an operation to have these ranks."""
    numeric = [arg.type for arg in op.args if arg.type.kinds & ty.NUMERIC]
    if op.is_loop:
        rows = zip(op.args[1:], op.regions[0].params[1:], op.regions[0].yields[1:])
        grown = (start.type.rank != end.type.rank for start, _, end in rows if _ranked(start, end))
        return 3 * sum(grown)
    if op.code == "if":
        return math.inf if op.args[0].type.rank else 0
    if op.prim is None or not numeric or any(held.rank is None for held in numeric):
        return 0
    function, ranks, result = op.function, [held.rank for held in numeric], op.result.type
    counts = function is range and not all(held.is_integer for held in numeric)
    scalar = getattr(function, "__module__", "") == "math" and any(ranks)
    lacking = function in _NEEDS_AXES and op.args[0].type.rank == 0
    if counts or scalar or lacking or result.kinds & ty.ARRAY and result.rank is None:
        return math.inf
    if function is np.transpose or "axis" in op.names:
        return 2 * (op.args[0].type.rank == 1)
    if op.prim.derivative == ELEMENTWISE and guessed.intersection(op.args):
        return 1.2 * any(
            arg.type.rank != result.rank for arg in guessed.intersection(op.args)
        ) + 2 * (1 in (result.shape or ()))
    return 0


def _ranked(*values: Value) -> bool:
    return all(value.type.rank is not None for value in values)


class Guesser:
    def __init__(self, pipeline: Pipeline) -> None:
        assert pipeline.model is not None
        self.callee, params, self.span, _ = pipeline.model
        self.pipeline, listed = pipeline, pipeline.request.signature.parameters
        self.params = dict(zip(listed, params))
        self.forms = {
            name: _forms(name, param, listed[name].default)
            for name, param in self.params.items()
            if _is_open(param, listed[name].default)
        }

    def specialised(self, guess: Guess) -> tuple[Pipeline, Function]:
        request = self.pipeline.request
        guards = [guard for guard in request.guards if not guess.keys() & guard.names]
        guards += [
            Guard(float, (name,), converts=True)
            for name, form in guess.items()
            if form == Form(float, 0)
        ]
        pipeline = replace(self.pipeline, request=replace(request, guards=guards), observers=[])
        params = [
            param._replace(description=guess[name].description) if name in guess else param
            for name, param in self.params.items()
        ]
        return pipeline, pipeline.specialise(self.callee, params, self.span)

    def oddness(self, guess: Guess) -> float:
        try:
            primal = self.specialised(guess)[1]
        except CompileError:
            return math.inf
        guessed: set[Value] = {param for param in primal.body.params if param.name in guess}
        by_op = [_oddness(op, guessed) for op in walk(primal.body)]
        stretched = min(sum(x for x in by_op if x == 1.2), 1.2 * len(guess))
        return self.prior(guess) + sum(x for x in by_op if x != 1.2) + stretched

    def prior(self, guess: Guess) -> float:
        return sum(self.forms[name][form] for name, form in guess.items())

    def search(self) -> Iterator[tuple[float, Guess]]:
        """Whole guesses, likeliest first. A partial one is tried only when its turn comes."""
        order, trials = itertools.count(), 0
        queue: list[tuple[float, int, bool, Guess]] = [(0, next(order), True, {})]
        while queue and trials < MAX_TRIALS:
            cost, _, tried, guess = heapq.heappop(queue)
            if not tried:
                cost, trials = self.oddness(guess), trials + 1
                if cost < math.inf:
                    heapq.heappush(queue, (cost, -next(order), True, guess))
            elif len(guess) == len(self.forms):
                yield cost, guess
            else:
                name = list(self.forms)[len(guess)]
                for form, extra in self.forms[name].items():
                    heapq.heappush(queue, (cost + extra, -next(order), False, guess | {name: form}))

    def guesses(self) -> Sequence[Guess]:
        found = list(itertools.islice(self.search(), MAX_GUESSES))
        return [guess for cost, guess in found if cost <= found[0][0] + MARGIN]
