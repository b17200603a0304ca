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
import sys
from collections import defaultdict
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NoReturn

from s2s.environment import declared_rules, user_rules
from s2s.environment.describe import Unread, is_installed, is_library, is_scipy_object
from s2s.environment.descriptions import UNKNOWN_VALUE, Foreign
from s2s.environment.evaluator import Lazy, look_up
from s2s.environment.observe import MISSING, World
from s2s.environment.reader import Reader, function_attributes
from s2s.errors import Span, refusal
from s2s.frontend import escapes
from s2s.frontend.source import locate, read_file, read_text, readable
from s2s.ir.payloads import Link
from s2s.ir.types import Known


class Standin(ModuleType):
    """A module that has been read, and not run."""


def _package_of(name: str, path: Path) -> str:
    return name if path.name == "__init__.py" else name.rpartition(".")[0]


def _root_and_name(path: Path) -> tuple[Path, str]:
    """The folder from which a file is imported, and the name by which it is."""
    root, parts = path.resolve().parent, [path.stem]
    while readable(root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    return root, ".".join(parts).removesuffix(".__init__")


def _refuse_assignment(variable: str, span: Span) -> NoReturn:
    raise refusal(
        span,
        f"`{variable}` is assigned here, and the generated module would not see that",
        "Set it in its own module, or pass it as an argument.",
    )


class StandinWorld(World):
    """The world as `s2s gen` sees it: one file, the user's other files, and installed packages."""

    standalone = True

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.modules: dict[str, Any] = {}
        self.files: list[str] = []
        self.submodules: dict[str, set[str]] = defaultdict(set)  # imported along with a package
        self.assigned: dict[str, Span | None] = {}  # see `Reader.foreign_assignments`
        self.declared: list[user_rules.Entry] = []
        self.searched: set[str] = set()  # the modules that have been searched for rules
        self.root, name = _root_and_name(path)
        self.package = name.partition(".")[0]  # it is read as text, even if it is installed
        reader = self._read(name, path)
        self._find_rules(reader.file.tree, reader.module.__package__)
        rules = [entry.rule.value for entry in self.declared]
        self.definitions = {
            name: found for name, found in reader.definitions.items() if found.function not in rules
        }

    # Modules

    def standins(self) -> set[str]:
        return {name for name, module in self.modules.items() if isinstance(module, Standin)}

    def load(self, name: str) -> Any:
        """The stand-in for a module of the user's, an installed module, or else `Unread`."""
        if name in self.modules:
            return self.modules[name]
        path = self._users_file(name)
        if path and readable(path).is_file():
            self._read(name, path)
        elif path:
            self.modules[name] = Standin(name)  # a package with no `__init__.py`
        elif self._users_file(name.partition(".")[0]):
            self.modules[name] = Unread()  # to look for it, Python would run the user's package
        else:
            self._import_installed(name)
        return self.modules[name]

    def member(self, path: str, name: str) -> Any:
        """What `from path import name` gives."""
        module, found = self.load(path), MISSING
        if isinstance(module, ModuleType):
            found = self.fetch(Link(module, "attribute", name))
        return self.load(f"{path}.{name}") if found is MISSING else found

    def _import_installed(self, name: str) -> None:
        try:
            self.modules[name] = importlib.import_module(name)
            for submodule in self.submodules[name]:
                importlib.import_module(submodule)
        except (ImportError, TypeError, ValueError):
            self.modules.setdefault(name, Unread())

    def _read(self, name: str, path: Path) -> Reader:
        module = self.modules[name] = Standin(name)
        module.__file__ = str(path)
        module.__package__ = _package_of(name, path)
        reader = Reader(self, module, read_file(path))
        self.files.append(str(path))
        for variable, span in reader.foreign_assignments():
            self.assigned[variable] = self.assigned.get(variable) or span
        reader.read()
        self.declared += reader.rules.entries
        self._forget_assigned()
        return reader

    def _forget_assigned(self) -> None:
        """A variable that another module assigns is no constant."""
        for variable, span in self.assigned.items():
            path, _, name = variable.rpartition(".")
            if isinstance(module := self.modules.get(path), Standin):
                refuse = span and Lazy(partial(_refuse_assignment, variable, span))
                vars(module)[name] = refuse or Unread()

    def _users_file(self, name: str) -> Path | None:
        """Where a module's text is, unless it is installed. Nothing is imported to find out."""
        parts = name.split(".")
        if parts[0] in ("", "s2s", "numpy", "scipy", *sys.builtin_module_names):
            return None
        places, origin = [str(self.root), *sys.path], ""
        for part in parts:
            spec = PathFinder.find_spec(part, places)
            if spec is None:
                return None
            places = list(spec.submodule_search_locations or ())
            origin = spec.origin or f"{places[0]}/__init__.py"
        own = parts[0] == self.package or not is_installed(Path(origin))
        return Path(origin) if origin.endswith(".py") and own else None

    # Rules

    def rules_for(self, function: Any) -> dict[str, Any]:
        # An installed package declares its rules when it is imported, which may be at any time.
        self.rules = (*user_rules.ENTRIES, *self.declared)
        return super().rules_for(function)

    def _find_rules(self, tree: ast.AST, package: str | None) -> None:
        """Read the imported modules that declare rules, since nothing need refer to them."""
        for written in declared_rules.imported_names(tree):
            with contextlib.suppress(ImportError, OSError, RecursionError, SyntaxError, ValueError):
                self._search(importlib.util.resolve_name(written, package))

    def _search(self, name: str) -> None:
        if name in self.searched:
            return
        self.searched.add(name)
        if path := self._users_file(name):
            tree = escapes.parse(read_text(path))
            if declared_rules.mentions_rules(tree):
                self.load(name)
            self._find_rules(tree, _package_of(name, path))

    # What the compiler asks of any world

    def fetch(self, link: Link) -> Any:
        owner = link.owner
        if link.how == "import":
            found = self.load(link.key)
            return MISSING if isinstance(found, Unread) else found
        if link.how == "global":
            return look_up(owner.__globals__, link.key)
        if isinstance(owner, Standin):
            found = look_up(vars(owner), link.key)
            return self.load(f"{owner.__name__}.{link.key}") if found is MISSING else found
        return super().fetch(link)

    def read(self, link: Link) -> tuple[bool, Any]:
        fixed, found = super().read(link)
        home = getattr(link.owner, "__module__", None) or getattr(link.owner, "__name__", "")
        value = self.fetch(link)
        if fixed or is_library(home) or is_scipy_object(value):
            return fixed, found
        if isinstance(value, Unread) and value.cls and not link.volatile:
            return False, Foreign(Known(value.cls), 0)
        # An installed package's data may differ by the time the output runs.
        return False, UNKNOWN_VALUE

    def _adopt(self, owner: Any) -> None:
        self._number(owner)  # this log is never replayed, so it needs no path to the object

    def is_copyable(self, function: FunctionType) -> bool:
        code = function.__code__
        is_method = "." in code.co_qualname
        if code.co_filename not in self.files or function.__closure__ or is_method:
            return False
        _, node = locate(function)
        known = self.attributes_of(function) is not None
        return known and not any(map(self._needs_its_module, ast.walk(node)))

    def attributes_of(self, function: FunctionType) -> dict[str, Any] | None:
        """The attributes that a module gives its function, or None if its text does not tell."""
        names = {name for name, value in function.__globals__.items() if value is function}
        file, node = locate(function)
        return function_attributes(file.tree, node, names)

    def _needs_its_module(self, node: ast.AST) -> bool:
        """Whether a statement would mean something else in the generated module."""
        if isinstance(node, ast.ImportFrom):
            return bool(node.level or self._users_file(node.module or ""))
        if isinstance(node, ast.Import):
            return any(self._users_file(alias.name) for alias in node.names)
        return isinstance(node, ast.Global)
