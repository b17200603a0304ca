"""The term that a derivative gains where a rate or an integrand f jumps at a place that moves.

A switch flips where some edge e(t, y, p) crosses a constant; for `t < onset` that is t - onset. A
change dy, dp then delays it by

    dt = -(∂e/∂y dy + ∂e/∂p dp) / (∂e/∂t + ∂e/∂y f)

and so adds (f before - f after) dt to the solution. An integrand has no y.
"""

import functools
from typing import NamedTuple

import numpy as np

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.solvers import irregular
from s2s.helpers.solvers_switches import (
    changed_entries,
    first_change,
    locate_switches,
    observe,
    switches_along,
)


class Jump(NamedTuple):
    """Between two close times, a tangent gains sizes @ delays @ [dy; dp]."""

    before: float
    after: float
    sizes: np.ndarray  # a column for each edge that is crossed; none if the function is continuous
    delays: np.ndarray
    logs: tuple  # on the two sides


class Switches:
    """The switches of f(t, y, p).

    `watch(log, t, y, p)` is f, and fills a log. `edge(t, y, p, k, i)` is the gradient of the edge
    of the i-th element of the log's k-th entry. A point x holds t, y and p in one vector.
    """

    def __init__(self, watch, edge, where):
        self.where, self.watch, self.edge = where, watch, edge

    def message(
        self, what, t, logs, advice="Integrate up to there and on from there in two calls."
    ):
        place = first_change(*logs)[0] if logs[0] != logs[1] else "its switches"
        return f"{self.where}\nWhat is integrated {what} at {t:.6g} (see {place}).\n{advice}"

    def refuse(self, *details):
        raise NotDifferentiable(self.message(*details))

    def at(self, x, n):
        return observe(self.watch, x[0], x[1 : n + 1], x[n + 1 :])

    def normal(self, x, n, logs):
        """The gradient of the edge that lies between two logs. It is NaN if s2s knows of none."""
        try:
            found = self.edge(x[0], x[1 : n + 1].copy(), x[n + 1 :], *first_change(*logs)[1:])
        except (ArithmeticError, LookupError, ValueError):
            return np.full(len(x), np.nan)
        return np.hstack(found) if np.any(np.hstack(found)) else np.full(len(x), np.nan)

    def crossings(self, x, n, course, nudge, width, logs, rounding):
        """The sizes and delays of the edges near x, in the order that a nudge puts them in.

        Each must have moved as its gradient says, or else not at all.
        """
        at = functools.cache(lambda s: self.at(x + nudge + s * course, n))
        changed, reach = changed_entries(*logs).keys(), 4 * width
        wanted = [[log[k : k + 1] for k in changed] for log in logs]
        for _ in range(16):
            reach *= 4
            ends = [[at(s)[0][k : k + 1] for k in changed] for s in (-reach, reach)]
            if wanted in (ends, ends[::-1]):
                break
        else:
            self.refuse("jumps, but s2s cannot locate the jump", x[0], logs)
        reach = reach if wanted == ends else -reach
        sizes, delays = np.zeros((np.size(at(reach)[1]), 0)), np.zeros((0, len(x) - 1))
        for a, b in locate_switches(at, -reach, reach, abs(reach) * 2.0**-14, rounding):
            (log, before), (new_log, after) = at(2 * a - b), at(2 * b - a)
            if np.all(np.abs(before - after) <= rounding + 1e-9 * np.abs(before)):
                continue
            sides = at(a)[0], at(b)[0]
            normal = self.normal(x + nudge + a * course, n, sides)
            speeds = [normal[0] + normal[1 : n + 1] @ f[:n] for f in (before, after)]
            shift, speed = (a + b) / 2, normal @ course
            slack = width + abs(b - a)
            allowed = slack + 3e-3 * abs(shift) + 2e-15 * np.nansum(np.abs(normal * x / speed))
            if abs(shift + normal @ nudge / speed) <= allowed < np.inf:
                if not speeds[0] * speeds[1] > 0:
                    advice = "Stop there with a terminal event, and go on with the rate that holds."
                    self.refuse("keeps switching back and forth", x[0], logs, advice)
                delay = -normal[1:] / speeds[0]
                delays = np.vstack((delays, delay + delay[:n] @ sizes[:n] @ delays))
                sizes = np.column_stack((sizes, before - after))
            elif abs(shift) > slack:
                self.refuse("jumps, but s2s cannot locate the jump", x[0], (log, new_log))
        return sizes, delays

    def terms(self, x, n, width, duration, sides, rounding):
        """The sizes and delays of the jump at x. Where edges meet, both orders share equally."""
        logs, (before, after) = zip(*sides)
        course = np.concatenate(([1.0], before[:n], np.zeros(len(x) - n - 1)))
        normal = self.normal(x - width / 2 * course * np.sign(duration), n, logs)
        delay, duration = -normal / (normal @ course), abs(duration)
        # The nudge delays this edge by a billionth of the time, and any other by something else.
        usual = np.nan_to_num(np.abs(x) + np.abs(course) * duration, posinf=0.0)
        usual[n + 1 :] += x[n + 1 :] == 0
        moves = np.isfinite(delay) & (delay != 0)
        suited = np.minimum(duration / np.abs(delay), 1e3 * np.maximum(usual, 1.0))
        nudge = 1e-9 * np.abs(irregular(len(x))) * np.where(moves, np.sign(delay) * suited, usual)
        nudge[0] = 0.0
        sizes, delays = self.crossings(x, n, course, nudge, width, logs, rounding)
        alone = len(delays) == 1 and np.allclose(delays[0], delay[1:], 1e-4, 0)
        if alone and np.all(
            abs(sizes[:, 0] - before + after) <= 1e-5 * abs(sizes[:, 0]) + rounding
        ):
            return (before - after)[:, None], delay[None, 1:]
        others, other_delays = self.crossings(x, n, course, -nudge, width, logs, rounding)
        return np.hstack((sizes, others)) / 2, np.vstack((delays, other_delays))

    def along(self, times, state_at, p, known=()):
        """The switches between some times. `known` has the states there, if they are at hand."""
        states = dict(zip(times, known))

        @functools.cache
        def at(t):
            return observe(self.watch, t, states[t] if t in states else state_at(t), p)

        found, step = [], np.median(np.abs(np.diff(times)))
        for a, b, kind, rounding in switches_along(at, times):
            t, logs = (a + b) / 2, (at(a)[0], at(b)[0])
            x = np.concatenate(([t], state_at(t), p))
            n = len(x) - len(p) - 1
            sizes, delays = np.zeros((np.size(rounding), 0)), np.zeros((0, len(x) - 1))
            if kind == "too many":
                self.refuse("switches too often to follow", t, logs)
            if kind == "pole" and logs[0] != logs[1] and np.any(self.normal(x, n, logs)[1:]):
                self.refuse("is infinite, at a place that a differentiated value moves,", t, logs)
            if kind == "jump" and logs[0] != logs[1]:
                duration = max(min(abs(t - times[0]), abs(t)), step, 1e-2 * abs(t))
                # The values are carried on from either side to the switch itself.
                sides = [(at(end)[0], 2 * at(end)[1] - at(2 * end - t)[1]) for end in (a, b)]
                sizes, delays = self.terms(
                    x, n, abs(b - a), np.copysign(duration, b - a), sides, rounding
                )
            found.append(Jump(a, b, sizes, delays, logs))
        return found

    def higher_order_problem(self, jumps):
        """The error for a second derivative, which has no term for a jump."""
        for jump in jumps:
            if np.any(jump.sizes) and np.any(jump.delays):
                what = "has no second derivative in s2s, since it jumps at a place that moves,"
                return self.message(what, jump.before, jump.logs)
        return None

    def along_path(self, solve, path, p):
        """The switches of an ODE. One at either end of its span lies outside."""
        first, last = solve.start + solve.margin, solve.end - solve.margin
        inside = (path.times - first) * (last - path.times) > 0
        # At a tight tolerance, the way to a jump and back takes many steps.
        stride = int(np.clip(-np.log10(np.max(path.accuracy)) / 2 - 1, 1, 4))
        inside &= np.arange(len(inside)) % stride == 0
        states = [path.at(first), *path.states[inside], path.at(last)]
        return self.along(np.array([first, *path.times[inside], last]), path.at, p, states)

    def sided(self, ode, path):
        """The times that the model reads, each on the side of a jump on which the model has it."""
        solve, times = ode.solve, ode.times.copy()
        window = min(1e3 * np.max(path.accuracy), 1e-2) * abs(solve.end - solve.start)
        ends = np.array([sorted(jump[:2]) for jump in path.jumps])
        nearest = np.searchsorted(
            (ends[:-1, 0] + ends[1:, 0]) / 2 * solve.direction, times * solve.direction
        )
        distances = np.maximum(ends[nearest, 0] - times, times - ends[nearest, 1])
        chosen = np.isin(times, path.times[:-1]) & (
            distances > 0
        )  # by the solver, so they stay put
        for k in np.flatnonzero((distances <= window) & ~chosen & (times != solve.start)):
            t, y, jump = times[k], ode.states[:, k], path.jumps[nearest[k]]
            y = y - solve.margin * ode.rate(t, y.copy())
            log = observe(self.watch, t - solve.margin, y, ode.p)[0]
            changed = changed_entries(*jump.logs).keys()
            before, after = (not changed & changed_entries(log, own).keys() for own in jump.logs)
            if after and not before:
                times[k] = jump.after if solve.direction * (jump.after - t) > 0 else t
            elif before and not after or distances[k] < 0:
                times[k] = jump.before if solve.direction * (t - jump.before) > 0 else t
        return times
