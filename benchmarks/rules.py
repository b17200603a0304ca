"""Times each function's gradient against its own forward call, on small and large input.

    python -m benchmarks.rules [PATTERN] [--over RATIO] [--size ELEMENTS]

The calls are the rows of tests/rules/samples, and the large input is the same row with longer
axes. The gradient is that of a weighted sum of the result. It includes the forward call, so a
ratio of 2 means that the reverse sweep costs as much as the function.
"""

import argparse
import re
import statistics
import sys
import time
import timeit
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import s2s

TESTS = Path(__file__).parents[1] / "tests"
sys.path[:0] = [str(TESTS), str(TESTS / "rules")]

from sampling import tables  # noqa: E402
from support import leaves  # noqa: E402
from writing_models import written  # noqa: E402


def seconds(call, budget=0.02):
    """The least processor time of a few runs, which other load on the machine barely moves."""
    start = time.perf_counter()
    call()
    number = max(1, int(budget / 5 / (time.perf_counter() - start)))
    return min(timeit.repeat(call, timer=time.process_time, number=number, repeat=5)) / number


def times(row):
    """The times of the forward call and of the gradient."""
    module, arguments = written(row), row.arguments()
    result = module.model(*arguments)
    parts = result if isinstance(result, tuple | list) else [result]
    weights = tuple(np.ones_like(part) / 2 for part in parts)
    gradient = s2s.value_and_grad(module.weighted, tuple(range(len(arguments))), "numpy")
    gradient(*arguments, weights)
    forward = seconds(partial(module.weighted, *arguments, weights))
    return forward, seconds(partial(gradient, *arguments, weights))


def stretched(row, size, axes):
    """The row with some axes of its arrays made longer, so that the largest has about `size`."""
    rank = max(sum(n > 1 for n in draw.shape[axes]) for draw in row.draws)
    length = 4 * max(1, round(size ** (1 / max(rank, 1)) / 4))  # so that rows can halve it

    def stretch(draw):
        shape = list(draw.shape)
        shape[axes] = [length if n > 1 else n for n in shape[axes]]
        return replace(draw, shape=tuple(shape))

    return row.with_draws(stretch)


def is_large(row, size):
    """Whether the result has this many elements, or the call is slow enough for any purpose."""
    model, arguments = written(row).model, row.arguments()
    start = time.process_time()
    result = model(*arguments)
    return time.process_time() - start > 0.005 or sum(map(np.size, leaves(result))) >= size


def enlarged(row, size):
    """A large version of the row that the library accepts, if there is one."""
    if any(draw.values is not None for draw in row.draws) or not any(d.shape for d in row.draws):
        return None
    for axes in (slice(None), slice(1)):
        candidates = [stretched(row, size / 4**k, axes) for k in range(5, -1, -1)]
        try:
            return next((c for c in candidates if is_large(c, size)), candidates[-1])
        except Exception:  # the row ties its sizes together, in a way that stretching broke
            continue
    return None


def by_function(pattern):
    groups = {}
    for table, rows in tables().items():
        for row in rows:
            if re.search(pattern, f"{table}-{row.name}") and row.takes("first_order"):
                groups.setdefault(row.function, []).append(row)
    return groups.values()


def cell(timed):
    return f"{timed[0] * 1e6:11.1f} {timed[1] / timed[0]:6.1f}" if timed else f"{'-':>11} {'-':>6}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="time each table-name that matches")
    parser.add_argument("--over", type=float, default=0, help="show only larger ratios on large")
    parser.add_argument("--size", type=int, default=250_000, help="elements in a large input")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # After freeing one large block glibc reuses them, which keeps page faults out of the times.
    np.ones(4_000_000)
    print(f"{'function':32} {'small, µs':>11} {'ratio':>6} {'large, µs':>11} {'ratio':>6}")
    ratios = []
    for rows in by_function(options.pattern):
        large = next(filter(None, (enlarged(row, options.size) for row in rows)), None)
        timed = large and times(large)
        ratios += [timed[1] / timed[0]] if timed else []
        if not options.over or timed and ratios[-1] > options.over:
            print(f"{rows[0].name:32} {cell(times(rows[0]))} {cell(timed)}", flush=True)
    if ratios:
        over = sum(ratio > 5 for ratio in ratios)
        print(f"Large: median {statistics.median(ratios):.1f}x; {over} of {len(ratios)} over 5x")


if __name__ == "__main__":
    main()
