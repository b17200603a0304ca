"""The forms of random programs for kernels: array code that suits arguments of any size.

They are written as in `grammar`, with these kinds:

    S  number        V  vector of n      M  n by n matrix     G  n by m matrix     H  vector of m
    I  small integer C  condition        K  literal           X  n indices
    D  1, 2 or 3, for the reach of a stencil

A program may well raise, as it does for an index into an empty array. So must its derivative.
"""

from grammar import NAMES as NAMES
from grammar import forms

LEAVES = {
    "S": forms("{s} | {s} | {s} | {s} | {s} | {K} | {v}[{I}] | {m}[{I}, {I}] | np.sum({v})"),
    "V": forms("{v} | {v} | {v} | {v} | {v} | {v} | {v}[::-1] | {m}[{I}] | {g}[:, {I}]"),
    "M": forms("{m} | {m} | {m} | {m} | {m}.T | np.outer({v}, {v})"),
    "G": forms("{g} | {g} | {g} | {g}[::-1] | {m}"),
    "H": forms("{h} | {h} | {g}[{I}] | np.sum({g}, axis=0) | {v}"),
    "X": forms("{x} | {x} | {x}[::-1] | np.arange(len({v}))"),
    "I": forms("{i} | {i} | {i} | 0 | 1 | -1"),
    "K": forms("0.5 | 1.0 | 2.0 | 1.25 | (-0.75) | 2"),
    "C": forms("{s} > 0.137 | {s} < 0.613 | {i} == 1 | {i} > 0 | len({v}) > 3"),
    "D": forms("1 | 2 | 3"),
}
# With no matrix of n by m in sight, m is n.
LEAVES["G"].append("np.outer({v}, {v})")

