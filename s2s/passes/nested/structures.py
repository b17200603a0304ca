"""The helpers of `helpers/shadows.py`, spelled out for a derivative that will be read again.

Those helpers walk containers at run time, which hides from the compiler what holds what. Where
the structure is known, an inner derivative uses the versions here, which reduce to plain copies,
lists and array writes.
"""

# mypy: allow-untyped-defs

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from s2s.helpers import checks, shadows
from s2s.helpers.adjoints import as_gradient, unbroadcast
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value
from s2s.ir.types import Type
from s2s.passes.specialise import derived  # noqa: F401 - the usual versions are registered there
from s2s.passes.specialise.branches import choose, make_tuple, narrow
from s2s.passes.specialise.containers import display, entries
from s2s.passes.specialise.core import Specialiser, first_choice, intrinsic
from s2s.rules.builtins import unchanged
from s2s.rules.core import NO_VALUE
from s2s.rules.core import unchanged as same_type
from s2s.rules.registry import discrete, linear, provably

_CLASSES = {ty.NONE: type(None), ty.STRING: str, ty.TUPLE: tuple, ty.LIST: list, ty.DICT: dict}
_PLAIN = ty.NUMERIC | sum(_CLASSES)


def is_container(t: Type) -> bool:
    if t.kinds == ty.RECORD:
        return t.cls is SimpleNamespace or dataclasses.is_dataclass(t.cls)
    return t.kinds in (ty.TUPLE, ty.LIST, ty.DICT)


def known_parts(s: Specialiser, x: Value) -> dict[Any, Value] | None:
    """What a container holds, by key, if its keys are known."""
    if x.type.kinds == ty.RECORD:
        names = dict.fromkeys(name for site in x.type.sites for name in site.fields)
        return {name: s.call(getattr, x, name) for name in names}
    items = display(s, x)
    return entries(s, x) if items is None else dict(enumerate(items))


def mirror(x, change):
    """A list or a dict, as in a shadow, that holds change(key, value) for each value in x."""
    if isinstance(x, dict):
        return {key: change(key, x[key]) for key in x}
    return [change(k, x[k]) for k in range(len(x))]


@intrinsic(mirror)
def _mirror(s: Specialiser, x: Value, change: Value) -> Value | None:
    parts = known_parts(s, x)
    if parts is None:
        return None
    changed = {key: s.call(change, key, part) for key, part in parts.items()}
    if x.type.kinds & (ty.TUPLE | ty.LIST):
        return s.call(syntax.make_list, *changed.values())
    return s.call(dict, **changed)


def rebuild(x, change):
    """As `mirror`, but of the same type as x."""
    return tuple(mirror(x, change)) if isinstance(x, tuple) else mirror(x, change)


@intrinsic(rebuild)
def _rebuild(s: Specialiser, x: Value, change: Value) -> Value | None:
    parts = known_parts(s, x) if x.type.cls else None
    if parts is None:
        return None
    changed = {key: s.call(change, key, part) for key, part in parts.items()}
    if x.type.kinds == ty.TUPLE:
        return make_tuple(s, list(changed.values()), x.type.cls)
    record = s.call(shadows.new_record, x.type.cls)
    for name, value in changed.items():
        s.call(object.__setattr__, record, name, value)
    return record


def part_of(x, key):
    """One value of a container, or None if x is None."""
    return None if x is None else x[key]


@intrinsic(part_of)
def _part_of(s: Specialiser, x: Value, key: Value) -> Value | None:
    return s.call(getattr, x, key) if x.type.kinds == ty.RECORD else None


def as_floats(x):
    """x, with the integers in it made floating point."""
    return rebuild(x, lambda _, part: as_floats(part))


def _holds_integers(t: Type) -> bool:
    held = [t, *(part for site in t.reachable() for part in (site.contents, *site.fields.values()))]
    return any(part.numbers & ty.WHOLE or any(map(_holds_integers, part.parts())) for part in held)


@intrinsic(as_floats)
def _as_floats(s: Specialiser, x: Value) -> Value | None:
    t = x.type
    if t.only(ty.NUMERIC) and t.numbers & ty.WHOLE:
        return s.call(float, x) if t.only(ty.NUMBER) and t.is_real else s.call(operator.mul, x, 1.0)
    return None if is_container(t) and _holds_integers(t) else x


