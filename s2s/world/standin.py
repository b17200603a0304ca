"""Modules rebuilt from their text, without running it, so that `s2s gen` is safe on any script.

A stand-in holds the module's functions, plain classes, imports and literal constants. Every other
variable is `Unread`, and the generated code reads it from the real module. Installed packages are
imported as usual, but only when a function uses them.
"""

from __future__ import annotations

import ast
import contextlib
import importlib
import importlib.util
import math
import sys
import sysconfig
import tokenize
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from s2s.custom import declared, table
from s2s.errors import CompileError, Span, refusal
from s2s.frontend import source
from s2s.ir.types import is_literal
from s2s.world.classes import rebuild_class
from s2s.world.describe import Unread, is_code, is_library, is_scipy_object
from s2s.world.observe import MISSING, Link, World

_ARITHMETIC = (ast.BinOp, ast.UnaryOp, ast.Tuple)
# Decorators that leave a function's meaning alone, by package and name.
_TRANSPARENT = {
    ("numba", "jit"),
    ("numba", "njit"),
    ("functools", "cache"),
    ("functools", "lru_cache"),
}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


@dataclass
class Lazy:
    """A variable whose value is worked out when it is first needed."""

    find: Callable[[], Any]


@dataclass
class Definition:
    """A top-level function as its module declares it."""

    node: ast.FunctionDef
    function: FunctionType  # with its decorators applied
    inner: FunctionType  # without
    options: dict[str, Any] | None = None  # of `@s2s.differentiable`, if it has that


class Standin(ModuleType):
    pass


def _bindings(node: ast.AST) -> Iterator[str]:
    """The module's variables that a statement binds."""
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        if node.id != "__name__":  # the stand-in keeps the name by which it is imported
            yield node.id
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, _SCOPES):
        yield getattr(node, "name", "")
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bindings(child)


def _package_of(name: str, path: Path) -> str:
    return name if path.name == "__init__.py" else name.rpartition(".")[0]


def _makes_derivatives(function: Any) -> bool:
    return getattr(function, "__module__", None) == "s2s.api"


def read_file(path: Path) -> source.SourceFile:
    try:
        with tokenize.open(path) as stream:
            source.READ[str(path)] = stream.read()
        file = source.source_file(str(path), source.READ[str(path)])
        _ = file.tree, file.codes
    except OSError as error:
        raise CompileError(f"{path}: {error.strerror}") from None
    except (SyntaxError, ValueError) as error:
        if not getattr(error, "lineno", None):
            raise CompileError(f"{path}: {error}") from None
        assert isinstance(error, SyntaxError)
        span = Span(str(path), error.lineno or 1, error.offset or 1, (error.text or "").rstrip())
        raise refusal(span, f"syntax error: {error.msg}") from None
    return file


