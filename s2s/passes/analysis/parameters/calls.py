"""What one call says of its arguments, as far as the rule of its function tells."""

from __future__ import annotations

import itertools
import operator
from functools import cache
from typing import Any

import numpy as np

from s2s.environment.signatures import declared_signature
from s2s.helpers.checks import as_scalar
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Op, Value, constant
from s2s.ir.primitive import ELEMENTWISE, MEMORY, Primitive
from s2s.rules.inference import elementwise_type, typed
from s2s.rules.registry import ATTRIBUTES, array_method, lookup

RANKS = range(7)
# From the ranks of operands to that of the result, or None if that is unknown. Ranks for which the
# call would fail are left out.
Table = dict[tuple[int, ...], int | None]
# NumPy's names for the parameters of its own functions that take integers.
_COUNTS = {"shape", "axis", "axes", "num", "N", "M", "n", "k", "reps", "repeats", "indices", "size"}


def _on_arrays(op: Op) -> tuple[Any, list[tuple[Value, str | None]]]:
    """The function that runs if the operands are arrays, such as `np.sum` for `x.sum()`."""
    function, given = op.function, list(zip(op.args, op.keywords()))
    if op.applies(getattr, syntax.call_method):
        name = str(constant(op.args[1]))
        method = array_method(name)
        if found := ATTRIBUTES.get(name) if function is getattr else method:
            return found, given[:1] + given[2:]
    elif op.applies(operator.getitem, operator.setitem):
        return syntax.read if function is operator.getitem else syntax.write, given
    elif getattr(function, "__module__", None) == "_operator":  # `iadd` is `add`
        return getattr(operator, f"__{function.__name__.removeprefix('i')}__", function), given
    return function, given


@cache
def _positional_names(function: Any) -> list[str]:
    try:
        params = declared_signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in params for _ in (RANKS if p.kind is p.VAR_POSITIONAL else [0])]


@cache
def broadcasting(count: int, least: int = 0) -> Table:
    return {ranks: max((least, *ranks)) for ranks in itertools.product(RANKS, repeat=count)}


class Call:
    """An operation, read as if its operands of unknown type were numbers or arrays."""

    def __init__(self, op: Op) -> None:
        self.function, self.given = _on_arrays(op)
        self.args = [arg for arg, _ in self.given]
        function, rule = self.function, lookup(self.function)
        self.prim = prim = rule if isinstance(rule, Primitive) else Primitive(function, "")
        self.module = str(getattr(getattr(function, "__objclass__", function), "__module__", ""))
        # Where to look for the names of its parameters.
        self.spellings = (
            (rule, function, prim.infer) if rule or self.module.startswith("numpy") else ()
        )
        self.in_place = self.module == "_operator" and not op.applies(function)  # as `x += 1` is
        self.indexes = prim.derivative == MEMORY
        # An index of unknown rank. The table takes it for integers, though it may be a mask.
        self.selectors = [
            a
            for a in self.args[1:2]
            if self.indexes and a.type.kinds & ty.ARRAY and a.type.rank is None
        ]
        names = [name for _, name in self.given]
        self.takes_scalars = function in (as_scalar, float, int, operator.not_) or (
            prim is rule and self.module == "math" and "*" not in names
        )
        self.is_elementwise = not (self.takes_scalars or "*" in names) and (
            prim.derivative == ELEMENTWISE
            or getattr(prim.infer, "func", None) is elementwise_type
            or (isinstance(function, np.ufunc) and not function.signature)
            or (function in (min, max) and names.count(None) > 1)
        )

    def passed_as(self, *wanted: str) -> list[Value]:
        """The arguments that the function takes under these names."""
        names = next(filter(None, map(_positional_names, self.spellings)), [])
        listed = dict(enumerate(names))
        return [
            arg for k, (arg, name) in enumerate(self.given) if (name or listed.get(k)) in wanted
        ]

    def counts(self) -> list[Value]:
        """The arguments that must be integers, or tuples of them."""
        lists = self.function is operator.mul and any(a.type.only(ty.LIST) for a in self.args)
        if lists or self.function in (range, operator.index):
            return self.args
        if self.function is syntax.repeat:
            return self.args[1:]
        by_name = self.module.startswith("numpy") and not self.is_elementwise
        return self.passed_as(*self.prim.axes, *(_COUNTS if by_name else ()))

    def result(self, types: dict[Value, ty.Type]) -> ty.Type:
        """The type of the result, if some of the arguments have these types."""
        given = [(typed(types[arg]) if arg in types else arg, name) for arg, name in self.given]
        if self.prim.infer is None or any(name in ("*", "**") for _, name in given):
            return ty.ANY
        positional = [arg for arg, name in given if name is None]
        try:
            return self.prim.infer(*positional, **{k: arg for arg, k in given if k}) or ty.ANY
        except TypeError:  # the rule does not take these arguments
            return ty.ANY

    def whole_operands(self) -> list[Value]:
        """The arguments that must be integers if the result is to be one, as in `n - 1`."""
        if self.function in (syntax.make_tuple, syntax.make_list, slice, min, max):
            return self.args
        whole = dict.fromkeys(self.args if self.is_elementwise else (), ty.INTEGER)
        return [a for a in whole if not self.result(whole | {a: ty.FLOAT}).numbers & ty.WHOLE]

    def operands(self) -> list[Value]:
        """The arguments on whose unknown ranks the rank of the result may depend."""
        found = self.args if self.is_elementwise else self.args[:1] + self.selectors
        if self.prim.signature and not self.is_elementwise:
            try:
                found = [self.args[k] for k in self.prim.operands(tuple(k for _, k in self.given))]
            except TypeError:
                return []
        counts = self.counts()
        return [arg for arg in dict.fromkeys(found) if arg.type.rank is None and arg not in counts]

    def table(self, operands: list[Value]) -> Table:
        """An operand has too few axes below the first rank at which the rule knows the result."""
        if self.is_elementwise:
            return broadcasting(len(operands), max(arg.type.rank or 0 for arg in self.args))
        found: Table = {}
        numbers = [ty.INT if operand in self.selectors else ty.REAL for operand in operands]
        for ranks in broadcasting(len(operands)):
            arrays = (
                ty.numeric(n, ty.PYTHON_DTYPES[n], (None,) * r) for n, r in zip(numbers, ranks)
            )
            found[ranks] = self.result(dict(zip(operands, arrays))).rank
        least = list(map(min, zip(*(ranks for ranks in found if found[ranks] is not None))))
        return {ranks: found[ranks] for ranks in found if all(map(operator.ge, ranks, least))}
