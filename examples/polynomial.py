"""A polynomial in which x is used twice, so its adjoint is a sum of two contributions."""

import s2s


@s2s.differentiable
def f(x, y):
    return 2 * x * y + (x - 1) ** 2


if __name__ == "__main__":
    print(f.value_and_grad(3, 5))
