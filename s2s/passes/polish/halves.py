"""Writes each marked call of one of the user's functions as a forward half and a reverse half.

    h, saved = layer_forward(W1, b1, X)
    ...
    dW1, db1 = layer_reverse(saved, dh)

The calls were inlined, so each was differentiated with all that is known at its place. These passes
only move the finished operations into functions, and calls with the same operations share one.
`bundle_saved_values` runs before `save`, and `write_halves` runs last of all.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.boundaries import KeptCall, Stretch, boundary_of, stretches
from s2s.ir.nodes import (
    UNBOUND,
    Block,
    Function,
    Op,
    Value,
    Var,
    blocks,
    constant,
    copy_block,
    defined,
    free_variables,
    identity,
    substitute,
    walk,
)
from s2s.ir.opcodes import Opcode
from s2s.passes.analysis.graphs import reached
from s2s.passes.analysis.unassigned import maybe_unassigned
from s2s.passes.memory.save import save_values
from s2s.passes.memory.writer import applied

QUIET_REVERSE = ""  # a heading that shows nothing, after which steps are labelled with their lines


class _Call(NamedTuple):
    forward: Stretch
    reverse: Stretch


def _all_stretches(block: Block) -> list[Stretch]:
    """Each comes after those that lie inside it."""
    return [stretch for inner in reversed(list(blocks(block))) for stretch in stretches(inner)]


def _calls(function: Function) -> list[_Call]:
    """The calls that have one stretch in each sweep, and can be cut out."""
    found: dict[KeptCall, list[Stretch]] = defaultdict(list)
    for stretch in sorted(_all_stretches(function.body), key=lambda s: s.boundary.reverse):
        found[stretch.boundary.call].append(stretch)
    unassigned = maybe_unassigned(function.body) if found else set()

    def is_whole(stretch: Stretch) -> bool:
        loose = unassigned.intersection([*_inputs(stretch), *stretch.last.args])
        exits = any(op.code in (Opcode.REQUIRE, Opcode.SECTION) for op in stretch.ops)
        return bool(stretch.ops) and not (loose or exits)

    pairs = (pair for pair in found.values() if [s.boundary.reverse for s in pair] == [False, True])
    return [_Call(*pair) for pair in pairs if all(map(is_whole, pair))]


def _inputs(stretch: Stretch) -> list[Var]:
    """What the stretch reads: first the arguments, in their order."""
    free = free_variables(Block(ops=stretch.ops))
    return list(dict.fromkeys([*(v for v in stretch.first.args if v in free), *free]))


def drop_marks(function: Function, kept: frozenset[Op] = frozenset()) -> None:
    for block in blocks(function.body):
        for op in block.ops:
            if (boundary := boundary_of(op)) and op not in kept:
                for k in boundary.unnamed:
                    if isinstance(value := op.args[k + 1], Var):
                        value.keep = False
        block.ops = [op for op in block.ops if op in kept or not boundary_of(op)]


def drop_idle_marks(function: Function) -> None:
    """Those of calls that will stay inlined."""
    kept = (op for call in _calls(function) for s in call for op in (s.first, s.last))
    drop_marks(function, frozenset(kept))


# Before `save`


def _save_within(call: _Call) -> None:
    """Give the call's own loops and branches their tapes, so that each call makes its own."""
    divider = Op(Opcode.SECTION, payload=QUIET_REVERSE)
    both = Block(ops=[*call.forward.ops, divider, *call.reverse.ops])
    inside = {var for block in blocks(both) for var in defined(block)}
    both.params = [var for var in free_variables(both) if var not in inside]
    save_values(Function("both", both))
    at = both.ops.index(divider)
    call.forward.block.ops[call.forward.inside] = both.ops[:at]
    call.reverse.block.ops[call.reverse.inside] = both.ops[at + 1 :]


def _bundle(call: _Call, arguments: set[int]) -> None:
    """Hand over in one tuple what the reverse half reads, and the arguments at these positions."""
    forward, reverse = call
    # A range or a slice is written out again.
    anew: dict[Any, Any] = {}
    spelled = copy_block(Block(ops=[op for op in forward.ops if op.applies(range, slice)]), anew)
    substitute(Block(ops=reverse.ops), anew)
    needed = set(free_variables(Block(ops=reverse.ops)))
    reverse.block.ops[reverse.inside] = [
        op for op in spelled.ops if op.result in needed
    ] + reverse.ops
    read = set(free_variables(Block(ops=reverse.ops)))
    given = [v for k, v in enumerate(forward.first.args) if k in arguments and isinstance(v, Var)]
    own = [*_inputs(forward), *defined(Block(ops=forward.ops))]
    values = list(dict.fromkeys([*given, *(value for value in own if value in read)]))
    if not values:
        return
    named = [v.name for v in forward.last.args if isinstance(v, Var) and v.keep]
    name = f"{named[0] if len(named) == 1 else forward.boundary.call.function.name}_saved"
    span = forward.last.span
    held = ty.tuple_of(value.type for value in values) if values[1:] else values[0].type
    saved = Var(name, held._replace(sites=held.sites | {ty.Site(ty.TUPLE)}), keep=True)
    packing = applied(syntax.make_tuple, values, [saved], span)
    if len(values) == 1:
        packing = Op(Opcode.LET, list(values), [saved], span=span, derived=True)
    forward.block.ops.insert(forward.inside.stop, packing)
    again = {value: value.again() for value in values}
    substitute(Block(ops=reverse.ops), again)
    unpacking = Op(Opcode.LET, [saved], list(again.values()), derived=True)
    reverse.block.ops.insert(reverse.inside.start, unpacking)


