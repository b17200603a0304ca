"""What the compiler knows about a value. Every fact may be unknown.

A `Type` is a set of possibilities, so `join` only ever loses knowledge. Mutable objects are
described by the `Site`s that may have created them, which is how aliases are found.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial, reduce
from types import BuiltinFunctionType, FunctionType
from typing import Any, NamedTuple

import numpy as np

# Kinds of object. NUMBER is a Python number, SCALAR a NumPy one; FOREIGN is anything else.
NUMBER, SCALAR, ARRAY, TUPLE, LIST, DICT, RECORD = (1 << k for k in range(7))
NONE, STRING, SLICE, RANGE, CODE, FOREIGN = (1 << k for k in range(7, 13))
NUMERIC = NUMBER | SCALAR | ARRAY
CONTAINER = TUPLE | LIST | DICT | RECORD
MUTABLE = ARRAY | LIST | DICT | RECORD | FOREIGN
EVERY_KIND = (1 << 13) - 1

# Kinds of number. ROOT is a fractional power of a Python float: complex if the base is negative.
BOOL, INT, REAL, ROOT, COMPLEX = (1 << k for k in range(5))
WHOLE = BOOL | INT
EVERY_NUMBER = BOOL | INT | REAL | COMPLEX
MAX_TEXTS = 64

# A symbolic size is a set of tokens, and stands for what they all broadcast to. A shape of
# unknown rank is such a set too. Equal sets mean equal sizes; None means nothing is known.
Dim = int | frozenset[Hashable] | None
Shape = tuple[Dim, ...] | frozenset[Hashable] | None


class Known:
    """A compile-time constant, compared by value if it is a literal and else by identity."""

    __slots__ = ("key", "value")

    def __init__(self, value: Any) -> None:
        self.value, cls = value, type(value)
        if cls is BuiltinFunctionType:  # `np.add.at` is a new object on every reading
            self.key: Any = id(value.__self__), value.__name__
        elif cls is not FunctionType and is_literal(value):
            self.key = cls, repr(value)
        else:
            self.key = id(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Known) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


_ATOMS = frozenset({bool, int, float, complex, str, bytes, type(None), type(...)})


def is_literal(value: Any) -> bool:
    cls = type(value)
    if cls is tuple:
        return all(map(is_literal, value))
    return cls in _ATOMS or cls is slice and is_literal((value.start, value.stop, value.step))


class Type(NamedTuple):
    kinds: int = 0
    numbers: int = 0
    dtype: np.dtype[Any] | None = None  # of the numeric kinds; a Python float counts as float64
    shape: Shape = None
    items: tuple[Type, ...] | None = None  # of a tuple of known length, or a closure's captures
    element: Type | None = None  # of a tuple of unknown length
    sites: frozenset[Site] = frozenset()
    known: tuple[Known, ...] | None = None  # the value is one of these
    cls: Any = None  # the class of a record or named tuple, or the code of a closure
    active: bool = False  # a number or array that depends on what is being differentiated
    refusal: str | None = None  # why s2s cannot follow how it depends on that, if it cannot
    size: Dim = None  # of an integer, or a shape of unknown rank: the symbolic size that it holds
    # Where it may be one of several functions, or objects of several classes: a type for each.
    options: tuple[Type, ...] = ()
    # Where `dtype` is None because paths meet: the dtypes that it may have as a NumPy value.
    dtypes: frozenset[np.dtype[Any]] | None = None
    texts: frozenset[str] | None = None  # of a string that is one of a few, such as a dict's key

    def only(self, kinds: int) -> bool:
        """Whether the value is certainly of one of these kinds."""
        return bool(self.kinds) and not self.kinds & ~kinds

    @property
    def rank(self) -> int | None:
        return len(self.shape) if isinstance(self.shape, tuple) else None

    @property
    def is_scalar(self) -> bool:
        return self.only(NUMBER | SCALAR)

    @property
    def is_integer(self) -> bool:
        return self.is_scalar and self.numbers == INT

    @property
    def is_real(self) -> bool:
        return not self.numbers & (COMPLEX | ROOT) and not self.kinds & (FOREIGN | CONTAINER)

    @property
    def is_single(self) -> bool:
        """Whether the value is certainly float32 or complex64."""
        return self.dtype is not None and self.dtype.char in "fF"

    def parts(self) -> tuple[Type, ...]:
        """The types held directly, other than through a site."""
        return (self.items or ((self.element,) if self.element else ())) + self.options

    def reachable(self) -> set[Site]:
        """Every site that the value holds, however deeply."""
        found: set[Site] = set()
        pending = [self]
        for held in pending:
            if held.items or held.element or held.options:
                pending += held.parts()
            if held.sites and not held.sites <= found:
                for site in held.sites - found:
                    pending += site.held()
                found |= held.sites
        return found

    def own_sites(self) -> frozenset[Site]:
        """The sites that the value holds directly, or in its tuples."""
        if not (self.items or self.element or self.options):
            return self.sites
        return self.sites.union(*(part.own_sites() for part in self.parts()))

    @property
    def written(self) -> bool:
        """Whether the program writes to this array or container, at any time."""
        return any(site.written for site in self.sites)

    @property
    def holds_written(self) -> bool:
        """Whether it writes to the value, or to anything in it."""
        return any(site.written for site in self.reachable())

    @property
    def varied(self) -> bool:
        """Whether the value, or anything in it, depends on what is being differentiated."""
        if self.active or not (self.sites or self.items or self.element or self.options):
            return self.active
        for site in self.sites:
            if site.active or site.refusal:
                return True
        return any(part.varied for part in self.parts())

    @property
    def shadowed(self) -> bool:
        """Whether the derivative lives in a mutable object like the value, and not in SSA values.

        That holds for containers, and for arrays that are written to.
        """
        return any(
            site.active and (site.written or site.kind != ARRAY) for site in self.sites
        ) or any(part.active or part.shadowed for part in self.parts())


def _replaced(t: Type, /, **changes: Any) -> Type:
    """The same as a named tuple's own `_replace`, in a third of the time."""
    fields = list(t)
    for name, value in changes.items():
        fields[_POSITIONS[name]] = value
    return tuple.__new__(Type, fields)


