"""The top level of a generated module: its imports, constants and copied helpers."""

from __future__ import annotations

import abc
import ast
import builtins
import enum
import inspect
import itertools
import math
import sys
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

from s2s.emit.copying import copy_as, copy_lines, has_annotations
from s2s.emit.libraries import library_owner, library_path
from s2s.emit.spelling import aliased, identifier, is_dotted_name, tuple_items
from s2s.environment.describe import is_library
from s2s.environment.observe import World, module_of
from s2s.environment.standin import StandinWorld
from s2s.errors import CompileError
from s2s.frontend.source import Nested, SourceFile, locate, module_file
from s2s.ir.payloads import Link
from s2s.ir.types import Known, is_literal
from s2s.prelude.derivatives import derive
from s2s.rules.stand_ins import StandIn

_WITH_NUMPY = ("linalg", "fft", "random", "ma", "polynomial")  # they need no import of their own
_IMPORT_GROUPS = ("future", "standard", "libraries", "own")


def _is_importable(path: str) -> bool:
    """`import a.b as b` would find a function that the package `a` also calls `b`."""
    parent, _, last = path.rpartition(".")
    found = getattr(sys.modules.get(parent), last, None)
    return is_dotted_name(path) and (found is None or found is sys.modules.get(path))


def _import_order(line: str) -> tuple[bool, str]:
    return line.startswith("from"), line.lower()


def _joined(lines: list[str]) -> list[str]:
    """The imports, with one line for all that come from one module."""
    found = []
    for head, group in itertools.groupby(lines, lambda line: line.partition(" import ")[0]):
        names = [line.partition(" import ")[2] for line in group]
        found.append(f"{head} import {', '.join(names)}" if names[0] else head)
    return found


class Definition(abc.ABC):
    """Something that a back end writes into the module itself, when code first refers to it."""

    @abc.abstractmethod
    def define(self, linker: Linker) -> str:
        """Add the text to the module, and return its name there."""


