"""Functions that the teaching tests explain."""

import math
from typing import NamedTuple

import numpy as np

import s2s


def lecture(x, y):
    return 2 * x * y + (x - 1) ** 2


def three(x, y):
    a = math.sin(x)
    b = a / y
    z = b + x
    return z


def chain(x, y):
    u = x * y
    v = math.sin(u)
    return math.exp(v)


def fan(x):
    v = math.exp(math.sin(x))
    return 2 * v, v * x


def branches(x, y):
    a = x * y
    if a > 0:
        b = np.sin(a) * x
        if y > 1:
            b = b * b + y
    else:
        b = a * a
    return b + a * x


def relu(x):
    if x < 0:
        return 0
    return x


def dead(w, x):
    h = max(w * x, 0)
    return 3 * relu(h - 1) + 1


def damp(s, k):
    return s * math.exp(-k * s)


def settle(x, k, n=20):
    s = x
    for i in range(n):  # noqa: B007
        s = damp(s, k) if s > 1.0 else s + 0.3 * x
    return s


def nested(x, rows, columns):
    s = x
    for i in range(rows):
        for j in range(columns):
            s = math.sin(s) + x / (1 + i + j)
        s = s * x
    return s


def interrupted(x):
    s = x
    for i in range(12):
        try:
            s = s + logarithm(s - i)
        except ValueError:
            s = s * x
        if i == 9:
            break
    return s * s


def logarithm(u):
    return math.log(u * 1.5)


def perceptron(W, b, v, X, y):
    h = np.maximum(X @ W + b, 0)
    return np.mean((h @ v - y) ** 2)


def series(x, y, n):
    s = 0.0
    for i in range(n):
        s = s + math.sin(x * i) * y
    return s


def doubling(x):
    for _ in range(50):
        x = math.sin(x) + 0.5 * x
    return x


def newton(a):
    x = a
    while abs(x * x - a) > 1e-12:
        x = 0.5 * (x + a / x)
    return x


def recursive(x, n):
    return x if n == 0 else math.cos(x) * recursive(x, n - 1)


def closures(x, y):
    def scaled(u):
        return u * y

    return scaled(scaled(x)) + sum(scaled(x**k) for k in range(3))


def containers(p):
    items = [p["a"] * p["b"][0]]
    items.append(items[0] * p["b"][1])
    return np.sum(np.array([*items, 2.0]) ** 2) + items.pop()


class Pair(NamedTuple):
    left: float
    right: float


def record(pair):
    return pair.left / pair.right


def network(W, b, X):
    h = np.tanh(X @ W + b)
    return np.mean(np.max(h, axis=1) ** 2)


def slices(x):
    return np.sum((x[1:] - x[:-1] ** 2) ** 2) + np.sum(
        x[[0, 0, 2]] * np.concatenate([x[:2], x[3:]])
    )


def writes(x):
    a = np.zeros((2, 3), order="F")
    column = a[:, 1]
    a[0] = x[:3] * x[3]
    column += x[:2]
    a[[1, 1], [0, 0]] = x[2:]
    a[:, 1:] = a[:, :-1]
    a *= a.T[0, 0]
    return np.sum(a * a) + column[1]


def chosen(x):
    x[0] = x[1] * x[2]
    scale = (lambda u: u * x[3]) if x[0] < 0 else math.sin
    return np.sum(x * x) + scale(0.5)


def recurrence(x, n):
    a = np.zeros(n)
    for i in range(1, n):
        a[i] = 0.5 * np.sin(a[i - 1]) + x
    return np.sum(a)


def discards(x):
    return np.sum(np.where(x > 0, np.sqrt(x), 0.0))


def stopped(x):
    parts = [x, s2s.stop_gradient(x)]
    return parts[0] * parts[1]


def caught(x):
    try:
        y = math.log(x)
    except ValueError:
        y = x * x
    return y * x


def clipped(x):
    return x


@s2s.vjp_rule(clipped)
def _(cotangent, result, x):
    return (0.5 * cotangent,)


@s2s.implicit(lambda root, a: root * root - a)
def square_root(a):
    return math.sqrt(a)


def with_rules(x):
    return clipped(x) * square_root(x)


def factored(A, b):
    values, vectors = np.linalg.eigh(A @ A.T)
    return values[0] * vectors[0, 1] ** 2 + np.sum(np.linalg.solve(A, b))


VECTOR = np.array([0.3, -0.8, 1.1, 0.6])
MATRIX = np.array([[1.0, 0.2, -0.5], [0.4, -1.3, 0.9]])
LAYERS = MATRIX, VECTOR[:3], VECTOR[1:], np.outer(VECTOR, [1.0, -2.0]) + 0.1, VECTOR**2

# Each with its arguments, and the positions of those that are differentiated.
STRAIGHT = [
    (lecture, (3.0, 5.0), (0, 1)),
    (three, (1.0, 2.0), (0, 1)),
    (branches, (0.7, 1.5), (0, 1)),
    (branches, (0.7, -1.5), (0, 1)),
    (relu, (-1.0,), (0,)),
    (relu, (2.0,), (0,)),
    (dead, (-1.0, 2.0), (0, 1)),
    (dead, (1.0, 2.0), (0, 1)),
    (network, (MATRIX, VECTOR[:3], MATRIX.T), (0, 1)),
    (slices, (VECTOR,), (0,)),
    (discards, (VECTOR,), (0,)),
    (caught, (-2.0,), (0,)),
    (factored, (MATRIX[:, :2], VECTOR[:2]), (0, 1)),
]
UNROLLED = [
    (series, (0.3, 2.0, 40), (0, 1)),
    (settle, (0.5, 0.4), (0, 1)),
    (interrupted, (1.3,), (0,)),
    (newton, (2.0,), (0,)),
    (recursive, (0.4, 40), (0,)),
    (closures, (1.5, 0.7), (0, 1)),
    (containers, ({"a": 1.5, "b": [0.5, 2.0]},), (0,)),
    (record, (Pair(1.0, 4.0),), (0,)),
    (writes, (VECTOR,), (0,)),
    (chosen, (VECTOR,), (0,)),
    (recurrence, (0.4, 30), (0,)),
    (with_rules, (3.0,), (0,)),
    (stopped, (3.0,), (0,)),
]
