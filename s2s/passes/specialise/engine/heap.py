"""What the specialiser knows about mutable objects. It grows until a round adds nothing."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from s2s.environment import descriptions as d
from s2s.helpers.collections_ import ITEMS
from s2s.helpers.shadows import is_count
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Function
from s2s.ir.types import Known, Site, Type
from s2s.passes.specialise.engine.effort import Effort

MAX_NESTING = 6  # of the tuples in a differentiated value whose parts are told apart
# Keys lie far apart, so that a block's operations, and the steps of each, are numbered from one.
KEYS_PER_OP = 1 << 32
_serial = itertools.count(step=KEYS_PER_OP << 24)


@dataclass
class Facts:
    """What earlier rounds found out about the program. Each new fact starts the work afresh."""

    inlined: set[int] = field(default_factory=set)  # calls whose result is written to
    kept: set[Any] = field(default_factory=set)  # functions that call themselves
    mutating: set[int] = field(default_factory=set)  # `+=` that an alias can observe
    growing: set[int] = field(default_factory=set)  # loops that resize their own list
    rolled: set[int] = field(default_factory=set)  # loops that may change their known items
    stateful: set[int] = field(default_factory=set)  # iterators that are used twice
    lazy: set[int] = field(default_factory=set)  # snapshots that would go stale
    outside_changed: bool = False  # unseen code may change containers that outlive the call
    leaked: bool = False  # a differentiated value is stored in something that outlives the call
    following: bool = False  # and its derivative is followed there
    global_state: bool = False  # a global leads there, so a callback may read it unseen
    read_back: set[Hashable] = field(
        default_factory=set
    )  # outside lists and dicts that are no logs
    thrown: bool = False  # one is carried by an exception
    leaked_to: set[str] = field(default_factory=set)  # outside variables that hold one
    rebound: set[str] = field(default_factory=set)  # attributes of classes and modules that it sets
    assigned: dict[str, dict[Known, None]] = field(default_factory=dict)  # or a known function
    memos: dict[Any, str] = field(default_factory=dict)  # columns that an earlier call may have set
    answers: dict[Hashable, Any] = field(default_factory=dict)  # of calls made while compiling
    unread: set[int] = field(default_factory=set)  # optional calls that proved too large
    effort: Effort = field(default_factory=Effort)
    keys: dict[Hashable, int] = field(default_factory=dict)
    nested: dict[Hashable, Function] = field(default_factory=dict)  # inner derivatives, compiled

    def key(self, *parts: Hashable) -> int:
        """A number that names the same place in the program in every round."""
        if parts not in self.keys:
            self.keys[parts] = next(_serial)
        return self.keys[parts]

    def leaks(self) -> dict[str, Any]:
        """What is known so far of derivatives that reach outside the call, by field."""
        flags = {name: getattr(self, name) for name in ("leaked", "following", "global_state")}
        return flags | {"read_back": set(self.read_back), "leaked_to": set(self.leaked_to)}

    def count(self) -> int:
        sets = self.inlined, self.kept, self.mutating, self.growing, self.stateful, self.lazy
        flags = (
            len(self.rolled)
            + self.outside_changed
            + self.leaked
            + self.following
            + self.global_state
            + self.thrown
            + len(self.read_back)
        )
        return flags + sum(
            map(len, (*sets, self.rebound, self.leaked_to, self.memos, *self.assigned.values()))
        )


@dataclass
class Instance:
    """A function that stays a call, specialised for the union of its callers' arguments."""

    params: list[Type]
    result: Type = ty.NOTHING
    function: Function | None = None  # as built in this round
    calls: int = 0  # so far in this round


