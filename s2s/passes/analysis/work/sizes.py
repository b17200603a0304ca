"""Follows sizes from the arguments through a derivative, without running it.

If `x` is an argument, then `np.zeros((len(x), 3))` has `args[0].shape[0]` rows. Where no rule
applies, a result is guessed to be as large as the largest operand.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from s2s.environment.observe import World
from s2s.helpers import shadows
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNKNOWN, Op, Value, Var, constant
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import ELEMENTWISE
from s2s.passes.analysis.work.formulas import Factors, Formulas, Term, finite

_INFIX = {
    **{"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"},
    **{"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="},
}
_ARITHMETIC: dict[Any, str] = {
    **{getattr(operator, name): f"{{}} {sign} {{}}" for name, sign in _INFIX.items()},
    **dict.fromkeys([operator.pow, pow], "abs({}) ** {}"),
    **dict.fromkeys([math.sqrt, np.sqrt], "abs({}) ** 0.5"),
    **dict.fromkeys([int, math.floor, np.floor], "{} // 1"),
    **dict.fromkeys([math.ceil, np.ceil], "-(-{} // 1)"),
    **dict.fromkeys([round, np.round, np.rint], "({} + 0.5) // 1"),
    **{operator.neg: "-{}", operator.not_: "not {}", abs: "abs({})"},
    **{min: "min({}, {})", max: "max({}, {})", operator.lshift: "{} * 2.0 ** {}"},
}
_SAME = (
    *(float, operator.index, list, tuple, reversed, sorted, syntax.unpack, syntax.narrow),
    *(syntax.alike, syntax.detach, shadows.as_floats, shadows.private, shadows.snapshot),
)


class Sketch(NamedTuple):
    """What can be said of a value before the derivative runs."""

    source: Term | None = None  # an expression for the value itself, if it exists by then
    number: Term | None = None
    shape: Factors = ()  # of an array; of any other collection, its length alone
    items: tuple[Sketch, ...] = ()  # of a tuple; of a slice, its bounds and step
    element: Sketch | None = None  # a typical item of a list or a range

    @property
    def length(self) -> Term | None:
        return self.shape[0] if self.shape else None

    @property
    def extent(self) -> Factors:
        """Factors whose product is how many numbers it holds."""
        return self.shape + (self.element.extent if self.element else ())


def tuple_of(items: list[Sketch]) -> Sketch:
    return Sketch(None, None, (float(len(items)),), tuple(items), items[0] if items else None)


def _of_constant(value: Any) -> Sketch:
    if type(value) is slice:
        value = value.start, value.stop, value.step
    if type(value) is tuple:
        return tuple_of(list(map(_of_constant, value)))
    return Sketch(source="None") if value is None else Sketch(number=finite(value))


def largest(extents: list[Factors]) -> Factors:
    """The extent that grows fastest with the arguments."""

    def growth(extent: Factors) -> tuple[int, float]:
        fixed = math.prod(n for n in extent if isinstance(n, float))
        return sum(isinstance(n, str) for n in extent), fixed

    return max(extents, key=growth, default=())


class Sizes:
    """A sketch of each variable. Operations must be shown to it in the order that they run."""

    def __init__(self, world: World, formulas: Formulas) -> None:
        self.world, self.formulas, self.let = world, formulas, formulas.let
        self.sketches: dict[Value, Sketch] = {}
        self.symbols: dict[Hashable, Term] = {}  # the values of the types' symbolic sizes
        self.stored: dict[tuple[ty.Site, Any], Sketch] = {}  # by key; None stands for any key
        self.lengths: dict[ty.Site, Term | None] = {}  # of the lists that are appended to

    def __getitem__(self, value: Value) -> Sketch:
        if constant(value) is not UNKNOWN:
            return _of_constant(constant(value))
        found = self.sketches.get(value, Sketch())
        for site in value.type.sites:
            if site in self.lengths and len(value.type.sites) == 1:
                return Sketch(shape=(self.lengths[site],), element=self.stored.get((site, None)))
        return found

    def define(self, var: Var, sketch: Sketch) -> None:
        self.sketches[var] = self._typed(sketch, var.type)

    def _typed(self, sketch: Sketch, held: ty.Type) -> Sketch:
        """The sketch, with what its type adds."""
        if sketch.source not in (None, "None"):
            sketch = self._measured(sketch.source, held)
        if held.is_scalar:
            return Sketch(number=sketch.number)
        if not held.kinds & ty.ARRAY or not isinstance(held.shape, tuple):
            return sketch
        extent = sketch.extent if len(sketch.extent) == held.rank else (None,) * len(held.shape)
        return Sketch(shape=tuple(map(self._dimension, held.shape, extent)))

    def _dimension(self, declared: ty.Dim, found: Term | None) -> Term | None:
        if isinstance(declared, int):
            return float(declared)
        known = [self.symbols[token] for token in declared or () if token in self.symbols]
        if known and (found is None or found in self.formulas.guesses):
            return min(known, key=str)  # the order of a set may differ from run to run
        if found is not None and declared and len(declared) == 1:
            self.symbols.update(dict.fromkeys(declared, found))
        return found

    def _measured(self, source: Term | None, held: ty.Type) -> Sketch:
        """The sketch of a value that exists before the call."""
        if held.is_scalar and held.is_real:
            return Sketch(number=self.let("float({})", source))
        if held.only(ty.ARRAY) and held.rank is not None:
            axes = range(held.rank)
            return Sketch(shape=tuple(self.let(f"{{}}.shape[{k}]", source) for k in axes))
        if held.only(ty.TUPLE) and held.items is not None:
            parts = [self.let(f"{{}}[{k}]", source) for k in range(len(held.items))]
            return tuple_of(list(map(self._measured, parts, held.items)))
        if held.only(ty.TUPLE | ty.LIST | ty.DICT | ty.RANGE):
            first = Sketch(self.let("first({})", source))
            return Sketch(source, shape=(self.let("len({})", source),), element=first)
        return Sketch(source if held.only(ty.RECORD) else None)

    def item_of(self, collection: Sketch) -> Sketch:
        return collection.element or Sketch(shape=collection.shape[1:])

    def follow(self, op: Op, times: Factors | None) -> None:
        """Sketch the results of an operation without regions, which runs so many times."""
        args = [self[arg] for arg in op.args]
        self._store(op, args, times)
        found = self._result(op, args)
        if len(op.results) == 1:
            self.define(op.result, found)
            self._guess(op, args)
            return
        for k, result in enumerate(op.results):
            self.define(result, found.items[k] if k < len(found.items) else self.item_of(found))

    def _store(self, op: Op, args: list[Sketch], times: Factors | None) -> None:
        """Remember what the operation puts in a container."""
        if op.applies(syntax.make_dict):
            for site in op.result.type.sites:
                keys = [(site, _key(key)) for key in op.args[::2]]
                self.stored.update(zip(keys, args[1::2]))
        elif op.applies(setattr, operator.setitem) and len(args) == 3:
            for site in op.args[0].type.sites:
                self.stored.setdefault((site, _key(op.args[1])), args[2])
        elif op.applies(list.append) and len(args) == 2:
            added = None if times is None else self.formulas.product(times)
            for site in op.args[0].type.sites:
                self.lengths[site] = self.let("{} + {}", args[0].length, added, guess=True)
                self.stored[site, None] = args[1]._replace(number=None)

    def _result(self, op: Op, args: list[Sketch]) -> Sketch:
        if op.code is Opcode.EXTERN:
            owner = self.world.index.get(id(op.link.owner))
            if owner is None or op.link.how not in ("global", "cell", "default", "keyword"):
                return Sketch()
            return Sketch(self.let(f"read({owner}, {op.link.how!r}, {op.link.key!r})"))
        if op.applies(syntax.make_tuple, syntax.make_list) and not op.names:
            made = tuple_of(args)
            return made if op.applies(syntax.make_tuple) else made._replace(items=())
        if not args or not op.results or {"*", "**"}.intersection(op.names):
            return Sketch()
        if op.code is Opcode.LET or op.applies(*_SAME):
            return args[0]
        if op.applies(getattr, operator.getitem) and len(args) == 2:
            return self._part(op, args[0])
        if op.applies(syntax.read):
            return Sketch(shape=self._indexed(args[0].shape, op.args[1].type, args[1]))
        if op.applies(slice):
            bounds = [_of_constant(None), *args] if len(args) == 1 else args
            return tuple_of([*bounds, _of_constant(None)][:3])
        if op.applies(range, np.arange):
            return self._range([arg for arg, name in zip(args, op.keywords()) if not name])
        if op.applies(zip, enumerate):
            items = [Sketch()] * op.applies(enumerate) + list(map(self.item_of, args))
            return Sketch(shape=args[0].shape[:1], element=tuple_of(items))
        if op.applies(np.shape):
            return tuple_of([Sketch(number=n) for n in args[0].shape])
        if op.result.type.is_scalar:
            return Sketch(number=self._number(op, args))
        return self._array(op, args) if op.prim and op.result.type.rank else Sketch()

    def _part(self, op: Op, whole: Sketch) -> Sketch:
        held, key = op.args[0].type, _key(op.args[1])
        if op.applies(getattr) and held.only(ty.RECORD) and whole.source and key:
            is_field = all(key in site.fields for site in held.sites) and op.prim and op.prim.pure
            return Sketch(self.let(f"field({{}}, {key!r})", whole.source) if is_field else None)
        if op.applies(operator.getitem):
            if isinstance(key, int) and -len(whole.items) <= key < len(whole.items):
                return whole.items[key]
            if op.args[1].type.only(ty.SLICE):
                shape = self._indexed(whole.shape, op.args[1].type, self[op.args[1]])
                return Sketch(shape=shape, element=whole.element)
            if whole.source and key is not None:
                return Sketch(self.let(f"item({{}}, {key!r})", whole.source))
        stored = [self.stored[site, key] for site in held.sites if (site, key) in self.stored]
        if len(stored) == 1:
            return stored[0]
        return self.item_of(whole) if op.applies(operator.getitem) else Sketch()

    def _number(self, op: Op, args: list[Sketch]) -> Term | None:
        if op.applies(len):
            return args[0].length
        if op.applies(np.size) and len(args) == 1 and args[0].shape and None not in args[0].shape:
            return self.formulas.product(args[0].shape)
        template = next((text for f, text in _ARITHMETIC.items() if f is op.function), "")
        if template.count("{}") != len(args):
            return None
        return self.let(template, *(arg.number for arg in args))

    def _range(self, args: list[Sketch]) -> Sketch:
        """Its typical item is the middle one, which is right for a loop over `range(i)` in it."""
        bounds = [arg.number for arg in args]
        start, stop, step = [*([0.0, *bounds] if len(bounds) == 1 else bounds), 1.0, 1.0, 1.0][:3]
        if (start, step) == (0.0, 1.0):
            length = self.let("max({}, 0)", stop)
        else:
            length = self.let("max(({} - {}) / {}, 0)", stop, start, step)
        middle = Sketch(number=self.let("({} + {}) / 2", start, stop))
        return Sketch(shape=(length,), element=middle)

    def _indexed(self, shape: Factors, held: ty.Type, index: Sketch) -> Factors:
        """The shape of `array[index]`."""
        parts = list(zip(held.items, index.items)) if held.items else [(held, index)]
        axes, found = list(shape), list[Term | None]()
        for k, (kind, part) in enumerate(parts):
            if kind.only(ty.NONE):
                found.append(1.0)
            elif kind.known and kind.known[0].value is ...:
                kept = max(len(axes) - sum(not t.only(ty.NONE) for t, _ in parts[k + 1 :]), 0)
                found, axes = found + axes[:kept], axes[kept:]
            elif axes and kind.only(ty.SLICE):
                found.append(self._sliced(axes.pop(0), part))
            elif axes:
                del axes[: kind.rank if kind.numbers == ty.BOOL and kind.rank else 1]
                found += [n for n in part.shape if n not in found or len(parts) == 1]
        return (*found, *axes)

    def _sliced(self, size: Term | None, part: Sketch) -> Term | None:
        if len(part.items) != 3:
            return None
        start, stop, step = (
            default if bound.source == "None" else bound.number
            for bound, default in zip(part.items, (0.0, size, 1.0))
        )
        to_the_end = stop == size or isinstance(stop, float) and stop < 0
        if isinstance(start, float) and start < 0:
            length: Term | None = -start
        elif isinstance(start, float) and start < 4 and to_the_end:
            length = size  # near enough, and it keeps the formula short
        else:
            length = self.let("min(abs({} - {}), {})", size if to_the_end else stop, start, size)
        return length if step == 1.0 else self.let("{} / abs({})", length, step)

    def _array(self, op: Op, args: list[Sketch]) -> Sketch:
        """The shape that the operands or the sizes among the arguments give, if any."""
        assert op.prim
        rank = op.result.type.rank or 0
        if op.prim.derivative == ELEMENTWISE:
            padded = [(1.0,) * (rank - len(arg.shape)) + arg.shape for arg in args]
            axes = zip(*(shape for shape in padded if len(shape) == rank))
            return Sketch(
                shape=tuple(largest([(n,) for n in axis if n] or [(None,)])[0] for axis in axes)
            )
        if op.applies(np.array, np.asarray) and op.args[0].type.only(ty.LIST | ty.TUPLE):
            return args[0]._replace(source=None)
        if op.prim.like and op.prim.like[0] < len(args) and args[op.prim.like[0]].shape:
            return args[op.prim.like[0]]._replace(source=None)
        has_operands = any(arg.type.kinds & ty.ARRAY for arg in op.args)
        if has_operands and not op.applies(np.reshape, np.broadcast_to):
            return Sketch()
        return Sketch(shape=self._given_shape(op, args, rank))

    def _given_shape(self, op: Op, args: list[Sketch], rank: int) -> Factors:
        """The shape that a call such as `np.zeros((n, 3))` or `rng.normal(0, 1, n)` asks for."""
        given = list(zip(op.keywords(), op.args, args))
        named = [entry for entry in given if entry[0] in ("shape", "size", "num")]
        unnamed = [entry for entry in given if entry[0] is None]
        if op.applies(np.linspace, np.logspace, np.geomspace):
            unnamed = unnamed[2:]
        for _, value, sketch in named or unnamed[:: 1 if op.prim and op.prim.pure else -1]:
            items = value.type.items
            if value.type.is_integer or items and all(item.is_integer for item in items):
                sizes = [item.number for item in sketch.items] or [sketch.number] * rank
                return tuple(None if isinstance(n, float) and n < 0 else n for n in sizes)
        return ()

    def _guess(self, op: Op, args: list[Sketch]) -> None:
        """Share the size of the largest operand among the axes of the result that are unknown."""
        shape = self.sketches[op.result].shape
        operand = self.formulas.product(largest([arg.extent for arg in args]))
        is_array = op.result.type.only(ty.ARRAY) and not op.applies(syntax.read)
        if is_array and None in shape and isinstance(operand, str):
            template = f"({{}} / max({{}}, 1)) ** {1 / shape.count(None):.3g}"
            each = self.let(template, operand, self.formulas.product(shape), guess=True)
            self.define(op.result, Sketch(shape=tuple(each if n is None else n for n in shape)))


def _key(value: Value) -> int | str | None:
    """A constant index or name that is safe to write into a formula."""
    key = constant(value)
    return key if type(key) is int or type(key) is str and not {"{", "}"} & set(key) else None
