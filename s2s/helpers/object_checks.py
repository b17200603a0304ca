"""Guards on what a generated module assumes of objects and their attributes."""

import numpy as np

from s2s.helpers.checks import NotDifferentiable


def one_of(name, names, message):
    if name not in names:
        raise NotDifferentiable(message)
    return name


def check_different(message, x, other):
    if x is other:
        raise NotDifferentiable(message)


def check_other_class(message, x, cls):
    if type(x) is cls:
        raise NotDifferentiable(message)


def check_no_overlap(message, x, *others):
    if any(np.may_share_memory(x, other) and np.shares_memory(x, other) for other in others):
        raise NotDifferentiable(message)
