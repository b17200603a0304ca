"""Translates expressions. Numba types and implements each operation, bar the commonest few."""

from __future__ import annotations

import ast
import builtins
import operator
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numba.core import cgutils, types

from s2s.calling.direct import values
from s2s.calling.direct.values import VARIES, NotTranslatable, Value, with_fields

if TYPE_CHECKING:
    from s2s.calling.direct.functions import Program

_NAMES = {"Mult": "mul", "Div": "truediv", "BitAnd": "and_", "BitOr": "or_", "BitXor": "xor"}
_NAMES |= {"USub": "neg", "UAdd": "pos", "Not": "not_", "NotEq": "ne", "LtE": "le", "GtE": "ge"}
_NUMBERS = (bool, int, float, complex)
plain: Callable[[Any], Any] = types.misc.unliteral


def function_of(sign: ast.AST) -> Any:
    """The function in `operator` for a sign such as `+`."""
    name = type(sign).__name__
    return getattr(operator, _NAMES.get(name, name.lower()))


def _is(value: Value, kind: Any) -> bool:
    return isinstance(plain(value.type), kind)


class Expressions:
    """Each expression gives a borrowed value. What a call hands over waits in `owned`."""

    def __init__(self, program: Program, builder: Any) -> None:
        self.program, self.context, self.builder = program, program.context, builder
        self.current: dict[str, Value] = {}  # the variables whose values are at hand
        self.slots: dict[str, Value] = {}  # the address of each variable
        self.locals: set[str] = set()
        self.owned: list[Value] = []

    def value(self, node: ast.expr) -> Value:
        method = getattr(self, f"on_{type(node).__name__}", None)
        if method is None:
            raise NotTranslatable(ast.unparse(node))
        return method(node)

    def each(self, nodes: Sequence[ast.expr]) -> list[Value]:
        found: list[Value] = []
        for node in nodes:
            starred = isinstance(node, ast.Starred)
            found += self.items(self.value(node.value)) if starred else [self.value(node)]  # type: ignore[attr-defined]
        return found

    def constant(self, known: Any) -> Value:
        if type(known) not in (*_NUMBERS, str):
            kind = self.context.typing_context.resolve_value_type(known)
            return Value(kind, self.context.get_dummy_value(), known)
        kind = self.context.typing_context.resolve_value_type_prefer_literal(known)
        if type(known) is str:
            return Value(kind, self.context.get_dummy_value(), known)
        return Value(
            kind, self.context.get_constant_generic(self.builder, plain(kind), known), known
        )

    def cast(self, value: Value, kind: Any) -> Any:
        if kind in (value.type, plain(value.type)):
            return value.code
        return self.context.cast(self.builder, value.code, value.type, kind)

    def is_counted(self, kind: Any) -> bool:
        return self.context.data_model_manager[kind].contains_nrt_meminfo()

    def own(self, value: Value) -> Value:
        if self.is_counted(value.type):
            self.owned.append(value)
        return value

    # Names and tuples

    def on_Constant(self, node: ast.Constant) -> Value:
        return self.constant(node.value)

    def on_Name(self, node: ast.Name) -> Value:
        if node.id not in self.locals:
            return self.constant(self.global_object(node))
        if node.id not in self.current:
            slot = self.slots[node.id]
            loaded = Value(slot.type, self.builder.load(slot.code))
            self.current[node.id] = with_fields(self.context, self.builder, loaded)
        return self.current[node.id]

    def global_object(self, node: ast.expr) -> Any:
        """What a name such as `np.empty` stands for, or else VARIES."""
        if isinstance(node, ast.Name) and node.id not in self.locals:
            return self.program.variables.get(node.id, vars(builtins).get(node.id))
        if isinstance(node, ast.Attribute):
            owner = self.global_object(node.value)
            return getattr(owner, node.attr) if isinstance(owner, ModuleType) else VARIES
        return VARIES

    def on_Attribute(self, node: ast.Attribute) -> Value:
        if (known := self.global_object(node)) is not VARIES:
            return self.constant(known)
        return self.attribute(self.value(node.value), node.attr)

    def attribute(self, owner: Value, name: str) -> Value:
        if name == "shape" and owner.fields:
            return self.packed([Value(types.intp, size) for size in owner.fields[1]])
        kind = self.context.typing_context.resolve_getattr(plain(owner.type), name)
        if isinstance(kind, types.functions.BoundFunction):
            return Value(kind, owner.code)
        read = self.context.get_getattr(plain(owner.type), name)
        if read is None:
            return Value(kind, self.context.get_dummy_value())
        return self.own(
            Value(kind, read(self.context, self.builder, plain(owner.type), owner.code, name))
        )

    def on_Tuple(self, node: ast.Tuple) -> Value:
        return self.packed(self.each(node.elts))

    def packed(self, items: Sequence[Value]) -> Value:
        kind = types.containers.BaseTuple.from_types([plain(item.type) for item in items])  # type: ignore[no-untyped-call]
        code = self.context.make_tuple(self.builder, kind, [item.code for item in items])
        return Value(kind, code, items=tuple(items))

    def items(self, value: Value) -> Sequence[Value]:
        if value.items is not None:
            return value.items
        if not _is(value, types.containers.BaseTuple):
            raise NotTranslatable(f"the items of {value.type}")
        return list(map(Value, value.type, cgutils.unpack_tuple(self.builder, value.code)))

    # Indexing

    def place(self, array: Value, index: Value) -> Any:
        """The address of an element, or None if the index picks something else."""
        parts = self.items(index) if _is(index, types.containers.BaseTuple) else [index]
        whole = all(_is(part, types.scalars.Integer) for part in parts)
        if not (_is(array, types.npytypes.Array) and whole and len(parts) == array.type.ndim):
            return None
        array = with_fields(self.context, self.builder, array)
        return values.address(self.builder, array, [self.cast(at, types.intp) for at in parts])

    def on_Subscript(self, node: ast.Subscript) -> Value:
        source = self.value(node.value)
        if isinstance(cut := node.slice, ast.Slice):
            bounds = [
                bound and self.value(bound).known for bound in (cut.lower, cut.upper, cut.step)
            ]
            return self.packed(self.items(source)[slice(*bounds)])
        index = self.value(cut)
        if _is(source, types.containers.BaseTuple) and index.known is not VARIES:
            return self.items(source)[index.known]
        place = self.place(source, index)
        return self.load(source, place) if place else self.call(operator.getitem, [source, index])

    def load(self, array: Value, place: Any) -> Value:
        align = None if array.type.aligned else 1
        kind = array.type.dtype
        return Value(kind, self.context.unpack_value(self.builder, kind, place, align))

    # Operators and calls

    def operate(self, function: Any, *args: Value) -> Value:
        # Python folds literals before Numba sees them. A variable keeps the arithmetic of its type.
        known = [arg.known for arg in args]
        if all(type(x) in _NUMBERS for x in known):
            return self.constant(function(*known))
        real = _is(args[0], types.scalars.Float) or plain(args[0].type) == types.int64
        if function is operator.pow and real and type(known[1]) is int and known[1] >= 0:
            return Value(plain(args[0].type), values.whole_power(self.builder, args[0], known[1]))
        return self.call(function, args)

    def on_BinOp(self, node: ast.BinOp) -> Value:
        return self.operate(function_of(node.op), self.value(node.left), self.value(node.right))

    def on_UnaryOp(self, node: ast.UnaryOp) -> Value:
        return self.operate(function_of(node.op), self.value(node.operand))

    def on_Compare(self, node: ast.Compare) -> Value:
        operands = self.each([node.left, *node.comparators])
        result, *others = map(self.compare, node.ops, operands, operands[1:])
        for other in others:
            result = self.operate(operator.and_, result, other)
        return result

    def compare(self, sign: ast.cmpop, left: Value, right: Value) -> Value:
        if not (isinstance(sign, ast.NotEq) and left.items and right.items):
            return self.operate(function_of(sign), left, right)
        differs = self.constant(False)
        for pair in zip(left.items, right.items, strict=True):
            differs = self.operate(operator.or_, differs, self.operate(operator.ne, *pair))
        return differs

    def on_Call(self, node: ast.Call) -> Value:
        if node.keywords:
            raise NotTranslatable(ast.unparse(node))
        function, args = self.global_object(node.func), self.each(node.args)
        if function is not VARIES:
            return self.shortcut(function, args) or self.call(function, args)
        if not isinstance(node.func, ast.Attribute):
            raise NotTranslatable(ast.unparse(node))
        return self.method(self.value(node.func.value), node.func.attr, args)

    def method(self, owner: Value, name: str, args: list[Value]) -> Value:
        if name == "view" and _is(owner, types.abstract.Number):
            kind = args[0].type.instance_type
            return Value(kind, self.builder.bitcast(owner.code, self.context.get_value_type(kind)))
        return self.call(self.attribute(owner, name).type, args, owner)

    def shortcut(self, function: Any, args: list[Value]) -> Value | None:
        """The calls for which Numba would compile a Python function."""
        builder = self.builder
        if function is len and _is(args[0], types.containers.BaseTuple):
            return self.constant(len(args[0].type))
        if function is np.empty:
            sizes = args[0].items or [args[0]]
            dtype = args[1].type.instance_type if args[1:] else types.float64
            sizes = [self.cast(size, types.intp) for size in sizes]
            return self.own(values.empty(self.context, builder, sizes, dtype))
        if function is np.ascontiguousarray and args[0].type.layout == "C" and args[0].type.ndim:
            return args[0]
        if function in (min, max) and args[1:] and {plain(x.type) for x in args} == {types.int64}:
            best = args[0].code
            for arg in args[1:]:
                wins = builder.icmp_signed("<" if function is min else ">", arg.code, best)
                best = builder.select(wins, arg.code, best)
            return Value(types.int64, best)
        found = self.program.call(builder, function, args)
        return found and self.own(found)

    def call(self, function: Any, args: Sequence[Value], owner: Value | None = None) -> Value:
        signature, implement = self.program.resolve(function, tuple(arg.type for arg in args))
        given = [owner.code] if owner and signature.recvr else []
        for position, kind in enumerate(signature.args):
            starred = isinstance(
                kind, types.containers.StarArgTuple | types.containers.StarArgUniTuple
            )
            if starred:
                rest = list(map(self.cast, args[position:], kind))
                given.append(self.context.make_tuple(self.builder, kind, rest))
            else:
                given.append(self.cast(args[position], kind))
        return self.own(Value(signature.return_type, implement(self.builder, given)))

    # Choices

    def truth(self, value: Value) -> Value:
        if value.known is not VARIES:
            return self.constant(bool(value.known))
        return value if _is(value, types.scalars.Boolean) else self.call(bool, [value])

    def either(
        self, condition: Value, then: Callable[[], Value], other: Callable[[], Value]
    ) -> Value:
        if (condition := self.truth(condition)).known is not VARIES:
            return then() if condition.known else other()
        builder, before, count = self.builder, self.current, len(self.owned)
        starts, ends = [builder.append_basic_block() for _ in range(2)], []
        builder.cbranch(condition.code, *starts)
        for start, arm in zip(starts, (then, other)):
            builder.position_at_end(start)
            self.current = dict(before)
            ends.append((arm(), builder.block))
        self.current = before
        kind = self.context.typing_context.unify_types(*(plain(value.type) for value, _ in ends))
        if kind is None or len(self.owned) > count:
            raise NotTranslatable("a choice between arrays, or between unlike values")
        joined = builder.append_basic_block()
        builder.position_at_end(joined)
        result = builder.phi(self.context.get_value_type(kind))
        for value, end in ends:
            builder.position_at_end(end)
            result.add_incoming(self.cast(value, kind), builder.block)
            builder.branch(joined)
        builder.position_at_end(joined)
        return Value(kind, result)

    def on_IfExp(self, node: ast.IfExp) -> Value:
        arms = partial(self.value, node.body), partial(self.value, node.orelse)
        return self.either(self.value(node.test), *arms)

    def on_BoolOp(self, node: ast.BoolOp) -> Value:
        first, others = self.value(node.values[0]), node.values[1:]
        rest = partial(self.value, ast.BoolOp(node.op, others) if others[1:] else others[0])
        arms = (lambda: first), rest
        return self.either(first, *(arms if isinstance(node.op, ast.Or) else arms[::-1]))
