"""Summarises a live value as the facts that a derivative is specialised on.

A description is hashable and holds no numbers or shapes, so it is the key of a compiled version.
"""

from __future__ import annotations

import enum
import functools
import os
import sys
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, WrapperDescriptorType
from typing import Any

import numpy as np

from s2s.environment import descriptions as d
from s2s.environment.descriptions import UNKNOWN_VALUE, Described
from s2s.environment.jitted import is_vectorized
from s2s.helpers.collections_ import BASES, ITEMS, base_of
from s2s.helpers.outside import Attributes, is_packaged
from s2s.ir.types import EVERY_NUMBER, Known, numbers_of

# Of containers. A library's object counts twice, and so does one inside another of its class.
MAX_DEPTH = 8
MAX_ITEMS = 16  # longer tuples are described like lists
MAX_FIELDS = 64
MAX_COUNTED = 8  # a kernel's loop over a list of so many arrays or objects is unrolled
_LAYERS = (d.Array, d.Tuple, d.List, d.Dict, d.Record)
Around = tuple[Any, ...]  # the objects that hold a value, from the nearest
_NUMBERS = frozenset({int, float, complex})
# The attributes in which a callable holds other values.
PARTS: dict[Any, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
}
# `describe` runs in calls of a derivative, so what it needs is made once, or else cached.
_SIMPLE = _NUMBERS | {str, bool}
_SCALARS = (np.number, np.bool_)
_CODE = (FunctionType, ModuleType, type, np.ufunc, np.vectorize)
_OWNERS_OF_BUILTINS = (ModuleType, type, np.ufunc, type(None))
_scalar, _constant = functools.cache(d.Scalar), functools.lru_cache(1024)(d.Constant)
_HEAP_TYPE = 1 << 9  # the flag of a class that a `class` statement made


class Unread:
    """Stands for a variable of a module that `s2s gen` reads without running."""

    def __init__(self, cls: type | None = None) -> None:
        self.cls = cls  # a library's class, where the text shows that the value has it


def is_library(module: str | None) -> bool:
    """Whether a module is trusted not to change: s2s, what it builds on, the standard library."""
    top = (module or "").partition(".")[0]
    if top in ("numpy", "scipy", "pandas", "numba", "llvmlite", "s2s", "builtins"):
        return True
    origin = getattr(sys.modules.get(top), "__file__", None)
    standard = top in sys.stdlib_module_names and top in sys.modules and top != "__main__"
    # A file of the user's may have the name of a standard module.
    compiled = origin is None or not origin.endswith(".py")
    return standard and (compiled or str(origin).startswith(os.path.dirname(functools.__file__)))


def is_installed(path: Path) -> bool:
    """Whether a file is in the standard library, or in a folder of installed packages."""
    import site  # not at the top, since `import s2s` must stay quick
    import sysconfig

    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    parents = path.resolve().parents
    named = any(folder.name in ("site-packages", "dist-packages") for folder in parents)
    return named or any(Path(folder).resolve() in parents for folder in folders)


def is_code(value: Any) -> bool:
    """Whether a value is known by its identity: a function, a class or a module."""
    if isinstance(value, _CODE) or is_vectorized(value):
        return True
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, _OWNERS_OF_BUILTINS)
    if isinstance(value, MethodType | functools.partial) or not callable(value):
        return False
    python_call = isinstance(type(value).__call__, FunctionType)
    return not python_call or type(value).__module__.startswith("s2s.")


def is_derivative(value: Any) -> bool:
    """Whether `s2s.grad` or one of its kin made the value."""
    return type(value).__module__ == "s2s.calling.derivative"


def is_scipy_object(value: Any) -> bool:
    """Whether a value is one such as `stats.norm`, whose rules are found through its class."""
    return type(value).__module__.startswith("scipy.") and not is_code(value)


def attributes(value: Any) -> dict[str, Any]:
    """What an instance of a Python class stores."""
    members = (member for cls in type(value).__mro__ for member in vars(cls).items())
    slots = [name for name, member in members if _is_slot(member)]
    stored = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    if base_of(type(value)):
        stored[ITEMS] = Attributes(value)[ITEMS]
    return stored | getattr(value, "__dict__", {})


def _is_slot(member: Any) -> bool:
    return type(member).__name__ == "member_descriptor" and not member.__name__.startswith("__")


