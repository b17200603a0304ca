"""What an operation holds besides its arguments. `Op.payload` is one of these, or None."""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from s2s.ir.nodes import Block, Function, Op, Var


class Link(NamedTuple):
    """One way to reach a value from a function, class or module."""

    owner: Any
    how: str  # a key of `READERS`, in environment/observe.py
    key: Any
    volatile: bool = False  # the program itself may rebind it

    @property
    def place(self) -> tuple[Any, ...]:
        """Equal for links to one variable."""
        home = self.owner.__globals__ if self.how == "global" else self.owner
        return id(home), self.how, self.key

    @property
    def name(self) -> str:
        return str(self.owner.__code__.co_freevars[self.key] if self.how == "cell" else self.key)


class Verbatim(NamedTuple):
    """A nested definition that runs as it stands: its line, and the variables that it captures."""

    line: int
    captured: tuple[str, ...]


class RuleOf(NamedTuple):
    """The function whose derivative a RULE computes."""

    function: Any


class Refusal(NamedTuple):
    """Why no derivative can pass through an APPLY. It is raised only if one has to."""

    message: str


class OfClass(NamedTuple):
    """The class of the named tuple that an APPLY makes, or to which it narrows a value."""

    cls: Any


class Closure(NamedTuple):
    """The code of a nested function, and the live function in whose module it lies."""

    function: Function
    scope: Any

    @property
    def origin(self) -> str:
        """Tells it from every other nested function, when the program runs."""
        span, name = self.function.span, self.function.name
        if not (getattr(self.scope, "__module__", None) or "").startswith("s2s."):
            return f"{name}:{span.line}:{span.column}" if span else name
        # In s2s's own code, the functions that one function defines have different names.
        outer, first = self.scope.__name__.strip("_"), self.scope.__code__.co_firstlineno
        named = outer and name.isidentifier() and name != "anonymous"
        return f"{outer}.{name}" if named or not span else f"{outer}.{name}+{span.line - first}"


class Recorded(NamedTuple):
    """Where a checkpointed loop first computed a value that its replay reads back."""

    block: Block
    before: Op | None
    value: Var
    copied: bool = False


class Hint(Enum):
    """What one pass tells a later one about an operation."""

    IN_PLACE = "in place"  # this sum may overwrite its first operand
    DROPS_DISCARDED = "drops discarded"  # this `np.where` has only inf and NaN to remove
    ANY_ORDER = "any order"  # the sums in this loop, or in one over this range, may be reordered
    NUMBERS_GROW = "numbers grow"  # what this loop turns into an array may start as that array
    TYPED = "typed"  # a back end wrote this call, and its types are to be kept
    HOISTED = "hoisted"  # this IF runs a loop's invariant part, if the loop has a trip
