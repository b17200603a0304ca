import math
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

from s2s.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


@pytest.mark.slow
def test_the_fit_recovers_the_parameters():
    script = example("ode_fit")
    np.testing.assert_allclose(script["main"](), script["TRUTH"], rtol=0.01)


@pytest.mark.slow
def test_the_fit_through_events_and_its_module(tmp_path):
    script, output = example("bouncing_fit"), tmp_path / "misfit_grad.py"
    np.testing.assert_allclose(script["main"](), script["TRUTH"], rtol=0.05)
    main(
        ["gen", str(EXAMPLES / "bouncing_fit.py"), "-f", "misfit", "--wrt", "p", "-o", str(output)]
    )
    assert not re.search(r"^(import|from) (s2s|bouncing_fit)", output.read_text(), re.M)
    p, data = script["GUESS"], (np.linspace(0, 2, 9), np.ones(9))
    misfit, steps = script["misfit"], 1e-4 * np.eye(3)
    slopes = [(misfit(p + d, *data) - misfit(p - d, *data)) / 2e-4 for d in steps]
    assert runpy.run_path(str(output))["misfit_grad"](p, *data) == pytest.approx(slopes, rel=1e-2)


def test_the_solvers_match_their_closed_forms():
    for found, closed_form in example("implicit_solvers")["main"]().values():
        assert found == pytest.approx(closed_form, rel=1e-9)


def test_the_c_function_has_two_derivatives():
    density = math.exp(-0.125) / math.sqrt(2 * math.pi)
    assert example("custom_rules")["main"]() == pytest.approx((density, -0.5 * density))