def _spell_out(
    helper: Any, subject: int, numeric: Any, container: Any, copies: bool = False
) -> None:
    """Give a helper its versions. `subject` is the position of the argument that chooses one.

    Of None or a string, a helper that `copies` gives the same, and any other gives None.
    """

    @first_choice(helper)
    def version(s: Specialiser, *args: Value) -> Value | None:
        x = args[subject]

        def again(narrowed: Value) -> Value:
            return s.call(helper, *args[:subject], narrowed, *args[subject + 1 :])

        if "nested" not in s.notes.flags and not any(arg.type.varied for arg in args):
            return None
        if is_container(x.type) and container:
            return s.call(container, *args)
        if x.type.only(ty.NUMERIC):
            return s.call(numeric, *args) if numeric else None
        if x.type.only(ty.NONE | ty.STRING):
            return x if copies else Const(None)
        if container and x.type.only(_PLAIN):
            return _one_kind_at_a_time(s, x, again)
        return None


def _one_kind_at_a_time(s: Specialiser, x: Value, then: Callable[[Value], Value]) -> Value:
    kind = next(kind for kind in _CLASSES if x.type.kinds & kind)
    arms = [lambda k=k: then(narrow(s, x, Const(k))) for k in (kind, _PLAIN & ~kind)]
    return choose(s, s.call(isinstance, x, _CLASSES[kind]), *arms)


def _shadow_of_parts(x):
    return mirror(x, lambda _, part: shadows.shadow(part))


def _private(x, *others):
    shadows.check_unshared(x, *others)
    return shadows.laid_out_copy(x)


def _laid_out_parts(x):
    return rebuild(x, lambda _, part: shadows.laid_out_copy(part))


discrete(shadows.check_unshared, infer=NO_VALUE, effect=True)


@linear(shadows.laid_out_copy, infer=same_type, routes=True)
def _(g, x):
    return g


def _copy_of_parts(x):
    return rebuild(x, lambda _, part: shadows.snapshot(part))


def _structure_of_parts(dx):
    return mirror(dx, lambda _, part: shadows.structure(part))


def _add(dx, g):
    if g is not None:
        dx[...] += unbroadcast(g, dx)


def _add_parts(dx, g):
    mirror(dx, lambda key, part: shadows.add_into(part, part_of(g, key)))


def _take(dx, x):
    dx = syntax.alike(dx, x)
    g = np.copy(dx) if provably(np.ndim(dx) > 0) else np.copy(dx)[()]
    dx[...] = 0.0
    return g


def _gather(dx, x):
    return as_gradient(np.conj(_take(dx, x)), x)


def _gather_parts(dx, x):
    return rebuild(x, lambda key, part: shadows.gather(dx[key], part))


def _seed(g, x, conjugate=False):
    g = checks.as_seed(np.zeros_like(x) if g is None else g, x)
    return shadows.tangent_of(np.conj(g) if conjugate else g, x)


def _seed_parts(g, x, conjugate=False):
    if g is not None and isinstance(x, (tuple, list, dict)):
        checks.check_length(g, len(x))
    return mirror(x, lambda key, part: shadows.seed(part_of(g, key), part, conjugate))


def _tangent(t, x):
    if not isinstance(x, np.ndarray):
        return 0.0 if t is None else t
    own = shadows.shadow(x)
    if t is not None:
        own[...] = t
    return own


def _tangent_of_parts(t, x):
    return mirror(x, lambda _, part: shadows.tangent_of(None, part)) if t is None else t


def _shaped(t, x):
    return as_gradient(syntax.alike(t, x), as_floats(x))


def _shaped_parts(t, x):
    return rebuild(x, lambda key, part: shadows.shaped_like(t[key], part))


_spell_out(shadows.shadow, 0, None, _shadow_of_parts)
_spell_out(shadows.snapshot, 0, None, _copy_of_parts, copies=True)
_spell_out(shadows.private, 0, _private, _private, copies=True)
_spell_out(shadows.laid_out_copy, 0, None, _laid_out_parts, copies=True)
_spell_out(shadows.structure, 0, unchanged, _structure_of_parts)
_spell_out(shadows.add_into, 0, _add, _add_parts)
_spell_out(shadows.take, 1, _take, None)
_spell_out(shadows.gather, 1, _gather, _gather_parts)
_spell_out(shadows.seed, 1, _seed, _seed_parts)
_spell_out(shadows.tangent_of, 1, _tangent, _tangent_of_parts)
_spell_out(shadows.shaped_like, 1, _shaped, _shaped_parts)
