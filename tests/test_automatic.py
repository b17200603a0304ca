"""`backend="auto"` moves to machine code when that pays, and a slow derivative says why."""

import contextlib
import dataclasses
import inspect
import math
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.special
from emulation import emulated, without_kernels
from numba.core.errors import TypingError
from numba.core.registry import CPUDispatcher
from support import run_cli

import s2s
from s2s.calling import automatic, meter, slowness

pytestmark = pytest.mark.filterwarnings("error::s2s.PerformanceWarning")
SOON = 1e-3  # brings the switch within about a millisecond's work, which emulation can do
SAMPLES = np.ones(7)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(automatic, "EAGERNESS", SOON)
    monkeypatch.setattr(slowness, "NOTICEABLE", SOON)
    monkeypatch.setattr(meter, "_accounts", {})


def is_compiled(derivative):
    return derivative._latest.compiled.has_kernels


def seconds(f, *args, kind="grad", **keywords):
    """The estimated time of a call with NumPy, and as machine code."""
    derivative = getattr(s2s, kind)(f)
    derivative.compile_for(*args, *keywords.values())
    (row,) = derivative._latest.run.__self__.formula(args, keywords)
    return row


def power(x, n):
    y = 1.0
    for _ in range(n):
        y *= x
    return y


def until_small(x):
    y = 1.0
    while y > 0.5:
        y *= x
    return y


def slope_until_small(x):
    n = math.ceil(math.log(0.5) / math.log(x))
    return n * x ** (n - 1)


# The estimate


@dataclasses.dataclass
class Grid:
    steps: int


def by_a_field(x, grid):
    return power(x, grid.steps)


def by_a_key(x, options):
    return power(x, 2 * options["steps"])


def by_a_keyword(x, *, n):
    return power(x, n)


def by_time(x, end):
    t, y = 0.0, 1.0
    while t < end:
        y *= x
        t += 0.5
    return y


def by_a_new_array(x, n):
    return sum(x * a * b for a, b in zip(np.ones(n)[1:], np.linspace(0, 10**9, n)))


def over_pairs(x, n):
    return sum(power(x, i) for i in range(n))


def over_a_grid(x, n):
    return np.sum(np.sin(x * np.ones((n, n))))


@pytest.mark.parametrize(
    "f, argument, order",
    [
        (power, int, 1),
        (by_a_field, Grid, 1),
        (by_a_key, lambda n: {"steps": n}, 1),
        (by_time, float, 1),
        (by_a_new_array, int, 1),
        (over_pairs, int, 2),
        (over_a_grid, int, 2),
    ],
)
def test_the_estimate_grows_as_the_work_does(f, argument, order):
    small, large = (seconds(f, 1.0, argument(n))[0] for n in (10**4, 10**5))
    assert math.log10(large / small) == pytest.approx(order, abs=0.05)


def test_the_estimate_reads_keywords_and_globals(monkeypatch):
    def over_samples(x):
        return sum(x * sample for sample in SAMPLES)

    assert seconds(by_a_keyword, 1.0, n=1000) == seconds(power, 1.0, 1000)
    small = seconds(over_samples, 1.0)[0]
    monkeypatch.setitem(globals(), "SAMPLES", np.ones(7000))
    assert seconds(over_samples, 1.0)[0] > 100 * small


def test_a_window_costs_its_own_size():
    def windows(x, n):
        return sum(np.sum(x[i : i + 5] ** 2) for i in range(n))

    short, long = (seconds(windows, np.ones(size), 1000)[0] for size in (2000, 200_000))
    assert long < 1.5 * short


def test_a_hessian_costs_more_than_a_gradient():
    def f(x):
        return np.sum(np.sin(x) * x[::-1])

    assert seconds(f, np.ones(1000), kind="hessian")[0] > 50 * seconds(f, np.ones(1000))[0]


# The switch


def test_a_short_call_does_not_import_numba(tmp_path):
    script = tmp_path / "short.py"
    check = "assert s2s.grad(power)(1.0, 1000) == 1000 and 'numba' not in sys.modules"
    script.write_text(f"import sys, s2s\n{inspect.getsource(power)}\n{check}")
    subprocess.run([sys.executable, script], check=True)


