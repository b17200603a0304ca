"""Models that try something in order to learn whether it raises."""

import dataclasses
import warnings

import numpy as np
import pytest
from support import check


def has_no_shape(x):
    try:
        x.shape  # noqa: B018
    except AttributeError:
        return x * x
    return x


def has_no_method(x):
    try:
        return x.sum()
    except AttributeError:
        return x * x


def is_not_iterable(x):
    try:
        iter(x)
    except TypeError:
        return x * x
    return x


def is_not_a_number(x):
    try:
        x + None
    except TypeError:
        return x * x
    return x


def does_not_broadcast(x):
    try:
        np.full(2, x) + np.ones(3)
    except ValueError:
        return x * x
    return x


def warns(x):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            np.log(-x)
        except RuntimeWarning:
            x = x * x
    return x


@dataclasses.dataclass(frozen=True)
class Frozen:
    value: float


def is_frozen(x):
    box = Frozen(x * x)
    try:
        box.value = x
    except dataclasses.FrozenInstanceError:
        return box.value
    return x


def set_on_one_path(x):
    if x > 5:
        y = x
    try:
        return 2 * y
    except Exception:
        return x * x


def set_by_the_first_trip(x):
    for k in range(2):
        try:
            total *= x * k
        except NameError:
            total = x
    return total


def deleted(x):
    y = x
    del y
    try:
        return y  # noqa: F821
    except UnboundLocalError:
        return x * x


@pytest.mark.parametrize(
    "model",
    [
        has_no_shape,
        has_no_method,
        is_not_iterable,
        is_not_a_number,
        does_not_broadcast,
        warns,
        is_frozen,
        set_on_one_path,
        set_by_the_first_trip,
        deleted,
    ],
)
def test_the_handler_runs_where_python_would_run_it(model):
    with np.errstate(invalid="warn"):
        assert model(0.7) == 0.7 * 0.7
        check(model, 0.7)
