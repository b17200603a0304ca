"""Says when a gradient may be taken in forward mode: with one number as its input, and a loop.

One tangent costs what one adjoint does, and needs no tape and no second loop. It is chosen only
where the two modes give the same refusals, and a finite tangent is sure to be the gradient. A
tangent can overflow where the adjoint has vanished, so reverse mode has the last word on any other.
"""

from __future__ import annotations

from s2s.ir import primitive as kinds
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Op, walk
from s2s.ir.opcodes import Opcode
from s2s.passes.differentiate.request import Request

_PLAIN = (kinds.LINEAR, kinds.MULTILINEAR, kinds.MEMORY, kinds.STRUCTURAL, kinds.DISCRETE)


def _is_alike_in_both_modes(op: Op) -> bool:
    values, prim = (*op.args, *op.results), op.prim
    if op.refusal or op.code in (Opcode.INVOKE, Opcode.TRY, Opcode.WITH):
        return False
    if not any(value.type.varied for value in values):
        return True
    sites = (site for value in values for site in value.type.reachable())
    if any(site.shared and site.written or site.kind in (ty.RECORD, ty.FOREIGN) for site in sites):
        return False
    if prim is None or prim.derivative in _PLAIN:
        return True
    if prim.derivative == kinds.OPAQUE:
        return prim.pure and not any(result.type.varied for result in op.results)
    if prim.derivative != kinds.ELEMENTWISE:
        return prim.reduces
    # A carried tangent that is zero counts as discarded, and would hide the pole of a root.
    return not prim.pole or prim.benign(*op.args) or op.applies(*kinds.QUOTIENTS)


def goes_forward(primal: Function, request: Request) -> bool:
    if request.kind not in ("grad", "value_and_grad"):
        return False
    params = dict(zip(request.signature.parameters, primal.body.params))
    inputs, ops = [params[name].type for name in request.wrt], list(walk(primal.body))
    one_number = len(inputs) == 1 and inputs[0].is_scalar and inputs[0].is_real
    plain = not (request.has_aux or request.twice or request.checkpoint or primal.changes_outside)
    loops = any(op.is_loop and any(v.type.varied for v in op.results) for op in ops)
    return one_number and plain and loops and all(map(_is_alike_in_both_modes, ops))
