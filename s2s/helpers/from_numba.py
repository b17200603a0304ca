"""Lets code under `numba.njit` call a derivative, without leaving machine code."""

# mypy: disable-error-code="attr-defined"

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
    if isinstance(given, types.Array):
        return wanted == given.copy(layout="C", readonly=False)
    if all(isinstance(kind, types.BaseTuple) for kind in (given, wanted)):
        return len(given) == len(wanted) and all(map(is_taken_as, given, wanted))
    widens = wanted == types.float64 and isinstance(given, types.Integer)
    return widens or types.unliteral(given) == wanted


def converted(x, kind):
    if isinstance(kind, types.Array):
        return np.ascontiguousarray(x, str(kind.dtype))
    return tuple(map(converted, x, kind)) if isinstance(kind, types.BaseTuple) else x


def implementation(function, version, args, kwargs):
    """What Numba compiles for a call with these types, or None if the version is for others.

    Where its kernels give up, or it has none, Python calls the function itself.
    """
    names, text, compiled, constants = version
    wanted, result = sigutils.normalize_signature(text)
    signature = inspect.signature(function)
    given, params = signature.bind(*args, **kwargs).arguments, signature.parameters
    given = {name: t for name, t in given.items() if not isinstance(t, types.Omitted)}
    defaults = {name: params[name].default for name in params.keys() - given.keys()}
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
    parameters = [f"{name}=defaults.get({name!r})" for name in params]
    scope = {"defaults": defaults, "in_python": in_python}
    scope["compiled"] = numba.njit(compiled or (lambda *values: in_python(values)))
    values = constants(defaults) if constants else ()
    frozen = {f"frozen_{k}": x for k, x in enumerate(values)}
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