EXPRESSIONS = {
    "S": forms("""
        ({S} + {S}) | ({S} * {S}) | ({S} / (1.5 + ({S}) ** 2)) | np.sin({S}) | math.tanh({S})
        ({S} * {I}) | max({S}, 0.219) | ({S} if {C} else {S}) | np.sum({V}) | np.mean({V})
        ({V} @ {V}) | np.max({V}) | np.prod({V}) | np.sum({M}) | np.trace({M}) | np.sum({G})
        np.sum({v}[1:] * {v}[:-1]) | np.sum(np.sin({v}[{D1}:] - {v}[:-{D1}])) | np.sum({v}[:{I}])
        np.sum({v1}[{v1} > 0.157]) | np.sum({v}[{I}::2]) | np.sum({v}[{I}:{I}:-1] ** 2)
        np.sum(np.tanh({m}[{D1}:] * {m}[:-{D1}])) | np.sum(np.exp(-{m}[:, 1:] ** 2) * {m}[:, :-1])
        np.linalg.norm({V} + 0.317) | np.var({V}) | np.linalg.det({M}) | {v}[np.argmax({V})]
        np.sum(np.diff({V}) ** 2) | np.sum(np.sin(np.pad({V}, 2, mode="reflect"))) | np.sum({H})
        np.sum(np.convolve({V}, {H}) ** 2) | np.sum(np.sin({G}).reshape(-1)[::2]) | {v}[{I} // 2]
        np.sum(np.repeat({V}, 2)[1:] ** 2) | np.polyval({V}, {S}) | np.sum(np.diag({M}, 1))
    """),
    "V": forms("""
        ({V} + {V}) | ({V} - {V}) | ({V} * {V}) | ({S} * {V}) | ({V} + {S}) | ({V}) ** 2
        np.sin({V}) | np.tanh({V}) | np.exp(-({V}) ** 2) | ({V} / (1.5 + ({V}) ** 2))
        np.maximum({V}, 0.219) | np.where({V} > 0.157, {V}, {S}) | ({V} if {C} else {V})
        ({M} @ {V}) | ({V} @ {M}) | ({G} @ {H}) | np.sum({M}, axis=0) | np.sum({G}, axis=1)
        np.sum(np.exp(-({G}) ** 2), axis=1) | np.max({G}, axis=1) | np.cumsum({V}) | {v}[{X}]
        {m}[:, {I}] | {m}[:, {I}].ravel() | {v}.ravel() | {v}.reshape(-1) | {v}[:] | {v}.copy()
        np.asarray({v}) | np.zeros_like({v}) | np.full(len({v}), {S}) | np.roll({V}, {I})
        np.concatenate([{v}[{D1}:], {v}[:{D1}]]) | np.pad({v}[1:-1], 1) | np.diag({M}).copy()
        np.convolve({V}, {v}[:2], mode="same") | {m}[{X}, {X}] | np.flip({V}) | np.sort({V})
        np.linalg.solve(np.tanh({M}) + 9 * np.eye(len({v})), {V}) | np.einsum("ij,ij->i", {G}, {G})
    """),
    "M": forms("""
        ({M} + {M}) | ({M} * {V}) | ({S} * {M}) | ({M} - {v}[:, None]) | np.sin({M}) | np.tanh({M})
        ({M} @ {M}) | ({M} @ {M}) | ({G} @ ({G}).T) | np.outer({V}, {V}) | {m}[::-1] | {m}.copy()
        np.zeros_like({m}) | np.diag({V}) | np.tril({M}) | np.roll({M}, 1, axis=0) | {m}[{X}]
        np.asfortranarray({M}) | np.cumsum({M}, axis=1) | {m1}.reshape(-1).reshape({m1}.shape)
        np.einsum("ij,kj->ik", {M}, {M}) | np.linalg.inv(np.tanh({M}) + 9 * np.eye(len({v})))
    """),
    "G": forms("""
        ({G} * {G}) | ({G} + {H}) | ({G} * {v}[:, None]) | ({M} @ {G}) | np.tanh({G}) | {g}[{X}]
        np.outer({V}, {H}) | ({g1} / (1 + np.sum(np.exp({g1}), axis=1, keepdims=True))) | {g}.copy()
    """),
    "H": forms("({V} @ {G}) | np.sum({G}, axis=0) | np.sin({H}) | ({H} * {S}) | {h}[::-1]"),
    "I": forms("({i} + 1) % 3 | ({i} - 1) | -{i} | len({v}) // 2 | (len({v}) - 1) | min({i}, 1)"),
    "C": forms("{S} > 0.137 | ({C} and {C}) | (not {C}) | {I} < {I} | np.any({V} > 0.811)"),
}

DECLARATIONS = forms("""
    {+s} = {S} | {+v} = {V} | {+v} = {V} | {+v} = {v} | {+m} = {M} | {+m} = {M} | {+g} = {G}
    {+h} = {H} | {+i} = {I} | {+v} = np.zeros_like({v}) | {+m} = np.zeros_like({m})
    {+v} = {m}[:, {I}] | {+m} = {m}.T
""")

ASSIGNMENTS = forms("""
    {s} = {S} | {s} += {S} | {s} += {S} | {s1} = {s1} * {S} | {v} = {V} | {v1} = {v1} * {V}
    {v1}, {v2} = {v2}, {v1} | {m} = {M} | {g} = {G} | {i} = {I}
""")

