"""Memory for a kernel's temporary arrays, which a derivative keeps from one call to the next.

The system allocator hands large freed blocks back, and fetching their pages again can take longer
than the arithmetic. A *workspace* is one array of integers. Its first element counts the bytes that
the running kernel has asked for, and the temporaries follow. Results never lie in it.
"""

import collections
import functools
import mmap
import sys

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from s2s.helpers.kernel import hand_over, warn_if_not_compiled
from s2s.helpers.kernel_interrupts import call_c

MAX_WORKSPACE = 2**26  # bytes; a temporary that does not fit is allocated as usual
GAP = 192  # bytes between temporaries: room to align them, and to keep them off one cache set
STACK_BYTES = 512  # the most that one array takes there


class Workspaces:
    """Those that no call is using. They are freed with this module."""

    spare = collections.deque[np.ndarray](maxlen=4)


def run_in_workspace(kernel, *args):
    """`run`, with a workspace for this call alone. One that proves too small is replaced."""
    try:
        workspace = Workspaces.spare.pop()
    except IndexError:
        workspace = np.empty(1, np.int64)
    try:
        results = kernel(*args, workspace)
    except Exception as error:
        warn_if_not_compiled(kernel, error)
        raise
    if workspace.item(0) > workspace.nbytes:
        workspace = np.empty(workspace.item(0) // 8 + 1, np.int64)
    Workspaces.spare.append(workspace)
    return hand_over(kernel) if results is None else results


def checked_product(builder, factors):
    """The product of some sizes. If it overflows, more than any memory."""
    total, bad = factors[0].type(1), cgutils.false_bit
    for factor in factors:
        both = builder.smul_with_overflow(total, factor)
        total = builder.extract_value(both, 0)
        bad = builder.or_(bad, builder.extract_value(both, 1))
    too_much = total.type(2**62)
    return builder.select(
        builder.or_(bad, builder.icmp_signed(">", total, too_much)), too_much, total
    )


def ask_for_huge_pages(builder, data, size):
    """As NumPy does. Faulting in a large array 4 kB at a time takes longer than computing it."""
    if sys.platform == "linux":
        with builder.if_then(builder.icmp_signed(">=", size, size.type(2**22))):
            page = builder.and_(builder.ptrtoint(data, size.type), size.type(-mmap.PAGESIZE))
            call_c(builder, "madvise", page, size, cgutils.int32_t(14))  # MADV_HUGEPAGE


def define_reserve(context, function):
    """Give `reserve(workspace, length, size, owner)` its body. It returns an address, or null.

    Bytes that do not fit in the workspace, if there is one, come from Numba and get an owner.
    """
    builder = cgutils.ir.IRBuilder(function.append_basic_block())
    (workspace, length, size, owner), word = function.args, cgutils.intp_t
    builder.store(cgutils.voidptr_t(None), owner)
    with builder.if_then(cgutils.is_not_null(builder, length)):
        used = builder.load(workspace)
        end = builder.add(builder.add(used, size), word(GAP))
        allowed = builder.icmp_signed("<", end, word(MAX_WORKSPACE))
        builder.store(builder.select(allowed, end, used), workspace)
        with builder.if_then(builder.icmp_signed("<=", end, builder.mul(length, word(8)))):
            start = builder.add(builder.ptrtoint(workspace, word), builder.add(used, word(8 + 63)))
            builder.ret(builder.inttoptr(builder.and_(start, word(-64)), cgutils.voidptr_t))
    block = context.nrt.meminfo_alloc_aligned_unchecked(builder, size, 64)
    with builder.if_then(cgutils.is_null(builder, block)):
        builder.ret(block)
    builder.store(block, owner)
    ask_for_huge_pages(builder, data := context.nrt.meminfo_data(builder, block), size)
    builder.ret(data)


def call_unseen(builder, name, result, args, define):
    """Call a function that LLVM may not look inside. `define` writes it, on the first call."""
    declared = cgutils.ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, declared, name)
    if function.is_declaration:
        function.linkage = "linkonce"
        function.attributes.add("noinline")
        function.return_value.add_attribute("noalias")
        define(function)
    return builder.call(function, args)


def define_notice(function):
    cgutils.ir.IRBuilder(function.append_basic_block()).ret(cgutils.voidptr_t(None))


def reserve(context, builder, workspace, length, size):
    """New memory and its owner. LLVM knows that it overlaps no other, so short loops vectorise.

    It would then make a loop that copies into a call of `memcpy`, which on some processors is many
    times slower for a shift by one element. llvmlite does not list the attribute that prevents it.
    """
    set.add(builder.function.attributes, '"no-builtin-memcpy"')
    owner = cgutils.alloca_once(builder, cgutils.voidptr_t)
    args, define = (workspace, length, size, owner), functools.partial(define_reserve, context)
    data = call_unseen(builder, "s2s_reserve", cgutils.voidptr_t, args, define)
    cgutils.guard_memory_error(context, builder, data, "an array of a kernel is too large")
    # The address escapes here, so that no use of it moves past freeing it.
    call_unseen(builder, "s2s_notice", cgutils.voidptr_t, [data], define_notice)
    return data, builder.load(owner)


