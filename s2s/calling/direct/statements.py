"""Translates the statements of one function.

Each variable has a slot on the stack, which LLVM turns into registers. A slot owns its array, and
all the exits share one block that lets those go.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from numba.core import cgutils, types

from s2s.calling.direct.expressions import Expressions, function_of, plain
from s2s.calling.direct.values import EXACT, VARIES, NotTranslatable, Value, with_fields

if TYPE_CHECKING:
    from s2s.calling.direct.functions import Program

RETURNED, RETURNED_NONE = cgutils.int32_t(0), cgutils.int32_t(-2)  # any other status is an error


def _assigned(block: Sequence[ast.stmt]) -> set[str]:
    """The names that a block assigns to. Each statement keeps its own, for the loops round it."""
    found: set[str] = set()
    for node in block:
        if "assigned" not in vars(node):
            targets = [*getattr(node, "targets", ()), getattr(node, "target", None)]
            leaves = [leaf for target in targets for leaf in getattr(target, "elts", [target])]
            inner = _assigned([*getattr(node, "body", ()), *getattr(node, "orelse", ())])
            vars(node)["assigned"] = inner | {x.id for x in leaves if isinstance(x, ast.Name)}
        found |= vars(node)["assigned"]
    return found


class Body(Expressions):
    def __init__(self, program: Program, function: Any) -> None:
        self.entry = cgutils.ir.IRBuilder(function.append_basic_block())
        super().__init__(program, cgutils.ir.IRBuilder(function.append_basic_block()))
        self.function, self.start = function, self.builder.block
        self.entry.position_before(self.entry.branch(self.start))
        self.exit = function.append_basic_block()
        self.status = self.entry.alloca(cgutils.int32_t)
        self.loop_ends: list[Any] = []
        self.lists: dict[str, Any] = {}  # where each is made, until its items are known
        self.result: Any = None
        self.may_give_none = False

    def write(self, node: ast.FunctionDef, args: Sequence[Any]) -> None:
        assigned = _assigned(node.body)
        names = [param.arg for param in node.args.args]
        self.locals = {*names, *assigned}
        for name, kind, code in zip(names, args, self.function.args[2:], strict=True):
            self.current[name] = with_fields(self.context, self.builder, Value(kind, code))
            if name in assigned:
                self.bind(name, self.current[name])
        names_in = ([x.id for x in ast.walk(s) if isinstance(x, ast.Name)] for s in node.body)
        last_use = {name: s for s, used in zip(node.body, names_in) for name in used}
        for statement in node.body:
            self.block([statement])
            if not self.builder.block.is_terminated:
                self.release([name for name in self.slots if last_use.get(name) is statement])
        if not self.builder.block.is_terminated:
            self.on_Return(ast.Return())
        if self.lists:
            raise NotTranslatable("a list that is never added to")
        self.builder.position_at_end(self.exit)
        self.release(list(self.slots))
        self.builder.ret(self.builder.load(self.status))

    def release(self, names: Sequence[str]) -> None:
        for slot in map(self.slots.__getitem__, names):
            if self.is_counted(slot.type):
                self.context.nrt.decref(self.builder, slot.type, self.builder.load(slot.code))
                self.builder.store(slot.code.type.pointee(None), slot.code)

    def block(self, block: Sequence[ast.stmt]) -> None:
        for node in block:
            if self.builder.block.is_terminated:
                return
            method = getattr(self, f"on_{type(node).__name__}", None)
            if method is None or getattr(node, "orelse", None) and not isinstance(node, ast.If):
                raise NotTranslatable(ast.unparse(node))
            method(node)
            self.settle()

    def settle(self) -> None:
        """Let go of the results of calls that no variable has taken."""
        while self.owned:
            value = self.owned.pop()
            self.context.nrt.decref(self.builder, value.type, value.code)

    def keep(self, value: Value) -> None:
        """Get a reference of one's own to a value."""
        if self.owned and self.owned[-1] is value:
            self.owned.pop()
        elif self.is_counted(value.type):
            self.context.nrt.incref(self.builder, value.type, value.code)

    # Assignments

    def bind(self, name: str, value: Value) -> None:
        kind, is_new = plain(value.type), name not in self.slots
        if is_new:
            self.slots[name] = Value(kind, self.entry.alloca(self.context.get_value_type(kind)))
            self.entry.store(self.slots[name].code.type.pointee(None), self.slots[name].code)
        elif self.slots[name].type != kind:
            raise NotTranslatable(f"{name} is {self.slots[name].type}, and then {kind}")
        self.keep(value)
        if self.loop_ends or not is_new:
            self.release([name])
        self.builder.store(value.code, self.slots[name].code)
        # A size that is compiled in stays known, so that tests of it are decided here.
        is_small = type(value.known) is int and 0 < value.known < 256
        held = replace(value, type=kind, known=value.known if is_small else VARIES)
        self.current[name] = with_fields(self.context, self.builder, held)

    def assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Tuple):
            self.keep(value)  # an item may be the last holder of another's array
            self.own(value)
            for inner, item in zip(target.elts, self.items(value), strict=True):
                self.assign(inner, item)
        else:
            self.store(*self.element(target), value)

    def element(self, target: ast.expr) -> tuple[Value, Any]:
        if isinstance(target, ast.Subscript):
            array = self.value(target.value)
            if (place := self.place(array, self.value(target.slice))) and array.type.mutable:
                return array, place
        raise NotTranslatable(ast.unparse(target))

    def store(self, array: Value, place: Any, value: Value) -> None:
        kind, align = array.type.dtype, None if array.type.aligned else 1
        self.context.pack_value(self.builder, kind, self.cast(value, kind), place, align)

    def on_Assign(self, node: ast.Assign) -> None:
        target, *others = node.targets
        if isinstance(node.value, ast.List) and not node.value.elts:
            if (
                others
                or not isinstance(target, ast.Name)
                or target.id in {*self.lists, *self.slots}
            ):
                raise NotTranslatable(ast.unparse(node))
            made, after = (self.builder.append_basic_block() for _ in range(2))
            self.lists[target.id] = made, after
            self.builder.branch(made)
            self.builder.position_at_end(after)
        else:
            value = self.value(node.value)
            for target in node.targets:
                self.assign(target, value)

    def make_list(self, name: str, item: Value) -> None:
        """Go back to where a list was made, now that the type of its items is known."""
        (made, after), here = self.lists.pop(name), self.builder.block
        self.builder.position_at_end(made)
        kind = types.containers.List(item.type)  # type: ignore[no-untyped-call]
        self.bind(name, self.own(Value(kind, self.context.build_list(self.builder, kind, []))))
        del self.current[name]
        self.builder.branch(after)
        self.builder.position_at_end(here)

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        function = function_of(node.op)
        if isinstance(node.target, ast.Name):
            old = self.value(node.target)
            if self.is_counted(old.type):
                raise NotTranslatable(ast.unparse(node))
            self.bind(node.target.id, self.operate(function, old, self.value(node.value)))
        else:
            array, place = self.element(node.target)
            old = self.load(array, place)
            self.store(array, place, self.operate(function, old, self.value(node.value)))

    def on_Expr(self, node: ast.Expr) -> None:
        match node.value:
            case ast.Call(ast.Attribute(ast.Name(name), "append"), [item]) if name in self.lists:
                self.make_list(name, self.value(item))
        self.value(node.value)

    def on_Pass(self, node: ast.Pass) -> None:
        pass

    # Control flow

    def on_Return(self, node: ast.Return) -> None:
        value = self.value(node.value) if node.value else self.constant(None)
        if value.type == types.none:
            self.may_give_none = True
        else:
            if self.result not in (None, plain(value.type)):
                raise NotTranslatable("results of different types")
            self.result = plain(value.type)
            self.keep(value)
            place = self.builder.bitcast(self.function.args[0], value.code.type.as_pointer())
            self.builder.store(value.code, place)
        self.settle()
        self.builder.store(RETURNED_NONE if value.type == types.none else RETURNED, self.status)
        self.builder.branch(self.exit)

    @contextmanager
    def nested(self, start: Any, end: Any, changed: set[str]) -> Iterator[None]:
        """Write a block that may not run, and after which the `changed` variables are unknown."""
        before, self.current = self.current, dict(self.current)
        self.builder.position_at_end(start)
        yield
        if not self.builder.block.is_terminated:
            self.builder.branch(end)
        self.current = {name: value for name, value in before.items() if name not in changed}

    def on_If(self, node: ast.If) -> None:
        condition = self.truth(self.value(node.test))
        self.settle()
        if condition.known is not VARIES:
            self.block(node.body if condition.known else node.orelse)
            return
        then, otherwise, end = (self.builder.append_basic_block() for _ in range(3))
        self.builder.cbranch(condition.code, then, otherwise)
        with self.nested(then, end, set()):
            self.block(node.body)
        with self.nested(otherwise, end, _assigned([node])):
            self.block(node.orelse)
        self.builder.position_at_end(end)

    @contextmanager
    def loop(self, node: ast.For | ast.While) -> Iterator[Any]:
        """Gives the block that follows the loop. What is written next starts each trip."""
        head, end, changed = (
            *(self.builder.append_basic_block() for _ in range(2)),
            _assigned([node]),
        )
        self.current = {name: x for name, x in self.current.items() if name not in changed}
        self.builder.branch(head)
        self.loop_ends.append(end)
        with self.nested(head, head, changed):
            yield end
        self.loop_ends.pop()
        self.builder.position_at_end(end)

    def go_on_if(self, condition: Any, end: Any) -> None:
        trip = self.builder.append_basic_block()
        self.builder.cbranch(condition, trip, end)
        self.builder.position_at_end(trip)

    def on_While(self, node: ast.While) -> None:
        with self.loop(node) as end:
            condition = self.truth(self.value(node.test))
            self.settle()
            self.go_on_if(condition.code, end)
            self.block(node.body)

    def on_For(self, node: ast.For) -> None:
        if not (isinstance(node.iter, ast.Call) and self.global_object(node.iter.func) is range):
            raise NotTranslatable(ast.unparse(node.iter))
        builder, given = self.builder, self.each(node.iter.args)
        if {plain(bound.type) for bound in given} != {types.int64}:
            raise NotTranslatable(ast.unparse(node.iter))
        start, stop, step = [*[self.constant(0)] * (len(given) == 1), *given, self.constant(1)][:3]
        rises, counter = (
            self.operate(operator.gt, step, self.constant(0)),
            self.entry.alloca(start.code.type),
        )
        self.settle()
        builder.store(start.code, counter)
        with self.loop(node) as end:
            at = builder.load(counter)
            below, above = (builder.icmp_signed(sign, at, stop.code) for sign in "<>")
            self.go_on_if(builder.select(rises.code, below, above), end)
            self.assign(node.target, Value(types.int64, at))
            self.block(node.body)
            if not builder.block.is_terminated:
                builder.store(builder.add(at, step.code, flags=EXACT), counter)

    def on_Break(self, node: ast.Break) -> None:
        self.builder.branch(self.loop_ends[-1])
