"""Guards on functions that have rules, and on what the rules return."""

import numpy as np

from s2s.helpers.checks import NotDifferentiable
from s2s.helpers.shadows import is_numeric, mutables, seed


def checked_result(result, name, real):
    """The result of code that s2s cannot read, in memory of its own."""
    if not is_numeric(result) or real and np.iscomplexobj(result):
        raise NotDifferentiable(
            f"`{name}` returned {type(result).__name__} where a real number or array was expected; "
            "make its `return` show the type, as `return a, b` and `return complex(z)` do"
        )
    return result.copy() if isinstance(result, np.ndarray) else result


def check_unchanged(copy, original, name):
    """Check that a function has not written to the copy of an argument that it was given."""
    for mine, theirs in zip(mutables(copy), mutables(original)):
        if isinstance(mine, np.ndarray) and mine.tobytes() != theirs.tobytes():
            raise NotDifferentiable(f"`{name}` has a rule, so it must not write to its arguments")


def checked_derivative(d, x, rule):
    """What a rule gave as the derivative of a number or array x. None stands for zero."""
    d = np.zeros(np.shape(x)) if d is None else np.asarray(d)
    if d.shape != np.shape(x) or not is_numeric(d):
        given = f"shape {d.shape}" if is_numeric(d) else "no number"
        raise NotDifferentiable(f"{rule} gave {given} for a value of shape {np.shape(x)}")
    return np.asarray(d if np.iscomplexobj(x) else d.real, np.result_type(x, 1.0))[()]


def checked_structure(d, x, rule):
    """What a rule gave as the gradient for a container x, in the form that shadows have."""
    try:
        return seed(d, x, conjugate=True)
    except TypeError as error:
        raise NotDifferentiable(f"{rule}: {error}") from None


def checked_tuple(entries, count, rule):
    if not isinstance(entries, tuple | list) or len(entries) != count:
        given = len(entries) if isinstance(entries, tuple | list) else type(entries).__name__
        raise NotDifferentiable(f"{rule} must return a tuple of {count}, not {given}")
    return entries
