"""The three-line example of many a lecture on automatic differentiation.

Read its derivative with `s2s gen examples/lecture.py`, or run this file.
"""

import math

import s2s


@s2s.differentiable
def f(x, y):
    a = math.sin(x)
    b = a / y
    z = b + x
    return z


if __name__ == "__main__":
    print(f.value_and_grad(3.0, 5.0))
    print("by hand:", (math.cos(3.0) / 5.0 + 1, -math.sin(3.0) / 5.0**2))
