"""Finds the formulas of a distribution, when the model is compiled."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import stats

from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import Type
from s2s.rules.registry import discrete
from s2s.rules.scipy.stats import (
    _bounded,
    _continuous,
    _discrete,
    _lifetimes,
    _passages,
    _unbounded,
)
from s2s.rules.scipy.stats._family import refuse_formula

FrozenContinuous, FrozenDiscrete = type(stats.norm()), type(stats.poisson(1))
FAMILIES: dict[type, Any] = {
    type(getattr(stats, family.__name__)): family
    for module in (_continuous, _lifetimes, _passages, _unbounded, _bounded, _discrete)
    for family in vars(module).values()
    if isinstance(family, type) and hasattr(stats, family.__name__)
}


def family_of(distribution):
    """The formulas for a distribution, or None. The compiler finds them from its class."""


def _family(distribution: Value) -> Type:
    return ty.type_of_constant(FAMILIES.get(distribution.type.cls))


def frozen_class(distribution):
    """The class of a frozen distribution, found in the same way."""


def _frozen(distribution: Value) -> Type:
    continuous = issubclass(distribution.type.cls, stats.rv_continuous)
    return ty.type_of_constant(FrozenContinuous if continuous else FrozenDiscrete)


discrete(family_of, infer=_family, like=(0,), total=True)
discrete(frozen_class, infer=_frozen, like=(0,), total=True)


def known_family(distribution):
    family = family_of(distribution)
    if family is None:
        refuse_formula()
    return family


def is_double(x):
    """Whether x is known to be in double precision, which the compiler sees from its type."""


def _is_double(x: Value) -> Type:
    return ty.type_of_constant(x.type.only(ty.NUMERIC) and x.type.dtype is np.dtype(float))


discrete(is_double, infer=_is_double, like=(0,), total=True)


def double(x):
    """x in double precision, in which SciPy gives every result."""
    return x if is_double(x) else np.asarray(x, float)


def if_valid(outside, shapes):
    """Leave it to the formula where a parameter is NaN, since the result is then NaN everywhere."""
    for shape in shapes:
        outside = outside & (shape == shape)
    return outside
