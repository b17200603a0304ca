"""How a model solved its ODE, and the solution as a function of time, which derivatives follow."""

import copy
import functools

import numpy as np
from scipy import integrate, interpolate, sparse

from s2s.helpers.solvers import asked_accuracy, inner_margin

SMALLEST_RTOL = 3e-14  # SciPy's solvers take no less


class OdeSolve:
    """One call of a solver. `where` is the start of an error, and points at that call."""

    def __init__(self, where, method, span, y0, rtol=1e-3, atol=1e-6, stops=(), **options):
        self.where, self.method, self.options = where, method, options
        self.start, self.end = map(float, span)
        self.direction = 1.0 if self.end >= self.start else -1.0
        self.margin = inner_margin(self.start, self.end)
        self.y0 = np.array(y0, float).ravel()
        self.rtol, self.atol = np.min(rtol), np.ravel(atol) + np.zeros(len(self.y0))
        self.stops = list(stops)  # times that no step may cross
        self.problem = self.path = None


class Path:
    """A solution `at` any time, and after each step that a method took with these tolerances."""

    def __init__(self, solve, at, times, states, method, rtol, atol):
        self.at, self.method, self.rtol, self.atol = at, method, rtol, atol
        self.times = np.array([solve.start, *times[:-1], solve.end])  # an event ends it early
        self.states = np.array([solve.y0, *states[:-1], at(solve.end)])
        peak = np.max(np.abs(self.states), axis=0)
        self.accuracy = np.maximum(asked_accuracy(solve.rtol, solve.atol, peak), 1e-13)
        self.least = solve.atol / self.accuracy  # the model does not follow a state below this
        self.size = np.where(peak + self.least > 0, np.maximum(peak, self.least), 1.0)
        self.jumps, self.meshes = None, {}

    def error(self, y):
        """How wrong the tolerances allow states to be."""
        return self.rtol * np.abs(y) + np.minimum(self.atol, np.abs(y) / 2)

    def sharp_turns(self):
        """The times at which the steps were far shorter than before and after."""
        steps = np.abs(np.diff(self.times))
        near = np.lib.stride_tricks.sliding_window_view(np.pad(steps, 12, "edge"), 25)
        longest = np.minimum(near[:, :12].max(axis=1), near[:, 13:].max(axis=1))
        return list(self.times[1:][(near.argmin(axis=1) == 12) & (longest > 10 * steps)])


def path_of(solve, steps, *how):
    """The path along steps (t, y, interpolant)."""
    times, states, pieces = zip(*steps)
    return Path(solve, integrate.OdeSolution([solve.start, *times], pieces), times, states, *how)


def recorded_solve_ivp(
    where,
    fun,
    t_span,
    y0,
    *,
    method="RK45",
    t_eval=None,
    events=None,
    args=None,
    vectorized=False,
    **options,
):
    """The result of `solve_ivp`, and a record of the solve."""
    plain = vars(integrate).get(method, method)
    steps = []

    def step(solver):
        message = plain.step(solver)
        if solver.status != "failed" and solver.t != solver.t_old:
            count = solver.nfev
            steps.append((solver.t, np.copy(solver.y), solver.dense_output()))
            solver.nfev = count
        return message

    recording = type("Recording", (plain,), {"step": step}) if isinstance(plain, type) else plain
    found = integrate.solve_ivp(
        fun,
        t_span,
        y0,
        recording,
        t_eval,
        events=events,
        vectorized=vectorized,
        args=args,
        **options,
    )
    if found.sol and plain in (integrate.BDF, integrate.LSODA):  # as SciPy does for these two
        found.sol = integrate.OdeSolution(found.sol.ts, found.sol.interpolants, alt_segment=True)
    if callable(jac := options.get("jac")):
        options["jac"] = lambda t, y: jac(t, y, *(() if args is None else args))
    unused = ("dense_output", "first_step", "min_step")
    solve = OdeSolve(where, plain, t_span, y0, **{k: options[k] for k in options.keys() - unused})
    if found.status == 1:
        last = [times[-1] for times in found.t_events if len(times)]
        solve.end = float(max(last, key=lambda t: solve.direction * t))
        steps = [s for s in steps if solve.direction * (solve.end - s[2].t_old) > 0]
    if not found.success:
        solve.problem = f"{where}\nThe solve failed. {found.message}"
    elif steps:
        solve.path = path_of(solve, steps, plain, solve.rtol, solve.atol)
    return found, solve


def recorded_odeint(where, func, y0, t, args, *, tfirst=False, **options):
    """The result and the information of `odeint`, and a record of the solve."""
    calls = []

    def noted(first, second, *args):
        calls.append(first if tfirst else second)
        return func(first, second, *args)

    found, info = integrate.odeint(noted, y0, t, args, tfirst=tfirst, full_output=True, **options)
    given = {name: value for name, value in options.items() if value is not None}
    same = {"max_step": given.get("hmax") or np.inf, "stops": np.ravel(given.get("tcrit", ()))}
    if max(bands := (given.get("ml", -1), given.get("mu", -1))) >= 0:
        same |= {"lband": max(bands[0], 0), "uband": max(bands[1], 0)}
    tolerances = given.get("rtol", 1.49012e-8), given.get("atol", 1.49012e-8)
    solve = OdeSolve(where, integrate.LSODA, np.ravel(t)[[0, -1]], y0, *tolerances, **same)
    if not info["message"].startswith(("Integration successful", "Nothing was done")):
        solve.problem = f"{where}\nThe solve failed. {info['message']}"
    elif solve.start != solve.end:
        again = functools.partial(integrate.odeint, func, y0, args=args, tfirst=tfirst, **options)
        solve.path = odeint_path(solve, np.array(calls), again)
    return found, info, solve


