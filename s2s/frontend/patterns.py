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
    return code.choose(tests[0](), lambda: every(code, tests[1:]), lambda: FALSE)


def matches(code: Expressions, pattern: Any, subject: Value) -> Value:
    def part(inner: Any, get: Any, key: Any) -> Test:
        return lambda: matches(code, inner, code.call(get, subject, key))

    def bind(name: cst.Name | None) -> Value:
        if name:
            code.store(name_of(name), subject)
        return TRUE

    if isinstance(pattern, cst.MatchValue | cst.MatchSingleton):
        compare = operator.eq if isinstance(pattern, cst.MatchValue) else operator.is_
        return code.call(compare, subject, code.value(pattern.value))
    if isinstance(pattern, cst.MatchAs | cst.MatchStar):
        inner = getattr(pattern, "pattern", None)
        tests: list[Test] = [partial(matches, code, inner, subject)] if inner else []
        return every(code, [*tests, partial(bind, pattern.name)])
    if isinstance(pattern, cst.MatchOr):
        found: Value = FALSE
        for option in pattern.patterns:
            found = code.choose(
                found, lambda: TRUE, partial(matches, code, option.pattern, subject)
            )
        return found
    if isinstance(pattern, cst.MatchList | cst.MatchTuple):
        return _sequence(code, [getattr(p, "value", p) for p in pattern.patterns], subject)
    if isinstance(pattern, cst.MatchMapping) and not pattern.rest:
        tests = [lambda: code.call(isinstance, subject, dict)]
        for element in pattern.elements:
            key = code.value(element.key)
            tests.append(partial(code.call, syntax.is_in, key, subject))
            tests.append(part(element.pattern, operator.getitem, key))
        return every(code, tests)
    if isinstance(pattern, cst.MatchClass):
        cls = code.value(pattern.cls)
        tests = [lambda: code.call(isinstance, subject, cls)]

        def positional(k: int, inner: Any) -> Value:
            # Builtin classes, which have no `__match_args__`, match the subject itself.
            item = code.choose(
                code.call(hasattr, cls, "__match_args__"),
                lambda: code.call(
                    getattr,
                    subject,
                    code.call(operator.getitem, code.call(getattr, cls, "__match_args__"), k),
                ),
                lambda: subject,
            )
            return matches(code, inner, item)

        tests += [partial(positional, k, p.value) for k, p in enumerate(pattern.patterns)]
        for keyword in pattern.kwds:
            tests.append(partial(code.call, hasattr, subject, name_of(keyword.key)))
            tests.append(part(keyword.pattern, getattr, name_of(keyword.key)))
        return every(code, tests)
    return code.unsupported("`**rest` in a pattern", "Match the keys that you need.")


def _sequence(code: Expressions, patterns: list[Any], subject: Value) -> Value:
    starred = [isinstance(pattern, cst.MatchStar) for pattern in patterns]

    def long_enough() -> Value:
        compare = operator.ge if any(starred) else operator.eq
        return code.call(compare, code.call(len, subject), starred.count(False))

    def items() -> Value:
        pairs = zip(patterns, code.unpack(subject, starred))
        return every(code, [partial(matches, code, *pair) for pair in pairs])

    sequences = code.call(syntax.make_tuple, list, tuple, range)
    return every(code, [lambda: code.call(isinstance, subject, sequences), long_enough, items])
