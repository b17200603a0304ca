"""Lowers a function, and the functions and classes that are defined in it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection
from inspect import Parameter, Signature
from typing import Any

import libcst as cst

from s2s.errors import Span
from s2s.frontend.comprehensions import Comprehensions
from s2s.frontend.control import Control
from s2s.frontend.expressions import Expressions, methods_by_node
from s2s.frontend.flow import FALSE, NONE, TRUE, Flow, unset, variable
from s2s.frontend.handlers import Handlers
from s2s.frontend.scopes import Scope, name_of, parameters, statements, yields_plainly
from s2s.frontend.statements import Statements
from s2s.frontend.strings import Strings
from s2s.frontend.variables import Variables
from s2s.ir.nodes import UNBOUND, Function, Value
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Verbatim

Definition = cst.FunctionDef | cst.Lambda


def _signature(node: Definition) -> Signature:
    """The parameters' names and kinds. In place of a default is its position among the defaults."""
    among, found, positions = node.params, [], itertools.count()
    kinds: dict[Any, Any] = dict.fromkeys(among.params, Parameter.POSITIONAL_OR_KEYWORD)
    kinds |= dict.fromkeys(among.posonly_params, Parameter.POSITIONAL_ONLY)
    kinds |= {among.star_arg: Parameter.VAR_POSITIONAL, among.star_kwarg: Parameter.VAR_KEYWORD}
    for param in parameters(node):
        default = next(positions) if param.default else Parameter.empty
        kind = kinds.get(param, Parameter.KEYWORD_ONLY)
        found.append(Parameter(name_of(param.name), kind, default=default))
    return Signature(found)


