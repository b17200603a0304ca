"""Leaves SSA: gives variables names, and writes a function's statements.

Names are handed out in program order. A name is free again once its variable is dead, so the
versions of `x` are all called `x` unless two are alive at once.
"""

from __future__ import annotations

import inspect
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from s2s.emit.expressions import BINARY, Expressions
from s2s.emit.linker import Linker, identifier
from s2s.emit.plan import Plan, overwrites
from s2s.errors import Span
from s2s.ir import syntax
from s2s.ir.nodes import UNBOUND, Block, Const, Function, Op, Value, Var, constant, walk
from s2s.ir.primitive import STRUCTURAL
from s2s.passes.differentiate.entry import REVERSE
from s2s.passes.liveness import liveness
from s2s.templates import checks
from s2s.templates.adjoints import scatter_add

_AUGMENTED = {
    getattr(operator, f"i{function.__name__.rstrip('_')}", None): symbol
    for function, (symbol, _) in BINARY.items()
}
_REBINDING = {operator.add: "+", operator.sub: "-", operator.mul: "*", operator.truediv: "/"}


class Line(NamedTuple):
    text: str
    span: Span | None = None
    op: Op | None = None


Lines = list[Line]


class Ending(NamedTuple):
    """Where a block's yields go: into these names, and for a loop body the first says to stop."""

    names: Sequence[str]
    targets: Sequence[Var]
    loop: bool = False


def indented(head: str, body: Lines, op: Op | None = None) -> Lines:
    if not any(line.text and not line.text.startswith("#") for line in body):
        body = [*body, Line("pass")]
    inner = [line._replace(text=f"    {line.text}") if line.text else line for line in body]
    return [Line(head, op and op.span, op), *inner]


def comment(text: str) -> Line:
    return Line("# " + "".join(c if c.isprintable() else " " for c in text))


