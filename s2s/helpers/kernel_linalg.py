"""BLAS and LAPACK for compiled kernels. Fortran reads by columns, so it sees every transpose."""

import functools
import warnings

import numpy as np
import scipy
from llvmlite import binding
from numba.core import cgutils, types
from numba.extending import get_cython_function_address, intrinsic, register_jitable

from s2s.helpers.kernel import Unusual
from s2s.helpers.kernel_workspace import clear

FEW_ROWS = 8


@functools.cache
def check_blas():
    """Kernels pass 32-bit integers. A SciPy built for 64-bit ones would overrun their memory."""
    blas = scipy.show_config("dicts").get("Build Dependencies", {}).get("blas", {})
    if blas.get("cython blas ilp64"):
        warnings.warn("NumPy runs instead of a kernel: SciPy's BLAS is ILP64", stacklevel=2)
        raise Unusual


def link(library, *routines):
    """Make routines that SciPy ships known to the linker, by names that cached code can use."""
    for name in routines:
        address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
        binding.add_symbol(f"s2s_{name}", address)
    return lambda function: function


@intrinsic(prefer_literal=True)
def fortran(typing, name, args):
    """Call a linked routine, with each argument by reference. Returns the last, its status.

    The dtype of the arrays gives the name its first letter, so "gemm" may call dgemm or sgemm.
    """
    arrays = [kind.dtype for kind in args if isinstance(kind, types.Array)]
    (dtype,) = {dtype for dtype in arrays if dtype != types.int32}
    letter = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}[dtype.name]

    def generate(context, builder, signature, values):
        pointers = []
        for kind, value in zip(args, cgutils.unpack_tuple(builder, values[1])):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            else:
                wanted = types.int32 if isinstance(kind, types.Integer) else dtype
                value = context.cast(builder, value, types.misc.unliteral(kind), wanted)
                pointer = cgutils.alloca_once_value(builder, value)
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        declared = cgutils.ir.FunctionType(cgutils.ir.VoidType(), [p.type for p in pointers])
        symbol = f"s2s_{letter}{name.literal_value}"
        builder.call(cgutils.get_or_insert_function(builder.module, declared, symbol), pointers)
        return builder.load(builder.bitcast(pointers[-1], cgutils.int32_t.as_pointer()))

    return types.int32(name, args), generate


@link("blas", "sgemm", "dgemm", "cgemm", "zgemm")
@register_jitable(forceinline=True)
def blas_product(a, turn_a, b, turn_b, inner, out):
    """out = a @ b, where an operand is transposed first if its flag says so.

    An operand may have more rows and columns than are used.
    """
    rows, columns = out.shape
    if (rows | inner | columns | a.shape[1] | b.shape[1]) >> 31:
        raise OverflowError("BLAS counts in 32 bits")  # so the NumPy version runs
    if rows and inner and columns:
        flag_a, flag_b = 84 if turn_a else 78, 84 if turn_b else 78  # "T" or "N"
        sizes = flag_b, flag_a, columns, rows, inner
        fortran("gemm", (*sizes, 1.0, b, b.shape[1], a, a.shape[1], 0.0, out, columns))
    else:
        clear(out)


@register_jitable(forceinline=True)
def matmul(a, turn_a, b, turn_b, inner, out):
    """The same for use in a loop, where small matrices are quicker without BLAS."""
    rows, columns = out.shape
    if rows * inner * columns > 256:
        blas_product(a, turn_a, b, turn_b, inner, out)
        return
    for i in range(rows):
        for j in range(columns):
            total = out.dtype.type(0)
            for k in range(inner):
                total += (a[k, i] if turn_a else a[i, k]) * (b[j, k] if turn_b else b[k, j])
            out[i, j] = total


@register_jitable(forceinline=True, error_model="numpy")
def eliminate(a, pivots):
    """What dgetrf does, in loops, which for a few rows cost less than calling it."""
    n = len(a)
    for c in range(n):
        best = c
        for r in range(c + 1, n):
            best = r if abs(a[c, r]) > abs(a[c, best]) else best
        pivots[c] = best + 1
        for j in range(n if best != c else 0):
            a[j, c], a[j, best] = a[j, best], a[j, c]
        if a[c, c] == 0.0:
            return False
        for r in range(c + 1, n):
            a[c, r] /= a[c, c]
            for j in range(c + 1, n):
                a[j, r] -= a[c, r] * a[j, c]
    return True


