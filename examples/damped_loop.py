"""A loop with a branch and a call in it. Open its fold, and watch the tape fill and empty:

s2s explain examples/damped_loop.py --at 0.5,0.4 --at 2,0.1 -o page.html
"""

import math


def damp(s, k):
    return s * math.exp(-k * s)


def settle(x, k):
    s = x
    for _ in range(20):
        s = damp(s, k) if s > 1.0 else s + 0.3 * x
    return s
