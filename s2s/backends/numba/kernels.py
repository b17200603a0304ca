"""Finishes a lowered run of operations as a kernel, once it is known which results are needed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from s2s.backends.numba.dtypes import PLAIN
from s2s.backends.numba.loops import (
    Buffer,
    Expr,
    Kernel,
    Load,
    Loop,
    While,
    bodies,
    flatten,
    mentioned,
    rewrite_all,
    substitution,
    walk,
)
from s2s.backends.numba.lowering import Lowering
from s2s.backends.numba.lowering.calls import Handle
from s2s.backends.numba.lowering.tapes import Tape
from s2s.backends.numba.optimise import optimise
from s2s.backends.numba.optimise.allocate import (
    place_allocations,
    remove_allocations,
    temporaries_to_borrow,
    temporaries_to_stack,
)
from s2s.backends.numba.optimise.angles import assume_usual_angles
from s2s.backends.numba.optimise.interrupts import allow_interrupts
from s2s.backends.numba.optimise.jam import jam_rows
from s2s.backends.numba.optimise.lanes import put_rows_in_lanes
from s2s.backends.numba.optimise.parallel import share_among_threads
from s2s.backends.numba.optimise.skip import skip_idle_loops
from s2s.backends.numba.optimise.unit_vectors import cut_round_unit_vectors
from s2s.backends.numba.values import (
    Array,
    Unsupported,
    buffers_of,
    could_mislead,
    is_held_wider,
    is_written,
    kind_of,
)
from s2s.helpers.number_types import with_type
from s2s.ir import types as ty
from s2s.ir.nodes import Var

OBSERVERS: list[Callable[[Kernel], None]] = []  # each is shown every finished kernel


def _changes_type(item: ty.Type) -> bool:
    """Whether an item of a tuple would come back from Numba in another dtype."""
    return item.is_scalar and (is_held_wider(item) or kind_of(item) not in PLAIN)


def _misleads_python(k: Lowering, var: Var) -> bool:
    """Whether Python might compute something else from a value that is held in a wider dtype."""
    if not could_mislead(var.type):
        return False
    readers = [op for op in k.context.readers[var] if not op.applies(with_type) and not op.derived]
    pending = (op for op in readers if op.results and op.results[0] not in k.values)
    unsure = any(op.regions or op.results[0].type.dtype is None for op in pending)
    return unsure or var in k.context.yielded


def _returned(k: Lowering, value: Any, held: ty.Type) -> Any:
    """The buffer, or the tuple of them, in which a value leaves the kernel."""
    if isinstance(value, Tape):
        return value.exports()
    if type(value) is tuple and held.items and held.cls is None:
        if any(map(_changes_type, held.items)):
            raise Unsupported("its result cannot leave compiled code")
        return tuple(_returned(k, *pair) for pair in zip(value, held.items))
    if isinstance(value, Array) and value.shape and held.only(ty.NUMERIC):
        if not value.is_whole and is_written(held):
            raise Unsupported("it gives a view of an array that is written to")
        is_new = not value.is_whole or value.buffer not in flatten(k.params.values())
        if k.context.layout_matters and is_new and len(value.shape) > 1:
            raise Unsupported("the order in memory of its result matters")
        kind = value.kind if held.dtype is None or is_written(held) else kind_of(held)
        return (value if value.is_whole and value.kind == kind else k.copy(value, kind)).buffer
    if not isinstance(value, Expr) or held.only(ty.ARRAY):
        raise Unsupported("its result cannot leave compiled code")
    return value.buffer if isinstance(value, Load) else next(buffers_of(k.variable(value)))


def returned(k: Lowering, var: Var) -> Any:
    if _misleads_python(k, var):
        raise Unsupported("Python needs its result, whose dtype varies")
    if var in k.unbound:
        raise Unsupported("only one of its branches gives a value that Python needs")
    value = k.values[var]
    return value.position.atom if isinstance(value, Handle) else _returned(k, value, var.type)


def _use_solved_sizes(k: Lowering, kernel: Kernel) -> None:
    """Write each size in terms of as few as the checks on entry allow."""
    rewrite_all(kernel.body, substitution(k.solved))
    counters = [s.counter for s in walk(kernel.body) if isinstance(s, Loop)]
    for buffer in {*mentioned(kernel.body), *flatten(kernel.params), *counters}:
        buffer.shape = tuple(size.substitute(k.solved) for size in buffer.shape)
        buffer.low, buffer.high = (n and n.substitute(k.solved) for n in (buffer.low, buffer.high))


def _sizes_to_fix(k: Lowering, kernel: Kernel) -> list[Buffer]:
    """The sizes that count the trips of inner loops, where a constant pays if it is small."""
    outer = [s for s in walk(kernel.body) if isinstance(s, Loop | While)]
    inner = [s for loop in outer for body in bodies(loop) for s in walk(body)]
    counts = [s.stop for s in inner if isinstance(s, Loop)] + k.inner_sizes
    atoms = (atom for count in counts for atom in count.substitute(k.solved).atoms)
    return [atom for atom in dict.fromkeys(atoms) if atom in k.given]


def finish(k: Lowering, results: Sequence[Any], compact: bool = False) -> Kernel:
    """A `compact` kernel leaves out what pays only on large arrays or in long loops."""
    unused = k.solved.keys() - set(flatten(results))
    sizes = {atom: place for atom, place in k.sizes.items() if atom not in unused}
    kernel = Kernel(
        list(k.params.values()), k.scopes[0].body, list(results), sizes, compact=compact
    )
    remove_allocations(kernel.body)
    for buffer in flatten(kernel.results):
        buffer.pinned = True
    _use_solved_sizes(k, kernel)
    optimise(kernel)
    if not compact:
        kernel.fixed = _sizes_to_fix(k, kernel)
        share_among_threads(kernel.body, k.in_routines.substitute(k.solved))
    for each in (kernel, *kernel.parts):
        if not compact:
            put_rows_in_lanes(each, kernel)
        skip_idle_loops(each.body)
        if not compact:
            jam_rows(each.body)
            cut_round_unit_vectors(each.body)
        assume_usual_angles(each.body)
        place_allocations(each.body)
        each.stacked = set() if compact else temporaries_to_stack(each, kernel.fixed)
    kernel.borrowed = set() if compact else temporaries_to_borrow(kernel)
    allow_interrupts(kernel.body)
    for observe in OBSERVERS:
        observe(kernel)
    return kernel
