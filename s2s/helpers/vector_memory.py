"""Spares array code the cost of fetching the same memory from the system on every call."""

import functools

import numpy as np


@functools.cache
def keep_freed_memory():
    """Have glibc keep up to 62 MB of freed memory, where it would hand back all but 128 kB.

    It keeps twice the largest block yet freed, counting those under 32 MB: see mallopt(3). This
    one is never touched, so it costs nothing, and other allocators take no notice.
    """
    np.empty(31 * 2**20, np.uint8)
