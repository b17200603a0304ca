"""Finds how a function was given to `numba.njit`: from the live object, or from the decorator."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from s2s.ir.types import Known, is_literal

_SCALAR_TYPES = {"int_", "intp", "double", "f4", "f8", "c8", "c16"}
_SCALAR_TYPES |= {f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)}
_SCALAR_TYPES |= {np.dtype(code).name for code in "bhiqBHIQfdFD"}
_DECLARED: WeakKeyDictionary[Any, Jit | None] = WeakKeyDictionary()
_FROZEN: WeakKeyDictionary[Any, list[tuple[str, Any]]] = WeakKeyDictionary()
_as_text = cache(repr)


class Jit(NamedTuple):
    """What bears on the meaning of a jitted function."""

    numpy_errors: bool = False  # division by zero gives inf or NaN
    # For each declared signature, the dtypes of the parameters and the result that are numbers.
    signatures: tuple[tuple[str | None, ...], ...] = ()
    typed_locals: bool = False
    stale: str | None = None  # a variable that has changed since Numba built its value in


def _scalar_names(types: Iterable[Any]) -> tuple[str | None, ...]:
    names = (str(t).rpartition(".")[2] for t in types)
    return tuple(np.dtype(name).name if name in _SCALAR_TYPES else None for name in names)


def _written_signatures(node: ast.expr) -> list[tuple[str | None, ...]]:
    match node:
        case ast.Constant(str(text)):
            return _written_signatures(ast.parse(text.strip(), mode="eval").body)
        case ast.List(items):
            return [found for item in items for found in _written_signatures(item)]
        case ast.Call(result, params):
            return [_scalar_names(map(ast.unparse, [*params, result]))]
        case ast.Tuple(params):
            return [(*_scalar_names(map(ast.unparse, params)), None)]
    return []


def declare(function: Any, decorator: ast.expr) -> None:
    """Note that `s2s gen` has found Numba's decorator on a function that it read."""
    call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
    options = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
    signatures = tuple(found for arg in call.args for found in _written_signatures(arg))
    if options.get("forceobj") != "True":
        numpy_errors = options.get("error_model") == "'numpy'"
        _DECLARED[function] = Jit(numpy_errors, signatures, "locals" in options)


def _assigned_values(blocks: Iterable[Any]) -> Iterator[Any]:
    for step in (step for block in blocks for step in block.body):
        if type(step).__name__ == "Parfor":
            yield from _assigned_values([step.init_block, *step.loop_body.values()])
        elif type(step).__name__ == "Assign":
            yield step.value


def _frozen_variables(annotation: Any) -> list[tuple[str, Any]]:
    """The outside variables in Numba's own form of the function, with the values that they had."""
    if not hasattr(annotation, "blocks"):
        return []  # the machine code came from Numba's disk cache
    if annotation not in _FROZEN:
        read = _assigned_values(annotation.blocks.values())
        outside = (x for x in read if type(x).__name__ in ("Global", "FreeVar"))
        _FROZEN[annotation] = [(x.name, x.value) for x in outside]
    return _FROZEN[annotation]


def _differs(then: Any, now: Any) -> bool:
    if isinstance(then, np.ndarray | np.generic):
        return not np.array_equal(then, now)
    return (is_literal(then) or hasattr(then, "py_func")) and Known(then) != Known(now)


def _stale_variable(dispatcher: Any) -> str | None:
    function = dispatcher.py_func
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    for version in dispatcher.overloads.values():
        for name, then in _frozen_variables(version.type_annotation):
            now = (
                cells[name].cell_contents if name in cells else function.__globals__.get(name, then)
            )
            if now is not then and _differs(then, now):
                return name
    return None


def _is_dispatcher(function: Any) -> bool:
    return type(function).__name__ == "CPUDispatcher" and hasattr(function, "py_func")


def jit_of(function: Any) -> Jit | None:
    """None if the function means what it would in Python."""
    if not _is_dispatcher(function):
        return _DECLARED.get(function) if isinstance(function, FunctionType) else None
    if function not in _DECLARED:
        options = function.targetoptions
        declared = () if function._can_compile else function.nopython_signatures
        signatures = tuple(_scalar_names([*each.args, each.return_type]) for each in declared)
        found = Jit(options.get("error_model") == "numpy", signatures, bool(function.locals))
        _DECLARED[function] = None if options.get("forceobj") else found
    jit, stale = _DECLARED[function], _stale_variable(function)
    return jit._replace(stale=stale) if jit and stale else jit


def is_jitclass(value: Any) -> bool:
    return type(value).__name__ == "JitClassType"


def field_types(cls: Any) -> dict[str, str | None]:
    """The dtype of each field of a jitclass that holds a number."""
    struct = cls.class_type.struct
    return dict(zip(struct, _scalar_names(struct.values())))


def jit_of_method(cls: Any, function: Any) -> Jit | None:
    """None unless the function is a method or a property of a jitclass."""
    if not is_jitclass(cls):
        return None
    accessors = (each for pair in cls.class_type.jit_props.values() for each in pair.values())
    compiled = [*cls.class_type.jit_methods.values(), *accessors]
    return next((jit_of(each) for each in compiled if each.py_func is function), None)


def is_vectorized(value: Any) -> bool:
    """Whether `numba.vectorize` made the value."""
    return type(value).__name__ == "DUFunc"


def jit_of_vectorized(ufunc: Any) -> Jit:
    """It has no signatures if Numba compiles it for whatever it is given."""
    loops = [text.replace("->", "") for text in ufunc.types] if ufunc._frozen else []
    signatures = tuple(tuple(np.dtype(code).name for code in loop) for loop in loops)
    inner = ufunc._dispatcher
    return Jit(True, signatures, bool(inner.locals), _stale_variable(inner))


def fingerprint(function: Any) -> str:
    """The very same string for as long as these functions give the same answer."""
    if is_jitclass(function):
        return _as_text(tuple(field_types(function).items()))
    return _as_text(jit_of_vectorized(function) if is_vectorized(function) else jit_of(function))
