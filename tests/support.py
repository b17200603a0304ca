"""Checks a derivative every way that s2s can make it, against finite differences."""

import copy
import inspect
import subprocess
import sys
import warnings

import numpy as np

import s2s
from s2s.driver.ahead.generate import Target, generate
from s2s.environment.observe import World, holder
from s2s.helpers.shadows import is_numeric, parts_of, rebuild


def leaves(tree):
    if is_numeric(tree):
        return [tree]
    return [leaf for part in (parts_of(tree) or {}).values() for leaf in leaves(part)]


def tree_map(change, tree, *others):
    if is_numeric(tree):
        return change(tree, *others)
    if parts_of(tree) is None:
        return tree
    return rebuild(tree, lambda k, part: tree_map(change, part, *(parts_of(o)[k] for o in others)))


def random_like(tree, rng):
    def draw(x):
        found = rng.uniform(0.5, 1.5, np.shape(x)) * rng.choice([-1, 1], np.shape(x))
        found = found + 1j * rng.uniform(-1, 1, np.shape(x)) if np.iscomplexobj(x) else found
        return np.asarray(found) if isinstance(x, np.ndarray) else np.asarray(found).item()

    return tree_map(draw, tree)


def inner(a, b):
    pairs = zip(leaves(a), leaves(b), strict=True)
    return sum(float(np.real(np.vdot(x, y))) for x, y in pairs)


def assert_close(got, want, tolerance=1e-7):
    for x, y in zip(leaves(got), leaves(want), strict=True):
        assert np.shape(x) == np.shape(y)
        scale = np.max(np.abs(y), initial=1.0)
        np.testing.assert_allclose(x, y, rtol=0, atol=tolerance * scale, equal_nan=False)


def directional(f, args, wrt, tangents, step=1e-3):
    """The derivative along `tangents`, by central differences extrapolated once."""

    def at(h):
        moved = list(copy.deepcopy(args))
        for k, tangent in zip(wrt, tangents):
            moved[k] = tree_map(lambda x, t: _nudged(x, h * t), moved[k], tangent)
        return f(*moved)

    def combine(a, b, c, d):
        return (8 * (np.asarray(c) - d) - (np.asarray(a) - b)) / (6 * step)

    return tree_map(combine, at(step), at(-step), at(step / 2), at(-step / 2))


def _nudged(x, delta):
    if not isinstance(x, np.ndarray):
        return x + delta
    moved = x.astype(np.result_type(x, delta), order="K")
    moved += delta
    return moved


def generic(f, wrt, kind, backend="numpy", optimise=True):
    """The derivative compiled with no knowledge of its arguments, as `s2s gen` compiles it."""
    world = World()
    module = generate([Target(f, wrt)], world, [kind], backend, optimise).module
    scope = {}
    exec(compile(module.text, f"<{f.__name__}_{kind}>", "exec"), scope)
    for name, (index, how, key) in module.linker.bindings.items():
        scope[name] = holder(world.objects[index], how, key)
    return next(
        scope[name] for name in scope if name.endswith(f"_{kind}") and name in module.linker.blocked
    )


def check(f, *args, wrt=None, backends=("numpy",), ahead=True, tolerance=1e-7):
    """Check the value, both modes, and that arguments are left alone.

    With `ahead`, also the versions that know nothing of the arguments, optimised and plain.
    """
    if wrt is None:
        wrt = tuple(
            k
            for k, x in enumerate(args)
            if any(np.asarray(v).dtype.kind in "fc" for v in leaves(x))
        )
    rng, before = np.random.default_rng(0), copy.deepcopy(args)
    makers = [lambda kind, b=b: getattr(s2s, kind)(f, wrt, b) for b in backends]
    if ahead and inspect.isfunction(f):
        makers += [lambda kind, o=o: generic(f, wrt, kind, optimise=o) for o in (True, False)]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        value = f(*copy.deepcopy(args))
        tangents, cotangent = tuple(random_like(args[k], rng) for k in wrt), random_like(value, rng)
        slope = directional(f, args, wrt, tangents)
        for make in makers:
            got, tangent = make("jvp")(*args, tangents=tangents)
            assert_close(got, value, 1e-12)
            assert_close(tangent, slope, tolerance)
            got, pullback = make("vjp")(*args)
            assert_close(got, value, 1e-12)
            gradients = pullback(cotangent)
            assert_close(inner(gradients, tangents), inner(cotangent, tangent), 1e-10)
            assert_close(pullback(cotangent), gradients, 0)
            assert [np.shape(g) for g in leaves(gradients)] == [
                np.shape(t) for t in leaves(tangents)
            ]
            if isinstance(value, float):
                got, direct = make("value_and_grad")(*args)
                assert_close(got, value, 1e-12)
                assert_close(tree_map(lambda g: g * cotangent, direct), gradients, 1e-10)
    for x, y in zip(leaves(args), leaves(before), strict=True):
        np.testing.assert_array_equal(x, y)


def run_cli(*arguments, cwd=None):
    command = [sys.executable, "-m", "s2s", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", check=False)
