"""Makes and takes apart the tangents of `rules/tangents.py`, for containers too."""

# mypy: allow-untyped-defs, no-check-untyped-defs

from __future__ import annotations

import numpy as np

from s2s.helpers import adjoints, checks, shadows
from s2s.helpers.batch import with_precision, zero_tangents
from s2s.helpers.outside import lazily_in_directions
from s2s.ir import syntax
from s2s.prelude import trees
from s2s.prelude.structures import mirror
from s2s.rules.registry import provably
from s2s.rules.tangents import blank, count, is_double, tangent_axes


def blank_if_set(x, n):
    return zero_tangents(adjoints.zeros_if_set(x), n)


def in_directions(zero, n):
    if not provably(not isinstance(zero, shadows.LazyShadow)):
        return lazily_in_directions(zero, n)
    if isinstance(zero, (list, dict)):
        return mirror(zero, lambda _, part: in_directions(part, n))
    return None if zero is None else blank(zero, n)


def tangent_of(t, x, n):
    if t is None:
        return in_directions(shadows.tangent_of(None, x), n) if not is_numeric(x) else blank(x, n)
    if not is_numeric(x):
        return t
    own = blank(x, n)  # even for a number, since its tangent is an array and may be a view
    own[...] = t
    return own


def is_numeric(x):
    return isinstance(x, (np.ndarray, np.number, float, int, complex))


def tangents_from(seeds, x, written):
    """The tangent of x, from a matrix with a row for each number in x."""

    def of_leaf(leaf, where):
        t = trees.rows(seeds, where)
        if provably(np.ndim(leaf) == 0):
            t = seeds[0 if where is None else where[0]]
        elif where is not None or not provably(np.ndim(leaf) == 1):
            t = np.reshape(t, np.shape(leaf) + (count(seeds),))
        t = t if is_double(leaf) else with_precision(t, leaf)
        return tangent_of(t, leaf, count(seeds)) if written else t

    return trees.leafwise(x, of_leaf, mirror)


def alike(t, x, n):
    return t


def column(partial):
    """A partial, ready to multiply a tangent."""
    if partial is None or provably(np.ndim(partial) == 0):
        return partial
    return np.expand_dims(partial, -1)


def require_finite(t):
    if not np.isfinite(t):
        raise FloatingPointError


def ones_for(x):
    return syntax.in_precision(adjoints.spread(1.0, x), x)


def weighted_sum(t, partials, axis, keepdims, selects):
    """The tangent of a reduction. One that `selects` discards the entries whose partial is zero."""
    terms = t * column(partials)
    terms = np.where(column(partials) != 0, terms, 0.0) if selects else terms
    return np.sum(terms, axis=tangent_axes(t, axis), keepdims=keepdims)


def direction(t, k):
    """One direction of a tangent."""
    if isinstance(t, (list, dict)):
        return mirror(t, lambda _, part: direction(part, k))
    return t[k] if provably(np.ndim(t) == 1) else t[..., k]


def check_view(view, base, dview, dbase, message):
    if np.may_share_memory(view, base) and not np.may_share_memory(dview, dbase):
        checks.refuse(message)
