"""The less common ways to call `numpy.fft`."""

import numpy as np
from numpy import fft
from sampling import form, real

ROWS = [
    *(form(f, real(5), n) for f in (fft.fft, fft.rfft, fft.irfft, fft.hfft) for n in (1, 8)),
    form(fft.rfft, real(5), np.uint8(255), norm="backward"),
    form(fft.ihfft, a=real(2, 5), axis=0, out=None),
    form(fft.fft2, real(2, 3, 4), [2, 5], [0, -1]),
    form(fft.fft2, real(3, 4), axes=np.array([1, 0])),
    form(fft.ifft2, real(3, 4), axes=(0,)),
    form(fft.fftn, real(3, 4), (-1, 2), (0, 1)),
    form(fft.fftn, real(3, 4), axes=(0, 0)),
    form(fft.rfftn, real(3, 4), (-1, 5), [1, 0], "forward"),
    form(fft.rfftn, real(3, 4), axes=[0]),
    form(fft.rfft2, real(2, 3, 4), np.array([4, 3])),
    form(fft.irfft2, real(3, 4), (3, 5)),
    form(fft.irfftn, real(3, 4), axes=(1, 0), norm="forward"),
    form(fft.irfftn, real(3, 4), (-1, -1), (0, 1)),
    form(fft.fftshift, real(3, 5), [0, -1]),
    form(fft.fftfreq, 4, d=real(), device="cpu"),
]
