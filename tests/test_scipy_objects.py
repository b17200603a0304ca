"""Splines and rotations that are made from differentiated numbers, as objects in a program."""

import numpy as np
import pytest
from scipy import interpolate
from scipy.spatial.transform import Rotation
from support import check, run_cli

import s2s


@pytest.mark.slow
def test_a_rotation_is_an_instance_of_its_class():
    def f(vector):
        turn = Rotation.from_rotvec(vector)
        return turn.apply([1.0, 0.0, 0.0]) if isinstance(turn, Rotation) else vector

    found = s2s.jacobian(f)(np.zeros(3))
    np.testing.assert_allclose(found, [[0, 0, 0], [0, 0, 1], [0, -1, 0]], atol=1e-15)


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda curve: isinstance(curve, interpolate.CubicSpline), "exact class"),
        (lambda curve: curve.extend(curve.c, [4.0]), "`extend` of a `PPoly`"),
    ],
)
def test_what_a_spline_cannot_answer_is_refused(use, cause):
    def f(y):
        return y[0] * use(interpolate.PPoly(y[None], np.arange(4.0)))

    with pytest.raises(s2s.CompileError, match=cause):
        s2s.grad(f)(np.ones(3))


def test_knots_out_of_order_raise_as_in_scipy():
    with pytest.raises(ValueError, match="increase"):
        s2s.grad(lambda y: interpolate.make_interp_spline([0, 2, 1], y, 1)(0.5))(np.ones(3))


@pytest.mark.slow
def test_a_chain_of_rotations_may_start_from_a_constant():
    def f(angles):
        turn = Rotation.identity()
        for angle in angles:
            turn = turn * Rotation.from_euler("zy", [angle, 2 * angle])
        return turn.as_matrix()

    check(f, np.array([0.3, -0.5, 0.9]), ahead=False)


@pytest.mark.slow
def test_the_slope_of_a_spline_can_be_fitted_in_its_table():
    def force(y):
        return s2s.grad(lambda x: interpolate.CubicSpline(np.arange(4.0), y)(x))(1.5)

    np.testing.assert_allclose(s2s.grad(force)(np.ones(4)), np.array([1, -27, 27, -1]) / 24)


@pytest.mark.slow
def test_a_module_with_a_spline_and_a_rotation_stands_alone(tmp_path):
    (tmp_path / "model.py").write_text(
        "import numpy as np\n"
        "from scipy.interpolate import CubicSpline\n"
        "from scipy.spatial.transform import Rotation\n\n"
        "def f(y):\n"
        "    angle = CubicSpline(np.arange(4.0), y)(1.5)\n"
        "    return Rotation.from_euler('z', angle).apply([1.0, 0.0, 0.0])[1]\n"
    )
    scope, text = {}, run_cli("gen", "model.py", cwd=tmp_path).stdout
    exec(text, scope)
    assert "import s2s" not in text and "from s2s" not in text
    np.testing.assert_allclose(scope["f_grad"](np.zeros(4)), np.array([-1, 9, 9, -1]) / 16)
