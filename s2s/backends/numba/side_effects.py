"""Finds the operations that must run just once, though the NumPy version may start again.

Those are prints, draws, unknown calls and writes to what outlives the call. So is any operation
on an object that one of them may change, since it would find that object changed the second time.
"""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterator

import numpy as np

from s2s.helpers import checks
from s2s.helpers.outside import check_not_users
from s2s.helpers.singular import made_finite
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Op, Value, constant, definitions, walk, walk_op
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import Primitive, has_effect, writes
from s2s.ir.types import Site
from s2s.passes.optimise.dead_code import runs_unseen_code
from s2s.passes.specialise.python.draws import Draw, as_draw, makes_generator
from s2s.passes.specialise.python.unknown import BAR_METHODS, CLOCKS, makes_bar

_FILTERS = (warnings.simplefilter, warnings.filterwarnings)
_KNOWN_MANAGERS = (np.errstate, np.printoptions, warnings.catch_warnings, open)
_BAR_CHECKS = (checks.unsuppressed, check_not_users)
_OBJECTS = {ty.ARRAY, ty.LIST, ty.DICT, ty.RECORD, ty.FOREIGN}


class RepeatableDraw(Primitive):
    """A random draw whose generator is put back before the NumPy version starts again."""


def draw_in(op: Op) -> Draw | None:
    return as_draw(op.function, op.args, op.names) if op.prim else None


def _is_harmless(op: Op) -> bool:
    """Whether a call of unseen code is known to change none of the model's data."""
    if op.applies(syntax.call_method) and constant(op.args[1]) in ("write", "flush"):
        return all(arg.type.only(ty.STRING) for arg in op.args[2:])
    if draw := draw_in(op):
        return draw.name != "shuffle" and "out" not in draw.names
    return op.applies(*_KNOWN_MANAGERS, *_FILTERS, *CLOCKS, time.sleep) or makes_generator(
        op.function
    )


def _of_progress_bars(body: Block) -> set[Op]:
    """The operations that make or move a bar which is given no code to run."""
    bars, found = set[Value](), set()
    for op in walk(body):
        given = [arg for arg in op.args if arg not in bars]
        if any(arg.type.kinds & (ty.CODE | ty.RECORD | ty.FOREIGN) for arg in given):
            continue
        on_bar = bool(op.args) and op.args[0] in bars
        wraps = op.code in (Opcode.LET, Opcode.WITH) or op.applies(*_BAR_CHECKS)
        if makes_bar(op) or on_bar and wraps:
            bars.update(op.regions[0].params[:1] if op.regions else op.results)
            found.add(op)
        elif on_bar and op.applies(syntax.call_method) and constant(op.args[1]) in BAR_METHODS:
            found.add(op)
    return found


def raises(block: Block) -> bool:
    """The rare repair of a discarded NaN counts too, since it is left to the NumPy version."""
    return any(op.applies(syntax.throw, checks.refuse, made_finite) for op in block.ops)


def _caught(op: Op) -> list[type]:
    named = [constant(arg) for arg in op.args]
    named = [item for each in named for item in (each if type(each) is tuple else [each])]
    return [cls for cls in named if isinstance(cls, type)]


def catches_everything(op: Op) -> bool:
    """Whether the operation is a `try` that sees Ctrl-C too, as one with a `finally` does."""
    return op.code is Opcode.TRY and BaseException in _caught(op)


def needs_handler(op: Op) -> bool:
    """Whether a `try` is there for something at which a kernel would not give up."""
    awaited = FloatingPointError | Warning | KeyboardInterrupt | TimeoutError
    return any(issubclass(cls, awaited) for cls in _caught(op))


def turns_warnings_into_errors(op: Op) -> bool:
    if op.applies(np.seterr, np.errstate):
        return any(constant(arg) not in ("ignore", "warn") for arg in op.args)
    return op.applies(*_FILTERS) and "error" in map(constant, op.args)


def reached(block: Block, tried: bool = False) -> Iterator[tuple[Op, bool]]:
    """The operations that compiled code may run, and whether a handler there awaits their errors.

    Compiled code gives up ahead of a branch that raises, and where a handler would take over.
    """
    for op in block.ops:
        yield op, tried
        handled = tried or op.code is Opcode.TRY and needs_handler(op)
        for region in op.regions[:1] if op.code is Opcode.TRY and not handled else op.regions:
            if handled or op.code is not Opcode.IF or not raises(region):
                yield from reached(region, handled)


def _held(values: list[Value]) -> set[Site]:
    return {site for value in values for site in value.type.reachable()}


