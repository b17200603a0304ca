"""The tables that say what an operation, or a call of a known function, means.

    HANDLERS = Handlers()

    @HANDLERS.function(np.ndim)
    def _ndim(s: Specialiser, x: Value, /) -> Value | None:
        return None if x.type.rank is None else Const(x.type.rank)

Each module fills a table of its own, and `passes/handlers.py` joins them. A handler takes the
specialiser and then the call's arguments. It gives the result, or None to pass the call on.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from s2s.ir.nodes import Value
from s2s.ir.opcodes import Opcode
from s2s.ir.types import Known

F = TypeVar("F", bound=Callable[..., Any])


class Handlers:
    def __init__(self, *tables: Handlers) -> None:
        """Join tables. Where several handle one call, they are asked in this order."""
        self.operations: dict[Opcode, Callable[..., Sequence[Value]]] = {}
        self.functions: dict[Known, list[Callable[..., Value | None]]] = {}
        # These see the call of any known function first, as (s, function, args, names).
        self.interceptors: list[Any] = [
            handler for table in tables for handler in table.interceptors
        ]
        for table in tables:
            self.operations |= table.operations
            for function, handlers in table.functions.items():
                self.functions.setdefault(function, []).extend(handlers)

    def operation(self, *codes: Opcode) -> Callable[[F], F]:
        """The handler takes (s, op, *args), and gives the operation's results."""
        return lambda handler: self.operations.update(dict.fromkeys(codes, handler)) or handler

    def function(self, *functions: Any) -> Callable[[F], F]:
        assert self.functions.keys().isdisjoint(map(Known, functions)), functions
        return lambda found: self.functions.update({Known(f): [found] for f in functions}) or found
