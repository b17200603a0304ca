"""Specialisation: resolves names and calls, and infers types, aliases and activity, all at once.

    %1 = global helper                  %1: float64' = mul x, x
    %2 = call %1, x, None         ->
    return %2                           return %1

It is an abstract interpreter that writes new IR as it goes, so a branch on a known value is never
entered and what is in it blocks nothing. It accepts its own output, and runs a second time after
differentiation, where it expands the rules.

`engine/` is the interpreter. What each operation and function means is said by handlers: those of
`numpy/` and `python/`, and those that other passes bring. `passes/pipeline.py` starts it with all.
"""

from s2s.passes.specialise.engine.rounds import Parameter
from s2s.passes.specialise.engine.state import Inlined, Options

__all__ = ["Inlined", "Options", "Parameter"]
