"""Give derivatives to a C function, and to a rounding step that has no useful one."""

import ctypes
import ctypes.util
import math

import numpy as np

import s2s

libm = ctypes.CDLL(ctypes.util.find_library("m"))
libm.erf.argtypes, libm.erf.restype = [ctypes.c_double], ctypes.c_double


def erf(x):
    return libm.erf(x)


@s2s.vjp_rule(erf)
def _(cotangent, result, x):
    return (cotangent * 2 / math.sqrt(math.pi) * math.exp(-x * x),)


def quantise(x, step):
    return step * np.round(x / step)


@s2s.jvp_rule(quantise)
def _(tangents, result, x, step):
    return tangents[0]  # the straight-through estimator


def normal_cdf(x):
    return 0.5 * (1 + erf(x / math.sqrt(2)))


def quantised_loss(w):
    return np.sum((quantise(w, 0.25) - 1) ** 2)


def main():
    s2s.check_grad(normal_cdf, 0.5)
    density, slope = s2s.value_and_grad(s2s.grad(normal_cdf))(0.5)
    print(f"normal density at 0.5: {density:.6f}, with slope {slope:.6f}")
    print("straight-through gradient:", s2s.grad(quantised_loss)(np.array([0.3, 1.4])))
    return density, slope


if __name__ == "__main__":
    main()
