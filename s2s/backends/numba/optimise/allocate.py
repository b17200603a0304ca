"""Allocates each temporary array just before its first use, but outside as many loops as it can.

Only an array that outlives its trip, such as one that a later trip writes to, is made afresh.
"""

from __future__ import annotations

from collections import Counter

from s2s.backends.numba.loops import (
    Allocate,
    Buffer,
    Call,
    Do,
    Kernel,
    Launch,
    Load,
    Loop,
    Statement,
    accesses,
    blocks,
    bodies,
    buffers_in,
    flatten,
    mentioned,
    outer_blocks,
    walk,
    written,
)
from s2s.backends.numba.polynomial import Poly, product
from s2s.helpers.kernel_workspace import STACK_BYTES
from s2s.ir.recursion import deep

MAX_STACKED = 128  # arrays in one function, which then take 64 kB; a thread may have only 512


def remove_allocations(body: list[Statement]) -> None:
    """Take out those that can go anywhere, so that they are not in the optimiser's way."""
    for statement in walk(body):
        if isinstance(statement, Allocate):
            statement.target.buffer.movable = not statement.target.buffer.pinned
    for block in blocks(body):
        block[:] = [s for s in block if not isinstance(s, Allocate) or s.target.buffer.pinned]


def _widen(body: list[Statement], buffers: list[Buffer]) -> None:
    """Give an array whose size depends on a loop's counter the room that any trip needs."""
    counters = {s.counter for s in walk(body) if isinstance(s, Loop)}
    known = set(mentioned(body)) - set(written(body))
    whole = {load.buffer for load in accesses(body) if not load.is_element}

    def widest(size: Poly) -> Poly:
        most = size.highest(counters.__contains__)
        return most if known.issuperset(most.atoms) else size

    for buffer in buffers:
        if buffer not in whole:
            buffer.shape = tuple(map(widest, buffer.shape))


@deep
def _place(block: list[Statement], pending: dict[Buffer, None]) -> None:
    done: list[Statement] = []
    for statement in block:
        first_used = [b for b in dict.fromkeys(mentioned([statement])) if b in pending]
        defined = set(written([statement])) if first_used and bodies(statement) else set()
        for buffer in first_used:
            if not any(atom in defined for size in buffer.shape for atom in size.atoms):
                done.append(Allocate(Load(buffer)))
                del pending[buffer]
        for body in bodies(statement) if pending else ():
            _place(body, pending)
        done.append(statement)
    block[:] = done


def place_allocations(body: list[Statement]) -> None:
    buffers = [b for b in dict.fromkeys(mentioned(body)) if b.shape and b.movable]
    for buffer in buffers:
        buffer.movable = False
    _widen(body, buffers)
    mentions, pending = Counter(mentioned(body)), dict.fromkeys(buffers)
    for arm in reversed(outer_blocks(body)[1:]):  # so that the other arm does not pay for them
        inside = Counter(mentioned(arm))
        own = {b: None for b in pending if not b.pinned and inside[b] == mentions[b]}
        pending = {b: None for b in pending if b not in own}
        _place(arm, own)
    _place(body, pending)


def temporaries_to_borrow(kernel: Kernel) -> set[Buffer]:
    """The arrays to take from a workspace, which gives nothing back until the kernel returns.

    So it suits those that are allocated once, and those that a tape keeps, but never a result.
    """
    steps = list(walk(kernel.body))
    calls = [s.value for s in steps if isinstance(s, Do) and isinstance(s.value, Call)]
    saved = {b.memory for call in calls if call.function is list.append for b in buffers_in(call)}
    once = {s for block in outer_blocks(kernel.body) for s in block}
    results = {buffer.memory for buffer in flatten(kernel.results)}
    found = {
        s.target.buffer
        for s in steps
        if isinstance(s, Allocate) and (s in once or s.target.buffer.memory in saved)
    }
    found = {buffer for buffer in found if buffer.memory not in results}
    # The sums that threads hand in are small, and not worth the cost of passing a workspace.
    pieces = [s.stop for s in steps if isinstance(s, Launch)]
    large = (b for b in found if b.shape[0] not in pieces and any(n.atoms for n in b.shape))
    return found if any(large) else set()


def temporaries_to_stack(kernel: Kernel, fixed: list[Buffer]) -> set[Buffer]:
    """The arrays that nothing else holds, and whose sizes may be small constants to Numba."""
    made = [s.target.buffer for s in walk(kernel.body) if isinstance(s, Allocate)]
    used = (s for s in walk(kernel.body) if isinstance(s, Do | Launch))
    handed_on = set(mentioned(used))

    def may_be_small(buffer: Buffer) -> bool:
        least = product(buffer.shape).substitute(dict.fromkeys(fixed, Poly.of(2))).constant
        return least is not None and least * buffer.kind.numpy.itemsize <= STACK_BYTES

    found = [b for b in made if b not in handed_on and not b.pinned and may_be_small(b)]
    return set(found[:MAX_STACKED])
