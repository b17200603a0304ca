"""The commonest functions of `vector_math` for float32, of which twice as many fit in a vector.

Each is within 4 ulp of float32. Every constant is converted, since Numba would otherwise go over to
float64. The polynomials are Taylor series.
"""

import math

import numpy as np
from numba.core import types
from numba.extending import intrinsic, register_jitable

from s2s.helpers.vector_math import reinterpreted


@intrinsic
def single_bits(typing, x):
    return reinterpreted(types.float32, types.int32)


@intrinsic
def single_of(typing, bits):
    return reinterpreted(types.int32, types.float32)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def split_expf(x):
    """k and e such that exp(x) = 2**k * (1 + e)."""
    # Adding 1.5 * 2**23 rounds to a whole number, and leaves that in the low bits.
    shifted = np.float32(x * np.float32(1.442695) + np.float32(12582912))
    n = shifted - np.float32(12582912)
    r = x - n * np.float32(0.693359375) + n * np.float32(2.1219444e-4)  # log(2), in two parts
    z = r * r
    p = np.float32(1 / 720) + r * np.float32(1 / 5040)
    p = p * z + (np.float32(1 / 24) + r * np.float32(1 / 120))
    p = p * z + (np.float32(1 / 2) + r * np.float32(1 / 6))
    return np.int32(single_bits(shifted) - 0x4B400000), r + z * p


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def expf(x):
    # These comparisons let NaN through.
    x = np.float32(-105) if x < np.float32(-105) else x
    k, e = split_expf(np.float32(89) if x > np.float32(89) else x)
    # 2**k goes in two factors, since alone it may overflow or be subnormal.
    half = np.int32(k >> 1)
    return (np.float32(1) + e) * single_of((127 + half) << 23) * single_of((127 + k - half) << 23)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def tanhf(x):
    size = abs(x)
    k, e = split_expf(np.float32(20) if size > np.float32(10) else size + size)
    scale = single_of((127 + k) << 23)
    grown = scale * e + (scale - np.float32(1))
    return math.copysign(grown / (grown + np.float32(2)), x)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def logf(x):
    subnormal = x < np.float32(2.0**-126)
    bits = single_bits(x * np.float32(2.0**25) if subnormal else x)
    # x = 2**k * (1 + f), with the exponent counted from the bits of sqrt(1/2).
    k = np.int32(np.int32(bits - 0x3F3504F3) >> 23)
    f = single_of(bits - (k << 23)) - np.float32(1)
    # log(1 + f) = 2 atanh(s), and 2 s = f - s f.
    s = f / (np.float32(2) + f)
    z = s * s
    p = np.float32(2 / 7) + z * np.float32(2 / 9)
    p = p * z * z + (np.float32(2 / 3) + z * np.float32(2 / 5))
    exponent = np.float32(k) - np.float32(25 if subnormal else 0)
    result = exponent * np.float32(0.6931472) + (f - s * (f - z * p))
    result = result if x < np.float32(math.inf) else x
    result = np.float32(math.nan) if x < np.float32(0) else result
    return np.float32(-math.inf) if x == np.float32(0) else result
