"""The forms of random programs for kernels, on float32, complex numbers and integers.

They add to those of `array_grammar`, whose real values may now be in either precision:

    Y  complex number   Z  complex vector of n     P  a real dtype       Q  a complex dtype
    E  integer          N  vector of n integers    W  an integer dtype   L  integer literal

Integers wrap round, and a literal that does not fit raises.
"""

import array_grammar as base
from array_grammar import FAILURES as FAILURES
from array_grammar import LOOP_EXITS as LOOP_EXITS
from array_grammar import NAMES as NAMES
from grammar import forms

LEAVES = base.LEAVES | {
    "P": forms("np.float32 | np.float32 | np.float64"),
    "Q": forms("np.complex64 | np.complex128"),
    "W": [f"np.{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)],
    "L": forms("1 | 3 | 7 | 100 | 127 | 101 | 200 | (-3)"),
    "Y": forms("{y} | {y} | {y} | {z}[{I}] | (0.6 - 0.8j) | complex({s}, {s}) | 1j | {s}"),
    "Z": forms("{z} | {z} | {z} | {z}[::-1] | ({v} + 1j * {v}) | {v}.astype({Q})"),
    "E": forms("{e} | {e} | {e} | {n}[{I}] | {W}({L} % 128) | {i} | {L}"),
    "N": forms("""
        {n} | {n} | {n} | {n}[::-1] | np.arange(len({v}), dtype={W})
        (np.arange(len({v})) * 91 - 50).astype({W})
    """),
}

_MORE = {
    "S": forms("""
        {P}({S}) | ({Y}).real | ({Y}).imag | abs({Y} + 2.137) | np.sum(np.abs({Z}) ** 2)
        np.vdot({Z}, {Z}).real | ({S} * ({E} % 5)) | {v1}[{E} % len({v1})] | np.tanh({E} / 99)
        np.linalg.norm({Z} + 2.137) | ({S} if {E} > {E} else {S}) | np.tanh(np.mean({N}) / 99)
    """),
    "V": forms("""
        ({V}).astype({P}) | np.asarray({V}, {P}) | ({Z}).real.copy() | ({Z}).imag * 1 | {z}.real
        np.abs({Z} + 2.137) | ({V} * ({N} % 5)) | {v1}[{N} % len({v1})] | np.zeros(len({v}), {P})
        np.where({N} < {N}, {V}, 0.5) | np.angle({Z} + 9) | np.clip({V}, -0.389, 0.743)
    """),
    "M": forms("({M}).astype({P}) | (np.outer({Z}, {Z}) @ {M}).real"),
    "Y": forms("""
        ({Y} + {Y}) | ({Y} * {Y}) | ({Y} * {S}) | ({Y} / (2 + 1j * {S})) | ({Y}).conjugate() | -{Y}
        np.exp(1j * {S}) | ({Y}) ** 2 | np.sum({Z}) | ({Z} @ {Z}) | ({Y} if {C} else {Y}) | {Q}({Y})
    """),
    "Z": forms("""
        ({Z} + {Z}) | ({Z} * {Z}) | ({Z} * {V}) | ({Y} * {Z}) | np.conj({Z}) | np.exp(1j * {V})
        ({M} @ {Z}) | ({Z} / (2 + 1j * {V})) | ({Z}).astype({Q}) | np.cumsum({Z}) | np.sin({Z})
        np.roll({Z}, 1) | np.where({V} > 0.157, {Z}, {Y}) | np.sqrt({Z} + 9) | ({Z}) ** 2
    """),
    "E": [
        *forms("""
        ({E} + {E}) | ({E} - {E}) | ({E} * {E}) | ({E} * {L}) | ({E} // 3) | ({E} % 7) | (-{E})
        ({E} ^ {E}) | ({E} & {L}) | (~{E}) | ({E} << 5) | ({E} >> {I}) | abs({E}) | ({E}) ** 2
        {W}({E}) | int({E}) | np.sum({N}) | np.max({N}) | ({N} @ {N}) | ({E} if {C} else {E})
    """)
    ],
    "N": forms("""
        ({N} + {N}) | ({N} - {E}) | ({N} * {N}) | ({N} * {L}) | ({N} // {N}) | ({N} % 7) | (-{N})
        ({N} ^ {L}) | (~{N}) | ({N} << {N}) | ({N} >> 2) | np.abs({N}) | ({N}) ** 3 | np.cumsum({N})
        ({N}).astype({W}) | np.maximum({N}, {N}) | np.where({N} > {L}, {N}, 1)
        np.full(len({v}), {L}, {W}) | (40 * np.abs(np.tanh(np.round({V}, 1)))).astype({W})
    """),
}
EXPRESSIONS = base.EXPRESSIONS | {
    kind: base.EXPRESSIONS.get(kind, []) + 3 * more for kind, more in _MORE.items()
}

DECLARATIONS = base.DECLARATIONS + 2 * forms("""
    {+y} = {Y} | {+z} = {Z} | {+e} = {E} | {+n} = {N} | {+s} = 0.0 | {+y} = 0j | {+e} = 0
""")
ASSIGNMENTS = base.ASSIGNMENTS + 2 * forms("""
    {y} += {Y} | {y1} = {y1} * {Y} | {z} = {Z} | {e} += {E} | {e} = {E} | {n} = {N}
""")
WRITES = base.WRITES + 2 * forms("""
    {z} += {Z} | {z}[{I}] *= {Y} | {z}[:] = {V} | {z}.real[{I}] = {S} | {z}.imag[:] *= {S}
    {n}[{I}] = {E} | {n}[{I}] += {E} | {n} += {L} | {n} *= {N} | {n}[:] = {N}
""")
READINGS = base.READINGS + forms("{s} += abs({y} + 2.137) | {s} += {z}.real @ {v} | {s} *= {e} % 3")
COMPOUNDS = [*base.COMPOUNDS, *["for {+e} in {N}:\n    {loop}", "for {+y} in {Z}:\n    {loop}"] * 2]

# A program starts with one of each row.
OPENINGS = [
    forms("u = u.astype(np.float32) | u = u.astype(np.float32) | pass"),
    forms("A = A.astype(np.float32) | x = np.float32(x) | x = 0.5 | pass"),
    forms("{+z} = {Z} | {+n} = {N} | {+n} = {N} | {+y} = {Y} | {+s} = 0.0"),
    forms("{+z} = {Z} | {+n} = {N} | {+e} = {E} | {+y} = {Y} | {+s} = 0.0"),
]
