"""Lowers statements and function definitions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from inspect import Parameter, Signature
from typing import Any

import libcst as cst

from s2s.frontend.expressions import OPERATORS, Expressions
from s2s.frontend.flow import CALM, FALSE, MAX_NESTING, NONE, TRUE
from s2s.frontend.patterns import every, matches
from s2s.frontend.scopes import (
    Scope,
    dotted,
    falls_through,
    name_of,
    parameters,
    statements,
    yields_plainly,
)
from s2s.ir import syntax
from s2s.ir.nodes import UNBOUND, Block, Const, Function, Value, Var


def _signature(node: cst.FunctionDef | cst.Lambda) -> Signature:
    """The parameters' names and kinds. A default is only marked, with its position among them."""
    p, found, defaults = node.params, [], 0
    for param in parameters(node):
        kind: Any = {"*": Parameter.VAR_POSITIONAL, "**": Parameter.VAR_KEYWORD}.get(
            str(param.star)
        )
        if kind is None:
            kind = Parameter.KEYWORD_ONLY if param in p.kwonly_params else None
            kind = Parameter.POSITIONAL_ONLY if param in p.posonly_params else kind
            kind = Parameter.POSITIONAL_OR_KEYWORD if kind is None else kind
        default = defaults if param.default else Parameter.empty
        defaults += bool(param.default)
        found.append(Parameter(name_of(param.name), kind, default=default))
    return Signature(found)


