"""Wraps the sweeps as the functions that users call: guards and copies first, results last."""

from __future__ import annotations

import inspect
import operator
import statistics
from dataclasses import replace
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from s2s.helpers import checks, shadows
from s2s.helpers.adjoints import as_gradient
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Builder, Const, Function, Op, Value, Var, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import OPAQUE, Primitive
from s2s.passes.batch.directions import SEEDS, Batch, LinearBatch
from s2s.passes.differentiate.forward import Forward
from s2s.passes.differentiate.guards import Term, sparse
from s2s.passes.differentiate.pull import Pull
from s2s.passes.differentiate.request import Guard, Request
from s2s.passes.differentiate.reverse import Reverse
from s2s.passes.differentiate.sweep import Context, Sweep
from s2s.prelude.derivatives import BATCHED, COMPOSED, Settings, derive, with_keywords
from s2s.prelude.tangents import require_finite
from s2s.rules.registry import primitive

FORWARD, REVERSE = "Forward sweep", "Reverse sweep"
STYLES = {"push": Reverse, "pull": Pull}


def _outside_arrays(code: Sweep) -> list[Value]:
    """The global arrays that the model reads. One of them may also be passed as an argument."""
    reads = (op for op in walk(code.function.body) if op.code is Opcode.EXTERN)
    arrays = {op.link.place: op for op in reads if op.result.type.only(ty.ARRAY)}
    copies = [replace(op, results=[replace(op.result)], span=None) for op in arrays.values()]
    code.block.ops += copies
    return [op.result for op in copies]


def _check_arrays(code: Sweep, stated: dict[str, tuple[Any, ...]]) -> None:
    """One guard for the shapes of all arrays. Each row has an array, its shape and its dtype."""
    usual = statistics.mode(dtype for _, _, dtype in stated.values())
    rows = {
        name: code.call(syntax.make_tuple, *(row[:2] if row[2] is usual else row))
        for name, row in stated.items()
    }
    code.call(checks.check_arrays, *[usual] * bool(usual), **rows)


def _guarded(code: Sweep, guards: list[Guard], params: dict[str, Var]) -> dict[str, Value]:
    """Write the guards. Returns the arguments, as they are after any conversion."""
    given: dict[str, Value] = dict(zip(params, code.block.params))
    for function, names, extra, converts in guards:
        if extra is None:
            code.call(function, **{name: given[name] for name in names})
        elif function is checks.check_arrays:
            _check_arrays(code, {name: (given[name], *row) for name, *row in extra})
        elif converts:
            args, converted = [given[names[0]], *map(Const, extra)], replace(params[names[0]])
            prim = Primitive(function, OPAQUE, view=True)
            code.block.ops.append(Op(Opcode.APPLY, args, [converted], prim=prim))
            given[names[0]] = converted
        else:
            code.call(function, given[names[0]], *extra)
    return given


def _begin(code: Sweep, request: Request) -> dict[str, Var]:
    """Write the guards and the copies of arguments. Returns the parameters by name."""
    params = dict(zip(request.signature.parameters, code.function.body.params))
    code.block.params = [replace(p, type=p.type._replace(known=None)) for p in params.values()]
    code.span = None
    given = _guarded(code, request.guards, params)
    outside = _outside_arrays(code)
    for name, param in params.items():
        others = [given[k] for k, other in params.items() if k != name and other.type.reachable()]
        own = code.private(param, given[name], *others, *outside)
        code.block.ops.append(Op(Opcode.LET, [own], [param]))
    return params


def _section(code: Sweep, title: str) -> None:
    code.block.ops.append(Op(Opcode.SECTION, payload=title))


def _items(code: Sweep, value: Value) -> list[Value] | None:
    made = code.analysis.defs.get(value)
    return made.args if made and made.function is syntax.make_tuple else None


