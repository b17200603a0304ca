"""The table of lowerings, and the walk over the IR that applies them."""

from __future__ import annotations

import abc
import inspect
import operator
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from s2s.backends.numba.builder import Builder, test
from s2s.backends.numba.dtypes import DType
from s2s.backends.numba.loops import BOOL, FLOAT, INT, LARGE, Buffer, Expr, literal
from s2s.backends.numba.lowering.context import Context
from s2s.backends.numba.polynomial import ZERO, Poly
from s2s.backends.numba.side_effects import RepeatableDraw
from s2s.backends.numba.values import (
    Array,
    Frozen,
    Maybe,
    Range,
    Unsupported,
    as_received,
    as_variable,
    is_held_wider,
    is_tuple,
    is_written,
    kind_of,
    order_in_memory,
    shape_of,
    widest,
    wrapping_kinds,
)
from s2s.helpers.journal import record
from s2s.ir import types as ty
from s2s.ir.nodes import (
    UNBOUND,
    UNKNOWN,
    Block,
    Const,
    Function,
    Op,
    Value,
    Var,
    constant,
    free_variables,
)
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import STRUCTURAL, memory
from s2s.ir.recursion import deep
from s2s.passes.memory.in_place import overwrites

Rule = Callable[..., Any]
_RULES: dict[Any, Rule] = {}
RULE_MAKERS: dict[str, Callable[[Any], Rule | None]] = {}  # for the other functions of a module
# The keys of two rules that take a whole operation: one has Python do it, and one makes a draw.
CALLED_OUT, DRAWN = "called out", "drawn"


def _key(subject: Any) -> Any:
    """Library functions go by name, so that listing one imports nothing."""
    if isinstance(subject, str | Opcode):
        return subject
    return subject.__name__ if type(subject).__name__ == "ufunc" else ty.Known(subject)


def lowers(*subjects: Any) -> Callable[[Rule], Rule]:
    """Register the lowering of functions, or of kinds of operation such as IF.

    It takes the `Lowering`, then the call's arguments as kernel values. A call that does not fit
    its signature stays in Python.
    """

    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(map(_key, subjects), rule))
        return rule

    return register


def _rule_for(op: Op) -> Rule | None:
    if op.applies(record) or isinstance(op.prim, RepeatableDraw):
        return _RULES[CALLED_OUT if op.applies(record) else DRAWN]
    name = getattr(op.function, "__name__", "") if op.prim else ""
    if name and getattr(sys.modules.get("scipy.special"), name, None) is op.function:
        own = _RULES.get(f"scipy.special.{name}") or _RULES.get(_key(op.function))
        return own or RULE_MAKERS["scipy.special"](op.function)
    named = _RULES.get(f"{getattr(op.function, '__module__', '')}.{name}")
    return named or _RULES.get(_key(op.function) if op.prim else op.code)


def has_lowering(op: Op) -> bool:
    return _rule_for(op) is not None and not {"*", "**"}.intersection(op.names)


def from_constant(value: Any) -> Any:
    if is_tuple(value):
        return tuple(map(from_constant, value))
    if type(value) is slice:
        return slice(*from_constant((value.start, value.stop, value.step)))
    if type(value) is int and not -LARGE < value < 2 * LARGE:
        raise Unsupported(f"the constant {value} does not fit a machine number")
    return literal(value) if type(value) in (bool, int, float, complex) else value


class Convertible(abc.ABC):
    """A value that NumPy would turn into an array."""

    @abc.abstractmethod
    def as_operand(self, k: Lowering) -> Array: ...


