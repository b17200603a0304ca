"""Lets code under `numba.njit` call a derivative, without leaving machine code."""

import inspect

import numba
import numpy as np
from numba.core import errors, sigutils, types
from numba.extending import overload, register_jitable

from s2s.helpers.kernel import Unusual

CALL = """
def call({parameters}):
    try:
        return compiled({names}{constants})
    except Exception:
        pass
    return in_python(({names}))
"""


@register_jitable
def finished(results):
    if results is None:
        raise Unusual
    return results


def is_taken_as(given, wanted):
    if isinstance(wanted, types.Array):
        return isinstance(given, types.Array) and wanted == given.copy(layout="C", readonly=False)
    if isinstance(wanted, types.containers.BaseTuple):
        fits = isinstance(given, types.containers.BaseTuple) and len(given) == len(wanted)
        return fits and all(map(is_taken_as, given, wanted))
    given = types.misc.unliteral(given)
    return given == wanted or wanted == types.float64 and isinstance(given, types.Integer)


def converted(x, kind):
    if isinstance(kind, types.containers.BaseTuple):
        return tuple(map(converted, x, kind))
    return np.ascontiguousarray(x, str(kind.dtype)) if isinstance(kind, types.Array) else x


def implementation(function, version, args, kwargs):
    """What Numba compiles for a call with these types, or None if the version is for others.

    Where its kernels give up, or it has none, Python calls the function itself.
    """
    names, text, compiled, constants = version
    signature, (wanted, result) = inspect.signature(function), sigutils.normalize_signature(text)
    given = signature.bind(*args, **kwargs).arguments
    given = {name: t for name, t in given.items() if not isinstance(t, types.misc.Omitted)}
    defaults = {name: p.default for name, p in signature.parameters.items() if name not in given}
    found = [given.get(name) or numba.typeof(defaults[name]) for name in names]
    if not (set(given) <= set(names) and all(map(is_taken_as, found, wanted))):
        return None

    def call_in_python(values):
        bound = inspect.BoundArguments(signature, defaults | dict(zip(names, values)))
        return converted(function(*bound.args, **bound.kwargs), result)

    @numba.njit
    def in_python(values):
        with numba.objmode(found=result):
            found = call_in_python(values)
        return found

    listed = "".join(f"{name}, " for name in names)
    parameters = [f"{name}=defaults.get({name!r})" for name in signature.parameters]
    scope = {"defaults": defaults, "in_python": in_python}
    scope["compiled"] = numba.njit(compiled or (lambda *values: in_python(values)))
    frozen = {f"frozen_{k}": x for k, x in enumerate(constants(defaults) if constants else ())}
    text = CALL.format(parameters=", ".join(parameters), names=listed, constants=", ".join(frozen))
    exec(text, scope := scope | frozen)
    return scope["call"]


def callable_from_numba(function, *versions):
    @overload(function, strict=False)
    def choose(*args, **kwargs):
        for version in versions:
            if found := implementation(function, version, args, kwargs):
                return found
        raise errors.TypingError(
            f"{function.__name__} has no machine code for arguments of these types. "
            "Run `s2s gen` again, with such arguments as --example."
        )
