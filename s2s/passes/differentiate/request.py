"""What is asked of differentiation, and the call of the model that it starts from."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from s2s.errors import Span
from s2s.helpers import checks
from s2s.ir import syntax
from s2s.ir.nodes import Builder, Function, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.prelude.pandas.steps import exported

_STARS: dict[Any, str] = {
    inspect.Parameter.VAR_POSITIONAL: "*",
    inspect.Parameter.VAR_KEYWORD: "**",
}


class Guard(NamedTuple):
    """A call that checks or converts parameters before anything else runs."""

    function: Any
    names: tuple[str, ...]
    extra: tuple[Any, ...] | None = ()  # what follows the parameter; None to pass names by keyword
    converts: bool = False  # the result replaces the parameter


@dataclass
class Request:
    """Which derivative is wanted, and of what."""

    kind: str  # a key of `entry.KINDS`
    name: str
    signature: inspect.Signature
    wrt: Sequence[str]
    bare: bool = False  # a single gradient, not a tuple of one
    has_aux: bool = False
    guards: list[Guard] = field(default_factory=list)
    style: str = "push"  # a key of `entry.STYLES`
    named_seed: bool = False  # write `dz = 1.0`, rather than fold the seed into the first step
    small: bool = False  # an example has shown the arrays, and none has many entries
    for_reading: bool = False  # the derivative goes into a file, with no kernels
    mode: str = "auto"  # of a Jacobian
    sparse: bool = False
    checkpoint: bool = False
    by_tangent: bool = False  # a gradient in forward mode, which raises unless it is finite
    twice: bool = False  # an outer derivative passes through this one
    seen: Sequence[tuple[str, Any]] = ()  # as in `Options`
    model: Any = None  # as `caller` takes it, for the kinds that are built from other derivatives

    @property
    def needs_scalar(self) -> bool:
        return self.kind in ("grad", "value_and_grad", "hessian", "hvp")

    def keywords(self) -> tuple[str | None, ...]:
        """How the derivative passes each of its parameters on, as in `Op.names`."""
        params = self.signature.parameters.values()
        return tuple(p.name if p.kind is p.KEYWORD_ONLY else _STARS.get(p.kind) for p in params)


def caller(callee: Any, request: Request, span: Span | None) -> Function:
    """Untyped IR that calls the model with the parameters. With no callee, it is the first."""
    code = Builder(span=span)
    params = list(request.signature.parameters.values())
    code.block.params = values = [Var(param.name, keep=True) for param in params]
    names = request.keywords()
    result: Value
    if callee is None:
        result = code.add(Opcode.CALL, values, names=names)
    else:
        result = code.add(Opcode.CALL, [callee, *values], names=(None, *names))
    aux = None
    if request.has_aux:
        pair = code.call(syntax.unpack, result, 2)
        result, aux = (code.call(operator.getitem, pair, k) for k in range(2))
    result = code.call(exported, result)
    if request.needs_scalar:
        result = code.call(checks.as_scalar, result)
    if aux is not None:
        result = code.call(syntax.make_tuple, result, code.call(syntax.detach, aux))
    code.block.yields = [result]
    return Function(request.name, code.block, span, request.signature)
