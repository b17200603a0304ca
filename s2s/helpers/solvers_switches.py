"""Finds the switches that a rate or an integrand passes, and whether it jumps there.

A switch is a discrete decision, such as `t < onset`, or the sign of something that may bring the
function to a pole. The function is compiled to write each one to a log. Where the logs of two
points differ, bisection finds the switch between them. The values on its two sides then show
whether anything jumps there.

In this module, `at(t)` gives the log and the value at a place.
"""

import itertools

import numpy as np

from s2s.helpers.shadows import is_numeric

FINEST = 2.0**-43  # the relative width to which a switch is located
MOST_SWITCHES = 10_000  # between two points


def log_decision(log, place, value):
    if not isinstance(value, (int, np.generic)) and not is_numeric(value):
        value = repr(value)
    elif isinstance(value, np.ndarray) or value != value:
        value = np.asarray(value, float).tobytes()
    log.append((place, "decision", value))


def log_sign(log, place, value):
    if isinstance(value, float):
        log.append((place, "sign", b"\1" if value < 0 else b"\0"))
    else:
        log.append((place, "sign", np.less([np.real(value), np.imag(value)], 0).tobytes()))


def observe(watch, t, y, p):
    """The log and the value at a point. The value is NaN where it cannot be computed."""
    log: list[tuple[str, str, object]] = []
    try:
        return log, np.array(watch(log, t, y.copy(), p), np.float64).ravel()
    except (ArithmeticError, LookupError, ValueError):
        return log, np.nan


def changed_entries(before, after):
    """The entries in which two logs differ, by their positions."""
    pairs = enumerate(itertools.zip_longest(before, after))
    return {k: a or b for k, (a, b) in pairs if a != b}


def first_change(before, after):
    """The place in the source, the entry of the log, and its element, that first differ."""
    k, (place, kind, _) = min(changed_entries(before, after).items())
    texts = [log[k][2] for log in (before, after) if k < len(log)]
    if len(texts) < 2 or not all(isinstance(x, bytes) and len(x) == len(texts[0]) for x in texts):
        return place, k, 0
    old, new = (np.frombuffer(text, bool if kind == "sign" else np.int64) for text in texts)
    return place, k, int(np.argmax(old != new))


def locate_switches(at, start, end, width, rounding):
    """Yield a bracket of this width for each switch from start to end."""
    pending = [(start, end)]
    while pending:
        a, b = pending.pop()
        if at(a)[0] == at(b)[0]:
            continue
        middle = (a + b) / 2
        if abs(b - a) <= width or middle in (a, b):
            yield a, b
            continue
        # Most signs change far from any pole, where the values soon lie on a straight line.
        only_signs = all(e[1] == "sign" for e in changed_entries(at(a)[0], at(b)[0]).values())
        if not (only_signs and np.all(abs(at(a)[1] - 2 * at(middle)[1] + at(b)[1]) <= rounding)):
            pending += [(middle, b), (a, middle)]


def keeps_ratio(differences, least, most, rounding):
    """Whether, for some entry, each difference is one and the same multiple of the one before."""
    ratios = differences[1:] / differences[:-1]
    smallest, largest = ratios.min(axis=0), ratios.max(axis=0)
    steady = (smallest >= least) & (largest <= np.minimum(most, 1.2 * smallest))
    return np.any(steady & (np.abs(differences[-1]) > rounding))


def kind_of_switch(at, a, b, unit, span, rounding):
    """Whether the values "meet" as both sides close in on a switch, or "jump", or have a "pole"."""
    distances = unit * 2.0 ** np.arange(16, 3, -3)
    sides = np.clip([*(a - distances), *(b + distances)], min(span), max(span))
    left, right = np.split(np.array(np.broadcast_arrays(*(at(t)[1] for t in sides))), 2)
    if any(keeps_ratio(np.diff(side, axis=0), 0.9, np.inf, rounding) for side in (left, right)):
        return "pole"
    return "jump" if keeps_ratio(right - left, 0.9, 1.1, rounding) else "meet"


def switches_along(at, times):
    """Yield (before, after, kind, rounding) for each switch. Close ones are taken together."""
    logs, values = zip(*map(at, times))
    sizes = np.nan_to_num(np.abs(np.broadcast_arrays(*values)), posinf=0.0)
    typical, span, last = np.median(sizes, axis=0), (times[0], times[-1]), None
    for k in (k for k in range(len(times) - 1) if logs[k] != logs[k + 1]):
        rounding = 1e-11 * (sizes[k] + sizes[k + 1] + typical)
        unit = np.copysign(FINEST * np.max(np.abs(times[k : k + 2])), span[1] - span[0])
        found = locate_switches(at, times[k], times[k + 1], abs(unit), rounding)
        for count, (a, b) in enumerate(found):
            if last and abs(a - last[1]) < 2**17 * abs(unit):
                a = last[0]
            elif last:
                yield *last[:2], kind_of_switch(at, *last), last[-1]
            if count == MOST_SWITCHES:
                yield a, b, "too many", rounding
            last = *np.clip((a - unit, b + unit), min(span), max(span)), unit, span, rounding
    if last:
        yield *last[:2], kind_of_switch(at, *last), last[-1]
