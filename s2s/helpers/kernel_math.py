"""Single instructions that Python cannot spell, and other small steps, for compiled kernels."""

import math
import mmap
import sys

import numpy as np
from llvmlite import binding
from numba.core import cgutils, types
from numba.extending import intrinsic, register_jitable

from s2s.helpers.kernel_interrupts import call_c


@intrinsic
def where(typing, condition, then, otherwise):
    """`then if condition else otherwise`, without a branch."""
    kind = typing.unify_types(types.misc.unliteral(then), types.misc.unliteral(otherwise))
    return kind(types.boolean, kind, kind), lambda context, builder, _, args: builder.select(*args)


@intrinsic
def plus(typing, total, term):
    """`total + term` in a sum whose order is free, so that the loop can be vectorised."""
    signature = total(total, total)
    return signature, lambda context, builder, _, args: builder.fadd(*args, flags=["reassoc"])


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
    """`math.hypot`, which is slow, and is needed only where the squares are out of range."""
    square = x * x + y * y
    return math.sqrt(square) if 1e-290 < square < 1e290 else math.hypot(x, y)


@register_jitable(forceinline=True, error_model="numpy")
def direction(z):
    """`np.sign` of a complex number."""
    length = modulus(z.real, z.imag)
    if length == math.inf:
        along, up = math.isinf(z.real), math.isinf(z.imag)
        if along != up:
            return complex(np.sign(z.real), 0.0) if along else complex(0.0, np.sign(z.imag))
    return complex(z.real / length, z.imag / length) if length else 0j


def ask_for_huge_pages(builder, data, size):
    """As NumPy does. Faulting in a large array 4 kB at a time takes longer than computing it."""
    if sys.platform == "linux":
        with builder.if_then(builder.icmp_signed(">=", size, size.type(2**22))):
            page = builder.and_(builder.ptrtoint(data, size.type), size.type(-mmap.PAGESIZE))
            call_c(builder, "madvise", page, size, cgutils.int32_t(14))  # MADV_HUGEPAGE


@intrinsic
def unshared(typing, array):
    """A new array, which LLVM now knows to overlap no other. That lets short loops vectorise."""

    def generate(context, builder, signature, args):
        declared = cgutils.ir.FunctionType(cgutils.voidptr_t, [cgutils.voidptr_t, cgutils.intp_t])
        same = cgutils.get_or_insert_function(builder.module, declared, "s2s_unshared")
        if same.is_declaration:
            same.linkage = "linkonce"  # so that LLVM cannot look inside
            same.return_value.add_attribute("noalias")
            inside = cgutils.ir.IRBuilder(same.append_basic_block())
            ask_for_huge_pages(inside, *same.args)
            inside.ret(same.args[0])
        place = context.data_model_manager[array].get_field_position
        count, width, data = (
            builder.extract_value(args[0], place(name)) for name in ("nitems", "itemsize", "data")
        )
        size = builder.mul(count, width)
        alone = builder.call(same, [builder.bitcast(data, cgutils.voidptr_t), size])
        # It escapes, so no use of it moves past freeing it.
        builder.call(same, [alone, size.type(0)])
        context.nrt.incref(builder, array, args[0])
        return builder.insert_value(args[0], builder.bitcast(alone, data.type), place("data"))

    return array(array), generate


@register_jitable
def grown(column, larger):
    """Copy an array to the first rows of a larger one, and return that."""
    old, new = column.ravel(), larger.ravel()
    for k in range(len(old)):
        new[k] = old[k]
    return larger
