"""What the Python interface promises."""

import collections
import doctest
import importlib
import inspect
import math
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import s2s

V = np.array([0.4, -0.3, 0.9])
SCALE = 2.0
DATA = np.ones(3)


def product(x, y=2.0, *, z=1.0):
    return x * y * y * z


def test_wrt_forms_and_signature():
    assert s2s.grad(product)(3.0) == 4.0
    assert s2s.grad(product, "y")(3.0, z=2.0) == 24.0
    assert s2s.grad(product, (1, "z"))(y=1.0, x=3.0) == (6.0, 3.0)
    assert s2s.grad(product, (0,))(3.0) == (4.0,)
    assert inspect.signature(s2s.grad(product)) == inspect.signature(product)
    with pytest.raises(ValueError, match="no parameter 'w'"):
        s2s.grad(product, "w")


def test_integers_count_as_real_and_dtypes_are_kept():
    square = s2s.grad(lambda x: np.sum(x * x * np.linspace(1, 1, 1)))
    assert square(3) == 6.0 and isinstance(square(3), float)
    assert square(np.array([1, 2])).tolist() == [2.0, 4.0]
    assert square(V.astype(np.float32)).dtype == np.float32
    assert type(square(np.float32(2))) is np.float32


def test_has_aux_and_stop_gradient():
    def f(x):
        return x * s2s.stop_gradient(x * x), {"square": x * x}

    assert s2s.grad(f, has_aux=True)(3.0) == (9.0, {"square": 9.0})
    assert s2s.value_and_grad(f, has_aux=True)(3.0) == ((27.0, {"square": 9.0}), 9.0)


def test_results_share_no_memory():
    x, y = V.copy(), V.copy()
    dx, dy = s2s.grad(lambda x, y, w: (x + y) @ w, (0, 1))(x, y, V)
    assert not any(np.shares_memory(a, b) for a, b in [(dx, dy), (dx, V), (dy, V)])
    (value, again), pullback = s2s.vjp(lambda x: (x, x))(x)
    assert not np.shares_memory(value, x) and not np.shares_memory(value, again)
    assert not np.shares_memory(pullback((V, 0 * V)), V)


def test_a_pullback_ignores_later_writes(monkeypatch):
    monkeypatch.setitem(globals(), "DATA", np.ones(3))
    x = V.copy()
    value, pullback = s2s.vjp(lambda x: np.exp(x * x * DATA))(x)
    first = pullback(np.ones(3))
    x[:], value[:], DATA[:] = 9.0, 9.0, 9.0
    np.testing.assert_array_equal(pullback(np.ones(3)), first)
    with pytest.raises(TypeError, match="shape"):
        pullback(np.ones(2))


def helper(x):
    return x * SCALE


def test_changed_globals_closures_and_helpers_are_seen(monkeypatch):
    offset = 1.0

    def f(x):
        return helper(x) * offset * np.sum(DATA)

    slope = s2s.grad(f)
    assert slope(1.0) == 6.0
    for scale in (3.0, 4, 5.0):
        monkeypatch.setitem(globals(), "SCALE", scale)
        assert slope(1.0) == 3 * scale
    offset = 2.0
    monkeypatch.setitem(globals(), "DATA", [1.0, 0.0])
    assert slope(1.0) == 10.0
    monkeypatch.setitem(globals(), "helper", math.sin)
    assert slope(0.0) == 2.0


def test_a_random_generator_advances_once():
    def noisy(x, rng):
        draws = rng.normal(size=3)
        draws *= x
        return np.sum(draws) * rng.normal()

    rng, twin = np.random.default_rng(1), np.random.default_rng(1)
    value, slope = s2s.value_and_grad(noisy)(2.0, rng)
    assert value == noisy(2.0, twin) and slope == pytest.approx(value / 2)
    assert rng.normal() == twin.normal()


def test_threads():
    slope = s2s.grad(lambda x: np.sum(np.sin(x)))
    points = [np.full(k % 3 + 1, k) if k % 2 else float(k) for k in range(40)]
    with ThreadPoolExecutor(8) as pool:
        for point, found in zip(points, pool.map(slope, points)):
            np.testing.assert_allclose(found, np.cos(point))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
