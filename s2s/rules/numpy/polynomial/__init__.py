"""Rules for the functions of `numpy.polynomial`, whose coefficients run from the lowest degree."""
