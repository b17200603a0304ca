"""The forms of which random programs are made.

A capital letter in braces is any expression of a kind, and a small one is a variable of that kind.
`{+s}` declares a variable, `{#1}` is a name that nothing else uses, and a digit makes every
mention in one form the same. A form that is listed twice is chosen twice as often.

    S  number      V  vector of 3     M  3 by 3 matrix    B  anything that broadcasts to a vector
    I  0, 1 or 2   C  condition       K  literal          R  what the function returns
    L  list of at least two numbers   W  list of at least two vectors
    T  (number, vector)               D  {"p": number, "q": vector}     O  State(p, q)
    X  three indices                  N  list of two lists of numbers   F  function of a number
    P  vector whose first element is NaN, which the program discards

Every form is smooth, or has its kinks at odd places, so that complex steps can differentiate it.
"""


def forms(text):
    return [form.strip() for row in text.strip().split("\n") for form in row.split(" | ")]


LEAVES = {
    "S": forms("{s} | {s} | {s} | {s} | {s} | {K} | {v}[{I}] | {l}[{J}] | {m}[{I}, {I}]"),
    "V": forms("{v} | {v} | {v} | {v} | {v} | {v} | {m}[{I}] | {w}[{J}] | DATA.copy()"),
    "M": forms("{m} | {m} | {m}.T | np.outer({V}, {V})"),
    "B": forms("{b} | {b} | {S} | {V} | {V} | 0.0 | {v}[:1] | {v}[{i} % 2 * 2:] | np.array({S})"),
    "P": forms("{p} | {p} | {p} | np.sqrt(SIGNS * (1 + {v} ** 2)) | np.log(SIGNS * np.exp({v}))"),
    "X": forms("{x} | {x} | ORDER.copy() | np.array([{I}, {I}, 1])"),
    "N": forms("{n} | [{L}, {L}] | [{L}] * 2"),
    "F": forms("{f} | {f} | math.sin | (lambda {#1}: {#1} * {s})"),
    "I": forms("{i} | {i} | {i} | 0 | 1 | 2"),
    "J": forms("0 | 1 | -1"),
    "K": forms("0.5 | 1.0 | 2.0 | 0.0 | 1.25 | (-0.75) | (-1.0) | RATE | 1.0 | 2"),
    "C": forms("{s} > 0.137 | {s} < 0.613 | {i} == 1 | {i} > 0 | {i} != 2 | {v}[{I}] > 0.291"),
    "L": forms("{l} | [{S}, {S}] | [{S}, {S}, {S}]"),
    "W": forms("{w} | [{V}, {V}]"),
    "T": forms("{t} | ({S}, {V})"),
    "D": forms("{d} | dict(p={S}, q={V})"),
    "O": forms("{o} | State({S}, {V})"),
}

