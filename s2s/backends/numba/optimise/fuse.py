"""Joins loops over axes of the same length, outermost first, across both sweeps.

    for i: y[i] = exp(x[i])               for i:
    for i: total += y[i]            ->        y[i] = exp(x[i]); total += y[i]; dx[i] = g * y[i]
    for i: dx[i] = g * y[i]

Where slow functions of whole rows would end up between inner loops, and so not vectorise, the
loop takes a block of rows at a time instead.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from s2s.backends.numba.loops import (
    Buffer,
    Loop,
    Statement,
    Store,
    accesses,
    bodies,
    mentioned,
    rewrite_all,
    substitution,
    walk,
)
from s2s.backends.numba.optimise.blocking import in_blocks
from s2s.backends.numba.optimise.carry import neighbouring_sums
from s2s.backends.numba.optimise.effects import SLOWER, Effects, dearest
from s2s.backends.numba.polynomial import Poly
from s2s.ir.recursion import deep

MAX_DISTANCE = 60  # how many statements a loop may move past


@dataclass(eq=False)
class Group:
    """Loops that will be joined, or else one statement of another kind."""

    members: list[Statement]
    effects: Effects

    @property
    def loops(self) -> list[Loop]:
        return [s for s in self.members if isinstance(s, Loop) and s.over_axis]


def is_innermost(loop: Loop) -> bool:
    return not any(isinstance(statement, Loop) for statement in walk(loop.body))


def _scatters(loop: Loop) -> bool:
    """Whether the loop stores to places that it looks up, which rules out vectorising."""
    stores = [s for s in walk(loop.body) if isinstance(s, Store)]
    looked_up = {store.target.buffer for store in stores}
    return any(atom in looked_up for s in stores for at in s.target.index for atom in at.atoms)


def own_axis(loops: list[Loop], memory: Buffer, changing: set[Buffer]) -> bool:
    """Whether each trip keeps to a part of the memory that is the same in all the loops."""
    counter = loops[0].counter
    places = [
        (load.buffer, [at.substitute({loop.counter: Poly.of(counter)}) for at in load.index])
        for loop in loops
        for load in accesses(loop.body)
        if load.buffer.memory is memory
    ]
    if len({buffer for buffer, _ in places}) != 1:
        return False
    for first, *others in zip(*(index for _, index in places)):
        slope = first.slope(counter)
        fixed = not changing.intersection(first.atoms) - {counter}
        if slope and slope.constant and fixed and all(other == first for other in others):
            return True
    return False


def only_combined(loops: list[Loop], memory: Buffer) -> bool:
    """Whether the loops do nothing with the memory but add to it, or the like."""
    stores = [s for s in walk(loops) if isinstance(s, Store) and s.target.buffer.memory is memory]
    mentions = Counter(buffer.memory for buffer in mentioned(loops))[memory]
    ways = {store.combine for store in stores}
    return mentions == len(stores) and len(ways) == 1 and None not in ways


def _can_join(group: Group, new: Group, apart: bool) -> bool:
    loops, loop = group.loops, new.loops[0]
    if not loops or loops[0].stop != loop.stop:
        return False
    related = group.effects.touched & new.effects.touched
    if not any(buffer.shape for buffer in related):
        return False
    both, changing = loops + new.loops, group.effects.changed | new.effects.changed
    flat = all(map(is_innermost, both))
    if apart and is_innermost(loop) != is_innermost(loops[0]):
        return False
    if flat and _scatters(loop) != _scatters(loops[0]):
        return False
    return all(
        own_axis(both, memory, changing)
        or only_combined(both, memory)
        and (not flat or not memory.shape or _scatters(loop) or neighbouring_sums(both, memory))
        for memory in group.effects.contested(new.effects)
    )


def _join(groups: list[Group], new: Group, apart: bool) -> bool:
    """Add a loop to the latest group that can take it. What it needs moves ahead of the group."""
    needed: list[Group] = []
    for at in reversed(range(max(len(groups) - MAX_DISTANCE, 0), len(groups))):
        group = groups[at]
        held = any(group.effects.must_precede(other.effects) for other in needed)
        if not held and _can_join(group, new, apart):
            rest = [other for other in groups[at + 1 :] if other not in needed]
            joined = Group(group.members + new.members, group.effects | new.effects)
            groups[at:] = needed
            if not _join(groups, joined, apart):  # it may have linked two earlier groups
                groups.append(joined)
            groups += rest
            return True
        if held or group.effects.must_precede(new.effects):
            needed.insert(0, group)
    return False


def _merged(loops: list[Loop]) -> Loop:
    first, *others = loops
    for loop in others:
        rewrite_all(loop.body, substitution({loop.counter: Poly.of(first.counter)}))
        first.body += loop.body
    return first


def _in_blocks(loops: list[Loop]) -> Loop:
    outer = in_blocks(loops, list(loops))
    count, *body = outer.body
    _fuse(body, outermost=False, apart=True)
    outer.body = [count, *body]
    return outer


@deep
def _fuse(block: list[Statement], outermost: bool, apart: bool = False) -> None:
    groups: list[Group] = []
    for statement in block:
        new = Group([statement], Effects.of(statement))
        if not (new.loops and _join(groups, new, apart)):
            groups.append(new)
    block.clear()
    for group in groups:
        flat = [loop for loop in group.loops if is_innermost(loop)]
        if outermost and len(flat) < len(group.loops) and dearest(flat) >= SLOWER:
            block.append(_in_blocks(group.loops))
            continue
        block.append(_merged(group.loops) if group.loops else group.members[0])
        for body in bodies(block[-1]):
            _fuse(body, outermost and not group.loops)


def fuse_loops(body: list[Statement]) -> None:
    _fuse(body, outermost=True)