class Linker:
    """Gives a text by which generated code can refer to any object."""

    def __init__(self, world: World, blocked: Iterable[str] = ()) -> None:
        """`blocked` are the names that must not be used: parameters, and the public functions."""
        self.world = world
        self.blocked = {"_", *blocked}  # any function may assign to `_`
        self.taken: set[str] = set()
        self.names: dict[Any, str] = {}
        self.imports: dict[str, set[str]] = {group: set() for group in _IMPORT_GROUPS}
        self.constants: list[str] = []
        self.model_code: list[str] = []  # the user's helpers, copied
        self.helpers: list[str] = []
        self.bindings: dict[str, tuple[int, str, Any]] = {}  # for the loader: see `holder`
        self.imported_models: set[str] = set()
        self.stand_ins: dict[Known, Any] = {}  # helpers to copy in place of others

    def claim(self, wanted: str) -> str:
        name = identifier(wanted)
        while name in self.taken or name in self.blocked or name in vars(builtins):
            name += "_"
        self.taken.add(name)
        return name

    def _import(self, module: str, line: str) -> None:
        group = "standard" if module.partition(".")[0] in sys.stdlib_module_names else "libraries"
        self.imports[group if is_library(module) else "own"].add(line)

    def module(self, path: str) -> str:
        top, _, rest = path.partition(".")
        if top == "numpy" and rest in _WITH_NUMPY:
            return f"{self.module(top)}.{rest}"
        if ("module", path) not in self.names:
            wanted = "np" if path == "numpy" else path.rpartition(".")[2]
            self.names["module", path] = self.claim(wanted)
            self._import_module(path, self.names["module", path])
        return self.names["module", path]

    def _import_module(self, path: str, name: str) -> None:
        parent, _, last = path.rpartition(".")
        if not _is_importable(path):
            self.constants.append(f"{name} = {self.module('importlib')}.import_module({path!r})")
        elif parent and is_library(path) and not last.startswith("_"):
            self._import(path, f"from {parent} import {aliased(last, name)}")
        else:
            self._import(path, f"import {aliased(path, name)}")
        if not is_library(path):
            self.imported_models.add(path)

    def builtin(self, name: str) -> str:
        if name in self.blocked:
            return f"{self.module('builtins')}.{name}"
        self.taken.add(name)
        return name

    def literal(self, value: Any) -> str:
        if type(value) is tuple:
            return f"({tuple_items(map(self.literal, value))})"
        if type(value) is slice:
            return self.builtin("slice") + self.literal((value.start, value.stop, value.step))
        if type(value) is float and not math.isfinite(value):
            sign = "-" if value < 0 else ""
            return f"{sign}{self.module('math')}.{abs(value)!r}"
        if type(value) is complex:
            if value.real or not math.isfinite(value.imag):
                return self.builtin("complex") + self.literal((value.real, value.imag))
            return repr(value.imag).removesuffix(".0") + "j"
        return "..." if value is ... else repr(value)

    def constant(self, name: str, value: Any) -> str:
        if "." in name:
            module, _, attribute = name.rpartition(".")
            return f"{self.module(module)}.{attribute}"
        key = "constant", name, repr(value)
        if key not in self.names:
            self.names[key] = self.claim(name)
            self.constants.append(f"{self.names[key]} = {self.literal(value)}")
        return self.names[key]

    def refer(self, value: Any) -> str:
        if is_literal(value):
            return self.literal(value)
        value = self.stand_ins.get(Known(value), value)
        if Known(value) not in self.names:
            self.names[Known(value)] = self._first_reference(value)
        return self.names[Known(value)]

    def _first_reference(self, value: Any) -> str:
        home = str(getattr(value, "__module__", ""))
        if isinstance(value, Definition):
            return value.define(self)
        if isinstance(value, type) and issubclass(value, StandIn):
            return self.refer(value.proxy)
        if home == "s2s.calling.dynamic" or value is derive and not self.world.standalone:
            return f"{self.module(home)}.{value.__name__}"
        if isinstance(value, Nested):
            return self._copy_nested(value)
        if value is type(None):
            return f"{self.builtin('type')}(None)"
        if isinstance(value, ModuleType) and (self.world.standalone or is_library(value.__name__)):
            return self.module(value.__name__)
        if home.startswith("s2s.") and isinstance(inspect.unwrap(value), FunctionType | type):
            return self._copy_own(value)
        return self._library_reference(value) or self._model_reference(value)

    def _library_reference(self, value: Any) -> str | None:
        if path := library_path(value):
            module, name = path
            return self.builtin(name) if module == "builtins" else f"{self.module(module)}.{name}"
        if (owner := library_owner(value)) is not None:
            name = value.name if isinstance(value, enum.Enum) else value.__name__
            return f"{self.refer(owner)}.{name}"
        link = self.world.origins.get(id(value))
        if link and isinstance(link.owner, ModuleType) and is_library(link.owner.__name__):
            return self.link(link)
        return None

    def _model_reference(self, value: Any) -> str:
        link = self.world.origins.get(id(value))
        if not self.world.standalone and id(value) in self.world.index:
            return self._bind(getattr(value, "__name__", "function"), value, "object", None, link)
        if isinstance(value, FunctionType) and self.world.is_copyable(value):
            return self._copy(value, *locate(value), self.model_code)
        if link:
            return self.link(link)
        if isinstance(value, FunctionType):
            return self.link(Link(value, "global", value.__name__))
        raise CompileError(f"the generated module has no way to refer to {value!r}")

    def _bind(self, wanted: str, owner: Any, how: str, key: Any, link: Link | None = None) -> str:
        """A name that the loader fills in."""
        name = self.claim(wanted)
        self.bindings[name] = self.world.index[id(owner)], how, key
        if link and link.how == "global":
            module = module_of(link.owner)
            if module and is_dotted_name(module.__name__):
                path = module.__name__
                self._import(path, f"from {path} import {aliased(link.key, name)}")
        return name

    def holder(self, link: Link) -> str:
        """The module or cell that holds a variable."""
        if link.how == "attribute":
            return self.refer(link.owner)
        if link.how == "global" and (self.world.standalone or module_of(link.owner)):
            return self.module(link.owner.__globals__["__name__"])
        key = (id(link.owner), link.key) if link.how == "cell" else id(link.owner.__globals__)
        if key not in self.names:
            wanted = f"{link.name}_cell" if link.how == "cell" else "model"
            self.names[key] = self._bind(wanted, link.owner, link.how, link.key)
        return self.names[key]

    def link(self, link: Link) -> str:
        if link.how == "global":
            return f"{self.holder(link)}.{link.key}"
        if link.how == "cell":
            return f"{self.holder(link)}.cell_contents"
        if link.how in ("default", "keyword"):
            if self.world.standalone:
                function = self.link(Link(link.owner, "global", link.owner.__name__))
            else:
                function = self.refer(link.owner)
            table = "__defaults__" if link.how == "default" else "__kwdefaults__"
            return f"{function}.{table}[{link.key!r}]"
        if link.how == "descriptor":
            return f"{self.refer(inspect.getattr_static)}({self.refer(link.owner)}, {link.key!r})"
        return f"{self.refer(link.owner)}.{link.key}"

    # Copying source text

    def _copy_own(self, value: Any) -> str:
        file = module_file(sys.modules[value.__module__])
        named = [n for n in file.tree.body if getattr(n, "name", None) == value.__name__]
        return self._copy(value, file, named[0], self.helpers)

    def _copy(self, value: Any, file: SourceFile, node: Any, section: list[str]) -> str:
        name = self.names[Known(value)] = self.claim(getattr(node, "name", "function"))
        own = section is self.helpers
        variables = vars(sys.modules[value.__module__]) if own else value.__globals__

        def rename(variable: str) -> str | None:
            if variable not in variables:
                return None
            return self.refer(variables[variable]) if own else self._model_variable(value, variable)

        self._allow_annotations(node)
        section.append(copy_as(name, file, node, rename, own))
        if isinstance(self.world, StandinWorld) and not own:
            given = self.world.attributes_of(value) or {}
            lines = [f"{name}.{key} = {self.literal(x)}" for key, x in given.items()]
            section += ["\n".join(lines)] if lines else []
        return name

    def _copy_nested(self, nested: Nested) -> str:
        """A function that runs a nested definition, given the variables that it captures."""
        file, node = nested.locate()
        name, scope = self.claim(f"make_{node.name}"), nested.scope

        def rename(variable: str) -> str | None:
            outside = variable in scope.__globals__ or variable in scope.__code__.co_freevars
            own = variable == node.name or variable in nested.captured
            return self._model_variable(scope, variable) if outside and not own else None

        self._allow_annotations(node)
        lines = copy_lines(file, node, rename, True)
        indent = file.lines[node.lineno - 1][: node.col_offset]
        head = f"def {name}({', '.join(nested.captured)}):"
        self.model_code.append("\n".join([head, *lines, f"{indent}return {node.name}"]))
        return name

    def _allow_annotations(self, node: ast.AST) -> None:
        if has_annotations(node):
            self.imports["future"].add("from __future__ import annotations")

    def _model_variable(self, function: FunctionType, name: str) -> str:
        link = self.world.variable(function, name)
        fixed, value = self.world.read(link)
        if not fixed:
            return self.link(link)
        return self.constant(name, value) if is_literal(value) else self.refer(value)

    def preamble(self) -> list[str]:
        """The blocks of text that go before the generated functions."""
        groups = [_joined(sorted(lines, key=_import_order)) for lines in self.imports.values()]
        if self.bindings:
            supplied = ", ".join(self.bindings)
            groups.append([f"# s2s supplies these from the running program: {supplied}"])
        groups.append(self.constants)
        head = "\n\n".join("\n".join(lines) for lines in groups if lines)
        return [head, *self.model_code]
