"""Descriptions of arguments, which are the keys of compiled versions."""

import functools
import math
import pickle
from types import SimpleNamespace

import numpy as np

from s2s.environment import descriptions as d
from s2s.environment.describe import describe
from s2s.environment.differentiable import floating
from s2s.environment.observe import World


def test_kinds_with_equal_fields_differ_as_keys_and_as_fingerprints():
    values = [[1.0] * 20, (1.0,) * 20, dict.fromkeys(range(20), 1.0)]
    found = [describe(value) for value in values]
    assert found == [d.List((float,), None), d.LongTuple((float,)), d.Mapping((float,))]
    assert len(set(found)) == len({World(one).fingerprint for one in found}) == 3


def test_a_description_holds_no_sizes_or_numbers():
    assert describe({"w": np.ones((3, 1)), "b": 1.0}) == describe({"w": np.zeros((5, 1)), "b": 2.0})
    column = describe(np.ones((3, 1)))
    assert (column.dtype, column.rank, column.ones) == (np.float64, 2, (1,))
    assert pickle.loads(pickle.dumps(column)) == column


def test_a_fingerprint_numbers_the_functions_inside_a_description():
    assert math.sin in World(describe([functools.partial(math.sin, 1.0)])).objects


def test_integers_become_floating_at_any_depth():
    def value(number):
        return SimpleNamespace(rows=[np.ones(2, type(number))], pair=(number, "label"))

    assert floating(describe(value(1))) == describe(value(1.0))