class Statements(Expressions):
    """Lowers one function. Each method that is named after a libcst class lowers that class."""

    handling: Value | None = None  # the exception that a bare `raise` raises again

    def function(
        self, node: cst.FunctionDef | cst.Lambda, captured: dict[str, bool] | None = None
    ) -> Function:
        """`captured` lists the enclosing function's variables, and whether each is a cell."""
        captured, scope, span = captured or {}, Scope.of_function(node), self.span
        signature = _signature(node)
        names = [*captured, *signature.parameters]
        self.block.params = [Var(name, keep=True) for name in names]
        self.env.update(zip(names, self.block.params))
        self.keys = {name: name for name in [*signature.parameters, *captured, *scope.locals]}
        self.cells = {name for name, is_cell in captured.items() if is_cell}
        for name in sorted(scope.locals):
            if scope.needs_cell(name):
                self.make_cell(name)
        generator = cst.Yield in scope.exits or bool(getattr(node, "asynchronous", None))
        if generator and not (isinstance(node, cst.FunctionDef) and yields_plainly(node)):
            advice = "Build a list and return it."
            self.unsupported(
                "a coroutine, or `yield` inside `try`, `with` or an expression", advice
            )
            generator = False
        elif isinstance(node, cst.Lambda):
            self.span = self.locate(node.body)
            self.env["$result"] = self.value(node.body)
        else:
            self.env.update({"$state": self.add("start")} if generator else {})
            self.run(
                [*statements(node.body), lambda: self.put("$result", self.env.get("$state", NONE))]
            )
        self.block.yields = [self.env.get("$result", UNBOUND)]
        name = name_of(node.name) if isinstance(node, cst.FunctionDef) else "anonymous"
        return Function(
            name, self.block, span, signature, len(captured), None, generator, self.plain
        )

    def run(self, steps: Sequence[Any]) -> None:
        """Lower statements in turn. A step may also be a callable."""
        for k, step in enumerate(steps):
            shallow = self.nesting < MAX_NESTING
            if self.finished:
                return
            if self.env["$skip"] is not FALSE:
                self.unless_exiting(partial(self.run, steps[k:] if shallow else [step]))
                if shallow:
                    return
            elif not isinstance(step, cst.CSTNode):
                step()
            else:
                self.span = self.locate(step)
                if isinstance(step, cst.If) and shallow and self._has_one_way_on(step):
                    self.If(step, steps[k + 1 :])
                    return
                self.statement(step)

    def _has_one_way_on(self, node: cst.If) -> bool:
        """Whether one arm always exits, so that what follows belongs in the other."""
        closed = [arm for arm in (node.body, node.orelse) if not falls_through(statements(arm))]
        return any(arm is not None and Scope(arm).exits for arm in closed)

    def statement(self, node: cst.CSTNode) -> None:
        method = getattr(self, type(node).__name__, None)
        if method is None:
            self.unsupported(f"`{str(self.span and self.span.statement).split()[0]}`")
        elif isinstance(node, cst.BaseSmallStatement):
            self.attempt(partial(method, node))
        else:
            method(node)

    def header(self, node: cst.BaseExpression, then: Callable[[Value], Any]) -> None:
        """Evaluate the expression at the head of a compound statement, which may fail too."""
        self.attempt(lambda: self.put("$head", self.value(node)))
        head = self.env.pop("$head", UNBOUND)
        self.unless_exiting(lambda: then(head))

    def iterable(self, node: cst.BaseExpression, then: Callable[[Value], Any]) -> None:
        """As `header`, but an iterator is made beside its loop, and only its parts are tried."""
        lazy = isinstance(node, cst.Call) and dotted(node.func) in ("zip", "enumerate", "reversed")
        if not (self.catching and isinstance(node, cst.Call) and lazy):
            self.header(node, then)
            return
        names = [arg.star or (name_of(arg.keyword) if arg.keyword else None) for arg in node.args]

        def gather(values: list[Value]) -> None:
            if len(values) < len(names):
                self.iterable(node.args[len(values)].value, lambda value: gather([*values, value]))
            else:
                then(self.add("call", [self.value(node.func), *values], names=(None, *names)))

        gather([])

    # Simple statements

    def Pass(self, node: cst.CSTNode) -> None:
        pass

    Global = Nonlocal = Pass

    def Expr(self, node: cst.Expr) -> None:
        if not isinstance(node.value, cst.Yield):
            self.value(node.value)
        elif isinstance(given := node.value.value, cst.From):
            self.loop(self.value(given.item), ["$state"], self._yield_or_return, leaves=True)
        else:
            self._yield_or_return(self.value(given) if given else NONE)

    def _yield(self, item: Value) -> Value:
        """Returns whether the consuming loop stops."""
        stop, self.env["$state"] = self.nest("yield", [item, self.env["$state"]], [], 2)
        return stop

    def _yield_or_return(self, item: Value) -> None:
        self.branch(self._yield(item), partial(self.Return, cst.Return()))

    def Assign(self, node: cst.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target.target, value)

    def AnnAssign(self, node: cst.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.value(node.value))

    def AugAssign(self, node: cst.AugAssign) -> None:
        name = OPERATORS[type(node.operator).__name__.removesuffix("Assign")]
        in_place, target = getattr(operator, f"i{name.rstrip('_')}"), node.target
        if isinstance(target, cst.Name):
            old = self.value(target)
            self.assign(target, self.call(syntax.augment, in_place, old, self.value(node.value)))
            return
        assert isinstance(target, cst.Subscript | cst.Attribute)
        owner = self.value(target.value)
        get, put, key = (
            (operator.getitem, operator.setitem, self.index(target))
            if isinstance(target, cst.Subscript)
            else (getattr, setattr, Const(self.attribute_name(target.attr)))
        )
        old = self.call(get, owner, key)
        new = self.call(syntax.augment, in_place, old, self.value(node.value), owner)
        self.call(put, owner, key, new)

    def Del(self, node: cst.Del) -> None:
        several = isinstance(node.target, cst.Tuple | cst.List)
        for target in [e.value for e in node.target.elements] if several else [node.target]:  # type: ignore[attr-defined]
            if isinstance(target, cst.Subscript):
                self.call(operator.delitem, self.value(target.value), self.index(target))
            elif isinstance(target, cst.Attribute):
                self.call(delattr, self.value(target.value), self.attribute_name(target.attr))
            else:
                self.assign(target, UNBOUND)

    def Import(self, node: cst.Import) -> None:
        for alias in node.names:
            path = dotted(alias.name)
            module, top = self.add("import", attr=path), path.partition(".")[0]
            if alias.asname:
                self.assign(alias.asname.name, module)
            else:
                self.store(top, self.add("import", attr=top))

    def ImportFrom(self, node: Any) -> None:
        path = "." * len(node.relative) + dotted(node.module)
        for alias in node.names:
            name = dotted(alias.name)
            found = self.call(getattr, self.add("import", [name], attr=path), name)
            self.assign(alias.asname.name if alias.asname else alias.name, found)

    def Return(self, node: cst.Return) -> None:
        result = self.value(node.value) if node.value else NONE
        result = self.env.get("$state", result)
        if not self.protected:
            # Nothing reads the variables again, so they need no merging.
            self.env.update({k: UNBOUND for k in self.keys.values() if k not in self.cells})
        self.env["$result"] = result
        self.leave("$stop", "$leaving")

    protected = False  # a `finally` clause will still run

    def Break(self, node: cst.Break) -> None:
        self.leave("$stop")

    def Continue(self, node: cst.Continue) -> None:
        self.leave()

    def throw(self, *args: Any) -> None:
        self.call(syntax.throw, *args)
        self.dead = True

    def Raise(self, node: cst.Raise) -> None:
        if node.exc:
            self.throw(self.value(node.exc), *([self.value(node.cause.item)] if node.cause else []))
        else:
            self.throw(self.handling or self.unsupported("`raise` outside a handler"))

    def Assert(self, node: cst.Assert) -> None:
        def fail() -> None:
            self.throw(self.call(AssertionError, *([self.value(node.msg)] if node.msg else [])))

        if __debug__:
            self.branch(self.value(node.test), lambda: None, fail)

    # Compound statements

    def If(self, node: cst.If, rest: Sequence[Any] = ()) -> None:
        def arm(suite: Any) -> None:
            body = statements(suite)
            self.run([*body, *rest] if rest and falls_through(body) else body)

        arms = partial(arm, node.body), partial(arm, node.orelse)
        self.header(node.test, lambda test: self.branch(test, *arms))

    def _loop(self, node: cst.For | cst.While, iterable: Value | None, trip: Any) -> Value:
        scope = Scope(node.body, node.test) if isinstance(node, cst.While) else Scope(node.body)
        if isinstance(node, cst.For):
            scope.bind(node.target)
        keys = [self.keys[name] for name in scope.bound if name in self.keys]
        keys += ["$state"] * (cst.Yield in scope.exits)
        leaves = bool({cst.Return, cst.Yield} & scope.exits) or bool(self.catching)
        stopped = self.loop(iterable, [k for k in keys if k not in self.cells], trip, leaves)
        endless = isinstance(node, cst.While) and dotted(node.test) == "True"
        if endless and cst.Break not in scope.exits:
            self.leave("$stop", "$leaving")
        return stopped

    def For(self, node: cst.For) -> None:
        def trip(item: Value) -> None:
            start = partial(self.attempt, partial(self.assign, node.target, item))
            self.run([start, *statements(node.body)])

        def iterate(iterable: Value) -> None:
            stopped = self._loop(node, iterable, trip)
            if node.orelse:
                self.branch(stopped, lambda: None, partial(self._otherwise, node))

        self.iterable(node.iter, iterate)

    def _otherwise(self, node: cst.For | cst.While) -> None:
        self.env.update(CALM)
        self.run(statements(node.orelse))

    def While(self, node: cst.While) -> None:
        def end() -> None:
            self.leave("$stop")
            if node.orelse:
                self.env["$ended"] = TRUE

        def trip(_: Value) -> None:
            body = partial(self.run, statements(node.body))
            self.header(node.test, lambda test: self.branch(test, body, end))

        outer = self.env.get("$ended", FALSE)
        self.env["$ended"] = FALSE
        self._loop(node, None, trip)
        ended, self.env["$ended"] = self.env["$ended"], outer
        self.branch(ended, partial(self._otherwise, node))

    def Match(self, node: cst.Match) -> None:
        def choose(cases: Sequence[cst.MatchCase], subject: Value) -> None:
            if cases:
                case = cases[0]
                tests = [partial(matches, self, case.pattern, subject)]
                tests += [partial(self.value, case.guard)] if case.guard else []
                body = partial(self.run, statements(case.body))
                self.branch(every(self, tests), body, partial(choose, cases[1:], subject))

        self.header(node.subject, partial(choose, node.cases))

    def With(self, node: cst.With, done: int = 0) -> None:
        item, entered = node.items[done], Var()

        def body() -> None:
            if item.asname:
                self.assign(item.asname.name, entered)
            if done + 1 < len(node.items):
                self.With(node, done + 1)
            else:
                self.run(statements(node.body))

        self.header(item.item, lambda it: self.split("with", [it], body, blocks=[Block([entered])]))

    def Try(self, node: cst.Try) -> None:
        if not node.finalbody:
            self._try_except(node)
            return
        outer, protected = self.catching, self.protected
        self.catching, self.protected = [Const(BaseException)], True
        self._try_except(node)
        self.catching, self.protected = outer, protected
        pending = {key: self.env.get(key, UNBOUND) for key in (*CALM, "$error", "$result")}

        def resume() -> None:
            self.env.update(pending)
            self._if_failed(lambda error: self.attempt(partial(self.throw, error)))

        self.env.update(CALM)
        self.run([*statements(node.finalbody), resume])

    def _if_failed(self, handle: Callable[[Value], Any], otherwise: Sequence[Any] = ()) -> None:
        def failed() -> None:
            self.env.update(CALM)
            handle(self.env["$error"])

        def succeeded() -> None:
            self.env["$failed"] = FALSE
            self.run(otherwise)

        self.branch(self.env["$failed"], failed, succeeded)

    def _try_except(self, node: cst.Try) -> None:
        body, outer = statements(node.body), self.catching
        caught = [self.value(h.type) if h.type else Const(BaseException) for h in node.handlers]

        def handle(error: Value, k: int = 0) -> None:
            if k == len(caught):
                self.attempt(partial(self.throw, error))
                return
            handler = node.handlers[k]

            def run() -> None:
                handling, self.handling = self.handling, error
                if handler.name:
                    self.assign(handler.name.name, error)
                self.run(statements(handler.body))
                self.handling = handling

            last = not outer and k == len(caught) - 1  # nothing else was caught
            test = TRUE if last else self.call(isinstance, error, caught[k])
            self.branch(test, run, partial(handle, error, k + 1))

        whole = len(body) == 1 and isinstance(body[0], cst.BaseSmallStatement)
        if whole and caught and not outer and not node.orelse:
            error = Var("error")
            arms = partial(self.run, body), partial(handle, error)
            self.split("try", caught, *arms, blocks=[Block(), Block([error])])
            return
        # Each statement is tried by itself, so that a handler sees the work done so far.
        self.catching = [*caught, *outer]
        self.run(body)
        self.catching = outer
        if caught:
            self._if_failed(handle, statements(node.orelse))

    # Nested functions

    def Lambda(self, node: cst.Lambda | cst.FunctionDef) -> Value:
        defaults = [self.value(param.default) for param in parameters(node) if param.default]
        keys = {name: self.keys[name] for name in Scope.of_function(node).free if name in self.keys}
        inner = Statements(self.locate(node), self.locate, self.owner)
        function = inner.function(node, {name: key in self.cells for name, key in keys.items()})
        self.plain &= function.plain
        captured = [self.env.get(key, UNBOUND) for key in keys.values()]
        return self.add("closure", [*captured, *defaults], attr=function)

    def GeneratorExp(self, node: cst.GeneratorExp) -> Value:
        """A nested generator function, called at once with the first iterable."""
        first = self.value(node.for_in.iter)
        keys = {name: self.keys[name] for name in Scope.of_function(node).free if name in self.keys}
        inner = Statements(self.locate(node, self.span), self.locate, self.owner)
        inner.block.params = params = [Var(name, keep=True) for name in (*keys, "iterable")]
        inner.keys = {name: name for name in keys}
        inner.cells = {name for name, key in keys.items() if key in self.cells}
        inner.env.update(zip(keys, params))
        inner.put("$state", inner.add("start"))
        emit = lambda: inner.put("$stop", inner._yield(inner.value(node.elt)))  # noqa: E731
        inner._comprehend(node, emit, ["$state"], params[-1])
        inner.block.yields = [inner.env["$state"]]
        if Scope.of_function(node).bound:
            self.unsupported("`:=` in a generator that is not used up at once", "Use a loop.")
        signature = Signature(
            [Parameter("iterable" + "_" * ("iterable" in keys), Parameter.POSITIONAL_ONLY)]
        )
        function = Function("generator", inner.block, inner.span, signature, len(keys), None, True)
        captured = [self.env.get(key, UNBOUND) for key in keys.values()]
        return self.call(self.add("closure", captured, attr=function), first)

    def ClassDef(self, node: cst.ClassDef | cst.FunctionDef) -> None:
        """A definition that is not lowered, and runs as it stands."""
        name, scope = name_of(node.name), Scope(node)
        used = [n for n in {**scope.read, **scope.captured} if n in self.keys and n != name]
        if any(self.keys[n] in self.cells for n in used):
            advice = "Pass that variable as an argument."
            self.unsupported("a class or generator that shares a changing variable", advice)
        line, self.plain = self.locate(node.name).line, False
        self.store(name, self.add("verbatim", list(map(self.load, used)), attr=(line, tuple(used))))

    def FunctionDef(self, node: cst.FunctionDef) -> None:
        if not yields_plainly(node):
            self.ClassDef(node)
            return
        decorators = [self.value(decorator.decorator) for decorator in node.decorators]
        value = self.Lambda(node)
        for decorator in reversed(decorators):
            value = self.call(decorator, value)
        self.store(name_of(node.name), value)
