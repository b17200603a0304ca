"""Writes the Python that calls the kernels, from a partition."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

from s2s.backends.numba import kernels
from s2s.backends.numba.loops import FLOAT, Buffer, Kernel, flatten, walk
from s2s.backends.numba.lowering.calls import Handle
from s2s.backends.numba.lowering.products import calls_fortran
from s2s.backends.numba.partition import Partition, Run
from s2s.backends.numba.printer import KernelDefinition
from s2s.backends.numba.values import as_given_back, as_received, kind_of
from s2s.errors import Obstacle
from s2s.helpers import kernel as runtime
from s2s.helpers import kernel_calls, kernel_draws, kernel_linalg, kernel_threads, kernel_workspace
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Op, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DISCRETE, OPAQUE, Primitive

RUNNERS = runtime.run, kernel_workspace.run_in_workspace


def note(text: str) -> Op:
    return Op(Opcode.SECTION, payload=text)


def apply(ops: list[Op], function: Any, *args: Any, result: Var | None = None) -> Var:
    """Append a call that has no effects."""
    values = [arg if isinstance(arg, Var | Const) else Const(arg) for arg in args]
    ops.append(Op(Opcode.APPLY, values, [result or Var()], prim=Primitive(function, DISCRETE)))
    return ops[-1].result


def _argument(ops: list[Op], var: Var, partition: Partition) -> Value:
    """A value, in the one form that the kernel was written for."""
    convert, held = as_received(var.type)[0], var.type
    made = partition.context.defs.get(var)
    in_python = made and any(made in steps for steps in partition.plan.values())
    if in_python and not convert and _is_numpy_scalar(held) and kind_of(held) == FLOAT:
        convert = float  # the derivative of a NumPy number may be an array with no axes
    var = apply(ops, runtime.if_set, var) if var in partition.context.may_be_none else var
    return apply(ops, convert, var) if convert else var


def _size(ops: list[Op], kernel: Kernel, params: list[Value], atom: Buffer) -> Value:
    """The Python for a size that the kernel is given."""
    buffer, axis = kernel.sizes.get(atom, (atom, None))
    value, nested = next(pair for pair in zip(params, kernel.params) if buffer in flatten(pair[1]))
    while nested is not buffer:
        at = next(k for k, item in enumerate(nested) if buffer in flatten(item))
        value, nested = apply(ops, operator.getitem, value, at), nested[at]
    if axis is None:
        return value
    return apply(ops, operator.getitem, apply(ops, getattr, value, "shape"), axis)


def _call(run: Run, partition: Partition, name: str, compact: bool) -> list[Op]:
    kernel = kernels.finish(run.lowering, list(run.results.values()), compact)
    ops: list[Op] = []
    params, definition = list(run.lowering.params), Const(KernelDefinition(kernel, name))
    lowering, objects = run.lowering, Var("objects", keep=True)
    if lowering.bridge:
        apply(ops, syntax.make_list, *lowering.objects, result=objects)
        apply(ops, kernel_calls.bridge, objects, *lowering.calls, result=lowering.bridge)
    for state, source in lowering.twisters.values():
        apply(ops, kernel_draws.twister_of, source, result=state)
        ops[-1].prim = Primitive(kernel_draws.twister_of, DISCRETE, effect=True)
    args = [_argument(ops, var, partition) for var in params]
    if any(calls_fortran(s) for each in (kernel, *kernel.parts) for s in walk(each.body)):
        prim = Primitive(kernel_linalg.check_blas, DISCRETE, effect=True)
        ops.append(Op(Opcode.APPLY, [], [Var()], prim=prim))
    if kernel.fixed:
        sizes = [_size(ops, kernel, args, atom) for atom in kernel.fixed]
        short = [tuple(map(kernel.fixed.index, kernel.short))] * bool(kernel.short)
        given = apply(ops, syntax.make_tuple, *sizes)
        args.append(apply(ops, runtime.small, definition, given, *short))
    if kernel.parts:
        args.append(apply(ops, kernel_threads.threads_allowed))
    # Numba gives Python's numbers, which would raise where NumPy's do not.
    handles = [var for var in run.results if isinstance(lowering.values[var], Handle)]
    wrapped = {v: Var(v.name) for v in run.results if v in handles or _is_numpy_scalar(v.type)}
    results = [wrapped.get(var, var) for var in run.results] or [Var()]
    prim = Primitive(RUNNERS[bool(kernel.borrowed)], OPAQUE, unseen=True)
    ops.append(Op(Opcode.APPLY, [definition, *args], results, prim=prim))
    for state, source in lowering.twisters.values():
        apply(ops, kernel_draws.set_twister, source, state)
        ops[-1].prim = Primitive(kernel_draws.set_twister, DISCRETE, effect=True)
    for var, plain in wrapped.items():
        convert = (operator.getitem, objects) if var in handles else (as_given_back(var.type),)
        apply(ops, *convert, plain, result=var)
    return ops + run.views


def _is_numpy_scalar(held: ty.Type) -> bool:
    return held.only(ty.NUMERIC) and bool(held.kinds & ty.SCALAR) and held.shape == ()


def notes(obstacles: Iterable[Obstacle]) -> list[Op]:
    return list(map(note, dict.fromkeys(obstacle.note for obstacle in obstacles)))


def call_kernels(
    partition: Partition,
    block: Block,
    name: str,
    obstacles: dict[Op, list[Obstacle]],
    compact: bool,
) -> None:
    """Replace each run by a call of its kernel, and say why the rest is Python."""
    block.ops = []
    for step in partition.plan[block]:
        if isinstance(step, Run):
            block.ops += _call(step, partition, name, compact)
            continue
        block.ops += [*notes(obstacles.get(step, ())), step]
        for region in filter(partition.plan.__contains__, step.regions):
            call_kernels(partition, region, name, obstacles, compact)
