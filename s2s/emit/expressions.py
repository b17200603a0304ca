"""Writes operations as Python expressions, with no more parentheses than they need."""

from __future__ import annotations

import copy
import operator
import string
from collections.abc import Sequence
from types import MethodDescriptorType
from typing import Any, NamedTuple

import numpy as np

from s2s.emit.linker import Linker
from s2s.emit.plan import Plan
from s2s.emit.spelling import tuple_items
from s2s.helpers.adjoints import as_gradient, spread, where_used, writable, zeros
from s2s.helpers.shadows import snapshot
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Function, Op, Value, constant
from s2s.ir.opcodes import Opcode

CONDITIONAL, OR, AND, NOT, COMPARE, BIT_OR, XOR, BIT_AND, SHIFT, SUM, PRODUCT, SIGN, POWER, ATOM = (
    range(14)
)

BINARY: dict[Any, tuple[str, int]] = {
    operator.add: ("+", SUM),
    operator.concat: ("+", SUM),
    syntax.accumulate: ("+", SUM),
    operator.sub: ("-", SUM),
    operator.mul: ("*", PRODUCT),
    syntax.repeat: ("*", PRODUCT),
    syntax.scale: ("*", PRODUCT),
    operator.truediv: ("/", PRODUCT),
    operator.floordiv: ("//", PRODUCT),
    operator.mod: ("%", PRODUCT),
    operator.matmul: ("@", PRODUCT),
    operator.pow: ("**", POWER),
    operator.lshift: ("<<", SHIFT),
    operator.rshift: (">>", SHIFT),
    operator.and_: ("&", BIT_AND),
    operator.xor: ("^", XOR),
    operator.or_: ("|", BIT_OR),
    operator.lt: ("<", COMPARE),
    operator.le: ("<=", COMPARE),
    operator.gt: (">", COMPARE),
    operator.ge: (">=", COMPARE),
    operator.eq: ("==", COMPARE),
    operator.ne: ("!=", COMPARE),
    operator.is_: ("is", COMPARE),
    operator.is_not: ("is not", COMPARE),
    syntax.is_in: ("in", COMPARE),
    syntax.not_in: ("not in", COMPARE),
}
UNARY: dict[Any, tuple[str, int]] = {
    operator.neg: ("-", SIGN),
    operator.pos: ("+", SIGN),
    operator.invert: ("~", SIGN),
    operator.not_: ("not ", NOT),
}
_DOUBLE = np.dtype(float)
_METHODS = (np.reshape, np.ravel)
_QUICKER_METHODS = (np.sum, np.any)  # by a microsecond; the model keeps its own spelling


def _is_method(function: Any, first: Value) -> bool:
    """Whether `function(first, ...)` can be written as a call of a method of `first`."""
    found = getattr(first.type.cls, getattr(function, "__name__", ""), None)
    return isinstance(function, MethodDescriptorType) or found is function


def _is_array_method(op: Op) -> bool:
    """Whether a NumPy function is better written as the array's method of that name."""
    shorter = op.applies(*_METHODS) and not any(op.names)
    quicker = op.applies(*_QUICKER_METHODS) and op.derived
    return (shorter or quicker) and op.args[0].type.only(ty.ARRAY)


def _literal(value: Value) -> Any:
    """The value of a constant that has no name, or else None."""
    return value.value if isinstance(value, Const) and not value.name else None


