"""Solves an ODE together with its sensitivities, each under an error control of its own.

With n states and m differentiated numbers, the joined state is an (n, 1 + m) matrix, flattened.
Its first column is the state y, and the others are the sensitivities S = ∂y/∂z.
"""

from typing import NamedTuple

import numpy as np
from scipy import integrate, sparse

from s2s.helpers.solvers import asked_accuracy
from s2s.helpers.solvers_jumps import moving_jump

SMALLEST_RTOL = 2.3e-14  # SciPy's solvers take no less


class OdeSettings(NamedTuple):
    """How the model solved its ODE."""

    where: str  # the start of an error, which points at the call
    problem: object  # the error, if the solve failed
    method: type
    rtol: float
    atol: object
    span: tuple
    stops: tuple  # times that no step may cross
    evaluations: int  # of the rate
    options: dict  # for the method


def ivp_settings(where, success, message, evaluations, t_span, method, args, **options):
    rtol, atol = np.min(options.pop("rtol", 1e-3)), options.pop("atol", 1e-6)
    if callable(jac := options.get("jac")):
        options["jac"] = lambda t, y: jac(t, y, *args)
    for name in ("dense_output", "vectorized", "min_step"):  # the last can only make a solve fail
        options.pop(name, None)
    method = getattr(integrate, method) if isinstance(method, str) else method
    problem = None if success else f"{where}\nThe solve failed. {message}"
    return OdeSettings(where, problem, method, rtol, atol, tuple(t_span), (), evaluations, options)


def odeint_settings(where, info, times, **given):
    """The same solve for `LSODA`, which is odeint's method, and can be run a step at a time."""
    given = {name: value for name, value in given.items() if value is not None}
    options = {
        "first_step": abs(given.get("h0", 0)) or None,
        "max_step": given.get("hmax") or np.inf,
    }
    if max(bands := (given.get("ml", -1), given.get("mu", -1))) >= 0:
        options |= {"lband": max(bands[0], 0), "uband": max(bands[1], 0)}
    solved = info["message"].startswith(("Integration successful", "Nothing was done"))
    return OdeSettings(
        where,
        None if solved else f"{where}\nThe solve failed. {info['message']}",
        integrate.LSODA,
        np.min(given.get("rtol", 1.49012e-8)),
        given.get("atol", 1.49012e-8),
        (times[0], times[-1]),
        tuple(np.ravel(given.get("tcrit", ()))),
        int(np.max(info["nfe"], initial=0)) if solved else 0,
        options,
    )


def problem_of(settings):
    return settings.problem


def joined_options(options, t0, y0, width):
    """The method's options for the joined state, which has `width` numbers for each state.

    The model's `jac` leaves out how S' depends on y, without which Newton's method stalls. So the
    Jacobian is estimated by differences, and only its bands or its sparsity are passed on.
    """
    joined = dict(options)
    jac = joined.pop("jac", None)
    if options.get("lband") is not None or options.get("uband") is not None:
        for band in ("lband", "uband"):
            joined[band] = min((options.get(band) or 0) + 1, len(y0)) * width - 1
        return joined
    # Away from the initial state, which often holds zeros, no entry vanishes by accident.
    jac = jac(t0, y0 + np.linspace(1e-6, 2e-6, len(y0))) if callable(jac) else jac
    pattern = jac if sparse.issparse(jac) else options.get("jac_sparsity")
    if pattern is not None:
        block = np.eye(width)
        block[:, 0] = 1
        joined["jac_sparsity"] = sparse.kron(sparse.csc_matrix(pattern) != 0, block, "csc")
    return joined


def take_steps(equations, state, end, settings):
    """Yield the solver after each step. It starts afresh just beyond each stop."""
    start, options = float(settings.span[0]), dict(settings.options)
    stops = [float(t) for t in settings.stops if (t - start) * (end - t) > 0]
    for stop in [*sorted(stops, reverse=end < start), end]:
        bound = stop if stop == end else np.nextafter(stop, start)
        if abs(bound - start) > 8 * np.spacing(abs(bound)):
            if options.get("first_step"):
                options["first_step"] = min(options["first_step"], abs(bound - start))
            if not np.all(np.isfinite(equations(start, state))):
                raise ArithmeticError(f"The derivative of the rate is not finite at {start:g}.")
            tolerances = {"rtol": settings.rtol, "atol": settings.atol}
            solver = settings.method(equations, start, state, bound, **tolerances, **options)
            while solver.status == "running":
                message = solver.step()
                if solver.status == "failed" or not np.all(np.isfinite(solver.y)):
                    raise ArithmeticError(message or f"They are not finite at {solver.t:g}.")
                yield solver
            state = solver.y
        start = np.nextafter(stop, end)


class OdeRun:
    """One solve of the joined equations, in at most `limit` steps."""

    def __init__(self, equations, initial, times, settings, limit):
        self.states = np.repeat(initial.reshape(-1, 1), len(times), axis=1)
        self.peak = np.abs(initial)  # the largest size of each entry
        self.path = [np.append(settings.span[0], initial[:, 0])]  # (t, *y) after each step
        self.evaluations, self.failure = 0, None

        def counted(t, state):
            self.evaluations += 1
            return equations(t, state)

        try:
            with np.errstate(all="ignore"):
                self.solve(counted, initial, times, settings, limit)
        except (ArithmeticError, LookupError, ValueError) as error:
            self.failure = str(error) or repr(error)

    def solve(self, equations, initial, times, settings, limit):
        distances = np.abs(times - settings.span[0])
        order, state = np.argsort(distances), initial.ravel()
        distances, done = distances[order], np.count_nonzero(distances == 0)
        for solver in take_steps(equations, state, float(times[order[-1]]), settings):
            reached = np.searchsorted(distances, abs(solver.t - settings.span[0]), "right")
            if reached > done:
                self.states[:, order[done:reached]] = solver.dense_output()(
                    times[order[done:reached]]
                )
            state, done = solver.y, max(done, reached)
            self.peak = np.maximum(self.peak, np.abs(state).reshape(initial.shape))
            self.path.append(np.append(solver.t, state[:: initial.shape[1]]))
            if len(self.path) > limit:
                raise ArithmeticError(f"{limit} steps reach only {solver.t:g}.")
        self.states[:, order[done:]] = state[:, None]
        self.last = self.states[:, order[-1]].reshape(initial.shape)


