"""Reads the live objects around a function, and keeps a log of what was read.

The log is all that a compiled module assumes about its surroundings. Checking it before a call
shows that the module is still right, and replaying it in another process finds the same objects
again, which is how the disk cache works without parsing anything.
"""

from __future__ import annotations

import builtins
import hashlib
import importlib
import importlib.util
import re
import sys
from collections.abc import Callable, Collection
from functools import lru_cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from s2s.environment import jitted, user_rules
from s2s.environment.conditions import Conditions
from s2s.environment.describe import (
    MAX_FIELDS,
    describe,
    is_code,
    is_derivative,
    is_library,
    is_scipy_object,
)
from s2s.environment.descriptions import UNKNOWN_VALUE, Description
from s2s.environment.matching import every_field_of, is_compound, matcher
from s2s.frontend.bytecode import nested_codes, stable_repr, written_name
from s2s.frontend.source import file_of
from s2s.ir.payloads import Link
from s2s.ir.recursion import on_users_thread
from s2s.ir.types import Known, is_literal


class _Missing:
    """The name is not bound."""


MISSING: Any = _Missing


def _cell(function: FunctionType, index: int) -> Any:
    try:
        return (function.__closure__ or ())[index].cell_contents
    except ValueError:
        return MISSING


def _member(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), MISSING)


def _import(_: Any, name: str) -> Any:
    try:
        return on_users_thread(partial(importlib.import_module, name))
    except ImportError:
        return MISSING


def _contents(owner: Any, way: tuple[str, Any]) -> Any:
    """The items of a small frozen set or dict that holds only literals, or else None."""
    value = READERS[way[0]](owner, way[1])
    if type(value) not in (frozenset, dict) or len(value) > MAX_FIELDS:
        return None
    items = tuple(value.items() if type(value) is dict else value)
    return items if is_literal(items) else None


READERS: dict[str, Callable[[Any, Any], Any]] = {
    "global": lambda function, name: function.__globals__.get(name, MISSING),
    "cell": _cell,
    "default": lambda function, index: function.__defaults__[index],
    "keyword": lambda function, name: function.__kwdefaults__[name],
    "attribute": lambda owner, name: getattr(owner, name, MISSING),
    "member": _member,  # as the class stores it, before any descriptor binds
    "descriptor": _member,  # the same, as data
    "base": lambda cls, index: cls.__mro__[index],
    "factory": lambda cls, name: cls.__dataclass_fields__[name].default_factory,
    "import": _import,
    "loaded": lambda _, name: sys.modules.get(name, MISSING),
    "contents": _contents,  # the key is another way to read the owner, and its key
    "elementwise": lambda ufunc, _: ufunc._dispatcher.py_func,  # under `numba.vectorize`
    "jit": lambda function, _: jitted.fingerprint(function),
}


class Namespace:
    """Gives attribute access to the globals of a function whose module cannot be imported."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.__dict__ = variables


def module_of(function: FunctionType) -> ModuleType | None:
    """The imported module whose variables are the function's globals, if there is one."""
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    return module if module is not None and vars(module) is function.__globals__ else None


def holder(owner: Any, how: str, key: Any) -> Any:
    """The object through which generated code reads a link."""
    if how == "global":
        return Namespace(owner.__globals__)
    return owner.__closure__[key] if how == "cell" else owner


def code_digest(code: CodeType) -> str:
    """A hash of what the code does and where it is written, equal in every process."""
    consts = [code_digest(c) if isinstance(c, CodeType) else stable_repr(c) for c in code.co_consts]
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    shape = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    where = code.co_filename, code.co_firstlineno, code.co_linetable, code.co_qualname
    text = repr((code.co_code, code.co_exceptiontable, consts, names, shape, where))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def identify(value: Any) -> str:
    """A text that is equal for the same function, class or module in another process."""
    if isinstance(value, FunctionType):
        defaults = len(value.__defaults__ or ()), sorted(value.__kwdefaults__ or ())
        home = module_of(value) and value.__globals__["__name__"]
        return f"{code_digest(value.__code__)} {defaults} {home}"
    if is_derivative(value):
        return f"{value.options} {value.wrt}"
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
    bases = [base.__qualname__ for base in value.__mro__] if isinstance(value, type) else ""
    owner = getattr(getattr(value, "__self__", None), "__name__", "")
    return f"{type(value).__name__} {getattr(value, '__module__', '')} {owner} {name} {bases}"


@lru_cache(maxsize=256)
def _rebound(text: str, keyword: str) -> frozenset[str]:
    """The names that a file declares `global`, or `nonlocal`. Parsing would slow a cache hit."""
    declarations = re.findall(rf"(?:^|[:;])[ \t]*{keyword}[ \t]+((?:[\w, \t]|\\\n)+)", text, re.M)
    return frozenset(re.findall(r"\w+", " ".join(declarations)))


def _compiled_name(code: CodeType, name: str) -> str:
    """The name by which running code reads a global, which a notebook may have changed."""
    if not name.startswith("_"):
        return name
    names = (found for inner in nested_codes(code) for found in inner.co_names)
    return next((found for found in names if found != name == written_name(found)), name)


