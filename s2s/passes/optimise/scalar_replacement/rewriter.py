"""One attempt at writing a function again without its objects."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, UNKNOWN, Block, Const, Op, Value, Var, constant, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import COMPARISONS, DYNAMIC, OPAQUE, STRUCTURAL
from s2s.ir.recursion import deep
from s2s.passes.optimise.scalar_replacement import accesses
from s2s.passes.optimise.scalar_replacement.accesses import MAKERS, Contents, Unknown
from s2s.passes.optimise.scalar_replacement.joins import BranchJoin, LoopJoin, Path, field_variable
from s2s.passes.optimise.scalar_replacement.objects import Facts, Held, Objects, StartAgain, Virtual

MAX_TRIPS, MAX_UNROLLED_OPERATIONS = 8, 1200
# What goes into an index. These are computed at compile time, when their operands are known.
_INDEXING = (
    *(operator.add, operator.sub, operator.mul, operator.neg, operator.floordiv, operator.mod),
    *(*COMPARISONS, operator.not_, operator.is_, operator.is_not, range, slice),
)


def _only_reads(op: Op) -> bool:
    prim = op.prim
    if prim is None or op.applies(id, operator.is_, operator.is_not):
        return False
    return prim.pure and not prim.view and prim.derivative not in (OPAQUE, STRUCTURAL, DYNAMIC)


def _picks_from_fixed_list(op: Op) -> bool:
    if op.function is not operator.getitem or op.result.type.is_scalar:
        return False
    held = op.args[0].type
    return held.only(accesses.SEQUENCE) and not any(site.written for site in held.sites)


def _finishes(block: Block) -> bool:
    raises = any(not var.type.kinds for op in block.ops for var in op.results)
    return not raises and UNBOUND not in block.yields


class Rewriter:
    def __init__(
        self, facts: Facts, params: Sequence[Var], may_unroll: bool, lengths: dict[Op, int]
    ) -> None:
        self.facts, self.objects, self.may_unroll = facts, Objects(facts), may_unroll
        self.lengths = lengths
        self.env: dict[Value, Held] = {param: param for param in params}
        self.known: dict[Held, Any] = {}  # ranges, slices, and the lengths of outside lists
        self.counted_by: dict[Held, set[Op]] = {}  # the loops whose unrolling would fix a value
        self.trips: tuple[int, ...] = ()  # which trip this is, of each unrolled loop around it
        self.copies = 1  # how many times those loops write this code out
        self.loop_began: list[int] = []

    def get(self, value: Value) -> Held:
        return self.objects.resolved(self.env.get(value, value))

    def static(self, held: Held) -> Any:
        return UNKNOWN if isinstance(held, Virtual) else self.known.get(held, constant(held))

    def fresh(self, var: Var) -> Var:
        """A symbolic size stands for one trip's value, so the trips of a loop must not share it."""
        return replace(var, type=ty.without_sizes(var.type)) if self.trips else replace(var)

    def key(self, op: Op) -> Hashable:
        return op, self.trips

    @deep
    def run(self, block: Block) -> list[Held]:
        """Rewrite the operations into the current block, and return what it yields."""
        for op in block.ops:
            args = list(map(self.get, op.args))
            step = self.loop if op.is_loop else self.branch if op.regions else self.simple
            self.env.update(zip(op.results, step(op, args)))
        return list(map(self.get, block.yields))

    # Operations without regions

    def simple(self, op: Op, args: list[Held]) -> Sequence[Held]:
        objects = self.objects
        if op.code is Opcode.REQUIRE:  # it leaves the loop with the values from the top of the trip
            for owner in objects.fields:
                if owner.born < self.loop_began[-1] < owner.written:
                    objects.keep(owner)
        followed = op.prim and len(op.results) == 1 and op not in self.facts.kept
        if followed and not op.derived and (found := self.replaced(op, args)):
            return [found]
        if op in self.lengths and op not in self.facts.kept and (copy := self.opened(op, args)):
            return [copy]
        give = objects.copied if _only_reads(op) else objects.real
        new = replace(op, args=list(map(give, args)), results=list(map(self.fresh, op.results)))
        objects.block.ops.append(new)
        if op in self.lengths and op.function is len:
            self.known[new.result] = self.lengths[op]
        if _picks_from_fixed_list(op) and not isinstance(args[0], Virtual):
            # A kernel can be given the items of such a list, if it is known which ones.
            self.unroll(self.counted_by.get(args[1], set()), frozenset({op}))
        if op.applies(*_INDEXING) or op.code is Opcode.LET:
            return [self.folded(op, new)]
        return new.results

    def opened(self, op: Op, args: list[Held]) -> Virtual | None:
        """A copy or a slice of a list from outside, such as `layers[:-1]`, item by item."""
        cut = self.static(args[1]) if args[1:] else slice(None)
        if op.function is len or type(cut) is not slice or isinstance(args[0], Virtual):
            return None
        try:
            picked = range(self.lengths[op])[cut]
        except (TypeError, ValueError):
            return None  # the real operation raises the same
        held = ty.without_sizes(ty.join_all(site.contents for site in op.args[0].type.sites))
        items: list[Held] = [
            self.objects.apply(operator.getitem, [args[0], Const(k)], Var(type=held), op.span)
            for k in picked
        ]
        return self.create(op, Contents(op.result.type.kinds, dict(enumerate(items))), args)

    def folded(self, old: Op, op: Op) -> Value:
        if loops := set[Op]().union(*(self.counted_by.get(arg, ()) for arg in op.args)):
            self.counted_by[op.result] = loops
        operands = list(map(self.static, op.args))
        by_identity = op.applies(operator.is_, operator.is_not)
        allowed = (type, type(None)) if by_identity else (int, bool, str, type(None))
        if not op.prim or not all(isinstance(x, allowed) for x in operands):
            return op.result
        with suppress(ArithmeticError, TypeError, ValueError):
            found = op.function(*operands)
            if type(found) in (range, slice):
                self.known[op.result] = found
            elif type(found) in (int, bool) and any(constant(x) is UNKNOWN for x in old.args):
                return Const(found)
        return op.result

    def replaced(self, op: Op, args: list[Held]) -> Held | None:
        found: Held | Contents | Unknown | None = None
        if op.applies(*MAKERS):
            found = accesses.created(op, args, self.static)
        elif any(isinstance(arg, Virtual) for arg in args):
            found = accesses.perform(self.objects, op, args, self.static)
        if isinstance(found, Unknown):
            self.unroll_for(found.owner, self.counted_by.get(found.key, set()))
            return None
        if isinstance(found, Contents):
            return self.create(op, found, args)
        if op.applies(operator.setitem, object.__setattr__) and found:
            self.name_after_field(*args)
        if found is None or isinstance(found, Virtual):
            return found
        return self.as_loaded(found, op)

    def name_after_field(self, owner: Held, key: Held, value: Held) -> None:
        if isinstance(owner, Virtual) and isinstance(value, Var) and not value.keep:
            value.name = field_variable(owner.var, self.static(key)).name
            value.keep = bool(self.loop_began)

    def create(self, op: Op, contents: Contents, args: list[Held]) -> Virtual:
        objects, result = self.objects, self.fresh(op.result)
        kind, fields = contents
        new = objects.new(kind, result, frozenset({op}), self.key(op), fields)
        changes = kind == ty.RECORD or any(site.written for site in result.type.sites)
        values = [
            arg.made if isinstance(arg, Virtual) else arg for arg in args if op.applies(*MAKERS)
        ]
        if op.applies(*MAKERS) and not changes and all(values):
            objects.block.ops.append(replace(op, args=values, results=[result]))  # type: ignore[arg-type]
            new.made, new.immutable = result, True
        return new

    def as_loaded(self, value: Value, op: Op) -> Value:
        """What reads the value was typed for anything that the container may hold. It must find
        the derivative where that type says."""
        wide, own = op.result.type, value.type
        if isinstance(value, Var) and value.name is None:
            value.name = op.result.name
        if value is UNBOUND or (wide.varied, wide.shadowed) == (own.varied, own.shadowed):
            return value
        result = self.fresh(op.result)
        return self.objects.apply(syntax.narrow, [value, Const(ty.EVERY_KIND)], result, op.span)

    # Branches

    def branch(self, op: Op, args: list[Held]) -> Sequence[Held]:
        objects, condition = self.objects, args[0] if op.code is Opcode.IF else None
        if isinstance(condition, Virtual) and condition.kind != ty.RECORD:
            args = [Const(bool(objects.read(condition)))]
        decided = self.static(args[0]) if condition else UNKNOWN
        if type(decided) in (bool, int) and _finishes(taken := op.regions[not decided]):
            return self.as_results(self.run(taken), op)
        new = replace(op, args=list(map(objects.real, args)), results=[], regions=[])
        paths, ends, tried_since = [], [], objects.tried_since
        if op.code is Opcode.TRY:
            objects.tried_since = objects.now()
        for old in op.regions:
            paths.append(Path(Block(list(map(self.fresh, old.params))), dict(objects.fields)))
            self.env.update(zip(old.params, paths[-1].block.params))
            with objects.inside(*paths[-1]):
                ends.append(self.run(old))
            objects.tried_since = tried_since
        new.regions = [path.block for path in paths]
        join = BranchJoin(objects, new, paths, self.key(op))
        join.join_fields()
        results = [
            join.join(list(values), self.fresh(result), typed=True)
            for result, values in zip(op.results, zip(*ends))
        ]
        objects.block.ops.append(new)
        return results

    def as_results(self, values: Sequence[Held], op: Op) -> list[Held]:
        """The values that take the place of the results of a branch or a loop that is gone."""
        return [
            value if isinstance(value, Virtual) else self.as_loaded(value, replace(op, results=[r]))
            for value, r in zip(values, op.results)
        ]

    # Loops

    def items(self, op: Op, source: Held) -> list[Any] | None:
        """What the loop goes through, if it can be unrolled."""
        is_dict = isinstance(source, Virtual) and source.kind == ty.DICT
        found: Any = self.objects.fields[source] if is_dict else self.static(source)  # type: ignore[index]
        (body,) = op.regions
        straight = constant(body.yields[0]) is False and _finishes(body)
        if not (self.may_unroll and straight and type(found) in (range, dict)):
            return None
        items = list(found)[: MAX_TRIPS + 1] if is_dict else list(found[: MAX_TRIPS + 1])
        if len(items) > MAX_TRIPS or any(inner.code is Opcode.REQUIRE for inner in body.ops):
            return None
        size = len(items) * self.copies * sum(1 for _ in walk(body))
        return items if size <= MAX_UNROLLED_OPERATIONS else None

    def unroll_for(self, owner: Virtual, loops: set[Op]) -> None:
        """A kernel can hold a list of numbers, so an outer loop is not worth repeating for one."""
        numbers = all(site.contents.is_scalar for site in owner.var.type.sites)
        if owner.kind == ty.LIST and numbers and len(self.loop_began) < 2:
            loops = {loop for loop in loops if not any(op.is_loop for op in walk(loop.regions[0]))}
        self.unroll(loops, owner.origins)

    def unroll(self, loops: set[Op], origins: frozenset[Op]) -> None:
        """Start again with the loops unrolled, unless that has been tried."""
        for loop in loops:
            sakes = self.facts.unrolled.setdefault(loop, set())
            if not origins <= sakes | self.facts.kept:
                sakes |= origins
                self.facts.carried.clear()
                raise StartAgain

    def unrolled(self, op: Op, source: Held, items: list[Any], starts: list[Held]) -> list[Held]:
        (body,), outer = op.regions, (self.trips, self.copies)
        self.objects.gained, self.copies = True, self.copies * len(items)
        for trip, item in enumerate(items):
            self.trips = (*outer[0], trip)
            carried = self.as_results(starts, replace(op, results=body.params[1:]))
            self.env.update(zip(body.params, [Const(item), *carried]))
            starts = self.run(body)[1:]
            if isinstance(source, Virtual) and list(self.objects.fields[source]) != items:
                self.facts.kept |= source.origins  # Python raises if the keys change
                raise StartAgain
        self.trips, self.copies = outer
        return self.as_results(starts, op)

    def loop(self, op: Op, args: list[Held]) -> Sequence[Held]:
        objects, (old,), (source, *starts) = self.objects, op.regions, args
        items = self.items(op, source)
        if items is not None and isinstance(source, Virtual):
            self.unroll_for(source, {op})
        if items is not None and self.facts.unrolled.get(op, set()) - self.facts.kept:
            return self.unrolled(op, source, items, starts)
        body = Block([self.fresh(old.params[0])], yields=[UNBOUND])
        new = replace(op, args=[objects.real(source)], results=[], regions=[body])
        join = LoopJoin(objects, new, self.key(op))
        tops = [
            join.enter(k, start, self.fresh(param), typed=True)
            for k, (start, param) in enumerate(zip(starts, old.params[1:]))
        ]
        join.enter_fields()
        self.env.update(zip(old.params, [body.params[0], *tops]))
        self.counted_by.update((param, {op}) for param in body.params if items is not None)
        self.loop_began.append(join.began)
        with objects.inside(*join.inner):
            stop, *ends = self.run(old)
            body.yields[0] = objects.real(stop)
        for owner, before in join.outer.fields.items() if items is not None else ():
            if owner.kind != ty.RECORD and len(join.inner.fields.get(owner, before)) != len(before):
                self.unroll_for(owner, {op})
        self.loop_began.pop()
        results = [
            join.leave(k, top, end, self.fresh(result))
            for k, (top, end, result) in enumerate(zip(tops, ends, op.results))
        ]
        join.leave_fields()
        objects.block.ops.append(new)
        return results
