"""Memory for a kernel's temporary arrays, which a derivative keeps from one call to the next.

The system allocator hands large freed blocks back, and fetching their pages again can take longer
than the arithmetic. A *workspace* is one array of integers. Its first element counts the bytes that
the running kernel has asked for, and the temporaries follow. Results never lie in it.
"""

import collections

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from s2s.helpers.kernel import hand_over, warn_if_not_compiled

MAX_WORKSPACE = 2**26  # bytes; a temporary that does not fit is allocated as usual
GAP = 192  # bytes between temporaries: room to align them, and to keep them off one cache set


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
    """The product of some sizes. If one is negative, or it overflows, more than any memory."""
    total, bad = factors[0].type(1), cgutils.false_bit
    for factor in factors:
        both = builder.smul_with_overflow(total, factor)
        total = builder.extract_value(both, 0)
        bad = builder.or_(
            builder.or_(bad, builder.extract_value(both, 1)), cgutils.is_neg_int(builder, factor)
        )
    too_much = total.type(2**62)
    return builder.select(
        builder.or_(bad, builder.icmp_signed(">", total, too_much)), too_much, total
    )


def reserve(context, builder, workspace, size):
    """The address of some bytes, and their owner if they did not fit in the workspace."""
    word, used = size.type, builder.load(workspace.data)
    end = builder.add(builder.add(used, size), word(GAP))
    allowed = builder.icmp_signed("<", end, word(MAX_WORKSPACE))
    builder.store(builder.select(allowed, end, used), workspace.data)
    start = builder.add(builder.ptrtoint(workspace.data, word), builder.add(used, word(8 + 63)))
    aligned = builder.inttoptr(builder.and_(start, word(-64)), cgutils.voidptr_t)
    data = cgutils.alloca_once_value(builder, aligned)
    owner = cgutils.alloca_once_value(builder, cgutils.voidptr_t(None))
    with builder.if_then(builder.icmp_signed(">", end, builder.mul(workspace.nitems, word(8)))):
        builder.store(context.nrt.meminfo_alloc_aligned(builder, size, 64), owner)
        builder.store(context.nrt.meminfo_data(builder, builder.load(owner)), data)
    return builder.load(data), builder.load(owner)


def array_at(context, builder, made, sizes, allocate):
    """A new array, in the memory whose address and owner `allocate(size)` gives."""
    strides = [sizes[0].type(context.get_abi_sizeof(context.get_data_type(made.dtype)))]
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
def borrow(typing, workspace, shape, dtype):
    """`np.empty(shape, dtype)`, for an array that is not used after the kernel returns."""
    made = types.Array(dtype.dtype, len(shape), "C")

    def generate(context, builder, signature, args):
        room = context.make_array(workspace)(context, builder, args[0])
        sizes = cgutils.unpack_tuple(builder, args[1])
        return array_at(context, builder, made, sizes, lambda n: reserve(context, builder, room, n))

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
