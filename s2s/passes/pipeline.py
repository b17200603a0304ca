"""The order of the passes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from s2s.environment.observe import World
from s2s.errors import CompileError, Span, located, refusal
from s2s.helpers import checks
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Function, Op, constant, functions, operations, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.printer import show_type
from s2s.passes.differentiate.request import Request, caller
from s2s.passes.differentiate.sweep import Context
from s2s.passes.entry import differentiate
from s2s.passes.handlers import every_handler
from s2s.passes.memory.checkpoint import checkpoint_loops
from s2s.passes.memory.in_place import choose_in_place
from s2s.passes.memory.save import save_values
from s2s.passes.memory.sink import sink_shadows
from s2s.passes.nested.products import tidy_products
from s2s.passes.optimise.common_subexpressions import (
    elide_snapshots,
    eliminate_common_subexpressions,
)
from s2s.passes.optimise.copy_views import copy_views
from s2s.passes.optimise.dead_code import remove_dead_code
from s2s.passes.optimise.gather_products import gather_products
from s2s.passes.optimise.growing_numbers import mark_growing_numbers
from s2s.passes.optimise.hints import suggest_names
from s2s.passes.optimise.identities import drop_identities
from s2s.passes.optimise.loop_invariants import hoist_loop_invariants
from s2s.passes.optimise.mark_calls import Calls
from s2s.passes.optimise.name_temporaries import name_temporaries
from s2s.passes.optimise.scalar_replacement import replace_objects
from s2s.passes.optimise.scalar_replacement.packing import pack_lists
from s2s.passes.optimise.scalar_replacement.promotion import promote_attributes, unwrap_queues
from s2s.passes.optimise.tidy import tidy
from s2s.passes.specialise import Options, Parameter
from s2s.passes.specialise.engine import rounds

Observer = Callable[[str, Function], None]
# Called after every stage of every compilation. The tests put the verifier here.
OBSERVERS: list[Observer] = []


class NotScalar(CompileError, TypeError):
    """A gradient is asked of a function whose result is known not to be a real scalar."""


@dataclass
class Pipeline:
    """Compiles one derivative. Each method takes what the one before it gives."""

    world: World
    request: Request
    optimise: bool = True
    observers: list[Observer] = field(default_factory=lambda: list(OBSERVERS))
    for_kernels: bool = False  # the back end writes machine code
    shallow: bool = False  # as in `Options`
    stale: int = 0  # as given to `specialise`
    nested: bool = False  # the derivative is called inside another function that is being compiled
    # What `specialise` was last given, and gave, so that a back end can add a narrower version.
    model: tuple[Any, Sequence[Parameter], Span | None, Function] | None = None
    calls: Calls | None = None  # given if the user's functions may stay functions in the output

    @property
    def options(self) -> Options:
        return Options(
            self.optimise,
            for_kernels=self.for_kernels,
            shallow=self.shallow,
            nested=self.nested,
            stale=self.stale,
            kind=self.request.kind,
        )

    def observe(self, stage: str, function: Function) -> Function:
        for observer in self.observers:
            observer(stage, function)
        return function

    def specialise(
        self, callee: Any, params: Sequence[Parameter], span: Span | None, stale: int = 0
    ) -> Function:
        """The model, typed. With no callee, the first parameter is what is called.

        `stale` says that code which runs first may have changed the program's containers.
        """
        self.stale = stale
        primal = self.typed(caller(callee, self.request, span), params)
        self.model = callee, params, span, primal
        return self.observe("specialise", primal)

    def typed(self, untyped: Function, params: Sequence[Parameter]) -> Function:
        options = self.options._replace(on_inline=self.calls.note) if self.calls else self.options
        primal = specialise(untyped, None, params, self.world, options)
        self.check(primal)
        _each(primal, _prune(primal))
        if self.optimise:
            self._replace_objects(primal)
        _each(primal, tidy, _prune(primal))
        if self.optimise and self.for_kernels:
            _each(primal, copy_views)
            if not self.request.checkpoint:  # the products of all the trips take memory
                _each(primal, gather_products)
        if self.for_kernels:
            _each(primal, mark_growing_numbers)
        if self.optimise and self.calls:
            self.calls.mark(primal)
        if self.optimise:
            shared = partial(eliminate_common_subexpressions, locally=True)
            _each(primal, shared, _prune(primal), suggest_names)
        else:
            _each(primal, name_temporaries)
        return primal

    def _replace_objects(self, primal: Function) -> None:
        for function in functions(primal):
            outermost = function is primal and not self.nested
            if function is primal:
                promote_attributes(function, self.for_kernels)
            replace_them = partial(
                replace_objects,
                function,
                unroll=self.for_kernels,
                is_last=outermost and self.request.needs_scalar,
                trust_lengths=function is primal and not self.world.standalone,
            )
            if replace_them():
                _prune(primal)(function)
            if self.for_kernels and pack_lists(function.body) and replace_them():
                _prune(primal)(function)
            unwrap_queues(function)

    def differentiate(self, primal: Function) -> Function:
        """The derivative, typed and optimised. Its reverse blocks still read forward values."""
        request = replace(self.request, named_seed=not self.optimise)
        context = Context(lambda rule, params: specialise(rule, None, params, self.world))
        context.entry = primal, request
        untyped = self.observe("differentiate", differentiate(primal, request, context))
        untyped.changes_outside = primal.changes_outside
        typed = respecialise(untyped, self.world, self.options)
        prune = _prune(typed)
        _each(typed, prune)
        self.observe("expand", typed)
        self.check(typed)
        if self.optimise:
            shared = eliminate_common_subexpressions
            _each(typed, drop_identities)
            _each(typed, elide_snapshots, shared, prune, hoist_loop_invariants, shared, prune)
        _each(typed, sink_shadows)
        if self.request.checkpoint and self.request.needs_scalar:
            checkpoint_loops(typed)
            _each(typed, prune)
        return self.observe("optimise", typed)

    def finish(self, function: Function, *tuning: Callable[[Function], None]) -> Function:
        """Ordinary SSA, ready to be written as Python. `tuning` has a back end's own passes."""
        prune = _prune(function)
        if self.request.sparse:
            tidy_products(function)
        _each(function, save_values, prune)
        if tuning and self.optimise:
            _each(function, *tuning, prune)
        _each(function, choose_in_place)
        return self.observe("save", function)

    def check(self, function: Function) -> None:
        """Raise now what every run would raise."""
        if self.nested:
            return  # the outer function may never reach it
        always = [op for block in _unconditional(function.body) for op in block.ops]
        never_returns = not function.body.yields[0].type.kinds
        suspects = [op for op in always if not op.regions] + always * never_returns
        for message in refusals(Block(ops=suspects), certain=True):
            raise CompileError(message)
        for op in always:
            if op.function is NameError and never_returns:
                raise refusal(op.span, constant(op.args[0]), "Define it, or import it.")
            if op.function is checks.check_length and op.span == function.span:
                self._check_pair(op)
            if op.function is checks.as_scalar:
                self._check_scalar(op, function)

    def _check_pair(self, test: Op) -> None:
        if self.request.has_aux and test.args[0].type.is_scalar:
            cause = f"has_aux needs a pair, but `{self.request.name}` returns one number"
            raise refusal(test.span, cause, "Return (value, aux), or leave out has_aux.")

    def _check_scalar(self, test: Op, function: Function) -> None:
        result = test.args[0]
        t = result.type
        if t.kinds & ty.NUMERIC and not t.rank and t.numbers != ty.COMPLEX:
            return
        made = next((op for op in walk(function.body) if result in op.results), test)
        name, returned = self.request.name, show_type(t).rstrip("'")
        cause = f"a gradient needs a real scalar result, but `{name}` returns {returned}"
        advice = "Reduce it to one real number, or use s2s.vjp or s2s.jacobian."
        raise NotScalar(located(made.span, cause, advice))