EXPRESSIONS = {
    "S": forms("""
        ({S} + {S}) | ({S} - {S}) | ({S} * {S}) | ({S} * {S}) | {S} * {S} | (-{S}) | ({S}) ** 2
        ({S} / (1.5 + ({S}) ** 2)) | (1 / (2 + math.cos({S}))) | (1.5 + math.sin({S})) ** {s}
        math.sin({S}) | np.cos({S}) | math.tanh({S}) | np.exp(-({S}) ** 2) | float({S})
        math.sqrt(1 + ({S}) ** 2) | np.log(2 + np.sin({S})) | abs({S} - 0.173) | ({S} * {I})
        max({S}, 0.219) | min({S}, {S} + 0.071) | ({S} if {C} else {S})
        np.sum({V}) | ({V}).sum() | np.mean({V}) | np.dot({V}, {V}) | ({V} @ {V}) | np.max({V})
        ({V})[{I}] | {v}[-1] | ({M})[{I}][{I}] | np.sum({M}) | np.trace({M}) | np.sum({B})
        np.sum({v}[1:] * {v}[:-1]) | np.sum({v}[:{I}]) | np.sum({v1}[{v1} > 0.157])
        sum({L}) | {l}[{J}] | {t}[0] | {d}["p"] | {o}.p | {d}.get("r", {S}) | {o}.energy()
        sum({#1} * {S} for {#1} in {V}) | sum([{#1} ** 2 for {#1} in {L} if {#1} > 0.113])
        {F}({S}) | {F}({S}) | {n}[{J}][{J}] | max({L}) | sorted({L})[0] | weigh({S}, by={S})
        weigh(*{L}) | sum(np.sum({#1}) for {#1} in {d}.values()) | np.prod({V}) | ({V} * {B})[{I}]
        np.sum({v}[:{i1}] * {v}[:{i1}]) | np.sum({v}[{i}:][:1] * {V}) | (({s} := {S}) * {S})
        np.linalg.norm({V} + 0.317) | np.sum({B} * {B}) | np.mean({B}) | np.sum({L})
        np.sum(-{V} * {V}) | np.sum(2.0 * {V} * {V}) | np.sum({V} * (1 / (2 + {v} ** 2)))
        ({P})[2] | np.sum(({P})[1:]) | np.sum(({P})[SIGNS > 0]) | {p}[1] | ({P} * {M})[{I}, 1]
        ({O} + {O}).p | (2.0 * {o}).energy() | sum({o}) | {o}.first | max(*{l}, {S})
        functools.reduce(lambda {#1}, {#2}: {#1} * {#2}, {L})
    """),
    "V": forms("""
        ({V} + {V}) | ({V} - {V}) | ({V} * {V}) | ({S} * {V}) | ({V} + {S}) | (-{V}) | ({V}) ** 2
        ({V} / (1.5 + ({B}) ** 2)) | ({B} * {V}) | ({V} - {B}) | np.sin({V}) | np.tanh({V})
        np.exp(-({V}) ** 2) | np.maximum({V}, 0.219) | np.where({V} > 0.157, {B}, {B})
        np.where({v1} > 0.157, np.sqrt({v1}), {B}) | ({V} if {C} else {V})
        ({M} @ {V}) | ({V} @ {M}) | np.sum({M}, axis=0) | ({M}).mean(axis=1) | np.cumsum({V})
        {m}[{I}] | {m}[:, {I}] | {v}[::-1] | {v}[:] | ({M}).reshape(-1)[2:5] | {m}.ravel()[::4]
        {v}[[0, 0, 2]] | {v}[ORDER] | {v}.copy() | np.asarray({v}) | np.array({v})
        np.zeros(3) | np.ones(3) | np.zeros_like({v}) | np.full(3, {S}) | (DATA * {S})
        np.array([{S}, {S}, {S}]) | np.concatenate([{v}[1:], {v}[:1]]) | np.roll({V}, 1)
        {w}[{J}] | {t}[1] | {d}["q"] | {o}.q | sum({W}) | {v}[{X}] | {m}[{X}, {X}]
        np.diag({M}).copy() | np.array({L}[:2] + [{S}]) | np.clip({V}, -0.389, 0.743)
        ({V} * ({V} > 0.157)) | np.where(SIGNS > 0, {P}, {B}) | ({P})[[1, 2, 1]]
    """),
    "M": forms("""
        ({M} + {M}) | ({M} * {V}) | ({S} * {M}) | ({M} - {v}[:, None]) | ({M} @ {M}) | np.sin({M})
        ({v}[:, None] * {v}[None, :]) | np.outer({V}, {V}) | {m}.T | {m}[::-1] | {m}.copy()
        np.zeros((3, 3)) | np.eye(3) | np.stack([{V}, {V}, {V}]) | np.array([{V}, {V}, {V}])
        {m}.reshape(9).reshape(3, 3) | ({m} / (1 + np.sum({m} ** 2, axis=1, keepdims=True)))
    """),
    "B": forms("{S} | {V} | ({B} * {B}) | ({B} + {B}) | np.sin({B}) | ({B} if {C} else {B})"),
    "I": forms("({i} + 1) % 3 | (2 - {i}) | ({i} * {i}) % 3 | len({l}) % 3 | int({C})"),
    "C": forms("""
        {S} > 0.137 | {S} < {S} + 0.059 | ({C} and {C}) | ({C} or {C}) | (not {C})
        -0.419 < {S} < 0.731 | {I} < {I} | np.any({V} > 0.811) | len({l}) > 2 | {o}
    """),
    "L": forms("""
        [{S}, {S}] | ([{S}] * 3) | ({L} + [{S}]) | {l}[:] | {l}[::-1] | list({V}) | [0.0, 0.0]
        [{#1} * {S} for {#1} in {L}] | [{v}[{#1}] * {S} for {#1} in range(3)] | [*{l}, {S}]
        {n}[{J}] | list(map({F}, {L})) | ({V}).tolist()
    """),
    "W": forms("[{V}, {V}] | [{V}] * 2 | list({M}) | [{#1} * {S} for {#1} in {W}] | {w}[::-1]"),
    "P": forms("""
        ({P} * {B}) | ({P} * {S}) | ({P} + {P}) | ({P} * {P}) | np.sin({P}) | (-{P}) | ({P})[:]
        ({P}).copy() | ({P} if {C} else {V}) | [{P}, {V}][{J}] | ({S} / (1 + ({P}) ** 2))
        np.stack([{P}, {V}])[0] | ({P}).reshape(3, 1)[:, 0] | np.array({P}) | ({P})[::-1][::-1]
    """),
    "F": forms("""
        (lambda {#1}: {#1} * {S}) | (lambda {#1}, {#2}={S}: {#1} * {#2}) | ({F} if {C} else {F})
    """),
    "T": forms("({S}, {V}) | ({T} if {C} else {T})"),
    "D": forms('{"p": {S}, "q": {V}} | dict({d}) | {**{d}, "p": {S}}'),
    "O": forms("State({S}, {V}) | State(q={V}, p={S}) | ({O} + {O})"),
}