class ErrorControl:
    """Chooses absolute tolerances for S, so that it is as accurate, for its size, as y."""

    def __init__(self, settings, y0, states, z):
        self.rtol = max(settings.rtol, SMALLEST_RTOL)
        self.atol = np.broadcast_to(np.ravel(settings.atol), y0.shape)[:, None].astype(float)
        size = np.max(np.abs(np.column_stack((y0, states))), axis=1, keepdims=True)
        self.accuracy = asked_accuracy(self.rtol, self.atol, size)
        size = np.maximum(size, self.atol / self.accuracy)
        self.size = np.where(size > 0, size, 1.0)  # of each state
        self.guess = self.size / np.maximum(np.abs(z), 1.0)  # at the size of each sensitivity

    def first(self):
        return np.maximum(1e-3 * self.accuracy, 1e-14) * self.guess

    def reach(self, run):
        """How large each sensitivity would be, if its parameter moved all states alike."""
        return self.size * np.max(run.peak[:, 1:] / self.size, axis=0)

    def enough(self, run):
        """The tolerances that suit the largest value of each sensitivity in this run."""
        peak = run.peak[:, 1:]
        return np.where(peak > 0, self.accuracy * np.maximum(peak, 1e-6 * self.reach(run)), np.inf)

    def wanted(self, run):
        """The tolerances that suit its last value too, which is far smaller near a steady state."""
        y, last, peak = np.abs(run.last[:, :1]), np.abs(run.last[:, 1:]), run.peak[:, 1:]
        wanted = np.minimum(asked_accuracy(self.rtol, self.atol, y) * last, self.accuracy * peak)
        # Rounding sets a limit, which falls with the state if the model follows that down.
        decay = np.clip((y + self.atol / self.accuracy) / self.size, 1e-100, 1.0)
        least = np.maximum(1e-9 * self.accuracy, 1e-15) * self.reach(run) * decay
        return np.where(peak > 0, np.maximum(wanted, least), np.inf)

    def is_noise(self, run):
        return run.peak[:, 1:] <= 1e-13 * self.guess


def controlled_run(equations, initial, times, states, z, settings):
    """Solve, and again with tighter tolerances until they suit the sizes that S turns out to have.

    It gives the run and its settings.
    """
    control, width = ErrorControl(settings, initial[:, 0], states, z), initial.shape[1]
    options = joined_options(settings.options, settings.span[0], initial[:, 0], width)
    # Most methods average the error over all entries, so that exact ones would hide the others.
    dilution = 1.0 if settings.method is integrate.LSODA else width**0.5
    rtol, fine = max(control.rtol / dilution, SMALLEST_RTOL), np.ptp(settings.span) / 1000
    atol, fallback = control.first(), None
    for attempt in range(12):
        joined = np.hstack((control.atol, np.maximum(atol, 1e-290))).ravel() / dilution
        tried = settings._replace(rtol=rtol, atol=joined, options=options)
        limit = (
            10 * len(fallback[0].path) + 2000 if fallback else 10 * settings.evaluations + 20_000
        )
        run = OdeRun(equations, initial, times, tried, limit)
        if run.failure and attempt == 0:
            atol = 1e6 * atol  # the guess may have been far too small
            continue
        if run.failure:
            return fallback or (run, tried)
        # With fewer steps than the model took, and another answer, it has stepped over something.
        apart = np.abs(run.states[::width] - states) / control.size
        missed = np.any(apart > np.minimum(100 * control.accuracy, 0.1))
        coarse = run.evaluations < settings.evaluations and options.get("max_step", np.inf) > fine
        if missed and coarse:
            options = options | {"max_step": fine}
            continue
        wanted = control.wanted(run)
        if np.all(atol <= 10 * wanted):
            return run, tried
        if np.all((atol <= 10 * control.enough(run)) | control.is_noise(run)):
            fallback = run, tried
        atol = np.minimum(atol, wanted / 100)
    run.failure = "Their size does not settle as the tolerance shrinks."
    return fallback or (run, tried)


def solve_sensitivities(equations, watch, t0, initial, times, states, p, z, settings):
    """The joined state at each time, and the settings of its solve, with the problem if it failed.

    `states` is the model's own solution. The parameters p are the first part of z.
    """
    unsolved, (low, high) = np.zeros((initial.size, len(times))), sorted((t0, settings.span[1]))
    if settings.problem or not unsolved.size:
        return unsolved, settings
    if np.any(np.abs(times - np.clip(times, low, high)) > 1e-9 * (high - low)):
        problem = "The solution is read outside the span of the solve."
    else:
        run, settings = controlled_run(equations, initial, times, states, z, settings)
        failure = run.failure and f"The sensitivity equations could not be solved. {run.failure}"
        problem = moving_jump(watch, p, run.path) or failure
    if problem:
        return unsolved, settings._replace(problem=f"{settings.where}\n{problem}")
    return run.states, settings._replace(evaluations=run.evaluations)
