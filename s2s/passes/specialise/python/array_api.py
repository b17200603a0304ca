"""Sees through the layer with which libraries support other arrays than NumPy's.

    xp = array_namespace(x)
    if is_torch_array(x): ...        ->        y = np.clip(x, 0, 1)
    y = xp.clip(x, 0, 1)

SciPy, scikit-learn and others each carry a copy of `array_api_compat`, with helpers of their own
around it. Derivatives pass only through NumPy's arrays, so all that is settled while compiling.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Value
from s2s.ir.payloads import Link
from s2s.passes.specialise.engine import Handlers, Names, Specialiser
from s2s.passes.specialise.engine.branches import make_tuple
from s2s.passes.specialise.python.constants import evaluated, fixed

HANDLERS = Handlers()

_COMPAT = "array_api_compat"
_OWN_KEYWORDS = {"descending", "correction", "include_initial"}  # not every NumPy takes these
_SAMPLE = np.zeros(2)
_OF_ARRAYS = re.compile(r"(array|get)_namespace(_and_device)?|(xp_result_)?device")
_OF_OTHER_ARRAYS = re.compile(r"is_(cupy|dask|jax|lazy|ndonnx|pydata_sparse|torch)_array")
_OF_NAMESPACES = re.compile(r"_?is_(\w+_namespace|marray)")


def _numpy_function(function: FunctionType) -> Any:
    """NumPy's function for one of `array_api_compat.numpy`. NumPy 2 follows the standard."""
    prefix, found, _ = function.__module__.partition(_COMPAT)
    for suffix, module in (("", np), (".linalg", np.linalg), (".fft", np.fft)) if found else ():
        namespace = sys.modules.get(f"{prefix}{_COMPAT}.numpy{suffix}")
        if getattr(namespace, function.__name__, None) is function:
            unstable = function.__name__ in ("sort", "argsort")  # the standard's are stable
            return None if unstable else getattr(module, function.__name__, None)
    return None


def _as_value(s: Specialiser, answer: Any) -> Value | None:
    if isinstance(answer, ModuleType):
        return Const(s.world.read(Link(sys.modules["builtins"], "import", answer.__name__))[1])
    if type(answer) is tuple:
        items = [_as_value(s, item) for item in answer]
        return None if None in items else make_tuple(s, list(filter(None, items)))
    return Const(answer) if ty.is_literal(answer) else None


def _probe(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    """Ask a question such as `array_namespace(x)` now, of a NumPy array in place of `x`."""
    name, given = getattr(function, "__name__", ""), [fixed(s, arg) for arg in args]
    if _OF_OTHER_ARRAYS.fullmatch(name) and names == (None,):
        is_ours = args[0].type.varied or not args[0].type.kinds & (ty.FOREIGN | ty.RECORD)
        return Const(False) if is_ours else s.opaque(function, args, result=ty.BOOLEAN)
    if _OF_ARRAYS.fullmatch(name):
        xp = {key: x for x, key in zip(given, names) if key == "xp" and x is not UNKNOWN}
        return _as_value(s, evaluated(s, function, [_SAMPLE], xp))
    if _OF_NAMESPACES.fullmatch(name) and not any(names) and all(x is not UNKNOWN for x in given):
        return _as_value(s, evaluated(s, function, given, {}))
    return None


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    if not callable(function) or "array_api" not in (getattr(function, "__module__", None) or ""):
        return None
    own = _numpy_function(function) if isinstance(function, FunctionType) else None
    if own is not None and _OWN_KEYWORDS.isdisjoint(names):
        kept = [(arg, name) for arg, name in zip(args, names) if name != "device"]
        return s.call_with(own, [arg for arg, _ in kept], tuple(name for _, name in kept))
    return None if isinstance(function, type) else _probe(s, function, args, names)


HANDLERS.interceptors.append(_intercept)
