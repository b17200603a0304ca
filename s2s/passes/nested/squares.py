"""Writes the square of `abs` or of a norm as the smooth function that it is.

    %1 = norm x; %2 = pow %1, 2        ->    %2 = sum (square x)

Both have derivative 0 at 0, which gives their squares the right gradient there, but would give them
a Hessian of zero.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.ir.nodes import Value, constant
from s2s.passes.specialise.engine import Handlers, Specialiser

HANDLERS = Handlers()


def _smooth_square(s: Specialiser, size: Value) -> Value | None:
    made = s.producer(size, abs, np.abs, np.fabs, operator.abs, np.linalg.norm)
    if made is None or any(site.written for site in made.args[0].type.reachable()):
        return None
    options = (
        {} if made.prim is None else dict(zip(made.prim.parameters(made.keywords()), made.args))
    )
    x = s.call(np.asarray, made.args[0]) if made.function is np.linalg.norm else made.args[0]
    order = constant(options["ord"]) if "ord" in options else None
    if order not in (None, "fro") and not (order == 2 and x.type.rank == 1):
        return None
    if x.type.is_real:
        squares = s.call(operator.mul, x, x)
    else:
        squares = s.call(np.real, s.call(operator.mul, x, s.call(np.conj, x)))
    if made.function is not np.linalg.norm:
        return squares
    return s.call(
        np.sum, squares, **{k: v for k, v in options.items() if k in ("axis", "keepdims")}
    )


def _look_for_squares(function: Any, is_square: Callable[..., bool]) -> None:
    @HANDLERS.function(function)
    def call(s: Specialiser, *args: Value) -> Value | None:
        wanted = s.options.nested and args and args[0].type.varied and is_square(*args)
        return _smooth_square(s, args[0]) if wanted else None


_look_for_squares(operator.pow, lambda x, y: constant(y) == 2)
_look_for_squares(operator.mul, operator.is_)
_look_for_squares(np.square, lambda x, *out: not out)
