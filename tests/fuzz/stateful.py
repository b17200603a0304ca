"""Random programs that work on objects which outlive the call.

Each is called plainly at the point first, as an optimiser would, so its caches are warm. The answer
comes from differences, each taken in a new copy of the whole module that has had that first call.
"""

import random
import re
import sys
import textwrap
import warnings
from collections import deque

import numpy as np
from judge import Refused, Variant, deadline, loaded
from oracle import Unsuitable
from support import assert_close

import s2s

PRELUDE = """\
import math
from collections import defaultdict, deque
from copy import copy, deepcopy

import numpy as np


class Part:
    gain = 0.7

    def __init__(self, owner, k):
        self.owner, self.options, self.k, self.w = owner, owner.options, k, np.full(3, k)

    @property
    def twice(self):
        return 2 * self.k

    @twice.setter
    def twice(self, value):
        self.k = value / 2


class Sim:
    def __init__(self):
        self.a, self.b, self.key, self.value, self.best, self.calls = 0.3, -0.6, 0.0, 0.1, 9.0, 0
        self.u, self.v = np.array([0.2, -0.4, 0.9]), np.zeros(3)
        self.options = {"p": 0.4, "q": 1.1}
        self.left, self.right = Part(self, 0.5), Part(self, -0.8)
        self.parts = [self.left, Part(self, 1.2)]
        self.log, self.items, self.memo = [], [0.1, 0.2], {}
        self.window, self.sums = deque([0.3], maxlen=3), defaultdict(float)


SIM, TEMPLATE, BUFFER, NAMES = Sim(), Sim(), np.ones(3), ["a", "b"]
OPTIONS, level = SIM.options, 0.2
"""
NUMBERS = """sim.a | sim.b | sim.a | sim.left.k | sim.right.k | sim.parts[0].k | sim.parts[1].k | t
    | sim.u[0] | sim.v[2] | sim.options["p"] | sim.left.options["q"] | OPTIONS["p"] | BUFFER[1]
    | sim.left.owner.a | SIM.b | sim.items[1] | sim.right.twice | sim.sums["s"] | t"""
VECTORS = "sim.u | sim.v | sim.u | sim.left.w | sim.right.owner.v | BUFFER | sim.parts[0].w"
FORMS = {
    "s": NUMBERS,
    "v": VECTORS,
    "S": """{s} | {s} | x[0] | x[1] | x[0] * {s} | math.sin({S}) | ({S} + {S}) | np.sum({V}) | 0.4
        | sum(sim.window) | sum(getattr(sim, n) for n in NAMES) | level | sim.left.gain
        | sum(part.k for part in sim.parts) | max({s}, 0.137) | sum(sim.items) | {S} * {S}""",
    "V": "{v} | np.sin({v}) | {v} * {S} | np.full(3, {S}) | ({V} + {V}) | {v}[::-1] * x[1]",
    "C": "{s} > 0.137 | x[0] > 0.213 | sim.calls % 2 | sim.calls > 0",
}
STATEMENTS = """{s} = {S} | {s} = {S} | {s} += {S} | {s} *= 0.5 | {v}[:] = {V} | {v}[1:] -= {S}
    | sim.u = {V} * 1.0 | sim.u += 0.1 * {V} | sim.u, sim.v = sim.v, sim.u | t = t + {S}
    | sim.log.append({S}) | sim.items.append({S}) | sim.items = [{S}, {S}] | sim.calls += 1
    | sim.window.append({S}) | sim.window.clear() | level = {S} | Part.gain = {S}
    | sim.best = min(sim.best, {S}) | vars(sim).update(a={S}) | sim.right = Part(sim, {S})
    | for n, z in zip(NAMES, x):~    setattr(sim, n, z * {s})
    | for part in sim.parts:~    part.k = part.k * {S}
    | new = deepcopy(TEMPLATE)~new.left.owner.a = {S}~new.u[0] = {S}~t += new.a * new.u[0]
    | new = deepcopy(sim)~new.options["p"] *= 2~t += new.left.options["p"] * new.u[1]
    | new = copy(sim)~new.a = {S}~new.u[1] = {S}~t += new.a * new.b
    | if x[0] != sim.key:~    sim.key, sim.value = x[0], math.cos(x[0])~t += sim.value
    | if x[1] not in sim.memo:~    sim.memo[x[1]] = x[1] ** 2~t += sim.memo[x[1]]
    | if {C}:~{block} | if {C}:~{block}~else:~{block} | for _ in range(3):~{block}
    | for _ in range(2):~{block} | for _ in range(sim.calls):~{block}"""
