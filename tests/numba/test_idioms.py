"""Everyday expressions stay in the kernel of the loop that holds them."""

import numpy as np
import pytest
import scipy.special
import scipy.stats
from compiled import check_compiled
from emulation import emulated
from numpy.lib.stride_tricks import sliding_window_view

A = np.random.default_rng(0).uniform(0.1, 0.9, (4, 5))

COMPREHENSIONS = {
    "numbers": lambda A, v: np.array([v[i] * v[i - 1] for i in range(len(v))]),
    "rows": lambda A, v: np.stack([np.roll(row, i) for i, row in enumerate(A)], axis=1),
    "filtered": lambda A, v: np.array([x * x for x in v if x > 0.15]),
    "pairs": lambda A, v: np.array([(x, x * x) for x in v]),
    "nested": lambda A, v: np.array([[np.exp(x * y) for x in v] for y in A[:, 0]]),
    "nested, then indexed": lambda A, v: [[x * y for x in v] for y in v][2][-1],
    "joined": lambda A, v: np.concatenate([A * x for x in v], axis=1),
    "one above another": lambda A, v: np.vstack([v * row for row in A]),
    "side by side": lambda A, v: np.column_stack([v * row for row in A]),
    "summed": lambda A, v: np.sum([v * row for row in A], axis=0),
}
REARRANGEMENTS = {
    "starred shape": lambda A, v: np.ones((2, *A.shape)) * v,
    "tile": lambda A, v: np.tile(A, (2, 1, 3)),
    "tile by a number": lambda A, v: np.tile(A, 2),
    "repeat": lambda A, v: np.repeat(A, 2, axis=0),
    "repeat flat": lambda A, v: np.repeat(A, 3),
    "rot90": lambda A, v: np.rot90(A) * np.rot90(A, -1),
    "roll flat": lambda A, v: np.roll(A, 3),
    "fftshift": lambda A, v: np.fft.fftshift(A) * np.fft.ifftshift(A, 1),
    "windows": lambda A, v: sliding_window_view(A, (2, 3)),
    "r_": lambda A, v: np.r_[v[0], v, 0.0] * np.atleast_2d(v[1]),
    "cumprod": lambda A, v: np.cumprod(A, axis=0) * np.cumprod(v),
    "cumprod through zeros": lambda A, v: np.cumprod(A - A[1, 2] * (A[1, 2] == A), axis=1),
    "nanmean": lambda A, v: np.nanmean(A, axis=0),
}
SPECIAL = {
    "gamma": lambda A, v: scipy.special.gamma(v) + scipy.special.gammaln(A),
    "erfinv": lambda A, v: scipy.special.erfinv(A) * scipy.special.logit(v[0]),
    "expit": lambda A, v: scipy.special.expit(60 * A - 30),
    "bessel": lambda A, v: scipy.special.j0(A) + scipy.special.xlog1py(A, v),
    "density": lambda A, v: scipy.stats.norm.logpdf(A, v, v[0]),
}


def check_in_a_loop(expression):
    def model(A, trips):
        total = 0.0
        for _ in range(trips):
            A = 0.9 * A
            found = np.ravel(expression(A, A[1]))
            total += np.sum(np.sin(found) * np.arange(1, len(found) + 1))
        return total

    check_compiled(model, A, 3)


@pytest.mark.parametrize("name", COMPREHENSIONS | REARRANGEMENTS | SPECIAL)
def test_in_emulation(name):
    with emulated():
        check_in_a_loop((COMPREHENSIONS | REARRANGEMENTS | SPECIAL)[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nested", "filtered", *SPECIAL])
def test_in_machine_code(name):
    check_in_a_loop((COMPREHENSIONS | SPECIAL)[name])
