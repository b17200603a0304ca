"""A model over two files."""

from forces import acceleration, energy


def chain(k, c, x, v, dt, steps):
    for _ in range(steps):
        first = acceleration(x, v, k, c)
        x = x + dt * v
        second = acceleration(x, v, k, c)
        v = v + 0.5 * dt * (first + second)
    return energy(x, v) / steps
