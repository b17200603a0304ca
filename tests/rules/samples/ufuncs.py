"""NumPy's elementwise functions, and the methods of its ufuncs."""

import numpy as np
from sampling import between, form, given, number, positive, real, row


def _rows(names, *args):
    return [row(getattr(np, name), *args) for name in names.split()]


_SMOOTH = "add subtract multiply divide power float_power logaddexp logaddexp2 hypot arctan2"
_KINKED = "maximum minimum fmax fmin mod fmod copysign"
_BINARY = [getattr(np, name) for name in f"{_SMOOTH} {_KINKED}".split()]
_EXTENDED = (np.emath.sqrt, np.emath.log, np.emath.log2, np.emath.log10)
_SPECIAL = np.array([0, np.nan, -np.inf])
_APART = given([[7.7, 1.9, 3.15], [2.3, 0.55, 4.4], [0.33, 0.9, 0.5]])


def _row_or_form(ufunc):
    """The methods of these ufuncs run the same loop as those of np.subtract and np.divide."""
    shared = (np.power, np.float_power, np.arctan2, np.mod, np.fmod, np.copysign)
    return form if ufunc in shared else row


ROWS = [
    *_rows("sin cos tan sinh cosh tanh arcsinh arctan exp exp2 expm1 square sinc i0", real(2, 3)),
    *_rows("positive negative degrees radians rad2deg deg2rad real imag conj", real(2, 3)),
    *_rows("arcsin arccos arctanh", between(-0.8, 0.8, 2, 3)),
    *_rows("sqrt cbrt log log2 log10 log1p reciprocal", positive(2, 3)),
    *_rows("abs fabs sign angle", between(-2, -0.5, 2, 3)),
    *_rows("frexp modf", between(1.1, 1.9, 2, 3)),
    *_rows("float64 longdouble complex128", real(3)),
    # Finite differences cannot see through rounding; test_rule_edges.py has the closed form.
    *(
        r.only("single_precision", "result_type")
        for r in _rows("float16 float32 complex64", real(3))
    ),
    *(row(f, real(2, 3).then(lambda x: x + np.sign(x) / 2)) for f in _EXTENDED),
    row(np.arccosh, between(1.5, 3, 2, 3)),
    row(np.sinc, given([0.0, 1e-9, 0.01, 0.02])),
    row(np.angle, given([1 + 2j, -1 - 0.5j]), deg=True),
    *_rows(f"{_SMOOTH} nextafter copysign", positive(2, 3), positive(2, 3)),
    *_rows("maximum minimum fmax fmin", real(2, 3), real(2, 3)),
    *_rows("mod fmod divmod", between(-5.9, -5.1, 3), between(2.1, 2.4, 3)),
    *_rows("fmax fmin", real(3), np.array([np.nan, 0.1, np.nan])),
    row(np.power, between(-2, -1, 3), given([0.5 + 1j, 2j, 1.5])).without("complex"),
    row(np.add, real(3), real(3), dtype=complex),
    row(np.multiply, real(3), real(3), real(3)),
    row(np.ldexp, real(3), np.array([2, -1, 0])),
    row(np.heaviside, np.array([-1.0, 0.0, 2.0]), real(3)),
    row(np.where, real(5), real(5)).through(lambda x, y: np.where(x > 0, x, y)),
    row(np.where, np.array([True, False, True]), real(2, 3), real(3)),
    row(np.clip, real(2, 3), -0.5, 0.4),
    row(np.clip, real(2, 3), None, real(3)),
    row(np.clip, real(2, 3), min=number(0.1)),
    row(np.nan_to_num, real(2, 3)),
    row(np.nan_to_num, real(4)).through(
        lambda x: np.nan_to_num(x + np.array([0, np.nan, np.inf, 0]), posinf=2.0)
    ),
    row(np.nan_to_num, real(3), copy=False),
    row(np.real_if_close, real(3)),
    row(np.add.reduceat, real(5, 2), [0, 3, 1, 1]),
    row(np.add.reduce, real(2, 3), axis=(0, 1), keepdims=True),
    row(np.logaddexp.reduce, real(2, 3), axis=1, keepdims=True),
    row(np.subtract.reduce, real(3, 2), axis=1, keepdims=True),
    row(np.maximum.accumulate, real(2, 5), axis=1),
    *(row(ufunc.outer, real(2), real(3)) for ufunc in (np.add, np.subtract, np.multiply)),
    *(form(ufunc.outer, given([7.7, 3.15]), given([[2.3], [0.9]])) for ufunc in _BINARY),
    *(_row_or_form(ufunc)(ufunc.reduce, _APART).within(1e-5) for ufunc in _BINARY),
    *(_row_or_form(ufunc)(ufunc.accumulate, _APART).within(1e-5) for ufunc in _BINARY),
    *(
        _row_or_form(ufunc)(ufunc.at, given([7.7, 3.15]), [0, 1, 0], given([2.3, 1.4, 0.6]))
        for ufunc in _BINARY
    ),
]

