"""What `prelude/matrices.py` needs of the compiler, such as answers about a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from s2s.helpers import checks, shadows
from s2s.helpers.sparse_derivatives import sparse_derivative
from s2s.ir import syntax
from s2s.ir.nodes import Const, Function, Op, Value, constant, operations
from s2s.ir.primitive import DYNAMIC, writes
from s2s.passes.batch.directions import SEEDS
from s2s.passes.nested.inner import Key, Start, fingerprint, specialise_inner
from s2s.passes.specialise.engine import Handlers, Specialiser
from s2s.prelude.derivatives import Settings, is_readable, is_repeatable, keeps_arguments
from s2s.prelude.matrices import as_seeds, recovered

HANDLERS = Handlers()


def _shows(op: Op) -> bool:
    """Whether running the operation can be seen from outside, other than by its failing."""
    prim = op.prim
    if prim is None:
        return False
    if prim.writes:
        return any(site.shared for site in op.args[0].type.sites)
    guards = prim.function in (syntax.throw, shadows.check_unshared, *vars(checks).values())
    return prim.unseen or prim.effect and not guards


def _writes_argument(op: Op, function: Function) -> bool:
    given = (site for param in function.body.params for site in param.type.reachable())
    return not writes(op).isdisjoint(site for site in given if not site.shared)


# For each question, the operations that make the answer no.
QUESTIONS: dict[Any, Callable[[Op, Function], bool]] = {
    is_repeatable: lambda op, _: _shows(op),
    keeps_arguments: _writes_argument,
    is_readable: lambda op, _: op.prim is not None and op.prim.derivative == DYNAMIC,
}


def answer(
    start: Start, against: Any, s: Specialiser, f: Value, wrt: Value, /, *args: Value
) -> Value:
    types: dict[Key, Any] = {k: arg.type for k, arg in enumerate(args)}
    key = constant(wrt), *(fingerprint(t, {}) for t in (f.type, *types.values()))
    if key not in s.facts.nested:
        settings, labels = Settings("vjp", constant(wrt)), {k: f"x{k}" for k in types}
        s.facts.nested[key] = specialise_inner(start, s, settings, f.type, types, labels)[1]
    inner = s.facts.nested[key]
    return Const(not any(against(op, inner) for op in operations(inner)))


@HANDLERS.function(recovered)
def _recovered(s: Specialiser, *args: Value) -> Value:
    if any(arg.type.varied for arg in args):
        s.refuse("a sparse derivative cannot be differentiated again", "Use a dense one here.")
    found = s.opaque(sparse_derivative, [*args, s.options.for_kernels])
    return s.with_traits(found, unseen=True)  # but it writes to nothing that it is given


@HANDLERS.function(as_seeds)
def _as_seeds(s: Specialiser, seeds: Value) -> Value:
    return s.opaque(np.asarray, [seeds], result=s.complete(SEEDS))
