"""Adds up the price of each operation, times how often it runs.

The trips of some loops cannot be known ahead, as in `while error > tolerance`. Those loops, and
the functions that stay separate, are counted as they run. The formula then has one more row for
each, which gives the cost of one trip or call.
"""

from __future__ import annotations

import operator
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from inspect import Parameter
from typing import NamedTuple

from s2s.calling.cache import Estimate
from s2s.environment.observe import World
from s2s.errors import Obstacle, Span
from s2s.helpers import checks
from s2s.ir import syntax
from s2s.ir.nodes import Block, Function, Op, Value, constant, definitions, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.recursion import deep
from s2s.passes.analysis.work import PRODUCTS, RATES, callbacks, is_callback, prices
from s2s.passes.analysis.work.formulas import Factors, Formulas, Sum, Term
from s2s.passes.analysis.work.restarts import restartable
from s2s.passes.analysis.work.sizes import Sizes, Sketch, largest


@dataclass
class Row:
    """The cost of the call, or of one trip of something that is counted."""

    counted: Op | Function | None = None
    # By the place of the nearest loop or function around an operation, and by its own place.
    interpreter: dict[tuple[Span | None, Span | None], Sum] = field(
        default_factory=lambda: defaultdict(Sum)
    )
    elements: dict[Span | None, Sum] = field(default_factory=lambda: defaultdict(Sum))
    library: Sum = field(default_factory=Sum)


class Frequency(NamedTuple):
    """How often a block runs: so many times for each occurrence of a row."""

    row: Row
    times: Factors = ()
    scope: Span | None = None  # of the nearest loop or function around it

    def scaled(self, factor: Term | None) -> Frequency:
        return self._replace(times=(*self.times, factor))


