"""Gives a variable to each temporary that has a derivative, for the output of `--plain`.

    %1 = mul 2, x         ->     t1 = mul 2, x
    %2 = mul %1, y               t2 = mul t1, y

The reverse sweep can then show each step of the chain rule by name, as `dt1` and `dt2`.
"""

from __future__ import annotations

import itertools

from s2s.ir import types as ty
from s2s.ir.nodes import Function, blocks, defined, walk


def name_temporaries(function: Function) -> None:
    taken = {var.name for block in blocks(function.body) for var in defined(block)}
    names = (f"t{k}" for k in itertools.count(1) if f"t{k}" not in taken)
    for op in walk(function.body):
        for result in op.results if op.prim else ():
            if result.type.varied and result.type.kinds & ty.NUMERIC and not result.keep:
                result.name, result.keep = next(names), True
