"""Runs the sample tables through the harness.

The whole matrix takes half an hour, so by default a few rows run for each check, and RULES_SEED
picks others. RULES_SHARE=1 runs every row (`make test-rules`), and RULES_CHECKS names the checks
to run, as in RULES_CHECKS=first_order,numba.
"""

import gc
import os
import random
from collections import Counter

import pytest
from harness import CHECKS, DoesNotApply
from sampling import tables

# How many rows run by default. First order is what most changes break.
COUNTS = dict.fromkeys(CHECKS, 10) | {"first_order": 80, "numba": 20, "compiled": 2}
QUICK = ("first_order", "numba")  # by default, the other checks run with the slow tests
MOST_COMPILED = 30  # Numba takes seconds for a row, so this holds for any share
SHARE = os.environ.get("RULES_SHARE")
SEED = os.environ.get("RULES_SEED", "0")
NAMED = os.environ.get("RULES_CHECKS", ",".join(CHECKS)).split(",")


def labelled():
    seen = Counter()
    for table, rows in tables().items():
        for row in rows:
            seen[table, row.name] += 1
            yield f"{table}-{row.name}-{seen[table, row.name]}", row


def chosen():
    """The checks of one row come together, so that they share what they compile."""
    rows, picked = dict(labelled()), {}
    for check in NAMED:
        labels = [label for label, row in rows.items() if row.takes(check)]
        count = round(float(SHARE) * len(labels)) if SHARE else COUNTS[check]
        count = min(count, MOST_COMPILED) if check == "compiled" else count
        picked[check] = set(random.Random(SEED + check).sample(labels, count))
    for label, row in rows.items():
        for check in NAMED:
            if label in picked[check]:
                marks = [] if SHARE or check in QUICK else [pytest.mark.slow]
                yield pytest.param(row, check, id=f"{label}-{check}", marks=marks)


@pytest.fixture(scope="module", autouse=True)
def rare_collections():
    """Compiling makes many small objects, and looking for cycles among them is slow."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    yield
    gc.set_threshold(*usual)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("row", "check"), list(chosen()))
def test_row(row, check):
    try:
        CHECKS[check](row)
    except DoesNotApply as reason:
        pytest.skip(str(reason) or "the row has no such variation")
