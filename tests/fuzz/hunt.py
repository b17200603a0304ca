"""Judges many random programs, and prints each failure, cut down. `make fuzz` runs it."""

import argparse
import gc
import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from judge import Refused, choose_variants, judge
from kernel_judge import judge_kernels
from oracle import Unsuitable
from programs import Writer, kernel_writer, random_program
from shrink import shrink
from stateful import judge_stateful, stateful_program, stateful_variants

from s2s.backends.numba import kernels
from s2s.backends.numba.verifier import verify_kernel
from s2s.ir.verifier import verify
from s2s.passes import pipeline


def summary(error):
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


def hunt(options):
    counts, emulating = Counter(), options.target == "emulated"
    decide = judge_kernels if emulating else judge
    for seed in range(options.first, options.first + options.count):
        program = random_program(random.Random(seed), kernel_writer(seed) if emulating else Writer)
        try:
            if options.target == "objects":
                outcomes = judge_stateful(stateful_program(seed), stateful_variants(seed))
            else:
                outcomes = decide(program, seed, choose_variants(seed, options.target))
        except Unsuitable:
            counts["unsuitable"] += 1
            continue
        errors = {variant: error for variant, error in outcomes.items() if error}
        failed = any(not isinstance(error, Refused) for error in errors.values())
        counts["failed" if failed else "refused" if errors else "agreed"] += 1
        for variant, error in errors.items():
            print(f"seed {seed}, {' '.join(variant)}: {summary(error)}", flush=True)
            if options.target == "objects" and not isinstance(error, Refused):
                print(stateful_program(seed), flush=True)
            elif options.shrink and not isinstance(error, Refused):
                print(shrink(program, seed, variant, decide), end="\n\n", flush=True)
        if failed and options.stop or counts["agreed"] == options.agreed:
            break
        if (seed + 1) % (100 if options.target in ("numpy", "emulated") else 10) == 0:
            print(f"up to seed {seed}: {dict(counts)}", flush=True)
    print(dict(counts))
    return counts["failed"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--agreed", type=int, help="stop once so many programs have agreed")
    targets = ["numpy", "numba", "emulated", "second", "objects"]
    parser.add_argument("--target", choices=targets, default="numpy")
    parser.add_argument("--shrink", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--stop", action="store_true", help="at the first failure")
    parser.add_argument("--verify", action="store_true", help="check the IR after every pass")
    options = parser.parse_args()
    gc.set_threshold(50_000)  # compiling makes many small objects, and few cycles
    kernels.OBSERVERS.append(verify_kernel)
    if options.verify:
        pipeline.OBSERVERS.append(verify)
    with tempfile.TemporaryDirectory() as os.environ["S2S_CACHE_DIR"]:
        sys.exit(bool(hunt(options)))


if __name__ == "__main__":
    main()
