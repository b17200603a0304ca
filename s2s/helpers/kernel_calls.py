"""Lets a kernel call Python functions, for its effects and for what has no compiled form.

The functions reach the kernel as an argument, so its machine code can be cached. Python objects
stay in a list, and the kernel knows them only by their positions there.
"""

import ctypes

import numpy as np
from numba.core import cgutils, sigutils, types
from numba.extending import intrinsic, register_jitable

from s2s.helpers.kernel import Unusual
from s2s.helpers.kernel_interrupts import call_c


def bridge(objects, *functions):
    """An array that holds the address of the tuple of these, and keeps that alive."""
    return np.frombuffer(memoryview(ctypes.py_object((objects, *functions))), np.intp)


def keep(objects, x):
    objects.append(x)
    return len(objects) - 1


def new_array(x, dtype, rank):
    """A result as the kernel expects it, in memory that the kernel may write to."""
    if type(x) is not np.ndarray or x.dtype != dtype or x.ndim != rank:
        raise Unusual
    return x.copy()


def fractional(x):
    """A number that may be an int in the model. A kernel cannot tell, if it is whole."""
    if not x.imag and x.real.is_integer():
        raise Unusual
    return x


def or_none(is_set, x):
    return x if is_set else None


@register_jitable
def extent(array, axis):
    return array.shape[axis]


def unbox_results(context, builder, python, returned, kinds, places):
    """Store each item of a tuple in its place. One that does not fit leaves an exception set."""
    for position, (kind, place) in enumerate(zip(kinds, places)):
        with builder.if_then(cgutils.is_null(builder, python.err_occurred())):
            native = python.to_native_value(kind, python.tuple_getitem(returned, position))
            with builder.if_then(builder.not_(native.is_error)):
                builder.store(native.value, place)
    python.decref(returned)


@intrinsic(prefer_literal=True)
def call_out(typing, bridge, number, gives, *args):
    """Call the bridge's function of that number. Returns whether it returned, and its results.

    An ordinary exception is dropped, since the NumPy version will meet it. Ctrl-C stays pending.
    """
    if not isinstance(gives, types.misc.StringLiteral):
        return None
    kinds = sigutils.normalize_signature(f"none({gives.literal_value})")[0]
    given = [types.misc.unliteral(kind) for kind in args]
    answer = types.containers.Tuple([types.boolean, *kinds])

    def generate(context, builder, signature, values):
        python, constants = context.get_python_api(builder), context.get_env_manager(builder)
        places = [cgutils.alloca_once(builder, context.get_value_type(kind)) for kind in kinds]
        for place in places:
            builder.store(place.type.pointee(None), place)
        address = builder.load(context.make_array(bridge)(context, builder, values[0]).data)
        table, gil = builder.inttoptr(address, python.pyobj), python.gil_ensure()
        boxed = []
        for kind, value in zip(given, cgutils.unpack_tuple(builder, values[3])):
            context.nrt.incref(builder, kind, value)
            boxed.append(python.from_native_value(kind, value, constants))
        function = python.tuple_getitem(table, number.literal_value)
        returned = cgutils.alloca_once_value(builder, python.pyobj(None))
        with builder.if_then(cgutils.is_null(builder, python.err_occurred())):
            objects = python.tuple_getitem(table, 0)
            builder.store(python.call_function_objargs(function, [objects, *boxed]), returned)
        for item in boxed:
            python.decref(item)
        with builder.if_then(cgutils.is_not_null(builder, builder.load(returned))):
            unbox_results(context, builder, python, builder.load(returned), kinds, places)
        ok = cgutils.is_null(builder, python.err_occurred())
        with builder.if_then(builder.not_(ok), likely=False):
            ordinary = call_c(
                builder, "PyErr_ExceptionMatches", python.get_c_object("PyExc_Exception")
            )
            with builder.if_then(cgutils.is_not_null(builder, ordinary)):
                python.err_clear()
        python.gil_release(gil)
        return context.make_tuple(builder, answer, [ok, *map(builder.load, places)])

    return answer(bridge, number, gives, types.containers.StarArgTuple(given)), generate
