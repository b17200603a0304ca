"""Shares a loop among threads that last only as long as it does.

With no pool, there is no state for the caller's own threads to share or for a fork to lose.
"""

import contextlib
import os
import sys

import numba
from numba.core import cgutils, compiler, types
from numba.extending import intrinsic, register_jitable

from s2s.helpers.kernel_interrupts import call_c, handler_raised
from s2s.helpers.kernel_math import maximum, minimum

MAX_THREADS = 64


@register_jitable(error_model="numpy")
def pieces_for(work, overhead):
    """How many pieces some work is worth, if each has sums of this size to hand back."""
    # A vast loop gets more pieces than threads, since Ctrl-C has to wait for the end of a piece.
    most = maximum(minimum(work >> 27, 2**24 // (abs(overhead) + 1)), MAX_THREADS)
    return minimum(maximum(work // (1_200_000 + 50 * overhead) & -2, 1), most)


@register_jitable(error_model="numpy")
def cut(count, piece, pieces, unit):
    """Where a piece starts. Pieces are whole multiples of the unit."""
    return minimum((count + unit - 1) // unit * piece // pieces * unit, count)


def threads_allowed():
    """What `numba.get_num_threads` gives, without starting Numba's own pool to find out."""
    started = getattr(sys.modules.get("numba.np.ufunc.parallel"), "_is_initialized", False)
    return numba.get_num_threads() if started else numba.config.NUMBA_NUM_THREADS


def fields_of(builder, job):
    """Pointers to the pieces taken, failed and in all, to whether threads may end, and to args."""
    return [cgutils.gep_inbounds(builder, job, 0, k) for k in range(5)]


def new_function(module, name, result, argument):
    declared = cgutils.ir.FunctionType(result, [argument])
    function = cgutils.ir.Function(module, declared, module.get_unique_name(name))
    function.linkage = "internal"
    return function, cgutils.ir.IRBuilder(function.append_basic_block())


def step_for(context, module, compiled, job):
    """A C function that runs the next piece. It returns false if there is none, or one failed."""
    step, builder = new_function(module, "step", cgutils.bool_t, job)
    step.attributes.add("noinline")
    taken, failed, pieces, _, args = fields_of(builder, step.args[0])
    piece = builder.atomic_rmw("add", taken, cgutils.intp_t(1), "monotonic")
    stopped = cgutils.is_not_null(builder, builder.load_atomic(failed, "monotonic", 8))
    with builder.if_then(
        builder.or_(stopped, builder.icmp_signed(">=", piece, builder.load(pieces)))
    ):
        builder.ret(cgutils.false_bit)
    given = [piece, *cgutils.unpack_tuple(builder, builder.load(args))]
    status, finished = context.call_internal_no_propagate(
        builder, compiled.fndesc, compiled.signature, given
    )
    gave_up = builder.select(status.is_error, cgutils.true_bit, builder.not_(finished))
    builder.atomic_rmw("add", failed, builder.zext(gave_up, piece.type), "monotonic")
    builder.ret(cgutils.true_bit)
    return step


@contextlib.contextmanager
def repeat_while(builder, condition):
    """Write a loop, whose body is what the `with` statement writes."""
    head = builder.append_basic_block()
    builder.branch(head)
    builder.position_at_end(head)
    with builder.if_then(condition()):
        yield
        builder.branch(head)


def worker_for(module, step):
    """What a new thread runs. It does not end until its parent has placed it on a core."""
    worker, builder = new_function(module, "worker", cgutils.voidptr_t, step.args[0].type)
    released = fields_of(builder, worker.args[0])[3]
    with repeat_while(builder, lambda: builder.call(step, worker.args)):
        pass
    with repeat_while(
        builder, lambda: cgutils.is_null(builder, builder.load_atomic(released, "acquire", 8))
    ):
        call_c(builder, "sched_yield")
    builder.ret(cgutils.voidptr_t(None))
    return worker


def move_off_this_core(builder, thread):
    """Linux may queue a new thread behind its parent for milliseconds while another core idles.

    The thread must still be alive, or the call would change the affinity of the caller.
    """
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


@contextlib.contextmanager
def helped_by_threads(builder, step, job, count):
    """Have other threads take pieces meanwhile: as many as can be started, up to `count` in all."""
    if os.name != "posix":
        yield
        return
    zero, null = cgutils.intp_t(0), cgutils.voidptr_t(None)
    handles = cgutils.alloca_once(builder, cgutils.intp_t, size=MAX_THREADS)
    started = cgutils.alloca_once_value(builder, zero)
    entry, given = (builder.bitcast(x, null.type) for x in (worker_for(builder.module, step), job))
    with cgutils.for_range(builder, count, start=zero.type(1)):
        so_far = builder.load(started)
        handle = builder.gep(handles, [so_far])
        error = call_c(builder, "pthread_create", handle, null, entry, given)
        with builder.if_then(cgutils.is_null(builder, error)):
            builder.store(builder.add(so_far, zero.type(1)), started)
            if sys.platform == "linux":
                move_off_this_core(builder, builder.load(handle))
    builder.store_atomic(zero.type(1), fields_of(builder, job)[3], "release", 8)
    yield
    with cgutils.for_range(builder, builder.load(started)) as loop:
        call_c(builder, "pthread_join", builder.load(builder.gep(handles, [loop.index])), null)


def take_pieces(context, builder, step, job):
    """Do the calling thread's share. Between pieces of a large loop, it lets signals be handled."""
    _, failed, pieces, _, _ = fields_of(builder, job)
    last = cgutils.alloca_once_value(builder, cgutils.int32_t(0))
    is_large = builder.icmp_signed(">=", builder.load(pieces), cgutils.intp_t(MAX_THREADS))
    with repeat_while(builder, lambda: builder.call(step, [job])), builder.if_then(is_large):
        raised = builder.zext(handler_raised(context, builder, last), cgutils.intp_t)
        builder.atomic_rmw("add", failed, raised, "monotonic")


def compiled_along(context, part, args):
    """Compile a part into the library of its kernel, so that LLVM goes through it only once."""
    flags = part.targetdescr.options.parse_as_flags(compiler.Flags(), part.targetoptions)
    flags.no_compile = True
    flags.noalias = True  # a part reaches what it writes by one name, so its loops can vectorise
    pipeline = part._compiler.pipeline_class
    contexts, library = (part.typingctx, part.targetctx), context.active_code_library
    return compiler.compile_extra(
        *contexts, part.py_func, args, types.boolean, flags, {}, library, pipeline
    )


@intrinsic
def in_parallel(typing, part, pieces, threads, args):
    """Call part(piece, *args) for each piece. Returns whether all the calls returned True."""
    kinds = tuple(map(types.misc.unliteral, args))

    def generate(context, builder, _, values):
        compiled = compiled_along(context, part.dispatcher, (types.intp, *kinds))
        zero, (_, pieces, threads, given) = cgutils.intp_t(0), values
        fields = cgutils.make_anonymous_struct(builder, [zero, zero, pieces, zero, given])
        job = cgutils.alloca_once_value(builder, fields)
        step = step_for(context, builder.module, compiled, job.type)
        for most in (pieces, zero.type(MAX_THREADS)):
            threads = builder.select(builder.icmp_signed("<", most, threads), most, threads)
        with helped_by_threads(builder, step, job, threads):
            take_pieces(context, builder, step, job)
        return cgutils.is_null(builder, builder.load(fields_of(builder, job)[1]))

    return types.boolean(part, types.intp, types.intp, types.containers.Tuple(kinds)), generate
