"""Fills a stand-in for a module, by reading its top-level statements in order."""

from __future__ import annotations

import ast
import contextlib
import importlib.util
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial, update_wrapper
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from s2s.environment import jitted
from s2s.environment.classes import rebuild_class
from s2s.environment.declared_rules import Declarations
from s2s.environment.describe import Unread
from s2s.environment.evaluator import Evaluator, Lazy, look_up
from s2s.errors import Span
from s2s.frontend import source

if TYPE_CHECKING:
    from s2s.environment.standin import StandinWorld

_MARKER = ("s2s", "differentiable")
_JIT = {("numba", "jit"), ("numba", "njit")}
# Decorators that the compiler reads through, by package and name.
_TRANSPARENT = {_MARKER, *_JIT, ("functools", "cache"), ("functools", "lru_cache")}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


@dataclass
class Definition:
    """A top-level function as its module declares it."""

    node: ast.FunctionDef
    function: FunctionType  # with its decorators applied
    inner: FunctionType  # without
    options: dict[str, Any] | None = None  # of `@s2s.differentiable`, if it has that
    rebound: Span | None = None  # the statement that gives its name to another function

    def option(self, name: str) -> Any:
        return (self.options or {}).get(name)


def _bindings(statement: ast.AST) -> Iterator[str]:
    """The module's variables that a statement binds."""
    pending = [statement]
    for node in pending:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            if node.id != "__name__":  # the stand-in keeps the name by which it is imported
                yield node.id
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, _SCOPES):
            yield getattr(node, "name", "")
        elif not isinstance(node, ast.comprehension):
            pending += ast.iter_child_nodes(node)


def _holds_only_in_a_script(test: ast.expr) -> bool:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return any(map(_holds_only_in_a_script, test.values))
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
        case ast.Compare(ast.Constant("__main__"), [ast.Eq()], [ast.Name("__name__")]):
            return True
    return False


def _run_on_import(module: ast.Module) -> list[ast.AST]:
    """The syntax that importing a module may run."""
    found: list[ast.AST] = [module]
    for node in found:
        children: Iterable[ast.AST] = ast.iter_child_nodes(node)
        if isinstance(node, ast.If) and _holds_only_in_a_script(node.test):
            children = node.orelse
        found += [child for child in children if not isinstance(child, _SCOPES)]
    return found


def _fixed_items(node: ast.expr) -> list[ast.expr]:
    """The items of a tuple display, if none is starred."""
    items = node.elts if isinstance(node, ast.Tuple) else []
    return [] if any(isinstance(item, ast.Starred) for item in items) else items


def function_attributes(
    module: ast.Module, node: ast.AST, names: set[str]
) -> dict[str, Any] | None:
    """The attributes of a function that `solve_ivp` reads, as set by `hit.terminal = True`.

    `names` are the variables that hold the function. It gives None if they are set in another way.
    """
    values: dict[ast.AST, ast.expr] = {}
    functions = {s.name for s in module.body if isinstance(s, ast.FunctionDef)}
    for statement in (s for s in module.body if isinstance(s, ast.Assign)):
        for target in statement.targets:
            values |= dict(zip(_fixed_items(target), _fixed_items(statement.value)))
            values[target] = statement.value
            if isinstance(target, ast.Name) and isinstance(statement.value, ast.Lambda):
                functions.add(target.id)
                names = names | {target.id} if statement.value is node else names
    found: dict[str, Any] = {}
    for run in sorted(_run_on_import(module), key=lambda n: getattr(n, "lineno", 0)):
        match run:
            case ast.Call(ast.Name("setattr")):
                return None
            case ast.Attribute(owner, "terminal" | "direction" as name, ast.Store()):
                if not isinstance(owner, ast.Name) or owner.id not in functions:
                    return None
                if owner.id in names:
                    try:
                        found[name] = ast.literal_eval(values[run])
                    except (KeyError, ValueError):
                        return None
    return found


