import math
import os

import numpy as np
import pytest

from s2s.backends.numba import kernels
from s2s.backends.numba.verifier import verify_kernel
from s2s.calling import automatic
from s2s.ir.verifier import verify
from s2s.passes import pipeline

pipeline.OBSERVERS.append(verify)
kernels.OBSERVERS.append(verify_kernel)
# Tests share functions, so whether `backend="auto"` switched would depend on their order. It stays
# on NumPy, except where a test in test_automatic.py says otherwise.
automatic.EAGERNESS = math.inf


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["S2S_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def floating_point_settings():
    """An emulated kernel ignores all errors, and a `with` that it leaves open would keep that."""
    with np.errstate():
        yield


@pytest.fixture(autouse=True)
def same_draws(request):
    """Rewind a module's generator after each test, so that no inputs depend on the tests' order."""
    draw = getattr(request.module, "normal", None)
    rng = getattr(request.module, "RNG", None) or getattr(draw, "__self__", None)
    state = rng and rng.bit_generator.state
    yield
    if rng:
        rng.bit_generator.state = state
