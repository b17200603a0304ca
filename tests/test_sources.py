"""A function has the same derivative wherever its text lives."""

import doctest
import importlib
import linecache
import py_compile
import shutil
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

import s2s
from s2s.cli import main

CUBE = "def f(x):\n    return x * x * x\n"
needs_314 = pytest.mark.skipif(sys.version_info < (3, 14), reason="the syntax is Python 3.14's")


@pytest.fixture
def imported(monkeypatch):
    """Imports a module from a folder or a zip file, and forgets all new modules there after."""
    places = []

    def load(place, name):
        places.append(str(place))
        monkeypatch.syspath_prepend(place)
        return importlib.import_module(name)

    yield load
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(tuple(places)):
            del sys.modules[name]


def executed(text, name):
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    scope = {"__name__": __name__}
    exec(compile(text, name, "exec"), scope)
    return scope


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_an_installed_module_is_read_like_any_other(tmp_path, imported):
    folder = tmp_path / "site-packages"
    folder.mkdir()
    (folder / "phases.py").write_text(
        "class Phase:\n    v = None\n"
        "def make():\n    return Phase()\n"
        "def f(x):\n    p = make()\n    p.v = 3.0 * x\n    return p.v.sum()\n"
    )
    assert s2s.grad(imported(folder, "phases").f)(np.ones(2)).tolist() == [3, 3]


def test_gen_gives_the_same_module_from_any_place(tmp_path, capsys):
    for place in ("plain", "site-packages"):
        package = tmp_path / place / "optics"
        package.mkdir(parents=True)
        (package / "__init__.py").write_text("raise SystemExit('it was imported')\n")
        (package / "parts.py").write_text(CUBE)
        (package / "lens.py").write_text("from .parts import f\ndef g(x):\n    return 2 * f(x)\n")
    shutil.make_archive(tmp_path / "lib", "zip", tmp_path / "plain")
    texts = set()
    for place in ("plain", "site-packages", "lib.zip"):
        assert main(["gen", str(tmp_path / place / "optics" / "lens.py")]) == 0
        texts.add(capsys.readouterr().out)
    (text,) = texts
    assert executed(text, "<gen>")["g_grad"](2.0) == 24.0


@pytest.mark.slow
def test_s2s_and_the_model_in_one_zip_file(tmp_path):
    archive = tmp_path / "lib.zip"
    root = Path(s2s.__file__).parent
    with zipfile.ZipFile(archive, "w") as stream:
        for path in root.rglob("*.*"):
            if path.suffix != ".pyc":
                stream.write(path, path.relative_to(root.parent))
        stream.writestr(
            "__main__.py",
            "import numpy as np, s2s\n"
            "@s2s.differentiable\ndef f(x):\n    return np.sum(np.cumsum(x) ** 2)\n"
            "assert 'lib.zip' in s2s.__file__\n"
            "print(f.grad(np.ones(2)))\n",
        )
    assert python(archive) == "[6. 4.]\n"


def test_bytecode_that_was_compiled_elsewhere(tmp_path, imported):
    source, elsewhere = tmp_path / "moved.py", tmp_path / "another.py"
    source.write_text(CUBE)
    elsewhere.write_text("def f(x):\n    return x * x + x\n")
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    compiled = py_compile.compile(source, dfile=str(elsewhere), invalidation_mode=unchecked)
    with zipfile.ZipFile(tmp_path / "lib.zip", "w") as stream:
        stream.write(source, "moved.py")
        stream.write(compiled, "moved.pyc")
    assert s2s.grad(imported(tmp_path / "lib.zip", "moved").f)(2.0) == 12.0


OWN_CONSTRUCTORS = """
import collections, dataclasses, s2s
@dataclasses.dataclass
class Doubled:
    v: float
    def __init__(self, v):
        self.v = 2 * v
def f(x):
    return Doubled(x).v
class Point(collections.namedtuple("Point", "v")):
    def __new__(cls, v):
        return super().__new__(cls, 2 * v)
def g(x):
    return Point(x).v
"""


def test_a_command_line_whose_methods_look_generated():
    assert python("-c", f"{OWN_CONSTRUCTORS}print(s2s.grad(f)(1.0))", "extra") == "2.0\n"


