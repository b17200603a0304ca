"""Random draws. Each runs as it stands, and its name and arguments tell the type of its result."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from s2s.helpers.jitted import numba_draw
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.passes.specialise.engine import Handlers, Names, Specialiser
from s2s.rules import inference

HANDLERS = Handlers()

# The kinds of generator. NumPy's functions are those of a RandomState, and `random`'s of a Random.
GENERATOR, LEGACY, PYTHON = "Generator", "RandomState", "Random"
_MODULES = {"numpy.random": LEGACY, "random": PYTHON}


def _table(text: str) -> dict[str, list[str]]:
    return {name: params for name, *params in map(str.split, text.split(","))}


# Each distribution, and its parameters. In NumPy, `size` follows them.
_REAL = _table(
    "random, random_sample, rand, randn, standard_normal, standard_exponential, standard_cauchy, "
    "normal loc scale, uniform low high, exponential scale, lognormal mean sigma, beta a b, "
    "gamma shape scale, standard_gamma shape, standard_t df, chisquare df, weibull a, pareto a, "
    "laplace loc scale, logistic loc scale, gumbel loc scale, rayleigh scale, vonmises mu kappa, "
    "triangular left mode right"
)
_WHOLE = _table("integers low high, randint low high, poisson lam, binomial n p, geometric p")
_PYTHON_REAL = _table(
    "random, uniform a b, gauss mu sigma, normalvariate mu sigma, lognormvariate mu sigma, "
    "expovariate lambd, betavariate alpha beta, gammavariate alpha beta, paretovariate alpha"
)
_PYTHON_WHOLE = _table("randint a b, randrange start stop step")


class Draw(NamedTuple):
    """A call of one of a random generator's methods."""

    kind: str
    source: Value  # the generator, or the module that stands for one
    name: str
    args: Sequence[Value]
    names: Names
    jitted: bool = False  # it uses Numba's own generator of this kind

    def parameters(self) -> dict[str, Value] | None:
        """The arguments by name, if the distribution is one that is listed, and they fit it."""
        python = self.kind == PYTHON
        listed = (_PYTHON_REAL | _PYTHON_WHOLE if python else _REAL | _WHOLE).get(self.name)
        if listed is None or self.name in ("rand", "randn"):
            return None if listed is None or any(self.names) else {}
        order = [*listed, *["size"] * (not python)]
        keys = [name or key for name, key in zip(self.names, order)]
        fits = len(set(keys)) == len(self.args) and set(keys) <= set(order)
        given = {key: arg for key, arg in zip(keys, self.args) if not arg.type.only(ty.NONE)}
        return given if fits else None


def _kind_of(cls: Any) -> str | None:
    """It goes by name, so that a model that draws nothing need not import `numpy.random`."""
    if not isinstance(cls, type):
        return None
    name, module = cls.__name__, cls.__module__
    home = "random" if name == PYTHON else "numpy.random"
    standard = name in (GENERATOR, LEGACY, PYTHON) and f"{module}.".startswith(f"{home}.")
    return name if standard else None


def makes_generator(function: Any) -> bool:
    default = getattr(sys.modules.get("numpy.random"), "default_rng", None)
    return bool(_kind_of(function)) or function is not None and function is default


def as_draw(function: Any, args: Sequence[Value], names: Names) -> Draw | None:
    """The call, if it is of a method of a standard generator."""
    names = names or (None,) * len(args)
    if function is numba_draw:
        module, name = map(constant, args[:2])
        return Draw(_MODULES[module], Const(sys.modules[module]), name, args[2:], names[2:], True)
    if function is syntax.call_method:
        kind = _kind_of(args[0].type.cls) if args[0].type.only(ty.FOREIGN) else None
        return Draw(kind, args[0], constant(args[1]), args[2:], names[2:]) if kind else None
    name = str(getattr(function, "__name__", ""))
    is_method = name == "seed" or _kind_of(type(getattr(function, "__self__", None)))
    for module, kind in _MODULES.items() if is_method else ():
        if getattr(sys.modules.get(module), name, None) is function:
            return Draw(kind, Const(sys.modules[module]), name, args, names)
    return None


def _shape(draw: Draw, given: dict[str, Value]) -> ty.Shape:
    if draw.name in ("rand", "randn"):
        whole = all(arg.type.is_integer for arg in draw.args)
        return tuple(inference.size_in(arg.type) for arg in draw.args) if whole else None
    if "size" in given:
        return inference.shape_in(given["size"]) or None
    numeric = all(arg.type.only(ty.NUMERIC) for arg in given.values())
    return ty.broadcast(arg.type.shape for arg in given.values()) if numeric else None


def _result(draw: Draw) -> ty.Type | None:
    if draw.name == "permutation" and len(draw.args) == 1 and draw.args[0].type.is_integer:
        return ty.numeric(ty.INT, np.dtype("long" if draw.kind == LEGACY else int), (None,))
    given = draw.parameters()
    if given is None:
        return None
    if draw.kind == PYTHON:  # it computes with its arguments as they are
        types = [arg.type for arg in given.values()]
        plain = all(t.is_scalar and t.is_real and t.dtype in (float, int) for t in types)
        found = ty.FLOAT if draw.name in _PYTHON_REAL else ty.INTEGER
        kinds = ty.join_all([found, *types]).kinds
        return found._replace(kinds=kinds) if plain else None
    shape = _shape(draw, given)
    if not isinstance(shape, tuple):
        return None
    if draw.name in _REAL:
        return ty.numeric(ty.REAL, np.dtype(float), shape) if shape else ty.FLOAT
    if not shape and draw.name != "integers":
        return ty.INTEGER
    legacy = draw.kind == LEGACY and not draw.jitted
    return ty.numeric(ty.INT, np.dtype("long" if legacy else int), shape)


def write_draw(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value:
    """A draw is new, and no alias of the generator."""
    draw = as_draw(function, args, names)
    found = draw and _result(draw)
    result = s.complete(found) if found else s.heap.unknown(s.key())
    return s.opaque(function, args, names, unseen=True, result=result)


def _intercept(s: Specialiser, function: Any, args: Sequence[Value], names: Names) -> Value | None:
    if any(arg.type.varied for arg in args) or s.frame.jit and function is not numba_draw:
        return None  # a rule may turn it into a draw that has no differentiated argument
    if makes_generator(function):
        cls = function if _kind_of(function) else np.random.Generator
        held = frozenset(site for arg in args for site in arg.type.sites)
        result = ty.Type(ty.FOREIGN, sites=s.heap.unknown(s.key()).sites | held, cls=cls)
        return s.opaque(function, args, names, unseen=True, result=result)
    draw = as_draw(function, args, names)
    return write_draw(s, function, args, names) if draw and _result(draw) else None


HANDLERS.interceptors.append(_intercept)