_POSITIONS = {name: k for k, name in enumerate(Type._fields)}
Type._replace = _replaced  # type: ignore[method-assign, assignment]
NOTHING = Type()  # no value at all: unreachable code, or an unbound variable


# Kinds of pandas object. A ROW is what `itertuples` gives, and a LOCATOR is `x.loc` or its kin.
SERIES, FRAME, INDEX, ROW, LOCATOR, SERIES_GROUPS, FRAME_GROUPS = (1 << k for k in range(7))
WINDOWS, DECAYS = (1 << k for k in range(7, 9))  # from `rolling` or `expanding`, and from `ewm`


class Table(NamedTuple):
    """What is known of the pandas objects of a site."""

    kinds: int  # 0 for what came out of pandas, and is known to be none of these
    outside: bool = False  # they existed before the call
    # The columns that may hold differentiated values. `...` stands for any, and for a Series.
    columns: frozenset[Any] = frozenset()
    twinned: bool = False  # their differentiated values are looked up when the program runs


def table_of(cls: type) -> Table | None:
    """For an object from outside. A subclass may give the methods other meanings."""
    if cls.__module__.partition(".")[0] != "pandas":
        return None
    kinds = {"Series": SERIES, "DataFrame": FRAME, "SeriesGroupBy": SERIES_GROUPS}
    kinds |= {"DataFrameGroupBy": FRAME_GROUPS, cls.__name__.removesuffix("Index") + "Index": INDEX}
    return Table(kinds[cls.__name__], outside=True) if cls.__name__ in kinds else None


@dataclass(eq=False)
class Site:
    """All the mutable objects that one operation creates, over the whole run."""

    kind: int
    contents: Type = NOTHING  # of a list; of a dict or record, what is under unknown keys
    fields: dict[Any, Type] = field(default_factory=dict)
    keys: Type = NOTHING
    written: bool = False
    active: bool = False
    shared: bool = False  # exists outside this call, and is not copied for it
    family: Hashable = None  # equal for the shared sites that may be one object
    escaped: bool = False  # code that the compiler cannot see may hold it
    exact: bool = False  # a dict that was created with just the keys in `fields`
    length: int | None = None  # of a list that came from outside, when the call began
    initial: frozenset[str] = frozenset()  # the attributes that an object came with
    unlisted: frozenset[str] = frozenset()  # a dataclass came with these beside its fields
    refusal: str | None = None  # set if it is a shared log of differentiated values, with no shadow
    origin: int | None = None  # the call that returned it, if that call ran as it stands
    table: Table | None = None  # if they are pandas objects

    def held(self) -> list[Type]:
        return [self.contents, self.keys, *self.fields.values()]


