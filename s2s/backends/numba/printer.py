"""Writes a kernel as the text of a function that Numba compiles."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np

from s2s.backends.numba.dtypes import PLAIN
from s2s.backends.numba.loops import (
    FLOAT,
    INT,
    Allocate,
    Break,
    Buffer,
    Call,
    Check,
    Do,
    Drawing,
    Expr,
    If,
    Kernel,
    Launch,
    Literal,
    Load,
    Loop,
    Statement,
    Store,
    While,
    flatten,
    walk,
    written,
    zero,
)
from s2s.backends.numba.optimise.fills import fills
from s2s.backends.numba.optimise.fuse import is_innermost
from s2s.backends.numba.optimise.independence import keeps_trips_apart
from s2s.backends.numba.optimise.inline import whole_store
from s2s.backends.numba.optimise.lanes import if_any_is_short
from s2s.backends.numba.polynomial import ONE, ZERO, Poly
from s2s.backends.numba.values import DTYPES, cast
from s2s.emit.expressions import ATOM, BINARY, COMPARE, POWER, PRODUCT, SIGN, SUM, UNARY, Code
from s2s.emit.lines import comment
from s2s.emit.linker import Definition, Linker
from s2s.emit.spelling import identifier
from s2s.errors import Span
from s2s.helpers import kernel_math, kernel_workspace, vector_math, vector_math_single
from s2s.ir import syntax
from s2s.ir.recursion import deep

_COUNTERS, _SIZES = "ijklpq", "nm"
_UPDATES = (operator.add, operator.sub, operator.mul)
_WIDENING = (*UNARY, *BINARY, abs)  # Numba computes these in 64 bits, whatever the operands have
_EXTREMES = {min: kernel_math.minimum, max: kernel_math.maximum}  # these are quicker to compile
_ATTRIBUTES = {np.real: "real", np.imag: "imag", np.conj: "conjugate()"}
# With its operands exchanged, each gives the opposite of its key.
_OPPOSITES = {operator.lt: operator.le, operator.le: operator.lt, operator.ne: operator.eq}


def _indented(head: str, body: list[str]) -> list[str]:
    return [head, *(f"    {line}" for line in body or ["pass"])]


class KernelWriter:
    def __init__(
        self, kernel: Kernel, linker: Linker, reserved: set[str], parts: dict[Kernel, str]
    ) -> None:
        self.kernel, self.linker, self.parts = kernel, linker, parts
        self.taken = {*reserved, "fixed", "threads", "workspace"}
        self.names: dict[Buffer, str] = {}
        self.loops: list[Loop] = []
        self.idle: set[str] = set()
        self.label = ""
        self.changing: set[Buffer] = set()  # in the innermost loop, while that is being written
        self.allocated: set[Buffer] = set()  # so far
        self.giving_up = "return False" if kernel in parts else "return None"

    # Names

    def name(self, buffer: Buffer, *wanted: str) -> str:
        if buffer not in self.names:
            stems = [identifier(buffer.name)] if buffer.name else list(wanted)
            stem = f"{stems[0]}_" if buffer.name else (*stems, "t")[0]
            numbered = (f"{stem}{k}" for k in itertools.count(1))
            options = itertools.chain(stems, numbered)
            self.names[buffer] = next(name for name in options if name not in self.taken)
            self.taken.add(self.names[buffer])
        return self.names[buffer]

    def pattern(self, nested: Any) -> str:
        if isinstance(nested, Buffer):
            return self.name(nested)
        return f"({', '.join(map(self.pattern, nested))}{',' * (len(nested) == 1)})"

    # Expressions

    def polynomial(self, value: Poly) -> Code:
        terms = sorted(value.terms, key=lambda term: term[1] < 0)
        text = ""
        for monomial, factor in terms:
            factors = [str(abs(factor))] * (abs(factor) != 1 or not monomial)
            sign = (" - " if factor < 0 else " + ") if text else "-" * (factor < 0)
            text += sign + " * ".join(factors + [self.name(atom) for atom in monomial])
        level = SUM if len(terms) > 1 else PRODUCT if "*" in text else SIGN if "-" in text else ATOM
        return Code(text or "0", level)

    def position(self, index: Poly) -> str:
        """Numba tests a signed index for counting from the end, which can stop vectorising."""
        rising = (
            loop for loop in self.loops if loop.step == ONE and (loop.start.constant or 0) >= 0
        )
        counters = {loop.counter for loop in rising if loop.start.constant is not None}
        plain = counters.issuperset(index.atoms) and all(factor > 0 for _, factor in index.terms)
        varies = not self.changing.isdisjoint(index.atoms)
        text = self.polynomial(index).text
        return f"{self.linker.refer(np.uint64)}({text})" if varies and not plain else text

    def code(self, expr: Expr) -> Code:
        if isinstance(expr, Poly):
            return self.polynomial(expr)
        if isinstance(expr, Literal):
            return self.literal(expr)
        if isinstance(expr, Load):
            index = ", ".join(map(self.position, expr.index)) or "()" * expr.buffer.boxed
            return Code(self.name(expr.buffer) + f"[{index}]" * bool(index))
        last = expr.args[-1] if expr.function is operator.add else None
        if isinstance(last, Call) and last.function is operator.neg:
            return self.code(Call(operator.sub, (expr.args[0], *last.args), expr.kind))
        if expr.function is if_any_is_short:  # Numba decides this before it reads the branch
            marked = f"{self.linker.refer(len)}(fixed) > {len(self.kernel.fixed)}"
            return Code(f"{marked} and {self.text(expr.args[0])}", 0)
        function = (
            _EXTREMES.get(expr.function, expr.function) if expr.kind == INT else expr.function
        )
        elementary = function not in BINARY and function.__name__ in vars(vector_math)
        if elementary and self.is_vectorised and expr.kind.is_float:
            single = getattr(vector_math_single, f"{function.__name__}f", None)
            if expr.kind != FLOAT and not single:
                wide = Call(function, tuple(cast(arg, FLOAT) for arg in expr.args), FLOAT)
                return self.code(cast(wide, expr.kind))
            function = getattr(vector_math, function.__name__) if expr.kind == FLOAT else single
        code = self.call(function, [self.code(arg) for arg in expr.args])
        if expr.kind.is_narrow and function in _WIDENING:
            return self.call(DTYPES[expr.kind], [code])
        return code

    @property
    def is_vectorised(self) -> bool:
        return bool(self.loops) and self.loops[-1].over_axis

    def literal(self, constant: Literal) -> Code:
        value = constant.value
        shortest = type(value)(constant.spelling) if constant.kind.is_single else value
        text = self.linker.literal(shortest)
        if constant.kind not in PLAIN:
            return self.call(DTYPES[constant.kind], [Code(text)])
        return Code(text, SIGN if text.startswith("-") else ATOM)

    def call(self, function: Any, args: list[Code]) -> Code:
        if function in UNARY:
            symbol, level = UNARY[function]
            return Code(symbol + args[0].at(level), level)
        if function in BINARY:
            symbol, level = BINARY[function]
            left = args[0].at(ATOM if level == POWER else level + (level == COMPARE))
            return Code(f"{left} {symbol} {args[1].at(level + 1)}", level)
        texts = [arg.text for arg in args]
        if function is operator.getitem:
            return Code(f"{texts[0]}[{texts[1]}]")
        if function is syntax.make_list:
            return Code("[]")
        if function in (list.append, list.pop):
            return Code(f"{texts[0]}.{function.__name__}({', '.join(texts[1:])})")
        if isinstance(function, Drawing):
            owner = self.linker.refer(function.module) if function.module else texts.pop(0)
            return Code(f"{owner}.{function.__name__}({', '.join(texts)})")
        if function in _ATTRIBUTES:
            return Code(f"{args[0].at(ATOM)}.{_ATTRIBUTES[function]}")
        return Code(f"{self.linker.refer(function)}({', '.join(texts)})")

    def text(self, expr: Expr) -> str:
        return self.code(expr).text

    def negation(self, expr: Expr) -> str:
        function, args = (expr.function, expr.args) if isinstance(expr, Call) else (None, ())
        if function is operator.not_:
            return self.text(args[0])
        if function is operator.or_:
            return " and ".join(map(self.negation, args))
        exact = function is operator.ne or not any(x.kind.is_inexact for x in args)  # no NaN
        if function in _OPPOSITES and exact:
            return self.text(
                Call(
                    _OPPOSITES[function], args if function is operator.ne else args[::-1], expr.kind
                )
            )
        return self.text(Call(operator.not_, (expr,), expr.kind))

    def shape(self, buffer: Buffer) -> str:
        return f"({', '.join(map(self.text, buffer.shape))}{',' * (len(buffer.shape) == 1)})"

    def new_array(self, buffer: Buffer) -> str:
        refer, shape = self.linker.refer, self.shape(buffer)
        dtype = DTYPES[buffer.kind]
        if buffer in self.kernel.stacked:
            room = "workspace" if buffer in self.kernel.borrowed else None
            return f"{refer(kernel_workspace.on_stack)}({room}, {shape}, {refer(dtype)})"
        if buffer in self.kernel.borrowed:
            return f"{refer(kernel_workspace.borrow)}(workspace, {shape}, {refer(dtype)})"
        allocate = np.empty if self.kernel.compact else kernel_workspace.allocate
        return f"{refer(allocate)}({shape}, {refer(dtype)})"

    # Statements

    @deep
    def block(self, block: list[Statement]) -> list[str]:
        lines = []
        for checking, group in itertools.groupby(block, lambda s: isinstance(s, Check)):
            if checking:
                failures = dict.fromkeys(self.negation(check.value) for check in group)  # type: ignore[union-attr]
                lines += _indented(f"if {' or '.join(failures)}:", [self.giving_up])
            else:
                lines += [line for statement in group for line in self.statement(statement)]
        return lines

    def labelled(self, span: Span | None) -> list[str]:
        """The comment that says which of the model's statements the next lines come from."""
        text = span.statement if span else ""
        if not text or text == self.label or text.startswith("def "):
            return []
        self.label = text
        return [comment(text).text]

    def statement(self, statement: Statement) -> list[str]:
        match statement:
            case Store():
                return [*self.labelled(statement.span), self.store(statement)]
            case Do(value=Call(function=kernel_math.grown), target=Load(buffer=buffer)):
                name, grown = self.name(buffer), self.linker.refer(kernel_math.grown)
                return [f"{name} = {grown}({name}, {self.new_array(buffer)})"]
            case Do(value=value, target=target):
                assigned = f"{self.text(target)} = " if target else ""
                return [*self.labelled(statement.span), assigned + self.text(value)]
            case Allocate(target=Load(buffer=buffer)):
                self.allocated.add(buffer)
                return [f"{self.name(buffer)} = {self.new_array(buffer)}"]
            case Launch(part=part, value=value, stop=pieces):
                args = [*map(self.text, value.args), *["fixed"] * bool(self.kernel.fixed)]
                start = f"{self.parts[part]}, {self.text(pieces)}, threads, ({', '.join(args)})"
                head = f"if not {self.linker.refer(value.function)}({start}):"
                return _indented(head, ["return None"])
            case If(value=value, body=body, otherwise=otherwise):
                if not body:
                    return _indented(f"if {self.negation(value)}:", self.block(otherwise))
                lines = _indented(f"if {self.text(value)}:", self.block(body))
                return lines + (_indented("else:", self.block(otherwise)) if otherwise else [])
            case While(body=body):
                return _indented("while True:", self.block(body))
            case Break():
                return ["break"]
        assert isinstance(statement, Loop)
        first = next((s for s in walk([statement]) if isinstance(s, Store)), None)
        label = self.labelled(first.span) if first and statement.over_axis else []
        if cleared := self.cleared_by(statement):
            if self.kernel.compact:
                return [*label, f"{self.name(cleared)}.fill(0)"]
            return [*label, f"{self.linker.refer(kernel_workspace.clear)}({self.name(cleared)})"]
        return label + self.loop(statement)

    def cleared_by(self, loop: Loop) -> Buffer | None:
        """The kernel's own array, if all that a nest does is to fill it with zeros."""
        store = whole_store(loop)
        if not (
            store and store.target.buffer in self.allocated and fills(loop, store.target.buffer)
        ):
            return None
        return store.target.buffer if store.value == zero(store.target.kind) else None

    def store(self, store: Store) -> str:
        target, value, combine = store.target, store.value, store.combine
        updates = isinstance(value, Call) and value.function in _UPDATES and value.args[0] == target
        if combine is None and updates and isinstance(value, Call) and not target.kind.is_narrow:
            return self.update(target, value.function, value.args[1])
        reduces = self.is_vectorised and not target.index
        if combine is operator.add and reduces and target.kind.is_inexact:
            combine = kernel_math.plus
        if combine in BINARY and not target.kind.is_narrow:
            return self.update(target, combine, value)
        value = Call(combine, (target, value), target.kind) if combine else value
        return f"{self.text(target)} = {self.text(value)}"

    def update(self, target: Load, function: Any, value: Expr) -> str:
        if function is operator.add and isinstance(value, Call) and value.function is operator.neg:
            function, value = operator.sub, value.args[0]
        return f"{self.text(target)} {BINARY[function][0]}= {self.text(value)}"

    def loop(self, loop: Loop) -> list[str]:
        bounds = [loop.start, loop.stop, loop.step][: 2 if loop.step == ONE else 3]
        bounds = bounds[1:] if bounds[0] == ZERO and len(bounds) == 2 else bounds
        # Without `parallel=True`, `prange` is `range`. To s2s.calling.jit it is also a promise.
        promised = not self.linker.world.standalone and keeps_trips_apart(loop)
        trips = f"{self.linker.refer(numba)}.prange" if promised else self.linker.refer(range)
        over = f"{trips}({', '.join(map(self.text, bounds))})"
        self.taken -= self.idle  # the counters of finished loops may be used again, by counters
        name = self.name(loop.counter, *_COUNTERS)
        self.idle.discard(name)
        self.taken |= self.idle
        self.loops.append(loop)
        changing = {loop.counter} if loop.over_axis else set(written([loop]))
        changing.update(each.counter for each in self.loops if each.jammed)
        outer, self.changing = self.changing, changing if is_innermost(loop) else set()
        body = self.block(loop.body)
        self.changing = outer
        self.loops.pop()
        self.idle.add(name)
        return _indented(f"for {name} in {over}:", body)

    # The function

    def entry(self) -> Iterator[str]:
        """Read the sizes, and check that the shapes agree."""
        kernel, refer = self.kernel, self.linker.refer
        given_here = [atom for atom in kernel.fixed if atom in flatten(kernel.params)]
        for atom in dict.fromkeys([*kernel.sizes, *given_here]):
            array, axis = kernel.sizes.get(atom, (None, 0))
            given = f"{self.name(array)}.shape[{axis}]" if array else self.name(atom)
            if atom in kernel.fixed:
                given = f"{self.linker.refer(len)}(fixed[{kernel.fixed.index(atom)}]) or {given}"
            yield f"{self.name(atom, *_SIZES)} = {given}"
        arrays = [buffer for buffer in flatten(kernel.params) if buffer.shape]
        tests = [
            f"{refer(kernel_workspace.has_shape)}({self.name(array)}, {self.shape(array)})"
            for array in arrays
            if any(
                size.atom in kernel.fixed or kernel.sizes.get(size.atom) != (array, axis)  # type: ignore[arg-type]
                for axis, size in enumerate(array.shape)
            )
        ]
        if tests:
            agree = f"({' & '.join(tests)})" if tests[1:] else tests[0]
            yield from _indented(f"if not {agree}:", [self.giving_up])

    def write(self, name: str) -> str:
        kernel = self.kernel
        holders = [p if isinstance(p, Buffer) else Buffer("tape", FLOAT) for p in kernel.params]
        params = [*map(self.name, holders), *["fixed"] * bool(kernel.fixed)]
        params += ["threads"] * bool(kernel.parts) + ["workspace"] * bool(kernel.borrowed)
        lines = [
            f"{self.pattern(param)} = {self.name(holder)}"
            for param, holder in zip(kernel.params, holders)
            if param is not holder
        ]
        lines += ["workspace[0] = 0  # bytes in use"] * bool(kernel.borrowed)
        lines += [*self.entry(), *self.block(kernel.body)]
        lines.append(f"return {', '.join(map(self.pattern, kernel.results)) or True}")
        options = 'nogil=True, error_model="numpy"' + ", cache=True" * self.linker.world.standalone
        options += ", no_cpython_wrapper=True" * (kernel in self.parts) + ", no_cfunc_wrapper=True"
        decorator = f"@{self.linker.refer(numba)}.njit({options})"
        return "\n".join([decorator, *_indented(f"def {name}({', '.join(params)}):", lines)])


def _claim(linker: Linker, stem: str) -> str:
    names = itertools.chain([stem], (f"{stem}_{k}" for k in itertools.count(2)))
    return linker.claim(next(name for name in names if name not in linker.taken))


class KernelDefinition(Definition):
    """A kernel, which is written into the module when something first refers to it."""

    def __init__(self, kernel: Kernel, name: str) -> None:
        self.kernel, self.name = kernel, name

    def define(self, linker: Linker) -> str:
        name = _claim(linker, self.name)
        parts = {part: _claim(linker, f"{name}_part") for part in self.kernel.parts}
        for part in parts:
            part.fixed = self.kernel.fixed
        for kernel, own in {self.kernel: name, **parts}.items():
            # Local names must avoid the module's, which are known only once the text is written.
            KernelWriter(kernel, linker, set(), parts).write(own)
            linker.helpers.append(KernelWriter(kernel, linker, linker.taken, parts).write(own))
        return name
