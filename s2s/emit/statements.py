"""Writes a function: its blocks, and the statements that have a body."""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from s2s.emit.assignments import Assignments
from s2s.emit.flatten import flatten
from s2s.emit.lines import Line, Lines, comment, indented
from s2s.helpers import checks, solvers
from s2s.ir import syntax
from s2s.ir.nodes import (
    UNBOUND,
    Block,
    Const,
    Function,
    Op,
    Value,
    Var,
    free_variables,
    functions,
    walk,
)
from s2s.ir.opcodes import Opcode
from s2s.ir.recursion import deep
from s2s.passes.entry import REVERSE
from s2s.passes.polish.halves import QUIET_REVERSE

# The checks that raise NotDifferentiable, which the model's own handlers must not catch.
_REFUSALS = (
    checks.refuse,
    checks.no_tangent,
    checks.check_inexact,
    checks.check_container,
    checks.as_numeric,
    checks.as_factor,
)


def _may_refuse(op: Op) -> bool:
    """The helpers of solvers refuse too, where a solve has failed."""
    home = getattr(op.function, "__module__", None) or ""
    return op.code is Opcode.INVOKE or op.applies(*_REFUSALS) or home.startswith(solvers.__name__)


class Ending(NamedTuple):
    """The variables to which a branch or a loop body assigns its yields when it ends.

    A loop body yields one more value before those, which says whether to `break`.
    """

    names: Sequence[str]
    targets: Sequence[Var]
    loop: bool = False

    def assigned(self, yields: Sequence[Value]) -> Sequence[Value]:
        return yields[1:] if self.loop else yields