# Other arguments and calling forms
_MASK = np.array([True, False, True])

ROWS += [
    form(np.sin, real(3), out=(real(2, 3),), where=_MASK),
    form(np.sin, real(3), out=None, where=True, casting="same_kind", order="K", subok=True),
    form(np.power, np.array([True, False]), positive(2)),
    form(np.power, positive(2), np.array([True, False])),
    form(np.multiply, real(3), _MASK),
    form(np.subtract, _MASK, real(3)),
    form(np.arctan2, real(3), _MASK),
    form(np.logaddexp, real(2), np.array([-np.inf, 1e4])),
    form(np.maximum, real(2), np.array([-np.inf, 0.1])),
    form(np.ldexp, real(2), np.array([3, 200], np.uint8)).within(1e-5),
    form(np.where, [2, 0, 0.5], real(), [1, 2, 3]),
    form(np.where, real(4)).through(lambda x: x[np.where(x > 0)]),
    form(np.where, real(4)).through(lambda x: np.nansum(np.where(x > 0, x, np.nan) ** 2)),
    form(np.clip, real(3), max=real(2, 1)),
    form(np.clip, real(3), None, None),
    form(np.clip, real(3), [0.5, -np.inf, 0], -0.2),
    form(np.clip, real(3), -0.5, 0.5, real(3), where=_MASK),
    form(np.clip, a=[1, -1, 0], a_min=real(), a_max=np.inf),
    *(
        form(np.nan_to_num, real(3), copy).through(
            lambda x, copy: np.nan_to_num(x + _SPECIAL, copy, nan=1.0, posinf=2.0, neginf=-3.0)
        )
        for copy in (True, False)
    ),
    form(np.real_if_close, real(3), tol=1e-3),
    form(np.emath.sqrt, number(-2.0)),
    form(np.add.reduce, real(2, 3), None, initial=real(), where=_MASK),
    form(np.add.reduce, real()).without("unknown_types"),  # as for np.sum along an axis
    form(np.fmax.reduce, real(2, 3), -1, initial=0.1),
    form(np.add.accumulate, real(2, 3), -1, complex),
    form(np.subtract.accumulate, real(2, 3), axis=-1),
    form(np.subtract.reduce, real(3), None, keepdims=True),
    form(np.hypot.reduce, real(2, 3), (0, -1), keepdims=True),
    form(np.logaddexp2.reduce, real(2, 3), None),
    form(np.add.reduceat, real(2, 5), np.array([3, 1, 4], np.uint8), axis=-1),
    form(np.multiply.outer, real(), [[1, 2]]),
    form(np.add.at, real(2, 3), ([0, 0], slice(1, None)), real(2)),
    form(np.maximum.at, real(3), _MASK, real()),
    form(np.multiply.at, real(2, 2), ([0, 0], [1, 1]), [real(), 2]),
]
if np.lib.NumpyVersion(np.__version__) >= "2.3.0":
    ROWS.append(form(np.sin, real(), out=...))
