"""Convolution and table look-up, for compiled kernels."""

import numpy as np
from numba.extending import register_jitable

from s2s.helpers.kernel_math import plus


@register_jitable
def convolve_from(a, v, start, out):
    """Fill out with the full convolution, from `start` on. The longest loop goes innermost."""
    if len(a) < len(v):
        a, v = v, a
    if len(out) < len(v):
        for i in range(len(out)):
            at, total = i + start, out.dtype.type(0)
            for j in range(max(at - len(a) + 1, 0), min(at + 1, len(v))):
                total = plus(total, a[np.uint64(at - j)] * v[np.uint64(j)])
            out[i] = total
        return
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(len(v)):
        shift, weight = start - j, v[j]
        for i in range(max(-shift, 0), min(len(a) - shift, len(out))):
            out[np.uint64(i)] += a[np.uint64(i + shift)] * weight


@register_jitable
def bisect(table, values, right, out):
    """np.searchsorted, for finite numbers."""
    for i in range(len(values)):
        low, high = 0, len(table)
        while low < high:
            middle = (low + high) >> 1
            if table[middle] <= values[i] if right else table[middle] < values[i]:
                low = middle + 1
            else:
                high = middle
        out[i] = low
