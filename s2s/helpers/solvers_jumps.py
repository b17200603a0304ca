"""Finds where an integrand jumps, or is infinite, at a place that a parameter moves.

`watch(log, p, t, y)` gives the integrand, and appends each switch that it passes to `log`: each
discrete decision, such as `t < onset`, and the signs of what may bring it to a pole. Where the logs
of two points differ, bisection finds the switch between them. The values on its two sides then
show whether anything jumps there.
"""

import functools
import itertools

import numpy as np

from s2s.helpers.shadows import is_numeric

FINEST = 2.0**-40  # the part of the way between two points to which a switch is located
MOST_SWITCHES = 10_000  # between two points


def log_decision(log, place, value):
    log.append(
        (place, "decision", np.asarray(value).tobytes() if is_numeric(value) else repr(value))
    )


def log_sign(log, place, value):
    log.append((place, "sign", np.less([np.real(value), np.imag(value)], 0).tobytes()))


def observe(watch, p, point):
    """The log and the value at a point (t, *y). The value is NaN where it cannot be computed."""
    log: list[tuple[str, str, object]] = []
    try:
        with np.errstate(all="ignore"):
            return log, np.array(watch(log, p, point[0], point[1:].copy()), np.float64).ravel()
    except (ArithmeticError, LookupError, ValueError):
        return log, np.nan


def changed_entries(before, after):
    """The entries in which two logs differ, by their positions."""
    pairs = enumerate(itertools.zip_longest(before, after))
    return {k: a or b for k, (a, b) in pairs if a != b}


def locate_switches(at, rounding):
    """Yield a narrow bracket for each switch between 0 and 1. `at` observes a point there."""
    pending = [(0.0, 1.0)]
    while pending:
        low, high = pending.pop()
        changed, middle = changed_entries(at(low)[0], at(high)[0]), (low + high) / 2
        if changed and high - low <= FINEST:
            yield low, high
        elif changed:
            # Most signs change far from any pole, where the values soon lie on a straight line.
            bend = np.abs(at(low)[1] - 2 * at(middle)[1] + at(high)[1])
            if any(entry[1] != "sign" for entry in changed.values()) or not np.all(
                bend <= rounding
            ):
                pending += [(middle, high), (low, middle)]


def keeps_ratio(differences, least, most, rounding):
    """Whether, for some entry, each difference is one and the same multiple of the one before."""
    ratios = differences[1:] / differences[:-1]
    smallest, largest = ratios.min(axis=0), ratios.max(axis=0)
    steady = (smallest >= least) & (largest <= np.minimum(most, 1.2 * smallest))
    return np.any(steady & (np.abs(differences[-1]) > rounding))


def is_broken(at, low, high, unit, rounding, poles):
    """Whether the values fail to meet as both sides close in on a switch."""
    distances = unit * 2.0 ** np.arange(16, 3, -3)
    sides = [*np.maximum(low - distances, 0), *np.minimum(high + distances, 1)]
    left, right = np.split(np.array(np.broadcast_arrays(*(at(s)[1] for s in sides))), 2)
    growing = (keeps_ratio(np.diff(side, axis=0), 0.9, np.inf, rounding) for side in (left, right))
    return keeps_ratio(right - left, 0.9, 1.1, rounding) or poles and any(growing)


def nudge(x):
    return np.copysign(np.maximum(np.abs(x), 1.0), x) * np.geomspace(1e-4, 3e-4, len(x))


def is_moving(watch, p, sides):
    """Whether a switch leaves the gap between two points when the parameters and state change."""
    here = changed_entries(*(observe(watch, p, point)[0] for point in sides))
    shift = np.append(0.0, nudge(sides[0][1:]))
    there = changed_entries(*(observe(watch, p + nudge(p), point + shift)[0] for point in sides))
    return here.keys() != there.keys()


def jump_between(watch, p, start, end, rounding):
    """The time and the source line of a moving jump on the straight line between two points."""

    def point(s):
        return end if s == 1 else start + s * (end - start)

    at = functools.cache(lambda s: observe(watch, p, point(s)))
    for count, (low, high) in enumerate(locate_switches(at, rounding)):
        sides = point(low), point(high)
        # Rounding may leave the points further apart than the bracket says.
        steps = np.abs((sides[1] - sides[0]) / (end - start))
        unit = min(np.max(steps, where=start != end, initial=FINEST), 2.0**-16)
        broken = is_broken(at, low, high, unit, rounding, poles=len(start) == 1)
        if count == MOST_SWITCHES or broken and is_moving(watch, p, sides):
            changed = changed_entries(at(low)[0], at(high)[0])
            return sides[0][0], changed[min(changed)][0]
    return None


def moving_jump(watch, p, path):
    """A description of the first moving jump along a path of points (t, *y), or None."""
    if watch is None or len(path) < 2:
        return None
    logs, values = zip(*(observe(watch, p, point) for point in path))
    sizes = np.nan_to_num(np.abs(np.broadcast_arrays(*values)), posinf=0.0)
    typical = np.median(sizes, axis=0)
    for k in (k for k in range(len(path) - 1) if logs[k] != logs[k + 1]):
        rounding = 1e-11 * (sizes[k] + sizes[k + 1] + typical)
        with np.errstate(all="ignore"):
            found = jump_between(watch, p, path[k], path[k + 1], rounding)
        if found:
            return (
                f"What is integrated may jump, or be infinite, at {found[0]:.6g} (see {found[1]}), "
                "and a differentiated value moves that place.\n"
                "Integrate up to there and on from there in two calls."
            )
    return None
