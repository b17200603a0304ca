"""Prints straight-line IR as one formula, with slots for the names that a view gives to values.

%1 = cos x
%2 = neg %1        ->     -cos(‹0›)
"""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from s2s.emit.expressions import ATOM, PRODUCT, SIGN, Code, Expressions
from s2s.emit.linker import Linker
from s2s.emit.plan import Plan
from s2s.environment.observe import World
from s2s.helpers import adjoints, checks, shadows
from s2s.helpers.arrays import share
from s2s.ir import syntax
from s2s.ir.nodes import UNKNOWN, Block, Op, Value, Var, constant, walk
from s2s.ir.opcodes import Opcode

# Besides the positions of its arguments, a formula may have slots for these.
RESULT, DERIVATIVE = "out", "d"
MAX_OPERATIONS = 14
_SLOT = re.compile("\0(\\w+)\0")
_OPERATORS: dict[Any, Any] = {adjoints.divide: operator.truediv, adjoints.power: operator.pow}
# They copy, check or convert their first argument, which is no part of the mathematics.
_NOT_SHOWN = (
    adjoints.as_gradient,
    adjoints.writable,
    checks.as_seed,
    checks.as_numeric,
    checks.as_scalar,
    shadows.snapshot,
    shadows.shaped_like,
    float,
)


class TooInvolved(Exception):
    """The code is not one short expression."""


def slot(key: int | str) -> str:
    """A placeholder in a formula, which `fill` replaces with a name or a number."""
    return f"\0{key}\0"


def split_slots(text: str) -> list[Any]:
    """The pieces of a formula: text, the position of an argument, or `RESULT`."""
    parts = _SLOT.split(text)
    return [int(part) if k % 2 and part.isdecimal() else part for k, part in enumerate(parts)]


def slots_in(text: str) -> list[Any]:
    return split_slots(text)[1::2]


def fill(formula: Code, slots: Mapping[Any, str]) -> Code:
    """Put names or numbers into the slots, with parentheses round a negative one if need be."""
    texts = {str(key): text for key, text in slots.items()}

    def text(match: re.Match[str]) -> str:
        found, before = texts[match[1]], formula.text[: match.start()]
        free = before[-1:] in ("", "(", "[") or before.endswith(", ")
        raised = formula.text[match.end() :].startswith("**")
        return f"({found})" if found.startswith("-") and (raised or not free) else found

    filled = _SLOT.sub(text, formula.text)
    return Code(filled, min(formula.level, SIGN) if filled.startswith("-") else formula.level)


def times(left: Code, right: Code) -> Code:
    """A product as one would write it: no factor of 1, and `a / y` for `a * (1 / y)`."""
    if "1" in (left.text, right.text):
        return right if left.text == "1" else left
    if right.level == PRODUCT and right.text.startswith("1 / "):
        return Code(left.at(PRODUCT) + right.text[1:], PRODUCT)
    return Code(f"{left.at(PRODUCT)} * {grouped(right)}", PRODUCT)


def grouped(factor: Code) -> str:
    """Text that can follow a `*`."""
    return factor.at(SIGN + 1)


class _BareNames(Linker):
    """Writes `cos` for `np.cos`, and imports nothing."""

    def refer(self, value: Any) -> str:
        if type(value) is float and value.is_integer() and abs(value) < 1e15:
            return str(int(value))
        return getattr(value, "__name__", None) or self.literal(value)

    def constant(self, name: str, value: Any) -> str:
        return name.rpartition(".")[2]

    def link(self, link: Any) -> str:
        return str(link.name)


class Formulas(Expressions):
    """Writes any value of a block in terms of those that have `names`.

    A rule may add a term for a tie or a pole, as in `x + (x == 0)`. Given the `values` of the
    names, such a term is left out where it is zero.
    """

    shows_spread = True

    def __init__(
        self, block: Block, names: Mapping[Value, str], values: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(Plan(block, False), _BareNames(World()), {})
        self.names, self.values = dict(names), values or {}
        named = {self.plan.defs.get(value) for value in names}
        self.plan.inline = {op for op in walk(block) if op not in named}
        self.budget = 0

    def formula(self, value: Value) -> Code:
        self.budget = MAX_OPERATIONS
        return self.code(value)

    def index_formula(self, value: Value) -> str:
        self.budget = MAX_OPERATIONS
        return self.index(value)

    def code(self, value: Value) -> Code:
        op = self.plan.defs.get(value)
        if value in self.names:
            return Code(self.names[value])
        if op is None:
            if isinstance(value, Var):
                raise TooInvolved
            return super().code(value)
        self.budget -= op.code is not Opcode.LET
        changed = op.derived and any(site.written for site in value.type.sites)
        if (
            self.budget < 0
            or op.regions
            or op.code is Opcode.INVOKE
            or len(op.results) > 1
            or changed
        ):
            raise TooInvolved
        return self.operation(op)

    def operation(self, op: Op) -> Code:
        if op.derived and any(op.function is function for function in _NOT_SHOWN):
            return self.code(op.args[0])
        if op.function is share and self.vanishes(op.args[1]):  # no tie, so the winner takes all
            return self.code(op.args[0])
        if op.function is syntax.accumulate_at:
            raise TooInvolved
        return super().operation(op)

    def call(self, op: Op) -> Code:
        """`sum(x)`, where a derivative's code has the quicker `x.sum()`."""
        return super().call(replace(op, derived=False))

    def vanishes(self, term: Value) -> bool:
        """Whether a term is zero here, since it has a factor `a == b` that is false everywhere."""
        op = None if term in self.names else self.plan.defs.get(term)
        if op and op.function in (operator.mul, operator.and_):
            return any(map(self.vanishes, op.args))
        if op is None or op.function is not operator.eq:
            return False
        sides = [self.values.get(self.names.get(arg, ""), constant(arg)) for arg in op.args]
        return all(side is not UNKNOWN for side in sides) and not np.any(np.equal(*sides))

    def operator(self, op: Op) -> Code | None:
        if op.function is operator.add and self.vanishes(op.args[1]):
            return self.code(op.args[0])
        function = _OPERATORS.get(op.function, op.function)
        if function is operator.pow:
            base, exponent = (self.code(arg).at(ATOM) for arg in op.args)
            return Code(f"{base}**{exponent}", ATOM - 1)
        if function is operator.truediv:
            top, bottom = map(self.code, op.args)
            return Code(f"{top.at(PRODUCT)} / {grouped(bottom)}", PRODUCT)
        if function is operator.mul and op.derived and constant(op.args[0]) != 1:
            return times(*map(self.code, op.args))
        return super().operator(op)
