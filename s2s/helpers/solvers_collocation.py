"""Solves the sensitivity equations of a small ODE by Radau collocation of high order.

They are linear, so a step is one linear system, and its solution is a matrix that maps the tangent
at its start to those at its nodes. The method is stable for stiff equations, and its steps are many
times longer than the model's. The adjoint runs back through the same matrices, so it costs no more
for many parameters or many output times. It also says how much each step's error matters.
"""

import functools
from typing import NamedTuple

import numpy as np

from s2s.helpers.solvers import irregular
from s2s.helpers.solvers_odes import is_explicit


@functools.cache
def radau_rule(degree):
    """Nodes in [0, 1], and matrices from values there to Legendre coefficients and to slopes."""
    legendre = np.polynomial.legendre
    x = np.append(-1.0, legendre.legroots([0] * (degree - 1) + [-1, 1]))
    x[-1] = 1.0
    fit = np.linalg.inv(legendre.legvander(x, degree))
    return (x + 1) / 2, fit, 2 * legendre.legvander(x, degree - 1) @ legendre.legder(fit)


class Steps(NamedTuple):
    """Each field has a row for each step. Matrices act on a tangent and the seeds, as [s; 1]."""

    ends: np.ndarray
    times: np.ndarray  # of the nodes
    states: np.ndarray
    slopes: np.ndarray  # give s' at the nodes
    maps: np.ndarray  # give s at the nodes
    damping: np.ndarray  # what is left at the end, of an error that is made along the step
    noise: np.ndarray  # how the errors that the path may have would change h s'


