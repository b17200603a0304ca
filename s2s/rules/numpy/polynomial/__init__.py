"""Rules for `numpy.polynomial`, whose coefficients run from the lowest degree."""
