"""Elementary functions for Numba that inline, so that LLVM can vectorise the calling loop.

Each takes real scalars and returns a float64 within 4 ulp. Like NumPy's, they give inf or NaN and
never raise. They name their own `fastmath` flags because they would otherwise inherit the caller's,
and reassociation would undo the argument reductions.

The polynomials are Chebyshev interpolants, from `mpmath.chebyfit`, of what each one's comment says.
"""

import math

import numpy as np
from numba.extending import register_jitable


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def bits_of(x):
    return np.float64(x).view(np.int64)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def from_bits(bits):
    return np.int64(bits).view(np.float64)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def nearest_integer(x):
    """x rounded, as a float and as an int. Adding 1.5 * 2**52 leaves the int in the low bits."""
    shifted = x + 6755399441055744.0
    return shifted - 6755399441055744.0, np.int32(bits_of(shifted))


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def split_exp(x):
    """k and e such that exp(x) = 2**k * (1 + e)."""
    n, k = nearest_integer(x * 1.4426950408889634)
    r = x - n * 0.6931471805598903 - n * 5.497923018708371e-14  # log(2), in two parts
    # (exp(r) - 1 - r) / r**2, for |r| <= log(2) / 2
    z = r * r
    p = 2.7620085455018414e-07 + r * 2.510038319586702e-08
    p = p * z + (2.4801521302241082e-05 + r * 2.7557268464831627e-06)
    p = p * z + (0.001388888891720967 + r * 0.00019841269863050506)
    p = p * z + (0.041666666666624136 + r * 0.008333333333330063)
    p = p * z + (0.5000000000000001 + r * 0.16666666666666669)
    return k, r + z * p


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def exp(x):
    # These comparisons let NaN through.
    x = -746.0 if x < -746.0 else x
    k, e = split_exp(710.0 if x > 710.0 else x)
    # 2**k goes in two factors, since alone it may overflow or be subnormal.
    half = k >> 1
    return (1.0 + e) * from_bits((1023 + half) << 52) * from_bits((1023 + k - half) << 52)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def expm1(x):
    low = -40.0 if x < -40.0 else x
    k, e = split_exp(710.0 if low > 710.0 else low)
    half = from_bits((1022 + k) << 52)  # 2**k itself may overflow
    return math.copysign(e if k == 0 else 2.0 * (half * e + (half - 0.5)), x)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def tanh(x):
    size = abs(x)
    k, e = split_exp(40.0 if size > 20.0 else 2.0 * size)
    scale = from_bits((1023 + k) << 52)
    grown = scale * e + (scale - 1.0)
    return math.copysign(grown / (grown + 2.0), x)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def join_log(k, f):
    """log(2**k * (1 + f)), for 1 + f between sqrt(1/2) and sqrt(2)."""
    # log(1 + f) = 2 atanh(s), and 2 s = f - s f.
    s = f / (2.0 + f)
    z = s * s
    # (2 atanh(s) - 2 s) / s**3
    w = z * z
    p = 0.18182889433757515 + z * 0.15331711346672997 + w * 0.14616576421644387
    p = p * w + (0.28571428626001427 + z * 0.22222211130560726)
    p = p * w + (0.666666666666667 + z * 0.3999999999989945)
    return k * 0.6931471805599453 + (f - s * (f - z * p))


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def log(x):
    subnormal = x < 2.0**-1022
    bits = bits_of(x * 2.0**54 if subnormal else x)
    # The exponent, counted from the bits of sqrt(1/2).
    k = np.int64(np.uint64(bits) - np.uint64(0x3FE6A09E667F3BCD)) >> 52
    f = from_bits(np.uint64(bits) - np.uint64(k << 52)) - 1.0
    result = join_log(np.int32(k) - (54.0 if subnormal else 0.0), f)
    result = result if x < math.inf else x
    result = math.nan if x < 0.0 else result
    return -math.inf if x == 0.0 else result


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def log1p(x):
    total = 1.0 + x
    lost = (x - (total - 1.0)) / total  # what rounding the sum took from the logarithm
    return math.copysign(log(total) + (lost if abs(lost) < 1.0 else 0.0), x if x >= -1.0 else 1.0)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def logaddexp(a, b):
    ratio = exp(0.0 if a == b else -abs(a - b))  # equal infinities have no difference
    halved = ratio > 0.41421356237309503
    rest = join_log(1.0 if halved else 0.0, 0.5 * ratio - 0.5 if halved else ratio)
    return (a if a > b else b) + rest


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def multiply_add(mantissa, word, carry):
    """The low and high words of mantissa * word + carry, by halves so that it vectorises."""
    half, mask = np.uint64(32), np.uint64(0xFFFFFFFF)
    small, large = mantissa & mask, mantissa >> half
    first = small * (word & mask) + (carry & mask)
    second = small * (word >> half) + (first >> half)
    middle = (second & mask) + large * (word & mask) + (carry >> half)
    high = large * (word >> half) + (second >> half) + (middle >> half)
    return middle << half | first & mask, high


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def turns_per_radian(skip):
    """Three words of the binary fraction 2**-32 / (2 pi), after the first `skip` bits."""
    words = (
        np.uint64(0x0000000028BE60DB),
        np.uint64(0x9391054A7F09D5F4),
        np.uint64(0x7D4D377036D8A566),
        np.uint64(0x4F10E4107F9458EA),
        np.uint64(0xF7AEF1586DC91B8E),
        np.uint64(0x909374B801924BBA),
        np.uint64(0x827464873F877AC7),
        np.uint64(0x2C4A69CFBA208D7D),
        np.uint64(0x4BAED1213A671C09),
        np.uint64(0xAD17DF904E64758E),
        np.uint64(0x60D4CE7D272117E2),
        np.uint64(0xEF7E4A0EC7FE25FF),
        np.uint64(0xF7816603FBCBC462),
        np.uint64(0xD6829B47DB4D9FB3),
        np.uint64(0xC9F2C26DD3D18FD9),
        np.uint64(0xA797FA8B5D49EEB1),
        np.uint64(0xFAF97C5ECF41CE7D),
        np.uint64(0xE294A4BA9AFED7EC),
        np.uint64(0x47E357421580CC11),
    )
    # Choices vectorise well, where indexing would not.
    eleven = words[8:] if skip & 512 else words[:11]
    seven = eleven[4:] if skip & 256 else eleven[:7]
    five = seven[2:] if skip & 128 else seven[:5]
    a, b, c, d = five[1:] if skip & 64 else five[:4]
    left, right, one = np.uint64(skip & 63), np.uint64(~skip & 63), np.uint64(1)
    return (
        a << left | b >> one >> right,
        b << left | c >> one >> right,
        c << left | d >> one >> right,
    )


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def quarter_turns(x):
    """k and r such that x = k pi/2 + r, up to whole turns, with |r| <= pi/4. x is not negative."""
    if not 2.0**20 <= x < math.inf:
        n, k = nearest_integer(x * 0.6366197723675814)
        # pi/2 in four parts, of which three are short enough for exact products.
        r = x - n * 1.5707963267341256 - n * 6.077100506303966e-11
        return np.int64(k), r - n * 2.0222662487111665e-21 - n * 8.4784276603689e-32
    # Payne and Hanek's method: the fraction of a turn, in 128-bit fixed point.
    bits = bits_of(x)
    mantissa = np.uint64(bits & (2**52 - 1) | 2**52)
    a, b, c = turns_per_radian((bits >> 52) - 1043)
    _, carry = multiply_add(mantissa, c, np.uint64(0))
    low, carry = multiply_add(mantissa, b, carry)
    high = mantissa * a + carry
    quarter = np.int64(high + np.uint64(2**61)) >> 62
    rest = np.int64(high - np.uint64(quarter << 62)) + np.float64(low) * 2.0**-64
    return quarter, rest * (1.5707963267948966 * 2.0**-62)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def turned_sin(k, r):
    """sin(k pi/2 + r), for |r| <= pi/4."""
    z = r * r
    w = z * z
    # (sin(r) - r) / r**3
    odd = -2.5051131372218632e-08 + z * 1.5918095236696272e-10
    odd = odd * w + (-0.000198412698367542 + z * 2.7557316100283695e-06)
    odd = odd * w + (-0.16666666666666666 + z * 0.008333333333330946)
    # (cos(r) - 1 + r**2 / 2) / r**4
    even = 2.087614597263508e-09 + z * -1.1382611119025631e-11
    even = even * w + (2.480158729876295e-05 + z * -2.755731727031051e-07)
    even = even * w + (0.041666666666666664 + z * -0.0013888888888887395)
    result = 1.0 + z * (z * even - 0.5) if k & 1 else r + r * z * odd
    return -result if k & 2 else result


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def sin(x):
    k, r = quarter_turns(abs(x))
    return turned_sin(k, r) * math.copysign(1.0, x)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def cos(x):
    k, r = quarter_turns(abs(x))
    return turned_sin(k + 1, r)