def test_a_long_call_is_compiled_at_once():
    gradient = s2s.grad(power)
    assert gradient(1.0, 10) == 10
    plain = s2s.grad(power, backend="numpy")
    assert plain(1.0, 10) == 10 and gradient.source == plain.source
    with emulated() as kernels:
        assert gradient(1.0, 10_000) == 10_000
    assert kernels.did_the_work and "njit" in gradient.source
    assert inspect.isfunction(gradient._latest.run), "nothing stands before the module now"


@pytest.mark.parametrize("anew", [False, True])
def test_repeated_calls_switch_at_the_same_call_each_time(anew, monkeypatch):
    def calls_before_the_switch():
        monkeypatch.setattr(meter, "_accounts", {})
        gradient = s2s.grad(power)
        with emulated() as kernels:
            for count in range(100):
                assert (s2s.grad(power) if anew else gradient)(1.0, 300) == 300
                if kernels.ran:
                    return count

    assert 3 < calls_before_the_switch() == calls_before_the_switch()


def test_a_loop_of_unknown_length_starts_again_as_machine_code(capsys):
    def reports(x):
        y = until_small(x)
        print("done")
        return y

    gradient = s2s.grad(reports)
    gradient.compile_for(0.9999)
    assert [restarts for _, _, restarts in gradient._latest.compiled.estimate.counters] == [True]
    with emulated() as kernels:
        assert s2s.grad(until_small)(0.9999) == pytest.approx(slope_until_small(0.9999))
        with warnings.catch_warnings(action="ignore"):
            assert gradient(0.9999) == pytest.approx(slope_until_small(0.9999))
    assert kernels.did_the_work
    assert capsys.readouterr().out == "done\n"


def announces(x, log):
    print("start", file=log)
    return until_small(x)


def catches_everything(x, log):
    try:
        return until_small(x)
    except BaseException:
        return 0.0


@pytest.mark.parametrize("f, printed", [(announces, "start\n"), (catches_everything, "")])
def test_a_call_that_the_model_could_see_restart_runs_on(f, printed, capsys):
    gradient = s2s.grad(f)
    assert gradient(0.9999, None) == pytest.approx(slope_until_small(0.9999))
    assert capsys.readouterr().out == printed and not is_compiled(gradient)


def test_a_long_call_that_cannot_restart_says_so(monkeypatch):
    monkeypatch.setattr(slowness, "LONG", SOON)
    with one_warning('backend="numba"'):
        assert s2s.grad(announces)(0.99999, None) == pytest.approx(slope_until_small(0.99999))


def test_an_iterator_is_not_read_twice():
    def total(x, items):
        y = 0.0
        for item in items:
            y += x * item
        return y

    assert s2s.grad(total)(1.0, iter([1.0] * 20_000)) == 20_000


def test_other_kinds_of_derivative_switch():
    with emulated() as kernels:
        assert s2s.vjp(power)(1.0, 6000)[1](2.0) == 12_000
        assert s2s.jvp(power)(1.0, 6000, tangents=1.0)[1] == 6000
        assert s2s.grad(s2s.grad(power))(1.0, 4000) == 4000 * 3999
    assert len(kernels.ran) >= 3 and not kernels.fell_back


def test_threads_and_pickles_agree_across_the_switch():
    gradient = s2s.grad(power)
    with without_kernels(), warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(gradient, [1.0] * 200, range(200))) == list(range(200))
        assert is_compiled(gradient) and pickle.loads(pickle.dumps(gradient))(1.0, 5) == 5


def test_a_slight_call_does_not_decide_for_the_long_ones():
    gradient = s2s.grad(power)
    with emulated():
        assert gradient(1.0, 1) == 1
        (account,) = meter._accounts.values()
        account.spent = math.inf  # as the long calls of another thread leave it
        assert gradient(1.0, 1) == 1
        assert gradient(1.0, 200) == 200 and is_compiled(gradient)


def test_a_global_is_still_followed_after_the_switch(monkeypatch):
    def scaled(x, n):
        return power(x, n) * SOON

    gradient = s2s.grad(scaled)
    with emulated():
        assert gradient(1.0, 6000) == pytest.approx(6.0) and is_compiled(gradient)
        monkeypatch.setitem(globals(), "SOON", 2.0)
        assert gradient(1.0, 3) == 6.0