DECLARATIONS = forms("""
    {+s} = {S} | {+s} = {S} | {+s} = {K} | {+v} = {V} | {+v} = {V} | {+v} = {v} | {+m} = {M}
    {+v} = np.zeros(3) | {+b} = {B} | {+b} = 0.0 | {+i} = {I} | {+l} = {L} | {+w} = {W}
    {+t} = {T} | {+d} = {D} | {+o} = {O} | {+s}, {+v} = {T} | {+s}, {+s}, {+s} = {V}
    {+x} = {X} | {+n} = {N} | {+f} = {F} | {+b} = {B} | {+s}, *{+l} = {V} | {+p} = {P}
    {+p} = {P}
""")

ASSIGNMENTS = forms("""
    {s} = {S} | {s} = {S} | {s} += {S} | {s} += {S} | {s} *= {S} | {s} -= {S} | {s} = {s}
    {s1} = {s1} * {S} | {s1}, {s2} = {s2}, {s1} | {s}, {s} = {S}, {S} | {s} = {s} = {S}
    {v} = {V} | {v} = {V} | {v1} = {v1} * {B} | {v1}, {v2} = {v2}, {v1} | {v} = {v} | {m} = {M}
    {b} = {B} | {b} += {B} | {b} *= {B} | {i} = {I} | {t} = {T} | {s}, {v} = {T} | {l} = {L}
    {w} = {W} | {d} = {D} | {o} = {O} | print({I}) | {b} = {B} | {b1} = {b1} * {B} | {x} = {X}
    {p} = {P} | {p1} = {p1} * {B} | {s} *= {p}[2]
""")