def odeint_path(solve, calls, again):
    """`odeint` keeps no steps. They show in the times of its calls, and a second run reads them."""
    ahead = solve.direction * calls[calls != solve.start]
    ends = solve.direction * np.unique(np.minimum.accumulate(ahead[::-1]))  # without the rejected
    ends = np.array([solve.start, *ends[(solve.end - ends) * solve.direction > 0], solve.end])
    nodes, h = (1 - np.cos(np.linspace(0, np.pi, 7))) / 2, np.diff(ends)[:, None]
    times = np.column_stack((ends[:-1, None] + h * nodes[1:-1], ends[1:]))
    first = solve.direction * ahead[0] - solve.start
    states, info = again(np.append(solve.start, times), h0=first, full_output=True)
    if not info["message"].startswith("Integration successful"):
        return None
    rises = states[1:].reshape(len(h), 6, -1) - states[:-1:6, None]
    powers = np.linalg.inv(nodes[1:, None] ** np.arange(6, 0, -1)) @ rises
    powers /= (h ** np.arange(6, 0, -1))[:, :, None]
    pieces = interpolate.PPoly(np.concatenate((powers.swapaxes(0, 1), states[None, :-1:6])), ends)
    how = integrate.LSODA, solve.rtol, solve.atol
    return Path(solve, lambda t: pieces(t).T, ends[1:], states[6::6], *how)


def problem_of(solve):
    return solve.problem


def margin_of(solve):
    return solve.margin


def end_of(solve):
    return solve.end


def event_problem(solve, t, level, speed):
    """The error, unless an event's function passes smoothly through zero at this time."""
    if (
        solve.problem
        or abs(level) < 1e-6 * abs(speed) * (abs(t) + abs(solve.end - solve.start)) < np.inf
    ):
        return solve.problem
    return (
        f"{solve.where}\n"
        f"The function of the event at {t:.6g} jumps across zero, or only touches it.\n"
        "Let it return a smooth value that changes sign there."
    )


def is_explicit(method):
    return issubclass(method, (integrate.RK23, integrate.RK45, integrate.DOP853))


def take_steps(solver, limit=1_000_000):
    """Yield the solver after each step."""
    for _ in range(limit):
        message = solver.step()
        if solver.status == "failed" or not np.all(np.isfinite(solver.y)):
            raise ArithmeticError(message or f"They are not finite at {solver.t:g}.")
        if solver.t != solver.t_old:
            yield solver
        if solver.status == "finished":
            return
    raise ArithmeticError(f"{limit} steps reach only {solver.t:g}.")


def solve_again(solve, rate, rtol, atol, stops=(), limit=1_000_000, **changes):
    """The path for other tolerances, by a method that suits tight ones."""
    method, options = solve.method, solve.options | changes
    if is_explicit(method):
        method = integrate.DOP853
    elif method in (integrate.BDF, integrate.Radau) and len(solve.y0) > 40:
        method = integrate.BDF
    elif method in (integrate.BDF, integrate.Radau):
        method, options = integrate.LSODA, {"max_step": options.get("max_step", np.inf)}
    t, y, steps, rtol = solve.start, solve.y0, [], max(rtol, SMALLEST_RTOL)
    inside = {float(x) for x in (*solve.stops, *stops) if (x - t) * (solve.end - x) > 0}
    for stop in [*sorted(inside, reverse=solve.direction < 0), solve.end]:
        bound = stop if stop == solve.end else np.nextafter(stop, t)
        if abs(bound - t) > 8 * np.spacing(abs(bound)):
            solver = method(rate, t, y, bound, rtol=rtol, atol=atol, **options)
            steps += [(s.t, np.copy(s.y), s.dense_output()) for s in take_steps(solver, limit)]
            y = solver.y
        t = np.nextafter(stop, solve.end)
    return path_of(solve, steps, method, rtol, atol)


def joined_solve(ode, start, tangents):
    """A solve of the states together with their tangents, for a derivative of higher order.

    Each state is followed by its own tangents. They begin as `start`, and reach `tangents`.
    """
    solve, width = ode.solve, 1 + start.shape[1]
    joined = copy.copy(solve)
    joined.y0, joined.path = np.column_stack((solve.y0, start)).ravel(), None
    joined.problem = ode.higher_order_problem()
    if solve.path is None:
        return joined
    size, accuracy = solve.path.size[:, None], solve.path.accuracy[:, None]
    peak = np.maximum(np.max(np.abs(tangents), axis=2, initial=0.0), np.abs(start))
    reach = np.max(peak / size, axis=0)
    wanted = np.maximum(peak, 1e-3 * size * np.where(reach > 0, reach, 1.0))
    joined.atol = np.column_stack((solve.atol, 1e-2 * accuracy * wanted)).ravel()
    joined.stops = [*solve.stops, *solve.path.sharp_turns()]
    joined.options = options = {k: v for k, v in solve.options.items() if k != "jac"}
    if options.get("lband") is not None or options.get("uband") is not None:
        for band in ("lband", "uband"):
            options[band] = min((options.get(band) or 0) + 1, len(solve.y0)) * width - 1
    if options.get("jac_sparsity") is not None:
        pattern = sparse.csc_matrix(options["jac_sparsity"]) != 0
        options["jac_sparsity"] = sparse.kron(pattern, np.ones((width, width)), "csc")
    return joined
