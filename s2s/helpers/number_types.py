"""Gives a number back its own type, after compiled code has held it in a wider one."""

import functools

import numpy as np

from s2s.helpers.kernel import Unusual


@functools.cache
def number_types():
    """Compiled code notes a type by its position here. Any later position means unknown."""
    names = "? i1 u1 i2 u2 i4 u4 i8 u8 f4 f8 c8 c16"
    return bool, int, float, complex, *(np.dtype(name).type for name in names.split())


def type_position(x):
    own, types = x.dtype.type if isinstance(x, np.ndarray) else type(x), number_types()
    return types.index(own) if own in types else len(types)


def with_type(x, position):
    """A number or an array, converted to the type at a position. None stays as it is."""
    if x is None:
        return None
    types = number_types()
    if position >= len(types):
        raise Unusual
    own = types[position]
    x = x if np.dtype(own).kind == "c" else x.real
    return x.astype(own, copy=False) if isinstance(x, np.ndarray) else own(x)
