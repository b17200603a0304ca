"""Checks that a finished kernel is well formed. The tests run it on every kernel that they build.

It finds what Numba would refuse to compile, such as a name that is read before it is set, and what
Numba would compile all too readily, such as a pointer to an array whose strides are not known.
"""

from __future__ import annotations

from collections.abc import Iterable

from s2s.backends.numba.loops import (
    Allocate,
    Break,
    Buffer,
    Call,
    Do,
    Kernel,
    Launch,
    Load,
    Loop,
    Statement,
    Store,
    While,
    bodies,
    buffers_in,
    expressions,
    flatten,
    parts,
    walk,
)
from s2s.backends.numba.lowering.products import calls_fortran


class InvalidKernel(AssertionError):
    """A fault of the compiler, never of the model."""


def _require(condition: object, complaint: str, subject: Buffer | Statement) -> None:
    if not condition:
        name = getattr(subject, "name", None) or type(subject).__name__
        raise InvalidKernel(f"`{name}` {complaint}")


def _assigned(statement: Statement) -> Buffer | None:
    """The name that a statement binds. Storing an element of an array binds none."""
    target: Load | None = getattr(statement, "target", None)
    updates = isinstance(statement, Store) and (
        statement.combine or statement.target.index or statement.target.buffer.boxed
    )
    return target.buffer if target and not updates else None


class _Verifier:
    def __init__(self, kernel: Kernel) -> None:
        # Set on some path so far. The reverse sweep reads in one branch what another one set.
        self.known = {*flatten(kernel.params), *kernel.sizes}
        self.allocated = {s.target.buffer for s in walk(kernel.body) if isinstance(s, Allocate)}

    def read(self, buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            _require(buffer in self.known, "is used before it is set", buffer)

    def block(self, block: list[Statement], in_loop: bool) -> None:
        for statement in block:
            self.statement(statement, in_loop)

    def statement(self, statement: Statement, in_loop: bool) -> None:
        assigned = _assigned(statement)
        for expr in expressions(statement):
            if not (assigned and expr is getattr(statement, "target", None)):
                self.read(buffers_in(expr))
            self.ranks(statement, [part for part in parts(expr) if isinstance(part, Load)])
        if isinstance(statement, Store):
            same = statement.value.kind == statement.target.kind
            _require(same, "is given a value of another dtype", statement.target.buffer)
        self.known.update([assigned] if assigned else [])
        _require(in_loop or not isinstance(statement, Break), "is outside any loop", statement)
        if isinstance(statement, Do) and calls_fortran(statement):
            assert isinstance(statement.value, Call)
            for buffer in (x.buffer for x in statement.value.args if isinstance(x, Load)):
                _require(buffer in self.allocated, "may not be contiguous", buffer)
        counters = {statement.counter} if isinstance(statement, Loop) else set()
        self.known |= counters
        for body in bodies(statement):
            self.block(body, in_loop or isinstance(statement, Loop | While))
        self.known -= counters

    def ranks(self, statement: Statement, loads: list[Load]) -> None:
        takes_arrays = isinstance(statement, Do | Launch | Allocate)
        for load in loads:
            fewer = takes_arrays and len(load.index) < len(load.buffer.shape)
            _require(load.is_element or fewer, "has the wrong number of indices", load.buffer)


def verify_kernel(kernel: Kernel, allocated: Iterable[Buffer] = ()) -> None:
    """A part may be given arrays that its kernel has `allocated`."""
    verifier = _Verifier(kernel)
    verifier.allocated.update(allocated)
    shapes = (size for buffer in flatten(kernel.params) for size in buffer.shape)
    verifier.read(atom for size in shapes for atom in size.atoms)
    verifier.block(kernel.body, in_loop=False)
    verifier.read(flatten(kernel.results))
    for part in kernel.parts:
        verify_kernel(part, verifier.allocated)
