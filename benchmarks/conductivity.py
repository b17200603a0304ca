"""Time and peak memory of the gradient of a 2-D conductivity inversion, beside those of its model.

python -m benchmarks.conductivity [--side 500]

SuperLU allocates outside Python, so memory is the growth of a fresh process's resident set.
"""

import argparse
import multiprocessing
import resource
import sys
import time

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

import s2s


def misfit(log_conductivity, observed):
    """Heat flow by finite volumes, in a square that is heated evenly and has cold edges."""
    side = len(log_conductivity)
    k = np.pad(np.exp(log_conductivity), 1, mode="edge")
    down = (2 / (1 / k[:-1, 1:-1] + 1 / k[1:, 1:-1])).ravel()
    across = (2 / (1 / k[1:-1, :-1] + 1 / k[1:-1, 1:])).ravel()
    step = sparse.diags_array([1.0, -1.0], offsets=[0, -1], shape=(side + 1, side)) * (side + 1)
    same = sparse.eye_array(side)
    G = sparse.vstack([sparse.kron(step, same), sparse.kron(same, step)], format="csr")
    A = G.T @ sparse.diags_array(np.concatenate([down, across])) @ G
    temperature = spsolve(A.tocsc(), np.ones(side * side))
    return np.mean((temperature - observed) ** 2)


def arguments(side):
    return np.random.default_rng(0).normal(0, 0.3, (side, side)), np.full(side * side, 0.04)


def peak_megabytes():
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def measure(differentiated, side):
    """Processor seconds and megabytes of one call, after a small one that compiles it."""
    function = s2s.value_and_grad(misfit) if differentiated else misfit
    function(*arguments(4))
    args = arguments(side)
    memory, start = peak_megabytes(), time.process_time()
    function(*args)
    return time.process_time() - start, peak_megabytes() - memory


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=500)
    side, rows = parser.parse_args().side, []
    for differentiated, name in ((False, "model"), (True, "value and gradient")):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            rows.append(pool.apply(measure, (differentiated, side)))
        print(f"{name:18} {rows[-1][0]:6.2f} s {rows[-1][1]:7.0f} MB")
    seconds, memory = np.divide(rows[1], rows[0])
    print(f"{side * side:,} unknowns: {seconds:.2f}x the time, {memory:.2f}x the memory")


if __name__ == "__main__":
    main()