HEADS = (
    "def f(x):\n    global level\n    sim = SIM\n{}",
    "def model(sim, x):\n    global level\n{}\n\n\nSim.model = model\nf = SIM.model",
    "def f(x, sim=SIM):\n    global level\n{}",
)
POINT, DIRECTION = np.array([0.61, -0.37]), np.array([0.8, 1.3])


def _choose(rng, forms):
    return rng.choice(forms.split("|")).strip()


def _filled(rng, form, size):
    def fill(match):
        key = match[1] if size > 0 else match[1].lower().replace("c", "C")
        return _filled(rng, _choose(rng, FORMS[key]), size - 1)

    return re.sub(r"\{([sSvVC])\}", fill, form)


def _block(rng, count, depth):
    lines = []
    while len(lines) < count:
        form = _choose(rng, STATEMENTS)
        if depth < 2 or "{block}" not in form:
            text = _filled(rng, form, 2).replace("~", "\n")
            lines.append(
                re.sub("{block}", lambda _: _block(rng, rng.randint(1, 3), depth + 1), text)
            )
    return textwrap.indent("\n".join(lines), "    ")


def stateful_program(seed):
    rng = random.Random(seed)
    result = _filled(rng, "t + {S} + {s} * {s} + {v} @ {v} + sim.a * sim.left.k", 2)
    body = f"    t = x[0]\n{_block(rng, rng.randint(2, 7), 0)}\n    return {result}"
    return rng.choice(HEADS).format(body) + "\n"


def state_of(variables):
    """Every number that outlives a call."""
    found, seen = [], set()
    pending = [variables[name] for name in ("SIM", "TEMPLATE", "BUFFER", "level")]
    for x in [*pending, variables["Part"].gain]:
        stack = [x]
        while stack:
            item = stack.pop()
            if isinstance(item, float | int | np.ndarray):
                found += np.ravel(item).tolist()
            elif id(item) not in seen:
                seen.add(id(item))
                parts = item if isinstance(item, list | deque | dict) else vars(item)
                stack += parts.values() if isinstance(parts, dict) else parts
    return np.array(found)


def _second_call(code, x):
    variables = {"__name__": __name__}
    exec(code, variables)
    variables["f"](POINT.copy())
    return variables["f"](x), state_of(variables)


def _differences(code, step):
    at = [_second_call(code, POINT + k * step * DIRECTION)[0] for k in (-2, -1, 0, 1, 2)]
    slope = (8 * (at[3] - at[1]) - (at[4] - at[0])) / (12 * step)
    return np.array([slope, (16 * (at[1] + at[3]) - at[0] - at[4] - 30 * at[2]) / (12 * step**2)])


def _run(f, variant):
    """The value, and the slope or else the curvature."""
    if variant.kind == "hvp":
        return None, s2s.hvp(f, backend="numpy")(POINT.copy(), tangents=DIRECTION) @ DIRECTION
    derivative = getattr(s2s, variant.kind)(f, backend=variant.build)
    if variant.kind == "jvp":
        return derivative(POINT.copy(), tangents=DIRECTION)
    value, found = derivative(POINT.copy())
    if variant.kind == "vjp":
        found(2.0)
        found = found(1.0)
    return value, found @ DIRECTION


def judge_stateful(program, variants):
    """For each variant None, a `Refused`, or the failure. Raises `Unsuitable`."""
    text, outcomes = f"{PRELUDE}\n\n{program}", {}
    code = compile(text, "<program>", "exec")
    with warnings.catch_warnings(action="ignore"):
        try:
            value, state = _second_call(code, POINT.copy())
            coarse, fine = _differences(code, 1e-3), _differences(code, 4e-4)
        except (ArithmeticError, ValueError) as error:
            raise Unsuitable from error
        if not (np.all(np.abs(state) < 1e4) and np.allclose(coarse, fine, 1e-6, 1e-6)):
            raise Unsuitable
        for variant in variants:
            with loaded(text) as f, deadline(60):
                f(POINT.copy())
                try:
                    got, derivative = _run(f, variant)
                    assert_close(value if got is None else got, value, 1e-10)
                    assert_close(derivative, fine[int(variant.kind == "hvp")], 1e-5)
                    assert_close(state_of(vars(sys.modules[f.__module__])), state, 1e-10)
                    outcomes[variant] = None
                except s2s.CompileError as error:
                    outcomes[variant] = Refused(error)
                except Exception as error:
                    outcomes[variant] = error
    return outcomes


def stateful_variants(seed):
    kinds = ["value_and_grad", "jvp", "vjp", "value_and_grad", "jvp", "value_and_grad", "hvp"]
    return [Variant("numpy", kinds[seed % len(kinds)])]