WRITES = forms("""
    {v} += {B} | {v} -= {B} | {v} *= {B} | {v} /= 1.5 + ({B}) ** 2 | {m} += {B} | {m} *= {M}
    {v}[{I}] = {S} | {v}[{I}] = {S} | {v}[{I}] += {S} | {v}[{I}] *= {S} | {v}[{I}] -= {S}
    {v}[:] = {B} | {v}[1:] = {v}[:-1] | {v}[:2] += {v}[1:] | {v}[::2] *= {S} | {v}[{I}:] = {S}
    {v}[{V} > 0.157] = {S} | {v}[[0, 0]] += {S} | {v}[[2, 0, 2]] = {V} | {v}[ORDER] *= {V}
    {v1}[0], {v1}[2] = {v1}[2], {v1}[0] | np.add.at({v}, [1, 1, 0], {V}) | {v}.fill({S})
    np.multiply({V}, {B}, out={v}) | {m}[{I}, {I}] = {S} | {m}[{I}][{I}] += {S} | {m}[{I}] = {B}
    {m}[:, {I}] *= {B} | {m}[{I}] -= {V} | {m}[:2, 1:] = {m}[1:, :2] | {m}.reshape(-1)[4] = {S}
    {l}.append({S}) | {l}[{J}] = {S} | {l}[{J}] *= {S} | {l} += [{S}] | {l}.reverse()
    {l}.insert(0, {S}) | {l1}.append({l1}.pop(0) * {S}) | {l}.extend({V})
    {w}.append({V}) | {w}[{J}] = {V} | {w}[{J}] += {B} | {w}[{J}][{I}] = {S} | {t}[1][{I}] = {S}
    {d}["p"] = {S} | {d}["p"] *= {S} | {d}["q"] = {V} | {d}["q"] *= {B} | {d}["r"] = {S}
    {o}.p = {S} | {o}.p += {S} | {o}.q = {V} | {o}.q *= {B} | {o}.advance({S})
    {x}[{I}] = {I} | {v}[{X}] = {B} | {v}[{X}] += {B} | {n}[{J}][{J}] *= {S} | {n}[{J}] = {L}
    {n}[{J}].append({S}) | {l}[:1] = {L} | {d}.update(p={S}) | {w}.reverse() | {m}.T[{I}] += {B}
    {p} *= {B} | {p}[0] = {S} | {p}[:] = {P} | {v}[1:] = {p}[1:] | {p} += {P}
""")

# Their derivatives need the values that they read, which a write in the same loop may change.
READINGS = forms("""
    {s} += {v} @ {v} | {s} += np.sum(np.sin({v})) | {s} += np.sum({m} * {m}) | {s} += {l}[0] ** 2
    {s} += np.sum({w}[0] * {v}) | {s} += np.prod({l}) | {s} += {d}["q"] @ {v}
""")

