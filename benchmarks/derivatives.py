"""Time per call of jvp, jacobian, hessian and hvp, in float64, beside jax.jit of the same.

A time counts only if the contenders agree. The ratios divide each time by the first contender's.
`sparse` instead times a tridiagonal Jacobian of 100,000 unknowns against its own residual.
"""

import argparse
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import s2s
from benchmarks import report
from benchmarks.contenders import with_libraries
from benchmarks.speed import best_times


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def ringing(p, t):
    return p[0] * np.exp(-p[1] * t) * np.cos(p[2] * t + p[3])


def moments(x):
    return np.array([np.sum(x), np.sum(x * x), np.sum(x * np.tanh(x))])


def bratu(u):
    return u[2:] - 2 * u[1:-1] + u[:-2] + 0.1 * np.exp(u[1:-1])


class Case(NamedTuple):
    kind: str
    model: Any
    args: tuple


def cases():
    spaced = partial(np.linspace, 0.1, 1.5)
    return {
        "jvp-small": Case("jvp", bratu, (spaced(100),)),
        "jvp-large": Case("jvp", bratu, (spaced(1_000_000),)),
        "tall-small": Case("jacobian", ringing, (spaced(4), spaced(100))),
        "tall-large": Case("jacobian", ringing, (spaced(4), spaced(200_000))),
        "wide-small": Case("jacobian", moments, (spaced(100),)),
        "wide-large": Case("jacobian", moments, (spaced(200_000),)),
        "hessian-small": Case("hessian", rosenbrock, (spaced(10),)),
        "hessian-large": Case("hessian", rosenbrock, (spaced(1_000),)),
        "hvp-small": Case("hvp", rosenbrock, (spaced(100),)),
        "hvp-large": Case("hvp", rosenbrock, (spaced(1_000_000),)),
    }


def direction(case):
    return np.cos(np.arange(len(case.args[0])))


def ours(case, backend):
    options = {"tangents": direction(case)} if case.kind in ("jvp", "hvp") else {}
    return partial(getattr(s2s, case.kind)(case.model, 0, backend), *case.args, **options)


def jax_jit(case):
    """JAX's better mode for the shape, on arrays that are already on its device."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    port = with_libraries(case.model, jnp)
    tall = np.size(case.model(*case.args)) >= np.size(case.args[0])
    derivative = {
        "jvp": lambda x, v: jax.jvp(port, (x,), (v,)),
        "hvp": lambda x, v: jax.jvp(jax.grad(port), (x,), (v,))[1],
        "jacobian": (jax.jacfwd if tall else jax.jacrev)(port),
        "hessian": jax.hessian(port),
    }[case.kind]
    args = [*case.args, direction(case)] if case.kind in ("jvp", "hvp") else case.args
    call = partial(jax.jit(derivative), *map(jnp.asarray, args))

    def finished():
        result = call()
        (result[0] if case.kind == "jvp" else result).block_until_ready()
        return result

    return finished


CONTENDERS = {
    "numba": partial(ours, backend="numba"),
    "numpy": partial(ours, backend="numpy"),
    "jax": jax_jit,
}


def measure(case, contenders):
    calls = {who: CONTENDERS[who](case) for who in contenders}
    first, *others = (np.asarray(call()) for call in calls.values())
    for result in others:
        np.testing.assert_allclose(result, first, rtol=0, atol=1e-10 * np.abs(first).max())
    return list(best_times(calls).values())


def time_sparse(backends):
    u = np.linspace(0, 1, 100_002)
    jacobians = {name: s2s.jacobian(bratu, backend=name, sparse=True) for name in backends}
    calls = {name: partial(call, u) for name, call in {"residual": bratu, **jacobians}.items()}
    seconds = best_times(calls)
    table = report.Table(["µs", "/residual"])
    for name, taken in seconds.items():
        table.add(name, [taken * 1e6, taken / seconds["residual"]])


def main():
    every = cases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(every), help="cases, or `sparse`")
    parser.add_argument("--run", nargs="+", default=["numba", "numpy", "jax"], choices=CONTENDERS)
    options = parser.parse_args()
    if options.names == ["sparse"]:
        return time_sparse([who for who in options.run if who != "jax"])
    first, *others = options.run
    table = report.Table([f"{who} µs" for who in options.run] + [f"{o}/{first}" for o in others])
    for name in options.names:
        seconds = measure(every[name], options.run)
        table.add(name, [t * 1e6 for t in seconds] + [t / seconds[0] for t in seconds[1:]])
    table.add_means(skipped=len(options.run))


if __name__ == "__main__":
    main()
