"""Code that only looks at a value, and the protocols in which libraries wrap their results."""

import contextlib
import inspect
import json

import numpy as np
import pytest
from scipy.spatial import KDTree

import s2s

X = np.array([0.3, -0.5, 1.2])


def failing_setattr(x):
    try:  # noqa: SIM105 - this is how libraries write it
        x.name = "label"
    except AttributeError:
        pass
    return x @ x


def namespace(x):
    return x.__array_namespace__().sum(x * x)


def message(x):
    text = ("largest: " + str(x.max())).upper().strip() + json.dumps(x.tolist())
    if not text:
        raise ValueError(text)
    return x @ x


@contextlib.contextmanager
def halved(x, log):
    try:
        yield x / 2
    finally:
        log.append("left")


def context_manager(x):
    log = []
    with halved(x, log) as y:
        total = 4 * y @ y
    return total * len(log)


class Signal(np.ndarray):
    def __new__(cls, values, label):
        signal = np.asarray(values).view(cls)
        signal.label = label
        return signal


def labelled_array(x):
    return np.sum(Signal(x, "y") ** 2)


def squares(values, scale=1.0):
    return scale * values @ values


def argument_names(x):
    return squares(**{inspect.getfullargspec(squares).args[0]: x})


def other_kinds_of_argument(x):
    if type(x) == dict:  # noqa: E721 - this is how libraries write it
        x = x.popitem()
    if len(x) > 5:
        x = x.to_numpy()
    return x @ x


def nearest_point(x):
    points = np.array([[5.0, 5.0, 5.0], [0.0, 0.0, 0.0]])
    _, nearest = KDTree(points).query(x)
    return np.sum((x - points[nearest]) ** 2)


MODELS = [failing_setattr, namespace, message, context_manager, labelled_array]


@pytest.mark.parametrize("model", [*MODELS, argument_names, other_kinds_of_argument, nearest_point])
def test_each_is_a_sum_of_squares(model):
    value, gradient = s2s.value_and_grad(model)(X)
    assert value == pytest.approx(X @ X)
    assert gradient == pytest.approx(2 * X)
    assert s2s.jvp(model)(X, tangents=X)[1] == pytest.approx(2 * X @ X)


def test_the_distance_that_a_tree_finds_is_refused():
    with pytest.raises(s2s.CompileError, match="query"):
        s2s.grad(lambda x: KDTree(np.eye(3)).query(x)[0] + x[0])(X)


def test_a_missing_attribute_raises_as_in_python():
    with pytest.raises(AttributeError, match="to_numpy"):
        s2s.grad(other_kinds_of_argument)(np.ones(6))


def test_indexing_a_subclass_of_ndarray_is_refused():
    def model(x):
        return Signal(x, "y")[0]

    with pytest.raises(s2s.CompileError, match="subclass"):
        s2s.grad(model)(X)


def test_a_context_manager_that_swallows_an_error_is_refused():
    @contextlib.contextmanager
    def quiet(x):
        try:  # noqa: SIM105
            yield x
        except KeyError:
            pass

    def model(x):
        y = x
        with quiet(x) as z:
            y = 2 * z
            raise KeyError
        return y @ y

    with pytest.raises(s2s.CompileError, match="swallowed"):
        s2s.grad(model)(X)
