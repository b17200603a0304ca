"""Primitives for points at which the plain chain rule fails: discarded NaNs, and kinks."""

from __future__ import annotations

import numpy as np

from s2s.helpers.adjoints import where_used
from s2s.helpers.singular import hides_nans, kink, kink_slope, made_finite, on_kink, same_where_used
from s2s.ir import types as ty
from s2s.rules.core import unchanged
from s2s.rules.inference import always
from s2s.rules.registry import discrete, elementwise

discrete(hides_nans, on_kink, same_where_used, infer=always(ty.BOOLEAN))


@elementwise(made_finite, infer=unchanged, selects=True)
def _(x):
    return np.isfinite(x)


@elementwise(kink, total=True)
def _(u, at, always):
    # This is no factor: differentiation passes it to `kink_slope`.
    return np.where(at, u, 1.0), None, None


@elementwise(kink_slope, total=True)
def _(z, moves, always):
    return where_used(np.logical_and(moves, z == 0), np.nan), None, None
