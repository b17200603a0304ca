"""One function for which reverse mode is the cheaper, and one for which forward mode is.

s2s explain examples/two_modes.py -f many_inputs --at 1,2,3 --show cost
s2s explain examples/two_modes.py -f many_outputs --at 1 --show cost
"""

import math


def many_inputs(x, y, z):
    """Three inputs join, and share a chain. Forward mode crosses it three times."""
    u = x * y + z
    v = math.sin(u)
    return math.exp(v)


def many_outputs(x):
    """A chain is shared by three outputs. Reverse mode crosses it three times."""
    u = math.sin(x)
    v = math.exp(u)
    w = math.sqrt(v)
    return 2 * w, w**2, 1 / w
