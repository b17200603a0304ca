"""`s2s gen` and `s2s ir`, as a user runs them."""

import math
import re
import runpy
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from support import run_cli

from s2s.cli import main

MODEL = """
    import math
    import numpy as np

    GRAVITY = 9.81
    HALF_TURN = 2 * math.pi / 2

    def _weights(n):
        yield from range(1, n + 1)

    def drop(t):
        return 0.5 * GRAVITY * t**2

    def height(t, speed, n, mode="flat", offset=1.0):
        scale = sum(_weights(n)) * (HALF_TURN if mode == "round" else 1)
        return scale * (speed * t - drop(t)) + offset

    raise SystemExit("the file was run")
"""


@pytest.fixture
def s2s(tmp_path, monkeypatch, capsys):
    """Writes model.py, runs a command on it, and returns (status, output, errors)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, model=MODEL, command="gen"):
        if model is not None:
            (tmp_path / "model.py").write_text(textwrap.dedent(model))
        return main([command, "model.py", *arguments]), *capsys.readouterr()

    return run


@pytest.fixture
def generated(s2s):
    def load(*arguments, **options):
        status, _, errors = s2s("-o", "out.py", *arguments, **options)
        assert status == 0, errors
        return runpy.run_path("out.py")

    return load


def test_defaults_pick_the_function_and_its_real_parameters(generated):
    module = generated()
    assert [name for name in module if name.endswith("grad")] == [
        "height_value_and_grad",
        "height_grad",
    ]
    assert module["height_grad"](1.0, 5.0, 2) == pytest.approx((3 * (5 - 9.81), 3.0))
    assert module["height_grad"](1.0, 5.0, 1, "round")[1] == math.pi
    assert "(t, speed)" in module["height_grad"].__doc__


def test_the_module_runs_without_s2s_or_the_model(generated, tmp_path):
    generated("--emit", "grad,vjp,jvp", "--wrt", "speed")
    (tmp_path / "model.py").unlink()
    program = (
        "import sys; sys.modules['s2s'] = None; from out import *;"
        "print(height_grad(2, 1, 1), height_vjp(2, 1, 1)[1](1.0));"
        "print(height_jvp(2, 1, 1, tangents=1)[1])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["2.0"] * 3, done.stderr


def test_an_example_is_suggested_where_unknown_ranks_clutter_the_output(s2s):
    model = "def f(x):\n    y = x * x\n    y[0] *= y[1]\n    return y.sum()\n"
    _, general, errors = s2s(model=model)
    assert "--example" in errors
    _, special, errors = s2s("--example", "np.ones(2)", model=model)
    assert not errors and len(special) < len(general) / 2


def test_other_data_is_read_from_the_model_at_each_call(s2s, tmp_path, monkeypatch):
    (tmp_path / "units.py").write_text("def double(x):\n    return 2 * x\nprint('imported')\n")
    model = "from units import double\nDATA = [1.0]\ndef f(x):\n    return double(x) * DATA[0]\n"
    status, output, errors = s2s("-o", "out.py", model=model)
    assert (status, output) == (0, "") and "imports `model`" in errors
    program = "import out, model; model.DATA = [4.0]; print(out.f_grad(1.0))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split()[-1] == "8.0"


@pytest.mark.filterwarnings("error::SyntaxWarning")
def test_any_shape_works_and_every_assumption_is_guarded(generated):
    module = generated(
        model="""
        import math
        import numpy as np
        def anything(x, y):
            return np.sum(np.sin(x * y))
        def vector(p):
            return math.sin(p[0])
        def unreduced(x):
            return np.cumsum(x) if x.sum() > 0 else x.sum()
        """
    )
    for x, y in [(2, 0.5), (np.ones((2, 3)), np.arange(3)), (np.ones(2, np.float32), 2.0)]:
        dx, dy = module["anything_grad"](x, y)
        assert (np.shape(dx), np.shape(dy)) == (np.shape(x), np.shape(y))
        assert np.sum(dx) == pytest.approx(np.sum(np.cos(x * y) * y))
    for name, arguments in [
        ("anything", (1j, 1.0)),
        ("anything", (np.ma.ones(2), 1.0)),
        ("vector", (np.ones((2, 1)),)),
        ("unreduced", (np.ones(2),)),
    ]:
        with pytest.raises(TypeError):
            module[f"{name}_grad"](*arguments)


def test_annotations_examples_and_static_values(generated):
    model = """
        import numpy as np
        def power(z: complex, n: int, mode):
            return abs(z) ** n if mode == "size" else unknown(z)
        def norm(a):
            return np.sum(np.abs(a) ** 2)
    """
    gradient = generated("-f", "power", "--static", "mode=size", model=model)["power_grad"]
    assert gradient(1 + 2j, 2, "size") == pytest.approx(2 + 4j)
    with pytest.raises(TypeError, match="mode must be 'size'"):
        gradient(1j, 2, "other")
    gradient = generated("-f", "norm", "--example", "np.ones(2, complex)", model=model)["norm_grad"]
    assert gradient(np.array([1j, 2, 3])) == pytest.approx([2j, 4, 6])
    with pytest.raises(TypeError, match="ndim 1"):
        gradient(np.ones((2, 2), complex))


def test_decorators_and_containers(generated):
    model = """
        import functools, s2s
        def doubled(f):
            @functools.wraps(f)
            def wrapper(*args):
                return 2 * f(*args)
            return wrapper
        @doubled
        def cube(x):
            return x**3
        def ignored(x):
            return x
        @s2s.differentiable(wrt="params")
        def loss(params, x):
            return cube(params["w"] * x)
    """
    module = generated(model=model)
    assert "ignored_grad" not in module
    assert module["loss_grad"]({"w": 1, "unused": 2.0}, 2.0) == {"w": 48.0, "unused": 0.0}


def test_a_refusal_on_one_path_is_a_warning(s2s):
    status, _, errors = s2s(
        "-o", "out.py", model="def f(x):\n    return x if x > 0 else eval('x')\n"
    )
    gradient = runpy.run_path("out.py")["f_grad"]
    assert status == 0 and "model.py:2:28" in errors and gradient(1.0) == 1.0
    with pytest.raises(NotImplementedError, match="eval"):
        gradient(-1.0)


@pytest.mark.parametrize(
    ("model", "arguments", "status", "message"),
    [
        ("def f(x:\n", [], 1, "model.py:1:6: syntax error"),
        (None, [], 2, "model.py: no such file"),
        (MODEL, ["-f", "depth"], 2, "no function 'depth'; it has _weights, drop, height"),
        (MODEL, ["--wrt", "mass"], 2, "no parameter 'mass'"),
        (MODEL, ["--emit", "curl"], 2, "cannot emit 'curl'"),
        (MODEL, ["--example", "1, +"], 2, "cannot read --example"),
        ("def f(x):\n    return x, x\n", [], 1, "needs a real scalar"),
        ("import zlib\ndef f(x):\n    return zlib.crc32(x)\n", [], 1, "model.py:3:12: s2s has no"),
        ("def f(x):\n    return g(x)\n", [], 1, "model.py:2:12: name 'g' is not defined"),
        ("X = 1\n", [], 1, "no function to differentiate"),
    ],
)
def test_errors_name_their_cause_and_leave_the_output_alone(
    s2s, tmp_path, model, arguments, status, message
):
    (tmp_path / "out.py").write_text("# Generated by s2s")
    found, _, errors = s2s("-o", "out.py", *arguments, model=model)
    assert found == status and message in errors
    assert (tmp_path / "out.py").read_text() == "# Generated by s2s"


def test_files_that_are_not_ours_are_kept(s2s, tmp_path):
    (tmp_path / "notes.py").write_text("precious")
    assert s2s("-o", "notes.py")[0] == 2 and (tmp_path / "notes.py").read_text() == "precious"
    assert s2s("-o", "model.py", "--force")[0] == 2
    assert s2s("-o", "notes.py", "--force")[0] == 0 == s2s("-o", "notes.py")[0]


def test_check_and_the_same_bytes_from_another_process(s2s, tmp_path):
    assert s2s("-o", "out.py", "--check")[0] == 1 and not (tmp_path / "out.py").exists()
    assert run_cli("gen", "model.py", "-o", "out.py", cwd=tmp_path).returncode == 0
    assert s2s("-o", "out.py", "--check")[0] == 0
    assert s2s("-o", "out.py", "--check", model=MODEL.replace("9.81", "9.8"))[0] == 1


def test_without_numba_the_error_says_what_to_install(s2s, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    status, _, errors = s2s("--backend", "numba")
    assert status == 1 and "pip install" in errors


def test_ir(s2s):
    model = "import math\ndef f(x, y):\n    a = math.sin(x)\n    return a / y\n"
    assert "a = sin x\n  %1 = truediv a, y" in s2s(model=model, command="ir")[1]
    assert "global math" in s2s("--after", "lower", model=model, command="ir")[1]
    assert "cos x" in s2s("--after", "save", model=model, command="ir")[1]


def test_classes_of_the_model(s2s, tmp_path):
    model = """
        from dataclasses import dataclass, field
        from typing import NamedTuple
        class Pair(NamedTuple):
            first: float
            second: float = 2.0
        class Part:
            def energy(self, x: "Unknown", power=2) -> float:
                return self.stiffness * x**power
        @dataclass(frozen=True)
        class Spring(Part):
            size: float
            notes: list = field(default_factory=list)
            @property
            def stiffness(self):
                return 3 * self.size
        class Noisy:
            print("defined")
        def f(x):
            pair = Pair(x)
            return Spring(pair.first).energy(x) * pair.second
    """
    assert s2s("-o", "out.py", model=model)[:2] == (0, "")
    program = "import out; print(out.f_grad(2.0))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    # The fields have become variables, so the module has no need to import the model.
    assert done.stdout.split() == ["72.0"], done.stderr


def test_a_terminal_gets_colour_and_the_same_text(s2s, monkeypatch):
    refused = "def f(x):\n    return eval('[bold]x')\n"
    plain = s2s()[1], s2s(model=refused)[2]
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    for coloured, text in zip((s2s()[1], s2s(model=refused)[2]), plain):
        assert "\x1b[" in coloured and re.sub(r"\x1b\[[\d;]*m", "", coloured).endswith(text)


CONFIG = """
__all__ = ["RATE"]
RATE = 2.0
SCALE = 100.0
raise SystemExit("the file was run")
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    """A module beside the model, which Python could import."""
    (tmp_path / "config.py").write_text(CONFIG)
    monkeypatch.syspath_prepend(tmp_path)


