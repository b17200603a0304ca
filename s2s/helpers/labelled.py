"""Stands for an instance of a subclass of `ndarray` that leaves NumPy's arithmetic as it is."""

# mypy: no-check-untyped-defs

import numpy as np


class Labelled:
    """It has the attributes that the subclass's code sets, and the plain `array`."""

    __array_ufunc__ = None

    def __array__(self, dtype=None, copy=None):
        return np.array(self.array, dtype, copy=copy)

    def __len__(self):
        return len(self.array)
