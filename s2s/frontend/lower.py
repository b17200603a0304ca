"""The front end's entry: a live function in, untyped IR out."""

from __future__ import annotations

import itertools
from types import CodeType, FunctionType

from s2s.frontend.functions import Lowering
from s2s.frontend.limits import check_size
from s2s.frontend.parsing import Parsed
from s2s.frontend.source import locate
from s2s.ir.nodes import Function

_lowered: dict[tuple[str, CodeType], Function] = {}


def lower(function: FunctionType) -> Function:
    """The function's IR, which callers must not change. Raises `NoSource`."""
    key = function.__code__.co_filename, function.__code__
    if key not in _lowered:
        _lowered[key] = _lower(function)
    return _lowered[key]


def _lower(function: FunctionType) -> Function:
    file, node = locate(function)
    check_size(node, file.span)
    parsed = Parsed(file, node)
    lowering = Lowering(parsed.span(parsed.top), parsed.span, _enclosing_class(function.__code__))
    return lowering.function(parsed.top, captured={})


def _enclosing_class(code: CodeType) -> str | None:
    pairs = itertools.pairwise(code.co_qualname.split("."))
    classes = [outer for outer, inner in pairs if "<locals>" not in (outer, inner)]
    return classes[-1] if classes else None
