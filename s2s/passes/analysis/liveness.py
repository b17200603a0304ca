"""Finds where each variable is read for the last time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from s2s.ir.nodes import Block, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.recursion import deep

Reads = Callable[[Iterable[Value]], Iterable[Var]]


@dataclass
class Liveness:
    """`after[op]` dies once the operation, with its regions, is done; `before[op]` once its own
    arguments are read. `entry[block]` is dead on entering the block, `exit[block]` on leaving it.
    """

    before: dict[Op, set[Var]] = field(default_factory=dict)
    after: dict[Op, set[Var]] = field(default_factory=dict)
    within: dict[Op, set[Var]] = field(default_factory=dict)  # dies in some branch of an `if`
    entry: dict[Block, set[Var]] = field(default_factory=dict)
    exit: dict[Block, set[Var]] = field(default_factory=dict)


def variables(values: Iterable[Value]) -> Iterable[Var]:
    return (value for value in values if isinstance(value, Var))


def liveness(
    body: Block, reads: Reads = variables, skip: Callable[[Op], bool] = lambda op: False
) -> Liveness:
    """`reads` says which variables some operands really read; `skip` leaves operations out."""
    found = Liveness()
    free: dict[Block, set[Var]] = {}

    @deep
    def collect(block: Block) -> set[Var]:
        needed = set(reads(block.yields))
        for op in reversed(block.ops):
            if not skip(op):
                needed.difference_update(op.results)
                needed.update(reads(op.args), *map(collect, op.regions))
                if op.code is Opcode.REQUIRE:
                    needed.update(block.params[1:])
        free[block] = needed.difference(block.params)
        return free[block]

    @deep
    def scan(block: Block, live: set[Var], pinned: set[Var]) -> None:
        """`live` holds what is live after the block. `pinned` must not die inside it."""

        def read(values: Iterable[Var]) -> set[Var]:
            last = {var for var in values if var not in live}
            live.update(last)
            added.update(last)
            return last

        added: set[Var] = set()
        held = read(pinned)
        found.exit[block] = read(reads(block.yields))
        for op in reversed(block.ops):
            if skip(op):
                continue
            unused = {var for var in op.results if var not in live}
            live.difference_update(op.results)
            inner = set().union(*(free[region] for region in op.regions))
            if op.code is Opcode.IF:
                dying = found.within[op] = inner - live
                for region in op.regions:
                    scan(region, live, set())
                    found.entry[region] |= dying - free[region]
                found.after[op] = unused
            else:
                # A loop reads its free variables on every trip; a handler, after any failure.
                found.after[op] = unused | (
                    inner - live if op.code is not Opcode.PULLBACK else set()
                )
                for region in op.regions:
                    scan(region, live, inner)
            read(inner)
            carried = block.params[1:] if op.code is Opcode.REQUIRE else ()
            found.before[op] = read([*reads(op.args), *carried])
        found.entry[block] = {param for param in block.params if param not in live}
        live.difference_update(added, held)

    collect(body)
    scan(body, set(), set())
    return found