_HANDLERS = every_handler(partial(Pipeline, observers=[], nested=True))
specialise = partial(rounds.specialise, _HANDLERS)
respecialise = partial(rounds.respecialise, _HANDLERS)


def _unconditional(block: Block) -> Iterator[Block]:
    """The block, and those in it that run whenever it does."""
    yield block
    for op in block.ops:
        if op.code in (Opcode.PULLBACK, Opcode.WITH):
            yield from _unconditional(op.regions[0])


def refusals(block: Block, certain: bool = False) -> list[str]:
    """The messages with which running the block may fail. `certain` leaves out run-time tests."""
    failing: list[Any] = [checks.refuse, checks.no_tangent]
    if not certain:
        failing.append(checks.refuse_if_used)
    return [constant(op.args[-1]) for op in walk(block) if any(op.function is f for f in failing)]


def _each(entry: Function, *passes: Callable[[Function], None]) -> None:
    """Run each pass in turn, over the entry and every function that it calls."""
    for run in passes:
        for function in functions(entry):
            run(function)


def _prune(entry: Function) -> Callable[[Function], None]:
    """Dead code removal, which knows that a callee's exception may be caught by its caller."""
    tried = any(op.code is Opcode.TRY for op in operations(entry))
    return lambda function: remove_dead_code(function, tried and function is not entry)
