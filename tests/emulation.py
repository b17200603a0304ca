"""Runs the kernels of the Numba back end as plain Python, with checks that machine code lacks.

    with emulated() as kernels:
        gradient = s2s.grad(f, backend="numba")(x)
    assert kernels.did_the_work

Nothing is compiled, so this takes milliseconds. Every index is checked against its bounds, and no
kernel means a negative one. `np.empty` is filled with poison. BLAS and LAPACK get only contiguous
arrays of the sizes that they are told. Each loop that threads could share is cut into pieces, which
run last first and must not write to the same element. A kernel that breaks one of these rules, or
raises any exception, makes the `with` statement raise `KernelFault`.

What emulation cannot show is whether Numba can type a kernel, and how fast it is.
"""

import contextlib
import ctypes
import dataclasses
import functools
import math
import operator
import random
import re
import sys
from types import FunctionType, SimpleNamespace
from unittest import mock

import numpy as np
import scipy.special
from numba.core.registry import CPUDispatcher
from numba.extending import get_cython_function_address

from s2s.helpers.jitted import numba_draw

PIECES = 3


class KernelFault(AssertionError):
    """In machine code, this would have been a crash, a race or a wrong number."""


def require(condition, complaint):
    if not condition:
        raise KernelFault(complaint)


class Checked:
    """An array, with only the operations that kernels use."""

    def __init__(self, array):
        self.array, self.size, self.dtype = array, array.size, array.dtype
        self.shape = tuple(map(np.int64, array.shape))  # as in Numba, `k % 0` must not raise

    def __len__(self):
        return len(self.array)

    def _checked(self, index):
        for position, size in zip(index if type(index) is tuple else (index,), self.array.shape):
            if not 0 <= getattr(position, "start", position) < size:
                raise KernelFault(f"the index {index} is outside the shape {self.array.shape}")
        return index

    def __getitem__(self, index):
        found = self.array[self._checked(index)]
        return found if type(found) is np.float64 else _received(found)

    def __setitem__(self, index, value):
        self.array[self._checked(index)] = value.array if type(value) is Checked else value

    def ravel(self):
        return Checked(self.array.ravel())


def _received(value):
    """A value as a kernel sees it. NumPy's floats, like Numba's, never raise."""
    if isinstance(value, np.integer) and value.itemsize < 8:
        return np.int64(value)  # Numba does all arithmetic on integers in 64 bits
    if type(value) is complex:
        return np.complex128(value)
    if isinstance(value, np.ndarray):
        return Checked(value)
    if type(value) is tuple:
        return tuple(map(_received, value))
    return np.float64(value) if type(value) is float else value


def _returned(value):
    """A value as Numba gives it back."""
    if type(value) in (tuple, list):
        return type(value)(map(_returned, value))
    if type(value) is Checked:
        return value.array
    return value.item() if isinstance(value, np.generic) else value


# Libraries, and the helpers that are written in LLVM's language


class _NoSuchArray(Exception):
    """Numba raises for a negative size too, and then the NumPy version runs."""


def _empty(shape, dtype=np.float64):
    if min(shape) < 0:
        raise _NoSuchArray
    dtype = np.dtype(dtype)
    poison = np.iinfo(dtype).max - 1 if dtype.kind in "iu" else np.nan
    return Checked(np.full(shape, poison, dtype))


def _allocate(shape, dtype):
    return _empty([max(size, 0) for size in shape], dtype)


class _IntegerType:
    """Converts as Numba does, which wraps round where NumPy would raise."""

    def __init__(self, dtype):
        self.dtype = np.dtype(dtype)

    def __call__(self, x):
        return _received(np.uint64(int(x) % 2**64).astype(self.dtype))


def _complex(real, imag=0.0):
    single = type(real) is type(imag) is np.float32
    return (np.complex64 if single else np.complex128)(complex(real, imag))


_BUILTINS = {"float": np.float64, "complex": _complex}
_NUMPY = SimpleNamespace(**vars(np) | {np.dtype(c).name: _IntegerType(c) for c in "bhiqBHIQ"})
_NUMPY.empty = _empty
_NUMPY.ascontiguousarray = lambda a: Checked(np.ascontiguousarray(a.array))

_UFUNCS = {
    **{name: getattr(np, name) for name in vars(math) if isinstance(vars(np).get(name), np.ufunc)},
    **{"erf": scipy.special.erf, "erfc": scipy.special.erfc, "pow": np.float_power},
    **{"gamma": scipy.special.gamma, "lgamma": scipy.special.gammaln},
}
_MATH = SimpleNamespace(**vars(math) | _UFUNCS | {"floor": math.floor, "ceil": math.ceil})

