"""The disk cache: never stale, and harmless when it is damaged, full, shared or missing."""

import dataclasses
import errno
import importlib
import linecache
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import s2s
from s2s import driver
from s2s.calling.cache import files

MODEL = """
import s2s
import cached_helper
from cached_helper import inner

SCALE = 2.0

@s2s.differentiable
def f(x):
    return SCALE * inner(x) + cached_helper.OFFSET * x
"""
HELPER = """
OFFSET = 1.0

def inner(x):
    return x**2
"""
# Prints the gradient, and whether the compiler was needed.
PROBE = """
import sys, cached_model
print(cached_model.f.grad(3.0), any(name in sys.modules for name in ("libcst", "black", "scipy")))
"""


class Project:
    """A model and its helper in two files, with a cache of their own."""

    def __init__(self, folder):
        self.folder, self.cache, self.compilations = folder, folder / "cache", 0
        (folder / "cached_model.py").write_text(MODEL)
        (folder / "cached_helper.py").write_text(HELPER)

    def edit(self, name, old, new):
        path = self.folder / f"{name}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def load(self):
        """The function, as a new run of the program would import it."""
        importlib.invalidate_caches()
        linecache.checkcache()
        try:
            return importlib.import_module("cached_model").f
        finally:
            del sys.modules["cached_model"], sys.modules["cached_helper"]

    def gradient(self):
        return self.load().grad(3.0)

    def start(self, script=PROBE):
        return subprocess.Popen(
            [sys.executable, "-c", script], cwd=self.folder, stdout=subprocess.PIPE, text=True
        )

    def run(self, script=PROBE):
        return self.start(script).communicate(timeout=120)[0].strip()

    def stored(self):
        return sorted(path for path in self.cache.rglob("*") if path.is_file())


@pytest.fixture
def project(tmp_path, monkeypatch):
    made, compile_call = Project(tmp_path), driver.compile_call

    def counted(*args):
        made.compilations += 1
        return compile_call(*args)

    monkeypatch.setenv("S2S_CACHE_DIR", str(made.cache))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(driver, "compile_call", counted)
    return made


def test_a_second_run_compiles_nothing(project):
    assert (project.gradient(), project.gradient(), project.compilations) == (13.0, 13.0, 1)


@pytest.mark.parametrize(
    ("name", "old", "new", "gradient"),
    [
        ("cached_model", "+ cached", "- cached", 11.0),
        ("cached_model", "2.0", "3.0", 19.0),
        ("cached_helper", "x**2", "x**3", 55.0),
        ("cached_helper", "1.0", "5.0", 17.0),
    ],
    ids=["function", "constant", "helper", "helper's constant"],
)
def test_an_edit_is_seen(project, name, old, new, gradient):
    before = project.load()
    assert before.grad(3.0) == 13.0
    project.edit(name, old, new)
    assert project.gradient() == gradient
    assert project.load().source != before.source


RULE = """
@s2s.vjp_rule(inner)
def _(cotangent, result, x):
    return (10.0 * cotangent,)
"""


def test_a_custom_rule_that_is_added_edited_or_removed_is_seen(project):
    assert project.gradient() == 13.0
    project.edit("cached_helper", "x**2\n", f"x**2\nimport s2s{RULE}")
    assert project.gradient() == 21.0
    project.edit("cached_helper", "10.0", "20.0")
    assert project.gradient() == 41.0
    project.edit("cached_helper", "@s2s.vjp_rule(inner)", "")
    assert project.gradient() == 13.0


@pytest.mark.slow
def test_machine_code_is_reused_unless_it_is_damaged(project):
    project.edit("cached_model", "SCALE * inner(x)", "SCALE * np.sum(inner(x))")
    project.edit("cached_model", "OFFSET * x", "OFFSET * x[0]")
    project.edit("cached_model", "import s2s", "import numpy as np, s2s")
    script = """if True:
        import numba.core.event, numpy, s2s, cached_model
        with numba.core.event.install_recorder("numba:compile") as compiled:
            gradient = s2s.grad(cached_model.f, backend="numba")(numpy.ones(2))
        print(gradient, bool(compiled.buffer))
    """
    assert [project.run(script), project.run(script)] == ["[5. 4.] True", "[5. 4.] False"]
    largest = max(project.stored(), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-100] + bytes(100))
    assert project.run(script) == "[5. 4.] True"


@pytest.mark.slow
def test_machine_code_of_every_kind_loads_without_numbas_compiler(project):
    (project.folder / "varied.py").write_text(
        """
import math
import numpy as np

def f(x, rng):
    kept = []
    while len(kept) < 4:
        x = np.sort(x) * rng.gamma(2.0) + np.fft.fft(x).real * math.lgamma(3 + x[0] ** 2)
        x = np.tanh(abs(np.exp(1j * x) + x ** len(kept)) ** 0.3)
        kept.append(x[x > 0])
    return np.sum(kept[-1])
"""
    )
    script = """if True:
        import sys, numpy as np, s2s, varied
        gradient = s2s.grad(varied.f, backend="numba")
        print(gradient(np.linspace(0, 1, 40), np.random.default_rng(0)).tolist(), end=";")
        print("numba.np.arraymath" in sys.modules, "njit" in gradient.source)
    """
    (first, compiled), (second, loaded) = (project.run(script).split(";") for _ in range(2))
    assert (second, compiled, loaded) == (first, "True True", "False True")