class FunctionWriter(Expressions):
    def __init__(
        self,
        function: Function,
        linker: Linker,
        functions: dict[Function, str],
        reserved: set[str],
        three_address: bool,
    ) -> None:
        super().__init__(Plan(function.body, three_address), linker, functions)
        self.function, self.reserved = function, reserved
        self.live = liveness(function.body, self.plan.variables, self.plan.inline.__contains__)
        self.held: set[str] = set()
        self.next_suffix: dict[str, int] = {}
        self.wishes: dict[Value, tuple[str, Var]] = {}  # the name that a value will be copied to
        self.unbound: set[Var] = set()  # variables that some path does not assign
        self.declared: dict[str, None] = {}  # those of them that are moved about regardless
        self.enclosing: set[str] = set()  # in a pullback, the names that belong to its parent
        self.labelling, self.label = False, ""

    # Names

    def release(self, dead: Iterable[Var]) -> None:
        self.held.difference_update(self.names[var] for var in dead if var in self.names)

    def is_free(self, name: str) -> bool:
        return name not in self.held and name not in self.reserved and name not in self.enclosing

    def name(self, var: Var, like: Value | None = None) -> str:
        """Name a new variable. `like` is an earlier version of it, whose name would suit."""
        wish, target = self.wishes.get(var, ("", var))
        options = [wish] if wish and (not var.keep or var.name == target.name) else []
        if isinstance(like, Var) and like in self.names and like.name == var.name:
            options.append(self.names[like])
        stem = identifier(var.name) if var.name else "t"
        options += [stem] * bool(var.name)
        found = next(filter(self.is_free, options), None)
        if found is None:
            first = max(self.next_suffix.get(stem, 1) - 20, 1)  # reuse low numbers, in linear time
            numbered = (
                f"{stem}{'_' * (var.keep or stem[-1].isdigit())}{k}" for k in itertools.count(first)
            )
            skipped, found = next((k, n) for k, n in enumerate(numbered) if self.is_free(n))
            self.next_suffix[stem] = max(first + skipped, self.next_suffix.get(stem, 1))
        self.names[var] = found
        self.held.add(found)
        return found

    def moved(self, values: Iterable[Value]) -> None:
        """These are read whether or not they were assigned, so they need some value."""
        for var in self.plan.variables(values):
            if var in self.unbound:
                self.declared[self.names[var]] = None

    def copies(
        self, names: Sequence[str], targets: Sequence[Var], values: Sequence[Value]
    ) -> Lines:
        """Assign all at once, as a tuple only if one assignment would spoil another."""
        rows = []
        for name, target, value in zip(names, targets, values):
            in_place = (
                self.names.get(value) == name and self.plan.defs.get(value) not in self.plan.inline
            )  # type: ignore[call-overload]
            if value is UNBOUND or in_place and value in self.unbound:
                self.unbound.add(target)
            elif not in_place:
                self.moved([value])
                rows.append(
                    (name, self.text(value), {self.names[v] for v in self.plan.variables([value])})
                )
        lines = []
        while rows:
            safe = next(
                (r for r in rows if not any(r[0] in o[2] for o in rows if o is not r)), None
            )
            group = [safe] if safe else rows
            lines.append(
                Line(f"{', '.join(r[0] for r in group)} = {', '.join(r[1] for r in group)}")
            )
            rows = [row for row in rows if row not in group]
        return lines

    # Blocks

    def block(
        self, block: Block, ending: Ending | None, yields: Sequence[Value] | None = None
    ) -> Lines:
        yields = block.yields if yields is None else yields
        for value, name, target in (
            zip(yields[ending.loop :], ending.names, ending.targets) if ending else ()
        ):
            self.wishes.setdefault(value, (name, target))
        self.release(self.live.entry[block])
        lines: Lines = []
        ops = [op for op in block.ops if op not in self.plan.inline]
        for op in ops:
            if ending and ending.loop and op is ops[-1] and self.decides_stop(op, yields):
                return lines + self.branches(op, ending, yields)
            label = self.labelled(op)
            written = self.statement(op)
            lines += [*label, *written] if written else []
            self.label = self.label if written or not label else ""
            self.release(self.live.after[op])
        if ending is None:
            return (
                lines if yields[0] is UNBOUND else [*lines, Line(f"return {self.bare(yields[0])}")]
            )
        stop = yields[0] if ending.loop and yields[0] is not UNBOUND else Const(False)
        test = self.text(stop)
        spoiled = {self.names[var] for var in self.plan.variables([stop])}.intersection(
            ending.names
        )
        moves = self.copies(ending.names, ending.targets, yields[ending.loop :])
        if spoiled and moves:
            lines.append(Line(f"{self.name(flag := Var('stop'))} = {test}"))
            test = self.names[flag]
            self.release([flag])
        leave = {True: [Line("break")], False: []}.get(constant(stop))
        return (
            lines + moves + (indented(f"if {test}:", [Line("break")]) if leave is None else leave)
        )

    def decides_stop(self, op: Op, yields: Sequence[Value]) -> bool:
        """Whether a loop body ends in an `if` whose branches can say `break` for themselves."""
        results = set(op.results)
        folded = any(
            results.intersection(self.plan.variables([v])) for v in yields if v not in results
        )
        return op.code == "if" and yields[0] in results and not folded

    def labelled(self, op: Op) -> Lines:
        """The comment that says which of the model's statements the operation undoes."""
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
        during, dying = set(self.held), set(dying)
        self.release(dying)
        earlier = {
            var.name: var for var in sorted(dying, key=lambda var: self.names[var], reverse=True)
        }
        names = [self.name(result, earlier.get(result.name)) for result in op.results]
        after, self.held = self.held, during
        return Ending(names, op.results), after

    # Statements

    def statement(self, op: Op) -> Lines:
        if op.regions and op not in self.plan.conditionals:
            return getattr(self, f"write_{op.code}")(op)
        if op.code == "section":
            self.labelling = op.attr == REVERSE
            return [Line(""), comment(op.attr)]
        if op.code == "require":
            self.release(self.live.before[op])
            return indented(f"if {self.negation(op.args[0])}:", [Line("break")], op)
        for inner in [op, *map(self.plan.defs.get, op.args)]:
            if inner and inner.prim and (inner.prim.derivative == STRUCTURAL or inner.derived):
                self.moved(inner.args if inner is op or inner in self.plan.inline else ())
        return [Line(text, op.span, op) for text in self.simple(op)]

    def simple(self, op: Op) -> list[str]:
        function, args = op.function, op.args
        own = (
            self.plan.defs.get(args[0]) not in self.plan.inline and isinstance(args[0], Var)
            if args
            else False
        )
        if (
            overwrites(op)
            and own
            and self.names[args[0]] not in self.enclosing
            or function in _AUGMENTED
            and function
            and own
        ):  # type: ignore[index]
            return self.update(op)
        if function is syntax.accumulate_at:
            first, (sign, term) = self.text(args[0]), self.signed(args[1])
            target = self.name(op.result)
            texts = [
                f"{target} = {first}",
                f"{self.subscript(op.result, *args[2:])} {sign}= {self.text(term)}",
            ]
            self.release(self.live.before[op])
            return texts
        text = self.effect(op)
        value = None if text else self.operation(op).text
        self.release(self.live.before[op] | self.live.within.get(op, set()))
        if not any(self.plan.counts[result] for result in op.results):
            return [text or str(value)]
        if text:
            return [text, f"{self.name(op.result)} = None"]
        names = [
            self.name(r, args[0] if args else None) if self.plan.counts[r] else "_"
            for r in op.results
        ]
        if "_" in self.held:
            names = [
                self.name(r) if name == "_" and r not in self.names else name
                for r, name in zip(op.results, names)
            ]
        symbol = _REBINDING.get(function)
        if symbol and own and names == [self.names[args[0]]] and args[0].type.is_scalar:  # type: ignore[index]
            return [f"{names[0]} {symbol}= {self.text(args[1])}"]
        return [] if names == [value] else [f"{', '.join(names)} = {value}"]

    def update(self, op: Op) -> list[str]:
        """An operation whose result is its first operand, changed."""
        function, (first, term, *path) = op.function, op.args
        name, dead = self.text(first), first in self.live.before[op]
        if function is scatter_add:
            value = self.operation(op).text
            self.release(self.live.before[op])
            return [f"{self.name(op.result, first)} = {value}"]
        sign, term = (_AUGMENTED[function], term) if function in _AUGMENTED else self.signed(term)
        index, value = "".join(f"[{self.index(step)}]" for step in path), self.text(term)
        expression = self.operation(op).text if function is syntax.accumulate else ""
        if dead and not (op.result.keep and op.result.name != first.name):  # type: ignore[union-attr]
            self.release(self.live.before[op])
            self.names[op.result] = name
            self.held.add(name)
            return [f"{name}{index} {sign}= {value}"]
        if expression:
            self.release(self.live.before[op])
            return [f"{self.name(op.result)} = {expression}"]
        target = self.name(op.result)
        self.release(self.live.before[op])
        return [f"{target} = {name}", f"{target}{index} {sign}= {value}"]

    def effect(self, op: Op) -> str | None:
        """The text of an operation that is a statement in Python."""
        function, args = op.function, op.args
        if function is syntax.write or function is operator.setitem:
            return f"{self.subscript(*args[:2])} = {self.text(args[2])}"
        if function is syntax.write_add:
            sign, term = self.signed(args[2])
            name = (
                self.names.get(args[0])
                if self.plan.defs.get(args[0]) not in self.plan.inline
                else None
            )  # type: ignore[call-overload]
            whole = constant(args[1]) is ... and name and name not in self.enclosing
            return f"{name if whole else self.subscript(*args[:2])} {sign}= {self.text(term)}"
        if function is operator.delitem:
            return f"del {self.subscript(*args)}"
        if function is setattr and str(constant(args[1])).isidentifier():
            return f"{self.primary(args[0])}.{constant(args[1])} = {self.text(args[2])}"
        if function is syntax.throw:
            return "raise " + " from ".join(map(self.text, args))
        return None

    def write_if(self, op: Op) -> Lines:
        return self.branches(op)

    def branches(self, op: Op, outer: Ending | None = None, yields: Sequence[Value] = ()) -> Lines:
        """With `outer`, each branch ends as the enclosing loop body does."""
        test, opposite = self.text(op.args[0]), self.negation(op.args[0])
        self.release(self.live.before[op])
        if outer:
            inner = [dict(zip(op.results, region.yields)) for region in op.regions]
            then, otherwise = (
                self.region(region, outer, [given.get(value, value) for value in yields])  # type: ignore[call-overload]
                for region, given in zip(op.regions, inner)
            )
        else:
            ending, after = self.results(op, self.live.within[op])
            then, otherwise = (self.region(region, ending) for region in op.regions)
            self.held = after
        if not then:
            return indented(f"if {opposite}:", otherwise, op) if otherwise else []
        lines = indented(f"if {test}:", then, op)
        heads = [line.text for line in otherwise if not line.text.startswith(" ")]
        if then[-1].text == "break" and outer:
            return lines + otherwise
        if (
            heads
            and heads[0].startswith("if ")
            and all(h.startswith(("elif ", "else:")) for h in heads[1:])
        ):
            return [*lines, otherwise[0]._replace(text=f"el{otherwise[0].text}"), *otherwise[1:]]
        return lines + (indented("else:", otherwise) if otherwise else [])

    def write_for(self, op: Op) -> Lines:
        (body,), iterable = op.regions, self.text(op.args[0])
        item, *carried = body.params
        reading = set(self.plan.variables(op.args[:1]))
        self.release(self.live.before[op] - (reading - set(op.args[1:])))
        pinned = {self.names[var] for var in reading & self.live.before[op]}
        names = []
        for param, start, result in zip(carried, op.args[1:], op.results):
            # The iterable is read after these assignments, so only its own variable may be kept.
            guarded = pinned - {self.names.get(start, "")} - self.held  # type: ignore[call-overload]
            self.held |= guarded
            if result in self.wishes:
                self.wishes[param] = self.wishes[result]
            names.append(self.name(param, start))
            self.held -= guarded
        lines = self.copies(names, carried, op.args[1:])
        self.held -= pinned - set(names)
        after = set(self.held)
        self.release(self.live.entry[body])
        for value, name, target in zip(body.yields[1:], names, carried):
            self.wishes.setdefault(value, (name, target))
        used = item not in self.live.entry[body]
        target = self.name(item) if used or "_" in self.held else "_"
        self.live.entry[body] = set()
        inside = self.region(body, Ending(names, carried, loop=True))
        self.held = after
        self.names.update(zip(op.results, names))
        self.unbound.update(r for r, param in zip(op.results, carried) if param in self.unbound)
        head = f"for {target} in {iterable}:" if op.code == "for" else "while True:"
        first = inside[0].op if inside else None
        if op.code == "while" and first and first.code == "require":
            head, inside = f"while {self.text(first.args[0])}:", inside[2:]
        return lines + indented(head, inside, op)

    write_while = write_for

    def write_try(self, op: Op) -> Lines:
        body, handler = op.regions
        caught = [self.text(arg) for arg in op.args]
        ending, after = self.results(op, ())
        lines = indented("try:", self.region(body, ending), op)
        refusals = (checks.refuse, checks.no_tangent, checks.as_numeric, checks.check_inexact)
        if any(inner.code == "invoke" or inner.function in refusals for inner in walk(body)):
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
        inside = self.region(body, None)
        self.enclosing, self.labelling = set(), False
        return [Line(""), *indented(head, inside[not inside[0].text :], op), Line("")]

    def write(self, name: str, default: Callable[[inspect.Parameter], str]) -> Lines:
        function, params = self.function, self.function.body.params
        listed = list(function.signature.parameters.values()) if function.signature else []
        fixed = params[len(params) - len(listed) :]
        self.names.update((var, param.name) for var, param in zip(fixed, listed))
        self.held.update(param.name for param in listed)
        leading = [self.name(var) for var in params[: len(params) - len(listed)]]
        shown = [
            p.replace(
                annotation=p.empty, default=p.default if p.default is p.empty else _Text(default(p))
            )
            for p in listed
        ]
        own = str(inspect.Signature(shown))[1:-1]
        body = self.block(function.body, None)
        body = _merge_conversions(body[not body[0].text :] if body else body)
        declared = [Line(f"{' = '.join(self.declared)} = None")] * bool(self.declared)
        doc = [Line(f'"""{function.doc}"""')] * bool(function.doc)
        return indented(
            f"def {name}({', '.join(filter(None, [*leading, own]))}):", doc + declared + body
        )


class _Text(str):
    def __repr__(self) -> str:
        return str(self)


def _merge_conversions(lines: Lines) -> Lines:
    """Write `x, y = float(x), float(y)` on one line."""
    head = list(
        itertools.takewhile(
            lambda line: line.op and line.op.function is float and not line.span, lines
        )
    )
    if len(head) < 2:
        return lines
    targets, values = zip(*(line.text.split(" = ") for line in head))
    return [Line(f"{', '.join(targets)} = {', '.join(values)}"), *lines[len(head) :]]
