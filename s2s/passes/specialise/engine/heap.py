"""What the specialiser knows about mutable objects. It grows until a round adds nothing."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Function
from s2s.ir.types import Known, Site, Type

# Far apart, so that the steps within one operation can be numbered from its key.
_serial = itertools.count(step=1 << 32)


@dataclass
class Facts:
    """What earlier rounds found out about the program. Each new fact starts the work afresh."""

    inlined: set[int] = field(default_factory=set)  # calls whose result is written to
    kept: set[Any] = field(default_factory=set)  # functions that call themselves
    mutating: set[int] = field(default_factory=set)  # `+=` that an alias can observe
    growing: set[int] = field(default_factory=set)  # loops that resize their own list
    stateful: set[int] = field(default_factory=set)  # iterators that are used twice
    lazy: set[int] = field(default_factory=set)  # snapshots that would go stale
    outside_changed: bool = False  # unseen code may change containers that outlive the call
    leaked: bool = False  # a differentiated value is stored in something that outlives the call
    thrown: bool = False  # one is carried by an exception
    leaked_to: dict[str, str] = field(default_factory=dict)  # outside variables that hold one
    assigned: dict[str, dict[Known, None]] = field(default_factory=dict)  # or a known function
    keys: dict[Hashable, int] = field(default_factory=dict)
    nested: dict[Hashable, Function] = field(default_factory=dict)  # inner derivatives, compiled

    def key(self, *parts: Hashable) -> int:
        """A number that names the same place in the program in every round."""
        if parts not in self.keys:
            self.keys[parts] = next(_serial)
        return self.keys[parts]

    def count(self) -> int:
        sets = self.inlined, self.kept, self.mutating, self.growing, self.stateful, self.lazy
        flags = self.outside_changed + self.leaked + self.thrown
        return flags + sum(map(len, (*sets, self.leaked_to, *self.assigned.values())))


@dataclass
class Instance:
    """A function that stays a call, specialised for the union of its callers' arguments."""

    params: list[Type]
    result: Type = ty.NOTHING
    function: Function | None = None  # as built in this round


