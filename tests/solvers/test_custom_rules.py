import ctypes
import ctypes.util
import math

import numpy as np
import pytest
from scipy import special
from support import check

import s2s

libm = ctypes.CDLL(ctypes.util.find_library("m"))
libm.erf.argtypes, libm.erf.restype = [ctypes.c_double], ctypes.c_double


def c_erf(x):
    return libm.erf(x)


@s2s.vjp_rule(c_erf)
def _(g, result, x):
    return (g * 2 / math.sqrt(math.pi) * math.exp(-x * x),)


def airy(x):
    return special.airy(x)[0]


@s2s.jvp_rule(airy)
def _(tangents, result, x):
    return special.airy(x)[1] * tangents[0]


def softplus(x, sharpness=2.0):
    return np.log1p(np.exp(sharpness * x)) / sharpness


@s2s.vjp_rule(softplus)
def _(g, result, x, sharpness):
    return g * (1 - np.exp(-sharpness * result)), None


def polar(x, y):
    return np.hypot(x, y), np.arctan2(y, x)


@s2s.vjp_rule(polar)
def _(g, result, x, y):
    (g_radius, g_angle), (r, _) = g, result
    return g_radius * x / r - g_angle * y / r**2, g_radius * y / r + g_angle * x / r**2


def weighted(pair, x):
    return pair[0] * x + pair[1]


@s2s.jvp_rule(weighted)
def _(tangents, result, pair, x):
    (da, db), dx = tangents
    return da * x + pair[0] * dx + db


def affine(params, x):
    return params["w"] @ x + params["b"]


@s2s.vjp_rule(affine)
def _(g, result, params, x):
    return {"w": np.outer(g, x), "b": g}, params["w"].T @ g


@s2s.jvp_rule(affine)
def _(tangents, result, params, x):
    return tangents[0]["w"] @ x + params["w"] @ tangents[1] + tangents[0]["b"]


def cube(z):
    return z**3


@s2s.vjp_rule(cube)
def _(g, result, z):
    return (g * np.conj(3 * z**2),)


def through_c(x, y):
    return y * c_erf(x * y)


def in_a_loop(x):
    state = x.copy()
    for i in range(3):
        state[i] = c_erf(state[i - 1])
        state += softplus(state)
    return np.sum(airy(state))


def one_result_unused(x, y):
    return polar(x, y)[1] * polar(y=y, x=2.0)[0]


def with_a_tuple(a, b, x):
    return weighted((a, b), x) ** 2


def with_a_dict(params, x):
    return np.sum(np.tanh(affine(params, x)))


def test_a_c_function():
    check(through_c, 0.3, 1.2)


def test_rules_in_a_loop_with_writes():
    check(in_a_loop, np.array([0.1, -0.4, 0.3]), tolerance=1e-6)


def test_several_results_and_keywords():
    check(one_result_unused, 0.7, 1.1)


def test_container_arguments():
    check(with_a_tuple, 0.5, 1.5, 2.0)
    params = {"w": np.array([[0.1, 0.2], [0.3, -0.4]]), "b": np.array([0.5, 0.6])}
    check(with_a_dict, params, np.array([1.0, -1.0]), ahead=False)


def test_rules_use_the_public_complex_convention():
    check(lambda z: cube(z * (1 + 2j)) * 1j, 0.3 + 0.4j, ahead=False)


def rounded(x):
    return np.round(x)


@s2s.jvp_rule(rounded)
def _(tangents, result, x):
    return tangents[0]


def test_a_rule_replaces_the_body():
    value, gradient = s2s.value_and_grad(lambda x: rounded(x) ** 2)(2.7)
    assert (value, gradient) == (9.0, 6.0)
    assert s2s.grad(rounded)(0.2) == 1.0


def clipped(x):
    return x


@s2s.vjp_rule(clipped)
def _(g, result, x):
    return (np.clip(g, -1.0, 1.0),)


def test_a_nonlinear_rule_serves_only_its_own_mode():
    assert s2s.grad(lambda x: 5 * clipped(x))(0.5) == 1.0
    with pytest.raises(s2s.CompileError, match=r"vjp_rule for `clipped`(.|\n)*@s2s.jvp_rule"):
        s2s.jvp(lambda x: 5 * clipped(x))(0.5, tangents=1.0)


