"""Repeats specialisation until what it assumed about the heap is what it found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any, NamedTuple

from s2s.environment.observe import World
from s2s.errors import refusal
from s2s.helpers import shadows
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Function, Op, Value, functions, uses, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Closure, RuleOf
from s2s.ir.types import Type
from s2s.passes.memory.ownership import exclusive_operands
from s2s.passes.nested import calls as nested  # noqa: F401
from s2s.passes.optimise.dead_code import remove_dead_code
from s2s.passes.specialise import calls, derived, loops, methods, operators, queries, records  # noqa: F401
from s2s.passes.specialise.core import Frame, Specialiser, is_own, operation
from s2s.passes.specialise.functions import build
from s2s.passes.specialise.heap import Heap, Notes, inactive
from s2s.passes.specialise.snapshots import review_snapshots
from s2s.passes.user_rules import parameters  # noqa: F401

MAX_ROUNDS = 60
MAX_CLOSURE_VERSIONS = 16  # after so many, a nested function is compiled for any captured values


class Parameter(NamedTuple):
    description: Any  # from `describe`, or a Type
    active: bool
    shared: bool = False  # it outlives the call, and is not copied for it


@operation(Opcode.RULE)
def _rule(s: Specialiser, op: Op, rule: Value, *args: Value) -> list[Value]:
    """Expand a step of a derivative. `attr` is the function that it is the derivative of."""
    s.scalar_rule = getattr(op.payload and op.held(RuleOf).function, "__module__", None) == "math"
    with s.entering(replace(s.frame, rule=True, library=True)):
        return [calls.call(s, rule, args, op.keywords()[1:])]


def _review(s: Specialiser, entry: Function) -> None:
    """Check the shortcuts that the round took, and note those that were wrong."""
    for function in functions(entry) if s.snapshots else ():
        review_snapshots(s, function.body)
    for function in functions(entry) if s.augmented or s.opened or s.generators else ():
        remove_dead_code(function, function is not entry, s.augmented)
        if s.augmented:
            exclusive = exclusive_operands(function.body)
            present = (op for op in walk(function.body) if op in s.augmented)
            s.notes.mutating.update(s.augmented[op] for op in present if op not in exclusive)
        opened = Counter(s.opened)
        readers: Counter[Value] = Counter(uses(function.body))
        for value in {*opened, *s.generators}:
            if opened[value] > 1 or readers[value] > 0:
                s.notes.stateful.add(s.iterators[value][0])


def _run(
    function: Function,
    scope: FunctionType | None,
    types: Callable[[Heap], list[Type]],
    world: World,
    optimise: bool,
    differentiating: bool,
    flags: Iterable[str] = (),
) -> Function:
    notes = Notes(flags=set(flags))
    heap = Heap(notes)
    for _ in range(MAX_ROUNDS):
        s, decided = Specialiser(world, heap, optimise, differentiating), notes.count()
        params = types(heap)
        heap.changed = False
        for instance in heap.instances.values():
            instance.function = None
        s.span = function.span
        entry = build(s, function, Frame(s.frame.path, function, scope), params)
        if not differentiating:
            _reify(s, entry)
        heap.propagate()
        _review(s, entry)
        if notes.count() != decided:
            heap = Heap(notes)
        elif not heap.changed:
            return entry
    raise refusal(
        function.span,
        f"the types in `{function.name}` do not settle",
        "Look for recursion that nests tuples or closures ever more deeply, and use lists there.",
    )


def _reify(s: Specialiser, entry: Function) -> None:
    """Compile the nested functions that are needed as objects, for code that runs as it stands."""
    done: dict[Any, Function] = {}
    versions: Counter[Any] = Counter()
    pending = functions(entry)
    for function in pending:
        if any(op.function is shadows.closure for op in walk(function.body)):
            remove_dead_code(function)
        for op in walk(function.body):
            if op.function is shadows.closure:
                code, scope = closure = op.held(Closure)
                key = closure, _captured_types(op, versions[closure] < MAX_CLOSURE_VERSIONS)
                if key not in done:
                    versions[closure] += 1
                    path = s.notes.key("reified", closure, versions[closure])
                    rest = range(len(key[1]), len(code.body.params))
                    types = [*key[1], *(s.heap.unknown((path, k), shared=True) for k in rest)]
                    s.span = op.span
                    frame = Frame(path, code, scope, library=is_own(scope))
                    done[key] = build(s, code, frame, types)
                    pending += functions(done[key])
                op.args[0] = Const(done[key])


def _captured_types(closure: Op, wanted: bool) -> tuple[Type, ...]:
    captured = closure.args[2 : 2 + closure.held(Closure).function.captured]
    bound = all(value.type.kinds for value in captured)
    return tuple(ty.without_sizes(value.type) for value in captured if wanted and bound)


def specialise(
    function: Function,
    scope: FunctionType | None,
    params: Sequence[Parameter],
    world: World,
    optimise: bool = True,
    flags: Iterable[str] = (),
) -> Function:
    """Specialise a function for these arguments, and find which values have derivatives.

    `flags` are those of `Notes` to start from.
    """

    def types(heap: Heap) -> list[Type]:
        path = heap.notes.key("parameters")
        return [
            heap.described(p.description, (path, k), p.shared, p.active)
            for k, p in enumerate(params)
        ]

    return _run(function, scope, types, world, optimise, True, flags)


def respecialise(
    function: Function, world: World, optimise: bool = True, flags: Iterable[str] = ()
) -> Function:
    """Type and expand the output of differentiation, in which nothing is being differentiated."""

    def types(heap: Heap) -> list[Type]:
        found = []
        for param in function.body.params:
            t = param.type
            escaped = any(site.shared or site.kind == ty.FOREIGN for site in t.reachable())
            found.append(heap.rebuilt(t, "parameters", inactive, escaped=escaped))
        return found

    return _run(function, None, types, world, optimise, False, flags)
