"""Lets Ctrl-C, or any signal whose handler raises, stop a compiled kernel.

Python runs signal handlers only when asked to, so a long loop asks about 20 times a second. If a
handler raises, the kernel frees its arrays and returns with the exception still pending.
"""

import os

from numba.core import cgutils, types
from numba.extending import intrinsic

WORK_BETWEEN_LOOKS = 2**22  # at the clock, in additions or the like


def call_c(builder, name, *args):
    declared = cgutils.ir.FunctionType(cgutils.int32_t, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), args)


def define_poll(context, poll):
    """Give `poll(last)` its body. It returns when handlers last ran, or 0 if one has now raised."""
    builder, (last,) = cgutils.ir.IRBuilder(poll.append_basic_block()), poll.args
    now = builder.or_(call_c(builder, "clock"), last.type(1))
    with builder.if_then(cgutils.is_null(builder, last)):
        builder.ret(now)
    # Taking the GIL can mean waiting for another thread, so it must be rare.
    period = last.type(50 if os.name == "nt" else 50_000)
    with builder.if_then(builder.icmp_unsigned("<", builder.sub(now, last), period)):
        builder.ret(last)
    python = context.get_python_api(builder)
    gil = python.gil_ensure()
    calm = cgutils.is_null(builder, call_c(builder, "PyErr_CheckSignals"))
    python.gil_release(gil)
    builder.ret(builder.select(calm, now, last.type(0)))


def handler_raised(context, builder, last):
    """Run the handlers of pending signals if it is time. `last` points to when they last ran."""
    declared = cgutils.ir.FunctionType(cgutils.int32_t, [cgutils.int32_t])
    poll = cgutils.get_or_insert_function(builder.module, declared, "s2s_poll")
    if poll.is_declaration:
        poll.linkage = "linkonce"
        for promise in ("cold", "noinline", "nounwind", "inaccessiblememonly"):
            poll.attributes.add(promise)  # so that the loop round the call stays as fast
        define_poll(context, poll)
    builder.store(builder.call(poll, [builder.load(last)]), last)
    return cgutils.is_null(builder, builder.load(last))


@intrinsic
def interrupted(typing, work):
    """Count the work of one trip of a loop. Returns whether a signal handler has raised."""

    def generate(context, builder, signature, args):
        word, own = args[0].type, vars(builder.function)
        if "polling" not in own:  # all the loops of a kernel share these, which start at zero
            own["polling"] = [cgutils.alloca_once(builder, t) for t in (word, cgutils.int32_t)]
        (done, last), raised = own["polling"], cgutils.alloca_once_value(builder, cgutils.false_bit)
        total = builder.add(builder.load(done), args[0])
        builder.store(total, done)
        due = builder.icmp_unsigned(">", total, word(WORK_BETWEEN_LOOKS))
        with builder.if_then(due, likely=False):
            builder.store(word(0), done)
            builder.store(handler_raised(context, builder, last), raised)
        return builder.load(raised)

    return types.boolean(types.int64), generate
