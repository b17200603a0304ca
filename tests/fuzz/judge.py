"""Compiles one program in several ways, and holds each to the oracle's answer."""

import copy
import importlib.util
import inspect
import itertools
import random
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import grammar
import numpy as np
import oracle
from oracle import Unsuitable, captured
from programs import PARAMETERS
from support import assert_close, generic, inner, leaves, random_like

import s2s
from s2s.passes.specialise.engine import functions

TOLERANCE = 1e-8
MAX_SECONDS = {"numba": 120}  # of processor time, after which the compiler counts as stuck
_serial = itertools.count()


class Variant(NamedTuple):
    # specialised, called (the same, but inlining no helper), generic, plain, numba, or nested for
    # the derivative of a gradient
    build: str
    kind: str


class Case(NamedTuple):
    args: dict
    tangents: dict
    answer: oracle.Answer
    curvature: Callable


class Refused(Exception):
    """s2s declined, which is allowed, but is counted."""


@contextmanager
def loaded(text):
    """The program's `f`, imported from a file as a user's would be."""
    name = f"program_{next(_serial)}"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.py")
        path.write_text(text, encoding="utf-8")
        spec = importlib.util.spec_from_file_location(name, path)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
            yield module.f
        finally:
            del sys.modules[name]


def random_argument(name, rng, n, order):
    def draw(*shape):
        return rng.uniform(-1, 1.5, shape) if shape else rng.uniform(-1, 1.5)

    return {
        "s": draw(),
        "v": draw(3),
        "m": np.asarray(draw(3, 3), order=order),
        "i": n,
        "l": [draw(), draw()],
        "d": {"p": draw(), "q": draw(3)},
    }[PARAMETERS[name]]


def find_cases(f, text, seed, wrt):
    """Arguments that take different paths, with the answer for each."""
    chooser, rng = random.Random(seed), np.random.default_rng(seed)
    names, order = list(inspect.signature(f).parameters), chooser.choice("CF")
    wrt = wrt or [name for name in names if name != "n" and chooser.random() < 0.8] or names[:1]
    stepped, found = oracle.complex_version(text), []
    for n in (0, 1, 2, 2):
        args = {name: random_argument(name, rng, n, order) for name in names}
        tangents = {name: random_like(args[name], rng) for name in wrt}
        with suppress(Unsuitable):
            answer = oracle.answer(f, stepped, args, tangents)
            curvature = partial(oracle.curvature, stepped, args, tangents)
            found.append(Case(args, tangents, answer, curvature))
    if not found:
        raise Unsuitable
    return found


def compiled(f, wrt, variant):
    build, kind = variant
    if build == "nested":
        return getattr(s2s, kind)(s2s.grad(f, wrt), wrt)
    if build in ("generic", "plain"):
        return generic(f, wrt, kind, optimise=build == "generic")
    return getattr(s2s, kind)(f, wrt, "numba" if build == "numba" else "numpy")


def compare(derivative, kind, case):
    args, tangents, want = copy.deepcopy(case.args), tuple(case.tangents.values()), case.answer
    extra = {"tangents": copy.deepcopy(tangents)} if kind == "jvp" else {}
    (value, found), printed = captured(derivative, *args.values(), **extra)
    assert printed == want.printed, "it prints something else"
    assert_close([args, extra.get("tangents", tangents)], [case.args, tangents], 0)
    assert_close(value, want.value, TOLERANCE)
    if kind == "jvp":
        assert_close(found, want.tangent, TOLERANCE)
        return
    cotangent, gradients = 1.0, found
    if kind == "vjp":
        cotangent = random_like(want.value, np.random.default_rng(0))
        gradients, _ = captured(found, cotangent)
        for array in arrays([args, value]):
            array[...] = np.nan
        assert_close(captured(found, cotangent)[0], gradients, 1e-12)
    assert list(map(np.shape, leaves(gradients))) == list(map(np.shape, leaves(tangents)))
    assert_close(inner(gradients, tangents), inner(cotangent, want.tangent), TOLERANCE)
    for a, b in itertools.combinations(arrays([args, value, gradients]), 2):
        assert not np.shares_memory(a, b), "results share memory"


def compare_second(derivative, kind, case):
    tangents = tuple(case.tangents.values())
    if kind == "jvp":
        (_, product), _ = captured(derivative, *case.args.values(), tangents=tangents)
    else:
        (_, pullback), _ = captured(derivative, *case.args.values())
        product, _ = captured(pullback, tangents)
    with suppress(Unsuitable):
        assert_close(inner(product, tangents), case.curvature(), 1e-5)


def arrays(tree):
    return [leaf for leaf in leaves(tree) if isinstance(leaf, np.ndarray)]


def is_guard(error):
    """Whether generic code has rejected an argument that does not fit what it assumed."""
    return isinstance(error, TypeError) and " must be " in str(error)


def check_variant(f, cases, variant):
    scalar = isinstance(cases[0].answer.value, float)
    if variant.build == "nested" and not scalar:
        raise Unsuitable
    if variant.kind == "value_and_grad" and not scalar:
        variant = variant._replace(kind="vjp")
    try:
        warnings.filterwarnings("error", "NumPy runs instead")
        derivative = compiled(f, tuple(cases[0].tangents), variant)
        for case in cases:
            (compare_second if variant.build == "nested" else compare)(
                derivative, variant.kind, case
            )
    except Exception as error:
        if isinstance(error, s2s.CompileError | NotImplementedError | UserWarning) or is_guard(
            error
        ):
            raise Refused(error) from error
        raise
    if variant.build == "numba" and "numba" not in derivative.source:
        raise Unsuitable  # nothing in it was worth a kernel


class Stuck(BaseException):
    """Not an Exception, which the code that it interrupts might catch."""


@contextmanager
def deadline(seconds):
    def stop(*_):
        raise Stuck

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def judge(program, seed, variants, wrt=None):
    """For each variant None, a `Refused`, or the failure. Raises `Unsuitable`."""
    text, outcomes = f"{grammar.PRELUDE}\n\n{program}", {}
    with loaded(text) as f:
        cases = find_cases(f, text, seed, wrt)
        for variant in variants:
            try:
                budget = -1 if variant.build == "called" else functions.INLINE_BUDGET
                with (
                    deadline(MAX_SECONDS.get(variant.build, 20)),
                    warnings.catch_warnings(),
                    mock.patch.object(functions, "INLINE_BUDGET", budget),
                ):
                    outcomes[variant] = check_variant(f, cases, variant)
            except Unsuitable:
                raise
            except (Exception, Stuck) as error:
                outcomes[variant] = error
    return outcomes


def choose_variants(seed, target="numpy"):
    """Both modes, specialised and not. Each meets the same oracle, and so agrees with the rest."""
    chooser = random.Random(seed)
    kinds = [chooser.choice(["value_and_grad", "value_and_grad", "vjp"]), "jvp"]
    if target == "second":
        return [Variant("nested", chooser.choice(["jvp", "vjp"]))]
    if target in ("numba", "emulated"):
        return [Variant("numba", chooser.choice([*kinds, "value_and_grad"]))]
    builds = ["specialised", chooser.choice(["generic", "plain"])]
    chooser.shuffle(builds)
    if chooser.random() < 0.25:
        builds[builds.index("specialised")] = "called"
    return list(map(Variant, builds, kinds))
