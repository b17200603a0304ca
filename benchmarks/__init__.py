"""Measurements of s2s beside its peers. docs/performance.md says how to run each."""

import os

# These pin OpenBLAS to an older processor's kernels, which would slow NumPy alone.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