def test_a_name_that_a_users_module_lacks_does_not_run_it(s2s, config):
    model = "import config\ndef f(x): return x * getattr(config, 'GAIN', 3.0)"
    assert s2s(model=model)[0] == 0


def test_a_star_import_brings_only_the_listed_names(generated, config):
    model = "SCALE = 3.0\nfrom config import *\ndef f(x): return x * SCALE * RATE"
    assert generated(model=model)["f_grad"](1.0) == 6.0


@pytest.mark.parametrize("spelling", ["import config as c", "import config, config as c"])
def test_a_constant_that_importing_the_model_reassigns_is_refused(s2s, config, spelling):
    status, _, errors = s2s(model=f"{spelling}\nc.RATE = 5.0\ndef f(x): return x * c.RATE")
    assert status == 1
    assert "model.py:2:1: `config.RATE` is assigned here" in errors


def test_a_constant_that_a_function_reassigns_is_read_at_each_call(s2s, config):
    model = "import config\ndef tune(): config.RATE = 5.0\ndef f(x): return x * config.RATE"
    status, _, errors = s2s(model=model)
    assert status == 0
    assert "the output imports `config`" in errors


@pytest.mark.parametrize(
    "change",
    [
        "f = twice(f)",
        "f = lambda x: 2 * x",
        "if __name__ != '__main__':\n    def f(x): return 2 * x",
        "if __name__ == '__main__': pass\nelse:\n    def f(x): return 2 * x",
    ],
)
def test_a_function_that_is_replaced_later_is_refused(s2s, change):
    model = f"def twice(g): return lambda x: 2 * g(x)\ndef f(x): return x * x\n{change}"
    status, _, errors = s2s("-f", "f", model=model)
    assert status == 1
    assert re.match(r"model.py:[35]:\d: `f` is bound again", errors)