def test_time_in_blas_never_leads_to_compiling():
    def squared(a):
        return np.sum((a @ a) ** 2)

    gradient, a = s2s.grad(squared), np.eye(400)
    assert seconds(squared, a)[0] > 2 * SOON
    np.testing.assert_allclose(gradient(a), 4 * a)
    assert not is_compiled(gradient)


def test_large_products_with_work_between_them_are_worth_compiling():
    def network(w, x):
        return np.sum(np.tanh(np.tanh(x @ w) @ w) ** 2)

    with_numpy, compiled = seconds(network, np.ones((256, 256)), np.ones((256, 256)))
    assert compiled < automatic.WORTHWHILE * with_numpy


def test_the_decorator_shows_numpy_and_switches():
    decorated = s2s.differentiable(lambda x, n: power(x, n))
    with emulated() as kernels:
        assert decorated.grad(1.0, 6000) == 6000
    assert kernels.did_the_work and "numba" not in decorated.source


# Warnings


@contextlib.contextmanager
def one_warning(*phrases):
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield caught
    assert [w.category for w in caught] == [s2s.PerformanceWarning]
    assert all(phrase in str(caught[0].message) for phrase in phrases), caught[0].message


def bessel(x, n):
    total = 0.0
    for weight in np.ones(n):
        total += scipy.special.spherical_jn(1, weight * x)
    return total


@pytest.mark.parametrize("backend", ["auto", "numba"])
def test_a_loop_that_stays_in_python_is_reported_once(backend):
    gradient, line = s2s.grad(bessel, backend=backend), bessel.__code__.co_firstlineno + 3
    slope = scipy.special.spherical_jn(1, 2.0, derivative=True)
    with emulated():
        assert gradient(2.0, 3) == pytest.approx(3 * slope)
        with one_warning(
            f"{__file__}:{line}", "`spherical_jn`", "Move it out of the loop"
        ) as caught:
            for _ in range(2):
                assert gradient(2.0, 10_000) == pytest.approx(10_000 * slope)
    assert caught[0].lineno == line
    assert f"Not compiled: `spherical_jn` on line {line}" in gradient.source


def test_time_in_a_library_is_not_reported():
    def spectrum(x):
        return np.sum(scipy.special.jv(0.5, x) * np.abs(np.fft.fft(x)))

    gradient = s2s.grad(spectrum, backend="numba")
    with without_kernels():
        gradient(np.linspace(1, 2, 20_000))


def test_a_kernel_that_keeps_giving_up_is_reported():
    gradient = s2s.grad(power, backend="numba")
    with without_kernels():
        assert gradient(1.0, 10_000) == 10_000
        with one_warning("keeps giving up", f":{power.__code__.co_firstlineno + 2}"):
            for _ in range(3):
                assert gradient(1.0, 10_000) == 10_000


def test_without_numba_a_slow_derivative_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    gradient = s2s.grad(until_small)
    assert gradient(0.6) == pytest.approx(1.2)
    with one_warning("pip install numba"):
        for _ in range(2):
            assert gradient(0.9999) == pytest.approx(slope_until_small(0.9999))


def test_numpy_stays_if_numba_fails(monkeypatch):
    attempts = []

    def fail(kernel, *args):
        attempts.append(kernel)
        raise TypingError("no")

    monkeypatch.setattr(CPUDispatcher, "__call__", fail)
    gradient = s2s.grad(power)
    with one_warning("failed with TypingError"):
        for derivative in (gradient, gradient, s2s.grad(power)):
            assert derivative(1.0, 10_000) == 10_000
    assert len(attempts) == 1 and not is_compiled(gradient)


@pytest.mark.slow
def test_gen_names_its_types_and_the_module_warns_of_others(tmp_path):
    model = "import numpy as np\ndef f(w, X):\n    return np.sum(np.tanh(X @ w) ** 2)\n"
    (tmp_path / "model.py").write_text(model)
    done = run_cli(
        "gen", "model.py", "--backend", "numba", "--emit", "grad", "-o", "g.py", cwd=tmp_path
    )
    assert "f_grad(w: float64 array of rank 1, X: float64 array of rank 2)" in done.stderr
    module = {}
    exec(compile((tmp_path / "g.py").read_text(), str(tmp_path / "g.py"), "exec"), module)
    w = np.zeros(2, np.float32)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            assert not module["f_grad"](w, np.eye(2))[0].any()
    assert len(caught) == 1 and "float32 array of shape (2,)" in str(caught[0].message)
