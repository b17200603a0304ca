"""What the specialiser knows of a pandas object, which it keeps on the object's sites.

One that may hold differentiated values is called tracked. Its site has a refusal, so any use of it
that no handler here takes is refused.
"""

from __future__ import annotations

import linecache
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from s2s.helpers.pandas_numbers import is_table
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Value
from s2s.ir.types import FRAME, SERIES, Site, Table, Type
from s2s.passes.specialise.engine import Specialiser
from s2s.passes.specialise.engine.branches import choose

_IMPORT = re.compile(r"(import|from) pandas\b")
DATA = SERIES | FRAME
GROUPS = ty.DECAYS << 1  # like LOCATOR, WINDOWS and DECAYS, it goes with the kind that it wraps
FLAT = GROUPS << 1  # groups made with an index, though the model said `as_index=False`
UNSURE = FLAT << 1  # it may as well be no pandas object
_UNKNOWN = UNSURE | ty.SERIES_GROUPS | ty.FRAME_GROUPS  # groups from outside run as they stand
CELL = 0  # the kind of anything else that pandas gives, such as a number or an array
Columns = frozenset[Any]
ALL: Columns = frozenset({...})
PERHAPS: Columns = frozenset({..., None})  # a column that may as well hold integers or text


class _Tested(NamedTuple):
    """In place of a value's class: a test has shown it to be a pandas object of these kinds."""

    kinds: int


def kinds_of(value: Value) -> int:
    """The kinds that the value may have if it is certainly a pandas object, or else 0."""
    t = value.type
    if t.kinds != ty.FOREIGN or t.refusal:
        return 0
    if isinstance(t.cls, _Tested):
        return t.cls.kinds
    kinds = [site.table.kinds if site.table else 0 for site in t.sites]
    alike = all(kinds) and len({k & ~DATA for k in kinds}) == 1 and not kinds[0] & _UNKNOWN
    return reduce(or_, kinds) if alike else 0


def seen_as(s: Specialiser, value: Value, kinds: int) -> Value:
    """The same object, from here on taken to be of these kinds."""
    sites = frozenset(site for site in value.type.sites if site.kind == ty.FOREIGN)
    return s.raw(
        syntax.narrow, [value, ty.FOREIGN], Type(ty.FOREIGN, sites=sites, cls=_Tested(kinds))
    )


def is_data(value: Value) -> bool:
    """Whether it is certainly a Series or a DataFrame."""
    return kinds_of(value) in (SERIES, FRAME, DATA)


def rank_of(kinds: int) -> int | None:
    return {SERIES: 1, FRAME: 2}.get(kinds & DATA)


def may_be_data(s: Specialiser, value: Value) -> bool:
    """Whether only the run can tell if it is a Series or a DataFrame."""
    t = value.type
    if not t.kinds & ty.FOREIGN or t.refusal or t.cls or kinds_of(value):
        return False
    if s.shortcuts.numbers.get(value) is value:
        return False
    tables = [site.table for site in t.reachable() if site.table]
    return any(table.kinds & DATA for table in tables) if tables else _expects_pandas(s)


def _expects_pandas(s: Specialiser) -> bool:
    """Ahead of any call the arguments are not known, but the model's imports are."""
    if s.world.compiles_at_run_time:
        return False
    spans = (frame.function.span for frame in s.frame.callers() if frame.function)
    files = {span.file for span in spans if span}
    return any(_IMPORT.match(line) for file in files for line in linecache.getlines(file))


def columns_of(*values: Value) -> Columns:
    """The columns of these objects that may hold differentiated values."""
    tables = (site.table for value in values for site in value.type.sites)
    return frozenset().union(*(table.columns for table in tables if table))


def tracked_sites(values: Iterable[Value]) -> list[Site]:
    return [x for v in values for x in v.type.reachable() if x.table and x.table.columns]


def note(s: Specialiser, site: Site, kinds: int, columns: Columns, twinned: bool = False) -> None:
    """Add to what is known of a site."""
    old = site.table or Table(0, outside=site.shared)
    new = Table(old.kinds | kinds, old.outside, old.columns | columns, old.twinned or twinned)
    s.heap.set(site, "table", new)
    if columns and not site.refusal:
        why = s.message(
            "s2s cannot follow a later use of this pandas object, which holds a derivative",
            "Take its numbers first, with `.to_numpy()` or by label, and pass those on.",
        )
        s.heap.set(site, "refusal", why)


def made(s: Specialiser, key: Hashable, kinds: int, columns: Columns = frozenset()) -> Type:
    """The type of what an operation of pandas gives. It shares no memory that can be written."""
    t = s.heap.unknown((key, "pandas", kinds, bool(columns)))
    for site in t.sites:
        note(s, site, kinds, columns)
    return Type(ty.FOREIGN, sites=t.sites) if kinds and not kinds & UNSURE else t


def split(s: Specialiser, value: Value, then: Callable[[Value], Value]) -> Value:
    """Branch at run time on whether a value is a Series or a DataFrame."""
    t = value.type

    def as_data() -> Value:
        kinds = reduce(or_, (site.table.kinds if site.table else DATA for site in t.sites), 0)
        return then(seen_as(s, value, kinds & DATA or DATA))

    def as_other() -> Value:
        tables = {x for x in t.sites if x.table and x.table.kinds in (SERIES, FRAME, DATA)}
        left = t.sites - {site for site in tables if site.refusal}
        foreign = any(site.kind == ty.FOREIGN for site in t.sites - tables)
        kinds = t.kinds if foreign or t.kinds == ty.EVERY_KIND else t.kinds & ~ty.FOREIGN
        other = s.raw(syntax.narrow, [value, kinds], t._replace(kinds=kinds, sites=left))
        s.shortcuts.numbers[other] = other
        return then(other)

    return choose(s, s.opaque(is_table, [value], result=ty.BOOLEAN), as_data, as_other)


def split_first(
    s: Specialiser, args: Sequence[Value], again: Callable[[list[Value]], Value]
) -> Value | None:
    """Branch on the first argument that may be a Series or a DataFrame, if there is one."""
    k = next((k for k, arg in enumerate(args) if may_be_data(s, arg)), None)
    return None if k is None else split(s, args[k], lambda x: again([*args[:k], x, *args[k + 1 :]]))