# For each routine: its library, and for each array the positions of the two sizes that it spans.
_ROUTINES = {
    "gemm": (
        "blas",
        lambda a: {6: (7, 4 - 2 * (a[0] == 84)), 8: (9, 3 + (a[1] == 84)), 11: (12, 3)},
    ),
    "trsm": ("blas", lambda a: {7: (8, 4), 9: (10, 5)}),
    "trmm": ("blas", lambda a: {7: (8, 8), 9: (10, 5)}),
    "trtri": ("lapack", lambda a: {3: (4, 2)}),
    "getrf": ("lapack", lambda a: {2: (3, 1), 4: (0,)}),
    "getrs": ("lapack", lambda a: {3: (4, 1), 5: (1,), 6: (7, 2)}),
    "potrf": ("lapack", lambda a: {2: (3, 1)}),
}


def _fortran(name, args):
    library, extents = _ROUTINES[name]
    for position, sizes in extents(args).items():
        array, needed = args[position].array, math.prod(args[k] for k in sizes)
        # A row of a matrix may stand for the rows from there on.
        is_corner = name == "trsm" and array.ndim == 1  # and a part of a row, for a block
        owner = array.base if is_corner or name == "getrs" and position == 6 else array
        needed -= args[sizes[0]] - args[4] if is_corner else 0
        room = (np.lib.array_utils.byte_bounds(owner)[1] - array.ctypes.data) // array.itemsize
        require(array.flags.c_contiguous, f"{name} is given an array that is not contiguous")
        require(needed <= room, f"{name} would use {needed} elements of {room}")
    (dtype,) = {x.dtype for x in args if type(x) is Checked and x.dtype != np.intc}
    name = {"f": "s", "d": "d", "F": "c", "D": "z"}[dtype.char] + name
    cells = [
        x.array if type(x) is Checked else np.array(x, dtype if isinstance(x, float) else np.intc)
        for x in args
    ]
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(cells))(address)
    routine(*(cell.ctypes.data for cell in cells))
    return int(cells[-1])


def _as_strict_as_fortran(helper):
    """Hold small arrays, which the helper does in loops, to the rules for large ones."""

    def checked(*args):
        arrays = [x.array for x in args if type(x) is Checked]
        for array in arrays:
            require(array.flags.c_contiguous, f"{helper.__name__} is given a strided array")
        overlaps = any(np.shares_memory(arrays[-1], other) for other in arrays[:-1])
        require(not overlaps, f"{helper.__name__} writes over its own operand")
        return helper(*args)

    return checked


def _as_matrix(array, rows, columns):
    require(array.array.flags.c_contiguous, "as_matrix is given an array that is not contiguous")
    return Checked(array.array.ravel()[: rows * columns].reshape(rows, columns))


def _in_parallel(part, pieces, threads, args):
    arrays = [x.array for x in args if type(x) is Checked and x.array.flags.writeable]
    writers = [np.zeros(array.shape, int) for array in arrays]
    for piece in reversed(range(pieces)):
        before = [array.copy() for array in arrays]
        if not part(piece, *args):
            return False
        for count, old, new in zip(writers, before, arrays):
            count += (old != new) & ((old == old) | (new == new))
    require(all((count <= 1).all() for count in writers), "two threads write to one element")
    return True


def _call_out(bridge, number, gives, *args):
    objects, *functions = ctypes.py_object.from_address(bridge.array.ctypes.data).value
    kinds = re.sub(r"\[.*?\]", "", gives).split(", ")
    try:
        pairs = zip(kinds, functions[number - 1](objects, *map(_returned, args)))
        return True, *(Checked(x) if np.ndim(x) else np.dtype(kind).type(x) for kind, x in pairs)
    except Exception:
        return (False,)


class _NumbasGenerator:
    """What `np.random` or `random` means in machine code."""

    def __init__(self, module):
        self.module = module

    def __getattr__(self, name):
        return functools.partial(numba_draw, self.module, name)


