"""The Numba back end."""

from s2s.backends.numpy_backend import write

__all__ = ["write"]
