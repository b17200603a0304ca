"""Chooses the stretches of a function to compile, and gives each a NumPy version to fall back on.

Effects that come before the first loop or after the last simply stay outside. Those in between
go through a journal, so that they happen once even if the NumPy version has to start again.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import NamedTuple

from s2s.backends.numba import recording, restart
from s2s.backends.numba.drawing import make_draws_repeatable
from s2s.backends.numba.driver import apply, call_kernels, notes
from s2s.backends.numba.exposed_arrays import copy_exposed_arrays
from s2s.backends.numba.guessing import Guesser
from s2s.backends.numba.logging_levels import skip_disabled_logging
from s2s.backends.numba.motion import computes_arrays, start_tapes_ahead_of_branches
from s2s.backends.numba.obstacles import because_of, obstacles_of, of_calls
from s2s.backends.numba.partition import Partition, Run
from s2s.backends.numba.side_effects import SideEffects, is_strict
from s2s.backends.numba.straighten import give_up_on_errors, may_catch
from s2s.backends.numba.varying import restore_dtypes
from s2s.errors import Obstacle
from s2s.helpers import journal
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import (
    Block,
    Function,
    Op,
    Value,
    Var,
    copy_block,
    definitions,
    free_variables,
    walk,
    walk_op,
)
from s2s.ir.opcodes import Opcode
from s2s.passes.analysis.unassigned import maybe_unassigned
from s2s.passes.optimise.dead_code import remove_dead_code


class Job(NamedTuple):
    """What the stretches of one derivative share."""

    name: str
    guesser: Guesser
    plain: list[Block]  # gathers the compiled stretches that need no journal and make no draws
    eager: bool = False  # even a few operations get a kernel
    compact: bool = False  # its kernels do without threads, a workspace and fixed sizes


class Stretch(NamedTuple):
    start: int
    end: int


def _stretches(body: Block) -> list[Stretch]:
    """The ways to leave effects outside, from the one that leaves the fewest."""
    effects, count = SideEffects(body), len(body.ops)
    # A progress bar is known to be harmless only to a stretch that makes it.
    places = [effects.position[op] for op in effects.effects if op not in effects.bars]
    loops = [k for k, op in enumerate(body.ops) if any(inner.is_loop for inner in walk_op(op))]
    arrays = [k for k, op in enumerate(body.ops) if computes_arrays(op) and k not in places]
    heavy = [] if is_strict(body) else loops or arrays
    starts = [max((p + 1 for p in places if p < k), default=0) for k in (*heavy, count)]
    unknown = (effects.position[op] for op in effects.effects if effects.is_unknown(op))
    end = min((p for p in unknown if heavy and p > heavy[-1]), default=count)

    def ending(start: int) -> int:
        """What follows a stretch would not see its writes, which go to copies."""
        writes = restart.written_inputs(Block(ops=body.ops[start:end]))
        return count if start > end or writes else end

    # A kernel cannot be given a value that only one branch of an earlier `if` has saved.
    unset = maybe_unassigned(body)
    found = [Stretch(start, ending(start)) for start in dict.fromkeys(starts)]
    return [s for s in found if unset.isdisjoint(free_variables(_code(body, s)))]


def _outputs(body: Block, stretch: Stretch) -> list[Var]:
    own = {var for op in body.ops[stretch.start : stretch.end] for var in op.results}
    rest = Block(ops=body.ops[stretch.end :], yields=body.yields)
    return [var for var in free_variables(rest) if var in own]


def _code(body: Block, stretch: Stretch) -> Block:
    """The operations of a stretch. Unless they end the function, they yield a tuple."""
    code = Block(ops=body.ops[stretch.start : stretch.end], yields=body.yields)
    if stretch.end < len(body.ops):
        outputs = _outputs(body, stretch)
        row = Var(type=ty.tuple_of(var.type for var in outputs))
        code.yields = [apply(code.ops, syntax.make_tuple, *outputs, result=row)]
    return code


def _promise(code: Block) -> int:
    """How many operations in loops could be compiled, for all that the effects say."""
    copy_exposed_arrays(code := copy_block(code, {}))
    effects = SideEffects(code)
    looped = {inner for op in walk(code) if op.is_loop for inner in walk_op(op)}
    once = effects.once_only()[0] if effects.effects else set()
    return len(looped - once) - len(looped & once)


def _runs(partition: Partition) -> list[Run]:
    return [step for steps in partition.plan.values() for step in steps if isinstance(step, Run)]


def compiled(code: Block, job: Job, obstacles: list[Obstacle]) -> Block | None:
    """A copy of repeatable code with kernels in it, or None if no part of it is worth one."""
    block = restart.private_copy(code)
    if block is None:
        cause = "it changes a list, dict or object that was made before a print or an unknown call"
        obstacles += because_of(None, cause, "Make that after the call.", code.ops)
        return None
    tried = may_catch(block)
    give_up_on_errors(block)
    start_tapes_ahead_of_branches(block)
    block = job.guesser.typed(block, tried)
    restore_dtypes(block)
    partition = Partition(block, restart.can_replay(block), job.eager)
    found = obstacles_of(partition)
    obstacles += [obstacle for each in found.values() for obstacle in each]
    if not _runs(partition):
        return None
    call_kernels(partition, block, f"{job.name}_kernel", found, job.compact)
    remove_dead_code(Function(job.name, block), may_be_tried=tried)
    return block


def _with_fallback(code: Block, job: Job, obstacles: list[Obstacle]) -> Block | None:
    """Code that tries kernels, and runs the NumPy version if they give up."""
    code = copy_block(code, {})
    skip_disabled_logging(code)
    save, restore = make_draws_repeatable(code)
    copy_exposed_arrays(code)
    whole = _with_journal(code, job, restore, obstacles)
    return whole and Block(ops=save + whole.ops, yields=whole.yields)


def _with_journal(
    code: Block, job: Job, first: list[Op], obstacles: list[Obstacle]
) -> Block | None:
    """The same, with a journal if there are effects. `first` runs ahead of the NumPy version."""
    if not SideEffects(code).effects:
        fast = compiled(code, job, obstacles)
        job.plain.extend([fast] if fast and not first else [])
        return fast and restart.with_numpy_version(fast, code, job.name, first)
    recorded = recording.with_records(code, job.name)
    if recorded is None:
        cause = "its pullback has effects, or reads what an unknown call may change"
        obstacles += because_of(None, cause, "Use s2s.grad or s2s.jvp.", code.ops)
        return None
    fast = compiled(recorded.body, job, obstacles)
    if fast is None:
        return None
    postponing = recorded.journal if recorded.has_finally else None
    whole = restart.with_numpy_version(fast, recorded.as_replay(), job.name, first, postponing)
    ops = list(recorded.ahead)
    apply(ops, journal.Journal, result=recorded.journal)
    if recorded.blocks not in free_variables(whole):
        return Block(ops=ops + whole.ops, yields=whole.yields)
    whole.params, result = [recorded.blocks], Var("result")
    ops.append(Op(Opcode.WITH, [apply(ops, journal.Blocks)], [result], [whole]))
    return Block(ops=ops, yields=[result])


def _best_first(body: Block) -> Iterator[Stretch]:
    stretches = _stretches(body)[::-1]
    if len(stretches) > 1:
        has_loops = any(op.is_loop for op in walk(body))
        stretches.sort(key=lambda s: -_promise(_code(body, s)) if has_loops else s.start)
    yield from stretches
    if all(stretch.start for stretch in stretches) and not is_strict(body):
        yield Stretch(0, len(body.ops))  # what it writes to may then be its own


def _left_out(ops: list[Op]) -> list[Obstacle]:
    """The obstacles of the operations ahead of a stretch."""
    effects = [op for op in SideEffects(Block(ops=ops)).effects if op.span]
    culprit = min(reversed(effects), key=lambda op: op.derived, default=None)
    cause = "it may change what the code around it works on"
    advice = "Do that outside the function, and pass in what it gives."
    loops = [op for op in ops if any(inner.is_loop for inner in walk_op(op))]
    return because_of(culprit, cause, advice, loops) + of_calls([o for o in ops if o not in loops])


def _own_derivatives(body: Block) -> None:
    """What a callee's pullback returns is no object of the model's, whatever its type allows."""
    defs = definitions(body)

    def is_returned(value: Value) -> bool:
        made = defs.get(value)
        if made and (made.applies(operator.getitem, syntax.unpack) or made.code is Opcode.LET):
            return is_returned(made.args[0])
        return bool(made and made.applies(syntax.call))

    for op in walk(body):
        if op.applies(syntax.alike) and op.result.type.only(ty.NUMERIC) and is_returned(op.args[0]):
            own = frozenset(site for site in op.result.type.sites if site.kind != ty.FOREIGN)
            op.result.type = op.result.type._replace(sites=own)


def add_kernels(body: Block, job: Job, obstacles: list[Obstacle]) -> bool:
    """Put kernels in a function's body, if any part is worth one. The rest adds `obstacles`."""
    _own_derivatives(body)
    first: list[Obstacle] | None = None
    for stretch in _best_first(body):
        found = _left_out(body.ops[: stretch.start])
        ahead = notes(found)
        rest = Block(ops=body.ops[stretch.end :], yields=body.yields)
        whole = _with_fallback(_code(body, stretch), job, found)
        if whole is None:
            first = found + of_calls(rest.ops) if first is None else first
            continue
        yields: list[Value] = whole.yields
        if rest.ops:
            for k, var in enumerate(_outputs(body, stretch)):
                apply(whole.ops, operator.getitem, whole.yields[0], k, result=var)
            add_kernels(rest, job, found)
            yields = rest.yields
        body.ops, body.yields = ahead + body.ops[: stretch.start] + whole.ops + rest.ops, yields
        obstacles += found
        return True
    obstacles += first or []
    return False
