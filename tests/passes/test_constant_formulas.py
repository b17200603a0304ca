"""Formulas of constants leave their loops and are not stored, through the whole pipeline."""

import math
import re

import pytest
from support import check

import s2s
from s2s.driver.ahead.generate import Target, generate
from s2s.environment.observe import World


def source(f):
    text = generate([Target(f, 0)], World(), ["value_and_grad"]).module.text
    return text[text.index(f"def {f.__name__}_") :].split("\n\n\n")[0]


def stored(f):
    """How many values each trip pushes."""
    return sum(len(row.split(",")) for row in re.findall(r"\.append\((.*)\)", source(f)))


def with_formulas(x):
    for _ in range(3):
        x = x ** (2 / 3) * math.sqrt(2 * math.pi) + math.log(3.0) * x
    return x


def with_digits(x):
    for _ in range(3):
        x = x**0.6 * 2.5 + 1.1 * x
    return x


def formula_in_branch(x):
    for _ in range(3):
        if x > 0:
            x = x * math.sqrt(0.001)
    return x


def digits_in_branch(x):
    for _ in range(3):
        if x > 0:
            x = x * 0.03
    return x


@pytest.mark.parametrize(
    ("formulas", "digits"), [(with_formulas, with_digits), (formula_in_branch, digits_in_branch)]
)
def test_constant_formulas_are_not_stored(formulas, digits):
    assert stored(formulas) == stored(digits)
    check(formulas, 1.3)


def test_constant_formulas_leave_the_loop():
    code = re.sub("#.*", "", source(with_formulas))
    before, _, after = code.partition("for _ in")
    for formula in ("2 / 3", "math.sqrt(2 * math.pi)"):
        assert formula in before and formula not in after


def test_a_failing_formula_stays_in_a_loop_that_may_not_run():
    def f(x, n):
        for _ in range(n):
            x = x * math.sqrt(-2.0)
        return x

    assert s2s.grad(f)(1.5, 0) == 1.0
    with pytest.raises(ValueError):
        s2s.grad(f)(1.5, 1)
