"""Tidies the functions by which a sparse derivative multiplies, once nothing will type them again.

Each is passed only what it reads, so the module does not need the model itself. Its seeds become a
typed parameter, which a kernel can take as it is.
"""

from __future__ import annotations

import numpy as np

from s2s.ir.nodes import Const, Function, constant, operations, uses
from s2s.passes.analysis.work import PRODUCTS, is_callback


def tidy_products(derivative: Function) -> None:
    for closure in [op for op in operations(derivative) if is_callback(op, PRODUCTS)]:
        product = constant(closure.args[0])
        *captured, seeds = product.body.params
        for op in product.body.ops[:]:
            if op.applies(np.asarray) and op.args == [seeds]:
                product.body.ops.remove(op)
                product.body.params[-1] = op.result
                op.result.name, op.result.keep = seeds.name, True
        read = set(uses(product.body))
        pairs = zip(captured, closure.args[2:])
        closure.args[2:] = [arg if param in read else Const(None) for param, arg in pairs]
