"""The example of docs/rules.md."""

from sampling import real, row
from scipy import signal

ROWS = [row(signal.detrend, real(4, 3), axis=0, type="linear")]
