"""Lets a loop work on variables in place of the attributes of an object that outlives it.

    for steps                               own = new_record
      a = getattr tank, 'level'             setattr own, 'level', (getattr tank, 'level')
      setattr tank, 'level', (sin a)   ->   for steps
                                              a = getattr own, 'level'
                                              setattr own, 'level', (sin a)
                                            setattr tank, 'level', (getattr own, 'level')

Scalar replacement then removes `own`. Attributes that the loop does not change are read once,
before it. For a kernel, an array that the loop writes to is copied before it, and copied back.
"""

from __future__ import annotations

import operator
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace
from typing import Any

from s2s.errors import located
from s2s.helpers import shadows
from s2s.helpers.collections_ import ITEMS, items_of, set_maxlen
from s2s.helpers.object_checks import check_different, check_no_overlap
from s2s.ir import nodes, syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Const, Function, Op, Value, Var, constant, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import OPAQUE, STRUCTURAL
from s2s.ir.recursion import deep
from s2s.rules.registry import primitive

Place = tuple[Value, str]  # an object and the name of an attribute
_NONE = ty.type_of_constant(None)


def _place(op: Op) -> Place | None:
    accesses = op.applies(getattr, items_of, object.__setattr__)
    plain = accesses and op.prim and op.prim.derivative == STRUCTURAL and not op.derived
    name = constant(op.args[1]) if plain else None
    return (op.args[0], name) if type(name) is str and op.args[0].type.only(ty.RECORD) else None


def _is_draw(op: Op) -> bool:
    source = op.args[0].type.cls if op.applies(syntax.call_method) else None
    source = source or type(getattr(op.function, "__self__", None))
    plain = all(arg.type.only(ty.NUMERIC | ty.TUPLE | ty.STRING) for arg in op.args[1:])
    return "random" in str(getattr(source, "__module__", "")) and plain


def _hides_accesses(op: Op) -> bool:
    """Whether an operation could read or change an attribute in some other way."""
    if op.code in (Opcode.INVOKE, Opcode.TRY, Opcode.WITH, Opcode.PULLBACK):
        return True
    if op.code is Opcode.FOR:
        return bool(op.args[0].type.kinds & (ty.FOREIGN | ty.RECORD))
    if op.prim is None or _place(op) or _is_draw(op):
        return False
    given = (site for arg in op.args for site in arg.type.sites)
    looks = op.prim.derivative != STRUCTURAL or op.applies(getattr, object.__setattr__, vars)
    viewed = op.args and op.args[0].type.kinds & ty.DICT
    objects = (looks or viewed) and any(site.kind == ty.RECORD and site.family for site in given)
    return op.prim.unseen or bool(objects) and not op.applies(isinstance, type, operator.is_)


def _families(owner: Value) -> set[Hashable]:
    return {site.family or site for site in owner.type.sites}


