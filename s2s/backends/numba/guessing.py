"""Guesses what unknown calls give, so that the loops that compute with it can be compiled.

    w: any = window n                   w: any = window n
    for t in steps:                     w.2: float64[:] = as_guessed w, "w", ("float64", (False,))
      y: any = getitem w, t       ->    for t in steps:
                                          y: float64 = read w.2, t

Only the compiled code is typed again, so a wrong guess just leaves the call to the NumPy version.
The Python API then compiles again, for what it has seen.
"""

from __future__ import annotations

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from s2s.backends.numba.driver import apply
from s2s.backends.numba.recording import OBJECT
from s2s.calling.options import Form
from s2s.errors import CompileError
from s2s.helpers import journal, shadows
from s2s.helpers.checks import as_factor, as_numeric
from s2s.helpers.kernel_guesses import as_guessed, whole_power
from s2s.ir import nodes, syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Block, Const, Function, Op, Value, Var, constant, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Hint
from s2s.ir.primitive import ELEMENTWISE, MULTILINEAR, OPAQUE, Primitive, writes
from s2s.passes.analysis.graphs import reached
from s2s.passes.memory.in_place import choose_in_place
from s2s.passes.optimise.dead_code import remove_dead_code
from s2s.passes.user_rules.levels import SNAPSHOT
from s2s.rules.registry import lookup

_INDEXING = (operator.getitem, syntax.read)
_SHAPING = (syntax.write, np.reshape, np.repeat, np.tile, np.roll)
_CLOSED = (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.neg)
NUMBER: Form = ("float64", ())


@dataclass
class Guesser:
    retype: Callable[[Function], Function]
    seen: Mapping[str, Form | None]  # what values turned out to be in earlier calls, by label
    arguments: list[Var]  # of the derivative. `s2s gen` has its own guesses for these

    def typed(self, block: Block, tried: bool) -> Block:
        """The code with its guesses, or else as it was. `tried` says that errors may be caught."""
        if _powers_for_sizes(block):
            block = self._with_whole_powers(nodes.copy_block(block, {}), tried) or block
        for boldly in (True, False) if _sources(block, False) else ():
            if found := self._attempt(nodes.copy_block(block, {}), boldly, tried):
                return found
        return block

    def _with_whole_powers(self, block: Block, tried: bool) -> Block | None:
        for op in _powers_for_sizes(block):
            op.prim, op.result.type = Primitive(whole_power, OPAQUE), ty.number(ty.INT)
        return self._retyped(block, tried)

    def _attempt(self, block: Block, boldly: bool, tried: bool) -> Block | None:
        """`boldly` guesses where a value comes from an unknown call, and not where it is used."""
        unrecorded = _stop_recording_arithmetic(block) if boldly else False
        sources, defs, labels = _sources(block, boldly), nodes.definitions(block), Counter[str]()
        changed = {
            site for op in walk(block) if not op.applies(journal.record) for site in writes(op)
        }
        for var, guess in sources.items():
            span = defs[var].span if var in defs else None
            label = (var.name or "value") + (f" on line {span.line}" if span else "")
            labels[label] += 1
            label += f" ({labels[label]})" * (labels[label] > 1) + ", as used" * (not boldly)
            form = self.seen.get(label, guess)
            # Unseen code may go on changing an array that it has given.
            fleeting = unrecorded or var.type == OBJECT
            usable = var not in self.arguments and not var.type.reachable() & changed
            if usable and form and not (form[1] and fleeting):
                _insert_guess(block, var, defs.get(var), label, form)
            elif boldly:
                return None
        typed = (
            self._retyped(block, tried)
            if any(op.applies(as_guessed) for op in walk(block))
            else None
        )
        return None if typed and unrecorded and _computes_with_objects(typed) else typed

    def _retyped(self, block: Block, tried: bool) -> Block | None:
        for op in walk(block):
            if op.applies(shadows.laid_out_copy) and _is_vague(op.result.type):
                op.prim = SNAPSHOT
            elif op.prim and _is_typed_by_hand(op):
                op.payload = Hint.TYPED
            elif op.prim and op.prim.derivative == OPAQUE and _is_numeric(op):
                op.prim = replace(op.prim, derivative=ELEMENTWISE)  # so that it is typed afresh
        given = nodes.free_variables(block)
        try:
            function = self.retype(Function("guessed", Block(given, block.ops, block.yields)))
        except CompileError:
            return None
        remove_dead_code(function, may_be_tried=tried)
        choose_in_place(function)
        body = function.body
        # The arguments keep their new types, and with them the sites that tell what they share.
        lets = [Op(Opcode.LET, [old], [new]) for old, new in zip(given, body.params)]
        return Block(ops=lets + body.ops, yields=body.yields)


