"""The front end's entry: a live function in, untyped IR out."""

from __future__ import annotations

import itertools
from types import CodeType, FunctionType

from s2s.frontend.functions import Lowering
from s2s.frontend.limits import check_size
from s2s.frontend.parsing import Parsed
from s2s.frontend.source import locate
from s2s.ir.nodes import Function

_lowered: dict[tuple[str, CodeType, bool], Function] = {}


def lower(function: FunctionType, yields_anywhere: bool = False) -> Function:
    """The function's IR, which callers must not change. Raises `NoSource`.

    A context manager `yields_anywhere`: inside `try`, it is meant to see its block's exceptions.
    """
    key = function.__code__.co_filename, function.__code__, yields_anywhere
    if key not in _lowered:
        _lowered[key] = _lower(function, yields_anywhere)
    return _lowered[key]


def _lower(function: FunctionType, yields_anywhere: bool) -> Function:
    file, node = locate(function)
    check_size(node, file.span)
    parsed = Parsed(file, node)
    lowering = Lowering(parsed.span(parsed.top), parsed.span, _enclosing_class(function.__code__))
    lowering.yields_anywhere = yields_anywhere
    return lowering.function(parsed.top, captured={})


def _enclosing_class(code: CodeType) -> str | None:
    pairs = itertools.pairwise(code.co_qualname.split("."))
    classes = [outer for outer, inner in pairs if "<locals>" not in (outer, inner)]
    return classes[-1] if classes else None