class Lowering(Builder):
    """Builds one kernel. A value that it reads and does not define becomes a parameter."""

    def __init__(self, context: Context, exported: dict[Value, Any]) -> None:
        super().__init__()
        self.context = context
        self.exported = exported  # the tapes that earlier kernels filled
        self.values: dict[Value, Any] = {}
        self.params: dict[Var, Any] = {}
        self.shared: list[tuple[set[ty.Site], Buffer]] = []
        self.unbound: set[Value] = set()  # these exist only if a branch was taken
        self.unwritten: set[Buffer] = set()  # parameters that keep their contents
        self.sequences: set[Buffer] = set()  # parameters that the model has as lists or tuples
        self.pools: set[Buffer] = set()
        self.below: dict[Buffer, Poly] = {}  # arrays of positions, and the length that they index
        self.calls: list[Function] = []  # the Python functions that it calls out to
        self.objects: dict[Var, int] = {}  # what Python hands to those, with their positions
        self.bridge: Var | None = None  # the parameter through which it reaches them
        self.twisters: dict[str, tuple[Var, Value]] = {}  # each state, and its random generator
        # What to do once each of these blocks has been lowered.
        self.at_end: dict[Block, list[Callable[[Lowering], None]]] = defaultdict(list)
        self.op: Op

    def value(self, value: Value) -> Any:
        if value is UNBOUND:
            return UNBOUND
        if isinstance(value, Const):
            return from_constant(value.value)
        if value not in self.values:
            self.values[value] = self.parameter(value)
        return self.values[value]

    def parameter(self, var: Var) -> Any:
        if constant(var) is not UNKNOWN:
            return from_constant(constant(var))
        if var in self.exported:
            return self.exported[var].imported(self, var)
        if var in self.context.unset:
            raise Unsupported("a variable may not have been assigned")
        convert, held = as_received(var.type)
        if held.is_integer and held.dtype == np.int64 and self.context.holds_bits(var):
            self.params[var] = Buffer(var.name, INT, pinned=True, keep=True, magnitude=LARGE)
            with self.out_at(0):  # Numba takes a larger one to be unsigned
                self.check(test(operator.lt, self.read(self.params[var]), float(LARGE)))
            return self.read(self.params[var])
        self.params[var], value = self.receive(held, var.name)
        if convert is np.array:
            self.sequences.add(value.buffer)
        return value

    def receive(self, held: ty.Type, name: str | None) -> tuple[Any, Any]:
        """The buffers in which a value from outside arrives, and the value."""
        if held.only(ty.TUPLE) and held.items and held.cls is None:
            return tuple(zip(*(self.receive(item, name) for item in held.items)))  # type: ignore[return-value]
        if is_held_wider(held):
            raise Unsupported("the dtype of a value is not known")
        kind = kind_of(held)
        if held.is_scalar:
            buffer = self.receive_number(name, kind)
            return buffer, self.finished(Array.of(buffer))
        typed = held.dtype is not None or held.numbers == ty.REAL
        if not (held.only(ty.ARRAY) and isinstance(held.shape, tuple) and typed):
            raise Unsupported("the rank or dtype of a value is not known")
        buffer = self.receive_array(name, kind, held.shape)
        self.unwritten.update([] if is_written(held) else [buffer])
        self.may_share(buffer, memory(held) if is_written(held) else set())
        return buffer, Array.of(buffer)

    def receive_number(self, name: str | None, kind: DType) -> Buffer:
        buffer = Buffer(name, kind, pinned=True, keep=True)
        if kind == INT:
            self.given.add(buffer)
            with self.out_at(0):
                self.check_small(buffer)
        return buffer

    def receive_array(self, name: str | None, kind: DType, sizes: Iterable[Any]) -> Buffer:
        buffer = Buffer(name, kind, pinned=True, keep=True)
        for axis, size in enumerate(sizes):
            if not isinstance(size, int):
                size = Buffer(None, INT, low=ZERO)
                self.sizes[size] = buffer, axis
                self.given.add(size)
            buffer.shape += (Poly.of(size),)
        buffer.boxed = not buffer.shape
        return buffer

    def may_share(self, buffer: Buffer, sites: set[ty.Site]) -> None:
        for others, other in self.shared:
            if sites & others:
                buffer.share_memory(other)
        self.shared.append((sites, buffer))

    def operand(self, value: Any) -> Any:
        """A number or an array. A sequence of them is converted, as NumPy would."""
        if isinstance(value, Maybe):
            self.check(value.is_set)
            value = value.value
        if isinstance(value, Array) and value.buffer in self.sequences:
            return self.copy(value)
        if isinstance(value, Frozen) and not value.pool:
            return self.copy(value.items)
        if isinstance(value, Convertible):
            return value.as_operand(self)
        if isinstance(value, Range):
            count = self.natural(value.count)
            return self.compute([count], INT, lambda i: value.start + value.step * i[0])
        if is_tuple(value) and value:
            return self.stacked([self.operand(item) for item in value])
        if not isinstance(value, Array | Expr):
            raise Unsupported("an operand is not a number or an array")
        return value

    def array(self, value: Any) -> Array:
        found = self.operand(value)
        if not shape_of(found):
            raise Unsupported("a number is used as an array")
        return found

    def stacked(self, items: list[Any]) -> Array:
        shape = shape_of(items[0])
        for item in items:
            self.same_shape(shape, shape_of(item))
        kind = widest(*(x.kind for x in items))
        if kind.is_inexact and not any(x.kind.is_inexact for x in items):
            raise Unsupported("it joins signed and unsigned integers of 64 bits")
        result = self.empty((Poly.of(len(items)), *shape), kind)
        for position, item in enumerate(items):
            self.write(result.row(Poly.of(position)), item)
        return result

    @property
    def kind(self) -> DType:
        """The kind of number that the current operation gives."""
        held = self.op.result.type
        if wrapping_kinds(held):
            raise Unsupported("the dtype of an integer varies, and so does where it wraps round")
        return kind_of(held)

    def order_of(self, *operands: Any) -> list[int] | None:
        """The order of axes in which to go through transposed arrays, and to lay out the result."""
        is_free = not any(is_written(result.type) for result in self.op.results)
        return order_in_memory(*operands) if is_free else None

    def define(self, var: Var, value: Any) -> None:
        self.values[var] = value
        buffer = getattr(value, "buffer", None) or getattr(value, "atom", None)
        if buffer and not buffer.keep and (var.keep or not buffer.name):
            buffer.name, buffer.keep = var.name, var.keep

    @deep
    def lower(self, op: Op) -> None:
        try:
            self.apply(op)
        except Unsupported as problem:
            problem.op = problem.op or op
            raise

    def apply(self, op: Op) -> None:
        in_python = op in self.context.called_out
        rule = _RULES[CALLED_OUT] if in_python else _rule_for(op)
        if rule is None or not (in_python or has_lowering(op)):
            raise Unsupported("it has no compiled form")
        if op.code is Opcode.IF and not self.in_loop:
            # A parameter needs a value on both paths, so Python must choose between them.
            read = {var for region in op.regions for var in free_variables(region)}
            if (read & self.context.of_one_branch) - self.values.keys():
                raise Unsupported("it reads a value that only one branch has saved")
        self.op, self.span, self.derived = op, op.span, op.derived and not op.regions
        if op.prim is None or rule in (_RULES[CALLED_OUT], _RULES[DRAWN]):
            results = rule(self, op)
        else:
            found = self.call(rule, op)
            results = found if len(op.results) > 1 else [found]
            if len(op.results) > 1 and not (is_tuple(found) and len(found) == len(op.results)):
                raise Unsupported("it does not give the expected number of results")
        for var, value in zip(op.results, results):
            boxed = var.type.kinds & ty.ARRAY and isinstance(value, Expr)
            if boxed and op.prim and not op.derived and is_written(var.type):
                raise Unsupported("it gives an array with no axes, which is written to")
            self.define(var, self.in_dtype(op, value, var.type) if op.prim else value)

    def in_dtype(self, op: Op, value: Any, held: ty.Type) -> Any:
        """A result in NumPy's dtype, so that a lowering may compute it in a wider one."""
        numeric = isinstance(value, Expr) or shape_of(value)
        if not (numeric and held.only(ty.NUMERIC) and held.dtype is not None) or overwrites(op):
            return value
        kind = kind_of(held) if shape_of(value) else as_variable(kind_of(held))
        if value.kind == kind or {value.kind, kind} <= {BOOL, INT, FLOAT}:
            return value
        assert op.prim is not None
        if is_written(held) and (op.prim.view or op.prim.derivative == STRUCTURAL):
            raise Unsupported("the dtype of an array that is written to varies")
        return self.copy(value, kind)

    def call(self, rule: Rule, op: Op) -> Any:
        given = list(zip(op.keywords(), map(self.value, op.args)))
        args = [value for name, value in given if name is None]
        keywords = {name: value for name, value in given if name is not None}
        try:
            inspect.signature(rule).bind(self, *args, **keywords)
        except TypeError:
            raise Unsupported("one of its options has no compiled form") from None
        return rule(self, *args, **keywords)

    def block(self, block: Block) -> list[Any]:
        for op in block.ops:
            self.lower(op)
        self.span, self.derived = None, False
        for step in self.at_end.pop(block, ()):
            step(self)
        return [self.value(value) for value in block.yields]