@dataclass
class _Reader:
    """Fills one stand-in."""

    world: StandinWorld
    module: Standin
    file: source.SourceFile
    definitions: dict[str, Definition] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rules = declared.Declarations(self.file, self.evaluate)

    def read(self) -> None:
        body, variables = self.file.tree.body, vars(self.module)
        counts = Counter(name for statement in body for name in _bindings(statement))
        for statement in body:
            names = list(_bindings(statement))
            if isinstance(statement, ast.Import | ast.ImportFrom):
                self.imports(statement)
            elif isinstance(statement, ast.FunctionDef):
                variables[statement.name] = self.define(statement)
            elif (decorated := self.rules.applied(statement)) is not None:
                variables.update(dict.fromkeys(names, decorated))
            elif isinstance(statement, ast.ClassDef):
                evaluate = partial(self.evaluate, variables=dict(variables))
                variables[statement.name] = Lazy(
                    cache(partial(rebuild_class, statement, self.file.name, variables, evaluate))
                )
            elif isinstance(statement, ast.Try) and isinstance(
                statement.body[0], ast.Import | ast.ImportFrom
            ):
                variables.update(dict.fromkeys(names, Unread()))
                for inner in statement.body:
                    if isinstance(inner, ast.Import | ast.ImportFrom):
                        self.imports(inner)
            elif isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test):
                # An import does not run this, so it rebinds no function or module.
                changed = [
                    n for n in names if not isinstance(variables.get(n), Lazy | FunctionType)
                ]
                variables.update(dict.fromkeys(changed, Unread()))
            else:
                variables.update(dict.fromkeys(names, Unread()))
                if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
                    for target in getattr(statement, "targets", None) or [statement.target]:  # type: ignore[union-attr]
                        self.assign(target, statement.value, counts)
        self.rules.check_complete()

    def assign(self, target: ast.expr, value: ast.expr, counts: Counter[str]) -> None:
        if isinstance(target, ast.Name) and counts[target.id] == 1:
            known = dict(vars(self.module))  # as they stand at this line
            vars(self.module)[target.id] = Lazy(cache(partial(self.evaluate, value, known)))
        elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            starred = any(isinstance(part, ast.Starred) for part in (*target.elts, *value.elts))
            for pair in zip(target.elts, value.elts) if not starred else ():
                self.assign(*pair, counts)

    def imports(self, statement: ast.Import | ast.ImportFrom) -> None:
        variables, load = vars(self.module), self.world.load
        for alias in statement.names:
            if isinstance(statement, ast.Import):
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                self.world.submodules.setdefault(name, set()).add(alias.name)
                variables[alias.asname or name] = Lazy(partial(load, name))
                continue
            path = "." * statement.level + (statement.module or "")
            with contextlib.suppress(ImportError):
                path = importlib.util.resolve_name(path, self.module.__package__)
            if alias.name != "*":
                variables[alias.asname or alias.name] = Lazy(
                    partial(self.world.member, path, alias.name)
                )
            elif isinstance(module := load(path), ModuleType):
                listed = self.world.value(vars(module), "__all__")
                public = [name for name in vars(module) if not name.startswith("_")]
                for name in listed if isinstance(listed, list | tuple) else public:
                    variables[name] = Lazy(partial(self.world.member, path, name))

    def evaluate(self, node: ast.expr, variables: dict[str, Any] | None = None) -> Any:
        """A literal, a function or a module, if the expression is plainly one. Else `Unread`."""
        variables = vars(self.module) if variables is None else variables
        found: Any = MISSING
        if isinstance(node, ast.Constant):
            found = node.value
        elif isinstance(node, ast.Name):
            found = self.world.value(variables, node.id)
            found = (
                vars(sys.modules["builtins"]).get(node.id, MISSING) if found is MISSING else found
            )
        elif isinstance(node, ast.Attribute):
            owner = self.evaluate(node.value, variables)
            if isinstance(owner, ModuleType):
                found = self.world.fetch(Link(owner, "attribute", node.attr))
        elif isinstance(node, ast.Lambda):
            found = self.function(node, "<lambda>", node.lineno)
        elif isinstance(node, ast.Call) and _makes_derivatives(self.evaluate(node.func, variables)):
            found = self.derivative(node, variables)
        elif isinstance(node, (*_ARITHMETIC, ast.Call)):
            found = self.compute(node, variables)
        return found if found is not MISSING and (is_literal(found) or is_code(found)) else Unread()

    def derivative(self, node: ast.Call, variables: dict[str, Any]) -> Any:
        """Make a derivative, as in `force = s2s.grad(energy)`. That runs none of the model."""
        make, *args = (self.evaluate(part, variables) for part in (node.func, *node.args))
        options = {str(k.arg): self.evaluate(k.value, variables) for k in node.keywords}
        try:
            return make(*args, **options)
        except (CompileError, TypeError, ValueError):
            return MISSING

    def compute(self, node: Any, variables: dict[str, Any]) -> Any:
        parts = [n for n in ast.iter_child_nodes(node) if isinstance(n, ast.expr)]
        values = [self.evaluate(part, variables) for part in parts]
        if isinstance(node, ast.Call):
            function = values[0]
            pure = function is getattr(math, getattr(function, "__name__", ""), float)
            if not pure or node.keywords:
                return MISSING
        large = any(type(value) is int and abs(value) > 1000 for value in values[1:])
        if (
            not all(map(is_literal, values[isinstance(node, ast.Call) :]))
            or large
            and not isinstance(node, ast.Tuple)
            and not all(isinstance(v, int | float) for v in values)
        ):
            return MISSING
        names = {f"v{k}": value for k, value in enumerate(values)}
        swap = {id(part): ast.Name(name, ast.Load()) for part, name in zip(parts, names)}
        fields = {
            k: [swap.get(id(x), x) for x in v] if isinstance(v, list) else swap.get(id(v), v)
            for k, v in ast.iter_fields(node)
        }
        expression = ast.fix_missing_locations(ast.Expression(type(node)(**fields)))
        try:
            return eval(compile(expression, "<constant>", "eval"), names)
        except (ArithmeticError, TypeError, ValueError):
            return MISSING

    def function(self, node: ast.FunctionDef | ast.Lambda, name: str, line: int) -> Any:
        codes = self.file.codes.get((name, line), [])
        if len(codes) != 1:
            return MISSING
        made = FunctionType(codes[0], vars(self.module))
        made.__defaults__ = tuple(map(self.evaluate, node.args.defaults)) or None
        pairs = zip(node.args.kwonlyargs, node.args.kw_defaults)
        made.__kwdefaults__ = {
            arg.arg: self.evaluate(value) for arg, value in pairs if value
        } or None
        return made

    def define(self, node: ast.FunctionDef) -> FunctionType:
        line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        inner = self.function(node, node.name, line)
        found, wrappers = Definition(node, inner, inner), []
        for decorator in node.decorator_list:
            callee = decorator.func if isinstance(decorator, ast.Call) else decorator
            value = self.evaluate(callee)
            key = (
                str(getattr(value, "__module__", "")).partition(".")[0],
                getattr(value, "__name__", ""),
            )
            if key == ("s2s", "differentiable"):
                given = [*zip(("wrt", "backend"), getattr(decorator, "args", ()))]
                given += [(k.arg, k.value) for k in getattr(decorator, "keywords", ())]
                found.options = {k: self.literal(v) for k, v in given}
            elif key not in _TRANSPARENT and not self.rules.decorator(decorator):
                wrappers.append(decorator)
        if wrappers:
            found.function = self.wrapped(inner, wrappers)
        for decorator in filter(self.rules.decorator, node.decorator_list):
            self.rules.declare(decorator, found.function)
        self.definitions[node.name] = found
        return found.function

    def literal(self, node: ast.expr) -> Any:
        return self.evaluate(
            ast.Tuple(node.elts, ast.Load()) if isinstance(node, ast.List) else node
        )

    def wrapped(self, inner: FunctionType, decorators: list[ast.expr]) -> FunctionType:
        """A function that applies the decorators when it is compiled, and calls the result."""
        name, hidden = inner.__name__, f"undecorated_{inner.__name__}"
        vars(self.module)[hidden], callee = inner, hidden
        for decorator in reversed(decorators):
            callee = f"({ast.unparse(decorator)})({callee})"
        text = f"def {name}(*args, **kwargs):\n    return {callee}(*args, **kwargs)\n"
        label = f"<decorators of {name} in {self.file.name}>"
        source.READ[label] = text
        made = FunctionType(source.source_file(label, text).codes[name, 1][0], vars(self.module))
        made.__wrapped__ = inner  # type: ignore[attr-defined]
        return made


