"""A network with two inputs, three hidden units and one output, which learns exclusive or.

Step through its gradient, and train it in the browser:

    s2s explain examples/small_network.py --serve --at "np.array([[1, -0.6, 0.4], [0.9, -0.8, -0.3]]), np.array([-0.2, 0.9, 0.1]), np.array([0.5, 0.7, -0.4])"
"""  # noqa: E501

import numpy as np


def loss(W, b, v):
    X = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
    y = np.array([0.0, 1.0, 1.0, 0.0])
    h = np.tanh(X @ W + b)
    r = h @ v - y
    return np.mean(r**2)