WRITES = forms("""
    {v} += {V} | {v} *= {S} | {m} += {V} | {m} *= {M} | {g} -= {H} | {v}[:] = {V} | {m}[:] = {M}
    {m}[:] = {M} @ {M} | {g}[:] = {M} @ {G} | {m}[:] = {m} @ {m} | {v}[:] = {M} @ {V}
    {v}[{I}] = {S} | {v}[{I}] += {S} | {v}[{I}] *= {S} | {v}[{I}:] = {S} | {v}[::2] *= {S}
    {v}[{D1}:] = {v}[:-{D1}] | {v}[:-{D1}] += {v}[{D1}:] | {v}[::-1] += {v} | {m} += {m}.T
    {v}[1:-1] += {S} * ({v1}[2:] - 2 * {v1}[1:-1] + {v1}[:-2]) | {m}[{D1}:] += {m}[:-{D1}]
    {m}[1:-1, 1:-1] += 0.2 * ({m1}[2:, 1:-1] + {m1}[:-2, 1:-1] + {m1}[1:-1, 2:] + {m1}[1:-1, :-2])
    {v}[{V} > 0.157] = {S} | {v}[{X}] = {V} | {v}[{X}] += {V} | np.add.at({v}, {X}, {V})
    {m}[{I}, {I}] = {S} | {m}[{I}] = {V} | {m}[:, {I}] *= {V} | {m}[:, {I1}] = {m}[{I1}]
    {m}.ravel()[{I}] = {S} | {m}[{I}].ravel()[0] *= {S} | {g}[{I}] *= {H} | {x}[{I}] = {I}
""")

# Effects, and operations that a kernel has to call out for.
ASSIGNMENTS += forms("""
    print({I}) | print(format({S} + 0.0, ".4f")) | print(np.round({V}, 3) + 0)
    LOG.append(int({I}))
    {s} += COUNTS[0] * {S} | COUNTS[0] += 1 | {s} *= len(LOG) + 0.5 | log.debug("%s", {S})
    {v} = np.fft.fft({V}).real | {s} += np.median({V}) | {v} = {v}[np.argsort({V})]
    {s} += RNG.normal() * {S} | {v1} = {v1} + RNG.uniform(-1, 1, len({v1})) | {i} = RNG.integers(2)
    {s} *= np.random.randn() | {s} += random.gauss(0, 1) * {S} | {s} *= random.random()
    {s} += np.quantile({V}, 0.3) | unseen(COUNTS) | {s} *= RNG.gamma(2.0)
    {i} = random.randint(0, 1)
    {s} += reading({I}) * {S} | {v1} = {v1} * reading({I}) | {s} += readings()[{I}] * {S}
""")

READINGS = forms("{s} += {v} @ {v} | {s} += np.sum(np.sin({v})) | {s} += np.sum({m} * {m})")

COMPOUNDS = [
    *["if {C}:\n    {block}", "if {C}:\n    {block}\nelse:\n    {block}"],
    *["for {+i} in range({I}):\n    {loop}", "for {+i} in range(2):\n    {loop}"] * 2,
    "for {+i} in range(len({v})):\n    {loop}",
    "for {+i} in range(len({v}) - 1, {I}, -2):\n    {loop}",
    "for {+s} in {V}:\n    {loop}",
    "for {+i} in prange(len({v})):\n    {loop}",
    "for {#1} in prange(len({v1})):\n    {s} += np.sin({v1}[{#1}] * {S})",
    "for {#1} in prange(len({v1})):\n    {v1}[{#1}] = np.exp(np.sum({m}[{#1}] * {V}) / 9)",
    "{#1} = []\nfor {#2} in range({I} + 1):\n    {#1}.append(({S}, {V}))\n{+s}, {+v} = {#1}[{I}]",
    "for {+v} in {M}:\n    {loop}",
    "{#1} = 0\nwhile {#1} < 3 and {C}:\n    {#1} += 1\n    {loop}",
    "for {#1} in range(1, len({v1})):\n    {v1}[{#1}] += np.sin({v}[{#1} - 1]) * {S}",
    "for {#1} in range(len({v})):\n    {s} += {m}[{#1}, :{#1}] @ {v}[:{#1}]",
    "for {#1} in range(0, len({v1}), 2):\n    {s} += np.sum({v1}[{#1} : {#1} + 2] ** 2)",
    "{#1} = {V}\nfor {#2} in range({I}):\n    {#1} = {#1}[1:] * {#1}[:-1]\n{+s} = np.sum({#1})",
    "for {#2} in range({I}):\n    {#1} = {V}\n{+v} = {#1}",
    "{#1} = [{V}]\nfor {#2} in range({I}):\n    {#1}.append({#1}[-1] * {V})\n{+v} = {#1}[{I}]",
    "{#1} = np.zeros_like({v1})\n{#1}[{D1}:] += {v1}[:-{D1}] * {S}\n{+v} = {#1}",
    "{#1} = np.zeros_like({m1})\n{#1}[{D1}:-{D1}] += {m1}[2 * {D1} :] - {m1}[: -2 * {D1}]\n"
    "{+m} = {#1}",
    "try:\n    {block}\n    {s} += math.log({S})\nexcept (ValueError, IndexError):\n    {block}",
    "try:\n    {block}\nfinally:\n    print('finally')",
    "with announced():\n    {block}",
    "with np.errstate(over='ignore'):\n    {block}",
    "for {+i} in counted(range({I})):\n    {loop}",
    "for {+i} in range(3):\n    {loop}\n    print({I})\n    {s} += {v}[{I}] ** 2",
]

