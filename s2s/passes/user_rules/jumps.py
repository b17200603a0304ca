"""Finds the switches of an integrand: the operations at which it may jump or become infinite.

    %1 = lt t, onset        a decision: the integrand may jump where its value changes
    %2 = mod t, period      a decision too, which its primitive gives as `t // period`
    %3 = sub t, centre
    %4 = abs %3
    %5 = log %4             a pole: it may be infinite where %3 or %4 changes sign

Only a switch that depends on both a variable of integration and a differentiated value counts.
Moving a jump changes the integral, but no derivative of the integrand shows it.
"""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from s2s.ir import primitive as kinds
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Op, Value, operations
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import reads, writes_within
from s2s.passes.analysis.graphs import reached
from s2s.passes.user_rules.levels import attached

_MOVES = (kinds.STRUCTURAL, kinds.MEMORY)
_DATA = ty.NUMERIC | ty.TUPLE | ty.LIST | ty.RANGE


class Switch(NamedTuple):
    """What to watch at an operation: `value`, or else what the primitive's `piece` gives."""

    op: Op
    value: Value | None = None
    by_sign: bool = False  # only a change of its sign matters
    movers: tuple[Value, ...] = ()  # the operands that a variable or a differentiated value moves


class _Flow:
    """What depends on what. The nodes are values, and the memory that operations read and write."""

    def __init__(self, ops: Iterable[Op]) -> None:
        self.later: dict[Any, list[Any]] = defaultdict(list)
        self.earlier: dict[Any, list[Any]] = defaultdict(list)
        for op in ops:
            inner = [*op.regions, *([op.callee.body] if op.code is Opcode.INVOKE else ())]
            args = op.args[:1] if op.function is attached else op.args
            written = writes_within(op)
            for node in (*args, *reads(op), *(value for block in inner for value in block.yields)):
                self._link(node, op)
            for node in (*op.results, *written, *(p for block in inner for p in block.params)):
                self._link(op, node)

    def _link(self, source: Any, target: Any) -> None:
        self.later[source].append(target)
        self.earlier[target].append(source)


def _varied(op: Op) -> list[Value]:
    """The differentiated arguments whose values the operation reads."""
    like = op.prim.like if op.prim else ()
    return [arg for k, arg in enumerate(op.args) if arg.type.varied and k not in like]


def piece_arguments(op: Op) -> dict[str, Value]:
    """The arguments that the `piece` of an operation's primitive asks for."""
    assert op.prim and op.prim.piece
    given = dict(zip(op.prim.parameters(op.keywords()), op.args), out=op.result)
    return {
        name: given[name] for name in inspect.signature(op.prim.piece).parameters if name in given
    }


def operands(op: Op) -> list[Value]:
    """The arguments on which a decision depends."""
    if op.prim and op.prim.piece:
        return [arg for name, arg in piece_arguments(op).items() if name != "out"]
    like = op.prim.like if op.prim else range(1, len(op.args))
    return [arg for k, arg in enumerate(op.args) if k not in like]


def decisions(op: Op) -> Iterator[Switch]:
    """Where an operation turns a differentiated value into one that changes in steps."""
    prim, varied = op.prim, _varied(op)
    if op.code in (Opcode.IF, Opcode.REQUIRE) and varied:
        yield Switch(op, op.args[0])
    if prim is None or not varied or prim.effect or prim.derivative == kinds.OPAQUE:
        return
    if prim.derivative == kinds.DYNAMIC:
        yield Switch(op)  # its code is not known yet, so there is nothing to watch
    elif prim.piece:
        if any(arg.type.varied for name, arg in piece_arguments(op).items() if name != "out"):
            yield Switch(op)
    elif prim.derivative in _MOVES:
        # An index can be differentiated only if it comes from code that s2s cannot read.
        yield from (Switch(op, index) for index in op.args[1:2] if index.type.refusal)
        target = op.args[0].type
        if prim.writes and target.only(ty.ARRAY) and not target.numbers & ~ty.WHOLE:
            yield Switch(op, op.args[0])
    else:
        stepped = [result for result in op.results if not result.type.varied]
        yield from (Switch(op, result) for result in stepped if result.type.kinds & _DATA)


def _pole_arguments(op: Op) -> list[Value]:
    """The differentiated arguments that can make the operation infinite."""
    prim = op.prim
    if prim is None or prim.derivative != kinds.ELEMENTWISE or not (prim.pole or prim.unbounded):
        return []
    linear = {k for group in prim.linear_groups(op.keywords()) for k in group}
    if not linear and prim.benign(*op.args):
        return []  # a polynomial, say; a quotient is `benign` merely for raising at its pole
    return [arg for k, arg in enumerate(op.args) if arg.type.varied and k not in linear]


def moving_switches(function: Function, variables: Iterable[Value]) -> list[Switch]:
    """The switches in a function, and in those that it calls, that depend on the variables."""
    ops = operations(function)
    flow = _Flow(ops)
    moving = reached(variables, flow.later)
    found = [
        switch._replace(movers=tuple(x for x in operands(op) if x in moving or x.type.varied))
        for op in ops
        if op in moving
        for switch in decisions(op)
    ]
    # An argument may touch zero without crossing it, as `abs(x)` does, so its sources count too.
    poles = {op: [arg for arg in _pole_arguments(op) if arg in moving] for op in ops}
    near = reached((arg for args in poles.values() for arg in args), flow.earlier) & moving
    for op in ops:
        computes = op in near and op.prim and op.prim.derivative not in _MOVES
        watched = dict.fromkeys([*poles[op], *(_varied(op) if computes else ())])
        numbers = [arg for arg in watched if arg in moving and arg.type.only(ty.NUMERIC)]
        found += [Switch(op, arg, True, (arg,)) for arg in numbers]
    return found