def is_named_tuple(cls: type) -> bool:
    """Whether it is a named tuple that is indexed, measured and iterated over as any tuple is."""
    if not (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        return False
    protocol = ("__getitem__", "__iter__", "__reversed__", "__len__", "__bool__", "__contains__")
    return all(getattr(cls, name, None) is getattr(tuple, name, None) for name in protocol)


def is_record_class(cls: type, any_library: bool = False) -> bool:
    """Whether instances are plain bundles of attributes. A library's are, only if that is asked."""
    if cls.__name__ == "SimpleNamespace" and cls.__module__ == "types":
        return True
    if cls.__module__.startswith("scipy.stats") and cls.__name__.startswith("rv_"):
        return cls.__name__.endswith("_frozen")  # a distribution with its arguments
    bases = [base for base in cls.__mro__[:-1] if base.__name__ not in ("ABC", "Generic")]
    if built_in := base_of(cls):
        bases = [base for base in bases if base not in BASES]
    followed = ("scipy", "numpy", "s2s.helpers", "collections") if any_library else ()
    ours = [base for base in bases if base.__module__.startswith(followed)]
    plain = all(
        b.__flags__ & _HEAP_TYPE and (b in ours or not is_library(b.__module__)) for b in bases
    )
    plain &= any_library or isinstance(cls.__getattribute__, WrapperDescriptorType)
    return plain and bool(bases or built_in) and not issubclass(cls, enum.Enum)


def _elements(values: Any, depth: int, around: Around) -> tuple[Described, ...]:
    """The distinct descriptions of a collection's items, in a stable order."""
    kinds = set(map(type, values))
    if kinds == {str} and len(values) <= MAX_ITEMS and all(map(str.isidentifier, values)):
        return tuple(map(_constant, sorted(set(values))))  # they may be names of attributes
    found = kinds if kinds <= _SIMPLE else {describe(v, depth, False, around) for v in values}
    return tuple(sorted(found, key=str) if len(found) > 1 else found)


def _fields(values: dict[str, Any], depth: int, constants: bool, around: Around) -> d.Fields:
    return tuple(
        [(name, describe(value, depth, constants, around)) for name, value in values.items()]
    )


@functools.lru_cache(1024)
def _array(dtype: np.dtype[Any], rank: int, ones: tuple[int, ...]) -> Described:
    return d.Array(dtype, rank, ones) if dtype.kind in "biufc" else UNKNOWN_VALUE


def describe(
    value: Any, depth: int = MAX_DEPTH, constants: bool = True, around: Around = ()
) -> Described:
    """The class of a Python number, or else a `Description`.

    With `constants`, the values of strings and bools are part of the description.
    """
    cls = type(value)
    if cls in _NUMBERS:
        return cls
    if cls is np.ndarray:
        # Axes of length 1 broadcast, so the derivative's code depends on where they are.
        ones = tuple(k for k, n in enumerate(value.shape) if n == 1) if 1 in value.shape else ()
        return _array(value.dtype, value.ndim, ones)
    if value is None or cls is str or cls is bool:
        return _constant(value) if constants or value is None else cls
    if isinstance(value, _SCALARS):
        return _scalar(value.dtype)
    for levels, holder in enumerate(around, 1):
        if value is holder:
            return d.Holder(levels)
    if cls is Unread or depth <= 0:
        return UNKNOWN_VALUE
    return _describe_object(value, depth - 1, constants, around)


def _describe_object(value: Any, depth: int, constants: bool, around: Around) -> Described:
    """`depth` is what is left for the values that this one holds."""
    cls = type(value)
    if value.__class__ is not cls:  # a proxy counts as what it stands for
        return d.Foreign(Known(value.__class__), EVERY_NUMBER if hasattr(cls, "actual") else 0)
    if cls is tuple or is_named_tuple(cls):
        if cls is tuple and len(value) > MAX_ITEMS:
            return d.LongTuple(_elements(value, depth, around))
        return d.Tuple(
            Known(cls), tuple([describe(item, depth, constants, around) for item in value])
        )
    if cls is list:
        items = _elements(value, depth, around)
        counted = len(value) <= MAX_COUNTED and any(isinstance(x, _LAYERS) for x in items)
        return d.List(items, len(value) if counted else None)
    if cls is dict and value is not sys.modules:
        if len(value) <= MAX_FIELDS and all(type(key) is str for key in value):
            return d.Dict(_fields(value, depth, constants, around))
        return d.Mapping(_elements(value.values(), depth, around))
    if is_code(value):
        return d.Code(Known(value))
    if cls is MethodType or cls is functools.partial:
        parts = [getattr(value, name) for name in PARTS[cls]]
        return d.Bound(Known(cls), tuple(describe(part, depth + 1, True, around) for part in parts))
    if is_record_class(cls) and getattr(value, "__dict__", None) is not value:
        depth -= is_packaged(cls.__module__) or cls in map(type, around)
        return d.Record(Known(cls), _fields(attributes(value), depth, constants, (value, *around)))
    sparse = cls.__module__.startswith("scipy.sparse._") and hasattr(value, "dtype")
    return d.Foreign(Known(cls), numbers_of(value.dtype) if sparse else 0)
