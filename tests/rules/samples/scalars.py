"""`math`, `cmath`, the operators and the builtins."""

import cmath
import math
import operator

from sampling import between, form, given, number, positive, real, row

_ANYWHERE = "sin cos tan sinh cosh tanh asinh atan exp"
_IN_UNIT_INTERVAL = "asin acos atanh"
_POSITIVE = "sqrt log log10"
_MATH_ONLY = "erf erfc expm1 exp2 degrees radians fabs"


def _rows(module, names, *args):
    return [row(getattr(module, name), *args) for name in names.split()]


ROWS = [
    *(r for m in (math, cmath) for r in _rows(m, _ANYWHERE, real())),
    *(r for m in (math, cmath) for r in _rows(m, _IN_UNIT_INTERVAL, between(-0.8, 0.8))),
    *(r for m in (math, cmath) for r in _rows(m, _POSITIVE, positive())),
    *(row(m.acosh, between(1.5, 3)) for m in (math, cmath)),
    *(row(m.log, positive(), between(2, 3)) for m in (math, cmath)),
    *_rows(math, _MATH_ONLY, between(0.1, 1)),
    *_rows(math, "log2 log1p cbrt gamma lgamma frexp modf", number(1.3)),
    *_rows(math, "gamma lgamma cbrt modf", number(-2.6)),
    *_rows(math, "atan2 hypot copysign nextafter", between(-2, -1), positive()),
    *_rows(math, "fmod remainder", number(-5.3), number(1.2)),
    row(math.pow, positive(), real()),
    row(math.ldexp, real(), 3),
    row(math.hypot, real(), real(), real()),
    row(math.dist, (real(), real()), (real(), 2.0)),
    row(math.dist, real(3), real(3)),
    row(math.fsum, [real(), real(), 1.0]),
    row(math.prod, real(3), start=real()),
    row(cmath.phase, number(-0.5 + 1j)),
    row(cmath.polar, number(0.5 - 1j)),
    row(cmath.rect, positive(), real()),
    *_rows(operator, "add sub mul truediv pow", positive(3), positive(3)),
    *_rows(operator, "neg pos abs", real(3)),
    row(operator.mod, given([5.3, -2.2]), number(1.5)),
    row(operator.matmul, real(2, 3), real(3)),
    row(abs, real(3)),
    row(float, real()),
    row(complex, real(), real()),
    row(pow, positive(3), real(3)),
    row(divmod, number(5.3), number(1.5)),
    row(sum, real(3, 2), real()),
    row(max, real(), real(), real()),
    row(min, real(4), key=abs),
    row(sorted, real(4), reverse=True),
    row(map, real(3)).through(lambda x: list(map(math.sin, x))).without("complex"),
    row(next, real(3)).through(lambda x: next(t * t for t in x)),
    row(filter, real(4)).through(lambda x: list(filter(lambda t: t > 0, x))),
]

# Other arguments and calling forms
ROWS += [
    *(form(f, number(x)) for f in (cmath.asin, cmath.acos, cmath.atanh) for x in (2.0, -2.0)),
    *(form(f, number(-2.0)) for f in (cmath.acosh, cmath.sqrt, cmath.log, cmath.log10)),
    form(cmath.acosh, number(0.5)),
    form(cmath.log, positive(), number(-2.0)),
    form(cmath.polar, number(-2.0)),
    form(math.log, 10**400, between(2, 3)),
    form(math.pow, number(-1.5), 3),
    form(math.hypot, real()),
    form(math.hypot, real(3)).through(lambda x: math.hypot(*x)),
    form(math.fmod, real(), math.inf),
    form(math.prod, [real(2), 3, real()]),
    form(math.fsum, real(3)),
    form(complex, imag=real()),
    form(sum, [real(2), 1], start=real()),
    form(max, real(4), key=abs, default=0.0),
    form(min, [], default=real()),
    form(sorted, real(4), key=abs),
    form(next, real(3)).through(lambda x: next((t for t in x if t > 5), x[0])),
]