# Stands for all memory that unseen code can reach. It is compared, and never changed.
OUTSIDE = Site(FOREIGN)
ANY = Type(EVERY_KIND, EVERY_NUMBER)
PYTHON_DTYPES: dict[int, np.dtype[Any]] = {
    BOOL: np.dtype(bool),
    INT: np.dtype(int),
    REAL: np.dtype(float),
    REAL | ROOT: np.dtype(float),
    COMPLEX: np.dtype(complex),
}


def number(numbers: int) -> Type:
    """A Python number."""
    return Type(NUMBER, numbers, PYTHON_DTYPES.get(numbers), ())


def numbers_of(dtype: np.dtype[Any]) -> int:
    return {"b": BOOL, "i": INT, "u": INT, "f": REAL, "c": COMPLEX}.get(dtype.kind, EVERY_NUMBER)


def numpy_dtypes(t: Type) -> frozenset[np.dtype[Any]] | None:
    """The dtypes that the value may have as a NumPy number or array, or None if it may have any."""
    if not t.kinds & (SCALAR | ARRAY):
        return frozenset()
    return t.dtypes if t.dtype is None else frozenset({t.dtype})


def numeric(numbers: int, dtype: np.dtype[Any] | None, shape: Shape) -> Type:
    """The result of a NumPy computation, which is a scalar if it has no axes."""
    kinds = SCALAR if shape == () else ARRAY if isinstance(shape, tuple) else SCALAR | ARRAY
    return Type(kinds, numbers, dtype, shape)


class MixedTuple(tuple[Any, ...]):
    """Stands for the class of a value that is a tuple of one class or another."""

    _fields = ()
    classes: tuple[type, ...]


@lru_cache(maxsize=256)
def _mixed_tuple(*classes: type) -> type:
    return type("tuple", (MixedTuple,), {"classes": classes})


def is_mixed(cls: Any) -> bool:
    return isinstance(cls, type) and issubclass(cls, MixedTuple)


def tuple_classes(t: Type) -> tuple[type, ...]:
    """The classes that the value may have where it is a tuple."""
    return t.cls.classes if is_mixed(t.cls) else (t.cls or tuple,)


def tuple_of(items: Iterable[Type], cls: Any = None) -> Type:
    return Type(TUPLE, items=tuple(items), cls=cls)


BOOLEAN, INTEGER, FLOAT, TEXT = number(BOOL), number(INT), number(REAL), Type(STRING)
_NUMBERS = {bool: BOOL, int: INT, float: REAL, complex: COMPLEX}
_KINDS = {type(None): NONE, str: STRING, bytes: STRING, slice: SLICE, type(...): SLICE}


def type_of_constant(value: Any) -> Type:
    return _constant_type(Known(value))


@lru_cache(maxsize=4096)
def _constant_type(known: Known) -> Type:
    value = known.value
    if type(value) in _NUMBERS:
        found = number(_NUMBERS[type(value)])
    elif type(value) is tuple:
        found = tuple_of(map(type_of_constant, value))
    else:
        found = Type(_KINDS.get(type(value), CODE))
    return found._replace(known=(known,))


def _join_sizes(m: Dim, n: Dim) -> Dim:
    if m == n:
        return m
    # Whatever is broadcast with a size other than 1 has that size.
    common = m & n if isinstance(m, frozenset) and isinstance(n, frozenset) else None
    return common if is_not_one(common) else None


def _join_shapes(a: Shape, b: Shape) -> Shape:
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return tuple(map(_join_sizes, a, b))
    return a if a == b else None


def _join_dtypes(a: Type, b: Type) -> frozenset[np.dtype[Any]] | None:
    first, second = numpy_dtypes(a), numpy_dtypes(b)
    return None if first is None or second is None else first | second or None


