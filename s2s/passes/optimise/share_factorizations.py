"""Factorizes a matrix once, where it is both inverted and solved with.

                                     w = whitening a
    x = solve a, b                   x = shared_solve w, a, b
    s, d = slogdet a        ->       s, d = shared_slogdet w, a
    v = invert (transpose a)         v = shared_invert w, (transpose a)

NumPy keeps no factors, so the gradient of a Gaussian likelihood would otherwise take four LU
factorizations. The helpers use a Cholesky factor if the matrix has one, and else call NumPy.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from s2s.helpers import linalg
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, Var, blocks
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import GENERAL, Primitive, memory, writes_within

_WHITENING = Primitive(linalg.whitening, GENERAL)
_SHARED = {
    ty.Known(np.linalg.solve): Primitive(linalg.shared_solve, GENERAL),
    ty.Known(np.linalg.slogdet): Primitive(linalg.shared_slogdet, GENERAL),
    ty.Known(linalg.invert): Primitive(linalg.shared_invert, GENERAL),
}


def _is_real_matrix(value: Value) -> bool:
    t = value.type
    return t.only(ty.ARRAY) and t.rank == 2 and t.dtype is not None and t.dtype == np.float64


def _factorizations(block: Block) -> dict[Value, list[Op]]:
    """The operations that factorize each matrix or its transpose."""
    sources: dict[Value, Value] = {}
    found = defaultdict(list)
    for op in block.ops:
        if op.function is np.transpose and len(op.args) == 1:
            sources[op.result] = op.args[0]
        elif ty.Known(op.function) in _SHARED and not any(op.names):
            found[sources.get(op.args[0], op.args[0])].append(op)
    return found


def _is_worth_sharing(block: Block, matrix: Value, ops: list[Op]) -> bool:
    inverted = any(op.function is linalg.invert for op in ops)
    solved = any(op.function is np.linalg.solve for op in ops)
    if not (inverted and solved and _is_real_matrix(matrix)):
        return False
    return not writes_within(*block.ops) & memory(matrix.type)


def share_factorizations(function: Function) -> None:
    for block in blocks(function.body):
        for matrix, ops in _factorizations(block).items():
            if _is_worth_sharing(block, matrix, ops):
                factor = Var("factor", ty.Type(ty.FOREIGN), keep=True)
                made = Op(Opcode.APPLY, [matrix], [factor], span=ops[0].span, prim=_WHITENING)
                block.ops.insert(block.ops.index(ops[0]), made)
                for op in ops:
                    op.prim = _SHARED[ty.Known(op.function)]
                    op.args, op.names = [factor, *op.args], ()
