"""The table of rules, and the decorators that fill it. `docs/rules.md` explains how to use them.

Rules are ordinary Python, compiled by s2s itself. They carry no conjugates: inside the compiler
a cotangent is the conjugate of the gradient, so a holomorphic rule is the same as a real one.
"""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import resources
from typing import Any, NoReturn, TypeVar

import numpy as np

from s2s.ir import primitive as kinds
from s2s.ir.primitive import Batching, Primitive
from s2s.ir.types import Known, Type
from s2s.rules.inference import elementwise_type, evaluated

F = TypeVar("F", bound=Callable[..., Any])

PRIMITIVES: dict[Known, Primitive] = {}
DEFINITIONS: dict[Known, Callable[..., Any]] = {}
ALWAYS_USED: set[Callable[..., Any]] = set()  # definitions that stand in for every call
OWN_FORMULAS: set[Callable[..., Any]] = set()  # definitions that give only the derivative
ATTRIBUTES: dict[str, Callable[..., Any]] = {}  # the functions that have an `attribute`, by it
# Classes that share methods whose rules serve only some of them, as SciPy's distributions do. The
# lists of functions show these methods of an instance, or for None the instance itself.
SUPPORTED: dict[type, tuple[str, ...] | None] = {}

CORE = ("core", "elementwise", "arrays", "builtins", "objects", "iteration", "singular")


@cache
def _namespaces() -> dict[str, list[str]]:
    """The modules of each subpackage. It mirrors a namespace, as `rules/scipy/special/` does."""
    found: dict[str, list[str]] = {}
    pending = [("", resources.files("s2s.rules"))]  # which may be in a zip file
    for namespace, folder in pending:
        items = {item.name: item for item in folder.iterdir() if not item.name.startswith("_")}
        found[namespace] = sorted(name[:-3] for name in items if name.endswith(".py"))
        packages = (name for name, item in items.items() if (item / "__init__.py").is_file())
        pending += [(f"{namespace}.{name}".lstrip("."), items[name]) for name in packages]
    del found[""], found["solvers"]  # the latter serves several of SciPy's
    return dict(sorted(found.items()))


@cache
def _load(namespace: str = "") -> None:
    for name in _namespaces()[namespace] if namespace else CORE:
        importlib.import_module(".".join(filter(None, ["s2s.rules", namespace, name])))


def available() -> list[str]:
    """The namespaces whose library is installed."""
    return [name for name in _namespaces() if importlib.util.find_spec(name.partition(".")[0])]


def load_all() -> None:
    for namespace in ("", *available()):
        _load(namespace)


@cache
def _module_prefixes(namespace: str) -> tuple[str, ...]:
    """A library's top level takes in its private modules; a lower namespace, all of its modules."""
    return tuple(namespace + part for part in ((".",) if "." in namespace else ("._", ".lib.")))


def _load_for(function: Any) -> None:
    """Load the rules of each namespace that the function may belong to."""
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    name, owner_name = getattr(function, "__name__", None), getattr(owner, "__name__", None)
    module = str(getattr(function, "__module__", ""))
    for namespace in _namespaces():
        if namespace in sys.modules:
            members = getattr(sys.modules[namespace], "__dict__", ())
            named = name in members or owner_name in members
            if named or module.startswith(_module_prefixes(namespace)):
                _load(namespace)


def lookup(function: Any) -> Primitive | Callable[..., Any] | None:
    """The primitive for a function, or its definition in terms of others, or None.

    A namespace's rules are loaded when a model first calls something there that `CORE` lacks.
    """
    key = Known(function)
    _load()
    if key not in PRIMITIVES and key not in DEFINITIONS:
        _load_for(function)
    return PRIMITIVES.get(key) or DEFINITIONS.get(key)


def definition(function: Any) -> Callable[..., Any] | None:
    """A function's definition, which also serves for the calls that its primitive declines."""
    key = Known(function)
    if key not in DEFINITIONS:
        _load_for(function)
    return DEFINITIONS.get(key)


def primitive(function: Any) -> Primitive:
    found = lookup(function)
    assert isinstance(found, Primitive), function
    return found


def array_method(name: str) -> Any:
    """The function that a method of an array or a number stands for, if that has a rule.

    A method means NumPy's function of the same name, unless it has its own rule, as `sort` has.
    """
    own = getattr(np.ndarray, name, None) or getattr(float, name, None)
    if not callable(own):
        return None
    same = None if name == "resize" else getattr(np, name, None)  # that method works in place
    return next((function for function in (own, same) if function and lookup(function)), None)


