"""`numpy.fft` and `scipy.fft`."""

import numpy as np
import scipy.fft
from sampling import number, real, row


def shared_rows(fft):
    for f in (fft.fft, fft.ifft, fft.rfft, fft.irfft, fft.hfft, fft.ihfft):
        yield row(f, real(6))
        yield row(f, real(4, 2), 5, 0, "ortho")
        yield row(f, real(2, 5), n=4, norm="forward")
    for name in ("fft", "ifft", "rfft", "irfft"):
        for f in (getattr(fft, f"{name}2"), getattr(fft, f"{name}n")):
            yield row(f, real(3, 4))
            yield row(f, real(3, 2, 4), (5, 2), (2, 0), "ortho")
    for f in (fft.fftshift, fft.ifftshift):
        yield row(f, real(3, 4))
        yield row(f, real(3, 4), axes=0)
    for f in (fft.fftfreq, fft.rfftfreq):
        yield row(f, 5, number(0.4))


_ONE_AXIS = (scipy.fft.dct, scipy.fft.dst, scipy.fft.idct, scipy.fft.idst)
_EVERY_AXIS = (scipy.fft.dctn, scipy.fft.dstn, scipy.fft.idctn, scipy.fft.idstn)

ROWS = [
    *shared_rows(np.fft),
    *shared_rows(scipy.fft),
    *(row(f, real(5), kind) for f in _ONE_AXIS for kind in (1, 2, 3, 4)),
    *(row(f, real(5, 2), 2, 4, 0, "ortho") for f in _ONE_AXIS),
    *(row(f, real(3, 4)) for f in _EVERY_AXIS),
    row(scipy.fft.dctn, real(3, 4), 3, s=(2,), axes=(0,), norm="forward"),
]
