"""Derivatives of `math.lgamma`, for models that do not use SciPy."""

import math


def polygamma(n, x):
    """Derivative number n of the digamma function."""
    if x > 0:
        return polygamma_of_positive(n, x)
    # By the reflection formula, ψₙ(x) - (-1)ⁿ ψₙ(1 - x) has period 1.
    fraction = x % 1
    mirrored = polygamma_of_positive(n, 1 - x) - polygamma_of_positive(n, 1 - fraction)
    return polygamma_of_positive(n, fraction) + (-1) ** n * mirrored


def polygamma_of_positive(n, x):
    """Step up to a large x, then use the asymptotic series (DLMF 5.15.5 and 5.15.9)."""
    total = 0.0
    while x < 16 + n:
        term = 1 / x
        for k in range(1, n + 1):
            term *= k / x
        total += term
        x += 1
    total += math.gamma(n) * x**-n if n else -math.log(x)
    total += math.gamma(n + 1) / 2 * x ** (-n - 1)
    for k, bernoulli in enumerate((1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)):
        order = 2 * k + 2
        total += bernoulli * math.gamma(order + n) / math.gamma(order + 1) * x ** (-order - n)
    return total if n % 2 else -total