class _Inputs(NamedTuple):
    """The parameters, and what the containers among them held before the model changed them."""

    params: dict[str, Var]
    originals: dict[Var, tuple[Value, Value]]  # a shadow's structure, and a copy of the container

    def gather(self, code: Reverse, param: Var) -> Value:
        """A container's gradient. This leaves its shadow at zero."""
        if param in self.originals:
            return code.call(shadows.gather, *self.originals[param])
        shadow = code.shadows.get(param) or code.call(shadows.shadow, param)
        return code.call(shadows.gather, shadow, param)


def _gradient_of(code: Reverse, param: Var, inputs: _Inputs) -> Value:
    if not param.type.only(ty.NUMERIC):
        return inputs.gather(code, param)
    g = code.adjoints.gradient(param)
    if not param.type.is_real:
        g = code.call(np.conj, g)
    return code.let(
        code.derivative_variable(param).name, code.call(as_gradient, g, param), keep=False
    )


def _finish_reverse(code: Reverse, request: Request, inputs: _Inputs) -> Value:
    """Write the reverse sweep. Returns the gradients."""
    code.adjoints.run(code.adjoints.steps)
    code.span = None
    gradients = [_gradient_of(code, inputs.params[name], inputs) for name in request.wrt]
    for name, param in inputs.params.items():
        if code.adjoints.repeatable and param in code.shadows and name not in request.wrt:
            inputs.gather(code, param)
    return gradients[0] if request.bare else code.call(syntax.make_tuple, *gradients)


def _start_reverse(code: Reverse, request: Request) -> _Inputs:
    """Write the forward sweep."""
    inputs = _Inputs(_begin(code, request), {})
    code.guards.shortens = not request.named_seed
    code.pullbacks.discards.once = request.for_reading
    _section(code, FORWARD)
    code.make_parameter_shadows()
    for name in inputs.params if code.adjoints.repeatable else request.wrt:
        param = inputs.params[name]
        changing = code.adjoints.repeatable or param.type.holds_written
        if param in code.shadows and changing and not param.type.only(ty.NUMERIC):
            structure = code.call(shadows.structure, code.shadows[param])
            inputs.originals[param] = structure, code.call(shadows.snapshot, param)
    code.sweep(code.function.body)
    code.span = None
    return inputs


def _sweep_forward(code: Forward, params: dict[str, Var]) -> None:
    for param in params.values():
        if param.type.varied and param not in code.tangents:
            code.define_new(param, None)
    _section(code, FORWARD)
    code.sweep(code.function.body)
    code.span = None


def _gradient_by_tangent(primal: Function, request: Request, context: Context) -> Block:
    code = Forward(primal, context)
    params = _begin(code, request)
    param, (value,) = params[request.wrt[0]], primal.body.yields
    code.define(param, Term(code.call(as_gradient, 1.0, param)))
    _sweep_forward(code, params)
    gradient = code.call(as_gradient, code.tangent(value), param)
    code.call(require_finite, gradient)
    gradient = gradient if request.bare else code.call(syntax.make_tuple, gradient)
    both = request.kind == "value_and_grad"
    code.block.yields = [code.call(syntax.make_tuple, value, gradient) if both else gradient]
    return code.block


def _gradient(primal: Function, request: Request, context: Context) -> Block:
    if request.by_tangent:
        return _gradient_by_tangent(primal, request, context)
    code = STYLES[request.style](primal, context)
    inputs = _start_reverse(code, request)
    (value,) = primal.body.yields
    result = (_items(code, value) or [value])[0] if request.has_aux else value
    Builder.let(code, "value", result, keep=False)
    _section(code, REVERSE)
    made = code.analysis.defs.get(result)
    code.span = made.span if made else None
    if not request.named_seed:
        checked = made.args if made and made.function is checks.as_scalar else ()
        code.adjoints.results = {result, *checked}
    code.adjoints.contribute(result, Term(Const(1.0)))
    gradients = _finish_reverse(code, request, inputs)
    if request.kind == "value_and_grad":
        gradients = code.call(syntax.make_tuple, value, gradients)
    elif request.has_aux:
        gradients = code.call(syntax.make_tuple, gradients, code.call(operator.getitem, value, 1))
    code.block.yields = [gradients]
    return code.block


