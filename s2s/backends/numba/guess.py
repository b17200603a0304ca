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

from s2s.environment.describe import UNKNOWN_VALUE
from s2s.errors import CompileError
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Op, Value, constant, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import ELEMENTWISE
from s2s.passes.differentiate.request import Guard
from s2s.passes.pipeline import Pipeline
from s2s.passes.specialise import Parameter

MAX_TRIALS, MAX_GUESSES, MARGIN = 150, 3, 1.3
_SCALARS = re.compile(r"d[txyz]|eps.*|lam.*|alpha|beta|gamma|nu|sigma|tau|.*rate|.*tol|lr|reg")
_VECTORS = re.compile(r"b_?\w?|.*bias.*|.*weights")
_NEEDS_AXES = (len, np.sum, np.mean, np.max, np.min, np.dot, np.roll, np.cumsum, syntax.read)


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
    costs[2] -= 1.5 * name[0].isupper()
    number = float if held.numbers & ty.REAL else int
    ranks = range(len(costs)) if held.rank is None else [held.rank]
    least = min(costs[min(rank, 4)] for rank in ranks)
    found = {Form(number, rank): costs[min(rank, 4)] - least for rank in ranks}
    if held.numbers & ty.INT:
        whole = {Form(int, form.rank): cost + 1.5 for form, cost in found.items() if form.rank}
        return whole | found
    return found


def _is_open(param: Parameter, default: Any) -> bool:
    held = param.description
    if isinstance(held, ty.Type):
        real = held.only(ty.NUMERIC) and not held.numbers & ty.COMPLEX and held.known is None
        return real and (held.rank is None or held.dtype is None)
    return held == UNKNOWN_VALUE and (
        default is inspect.Parameter.empty or type(default) in (int, float)
    )


def _is_vague(held: ty.Type) -> bool:
    return bool(held.kinds & ty.ARRAY) and held.rank is None or any(map(_is_vague, held.parts()))


def _axes(op: Op) -> list[int]:
    """The constants that the operation takes as an axis."""
    assert op.prim is not None
    names = op.prim.parameters(op.keywords()) if op.prim.signature else op.keywords()
    given = [constant(arg) for arg, name in zip(op.args, names) if name == "axis"]
    return [axis for axis in given if type(axis) is int]


def _is_absurd(op: Op) -> bool:
    """Whether the operation would fail, or mean nothing, with operands of these types."""
    numeric = [arg.type for arg in op.args if arg.type.kinds & ty.NUMERIC]
    if op.code is Opcode.IF:
        return bool(op.args[0].type.rank)
    if op.prim is None or not numeric or any(_is_vague(arg.type) for arg in op.args):
        return False
    function, rank = op.function, op.args[0].type.rank
    if function is range:
        return not all(held.is_integer for held in numeric)
    if getattr(function, "__module__", "") == "math":
        return any(held.rank for held in numeric)
    if function is operator.matmul:
        return not all(held.rank for held in numeric)
    if function is syntax.read:
        index = op.args[1].type
        if any(part.numbers & ty.REAL for part in index.items or [index]):
            return True
    beyond = rank is not None and any(not -rank <= axis < rank for axis in _axes(op))
    return beyond or function in _NEEDS_AXES and rank == 0 or _is_vague(op.result.type)


def _oddness(primal: Function, guess: Guess) -> float:
    """How unlikely it is that the model means its operations to have these ranks."""
    ops = list(walk(primal.body))
    if any(map(_is_absurd, ops)) or not primal.body.yields[0].type.kinds:
        return math.inf
    guessed = {param for param in primal.body.params if param.name in guess}
    stretched, total = set[Value](), 0.0
    for op in (op for op in ops if op.prim and op.args and not _is_vague(op.result.type)):
        result = op.result.type
        if op.function is np.transpose or _axes(op):
            total += 2 * (op.args[0].type.rank == 1)
        elif op.prim and op.prim.derivative == ELEMENTWISE and guessed.intersection(op.args):
            stretched.update(arg for arg in op.args if arg.type.rank != result.rank)
            total += 2 * (1 in (result.shape or ()))  # the model made that axis to be stretched
    named = {
        p for p in guessed if _SCALARS.fullmatch(str(p.name)) or _VECTORS.fullmatch(str(p.name))
    }
    return total + 1.2 * len(stretched & guessed - named)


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
        vague = any(_is_vague(var.type) for op in walk(primal.body) for var in op.results)
        unsettled = 3 * (vague and len(guess) == len(self.forms))
        return self.prior(guess) + _oddness(primal, guess) + unsettled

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
