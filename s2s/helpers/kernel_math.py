"""Single instructions that Python cannot spell, and other small steps, for compiled kernels."""

import math

import numpy as np
from llvmlite import binding
from numba.core import cgutils, types
from numba.extending import intrinsic, register_jitable


@intrinsic
def where(typing, condition, then, otherwise):
    """`then if condition else otherwise`, without a branch."""
    kind = typing.unify_types(types.misc.unliteral(then), types.misc.unliteral(otherwise))
    return kind(types.boolean, kind, kind), lambda context, builder, _, args: builder.select(*args)


@intrinsic
def plus(typing, total, term):
    """`total + term` in a sum whose order is free, so that the loop can be vectorised."""

    def generate(context, builder, signature, args):
        if isinstance(total, types.Float):
            return builder.fadd(*args, flags=["reassoc"])
        parts = zip(*(cgutils.unpack_tuple(builder, z, 2) for z in args))
        return cgutils.pack_struct(builder, [builder.fadd(*x, flags=["reassoc"]) for x in parts])

    return total(total, total), generate


def extreme(kind, which, wins):
    """The signature and code of LLVM's `max` or `min` of two numbers."""
    kind = types.misc.unliteral(kind)
    on_floats = isinstance(kind, types.Float)
    if on_floats:
        name = f"llvm.{which}imum.f{kind.bitwidth}"
    else:
        name = f"llvm.{'s' if kind.signed else 'u'}{which}.i{kind.bitwidth}"

    def generate(context, builder, signature, args):
        a, b = args
        if on_floats and binding.llvm_version_info < (17,):  # it would abort on x86
            first = builder.or_(
                builder.fcmp_ordered(wins, a, b), builder.fcmp_unordered("!=", a, a)
            )
            return builder.select(first, a, b)
        declared = cgutils.ir.FunctionType(a.type, [a.type, b.type])
        function = cgutils.get_or_insert_function(builder.module, declared, name)
        return builder.call(function, args, fastmath=["nsz"] * on_floats)  # either zero will do

    return kind(kind, kind), generate


@intrinsic
def maximum(typing, a, b):
    """The greater of two numbers, or NaN if either is."""
    return extreme(a, "max", ">")


@intrinsic
def minimum(typing, a, b):
    """The lesser of two numbers, or NaN if either is."""
    return extreme(a, "min", "<")


# LLVM may assume that signed integers never overflow, so these work on unsigned ones.


@register_jitable(forceinline=True)
def wrapped_sum(a, b):
    return np.int64(np.uint64(a) + np.uint64(b))


@register_jitable(forceinline=True)
def wrapped_difference(a, b):
    return np.int64(np.uint64(a) - np.uint64(b))


@register_jitable(forceinline=True)
def wrapped_product(a, b):
    return np.int64(np.uint64(a) * np.uint64(b))


@register_jitable(forceinline=True)
def modulus(x, y):
    """`math.hypot`, in steps that vectorise. A scale keeps the squares in range."""
    size = abs(x) + abs(y)
    scale = 2.0**-600 if size > 1e140 else 2.0**600 if size < 1e-140 else 1.0
    unscale = 2.0**600 if size > 1e140 else 2.0**-600 if size < 1e-140 else 1.0
    length = math.sqrt((x * scale) ** 2 + (y * scale) ** 2) * unscale
    return math.inf if (abs(x) == math.inf) | (abs(y) == math.inf) else length


@register_jitable(forceinline=True, error_model="numpy")
def direction(z):
    """`np.sign` of a complex number."""
    length = modulus(z.real, z.imag)
    if length == math.inf:
        along, up = math.isinf(z.real), math.isinf(z.imag)
        if along != up:
            return complex(np.sign(z.real), 0.0) if along else complex(0.0, np.sign(z.imag))
    return complex(z.real / length, z.imag / length) if length else 0j


@register_jitable
def grown(column, larger):
    """Copy an array to the first rows of a larger one, and return that."""
    old, new = column.ravel(), larger.ravel()
    for k in range(len(old)):
        new[k] = old[k]
    return larger
