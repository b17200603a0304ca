"""What Numba does differently from Python, for code that was written under `numba.njit`."""

import functools
import importlib

from s2s.helpers.checks import NotDifferentiable


def check_precision(x, message):
    """Check that x has no narrow or unsigned dtype, which Numba and NumPy convert differently."""
    dtype = getattr(x, "dtype", None)
    if dtype is not None and dtype.name not in ("bool", "int64", "float64", "complex128"):
        raise NotDifferentiable(message)


def wrap_integer(n):
    """A Python integer wrapped round to 64 bits. Any other value is left as it is."""
    return (n + 2**63) % 2**64 - 2**63 if type(n) is int else n


def numba_power(a, b):
    """a ** b, which for two integers is an integer even if b is negative."""
    return wrap_integer(int(a**b)) if type(a) is type(b) is int else a**b


@functools.cache
def compiled_draw(module, name, count, keywords):
    import numba

    positional = [f"arg{k}" for k in range(count)]
    passed = ", ".join([*positional, *(f"{key}={key}" for key in keywords)])
    text = f"lambda {', '.join([*positional, *keywords])}: module.{name}({passed})"
    return numba.njit(eval(text, {"module": importlib.import_module(module)}))


def numba_draw(module, name, *args, **keywords):
    """Call a function of `random` or `numpy.random` on Numba's own generator."""
    return compiled_draw(module, name, len(args), tuple(keywords))(*args, *keywords.values())