def array_at(context, builder, made, sizes, allocate):
    """A new array, in the memory whose address and owner `allocate(size)` gives.

    A size may be negative, if the array is made ahead of a branch that is then not taken.
    """
    sizes = [builder.select(cgutils.is_neg_int(builder, n), n.type(0), n) for n in sizes]
    strides = [sizes[0].type(getattr(made.dtype, "bitwidth", 8) // 8)]
    for size in reversed(sizes[1:]):
        strides.insert(0, builder.mul(strides[0], size))
    data, owner = allocate(checked_product(builder, [strides[-1], *sizes]))
    data = builder.bitcast(data, context.get_data_type(made.dtype).as_pointer())
    shape = cgutils.pack_array(builder, sizes)
    count = sizes[0]
    for size in sizes[1:]:
        count = builder.mul(count, size)
    fields = {"meminfo": owner, "nitems": count, "itemsize": strides[-1], "data": data}
    fields |= {"shape": shape, "strides": cgutils.pack_array(builder, strides)}
    model = context.data_model_manager[made]
    array = model.get_value_type()(None)
    for name, value in fields.items():
        array = builder.insert_value(array, value, model.get_field_position(name))
    return array


@intrinsic
def allocate(typing, shape, dtype):
    """`np.empty(shape, dtype)`, which Numba would take longer to compile."""
    made = types.Array(dtype.dtype, len(shape), "C")

    def generate(context, builder, signature, args):
        no_workspace = cgutils.intp_t.as_pointer()(None), cgutils.intp_t(0)
        take = functools.partial(reserve, context, builder, *no_workspace)
        return array_at(context, builder, made, cgutils.unpack_tuple(builder, args[0]), take)

    return made(types.containers.UniTuple(types.intp, len(shape)), dtype), generate


@intrinsic
def borrow(typing, workspace, shape, dtype):
    """`np.empty(shape, dtype)`, for an array that is not used after the kernel returns."""
    made = types.Array(dtype.dtype, len(shape), "C")

    def generate(context, builder, signature, args):
        place = context.data_model_manager[workspace].get_field_position
        room = [builder.extract_value(args[0], place(name)) for name in ("data", "nitems")]
        take = functools.partial(reserve, context, builder, *room)
        return array_at(context, builder, made, cgutils.unpack_tuple(builder, args[1]), take)

    return made(workspace, types.containers.UniTuple(types.intp, len(shape)), dtype), generate


@intrinsic
def on_stack(typing, workspace, shape, dtype):
    """`borrow`, for an array that may be small and of a fixed size. It then lives in registers.

    The workspace may be None.
    """
    made = types.Array(dtype.dtype, len(shape), "C")

    def generate(context, builder, signature, args):
        start, length = cgutils.intp_t.as_pointer()(None), cgutils.intp_t(0)
        if workspace != types.none:
            place = context.data_model_manager[workspace].get_field_position
            start, length = (builder.extract_value(args[0], place(x)) for x in ("data", "nitems"))

        def take(size):
            slot = cgutils.alloca_once(builder, cgutils.ir.DoubleType(), STACK_BYTES // 8)
            data = cgutils.alloca_once_value(builder, builder.bitcast(slot, cgutils.voidptr_t))
            owner = cgutils.alloca_once_value(builder, cgutils.voidptr_t(None))
            with builder.if_then(builder.icmp_signed(">", size, size.type(STACK_BYTES))):
                reserved = reserve(context, builder, start, length, size)
                for value, cell in zip(reserved, (data, owner)):
                    builder.store(value, cell)
            return builder.load(data), builder.load(owner)

        return array_at(context, builder, made, cgutils.unpack_tuple(builder, args[1]), take)

    return made(workspace, types.containers.UniTuple(types.intp, len(shape)), dtype), generate


@intrinsic
def as_matrix(typing, array, rows, columns):
    """The first elements of a contiguous array, seen as a matrix."""
    made = array.copy(ndim=2, layout="C")

    def generate(context, builder, signature, args):
        parts = context.make_array(array)(context, builder, args[0])
        context.nrt.incref(builder, array, args[0])
        return array_at(context, builder, made, args[1:], lambda _: (parts.data, parts.meminfo))

    return made(array, types.intp, types.intp), generate


@intrinsic
def clear(typing, array):
    """Fill a contiguous array with zeros."""

    def generate(context, builder, signature, args):
        place = context.data_model_manager[array].get_field_position
        data, *size = (
            builder.extract_value(args[0], place(x)) for x in ("data", "nitems", "itemsize")
        )
        cgutils.memset(builder, data, builder.mul(*size), 0)
        return context.get_dummy_value()

    return (types.none(array), generate) if array.layout == "C" else None


@intrinsic
def has_shape(typing, array, shape):
    """`array.shape == shape`, which Numba would take longer to compile."""

    def generate(context, builder, signature, args):
        place = context.data_model_manager[array].get_field_position
        own, same = builder.extract_value(args[0], place("shape")), cgutils.true_bit
        for pair in zip(*(cgutils.unpack_tuple(builder, sizes) for sizes in (own, args[1]))):
            same = builder.and_(same, builder.icmp_signed("==", *pair))
        return same

    return types.boolean(array, types.containers.UniTuple(types.intp, array.ndim)), generate
