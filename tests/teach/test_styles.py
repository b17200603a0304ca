"""`s2s gen --style pull` and `--plain`."""

import ast
from collections import Counter

import numpy as np
import pytest
import teaching_models as models
from support import assert_close

import s2s
from s2s.driver.ahead.generate import Target, generate
from s2s.environment.observe import World


def generated(f, wrt, kind="grad", optimise=True, style="pull"):
    return generate([Target(f, wrt)], World(), [kind], "numpy", optimise, style).module.text


@pytest.mark.parametrize("optimise", [True, False])
@pytest.mark.parametrize(("f", "args", "wrt"), models.STRAIGHT[:-1])
def test_pull_gives_the_gradient_of_push(f, args, wrt, optimise):
    scope = {}
    exec(generated(f, wrt, optimise=optimise), scope)
    with np.errstate(all="ignore"):
        assert_close(scope[f"{f.__name__}_grad"](*args), s2s.grad(f, wrt)(*args), 1e-12)


@pytest.mark.parametrize("optimise", [True, False])
@pytest.mark.parametrize("f", [models.lecture, models.three, models.branches])
def test_pull_assigns_each_adjoint_once(f, optimise):
    text = generated(f, (0, 1), optimise=optimise)
    names = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)]
    counts = Counter(name.id for name in names if isinstance(name.ctx, ast.Store))
    assert counts["dx"] == counts["dy"] == 1
    assert counts["da"] <= 1


@pytest.mark.parametrize(
    ("f", "line", "construct"),
    [
        (models.series, 2, "a loop"),
        (models.writes, 3, "a write"),
        (models.recursive, 0, "this call"),
    ],
)
def test_pull_refuses_at_the_line(f, line, construct):
    where = f":{f.__code__.co_firstlineno + line}:"
    with pytest.raises(s2s.CompileError, match=f"{where}.*pull style cannot express {construct}"):
        generated(f, 0)


def test_plain_code_has_every_step_and_one_operation_to_a_line():
    text = generated(models.lecture, (0, 1), "value_and_grad", False, "push")
    for line in ("t5 = t2 + t4", "dt5 = 1.0", "dt2 = dt5 * 1", "dt4 = dt5 * 1", "dx = dt3 * 1"):
        assert f"    {line}\n" in text
    for statement in ast.parse(text).body[-1].body:
        assert sum(isinstance(n, ast.BinOp | ast.AugAssign) for n in ast.walk(statement)) <= 1
