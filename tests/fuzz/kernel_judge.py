"""Holds a program's kernels, in emulation, to the NumPy version that stands behind them.

One build is called on arguments of several sizes and layouts. Both versions must give the same
value and derivative, or raise the same exception, and no kernel may break a rule of `emulation`.
"""

import ast
import inspect
import io
import math
import random
import re
import warnings
from contextlib import ExitStack, redirect_stdout
from functools import partial
from unittest import mock

import array_grammar
import numpy as np
from emulation import emulated, without_kernels
from judge import Refused, Stuck, deadline, loaded
from oracle import Unsuitable
from programs import ARRAY_PARAMETERS
from support import leaves

import s2s
from s2s.backends.numba.optimise import blocking, lanes, parallel
from s2s.calling import automatic

TOLERANCE, SINGLE_TOLERANCE = 1e-8, 2e-4
# With blocks this short, small arrays reach the code that is meant for large ones.
SHORT_BLOCKS = [(blocking, "BLOCK", 2), (parallel, "BLOCK", 2), (lanes, "LANES", 4)]
SHORT_BLOCKS += [(lanes, "SHORT", 3)]


def laid_out(array, layout):
    """The same numbers, in another order in memory."""
    if layout == "fortran":
        return np.asfortranarray(array)
    if layout == "reversed":
        return np.flip(np.flip(array).copy())
    return np.repeat(array, 2, axis=-1)[..., ::2] if layout == "strided" else array


def arguments(names, seed, case):
    """Case 0 has room for every stencil. Then come small, empty and mismatched arrays."""
    rng, chooser = np.random.default_rng([seed, case]), random.Random(seed)
    n = [7, rng.choice([3, 4, 5]), 2, 0, 5][case]
    m, short = 3 if "G" in names else n, rng.choice(names) if case == 4 else None
    if chooser.random() < 0.03:  # an axis of length 1 needs a build of its own
        n = m = 1
    found = []
    for name in names:
        shape = {"v": [n], "x": [n], "m": [n, n], "g": [n, m]}.get(ARRAY_PARAMETERS[name], [])
        if name == short and shape and n > 1:
            shape[rng.integers(len(shape))] -= 1
        layout, boxed = chooser.choice(["c", "fortran", "reversed", "strided"]), chooser.random()
        if name == "n":
            found.append(int(rng.choice([2, 3] if case == 0 else [0, 1, 2, -1, 6])))
        elif name == "picks":
            found.append(laid_out(rng.integers(-n, n + (case == 4) or 1, shape), layout))
        elif shape:
            found.append(laid_out(rng.uniform(-1, 1.5, shape), layout))
        else:
            found.append((np.array if boxed < 0.2 else float)(rng.uniform(-1, 1.5)))
    return found


def outcome(function, args):
    """The numbers that a call gives, or the type of its exception."""
    try:
        return [np.asarray(leaf * 1.0) for leaf in leaves(function(*args))]
    except (s2s.CompileError, NotImplementedError) as error:
        raise Refused(error) from error
    except Exception as error:
        return type(error)


def observed(f, function, args):
    """The outcome of a call, and all else that it did: what it printed, wrote and drew."""
    program = inspect.getmodule(f)
    program.restart()
    with redirect_stdout(io.StringIO()) as printed:
        found = outcome(function, args)
    return found, (printed.getvalue().replace("-0.0000", "0.0000"), program.traces())


def agree_within(tolerance, got, want):
    if isinstance(got, type) or isinstance(want, type):
        return got is want
    if [(a.shape, a.dtype) for a in got] != [(b.shape, b.dtype) for b in want]:
        return False
    scale = max(1, *(np.max(abs(b), initial=0) for b in want))
    return all(np.all(abs(a - b) <= tolerance * scale) for a, b in zip(got, want))


def derivative_of(f, kind, seed, backend="numba"):
    """A function that gives the value and the derivative, in one mode."""
    chooser, names = random.Random(seed), list(inspect.signature(f).parameters)
    real = [k for k, name in enumerate(names) if name not in ("n", "picks")]
    wrt = tuple(k for k in real if chooser.random() < 0.6) or (1,)
    derivative = getattr(s2s, kind)(f, wrt, backend)

    def call(*args):
        if kind == "jvp":
            return derivative(*args, tangents=tuple(np.cos(3 * args[k]) for k in wrt))
        value, found = derivative(*args)
        return value, found(1.5) if kind == "vjp" else found

    return call


