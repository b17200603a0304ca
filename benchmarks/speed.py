"""Time per value and gradient, in float64. A time counts only if the contenders agree.

The ratios divide each contender's time by the first one's.
"""

import time

import numpy as np

from benchmarks import report, workloads
from benchmarks.contenders import CONTENDERS

ROUNDS = 5
ROUND_SECONDS = 0.04
# Idle worker threads of one library keep spinning for a while, and slow the next.
SETTLE_SECONDS = 0.12
STEADY_SECONDS = 0.5  # a call as long as this needs only one round


def seconds_per_call(call, count):
    time.sleep(SETTLE_SECONDS)
    call()
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def best_times(calls):
    """The least seconds per call of each, over interleaved rounds."""
    best, counts = dict.fromkeys(calls, float("inf")), dict.fromkeys(calls, 1)
    for _ in range(ROUNDS):
        for who, call in calls.items():
            best[who] = min(best[who], seconds_per_call(call, counts[who]))
            counts[who] = max(1, int(ROUND_SECONDS / best[who]))
        calls = {who: call for who, call in calls.items() if best[who] < STEADY_SECONDS}
    return best


def agree(ours, theirs):
    def parts(value, gradients):
        return map(np.asarray, [value, *(gradients if type(gradients) is tuple else [gradients])])

    return all(
        a.shape == b.shape and np.abs(a - b).max() <= 1e-8 * np.abs(b).max()
        for a, b in zip(parts(*ours), parts(*theirs), strict=True)
    )


def measure(name, contenders):
    """Seconds for each contender that can run the workload."""
    workload = workloads.load(name)
    calls = {who: call for who in contenders if (call := CONTENDERS[who](workload))}
    results = {who: call() for who, call in calls.items() if who != "model"}
    first = next(iter(results), None)
    for who, result in results.items():
        if not agree(result, results[first]):
            raise SystemExit(f"{name}: {who} and {first} disagree")
    return best_times(calls)


def main():
    parser = report.parser(__doc__, ["core"], ["default", "jax"])
    parser.add_argument("--sync-jax", action="store_true", help="no asynchronous dispatch")
    options = parser.parse_args()
    if options.sync_jax:
        import jax

        jax.config.update("jax_cpu_enable_async_dispatch", False)
    names, (first, *others) = workloads.expand(options.names), options.run
    table = report.Table([f"{who} µs" for who in options.run] + [f"{o}/{first}" for o in others])
    for name in names:
        seconds = measure(name, options.run)
        times = [seconds[who] * 1e6 if who in seconds else None for who in options.run]
        table.add(name, times + [t and times[0] and t / times[0] for t in times[1:]])
    table.add_means(skipped=len(options.run))


if __name__ == "__main__":
    main()
