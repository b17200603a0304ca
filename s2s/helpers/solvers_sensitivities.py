"""The derivative of an ODE's solution y in z: its parameters p, then its initial state if wanted.

Along the solution, a tangent s = (∂y/∂z) dz obeys the linear equation s' = (∂f/∂y) s + (∂f/∂p) dp.
The rate f comes with two derivatives, each for many points at once:

    slopes(times, states, p, seeds)            [∂f/∂y, ∂f/∂p] @ seeds at each, one below the other
    pullback(times, states, p, cotangents)     cotangent @ ∂f/∂y at each, and Σ cotangent @ ∂f/∂p
"""

import contextlib

import numpy as np

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.solvers import irregular
from s2s.helpers.solvers_collocation import Collocation
from s2s.helpers.solvers_odes import SMALLEST_RTOL, is_explicit, solve_again

FEW = 32  # so many entries of z get a tangent each; for more, reverse mode takes the adjoint


class Linearised:
    """An ODE near its solution, of which the model reads `states` at `times`.

    `switches` finds the jumps of a rate that has any. `stepping` is the method for many states.
    """

    def __init__(self, solve, rate, slopes, pullback, switches, stepping, p, z, times, states):
        self.solve, self.rate, self.slopes, self.pullback = solve, rate, slopes, pullback
        self.switches, self.stepping = switches, stepping
        self.p, self.z, self.times, self.states = map(np.array, (p, z, times, states))
        self.matrix, self.problem = None, solve.problem
        slack = 1e-9 * abs(solve.end - solve.start)
        low, high = sorted((solve.start, solve.end))
        if not self.problem and np.any(np.abs(times - np.clip(times, low, high)) > slack):
            self.problem = f"{solve.where}\nThe solution is read outside the span of the solve."
        self.samples = [(solve.start, solve.y0), *zip(self.times, self.states.T)]
        if solve.path:
            self.samples = list(zip(solve.path.times, solve.path.states))
        self.samples = [] if self.problem else self.samples[:: len(self.samples) // 16 + 1]
        self.rates = self.sampled_rates()

    def sampled_rates(self):
        with np.errstate(all="ignore"):
            return [np.array(self.rate(t, np.copy(y))) for t, y in self.samples]

    def first_path(self):
        """Solve where no steps were kept, and with short ones if long ones miss something."""
        solve = self.solve
        path = solve_again(solve, self.rate, solve.rtol, solve.atol)
        apart = np.abs(path.at(self.times) - self.states).T / path.size
        if np.any(apart > np.clip(1e3 * path.accuracy, 1e-5, 0.1)):
            short = min(abs(solve.end - solve.start) / 1000, solve.options.get("max_step", np.inf))
            return solve_again(solve, self.rate, solve.rtol, solve.atol, max_step=short)
        return path

    def tighter_path(self, path, factor):
        """A more accurate path, or None if rounding allows none."""
        size = np.abs(path.states)
        followed = np.maximum(size[-1], 1e-6 * np.max(size, axis=0))
        atol = factor * np.where(followed > 0, np.minimum(path.atol, followed), path.atol)
        if path.rtol <= SMALLEST_RTOL and np.all(path.atol <= SMALLEST_RTOL * size[-1] + 1e-100):
            return None
        limit = 100 * len(path.times) + 5000
        try:
            stops = path.sharp_turns()
            return solve_again(self.solve, self.rate, factor * path.rtol, atol, stops, limit)
        except (ArithmeticError, LookupError, ValueError):
            return None

    def jumps_on(self, path):
        if path.jumps is None:
            path.jumps = self.switches.along_path(self.solve, path, self.p) if self.switches else []
        return path.jumps

    @contextlib.contextmanager
    def solving(self):
        """Give a path to follow, and report a failure at the model's call."""
        try:
            with np.errstate(all="ignore"):
                self.solve.path = self.solve.path or self.first_path()
                yield self.solve.path
        except (ArithmeticError, LookupError, ValueError) as error:
            cause = f"The sensitivity equations could not be solved. {error}"
            raise NotDifferentiable(f"{self.solve.where}\n{cause}") from None

    def higher_order_problem(self):
        if self.problem or self.solve.start == self.solve.end:
            return self.problem
        try:
            with self.solving() as path:
                return self.switches and self.switches.higher_order_problem(self.jumps_on(path))
        except NotDifferentiable as error:
            return str(error)

    def method_on(self, path, seeds, g):
        """The linear equation along a path, under the method that suits its size."""
        times = self.switches.sided(self, path) if self.jumps_on(path) else self.times
        large = self.stepping and len(path.size) > (40 if is_explicit(path.method) else 100)
        return (self.stepping if large else Collocation)(self, path, times, seeds, g)

    def follow(self, dz, g=None):
        """The tangents for the columns of dz. With a cotangent g, its pullback instead.

        Near a steady state, a small error in y is a large one in ∂f/∂p. Where that would spoil
        the result, y is solved again more accurately.
        """
        solve, m = self.solve, len(self.p)
        seeds = dz[m:] if len(dz) > m else np.zeros((len(solve.y0), dz.shape[1])), dz[:m]
        with self.solving() as path:
            method = self.method_on(path, seeds, g)
            for _ in range(4):
                factor = max(1 / max(method.noise, 1.0), 1e-8)
                if factor > np.clip(50 * np.max(path.accuracy), 0.01, 0.1) or not (
                    path := self.tighter_path(path, factor)
                ):
                    break
                solve.path, method = path, self.method_on(path, seeds, g)
            return method.tangents() if g is None else method.cotangent()[: len(dz)]

    def tangents(self, dz):
        """An array with an axis for states, one for times, and one for the columns of dz."""
        if self.problem:
            raise NotDifferentiable(self.problem)
        if self.matrix is not None:
            return self.matrix @ dz
        if self.solve.start == self.solve.end:
            n, m = len(self.states), len(self.p)
            return np.repeat(np.eye(n, len(dz), m)[:, None] @ dz, len(self.times), axis=1)
        batches = np.split(dz, range(2 * FEW, dz.shape[1], 2 * FEW), axis=1)
        return np.concatenate([self.follow(batch) for batch in batches], axis=2)

    def cotangent(self, g):
        each = np.eye(len(self.z)) if len(self.z) <= FEW or not self.pullback else None
        if self.problem or self.matrix is not None or self.solve.start == self.solve.end:
            return np.tensordot(g, self.tangents(np.eye(len(self.z))))
        if not np.array_equal(self.rates, self.sampled_rates(), equal_nan=True):
            raise NotDifferentiable(
                f"{self.solve.where}\nSomething that the rate reads has changed since the solve.\n"
                "Give each solve its own copy of that, through `args`."
            )
        # Two directions that move all parameters, and all initial states, stand for the rest.
        typical = irregular(len(self.z)) * np.where(self.z != 0, np.nan_to_num(self.z, posinf=0), 1)
        is_parameter = np.arange(len(self.z)) < len(self.p)
        probes = typical[:, None] * np.column_stack((is_parameter, ~is_parameter))
        return self.follow(probes[:, np.any(probes, axis=0)] if each is None else each, g)


def linearise(
    solve,
    rate,
    places,
    t0,
    y0,
    p,
    count,
    times,
    states,
    *,
    slopes,
    pullback=None,
    switches=None,
    watch=None,
    edge=None,
    stepping=None,
    at_once=False,
):
    """z has `count` entries. `at_once` says that what the rate reads may change after the solve.

    `places` and t0 serve only the derivative of this call.
    """
    z, switches = np.append(p, y0)[:count], switches and switches(watch, edge, solve.where)
    ode = Linearised(solve, rate, slopes, pullback, switches, stepping, p, z, times, states)
    if at_once and len(z) <= FEW and ode.states.size:
        try:
            ode.matrix = ode.tangents(np.eye(len(z)))
        except NotDifferentiable as error:
            ode.problem = str(error)
    return ode


def ode_tangent(dz, ode):
    """The tangent of the states. Any axes of dz after the first are kept."""
    columns = np.reshape(dz, (len(dz), -1))
    finite = np.all(np.isfinite(columns), axis=0)
    moving = finite & np.any(columns, axis=0) & bool(ode.states.size)
    found = np.zeros((*ode.states.shape, len(moving))) + np.where(finite, 0.0, np.nan)
    if np.any(moving):
        found[:, :, moving] = ode.tangents(columns[:, moving])
    return found.reshape(ode.states.shape + np.shape(dz)[1:])


def ode_cotangent(g, ode):
    """The cotangent of z. Any axes of g after those of the states are kept."""
    found = np.zeros((len(ode.z), *np.shape(g)[2:]))
    for index in np.ndindex(found.shape[1:]):
        if np.any(part := g[:, :, *index]):
            found[:, *index] = ode.cotangent(part) if np.all(np.isfinite(part)) else np.nan
    return found
