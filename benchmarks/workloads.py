"""Inputs for each model. `scale` multiplies the arithmetic that one call does."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks import applications, models


class Workload(NamedTuple):
    model: Callable[..., Any]
    wrt: tuple[int, ...]
    args: tuple[Any, ...]


def workload(model, differentiated, *others):
    return Workload(model, tuple(range(len(differentiated))), (*differentiated, *others))


class Inputs:
    def __init__(self, scale):
        self.scale = scale
        self.rng = np.random.default_rng(0)

    def normal(self, *shape):
        return self.rng.standard_normal(shape)

    def side(self, length, power):
        """A length, for work that grows as this power of it."""
        return round(length * self.scale ** (1 / power))

    def lecture(self):
        return workload(models.lecture, [3.0, 5.0])

    def rosenbrock(self, size):
        return workload(models.rosenbrock, [self.normal(size * self.scale)])

    def logistic(self, rows, columns):
        rows *= self.scale
        data = self.normal(rows, columns), np.sign(self.normal(rows))
        return workload(models.logistic, [0.1 * self.normal(columns)], *data)

    def mlp(self, batch, inputs, hidden, classes):
        batch *= self.scale
        first = self.normal(inputs, hidden) / inputs**0.5, 0.1 * self.normal(hidden)
        second = self.normal(hidden, classes) / hidden**0.5, 0.1 * self.normal(classes)
        onehot = np.eye(classes)[self.rng.integers(classes, size=batch)]
        return workload(models.mlp, [*first, *second], self.normal(batch, inputs), onehot)

    def mixture(self):
        parameters = self.normal(10, 8), 0.1 * self.normal(10, 8), self.normal(10)
        return workload(models.mixture, parameters, self.normal(5_000 * self.scale, 8))

    def gaussian_process(self):
        size = self.side(300, 3)
        data = np.linspace(0, 30, size), self.normal(size)
        return workload(models.gaussian_process, [np.array([0.1, 0.2, -2.0])], *data)

    def predator_prey(self):
        observed = 2 + self.normal(10_000 * self.scale)
        return workload(models.predator_prey, [np.array([1.1, 0.4, 0.1, 0.4])], observed)

    def lennard_jones(self):
        grid = np.indices((self.side(6, 2), 6, 6)).reshape(3, -1).T
        return workload(models.lennard_jones, [1.15 * grid + 0.03 * self.normal(*grid.shape)])

    def heat(self):
        shape = (self.side(128, 2),) * 2
        return workload(models.heat, [self.normal(*shape)], self.normal(*shape), 100)

    def gauss_seidel(self):
        return workload(models.gauss_seidel, [self.normal(*(self.side(40, 2),) * 2)], 10)

    def kalman(self):
        parameters = 0.8 * np.eye(4) + 0.05 * self.normal(4, 4), 0.1 * np.eye(4), self.normal(4)
        return workload(models.kalman, parameters, self.normal(500 * self.scale))

    def asian_option(self):
        noise = self.normal(50, 10_000 * self.scale)
        return workload(applications.asian_option, [np.array([100.0, 0.03, 0.2])], noise)

    def garch(self):
        returns = self.normal(5_000 * self.scale)
        return workload(applications.garch, [np.array([0.02, 0.1, 0.1, 0.8])], returns)

    def hidden_markov(self):
        tables = [self.rng.dirichlet(np.ones(columns), 8) for columns in (8, 20)]
        symbols = self.rng.integers(20, size=2_000 * self.scale)
        return workload(applications.hidden_markov, tables, symbols)

    def recommender(self):
        users, items, ratings = (self.scale * n for n in (2_000, 500, 50_000))
        pairs = self.rng.integers(users, size=ratings), self.rng.integers(items, size=ratings)
        factors = self.normal(users, 16), self.normal(items, 16)
        return workload(applications.recommender, factors, *pairs, self.normal(ratings))

    def n_body(self):
        bodies = self.side(64, 2)
        x, masses = self.normal(bodies, 3), self.rng.uniform(0.5, 1.5, bodies) / bodies
        return workload(applications.n_body, [self.normal(bodies, 3)], x, masses, 20)

    def springs(self):
        nodes = 10_000 * self.scale
        first = np.repeat(np.arange(nodes), 4)
        second = (first + self.rng.integers(1, 200, len(first))) % nodes
        rest = self.rng.uniform(1, 2, len(first))
        return workload(applications.springs, [self.normal(nodes, 3)], first, second, rest)

    def recurrent(self):
        steps = 200 * self.scale
        weights = 0.1 * self.normal(32, 32), 0.3 * self.normal(32, 8), self.normal(32)
        return workload(applications.recurrent, weights, self.normal(steps, 8), self.normal(steps))

    def attention(self):
        weights = [self.normal(64, 32) / 8 for _ in range(3)]
        return workload(applications.attention, weights, self.normal(self.side(256, 2), 64))

    def denoise(self):
        shape = (self.side(512, 2),) * 2
        return workload(applications.denoise, [self.normal(*shape)], self.normal(*shape))

    def burgers(self):
        u = np.sin(np.linspace(0, 2 * np.pi, 1_000 * self.scale, endpoint=False))
        return workload(applications.burgers, [u], self.normal(len(u)), 200)

    def time_warp(self):
        length = self.side(100, 2)
        return workload(applications.time_warp, [self.normal(length), self.normal(length)])

    def survival(self):
        patients = 5_000 * self.scale
        data = self.normal(patients, 12), self.rng.integers(2, size=patients).astype(float)
        return workload(applications.survival, [0.1 * self.normal(12)], *data)

    def resonances(self):
        t = np.linspace(0, 10, 4_000 * self.scale)
        peaks = self.normal(6), self.rng.uniform(1, 30, 6), self.rng.uniform(0.1, 1, 6)
        return workload(applications.resonances, peaks, t, self.normal(len(t)))


CORE = {
    "lecture": Inputs.lecture,
    "rosenbrock-100": lambda inputs: inputs.rosenbrock(100),
    "rosenbrock-1M": lambda inputs: inputs.rosenbrock(1_000_000),
    "logistic-200x10": lambda inputs: inputs.logistic(200, 10),
    "logistic-50000x100": lambda inputs: inputs.logistic(50_000, 100),
    "mlp-small": lambda inputs: inputs.mlp(32, 8, 16, 3),
    "mlp-large": lambda inputs: inputs.mlp(256, 784, 256, 10),
    "mixture": Inputs.mixture,
    "gaussian-process": Inputs.gaussian_process,
    "predator-prey": Inputs.predator_prey,
    "lennard-jones": Inputs.lennard_jones,
    "heat": Inputs.heat,
    "gauss-seidel": Inputs.gauss_seidel,
    "kalman": Inputs.kalman,
}
APPLICATIONS = {
    "asian-option": Inputs.asian_option,
    "garch": Inputs.garch,
    "hidden-markov": Inputs.hidden_markov,
    "recommender": Inputs.recommender,
    "n-body": Inputs.n_body,
    "springs": Inputs.springs,
    "recurrent": Inputs.recurrent,
    "attention": Inputs.attention,
    "denoise": Inputs.denoise,
    "burgers": Inputs.burgers,
    "time-warp": Inputs.time_warp,
    "survival": Inputs.survival,
    "resonances": Inputs.resonances,
}
WORKLOADS = CORE | APPLICATIONS
GROUPS = {"core": list(CORE), "applications": list(APPLICATIONS), "all": list(WORKLOADS)}


def load(name, scale=1):
    return WORKLOADS[name](Inputs(scale))


def expand(names):
    """The workloads that a command line asks for, by name or by group."""
    found = [member for name in names for member in GROUPS.get(name, [name])]
    for name in found:
        if name not in WORKLOADS:
            raise SystemExit(f"no workload {name!r}; choose from {', '.join(GROUPS | WORKLOADS)}")
    return found