# `{loop}` is a block that may `break`, and `{tried}` one that may raise.
COMPOUNDS = [
    *["if {C}:\n    {block}", "if {C}:\n    {block}\nelse:\n    {block}"] * 3,
    "if {C}:\n    {block}\nelif {C}:\n    {block}\nelse:\n    {block}",
    "if {C}:\n    {#1} = {S}\nelse:\n    {block}\n    {#1} = {S}\n{+s} = {#1}",
    "if {C}:\n    {block}\n    return {R}",
    "match {I}:\n    case 0:\n        {block}\n    case 1:\n        {block}",
    *["for {+i} in range(3):\n    {loop}", "for {+i} in range({I}):\n    {loop}"] * 2,
    "for {+i} in range(2, {I}, -1):\n    {loop}",
    "for {i} in range(1, 3):\n    {loop}",
    "for {+i} in range({I} + 1):\n    {loop}\nelse:\n    {block}",
    "for {+s} in {V}:\n    {loop}",
    "for {+s} in {L}:\n    {loop}",
    "for {+v} in {M}:\n    {loop}",
    "for {+v} in {W}:\n    {loop}",
    "for {+s} in ({S}, {S}):\n    {loop}",
    "for {+i}, {+s} in enumerate({V}):\n    {loop}",
    "for {+s}, {+v} in zip({L}, {M}):\n    {loop}",
    "for {+s} in {o}:\n    {loop}",
    "for {+s}, {+s} in itertools.pairwise({V}):\n    {loop}",
    "for {+s}, {+s} in zip(({#1} * {S} for {#1} in range(3)), {v}):\n    {loop}",
    "for {#1}, {#2} in {d1}.items():\n    {s} += np.sum({#2})\n    {d1}['q'] = {V}",
    "{#1} = 0\nwhile {#1} < 3 and {C}:\n    {#1} += 1\n    {loop}",
    "{#1} = {I}\nwhile {#1} > 0:\n    {#1} -= 1\n    {loop}\nelse:\n    {block}",
    "{#1} = 0\nwhile True:\n    {#1} += 1\n    if {#1} > 2:\n        break\n    {loop}",
    "try:\n    {tried}\nexcept (ValueError, IndexError):\n    {block}",
    "try:\n    {tried}\nexcept (ValueError, IndexError):\n    {block}\nelse:\n    {block}",
    "try:\n    {tried}\nexcept (ValueError, IndexError):\n    {block}\nfinally:\n    {block}",
    "{#1} = {V}\nfor {+i} in range(2):\n    {#1} = {#1}[1:] * {#1}[:1]\n{+s} = {#1}[0]",
    "{#1} = {I}\nif {#1}:\n    {#2} = {V}\n{+s} = {S}\nif {#1}:\n    {v} = {v} * {#2}",
    "for {+i} in range(2):\n    {#1} = {V}\n    {loop}\n{+v} = {#1}",
    "{#1} = {L}[:2]\nwhile {#1}:\n    {s} += {#1}.pop() * {S}\n    {loop}",
    "{#1} = {L}[:{I}]\nif {#1}:\n    {s} *= {#1}.pop()\n    {block}",
    "with np.errstate(all='ignore'):\n    {block}",
]

LOOP_EXITS = ["if {C}:\n    break", "if {C}:\n    continue", "if {C}:\n    {block}\n    break"]
FAILURES = [
    "if {C}:\n    raise ValueError",
    "{s} = math.log({S} - 0.193)",
    "{s} += {S} * checked({S})",
    "{v}[{I}] = checked({S})",
    "{s} = {l}[0] * sum(checked({#1}) for {#1} in {V})",
    "{s}, {v}[{I} + 1] = {S}, {S}",
    "{s} = halfway({v}.copy(), {S})",
]

PRELUDE = """\
import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np

RATE = 0.3
DATA = np.array([0.4, -0.9, 0.7])
SIGNS = np.array([-1.0, 1.0, 1.0])
ORDER = np.array([2, 0, 1])


@dataclass
class State:
    p: float
    q: np.ndarray

    def energy(self):
        return self.p * self.q[1]

    def __add__(self, other):
        return State(self.p + other.p, self.q + other.q)

    def __rmul__(self, factor):
        return State(factor * self.p, self.q)

    def __bool__(self):
        return bool(self.p > 0.317)

    def __iter__(self):
        yield self.p
        yield self.q[2] * self.p

    @functools.cached_property
    def first(self):
        return self.p * self.q[0]

    def advance(self, dt):
        self.q[0] += dt * self.p
        self.p = self.p * dt


def checked(z):
    if z < 0.241:
        raise ValueError
    return z * z


def halfway(v, z):
    v[0] *= z
    return checked(z)


def weigh(first, *rest, by=0.5):
    return first * by + sum(rest)
"""

# Names that the compiler likes to use itself, among others.
NAMES = forms("""
    a | b | c | h | p | q | r | z | t | t1 | t2 | i | j | k | _ | dx | dy | du | da | dt | d_x | x_1
    u_1 | tape | trips | box | items | total | done | stop | result | saved | error | caught | value
    pullback | cotangent | zeros | shadow | snapshot | spread | unbroadcast | copy | operator
    reversed | type | slice | isinstance | succeeded | is_view | model | α | f_grad
""")