def _join_known(a: Type, b: Type) -> tuple[Known, ...] | None:
    if a.known is None or b.known is None:
        return None
    merged = tuple(dict.fromkeys(a.known + b.known))
    # Several functions are worth remembering, since a call can branch on them.
    kinds = a.kinds | b.kinds
    # So are a few strings, which name a mode or a method.
    few = not kinds & ~(STRING | NONE) and len(merged) <= 6
    return merged if len(merged) == 1 or few or not kinds & ~(CODE | NONE) else None


def texts_of(t: Type) -> frozenset[str] | None:
    """The strings that a value may be, if it is one of a few."""
    if t.kinds != STRING:
        return None
    return frozenset(known.value for known in t.known) if t.known else t.texts


def _join_texts(a: Type, b: Type) -> frozenset[str] | None:
    first, second = texts_of(a), texts_of(b)
    return first | second if first and second and len(first | second) <= MAX_TEXTS else None


def _has_parts(t: Type) -> bool:
    return bool(t.kinds & TUPLE) or t.items is not None


def options_of(t: Type) -> tuple[Type, ...]:
    """The functions and classes that the value is known to be able to be or have."""
    if t.options or not t.kinds & (CODE | RECORD):
        return t.options
    if t.known:
        return tuple(type_of_constant(k.value) for k in t.known if not is_literal(k.value))
    own = t._replace(kinds=t.kinds & (CODE | RECORD), known=None)
    return (own,) if t.cls and not t.kinds & (TUPLE | FOREIGN) else ()


def alternatives(t: Type) -> tuple[Type, ...]:
    """The same, with a type for each class that the value may have if it is a tuple."""
    unsure = t.kinds != TUPLE or is_mixed(t.cls)
    found = _tuple_options(t) if unsure else ()
    others = tuple(option for option in options_of(t) if option.kinds != TUPLE)
    return others + tuple(x._replace(items=t.items, element=t.element) for x in found)


def _tuple_options(t: Type) -> tuple[Type, ...]:
    """The classes alone. The items stay with the whole type, so that options never nest."""
    if not (t.kinds & TUPLE and t.cls):
        return tuple(option for option in t.options if option.kinds == TUPLE)
    return tuple(Type(TUPLE, cls=None if c is tuple else c) for c in tuple_classes(t))


def _join_classes(a: Type, b: Type) -> Any:
    classed = [t for t in (a, b) if t.kinds & (TUPLE | RECORD | CODE | FOREIGN)]
    if classed and classed[0].cls == classed[-1].cls:
        return classed[0].cls
    if not classed or (a.kinds | b.kinds) & (RECORD | CODE | FOREIGN):
        return None
    classes = {*tuple_classes(a), *tuple_classes(b)}
    return _mixed_tuple(*sorted(classes, key=lambda cls: (repr(cls), id(cls))))


def _join_options(a: Type, b: Type) -> tuple[Type, ...]:
    found: dict[Any, Type] = {}
    for option in options_of(a) + options_of(b) + _tuple_options(a) + _tuple_options(b):
        key = option.known or option.cls
        found[key] = join(found.get(key, NOTHING), option)
    return tuple(found.values())


def element_of(t: Type) -> Type:
    """Any one item of a tuple."""
    return (
        ANY
        if t.items is None and t.element is None
        else join_all(t.items or [t.element or NOTHING])
    )


def _shallow(t: Type) -> Type:
    """Forget what is inside a value that may be anything, since that could nest without end."""
    if t.kinds != EVERY_KIND or not t.parts() or t.varied:
        return t
    return ANY._replace(sites=frozenset(t.reachable()))


