"""A term of a derivative as a product, in a form in which it can be compared and rearranged.

    -(2.0 * (1 / n)) * e / s        is        Product(-2.0, [* e, / s], [/ n])

Only the number, the sign and the divisions by a count ever move. The factors keep their order, so
no intermediate result overflows that did not before.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from s2s.helpers.adjoints import divide
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Op, Value, Var
from s2s.rules.inference import elementwise_type
from s2s.rules.registry import primitive

DIVISIONS = (operator.truediv, np.divide, divide)


class Factor(NamedTuple):
    value: Value
    function: Any = operator.mul  # or one of DIVISIONS, where `truediv` cannot have raised
    plain: Value | None = None  # for a count `max(n, 1)`: the n, which will do to divide an array


class Product(NamedTuple):
    number: float = 1
    factors: tuple[Factor, ...] = ()
    counts: tuple[Factor, ...] = ()

    def times(self, other: Product) -> Product:
        factors, counts = self.factors + other.factors, self.counts + other.counts
        return Product(self.number * other.number, factors, counts)

    def negated(self) -> Product:
        return self._replace(number=-self.number)


class Unwritable(Exception):
    """The new form might raise, wrap round, or have another type."""


def is_inexact(value: Value) -> bool:
    return value.type.only(ty.NUMERIC) and not value.type.numbers & ty.WHOLE


def is_numpy(value: Value) -> bool:
    return value.type.only(ty.SCALAR | ty.ARRAY)


class Formula:
    """The new operations that are to take the place of one."""

    def __init__(self, old: Op) -> None:
        self.old, self.ops = old, list[Op]()

    def apply(self, function: Any, *args: Value) -> Var:
        result = Var(type=elementwise_type(function, *args))
        if not is_inexact(result):
            raise Unwritable
        new = replace(self.old, args=list(args), results=[result], prim=primitive(function))
        new.names, new.payload = (), None
        self.ops.append(new)
        return result

    def divided(self, top: Value, factor: Factor, measured: Value | None = None) -> Var:
        """`measured` is the array of which the factor is the size."""
        bottom = factor.value
        whole = measured is not None and ty.fills(measured.type.shape, top.type.shape)
        if factor.plain and (whole and top.type.shape != () or top.type.only(ty.ARRAY)):
            return self.apply(operator.truediv, top, factor.plain)
        safe = factor.plain or is_numpy(top) or is_numpy(bottom) or isinstance(bottom, Const)
        return self.apply(operator.truediv if safe else factor.function, top, bottom)

    def product(self, product: Product, measured: Sequence[Value | None] = ()) -> Value:
        """The product's value. A minus sign comes last, where a sum can absorb it."""
        number, factors = abs(product.number), list(product.factors)
        first = factors[0].value if factors and factors[0].function is operator.mul else None
        follows = is_inexact(factors[1].value) if factors[1:] else bool(product.counts)
        whole = number % 1 == 0 and number < 1e6
        if first and number == 1 and (is_inexact(first) or follows):
            found: Value = factors.pop(0).value
        elif whole and (is_inexact(first) if first else factors or product.counts):
            found = Const(int(number))
        else:
            found = Const(float(number))
        for factor in factors:
            if factor.function is operator.mul:
                found = self.apply(operator.mul, found, factor.value)
            else:
                found = self.divided(found, factor)
        for count, array in zip(product.counts, measured):
            found = self.divided(found, count, array)
        if product.number >= 0:
            return found
        return Const(-found.value) if isinstance(found, Const) else self.apply(operator.neg, found)

    def size(self, array: Value) -> Var:
        result = Var(type=ty.INTEGER)
        self.ops.append(replace(self.old, args=[array], results=[result], prim=primitive(np.size)))
        return result

    def stands_for(self, new: Value, old: Value) -> bool:
        """Whether the code that reads the old value can take the new one, going by their types."""
        own, wanted = new.type, old.type
        # A division that follows may rely on a NumPy number, which gives inf where Python raises.
        kinds = not own.kinds & ~wanted.kinds & (ty.NUMBER | ty.ARRAY)
        dtypes = wanted.dtype is None or own.dtype is not None and own.dtype == wanted.dtype
        return kinds and dtypes and is_inexact(new) and ty.fills(own.shape, wanted.shape)
