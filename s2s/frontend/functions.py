"""Lowers a function, and the functions and classes that are defined in it."""

from __future__ import annotations

import itertools
from inspect import Parameter, Signature
from typing import Any

import libcst as cst

from s2s.frontend.flow import FALSE, NONE, TRUE, unset
from s2s.frontend.handlers import Handlers
from s2s.frontend.scopes import (
    Scope,
    name_of,
    parameters,
    statements,
    yields_plainly,
)
from s2s.ir.nodes import UNBOUND, Function, Value, Var
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Verbatim

Definition = cst.FunctionDef | cst.Lambda


def _kind(param: cst.Param, among: cst.Parameters) -> Any:
    if param is among.star_arg:
        return Parameter.VAR_POSITIONAL
    if param is among.star_kwarg:
        return Parameter.VAR_KEYWORD
    if param in among.kwonly_params:
        return Parameter.KEYWORD_ONLY
    if param in among.posonly_params:
        return Parameter.POSITIONAL_ONLY
    return Parameter.POSITIONAL_OR_KEYWORD


def _signature(node: Definition) -> Signature:
    """The parameters' names and kinds. A default is only marked, with its position among them."""
    found, positions = [], itertools.count()
    for param in parameters(node):
        default = next(positions) if param.default else Parameter.empty
        found.append(Parameter(name_of(param.name), _kind(param, node.params), default=default))
    return Signature(found)


class Functions(Handlers):
    """Lowers one function. `captured` has the enclosing one's variables, and which are cells."""

    def function(self, node: Definition, captured: dict[str, bool]) -> Function:
        scope, span, signature = Scope.of_function(node), self.span, _signature(node)
        self._enter(signature, captured)
        self.keys |= {name: name for name in scope.locals}
        for name in sorted(scope.locals):
            if name in scope.probed and name not in scope.rebound_inside:
                self.env[unset(name)] = FALSE if name in self.env else TRUE
            if scope.needs_cell(name):
                self.make_cell(name)
        generator = self._body(node, yields=cst.Yield in scope.exits)
        self.block.yields = [self.env.get("$result", UNBOUND)]
        name = name_of(node.name) if isinstance(node, cst.FunctionDef) else "anonymous"
        return Function(
            name, self.block, span, signature, len(captured), generator=generator, plain=self.plain
        )

    def generator(self, node: cst.GeneratorExp, captured: dict[str, bool]) -> Function:
        """A generator expression, as a function of its first iterable."""
        name = "iterable_" if "iterable" in captured else "iterable"
        signature = Signature([Parameter(name, Parameter.POSITIONAL_ONLY)])
        self._enter(signature, captured)
        del self.keys[name]  # the expression itself may mean a global by that name

        def emit() -> None:
            self.put("$stop", self.yield_item(self.value(node.elt)))

        self.put("$state", self.add(Opcode.START))
        self.comprehend(node, emit, ["$state"], first=self.env[name])
        self.block.yields = [self.env["$state"]]
        return Function(
            "generator", self.block, self.span, signature, len(captured), generator=True
        )

    def _enter(self, signature: Signature, captured: dict[str, bool]) -> None:
        names = [*captured, *signature.parameters]
        self.block.params = [Var(name, keep=True) for name in names]
        self.env.update(zip(names, self.block.params))
        self.keys = {name: name for name in [*signature.parameters, *captured]}
        self.cells = {name for name, is_cell in captured.items() if is_cell}

    def _body(self, node: Definition, yields: bool) -> bool:
        """Returns whether it has been lowered as a generator."""
        if isinstance(node, cst.Lambda) and not yields:
            self.span = self.locate(node.body)
            self.put("$result", self.value(node.body))
            return False
        if isinstance(node, cst.Lambda) or node.asynchronous or yields and not yields_plainly(node):
            what = "a coroutine, or `yield` inside `try`, `with` or an expression"
            self.unsupported(what, "Build a list and return it.")
            return False
        if yields:
            self.put("$state", self.add(Opcode.START))
        self.run([*statements(node.body), self._fall_off_the_end])
        return yields

    def _fall_off_the_end(self) -> None:
        self.put("$result", self.env.get("$state", NONE))

    # Nested definitions

    def _free_keys(self, node: Definition | cst.GeneratorExp) -> dict[str, str]:
        """The variables of this function that a nested one uses, and their keys."""
        return {name: self.keys[name] for name in Scope.of_function(node).free if name in self.keys}

    def _which_are_cells(self, keys: dict[str, str]) -> dict[str, bool]:
        return {name: key in self.cells for name, key in keys.items()}

    def _closure(self, function: Function, keys: dict[str, str], *defaults: Value) -> Value:
        captured = [self.env.get(key, UNBOUND) for key in keys.values()]
        return self.add(Opcode.CLOSURE, [*captured, *defaults], payload=function)

    def Lambda(self, node: Definition) -> Value:
        defaults = [self.value(param.default) for param in parameters(node) if param.default]
        keys = self._free_keys(node)
        inner = Functions(self.locate(node), self.locate, self.owner)
        function = inner.function(node, self._which_are_cells(keys))
        self.plain &= function.plain
        return self._closure(function, keys, *defaults)

    def GeneratorExp(self, node: cst.GeneratorExp) -> Value:
        """A nested generator function, called at once with the first iterable."""
        first = self.value(node.for_in.iter)
        keys = self._free_keys(node)
        inner = Functions(self.locate(node, self.span), self.locate, self.owner)
        function = inner.generator(node, self._which_are_cells(keys))
        if Scope.of_function(node).bound:
            self.unsupported("`:=` in a generator that is not used up at once", "Use a loop.")
        return self.call(self._closure(function, keys), first)

    def ClassDef(self, node: cst.ClassDef | cst.FunctionDef) -> None:
        """A definition that is not lowered, and runs as it stands."""
        name, scope = name_of(node.name), Scope(node)
        used = [n for n in {**scope.read, **scope.captured} if n in self.keys and n != name]
        if any(self.keys[n] in self.cells for n in used):
            advice = "Pass that variable as an argument."
            self.unsupported("a class or generator that shares a changing variable", advice)
        line, self.plain = self.locate(node.name).line, False
        self.store(
            name,
            self.add(
                Opcode.VERBATIM, list(map(self.load, used)), payload=Verbatim(line, tuple(used))
            ),
        )

    def FunctionDef(self, node: cst.FunctionDef) -> None:
        if not yields_plainly(node):
            self.ClassDef(node)
            return
        decorators = [self.value(decorator.decorator) for decorator in node.decorators]
        value = self.Lambda(node)
        for decorator in reversed(decorators):
            value = self.call(decorator, value)
        self.store(name_of(node.name), value)
