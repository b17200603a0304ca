"""Decides which sums of derivatives may overwrite their first operand.

    dx = accumulate g, a                dx = g + a      # the caller still has g
    dx.2 = accumulate dx, b      ->     dx += b         # nothing else has dx

Adding to one element must always be in place, or a loop would copy the whole array on every trip.
So if something else has that array, it is copied first, outside as many loops as possible.

    for i in r:                         dx = writable g
      g = accumulate_at g, i, v  ->     for i in r:
                                          dx = accumulate_at dx, i, v
"""

from __future__ import annotations

from dataclasses import replace

from s2s.helpers.adjoints import as_gradient, scatter_add, writable, zeros
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, Value, Var, blocks, definitions, substitute, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Hint
from s2s.passes.analysis.graphs import reached
from s2s.passes.analysis.ownership import exclusive_operands
from s2s.rules.registry import primitive


def _is_scatter(op: Op) -> bool:
    return op.applies(syntax.accumulate_at, scatter_add)


def overwrites(op: Op) -> bool:
    """Whether the operation's result is its first operand, changed in place."""
    return _is_scatter(op) or (op.function is syntax.accumulate and op.payload is Hint.IN_PLACE)


def _copy_argument(block: Block, user: Op, k: int) -> None:
    value = user.args[k]
    assert isinstance(value, Var)
    user.args[k] = copy = replace(value, type=value.type._replace(sites=frozenset()))
    copying = Op(Opcode.APPLY, [value], [copy], span=user.span, prim=primitive(writable))
    block.ops.insert(block.ops.index(user), copying)


def _start_of_sum(value: Value, defs: dict[Value, Op]) -> Value:
    """Go back along a chain of sums to where it starts."""
    while isinstance(value, Var) and value in defs:
        op = defs[value]
        if op.is_loop:
            value = op.args[op.results.index(value) + 1]
        elif op.code is Opcode.IF:
            value = op.regions[0].yields[op.results.index(value)]
        elif _is_scatter(op) or op.function is syntax.accumulate:
            value = op.args[0]
        else:
            break
    return value


def _own_at_loop_entries(body: Block, shared: list[Op]) -> None:
    """Give each loop that scatters into a carried array a copy of its own to start from."""
    defs = definitions(body)
    entries: dict[Value, tuple[Block, Op, int]] = {
        param: (block, op, k)
        for block in blocks(body)
        for op in block.ops
        if op.is_loop
        for k, param in enumerate(op.regions[0].params)
    }
    outermost = []
    for op in shared:
        start, entry = _start_of_sum(op.args[0], defs), None
        while start in entries:
            _, loop, k = entry = entries[start]
            start = _start_of_sum(loop.args[k], defs)
        if entry:
            outermost.append(entry)
    for block, loop, k in dict.fromkeys(outermost):
        if isinstance(loop.args[k], Var):
            _copy_argument(block, loop, k)


def _own_scattered_arrays(body: Block) -> set[Op]:
    """Copy until every scatter owns its array. Returns the operations that own their operand."""
    exclusive = exclusive_operands(body)
    shared = [op for op in walk(body) if _is_scatter(op) and op not in exclusive]
    if not shared:
        return exclusive
    _own_at_loop_entries(body, shared)
    exclusive = exclusive_operands(body)
    for block in blocks(body):
        for op in [op for op in block.ops if _is_scatter(op) and op not in exclusive]:
            _copy_argument(block, op, 0)
    return exclusive_operands(body)


def _keeps_dtype(op: Op) -> bool:
    before, after = op.args[0].type.dtype, op.result.type.dtype
    return before is not None and after is not None and before == after


def _replace_by_operands(body: Block, ops: set[Op]) -> None:
    same: dict[Value, Value] = {}
    for op in walk(body):
        if op in ops:
            same[op.result] = same.get(op.args[0], op.args[0])
    substitute(body, same)
    for block in blocks(body):
        block.ops = [op for op in block.ops if op not in ops]


def _passed_on(body: Block) -> dict[Value, list[Value]]:
    """For each variable that a loop or a branch defines, the values that it may be."""
    sources: dict[Value, list[Value]] = {}
    for op in walk(body):
        if op.is_loop:
            for start, param, end, result in op.carries():
                sources[param] = sources[result] = [start, end]
        elif op.regions and op.code is not Opcode.PULLBACK:
            rows = zip(op.results, *(region.yields for region in op.regions))
            sources.update((result, values) for result, *values in rows)
    return sources


def summed_into(body: Block) -> set[Value]:
    """The arrays that a sum may overwrite, under each name that they have on the way to it."""
    sources = _passed_on(body)
    for op in walk(body):
        if op.code is Opcode.LET or op.prim and op.prim.view:
            sources.update(dict.fromkeys(op.results, op.args))
    return reached((op.args[0] for op in walk(body) if overwrites(op)), sources)


def _is_scattered_zeros(gradient: Op, body: Block) -> bool:
    """Whether a gradient was made as zeros like its argument, and then only scattered into."""
    sources = _passed_on(body)
    for op in walk(body):
        if op.function is syntax.accumulate_at:
            sources[op.result] = op.args[:1]
        elif op.function is zeros and op.args[0] is gradient.args[1]:
            sources[op.result] = []
    found = reached(gradient.args[:1], sources)
    return len(found) > 1 and found <= sources.keys() and gradient.args[1].type.numbers == ty.REAL


def choose_in_place(function: Function) -> None:
    needless_copies = set()
    models = {result for op in walk(function.body) if not op.derived for result in op.results}
    for op in _own_scattered_arrays(function.body):
        first = op.args[0]
        if _is_scatter(op) and isinstance(first, Var) and not first.keep and first not in models:
            first.name, first.keep = op.result.name, op.result.keep  # it is the same array
        elif op.function is syntax.accumulate:
            fits = first.type.is_scalar or _keeps_dtype(op) or op.result.type.is_real
            op.payload = Hint.IN_PLACE if fits else None
        elif op.function is as_gradient:
            alike = _keeps_dtype(op) and first.type.only(ty.ARRAY)
            if alike or _is_scattered_zeros(op, function.body):
                needless_copies.add(op)
    _replace_by_operands(function.body, needless_copies)
