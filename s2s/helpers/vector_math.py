"""Elementary functions for Numba that inline, so that LLVM can vectorise the calling loop.

Each takes real scalars and returns a float64 within 4 ulp. Like NumPy's, they give inf or NaN and
never raise. They name their own `fastmath` flags because they would otherwise inherit the caller's,
and reassociation would undo the argument reductions.

The polynomials are Chebyshev interpolants, from `mpmath.chebyfit`, of what each one's comment says.
"""

import math

import numpy as np
from numba.core import types
from numba.extending import intrinsic, register_jitable


def reinterpreted(source, target):
    """The signature and code of `source(x).view(target)`."""

    def generate(context, builder, signature, args):
        return builder.bitcast(args[0], context.get_value_type(target))

    return target(source), generate


@intrinsic
def bits_of(typing, x):
    return reinterpreted(types.float64, types.int64)


@intrinsic
def from_bits(typing, bits):
    return reinterpreted(types.int64, types.float64)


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
def half_expm1(size):
    """expm1(size) / 2, which stays finite as far as cosh does. size is not negative."""
    k, e = split_exp(711.0 if size > 711.0 else size)
    eighth = from_bits((1020 + k) << 52)  # of 2**k, which itself may overflow
    return 0.5 * e if k == 0 else 4.0 * (eighth * e + (eighth - 0.125))


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def cosh(x):
    half = half_expm1(abs(x)) + 0.5
    return half + 0.25 / half


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def sinh(x):
    half = half_expm1(abs(x))
    result = half + (0.5 if half > 1e20 else half / (2.0 * half + 1.0))
    return x if abs(x) < 1e-10 else math.copysign(result, x)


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
def split_log(x):
    """k and f such that x = 2**k * (1 + f), as `join_log` takes them."""
    subnormal = x < 2.0**-1022
    bits = bits_of(x * 2.0**54 if subnormal else x)
    # The exponent, counted from the bits of sqrt(1/2).
    k = np.int64(np.uint64(bits) - np.uint64(0x3FE6A09E667F3BCD)) >> 52
    f = from_bits(np.uint64(bits) - np.uint64(k << 52)) - 1.0
    return np.int32(k) - (54.0 if subnormal else 0.0), f


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def log(x):
    k, f = split_log(x)
    result = join_log(k, f)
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
def shortened(x):
    """x cut to 26 bits, so that the product of two such numbers is exact."""
    return from_bits(bits_of(x) & -(2**27))


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def long_log(x):
    """log(x) to about 64 bits, as a shortened part and the rest. x is positive and finite."""
    k, f = split_log(x)
    s = f / (2.0 + f)
    s_high, below = shortened(s), shortened(2.0 + f)
    s_low = (f - s_high * below - s_high * (f - (below - 2.0))) / (2.0 + f)
    # log(1 + f) = 2 atanh(s) = 2/3 s (3 + s**2 + s**4 p)
    z = s * s
    w = z * z
    p = 0.1755935572322456 + z * 0.1758475524119861
    p = p * w + (0.23076892444611202 + z * 0.20002206995436506)
    p = p * w + (0.3333333333248386 + z * 0.272727275030814)
    p = p * w + (0.6 + z * 0.4285714285714405)
    square, rest = s_high * s_high, w * p + s_low * (s_high + s)
    t_high = shortened(3.0 + square + rest)
    t_low = rest - (t_high - 3.0 - square)
    u, v = s_high * t_high, s_low * t_high + t_low * s
    product = shortened(u + v)
    whole, part = k * 0.6931471805598903, product * 0.6666666567325592
    rest = (
        product * 9.934107462565104e-09 + (v - (product - u)) * (2 / 3) + k * 5.497923018708371e-14
    )
    high = shortened(whole + part + rest)
    return high, rest - (high - whole - part)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def long_exp(high, low):
    """exp(high + low), with what rounding the sum would lose."""
    total = high + low
    result = exp(total)
    return result + result * (low - (total - high)) if 0.0 < result < math.inf else result


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def pow(x, y):
    size = abs(np.float64(x))
    high, low = long_log(size)
    high = -math.inf if size == 0.0 else high if size < math.inf else size
    y_high = shortened(y)
    ordinary = abs(y * high) < 800.0
    result = long_exp(
        y_high * high if ordinary else y * high, (y - y_high) * high + y * low if ordinary else 0.0
    )
    whole = np.floor(y) == y
    result = 1.0 if (y == 0.0) | (x == 1.0) | (size == 1.0) & whole else result
    if whole:
        return result if np.floor(0.5 * y) == 0.5 * y else math.copysign(result, x)
    return math.nan if (x < 0.0) & (size < math.inf) else result


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def erfc_of_size(x):
    """erfc(|x|)."""
    size = 28.0 if abs(x) > 28.0 else abs(x)
    t = (size - 4.0) / (size + 4.0)
    # (1 + 2 x) exp(x**2) erfc(x) - 1, after Shepherd and Laframboise
    z = t * t
    p = -9.456271524915692e-09 + t * -8.906208663934622e-09
    p = p * z + (5.883230632914435e-08 + t * 1.0181247475149971e-07)
    p = p * z + (3.0994402010831546e-07 + t * -8.187662562915786e-07)
    p = p * z + (-1.1232086023404734e-05 + t * 5.706827475068264e-06)
    p = p * z + (0.00015062567141369432 + t * -2.4398609353512906e-05)
    p = p * z + (-0.0007577743061693371 + t * -0.00019925669640425623)
    p = p * z + (-0.016197733895959854 + t * 0.005031969952329153)
    p = p * z + (-0.06633036582729279 + t * 0.03716751554242076)
    p = p * z + (-0.10103906603558063 + t * 0.09373283499798463)
    p = p * z + (0.015379652102606133 + t * 0.06809705425470212)
    p = p * z + (0.23299511862555256 + t * -0.13962111684056255)
    high = shortened(size)
    bell = long_exp(-high * high, (high - size) * (high + size))
    return (bell + bell * p) / (1.0 + 2.0 * size)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def erf_near_zero(x):
    # erf(x) / x - 1, for |x| <= 1
    z = x * x
    w = z * z
    p = 1.3720064546777686e-08 + z * -7.795898827002142e-10
    p = p * w + (1.6447424703317362e-06 + z * -1.6208483801871705e-07)
    p = p * w + (0.00012055294904839707 + z * -1.492473690741966e-05)
    p = p * w + (0.0052239776071164225 + z * -0.0008548325975389692)
    p = p * w + (0.11283791670945006 + z * -0.02686617064323777)
    p = p * w + (0.12837916709551256 + z * -0.37612638903183543)
    return x + x * p


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def erf(x):
    return math.copysign(erf_near_zero(x) if abs(x) < 1.0 else 1.0 - erfc_of_size(x), x)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def erfc(x):
    if abs(x) < 0.6:
        return 1.0 - erf_near_zero(x)
    tail = erfc_of_size(x)
    return 2.0 - tail if x < 0.0 else tail


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def atan(x):
    size = abs(x)
    # The angle is measured from 0, pi/4 or pi/2, whichever is nearest.
    if size > 2.414213562373095:
        start, rise, run = math.pi / 2, -1.0, size
    elif size > 0.41421356237309503:
        start, rise, run = math.pi / 4, size - 1.0, size + 1.0
    else:
        start, rise, run = 0.0, size, 1.0
    r = rise / run
    # (atan(r) - r) / r**3
    z = r * r
    w = z * z
    p = -0.019174543572021332
    p = p * w + (-0.05085383488842831 + z * 0.03922974453661223)
    p = p * w + (-0.06664509989818045 + z * 0.058581362519061465)
    p = p * w + (-0.0909090457366906 + z * 0.07692183087342026)
    p = p * w + (-0.1428571428466518 + z * 0.11111111015146714)
    p = p * w + (-0.3333333333333333 + z * 0.19999999999995513)
    return math.copysign(start + (r + r * z * p), x)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def atan2(y, x):
    across, up = abs(np.float64(x)), abs(np.float64(y))
    steep = up > across
    ratio = (across if steep else up) / (up if steep else across)
    # Two zeros, or two infinities, have no ratio.
    angle = atan(ratio if up != across else 1.0 if up else 0.0)
    angle = math.pi / 2 - angle if steep else angle
    return math.copysign(math.pi - angle if bits_of(x) < 0 else angle, y)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def asin(x):
    return atan2(x, math.sqrt((1.0 - x) * (1.0 + x)))


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def acos(x):
    return atan2(math.sqrt((1.0 - x) * (1.0 + x)), x)


@intrinsic
def fused(typing, a, b, c):
    """a * b + c, rounded only once."""
    signature = types.float64(types.float64, types.float64, types.float64)
    return signature, lambda context, builder, _, args: builder.fma(*args)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def is_vast_angle(x):
    """Whether `near_sin` and its kin would be inexact."""
    return (abs(x) > 2.0**42) & (abs(x) < math.inf)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def quarter_turns(x):
    """k and r such that x = k pi/2 + r, up to whole turns, with |r| about pi/4 at most."""
    n, k = nearest_integer(x * 0.6366197723675814)
    r = fused(n, -1.5707963267948966, x)  # pi/2 in three parts
    return np.int64(k), fused(n, 1.4973849048591698e-33, fused(n, -6.123233995736766e-17, r))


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
def near_sin(x):
    k, r = quarter_turns(abs(x))
    return turned_sin(k, r) * math.copysign(1.0, x)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def near_cos(x):
    k, r = quarter_turns(abs(x))
    return turned_sin(k + 1, r)


@register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy")
def near_tan(x):
    k, r = quarter_turns(abs(x))
    return turned_sin(k, r) / turned_sin(k + 1, r) * math.copysign(1.0, x)
