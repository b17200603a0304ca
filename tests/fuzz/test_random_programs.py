"""A quick, seeded share of what `make fuzz` and `make corpus` do at length."""

import random
from collections import Counter
from contextlib import suppress

import corpus
import pytest
from hypothesis import HealthCheck, assume, given, note, settings
from hypothesis import strategies as st
from judge import Refused, choose_variants, judge
from kernel_judge import judge_kernels
from oracle import Unsuitable
from programs import kernel_writer, random_program
from stateful import judge_stateful, stateful_program, stateful_variants

pytestmark = pytest.mark.slow

PROGRAMS = 15


def test_random_programs_agree_with_complex_steps():
    counts = Counter()

    @settings(
        max_examples=PROGRAMS,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.randoms(use_true_random=False), st.integers(0, 1000))
    def agrees(rng, seed):
        note(program := random_program(rng))
        try:
            outcomes = judge(program, seed, choose_variants(seed))
        except Unsuitable:
            assume(False)
        for error in outcomes.values():
            if error and not isinstance(error, Refused):
                raise error
            counts["refused" if error else "agreed"] += 1

    agrees()
    assert counts["agreed"] >= 0.9 * 2 * PROGRAMS  # refusing everything would not be a pass


def test_the_kernels_of_random_programs_agree_with_numpy():
    agreed = 0
    for seed in range(PROGRAMS):
        program = random_program(random.Random(seed), kernel_writer(seed))
        with suppress(Unsuitable):
            (error,) = judge_kernels(program, seed, choose_variants(seed, "emulated")).values()
            assert not error, program
            agreed += 1
    assert agreed >= 0.7 * PROGRAMS


def test_programs_with_objects_that_outlive_the_call_agree_with_differences():
    counts = Counter()
    for seed in (seed for seed in range(12) if seed % 7 != 6):  # second order is slow to compile
        with suppress(Unsuitable):
            (error,) = judge_stateful(stateful_program(seed), stateful_variants(seed)).values()
            if error and not isinstance(error, Refused):
                raise error
            counts["refused" if error else "agreed"] += 1
    assert counts["agreed"] >= 5


def test_a_shared_dict_that_is_written_and_never_read():
    program = (
        "def f(x):\n"
        "    SIM.right = Part(SIM, x[0])\n"
        "    OPTIONS['p'] = x[1]\n"
        "    return SIM.right.k * SIM.a\n"
    )
    assert not any(judge_stateful(program, stateful_variants(0)).values())


def test_library_code_is_compiled_or_refused():
    rng, counts = random.Random(0), Counter()
    small = [path for path in corpus.files() if 2_000 < path.stat().st_size < 12_000]
    for path in rng.sample(small, 6):
        counts.update(corpus.outcome(*found, whole=True) for found in corpus.functions(path))
    assert counts["compiled"] and not counts["slow"]
