"""Which library functions that have no rule can be trusted to change nothing."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Value, constant
from s2s.passes.specialise.engine import Names


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These change an argument or the world. The rest of NumPy and SciPy is pure.
_IMPURE = _words(
    "copyto put putmask place put_along_axis fill_diagonal at shuffle resize setfield setflags "
    "seterr seterrcall set_printoptions save savez savez_compressed savetxt savemat loadmat load "
    "loadtxt genfromtxt fromfile tofile memmap nditer fromiter nan_to_num rvs"
)
_PURE_MODULES: tuple[str, ...] = (
    "numpy",
    "scipy",
    "math",
    "cmath",
    "statistics",
    "_operator",
    "fractions",
)
# These only look at what they are given.
_PURE_MODULES += ("inspect", "re", "textwrap", "reprlib", "string", "typing", "difflib")
_PURE_BUILTINS = _words(
    "abs ascii bin bytes chr complex divmod float format frozenset hex max min oct ord pow repr "
    "round set sorted str sum text make_set dir"
)


def home_of(function: Any) -> str:
    """The top-level package that a function comes from."""
    owner = getattr(function, "__self__", None)
    if isinstance(function, np.ufunc) or isinstance(owner, np.ufunc):
        return "numpy"
    module = getattr(function, "__module__", None)
    module = module or getattr(getattr(function, "__objclass__", owner), "__module__", "")
    return "random" if "random" in str(module) else str(module).partition(".")[0]


def _is_public(function: Any) -> bool:
    """A private routine may fill in an array that it is given."""
    name, module = getattr(function, "__name__", ""), getattr(function, "__module__", None) or ""
    if isinstance(function, type) or "." in getattr(function, "__qualname__", ""):
        return True
    package = re.sub(r"\._.*", "", module)
    offered = getattr(sys.modules.get(package), "__dict__", {}).get(name)
    return not name.startswith("_") and offered is function


def _is_given_output(function: Any, names: Names) -> bool:
    code = getattr(inspect.unwrap(function), "__code__", None)
    given = [
        *(code.co_varnames[: min(names.count(None), code.co_argcount)] if code else ()),
        *names,
    ]
    return "out" in given or "output" in given


def is_pure(function: Any, args: Sequence[Value], names: Names) -> bool:
    name, home = getattr(function, "__name__", ""), home_of(function)
    takes_code = any(
        a.type.kinds & ty.CODE
        and a.type.kinds != ty.EVERY_KIND
        and not isinstance(constant(a), type)
        for a in args
    )
    if takes_code or any(n and (n in ("out", "**", "copy") or "overwrite" in n) for n in names):
        return False
    if home == "builtins" or function in (syntax.text, syntax.make_set):
        lazy = any(arg.type.kinds == ty.FOREIGN for arg in args)  # an iterator would advance
        error = isinstance(function, type) and issubclass(function, BaseException)
        return error or name in _PURE_BUILTINS and not lazy
    if isinstance(function, np.ufunc):
        return names.count(None) <= function.nin
    lent = home in ("numpy", "scipy") and any(arg.type.reachable() for arg in args)
    if lent and (not _is_public(function) or _is_given_output(function, names)):
        return False
    mutator = home == "_operator" and name.startswith(("i", "set", "del"))
    mutator |= hasattr(function, "__objclass__") and name in ("sort", "partition", "fill")
    return home in _PURE_MODULES and name not in _IMPURE and not mutator