def _seed(code: Reverse, value: Value, cotangent: Value) -> None:
    items = _items(code, value)
    if items is not None and not code.analysis.is_shadowed(value):
        code.call(checks.check_length, cotangent, len(items))
        for k, item in enumerate(items):
            _seed(code, item, code.call(operator.getitem, cotangent, k))
    elif value.type.only(ty.NUMERIC) and value.type.varied:
        g = code.call(checks.as_seed, cotangent, value)
        code.adjoints.contribute(
            value, sparse(g if code.analysis.is_real(value) else code.call(np.conj, g))
        )
    elif value.type.refusal:
        code.call(checks.refuse, value.type.refusal)
    elif value.type.varied:
        code.adjoints.contribute(value, sparse(code.call(shadows.seed, cotangent, value, True)))


def _vjp(primal: Function, request: Request, context: Context) -> Block:
    # The caller may write to arguments and globals before calling the pullback.
    outside = {site for param in primal.body.params for site in param.type.reachable()}
    outside |= {s for op in walk(primal.body) for v in op.results for s in v.type.sites if s.shared}
    # What is taken from a pandas object may be a view of it.
    outside |= {ty.OUTSIDE for site in outside if site.table}
    code = STYLES[request.style](primal, context, outside, repeatable=True)
    inputs = _start_reverse(code, request)
    (value,) = primal.body.yields
    cotangent = Var("cotangent", keep=True)

    def backward() -> list[Value]:
        _section(code, REVERSE)
        _seed(code, value, cotangent)
        return [_finish_reverse(code, request, inputs)]

    returned = code.call(shadows.snapshot, value)
    pullback = code.add(Opcode.PULLBACK, regions=[code.region(backward, Block([cotangent]))])
    code.block.yields = [code.call(syntax.make_tuple, returned, pullback)]
    return code.block


def _jvp(primal: Function, request: Request, context: Context) -> Block:
    code = Forward(primal, context)
    params, tangents = _begin(code, request), Var("tangents", keep=True)
    code.block.params.append(tangents)
    if not request.bare:
        code.call(checks.check_length, tangents, len(request.wrt))
    for k, name in enumerate(request.wrt):
        param = params[name]
        given = tangents if request.bare else code.call(operator.getitem, tangents, k)
        plain = param.type.only(ty.NUMERIC) and not param.type.shadowed
        seed = code.call(checks.as_seed if plain else shadows.seed, given, param)
        code.define(param, sparse(seed))
    _sweep_forward(code, params)
    (value,) = primal.body.yields
    inexact = value.type.only(ty.NUMERIC) and not value.type.numbers & ty.WHOLE
    tangent = code.call(as_gradient if inexact else shadows.shaped_like, code.tangent(value), value)
    code.block.yields = [code.call(syntax.make_tuple, code.call(shadows.snapshot, value), tangent)]
    return code.block


def _directions(primal: Function, request: Request, context: Context) -> Block:
    code = (Batch if request.kind == "directions" else LinearBatch)(primal, context)
    params, seeds = _begin(code, request), Var("seeds", SEEDS, keep=True)
    code.block.params.append(seeds)
    _section(code, FORWARD)
    code.block.yields = [code.push([params[name] for name in request.wrt], seeds)]
    return code.block


def _composed(primal: Function, request: Request, context: Context) -> Block:
    """A call of the derivative, which specialisation writes out as it does any nested one."""
    code = Sweep(primal, context)
    params, keywords = _begin(code, request), request.keywords()
    model, extra = request.model, {}
    if model is None:
        model, keywords = params.pop(next(iter(params))), keywords[1:]
    if any(keywords):
        model = code.call(MethodType, with_keywords, code.call(syntax.make_tuple, model, keywords))
    positions = tuple(map(list(params).index, request.wrt))
    wrt = positions[0] if request.bare else positions
    if request.kind == "hvp":
        extra["tangents"] = Var("tangents", keep=True)
        code.block.params.append(extra["tangents"])
    elif request.kind != "wirtinger":
        _section(code, "The last axis of each derivative runs over all the directions at once")
    code.span = primal.span
    settings = tuple(Settings(request.kind, wrt, mode=request.mode, sparse=request.sparse))
    derivative = code.call(syntax.make_tuple, model, settings)
    code.block.yields = [code.call(derive, derivative, *params.values(), **extra)]
    return code.block


