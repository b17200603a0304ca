"""Peak memory of a value and gradient, and how it and the time grow with ten times the arithmetic.

Each figure comes from a process of its own. "call" is the most that a call adds to the resident
memory, once it is compiled; "process" is everything, libraries and inputs included. Linux only.
"""

import ctypes
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks import report, speed, workloads
from benchmarks.contenders import CONTENDERS

LARGE = ["rosenbrock-1M", "logistic-50000x100", "mlp-large", "mixture", "gaussian-process", "heat"]
# Smaller amounts are lost among the interpreter's own.
LEAST_MEGABYTES = 0.5
M_MMAP_THRESHOLD = -3  # from <malloc.h>


class Peak(NamedTuple):
    call: float
    process: float


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def peak(name, who, scale):
    # Hand every large block back to the system, or the next call would reuse it unseen.
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**16)
    call = CONTENDERS[who](workloads.load(name, scale))
    call()
    time.sleep(speed.SETTLE_SECONDS)  # JAX frees on another thread
    process = megabytes("VmHWM")
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = megabytes("VmRSS")
    call()
    return Peak(megabytes("VmHWM") - before, max(process, megabytes("VmHWM")))


def seconds(name, who, scale):
    return speed.best_times({who: CONTENDERS[who](workloads.load(name, scale))})[who]


def in_new_process(measure, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def peaks(name, who):
    return in_new_process(peak, name, who, 1)


def growth(name, who):
    short, long = (in_new_process(seconds, name, who, scale) for scale in (1, 10))
    small, large = (in_new_process(peak, name, who, scale).call for scale in (1, 10))
    return [long / short, large / small if small > LEAST_MEGABYTES else None]


def main():
    parser = report.parser(__doc__, LARGE, ["numba", "numpy", "jax"])
    parser.add_argument("--growth", action="store_true", help="compare with ten times the size")
    options = parser.parse_args()
    measure = growth if options.growth else peaks
    columns = ("time x", "memory x") if options.growth else ("call MB", "process MB")
    table = report.Table([f"{who} {column}" for who in options.run for column in columns])
    for name in workloads.expand(options.names):
        table.add(name, [figure for who in options.run for figure in measure(name, who)])


if __name__ == "__main__":
    main()
