"""Rules for `numpy.random`."""