def _home(owner: Any) -> str:
    """The name of the module that is responsible for what an object holds."""
    if isinstance(owner, ModuleType):
        return owner.__name__
    if isinstance(owner, FunctionType):
        return owner.__globals__.get("__name__") or ""
    if is_derivative(owner):
        return ""  # it holds the user's function
    return getattr(owner, "__module__", None) or ""


def _never_changes(link: Link, value: Any) -> bool:
    """Whether a value is a fixed part of a library, which needs no place in the log."""
    home = _home(link.owner)
    ours = home.startswith("s2s.") and link.how != "import"
    trusted = is_library(home) and link.how in ("global", "attribute", "member")
    if not (ours or trusted):
        return False
    if is_literal(value):
        return True
    if home == "sys" or isinstance(value, list | dict) or is_scipy_object(value):
        return False
    return ours or isinstance(link.owner, ModuleType) or callable(value)


def _public_link(value: Any) -> Link:
    """The way to a module, or to a function or class by the name that its module gives it."""
    if isinstance(value, ModuleType):
        return Link(builtins, "import", value.__name__)
    return Link(_import(None, value.__module__), "attribute", value.__name__)


class Observation(NamedTuple):
    """One entry of the log: a link, and what was found there."""

    owner: int  # an index into `World.objects`
    how: str
    key: Any
    fingerprint: str
    constant: bool  # the module has the value itself built in, and not only its description


