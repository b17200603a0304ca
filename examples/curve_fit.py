"""Fit a damped oscillation with `curve_fit`, which wants one column for each parameter."""

import numpy as np
from scipy.optimize import curve_fit

import s2s

TRUTH = (2.0, 0.7, 3.0)


def ringing(t, amplitude, decay, frequency):
    return amplitude * np.exp(-decay * t) * np.cos(frequency * t)


def main():
    t = np.linspace(0, 4, 200)
    observed = ringing(t, *TRUTH) + 0.02 * np.random.default_rng(0).standard_normal(len(t))
    columns = s2s.jacobian(ringing, wrt=("amplitude", "decay", "frequency"))
    found, covariance = curve_fit(
        ringing, t, observed, p0=(1, 1, 2.5), jac=lambda t, *p: np.column_stack(columns(t, *p))
    )
    for value, error in zip(found, np.sqrt(np.diag(covariance))):
        print(f"{value:.3f} +/- {error:.3f}")
    return found


if __name__ == "__main__":
    main()