def _value(primal: Function, request: Request, context: Context) -> Block:
    """The function alone, with its arguments copied as they are for a derivative."""
    code = Sweep(primal, context)
    _begin(code, request)
    return Block(code.block.params, code.block.ops + primal.body.ops, list(primal.body.yields))


def _mapped(primal: Function, request: Request, context: Context) -> Block:
    """The function that `vmap` has made, where nothing is differentiated at this level."""
    code = Forward(primal, context)
    _begin(code, request)
    code.sweep(primal.body)
    code.block.yields = list(primal.body.yields)
    return code.block


KINDS = {"grad": _gradient, "value_and_grad": _gradient, "vjp": _vjp, "jvp": _jvp}
KINDS |= dict.fromkeys(BATCHED, _directions) | dict.fromkeys(COMPOSED, _composed)
KINDS |= {"vmap": _mapped, "value": _value}


def _docstring(request: Request) -> str | None:
    call = f"{request.name}({', '.join(request.signature.parameters)})"
    wrt = ", ".join(request.wrt)
    if not request.bare:
        wrt = f"({wrt},)" if len(request.wrt) == 1 else f"({wrt})"
    return {
        "grad": f"Return the gradient of {call} with respect to {wrt}.",
        "value_and_grad": f"Return {call} and its gradient with respect to {wrt}.",
        "vjp": f"Return {call} and a pullback, which takes a cotangent to gradients for {wrt}.",
        "jvp": f"Return {call} and its tangent, given the tangents of {wrt}.",
        "jacobian": f"Return the Jacobian of {call} with respect to {wrt}.",
        "hessian": f"Return the Hessian of {call} with respect to {wrt}.",
        "hvp": f"Return the Hessian of {call} with respect to {wrt}, times the tangents.",
        "vmap": f"Return {request.name} of each slice of the arguments, stacked.",
        "wirtinger": f"Return the derivatives of {call} with respect to {wrt} and its conjugate.",
    }.get(request.kind)


def gradient_from(both: Function, request: Request) -> Function:
    """`f_grad`, as a call of `f_value_and_grad`."""
    request = replace(request, kind="grad")
    params = [Var(name, keep=True) for name in request.signature.parameters]
    pair, gradient = Var(), Var()
    call, names = Primitive(syntax.call, OPAQUE), (None, *request.keywords())
    ops = [
        Op(Opcode.APPLY, [Const(both), *params], [pair], prim=call, names=names),
        Op(Opcode.APPLY, [pair, Const(1)], [gradient], prim=primitive(operator.getitem)),
    ]
    body, name = Block(params, ops, [gradient]), f"{request.name}_grad"
    return Function(name, body, both.span, request.signature, doc=_docstring(request))


def differentiate(primal: Function, request: Request, context: Context) -> Function:
    """The requested derivative of a specialised `caller`, as untyped IR."""
    body = KINDS[request.kind](primal, request, context)
    params = list(request.signature.parameters.values())
    if len(body.params) > len(params):  # the extra one is a keyword, so it goes before `**`
        at = len(params) - sum(p.kind is p.VAR_KEYWORD for p in params)
        params.insert(at, inspect.Parameter("tangents", inspect.Parameter.KEYWORD_ONLY))
        body.params.insert(at, body.params.pop())
    signature = request.signature.replace(parameters=params)
    name = f"{request.name}_{request.kind}"
    return Function(name, body, primal.span, signature, doc=_docstring(request))