def test_a_named_tuples_own_constructor_is_not_skipped_in_a_cell():
    with pytest.raises(s2s.CompileError):
        s2s.grad(executed(OWN_CONSTRUCTORS, "<cell 1>")["g"])(1.0)


def test_a_doctest():
    text = ">>> def f(x):\n...     return x * x\n>>> s2s.grad(f)(3.0)\n6.0\n"
    case = doctest.DocTestParser().get_doctest(text, {"s2s": s2s}, "square", None, 0)
    assert doctest.DocTestRunner().run(case).failed == 0


@pytest.mark.skipif(sys.version_info < (3, 13), reason="the prompt keeps no text")
def test_the_prompt():
    typed = f"import s2s\n{CUBE}\ndef g(x): return 2 * f(x)\n\nprint(s2s.grad(g)(2.0))\n"
    assert python("-qi", input=typed) == "24.0\n"


def test_a_cell_that_is_compiled_apart_from_its_file():
    """marimo takes away the indentation and the enclosing function, and renames private names."""
    cell = "def f(x):\n    return sum([rate * x for _ in range(2)])\n_k = 5.0\n"
    cell += "g, h = (lambda x: x * x), (lambda x: x * _k)\n"
    saved = "def _(rate):\n" + "".join(f"    {line}\n" for line in cell.splitlines())
    linecache.cache["notebook.py"] = len(saved), None, saved.splitlines(True), "notebook.py"
    scope = {"rate": 3.0, "_cell_Hbol_k": 7.0}
    exec(compile(f"\n{cell}", "notebook.py", "exec"), scope)
    scope["h"].__code__ = scope["h"].__code__.replace(co_names=("_cell_Hbol_k",))
    assert [s2s.grad(scope[name])(2.0) for name in "fgh"] == [6.0, 4.0, 7.0]


@pytest.mark.parametrize(
    ("running", "saved"),
    [
        ("def f(x, y): return x - y", "def f(y, x): return x - y"),
        (
            "def f(x, y): return x if x is     y else y",
            "def f(x, y): return x if x is not y else y",
        ),
        ("def f(x, y): return g(a=x, b=y)", "def f(x, y): return g(b=x, a=y)"),
    ],
)
def test_text_that_is_not_what_runs_is_refused(tmp_path, running, saved):
    path, scope = tmp_path / "model.py", {}
    path.write_text(saved)
    exec(compile(running, path, "exec"), scope)
    with pytest.raises(s2s.CompileError, match="has changed since"):
        s2s.grad(scope["f"])(1.0, 2.0)


def test_an_unknown_escape_is_not_warned_of_again():
    text = 'def f(x):\n    "\\sigma"\n    return x * ("\\d" f"\\s{1}" == r"\\d\\s1")\n'
    with warnings.catch_warnings(action="ignore"):
        f = executed(text, "<escapes>")["f"]
    with warnings.catch_warnings(action="error"):
        assert s2s.grad(f)(2.0) == 1.0


@needs_314
def test_annotations_that_only_a_type_checker_can_resolve():
    scope = executed(
        "import dataclasses, s2s\n"
        "@dataclasses.dataclass\nclass Spring:\n    k: Missing\n"
        "def root(x: Missing) -> Missing:\n    return x\n"
        "@s2s.vjp_rule(root)\ndef _(g: Missing, out, x):\n    return (2 * g,)\n"
        "@s2s.differentiable\ndef f(x: Missing, n: int = 2) -> Missing:\n"
        "    def inner(y: Missing):\n        return root(y)\n"
        "    return inner(Spring(x * x).k)\n",
        "<annotations>",
    )
    assert scope["f"].grad(3.0) == s2s.grad(scope["f"])(3.0) == 12.0


@needs_314
def test_the_syntax_of_python_314():
    scope = executed(
        "def f(x, seen, n):\n"
        "    seen(t'{{a}} {n=} {n + 1!s:>{n}}')\n"
        "    try:\n        return x / n\n"
        "    except ValueError, ZeroDivisionError:\n        return x * x\n",
        "<syntax>",
    )
    seen = []
    scope["f"](3.0, seen.append, 0)
    assert s2s.grad(scope["f"])(3.0, seen.append, 0) == 6.0
    assert repr(seen[0]) == repr(seen[1])