@pytest.mark.parametrize("change", ["f = f(3.0)", "f = functools.cache(f)"])
def test_a_script_may_reuse_a_functions_name(generated, change):
    model = f"import functools\ndef f(x): return x * x\n{change}"
    assert generated(model=model)["f_grad"](3.0) == 6.0


def test_a_local_variable_does_not_make_its_namesake_a_helper(generated):
    model = "def energy(x): return x * x\ndef power(energy, t): return energy / t"
    assert {"energy_grad", "power_grad"} <= generated(model=model).keys()


def test_an_unknown_back_end_in_the_decorator_is_wrong_usage(s2s):
    model = "import s2s\n@s2s.differentiable(backend='cuda')\ndef f(x): return x"
    assert s2s(model=model)[0] == 2


@pytest.mark.parametrize(
    ("annotation", "options"),
    [(": tuple[float, float]", []), (": tuple[float, ...]", []), ("", ["--example", "(1., 2.)"])],
)
def test_a_tuple_parameter_has_a_tuple_gradient(generated, annotation, options):
    model = f"def f(p{annotation}):\n    a, b = p\n    return a * b + p[0]"
    assert generated(*options, model=model)["f_grad"]((2.0, 3)) == (4.0, 2.0)


def test_a_zipped_pair_may_be_indexed_by_a_variable(generated):
    model = """
        def f(x, y, k):
            total = 0.0
            for pair in zip(x, y):
                total += pair[k] ** 2
            return total
    """
    dx, dy = generated(model=model)["f_grad"](np.ones(2), np.full(2, 3.0), 1)
    assert (dx.tolist(), dy.tolist()) == ([0.0, 0.0], [6.0, 6.0])


def test_an_example_need_not_repeat_a_static_argument(generated):
    module = generated("--example", "2.0", "--static", "n=3", model="def f(x, n): return x**n")
    assert module["f_grad"](2.0, 3) == 12.0


def test_a_parameter_that_defaults_to_a_tuple_can_be_chosen(generated):
    module = generated("--wrt", "c", model="def f(x, c=(1.0, 2.0)): return c[0] + c[1] * x")
    assert module["f_grad"](3.0) == (1.0, 3.0)


def test_a_static_infinity_is_a_number(generated):
    module = generated("--static", "cap=inf", model="def f(x, cap): return min(x * x, cap)")
    assert module["f_grad"](3.0, float("inf")) == 6.0


def test_the_future_import_comes_before_all_others(generated):
    model = """
        import __future__

        def _count(n: int) -> int:
            try:
                yield n
            finally:
                pass

        def f(x):
            return x * len(dir(__future__)) * len(list(_count(1)))
    """
    assert generated("-f", "f", model=model)["f_grad"](1.0) == len(dir(__import__("__future__")))