class TestZeroTimesInfinity:
    def both(self, f, x):
        """The gradient, which forward mode must agree with."""
        gradient = s2s.grad(f)(x)
        columns = [s2s.jvp(f)(x, tangents=row)[1] for row in np.eye(len(x))]
        np.testing.assert_allclose(columns, gradient)
        return gradient.tolist()

    def test_discarded_values_contribute_zero(self):
        x, data = np.array([0.0, -1.0, 4.0]), np.array([np.nan, np.inf, 2.0])
        assert self.both(lambda x: np.sum(np.where(x > 0, x * np.sqrt(x), 0)), x) == [0, 0, 3]
        assert self.both(lambda x: np.sqrt(x)[2], x) == [0, 0, 0.25]
        assert self.both(lambda x: np.sum((x * data)[np.isfinite(data)]), x) == [0, 0, 2]

    def test_an_untaken_branch_contributes_zero(self):
        def f(x):
            length = math.sqrt(x[0] ** 2 + x[1] ** 2)
            return length if length > 0 else x[0]

        assert self.both(f, np.zeros(2)) == [1, 0]

    def test_overflow_is_not_a_pole(self):
        x = np.array([-1000.0, 0.0])
        assert self.both(lambda x: np.sum(1 / (1 + np.exp(-x))), x) == [0, 0.25]

    def test_a_computed_zero_at_a_pole_is_nan(self):
        def f(x):
            return np.cos(np.sqrt(x))

        assert math.isnan(s2s.grad(f)(0.0))
        assert math.isnan(s2s.grad(lambda x: f(x)[0])(np.zeros(2))[0])
        found = s2s.vjp(f)(np.zeros(2))[1](np.array([1.0, 0.0]))
        assert math.isnan(found[0]) and found[1] == 0


class TestRefusals:
    def test_the_message_points_at_the_call(self):
        def f(x):
            return 2 * float(str(x))

        with pytest.raises(s2s.CompileError) as caught:
            s2s.grad(f)(1.0)
        where, line, caret, advice = str(caught.value).split("\n")[:4]
        assert where.startswith(f"{__file__}:{f.__code__.co_firstlineno + 1}:30: ")
        assert line[caret.index("^") :].startswith("str(x)") and advice

    def test_only_the_path_taken_matters_and_no_handler_hides_it(self):
        def f(x):
            try:
                return x * x if x > 0 else eval("x")
            except BaseException:
                return 0.0 * x

        assert s2s.grad(f)(2.0) == 4.0
        with pytest.raises(s2s.CompileError, match="eval"):
            s2s.grad(f)(-2.0)

    def test_an_opaque_result_may_steer_a_branch(self):
        assert s2s.grad(lambda x: x * x if float(str(x)) > 1 else x)(2.0) == 4.0

    @pytest.mark.parametrize("f", [lambda x: x * V, lambda x: x * 1j, lambda x: (x, x)])
    def test_a_result_that_is_not_a_real_scalar(self, f):
        with pytest.raises(s2s.CompileError, match="real scalar") as caught:
            s2s.grad(f)(1.0)
        assert isinstance(caught.value, TypeError)

    def test_types_with_operators_of_their_own(self):
        masked = np.ma.array([1.0, 2.0, 3.0], mask=[0, 1, 0])
        with pytest.raises(s2s.CompileError, match="MaskedArray"):
            s2s.grad(lambda x, y: np.sum(x + y))(V, masked)


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    name = f"model_{tmp_path.name}"

    def load(text):
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        return importlib.import_module(name)

    yield load
    sys.modules.pop(name, None)


