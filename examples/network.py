"""The loss of a network with one hidden layer. The annotations give the shapes of its arrays.

s2s gen examples/network.py --wrt W1,b1,W2,b2
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray


def network(
    W1: Annotated[NDArray[np.float64], "inputs hidden"],
    b1: Annotated[NDArray[np.float64], "hidden"],
    W2: Annotated[NDArray[np.float64], "hidden outputs"],
    b2: Annotated[NDArray[np.float64], "outputs"],
    X: Annotated[NDArray[np.float64], "n inputs"],
    y: Annotated[NDArray[np.float64], "n outputs"],
):
    h = np.tanh(X @ W1 + b1)
    pred = h @ W2 + b2
    return np.mean((pred - y) ** 2)