# State in objects and containers, variables that name rows, and slices that may have length 1.
COMPOUNDS += [
    "{#1} = Cell({S}, {V})\nfor {+i} in range({I} + 1):\n    {#1}.step({S})\n    {loop}\n"
    "{+v} = {#1}.q * {#1}.p",
    "{#1} = Cell({S}, {V})\nfor {#2} in range(3):\n    {loop}\n    if {C}:\n"
    "        {#1} = Cell({#1}.p * {S}, {#1}.q)\n{+v} = {#1}.q * {#1}.p",
    "{#1} = dict(p={S}, q={V})\nfor {#2} in range({I}):\n    {#1}['q'] = {#1}['q'] * {#1}['p']\n"
    "    {loop}\n    {#1}['p'] += {S}\n{+v} = {#1}['q']",
    "{#1} = [{V}, {V}]\nfor {#2} in range({I} + 1):\n"
    "    for {#3}, {+v} in enumerate([{V}, {V}]):\n"
    "        {#1}[{#3}] = np.sin({#1}[{#3} - 1] * {v})\n    {loop}\n{+v} = {#1}[0] * {#1}[1]",
    "{#1} = {V}\nfor {#2} in range(len({m1})):\n    {m1}[{#2}] = np.sin({#1})\n    {loop}\n"
    "    {#1} = {m1}[{#2}]\n{+s} = np.sum({#1} ** 2)",
    "{#1}, {#2} = {m}[0], {m}[-1]\nfor {#3} in range({I} + 1):\n    {#1} *= np.sin({#2})\n"
    "    {#1}, {#2} = {#2}, {#1}\n{+v} = {#1}",
    "{+v} = np.sin({V} * {v1}[len({v1}) - 1 - {I} :])",
    "{v}[:] = {v}[{D}:]",
]

LOOP_EXITS = ["if {C}:\n    break", "if {C}:\n    continue"]
FAILURES = []

PRELUDE = """\
import contextlib
import logging
import math
import random

import numpy as np
from numba import prange

log = logging.getLogger("program")
LOG, COUNTS, RNG = [], np.zeros(2), np.random.default_rng()
unseen = eval("lambda counts: counts.__setitem__(0, counts[0] + 2)")
reading = eval("lambda k: LOG.append(k) or [0.5, np.float64(1.5), np.array(0.7), 2][k % 4]")
readings = eval("lambda: np.linspace(1, 2, 9)")


@contextlib.contextmanager
def announced():
    print("in")
    try:
        yield
    finally:
        print("out")


def counted(items):
    for item in items:
        print("item", item)
        yield item


class Cell:
    def __init__(self, p, q):
        self.p, self.q = p, q

    def step(self, by):
        self.q = np.sin(self.q * self.p)
        self.p = self.p * by


def restart():
    LOG.clear()
    COUNTS[:] = 0
    RNG.bit_generator.state = np.random.PCG64(0).state
    np.random.seed(0)
    random.seed(0)


def traces():
    return [*LOG, *COUNTS, RNG.random(), np.random.randn(), random.gauss(0, 1)]
"""
