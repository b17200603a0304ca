"""Writes a derivative again as a function that Numba can compile, for callers under `njit`.

    X = model.X                              def constants(defaults): return (model.X,)
    g = run(kernel, w, X, small(...))   ->   def in_numba(w, X): return finished(kernel(w, X, ...))

It calls the same kernels. What does not depend on the arguments is computed once, when the caller
is compiled, just as Numba freezes a global. `helpers/from_numba.py` does the rest.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from s2s.backends.numba.driver import RUNNERS, apply
from s2s.backends.numba.values import CASTS, DTYPES, Unsupported, kind_of
from s2s.helpers import checks, kernel, kernel_linalg, kernel_threads, shadows
from s2s.helpers.from_numba import callable_from_numba, finished
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, copy_block, free_variables, walk_op
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import DISCRETE, OPAQUE, Primitive, has_effect
from s2s.passes.optimise.dead_code import remove_dead_code

# These mean the same to Numba as to Python.
_PLAIN = (syntax.make_tuple, len, np.shape, np.copy, *CASTS.values(), *DTYPES.values())
# Numba's own check of the types, and that of the shapes here, take the place of these.
_GUARDS = (checks.check_arrays, checks.check_array, checks.check_real, checks.check_scalar)
_GUARDS += (checks.check_integer, checks.check_length)  # type: ignore[assignment]


class Version(NamedTuple):
    """A derivative for arguments of known types, and its code with kernels, if it has any."""

    params: dict[str, Var]
    types: dict[str, ty.Type]
    result: ty.Type
    code: Iterator[Block]  # the ways to compile it, best first


def numba_type(held: ty.Type) -> str | None:
    """As Numba writes it in a signature."""
    if held.only(ty.TUPLE) and held.items and held.cls is None:
        items = [item for item in map(numba_type, held.items) if item]
        return f"Tuple(({', '.join(items)},))" if len(items) == len(held.items) else None
    if not held.only(ty.NUMERIC) or held.rank is None or held.rank and held.dtype is None:
        return None
    try:
        name = kind_of(held).value.replace("bool", "boolean")
    except Unsupported:
        return None
    return f"{name}[{':, ' * (held.rank - 1)}::1]" if held.rank else name


def _give_up_if(ops: list[Op], test: Any, *operands: Any) -> None:
    fail = Op(Opcode.APPLY, [Const(None)], [Var()], prim=Primitive(finished, DISCRETE, effect=True))
    ops.append(Op(Opcode.IF, [apply(ops, test, *operands)], [], [Block(ops=[fail]), Block()]))


def _received(ops: list[Op], value: Var, held: ty.Type, sizes: dict[Any, Value]) -> Value:
    """An argument as the kernels expect it, if it has the shape that the code was written for."""
    if held.items:
        parts = [(apply(ops, operator.getitem, value, k), t) for k, t in enumerate(held.items)]
        return apply(ops, syntax.make_tuple, *(_received(ops, *part, sizes) for part in parts))
    for axis, dim in enumerate(held.shape if isinstance(held.shape, tuple) else ()):
        size = apply(ops, operator.getitem, apply(ops, getattr, value, "shape"), axis)
        if isinstance(dim, int) or dim in sizes:
            _give_up_if(ops, operator.ne, size, sizes.get(dim, dim))
        elif dim is not None:
            sizes[dim] = size
            if ty.is_not_one(dim):
                _give_up_if(ops, operator.eq, size, 1)
    return apply(ops, float, value) if held.is_scalar and held.dtype == np.float64 else value


def _translated(op: Op) -> list[Op] | None:
    """An operation that depends on the arguments, as Numba can compile it."""
    ops: list[Op] = []
    if op.applies(*RUNNERS):
        room = [apply(ops, np.empty, 1, np.int64)] if op.function is not kernel.run else []
        called = Var()
        ops.append(
            replace(op, args=op.args + room, results=[called], prim=Primitive(syntax.call, OPAQUE))
        )
        ops.append(replace(op, args=[called], prim=Primitive(finished, DISCRETE, effect=True)))
    elif op.applies(shadows.laid_out_copy, shadows.snapshot) and op.args[0].type.only(ty.ARRAY):
        apply(ops, np.copy, op.args[0], result=op.result)
    elif op.applies(np.transpose) and len(op.args) == 1:
        apply(ops, np.ascontiguousarray, apply(ops, np.transpose, *op.args), result=op.result)
    elif op.applies(checks.as_seed):
        _give_up_if(ops, operator.ne, *(apply(ops, np.shape, arg) for arg in op.args))
        ops.append(Op(Opcode.LET, op.args[:1], op.results))
    elif op.applies(operator.getitem) and not op.args[0].type.only(ty.NUMERIC | ty.LIST):
        return [op] if isinstance(op.args[1], Const) else None
    elif not (op.applies(*_GUARDS) or op.code is Opcode.SECTION):
        is_shape = (
            op.applies(getattr) and isinstance(op.args[1], Const) and op.args[1].value == "shape"
        )
        return [op] if op.code is Opcode.LET or op.applies(*_PLAIN) or is_shape else None
    return ops


def _can_be_frozen(op: Op) -> bool:
    def is_check(inner: Op) -> bool:
        from_checks = getattr(inner.function, "__module__", None) == checks.__name__
        return from_checks or inner.applies(kernel_linalg.check_blas)

    changes = any(result.type.holds_written for result in op.results)
    return not changes and all(is_check(each) or not has_effect(each) for each in walk_op(op))


def _split(version: Version, code: Block, name: str) -> tuple[Function, Function | None] | None:
    """The function for Numba, and the one that gives its constants, if it has any."""
    defaults, ahead, ops = Var("defaults", keep=True), list[Op](), list[Op]()
    params, sizes, given = [], dict[Any, Value](), dict[Any, Any]()
    for label, param in version.params.items():
        if label in version.types:
            params.append(Var(label, keep=True))
            given[param] = replace(param, type=version.types[label])
            received = _received(ops, params[-1], version.types[label], sizes)
            ops.append(Op(Opcode.LET, [received], [given[param]]))
        else:
            given[param] = apply(ahead, operator.getitem, defaults, label, result=replace(param))
    code = copy_block(code, given)
    varying = {result for op in ops for result in op.results}
    for op in code.ops:
        if op.applies(kernel.small, kernel_threads.threads_allowed):
            # No size is compiled in, and the caller may have threads of its own.
            made = [each.args for each in [*ops, *ahead] if set(op.args[1:]) & set(each.results)]
            ops.append(Op(Opcode.LET, [Const(((),) * len(made[0]) if made else 1)], op.results))
        elif varying.isdisjoint(free_variables(Block(ops=[op]))) and _can_be_frozen(op):
            ahead.append(op)
            continue
        elif (translated := _translated(op)) is not None:
            ops += translated
        else:
            return None
        varying.update(op.results)
    compiled = Function(f"{name}_in_numba", Block(params, ops, code.yields))
    remove_dead_code(compiled)
    frozen = free_variables(compiled.body)
    if not all(numba_type(var.type) or var.type is ty.ANY for var in frozen):
        return None
    row = apply(ahead, syntax.make_tuple, *frozen)
    constants = Function(f"{name}_constants", copy_block(Block([defaults], ahead, [row]), {}))
    compiled.body = copy_block(Block(params + frozen, compiled.body.ops, compiled.body.yields), {})
    return compiled, constants if ahead[1:] else None


def _described(ops: list[Op], version: Version, name: str) -> Value | None:
    """The version as `helpers/from_numba.py` takes it."""
    result, given = numba_type(version.result), map(numba_type, version.types.values())
    if result is None:
        return None
    ways = (_split(version, code, name) for code in version.code)
    functions = next(filter(None, ways), (None, None))
    signature = f"{result}({', '.join(map(str, given))})"
    return apply(ops, syntax.make_tuple, Const(tuple(version.types)), signature, *functions)


def versions_of(entry: Function, versions: Sequence[Version]) -> Function:
    """A function that gives the versions, for the Python API."""
    ops: list[Op] = []
    found = filter(None, [_described(ops, version, entry.name) for version in versions])
    row = apply(ops, syntax.make_tuple, *found)
    return Function("versions_for_numba", Block(ops=ops, yields=[row]))


def registration(entries: dict[Function, list[Version]]) -> Function | None:
    """A function for a standalone module to call once it is loaded."""
    ops: list[Op] = []
    for entry, versions in entries.items():
        if found := list(filter(None, [_described(ops, each, entry.name) for each in versions])):
            calls = [(callable_from_numba, entry, *found)]
            for function, *args in calls + [(register_jitable, w) for w in entry.wrappers]:
                apply(ops, function, *args)
                ops[-1].prim = Primitive(function, DISCRETE, effect=True)
    doc = "Let code under `numba.njit` call the derivatives."
    return (
        Function("register_with_numba", Block(ops=ops, yields=[Const(None)]), doc=doc)
        if ops
        else None
    )
