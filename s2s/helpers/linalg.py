"""Steps of linear algebra that depend on ranks or values known only at run time."""

import numpy as np


def as_columns(g, a, b):
    """g, shaped like the solution of a @ x = b, as a right side that broadcasts properly."""
    return g[..., None] if np.ndim(b) == 1 and np.ndim(a) > 2 else g


def from_columns(x, a, b):
    """The inverse of `as_columns`."""
    return x[..., 0] if np.ndim(b) == 1 and np.ndim(a) > 2 else x


def solved_matrix(db, x, b):
    """The derivative for a in x = solve(a, b), from that for b."""
    if np.ndim(b) == 1:
        return -db[..., None] * x[..., None, :]
    return -db @ np.swapaxes(x, -1, -2)


def invert_lower(a):
    """The inverse of a lower triangular matrix. Halving it turns most of the work into products."""
    half = a.shape[-1] // 2
    if half < 24:
        return np.linalg.inv(a)
    inverse = np.zeros(a.shape, a.dtype)
    top = inverse[..., :half, :half] = invert_lower(a[..., :half, :half])
    bottom = inverse[..., half:, half:] = invert_lower(a[..., half:, half:])
    inverse[..., half:, :half] = -bottom @ (a[..., half:, :half] @ top)
    return inverse


def invert(a):
    """The inverse, or NaN for a singular matrix."""
    try:
        return np.linalg.inv(a)
    except np.linalg.LinAlgError:
        return a * np.nan if a.ndim == 2 else np.array([invert(matrix) for matrix in a])


def whitening(a):
    """The inverse of the Cholesky factor of a large covariance matrix. For any other, None."""
    if len(a) < 48 or not np.array_equal(a, a.T):
        return None
    try:
        return invert_lower(np.linalg.cholesky(a))
    except np.linalg.LinAlgError:
        return None


def shared_solve(w, a, b):
    """solve(a, b), given the whitening of a."""
    if w is None:
        return np.linalg.solve(a, b)
    x = w.T @ (w @ b)
    return x + w.T @ (w @ (b - a @ x))  # refining once makes up for multiplying by an inverse


def shared_slogdet(w, a):
    """slogdet(a), given the whitening of a."""
    return np.linalg.slogdet(a) if w is None else (w.dtype.type(1), -2 * np.log(w.diagonal()).sum())


def shared_invert(w, a):
    """The inverse of a, given its whitening."""
    return invert(a) if w is None else w.T @ w


def products_of_others(x):
    """For each entry, the product of the other entries along the last axis. It never divides."""
    ones = np.ones_like(x[..., :1])
    before = np.cumprod(np.concatenate([ones, x[..., :-1]], axis=-1), axis=-1)
    after = np.cumprod(np.concatenate([ones, x[..., :0:-1]], axis=-1), axis=-1)
    return before * after[..., ::-1]


def cofactors(a):
    """The slope of det(a) in each entry. Only a singular matrix needs the SVD."""
    flipped = np.swapaxes(a, -1, -2)
    determinant = np.linalg.det(flipped)[..., None, None]
    if not np.any(np.abs(determinant) < np.finfo(determinant.dtype).tiny):
        return determinant * np.linalg.inv(flipped)
    u, s, vh = np.linalg.svd(a)
    phase = np.linalg.det(u @ vh)[..., None, None]
    return phase * np.conj((u * products_of_others(s)[..., None, :]) @ vh)


def is_truncated(a, inverse):
    """Whether a pseudoinverse leaves out singular values that are more than rounding errors."""
    kept = a @ (inverse @ a) if inverse.shape[-2] < inverse.shape[-1] else a @ inverse @ a
    lost = np.linalg.norm(a - kept, axis=(-2, -1))
    tolerance = np.finfo(inverse.dtype).eps ** 0.5
    return bool(np.any(lost > tolerance * np.linalg.norm(a, axis=(-2, -1))))


def rank_cutoff(s, rank):
    """The `rcond` that keeps this many of the singular values."""
    return float(np.mean(np.append(s, 0.0)[rank - 1 : rank + 1]) / s[0]) if rank else 1.0


def gap_marks(values, dvalues, dvectors):
    """For each pair of vectors: 1, or 0 if neither matters, or NaN if their values are equal."""
    used = np.any(dvectors != 0, axis=-2)
    matters = used[..., None] | used[..., None, :]
    if dvalues is not None:
        matters = matters | (dvalues[..., None] != dvalues[..., None, :])
    rounding = 4 * np.finfo(values.dtype).eps * np.max(np.abs(values), axis=-1, initial=0)
    equal = np.abs(values[..., None] - values[..., None, :]) <= rounding[..., None, None]
    marks = np.where(equal, np.where(matters, np.nan, 0), 1).astype(rounding.dtype)
    return np.where(np.eye(values.shape[-1], dtype=bool), 0, marks)


def spare_marks(spare, g):
    """For each column that completes a basis: 1, or NaN if it is arbitrary and yet is used."""
    arbitrary = spare.shape[-1] > 1 or np.iscomplexobj(spare)
    used = np.any(g != 0, axis=-2, keepdims=True)
    return np.where(used & arbitrary, np.nan, 1).astype(spare.real.dtype)


def largest_real_entries(vectors):
    """Marks, in each column, the largest entry that has no imaginary part."""
    largest = np.argmax(np.abs(vectors) * (vectors.imag == 0), axis=-2, keepdims=True)
    return np.arange(vectors.shape[-2])[:, None] == largest


def matching_order(values, others):
    """Where each of `others` stands in `values`, which holds the same numbers up to rounding."""
    # Along a skew direction, complex numbers tie only if they are equal.
    order, other_order = (np.argsort(np.real(z * np.exp(1j))) for z in (values, others))
    return np.take_along_axis(order, np.argsort(other_order), -1)