class World:
    """What one compilation has seen. `roots` describes the function and its arguments."""

    compiles_at_run_time = False  # the output may call s2s, to compile what is known only then
    standalone = False  # the output must run without these objects being handed to it

    def __init__(self, roots: Any = (), numbers_are_constant: bool = True) -> None:
        self.numbers_are_constant = numbers_are_constant
        self.objects: list[Any] = [builtins]
        self.index: dict[int, int] = {id(builtins): 0}
        self.log: dict[tuple[int, str, Any], Observation] = {}
        self.origins: dict[int, Link] = {}  # how each function, class or module was first reached
        self.names: dict[str, Link] = {}  # of the constants that the output keeps by name
        self.texts: dict[str | CodeType, str] = {}
        self.unbound: set[str] = set()
        self.rebound: set[str] = set()  # attributes of classes and modules that the model sets
        self.relied_on: set[str] = set()  # see `matching.py`
        self.rules = user_rules.ENTRIES
        self.fingerprint = self.fingerprint_of((roots, *map(tuple, self.rules)))

    def fingerprint_of(self, description: Any) -> str:
        """A description as stable text. It numbers the objects in it as a side effect."""
        if isinstance(description, Known):
            return f"<{self._number(description.value)} {identify(description.value)}>"
        if type(description) is tuple or isinstance(description, Description):
            return f"({' '.join(map(self.fingerprint_of, description))})"
        return repr(description)

    def _number(self, value: Any) -> int:
        if id(value) not in self.index:
            self.index[id(value)] = len(self.objects)
            self.objects.append(value)
        return self.index[id(value)]

    def _fingerprint(self, value: Any, constant: bool) -> str:
        if constant:
            return repr(value) if is_literal(value) else self.fingerprint_of(Known(value))
        return self.fingerprint_of(describe(value))

    def fetch(self, link: Link) -> Any:
        return READERS[link.how](link.owner, link.key)

    def read(self, link: Link) -> tuple[bool, Any]:
        """(True, the value) if the link can be treated as constant, else (False, a description)."""
        value = self.fetch(link)
        if _never_changes(link, value):
            self.origins.setdefault(id(value), link)
            return True, value
        if id(link.owner) not in self.index:
            self._adopt(link.owner)
        if link.volatile:
            return False, UNKNOWN_VALUE
        constant = self._is_built_in(link, value)
        self._record(link, value, constant)
        if link.owner is not builtins or link.how == "attribute":  # or it is a module, by its name
            self.origins.setdefault(id(value), link)
        return constant, value if constant else describe(value)

    def _is_built_in(self, link: Link, value: Any) -> bool:
        """Whether to compile for the value itself, and so again whenever it changes."""
        if not is_literal(value):
            return is_code(value) or (link.how == "member" and hasattr(value, "__get__"))
        if isinstance(value, str | bool | None) or link.how == "default":
            return True
        if link.how == "cell":
            return is_library(_home(link.owner))  # the options of one of its decorators
        return self.numbers_are_constant

    def _record(self, link: Link, value: Any, constant: bool) -> None:
        entry = self.index[id(link.owner)], link.how, link.key
        self.log[entry] = Observation(*entry, self._fingerprint(value, constant), constant)

    def rebind(self, name: str) -> None:
        """Note that the model sets this attribute, so that what it holds now does not matter."""
        self.rebound.add(name)
        plain = [k for k, seen in self.log.items() if k[2] == name and "<" not in seen.fingerprint]
        for entry in plain:
            del self.log[entry]

    def rely_on(self, cls: type) -> None:
        """Note that the module depends on all the attributes of this class's instances."""
        self.relied_on.add(every_field_of(cls))

    def peek(self, link: Link) -> Any:
        """The function that a changing variable holds now, or else MISSING."""
        return self.read(link._replace(volatile=False))[1] if is_code(self.fetch(link)) else MISSING

    def name_for(self, link: Link) -> str | None:
        """The name by which to print a literal, unless another value has taken it."""
        if link.how == "attribute":
            if not (isinstance(link.owner, ModuleType) and is_library(link.owner.__name__)):
                return None
            name = f"{link.owner.__name__}.{link.name}"
        else:
            name = link.name
        first = self.names.setdefault(name, link)
        return name if Known(self.fetch(first)) == Known(self.fetch(link)) else None

    def _adopt(self, owner: Any) -> None:
        """Number an object that was reached through a library, by a path that can be replayed."""
        link = self.origins.get(id(owner))
        if link is None or link.owner is owner:
            link = _public_link(owner)
        if id(link.owner) not in self.index:
            self._adopt(link.owner)
        self._record(link, owner, constant=True)

    def variable(self, function: FunctionType, name: str) -> Link:
        """The link for a name that the function does not bind itself."""
        code = function.__code__
        if name in code.co_freevars:
            return self._with_volatility(Link(function, "cell", code.co_freevars.index(name)))
        link = self._with_volatility(Link(function, "global", _compiled_name(code, name)))
        if name in vars(builtins) and not link.volatile and self.read(link)[1] is MISSING:
            return Link(builtins, "attribute", name)
        return link

    def _with_volatility(self, link: Link) -> Link:
        """Mark a variable that some function in its file declares it may rebind."""
        keyword = {"global": "global", "cell": "nonlocal"}.get(link.how)
        if keyword is None or is_library(link.owner.__module__):
            return link
        rebound = _rebound(self.text_of(link.owner), keyword)
        return link._replace(volatile=written_name(link.name) in rebound)

    def rules_for(self, function: Any) -> dict[str, Any]:
        """What users have said of a function's derivative, by the name of the decorator."""
        key = Known(function)
        return {entry.kind: entry.rule.value for entry in self.rules if entry.function == key}

    def is_copyable(self, function: FunctionType) -> bool:
        """Whether the function's text can be written into the output in place of a reference."""
        return False

    def text_of(self, function: FunctionType) -> str:
        code = function.__code__
        # Each input at the prompt has a text of its own, under a name such as "<stdin>".
        key = code if code.co_filename.startswith("<") else code.co_filename
        if key not in self.texts:
            self.texts[key] = file_of(function).text
        return self.texts[key]

    def module(self, function: FunctionType, name: str, member: str | None = None) -> Any:
        """What an `import` in the function gives, or MISSING."""
        package = function.__globals__.get("__package__")
        if name.startswith(".") and not package:
            return MISSING
        name = importlib.util.resolve_name(name, package)
        module = self.read(Link(function, "import", name))[1]
        if member and module is not MISSING and not hasattr(module, member):
            self.read(Link(function, "import", f"{name}.{member}"))
        return module

    def replay(self, log: list[Observation]) -> bool:
        """Whether another compilation's log holds here. If so, this world takes it over."""
        for seen in log:
            try:
                link = self._with_volatility(Link(self.objects[seen.owner], seen.how, seen.key))
                value = self.fetch(link)
            except (LookupError, AttributeError, TypeError):
                return False
            if link.volatile or self._fingerprint(value, seen.constant) != seen.fingerprint:
                return False
            self.log[seen[:3]] = seen
        return True

    def guard(self, relied_on: Collection[str]) -> Callable[[], bool]:
        """A fast test that everything observed is still as it was."""
        same = Conditions()
        bind = same.bind
        same.require(f"{bind(user_rules)}.ENTRIES is {bind(self.rules)}")
        for f in self.objects:
            if isinstance(f, FunctionType) and not is_library(f.__module__):
                same.require(f"{bind(f)}.__code__ is {bind(f.__code__)}")
        for seen in self.log.values():
            owner = self.objects[seen.owner]
            read = f"{bind(READERS[seen.how])}({bind(owner)}, {seen.key!r})"
            if seen.how == "global":
                read = f"{bind(owner.__globals__)}.get({seen.key!r}, {bind(MISSING)})"
            value = self.fetch(Link(owner, seen.how, seen.key))
            if not seen.constant and is_compound(found := describe(value)):
                name = Link(owner, seen.how, seen.key).name
                same.require(f"{bind(matcher(found, relied_on, name))}({read})")
            elif not seen.constant:
                same.require_description(read, describe(value))
            elif seen.how != "import":
                # A method of a class is a new object each time it is read.
                relation = "==" if seen.how == "attribute" and not is_literal(value) else "is"
                relation = "==" if seen.how == "contents" else relation
                same.require(f"{read} {relation} {bind(value)}")
        return same.define("still_valid", f"def still_valid(): return {same}")
