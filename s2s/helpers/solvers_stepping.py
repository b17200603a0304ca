"""Solves the sensitivity equations of a large ODE, or their adjoint, by the model's own method.

The adjoint a obeys a' = -a ∂f/∂y backwards in time, and rises by the cotangent at each time that
the model reads. The gradient is ∫ a ∂f/∂p dt. No Jacobian is formed unless the method asks for one.
"""

import functools

import numpy as np
from scipy import integrate, sparse

from s2s.helpers.solvers import irregular
from s2s.helpers.solvers_odes import SMALLEST_RTOL, is_explicit, take_steps


def adjoint_options(options, state_at):
    """A method's options for the adjoint, which has one more equation that none depends on."""

    def padded(matrix):
        if sparse.issparse(matrix):
            return sparse.block_diag((-matrix.T.astype(float), sparse.csc_matrix((1, 1))), "csc")
        return np.pad(-np.asarray(matrix, float).T, (0, 1))

    found, jac = dict(options), options.get("jac")
    if options.get("lband") is not None or options.get("uband") is not None:
        return found | {"lband": options.get("uband"), "uband": options.get("lband"), "jac": None}
    if jac is not None:
        found["jac"] = (lambda t, a: padded(jac(t, state_at(t)))) if callable(jac) else padded(jac)
    if options.get("jac_sparsity") is not None:
        found["jac_sparsity"] = padded(options["jac_sparsity"])
    return found


@functools.cache
def lobatto_rule(count):
    """Nodes and weights for [0, 1]. The ends are among the nodes, so no jump goes unseen."""
    basis = np.polynomial.Legendre.basis(count - 1)
    x = np.array([-1.0, *basis.deriv().roots(), 1.0])
    return (x + 1) / 2, 1 / (count * (count - 1) * basis(x) ** 2)


