"""Reverse mode in pull style: each adjoint is assigned once, as a sum over the value's children.

    dx = dz                          da = db / y
    da = db / y              ->      dx = dz + da * cos(x)
    dx += da * cos(x)

The terms are those of push style. Each waits, with the operations that compute it, until the sweep
reaches the value that it belongs to.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

from s2s.errors import CompileError, Span, refusal
from s2s.ir import syntax
from s2s.ir.nodes import Op, Value, Var, walk
from s2s.ir.opcodes import Opcode
from s2s.passes.differentiate.adjoints import Adjoints, Steps
from s2s.passes.differentiate.guards import Term
from s2s.passes.differentiate.reverse import Reverse


class PulledAdjoints(Adjoints):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.pending: dict[Value, list[Term]] = defaultdict(list)
        self.waiting: dict[Value, Op] = {}  # operations that are not yet placed, by result
        self.depth = 0  # of the branches being reversed

    def set_adjoint(self, value: Value, term: Term) -> None:
        self.pending[value].append(term)

    def term_for(self, result: Var) -> Term | None:
        self.assign(result)
        return super().term_for(result)

    def pass_back(self, op: Op, source: Value) -> None:
        for term in self.pending.pop(op.result, ()):
            self.contribute(source, term)

    def assign(self, value: Value) -> None:
        """Write the one assignment of a value's adjoint."""
        if value in self.pending:
            super().set_adjoint(value, self.total(value))

    def total(self, value: Value) -> Term:
        first, *rest = terms = self.pending.pop(value)
        self.place(part for term in terms for part in (term.value, term.used))
        return reduce(self.guards.sum, rest, first)

    def place(self, values: Iterable[Value | None]) -> None:
        """Write the waiting operations that these values need."""
        for value in values:
            op = self.waiting.pop(value, None) if value else None
            if op:
                self.place(op.args)
                op.span = self.code.span
                self.code.block.ops.append(op)

    def compute_terms(self, step: Callable[..., Any], *args: Any) -> None:
        """Run a step, but hold back the operations that it writes."""
        written = self.code.region(lambda: step(*args) or [])
        if any(op.code is not Opcode.RULE or op.regions for op in written.ops):
            self.code.block.ops += written.ops  # a transposed rule, whose order matters
        else:
            self.waiting.update((op.result, op) for op in written.ops)

    def run(self, steps: Steps) -> None:
        """What is left after the last step belongs to the inputs, or to values outside a branch."""
        super().run(steps)
        start, inputs = self.code.function.span, self.code.function.body.params
        for value in [v for v in inputs if v in self.pending and not self.depth]:
            self.code.span = start and start._replace(statement=f"the input {value.name}")
            self.assign(value)
        self.terms.update((value, self.total(value)) for value in list(self.pending))

    @contextmanager
    def branching(self, op: Op) -> Iterator[None]:
        """A branch gives each outer value one term, which is zero if the branch does not use it."""
        for result in op.results:
            self.assign(result)
        outer, self.pending = self.pending, defaultdict(list)
        self.depth += 1
        yield
        self.depth -= 1
        self.pending = outer
        for value in list(self.terms):
            term = self.terms.pop(value)
            if op.code is not Opcode.WITH and isinstance(term.value, Var):
                term.value.name = f"{term.value.name}_branch"
            self.pending[value].append(term)


class Pull(Reverse):
    style = PulledAdjoints

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.check_expressible()

    def check_expressible(self) -> None:
        ops = list(walk(self.function.body))
        for op in ops:
            varied = any(value.type.varied for value in (*op.args, *op.results))
            if varied and op.is_loop:
                raise _inexpressible(op.span, "a loop", "its trips add to adjoints one by one")
            if varied and op.code is Opcode.INVOKE:
                raise _inexpressible(op.span, "this call", "it is recursive or too large to unroll")
            if varied and op.prim and op.prim.writes:
                raise _inexpressible(op.span, "a write", "it changes an adjoint in place")
        for op in ops:
            if any(map(self.analysis.is_shadowed, (*op.args, *op.results))):
                raise _inexpressible(op.span, "a container", "its items' adjoints change in place")

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Var:
        # A plain sum is never split into `+=` statements.
        adding = function is syntax.accumulate
        return super().call(operator.add if adding else function, *args, **keywords)


def _inexpressible(span: Span | None, construct: str, reason: str) -> CompileError:
    return refusal(
        span,
        f"pull style cannot express {construct}: {reason}",
        "Use --style push. `s2s explain --style pull` shows it unrolled at one point.",
    )
