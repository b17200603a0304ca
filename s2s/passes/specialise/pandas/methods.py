"""Specialises a call of a method of a pandas object."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import Const, Value, constant
from s2s.ir.types import DECAYS, FRAME, SERIES, WINDOWS
from s2s.passes.specialise.engine import NONE, Names, Specialiser
from s2s.passes.specialise.engine.arguments import accepts
from s2s.passes.specialise.engine.contents import display, entries, make_dict
from s2s.passes.specialise.pandas import arithmetic, catalogue, indexing, values
from s2s.passes.specialise.pandas.catalogue import REDUCED, SAME, Formula
from s2s.passes.specialise.pandas.tables import (
    ALL,
    CELL,
    DATA,
    FLAT,
    GROUPS,
    PERHAPS,
    UNSURE,
    Columns,
    columns_of,
    kinds_of,
    made,
    seen_as,
)
from s2s.prelude.pandas import groups, tables, windows


def columns_moved(
    s: Specialiser, args: Sequence[Value], kinds: int, suffixes: bool = False
) -> Columns:
    """The columns that may be differentiated, when those of the arguments keep their names."""
    given = [item for arg in args for item in display(s, arg) or [arg] if item.type.varied]
    if all(kinds_of(x) & DATA == FRAME for x in given) and kinds & DATA == FRAME:
        columns = columns_of(*given)
        endings = ("", "_x", "_y") if suffixes else ("",)
        return frozenset(c + end if isinstance(c, str) else c for c in columns for end in endings)
    surely = kinds == SERIES and None not in columns_of(*given)
    return frozenset() if not given else ALL if surely else PERHAPS


@dataclass
class Method:
    """A call whose first argument is the receiver. Each way to resolve it may give None."""

    s: Specialiser
    name: str
    args: Sequence[Value]
    names: Names

    def __post_init__(self) -> None:
        self.x, self.kinds = self.args[0], kinds_of(self.args[0])
        self.wrapper = self.kinds & ~DATA
        self.keywords = {name: arg for name, arg in zip(self.names, self.args) if name}
        self.varied = any(arg.type.varied for arg in self.args)
        self.known: dict[Any, Value] = self.s.shortcuts.numbers
        self.takes_code = any(map(_is_function, self.args))

    def resolve(self) -> Value:
        if self.kinds & FLAT:
            return self.flattened()
        if self.kinds in (ty.INDEX, ty.ROW) or "*" in self.names or "**" in self.names:
            return self.unknown()
        return (
            self.changing()
            or self.by_strings()
            or self.special()
            or self.defined()
            or (None if self.takes_code else self.moving() or self.discrete() or self.computed())
            or self.unknown()
        )

    def flattened(self) -> Value:
        """What `as_index=False` does: the keys of an aggregate become columns."""
        s, indexed = self.s, seen_as(self.s, self.x, self.kinds & ~FLAT)
        if self.name not in (*catalogue.AGGREGATING, *catalogue.PER_ROW):
            s.refuse(f"s2s cannot follow `{self.name}` after `as_index=False`", "Leave that out.")
        found = replace(self, args=[indexed, *self.args[1:]]).resolve()
        return s.method(found, "reset_index") if self.name in catalogue.AGGREGATING else found

    def without(self, keyword: str) -> Method:
        kept = [k for k, name in enumerate(self.names) if name != keyword]
        return replace(
            self, args=[self.args[k] for k in kept], names=tuple(self.names[k] for k in kept)
        )

    def option(self, name: str, default: Any = None) -> Any:
        return constant(self.keywords[name]) if name in self.keywords else default

    def result_kinds(self, kinds: int) -> int:
        own = self.kinds & DATA
        if kinds == SAME or kinds == REDUCED and self.wrapper:
            return own
        if kinds != REDUCED:
            return kinds
        whole = own == SERIES or self.option("axis", 0) is None
        return (
            CELL
            if whole
            else SERIES
            if own == FRAME and self.names.count(None) == 1
            else SERIES | UNSURE
        )

    def run(self, kinds: int) -> Value:
        t = made(self.s, self.s.key(), self.result_kinds(kinds))
        return values.run(self.s, self.name, self.args, self.names, t)

    def changing(self) -> Value | None:
        s, name = self.s, self.name
        if self.option("inplace", False) is not False:
            if not self.varied:
                return None if self.takes_code else self.unknown()
            indexing.replace(s, name, self.args, self.names, self.without("inplace").resolve())
            return NONE
        if name not in catalogue.CHANGING or not self.varied:
            return None
        found = s.call(operator.getitem, *self.args) if name == "pop" else NONE
        adds = any(arg.type.varied for arg in self.args[1:])
        indexing.mutate(s, name, self.args, self.names, PERHAPS if adds else frozenset())
        return found

    def by_strings(self) -> Value | None:
        """`agg` and `transform`, given the names of methods."""
        s, x, rest = self.s, self.x, self.args[1:]
        if self.name not in ("agg", "aggregate", "transform") or not self.varied or not rest:
            return None
        how = constant(rest[0])
        if self.name == "transform":
            if self.wrapper != GROUPS or type(how) is not str or len(rest) > 1:
                return None
            if how in (*catalogue.TRANSFORMS, "min", "max"):
                result = self.run(SAME)
                return values.attach(
                    s, result, s.call(groups.transformed, catalogue.TRANSFORMS.get(how), result, x)
                )
            if how in ("count", "size", "nunique", "rank"):
                return self.run(DATA)
            return s.call(groups.each_scanned, how, x) if self.kinds == GROUPS | SERIES else None
        if type(how) is str and self.names[1] is None:
            return s.method(x, how, *rest[1:], names=self.names[2:])
        parts = self.aggregates() if self.wrapper == GROUPS else None
        return s.call(groups.side_by_side, make_dict(s, parts)) if parts else None

    def aggregates(self) -> dict[Any, Value] | None:
        s, x = self.s, self.x

        def one(column: Any, how: Value) -> Value:
            return s.method(
                x if column is None else s.call(operator.getitem, x, column), "agg", how
            )

        if self.names.count(None) == 1:
            pairs: dict[str, Any] = {
                name: display(s, how) or [None, how] for name, how in self.keywords.items()
            }
            return {name: one(*pair) for name, pair in pairs.items()}
        if (named := entries(s, self.args[1])) and not any(
            v.type.kinds & ty.LIST for v in named.values()
        ):
            return {column: one(column, how) for column, how in named.items()}
        listed = display(s, self.args[1]) if self.kinds & DATA == SERIES else None
        plain = listed and all(type(constant(how)) is str for how in listed)
        return {constant(how): one(None, how) for how in listed or ()} if plain else None

    def special(self) -> Value | None:
        s, name, x = self.s, self.name, self.x
        if name == "pipe":
            return s.call_with(tables.pipe, self.args, self.names)
        if name in ("query", "eval") and any("@" in str(constant(arg)) for arg in self.args):
            s.refuse(f"`{name}` reads variables that s2s cannot see", "Write it with operators.")
        if name in catalogue.WRAPPING and not self.takes_code:
            return self.wrapped()
        if self.wrapper:
            return None
        if name == "assign" and (self.varied or self.takes_code):
            out = s.method(x, "copy", False, names=("deep",))
            for label, value in self.keywords.items():
                s.call(
                    operator.setitem,
                    out,
                    label,
                    s.call(value, out) if _is_function(value) else value,
                )
            return out
        if (
            name in catalogue.LISTING
            and self.kinds == FRAME
            and (self.varied or name != "itertuples")
        ):
            return values.listed(s, name, self.args, self.names, catalogue.LISTING[name])
        if name == "to_numpy":
            return indexing.to_numpy(s, self.args, self.names)
        if name in arithmetic.ARITHMETIC or name[0] == "r" and name[1:] in arithmetic.ARITHMETIC:
            return arithmetic.by_name(s, name, self.args, self.names)
        if name in ("abs", "dot") and not self.keywords:
            return s.call(abs if name == "abs" else operator.matmul, *self.args)
        return arithmetic.clip(s, self.args, self.names) if name == "clip" else None

    def wrapped(self) -> Value | None:
        s, x, wrapper = self.s, self.x, catalogue.WRAPPING[self.name]
        kinds = wrapper | self.kinds & DATA
        if wrapper == GROUPS:
            if self.varied and not self.wrapper and self.option("as_index") is False:
                kept = self.without("as_index")
                return values.moved(s, self.name, kept.args, kept.names, kinds | FLAT)
            if self.wrapper or self.option("as_index", True) is not True:
                return None
            return values.moved(s, self.name, self.args, self.names, kinds)
        if not self.varied:
            return self.run(kinds)
        within = self.kinds == GROUPS | SERIES and wrapper == WINDOWS
        if (
            self.wrapper
            and not within
            or wrapper == DECAYS
            and not accepts(windows.smoothing, self.names[1:])
        ):
            return None
        result = self.run(kinds)
        result.type = made(s, s.key(), kinds, ALL)
        s.shortcuts.numbers[result] = s.call(groups.in_order, x) if within else values.numbers(s, x)
        if wrapper == DECAYS:
            self.known[result, "alpha"] = s.call_with(
                windows.smoothing, self.args[1:], self.names[1:]
            )
        return result

    def defined(self) -> Value | None:
        formula = catalogue.DEFINITIONS.get(self.kinds, {}).get(self.name)
        # A function that is handed to pandas may read a differentiated column of a global table.
        needed = self.varied or self.takes_code and self.s.facts.leaked
        maps = self.name in ("map", "apply", "agg", "aggregate", "transform")
        return self.through(formula) if needed and maps <= self.takes_code else None

    def through(self, formula: Formula | None, *first: Value) -> Value | None:
        if formula is None:
            return None
        function, leading = formula[0], [*formula[1:], *first]
        names = (None,) * len(leading) + tuple(self.names)
        return (
            self.s.call_with(function, [*leading, *self.args], names)
            if accepts(function, names)
            else None
        )

    def moving(self) -> Value | None:
        s, name = self.s, self.name
        kinds = (
            catalogue.MOVING.get(name)
            or catalogue.RELABELLING.get(name)
            or catalogue.CHOOSING.get(name)
        )
        if kinds is None or self.wrapper not in (0, GROUPS) or name == "map" and columns_of(self.x):
            return None
        kinds = self.result_kinds(kinds)
        if name == "reset_index" and self.option("drop") is not True and kinds != FRAME:
            kinds = FRAME if self.option("drop") is None and self.names.count(None) < 3 else DATA
        renames = name in catalogue.RELABELLING or any(
            "suffix" in (key or "") for key in self.names
        )
        renames = renames or name in ("droplevel", "swaplevel", "reorder_levels")
        columns = columns_moved(s, self.args, kinds, suffixes=name == "merge")
        if renames and columns and kinds != SERIES:
            columns = PERHAPS
        how = "follow_rows" if name in catalogue.CHOOSING and not self.wrapper else "follow"
        return values.moved(s, name, self.args, self.names, kinds, columns, how)

    def discrete(self) -> Value | None:
        kinds = (
            None
            if self.varied and self.name == "value_counts" and None not in columns_of(self.x)
            else catalogue.DISCRETE.get(self.name)
        )
        return None if kinds is None else self.run(kinds)

    def computed(self) -> Value | None:
        s = self.s
        kinds, formula = catalogue.FORMULAS.get(self.wrapper, {}).get(self.name, (None, None))
        if kinds is None or formula is None or self.name in ("cov", "corr") and self.kinds != FRAME:
            return None
        result = self.run(kinds)
        if not self.varied:
            return result
        alpha = self.known.get((self.x, "alpha"))
        if self.wrapper == DECAYS and alpha is None:
            return None
        numbers = self.through(formula, *filter(None, [alpha]), result)
        return numbers and values.attach(s, result, numbers)

    def unknown(self) -> Value:
        s = self.s
        if self.varied or self.takes_code and s.facts.leaked:
            return values.unfollowed(s, self.name, self.args, self.names)
        s.facts.outside_changed |= self.takes_code
        plain = self.kinds == ty.INDEX or self.name in ("itertuples", "tolist", "unique", "item")
        t = made(s, s.key(), CELL if plain else DATA | UNSURE)
        if (
            self.name in catalogue.DEFINITIONS.get(self.kinds, {})
            and self.name in catalogue.BOTH
            or self.name == "assign"
        ):
            t = made(
                s,
                s.key(),
                self.result_kinds(REDUCED if self.name in ("sem", "skew", "kurt") else SAME),
            )
        call = [self.x, Const(self.name), *self.args[1:]]
        return s.opaque(syntax.call_method, call, (None, *self.names), unseen=True, result=t)


def _is_function(value: Value) -> bool:
    return value.type.only(ty.CODE) and not isinstance(constant(value), type)