class Lowering:
    """Lowers one function. `captured` has the enclosing one's variables, and which are cells."""

    def __init__(self, span: Span, locate: Callable[..., Span], cls: str | None) -> None:
        self.flow, self.yields_anywhere = Flow(span), False
        self.variables = Variables(self.flow)
        self.code = code = Expressions(self.variables, locate, cls)
        self.comprehensions, self.control = Comprehensions(code), Control(code)
        simple = Statements(code)
        code.methods |= methods_by_node(Strings(code), self.comprehensions, self)
        self.control.methods |= methods_by_node(simple, Handlers(simple, self.control.run), self)

    def function(
        self, node: Definition, captured: dict[str, bool], doubtful: Collection[str] = ()
    ) -> Function:
        """`doubtful` has the variables that are tested for a value before they are read."""
        flow, scope, signature = self.flow, Scope.of_function(node), _signature(node)
        span = flow.span
        self._enter(signature, captured)
        self.variables.keys |= {name: name for name in scope.locals}
        for name in sorted(scope.locals):
            tested = name in scope.maybe_unset or name in doubtful or scope.needs_cell(name)
            if tested and name not in scope.rebound_inside:
                self.flow.env[unset(name)] = FALSE if name in self.flow.env else TRUE
            if scope.needs_cell(name):
                self.variables.make_cell(name)
        generator = self._body(node, yields=cst.Yield in scope.exits)
        if not doubtful and (found := self.variables.doubtful & scope.locals):
            assert span is not None
            return Lowering(span, self.code.locate, self.code.cls).function(node, captured, found)
        self.flow.block.yields = [self.flow.env.get("$result", UNBOUND)]
        name = name_of(node.name) if isinstance(node, cst.FunctionDef) else "anonymous"
        return Function(
            name, flow.block, span, signature, len(captured), generator=generator, plain=flow.plain
        )

    def generator(self, node: cst.GeneratorExp, captured: dict[str, bool]) -> Function:
        """A generator expression, as a function of its first iterable."""
        name = "iterable_" if "iterable" in captured else "iterable"
        signature = Signature([Parameter(name, Parameter.POSITIONAL_ONLY)])
        self._enter(signature, captured)
        del self.variables.keys[name]  # the expression itself may mean a global by that name

        def emit() -> None:
            self.flow.put("$stop", self.flow.yield_item(self.code.value(node.elt)))

        self.flow.put("$state", self.flow.add(Opcode.START))
        self.comprehensions.comprehend(node, emit, ["$state"], first=self.flow.env[name])
        self.flow.block.yields = [self.flow.env["$state"]]
        block, span = self.flow.block, self.flow.span
        return Function("generator", block, span, signature, len(captured), generator=True)

    def _enter(self, signature: Signature, captured: dict[str, bool]) -> None:
        names = [*captured, *signature.parameters]
        self.flow.block.params = [variable(name) for name in names]
        self.flow.env.update(zip(names, self.flow.block.params))
        self.variables.keys = {name: name for name in [*signature.parameters, *captured]}
        self.variables.cells = {name for name, is_cell in captured.items() if is_cell}

    def _body(self, node: Definition, yields: bool) -> bool:
        """Returns whether it has been lowered as a generator."""
        if isinstance(node, cst.Lambda) and not yields:
            self.flow.span = self.code.locate(node.body)
            self.flow.put("$result", self.code.value(node.body))
            return False
        anywhere = self.yields_anywhere
        if (
            isinstance(node, cst.Lambda)
            or node.asynchronous
            or yields
            and not yields_plainly(node, anywhere)
        ):
            what = "a coroutine, or `yield` inside `try`, `with` or an expression"
            self.flow.unsupported(what, "Build a list and return it.")
            return False
        if yields:
            self.flow.put("$state", self.flow.add(Opcode.START))
        self.control.run([*statements(node.body), self._fall_off_the_end])
        return yields

    def _fall_off_the_end(self) -> None:
        self.flow.put("$result", self.flow.env.get("$state", NONE))

    # Nested definitions

    def _free_keys(self, node: Definition | cst.GeneratorExp) -> dict[str, str]:
        """The variables of this function that a nested one uses, and their keys."""
        keys = self.variables.keys
        return {name: keys[name] for name in Scope.of_function(node).free if name in keys}

    def _which_are_cells(self, keys: dict[str, str]) -> dict[str, bool]:
        return {name: key in self.variables.cells for name, key in keys.items()}

    def _with_flags(self, keys: dict[str, str]) -> dict[str, str]:
        """A closure that takes a variable which may have no value takes the flag that tells."""
        env, own = self.flow.env, {n: k for n, k in keys.items() if k not in self.variables.cells}
        self.variables.doubtful |= {k for k in own.values() if env.get(k) in self.flow.unassigned}
        flags = {unset(name): unset(key) for name, key in own.items()}
        return keys | {name: key for name, key in flags.items() if env.get(key, FALSE) is not FALSE}

    def _closure(self, function: Function, keys: dict[str, str], *defaults: Value) -> Value:
        captured = [self.flow.env.get(key, UNBOUND) for key in keys.values()]
        return self.flow.add(Opcode.CLOSURE, [*captured, *defaults], payload=function)

    def Lambda(self, node: Definition) -> Value:
        defaults = [self.code.value(param.default) for param in parameters(node) if param.default]
        keys = self._with_flags(self._free_keys(node))
        inner = Lowering(self.code.locate(node), self.code.locate, self.code.cls)
        function = inner.function(node, self._which_are_cells(keys))
        self.flow.plain &= function.plain
        return self._closure(function, keys, *defaults)

    def GeneratorExp(self, node: cst.GeneratorExp) -> Value:
        """A nested generator function, called at once with the first iterable."""
        first = self.code.value(node.for_in.iter)
        keys = self._with_flags(self._free_keys(node))
        inner = Lowering(self.code.locate(node, self.flow.span), self.code.locate, self.code.cls)
        function = inner.generator(node, self._which_are_cells(keys))
        if Scope.of_function(node).bound:
            self.flow.unsupported("`:=` in a generator that is not used up at once", "Use a loop.")
        return self.flow.call(self._closure(function, keys), first)

    def ClassDef(self, node: cst.ClassDef | cst.FunctionDef) -> None:
        """A definition that is not lowered, and runs as it stands."""
        name, scope, keys = name_of(node.name), Scope(node), self.variables.keys
        used = [n for n in {**scope.read, **scope.captured} if n in keys and n != name]
        if any(keys[n] in self.variables.cells for n in used):
            advice = "Pass that variable as an argument."
            self.flow.unsupported("a class or generator that shares a changing variable", advice)
        line, self.flow.plain = self.code.locate(node.name).line, False
        values, payload = list(map(self.variables.load, used)), Verbatim(line, tuple(used))
        self.variables.store(name, self.flow.add(Opcode.VERBATIM, values, payload=payload))

    def FunctionDef(self, node: cst.FunctionDef) -> None:
        if not yields_plainly(node):
            self.ClassDef(node)
            return
        decorators = [self.code.value(decorator.decorator) for decorator in node.decorators]
        value = self.Lambda(node)
        for decorator in reversed(decorators):
            value = self.flow.call(decorator, value)
        self.variables.store(name_of(node.name), value)