class _Promotion:
    """The changes to one loop. `stored` has the places that are surely set before it."""

    def __init__(self, loop: Op, stored: set[tuple[Hashable, str]], defs: dict[Value, Op]) -> None:
        self.loop, self.body, self.stored, self.defs = loop, loop.regions[0], stored, defs
        self.before: list[Op] = []
        self.after: list[Op] = []
        self.inner = {var for block in nodes.blocks(self.body) for var in nodes.defined(block)}

    def apply(self, ops: list[Op], function: Any, args: list[Any], t: ty.Type = _NONE) -> Var:
        values = [arg if isinstance(arg, Var | Const) else Const(arg) for arg in args]
        prim, span = primitive(function), self.loop.span
        ops.append(Op(Opcode.APPLY, values, [Var(type=ty.without_sizes(t))], span=span, prim=prim))
        return ops[-1].result

    def is_there(self, owner: Value, name: str) -> bool:
        sites = owner.type.sites
        described = all(name in site.initial or (site, name) in self.stored for site in sites)
        return described or (path_to(owner, self.defs), name) in self.stored

    def accesses(self) -> Iterator[tuple[Op, Place]]:
        return ((op, place) for op in walk(self.body) if (place := _place(op)))

    def hoist_reads(self) -> None:
        writes = [place for op, place in self.accesses() if op.function is object.__setattr__]
        same: dict[Value, Value] = {}
        first: dict[Hashable, Value] = {}
        moved = set()
        for op in walk(self.body):
            op.args = [same.get(arg, arg) for arg in op.args]
            place = _place(op) if op.function is not object.__setattr__ else None
            if op.code is Opcode.EXTERN and not op.link.volatile and op.result.type.only(ty.RECORD):
                key: Hashable = op.link.place
            elif place and place[0] not in self.inner and _outlives(place[0]):
                owner, name = key = place
                changed = any(n == name and _families(o) & _families(owner) for o, n in writes)
                if changed or not self.is_there(*place):
                    continue
            else:
                continue
            if first.setdefault(key, op.result) is op.result:
                self.before.append(op)
                self.inner.discard(op.result)
            same[op.result] = first[key]
            moved.add(op)
        for block in list(nodes.blocks(self.body)):
            block.ops = [op for op in block.ops if op not in moved]
        nodes.substitute(self.body, same)

    def promote_attributes(self) -> None:
        by_name: dict[str, dict[Value, list[Op]]] = defaultdict(lambda: defaultdict(list))
        for op, (owner, name) in self.accesses():
            if _outlives(owner):
                by_name[name][owner].append(op)
        for name, owners in by_name.items():
            ready = all(owner not in self.inner and self.is_there(owner, name) for owner in owners)
            pairs = [(a, b) for a, b in combinations(owners, 2) if _families(a) & _families(b)]
            if ready and all(self.are_siblings(*pair) for pair in pairs):
                for pair in pairs:
                    self.check_apart(check_different, list(pair), f"the owners of `{name}`")
                for owner, ops in owners.items():
                    self.promote(owner, name, ops)

    def are_siblings(self, first: Value, second: Value) -> bool:
        """Two attributes of one object, such as two tanks of a plant, are taken to be different."""
        a, b = (path_to(owner, self.defs) for owner in (first, second))
        return isinstance(a, tuple) and isinstance(b, tuple) and a[0] == b[0] and a != b

    def check_apart(self, check: Any, values: list[Value], what: str) -> None:
        why = located(self.loop.span, f"this loop changes {what}, which are one", "Use one name.")
        self.apply(self.before, check, [why, *values])

    def promote(self, owner: Value, name: str, ops: list[Op]) -> None:
        if not any(op.function is object.__setattr__ for op in ops):
            return
        held = ty.join_all(
            part for x in owner.type.sites for part in (x.contents, x.fields.get(name, ty.NOTHING))
        )
        site = ty.Site(ty.RECORD, fields={name: held}, written=True, active=held.varied)
        t = ty.Type(ty.RECORD, sites=frozenset({site}), cls=SimpleNamespace)
        own = self.apply(self.before, shadows.new_record, [SimpleNamespace], t)
        own.name = getattr(owner, "name", None)

        def copy(into: list[Op], source: Value, target: Value) -> None:
            value = self.apply(into, getattr, [source, name], held)
            self.apply(into, object.__setattr__, [target, name, value])

        copy(self.before, owner, own)
        for op in ops:
            op.args[0] = own
        self.on_every_exit(lambda into: copy(into, own, owner))

    def on_every_exit(self, write: Any) -> None:
        write(self.after)
        for block in list(nodes.blocks(self.body)):
            for raising in [op for op in block.ops if op.applies(syntax.throw)]:
                ops: list[Op] = []
                write(ops)
                at = block.ops.index(raising)
                block.ops[at:at] = ops

    def copy_arrays(self) -> None:
        """The copy keeps the type of the original, until the derivative is typed again."""
        ops = list(walk(self.body))
        given = nodes.free_variables(self.body)
        arrays = [var for var in given if var.type.kinds & ty.ARRAY]
        written = {x for op in ops if op.prim and op.prim.writes for x in op.args[0].type.sites}
        outside = {site for site in written if site.kind == ty.ARRAY and site.shared}
        moves = (op for op in ops if op.prim and op.prim.derivative == STRUCTURAL)
        passed = [*self.loop.args, *self.loop.results]
        passed += [
            v for op in moves for v in (*op.args[1:], *op.results) if not op.applies(syntax.narrow)
        ]
        passed += [op.result for op in ops if op.code is Opcode.EXTERN]
        if any(x.kind == ty.ARRAY and x.shared for v in passed for x in v.type.reachable()):
            return
        chosen = [var for var in arrays if var.type.sites & outside]
        twice = any(a.type.sites & b.type.sites for a, b in combinations(chosen, 2))
        opaque = any(
            op.prim
            and op.prim.derivative == OPAQUE
            and op.prim.writes
            and not op.args[0].type.only(ty.ARRAY)
            for op in ops
        )
        if twice or opaque or not all(var.type.only(ty.ARRAY) and var.type.rank for var in chosen):
            return
        for array in chosen:
            others = [var for var in arrays if var is not array and var.type.only(ty.ARRAY)]
            self.check_apart(check_no_overlap, [array, *others], "two arrays")
            own = self.apply(self.before, shadows.laid_out_copy, [array], array.type)
            own.name, own.type = array.name, array.type._replace(active=array.type.varied)
            nodes.substitute(self.body, {array: own})
            self.on_every_exit(
                lambda into, a=array, o=own: self.apply(into, syntax.write, [a, ..., o])
            )


