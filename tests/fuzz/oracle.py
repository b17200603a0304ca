"""What a program should give, worked out without s2s.

The derivative is a complex step: f(x + iht) = f(x) + ih f'(x)t, to rounding, when h is tiny.
"""

import contextlib
import copy
import io
import sys
import warnings
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from support import assert_close, leaves, tree_map

STEP = 1e-40
MAX_LINES = 3000


class Unsuitable(Exception):
    """The program raises, runs for too long, or is too ill-conditioned to judge by."""


class Answer(NamedTuple):
    value: object
    tangent: object
    printed: str


def as_complex(x):
    """Floats made complex. An array keeps its layout, so it has views where the original has."""
    if isinstance(x, np.ndarray) and x.dtype == float:
        return x.astype(complex, order="K")
    return np.complex128(x) if isinstance(x, float) else x


class ComplexLibrary:
    """Stands in for `np` and `math`, so that every array can hold a complex step."""

    def __getattr__(self, name):
        found = getattr(np, name)
        if name in ("ndarray", "add", "errstate"):
            return found
        return lambda *args, **keywords: as_complex(found(*args, **keywords))


class ComplexNumPy(ComplexLibrary):
    linalg = SimpleNamespace(norm=lambda x: np.sqrt(np.sum(x * x)))

    def clip(self, x, low, high):
        return np.minimum(np.maximum(x, low), high)


class ComplexMath(ComplexLibrary):
    def log(self, x):
        if x.real <= 0:
            raise ValueError
        return np.log(x)


def complex_version(text):
    scope = {"__name__": __name__}
    exec(text.replace("import numpy as np", "").replace("import math", ""), complex_scope(scope))
    return scope["f"]


def complex_scope(scope):
    scope.update(np=ComplexNumPy(), math=ComplexMath(), float=lambda x: x)
    scope.update(abs=lambda x: x if x.real > 0 else -x)
    return scope


def captured(function, *args, **keywords):
    """The result of a call, and what it printed."""
    with contextlib.redirect_stdout(io.StringIO()) as stream, np.errstate(all="ignore"):
        return function(*args, **keywords), stream.getvalue()


@contextlib.contextmanager
def limited(filename):
    """Stop a program that would run for ever, such as one that appends to what it loops over."""
    lines = iter(range(MAX_LINES))

    def trace(frame, event, _):
        if frame.f_code.co_filename != filename:
            return None
        if next(lines, None) is None or any(map(is_huge, frame.f_locals.values())):
            raise Unsuitable
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(previous)


def is_huge(value):
    return isinstance(value, list) and len(value) > 100


def complex_step(stepped, args, tangents, shift=0.0):
    moved = {name: tree_map(as_complex, value) for name, value in copy.deepcopy(args).items()}
    for name, tangent in tangents.items():
        moved[name] = tree_map(
            lambda x, t: _moved(x, (shift + STEP * 1j) * t), moved[name], tangent
        )
    with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
        value, _ = captured(stepped, **moved)
    return tree_map(np.real, value), tree_map(lambda z: np.imag(z) / STEP, value)


def _moved(x, delta):
    x += delta
    return x


def curvature(stepped, args, tangents, step=1e-5):
    """The second derivative of a scalar along the tangents, by differences of the first."""

    def difference(h):
        ahead, behind = (complex_step(stepped, args, tangents, shift)[1] for shift in (h, -h))
        return (ahead - behind) / (2 * h)

    fine, coarse = difference(step), difference(2 * step)
    if not abs(fine - coarse) < 1e-7 * max(abs(fine), 1):
        raise Unsuitable  # a kink is near
    return fine


def answer(f, stepped, args, tangents):
    """The value of `f`, and the derivative of its complex version along the tangents."""
    try:
        with limited(f.__code__.co_filename):
            value, printed = captured(f, **copy.deepcopy(args))
        assert isinstance(value, float | np.ndarray | tuple)
        same, tangent = complex_step(stepped, args, tangents)
        assert all(np.all(np.abs(leaf) < 1e6) for leaf in leaves([value, tangent]))
        assert_close(same, value, 1e-11)
        assert_close(complex_step(stepped, args, tangents, 1e-14), (value, tangent), 1e-10)
    except Exception as error:
        raise Unsuitable from error
    return Answer(value, tangent, printed)
