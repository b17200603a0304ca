"""Gives shadows to the objects that exist before the call, and that the model stores into.

They are made once, at the start, for each argument and global that leads to such an object.
`helpers/outside.py` has the part that runs then.
"""

from __future__ import annotations

import itertools
import operator
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from s2s.errors import Span, located
from s2s.helpers import shadows
from s2s.helpers.collections_ import ITEMS
from s2s.helpers.outside import outside_shadows
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Const, Function, Op, Value, Var, operations
from s2s.ir.opcodes import Opcode
from s2s.ir.types import Site, Type
from s2s.passes.analysis.caches import governed_stores
from s2s.passes.differentiate.writer import Writer


def leads_outside(t: Type) -> bool:
    """Whether a value is, or holds, something from outside the call that has a shadow."""
    return t.shadowed and any(site.shared and site.active for site in t.reachable())


def is_copied(t: Type) -> bool:
    """Whether the model writes to an argument, other than inside an object that it holds."""
    pending, seen = [t], set[Site]()
    for held in pending:
        own = [site for site in held.sites - seen if not site.shared]
        seen.update(own)
        pending += [*held.parts(), *(part for site in own for part in site.held())]
    return any(site.written for site in seen)


def place_of(op: Op) -> Hashable:
    """What stands for the variable that an operation reads, among the shadows made at the start."""
    return (op.code, op.link.place) if op.code in (Opcode.EXTERN, Opcode.HOLDER) else None


def uses_any(function: Function, places: Container[Hashable]) -> bool:
    return bool(places) and any(place_of(op) in places for op in operations(function))


def _names_of(roots: Iterable[tuple[str | None, Type]]) -> dict[Site, set[str]]:
    """For each site, the variables, attributes or keys under which it is found."""
    found: dict[Site, set[Any]] = defaultdict(set)
    pending = list(roots)
    for name, t in pending:
        pending += [(name, part) for part in t.parts()]
        for site in t.sites:
            if name not in found[site]:
                found[site].add(name)
                pending.append((name, site.contents))
                pending += [
                    (k if type(k) is str and k != ITEMS else name, v)
                    for k, v in site.fields.items()
                ]
    return defaultdict(set, {site: names - {None} for site, names in found.items()})


def _left_over(span: Span | None, name: str) -> str:
    return located(
        span,
        f"`{name}` outlives the call, and its old value may stand in for what this line computes",
        f"Give `{name}` a new value at the start of every call, or leave out the cache.",
    )


def _caches(entry: Function, names: dict[Site, set[str]]) -> dict[str, Any]:
    found: dict[str, dict[str, str]] = {"caches": {}, "iterates": {}}
    for op, site, key, matched in governed_stores(entry):
        for name in sorted(names[site]) if key is UNKNOWN else [key]:
            found["caches" if matched else "iterates"].setdefault(name, _left_over(op.span, name))
    return {kind: tuple(messages.items()) for kind, messages in found.items() if messages}


def _written(ops: Sequence[Op], names: dict[Site, set[str]]) -> dict[str, str]:
    """The names of the arrays, lists and dicts whose aliases the compiler might not know."""
    found: dict[str, str] = {}
    for op in (op for op in ops if op.prim and op.prim.writes):
        for site in op.args[0].type.sites:
            by_name = site.kind != ty.RECORD and not site.fields
            for name in sorted(names[site]) if site.shared and site.active and by_name else ():
                cause = (
                    f"`{name}` is written to, and shares memory with something else that is read"
                )
                found.setdefault(name, located(op.span, cause, "Make one of them a copy."))
    return found


def _read(ops: Sequence[Op], names: dict[Site, set[str]]) -> tuple[str, ...]:
    """The names that lead to what the model uses, other than to logs."""
    used = {site for op in ops for result in op.results for site in result.type.sites}
    logs = {site for site in used if site.refusal and site.kind in (ty.LIST, ty.DICT)}
    return tuple(sorted({name for site in used - logs if site.shared for name in names[site]}))


def watching_copy(code: Writer, op: Op) -> dict[str, Value]:
    """A deep copy of an object holds an array under two names wherever the object does."""
    names = _names_of([(None, op.result.type)])
    changed = (x for x in names if x.family and x.active and x.written and x.kind != ty.RECORD)
    cause = "the copy holds `{}`, which is written to, under another name as well"
    written = {
        name: located(op.span, cause.format(name), "Make one of them a copy.")
        for site in changed
        for name in sorted(names[site])
        if not site.fields
    }
    every = tuple(sorted(set[str]().union(*names.values())))
    watched = tuple(sorted(written.items())), every, (), op.result
    return {"watched": code.call(syntax.make_tuple, *watched)} if written else {}


def _is_wrapper(t: Type) -> bool:
    return t.kinds in (ty.CODE, ty.TUPLE) and t.items is not None


def _unwrapped(code: Writer, value: Var) -> Iterator[Var]:
    """What a closure, a bound method or a tuple holds. A closure then need not be made."""
    if not _is_wrapper(value.type):
        yield value
        return
    for k, t in enumerate(value.type.items or ()):
        part = code.call(
            shadows.part if value.type.kinds == ty.CODE else operator.getitem, value, k
        )
        part.type = t
        yield from _unwrapped(code, part)


def make_shadows(
    code: Writer, entry: Function, params: Sequence[Var], **options: Any
) -> tuple[Value | None, dict[Hashable, Value]]:
    """Write the making of the shadows. `params` are those that are not differentiated.

    Returns the `Outside`, if one is needed, and the shadow of each parameter and variable.
    """
    ops = operations(entry)
    reads = {place_of(op): op for op in ops if place_of(op) and op.result.type.reachable()}
    if not any(leads_outside(v.type) for v in (*params, *(op.result for op in reads.values()))):
        return None, {}
    reads = {k: replace(op, results=[replace(op.result)], span=None) for k, op in reads.items()}
    code.block.ops += reads.values()
    roots: dict[Hashable, tuple[str | None, Var]] = {p: (None, p) for p in params}
    roots |= {place: (op.link.name, op.result) for place, op in reads.items()}
    names = _names_of((name, value.type) for name, value in roots.values())

    def pairs(chosen: Iterable[tuple[str | None, Value]]) -> Value:
        return code.call(syntax.make_tuple, *(code.call(syntax.make_tuple, *p) for p in chosen))

    if written := _written(ops, names):
        variables = pairs(roots[place] for place in reads)
        given = [part for param in entry.body.params for part in _unwrapped(code, param)]
        given = [part for part in given if part.type.reachable()]
        watched = tuple(written.items()), _read(ops, names), variables, *given
        options["watched"] = code.call(syntax.make_tuple, *watched)
    roots = {key: root for key, root in roots.items() if leads_outside(root[1].type)}
    parts = [(name, part) for name, value in roots.values() for part in _unwrapped(code, value)]
    parts = [pair for pair in parts if pair[1].type.varied]
    made = code.call(outside_shadows, pairs(parts), **_caches(entry, names), **options)
    found = (code.call(operator.getitem, made, k) for k in itertools.count())
    outside = code.let("outside", next(found))

    def shadow(t: Type) -> Value:
        if _is_wrapper(t):
            return code.call(syntax.make_list, *map(shadow, t.items or ()))
        return next(found) if t.varied else Const(None)

    return outside, {
        key: code.let(
            f"d{value.name or 'variables'}", code.call(syntax.alike, shadow(value.type), value)
        )
        for key, (_, value) in roots.items()
    }
