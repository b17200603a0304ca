"""Peak memory and time of a long simulation's gradient, with and without checkpointing.

python benchmarks/derivatives_checkpoint.py [--steps 10000] [--size 10000] [--backend numpy]
"""

import argparse
import time
import tracemalloc

import numpy as np

import s2s


def reaction_diffusion(u, growth, steps):
    for _ in range(steps):
        spread = np.roll(u, 1) - 2 * u + np.roll(u, -1)
        u = u + 0.2 * spread + 1e-4 * growth * u * (1 - u)
    return np.mean(u**2)


def seconds(derivative, *args):
    start = time.process_time()
    derivative(*args)
    return time.process_time() - start


def peak_megabytes(derivative, *args):
    tracemalloc.start()
    derivative(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--backend", default="numpy")
    options = parser.parse_args()
    u = np.random.default_rng(0).uniform(0.1, 0.9, options.size)
    rows = []
    for checkpoint in (False, True):
        derivative = s2s.grad(reaction_diffusion, (0, 1), options.backend, checkpoint=checkpoint)
        derivative(u, 1.5, 2)
        args = u, 1.5, options.steps
        duration = min(seconds(derivative, *args) for _ in range(3))
        rows.append((peak_megabytes(derivative, *args), duration))
        print(f"checkpoint={checkpoint!s:5}  {rows[-1][0]:8.1f} MB  {duration:6.2f} s")
    (memory, duration), (lean_memory, lean_duration) = rows
    print(f"{memory / lean_memory:.0f}x less memory, in {lean_duration / duration:.2f}x the time")


if __name__ == "__main__":
    main()
