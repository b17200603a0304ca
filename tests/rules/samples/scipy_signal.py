"""Running and designing filters, and estimating spectra."""

import numpy as np
from sampling import between, form, given, number, real, row
from scipy import signal

_STABLE = real(3).then(lambda a: a / (2 * len(a)) + (np.arange(len(a)) == 0))
_SECTIONS = signal.butter(3, 0.3, output="sos")
_CUT, _BAND = between(0.2, 0.4), given([0.2, 0.5])


def _with_sections(function):
    def caller(sos, *args, **keywords):
        return function(sos / sos[:, 3:4], *args, **keywords)

    return caller


def _sections(function, *args, **keywords):
    """SciPy insists that each denominator starts with exactly 1."""
    found = row(function, given(_SECTIONS + 0.01), *args, **keywords)
    return found.through(_with_sections(function), 0).without("complex")


def _filters():
    yield row(signal.lfilter, real(2), _STABLE, real(6, 2), 0)
    yield row(signal.lfilter, real(4), _STABLE, real(6, 2), 0, real(3, 2))
    yield form(signal.lfilter, real(2), _STABLE, real(1), zi=real(2))
    yield row(signal.sosfilt, _SECTIONS, real(6, 2), 0).without("single_precision")
    yield _sections(signal.sosfilt, real(3, 6), zi=real(2, 3, 2))
    yield _sections(signal.sosfilt, real(6), axis=0)
    yield row(signal.filtfilt, real(2), _STABLE, real(12, 2), 0)
    yield form(signal.filtfilt, [0.3, 0.2], [2, -1], real(6), -1, "even", 2, "pad")
    yield form(signal.filtfilt, real(3), 1, real(6), padtype=None)
    yield _sections(signal.sosfiltfilt, real(2, 6), 1, "constant", 3)
    yield form(signal.sosfiltfilt, _SECTIONS, real(14))
    yield row(signal.savgol_filter, real(9, 2), 5, 2, 1, number(0.5), 0).without("complex")
    yield form(signal.savgol_filter, real(9), 4, 2)
    yield row(signal.upfirdn, real(4), real(5, 2), 3, 2, 0, "constant", 0)
    for mode in ("mirror", "nearest", "wrap", "constant"):
        yield form(signal.savgol_filter, real(7), 4 + (mode == "wrap"), 1, mode=mode, cval=real())


def _designs():
    yield row(signal.butter, 3, _CUT)
    yield row(signal.butter, 2, _BAND, "bandpass", False, "sos", between(2, 3))
    yield form(signal.butter, 3, _CUT, "hp", True)
    yield form(signal.cheby1, 3, 1.0, _CUT, "highpass", False, "sos", 2)
    yield form(signal.cheby2, 3, 30, _BAND, "bandstop", False, "sos", 2)
    yield form(signal.ellip, 3, 1, 30, _BAND, "band", False, "ba", 2)
    yield form(signal.bessel, 3, _CUT, "low", True, "sos", "mag", None)
    yield form(signal.iirfilter, 2, _BAND, None, 20, "bs", False, "cheby2", "zpk", None)
    yield form(
        signal.zpk2sos, given([0.5]), given([0.1, 0.4, -0.8]), real(), "minimal", analog=False
    )
    yield row(signal.bilinear, real(2), between(1, 2, 3), between(2, 3))


def _responses():
    yield row(signal.freqz, real(4), _STABLE, 5)
    yield form(signal.freqz, real(9), worN=3, fs=between(2, 3), include_nyquist=True)
    yield form(signal.freqz, real(2), _STABLE, 4, True)
    yield form(signal.freqz, real(2), _STABLE, between(0, 1, 3), fs=4)
    for name in ("sosfreqz", "freqz_sos"):
        if hasattr(signal, name):
            yield _sections(getattr(signal, name), 4, True, number(2.0))


def _spectra():
    yield row(signal.hilbert, real(6, 2), 7, 0)
    yield form(signal.hilbert, real(6))
    yield row(signal.welch, real(14), number(2.0), "hamming", 6)
    options = 5, 1, 8, "linear", False, "spectrum", 0
    yield form(signal.welch, real(18, 2), 3, "hann", *options, "median")
    yield form(signal.welch, real(9), window=between(1, 2, 4), detrend=False)
    yield row(signal.csd, real(14), real(11), nperseg=5)
    yield form(signal.csd, real(18, 2), real(18, 1), 3, "hann", *options, "median")
    yield row(signal.spectrogram, real(2, 18), nperseg=8)
    yield form(signal.spectrogram, real(18, 2), 3, "hann", *options, "magnitude")
    yield row(signal.stft, real(13), nperseg=5)
    yield form(
        signal.stft, real(13, 2), 2, "hann", 4, 1, 6, "constant", False, "odd", False, 0, "psd"
    )


# For an empty input SciPy gives no error, but a result of some unrelated shape.
ROWS = [
    *(found.without("empty") for found in (*_filters(), *_spectra())),
    *(found.without("empty", "single_precision", "stacked") for found in _responses()),
    *(found.without("empty", "single_precision", "complex", "stacked") for found in _designs()),
]