def test_a_constant_that_becomes_a_variable_is_no_longer_built_in(project):
    project.gradient()
    project.edit("cached_model", "OFFSET * x\n", "OFFSET * x\n\ndef rescale():\n    global SCALE\n")
    assert (project.gradient(), project.compilations) == (13.0, 2)


@pytest.mark.slow
def test_a_change_to_s2s_or_to_a_library_is_seen(project):
    package = project.folder / "s2s"
    shutil.copytree(Path(s2s.__file__).parent, package)
    (project.folder / "numba.py").write_text("__version__ = '1'")
    assert [project.run(), project.run()] == ["13.0 True", "13.0 False"]
    project.edit("s2s/api/markers", "\n\n", "\n\n\n")
    assert project.run() == "13.0 True"
    project.edit("numba", "1", "2")
    assert project.run() == "13.0 True"
    assert project.run("import numpy; numpy.__version__ = '9.0.0'" + PROBE) == "13.0 True"


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"SCALE *", b"SCALE /")],
    ids=["empty", "truncated", "altered"],
)
def test_a_damaged_entry_is_replaced(project, damage):
    project.gradient()
    for path in project.stored():
        path.write_bytes(damage(path.read_bytes()))
    assert (project.gradient(), project.gradient(), project.compilations) == (13.0, 13.0, 2)


@pytest.mark.parametrize(("call", "code"), [("mkdir", errno.EROFS), ("replace", errno.ENOSPC)])
def test_a_disk_that_cannot_be_written_only_costs_time(project, monkeypatch, call, code):
    def fail(*args, **keywords):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, call, fail)
    assert project.gradient() == 13.0
    assert project.stored() == []


def test_a_read_only_cache_is_still_read(project, monkeypatch):
    def fail(*args, **keywords):
        raise OSError(errno.EROFS, "read-only")

    project.gradient()
    for call in ("mkdir", "replace", "utime", "remove"):
        monkeypatch.setattr(os, call, fail)
    assert (project.gradient(), project.compilations) == (13.0, 1)


def test_a_process_killed_while_writing_leaves_nothing_that_is_read(project):
    die = "import os, signal; os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)"
    with project.start(die + PROBE) as process:
        assert process.wait() == -signal.SIGKILL
    assert len(project.stored()) == 1
    assert project.gradient() == 13.0


@pytest.mark.slow
def test_eight_processes_start_at_once(project):
    processes = [project.start() for _ in range(8)]
    assert [process.communicate()[0].split()[0] for process in processes] == ["13.0"] * 8
    assert project.run() == "13.0 False"


def test_only_its_user_can_read_the_cache(project):
    project.gradient()
    modes = {path.stat().st_mode & 0o777 for path in [project.cache, *project.cache.rglob("*")]}
    assert modes == {0o600, 0o700}


@pytest.mark.parametrize("pattern", ["cache", "cache/user-*"])
def test_a_cache_that_others_can_write_to_is_not_used(project, pattern):
    project.gradient()
    next(project.folder.glob(pattern)).chmod(0o777)
    with pytest.warns(UserWarning, match="others can write"):
        assert (project.gradient(), project.compilations) == (13.0, 2)


def test_the_least_recently_used_files_make_room(project, monkeypatch):
    monkeypatch.setattr(files, "BUCKETS", 1)
    monkeypatch.setattr(files, "LIMIT_BYTES", 3 * files.BLOCK_BYTES)
    project.cache.mkdir(0o700)
    (project.cache / "not-ours").touch()
    first, second, third, fourth = (files.digest(letter) for letter in "abcd")
    for age, name in enumerate([first, second, third]):
        os.utime(files.put(name, b"data"), (age, age))
    files.put(first, b"data")
    files.put(fourth, b"data")
    assert {path.name for path in project.stored()} == {first, third, fourth, "not-ours"}


def test_a_model_may_define_a_dataclass():
    def model(x):
        @dataclasses.dataclass
        class Settings:
            power: "int" = 3

        return x ** Settings().power

    assert s2s.grad(model)(2.0) == 12.0


def test_a_call_never_runs_a_version_that_was_made_for_other_arguments():
    derivative = s2s.grad(lambda x, y: np.sum(x * y))
    shapes = [(3,), (1,), (3,), (2, 3), (2, 1), ()]
    for shape, dtype in [(shape, dtype) for dtype in "df" for shape in shapes]:
        gradient = derivative(np.ones(shape, dtype), np.ones((2, 3), dtype))
        np.testing.assert_array_equal(
            gradient, np.full(shape, 6 / np.prod(shape), dtype), strict=True
        )
