"""A short way through Numba's compiler, for the kernels of a derivative from the Python API.

A kernel means the same here as under plain `njit`, which is how a module from `s2s gen` runs it.
Kernels use little of Python, so most of what Numba does for each statement can be left out.
"""
