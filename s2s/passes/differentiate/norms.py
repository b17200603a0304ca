"""Recognises the square root of a sum of squares, which is a norm however it is spelled.

    r = np.sqrt(np.sum(d * d))        ->    ds = dr * 0.5 / (r + (r == 0))

Such a sum is *flat*: it is never negative, so its own derivative is zero wherever it is zero. The
root has no pole there, and like `norm` it gets derivative 0. An exponential that has underflowed is
flat too. Where that depends on a sign, as in `w * d**2`, the sign is tested when the code runs.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from s2s.ir import primitive as kinds
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Const, Op, Value, constant, identity
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import PRODUCTS, QUOTIENTS, writes
from s2s.ir.recursion import deep
from s2s.passes.differentiate.analysis import Analysis
from s2s.passes.differentiate.writer import Writer
from s2s.rules.core import library_value

POWERS = (operator.pow, pow, math.pow, np.power, np.float_power)
SIZES = (abs, np.abs, np.fabs, math.fabs, operator.abs)
_DOTS = (np.dot, np.matmul, operator.matmul)
_EXPONENTIALS = (np.exp, math.exp, np.exp2, math.exp2)
# Each is flat if all of its arguments are.
_KEEP_FLAT = (
    *(operator.add, np.add, np.maximum, np.minimum, float, np.float64, np.real, *SIZES),
    *(syntax.make_list, syntax.make_tuple, list, tuple),
)
_TAKE_FROM_FIRST = (
    *(syntax.read, syntax.narrow, operator.getitem, syntax.unpack),
    *(np.max, np.min, library_value),
)
_NEVER_NEGATIVE = (len, np.size, np.zeros, np.zeros_like, np.ones, np.eye, np.sqrt, math.sqrt)
_UNSET = (np.empty, np.empty_like)


def exponent(op: Op) -> float:
    """The power to which the operation raises its first argument, or NaN if that is not known."""
    if op.applies(np.sqrt, math.sqrt, np.square):
        return 2 if op.function is np.square else 0.5
    power = constant(op.args[1]) if op.applies(*POWERS) else None
    return power if type(power) in (int, float) else math.nan  # type: ignore[return-value]


def _is_positive(x: Any) -> Any:
    return np.all(x > 0)


def _is_not_negative(x: Any) -> Any:
    return np.all(x >= 0)


def _is_zero(x: Any) -> Any:
    return np.all(x == 0)


def _is_vector(x: Any) -> Any:
    return np.ndim(x) == 1


class Norm:
    """Decides whether an operation is the root of a flat value, and which signs must be tested."""

    def __init__(self, analysis: Analysis, root: Op) -> None:
        self.analysis, self.root = analysis, root
        self.tests: dict[tuple[Any, Value], None] = {}
        self.assumed: set[Value] = set()  # a loop's value is flat if each trip keeps it so

    @cached_property
    def holds(self) -> bool:
        root = self.root
        if not (0.5 <= exponent(root) < 1 and root.args[0].type.is_real):
            return False
        made = self.maker(root.args[0])
        terms = map(constant, made.args) if made and made.applies(operator.add, np.add) else ()
        never_zero = any(type(term) in (int, float) and term > 0 for term in terms)
        return not never_zero and self.is_flat(root.args[0])

    def away_from_zero(self, code: Writer, value: Value) -> Value:
        """The root or its argument, with 1 in place of 0, for the partial to be finite."""
        zero = code.call(operator.eq, value, 0)

        def tests() -> Value:
            found = [code.call(test, self.read_again(code, tested)) for test, tested in self.tests]
            return code.fold(operator.and_, found)

        if self.tests and value.type.is_scalar:  # often in a loop, so test only when it matters
            zero = code.choose(zero, tests, lambda: Const(False))
        elif self.tests:
            zero = code.call(operator.and_, zero, tests())
        return code.call(operator.add, value, zero)

    def read_again(self, code: Writer, value: Value) -> Value:
        """The model may have read a global inside a loop, out of the root's sight."""
        op = self.analysis.defs.get(value)
        if op is None or op.code is not Opcode.EXTERN:
            return value
        code.block.ops.append(replace(op, results=[replace(op.result)]))
        return code.block.ops[-1].result

    def maker(self, value: Value) -> Op | None:
        op = self.analysis.defs.get(value)
        return self.maker(op.args[0]) if op and op.code is Opcode.LET else op

    def require(self, test: Any, value: Value) -> bool:
        """Note a test to make beside the root. False if the value cannot be read there."""
        analysis, op = self.analysis, self.analysis.defs.get(value)
        visible = isinstance(value, Const) or value in analysis.function.body.params
        visible |= bool(op and op.code is Opcode.EXTERN and not op.link.volatile)
        place: Op | None = self.root
        while op and place and not visible:
            beside = analysis.home[op] is analysis.home[place]
            visible = beside and analysis.start[op] < analysis.start[place]
            place = analysis.parent.get(place)
        if visible and value.type.only(ty.NUMERIC) and not analysis.may_change(value, self.root):
            self.tests[test, value] = None
            return value.type.is_real
        return bool(op and op.function is syntax.read and self.require(test, op.args[0]))

    def is_weight(self, value: Value) -> bool:
        """Whether a flat value times this one is flat. If it has a derivative, it must not be 0."""
        if value.type.varied:
            return self.is_square(self.maker(value)) or self.require(_is_positive, value)
        number, op = constant(value), self.maker(value)
        if type(number) in (int, float):
            return bool(number >= 0)
        unchanged = not value.type.written
        evident = op and unchanged and (op.applies(*_NEVER_NEGATIVE) or self.is_square(op))
        return bool(evident) or self.require(_is_not_negative, value)

    def is_square(self, op: Op | None) -> bool:
        if op is None or not op.args or not op.result.type.is_real or op.result.type.written:
            return False
        even = exponent(op) > 0 and exponent(op) % 2 == 0 and op.args[0].type.is_real
        return even or op.applies(*_EXPONENTIALS)

    @deep
    def is_flat(self, value: Value) -> bool:
        if value is UNBOUND or value in self.assumed:
            return True
        op = self.analysis.defs.get(value)
        if not value.type.varied:
            return self.is_weight(value)
        self.assumed.add(value)
        if any(site.shared or site.escaped for site in value.type.sites if site.written):
            return False
        sources = self.sources(value, op)
        if sources is None:
            flat = op is not None and self.makes_flat(op)
        else:
            flat = all(map(self.is_flat, sources))
        return flat and all(map(self.stores_flat, self.writers(value)))

    def writers(self, value: Value) -> list[Op]:
        sites = {site for site in value.type.sites if site.written}
        return [op for op in self.analysis.start if writes(op) & sites] if sites else []

    def stores_flat(self, op: Op) -> bool:
        stores = op.applies(
            syntax.write, syntax.write_add, np.add.at, operator.setitem, list.append
        )
        return stores and self.is_flat(op.args[-1])

    def sources(self, value: Value, op: Op | None) -> Sequence[Value] | None:
        """The values of which this one is a choice or a sum, if it is."""
        if op is None or op.regions:
            return self.analysis.flows.get(value) or None
        if op.code is Opcode.LET or op.applies(*_KEEP_FLAT):
            return op.args
        if op.applies(np.zeros, np.zeros_like, *_UNSET):
            return []
        if op.applies(*_TAKE_FROM_FIRST) or exponent(op) >= 1 and exponent(op) % 2:
            return op.args[:1]
        if op.function is np.where:
            return op.args[1:]
        if op.prim and op.prim.derivative == kinds.LINEAR and (op.prim.routes or op.prim.selects):
            plain = "weights" not in op.prim.parameters(op.keywords())
            return [op.args[k] for k in op.prim.operands(op.keywords())] if plain else None
        return None

    def makes_flat(self, op: Op) -> bool:
        even = exponent(op) > 0 and exponent(op) % 2 == 0
        if even or op.applies(*_EXPONENTIALS):
            return op.args[0].type.is_real
        options = [text for text in map(constant, op.args) if isinstance(text, str)]
        if op.function is np.var or "sqeuclidean" in options:
            return True
        if op.applies(*PRODUCTS, *QUOTIENTS):
            return self.is_flat_product(list(self.factors(op)))
        if op.applies(*_DOTS):
            return self.is_flat_dot(*op.args)
        if op.function is np.einsum and isinstance(subscripts := constant(op.args[0]), str):
            labels = subscripts.replace(" ", "").partition("->")[0].split(",")
            return self.is_flat_product(list(zip(op.args[1:], labels)))
        return False

    def factors(self, op: Op) -> Iterator[tuple[Value, str]]:
        """The factors of a product, each with how it enters: "" above the line and "/" below."""
        for k, arg in enumerate(op.args):
            if k and op.applies(*QUOTIENTS):
                yield arg, "/"
            else:
                yield from self.factors_of(arg)

    def factors_of(self, value: Value) -> Iterator[tuple[Value, str]]:
        op = self.maker(value)
        settled = not value.type.written
        if op and settled and value.type.varied and op.applies(*PRODUCTS, *QUOTIENTS):
            yield from self.factors(op)
        else:
            yield value, ""

    def is_flat_product(self, factors: list[tuple[Value, str]]) -> bool:
        """A square or a flat value, times weights."""
        single: list[tuple[Value, str]] = []
        squared = False
        for value, how in factors:
            pair = next((f for f in single if f[1] == how and self.squares(f[0], value)), None)
            if pair:
                single.remove(pair)
                squared |= value.type.varied and how != "/"
            else:
                single.append((value, how))
        if squared:
            return all(self.is_weight(value) for value, _ in single)
        for k, (value, how) in enumerate(single):
            tests, assumed = dict(self.tests), set(self.assumed)
            weights = (weight for weight, _ in single[:k] + single[k + 1 :])
            flat = how != "/" and self.may_vanish(value) and self.is_flat(value)
            if flat and all(map(self.is_weight, weights)):
                return True
            self.tests, self.assumed = tests, assumed
        return False

    def may_vanish(self, value: Value) -> bool:
        """A table of squared distances has zeros, but a coefficient is not worth testing."""
        op = self.maker(value)
        computed = op and op.applies(syntax.read, np.sum, operator.add, *_DOTS)
        return bool(value.type.varied or value.type.rank or computed)

    def is_flat_dot(self, a: Value, b: Value) -> bool:
        for outer, inner in ((a, self.maker(b)), (b, self.maker(a))):
            # d @ M @ d is flat at d = 0, whatever M is.
            if inner is None or not inner.applies(*_DOTS, np.linalg.solve):
                continue
            vectors = inner.args[1:] if inner.function is np.linalg.solve else inner.args
            if any(self.is_same(outer, vector) for vector in vectors):
                return self.require(_is_zero, outer)
        if a.type.rank == b.type.rank == 1:
            return self.is_flat_product([*self.factors_of(a), *self.factors_of(b)])
        if self.squares(a, b):
            return self.require(_is_vector, a)
        return self.is_flat_product([(a, "left"), (b, "right")])

    def squares(self, a: Value, b: Value) -> bool:
        """Whether a * b is the square of a size."""
        made = self.maker(b)
        if made and made.function is np.conj and self.is_same(a, made.args[0]):
            return True
        return a.type.is_real and self.is_same(a, b)

    def is_same(self, a: Value, b: Value) -> bool:
        first, second = self.maker(a), self.maker(b)
        if identity(a) == identity(b):
            return True
        if not (first and second and first.prim and first.prim.pure and first.prim is second.prim):
            return False
        times = sorted(self.analysis.start[op] for op in (first, second))
        sites = {site for v in (a, b, *first.args) for site in v.type.reachable()}
        if first.keywords() != second.keywords() or len(first.results) > 1:
            return False
        unchanged = not self.analysis.is_written(sites, times[0], times[1])
        settled = not any(v.type.written for v in (a, b))
        return unchanged and settled and all(map(self.is_same, first.args, second.args))
