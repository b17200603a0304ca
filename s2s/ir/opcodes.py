"""The kinds of operation, and the stages of compilation at which each may appear."""

from __future__ import annotations

from enum import Enum, auto


class Opcode(Enum):
    """How to read an `Op`. Early exits are not operations: the front end nests what follows one
    in the other branch, and a loop body yields whether to stop."""

    APPLY = auto()  # results = prim(args); `names` gives each argument's keyword, "*", "**" or None
    LET = auto()  # a copy that gives a value a name
    IF = auto()  # args [condition]; regions [then, else], whose yields become the results
    FOR = auto()  # args [iterable, *initial]; the body takes [item, *carried], yields [stop, ...]
    WHILE = auto()  # as FOR, with None for the iterable and the item
    REQUIRE = auto()  # in a WHILE body: leave, with the carried values unchanged, unless args[0]
    TRY = auto()  # args [exception types]; regions [body, handler]; the handler takes the exception
    WITH = auto()  # args [manager]; the body takes what the manager gives
    INVOKE = auto()  # a call of `callee`
    PULLBACK = auto()  # a nested function, whose one region may read any earlier value
    EXTERN = auto()  # reads `link`: data that lives outside the function
    HOLDER = auto()  # gives the module or cell through which `link` is written
    SECTION = auto()  # the heading `label`, in the output

    CALL = auto()  # args [callee, *arguments]
    METHOD = auto()  # args [receiver, *arguments]; the method's name is `label`
    GLOBAL = auto()  # reads the variable `label` of the enclosing module or function
    IMPORT = auto()  # gives the module `label`
    START = auto()  # in a generator: gives the state of the loop that consumes it
    YIELD = auto()  # args [item, state]; gives whether that loop stops, and its new state
    KEEP = auto()  # args [state, value]; a resumable generator saves its variable `label`
    RECALL = auto()  # args [state]; gives that variable, which may have no value
    VERBATIM = auto()  # a class or a coroutine that runs as it stands; args are what it captures
    CLOSURE = auto()  # args [*captured, *defaults]; `callee` takes the captured values first
    RULE = auto()  # a CALL whose arithmetic belongs to the derivative

    # Enum's own hash runs Python code, and the passes look opcodes up in their inner loops.
    __hash__ = object.__hash__

    def __str__(self) -> str:
        return self.name.lower()


_CONTROL = {
    *(Opcode.LET, Opcode.IF, Opcode.FOR, Opcode.WHILE, Opcode.REQUIRE, Opcode.TRY, Opcode.WITH),
}
# What the front end writes. Specialisation resolves all but the control flow.
_SOURCE = _CONTROL | {
    *(Opcode.CALL, Opcode.METHOD, Opcode.GLOBAL, Opcode.IMPORT),
    *(Opcode.START, Opcode.YIELD, Opcode.KEEP, Opcode.RECALL, Opcode.VERBATIM, Opcode.CLOSURE),
}
_TYPED = _CONTROL | {
    *(Opcode.APPLY, Opcode.INVOKE, Opcode.PULLBACK, Opcode.EXTERN, Opcode.HOLDER, Opcode.SECTION),
}
# What the IR may hold after each stage.
ALLOWED = {
    "lower": _SOURCE,
    "specialise": _TYPED,
    "differentiate": _TYPED | {Opcode.CALL, Opcode.METHOD, Opcode.RULE},
    "expand": _TYPED,
    "optimise": _TYPED,
    "save": _TYPED,
}
