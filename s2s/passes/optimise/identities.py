"""Drops a product with the identity, with which a Jacobian or a Hessian begins.

    seeds = eye n                 t = reshape a, (len a, n)
    d = matmul a, seeds     ->    d = copy t

The reshaping does nothing, except that it fails where the product would.
"""

from __future__ import annotations

import operator

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Op, Value, Var, blocks, definitions
from s2s.ir.opcodes import Opcode
from s2s.rules.registry import primitive


def _size_of_identity(value: Value, defs: dict[Value, Op]) -> Value | None:
    made = defs.get(value)
    if made and made.code is Opcode.LET:
        return _size_of_identity(made.args[0], defs)
    is_identity = made and made.applies(np.eye) and len(made.args) == 1 and not value.type.written
    return made.args[0] if made and is_identity else None


def _is_double_matrix(value: Value) -> bool:
    held = value.type
    return held.only(ty.ARRAY) and held.rank == 2 and held.dtype == np.dtype(float)


def _as_copy(op: Op, size: Value) -> list[Op]:
    """Turn the product into a copy. Returns the operations that must come before it."""
    matrix, rows = op.args[0], Var(None, ty.INTEGER)
    shape = Var(None, ty.tuple_of([rows.type, size.type]))
    checked = Var(None, matrix.type._replace(shape=op.result.type.shape))
    steps = (
        (len, [matrix], rows),
        (syntax.make_tuple, [rows, size], shape),
        (np.reshape, [matrix, shape], checked),
    )
    op.prim, op.args, op.names = primitive(np.copy), [checked], ()
    return [
        Op(Opcode.APPLY, args, [result], span=op.span, prim=primitive(function), derived=True)
        for function, args, result in steps
    ]


def drop_identities(function: Function) -> None:
    defs = definitions(function.body)
    for block in blocks(function.body):
        for op in [op for op in block.ops if op.derived and op.applies(operator.matmul, np.matmul)]:
            if _is_double_matrix(op.args[0]) and (size := _size_of_identity(op.args[1], defs)):
                at = block.ops.index(op)
                block.ops[at:at] = _as_copy(op, size)