class Heap:
    def __init__(self, facts: Facts, probing: bool) -> None:
        self.facts, self.probing = facts, probing
        self.sites: dict[Hashable, Site] = {}
        self.originals: dict[Site, Site] = {}  # of the sites of copies
        self.carried: dict[int, list[Type]] = {}
        self.instances: dict[Hashable, Instance] = {}
        self.changed = False

    def site(self, key: Hashable, kind: int, **fields: Any) -> Site:
        if (key, kind) not in self.sites:
            self.sites[key, kind] = Site(kind, **fields)
        return self.sites[key, kind]

    def set(self, owner: Any, name: str, value: Any) -> None:
        if getattr(owner, name) != value:
            setattr(owner, name, value)
            self.changed = True

    def new(self, key: Hashable, kind: int, cls: Any = None, **fields: Any) -> Type:
        return Type(kind, sites=frozenset({self.site(key, kind, **fields)}), cls=cls)

    def unknown(self, key: Hashable, holding: Iterable[Type] = (), **fields: Any) -> Type:
        """Any object at all, which may hold what is in the given values."""
        if self.probing:
            key = "anything"  # aliases do not matter, and telling them apart takes quadratic time
        site = self.site(key, ty.FOREIGN, escaped=True, **fields)
        held = frozenset({site}.union(*(t.reachable() for t in holding)))
        site.contents = ty.join(site.contents, ty.ANY._replace(sites=held))
        return ty.ANY._replace(sites=frozenset({site}))

    def complete(self, t: Type, key: Hashable, views: frozenset[Site] = frozenset()) -> Type:
        """Give a new value's arrays a site, and its unknown sizes names."""
        if t.kinds & ty.FOREIGN and not t.sites:
            return t._replace(sites=self.unknown(key).sites | views)
        if t.items is not None and t.kinds == ty.TUPLE:
            items = tuple(self.complete(item, (key, k), views) for k, item in enumerate(t.items))
            t = t._replace(items=items)
        if t.kinds & ty.ARRAY and not t.sites:
            site = self.site(key, ty.ARRAY, active=t.active)
            self.set(site, "active", site.active or t.active)
            t = t._replace(sites=views | {site})
        return named_sizes(t, key)

    def store(self, site: Site, value: Type, name: Any = UNKNOWN, taint: str = "") -> None:
        """Record that a container may hold a value, under a known key or attribute or under any."""
        value = ty.without_sizes(value)
        if site.escaped or site.shared:
            self.escape(value)
        if value.varied and site.shared:
            self.facts.leaked = True
            self.set(site, "taint", site.taint or taint)
            value = self.unknown("leak", shared=True)._replace(active=True, taint=site.taint)
        elif value.varied:
            self.activate(site)
        if name is UNKNOWN or site.kind == ty.LIST:
            self.set(site, "contents", ty.join(site.contents, value))
        else:
            joined = ty.join(site.fields.get(name, ty.NOTHING), value)
            self.changed |= joined != site.fields.get(name)
            site.fields[name] = joined

    def activate(self, site: Site) -> None:
        if site.origin is not None:
            self.facts.inlined.add(site.origin)  # to learn what the result is an alias of
        self.set(site, "active", True)

    def load(self, t: Type, name: Any = UNKNOWN) -> Type:
        """What a container holds under a key or attribute, or under any."""
        found = ty.NOTHING
        for site in t.sites:
            if site.kind != ty.ARRAY:
                named = site.fields.values() if name is UNKNOWN else [site.fields.get(name)]
                found = ty.join_all([found, site.contents, *filter(None, named)])
                if site.shared and self.facts.outside_changed:
                    found = ty.join(found, self.unknown("outside", shared=True))
        return found

    def keys(self, site: Site) -> Type:
        """Any key of a dict. Code that is not seen may have put in keys of its own."""
        unseen = site.escaped and site.contents.kinds & ty.FOREIGN
        if unseen or site.shared and self.facts.outside_changed:
            return ty.join(site.keys, self.unknown("keys"))
        return site.keys

    def write(self, sites: Iterable[Site]) -> None:
        for site in sites:
            self.set(site, "written", True)

    def escape(self, t: Type) -> None:
        for site in t.reachable():
            self.set(site, "escaped", True)

    def clobber(self, t: Type, key: Hashable) -> None:
        """Unseen code has the value, and may store anything anywhere in it."""
        for site in t.reachable():
            self.write([site])
            self.set(site, "escaped", True)
            if site.kind != ty.ARRAY and not site.contents.kinds & ty.FOREIGN:
                anything = self.unknown(key, shared=site.shared)
                self.set(site, "contents", ty.join(site.contents, anything))

    def propagate(self) -> None:
        """A container is active if what it holds has become so since it was stored."""
        for site in list(self.sites.values()):
            if not (site.active or site.taint) and any(held.varied for held in site.held()):
                if site.shared:
                    self.facts.leaked = True
                    self.set(site, "taint", site.taint or LEAKED)
                else:
                    self.set(site, "active", True)

    def rebuilt(self, t: Type, key: Hashable, leaf: Callable[[Type], Type], **fields: Any) -> Type:
        """The type of a deep copy, in which `leaf` has changed each part."""

        def copy_site(old: Site) -> Site:
            # The copy of a dict that is written to may lack some of the keys that it ever holds.
            exact = old.exact and not (old.written and old.kind == ty.DICT)
            # A loop may copy its own copies, so each is named after the first original.
            original = self.originals.get(old, old)
            site = self.site((key, original), old.kind, **({"exact": exact} | fields))
            self.originals[site] = original
            self.set(site, "exact", site.exact and fields.get("exact", exact))
            if old not in done:
                done.add(old)
                site.keys = ty.join(site.keys, old.keys._replace(active=False, sites=frozenset()))
                self.store(site, copy(old.contents))
                for name, held in list(old.fields.items()):
                    self.store(site, copy(held), name)
            return site

        def copy(old: Type) -> Type:
            if not old.kinds:
                return old
            items = None if old.items is None else tuple(map(copy, old.items))
            sites = frozenset(map(copy_site, old.sites))
            new = leaf(old._replace(items=items, element=old.element and copy(old.element)))
            new = new._replace(sites=sites, options=tuple(map(copy, old.options)))
            if new.kinds & ty.ARRAY and not sites:
                new = new._replace(sites=frozenset({self.site((key, None), ty.ARRAY, **fields)}))
            for site in new.sites if new.active else ():
                self.set(site, "active", True)
            return new

        done: set[Site] = set()
        return copy(t)

    def described(self, description: Any, key: Hashable, shared: bool, active: bool) -> Type:
        """The type of a value from outside. `active` says that its numbers are differentiated."""

        def inner(part: Any, label: Hashable) -> Type:
            return self.described(part, (key, label), shared, active)

        if isinstance(description, Type):
            copy = self.rebuilt(description, key, partial(_marked, active), shared=shared)
            return self.complete(copy, key)
        if isinstance(description, type):
            found = ty.type_of_constant(description())._replace(known=None)
            return found._replace(active=active and bool(found.numbers & ~ty.WHOLE))
        tag, *rest = description
        if tag in ("constant", "code"):
            return ty.type_of_constant(rest[0] if tag == "constant" else rest[0].value)
        if tag == "scalar":
            return ty.numeric(ty.numbers_of(rest[0]), rest[0], ())._replace(active=active)
        if tag == "array":
            dtype, rank, ones = rest
            shape = tuple(1 if k in ones else frozenset({ty.Wide((key, k))}) for k in range(rank))
            site = self.site(key, ty.ARRAY, shared=shared, active=active)
            return Type(
                ty.ARRAY, ty.numbers_of(dtype), dtype, shape, sites=frozenset({site}), active=active
            )
        if tag in ("tuple", "callable"):
            items = tuple(inner(part, k) for k, part in enumerate(rest[1]))
            cls = None if rest[0].value is tuple else rest[0].value
            return Type(ty.TUPLE if tag == "tuple" else ty.CODE, items=items, cls=cls)
        if tag == "sequence":
            element = ty.join_all(inner(part, k) for k, part in enumerate(rest[0]))
            return Type(ty.TUPLE, element=ty.without_sizes(element))
        if tag == "fields":  # a dict or a record that holds values of one type, under any names
            found = self.new(key, rest[0], keys=ty.TEXT)
            for site in found.sites:
                self.store(site, inner(rest[1], 0))
            return found
        if tag in ("any", "foreign"):
            found = self.unknown(key, shared=shared)
            return found if tag == "any" else Type(ty.FOREIGN, sites=found.sites, cls=rest[0].value)
        kind = {"list": ty.LIST, "record": ty.RECORD}.get(tag, ty.DICT)
        # An object is not copied for the call, unless it is itself being differentiated.
        shared |= kind == ty.RECORD and not active
        cls = rest[0].value if kind == ty.RECORD else None
        found = self.new(key, kind, cls, shared=shared, exact=tag in ("dict", "record"))
        (site,) = found.sites
        anything = self.unknown((key, "keys"), shared=shared)
        site.keys = ty.join(site.keys, {"dict": ty.TEXT, "mapping": anything}.get(tag, ty.NOTHING))
        for k, part in enumerate(rest[-1]):
            if tag in ("dict", "record"):
                held = inner(part[1], part[0])
                self.store(site, held, part[0])
                if held.varied and part[0] not in getattr(cls, "__dataclass_fields__", [part[0]]):
                    site.unlisted.add(part[0])
            else:
                self.store(site, inner(part, k))
        return found


LEAKED = "a differentiated value is stored in an object that outlives the call"


def named_sizes(t: Type, key: Hashable) -> Type:
    """Give each unknown size a symbol, so that later values can be known to share it."""
    if t.kinds & ty.ARRAY:
        if t.shape is None:
            return t._replace(shape=frozenset({key}))
        if isinstance(t.shape, tuple) and None in t.shape:
            shape = tuple(frozenset({(key, k)}) if n is None else n for k, n in enumerate(t.shape))
            return t._replace(shape=shape)
    elif t.size is None and t.known is None and t.is_integer:
        return t._replace(size=frozenset({key}))
    return t


def _marked(active: bool, t: Type) -> Type:
    t = t._replace(known=None) if active and t.kinds & (ty.NUMERIC | ty.TUPLE) else t
    return t._replace(active=active and bool(t.numbers & ~ty.WHOLE), taint=None)


def inactive(t: Type) -> Type:
    return t._replace(active=False, taint=None)
