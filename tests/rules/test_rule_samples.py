"""Runs the sample tables through the harness.

The whole matrix takes many minutes, so by default a seeded share of it runs. RULES_SHARE=1 runs
it all (`make test-rules`), and RULES_SEED picks another share.
"""

import os
import random
from collections import Counter

import pytest
from harness import CHECKS, DoesNotApply
from sampling import tables

# Numba takes seconds to compile a row, and first order is what most changes break.
SHARES = dict.fromkeys(CHECKS, 0.012) | {"first_order": 0.08, "numba": 0.003}
SHARE = os.environ.get("RULES_SHARE")
SEED = os.environ.get("RULES_SEED", "0")
TABLES = tables()


def chosen():
    seen = Counter()
    for table, rows in TABLES.items():
        for row in rows:
            seen[table, row.name] += 1
            for check in filter(row.takes, CHECKS):
                label = f"{table}-{row.name}-{seen[table, row.name]}-{check}"
                if random.Random(SEED + label).random() < float(SHARE or SHARES[check]):
                    yield pytest.param(row, check, id=label)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("row", "check"), list(chosen()))
def test_row(row, check):
    try:
        CHECKS[check](row)
    except DoesNotApply:
        pytest.skip("the library does not take this variation")
