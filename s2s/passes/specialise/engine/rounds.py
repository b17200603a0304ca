"""Repeats specialisation until what it assumed about the heap is what it found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

from s2s.environment.observe import World
from s2s.errors import refusal
from s2s.helpers import shadows
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Function, Op, functions, walk
from s2s.ir.payloads import Closure
from s2s.ir.recursion import with_spare_stack
from s2s.ir.types import Type
from s2s.passes.optimise.dead_code import remove_dead_code
from s2s.passes.specialise.engine import Handlers, Specialiser
from s2s.passes.specialise.engine.effort import TooMuch
from s2s.passes.specialise.engine.functions import build
from s2s.passes.specialise.engine.heap import Facts, Heap, inactive
from s2s.passes.specialise.engine.review import review_logs, review_shortcuts
from s2s.passes.specialise.engine.specialiser import is_own
from s2s.passes.specialise.engine.state import Frame, Options

DEFAULTS = Options()
MAX_ROUNDS = 60
MAX_CLOSURE_VERSIONS = 16  # after so many, a nested function is compiled for any captured values


class Parameter(NamedTuple):
    description: Any  # from `describe`, or a Type
    active: bool
    shared: bool = False  # it outlives the call, and is not copied for it


def _run(
    function: Function,
    scope: FunctionType | None,
    types: Callable[[Heap], list[Type]],
    world: World,
    handlers: Handlers,
    options: Options,
) -> Function:
    facts = Facts(outside_changed=function.changes_outside)
    heap = Heap(facts, options.probing, options.stale)
    for _ in range(MAX_ROUNDS):
        s, known = Specialiser(world, handlers, options, heap), facts.count()
        params, changed_outside = types(heap), facts.outside_changed
        inlined, leaks = len(facts.inlined), facts.leaks()
        heap.changed = False
        for instance in heap.instances.values():
            instance.function = None
        s.at.span = function.span
        facts.effort.next_round()
        try:
            frame = Frame(s.frame.path, function, scope)
            entry = with_spare_stack(partial(build, s, function, frame, params))
        except TooMuch as problem:
            raise refusal(
                problem.span,
                "this call reaches too much code to compile",
                "Call the smaller functions that do the work, or give it a rule with s2s.vjp_rule.",
            ) from None
        if not s.options.differentiating:
            _compile_closures(s, entry)
        heap.propagate()
        review_logs(s, entry)
        review_shortcuts(s, entry)
        # That unseen code runs only widens types, so it is no reason to start afresh.
        if facts.count() - facts.outside_changed != known - changed_outside:
            heap = Heap(facts, options.probing, options.stale)
            if len(facts.inlined) > inlined:
                # What an unread call gave may have been any of its arguments, and so a global.
                vars(facts).update(leaks)
        elif not heap.changed and facts.outside_changed == changed_outside:
            world.relied_on |= heap.relied_on
            entry.changes_outside = facts.outside_changed and not facts.following
            return entry
    raise refusal(
        function.span,
        f"the types in `{function.name}` do not settle",
        "Look for recursion that nests tuples or closures ever more deeply, and use lists there.",
    )


def _compile_closures(s: Specialiser, entry: Function) -> None:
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
                    path = s.facts.key("reified", closure, versions[closure])
                    rest = range(len(key[1]), len(code.body.params))
                    types = [*key[1], *(s.heap.unknown((path, k), shared=True) for k in rest)]
                    s.at.span = op.span
                    frame = Frame(path, code, scope, library=is_own(scope))
                    done[key] = build(s, code, frame, types)
                    pending += functions(done[key])
                op.args[0] = Const(done[key])


def _captured_types(closure: Op, wanted: bool) -> tuple[Type, ...]:
    captured = closure.args[2 : 2 + closure.held(Closure).function.captured]
    bound = all(value.type.kinds for value in captured)
    # A solver's closures lie one inside another, and the count of versions ends any recursion.
    return tuple(ty.without_sizes(value.type, 16) for value in captured if wanted and bound)


def specialise(
    handlers: Handlers,
    function: Function,
    scope: FunctionType | None,
    params: Sequence[Parameter],
    world: World,
    options: Options = DEFAULTS,
) -> Function:
    """Specialise a function for these arguments, and find which values have derivatives."""

    def types(heap: Heap) -> list[Type]:
        path = heap.facts.key("parameters")
        return [
            heap.described(p.description, (path, k), p.shared, p.active)
            for k, p in enumerate(params)
        ]

    return _run(function, scope, types, world, handlers, options)


def respecialise(
    handlers: Handlers, function: Function, world: World, options: Options = DEFAULTS
) -> Function:
    """Type and expand the output of differentiation, in which nothing is being differentiated."""

    def types(heap: Heap) -> list[Type]:
        found = []
        for param in function.body.params:
            t = param.type
            escaped = any(site.shared or site.kind == ty.FOREIGN for site in t.reachable())
            found.append(heap.rebuilt(t, "parameters", inactive, escaped=escaped))
        return found

    return _run(function, None, types, world, handlers, options._replace(differentiating=False))
