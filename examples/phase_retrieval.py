"""Recover a complex image from the intensities of its diffraction patterns.

A detector records |FFT(mask * image)|² for a few random masks, and loses the phases. Gradient
descent on the complex image finds them again, up to one phase that the whole image shares.

    python examples/phase_retrieval.py
"""

import numpy as np

import s2s


def amplitudes(image, masks):
    return np.abs(np.fft.fft2(masks * image, norm="ortho"))


def misfit(image, masks, measured):
    return np.sum((amplitudes(image, masks) - measured) ** 2) / len(masks)


def retrieve(guess, masks, measured, steps=600, rate=0.6):
    gradient = s2s.grad(misfit)
    for _ in range(steps):
        guess = guess - rate * gradient(guess, masks, measured)
    return guess


def error_up_to_phase(found, truth):
    turn = np.sign(np.vdot(found, truth))
    return np.linalg.norm(turn * found - truth) / np.linalg.norm(truth)


def main():
    rng = np.random.default_rng(0)
    y, x = np.mgrid[-1:1:24j, -1:1:24j]
    truth = np.exp(-2 * (x**2 + y**2) + 3j * np.arctan2(y, x))  # a vortex beam
    masks = np.exp(2j * np.pi * rng.random((8, *truth.shape)))
    measured = amplitudes(truth, masks)

    guess = 0.1 * np.exp(2j * np.pi * rng.random(truth.shape))
    found = retrieve(guess, masks, measured)
    error = error_up_to_phase(found, truth)
    print(f"relative error: {error_up_to_phase(guess, truth):.2f} at first, {error:.1e} at last")
    return error


if __name__ == "__main__":
    main()
