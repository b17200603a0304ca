"""Compares a gradient with finite differences of the function itself."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from s2s.calling.derivative import Derivative
from s2s.environment.signatures import Wrt, parameter_names, signature_of
from s2s.errors import UsageError
from s2s.helpers.shadows import as_floats, is_numeric, parts_of, rebuild

Path = tuple[Any, ...]  # the keys that lead from the arguments, by name, to a number or array

MAX_ELEMENTS = 64  # in a larger array, this many are sampled and a random direction covers the rest
MAX_REPORTED = 10
STEPS = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)  # relative; a later one may avoid a kink or a pole


class GradientMismatch(AssertionError):
    """A gradient differs from finite differences. The message lists where."""


class Row(NamedTuple):
    label: str
    derivative: float
    estimate: float
    agrees: bool


def _leaves(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if is_numeric(tree):
        yield path, tree
    for key, part in (parts_of(tree) or {}).items():
        yield from _leaves(part, (*path, key))


def _moved(tree: Any, path: Path, step: Any) -> Any:
    """The tree, with a step added to one leaf."""
    if path:
        first, rest = path[0], path[1:]
        return rebuild(tree, lambda key, part: _moved(part, rest, step) if key == first else part)
    if not isinstance(tree, np.ndarray):
        return tree + step.item()
    moved = tree.copy(order="K")
    moved += step
    return moved


def _in_double(tree: Any) -> Any:
    """Differences in single precision would be mostly rounding."""
    if isinstance(tree, np.ndarray | np.generic) and tree.dtype.kind in "fc":
        return tree.astype(np.result_type(tree, np.float64))
    return tree if parts_of(tree) is None else rebuild(tree, lambda _, part: _in_double(part))


def _directions(leaf: Any, rng: np.random.Generator) -> Iterator[tuple[str, Any]]:
    """Each with the end of its label. A direction is as long as the entries that it moves."""
    shape, size = np.shape(leaf), np.size(leaf)
    scale = np.where(np.isfinite(leaf) & (np.asarray(leaf) != 0), np.abs(leaf), 1.0)
    parts = {".real": 1, ".imag": 1j} if np.iscomplexobj(leaf) else {"": 1}
    chosen = sorted(rng.choice(size, min(size, MAX_ELEMENTS), replace=False))
    for flat, (part, unit) in itertools.product(chosen, parts.items()):
        index = np.unravel_index(flat, shape)
        direction = np.zeros(shape, np.result_type(unit, 1.0))
        direction[index] = unit * scale[index]
        yield f"[{', '.join(map(str, index))}]" * bool(shape) + part, direction
    for part, unit in parts.items() if size > MAX_ELEMENTS else ():
        yield f"{part} (all at once)", unit * scale * rng.uniform(-1, 1, shape)


def _estimates(at: Callable[[float], float], steps: list[float]) -> Iterator[tuple[float, float]]:
    """Central differences extrapolated once, each with a bound on its rounding error."""
    for step in steps:
        try:
            values = [at(h) for h in (step, -step, step / 2, -step / 2)]
        except (ArithmeticError, ValueError):
            continue  # the step left the function's domain
        slope = (8 * (values[2] - values[3]) - (values[0] - values[1])) / (6 * step)
        yield slope, 4 * float(np.finfo(float).eps) * max(map(abs, values)) / step


def _compare(
    label: str, slope: float, length: float, at: Callable[[float], float], rtol: float, atol: float
) -> Row:
    """Try smaller steps until one agrees, or two agree with each other and so settle the matter."""
    # An entry that is tiny only by chance needs steps on the scale of 1.
    steps = [*([STEPS[0] / length] if length < 1e-2 else []), *STEPS]
    best = previous = float("nan")
    for estimate, rounding in _estimates(at, steps):
        tolerance = rtol * abs(estimate) + atol * length + rounding
        if np.isfinite(estimate) and abs(estimate - slope) <= tolerance:
            return Row(label, slope / length, estimate / length, True)
        if abs(estimate - previous) <= tolerance:
            return Row(label, slope / length, estimate / length, False)
        best, previous = best if np.isfinite(best) else estimate, estimate
    return Row(label, slope / length, best / length, False)


def _weights(value: Any, rng: np.random.Generator) -> Any:
    """A cotangent, by which any result is reduced to one real number."""
    if not is_numeric(value):
        return parts_of(value) and rebuild(value, lambda _, part: _weights(part, rng))
    real, imaginary = rng.uniform(0.5, 1.5, (2, *np.shape(value)))
    return real + 1j * imaginary if np.iscomplexobj(value) else real


def _inner(a: Any, b: Any) -> float:
    pairs = zip(_leaves(a), _leaves(b))
    return sum(float(np.real(np.vdot(x, y))) for (_, x), (_, y) in pairs)


def _default_wrt(arguments: dict[str, Any]) -> tuple[str, ...]:
    def is_inexact(value: Any) -> bool:
        return any(np.asarray(leaf).dtype.kind in "fc" for _, leaf in _leaves(value))

    return tuple(k for k, value in arguments.items() if is_inexact(value)) or tuple(arguments)[:1]


def _copied(value: Any) -> Any:
    """A copy of what a call may change. Each call then draws the same random numbers, too."""
    if isinstance(value, np.ndarray | np.random.Generator | np.random.RandomState):
        return copy.deepcopy(value)
    return value if parts_of(value) is None else rebuild(value, lambda _, part: _copied(part))


def compare(
    f: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    wrt: Wrt | None = None,
    backend: str = "numpy",
    rtol: float = 1e-5,
    atol: float = 1e-9,
) -> list[Row]:
    """One row for each direction in which the gradient was compared."""
    signature, rng = signature_of(f), np.random.default_rng(0)
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise UsageError(f"the arguments do not fit the function: {error}") from None
    chosen = _default_wrt(bound.arguments) if wrt is None else wrt
    names = parameter_names(signature, chosen, getattr(f, "__name__", "f"))
    bound.apply_defaults()
    point = {k: _in_double(as_floats(v)) if k in names else v for k, v in bound.arguments.items()}

    def call(function: Any, arguments: dict[str, Any]) -> Any:
        bound.arguments.update(_copied(arguments))
        return function(*bound.args, **bound.kwargs)

    value, pullback = call(Derivative(f, "vjp", names, backend), point)
    weights = 1.0 if isinstance(value, float | np.floating) else _weights(value, rng)
    gradients, rows = dict(_leaves(dict(zip(names, pullback(weights))))), []
    for path, leaf in _leaves({name: point[name] for name in names}):
        for suffix, direction in _directions(leaf, rng):

            def at(h: float, path: Path = path, direction: Any = direction) -> float:
                with np.errstate(all="ignore"):
                    return _inner(weights, call(f, _moved(point, path, h * direction)))

            label = path[0] + "".join(f"[{key!r}]" for key in path[1:]) + suffix
            slope = _inner(direction, np.where(direction != 0, gradients[path], 0))
            rows.append(_compare(label, slope, float(np.max(np.abs(direction))), at, rtol, atol))
    return rows


def report(name: str, rows: list[Row]) -> str:
    wrong = [row for row in rows if not row.agrees]
    if not wrong:
        return f"the gradient of `{name}` agrees with finite differences in {len(rows)} directions"
    width = max(len(row.label) for row in wrong[:MAX_REPORTED])
    lines = [
        f"the gradient of `{name}` differs from finite differences "
        f"in {len(wrong)} of {len(rows)} directions",
        f"  {'':{width}}  {'s2s':>16}  {'differences':>16}",
    ]
    for row in wrong[:MAX_REPORTED]:
        lines.append(f"  {row.label:{width}}  {row.derivative:16.9g}  {row.estimate:16.9g}")
    advice = "Look for a wrong rule, stop_gradient, a kink at this point, or a loose tolerance."
    return "\n".join([*lines, advice])


def check_grad(
    f: Any,
    /,
    *args: Any,
    wrt: Wrt | None = None,
    backend: str = "numpy",
    rtol: float = 1e-5,
    atol: float = 1e-9,
    **kwargs: Any,
) -> None:
    """Raise `GradientMismatch`, with a report, unless f's gradient matches finite differences.

    Without `wrt`, it checks every argument that holds floating point numbers, or else the first.
    A result that is not a real scalar is reduced to one with random weights.
    """
    rows = compare(f, args, kwargs, wrt, backend, rtol, atol)
    if not all(row.agrees for row in rows):
        raise GradientMismatch(report(getattr(f, "__name__", "f"), rows))
