"""What SciPy's statistics do with their samples before they compute, where no sample has NaN."""

# mypy: allow-untyped-defs, no-check-untyped-defs

import numpy as np

from s2s.rules.registry import unsupported
from s2s.rules.sequences import each


def _along_last_axis(sample, axis):
    if axis is None:
        return np.ravel(sample)
    sample = np.atleast_1d(sample)
    return sample if sample.ndim == 1 and axis in (0, -1) else np.moveaxis(sample, axis, -1)


def over_samples(statistic, takes_axis, is_too_small, samples, axis, options):
    samples = each(lambda sample: _along_last_axis(sample, axis), samples)
    rank = samples[0].ndim
    for sample in samples:
        if sample.ndim != rank or rank > 1 and not takes_axis:
            unsupported("this statistic has no derivative for these shapes", "Loop over the rows.")
        if np.isnan(sample).any():
            unsupported("a sample holds NaN", "Leave those entries out first.")
    if is_too_small(samples, options):
        unsupported("a sample is too small for this statistic", "Check its size first.")
    return statistic(*samples, **options) if rank == 1 else statistic(*samples, axis=-1, **options)