def copies_across_itself(text, args):
    """Whether the model does the like of `a[:, 0] = a[1]`.

    NumPy does not guard against this overlap, of two vectors with unequal strides. What it stores
    then depends on where they lie in memory, so there is no one answer to agree with.
    """
    found = []

    def watched(target, value):
        if np.ndim(target) == np.ndim(value) == 1 and np.shares_memory(target, value):
            found.append(abs(target.strides[0]) != abs(value.strides[0]))
        return value

    tree, scope = ast.parse(text), {"watched": watched}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
            target, value = map(ast.unparse, (node.targets[0], node.value))
            node.value = ast.parse(f"watched({target}, {value})", mode="eval").body
    exec(ast.unparse(tree), scope)
    outcome(scope["f"], args)
    return any(found)


def compare(f, call, make_arguments):
    """Judge one call. Returns whether kernels did the work, and there was something to compare."""
    args, single = make_arguments(), re.search("float32|complex64", inspect.getsource(f))
    agree = partial(agree_within, SINGLE_TOLERANCE if single else TOLERANCE)
    with emulated() as kernels:
        got, effects = observed(f, call, args)
    assert all(map(np.array_equal, args, make_arguments())), "an argument has changed"
    if not kernels.ran and not kernels.fell_back:
        return False
    with without_kernels():
        want, wanted_effects = observed(f, call, args)
        if not isinstance(want, type) and not all(np.all(abs(x) < 1e8) for x in want):
            return False
        value, own_effects = observed(f, f, make_arguments())
        # A derivative may drop an unused operation, and with it an exception.
        same_value = isinstance(value, type) or isinstance(got, type) or agree(got[:1], value)
        if agree(got, want) and same_value:
            if single:  # then the digits that it prints may differ
                effects, wanted_effects, own_effects = (
                    len(each[0].split()) for each in (effects, wanted_effects, own_effects)
                )
            assert effects == wanted_effects, f"kernels do {effects}, NumPy does {wanted_effects}"
            raised = isinstance(value, type) or isinstance(got, type)
            assert raised or effects == own_effects, f"the model does {own_effects}, not {effects}"
            return kernels.did_the_work
        if copies_across_itself(inspect.getsource(inspect.getmodule(f)), make_arguments()):
            return False
        for x in args:
            if isinstance(x, np.ndarray) and x.dtype == float:
                x *= 1 + (1e-6 if single else 1e-14)
        if not agree(observed(f, call, args)[0], want):
            return False  # it is too ill-conditioned to judge by
    raise AssertionError(f"kernels give {got}, NumPy gives {want}, and the model gives {value}")


def compare_settings(f, kind, seed, make_arguments):
    """The three settings of `backend` must agree. "auto" is made to switch, if it ever would."""
    single, found = re.search("float32|complex64", inspect.getsource(f)), []
    for backend, eagerness in ("numpy", 0), ("numba", 0), ("auto", math.inf), ("auto", 0):
        with mock.patch.object(automatic, "EAGERNESS", eagerness), emulated():
            found.append(observed(f, derivative_of(f, kind, seed, backend), make_arguments()))
    (want, effects), *others = found
    if isinstance(want, type) or not all(np.all(abs(x) < 1e8) for x in want):
        return
    for got, own in others:
        assert agree_within(SINGLE_TOLERANCE if single else TOLERANCE, got, want), (got, want)
        assert single or own == effects, f"one setting does {own}, and another {effects}"


def judge_kernels(program, seed, variants):
    """Like `judge.judge`. A program whose kernels never ran to their end is unsuitable."""
    (variant,) = variants
    with loaded(f"{array_grammar.PRELUDE}\n\n{program}") as f, ExitStack() as stack:
        for setting in SHORT_BLOCKS:
            stack.enter_context(mock.patch.object(*setting))
        for context in (deadline(20), np.errstate(all="ignore"), warnings.catch_warnings()):
            stack.enter_context(context)
        warnings.simplefilter("ignore")
        names = list(inspect.signature(f).parameters)
        value, _ = observed(f, f, arguments(names, seed, 0))
        if isinstance(value, type) or not value or not np.all(abs(value[0]) < 1e8):
            raise Unsuitable
        try:
            call = derivative_of(f, variant.kind, seed)
            ran = [compare(f, call, lambda k=k: arguments(names, seed, k)) for k in range(5)]
            if ran[0] and seed % 4 == 0:
                compare_settings(f, variant.kind, seed, partial(arguments, names, seed, 0))
        except (Exception, Stuck) as error:
            return {variant: error}
    if not any(ran):
        raise Unsuitable
    return {variant: None}