class FunctionWriter(Assignments):
    labelling, label = False, ""

    @deep
    def block(
        self, block: Block, ending: Ending | None, yields: Sequence[Value] | None = None
    ) -> Lines:
        """The block's lines. With no `ending` it is a function's body, and ends in `return`."""
        yields = block.yields if yields is None else yields
        if ending:
            self.wish_for(ending, yields)
        self.release(self.live.entry[block])
        lines: Lines = []
        ops = [
            op for op in block.ops if op not in self.plan.inline and op not in self.plan.in_heads
        ]
        for op in ops:
            if ending and ending.loop and op is ops[-1] and self.decides_stop(op, yields):
                return lines + self.branches(op, ending, yields)
            label = self.labelled(op)
            written = self.statement(op)
            if written:
                lines += [*label, *written]
            elif label:
                self.label = ""
            self.release(self.live.after[op])
        if ending:
            return lines + self.end(ending, yields)
        return lines if yields[0] is UNBOUND else [*lines, Line(f"return {self.bare(yields[0])}")]

    def wish_for(self, ending: Ending, yields: Sequence[Value]) -> None:
        """Prefer for each yield the name that it will be assigned to, which saves a copy."""
        for value, name, target in zip(ending.assigned(yields), ending.names, ending.targets):
            self.wishes.setdefault(value, (name, target))
            while (made := self.plan.defs.get(value)) and made.function is syntax.accumulate:
                value = made.args[0]  # the sum so far
                if value in self.names or getattr(value, "name", None) != target.name:
                    break
                self.wishes.setdefault(value, (name, target))

    def end(self, ending: Ending, yields: Sequence[Value]) -> Lines:
        lines = self.copies(ending.names, ending.assigned(yields))
        stop = yields[0] if ending.loop and yields[0] is not UNBOUND else Const(False)
        if isinstance(stop, Const):
            return [*lines, Line("break")] if stop.value else lines
        test = self.text(stop)
        if lines and self.names_read(stop).intersection(ending.names):
            flag = Var("stop")
            self.held.update(ending.names)
            lines.insert(0, Line(f"{self.name(flag)} = {test}"))
            test = self.names[flag]
        return lines + indented(f"if {test}:", [Line("break")])

    def decides_stop(self, op: Op, yields: Sequence[Value]) -> bool:
        """Whether a loop body ends in an `if` whose branches can each end in their own `break`."""
        results = set(op.results)
        folded = any(
            results.intersection(self.plan.variables([v])) for v in yields if v not in results
        )
        return op.code is Opcode.IF and yields[0] in results and not folded

    def labelled(self, op: Op) -> Lines:
        """The comment that says which of the model's statements the operation differentiates."""
        text = op.span.statement if op.span and self.labelling else ""
        if op.regions and op not in self.plan.conditionals:
            self.label = ""
        elif text and text != self.label and not text.startswith("def "):
            self.label = text
            return [comment(text)]
        return []

    def region(
        self, block: Block, ending: Ending | None, yields: Sequence[Value] | None = None
    ) -> Lines:
        held, self.label = set(self.held), ""
        lines = self.block(block, ending, yields)
        self.held, self.label = held, ""
        return lines

    def results(self, op: Op, dying: Iterable[Var]) -> tuple[Ending, set[str]]:
        """Name the results before the regions that assign them. Also gives the names held after."""
        # A pullback reads its parent's variables later, so no result may share a name with one.
        closes = any(
            inner.code is Opcode.PULLBACK for region in op.regions for inner in walk(region)
        )
        during = set(self.held)
        dying = set() if closes else set(dying)
        self.release(dying)
        by_name = sorted(dying, key=lambda var: self.names[var], reverse=True)
        earlier = {var.name: var for var in by_name}
        names = [self.name(result, earlier.get(result.name)) for result in op.results]
        after = self.held
        self.held = during | set(names) if closes else during
        return Ending(names, op.results), after

    # Statements

    def statement(self, op: Op) -> Lines:
        if op.regions and op not in self.plan.conditionals:
            return getattr(self, f"write_{op.code}")(op)
        if op.code is Opcode.SECTION:
            self.labelling = op.label in (REVERSE, QUIET_REVERSE)
            return [Line(""), comment(op.label)] if op.label else []
        if op.code is Opcode.REQUIRE:
            self.release(self.live.before[op])
            return indented(f"if {self.negation(op.args[0])}:", [Line("break")], op)
        return [Line(text, op.span, op) for text in self.simple(op)]

    def write_if(self, op: Op) -> Lines:
        return self.branches(op)

    def branches(self, op: Op, outer: Ending | None = None, yields: Sequence[Value] = ()) -> Lines:
        """With `outer`, each branch ends as the enclosing loop body does."""
        test, opposite = self.text(op.args[0]), self.negation(op.args[0])
        self.release(self.live.before[op])
        if outer:
            inner: list[dict[Value, Value]] = [
                dict(zip(op.results, region.yields)) for region in op.regions
            ]
            then, otherwise = (
                self.region(region, outer, [given.get(value, value) for value in yields])
                for region, given in zip(op.regions, inner)
            )
        else:
            ending, after = self.results(op, self.live.within[op])
            then, otherwise = (self.region(region, ending) for region in op.regions)
            self.held = after
        if not then:
            return indented(f"if {opposite}:", otherwise, op) if otherwise else []
        lines = indented(f"if {test}:", then, op)
        if then[-1].text == "break" and outer:
            return lines + otherwise
        if _is_one_if(otherwise):
            return [*lines, otherwise[0]._replace(text=f"el{otherwise[0].text}"), *otherwise[1:]]
        return lines + (indented("else:", otherwise) if otherwise else [])

    def enter_loop(self, op: Op) -> tuple[list[str], Lines]:
        """Name the carried values, and give them their first values."""
        reading = set(self.plan.variables(op.args[:1]))
        self.release(self.live.before[op] - (reading - set(op.args[1:])))
        pinned = {self.names[var] for var in reading & self.live.before[op]}
        names = []
        for start, param, _, result in op.carries():
            # The iterable is read after these assignments, so only its own variable may be kept.
            guarded = pinned - {self.names.get(start, "")} - self.held
            self.held |= guarded
            if result in self.wishes:
                self.wishes[param] = self.wishes[result]
            names.append(self.name(param, start))
            self.held -= guarded
        lines = self.copies(names, op.args[1:])
        self.held -= pinned - set(names)
        return names, lines

    def write_for(self, op: Op) -> Lines:
        (body,), iterable = op.regions, self.text(op.args[0])
        item, *carried = body.params
        names, lines = self.enter_loop(op)
        after = set(self.held)
        self.release(self.live.entry[body])
        ending = Ending(names, carried, loop=True)
        self.wish_for(ending, body.yields)
        target = self.loop_target(body)
        self.live.entry[body] = set()
        inside = self.region(body, ending)
        self.held = after
        self.names.update(zip(op.results, names))
        head = f"for {target} in {iterable}:" if op.code is Opcode.FOR else "while True:"
        first = inside[0].op if inside else None
        if op.code is Opcode.WHILE and first and first.code is Opcode.REQUIRE:
            head, inside = f"while {self.text(first.args[0])}:", inside[2:]
        return lines + indented(head, inside, op)

    write_while = write_for

    def loop_target(self, body: Block) -> str:
        """What follows `for`. An item that is only unpacked is unpacked there."""
        item, first = body.params[0], body.ops[0] if body.ops else None
        if first is None or first.code is not Opcode.LET or len(first.results) == 1:
            return self.target(item)
        self.plan.in_heads.add(first)
        return ", ".join(map(self.target, first.results))

    def write_try(self, op: Op) -> Lines:
        body, handler = op.regions
        caught = [self.text(arg) for arg in op.args]
        ending, after = self.results(op, ())
        lines = indented("try:", self.region(body, ending), op)
        reached = (op for function in functions(Function("", body)) for op in walk(function.body))
        if any(map(_may_refuse, reached)):
            refusal = self.linker.refer(checks.NotDifferentiable)
            lines += indented(f"except {refusal}:", [Line("raise")])
        head = "except " + (caught[0] if len(caught) == 1 else f"({', '.join(caught)})")
        (error,) = handler.params
        if self.plan.counts[error]:
            # Python unbinds this name when the handler ends, so no result may have it.
            self.held |= after
            error.name, error.keep = "caught", False
            self.wishes[error] = "", error
            self.reserved = self.reserved | {self.name(error)}
            head += f" as {self.names[error]}"
        lines += indented(f"{head}:", self.region(handler, ending))
        self.held = after
        self.release(self.live.before[op])
        return lines

    def write_with(self, op: Op) -> Lines:
        (body,), head = op.regions, f"with {self.text(op.args[0])}"
        self.release(self.live.before[op])
        ending, after = self.results(op, self.live.after[op] - set(op.results))
        if self.plan.counts[body.params[0]]:
            head += f" as {self.name(body.params[0])}"
        lines = indented(f"{head}:", self.region(body, ending), op)
        self.held = after
        self.live.after[op] = self.live.after[op] & set(op.results)
        return lines

    def write_pullback(self, op: Op) -> Lines:
        (body,) = op.regions
        op.result.name = "pullback"
        name, self.enclosing, self.labelling = self.name(op.result), set(self.held), True
        head = f"def {name}({self.name(body.params[0])}):"
        outer, self.declared = self.declared, {}
        inside = self.region(body, None)
        inside = self.declarations(self.enclosing) + _without_leading_gap(inside)
        self.declared = outer | self.declared
        self.reserved = self.reserved.union(*map(self.names_read, free_variables(body)))
        self.enclosing, self.labelling = set(), False
        return [Line(""), *indented(head, inside, op), Line("")]

    def parameters(self, default: Callable[[inspect.Parameter], str]) -> str:
        """Name the parameters. Returns what goes between the parentheses of the `def`."""
        signature, params = self.function.signature, self.function.body.params
        listed = list(signature.parameters.values()) if signature else []
        captured = len(params) - len(listed)
        self.names.update((var, param.name) for var, param in zip(params[captured:], listed))
        self.held.update(param.name for param in listed)
        texts = [self.name(var) for var in params[:captured]]

        def shown(param: inspect.Parameter) -> inspect.Parameter:
            text = param.empty if param.default is param.empty else _Text(default(param))
            return param.replace(annotation=param.empty, default=text)

        if listed:
            texts.append(str(inspect.Signature([shown(param) for param in listed]))[1:-1])
        return ", ".join(texts)

    def write(self, name: str, default: Callable[[inspect.Parameter], str]) -> Lines:
        function = self.function
        head = f"def {name}({self.parameters(default)}):"
        body = _without_leading_gap(self.block(function.body, None))
        body = _merge_conversions(body, set(self.names.values()))
        used = {*self.names.values(), *self.reserved}
        flags = (f"taken{k}" for k in itertools.count(1) if f"taken{k}" not in used)
        body = flatten(body, flags.__next__)
        declared = self.declarations([self.names[param] for param in function.body.params])
        doc = [Line(f'"""{function.doc}"""')] if function.doc else []
        return indented(head, doc + declared + body)


