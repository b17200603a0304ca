"""Rules for `scipy.fft`."""
