"""What both modes share: the forward sweep, in which shadows follow their containers.

    xs.append(a)        ->     xs.append(a)
                               dxs.append(da)

The derivative of a container, or of an array that is written to, is its *shadow*: an object of the
same structure. Every view and container operation is repeated on it, so aliases share a derivative.
"""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from types import MethodType
from typing import Any

import numpy as np

from s2s.errors import located
from s2s.helpers import checks, shadows
from s2s.helpers.adjoints import zeros, zeros_if_set
from s2s.helpers.collections_ import ITEMS, base_of, items_of
from s2s.helpers.outside import outside_shadows
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Temporary, Value, Var, blocks, constant, defined
from s2s.ir.opcodes import Opcode
from s2s.ir.recursion import deep
from s2s.ir.types import Site
from s2s.passes.differentiate.analysis import Analysis, is_view
from s2s.passes.differentiate.guards import Term, ZeroGuards
from s2s.passes.differentiate.norms import Norm
from s2s.passes.differentiate.outside import (
    is_copied,
    make_shadows,
    place_of,
    uses_any,
    watching_copy,
)
from s2s.passes.differentiate.request import Request
from s2s.passes.differentiate.writer import Writer
from s2s.passes.specialise import Parameter

# For each structural primitive, the positions of the arguments that hold values rather than keys
# or counts. The default is all of them.
_HELD: dict[Any, Sequence[int]] = {
    operator.getitem: [0],
    operator.delitem: [0],
    operator.setitem: [0, 2],
    getattr: [0],
    items_of: [0],
    setattr: [0, 2],
    object.__setattr__: [0, 2],
    list.insert: [0, 2],
    list.pop: [0],
    dict.get: [0, 2],
    dict.pop: [0, 2],
    syntax.repeat: [0],
    syntax.narrow: [0],
    syntax.alike: [0],
    shadows.part: [0],
    shadows.new_record: [],
}
# Shadows are built of lists and dicts alone.
_ON_SHADOWS: dict[Any, Any] = {
    syntax.make_tuple: syntax.make_list,
    tuple: list,
    MethodType: syntax.make_list,
    functools.partial: syntax.make_list,
    getattr: operator.getitem,
    items_of: operator.getitem,
    setattr: operator.setitem,
    shadows.part: operator.getitem,
    object.__setattr__: operator.setitem,
}


def _prefix(function: Function) -> str:
    """`d`, as in `dx`, unless that would make one of the model's own names."""
    names = {var.name for block in blocks(function.body) for var in defined(block) if var.keep}
    options = ("d", "d_", "grad_", "adjoint_")
    return next((p for p in options if not any(f"{p}{name}" in names for name in names)), "d")


def _makes_objects(op: Op) -> bool:
    copies = op.applies(copy.copy, copy.deepcopy) and not op.refusal
    objects = copies and any(site.kind == ty.RECORD for site in op.result.type.reachable())
    return objects or op.function is outside_shadows


@dataclass
class Context:
    """What the sweeps over one derivative's functions share."""

    specialise: Callable[[Function, Sequence[Parameter]], Function]
    entry: tuple[Function, Request] | None = None  # the model, and what is asked of it
    kept: dict[Any, Function] = field(default_factory=dict)  # derivatives of what stays a call