class Code(NamedTuple):
    text: str
    level: int = ATOM

    def at(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


class Expressions:
    shows_spread = False  # even where `np.broadcast_to` would do

    def __init__(self, plan: Plan, linker: Linker, functions: dict[Function, str]) -> None:
        self.plan, self.linker, self.functions = plan, linker, functions
        self.names: dict[Value, str] = {}

    def inlined(self, value: Value, *functions: Any) -> Op | None:
        """The operation that makes the value, if it is inlined and calls one of these."""
        op = self.plan.defs.get(value)
        return op if op and op in self.plan.inline and op.applies(*functions) else None

    def code(self, value: Value) -> Code:
        if isinstance(value, Const):
            text = self.reference(value)
            return Code(text, SIGN if text.startswith("-") else ATOM)
        op = self.plan.defs.get(value)
        return self.operation(op) if op and op in self.plan.inline else Code(self.names[value])

    def reference(self, const: Const) -> str:
        if isinstance(const.value, Function):
            return self.functions[const.value]
        if const.name:
            return self.linker.constant(const.name, const.value)
        return self.linker.refer(const.value)

    def text(self, value: Value) -> str:
        return self.code(value).text

    def bare(self, value: Value) -> str:
        """The value's text with no parentheses round a tuple, as in `return a, b`."""
        made = self.inlined(value, syntax.make_tuple)
        if made and len(made.args) > 1 and not made.cls and not self.gradients(made.args):
            return ", ".join(map(self.text, made.args))
        return self.text(value)

    def primary(self, value: Value) -> str:
        """Text that an attribute or a subscript can follow."""
        text = self.code(value).at(ATOM)
        return f"({text})" if text[0].isdigit() else text

    def negation(self, value: Value) -> str:
        inner = self.inlined(value, operator.not_)
        return self.text(inner.args[0]) if inner else f"not {self.code(value).at(NOT)}"

    def index(self, value: Value, nested: bool = False) -> str:
        """What goes between square brackets. A `nested` index is an item of another."""
        if bounds := self.slice_bounds(value):
            start, stop, step = ("" if constant(b) is None else self.code(b).at(OR) for b in bounds)
            return f"{start}:{stop}:{step}" if step else f"{start}:{stop}"
        if not nested and (parts := self.tuple_parts(value)):
            return tuple_items(self.index(part, nested=True) for part in parts)
        return self.text(value)

    def slice_bounds(self, value: Value) -> Sequence[Value]:
        """The start, stop and step of a slice that is written in place, or else nothing."""
        known = _literal(value)
        if type(known) is slice:
            return [Const(known.start), Const(known.stop), Const(known.step)]
        made = self.inlined(value, slice)
        return made.args if made and len(made.args) == 3 else ()

    def tuple_parts(self, value: Value) -> Sequence[Value]:
        """The items of a plain tuple that is written in place, or else nothing."""
        known = _literal(value)
        if type(known) is tuple:
            return [Const(item) for item in known]
        made = self.inlined(value, syntax.make_tuple)
        return made.args if made and not made.cls else ()

    def subscript(self, source: Value, *path: Value) -> str:
        base = self.primary(source)
        if type(constant(source)) is float:
            # A seed, on a path that is refused earlier. Python warns if a literal is subscripted.
            base = f"float({self.text(source)})"
        return base + "".join(f"[{self.index(index)}]" for index in path)

    def arguments(self, args: Sequence[Value], names: Sequence[str | None]) -> str:
        prefixes = {None: "", "*": "*", "**": "**"}
        return ", ".join(
            prefixes.get(name, f"{name}=") + self.code(arg).at(BIT_OR if name in ("*", "**") else 0)
            for arg, name in zip(args, names)
        )

    def operation(self, op: Op) -> Code:
        if op.code is Opcode.LET:
            return self.code(op.args[0])
        if op.code is Opcode.EXTERN:
            return Code(self.linker.link(op.link))
        if op.code is Opcode.HOLDER:
            return Code(self.linker.holder(op.link))
        if op.code is Opcode.INVOKE:
            return Code(f"{self.functions[op.callee]}({self.arguments(op.args, op.keywords())})")
        if op.code is Opcode.IF:
            return self.conditional(op.args[0], *(region.yields[0] for region in op.regions))
        found = None if any(op.names) else self.operator(op) or self.display(op)
        return found or self.call(op)

    def conditional(self, test: Value, then: Value, otherwise: Value) -> Code:
        boolean = test.type.numbers == ty.BOOL
        if boolean and constant(then) is True and constant(otherwise) is False:
            return self.code(test)
        if otherwise is test or (boolean and constant(otherwise) is False):
            return Code(f"{self.code(test).at(AND)} and {self.code(then).at(AND)}", AND)
        if then is test or (boolean and constant(then) is True):
            return Code(f"{self.code(test).at(OR)} or {self.code(otherwise).at(OR)}", OR)
        parts = self.code(then).at(OR), self.code(test).at(OR), self.text(otherwise)
        return Code("{} if {} else {}".format(*parts), CONDITIONAL)

    def signed(self, value: Value) -> tuple[str, Value]:
        """`-x` as ("-", x), so that adding it can be written as subtracting."""
        number = _literal(value)
        if type(number) is float and number < 0:
            return "-", Const(-number)
        negated = self.inlined(value, operator.neg)
        return ("-", negated.args[0]) if negated else ("+", value)

    def operator(self, op: Op) -> Code | None:
        if op.function in UNARY and len(op.args) == 1:
            return self.unary(op)
        if op.function in BINARY and len(op.args) == 2:
            return self.binary(op)
        return None

    def unary(self, op: Op) -> Code:
        symbol, level = UNARY[op.function]
        operand = self.code(op.args[0])
        product = self.inlined(op.args[0], operator.mul, operator.truediv)
        if symbol == "-" and op.derived and product:
            # -(a * b) and (-a) * b are the same to the last bit.
            rounds = " // " in operand.text or " % " in operand.text
            while inner := self.inlined(product.args[0], operator.mul, operator.truediv):
                product = inner
            first = product.args[0].type  # it may be unsigned, or a mask
            signed = not first.numbers & ty.WHOLE or first.only(ty.NUMBER)
            if signed and not rounds and not operand.text.startswith("-"):
                return Code(f"-{operand.text}", PRODUCT)
        return Code(symbol + operand.at(level), level)

    def binary(self, op: Op) -> Code:
        symbol, level = BINARY[op.function]
        left, right = op.args
        if op.function is syntax.accumulate:
            symbol, right = self.signed(right)
        if level == POWER:
            left_level, right_level = ATOM, SIGN
        elif level == COMPARE:
            left_level = right_level = level + 1  # or the comparisons would chain
        else:
            left_level, right_level = level, level + 1
        text = f"{self.code(left).at(left_level)} {symbol} {self.code(right).at(right_level)}"
        return Code(text, level)

    def display(self, op: Op) -> Code | None:
        """The operation in special syntax, such as `[a, b]` or `x.name`, if there is any."""
        return self.container(op) or self.access(op) or self.shorthand(op)

    def container(self, op: Op) -> Code | None:
        texts = map(self.text, op.args)
        if op.function is syntax.make_tuple and hasattr(op.cls, "_extra_fields"):
            new = f"{self.linker.builtin('tuple')}.__new__"
            return Code(f"{new}({self.linker.refer(op.cls)}, ({tuple_items(texts)}))")
        if op.function is syntax.make_tuple and op.cls:
            items = ", ".join(texts)
            return Code(f"{self.linker.refer(op.cls)}({items})")
        if op.function is syntax.make_tuple:
            return self.gradients(op.args) or Code(f"({tuple_items(texts)})")
        if op.function is syntax.make_list:
            return Code(f"[{', '.join(texts)}]")
        if op.function is syntax.make_set:
            return Code(f"{{{', '.join(texts)}}}")
        if op.function is syntax.make_dict:
            pairs = zip(op.args[::2], op.args[1::2])
            items = ", ".join(f"{self.text(key)}: {self.text(value)}" for key, value in pairs)
            return Code(f"{{{items}}}")
        return None

    def gradients(self, items: Sequence[Value]) -> Code | None:
        """One `map`, for a tuple of many calls of `as_gradient`."""
        calls = [op for item in items if (op := self.inlined(item, as_gradient))]
        if len(calls) < max(len(items), 3) or any(map(self.shorthand, calls)):
            return None
        rows = [", ".join(self.text(op.args[k]) for op in calls) for k in range(2)]
        name, each = self.linker.builtin("tuple"), self.linker.builtin("map")
        return Code(f"{name}({each}({self.linker.refer(as_gradient)}, ({rows[0]}), ({rows[1]})))")

    def access(self, op: Op) -> Code | None:
        function, args = op.function, op.args
        if op.applies(operator.getitem, syntax.read):
            return Code(self.subscript(*args))
        if function is getattr and len(args) == 2 and str(constant(args[1])).isidentifier():
            return Code(f"{self.primary(args[0])}.{constant(args[1])}")
        attribute = op.prim and op.prim.attribute
        if attribute and len(args) == 1 and args[0].type.only(ty.ARRAY | ty.SCALAR):
            return Code(f"{self.primary(args[0])}.{attribute}")
        return None

    def shorthand(self, op: Op) -> Code | None:
        """Plain Python in place of one of our own functions, where the types allow it."""
        function, args = op.function, op.args
        if op.applies(syntax.narrow, syntax.alike):
            return self.code(args[0])
        if function is syntax.text:
            return self.formatted(op)
        if function is where_used and all(arg.type.is_scalar for arg in args):
            return self.conditional(args[0], args[1], Const(0.0))
        array = args and args[0].type.only(ty.ARRAY)
        if function is zeros and array and args[0].type.dtype is _DOUBLE:
            return Code(f"{self.linker.refer(np.zeros)}({self.primary(args[0])}.shape)")
        if function is zeros and array and args[0].type.numbers == ty.REAL:
            dtype, name = f"{self.primary(args[0])}.dtype", self.linker.refer(np.zeros)
            return Code(f"{name}({self.primary(args[0])}.shape, {dtype})")
        if function is as_gradient and array and args[1].type.only(ty.ARRAY):
            alike = args[0].type.dtype is _DOUBLE and args[1].type.dtype is _DOUBLE
            method = "copy()" if alike else f"astype({self.primary(args[1])}.dtype)"
            return Code(f"{self.primary(args[0])}.{method}")
        spreads = function is spread and not self.shows_spread
        if spreads and args[1].type.only(ty.ARRAY) and args[1].type.rank:
            name = self.linker.refer(np.broadcast_to)
            return Code(f"{name}({self.text(args[0])}, {self.primary(args[1])}.shape)")
        if array and (function is writable or (function is snapshot and args[0].type.rank == 1)):
            return Code(f"{self.primary(args[0])}.copy()")
        if function is snapshot and args[0].type.only(ty.NUMERIC):
            # A constant factor of which nothing is known may be a sparse matrix.
            dense = array and args[0].type.numbers != ty.EVERY_NUMBER
            copier = self.linker.refer(np.copy if dense else copy.copy)
            return Code(f"{copier}({self.text(args[0])})")
        return None

    def formatted(self, op: Op) -> Code:
        template, fields = constant(op.args[0]), [self.text(arg) for arg in op.args[1:]]
        parts = list(string.Formatter().parse(template))
        nested = any("{" in (spec or "") for _, _, spec, _ in parts)
        if nested or not all(field.replace(".", "_").isidentifier() for field in fields):
            return Code(f"{template!r}.format({', '.join(fields)})")
        text, remaining = "", iter(fields)
        for literal, field, spec, conversion in parts:
            text += literal.replace("{", "{{").replace("}", "}}")
            if field is not None:
                suffix = (f"!{conversion}" if conversion else "") + (f":{spec}" if spec else "")
                text += "{" + next(remaining) + suffix + "}"
        return Code(f"f{text!r}")

    def call(self, op: Op) -> Code:
        function, args, names = op.function, op.args, op.keywords()
        if function is syntax.call:
            head, skip = self.primary(args[0]), 1
        elif function is syntax.call_method:
            head, skip = f"{self.primary(args[0])}.{constant(args[1])}", 2
        elif names[:1] == (None,) and (_is_method(function, args[0]) or _is_array_method(op)):
            head, skip = f"{self.primary(args[0])}.{function.__name__}", 1
        else:
            head, skip = self.linker.refer(function), 0
        return Code(f"{head}({self.arguments(args[skip:], names[skip:])})")