class Work:
    """The cost of a derivative. It reads the optimised IR, before a back end has changed that."""

    def __init__(self, derivative: Function, world: World) -> None:
        self.derivative, self.formulas = derivative, Formulas()
        self.sizes = Sizes(world, self.formulas)
        self.rows = [Row()]
        self.frequencies: dict[Block, Frequency] = {}
        self.compiling = prices.COMPILING
        self.loops: list[Op] = []
        self.weight: Factors = ()
        self._define_parameters()
        self._block(derivative.body, Frequency(self.rows[0]))
        # The sizes of a callback's arrays are not known, so its prices alone would be too low.
        self.weight = (4.0,)
        for callback in callbacks(derivative, RATES):
            self._block(callback.body, self._counted(callback))
        self.may_restart = [row.counted in self._restartable for row in self.rows[1:]]

    @cached_property
    def _restartable(self) -> set[Op | Function]:
        return restartable(self.derivative)

    def _define_parameters(self) -> None:
        assert self.derivative.signature
        listed = self.derivative.signature.parameters.values()
        for k, (param, var) in enumerate(zip(listed, self.derivative.body.params)):
            source = {
                Parameter.VAR_POSITIONAL: f"args[{k}:]",
                Parameter.KEYWORD_ONLY: f"kwargs[{param.name!r}]",
                Parameter.VAR_KEYWORD: "kwargs",
            }.get(param.kind, f"args[{k}]")  # type: ignore[call-overload]
            self.sizes.define(var, Sketch(self.formulas.let(source)))

    @deep
    def _block(self, block: Block, often: Frequency) -> None:
        self.frequencies[block] = often
        for op in block.ops:
            if op.is_loop:
                self._loop(op, often)
            elif op.code is Opcode.IF:
                self._branch(op, often)
            elif op.regions:  # of a `try`, only the body
                self._block(op.regions[0], often)
                self._pass_on(op.regions[0].yields * (op.code is not Opcode.PULLBACK), op.results)
            elif op.code is Opcode.INVOKE:
                self._call(op)
            elif is_callback(op, PRODUCTS):
                self._product(op, often)
            else:
                self.sizes.follow(op, None if often.row.counted else often.times)
                self._charge(op, often, prices.price(op, self.sizes))

    def _charge(self, op: Op, often: Frequency, price: prices.Price) -> None:
        row, times = often.row, often.times
        row.interpreter[often.scope, op.span].add(price.interpreter, *times)
        row.elements[op.span].add(*price.elements, *times)
        row.library.add(*price.library, *times)
        self.compiling += prices.compiling(op, price)

    def _pass_on(self, values: Sequence[Value], variables: Sequence[Value]) -> None:
        """Give the variables the sizes of the values. Their numbers may differ."""
        for value, var in zip(values, variables):
            sketch = self.sizes[value]
            if var not in self.sizes.sketches or not any(self.sizes[var].extent):
                self.sizes.define(var, sketch._replace(number=None))  # type: ignore[arg-type]

    def _counted(self, counted: Op | Function) -> Frequency:
        self.rows.append(Row(counted))
        if isinstance(counted, Op) and counted.span:
            # By this very object it is told, later, from other loops that come from its line.
            counted.span = Span(*counted.span)
        return Frequency(self.rows[-1], self.weight, counted.span)

    def _call(self, op: Op) -> None:
        body = op.callee.body
        if body not in self.frequencies:
            for param, arg in zip(body.params, op.args):
                self.sizes.define(param, self.sizes[arg])
            often = self._counted(op.callee)
            self._charge(op, often, prices.Price(4 * prices.ON_NUMPY_NUMBERS))
            self._block(body, often)
        self._pass_on(body.yields, op.results)

    def _product(self, closure: Op, often: Frequency) -> None:
        """The colours of a sparse derivative are not known ahead, so this takes a usual number."""
        body = constant(closure.args[0]).body
        for param, arg in zip(body.params, closure.args[2:]):
            self.sizes.define(param, self.sizes[arg])
        given = (self.sizes[arg] for arg in closure.args[2:])
        size = largest([item.extent for sketch in given for item in sketch.items or [sketch]])
        self.sizes.define(body.params[-1], Sketch(shape=(self.formulas.product(size), 8.0)))
        self._block(body, often)

    def _branch(self, op: Op, often: Frequency) -> None:
        test, let = self.sizes[op.args[0]].number, self.formulas.let
        raises = [_raises(region) for region in op.regions]
        decided = test is not None and often.scope is None and test not in self.formulas.guesses
        if any(raises):
            shares: Factors = tuple(float(not raising) for raising in raises)
        elif decided:
            shares = let("1 if {} else 0", test), let("0 if {} else 1", test)
        else:
            shares = 0.5, 0.5
        for region, share in zip(op.regions, shares):
            forward = self.frequencies.get(region.forward) if region.forward else None
            self._block(region, forward or often.scaled(share))
            self._pass_on(region.yields, op.results)
        for result, *values in zip(op.results, *(region.yields for region in op.regions)):
            then, otherwise = (self.sizes[value].number for value in values)
            if decided and (number := let("{} if {} else {}", then, test, otherwise)):
                self.sizes.define(result, Sketch(number=number))

    def _loop(self, op: Op, often: Frequency) -> None:
        (body,) = op.regions
        self.loops.append(op)
        self.sizes.define(body.params[0], self.sizes.item_of(self.sizes[op.args[0]]))
        self._pass_on(op.args[1:], body.params[1:])
        if body.forward and body.forward in self.frequencies:
            inside = self.frequencies[body.forward]
        else:
            trips = self._trips(op)
            if trips is None or trips in self.formulas.guesses and op in self._restartable:
                inside = self._counted(op)
            else:
                inside = often.scaled(trips)._replace(scope=op.span)
        self._charge(op, inside, prices.Price(prices.ON_NUMPY_NUMBERS))
        self._block(body, inside)
        self._pass_on(body.yields[1:], op.results)

    def _trips(self, loop: Op) -> Term | None:
        (body,) = loop.regions
        if constant(body.yields[0]) is not False:
            return None  # it has a `break`
        if loop.code is Opcode.FOR:
            return self.sizes[loop.args[0]].length
        tests = [op.args[0] for op in walk(body) if op.code is Opcode.REQUIRE]
        return self._steps(loop, tests[0]) if len(tests) == 1 else None

    def _steps(self, loop: Op, test: Value) -> Term | None:
        """The trips of a loop such as `while t < end: t += step`."""
        defs, sizes = definitions(loop.regions[0]), self.sizes

        def made(value: Value) -> Op | None:
            while value in defs and defs[value].code is Opcode.LET:
                value = defs[value].args[0]
            return defs.get(value)

        compared = made(test)
        if not (compared and compared.applies(operator.lt, operator.le, operator.gt, operator.ge)):
            return None
        for start, param, end, _ in loop.carries():
            step = made(end)
            moves = step and step.applies(operator.add, operator.sub) and step.args[0] is param
            if step and moves and param in compared.args:
                bound = compared.args[compared.args[0] is param]
                numbers = [sizes[value].number for value in (bound, start, step.args[1])]
                sign = "" if step.applies(operator.add) else "-"
                return self.formulas.let(f"max(({{}} - {{}}) / {sign}{{}}, 0)", *numbers)
        return None

    def written(
        self, lines: Sequence[tuple[str, Op | None]], obstacles: Sequence[Obstacle]
    ) -> Estimate:
        """The estimate for the module with these lines, where a back end met these obstacles."""
        rows = "".join(f"({', '.join(map(str, _sums(row, obstacles)))}), " for row in self.rows)
        counters = [
            (number, k, self.may_restart[k - 1])
            for k, row in enumerate(self.rows[1:], 1)
            for number, (text, op) in enumerate(lines, 1)
            if _opens(text, op, row.counted)
        ]
        place = next((loop.span for loop in self.loops if loop.span), self.derivative.span)
        return Estimate(
            self.formulas.function("def estimate(args, kwargs):", f"({rows})"),
            len(self.rows),
            counters,
            self.compiling,
            (place.file, place.line) if place else ("<unknown>", 0),
            [(o.span.file, o.span.line, o.note, o.complaint) for o in obstacles],
        )


def _raises(block: Block) -> bool:
    return any(op.applies(syntax.throw, checks.refuse) for op in block.ops)


def _opens(text: str, op: Op | None, counted: Op | Function | None) -> bool:
    """Whether a line of the module is the head of what is counted."""
    if isinstance(counted, Function):
        return bool(re.match(rf"def {re.escape(counted.name)}_*\(", text))
    return bool(op and counted and op.is_loop and op.span and op.span is counted.span)


def _sums(row: Row, obstacles: Sequence[Obstacle]) -> list[Sum]:
    """The seconds with NumPy, in machine code, and in Python on account of each obstacle."""
    numpy, compiled, left = Sum(), Sum(), [Sum() for _ in obstacles]
    blamed = {obstacle.scope: total for obstacle, total in reversed(list(zip(obstacles, left)))}
    for (scope, own), seconds in row.interpreter.items():
        numpy.include(seconds)
        compiled.include(seconds, prices.INTERPRETER_LEFT)
        for place in (scope, own):
            if place and place in blamed:
                blamed[place].include(seconds)
                break
    for own, seconds in row.elements.items():
        numpy.include(seconds)
        compiled.include(seconds, 1.0 if own in blamed else prices.ELEMENTS_LEFT)
    numpy.include(row.library)
    compiled.include(row.library)
    if row.counted is None:
        compiled.add(prices.KERNEL_CALL)
    return [numpy, compiled, *left]
