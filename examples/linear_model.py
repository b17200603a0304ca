"""The squared error of a linear model on one sample. Its gradient is -2 (y - w·x) x."""

import numpy as np

import s2s


@s2s.differentiable(wrt="w")
def loss(w, x, y):
    return (y - w @ x) ** 2


if __name__ == "__main__":
    w, x, y = np.array([0.5, -1.0]), np.array([2.0, 3.0]), 1.0
    print(loss.grad(w, x, y))
    print("by hand:", -2 * (y - w @ x) * x)
