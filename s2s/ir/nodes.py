"""Values, operations, blocks and functions. `opcodes.py` lists the kinds of operation."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from s2s.errors import Span
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Closure, Hint, Link, OfClass, Recorded, Refusal, RuleOf, Verbatim
from s2s.ir.recursion import deep
from s2s.ir.types import ANY, NOTHING, Type, type_of_constant

if TYPE_CHECKING:
    from s2s.ir.primitive import Primitive


@dataclass(eq=False, slots=True)
class Var:
    name: str | None = None
    type: Type = ANY
    keep: bool = False  # the reader expects this name, so it is not folded into an expression
    original: Var | None = None  # it holds the value of that variable again, so shares its name

    def again(self) -> Var:
        return replace(self, original=self.original or self)


class Temporary(str):
    """The name of a value that the model leaves unnamed, or of that value's derivative.

    The emitter adds a number to the `stem`, the same for all names that have one `key`.
    """

    prefix: str
    stem: str
    key: object

    def __new__(cls, stem: str = "t", prefix: str = "", key: object = None) -> Temporary:
        name = super().__new__(cls, prefix + stem)
        name.prefix, name.stem, name.key = prefix, stem, key or object()
        return name


class Const:
    """A literal, function, class or module. With a `name`, it is printed by that name."""

    __slots__ = ("name", "type", "value")

    def __init__(self, value: Any, name: str | None = None) -> None:
        self.value, self.name, self.type = value, name, type_of_constant(value)


Value = Var | Const

P = TypeVar("P")

UNBOUND = Const(None)
UNBOUND.type = NOTHING
UNKNOWN: Any = object()


def constant(value: Value) -> Any:
    """What the value is known to be, or UNKNOWN."""
    known = value.type.known
    return known[0].value if known is not None and len(known) == 1 else UNKNOWN


def identity(value: Value) -> Any:
    """A key that is equal for interchangeable values."""
    return value if isinstance(value, Var) else (value.type.known, value.name)


@dataclass(eq=False, slots=True)
class Block:
    params: list[Var] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    yields: list[Value] = field(default_factory=list)
    # For a block of the reverse sweep, the forward block that it reverses: the body of
    # `for i in reversed(range(n))` has that of `for i in range(n)`. It may read that block's
    # values, `i` among them, until the `save` pass stores them.
    forward: Block | None = None


class Carry(NamedTuple):
    """One carried value: before the loop, at each end of a trip, and after the loop."""

    start: Value
    param: Var
    end: Value
    result: Var


@dataclass(eq=False, slots=True)
class Op:
    code: Opcode
    args: list[Value] = field(default_factory=list)
    results: list[Var] = field(default_factory=list)
    regions: list[Block] = field(default_factory=list)
    span: Span | None = None
    prim: Primitive | None = None
    names: tuple[str | None, ...] = ()
    payload: Payload = None
    derived: bool = False  # it belongs to the derivative, not to the model

    @property
    def result(self) -> Var:
        return self.results[0]

    def held(self, kind: type[P]) -> P:
        """The payload, which must be of this kind."""
        assert isinstance(self.payload, kind), (self.code, self.payload)
        return self.payload

    @property
    def callee(self) -> Function:
        return self.held(Function)

    @property
    def link(self) -> Link:
        return self.held(Link)

    @property
    def label(self) -> str:
        return self.held(str)

    @property
    def refusal(self) -> str | None:
        return self.payload.message if isinstance(self.payload, Refusal) else None

    @property
    def cls(self) -> Any:
        return self.payload.cls if isinstance(self.payload, OfClass) else None

    @property
    def is_loop(self) -> bool:
        return self.code in (Opcode.FOR, Opcode.WHILE)

    @property
    def function(self) -> Any:
        """The Python function that an `apply` runs."""
        return self.prim.function if self.prim else None

    def applies(self, *functions: Any) -> bool:
        """Whether this is an `apply` of one of these very functions."""
        return id(self.prim.function if self.prim else None) in map(id, functions)

    def carries(self) -> list[Carry]:
        """The values that a loop passes from each trip to the next."""
        (body,) = self.regions
        return list(map(Carry, self.args[1:], body.params[1:], body.yields[1:], self.results))

    def keywords(self) -> tuple[str | None, ...]:
        """`names`, filled out to one for each argument."""
        return self.names or (None,) * len(self.args)


@dataclass(eq=False)
class Function:
    """A function whose body yields one value."""

    name: str
    body: Block
    span: Span | None = None
    signature: inspect.Signature | None = None  # of the parameters that follow the captured
    captured: int = 0
    doc: str | None = None
    generator: bool = False
    plain: bool = True  # it holds no syntax that the front end could not lower
    changes_outside: bool = False  # it calls unseen code that may change the program's containers
    wrappers: list[Function] = field(default_factory=list)  # public functions that just call it


Payload = (
    Function | Link | str | Verbatim | RuleOf | Refusal | OfClass | Closure | Recorded | Hint | None
)


def walk(block: Block) -> Iterator[Op]:
    """Every operation in the block, each before those in its regions."""
    stack = [iter(block.ops)]
    while stack:
        for op in stack[-1]:
            yield op
            if op.regions:
                stack.append(iter([inner for region in op.regions for inner in region.ops]))
                break
        else:
            stack.pop()


def walk_op(op: Op) -> Iterator[Op]:
    """The operation, and every operation in its regions."""
    return walk(Block(ops=[op]))


def blocks(block: Block) -> Iterator[Block]:
    yield block
    for op in walk(block):
        yield from op.regions


def uses(block: Block) -> Iterator[Var]:
    """Every reading of a variable in the block, with repeats."""
    for inner in blocks(block):
        for op in inner.ops:
            yield from (arg for arg in op.args if isinstance(arg, Var))
        yield from (value for value in inner.yields if isinstance(value, Var))


def defined(block: Block) -> Iterator[Var]:
    """The variables that the block itself defines, leaving out its regions."""
    yield from block.params
    for op in block.ops:
        yield from op.results


def defined_flat(block: Block) -> list[Var]:
    """Until values are saved, the reverse sweep also reads those inside a `with` or a `try`."""
    inner = [
        region for op in block.ops if op.code in (Opcode.WITH, Opcode.TRY) for region in op.regions
    ]
    return [*defined(block), *(var for region in inner for var in defined_flat(region))]


@deep
def free_variables(block: Block, known: dict[Block, list[Var]] | None = None) -> list[Var]:
    """`known` keeps the answers, for a caller that asks about nested blocks too."""
    known = {} if known is None else known
    if block not in known:
        read = [*(arg for op in block.ops for arg in op.args), *block.yields]
        for region in (region for op in block.ops for region in op.regions):
            read += free_variables(region, known)
        inside = set(defined(block))
        known[block] = [v for v in dict.fromkeys(read) if isinstance(v, Var) and v not in inside]
    return known[block]


def definitions(block: Block) -> dict[Value, Op]:
    return {result: op for op in walk(block) for result in op.results}


def substitute(block: Block, mapping: Mapping[Any, Value]) -> None:
    for inner in blocks(block):
        for op in inner.ops:
            op.args = [mapping.get(arg, arg) for arg in op.args]
        inner.yields = [mapping.get(value, value) for value in inner.yields]


@deep
def copy_block(block: Block, mapping: dict[Any, Any]) -> Block:
    """A copy with fresh variables. `mapping` renames free ones, and learns the fresh ones."""

    def fresh(variables: list[Var]) -> list[Var]:
        mapping.update((var, replace(var)) for var in variables)
        return [mapping[var] for var in variables]

    new = mapping[block] = Block(
        fresh(block.params), forward=mapping.get(block.forward, block.forward)
    )
    for op in block.ops:
        args = [mapping.get(arg, arg) for arg in op.args]
        regions = [copy_block(region, mapping) for region in op.regions]
        new.ops.append(replace(op, args=args, regions=regions, results=fresh(op.results)))
    new.yields = [mapping.get(value, value) for value in block.yields]
    return new


def functions(entry: Function) -> list[Function]:
    """`entry` and every function that it reaches."""
    found = [entry]
    for function in found:
        for op in walk(function.body):
            if type(op.payload) is Function and op.payload not in found:
                found.append(op.payload)
            for arg in op.args:
                if type(arg) is Const and type(arg.value) is Function and arg.value not in found:
                    found.append(arg.value)
    return found


def operations(entry: Function) -> list[Op]:
    """Every operation in `entry` and in the functions that it reaches."""
    return [op for function in functions(entry) for op in walk(function.body)]


class Builder:
    """Appends untyped operations to a block. Specialisation gives them their types."""

    def __init__(self, block: Block | None = None, span: Span | None = None) -> None:
        self.block = block or Block()
        self.span = span

    def add(self, code: Opcode, args: Sequence[Any] = (), **rest: Any) -> Var:
        """Append an operation with one result. Arguments that are not values become constants."""
        result = Var()
        values = [arg if isinstance(arg, Var | Const) else Const(arg) for arg in args]
        self.block.ops.append(Op(code, values, [result], span=self.span, **rest))
        return result

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Var:
        names = (None,) * (len(args) + 1) + tuple(keywords)
        return self.add(Opcode.CALL, [function, *args, *keywords.values()], names=names)

    def let(self, name: str | None, value: Value, keep: bool = True) -> Var:
        result = self.add(Opcode.LET, [value])
        result.name, result.keep = name, keep
        return result

    def region(self, build: Callable[[], Sequence[Value]], block: Block | None = None) -> Block:
        """Fill a nested block with what `build` appends, yielding what it returns."""
        outer, self.block = self.block, block or Block()
        try:
            self.block.yields = list(build())
            return self.block
        finally:
            self.block = outer

    def nest(self, code: Opcode, args: list[Value], regions: list[Block], count: int) -> list[Var]:
        results = [Var() for _ in range(count)]
        self.block.ops.append(Op(code, args, results, regions, self.span))
        return results
