"""Lowers the patterns of `match` to conditions that bind names as they go."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import libcst as cst

from s2s.frontend.expressions import Expressions
from s2s.frontend.flow import FALSE, TRUE
from s2s.frontend.scopes import name_of
from s2s.ir import syntax
from s2s.ir.nodes import Value

Test = Callable[[], Value]


def every(code: Expressions, tests: Sequence[Test]) -> Value:
    """Whether all the tests hold, each run only if those before it did."""
    if len(tests) <= 1:
        return tests[0]() if tests else TRUE
    return code.flow.choose(tests[0](), lambda: every(code, tests[1:]), lambda: FALSE)


def matches(code: Expressions, pattern: Any, subject: Value) -> Value:
    """Whether the subject matches the pattern."""
    match pattern:
        case cst.MatchValue():
            return code.flow.call(operator.eq, subject, code.value(pattern.value))
        case cst.MatchSingleton():
            return code.flow.call(operator.is_, subject, code.value(pattern.value))
        case cst.MatchAs() | cst.MatchStar():
            return _capture(code, pattern, subject)
        case cst.MatchOr():
            return _alternatives(code, pattern, subject)
        case cst.MatchList() | cst.MatchTuple():
            items = [p if isinstance(p, cst.MatchStar) else p.value for p in pattern.patterns]
            return _sequence(code, items, subject)
        case cst.MatchMapping() if not pattern.rest:
            return _mapping(code, pattern, subject)
        case cst.MatchClass():
            return _instance(code, pattern, subject)
    return code.flow.unsupported("`**rest` in a pattern", "Match the keys that you need.")


def _part(code: Expressions, pattern: Any, get: Any, subject: Value, key: Any) -> Test:
    """A test of `get(subject, key)`."""
    return lambda: matches(code, pattern, code.flow.call(get, subject, key))


def _capture(code: Expressions, pattern: cst.MatchAs | cst.MatchStar, subject: Value) -> Value:
    def bind() -> Value:
        if pattern.name:
            code.variables.store(name_of(pattern.name), subject)
        return TRUE

    if isinstance(pattern, cst.MatchAs) and pattern.pattern:
        return every(code, [partial(matches, code, pattern.pattern, subject), bind])
    return bind()


def _alternatives(code: Expressions, pattern: cst.MatchOr, subject: Value) -> Value:
    found: Value = FALSE
    for option in pattern.patterns:
        test = partial(matches, code, option.pattern, subject)
        found = code.flow.choose(found, lambda: TRUE, test)
    return found


def _mapping(code: Expressions, pattern: cst.MatchMapping, subject: Value) -> Value:
    tests: list[Test] = [partial(code.flow.call, isinstance, subject, dict)]
    for element in pattern.elements:
        key = code.value(element.key)
        tests.append(partial(code.flow.call, syntax.is_in, key, subject))
        tests.append(_part(code, element.pattern, operator.getitem, subject, key))
    return every(code, tests)


def _instance(code: Expressions, pattern: cst.MatchClass, subject: Value) -> Value:
    cls = code.value(pattern.cls)

    def attribute(position: int) -> Value:
        names = code.flow.call(getattr, cls, "__match_args__")
        return code.flow.call(getattr, subject, code.flow.call(operator.getitem, names, position))

    def positional(position: int, inner: Any) -> Value:
        # Builtin classes, which have no `__match_args__`, match the subject itself.
        has_names = code.flow.call(hasattr, cls, "__match_args__")
        item = code.flow.choose(has_names, partial(attribute, position), lambda: subject)
        return matches(code, inner, item)

    tests: list[Test] = [partial(code.flow.call, isinstance, subject, cls)]
    tests += [partial(positional, k, item.value) for k, item in enumerate(pattern.patterns)]
    for keyword in pattern.kwds:
        name = name_of(keyword.key)
        tests.append(partial(code.flow.call, hasattr, subject, name))
        tests.append(_part(code, keyword.pattern, getattr, subject, name))
    return every(code, tests)


def _sequence(code: Expressions, patterns: list[Any], subject: Value) -> Value:
    starred = [isinstance(pattern, cst.MatchStar) for pattern in patterns]

    def long_enough() -> Value:
        compare = operator.ge if any(starred) else operator.eq
        return code.flow.call(compare, code.flow.call(len, subject), starred.count(False))

    def items() -> Value:
        pairs = zip(patterns, code.unpack(subject, starred))
        return every(code, [partial(matches, code, *pair) for pair in pairs])

    kinds = code.flow.call(syntax.make_tuple, list, tuple, range)
    return every(code, [partial(code.flow.call, isinstance, subject, kinds), long_enough, items])
