"""Binds the arguments of a call to the parameters of a function."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from inspect import Parameter, Signature

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Function, Value
from s2s.passes.specialise.engine import Names, Specialiser
from s2s.passes.specialise.engine.branches import choose

Default = Callable[[Parameter], Value]


class _Binder:
    """`more` and `options` are a sequence and a dict for starred arguments of unknown size."""

    def __init__(self, s: Specialiser, name: str, default: Default) -> None:
        self.s, self.name, self.default = s, name, default
        self.positional: list[Value] = []
        self.keywords: dict[str, Value] = {}
        self.more: Value | None = None
        self.taken = 0  # the items of `more` that have gone to parameters, if it has so many
        self.options: Value | None = None

    def add(self, arg: Value, name: str | None) -> None:
        s = self.s
        if name == "**" and self.options is None:
            self.options = s.call(dict, arg)
        elif name == "**":
            s.call(dict.update, self.options, arg)
        elif name == "*" or name is None and self.more is not None:
            items = arg if name else s.call(syntax.make_list, arg)
            if self.more is not None:
                items = s.call(operator.concat, s.call(list, self.more), s.call(list, items))
            indexable = items.type.only(ty.ARRAY | ty.LIST | ty.TUPLE) and not items.type.refusal
            self.more = items if indexable else s.call(list, items)
        elif name is None:
            self.positional.append(arg)
        else:
            self.keywords[name] = arg

    def fail(self, problem: str) -> Value:
        return self.s.call(syntax.throw, self.s.call(TypeError, f"{self.name}(): {problem}"))

    def missing(self, param: Parameter) -> Value:
        if param.default is param.empty:
            return self.fail(f"missing argument {param.name!r}")
        return self.default(param)

    def by_name(self, param: Parameter) -> Value:
        s, missing = self.s, partial(self.missing, param)
        if param.kind is param.POSITIONAL_ONLY:
            return missing()
        if param.name in self.keywords:
            return self.keywords.pop(param.name)
        if self.options is None:
            return missing()
        given = s.call(syntax.is_in, param.name, self.options)
        return choose(s, given, partial(s.call, dict.pop, self.options, param.name), missing)

    def by_position(self, param: Parameter) -> Value:
        s = self.s
        if self.positional:
            return self.positional.pop(0)
        if self.more is None or param.name in self.keywords:
            return self.by_name(param)
        item, is_left = partial(s.call, operator.getitem, self.more, self.taken), self.is_left()
        self.taken += 1
        return choose(s, is_left, item, partial(self.by_name, param))

    def is_left(self) -> Value:
        return self.s.call(operator.gt, self.s.call(len, self.more), self.taken)

    def rest(self) -> Value:
        s = self.s
        found = s.call(syntax.make_tuple, *self.positional)
        if self.more is not None:
            items = s.call(list, self.more)
            if self.taken:
                items = s.call(operator.getitem, items, slice(self.taken, None))
            found = s.call(operator.concat, found, s.call(tuple, items))
        self.positional, self.more = [], None
        return found

    def other_keywords(self) -> Value:
        found = self.s.call(dict, *filter(None, [self.options]), **self.keywords)
        self.keywords, self.options = {}, None
        return found

    def take(self, param: Parameter) -> Value:
        if param.kind is param.VAR_POSITIONAL:
            return self.rest()
        if param.kind is param.VAR_KEYWORD:
            return self.other_keywords()
        return self.by_name(param) if param.kind is param.KEYWORD_ONLY else self.by_position(param)

    def check_all_taken(self) -> None:
        if self.positional or self.keywords:
            self.fail(f"unexpected argument {next(iter(self.keywords), '')}".strip())
        fail = partial(self.fail, "unexpected argument")
        if self.more:
            choose(self.s, self.is_left(), fail, lambda: UNBOUND)
        if self.options:
            choose(self.s, self.s.call(len, self.options), fail, lambda: UNBOUND)


def bind(
    s: Specialiser, function: Function, args: Sequence[Value], names: Names, default: Default
) -> list[Value]:
    """One value for each parameter. A call that does not fit raises TypeError when it runs."""
    assert function.signature is not None
    return bind_signature(s, function.name, function.signature, args, names, default)


def bind_signature(
    s: Specialiser,
    callee: str,
    signature: Signature,
    args: Sequence[Value],
    names: Names,
    default: Default,
) -> list[Value]:
    binder = _Binder(s, callee, default)
    for arg, name in zip(args, names):
        binder.add(arg, name)
    values = list(map(binder.take, signature.parameters.values()))
    binder.check_all_taken()
    return values