class Reader:
    """Reads one file into one stand-in."""

    def __init__(self, world: StandinWorld, module: ModuleType, file: source.SourceFile) -> None:
        self.world, self.module, self.file = world, module, file
        self.variables = vars(module)
        self.evaluate = Evaluator(world, file, module, self.variables)
        self.rules = Declarations(file, self.evaluate)
        self.definitions: dict[str, Definition] = {}
        self.times_bound = Counter(_bindings(file.tree))

    def read(self) -> None:
        for statement in self.file.tree.body:
            self._statement(statement)
        self.rules.check_complete()

    def foreign_assignments(self) -> Iterator[tuple[str, Span | None]]:
        """The variables of other modules that this one assigns, as in `config.RATE = 2`.

        Each has its full name, and the place of the assignment if an import runs that.
        """
        paths = dict(self._imported_paths())
        on_import = set(_run_on_import(self.file.tree))
        for node in ast.walk(self.file.tree):
            if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
                root, _, rest = ast.unparse(node).partition(".")
                if root in paths:
                    span = self.file.span(node) if node in on_import else None
                    yield f"{paths[root]}.{rest}", span

    def _statement(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.FunctionDef):
            found = self.definitions[statement.name] = self._define(statement)
            self.variables[statement.name] = found.function
        elif (decorated := self.rules.applied(statement)) is not None:
            self.variables.update(dict.fromkeys(_bindings(statement), decorated))
        elif isinstance(statement, ast.If) and _holds_only_in_a_script(statement.test):
            self._skip_script(statement.body)
            self._forget(statement.orelse)
        else:
            self._bind(statement)

    def _bind(self, statement: ast.stmt) -> None:
        """Bind the names that a statement does: lazily if their values may be found."""
        before = self.evaluate.frozen()
        self._forget([statement])
        match statement:
            case ast.Import() | ast.ImportFrom():
                self._import(statement)
            case ast.Try([ast.Import() | ast.ImportFrom(), *_]):
                for inner in statement.body:
                    self._import(inner)
            case ast.ClassDef(name):
                build = partial(rebuild_class, statement, self.file.name, self.variables, before)
                self.variables[name] = Lazy(cache(build))
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign(target, value, before)
            case ast.AnnAssign(target, _, value) if value:
                self._assign(target, value, before)

    def _forget(self, statements: Iterable[ast.stmt]) -> None:
        """Note that nothing is known of what these statements bind."""
        for statement in statements:
            for name in _bindings(statement):
                self.variables[name] = Unread()
                if name in self.definitions and self._redefines(statement, name):
                    self.definitions[name].rebound = self.file.span(statement)

    def _skip_script(self, statements: list[ast.stmt]) -> None:
        """An import does not run these, so they rebind no function or module."""
        for statement in statements:
            for name in _bindings(statement):
                if not isinstance(self.variables.get(name), Lazy | FunctionType):
                    self.variables[name] = Unread()

    def _assign(self, target: ast.expr, value: ast.expr, evaluate: Evaluator) -> None:
        if isinstance(target, ast.Name) and self.times_bound[target.id] == 1:
            find = evaluate.listing if target.id == "__all__" else evaluate
            self.variables[target.id] = Lazy(cache(partial(find, value)))
        for part, item in zip(_fixed_items(target), _fixed_items(value)):
            self._assign(part, item, evaluate)

    # Imports

    def _import(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.Import):
            for alias in statement.names:
                path = alias.name if alias.asname else alias.name.partition(".")[0]
                self.world.submodules[path].add(alias.name)
                self.variables[alias.asname or path] = Lazy(partial(self.world.load, path))
        elif isinstance(statement, ast.ImportFrom):
            path = self._absolute(statement)
            for alias in statement.names:
                for name in self._exported(path) if alias.name == "*" else [alias.name]:
                    member = partial(self.world.member, path, name)
                    self.variables[alias.asname or name] = Lazy(member)

    def _absolute(self, statement: ast.ImportFrom) -> str:
        path = "." * statement.level + (statement.module or "")
        with contextlib.suppress(ImportError):
            path = importlib.util.resolve_name(path, self.module.__package__)
        return path

    def _exported(self, path: str) -> Iterable[str]:
        """The names that `from path import *` binds."""
        module = self.world.load(path)
        if not isinstance(module, ModuleType):
            return []
        listed = look_up(vars(module), "__all__")
        if isinstance(listed, list | tuple):
            return listed
        return [name for name in vars(module) if not name.startswith("_")]

    def _imported_paths(self) -> Iterator[tuple[str, str]]:
        """Each name that an import anywhere in the file binds, and the full name of its value."""
        for node in ast.walk(self.file.tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    path = alias.name if alias.asname else alias.name.partition(".")[0]
                    yield alias.asname or path, path
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    yield alias.asname or alias.name, f"{self._absolute(node)}.{alias.name}"

    # Functions

    def _define(self, node: ast.FunctionDef) -> Definition:
        inner = self.evaluate.function(node)
        found, wrappers = Definition(node, inner, inner), []
        for decorator in node.decorator_list:
            origin = self._origin(decorator)
            if origin == _MARKER:
                found.options = self._options(decorator)
            elif origin in _JIT:
                jitted.declare(inner, decorator)
            elif origin not in _TRANSPARENT and not self.rules.decorator(decorator):
                wrappers.append(decorator)
        if wrappers:
            found.function = self._wrapped(inner, wrappers)
        for decorator in filter(self.rules.decorator, node.decorator_list):
            self.rules.declare(decorator, found.function)
        return found

    def _origin(self, decorator: ast.expr) -> tuple[str, str]:
        """The package and the name of a decorator, with or without arguments."""
        value = self.evaluate(decorator.func if isinstance(decorator, ast.Call) else decorator)
        package = str(getattr(value, "__module__", "")).partition(".")[0]
        return package, getattr(value, "__name__", "")

    def _redefines(self, statement: ast.stmt, name: str) -> bool:
        """Whether the statement gives a function's name to another function, and not to data."""
        match statement:
            case ast.Assign(_, ast.Call(wrapper, [ast.Name(wrapped), *_])) if wrapped == name:
                return self._origin(wrapper) not in _TRANSPARENT
            case ast.Assign(_, value):
                return isinstance(value, ast.Lambda)
        functions = (node for node in ast.walk(statement) if isinstance(node, ast.FunctionDef))
        return any(function.name == name for function in functions)

    def _options(self, decorator: ast.expr) -> dict[str, Any]:
        keywords = decorator.keywords if isinstance(decorator, ast.Call) else []
        return {str(keyword.arg): self.evaluate.listing(keyword.value) for keyword in keywords}

    def _wrapped(self, inner: FunctionType, decorators: list[ast.expr]) -> FunctionType:
        """A function that applies the decorators when it is compiled, and calls the result."""
        name = inner.__name__
        callee = f"undecorated_{name}"
        self.variables[callee] = inner
        for decorator in reversed(decorators):
            callee = f"({ast.unparse(decorator)})({callee})"
        text = f"def {name}(*args, **kwargs):\n    return {callee}(*args, **kwargs)\n"
        label = f"<decorators of {name} in {self.file.name}>"
        source.READ[label] = text
        (code,) = source.source_file(label, text).codes[name, 1]
        made = FunctionType(code, self.variables)
        update_wrapper(made, inner, assigned=())
        return made
