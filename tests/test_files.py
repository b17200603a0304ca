"""A model means the same however its file was saved, and the text in it stays text."""

import ast
import importlib.util
import math
import re

import pytest

import s2s
from s2s.cli import main

MODEL = '''\
import math


def scale(t):
    """Ångström, déjà vu."""
    return len("é") * t


def f(x, y):
    if x > 0:  # café
        y = math.sin(x *
                     y)
    return scale(2.0) * x * y
'''
GREEK = MODEL.replace("(x, y)", "(θ, µ)").replace("x", "θ").replace(" y", " µ")
FORMS = {
    "clean": MODEL.encode(),
    "bom": MODEL.encode("utf-8-sig"),
    "crlf": MODEL.replace("\n", "\r\n").encode(),
    "cr": MODEL.replace("\n", "\r").encode(),
    "tabs": MODEL.replace("    ", "\t").encode(),
    "two-spaces": MODEL.replace("    ", "  ").encode(),
    "latin-1": f"# -*- coding: latin-1 -*-\n{MODEL}".encode("latin-1"),
    "greek": GREEK.encode(),
    "no-final-newline": MODEL.rstrip().encode(),
    "trailing-spaces": MODEL.replace("\n", "  \n").encode(),
    "form-feed": MODEL.replace("\n\n\n", "\n\f\n").encode(),
    "line-separators": MODEL.replace("café", "a\u2028b\x85c\x1cd").encode(),
    "backslash": MODEL.replace("* x * y", "* x \\\n* y").encode(),
    "semicolons": MODEL.replace("    return scale", "    é = 'é'; return scale").encode(),
}
WANTED = pytest.approx((2 * math.sin(1.0) + 2 * math.cos(1.0), 0.5 * math.cos(1.0)))
AWKWARD = ['"""', "'''", "\\", "\nraise SystemExit\n", "\rraise SystemExit", "{x}", "\\N{", "\0"]


def imported(path):
    spec = importlib.util.spec_from_file_location("model", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def generated(path, *options):
    output = path.with_name("model grad.py")
    assert main(["gen", str(path), "-o", str(output), *options]) == 0
    return output


@pytest.mark.parametrize("form", FORMS)
def test_file_forms(tmp_path, form):
    path = tmp_path / "my models" / "first try.py"
    path.parent.mkdir()
    path.write_bytes(FORMS[form])
    assert imported(generated(path)).f_grad(0.5, 2.0) == WANTED
    assert s2s.grad(imported(path).f, (0, 1))(0.5, 2.0) == WANTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (MODEL.encode("latin-1"), "utf-8"),
        (MODEL.encode("utf-16"), "encoding|null bytes"),
        (b"# coding: klingon\n", "unknown encoding"),
        (b"def f(x):\n\treturn x\n        y = 1\n", ":3:"),
        (b"def f(x):\n    return x\0\n", "null bytes"),
        (b"", "no function"),
    ],
)
def test_a_file_that_python_rejects_is_refused(tmp_path, capsys, content, message):
    path = tmp_path / "model.py"
    path.write_bytes(content)
    assert main(["gen", str(path)]) == 1
    error = capsys.readouterr().err
    assert str(path) in error and re.search(message, error)


@pytest.mark.parametrize("text", AWKWARD)
def test_strings_and_comments_stay_text(tmp_path, capsys, text):
    path = tmp_path / "model.py"
    path.write_text(
        f"LABEL = {text!r}\n"
        f"def f(x, unit={text!r}):\n"
        f"    {text!r}\n"
        f"    y = x * x * len({text!r})  # {text!r}\n"
        f"    print({text!r} f'{{x}}', LABEL, unit, sep='', end='')\n"
        "    return y * x\n"
    )
    assert imported(generated(path)).f_grad(2.0) == 12 * len(text)
    assert capsys.readouterr().out == f"{text}2.0{text}{text}"


@pytest.mark.parametrize("text", AWKWARD[:-1])
def test_a_file_name_stays_text(tmp_path, text):
    path = tmp_path / f"a{text}b.py"
    path.write_text("def f(x):\n    return x * x if x > 0 else eval('x')\n")
    output = generated(path)
    module = imported(output)
    assert module.f_grad(2.0) == 4.0
    with pytest.raises(NotImplementedError) as raised:
        module.f_grad(-1.0)
    assert str(raised.value).startswith(f"{path}:2:")
    assert not any(isinstance(node, ast.Raise) for node in ast.parse(output.read_text()).body)
    assert s2s.grad(imported(path).f)(2.0) == 4.0


def test_a_function_name_stays_text():
    def f(x):
        return x * x

    f.__name__ = f.__qualname__ = '"""\nraise SystemExit'
    assert s2s.grad(f)(3.0) == 6.0


def test_parameters_and_globals_may_have_any_name(tmp_path):
    path = tmp_path / "model.py"
    path.write_text(
        "__name__ = 'other'\n"
        "def f(x, self, function, args, of):\n"
        "    return x * self * function * args * of\n"
    )
    assert imported(generated(path, "--wrt", "x")).f_grad(1, 2, 3, 4, 5) == 120
