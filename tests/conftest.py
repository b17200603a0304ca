import os

import pytest

from s2s.backends.numba import kernels
from s2s.backends.numba.verifier import verify_kernel
from s2s.ir.verifier import verify
from s2s.passes import pipeline

pipeline.OBSERVERS.append(verify)
kernels.OBSERVERS.append(verify_kernel)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["S2S_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
