"""What `s2s.vmap` calls when it runs."""

import numpy as np


def as_mapped(x, axis):
    if isinstance(axis, tuple):
        raise ValueError(f"in_axes has the entry {axis} where the argument is a {type(x).__name__}")
    if np.ndim(x) == 0:
        raise ValueError(
            f"vmap cannot slice a {type(x).__name__} that has no axes. "
            "Pass an array, or give None as its entry of in_axes."
        )
    return np.asarray(x)


def check_axes(axes, keys):
    """`keys` are the positions in a sequence, or the names in a dict or a dataclass."""
    if len(axes) != len(keys):
        raise ValueError(f"in_axes has {len(axes)} entries for {len(keys)} values")
    names = {entry[0] if isinstance(entry, tuple) else None for entry in axes}
    if any(isinstance(key, str) for key in keys) and names != set(keys):
        raise ValueError(f"in_axes needs a dict with an entry for each of {', '.join(keys)}")


def room(shape, dtype):
    """An array that will be filled before it is read."""
    return np.empty(shape, dtype)