class Sweep(Writer):
    """Copies a function's operations, and lets each mode add the derivative's."""

    def __init__(
        self, function: Function, context: Context, changed_later: set[Site] | None = None
    ) -> None:
        super().__init__(span=function.span)
        self.function, self.context = function, context
        self.analysis = Analysis(function, changed_later)
        self.guards = ZeroGuards(self, self.analysis)
        self.prefix = _prefix(function)
        self.shadows: dict[Value, Value] = {}
        self.outside: Value | None = None  # what knows the shadows of objects from outside
        self.variables: dict[Hashable, Value] = {}  # the shadows of those that globals hold

    def meet_outside(self, request: Request) -> None:
        """Make the shadows of objects from outside, before the model's first operation."""
        params = zip(request.signature.parameters, self.function.body.params)
        constants = [param for name, param in params if name not in request.wrt]
        options = self.form_of_shadows() | ({"twice": True} if request.twice else {})
        self.outside, found = make_shadows(self, self.function, constants, **options)
        for param in [param for param in constants if param in found]:
            self.adopt(param, found.pop(param))
        self.variables = found

    def receive_variables(self, caller: Sweep) -> list[Var]:
        """New parameters, to which a caller passes the shadows of its globals."""
        params = [Var(getattr(v, "name", None), keep=True) for v in caller.variables.values()]
        self.variables = dict(zip(caller.variables, params))
        return params

    def adopt(self, value: Value, shadow: Value) -> None:
        self.shadows[value] = shadow

    def form_of_shadows(self) -> dict[str, Any]:
        """What tells `outside_shadows` which mode this is."""
        return {}

    def _shadows_by_identity(self, op: Op) -> Value:
        """For objects that were made unseen: a copy, or the shadows of an inner derivative."""
        self.block.ops.append(op)
        shadowed = [result for result in op.results if result.type.shadowed]
        watched = watching_copy(self, op) if op.function is copy.deepcopy else {}
        roots = [self.call(syntax.make_tuple, None, result) for result in shadowed]
        made = self.call(
            outside_shadows,
            self.call(syntax.make_tuple, *roots),
            **self.form_of_shadows(),
            **watched,
        )
        for result, shadow in zip(shadowed, self.items_of(made, len(shadowed) + 1)[1:]):
            self.adopt(result, self.named(shadow, result))
        return self.call(operator.getitem, made, 0)

    def clear_later(self, outside: Value) -> None:
        """Leave these shadows at zero, if the derivative can be asked for again."""

    def partials(self, op: Op, args: Sequence[Value], result: Value) -> list[Value]:
        if (norm := Norm(self.analysis, op)).holds:
            args = [norm.away_from_zero(self, args[0]), *args[1:]]
            result = norm.away_from_zero(self, result)
        return super().partials(op, args, result)

    def zeros(self, value: Value) -> Value:
        risky = value in self.analysis.unassigned and value.type.only(ty.ARRAY)
        return self.call(zeros_if_set if risky else zeros, value)

    def value_of(self, term: Term | None, of: Value) -> Value:
        return self.guards.clean(term).value if term else self.zeros(of)

    def saved(self, value: Value, op: Op) -> Value:
        """The value as the operation sees it."""
        changes = self.analysis.may_change(value, op)
        return self.call(shadows.snapshot, value) if changes else value

    def new_shadow(self, value: Value) -> Value:
        t = value.type
        simple = t.only(ty.ARRAY) and not t.numbers & ty.WHOLE and not self.analysis.layout_matters
        simple &= self.function.signature is not None  # a caller of a kept function may reshape it
        return self.named(self.call(np.zeros_like if simple else shadows.shadow, value), value)

    def shadow_variables(self, values: list[Var]) -> list[Var]:
        """New variables, to be given the shadows of these."""
        variables = [self.derivative_variable(value) for value in values]
        self.shadows.update(zip(values, variables))
        return variables

    def derivative_variable(self, of: Value) -> Var:
        """A variable for the derivative of a value, named after it."""
        if isinstance(of, Var) and of.name is None:
            of.name = Temporary()
        name, keep = getattr(of, "name", None) or Temporary(), isinstance(of, Var) and of.keep
        if isinstance(name, Temporary):
            return Var(Temporary(name.stem, self.prefix + name.prefix, name.key), keep=keep)
        return Var(self.prefix + name, keep=keep)

    def named(self, derivative: Value, of: Value) -> Value:
        variable = self.derivative_variable(of)
        return self.let(variable.name, derivative, variable.keep)

    def named_term(self, term: Term, of: Value) -> Term:
        term = self.guards.before_naming(term, of)
        named = self.named(term.value, of)
        return term._replace(value=named, used=named if term.used is term.value else term.used)

    def private(self, param: Value, given: Value, *others: Value) -> Value:
        """An argument, or a copy of it if the function may write to it."""
        if not is_copied(param.type):
            return given
        numeric = all(value.type.only(ty.NUMERIC) for value in (param, *others))
        if not numeric or self.analysis.layout_matters:
            return self.call(shadows.private, given, *others)
        if others:
            self.call(checks.check_separate, given, *others)
        return self.call(shadows.snapshot, given)

    def sweep(self, block: Block) -> None:
        model, request = self.context.entry or (None, None)
        whole = model is not None and block is model.body
        if whole and request:
            self.meet_outside(request)
        if whole and self.outside:
            self.sweep_with_outside(block, self.outside)
        else:
            self.follow(block.ops)

    def sweep_with_outside(self, body: Block, outside: Value) -> None:
        """Follow the model, and check that its result owes nothing to an old cache."""
        raise NotImplementedError

    @deep
    def follow(self, ops: Sequence[Op]) -> None:
        for op in ops:
            self.span = op.span
            if op.regions:
                (self.loop if op.is_loop else self.branches)(op)
            elif op.code is Opcode.INVOKE and (
                any(v.type.varied for v in (*op.args, *op.results))
                or uses_any(op.callee, self.variables)
            ):
                self.invoke(op)
            elif _makes_objects(op) and any(result.type.shadowed for result in op.results):
                self.clear_later(self._shadows_by_identity(op))
            elif place_of(op) in self.variables:
                self.block.ops.append(op)
                self.adopt(op.result, self.variables[place_of(op)])
            elif op.prim and op.prim.derivative == kinds.DYNAMIC:
                self.dynamic_call(op)
            elif op.prim and op.prim.derivative == kinds.STRUCTURAL:
                self.structural(op)
            elif op.prim and op.prim.derivative == kinds.MEMORY and op.prim.writes:
                self.write(op)
            elif is_view(op) and self.analysis.is_shadowed(op.result):
                self._view(op)
            else:
                self.compute(op)

    def _view(self, op: Op) -> None:
        repeats = bool(op.prim and op.prim.repeats)
        if repeats and self.analysis.may_change(op.args[0], op):
            why = "this view repeats the elements of an array that is written to later"
            self.call(checks.refuse, located(op.span, why, "Take the view of a copy."))
        if self.analysis.is_shadowed(op.args[0]) and not repeats:
            self.view(op)
        else:
            self.compute(op)

    def on_shadows(self, op: Op) -> Value:
        """Do to the shadows what a structural operation does to the values."""
        function, args = op.function, op.args
        if function is shadows.closure:
            function, args = syntax.make_list, args[2:]
        if function is shadows.new_record:
            cls = constant(args[0])
            empty = syntax.make_dict if issubclass(cls, dict) else syntax.make_list
            return self.call(syntax.make_dict, *([ITEMS, self.call(empty)] if base_of(cls) else []))
        if function is vars:
            keyed = (operator.getitem, operator.setitem, syntax.is_in)
            if all(user and user.applies(*keyed) for user in self.analysis.users[op.result]):
                return self.shadow_of(args[0])
            return self.call(shadows.with_every_field, self.shadow_of(args[0]), args[0])
        held = _HELD.get(function, range(len(args)))
        if function is syntax.make_dict:
            held = range(1, len(args), 2)
        given = [self.shadow_of(arg) if k in held else arg for k, arg in enumerate(args)]
        if function is syntax.narrow or function is syntax.alike:
            return given[0]
        return self.call(_ON_SHADOWS.get(function, function), *given)

    def involves_shadows(self, op: Op) -> bool:
        source = op.args[:1] if op.function in _HELD or (op.prim and op.prim.writes) else []
        return any(map(self.analysis.is_shadowed, [*op.results, *source]))

    def same_view(self, op: Op, shadow: Value) -> Value:
        return self.rule(op.function, [shadow, *op.args[1:]], op.keywords())

    def dynamic_site(self, op: Op) -> tuple[Any, ...]:
        """Describes a call to `calling/dynamic.py`. An alias matters only if it is written to."""
        held = {site for v in (op.result, *op.args) if v.type.varied for site in v.type.reachable()}
        return *constant(op.args[0]), "owns" if any(site.written for site in held) else "reads"

    def unpack_call(self, op: Op, found: Value, count: int) -> list[Value]:
        """Give a call its result, which is the first item of `found`. Returns the other items."""
        value, *rest = self.items_of(found, count)
        self.block.ops.append(Op(Opcode.LET, [value], [op.result], span=op.span))
        return rest

    def copy_region(self, op: Op, **changes: Any) -> None:
        self.block.ops.append(replace(op, **changes))

    # What each mode supplies. `shadow_of` makes a shadow for a value that has none.
    def shadow_of(self, value: Value) -> Value:
        raise NotImplementedError

    def compute(self, op: Op) -> None: ...
    def view(self, op: Op) -> None: ...
    def write(self, op: Op) -> None: ...
    def structural(self, op: Op) -> None: ...
    def branches(self, op: Op) -> None: ...
    def loop(self, op: Op) -> None: ...
    def invoke(self, op: Op) -> None: ...
    def dynamic_call(self, op: Op) -> None: ...