class StandinWorld(World):
    """The world as `s2s gen` sees it: one file, the user's other files, and installed packages."""

    standalone = True

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.modules: dict[str, Any] = {}
        self.files: list[str] = []
        self.submodules: dict[str, set[str]] = {}
        self.declared: list[table.Entry] = []
        self.searched: set[str] = set()  # the modules that have been searched for rules
        self.root, parts = path.resolve().parent, [path.stem]
        while (self.root / "__init__.py").is_file():
            self.root, parts = self.root.parent, [self.root.name, *parts]
        reader = self._read(".".join(parts).removesuffix(".__init__"), path)
        self._find_rules(reader.file.tree, reader.module.__package__)
        rules = [entry.rule.value for entry in self.declared]
        self.definitions = {k: d for k, d in reader.definitions.items() if d.function not in rules}

    def _read(self, name: str, path: Path) -> _Reader:
        module = self.modules[name] = Standin(name)
        module.__file__ = str(path)
        module.__package__ = _package_of(name, path)
        reader = _Reader(self, module, read_file(path))
        self.texts[str(path)] = reader.file.text
        self.files.append(str(path))
        reader.read()
        self.declared += reader.rules.entries
        return reader

    def _find_rules(self, tree: ast.AST, package: str | None) -> None:
        """Read the imported modules that declare rules, since nothing need refer to them."""
        for written in declared.imported_names(tree):
            with contextlib.suppress(ImportError, OSError, SyntaxError, ValueError):
                name = importlib.util.resolve_name(written, package)
                path = None if name in self.searched else self._users_file(name)
                self.searched.add(name)
                if path:
                    inner = ast.parse(path.read_bytes())
                    if declared.mentions_rules(inner):
                        self.load(name)
                    self._find_rules(inner, _package_of(name, path))

    def rules_for(self, function: Any) -> dict[str, Any]:
        # An installed package declares its rules when it is imported, which may be at any time.
        self.rules = (*table.ENTRIES, *self.declared)
        return super().rules_for(function)

    def standins(self) -> set[str]:
        return {name for name, module in self.modules.items() if isinstance(module, Standin)}

    def _users_file(self, name: str) -> Path | None:
        """Where a module's text is, unless it is installed. Nothing is imported to find out."""
        top, places = name.partition(".")[0], [str(self.root), *sys.path]
        if top in ("s2s", "numpy", "scipy") or top in sys.builtin_module_names:
            return None
        for depth in range(1, name.count(".") + 2):
            spec = PathFinder.find_spec(name.split(".")[depth - 1], places)
            if spec is None:
                return None
            places = list(spec.submodule_search_locations or ())
        assert spec is not None
        origin = spec.origin or f"{places[0]}/__init__.py"
        installed = "-packages" in origin or origin.startswith(sysconfig.get_path("stdlib"))
        return Path(origin) if origin.endswith(".py") and not installed else None

    def load(self, name: str) -> Any:
        if name not in self.modules:
            path = self._users_file(name) if name and not name.startswith(".") else None
            if path and path.is_file():
                self._read(name, path)
            elif path:
                self.modules[name] = Standin(name)  # a package with no `__init__.py`
            else:
                try:
                    self.modules[name] = importlib.import_module(name)
                    for submodule in self.submodules.get(name, ()):
                        importlib.import_module(submodule)
                except (ImportError, TypeError, ValueError):
                    self.modules.setdefault(name, Unread())
        return self.modules[name]

    def member(self, path: str, name: str) -> Any:
        module = self.load(path)
        found = (
            self.fetch(Link(module, "attribute", name))
            if isinstance(module, ModuleType)
            else MISSING
        )
        return self.load(f"{path}.{name}") if found is MISSING else found

    def value(self, variables: dict[str, Any], name: str) -> Any:
        found = variables.get(name, MISSING)
        if isinstance(found, Lazy):
            variables[name] = Unread()  # in case it depends on itself
            found = variables[name] = found.find()
        return found

    def fetch(self, link: Link) -> Any:
        owner = link.owner
        if link.how == "import":
            found = self.load(link.key)
            return MISSING if isinstance(found, Unread) else found
        if link.how == "global":
            return self.value(owner.__globals__, link.key)
        if isinstance(owner, Standin):
            found = self.value(vars(owner), link.key)
            return self.load(f"{owner.__name__}.{link.key}") if found is MISSING else found
        return super().fetch(link)

    def read(self, link: Link) -> tuple[bool, Any]:
        fixed, found = super().read(link)
        # An installed package's data may differ by the time the output runs.
        home = getattr(link.owner, "__module__", None) or getattr(link.owner, "__name__", "")
        trusted = is_library(home) or is_scipy_object(self.fetch(link))
        return (True, found) if fixed else (False, found if trusted else ("any",))

    def _adopt(self, owner: Any) -> None:
        self.index[id(owner)] = len(self.objects)
        self.objects.append(owner)

    def is_copyable(self, function: FunctionType) -> bool:
        if function.__code__.co_filename not in self.files or function.__closure__:
            return False
        _, node = source.locate(function)
        if "." in function.__code__.co_qualname:  # a method
            return False
        return not any(
            isinstance(inner, ast.Global | ast.ImportFrom | ast.Import)
            and not self._is_portable(inner)
            for inner in ast.walk(node)
        )

    def _is_portable(self, node: ast.AST) -> bool:
        if isinstance(node, ast.ImportFrom):
            return not node.level and not self._users_file(node.module or "")
        return isinstance(node, ast.Import) and not any(
            self._users_file(a.name) for a in node.names
        )
