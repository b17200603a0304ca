import math

from support import check


def lecture(x, y):
    a = math.sin(x)
    b = a / y
    z = b + x
    return z


def test_lecture():
    check(lecture, 3.0, 5.0)
