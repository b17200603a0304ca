"""SciPy's special functions of real numbers, for compiled kernels."""

import re

from llvmlite import binding
from numba.core import cgutils, types
from numba.extending import get_cython_function_address, intrinsic
from scipy.special import cython_special


def real_routines():
    """For each function that takes and gives doubles: its name in Cython, and how many it takes."""
    found = {}
    for key, capsule in cython_special.__pyx_capi__.items():
        typed = re.search(r'"double \(((?:double, )+)int __pyx_skip_dispatch\)"', repr(capsule))
        if typed:
            found[re.sub(r"^__pyx_fuse_[\d_]+", "", key)] = key, typed[1].count(",")
    return found


def link_special(function):
    """Make those routines known to the linker, by names that cached code can use."""
    for name, (key, _) in real_routines().items():
        address = get_cython_function_address(cython_special.__name__, key)
        binding.add_symbol(f"s2s_special_{name}", address)
    return function


@link_special
@intrinsic(prefer_literal=True)
def special_function(typing, name, *args):
    """`scipy.special.<name>(*args)`."""

    def generate(context, builder, signature, values):
        given = [*cgutils.unpack_tuple(builder, values[1]), cgutils.int32_t(0)]
        declared = cgutils.ir.FunctionType(given[0].type, [x.type for x in given])
        symbol = f"s2s_special_{name.literal_value}"
        return builder.call(cgutils.get_or_insert_function(builder.module, declared, symbol), given)

    return types.float64(name, types.containers.StarArgUniTuple(types.float64, len(args))), generate
