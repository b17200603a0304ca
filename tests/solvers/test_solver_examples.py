import math
import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_the_fit_recovers_the_parameters():
    script = example("ode_fit")
    np.testing.assert_allclose(script["main"](), script["TRUTH"], rtol=0.01)


def test_the_solvers_match_their_closed_forms():
    for found, closed_form in example("implicit_solvers")["main"]().values():
        assert found == pytest.approx(closed_form, rel=1e-9)


def test_the_c_function_has_two_derivatives():
    density = math.exp(-0.125) / math.sqrt(2 * math.pi)
    assert example("custom_rules")["main"]() == pytest.approx((density, -0.5 * density))
