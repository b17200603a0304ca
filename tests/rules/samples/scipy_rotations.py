"""Rotations: each way to make one, with ways to use it."""

import numpy as np
from sampling import between, form, given, number, real, row
from scipy.spatial.transform import Rotation

_FIXED = Rotation.from_rotvec([[0.3, -0.2, 2.5], [-1.0, 0.4, 0.1]])
_ZERO = given(np.zeros(3))


def _function(name):
    found = getattr(Rotation, name) if name else Rotation
    return getattr(found, "__func__", found)


def _plain(found):
    return found.without("single_precision", "complex", "empty", "python_numbers")


def made(name, use, /, *args, sample=form, **keywords):
    def caller(*args, **keywords):
        return use((getattr(Rotation, name) if name else Rotation)(*args, **keywords))

    return _plain(sample(_function(name), *args, **keywords).through(caller, 0))


def of_constant(name, *args, **keywords):
    def caller(rotation, *args, **keywords):
        found = getattr(rotation, name)(*args, **keywords)
        return found if name == "apply" else found.as_matrix()

    found = form(_function(name), _FIXED, *args, **keywords).through(caller, 0)
    return _plain(found).without("unknown_types")


def _forms(r):
    return r.as_quat(), r.as_matrix(), r.as_rotvec(), r.as_mrp()


def _angles(r):
    return r.as_euler("zyx"), r.as_euler("ZXZ", degrees=True), r.magnitude()


def _algebra(r):
    both = r.inv() * _FIXED[1] * r[0] ** 0.3
    return (
        both.apply([1.0, 2.0, 3.0], inverse=True),
        r.mean().as_matrix(),
        len(r) * r[1:].as_quat(True),
    )


def _after_a_constant(vector):
    return (Rotation.from_euler("z", 0.4) * Rotation.from_rotvec(vector)).as_quat()


def _joined(a, b):
    return Rotation.concatenate([Rotation.from_rotvec(a), Rotation.from_rotvec(b)]).as_quat()


def _quaternion(r):
    return r.as_quat(scalar_first=True)


_MATRIX = between(-0.1, 0.1, 2, 3, 3).then(lambda m: m + _FIXED.as_matrix())

ROWS = [
    made("from_rotvec", _forms, _ZERO, sample=row),
    made("from_rotvec", _angles, between(-90, 90, 2, 3), True, sample=row),
    made("from_quat", _algebra, real(3, 4), scalar_first=True),
    made("", _quaternion, real(4), scalar_first=False),
    made("from_mrp", _quaternion, real(2, 3)),
    made("from_euler", _quaternion, "zyx", real(3), sample=row),
    made("from_euler", _quaternion, "XZ", between(-90, 90, 3, 2), True),
    made("from_euler", _quaternion, "y", number(0.3)),
    made("from_matrix", _quaternion, _MATRIX),
    made("from_matrix", _quaternion, given(np.eye(3)), sample=row),
    made(
        "align_vectors", lambda r: (r[0].as_quat(), r[1]), real(4, 3), real(4, 3), between(1, 2, 4)
    ),
    form(_function("concatenate"), real(3), real(2, 3)).through(_joined),
    form(_function("__mul__"), real(3)).through(_after_a_constant),
    of_constant("apply", real(2, 3), inverse=True),
    of_constant("__pow__", number(0.4)),
    of_constant("mean", between(1, 2, 2)),
]
if "assume_valid" in Rotation.from_matrix.__doc__:  # since SciPy 1.17
    ROWS.append(made("from_matrix", _quaternion, _MATRIX, assume_valid=True))
