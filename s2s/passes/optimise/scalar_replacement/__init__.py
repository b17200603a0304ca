"""Scalar replacement: the fields of objects, dicts and short lists become variables.

    state = make_dict 'x', x                    x.2 = for steps, x
    for steps                                     do(i, x.3):
      do(i):                                        x.4 = sin x.3
        a = getitem state, 'x'          ->          yield False, x.4
        b = sin a                               return x.2
        setitem state, 'x', b
        yield False
    c = getitem state, 'x'
    return c

It runs before differentiation, so such an object needs no shadow, and a kernel never sees it.

The pass assumes that every object can be replaced and that no loop changes any field. It rewrites
the function, notes where that was wrong, and starts again until an attempt learns nothing new.
An object that escapes, by being returned or given to unknown code, is made at that point if it was
created in the same block. Any other that escapes is left as the model has it.
"""

from __future__ import annotations

import operator
from contextlib import suppress

from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, blocks, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import writes
from s2s.passes.optimise.scalar_replacement.accesses import MAKERS
from s2s.passes.optimise.scalar_replacement.objects import Facts, StartAgain
from s2s.passes.optimise.scalar_replacement.rewriter import Rewriter


def _has_reverse_sweep(body: Block) -> bool:
    """An inner derivative reads values out of the order in which they are written."""
    delayed = any(op.code is Opcode.PULLBACK for op in walk(body))
    return delayed or any(block.forward for block in blocks(body))


def _fixed_lengths(body: Block) -> dict[Op, int]:
    """The length of each list from outside that is measured or copied, if nothing can resize it."""
    changed = {site for op in walk(body) for site in writes(op)}
    given = {site for param in body.params for site in param.type.reachable()}
    if any(site.kind == ty.LIST and (site.shared or site in given) for site in changed):
        return {}  # two arguments may be the same list
    found = {}
    for op in walk(body):
        if op.applies(len, list, tuple, operator.getitem) and op.args[0].type.only(ty.LIST):
            sites = op.args[0].type.sites
            unseen = ty.OUTSIDE in changed and any(s.shared or s.escaped for s in sites)
            length, *others = {None if site.written else site.length for site in sites} or {None}
            if length is not None and not (others or unseen):
                found[op] = length
    return found


def replace_objects(
    function: Function, unroll: bool = False, is_last: bool = False, trust_lengths: bool = False
) -> bool:
    """Returns whether anything has changed.

    `unroll` writes out short loops whose counter picks the items of a list or a dict.
    `is_last` says that no code of the model runs after the function, so that it may return a
    copy of an object in place of the object.
    `trust_lengths` says that each call's lists are as long as those that it was compiled for.
    """
    body, facts = function.body, Facts()
    subjects = (*MAKERS, operator.getitem) if unroll else MAKERS
    if _has_reverse_sweep(body) or not any(op.applies(*subjects) for op in walk(body)):
        return False
    lengths = _fixed_lengths(body) if unroll and trust_lengths else {}
    while True:
        rewriter, facts.changed = Rewriter(facts, body.params, unroll, lengths), False
        with suppress(StartAgain):
            ends = rewriter.run(body)
            rewriter.objects.may_copy = is_last
            yields = list(map(rewriter.objects.real, ends))
            if not facts.changed:
                break
    if rewriter.objects.gained:
        body.ops, body.yields = rewriter.objects.block.ops, yields
    return rewriter.objects.gained