def _powers_for_sizes(block: Block) -> list[Op]:
    """Each `2**n`, a float if n is negative, that leads to something that needs an integer."""
    sources: dict[Value, list[Value]] = defaultdict(list)
    needed: list[Value] = []
    for op in walk(block):
        if op.applies(*_CLOSED, syntax.make_tuple) or op.code is Opcode.LET:
            sources[op.result] = op.args
        elif op.is_loop:
            for start, param, end, result in op.carries():
                sources[param] = sources[result] = [start, end]
        elif op.applies(*_INDEXING, *_SHAPING):
            needed += op.args[1:]
        elif op.applies(np.arange):
            needed += op.args[:2]
        elif op.applies(slice, range, np.empty, np.zeros, np.ones):
            needed += op.args
    used = set(reached(needed, sources))
    return [
        op
        for op in walk(block)
        if op.applies(operator.pow, pow) and op.result in used and op.result.type.numbers & ty.REAL
        if len(op.args) == 2 and all(x.type.only(ty.NUMBER) and x.type.is_integer for x in op.args)
    ]


def _is_typed_by_hand(op: Op) -> bool:
    own = getattr(op.function, "__module__", None) == journal.__name__
    own |= op.applies(as_guessed, whole_power, shadows.laid_out_copy)
    return own or bool(op.prim and op.prim.effect) and op.prim is not lookup(op.function)


def _is_vague(t: ty.Type) -> bool:
    if t.only(ty.NUMERIC):
        return t.rank is None or t.dtype is None and t.dtypes is None and not t.only(ty.NUMBER)
    return bool(t.kinds & ty.FOREIGN) and t.cls is None


def _is_numeric(op: Op) -> bool:
    """Whether the operation makes sense only if its operands are numbers or arrays."""
    if op.prim is None or not op.prim.pure:
        return False
    if op.applies(*_INDEXING):
        return constant(op.args[1]) is UNKNOWN and not op.args[1].type.only(ty.STRING)
    rule = lookup(op.function)
    arithmetic = isinstance(rule, Primitive) and rule.derivative in (ELEMENTWISE, MULTILINEAR)
    return arithmetic or op.applies(as_numeric, as_factor, range)


def _operands(op: Op, form: Form) -> Iterator[tuple[Value, Form]]:
    """The likely forms of an operation's arguments, given that of its result."""
    dtype, axes = form
    if op.applies(*_INDEXING):
        index = op.args[1].type
        yield op.args[0], (dtype, axes + (False,) * len(index.items or [index]))
        yield op.args[1], ("int64", ())
    elif op.applies(operator.matmul, np.dot, np.matmul):
        yield from zip(op.args, [(dtype, (False, False)), (dtype, (False,))])
    else:
        yield from ((arg, ("int64", ()) if op.applies(range) else form) for arg in op.args)