def _outlives(owner: Value) -> bool:
    return any(site.family or site.escaped for site in owner.type.sites)


def path_to(value: Value, defs: dict[Value, Op]) -> Hashable:
    """Equal for values that are surely one object, if the attributes on the way never change."""
    op = defs.get(value)
    if op and op.code is Opcode.EXTERN and not op.link.volatile:
        return "global", op.link.place
    if op and op.function is getattr and (place := _place(op)):
        return path_to(place[0], defs), place[1]
    return value


def _passes_through(path: Hashable, names: set[str]) -> bool:
    return isinstance(path, tuple) and (path[1] in names or _passes_through(path[0], names))


@deep
def _promote_in(block: Block, stored: set[Any], defs: dict[Value, Op], for_kernels: bool) -> None:
    ops: list[Op] = []
    for op in block.ops:
        places = (_place(x) for x in nodes.walk_op(op) if x.function is object.__setattr__)
        if rebound := {place[1] for place in places if place}:
            stored -= {pair for pair in stored if _passes_through(pair[0], rebound)}
        if op.is_loop and not any(map(_hides_accesses, nodes.walk_op(op))):
            change = _Promotion(op, stored, defs)
            change.hoist_reads()
            change.promote_attributes()
            if for_kernels:
                change.copy_arrays()
            ops += [*change.before, op, *change.after]
            continue
        for region in op.regions if op.is_loop or op.code is Opcode.IF else ():
            _promote_in(region, set(stored), defs, for_kernels)
        if op.function is object.__setattr__ and (place := _place(op)):
            stored.add((path_to(place[0], defs), place[1]))
            if (made := defs.get(place[0])) in block.ops and made.function is shadows.new_record:
                stored.update((site, place[1]) for site in place[0].type.sites)
        ops.append(op)
    block.ops = ops


def promote_attributes(function: Function, for_kernels: bool) -> None:
    ops = list(walk(function.body))
    changed = (op.args[0].type.sites for op in ops if op.prim and op.prim.writes)
    nested = any(op.derived for op in ops)
    if (
        any(x.family for sites in changed for x in sites)
        and not nested
        and not any(op.applies(delattr) for op in ops)
    ):
        _promote_in(function.body, set(), nodes.definitions(function.body), for_kernels)


def unwrap_queues(function: Function) -> bool:
    """A deque that is used only through its methods becomes the list that they work on."""
    ops, found = list(walk(function.body)), False
    for made in ops:
        if made.function is not shadows.new_record or constant(made.args[0]) is not deque:
            continue
        queue = made.result
        users = [op for op in ops if queue in op.args]
        limits = [op for op in users if op.function is set_maxlen]
        reads = [op for op in users if op.applies(items_of, getattr)]
        home = next(block for block in nodes.blocks(function.body) if made in block.ops)
        uses = sum(var is queue for var in nodes.uses(function.body))
        if uses != len(reads) + 1 or len(limits) != 1 or limits[0] not in home.ops:
            continue
        (site,) = queue.type.sites
        made.prim, made.args = primitive(syntax.make_list), []
        made.results = [replace(queue, type=site.fields[ITEMS])]
        given = {items_of: made.result, getattr: limits[0].args[1]}
        nodes.substitute(function.body, {op.result: given[op.function] for op in reads})
        for block in nodes.blocks(function.body):
            block.ops = [op for op in block.ops if op not in users]
        found = True
    return found
