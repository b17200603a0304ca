"""Primitives for the operations on objects that have no derivative of their own to state."""

from __future__ import annotations

from s2s.helpers.collections_ import items_of
from s2s.helpers.object_checks import check_different, check_no_overlap, check_other_class, one_of
from s2s.ir import types as ty
from s2s.ir.nodes import Value, constant
from s2s.ir.primitive import STRUCTURAL
from s2s.rules.core import NO_VALUE
from s2s.rules.registry import discrete, register

register(STRUCTURAL, vars, items_of, view=True)
register(STRUCTURAL, setattr, writes=True)
discrete(check_different, check_no_overlap, check_other_class, infer=NO_VALUE, effect=True)


def _one_of(name: Value, names: Value, message: Value) -> ty.Type:
    return ty.TEXT._replace(texts=frozenset(constant(names)))


discrete(one_of, infer=_one_of, effect=True)