class Stepping:
    """Has the interface of `Collocation`."""

    def __init__(self, ode, path, times, seeds, g):
        self.ode, self.path, self.times, self.seeds, self.g = ode, path, times, seeds, g
        self.n, self.sign = len(path.size), ode.solve.direction
        self.rtol = max(np.min(path.accuracy) / 2, SMALLEST_RTOL)
        self.state_at = functools.lru_cache(4)(path.at)
        self.cuts = [*ode.solve.stops, *path.sharp_turns()]
        self.noise = self.estimated_noise()

    def slope(self, t, y, s, dp):
        return self.ode.slopes(np.array([t]), y[None], self.ode.p, np.concatenate((s, dp)))

    def estimated_noise(self):
        """How much the path's error changes ∂f/∂p where the model reads it, over that allowed."""
        path, still = self.path, np.zeros((self.n, 1))
        dp = self.seeds[1] @ irregular(self.seeds[1].shape[1])[:, None]
        read = self.times if self.g is None else self.times[np.any(self.g, axis=0)]
        found = np.searchsorted(self.sign * path.times, self.sign * read)
        found = np.unique(np.clip(found[found > 0], 1, len(path.times) - 1))
        whole = changed = 0.0
        for k in found[:: len(found) // 6 + 1] if np.any(dp) else ():
            h = path.times[k] - path.times[k - 1]
            t = path.times[k] - 0.3 * h
            before, y, after = path.at(t + h * np.array([-1e-3, 0.0, 1e-3])).T
            rates = [
                np.array(self.ode.rate(t + x * h, path.at(t + x * h))) for x in (-1e-3, 0, 1e-3)
            ]
            defect = (after - before) / 2e-3 - h * (rates[0] + 4 * rates[1] + rates[2]) / 6
            wrong = y + np.clip(defect, -path.error(y), path.error(y))
            exact, other = (self.slope(t, x, still, dp)[:, 0] / path.size for x in (y, wrong))
            whole, changed = whole + np.sum(np.abs(exact)), changed + np.sum(np.abs(other - exact))
        return changed / whole / np.min(path.accuracy) if whole > 0 and changed > 0 else 0.0

    def stretches(self, more=()):
        """The (start, end, jump) of each stretch of time that is solved in one go, in order."""
        start, last = self.ode.solve.start, self.times[np.argmax(self.sign * self.times)]
        jumps = {jump.before: jump for jump in self.path.jumps}
        cuts = np.array([*self.cuts, *more])
        for jump in self.path.jumps:
            cuts = cuts[(cuts - jump.before) * (jump.after - cuts) <= 0]
        cuts = np.unique([start, last, *cuts, *jumps, *(jump.after for jump in jumps.values())])
        cuts = cuts[(cuts - start) * (last - cuts) >= 0][:: int(self.sign)]
        return [(a, b, jumps.get(a)) for a, b in zip(cuts, cuts[1:])]

    def steps(self, equations, start, end, u, unit, guess, options):
        """Yield the solver after each step, under a tolerance that follows each column's size."""
        t, end, peak = np.nextafter(start, end), np.nextafter(end, start), 0.0
        limit = 100 * len(self.path.times) + 20_000

        def sizes(u):
            return np.max(np.abs(u.reshape(len(unit), -1)[: self.n]) / unit[: self.n], axis=0)

        while (end - t) * np.sign(end - start) > 8 * np.spacing(abs(end)):
            level = np.maximum(np.where(sizes(u) > 0, sizes(u), guess), 1e-9 * peak)
            atol = np.ravel(1e-2 * self.rtol * unit * level) + 1e-290
            solver = self.path.method(equations, t, u, end, rtol=self.rtol, atol=atol, **options)
            for _ in take_steps(solver, limit):
                yield solver
                now, limit = sizes(solver.y), limit - 1
                peak = np.maximum(peak, now)
                change = np.maximum(now, 1e-9 * peak) / level
                if np.any((now > 0) & ((change < 1e-2) | (change > 1e3))):
                    break
            t, u = solver.t, solver.y

    def pushed(self, s, dp):
        path, size = self.path, self.path.size[:, None]
        found = np.repeat(s[:, None], len(self.times), axis=1)
        options = dict(self.ode.solve.options)
        if callable(jac := options.get("jac")):
            options["jac"] = lambda t, s: jac(t, self.state_at(t))

        def equations(t, u):
            return self.slope(t, self.state_at(t), u.reshape(self.n, -1), dp).ravel()

        every = slice(0, -1, len(path.times) // 16 + 1)
        points = zip(path.times[every], path.states[every], np.diff(path.times)[:: every.step])
        pushes = [np.abs(h * self.slope(t, y, 0 * s, dp)) / size for t, y, h in points]
        guess = np.max(np.nan_to_num(pushes, posinf=0), axis=(0, 1))
        guess = np.where(guess > 0, guess, 1e-6)
        for start, end, jump in self.stretches():
            if jump:
                s = s + jump.sizes @ (jump.delays @ np.concatenate((s, dp)))
            steps = self.steps(equations, start, end, s.ravel(), size, guess, options)
            for solver in () if jump else steps:
                inside = (self.times - solver.t_old) * (solver.t - self.times) >= 0
                if np.any(inside):
                    values = solver.dense_output()(self.times[inside])
                    found[:, inside] = values.reshape(*s.shape, -1).swapaxes(1, 2)
                s = solver.y.reshape(s.shape).copy()
            ahead = self.sign * (self.times - end) >= -16 * np.spacing(abs(end))
            found[:, ahead] = s[:, None]
        return found

    def tangents(self):
        if is_explicit(self.path.method):
            return self.pushed(*self.seeds)
        columns = zip(*(seeds.T[:, :, None] for seeds in self.seeds))
        return np.concatenate([self.pushed(*column) for column in columns], axis=2)

    def integral(self, adjoint, expected, probe, so_far):
        """The gradient's part from one step. `expected` is the method's own for its mixture."""
        nodes, weights = lobatto_rule(6 if self.path.method is integrate.DOP853 else 4)

        def over(a, b):
            times = np.clip(a + (b - a) * nodes, *np.sort(np.nextafter((a, b), (b, a))))
            adjoints = (adjoint(times)[: self.n] * ((b - a) * weights)).T
            return self.ode.pullback(times, self.path.at(times).T, self.ode.p, adjoints)[1]

        whole = over(adjoint.t, adjoint.t_old)
        allowed = 10 * self.rtol * np.max(np.abs((so_far + whole) * probe), initial=0.0)
        if not abs(whole @ probe + expected) > allowed * np.sqrt(len(probe)):
            return whole
        total, pending = 0.0, [(adjoint.t, adjoint.t_old, whole)]  # it jumps within the step
        for a, b, coarse in pending:
            halves = [(x, y, over(x, y)) for x, y in ((a, (a + b) / 2), ((a + b) / 2, b))]
            fine = halves[0][2] + halves[1][2]
            if np.max(np.abs((fine - coarse) * probe)) > allowed and len(pending) < 200:
                pending += halves
            else:
                total = total + fine
        return total

    def cotangent(self):
        ode, path, n = self.ode, self.path, self.n
        options = adjoint_options(ode.solve.options, self.state_at)
        probe = irregular(len(ode.p)) * np.where(ode.p != 0, np.nan_to_num(ode.p, posinf=0), 1.0)

        # The last equation integrates one mixture of the gradient, so that the steps suit it too.
        def equations(t, u):
            dy, dp = ode.pullback(np.array([t]), self.state_at(t)[None], ode.p, u[None, :n])
            return np.append(-dy[0], dp @ probe)

        unit = np.append(1 / path.size, 100 / np.sqrt(n))[:, None]
        read = np.any(self.g, axis=0)
        a, dp, last = np.zeros(n), np.zeros(len(probe)), None
        for start, end, jump in reversed(self.stretches(self.times[read])):
            now = read & (self.sign * (self.times - start) > 0)
            a, read = a + np.sum(self.g[:, now], axis=1), read & ~now
            if jump:
                moved = a @ jump.sizes @ jump.delays
                a, dp = a + moved[:n], dp + moved[n:]
            steps = self.steps(equations, end, start, np.append(a, 0.0), unit, 0.0, options)
            for solver in () if jump or not np.any(a) else steps:
                expected = solver.y[n] - (0.0 if last is None else last[n])
                dp += self.integral(solver.dense_output(), expected, probe, dp)
                last = solver.y.copy()
            a, last = a if last is None else last[:n].copy(), None
        return np.append(dp, a + np.sum(self.g[:, read], axis=1))