class TestSources:
    def test_a_file_that_changed_after_import(self, module):
        model = module("def f(x):\n    return x * 2\n")
        module("def f(x):\n    return x * 37\n")
        with pytest.raises(s2s.CompileError, match="has changed"):
            s2s.grad(model.f)(1.0)
        assert s2s.grad(importlib.reload(model).f)(1.0) == 37.0

    def test_no_source(self):
        with pytest.raises(s2s.CompileError, match="not available\nDefine it in a file"):
            s2s.grad(eval("lambda x: x"))(1.0)

    def test_lambdas_that_share_a_line(self):
        pair = (lambda x: x * 2, lambda x: (lambda y: y * 3)(x))
        assert [s2s.grad(f)(1.0) for f in pair] == [2.0, 3.0]

    def test_a_doctest(self):
        text = ">>> def f(x):\n...     return x**3\n>>> s2s.grad(f)(2.0)\n12.0\n"
        test = doctest.DocTestParser().get_doctest(text, {"s2s": s2s}, "cube", None, 0)
        assert doctest.DocTestRunner().run(test) == (0, 2)

    def test_an_ipython_cell(self, tmp_path, monkeypatch):
        monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
        monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
        shell = importlib.import_module("IPython").InteractiveShell()
        for power in (2, 3):
            cell = f"import math, s2s\n%time 1\ndef f(x):\n    return math.exp(0) * x**{power}\n"
            shell.run_cell(cell, store_history=True)
            assert shell.run_cell("s2s.grad(f)(1.0)").result == power


class TestDecorator:
    def test_the_function_is_unchanged_and_gains_derivatives(self, module):
        model = module("""
            import s2s

            @s2s.differentiable
            def f(x, y, n, scale=2.0):
                return scale * sum(x * y**k for k in range(n))
        """)
        assert inspect.isfunction(model.f) and model.f(1, 2, 2) == 6.0
        assert model.f.value_and_grad(1, 2, 2) == (6.0, (6.0, 2.0))
        scope = {}
        exec(model.f.source, scope)
        assert scope["f_grad"](1, 2, 2) == (6.0, 2.0)

    def test_refusals_are_raised_at_import(self, module):
        with pytest.raises(s2s.CompileError, match=r"\.py:4:"):
            module("import s2s\n@s2s.differentiable\ndef f(x):\n    return eval('x')\n")

    def test_a_helper_lower_in_the_file(self, module):
        model = module("""
            import s2s

            @s2s.differentiable(wrt="y")
            def f(x, y):
                return later(x) * y

            def later(x):
                return x * x
        """)
        assert model.f(3.0, 2.0) == 18.0 and model.f.grad(3.0, 2.0) == 9.0
        assert s2s.grad(model.f)(3.0, 2.0) == 12.0


class Weighted:
    def __init__(self, weight):
        self.weight = weight


def nest(value, depth):
    return nest([value], depth - 1) if depth else value


def test_containers_nest_deeply():
    def innermost_squared(p):
        return p[0][0][0][0][0][0] ** 2

    assert s2s.grad(innermost_squared)(nest(3.0, 6)) == nest(6.0, 6)


@pytest.mark.parametrize(
    "part",
    [
        collections.deque([2.0]),
        np.ma.ones(2),
        Weighted(2.0),
        nest(2.0, 12),
    ],
)
def test_numbers_that_a_gradient_would_leave_out_are_refused(part):
    with pytest.raises(s2s.CompileError, match="with respect to `p`, which holds"):
        s2s.grad(lambda p: p[0] ** 2)([3.0, part])


def test_parts_without_numbers_have_no_gradient():
    others = ["label", None, np.sin, Weighted("heavy"), np.random.default_rng(0)]
    assert s2s.grad(lambda p: p[0] ** 2)((3.0, *others)) == (6.0, *[None] * len(others))


def test_the_decorators_source_follows_a_changed_default():
    def source_with(default):
        @s2s.differentiable
        def scaled(x, factors=default):
            return x * factors[0]

        return scaled.source

    assert "(2.0,)" in source_with((2.0,))
    assert "(3.0,)" in source_with((3.0,))


def test_has_aux_on_a_function_that_returns_no_pair_says_so():
    def square(x):
        return x * x

    with pytest.raises(s2s.CompileError, match="has_aux needs a pair"):
        s2s.grad(square, has_aux=True)(2.0)
