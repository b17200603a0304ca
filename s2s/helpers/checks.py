"""Guards on what a generated module assumes."""

import collections
import contextlib
import numbers

import numpy as np


class NotDifferentiable(NotImplementedError):
    """The run took a path that has no derivative."""


def refuse(message):
    raise NotDifferentiable(message)


def refuse_if_used(derivative, message):
    """Fail if a derivative has reached something that it cannot pass through."""
    if isinstance(derivative, list | tuple | dict):
        for item in derivative.values() if isinstance(derivative, dict) else derivative:
            refuse_if_used(item, message)
    elif np.any(derivative):
        raise NotDifferentiable(message)


def no_tangent(x, message):
    raise NotDifferentiable(message)


def check_real(**arguments):
    """Check that each argument is a real number or a NumPy array of them."""
    for name, x in arguments.items():
        is_array = type(x) is np.ndarray and x.dtype.kind in "biuf"
        if not (is_array or isinstance(x, numbers.Real)):
            raise TypeError(f"{name} must be a real number or a real NumPy array")


def check_scalar(**arguments):
    """Check that each argument is a real number."""
    for name, x in arguments.items():
        if not isinstance(x, float | numbers.Real):
            raise TypeError(f"{name} must be a real number")


def check_integer(**arguments):
    """Check that each argument is an integer."""
    for name, x in arguments.items():
        if not isinstance(x, int | np.integer):
            raise TypeError(f"{name} must be an integer")


def check_array(x, name, dtype):
    """Check that an argument is an array of the type that this module was generated for."""
    if not (type(x) is np.ndarray and np.issubdtype(x.dtype, dtype)):
        raise TypeError(f"{name} must be a NumPy array of {dtype.__name__}")


def check_arrays(usual=None, /, **arguments):
    """Check each (array, shape), or (array, shape, dtype) if the dtype is not the usual one."""
    sizes = dict[str, int]()
    for name, (x, shape, *own) in arguments.items():
        axes, dtype = shape.split(), own[0] if own else usual
        if type(x) is not np.ndarray or x.ndim != len(axes):
            raise TypeError(f"{name} must be a NumPy array with ndim {len(axes)}")
        if not (issubclass(x.dtype.type, dtype) if dtype else x.dtype.kind in "biuf"):
            raise TypeError(f"{name} must hold {dtype or 'reals'}, not {x.dtype}")
        for axis, n in zip(axes, x.shape):
            size = int(axis) if axis.isdigit() else sizes.setdefault(axis, n)
            if n != size and axis != "_":
                raise TypeError(f"{name} must have shape {shape!r}, {axis} = {size}")


def check_value(x, name, value):
    """Check that an argument has the value that this module was generated for."""
    if type(x) is not type(value) or x != value:
        raise TypeError(f"{name} must be {value!r}")


def as_real(x):
    """x as a float. Unlike float(x), this refuses NumPy's complex numbers too."""
    return x if type(x) is float else float(x.tolist() if hasattr(x, "dtype") else x)


def as_float(x):
    """A real number or array, with integers made floating point."""
    if isinstance(x, (np.ndarray, np.floating)):
        return x if x.dtype.kind == "f" else x.astype(float)
    return float(x)


def as_numeric(x):
    """A number or a plain array. Other types give the operators meanings of their own."""
    if type(x) is np.ndarray or isinstance(x, float | numbers.Number | np.bool_):
        return x
    if isinstance(x, list | tuple | range | np.memmap):
        return np.asarray(x)
    raise NotDifferentiable(
        f"a {type(x).__name__} is used in arithmetic with a differentiated value; "
        "convert it with np.asarray first"
    )


def as_factor(x):
    """A constant factor of a matrix product, which may also be a sparse matrix."""
    sparse = type(x).__module__.startswith("scipy.sparse") and x.ndim == 2
    return x if sparse else as_numeric(x)


def check_inexact(x, message):
    """Check that storing a differentiated value in x does not round it."""
    if np.asarray(x).dtype.kind not in "fc":
        raise NotDifferentiable(message)


def check_separate(x, *others):
    """Check that an argument which is written to is not also another argument."""
    if any(np.may_share_memory(x, other) and np.shares_memory(x, other) for other in others):
        raise NotDifferentiable("an argument that is written to overlaps another; pass a copy")


def check_container(x, message):
    """Check that an object stores a differentiated value just as a list or a dict would."""
    if type(x).__setitem__ not in (
        list.__setitem__,
        dict.__setitem__,
        collections.OrderedDict.__setitem__,
    ):
        raise NotDifferentiable(message)


def check_copy(target, source, message):
    """Fail if `target[...] = source` would read an element that it has already overwritten.

    NumPy guards against every overlap but that of two vectors whose strides have the same sign.
    """
    if np.ndim(target) == np.ndim(source) == 1 and np.shares_memory(target, source):
        order = 1 if target.strides[0] > 0 else -1
        to, of = (x.ctypes.data + x.strides[0] * np.arange(len(x)) for x in (target, source))
        to, of, step = to[::order], of[::order], source.strides[0] * order
        _, written, read = np.intersect1d(to, of, return_indices=True)
        backwards = of[0] < to[0] < of[-1] + step
        if step > 0 and len(of) > 1 and np.any(written > read if backwards else written < read):
            raise NotDifferentiable(message)


def check_length(sequence, count):
    if len(sequence) != count:
        raise ValueError(f"expected {count} values to unpack, got {len(sequence)}")


def as_scalar(result):
    """The result of a function whose gradient is wanted."""
    if isinstance(result, np.ndarray) and result.ndim == 0:
        result = result[()]
    if isinstance(result, (float, numbers.Real)):
        return result
    what = f"shape {result.shape}" if getattr(result, "shape", ()) else type(result).__name__
    advice = "reduce it with np.sum, or use vjp or jacobian"
    raise TypeError(f"a gradient needs a real scalar result, not {what}; {advice}")


def as_seed(seed, like):
    """A tangent or cotangent for a number or array, checked against its shape."""
    if type(seed) is float and isinstance(like, float):
        return np.float64(seed)
    arrays = type(seed) is type(like) is np.ndarray and seed.ndim and seed.shape == like.shape
    if arrays and seed.dtype == like.dtype == float:
        return seed
    if np.shape(seed) != np.shape(like):
        raise TypeError(f"expected a derivative of shape {np.shape(like)}, not {np.shape(seed)}")
    if np.iscomplexobj(seed) and not np.iscomplexobj(like):
        raise TypeError("the derivative of a real value must be real")
    return np.asarray(seed, np.result_type(like, 1.0))[()]


@contextlib.contextmanager
def unsuppressed(manager, message):
    """A context manager, failing if it swallows an exception."""
    finished = False
    with manager as entered:
        yield entered
        finished = True
    if not finished:
        raise NotDifferentiable(message)
