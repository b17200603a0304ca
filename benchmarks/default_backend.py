"""Seconds for a whole script under the default back end, and under each of the fixed ones.

Each run is a fresh process with an empty cache. The default must take at most twice as long as the
better fixed back end, plus half a second, and must give the same bits when it runs again with the
cache that it filled. The exit status is 1 if it does not.
"""

import argparse
import hashlib
import math
import os
import subprocess
import sys
import tempfile
import time

import numpy as np

import s2s
from benchmarks import models, report


def pendulum(angle, steps):
    speed = 0.0
    for _ in range(steps):
        speed -= 1e-4 * math.sin(angle)
        angle += 1e-4 * speed
    return angle


def cooling(rate):
    """Its loop has about 7 / rate trips, which cannot be known before it runs."""
    heat, given_off = 1.0, 0.0
    while heat > 1e-3:
        heat -= rate * heat
        given_off += heat * heat
    return given_off


# For each job: the model, its arguments, and how many times its gradient is taken.
JOBS = {
    "one-tiny": (models.lecture, (3.0, 5.0), 1),
    "one-long": (pendulum, (1.0, 10**7), 1),
    "one-long-while": (cooling, (7e-7,), 1),
    "many-medium": (pendulum, (1.0, 2000), 5000),
    "many-tiny": (models.lecture, (3.0, 5.0), 10**6),
    "many-tiny-arrays": (models.rosenbrock, (np.linspace(0, 1, 10),), 10**6),
}


def work(job, backend):
    """Do a job in this process, and print a digest of all the gradients."""
    model, args, calls = JOBS[job]
    gradient = s2s.grad(model) if backend == "default" else s2s.grad(model, backend=backend)
    gradients = np.array([gradient(*args) for _ in range(calls)])
    print(hashlib.sha256(gradients.tobytes()).hexdigest())


def run(job, backend, cache, clock):
    """The seconds that a job takes in a new process, and its digest."""
    script = f"from benchmarks.default_backend import work; work({job!r}, {backend!r})"
    environment, start = os.environ | {"S2S_CACHE_DIR": cache}, clock()
    digest = subprocess.check_output([sys.executable, "-c", script], env=environment)
    return clock() - start, digest


def processor_time():
    return os.times().children_user + os.times().children_system


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    options = parser.parse_args()
    clock = processor_time if options.cpu else time.perf_counter
    # An installed package has its bytecode compiled, so a checkout must be allowed the same.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    table, faults = report.Table(["default", "numpy", "numba", "limit", "default, cached"]), []
    for job in options.jobs:
        with tempfile.TemporaryDirectory() as cache:
            (cold, first), (warm, second) = (run(job, "default", cache, clock) for _ in range(2))
        fixed = []
        for backend in ("numpy", "numba"):
            with tempfile.TemporaryDirectory() as cache:
                fixed.append(run(job, backend, cache, clock)[0])
        limit = 2 * min(fixed) + 0.5
        table.add(job, [cold, *fixed, limit, warm])
        if cold > limit:
            faults.append(f"{job}: the default is over the limit")
        if first != second:
            faults.append(f"{job}: the second run gave other bits")
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
