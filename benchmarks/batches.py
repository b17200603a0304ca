"""Time per call of `vmap(grad(f))` beside JAX's, and of a gradient that `njit` code calls."""

import timeit

import jax
import jax.numpy as jnp
import numba
import numpy as np

import s2s

normal = np.random.default_rng(0).standard_normal


def network(W1, b1, W2, x, y, np=np):
    return np.sum((W2 @ np.tanh(W1 @ x + b1) - y) ** 2)


def logistic_map(rate, x):
    for _ in range(100):
        x = rate * x * (1 - x)
    return x


def logistic_map_in_jax(rate, x):
    return jax.lax.fori_loop(0, 100, lambda _, x: rate * x * (1 - x), x)


def best(call):
    """The least time of a call, once the default back end has settled."""
    timeit.timeit(call, number=300)
    return min(timeit.repeat(call, number=10, repeat=20)) / 10


def compare(name, ours, theirs, wrt, axes, args):
    ours = s2s.vmap(s2s.grad(ours, wrt), axes)
    theirs, placed = jax.jit(jax.vmap(jax.grad(theirs, wrt), axes)), list(map(jnp.asarray, args))
    times = best(lambda: ours(*args)), best(lambda: jax.block_until_ready(theirs(*placed)))
    assert all(map(np.allclose, ours(*args), theirs(*placed)))
    print(f"{name}: s2s {1e3 * times[0]:.3f} ms, JAX {1e3 * times[1]:.3f} ms", end=", ")
    print(f"{times[1] / times[0]:.1f}x")


def descent_in_machine_code():
    gradient, args = s2s.grad(network), (normal(4), normal((2, 4)), normal(3), normal(2))

    def descend(W1, b1, W2, x, y):
        for _ in range(100):
            W1 = W1 - 0.01 * gradient(W1, b1, W2, x, y)
        return W1

    W1, jitted = normal((4, 3)), numba.njit(descend)
    ratio = best(lambda: descend(W1, *args)) / best(lambda: jitted(W1, *args))
    print(f"a descent under njit: {ratio:.0f}x the same loop in Python")


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    weights = normal((32, 16)), normal(32), normal((4, 32))
    examples = normal((1000, 16)), normal((1000, 4))
    axes = None, None, None, 0, 0
    compare("network", network, lambda *a: network(*a, jnp), (0, 1, 2), axes, weights + examples)
    points = np.linspace(2.5, 2.9, 10_000), np.linspace(0.1, 0.9, 10_000)
    compare("scalar loop", logistic_map, logistic_map_in_jax, (0, 1), 0, points)
    descent_in_machine_code()
