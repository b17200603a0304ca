"""Guesses the ranks that a function leaves open, for kernels that are written before any call.

`np.sum((a * np.exp(-k * t) - y) ** 2)` works for any ranks, but it most likely means two scalars
and two vectors. Each guess is given a cost for what would be odd about it, and the cheapest are
kept. A wrong guess costs only speed: the module checks, and otherwise runs the NumPy version.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from s2s.environment.descriptions import Array, Described
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Value
from s2s.ir.primitive import MULTILINEAR, SUMS
from s2s.passes.analysis.parameters.calls import Call
from s2s.passes.analysis.parameters.uses import ANY_RANK, Step, Uses

MAX_KEPT = 24  # partial guesses, at each step of the search
MARGIN = 0.7  # by which a guess may cost more than the best
FAILS = 5.0  # the cost of a call that fails, or whose result cannot be typed
_RANK_COSTS = (0, 0.3, 0.35, 1.5, 3, 3, 3)
# People differ, so the best guess is kept for each of these habits. A habit has two costs: for a
# scalar that is listed after an array, and for a parameter that a sum broadcasts, like a bias.
_HABITS = ((0.4, 0), (0, 0.5), (0, 0))


class Form(NamedTuple):
    """A number, or an array none of whose axes has length 1."""

    number: type
    rank: int

    @property
    def description(self) -> Described:
        return Array(np.dtype(self.number), self.rank, ()) if self.rank else self.number


def _oddness(step: Step, call: Call, first: int) -> float:
    """The cost of a call that is not elementwise, given the rank of its first operand."""
    if first == 0:  # as for the sum or the length of a scalar
        return 2 * (step.table().get((1,) * len(step.operands)) in (0, 1))
    if first == 1 and (call.function is np.transpose or call.passed_as("axis")):
        return 2
    return 0.3 * (first == 1 and call.prim.derivative == MULTILINEAR)  # `a @ b` suggests a matrix


class _Search:
    def __init__(self, uses: Uses, order: list[Value], fixed: dict[Value, int]) -> None:
        self.steps, self.allowed = uses.steps, uses.ranks(on_every_path=True)
        self.choices = {
            p: [fixed[p]] if p in fixed else sorted(self.allowed.get(p) or ANY_RANK)[:4]
            for p in order
        }
        self.order = [param for param in order if self.choices[param] != [0]]  # the possible arrays

    def costs(self, guess: dict[Value, int]) -> list[float]:
        """The cost under each habit. What depends on a parameter not yet guessed costs nothing."""
        ranks, biases, odd = dict(guess), set(), set()
        cost = sum(_RANK_COSTS[rank] for rank in guess.values())
        for step in self.steps:
            given: Any = tuple([ranks.get(value, value.type.rank) for value in step.operands])
            if None in given:
                continue
            rank, call = step.table().get(given), step.call
            if rank is None or rank not in (self.allowed.get(step.result) or ANY_RANK):
                cost += FAILS
                continue
            ranks[step.result] = max(rank, ranks.get(step.result, 0))
            if call and not call.is_elementwise:
                cost += _oddness(step, call, given[0])
            elif call:
                adds = call.function in SUMS
                for value, own in zip(step.operands, given):
                    if own < rank and (own or adds):  # it is broadcast, and not as a scalar factor
                        if value not in guess:
                            cost += 0.5 * adds
                        elif adds and own == rank - 1 and value not in self.order[-1:]:
                            biases.add(value)
                        else:
                            odd.add(value)
        listed = [guess[p] for p in self.order if p in guess]
        trailing = sum(not rank and any(listed[:k]) for k, rank in enumerate(listed))
        return [cost + 0.6 * len(odd) + a * trailing + b * len(biases) for a, b in _HABITS]

    def run(self) -> list[dict[Value, int]]:
        """A beam search, which starts with the parameters that leave little choice."""
        kept: list[tuple[list[float], dict[Value, int]]] = [([], {})]
        for param, ranks in sorted(self.choices.items(), key=lambda pair: pair[1][:2] == [0, 1]):
            grown = [guess | {param: rank} for _, guess in kept for rank in ranks]
            # Of guesses that cost the same, the one with its arrays last comes first.
            grown.sort(key=lambda guess: [guess.get(p, 0) for p in self.order])
            scored = [([round(cost, 2) for cost in self.costs(guess)], guess) for guess in grown]
            kept = sorted(scored, key=lambda pair: sum(pair[0]) + min(pair[0]))[:MAX_KEPT]
        best = [min(kept, key=lambda pair: pair[0][k]) for k in range(len(_HABITS))]
        return [guess for costs, guess in best + kept if min(costs) <= min(kept[0][0]) + MARGIN]


def likely_forms(primal: Function, given: dict[Value, Form | None]) -> list[dict[Value, Form]]:
    """Forms for these parameters, where they are not given, with the likeliest first."""
    uses = Uses(primal)
    bounds = [arg for call in uses.calls.values() if call.function is slice for arg in call.args]
    counts = uses.behind(uses.counts + bounds, Call.whole_operands)
    # An array holds integers if it is an index, or if one of its items is.
    whole = uses.behind(
        uses.counts + uses.indices,
        lambda call: call.args[:1] if call.indexes else call.whole_operands(),
    )
    numbers, fixed = {}, {}
    for param, form in given.items():
        held = param.type
        integer = held.numbers & ty.INT and param in whole or not held.numbers & ty.REAL
        numbers[param] = form.number if form else int if integer else float
        if form or param in counts or held.rank is not None:
            fixed[param] = held.rank or 0
    # What is differentiated counts as listed first, since coefficients usually come before data.
    order = sorted(given, key=lambda param: not param.type.active)
    found = _Search(uses, order, fixed).run()
    distinct = dict.fromkeys(tuple(Form(numbers[p], guess[p]) for p in given) for guess in found)
    return [dict(zip(given, forms)) for forms in distinct]
