"""Helpers for the tests of the Numba back end."""

import contextlib
import logging
import warnings

import numpy as np
from support import assert_close, directional, inner, random_like

import s2s

normal = np.random.default_rng(0).standard_normal


@contextlib.contextmanager
def surrenders():
    """Collect the messages of kernels that give up. One that fails to compile is an error."""
    messages, handler, logger = [], logging.Handler(), logging.getLogger("s2s")
    handler.emit = lambda record: messages.append(record.getMessage())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield messages
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
    assert not [str(w.message) for w in caught if w.category is UserWarning]


def kernels_in(source):
    return [text for text in source.split("\n\n\n") if text.startswith("@numba.njit")]


def check_compiled(f, *args, wrt=(0,), whole=True):
    """Check value and gradient against the model, and that kernels computed them."""
    derivative = s2s.value_and_grad(f, wrt, "numba")
    with surrenders() as messages:
        value, gradients = derivative(*args)
    assert not messages
    assert kernels_in(derivative.source)
    assert ("Not compiled" not in derivative.source) == whole
    tangents = tuple(random_like(args[k], np.random.default_rng(1)) for k in wrt)
    assert_close(value, f(*args), 1e-12)
    assert_close(inner(gradients, tangents), directional(f, args, wrt, tangents), 1e-6)
    return derivative
