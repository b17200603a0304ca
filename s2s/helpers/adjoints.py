"""Small steps of the chain rule whose form depends on shapes or types known only at run time."""

import numpy as np


def zeros(x):
    """A zero derivative for x."""
    return np.zeros(x.shape, np.result_type(x, 1.0)) if isinstance(x, np.ndarray) else 0.0


def zeros_if_set(x):
    """A zero derivative for an array that some paths leave without a value."""
    return zeros(x) if isinstance(x, np.ndarray) and x.dtype.kind in "biufc" else np.zeros(())


def unbroadcast(g, x):
    """Sum g over the axes along which x was broadcast. A real x keeps only the real part."""
    if isinstance(g, float) and isinstance(x, float):
        return g
    if type(g) is type(x) and (
        type(g) is not np.ndarray or (g.shape, g.dtype) == (x.shape, x.dtype)
    ):
        return g
    shape = np.shape(x)
    if np.shape(g) != shape:
        extra = np.ndim(g) - len(shape)
        stretched = [extra + k for k, n in enumerate(shape) if n == 1 and extra + k >= 0]
        g = np.sum(g, axis=(*range(extra), *stretched)).reshape(shape)[()]
    return g if np.iscomplexobj(x) else np.real(g)


def spread(g, x):
    """g, repeated to fill the shape of x. It takes no memory."""
    return g if np.shape(g) == np.shape(x) else np.broadcast_to(g, np.shape(x))


def outline(x):
    """A stand-in that has the shape and type of x, and takes no memory."""
    if isinstance(x, np.ndarray) and x.size > 64:
        return np.ndarray(x.shape, x.dtype, bytes(x.itemsize), strides=(0,) * x.ndim)
    return x


def where_used(used, g):
    """g, but exactly zero where the value was discarded, even if g is NaN there."""
    if not (isinstance(used, np.ndarray) or isinstance(g, np.ndarray)):
        return g if used else 0.0
    return np.where(used, g, 0.0)


def drop_discarded(used, g):
    """g, but zero where a derivative that was already zero has met inf or NaN.

    A zero of g itself is passed on, since it need not be zero nearby: second derivatives see that.
    """
    if not (isinstance(used, np.ndarray) or isinstance(g, np.ndarray)):
        return g if used or g == 0 else 0.0
    return np.where(np.logical_or(used, g == 0), g, 0.0)


def discard_nans(used, g):
    """As `drop_discarded`, but it hands back g itself if all is finite, which is quick to see."""
    finite = isinstance(g, np.ndarray) and np.vdot(g, g) < np.inf
    return g if finite else drop_discarded(used, g)


def divide(a, b):
    """a / b, giving inf or NaN where Python would raise."""
    try:
        return a / b
    except ZeroDivisionError:
        return a * np.copysign(np.inf, np.real(b)).item()


def power(a, b):
    """a ** b, giving inf where Python would raise."""
    try:
        return a**b
    except (ZeroDivisionError, OverflowError):
        return np.power(a * 1.0, b).item()


def writable(g):
    """A copy of g that can be added to in place."""
    return np.array(g) if isinstance(g, np.ndarray) else g


def scatter_add(total, g, *path):
    """Add g to total[path[0]][path[1]]... in place. An index that repeats adds each time."""
    if not isinstance(total, np.ndarray):
        return total + np.sum(g)
    view = total
    for index in path[:-1]:
        view = view[index]
    index = path[-1]
    parts = index if isinstance(index, tuple) else (index,)
    if isinstance(index, np.ndarray) and view.ndim > 1 and index.dtype.kind == "i":
        add_to_rows(view, index, g)
    elif any(isinstance(part, np.ndarray | list | tuple | range) for part in parts):
        np.add.at(view, index, g)
    else:
        view[index] += g
    return total


def add_to_rows(total, rows, g):
    """`np.add.at(total, rows, g)`, which is several times faster with one axis than with more."""
    if not (total.flags.c_contiguous and total.size):
        np.add.at(total, rows, g)
        return
    width = total[0].size
    places = rows.astype(np.intp).reshape(-1, 1) * width + np.arange(width)
    terms = np.broadcast_to(g, rows.shape + total.shape[1:])
    np.add.at(total.reshape(-1), places.reshape(-1), terms.reshape(-1))


def last_writes(g, x, index):
    """g, zeroed where a repeated index meant that `x[index] = ...` was overwritten at once."""
    order = np.arange(np.size(g)).reshape(np.shape(g))
    winners = np.empty(x.shape, int)
    winners[index] = order
    return np.where(winners[index] == order, g, 0.0)


def as_gradient(g, x):
    """g in memory of its own, with the type of x."""
    return np.array(g, x.dtype) if isinstance(x, np.ndarray) else type(x)(g)