def join(a: Type, b: Type) -> Type:
    """A type that covers both."""
    if a == b or not b.kinds:
        return a
    if not a.kinds:
        return b
    if a.kinds & NUMERIC and b.kinds & NUMERIC:
        same = a.dtype is not None and b.dtype is not None and a.dtype == b.dtype
        dtype, shape = a.dtype if same else None, _join_shapes(a.shape, b.shape)
    else:
        dtype, shape = (a.dtype, a.shape) if a.kinds & NUMERIC else (b.dtype, b.shape)
    if not (_has_parts(a) and _has_parts(b)):
        items, element = (a.items, a.element) if _has_parts(a) else (b.items, b.element)
    elif a.items is not None and b.items is not None and len(a.items) == len(b.items):
        items, element = tuple(map(join, a.items, b.items)), None
    elif all(t.items is None and t.element is None for t in (a, b)):
        items, element = None, None  # a tuple of anything; spelling that out would never end
    else:
        items, element = None, _shallow(join(element_of(a), element_of(b)))
    cls, known, kinds = _join_classes(a, b), _join_known(a, b), a.kinds | b.kinds
    precise = known or cls and not kinds & ~(CODE | RECORD | TUPLE | NONE)
    if not precise and not kinds & TUPLE:
        items = None  # they were the captures of one function, and go with its option
    return Type(
        kinds,
        a.numbers | b.numbers,
        dtype,
        shape,
        items,
        element,
        a.sites | b.sites,
        known,
        cls if precise or kinds == FOREIGN or kinds & TUPLE else None,
        a.active or b.active,
        a.refusal or b.refusal,
        a.size if a.size == b.size else None,
        () if precise else _join_options(a, b),
        _join_dtypes(a, b) if dtype is None else None,
        _join_texts(a, b) if kinds == STRING and not known else None,
    )


def join_all(types: Iterable[Type]) -> Type:
    return reduce(join, types, NOTHING)


def without_sizes(t: Type, depth: int = 6) -> Type:
    """Forget symbolic sizes, which hold only within the loop trip or call that named them.

    Constant tuples that nest past `depth` are forgotten too, so that recursion can settle.
    """
    if not depth and t.kinds & TUPLE and not t.varied:
        return ANY._replace(sites=frozenset(t.reachable()))
    if t.shape in ((), None) and t.size is None and not (t.items or t.element or t.options):
        return t
    inner = partial(without_sizes, depth=max(depth - 1, 0))
    shape: Shape = None
    if isinstance(t.shape, tuple):
        shape = tuple(n if isinstance(n, int) else None for n in t.shape)
    items = None if t.items is None else tuple(map(inner, t.items))
    element = t.element and inner(t.element)
    options = tuple(map(inner, t.options))
    return t._replace(shape=shape, items=items, element=element, size=None, options=options)


def broadcast(shapes: Iterable[Shape]) -> Shape:
    """The shape of an elementwise result."""
    sized = [shape for shape in shapes if shape != ()]
    if not sized:
        return ()
    ranked = [shape for shape in sized if isinstance(shape, tuple)]
    if len(ranked) == len(sized):
        rank = max(map(len, ranked), default=0)
        padded = [(1,) * (rank - len(shape)) + shape for shape in ranked]
        return tuple(_broadcast_dims(dims) for dims in zip(*padded))
    if None in sized or any(None in shape for shape in ranked):
        return None
    tokens = frozenset(token for shape in sized for token in _tokens(shape))
    return tokens - {t for t in tokens if isinstance(t, Reduced) and t.whole <= tokens}


class Reduced(NamedTuple):
    """A token for a shape of unknown rank with some axes made 1, so that it broadcasts to that."""

    whole: frozenset[Hashable]
    axis: Hashable


def _tokens(shape: Shape) -> Iterator[Hashable]:
    yield from shape if isinstance(shape, frozenset) else [shape]


def _broadcast_dims(dims: tuple[Dim, ...]) -> Dim:
    rest = [n for n in dims if n != 1]
    fixed = [n for n in rest if isinstance(n, int)]
    if fixed or not rest:
        return fixed[0] if fixed else 1
    symbols = [n for n in rest if isinstance(n, frozenset)]
    return frozenset().union(*symbols) if len(symbols) == len(rest) else None


class NotOne(NamedTuple):
    """A token for a size that is not 1, and so is never stretched by broadcasting."""

    key: Hashable


def is_not_one(n: Dim) -> bool:
    if isinstance(n, frozenset):
        return any(isinstance(token, NotOne) for token in n)
    return n is not None and n != 1


def fills(part: Shape, whole: Shape) -> bool:
    """Whether a shape that broadcasts to `whole` is certainly equal to it."""
    if isinstance(part, tuple) and isinstance(whole, tuple):
        same = (m is not None and (m == n or is_not_one(m)) for m, n in zip(part, whole))
        return len(part) == len(whole) and all(same)
    return part is not None and part == whole
