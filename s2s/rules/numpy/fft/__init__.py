"""Rules for `numpy.fft`."""
