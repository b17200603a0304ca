"""From Python 3.12, `sum` adds back what rounding takes from a sum of Python floats."""

import math
import sys

COMPENSATED = sys.version_info >= (3, 12)


def rounding_error(a, b, total):
    """What rounding took from `total = a + b`, if that is a Python float. It is Knuth's TwoSum."""
    if type(total) is not float:
        return 0.0
    part = total - a
    return (a - (total - part)) + (b - part)


def corrected(total, lost):
    """The total, with the sum of its rounding errors added."""
    return total + lost if lost and math.isfinite(lost) else total
