"""The helpers of `helpers/shadows.py`, spelled out for a derivative that will be read again.

Those helpers walk containers at run time, which hides from the compiler what holds what. Where
the structure is known, an inner derivative uses the versions here, which reduce to plain copies,
lists and array writes.
"""

# mypy: allow-untyped-defs

from __future__ import annotations

import numpy as np

from s2s.helpers import checks, shadows
from s2s.helpers.adjoints import as_gradient, unbroadcast
from s2s.ir import syntax
from s2s.rules.builtins import unchanged
from s2s.rules.core import NO_VALUE
from s2s.rules.core import unchanged as same_type
from s2s.rules.registry import discrete, linear, provably
from s2s.rules.tangents import KEEPS_VALUES


def mirror(x, change):
    """A list or a dict, as in a shadow, that holds change(key, value) for each value in x."""
    if isinstance(x, dict):
        return {key: change(key, x[key]) for key in x}
    return [change(k, x[k]) for k in range(len(x))]


def rebuild(x, change):
    """As `mirror`, but of the same type as x."""
    return tuple(mirror(x, change)) if isinstance(x, tuple) else mirror(x, change)


def part_of(x, key):
    """One value of a container, or None if x is None."""
    return None if x is None else x[key]


def as_floats(x):
    """x, with the integers in it made floating point."""
    return rebuild(x, lambda _, part: as_floats(part))


def _private(x, *others):
    shadows.check_unshared(x, *others)
    return shadows.laid_out_copy(x)


discrete(shadows.check_unshared, infer=NO_VALUE, effect=True)


@linear(shadows.laid_out_copy, infer=same_type, routes=True, batch=KEEPS_VALUES)
def _(g, x):
    return g


def _on_parts(build, helper):
    """The version for a container of a helper that takes one value."""
    return lambda x: build(x, lambda _, part: helper(part))


def _add(dx, g):
    if g is not None:
        dx[...] += unbroadcast(g, dx)


def _add_parts(dx, g):
    mirror(dx, lambda key, part: shadows.add_into(part, part_of(g, key)))


def _take(dx, x):
    dx = syntax.alike(dx, x)
    g = np.copy(dx) if provably(np.ndim(dx) > 0) else np.copy(dx)[()]
    dx[...] = 0.0
    return g


def _gather(dx, x):
    return as_gradient(np.conj(_take(dx, x)), x)


def _gather_parts(dx, x):
    return rebuild(x, lambda key, part: shadows.gather(dx[key], part))


def _seed(g, x, conjugate=False):
    g = checks.as_seed(np.zeros_like(x) if g is None else g, x)
    return shadows.tangent_of(np.conj(g) if conjugate else g, x)


def _seed_parts(g, x, conjugate=False):
    if g is not None and isinstance(x, (tuple, list, dict)):
        checks.check_length(g, len(x))
    return mirror(x, lambda key, part: shadows.seed(part_of(g, key), part, conjugate))


def _tangent(t, x):
    if not isinstance(x, np.ndarray):
        return 0.0 if t is None else t
    own = shadows.shadow(x)
    if t is not None:
        own[...] = t
    return own


def _tangent_of_parts(t, x):
    return mirror(x, lambda _, part: shadows.tangent_of(None, part)) if t is None else t


def _shaped(t, x):
    return as_gradient(syntax.alike(t, x), as_floats(x))


def _shaped_parts(t, x):
    return rebuild(x, lambda key, part: shadows.shaped_like(t[key], part))


# For each helper: the position of the argument that chooses a version, the version for a number or
# an array, and that for a container.
VERSIONS = {
    shadows.shadow: (0, None, _on_parts(mirror, shadows.shadow)),
    shadows.snapshot: (0, None, _on_parts(rebuild, shadows.snapshot)),
    shadows.private: (0, _private, _private),
    shadows.laid_out_copy: (0, None, _on_parts(rebuild, shadows.laid_out_copy)),
    shadows.structure: (0, unchanged, _on_parts(mirror, shadows.structure)),
    shadows.add_into: (0, _add, _add_parts),
    shadows.take: (1, _take, None),
    shadows.gather: (1, _gather, _gather_parts),
    shadows.seed: (1, _seed, _seed_parts),
    shadows.tangent_of: (1, _tangent, _tangent_of_parts),
    shadows.shaped_like: (1, _shaped, _shaped_parts),
}