class _Text(str):
    def __repr__(self) -> str:
        return str(self)


def _without_leading_gap(lines: Lines) -> Lines:
    return lines[1:] if lines and not lines[0].text else lines


def _is_one_if(lines: Lines) -> bool:
    """Whether the lines are a single `if` statement, which after `else` can be an `elif`."""
    heads = [line.text for line in lines if not line.text.startswith(" ")]
    if not heads or not heads[0].startswith("if "):
        return False
    return all(head.startswith(("elif ", "else:")) for head in heads[1:])


def _conversion(line: Line) -> Any:
    """The function with which the line converts a parameter, if it does."""
    plain = line.op and not line.span and line.op.applies(float, checks.as_real, checks.as_float)
    return line.op.function if line.op and plain else None


def _merge_conversions(lines: Lines, shadowed: set[str]) -> Lines:
    """Write `x, y = float(x), float(y)` on one line, and use `map` for more than two."""
    merged: Lines = []
    for function, group in itertools.groupby(lines, _conversion):
        run = list(group)
        found = [re.fullmatch(r"(\w+) = ([\w.]+)\((\w+)\)", line.text) for line in run]
        parts = [match.groups() for match in found if match] if function else []
        if len(parts) == len(run) > 1:
            targets, (name, *_), sources = zip(*parts)
            calls = ", ".join(f"{name}({source})" for source in sources)
            mapped = len(run) > 2 and "map" not in shadowed
            value = f"map({name}, ({', '.join(sources)}))" if mapped else calls
            run = [Line(f"{', '.join(targets)} = {value}")]
        merged += run
    return merged
