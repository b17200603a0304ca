"""A refusal begins at the user's line, and its advice gives a gradient when it is followed."""

import importlib
import re
import site
import sys
import textwrap
import warnings

import numpy as np
import pytest

import s2s
from s2s.environment import user_rules

HEADER = "import numpy as np\nimport s2s\nfrom scipy.special import it2struve0\n"


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Makes a module from its text: one of the user's, or an installed library."""
    installed = tmp_path / "packages"
    installed.mkdir()
    monkeypatch.setattr(site, "getusersitepackages", lambda: str(installed))
    monkeypatch.setattr(user_rules, "ENTRIES", user_rules.ENTRIES)
    made = []
    for folder in (tmp_path, installed):
        monkeypatch.syspath_prepend(folder)

    def make(text, library=None):
        name = library or f"advised{len(made)}"
        path = (installed if library else tmp_path) / f"{name}.py"
        path.write_text(HEADER + textwrap.dedent(text))
        importlib.invalidate_caches()
        made.append(name)
        return importlib.import_module(name)

    yield make
    for name in made:
        del sys.modules[name]


def refusal(f, *args):
    with pytest.raises(s2s.CompileError) as caught:
        s2s.grad(f)(*args)
    return str(caught.value)


def filled_in(message, slope):
    """The rule that a refusal offers, with the slope where it has dots."""
    return textwrap.dedent(message.partition("a rule:\n")[2]).replace("...", slope) + "\n"


@pytest.mark.parametrize("body", ["float(it2struve0(x))", "float([alias][0](x))"])
def test_the_offered_rule_is_for_the_function_that_lacks_one(module, body):
    model = f"alias = it2struve0\ndef f(x):\n    return {body}\n"
    message = refusal(module(model).f, 0.5)
    assert "@s2s.vjp_rule(scipy.special.it2struve0)" in message
    assert s2s.grad(module(filled_in(message, "3.0") + model).f)(0.5) == pytest.approx(3.0)


LIBRARY = """
def gap(x):
    return it2struve0(x)

def scaled(x, factor=2.0):
    return factor * x + gap(x)

def evaluated(x, factor=2.0):
    factor = float(factor)
    return factor * eval("x")
"""


@pytest.mark.parametrize("function", ["scaled", "evaluated"])
def test_a_refusal_in_a_library_begins_at_the_users_line(module, function):
    module(LIBRARY, library="struves")
    model = f"import struves\ndef f(x):\n    return struves.{function}(x)\n"
    message = refusal(module(model).f, 0.5)
    places = re.findall(r"(\w+)\.py:(\d+):\d+", message)
    inside = ["9", "6"] if function == "scaled" else ["13"]
    assert places == [("advised1", "6"), *(("struves", line) for line in inside)]
    assert message.count("@s2s.vjp_rule(") == 1
    assert s2s.grad(module(filled_in(message, "factor") + model).f)(0.5) == pytest.approx(2.0)


@pytest.mark.parametrize(
    ("refused", "advice", "mended", "slope"),
    [
        ("array.array('d', [x * x])[0]", "in a list", "[x * x][0]", 1.0),
        ("x + it2struve0(x)", "s2s.stop_gradient", "x + it2struve0(s2s.stop_gradient(x))", 1.0),
        ("float.fromhex(x.hex())", "function of numbers", "through_text(x)", 1.0),
    ],
)
def test_advice_in_words_gives_a_gradient(module, refused, advice, mended, slope):
    model = """
    import array
    def through_text(x):
        return float.fromhex(x.hex())
    s2s.vjp_rule(through_text)(lambda cotangent, result, x: (cotangent,))
    def f(x):
        return {}
    """
    message = refusal(module(model.format(refused)).f, 0.5)
    assert advice in message
    assert ("@s2s.vjp_rule" in message) == ("struve" in refused)
    assert s2s.grad(module(model.format(mended)).f)(0.5) == pytest.approx(slope)


def cube_root(a):
    lo, hi = 0.0, 4.0
    for _ in range(60):
        mid = (lo + hi) / 2
        if mid**3 > a:
            hi = mid
        else:
            lo = mid
    return lo


def scaled_roots(a):
    lo, hi = np.zeros(2), np.full(2, 4.0)
    while np.max(hi - lo) > 1e-12:
        mid = (lo + hi) / 2
        above = mid**3 > a
        lo, hi = np.where(above, lo, mid), np.where(above, mid, hi)
    return a * np.sum(lo)


def time_of_flight(a):
    t, height = 0.0, 0.0
    while height >= 0:
        t += 0.01
        height = a * t - 5 * t * t
    return t


@pytest.mark.parametrize("f", [cube_root, scaled_roots, time_of_flight])
def test_a_search_by_comparisons_is_warned_of(f):
    for _ in range(2):  # the second comes from the cache
        with pytest.warns(
            s2s.ZeroDerivativeWarning, match=r"(?s)test_advice.py.*`a`.*s2s.implicit"
        ):
            s2s.grad(f)(8.0)


def test_the_advice_for_a_bisection_gives_its_derivative(monkeypatch):
    monkeypatch.setattr(user_rules, "ENTRIES", user_rules.ENTRIES)

    @s2s.implicit(lambda root, a: root**3 - a)
    def solver(a):
        return cube_root(a)

    with warnings.catch_warnings(action="error"):
        assert s2s.grad(solver)(8.0) == pytest.approx(1 / 12)


def newton(a, tolerance):
    if tolerance < 0:
        raise ValueError(tolerance)
    x, step, best, worst = 1.0, 1.0, np.inf, 0.0
    while abs(x * x - a) > tolerance:
        while abs((x - step * (x * x - a) / (2 * x)) ** 2 - a) > abs(x * x - a):
            step /= 2
        x -= step * (x * x - a) / (2 * x)
        best, worst = min(best, x), max(worst, x)
    return x + best + worst if a > 0 else 0.0


def test_ordinary_comparisons_are_not_warned_of():
    with warnings.catch_warnings(action="error"):
        s2s.grad(newton, wrt=(0, 1))(2.0, 1e-10)