def test_a_rule_may_write_to_its_cotangent():
    def double(x):
        return 2 * x

    @s2s.vjp_rule(double)
    def _(g, result, x):
        g *= 2
        return (g,)

    check(lambda x: np.sin(x + double(x)), np.array([0.1, 0.2]), ahead=False)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda g, result, x, y: g * y, "tuple of 2"),
        (lambda g, result, x, y: (g * y,), "tuple of 2"),
        (lambda g, result, x, y: (g * y, g * x, None), "tuple of 2"),
        (lambda g, result, x, y: (np.sum(g * y), g * x), r"shape \(\) for a value of shape \(3,\)"),
        (lambda g, result, x, y: (g[1:], g * x), r"shape \(2,\)"),
        (lambda g, x: (g,), "cannot take"),
    ],
)
def test_a_bad_vjp_rule_is_named(rule, message):
    def product(x, y):
        return x * y

    s2s.vjp_rule(product)(rule)
    with pytest.raises(s2s.CompileError, match=f"vjp_rule for `product`.*{message}"):
        s2s.grad(lambda x: np.sum(product(x, x)))(np.ones(3))


def test_a_bad_jvp_rule_is_named_in_both_modes():
    def twice(x):
        return 2 * x

    s2s.jvp_rule(twice)(lambda tangents, result, x: np.sum(tangents[0]))
    with pytest.raises(s2s.CompileError, match="jvp_rule for `twice`.*shape"):
        s2s.jvp(twice)(np.ones(3), tangents=np.ones(3))
    with pytest.raises(s2s.CompileError, match="jvp_rule for `twice`.*shape"):
        s2s.grad(lambda x: np.sum(twice(x)))(np.ones(3))


def test_a_function_with_a_rule_must_not_write_to_its_arguments():
    def halve(x):
        x /= 2
        return np.sum(x)

    s2s.vjp_rule(halve)(lambda g, result, x: (g * np.ones_like(x) / 2,))
    with pytest.raises(s2s.CompileError, match="must not write"):
        s2s.grad(lambda x: halve(x) + x[0])(np.ones(2))


def test_a_function_with_a_rule_runs_once(capsys):
    def noisy(x):
        print("called")
        return x

    s2s.vjp_rule(noisy)(lambda g, result, x: (g,))
    assert s2s.grad(lambda x: noisy(x) + noisy(x))(1.0) == 2.0
    assert capsys.readouterr().out == "called\n" * 2


def test_a_new_or_changed_rule_is_seen():
    def square(x):
        return x * x

    def model(x):
        return square(x)

    derivative = s2s.grad(model)
    assert derivative(3.0) == 6.0
    for slope in (1.0, 2.0):
        s2s.vjp_rule(square)(lambda g, result, x, slope=slope: (slope * g,))
        assert derivative(3.0) == s2s.grad(model)(3.0) == slope


def test_a_rule_declared_inside_the_model_is_refused():
    def model(x):
        def inner(y):
            return y

        s2s.vjp_rule(inner)(lambda g, result, y: (2 * g,))
        return inner(x)

    with pytest.raises(s2s.CompileError, match="declared inside"):
        s2s.grad(model)(1.0)


def test_a_refusal_shows_a_skeleton():
    def model(x):
        return special.struve(1, x)

    with pytest.raises(s2s.CompileError) as caught:
        s2s.grad(model)(1.0)
    assert "import scipy.special\n\n    @s2s.vjp_rule(scipy.special.struve)" in str(caught.value)
    assert "def _(cotangent, result, arg0, x):" in str(caught.value)
    assert "return (None, cotangent * ...)" in str(caught.value)


def test_a_rule_serves_higher_orders():
    check(s2s.grad(through_c), 0.3, 1.2, ahead=False)
    assert s2s.grad(s2s.grad(lambda x: rounded(x) ** 3))(1.8) == 12.0
    x = np.array([0.2, -0.5])
    slope = special.expit(2 * x)
    hessian = s2s.hessian(lambda x: np.sum(softplus(x)))(x)
    np.testing.assert_allclose(hessian, np.diag(2 * slope * (1 - slope)))
    np.testing.assert_allclose(s2s.jacobian(airy)(x), np.diag(special.airy(x)[1]))


def test_a_rule_holds_where_only_an_outer_derivative_passes():
    assert s2s.grad(lambda x: s2s.grad(lambda y: y * rounded(x))(1.0))(0.3) == 1.0


def cubes(values):
    return np.sum(np.asarray(values) ** 3)


def area(sides):
    return sides["width"] * sides["height"]


s2s.vjp_rule(cubes)(lambda g, result, values: (3 * g * np.asarray(values) ** 2,))
s2s.vjp_rule(area)(lambda g, result, s: ({"width": g * s["height"], "height": g * s["width"]},))


def test_a_vjp_rule_on_containers_serves_forward_mode():
    check(lambda a, b: cubes([a, a * b]) + cubes((b, 1.0, a)), 0.3, 0.4, ahead=False)
    check(area, {"width": 2.0, "height": 3.0}, ahead=False)
