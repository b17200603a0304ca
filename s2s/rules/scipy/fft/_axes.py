"""The sizes and axes of a transform along several axes."""

import numpy as np


def as_sequence(given):
    """SciPy takes one integer for a sequence of one."""
    return (given,) if isinstance(given, (int, np.integer)) else given
