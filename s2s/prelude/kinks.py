"""The terms that second derivatives need on a kink. s2s compiles these.

Each `of_...` takes the arguments of an operation that computes some r = |u|. It gives u as a tuple
of real parts, and then the `axis` and `keepdims` with which r sums their squares.
"""

# mypy: allow-untyped-defs, no-check-untyped-defs

import numpy as np

from s2s.helpers.adjoints import where_used
from s2s.helpers.arrays import with_axes
from s2s.helpers.singular import kink


def of_size(u):
    return ((np.real(u), np.imag(u)) if np.iscomplexobj(u) else (u,)), (), True


def of_pair(a, b):
    return (a - b,), (), True


def of_hypot(a, b):
    return (a, b), (), True


def of_hypots(array, axis=0, *, keepdims=False):
    return (array,), axis, keepdims


def of_norm(x, ord=None, axis=None, keepdims=False):
    return of_size(x)[0], axis, keepdims


def of_std(a, axis=None, dtype=None, *, ddof=0, keepdims=False):
    centre = np.mean(a, axis=axis, keepdims=True)
    freedom = np.size(a) / np.size(centre) - ddof
    return of_size((a - centre) / freedom**0.5)[0], axis, keepdims


def of_distances(XA, XB, metric="euclidean"):
    return (XA[:, None] - XB,), -1, False


def _total(t, axis, keepdims):
    return t if axis == () else np.sum(t, axis=axis, keepdims=keepdims)


def square(parts, axis, keepdims):
    first = parts[0] * parts[0]
    return _total(first + parts[1] * parts[1] if len(parts) > 1 else first, axis, keepdims)


def half_rise(ties, moved, slope):
    return where_used(np.logical_and(ties, np.isfinite(slope)), 0.5 * (moved - slope))


def undefined(at, always, parts, axis, keepdims):
    at = with_axes(at, axis, keepdims)
    first = kink(parts[0], at, always)
    return _total(first + kink(parts[1], at, always) if len(parts) > 1 else first, axis, keepdims)


def has_ties(out, a, axis=None, *, keepdims=False):
    return np.sum(a == with_axes(out, axis, keepdims), axis=axis, keepdims=keepdims) > 1


def undefined_at_ties(ties, out, a, axis=None, *, keepdims=False):
    gaps = a - with_axes(out, axis, keepdims)
    at = with_axes(ties, axis, keepdims) & (gaps == 0)
    return np.sum(kink(gaps, at, False), axis=axis, keepdims=keepdims)
