"""What both modes share: the forward sweep, in which shadows follow their containers."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace
from types import MethodType
from typing import Any

from s2s.environment.observe import World
from s2s.errors import located
from s2s.helpers import checks, shadows
from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Function, Op, Value, Var, blocks, constant, defined
from s2s.ir.opcodes import Opcode
from s2s.ir.types import Site
from s2s.passes.differentiate.analysis import Analysis, is_view
from s2s.passes.differentiate.terms import Chain

# For each structural primitive, the positions of the arguments that hold values rather than keys
# or counts. The default is all of them.
_HELD: dict[Any, Sequence[int]] = {
    operator.getitem: [0],
    operator.delitem: [0],
    operator.setitem: [0, 2],
    getattr: [0],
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
_MIRRORS: dict[Any, Any] = {
    syntax.make_tuple: syntax.make_list,
    tuple: list,
    MethodType: syntax.make_list,
    functools.partial: syntax.make_list,
    getattr: operator.getitem,
    shadows.part: operator.getitem,
    object.__setattr__: operator.setitem,
}


def _prefix(function: Function) -> str:
    """`d`, as in `dx`, unless that would make one of the model's own names."""
    names = {var.name for block in blocks(function.body) for var in defined(block) if var.keep}
    options = ("d", "d_", "grad_", "adjoint_")
    return next((p for p in options if not any(f"{p}{name}" in names for name in names)), "d")


class Mirror(Chain):
    """Copies a function's operations, and lets a subclass add the derivative's."""

    def __init__(
        self,
        function: Function,
        world: World,
        kept: dict[Any, Function] | None = None,
        changed_later: set[Site] | None = None,
    ) -> None:
        super().__init__(span=function.span)
        self.function, self.world = function, world
        self.kept = {} if kept is None else kept  # the derivatives of functions that stay calls
        self.analysis = Analysis(function, changed_later)
        self.prefix = _prefix(function)
        self.shadows: dict[Value, Value] = {}

    def twin_variable(self, of: Value) -> Var:
        """A variable for the derivative of a value, named after it."""
        name = getattr(of, "name", None)
        return Var(f"{self.prefix}{name or 't'}", keep=bool(name and getattr(of, "keep", False)))

    def named(self, derivative: Value, of: Value) -> Value:
        twin = self.twin_variable(of)
        return self.let(twin.name, derivative, twin.keep)

    def private(self, param: Value, given: Value, *others: Value) -> Value:
        """An argument, or a copy of it if the function may write to it."""
        written = any(site.written and not site.shared for site in param.type.reachable())
        if not written:
            return given
        numeric = all(value.type.only(ty.NUMERIC) for value in (param, *others))
        if not numeric or self.analysis.layout_matters:
            return self.call(shadows.private, given, *others)
        if others:
            self.call(checks.check_separate, given, *others)
        return self.call(shadows.snapshot, given)

    def sweep(self, block: Block) -> None:
        for op in block.ops:
            self.span = op.span
            if op.regions:
                (self.loop if op.is_loop else self.branches)(op)
            elif op.code is Opcode.INVOKE and any(v.type.varied for v in (*op.args, *op.results)):
                self.invoke(op)
            elif op.prim and op.prim.derivative == kinds.LATE:
                self.late(op)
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

    def mirrored(self, op: Op) -> Value:
        """Do to the shadows what a structural operation does to the values."""
        function, args = op.function, op.args
        if function is shadows.closure:
            function, args = syntax.make_list, args[2:]
        if function is shadows.new_record:
            return self.call(syntax.make_dict)
        held = _HELD.get(function, range(len(args)))
        if function is syntax.make_dict:
            held = range(1, len(args), 2)
        twins = [self.boxed(arg) if k in held else arg for k, arg in enumerate(args)]
        if function is syntax.narrow or function is syntax.alike:
            return twins[0]
        return self.call(_MIRRORS.get(function, function), *twins)

    def involves_shadows(self, op: Op) -> bool:
        source = op.args[:1] if op.function in _HELD or (op.prim and op.prim.writes) else []
        return any(map(self.analysis.is_shadowed, [*op.results, *source]))

    def same_view(self, op: Op, shadow: Value) -> Value:
        return self.rule(op.function, [shadow, *op.args[1:]], op.keywords())

    def late_site(self, op: Op) -> tuple[Any, ...]:
        """What `s2s.dynamic` is told of a call. An alias matters only if something is written."""
        held = {site for v in (op.result, *op.args) if v.type.varied for site in v.type.reachable()}
        return *constant(op.args[0]), "owns" if any(site.written for site in held) else "reads"

    def items_of(self, row: Value, count: int) -> list[Value]:
        return [self.call(operator.getitem, row, k) for k in range(count)]

    def unpack_call(self, op: Op, found: Value, count: int) -> list[Value]:
        """Give a call its result, which is the first item of `found`. Returns the other items."""
        value, *rest = self.items_of(found, count)
        self.block.ops.append(Op(Opcode.LET, [value], [op.result], span=op.span))
        return rest

    def copy_region(self, op: Op, **changes: Any) -> Op:
        new = replace(op, **changes)
        self.block.ops.append(new)
        return new

    def boxed_or_unbound(self, value: Value) -> Value:
        return UNBOUND if value is UNBOUND else self.boxed(value)

    # What each mode supplies

    def boxed(self, value: Value) -> Value:
        """The value's shadow, made here if it has none."""
        raise NotImplementedError

    def compute(self, op: Op) -> None:
        raise NotImplementedError

    def view(self, op: Op) -> None:
        raise NotImplementedError

    def write(self, op: Op) -> None:
        raise NotImplementedError

    def structural(self, op: Op) -> None:
        raise NotImplementedError

    def branches(self, op: Op) -> None:
        raise NotImplementedError

    def loop(self, op: Op) -> None:
        raise NotImplementedError

    def invoke(self, op: Op) -> None:
        raise NotImplementedError

    def late(self, op: Op) -> None:
        raise NotImplementedError
