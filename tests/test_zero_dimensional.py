"""Code that is written for arrays, and called with a number or an array with no axes."""

import numpy as np
import pytest
from support import check

import s2s


def capped(x):
    k = np.zeros_like(x)
    k += x * x
    k[k > 0.3] = 0.3
    return k + x


def alias_made_between_updates(x):
    k = np.array(x)
    k += x
    alias = k
    k += x * x
    return alias * x


def written_through_a_view(x):
    k = np.array(x)
    k += x
    np.atleast_1d(k)[0] *= x
    return k * x


def given_as_out(x):
    k = np.array(x)
    k -= 0.1
    np.multiply(k, x, out=k)
    return k * x


def seen_through_its_real_part(x):
    k = np.array(x)
    part = k.real
    k.flat[0] = x * x
    return part * x


def asked_for_its_class(x):
    k = np.array(x)
    k += x
    return k * x if isinstance(k, np.ndarray) else k * 1


@pytest.mark.parametrize(
    "f",
    [
        capped,
        alias_made_between_updates,
        written_through_a_view,
        given_as_out,
        seen_through_its_real_part,
    ],
)
def test_an_array_with_no_axes_stays_an_array(f):
    check(f, 0.7)


def test_its_class_survives_an_update():
    assert s2s.value_and_grad(asked_for_its_class)(np.array(0.5)) == (0.5, 2.0)


def writes_to_a_number(x):
    k = np.array(x) * 2
    k[...] = 0.0
    return k * x


def test_a_write_to_a_number_raises_as_in_python():
    with pytest.raises(TypeError, match="item assignment"):
        s2s.grad(writes_to_a_number)(0.7)


def asks_about_no_classes(x, other):
    return x if isinstance(other, ()) else x * x


def test_nothing_is_an_instance_of_no_classes():
    assert s2s.grad(asks_about_no_classes)(3.0, {1}) == 6.0