def _sources(block: Block, boldly: bool) -> dict[Var, Form]:
    """The values from which the loops get what has no known type, with a guess for each."""
    defs, looped = nodes.definitions(block), set[Op]()
    joins: dict[Value, list[Value]] = {}
    for op in walk(block):
        if op.is_loop:
            looped.update(walk(op.regions[0]))
            looped.update(filter(None, [defs.get(op.args[0])]))
            for start, param, end, result in op.carries():
                joins[param] = joins[result] = [start, end]
        elif op.code is Opcode.LET:
            joins[op.result] = op.args
        elif op.code in (Opcode.IF, Opcode.WITH):
            joins.update((r, [b.yields[k] for b in op.regions]) for k, r in enumerate(op.results))
    uses = [op for op in walk(block) if op in looped and not op.derived]
    pending = [pair for op in uses if _is_numeric(op) for pair in _operands(op, NUMBER)]
    pending += [(op.result, NUMBER) for op in uses if _recorded_arithmetic(op) and not boldly]
    inner = {param for each in nodes.blocks(block) for param in each.params}
    found: dict[Var, Form] = {}
    done = set[tuple[Value, Form]]()
    while pending:
        value, form = pair = pending.pop()
        if pair in done or not isinstance(value, Var) or not _is_vague(value.type) or form[1][4:]:
            continue
        done.add(pair)
        made = defs.get(value)
        numbers = made and made.prim and made.prim.pure and made.prim.derivative != OPAQUE
        numbers = made and numbers and not any(x.type.kinds & ty.FOREIGN for x in made.args)
        if value in joins:
            pending += [(source, form) for source in joins[value]]
        elif made and (numbers or boldly and _is_numeric(made)):
            pending += _operands(made, form)
        elif value not in inner and not (made and made.applies(list.pop)):
            found[value] = max(found.get(value, form), form, key=lambda f: (len(f[1]), f[0]))
    return found


def _recorded_arithmetic(op: Op) -> Function | None:
    """The function of a recorded call, if it is recorded only since an operand might change."""
    callee = constant(op.args[0]) if op.applies(journal.record) else None
    if not isinstance(callee, Function):
        return None
    steps = [s for s in callee.body.ops if s.code is not Opcode.LET]
    plain = all(
        _is_numeric(s) or s.prim and s.prim.pure and s.prim.derivative != OPAQUE for s in steps
    )
    return callee if plain else None


def _stop_recording_arithmetic(block: Block) -> bool:
    """A number cannot change. The NumPy version makes a call again if it finds no record of it."""
    found = False
    for inner in list(nodes.blocks(block)):
        ops: list[Op] = []
        for op in inner.ops:
            if callee := _recorded_arithmetic(op):
                code = Block(ops=callee.body.ops, yields=callee.body.yields)
                copy = nodes.copy_block(code, dict(zip(callee.body.params, op.args[2:])))
                values = copy.ops.pop().args if len(op.results) > 1 else copy.yields
                ops += [*copy.ops, *(Op(Opcode.LET, [v], [r]) for v, r in zip(values, op.results))]
                found = True
            else:
                ops.append(op)
        inner.ops = ops
    return found


def _computes_with_objects(block: Block) -> bool:
    pure = (op for op in walk(block) if op.prim and op.prim.pure)
    passing = (as_guessed, syntax.make_tuple, shadows.laid_out_copy)
    return any(
        x.type.kinds & ty.FOREIGN for op in pure if not op.applies(*passing) for x in op.args
    )


def _type_of(form: Form, label: str) -> ty.Type:
    dtype = np.dtype(form[0])
    shape = tuple(1 if one else frozenset({ty.NotOne((label, k))}) for k, one in enumerate(form[1]))
    held = ty.numeric(ty.numbers_of(dtype), dtype, shape)
    of_python = not shape and dtype in ty.PYTHON_DTYPES.values()
    return ty.join(held, ty.number(held.numbers)) if of_python else held


def _insert_guess(block: Block, var: Var, made: Op | None, label: str, form: Form) -> None:
    """Check the value where it arises. Python's own steps go on using it as it is."""
    checked, ops = replace(var, type=_type_of(form, label)), list[Op]()
    recorded = {op: op.args for op in walk(block) if op.applies(journal.record)}
    nodes.substitute(block, {var: checked})
    for op, args in recorded.items():
        op.args = args
    apply(ops, as_guessed, var, Const(label), Const(form), result=checked)
    ops[0].prim = Primitive(as_guessed, OPAQUE)
    home = next((b for b in nodes.blocks(block) if made in b.ops), block)
    at = home.ops.index(made) + 1 if made else 0
    home.ops[at:at] = ops