class Heap:
    def __init__(self, facts: Facts, probing: bool, stale: int = 0) -> None:
        self.facts, self.probing, self.stale = facts, probing, stale
        self.sites: dict[Hashable, Site] = {}
        self.originals: dict[Site, Site] = {}  # of the sites of copies
        self.families: dict[Hashable, list[Site]] = {}
        self.loaded: set[Hashable] = set()  # the families that the program takes something out of
        self.relied_on: set[str] = set()  # what it adds to `World.relied_on`, once it has settled
        self.read_by_callbacks: set[str] = set()  # the attributes that solvers' functions read
        self.around: list[Type] = []  # the objects that hold the value being described
        self.rewritten = False  # the function itself changes a container of the program's
        self.carried: dict[int, list[Type]] = {}
        self.repeated: dict[int, set[Any]] = {}  # what each loop changes in tracked containers
        self.instances: dict[Hashable, Instance] = {}
        self.changed = False

    def site(self, key: Hashable, kind: int, **fields: Any) -> Site:
        if (key, kind) not in self.sites:
            site = self.sites[key, kind] = Site(kind, **fields)
            if site.family:
                self.changed |= any(other.written for other in self.kin(site))
                self.families.setdefault(site.family, []).append(site)
        return self.sites[key, kind]

    def kin(self, site: Site) -> list[Site]:
        """The sites that may be the same object as this one, reached by another way."""
        return self.families.get(site.family) or [site]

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

    def lasting(self, t: Type) -> Type:
        """The type without its sizes, and with finite depth, so that recursion can settle."""
        return self._bounded(ty.without_sizes(t), MAX_NESTING)

    def _bounded(self, t: Type, depth: int) -> Type:
        if not t.parts():
            return t
        if depth > 0 or not t.varied:
            inner = partial(self._bounded, depth=depth - 1)
            items = t.items and tuple(map(inner, t.items))
            element, options = t.element and inner(t.element), tuple(map(inner, t.options))
            return t._replace(items=items, element=element, options=options)
        parts = [t]
        for part in parts:
            parts += part.parts()
        refusal = min(filter(None, (part.refusal for part in parts)), default=None)
        anything = self.unknown("nested")._replace(active=True, refusal=refusal)
        (site,) = anything.sites
        anything = anything._replace(sites=anything.sites | t.reachable())
        self._hold(site, anything)
        return anything

    def store(self, site: Site, value: Type, name: Any = UNKNOWN, refusal: str = "") -> None:
        """Record that a container may hold a value, under a known key or attribute or under any."""
        for each in self.kin(site):
            held = value
            if value.varied and self._is_log(each):
                self.escape(value)
                self.facts.leaked = True
                self.set(each, "refusal", each.refusal or refusal)
                held = self.unknown("leak", shared=True)._replace(active=True, refusal=each.refusal)
            elif value.varied:
                self.activate(each)
            self._hold(each, held, name)
        self.write(self.kin(site) if site.family else ())

    def _is_log(self, site: Site) -> bool:
        """Whether a container outlives the call, and nothing is known to be read from it."""
        return site.shared and site.kind != ty.RECORD and site.family not in self.facts.read_back

    def _hold(self, site: Site, value: Type, name: Any = UNKNOWN) -> None:
        value = self.lasting(value)
        if site.escaped or site.shared:
            self.escape(value)
        if value.varied and not site.shared:
            self.activate(site)
        if name is UNKNOWN or site.kind == ty.LIST:
            self.set(site, "contents", ty.join(site.contents, value))
        else:
            joined = ty.join(site.fields.get(name, ty.NOTHING), value)
            self.changed |= joined != site.fields.get(name)
            site.fields[name] = joined

    def look_into(self, sites: Iterable[Site]) -> None:
        """Have the next round read the calls that gave these objects, and ran as they stand."""
        self.facts.inlined.update(site.origin for site in sites if site.origin is not None)

    def activate(self, site: Site) -> None:
        self.look_into([site])  # to learn what it is an alias of
        self.set(site, "active", True)
        if site.shared:
            self.facts.leaked = self.facts.following = True
        for each in self.kin(site) if site.kind == ty.ARRAY and site.family else ():
            self.set(each, "active", True)
            self.write([each])

    def may_have_changed(self, site: Site) -> bool:
        """Whether a container may hold something else than it did when it was described."""
        of_program = self.originals.get(site, site).shared  # and not lent by an outer function
        if self.facts.following:  # then unseen code is kept away from the program's objects
            return site.shared and self.stale > 1 and of_program
        return site.shared and bool(self.facts.outside_changed or self.stale and of_program)

    def load(self, t: Type, name: Any = UNKNOWN) -> Type:
        """What a container holds under a key or attribute, or under any."""
        found = ty.NOTHING
        for site in t.sites:
            if site.kind != ty.ARRAY:
                self.loaded.add(site.family)
                named = site.fields.values() if name is UNKNOWN else [site.fields.get(name)]
                found = ty.join_all([found, site.contents, *filter(None, named)])
                if self.may_have_changed(site):
                    found = ty.join(found, self.unknown("outside", shared=True))
        return found

    def keys(self, site: Site) -> Type:
        """Any key of a dict. Code that is not seen may have put in keys of its own."""
        unseen = site.escaped and site.contents.kinds & ty.FOREIGN
        if unseen or self.may_have_changed(site):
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
            if site.active or not any(held.varied for held in site.held()):
                continue
            unread = self._is_log(site) and (site.written or site.kind == ty.FOREIGN)
            if not site.shared:
                self.set(site, "active", not site.refusal)
            elif not unread and any(held.shadowed for held in site.held()):
                self.activate(site)
            else:
                self.facts.leaked = True
                self.set(site, "refusal", site.refusal or LEAKED)

    def rebuilt(self, t: Type, key: Hashable, leaf: Callable[[Type], Type], **fields: Any) -> Type:
        """The type of a deep copy, in which `leaf` has changed each part."""

        def copy_site(old: Site) -> Site:
            # The copy of a dict that is written to may lack some of the keys that it ever holds.
            exact = old.exact and not (old.written and old.kind == ty.DICT)
            # A loop may copy its own copies, so each is named after the first original.
            original = self.originals.get(old, old)
            outside = fields.get("shared") or key == "parameters"  # and not a copy of the object
            family = old.family or fields.get("shared") and original
            family = family if outside else original.family and (key, original.family)
            given = {"exact": exact, "family": family or None} | fields
            site = self.site((key, original), old.kind, **given)
            self.originals[site] = original
            site.initial = old.initial
            site.table = site.table or old.table and ty.Table(old.table.kinds, old.table.outside)
            self.set(site, "exact", site.exact and fields.get("exact", exact))
            self.set(
                site, "length", None if old.written or self.may_have_changed(old) else old.length
            )
            if old not in done:
                done.add(old)
                site.keys = ty.join(site.keys, old.keys._replace(active=False, sites=frozenset()))
                self._hold(site, copy(old.contents))
                for name, held in list(old.fields.items()):
                    self._hold(site, copy(held), name)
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

    def described(
        self, given: d.Described, key: Hashable, shared: bool, active: bool, name: str = ""
    ) -> Type:
        """The type of a value from outside. `active` says that its numbers are differentiated.

        `name` is the nearest variable, attribute or key above it.
        """

        def inner(part: d.Described, label: Hashable) -> Type:
            return self.described(part, (key, label), shared, active, name)

        match given:
            case Type():
                copy = self.rebuilt(given, key, partial(_marked, active), shared=shared)
                return self.complete(copy, key)
            case type():
                found = ty.type_of_constant(given())._replace(known=None)
                return found._replace(active=active and bool(found.numbers & ~ty.WHOLE))
            case d.Constant(value) | d.Code(Known(value=value)):
                return ty.type_of_constant(value)
            case d.Scalar(dtype):
                return ty.numeric(ty.numbers_of(dtype), dtype, ())._replace(active=active)
            case d.Array(dtype, rank, ones):
                shape = tuple(
                    1 if k in ones else frozenset({ty.NotOne((key, k))}) for k in range(rank)
                )
                family = (ty.ARRAY, name) if shared else None
                sites = frozenset(
                    {self.site(key, ty.ARRAY, shared=shared, active=active, family=family)}
                )
                return Type(
                    ty.ARRAY, ty.numbers_of(dtype), dtype, shape, sites=sites, active=active
                )
            case d.Tuple(cls, parts) | d.Bound(cls, parts):
                kind = ty.TUPLE if isinstance(given, d.Tuple) else ty.CODE
                items = tuple(
                    self.described(x, (key, k), shared, active and not is_count(cls.value, k), name)
                    for k, x in enumerate(parts)
                )
                return Type(kind, items=items, cls=None if cls.value is tuple else cls.value)
            case d.LongTuple(parts):
                element = ty.join_all(inner(part, k) for k, part in enumerate(parts))
                return Type(ty.TUPLE, element=ty.without_sizes(element))
            case d.Holder(levels):
                return self.around[-levels]
            case d.Uniform(kind, item):
                found = self.new(key, kind, keys=ty.TEXT)
                for site in found.sites:
                    self._hold(site, inner(item, 0))
                return found
            case d.Foreign(cls, numbers):
                found = self.unknown(key, shared=shared, table=ty.table_of(cls.value))
                return Type(ty.FOREIGN, numbers, sites=found.sites, cls=cls.value)
            case d.List() | d.Mapping() | d.Dict() | d.Record():
                return self._container(given, key, shared, active, name)
        return self.unknown(key, shared=shared)

    def _container(
        self,
        given: d.List | d.Mapping | d.Dict | d.Record,
        key: Hashable,
        shared: bool,
        active: bool,
        name: str,
    ) -> Type:
        cls = given.cls.value if isinstance(given, d.Record) else None
        kind = ty.LIST if isinstance(given, d.List) else ty.DICT if cls is None else ty.RECORD
        # An object is not copied for the call, unless it is itself being differentiated.
        shared |= kind == ty.RECORD and not active
        fields = given.fields if isinstance(given, d.Dict | d.Record) else None
        # Objects of one class may be one object, and so may dicts with the same keys.
        family = (kind, cls or tuple(dict(fields or ())) or name) if shared else None
        found = self.new(key, kind, cls, shared=shared, exact=fields is not None, family=family)
        (site,) = found.sites
        site.length = given.length if isinstance(given, d.List) else None
        anything = self.unknown((key, "keys"), shared=shared)
        if kind == ty.DICT:
            keys = [ty.type_of_constant(key) for key, _ in fields] if fields else [ty.TEXT]
            site.keys = ty.join_all([site.keys, *([anything] if fields is None else keys)])
        if isinstance(given, d.List | d.Mapping):
            for k, part in enumerate(given.items):
                self._hold(site, self.described(part, (key, k), shared, active, name))
            return found
        self.around += [found] * (kind == ty.RECORD)
        for label, part in given.fields:
            own = active and not is_count(cls, label)
            held = self.described(
                part, (key, label), shared, own, name if label == ITEMS else label
            )
            self._hold(site, held, label)
            site.initial |= {label}
            if held.varied and label not in getattr(cls, "__dataclass_fields__", [label]):
                site.unlisted |= {label}
        if kind == ty.RECORD:
            self.around.pop()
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
    return t._replace(active=active and bool(t.numbers & ~ty.WHOLE), refusal=None)


def inactive(t: Type) -> Type:
    return t._replace(active=False, refusal=None)