class Collocation:
    """Tangents at some times, refined until the sum with the weights g is accurate.

    Without g, each one must be. States are measured in units of their sizes.
    """

    def __init__(self, ode, path, times, seeds, g):
        self.ode, self.path, self.times, self.n = ode, path, times, len(path.size)
        self.g = None if g is None else g.T * path.size
        self.start, self.dp = seeds[0] / path.size[:, None], seeds[1]
        self.digits = -np.log10(np.min(path.accuracy))
        self.degree = int(np.clip(self.digits / 2 + 3.5, 4, 9 if self.n <= 24 else 5))
        self.nodes, self.fit, self.derive = radau_rule(self.degree)
        self.seeds = np.zeros((self.n + len(self.dp), self.n + self.dp.shape[1]))
        self.seeds[: self.n, : self.n], self.seeds[self.n :, self.n :] = np.diag(path.size), self.dp
        key = self.dp.shape, self.dp.tobytes()
        self.steps = path.meshes.get(key) or self.first_steps()
        limit = 20 * len(path.times) + 2000
        for _ in range(80):
            excess = self.sweep()
            if np.max(excess) <= 1 or len(excess) > limit:
                break
            self.refine(np.max(excess, axis=1))
        path.meshes = {key: self.steps}
        # A tangent that is nothing but rounding error cannot be resolved.
        usual = np.max(np.abs(np.vstack(seeds)), axis=0) / max(1.0, np.max(np.abs(ode.z)))
        if np.any((np.max(excess, axis=0) > 1) & (self.reach > 1e-13 * usual)):
            raise ArithmeticError("Their error does not shrink with the steps.")

    def first_steps(self):
        """Steps that each span several of the path's, and that end at its jumps."""
        path, solve = self.path, self.ode.solve
        order = getattr(path.method, "error_estimator_order", 4) + 1
        gain = 10 ** (self.digits * (1 / order - 1 / (self.degree + 1)))
        stride = int(np.clip(gain * (1.0 if is_explicit(path.method) else 2.5), 1, 9))
        brackets = [(jump.before, jump.after) for jump in path.jumps]
        stops = np.clip(solve.stops, *sorted((solve.start, solve.end)))
        cuts, near = path.times[::stride], stride / 4 * np.median(np.abs(np.diff(path.times)))
        for jump in (jump for jump in path.jumps if jump.sizes.size):
            cuts = cuts[np.abs(cuts - jump.before) > near]  # the path crept up on it
        cuts = np.concatenate((cuts, stops, [solve.start, solve.end]))
        for low, high in map(sorted, brackets):
            cuts = cuts[(cuts <= low) | (cuts >= high)]
        cuts = np.unique(np.append(cuts, brackets))[:: int(solve.direction)]
        steps = self.build(np.column_stack((cuts[:-1], cuts[1:])))
        for jump in path.jumps:
            k = np.flatnonzero(cuts == jump.before)[0]
            steps.maps[k] = np.eye(*steps.maps.shape[2:])
            steps.maps[k, 1:] += jump.sizes / path.size[:, None] @ (jump.delays @ self.seeds)
            steps.slopes[k] = steps.damping[k] = 0
        return steps

    def slopes_at(self, times, states):
        found = self.ode.slopes(times.ravel(), states.reshape(-1, self.n), self.ode.p, self.seeds)
        return found.reshape(*times.shape, self.n, -1) / self.path.size[:, None]

    def solve_steps(self, ends, slopes, right, transposed=False):
        """Solve for the change from each step's start to its nodes, given h s' there."""
        size, found = self.degree * self.n, np.empty(right.shape)
        shared, own = np.kron(self.derive[1:, 1:], np.eye(self.n)), np.arange(self.degree)
        growth = np.diff(ends)[:, :, None, None] * slopes[:, 1:, :, : self.n]
        batch = 100_000 // size**2 + 1
        for part in (slice(k, k + batch) for k in range(0, len(ends), batch)):
            matrix = np.tile(shared, (len(ends[part]), 1, 1))
            blocks = matrix.reshape(-1, self.degree, self.n, self.degree, self.n)
            blocks[:, own, :, own] -= growth[part].swapaxes(0, 1)
            matrix = matrix.swapaxes(1, 2) if transposed else matrix
            solved = np.linalg.solve(matrix, right[part].reshape(len(matrix), size, -1))
            found[part] = solved.reshape(right[part].shape)
        return found

    def build(self, ends):
        n, h, middle = self.n, np.diff(ends), self.degree // 2
        times = ends[:, :1] + h * np.maximum(self.nodes, 1e-13)
        times[:, 0] = np.nextafter(times[:, 0], ends[:, 1])  # the rate may jump at either end
        times[:, -1] = np.nextafter(ends[:, 1], ends[:, 0])
        states = self.path.at(times.ravel()).T.reshape(*times.shape, n)
        slopes = self.slopes_at(times, states)
        try:
            y = states[:, middle] + irregular(n) * self.path.error(states[:, middle])
            noise = h[:, None] * (self.slopes_at(times[:, middle], y) - slopes[:, middle])
        except (ArithmeticError, LookupError, ValueError):  # that is outside the rate's domain
            noise = np.zeros(slopes[:, 0].shape)
        noise[~np.isfinite(noise)] = 0
        slopes[:, 0] = np.where(np.isfinite(slopes[:, 0]), slopes[:, 0], slopes[:, 1])
        steady = np.broadcast_to(np.eye(n), (len(ends), self.degree, n, n))
        right = np.concatenate((h[:, None, None] * slopes[:, 1:], steady), axis=3)
        solved = self.solve_steps(ends, slopes, right)
        maps = np.zeros(slopes.shape) + np.eye(*slopes.shape[2:])
        maps[:, 1:] += solved[..., :-n]
        return Steps(ends, times, states, slopes, maps, solved[:, -1, :, -n:].copy(), noise)

    def sweep(self):
        """Run forward and back. Gives the error of each step and column, over that allowed."""
        n, path, sign = self.n, self.path, self.ode.solve.direction
        at = np.searchsorted(sign * self.steps.ends[:-1, 1], sign * self.times)
        read = np.ones(len(at), bool) if self.g is None else np.any(self.g, axis=1)
        at = np.where(read, at, 0)
        self.used = steps = Steps(*(field[: np.max(at) + 1] for field in self.steps))
        h, count = np.diff(steps.ends), len(steps.ends)

        def applied(matrices, s):
            return matrices[..., :n] @ s + matrices[..., n:]

        s = np.empty((count + 1, *self.start.shape))
        s[0] = self.start
        across, added = steps.maps[:, -1, :, :n], steps.maps[:, -1, :, n:]
        for k in range(count):
            s[k + 1] = across[k] @ s[k] + added[k]
        if not np.all(finite := np.all(np.isfinite(s[1:]), axis=(1, 2))):
            raise ArithmeticError(f"They are not finite after {steps.ends[~finite][0, 0]:g}.")
        nodal = applied(steps.maps, s[:-1, None])
        x = np.clip(2 * (self.times - steps.ends[at, 0]) / h[at, 0] - 1, -1, 1)
        basis = np.polynomial.legendre.legvander(x, self.degree) @ self.fit
        self.found = np.einsum("ti,tinc->tnc", basis, nodal[at])

        # Rounding limits how far a tangent is followed down, unless the state falls with it.
        self.reach = np.max(np.abs(nodal), axis=(0, 1, 2))
        reach = np.where(self.reach > 0, self.reach, 1.0)
        decay = np.clip((np.abs(self.ode.states.T) + path.least) / path.size, 1e-100, 1.0)
        floor = np.maximum(1e-9, 1e-15 / path.accuracy) * decay
        nearby = np.abs(np.einsum("ti,tinc->tnc", basis @ self.derive, nodal[at]))  # if it passes 0
        sizes = (np.abs(self.found) + 0.1 * nearby) / reach + floor[:, :, None]
        g = self.g
        if g is None:
            g = irregular(floor.size).reshape(floor.shape) / np.max(sizes, axis=2)

        self.sources, weights = np.zeros(nodal.shape[:3]), np.zeros((count, n))
        np.add.at(self.sources, at, basis[:, :, None] * g[:, None])
        direct = np.einsum("kin,kinm->km", self.sources, steps.maps[..., :n])
        self.adjoint = adjoint = np.zeros((count + 1, n))
        for k in reversed(range(count)):
            adjoint[k] = adjoint[k + 1] @ across[k] + direct[k]
        unit = np.max(np.abs(g))
        g, later = g / unit, adjoint[1:] / unit
        np.add.at(weights, at, g**2)
        weights = np.sqrt(weights)
        allowed = reach * np.linalg.norm((g * path.accuracy)[:, :, None] * sizes, axis=(0, 1))

        def effect(by, errors):
            return np.einsum("kn,knc->kc", by, errors)

        # The equation holds at all nodes but the first, so its defect there shows the error.
        defect = h[:, None] * applied(steps.slopes[:, 0], s[:-1])
        defect -= np.einsum("i,kinc->knc", self.derive[0], nodal)
        errors = np.abs(steps.damping @ defect) / (3 * self.degree)
        smooth = np.any(steps.damping, axis=(1, 2))[:, None]
        between = 0.05 * np.abs(np.einsum("i,kinc->knc", self.fit[-1], nodal))
        noise = steps.damping @ applied(steps.noise, nodal[:, self.degree // 2])
        spoilt = np.abs(np.sum(effect(later, noise), axis=0))
        spoilt += np.max(effect(weights, np.abs(noise)), axis=0)
        self.noise = np.max(spoilt / allowed, where=self.reach > 0, initial=0.0)
        matters = np.abs(later) + weights
        excess = effect(matters, errors) + effect(weights * smooth, between)
        excess /= allowed + 2 * effect(matters, np.abs(noise))
        # A step that is far too long damps the adjoint too, which would hide its error.
        gross = np.max(errors, axis=1) / (3e-3 * reach + 2 * np.max(np.abs(noise), axis=1))
        return np.maximum(excess, gross)

    def sudden_change(self, k):
        """Two close times in a step between which the slopes jump, or None."""
        slopes, times = self.steps.slopes[k], self.steps.times[k]
        spread = np.ptp(slopes, axis=0)
        scale = np.where(spread > 1e-6 * np.max(np.abs(slopes), axis=0), spread, np.inf)
        changes = np.abs(np.diff(slopes, axis=0)) / scale
        i, *entry = np.unravel_index(np.argmax(changes), changes.shape)
        if changes[i, *entry] < 0.8:
            return None
        (a, b), (left, right) = times[i : i + 2], slopes[i : i + 2, *entry]
        first = abs(right - left)
        for _ in range(int(3.4 * self.digits) + 4):
            t = np.array([(a + b) / 2])
            value = self.slopes_at(t, self.path.at(t).T)[0, *entry]
            if abs(value - left) > abs(right - value):
                b, right = t[0], value
            else:
                a, left = t[0], value
            if not abs(right - left) > first / 3:
                return None
        return a, b

    def refine(self, excess):
        pieces, poor = [], np.flatnonzero(excess > 1)
        for k in poor:
            start, end = self.steps.ends[k]
            count = int(min(1.3 * excess[k] ** (1 / (self.degree + 1)) + 1, 8))
            inner = self.sudden_change(k) if excess[k] > 30 else None
            cuts = np.array([start, *inner, end]) if inner else np.linspace(start, end, count + 1)
            pieces.append(np.column_stack((cuts[:-1], cuts[1:]))[cuts[:-1] != cuts[1:]])
        pairs = zip(self.steps, self.build(np.concatenate(pieces)))
        fields = [np.concatenate((np.delete(old, poor, axis=0), new)) for old, new in pairs]
        order = np.argsort(self.ode.solve.direction * fields[0][:, 0])
        self.steps = Steps(*(field[order] for field in fields))

    def tangents(self):
        return self.found.swapaxes(0, 1) * self.path.size[:, None, None]

    def cotangent(self):
        """The cotangent of the parameters, followed by that of the initial state."""
        steps, size = self.used, self.path.size
        if self.dp.shape[1] == len(self.ode.z):  # each entry has its own column
            return np.einsum("tn,tnc->c", np.asarray(self.g), self.found)
        sources = self.sources[:, 1:].copy()
        sources[:, -1] += self.adjoint[1:]
        nodal = self.solve_steps(steps.ends, steps.slopes, sources, transposed=True)
        nodal *= np.diff(steps.ends)[:, None] / size
        points = steps.times[:, 1:].ravel(), steps.states[:, 1:].reshape(-1, self.n)
        dp = self.ode.pullback(*points, self.ode.p, nodal.reshape(-1, self.n))[1]
        for jump in self.path.jumps:
            for k in np.flatnonzero(steps.ends[:, 0] == jump.before):
                dp = dp + np.sum(sources[k], axis=0) / size @ jump.sizes @ jump.delays[:, self.n :]
        return np.append(dp, self.adjoint[0] / size)