class SideEffects:
    """What some code does beyond computing its result."""

    def __init__(self, body: Block) -> None:
        self.defs = definitions(body)
        # Each operation that compiled code may run, and the position of the outermost around it.
        self.position = {
            inner: k for k, op in enumerate(body.ops) for inner, _ in reached(Block(ops=[op]))
        }
        self.effects = [op for op in self.position if self.is_effect(op)]
        self.bars = _of_progress_bars(body) if self.effects else set()

    def is_harmless(self, op: Op) -> bool:
        return op in self.bars or _is_harmless(op)

    def writes(self, op: Op) -> set[Site]:
        harmless = self.is_harmless(op)
        return {site for site in writes(op) if site.kind == ty.FOREIGN or not harmless}

    def changed_by(self, op: Op) -> set[Site]:
        """The memory that would differ if an operation were replayed and not run."""
        given = _held(op.args)
        made = _held([*(op.regions[0].params[:1] if op.regions else op.results)])
        own = {s for s in made if s.written and (s.kind != ty.ARRAY or s in given)}
        own |= {site for site in made if site.kind == ty.FOREIGN}
        into_object = op.args and op.args[0].type.kinds & ~ty.NUMERIC
        stores = writes(op) and not self.is_harmless(op) and into_object
        return own | {s for s in self.writes(op).union(given if stores else ()) if s.written}

    def maker(self, op: Op) -> Op | None:
        """The operation that gave a loop its iterable, or a `with` its manager."""
        return self.defs.get(op.args[0])

    def is_effect(self, op: Op) -> bool:
        if op.code is Opcode.FOR:
            return runs_unseen_code(op, self.defs)
        if op.code is Opcode.WITH:
            made = self.maker(op)
            return not (made and made.applies(np.errstate))
        if isinstance(op.prim, RepeatableDraw):
            return False
        only_checks = getattr(op.function, "__module__", None) == checks.__name__
        repeatable = only_checks or op.code is Opcode.SECTION or op.applies(syntax.throw)
        return has_effect(op) and not repeatable or any(site.shared for site in writes(op))

    def is_unknown(self, effect: Op) -> bool:
        """Whether an effect may change anything that code outside the function can reach."""
        made = self.maker(effect) if effect.regions else effect
        if effect.code is Opcode.WITH:
            return not (effect in self.bars or made and made.applies(*_KNOWN_MANAGERS))
        if made is None or made.prim is None:
            return True
        return made.prim.unseen and not self.is_harmless(made)

    def touched(self, op: Op) -> set[Site]:
        """The memory that an operation itself works on. Control flow only passes values along."""
        if op.regions or op.applies(np.errstate):
            return _held(op.args[:1]) if op.code in (Opcode.FOR, Opcode.IF) else set()
        return _held([*op.args, *op.results])

    def kinds_changed(self, effect: Op) -> set[int]:
        """The kinds of outside object that an effect may change, by any name."""
        kinds = {site.kind for site in self.writes(effect) if site.shared or site.escaped}
        anything = self.is_unknown(effect) or ty.FOREIGN in kinds and not self.is_harmless(effect)
        return _OBJECTS if anything else kinds and {*kinds, ty.FOREIGN}

    def exposed(self) -> set[Site]:
        """The memory from outside that is used before an effect that may change it, by any name."""
        until: dict[int, int] = {}  # for each kind of object, the position of the last such effect
        for op in self.effects:
            until.update(dict.fromkeys(self.kinds_changed(op), self.position[op]))
        return {
            site
            for op, position in self.position.items()
            for site in self.touched(op)
            if (site.shared or site.escaped) and position <= until.get(site.kind, -1)
        }

    def once_only(self) -> tuple[set[Op], set[Site]]:
        """The operations that must not run twice, and the memory that only they may touch."""
        found, exposed = set(self.effects), self.exposed()
        if any(map(self.is_unknown, found)):
            found.update(
                op for op in self.position if op.code is Opcode.EXTERN and op.link.volatile
            )
        touched = {op: self.touched(op) for op in self.position}
        while True:
            memory = exposed.union(*map(self.changed_by, found))
            more = {op for op, sites in touched.items() if sites & memory}
            more |= self.blocks_round(found)
            if more <= found:
                return found, memory
            found |= more

    def blocks_round(self, found: set[Op]) -> set[Op]:
        """The `with` blocks that Python must really be in for these, and their managers."""
        blocks = [
            op
            for op in self.position
            if op.code is Opcode.WITH
            and not ((made := self.maker(op)) and turns_warnings_into_errors(made))
            and not found.isdisjoint(walk_op(op))
        ]
        return {*blocks, *filter(None, map(self.maker, blocks))}


def is_strict(body: Block) -> bool:
    """Whether the code may make NumPy's warnings raise, beyond one `with np.errstate` block."""
    return any(turns_warnings_into_errors(op) and not op.applies(np.errstate) for op in walk(body))