def bundle_saved_values(function: Function) -> None:
    calls = _calls(function)
    needed: dict[Function, set[int]] = defaultdict(set)  # so that the forward halves are alike
    for forward, reverse in calls:
        read = set(free_variables(Block(ops=reverse.ops)))
        positions = (k for k, value in enumerate(forward.first.args) if value in read)
        needed[forward.boundary.call.function].update(positions)
    for call in calls:
        _save_within(call)
        _bundle(call, needed[call.forward.boundary.call.function])


# After everything else


def _form(block: Block, numbers: dict[Value, int]) -> Iterator[Hashable]:
    """Equal for blocks that are written the same, but for the names."""

    def shown(value: Value) -> Hashable:
        t = value.type
        which = (
            numbers.setdefault(value, len(numbers)) if isinstance(value, Var) else identity(value)
        )
        return which, t.kinds & ty.ARRAY, t.rank, t.numbers == ty.REAL, t.dtype if t.rank else None

    yield tuple(map(shown, block.params))
    for op in block.ops:
        held = op.link.place if op.code in (Opcode.EXTERN, Opcode.HOLDER) else op.payload
        values = tuple(map(shown, [*op.args, *op.results]))
        yield op.code, ty.Known(op.function), op.keywords(), held, values
        yield tuple(tuple(_form(region, numbers)) for region in op.regions)
    yield tuple(map(shown, block.yields))


def _versions(value: Value, body: Block) -> set[Value]:
    """A derivative, and the partial sums that lead to it."""
    earlier: dict[Value, list[Value]] = {}
    for op in walk(body):
        if op.is_loop:
            for start, param, end, last in op.carries():
                earlier[param] = earlier[last] = [start, param, end]
        else:
            for k, result in enumerate(op.results):
                earlier[result] = [region.yields[k] for region in op.regions] or op.args[:1]
    name = getattr(value, "name", None)
    same = {
        v: [e for e in found if getattr(e, "name", None) == name] for v, found in earlier.items()
    }
    return reached([value], same)


def _own_names(call: _Call, stretch: Stretch, body: Block, copies: dict[Any, Any]) -> None:
    """Give the values in a half the names that they have in the user's function."""
    names: dict[Value, str | None] = {}
    for mark in (*(call.forward[1:]), *(stretch[1:] if stretch is call.reverse else ())):
        for value, name in zip(mark.args[1:], constant(mark.args[0]).names):
            names.setdefault(value, name)
    for old, new in copies.items():
        if isinstance(old, Var):
            source = old.original if old.original in names else old
            if source in names:
                for version in _versions(new, body) if stretch is call.reverse else [new]:
                    if isinstance(version, Var) and version.type.only(ty.NUMERIC):
                        version.name, version.keep = names[source] or "result", bool(names[source])
            elif old.name and old.name.endswith("_saved") and old in _handed_over(call):
                new.name, new.keep = "saved", False
            new.original = copies.get(old.original)


def _handed_over(call: _Call) -> list[Value]:
    packing, unpacking = call.forward.ops[-1], call.reverse.ops[0]
    return [*packing.results, *unpacking.args] if unpacking.code is Opcode.LET else []


def _half(call: _Call, stretch: Stretch, body: Block) -> Op:
    """A call of a new function that does what the stretch does."""
    own = stretch.ops
    ops = [op for op in own if not boundary_of(op)]
    inside = set(walk(Block(ops=[stretch.first, *own, stretch.last])))
    used = {arg for op in walk(body) if op not in inside and not boundary_of(op) for arg in op.args}
    used.update(value for block in blocks(body) for value in block.yields)
    made = [var for var in defined(Block(ops=ops)) if var in used]
    outputs = list(dict.fromkeys([*(v for v in stretch.last.args if v in made), *made]))
    inputs, reverse = _inputs(stretch), stretch is call.reverse
    inputs.sort(key=lambda value: value not in _handed_over(call) or not reverse)
    copies: dict[Any, Any] = {}
    new = copy_block(Block(inputs, ops, list(outputs)), copies)
    _own_names(call, stretch, new, copies)
    returned = new.yields
    if not outputs:
        new.yields = [UNBOUND]
    elif len(outputs) > 1:
        row = Var(type=ty.tuple_of(value.type for value in outputs))
        new.ops.append(applied(syntax.make_tuple, new.yields, [row]))
        new.yields = [row]
    for value, outer in zip(stretch.last.args[1:], constant(stretch.last.args[0]).outer):
        if isinstance(value, Var) and value in outputs:
            value.name = outer
    name = stretch.boundary.call.function.name
    doc = f"Return what {name} does, and what its reverse half needs."
    if reverse:
        new.ops.insert(0, Op(Opcode.SECTION, payload=QUIET_REVERSE))
        given = ", ".join(str(v.name) for v in returned if isinstance(v, Var) and v.keep)
        doc = f"Return {given or 'the derivatives'}, from that of the result of {name}."
    half = Function(f"{name}_{'reverse' if reverse else 'forward'}", new, doc=doc)
    return Op(Opcode.INVOKE, list(inputs), outputs or [Var()], span=stretch.last.span, payload=half)


def write_halves(function: Function) -> None:
    known: dict[Hashable, Function] = {}
    variants: Counter[str] = Counter()
    for call in _calls(function):
        invocations = [_half(call, stretch, function.body) for stretch in call]
        for stretch, op in zip(call, invocations):
            form = op.callee.name, tuple(_form(op.callee.body, {}))
            if form not in known:
                variants[form[0]] += 1
                op.callee.name += f"_{variants[form[0]]}" if variants[form[0]] > 1 else ""
            op.payload = known.setdefault(form, op.callee)
            stretch.block.ops[stretch.inside] = [replace(op, derived=stretch is call.reverse)]
        for stretch in call:
            others = (op for op in walk(function.body) if op not in stretch[1:])
            drop_marks(function, frozenset(others))
    drop_marks(function)
