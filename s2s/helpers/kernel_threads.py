"""Shares a loop among threads that last only as long as it does.

With no pool, there is no state for the caller's own threads to share or for a fork to lose.
"""

import os
import sys

from numba.core import cgutils, types
from numba.extending import intrinsic, register_jitable


@register_jitable
def pieces_for(work, overhead):
    """How many pieces some work is worth, if each has sums of this size to hand back."""
    return min(max(work // (1_200_000 + 50 * overhead) // 2 * 2, 1), 64)


@register_jitable
def cut(count, piece, pieces, unit):
    """Where a piece starts. Pieces are whole multiples of the unit."""
    return min((count + unit - 1) // unit * piece // pieces * unit, count)


def call_c(builder, name, *args):
    declared = cgutils.ir.FunctionType(cgutils.int32_t, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), args)


def worker_for(context, module, compiled, job):
    """A C function that takes the next piece until none is left, and counts those that fail."""
    declared = cgutils.ir.FunctionType(cgutils.voidptr_t, [cgutils.voidptr_t])
    worker = cgutils.ir.Function(module, declared, module.get_unique_name("worker"))
    worker.linkage = "internal"
    builder, one = cgutils.ir.IRBuilder(worker.append_basic_block()), cgutils.intp_t(1)
    shared = builder.bitcast(worker.args[0], job.as_pointer())
    taken, failed, pieces, args = (cgutils.gep_inbounds(builder, shared, 0, k) for k in range(4))
    again = worker.append_basic_block()
    builder.branch(again)
    builder.position_at_end(again)
    piece = builder.atomic_rmw("add", taken, one, "monotonic")
    with builder.if_then(builder.icmp_signed(">=", piece, builder.load(pieces))):
        builder.ret(cgutils.voidptr_t(None))
    given = [piece, *cgutils.unpack_tuple(builder, builder.load(args))]
    status, _ = context.call_internal_no_propagate(
        builder, compiled.fndesc, compiled.signature, given
    )
    builder.atomic_rmw("add", failed, builder.zext(status.is_error, one.type), "monotonic")
    builder.branch(again)
    return worker


def move_off_this_core(builder, thread):
    """Linux may queue a new thread behind its parent for milliseconds while another core idles."""
    word, own = cgutils.intp_t, cgutils.int32_t(0)
    allowed, size = cgutils.alloca_once(builder, word, size=16), word(128)  # a bit for each core
    core = builder.sext(call_c(builder, "sched_getcpu"), word)
    known = cgutils.is_null(builder, call_c(builder, "sched_getaffinity", own, size, allowed))
    with builder.if_then(builder.and_(known, builder.icmp_unsigned("<", core, word(1024)))):
        place = builder.gep(allowed, [builder.lshr(core, word(6))])
        usual, bit = builder.load(place), builder.shl(word(1), builder.and_(core, word(63)))
        for cores in (builder.and_(usual, builder.not_(bit)), usual):  # it may come back later
            builder.store(cores, place)
            call_c(builder, "pthread_setaffinity_np", thread, size, allowed)


def run_on_threads(builder, worker, job, count):
    """Call the worker here, and on as many more threads as can be started, up to `count` in all."""
    if os.name != "posix":
        builder.call(worker, [job])
        return
    zero, null = cgutils.intp_t(0), cgutils.voidptr_t(None)
    handles = cgutils.alloca_once(builder, cgutils.intp_t, size=64)
    started, entry = cgutils.alloca_once_value(builder, zero), builder.bitcast(worker, null.type)
    with cgutils.for_range(builder, count, start=zero.type(1)):
        so_far = builder.load(started)
        error = call_c(builder, "pthread_create", builder.gep(handles, [so_far]), null, entry, job)
        with builder.if_then(cgutils.is_null(builder, error)):
            builder.store(builder.add(so_far, zero.type(1)), started)
            if sys.platform == "linux":
                move_off_this_core(builder, builder.load(builder.gep(handles, [so_far])))
    builder.call(worker, [job])
    with cgutils.for_range(builder, builder.load(started)) as loop:
        call_c(builder, "pthread_join", builder.load(builder.gep(handles, [loop.index])), null)


@intrinsic
def in_parallel(typing, part, pieces, threads, args):
    """Call part(piece, *args) for each piece. Returns whether all the calls succeeded."""
    signature = part.get_call_type(typing, (types.intp, *map(types.misc.unliteral, args)), {})
    compiled = part.dispatcher.overloads[signature.args]

    def generate(context, builder, _, values):
        context.add_linking_libs([compiled.library])
        zero, (_, pieces, threads, given) = cgutils.intp_t(0), values
        fields = cgutils.make_anonymous_struct(builder, [zero, zero, pieces, given])
        job = cgutils.alloca_once_value(builder, fields)
        worker = worker_for(context, builder.module, compiled, fields.type)
        fewer = builder.select(builder.icmp_signed("<", pieces, threads), pieces, threads)
        run_on_threads(builder, worker, builder.bitcast(job, cgutils.voidptr_t), fewer)
        failed = builder.load(cgutils.gep_inbounds(builder, job, 0, 1))
        return cgutils.is_null(builder, failed)

    return types.boolean(
        part, types.intp, types.intp, types.containers.Tuple(signature.args[1:])
    ), generate