@register_jitable(forceinline=True, error_model="numpy")
def substitute(lu, pivots, transposed, rows):
    """What dgetrs does, in loops."""
    n = len(lu)
    for i in range(len(rows)):
        for c in range(0 if transposed else n):
            rows[i, c], rows[i, pivots[c] - 1] = rows[i, pivots[c] - 1], rows[i, c]
        for c in range(n):
            total = rows[i, c]
            for r in range(c):
                total -= (lu[c, r] if transposed else lu[r, c]) * rows[i, r]
            rows[i, c] = total / lu[c, c] if transposed else total
        for c in range(n - 1, -1, -1):
            total = rows[i, c]
            for r in range(c + 1, n):
                total -= (lu[c, r] if transposed else lu[r, c]) * rows[i, r]
            rows[i, c] = total if transposed else total / lu[c, c]
        for c in range(n - 1 if transposed else -1, -1, -1):
            rows[i, c], rows[i, pivots[c] - 1] = rows[i, pivots[c] - 1], rows[i, c]


@link("lapack", "dgetrf", "zgetrf")
@register_jitable(forceinline=True)
def lu_factor(a, pivots):
    """Replace a by its factors. Returns whether it is regular."""
    if len(a) <= FEW_ROWS:
        return eliminate(a, pivots)
    return fortran("getrf", (len(a), len(a), a, len(a), pivots, 0)) == 0


@link("lapack", "dgetrs", "zgetrs")
@register_jitable(forceinline=True)
def lu_solve(lu, pivots, transposed, rows):
    """Replace each row by the solution for it. Given a few at once, LAPACK would start threads."""
    n, flag = len(lu), 84 if transposed else 78  # "T" or "N"
    if n <= FEW_ROWS:
        substitute(lu, pivots, transposed, rows)
        return
    step = 1 if rows.size <= 1024 else len(rows)
    for first in range(0, len(rows), step):
        fortran("getrs", (flag, n, step, lu, n, pivots, rows[first], n, 0))


@link("blas", "dtrsm", "ztrsm")
@register_jitable(forceinline=True)
def lu_invert(lu, pivots, out):
    """The inverse, from the factors. dgetri is slower, since it gains little from threads."""
    n = len(lu)
    for i in range(n):
        for j in range(n):
            out[i, j] = out.dtype.type(np.float64(i == j))
    if n <= FEW_ROWS:
        substitute(lu, pivots, False, out)
        return
    step = max(n // 4 + 1, 32)  # the inverse of L is triangular, so each band starts further in
    for at in range(0, n, step):
        sizes = n - at, min(step, n - at)
        fortran("trsm", (76, 76, 78, 85, *sizes, 1.0, lu[at, at:], n, out[at, at:], n))  # "LLNU"
    fortran("trsm", (76, 85, 78, 78, n, n, 1.0, lu, n, out, n))  # "LUNN"
    for i in range(n - 1, -1, -1):
        other = pivots[i] - 1
        for j in range(n if other != i else 0):
            out[i, j], out[other, j] = out[other, j], out[i, j]


@link("blas", "dtrsm")
@register_jitable
def triangular_solve(a, lower, transposed, rows):
    """Replace each row by the solution for it."""
    side, half, flag = 76, 85 if lower else 76, 78 if transposed else 84  # "L", "U", "N", "T"
    fortran("trsm", (side, half, flag, 78, len(a), len(rows), 1.0, a, len(a), rows, len(a)))


@link("lapack", "dpotrf")
@register_jitable
def cholesky(a):
    """Replace the lower triangle of a by its factor. Returns whether it is positive definite."""
    return fortran("potrf", (85, len(a), a, len(a), 0)) == 0  # "U"


@link("lapack", "dtrtri")
@register_jitable
def invert_triangle(a):
    """Replace a lower triangular matrix by its inverse. Returns whether it is regular."""
    return fortran("trtri", (85, 78, len(a), a, len(a), 0)) == 0  # "U", "N"


@link("blas", "dtrmm")
@register_jitable
def triangular_product(a, transposed, on_left, out):
    """Multiply out, in place, by a lower triangular matrix or its transpose."""
    rows, columns = out.shape
    side, flag = 82 if on_left else 76, 84 if transposed else 78  # "R" or "L", "T" or "N"
    if rows * columns > 0:
        fortran("trmm", (side, 85, flag, 78, columns, rows, 1.0, a, len(a), out, columns))