def register(derivative: str, *functions: Any, axes: str = "", **fields: Any) -> None:
    """Give each function a `Primitive` with this kind of derivative, and these fields."""
    for function in functions:
        found = Primitive(function, derivative, axes=tuple(axes.split()), **fields)
        PRIMITIVES[Known(function)] = found
        if found.attribute:
            ATTRIBUTES[found.attribute] = function


def elementwise(*functions: Any, wrt: str = "", **traits: Any) -> Callable[[F], F]:
    """State the partials of an elementwise function: one, or a tuple with one for each argument.

    A last parameter named `out` receives the result. A partial of None means no derivative. For a
    real function of a complex number, the partial is 2 ∂f/∂z. If only some parameters have a
    known partial, `wrt` names them, and a derivative in any other is refused.
    """

    def decorate(partials: F) -> F:
        own = [p for p in inspect.signature(partials).parameters.values() if p.name != "out"]
        signature = inspect.Signature([p.replace(kind=p.POSITIONAL_ONLY) for p in own])
        traits.update(signature=signature, wrt=tuple(wrt.split() or signature.parameters))
        for function in functions:
            fields: dict[str, Any] = {"infer": partial(elementwise_type, function), **traits}
            register(kinds.ELEMENTWISE, function, rule=partials, **fields)
        return partials

    return decorate


def _with_rule(
    derivative: str, field: str, skipped: int, *functions: Any, wrt: str = "", **traits: Any
) -> Callable[[F], F]:
    def decorate(rule: F) -> F:
        signature = inspect.Signature(list(inspect.signature(rule).parameters.values())[skipped:])
        names = tuple(wrt.split()) or tuple(signature.parameters)[:1]
        traits[field] = rule
        register(derivative, *functions, signature=signature, wrt=names, **traits)
        return rule

    return decorate


# Each takes the functions, then `wrt`, the names of the differentiable parameters (by default the
# first), then any field of `Primitive`. After its leading parameters a rule has the function's own
# signature, cut down to what it handles. With several names in `wrt`, or a starred one, it returns
# a tuple; and `pushforward` is given a tuple.
linear = partial(_with_rule, kinds.LINEAR, "rule", 1)  # rule(g, *args)
multilinear = partial(_with_rule, kinds.MULTILINEAR, "rule", 1)  # rule(g, *args)
pullback = partial(_with_rule, kinds.GENERAL, "rule", 2)  # rule(g, out, *args)
pushforward = partial(_with_rule, kinds.GENERAL, "tangent", 2)  # rule(t, out, *args)


def batched(*functions: Any, applies: Callable[..., Any] | None = None) -> Callable[[F], F]:
    """After a rule: how it acts on tangents in many directions at once. See `Batching`."""

    def decorate(form: F) -> F:
        for function in functions:
            PRIMITIVES[Known(function)].batch = Batching((form,), applies)
        return form

    return decorate


def discrete(*functions: Any, **traits: Any) -> None:
    """Declare functions that no derivative passes through, whatever their arguments."""
    register(kinds.DISCRETE, *functions, **traits)


def stepwise(*functions: Any, **traits: Any) -> None:
    """Declare elementwise functions that are piecewise constant."""
    for function in functions:
        discrete(function, infer=partial(elementwise_type, function), **traits)


def static(*functions: Any, otherwise: Type) -> None:
    """Declare helpers that the compiler runs itself when their arguments are constants."""
    for function in functions:
        discrete(function, infer=partial(evaluated, function, otherwise))


def define(
    *functions: Any, always: bool = False, own_formula: bool = False, attribute: str = ""
) -> Callable[[F], F]:
    """State functions in terms of others. It is used only where a derivative passes through.

    With `always` it is used everywhere, so that the compiler sees inside the object that it makes.
    With `own_formula` it does not compute the value as the library does, so it gives only the
    derivative, and the library is called for the value. That must be new memory, not a view.
    """

    def decorate(definition: F) -> F:
        DEFINITIONS.update((Known(function), definition) for function in functions)
        if attribute:
            (ATTRIBUTES[attribute],) = functions
        if always:
            ALWAYS_USED.add(definition)
        if own_formula:
            OWN_FORMULAS.add(definition)
        return definition

    return decorate


def provably(condition: Any) -> bool:
    """In a rule: whether the compiler knows that the condition holds. It picks a tidier form."""
    return False


def unsupported(cause: str, advice: str) -> NoReturn:
    """In a rule: refuse the call, at the user's line."""
    raise NotImplementedError(f"{cause}. {advice}")
