"""The dtypes of the loop language. They are NumPy's, and are promoted by its rules."""

from __future__ import annotations

from enum import StrEnum
from functools import cache, cached_property
from typing import Any

import numpy as np


class DType(StrEnum):
    """The dtype of a variable, an array or an expression, which each holds as its `kind`."""

    BOOL = "bool"
    INT8, INT16, INT32, INT64 = "int8", "int16", "int32", "int64"
    UINT8, UINT16, UINT32, UINT64 = "uint8", "uint16", "uint32", "uint64"
    FLOAT32, FLOAT64 = "float32", "float64"
    COMPLEX64, COMPLEX128 = "complex64", "complex128"

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        return np.dtype(self.value)

    @property
    def is_integer(self) -> bool:
        return self.numpy.kind in "iu"

    @property
    def is_narrow(self) -> bool:
        """Whether it is an integer of fewer than 64 bits. A variable holds one as an INT."""
        return self.is_integer and self.numpy.itemsize < 8

    @property
    def is_float(self) -> bool:
        return self.numpy.kind == "f"

    @property
    def is_complex(self) -> bool:
        return self.numpy.kind == "c"

    @property
    def is_inexact(self) -> bool:
        return self.numpy.kind in "fc"

    @property
    def is_single(self) -> bool:
        return self in (DType.FLOAT32, DType.COMPLEX64)

    @property
    def real(self) -> DType:
        """The dtype of the real part."""
        return DType(np.finfo(self.numpy).dtype.name) if self.is_complex else self

    @property
    def inexact(self) -> DType:
        """The dtype of a derivative."""
        return self if self.is_inexact else FLOAT

    @property
    def double(self) -> DType:
        """The same kind of number, in double precision."""
        return widest(self, FLOAT) if self.is_single else self

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and greatest values of an integer."""
        limits = np.iinfo(self.numpy)
        return int(limits.min), int(limits.max)

    def holds(self, other: DType) -> bool:
        return widest(self, other) is self


# Python's own numbers have these dtypes.
BOOL, INT, FLOAT, COMPLEX = PLAIN = DType.BOOL, DType.INT64, DType.FLOAT64, DType.COMPLEX128


@cache
def widest(*kinds: DType) -> DType:
    return DType(np.result_type(*(kind.numpy for kind in kinds)).name)
