"""Gets one mode of a rule from the other.

A pullback is linear in its cotangent, and its transpose is the pushforward; and the other way
round. Reverse mode over a linear function is exactly its transpose.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from inspect import Signature
from typing import Any

from s2s.helpers.adjoints import zeros
from s2s.helpers.checks import refuse
from s2s.ir import syntax
from s2s.ir.nodes import Const, Function, Op, Value, Var
from s2s.passes.differentiate.analysis import operands
from s2s.passes.differentiate.sweep import Sweep
from s2s.passes.differentiate.writer import Writer, entry_of
from s2s.passes.optimise.dead_code import remove_dead_code
from s2s.passes.specialise import Parameter
from s2s.passes.user_rules.expansion import why_not_transposable

# Reverse mode, which itself needs this module: see `reverse.pull_back`.
PullBack = Callable[..., list[Value]]


def _transposed(
    code: Sweep,
    pull_back: PullBack,
    op: Op,
    values: Sequence[Value],
    linear: Sequence[int],
    build: Any,
    seeds: Sequence[Value | None],
) -> list[Value]:
    """Pull `seeds` back through a function that is linear in its first parameters.

    `values` are the operation's arguments and results. The linear parameters are shaped like those
    at the positions `linear`, which also serve as the point of evaluation, since any point will do.
    """
    types = [value.type for value in (*op.args, *op.results)]
    inner = Writer(span=op.span)
    inputs = [Var() for _ in linear]
    fixed = [value if isinstance(value, Const) else Var() for value in values]
    inner.block.params = [*inputs, *(var for var in fixed if isinstance(var, Var))]
    outputs = build(inner, inputs, fixed[: len(op.args)], fixed[len(op.args) :])
    inner.block.yields = [inner.call(syntax.make_tuple, *outputs)]
    given = [k for k, value in enumerate(values) if isinstance(value, Var)]
    params = [Parameter(types[k], True) for k in linear]
    params += [Parameter(types[k], False) for k in given]
    function = Function("transposed", inner.block, op.span, Signature())
    function = code.context.specialise(function, params)
    remove_dead_code(function)
    if message := why_not_transposable(op, function):
        code.call(refuse, message)
        return [code.zeros(values[k]) for k in linear]
    return pull_back(code, function, [values[k] for k in (*linear, *given)], seeds, len(linear))


def packed(code: Writer, values: Sequence[Value]) -> Value:
    return code.call(syntax.make_tuple, *values) if len(values) > 1 else values[0]


def pushforward(
    code: Sweep, pull_back: PullBack, op: Op, tangents: dict[int, Value]
) -> list[Value]:
    """The tangents of the results, from those of the arguments at some positions."""
    assert op.prim is not None
    rule, count = op.prim.rule, len(op.args)
    linear = [count + k for k, result in enumerate(op.results) if result.type.varied]

    def build(inner: Writer, inputs: list[Value], args: list[Value], results: list[Value]) -> Any:
        given = dict(zip(linear, inputs))
        g = packed(inner, [given.get(count + k, Const(None)) for k in range(len(results))])
        found = inner.rule(rule, [g, packed(inner, results), *args], (None, None, *op.keywords()))
        return [inner.pick(found, op, k) for k in tangents]

    values = [*op.args, *op.results]
    found = dict(
        zip(
            linear, _transposed(code, pull_back, op, values, linear, build, list(tangents.values()))
        )
    )
    return [found.get(count + k) or code.zeros(r) for k, r in enumerate(op.results)]


def call_tangent(
    code: Writer, op: Op, tangents: dict[int, Value], args: Any, results: Any
) -> Value:
    """Call a rule's `tangent`. An operand that has no derivative is given a zero."""
    assert op.prim is not None
    every = op.prim.operands(op.keywords())
    slots = {entry_of(op, k): tangents.get(k) or code.call(zeros, args[k]) for k in every}
    size = max([len(op.prim.wrt), *(index + 1 for index in slots if index is not None)])
    t = slots.get(None) or code.call(syntax.make_tuple, *(slots.get(k) for k in range(size)))
    names = (None, None, *op.keywords())
    return code.rule(op.prim.tangent, [t, packed(code, results), *args], names, op.function)


def pullback(
    code: Sweep,
    pull_back: PullBack,
    op: Op,
    args: Sequence[Value],
    results: Sequence[Value],
    seeds: Sequence[Value],
) -> dict[int, Value]:
    """The cotangents of the arguments, from those of the results."""
    linear = operands(op)

    def build(inner: Writer, inputs: list[Value], args: list[Value], results: list[Value]) -> Any:
        found = call_tangent(inner, op, dict(zip(linear, inputs)), args, results)
        return inner.items_of(found, len(results)) if len(results) > 1 else [found]

    given = [None if isinstance(seed, Const) and seed.value is None else seed for seed in seeds]
    return dict(
        zip(linear, _transposed(code, pull_back, op, [*args, *results], linear, build, given))
    )
