"""What `s2s gen` works out about parameters from their use: kinds, forced ranks and guesses."""

import inspect
import math
import re
import runpy

import numpy as np
import pytest

from s2s.cli import main
from s2s.driver.ahead.generate import Target, prepare
from s2s.environment.observe import World
from s2s.ir.primitive import LINEAR, Primitive
from s2s.ir.types import Known
from s2s.passes.analysis.parameters.likely import likely_forms
from s2s.rules import inference, registry


def decay(amplitude, k, t, y):
    return np.sum((amplitude * np.exp(-k * t) - y) ** 2)


def ridge(w, offset, penalty, features, y):
    return np.mean((features @ w + offset - y) ** 2) + penalty * np.dot(w, w)


def diffusion(kappa, u0, steps):
    u = u0.copy()
    for _ in range(steps):
        u[1:-1] = u[1:-1] + kappa * (u[2:] - 2 * u[1:-1] + u[:-2])
    return np.sum(u**2)


def recurrent(w, u, bias, inputs):
    h = np.zeros(len(bias))
    for x in inputs:
        h = np.tanh(w @ h + u @ x + bias)
    return np.sum(h**2)


def classifier(w, b, x, labels):
    scores = x @ w + b
    return np.sum(np.log(np.sum(np.exp(scores), axis=1)) - scores[np.arange(len(x)), labels])


def logistic(w, x, y):
    return np.mean(np.logaddexp(0.0, -y * (x @ w))) + np.dot(w, w)


@pytest.mark.parametrize(
    ("model", "natural"),
    [
        (decay, "float0 float0 float1 float1"),
        (ridge, "float1 float0 float0 float2 float1"),
        (diffusion, "float0 float1 int0"),
        (recurrent, "float2 float2 float1 float2"),
        (classifier, "float2 float1 float2 int1"),
        (logistic, "float1 float2 float1"),
    ],
)
def test_the_natural_call_is_among_the_first_three_guesses(model, natural):
    _, primal = prepare(Target(model), "grad", World(), True)
    guesses = likely_forms(primal, dict.fromkeys(primal.body.params))[:3]
    shown = [" ".join(f"{n.__name__}{rank}" for n, rank in guess.values()) for guess in guesses]
    assert natural in shown


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_renaming_every_parameter_changes_only_the_names(backend, tmp_path):
    def generated(*names):
        text = inspect.getsource(decay)
        for old, new in zip(inspect.signature(decay).parameters, names):
            text = re.sub(rf"\b{old}\b", new, text)
        (tmp_path / "model.py").write_text(f"import numpy as np\n{text}")
        files = str(tmp_path / "model.py"), "-o", str(tmp_path / "out.py")
        assert not main(["gen", *files, "--backend", backend, "--emit", "value_and_grad"])
        text = (tmp_path / "out.py").read_text()
        for k, name in enumerate(names):
            text = text.replace(name, f"name{k}")
        return text

    # The names are equally long, so that lines break in the same places.
    scalars_first = generated("alpha", "sigma", "Xdata", "bias1")
    assert scalars_first == generated("Xdata", "bias1", "alpha", "sigma")
    assert ("fits(" in scalars_first) == (backend == "numba")


def assumed(model):
    """Which parameters are differentiated, and the rank that is assumed of each parameter."""
    pipeline, primal = prepare(Target(model), "grad", World(), True)
    return list(pipeline.request.wrt), [param.type.rank for param in primal.body.params]


def counted(x, n, axis, rows, shape, width):
    head = x[: 2 * n - 1].sum(axis) + np.zeros(shape) + x.reshape(-1, width)[rows]
    return np.sum(head)


def test_counts_indices_and_shapes_are_not_differentiated():
    assert assumed(counted)[0] == ["x"]


def paired(p, q, a, v):
    total = math.sin(a.T[0, 1]) + v.sum(axis=0)
    for k, (first, second) in enumerate(zip(p, q)):
        total += k * math.cos(first - second[0])
    return total


def either(x, flat):
    return math.sin(x[0]) if flat else math.sin(x[0, 0])


def adapts(x):
    if np.ndim(x) == 2:
        x = x[0]
    return math.sin(x[0])


def squeezed(x, y):
    return math.sin(np.squeeze(x)) + np.sum(y)


@pytest.mark.parametrize(
    ("model", "ranks"),
    [(paired, [1, 2, 2, 1]), (either, [None, 0]), (adapts, [None]), (squeezed, [None, None])],
)
def test_a_rank_is_assumed_only_where_no_other_could_work(model, ranks):
    assert assumed(model)[1] == ranks


def column_totals(a):
    return a.sum(axis=0)


def first_total(a):
    return math.sin(column_totals(a)[0])


def test_a_new_rule_needs_no_entry_in_the_analysis(monkeypatch):
    def totals(a):
        shape = inference.shape_of(a)
        return inference.promoted(shape[1:] if isinstance(shape, tuple) and shape else None, a)

    signature = inspect.signature(column_totals)
    rule = Primitive(column_totals, LINEAR, totals, signature=signature, wrt=("a",))
    monkeypatch.setitem(registry.PRIMITIVES, Known(column_totals), rule)
    assert assumed(first_total)[1] == [2]


def doubled_in_place(x):
    old = x
    x *= 2
    return math.sin(old) * x


def stepped(x, forward):
    for _ in range(3):
        if forward:
            x += math.sin(x)
        else:
            x -= math.cos(x)
    return x


def test_an_array_of_no_axes_is_refused_where_an_alias_would_see_it_change(tmp_path):
    def gradient(model):
        (tmp_path / "model.py").write_text(f"import math\n{inspect.getsource(model)}")
        assert not main(
            ["gen", str(tmp_path / "model.py"), "-o", str(tmp_path / "out.py"), "--wrt", "x"]
        )
        return runpy.run_path(str(tmp_path / "out.py"))[f"{model.__name__}_grad"]

    # The model is 2x sin(x) of a number, but 2x sin(2x) of an array.
    assert gradient(doubled_in_place)(0.5) == pytest.approx(2 * math.sin(0.5) + math.cos(0.5))
    with pytest.raises(TypeError, match="x must be a real number"):
        gradient(doubled_in_place)(np.array(0.5))
    assert gradient(stepped)(np.array(0.0), True) == pytest.approx(8)
