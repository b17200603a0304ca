"""Writes a very cheap expression out at each use, as a person would, rather than name it.

    t1 = 1 - p
    value = np.log(t1)         ->      value = np.log(1 - p)
    dz = dp * p * t1                   dz = dp * p * (1 - p)

It runs after `save`, so what is stored on a tape keeps its name.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from dataclasses import replace

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.boundaries import boundary_of
from s2s.ir.nodes import Block, Const, Function, Op, Value, blocks, definitions
from s2s.ir.primitive import STRUCTURAL, reads
from s2s.ir.types import OUTSIDE
from s2s.rules.inference import is_basic_index

MAX_USES = 3


def _is_turned(op: Op) -> bool:
    return op.function is np.transpose and op.args[0].type.only(ty.ARRAY)


def _is_view(op: Op) -> bool:
    sliced = op.function is syntax.read and isinstance(op.args[1], Const)
    parts = op.args[1].type.items or [op.args[1].type] if sliced else []
    whole_axes = sliced and any(part.only(ty.SLICE) for part in parts)
    return whole_axes and is_basic_index(op.args[1].type) or _is_turned(op)


def _is_free(op: Op) -> bool:
    return _is_view(op) or op.result.type.is_scalar


def _is_cheap(op: Op) -> bool:
    if len(op.results) != 1 or op.result.keep or not op.result.type.only(ty.NUMERIC):
        return False
    variables = [arg for arg in op.args if not isinstance(arg, Const)]
    if len(variables) != 1 or not variables[0].type.only(ty.NUMERIC):
        return False
    (source,) = variables
    if _is_view(op):
        return source.keep
    if op.result.type.written or any(site.written or site is OUTSIDE for site in reads(op)):
        return False
    number = op.args[0].value if isinstance(op.args[0], Const) else None
    one = op.function is operator.sub and number == 1
    scaled = op.function is operator.mul and number is not None and source.type.is_scalar
    return source.keep and (scaled or not op.derived and (one or op.function is operator.neg))


def repeat_cheap_values(function: Function) -> None:
    defs = definitions(function.body)
    users: dict[Value, list[tuple[Block, Op | None]]] = defaultdict(list)
    for block in blocks(function.body):
        for op, values in [*((op, op.args) for op in block.ops), (None, block.yields)]:
            for value in values:
                users[value].append((block, op))
    for op in reversed([op for op in dict.fromkeys(defs.values()) if _is_cheap(op)]):
        found = users[op.result]
        computing = [(b, u) for b, u in found if u and u.prim and u.prim.derivative != STRUCTURAL]
        computing = [(block, user) for block, user in computing if not boundary_of(user)]
        if len(computing) < len(found) or len(found) > MAX_USES and not _is_free(op):
            continue
        for block, user in computing:
            if op.result in user.args:
                copy = replace(op, args=list(op.args), results=[replace(op.result)], span=user.span)
                user.args[user.args.index(op.result)] = copy.result
                block.ops.insert(block.ops.index(user), copy)
                for arg in op.args:
                    users[arg] = [use for use in users[arg] if use[1] is not op] + [(block, copy)]
