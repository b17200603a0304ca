"""Running a compiled kernel, and handing over to NumPy when it cannot go on."""

import logging
import warnings

import numpy as np
from numba.core import errors

from s2s.errors import PerformanceWarning

FIXED_UP_TO = 7  # a longer loop is better vectorised than unrolled
SHORT = 16  # the longest inner loop that is better turned inside out, and the fewest rows
MAX_VARIANTS = 4


class Unusual(Exception):
    """The compiled code met something that it leaves to the NumPy version."""


def if_set(x):
    """An argument for a kernel. A variable that has no value yet is left to the NumPy version."""
    if x is None:
        give_up()
    return x


def give_up():
    raise Unusual


# A derivative from the Python API puts its own functions in place of these two, by their names.


def when_numba_fails(kernel, error):
    warnings.warn(f"NumPy runs instead of {kernel.__name__}: {error}", stacklevel=4)


def when_numpy_takes_over():
    """Set a breakpoint here to catch compiled code that gives up."""


def warn_if_not_compiled(kernel, error):
    if isinstance(error, errors.NumbaError) or not kernel.signatures:
        when_numba_fails(kernel, error)


def hand_over(kernel):
    logging.getLogger("s2s").info("%s gave up, so NumPy runs instead", kernel.__name__)
    raise Unusual


def run(kernel, *args):
    """Call a kernel. It returns None on a bad index, an overflow, a zero divisor or the like."""
    try:
        results = kernel(*args)
    except Exception as error:
        warn_if_not_compiled(kernel, error)
        raise
    return hand_over(kernel) if results is None else results


def unless_interrupted(error):
    """Give no result, so that NumPy runs. But if a signal handler stopped the kernel, raise.

    The kernel has then returned with that exception pending, which Python wraps in a SystemError.
    """
    if isinstance(error, SystemError) and error.__cause__:
        raise error.__cause__ from None
    when_numpy_takes_over()


def fits(args, forms):
    """Whether each argument has the kind of number and the rank that kernels were written for."""
    for x, (kind, rank) in zip(args, forms):
        if not rank:
            if type(x) is not int and (kind == "int" or not isinstance(x, float)):
                return False
        elif type(x) is not np.ndarray or x.ndim != rank or x.dtype != kind or 1 in x.shape:
            return False
    return True


def warn_of_misfit(name, args, *guesses, warned=set()):  # noqa: B006
    """Say, once, that there are no kernels for such arguments."""
    if name not in warned and not any(fits(args, forms) for forms in guesses):
        warned.add(name)
        given = ", ".join(
            f"{x.dtype} array of shape {x.shape}" if type(x) is np.ndarray else type(x).__name__
            for x in args
        )
        message = (
            f"{name} has no machine code for ({given}), so it runs as Python. "
            "Run `s2s gen` again, with such arguments as --example."
        )
        warnings.warn(message, PerformanceWarning, stacklevel=3)


def small(kernel, sizes, inner=(), seen={}):  # noqa: B006
    """Sizes as the lengths of tuples, which Numba compiles in, so that short loops unroll.

    A large size is left to the run, as an empty tuple. So are all, once there are a few variants.
    One more item says that a size at one of the `inner` positions is short, so lanes may pay.
    """
    found = seen.get((kernel, sizes))
    if found is None:
        found = tuple((None,) * n if n <= FIXED_UP_TO else () for n in sizes)
        found += ((),) * any(sizes[k] <= SHORT for k in inner)
        variants = {given for (owner, _), given in list(seen.items()) if owner is kernel}
        if found not in variants and len(variants) >= MAX_VARIANTS:
            return ((),) * len(sizes)
        if len(seen) < 1000:
            seen[kernel, sizes] = found
    return found
