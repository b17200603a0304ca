"""Estimates how long a derivative takes, as a formula in its arguments.

For a loop over `range(len(x))` whose two sweeps take 0.4 µs a trip, the formula is, in effect:

    def estimate(args, kwargs):
        v0 = args[0].shape[0]
        return ((4e-07 * v0, 1e-06 + 8e-09 * v0),)

The two numbers are the seconds with NumPy and as machine code. They decide only when to compile
and when to warn, so a bad estimate costs time and never changes a result by more than rounding.
"""

from s2s.helpers import shadows
from s2s.ir import types as ty
from s2s.ir.nodes import Function, Op, constant, operations, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Closure

MIN_OPERATIONS = 100  # fewer, on numbers alone and with no loop, are as quick in Python


RATES = ("rate_slopes", "rate_pullback")  # a solver's helpers call these, for many points at once
PRODUCTS = ("sparse_forward", "sparse_reverse", "sparse_rows")  # a sparse derivative calls these


def is_callback(op: Op, names: tuple[str, ...]) -> bool:
    return op.function is shadows.closure and op.held(Closure).function.name in names


def callbacks(derivative: Function, names: tuple[str, ...] = RATES + PRODUCTS) -> list[Function]:
    """The functions that helpers call, and that are compiled as a derivative is."""
    made = [op for op in operations(derivative) if is_callback(op, names)]
    return list(dict.fromkeys(constant(op.args[0]) for op in made))


def is_slight(derivative: Function) -> bool:
    """Whether machine code could not be quicker, whatever the arguments."""
    ops = list(walk(derivative.body))
    repeats = any(op.is_loop or op.code is Opcode.INVOKE for op in ops)
    arrays = any(var.type.only(ty.ARRAY) for op in ops for var in (*op.args, *op.results))
    repeats |= any(is_callback(op, PRODUCTS) for op in ops)
    return not repeats and not arrays and len(ops) < MIN_OPERATIONS
