"""Checks what a round assumed, such as that `a += b` is `a = a + b`.

An assumption that was wrong is noted in `Facts`, and the next round does without it.
"""

from __future__ import annotations

from collections import Counter

import numpy as np

from s2s.environment.matching import items_under
from s2s.helpers.outside import outside_shadows
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, constant, functions, operations, uses, walk
from s2s.ir.primitive import STRUCTURAL, writes
from s2s.passes.analysis.ownership import exclusive_operands
from s2s.passes.optimise.dead_code import remove_dead_code
from s2s.passes.specialise.engine import Specialiser
from s2s.passes.specialise.engine.snapshots import review_snapshots
from s2s.rules import inference

_BLIND = (len, bool, print, outside_shadows)  # to what is in a list


def review_shortcuts(s: Specialiser, entry: Function) -> None:
    taken = s.shortcuts
    for function in functions(entry) if taken.snapshots else ():
        review_snapshots(s, function.body)
    for function in functions(entry) if taken.augmented or taken.iterators else ():
        remove_dead_code(function, function is not entry, taken.augmented)
        opened = Counter(taken.opened)
        readers: Counter[Value] = Counter(uses(function.body))
        varied = (value for value in taken.iterators if value.type.varied)
        for value in {*opened, *taken.generators, *varied}:
            if opened[value] > 1 or readers[value] > 0:
                s.facts.stateful.add(taken.iterators[value][0])
    if taken.augmented:
        _review_augmented(s, [function.body for function in functions(entry)])


def review_logs(s: Specialiser, entry: Function) -> None:
    """A list or a dict from outside is taken for a log, which needs no shadow, until it is read."""
    held = {x for x in s.heap.sites.values() if x.family and x.kind in (ty.LIST, ty.DICT)}
    logs = {site for site in held if site.written and site.family not in s.heap.loaded}
    for op in operations(entry) if logs else ():
        if op.prim and op.prim.derivative != STRUCTURAL and not op.applies(*_BLIND):
            given = (arg.type for arg in op.args if not arg.type.only(ty.RECORD | ty.CODE))
            logs.difference_update(*(t.reachable() for t in given))
    s.facts.read_back.update(site.family for site in held - logs if site.refusal and site.written)
    names = (site.family[-1] for site in held - logs if isinstance(site.family, tuple))
    s.heap.relied_on = {items_under(name) for name in names if isinstance(name, str)}


def _review_augmented(s: Specialiser, bodies: list[Block]) -> None:
    """`a += b` is not `a = a + b` if `a` has an alias, or if it must stay an array with no axes."""
    ops = [op for body in bodies for op in walk(body)]
    exclusive = set[Op]().union(*map(exclusive_operands, bodies))
    as_arrays = set[ty.Site]().union(*map(_used_as_arrays, ops))
    for op in filter(s.shortcuts.augmented.__contains__, ops):
        if op not in exclusive or not op.result.type.rank and op.result.type.sites & as_arrays:
            s.facts.mutating.add(s.shortcuts.augmented[op])


def _used_as_arrays(op: Op) -> set[ty.Site]:
    """The arrays that the operation would tell from numbers, if they had no axes."""
    if op.applies(isinstance, type, hasattr, np.isscalar):
        return set(op.args[0].type.sites)
    if op.applies(syntax.read, syntax.write, syntax.write_add) and _needs_an_axis(op.args[1].type):
        return set()
    if op.prim and op.prim.view and op.prim.derivative != STRUCTURAL:
        return writes(op) | {site for arg in op.args for site in arg.type.sites if site.written}
    return writes(op)


def _needs_an_axis(index: ty.Type) -> bool:
    return any(
        part.numbers == ty.INT or part.only(ty.SLICE) and constant(inference.typed(part)) is not ...
        for part in inference.index_parts(index) or ()
    )