_NUMPY.random = _NumbasGenerator("numpy.random")
_STAND_INS = {
    "call_out": _call_out,
    **_UFUNCS,  # for vector_math, whose own tests compile it
    **{f"{name}f": _UFUNCS[name] for name in ("exp", "log", "tanh")},
    **{f"near_{name}": _UFUNCS[name] for name in ("sin", "cos", "tan")},
    "logaddexp": np.logaddexp,
    "special_function": lambda name, *args: getattr(scipy.special, name)(*args),
    "where": lambda condition, then, otherwise: then if condition else otherwise,
    "plus": operator.add,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "allocate": _allocate,
    "clear": lambda array: array.array.fill(0),
    "has_shape": lambda array, shape: array.shape == shape,
    "borrow": lambda workspace, shape, dtype: _allocate(shape, dtype),
    "on_stack": lambda workspace, shape, dtype: _allocate(shape, dtype),
    "as_matrix": _as_matrix,
    "interrupted": lambda work: False,
    "fortran": _fortran,
    "pieces_for": lambda work, overhead: PIECES,
    "in_parallel": _in_parallel,
}
_CALL_FORTRAN = {"matmul", "lu_factor", "lu_solve", "lu_invert", "triangular_solve", "cholesky"}
_CALL_FORTRAN |= {"blas_product", "invert_triangle", "triangular_product"}


def _is_kernel(value):
    return isinstance(value, CPUDispatcher) and value.targetoptions.get("no_cfunc_wrapper")


def _uncompiled(function, variables):
    """The function, with `variables` for its globals. What it refers to is added to those."""
    code = function.__code__
    for name in code.co_names:
        if name in function.__globals__ and name not in variables:
            variables[name] = None  # in case it refers to itself
            variables[name] = _stand_in(function.__globals__[name], variables)
    code = code.replace(co_consts=tuple(map(_received, code.co_consts)))
    return FunctionType(code, variables, argdefs=function.__defaults__)


def _stand_in(value, variables):
    if value is np or value is math:
        return _NUMPY if value is np else _MATH
    if value is random or value is np.random:
        return _NumbasGenerator(value.__name__)
    if _is_kernel(value):
        return _uncompiled(value.py_func, variables)
    name = getattr(value, "__name__", "").rstrip("_")
    if name in _STAND_INS:
        return _STAND_INS[name]
    if not isinstance(value, FunctionType):
        return value
    helper = _uncompiled(value, variables)
    return _as_strict_as_fortran(helper) if name in _CALL_FORTRAN else helper


@dataclasses.dataclass
class Record:
    """What happened inside `emulated()`."""

    ran: list = dataclasses.field(default_factory=list)  # the kernels that ran to their end
    fell_back: list = dataclasses.field(default_factory=list)  # why NumPy ran in their place
    faults: list = dataclasses.field(default_factory=list)

    @property
    def did_the_work(self):
        """Whether a kernel ran, and the NumPy version did not start again behind it."""
        return bool(self.ran) and not self.fell_back


def _watch_fallbacks(variables, record, cleanup):
    """Note each call of a NumPy version, since the Python round a kernel can give up too."""

    def watched(function):
        def fallback(*args):
            record.fell_back.append(f"{function.__name__} ran")
            return function(*args)

        return fallback

    for name, value in list(variables.items()):
        if str(getattr(value, "__doc__", "")).startswith("The same in NumPy"):
            variables[name] = watched(value)
            cleanup.callback(variables.__setitem__, name, value)


class _Calls:
    """Takes the calls of all compiled functions. Unlike a plain method, s2s does not read it."""

    def __init__(self, call):
        self.call = call

    def __get__(self, function, owner):
        return self if function is None else functools.partial(self.call, function)

    def __call__(self, *args, **keywords):
        return self.call(*args, **keywords)

    def patched(self):
        return mock.patch.object(CPUDispatcher, "__call__", self)


@contextlib.contextmanager
def emulated():
    """Emulate every kernel that is called inside the `with` statement. Gives a `Record`."""
    record, functions, compiled_call = Record(), {}, CPUDispatcher.__call__

    def call(kernel, *args, **keywords):
        if not _is_kernel(kernel):
            return compiled_call(kernel, *args, **keywords)
        _watch_fallbacks(sys._getframe(1).f_globals, record, cleanup)
        try:
            if kernel not in functions:
                functions[kernel] = _uncompiled(kernel.py_func, dict(_BUILTINS))
            with np.errstate(all="ignore"):
                given = (np.int64(x) if type(x) is int and abs(x) < 2**63 else x for x in args)
                results = functions[kernel](*map(_received, given))
        except _NoSuchArray:
            results = None
        except Exception as fault:
            record.faults.append(fault)
            results = None
        (record.fell_back if results is None else record.ran).append(kernel.__name__)
        return _returned(results)

    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(_Calls(call).patched())
        try:
            yield record
        finally:
            for fault in record.faults:
                raise KernelFault(f"in a kernel: {fault!r}") from fault


def without_kernels():
    """A context in which every kernel gives up at once, so that the NumPy version runs."""
    compiled_call = CPUDispatcher.__call__

    def call(kernel, *args, **keywords):
        return None if _is_kernel(kernel) else compiled_call(kernel, *args, **keywords)

    return _Calls(call).patched()
