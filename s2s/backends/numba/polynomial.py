"""Integer polynomials, in which every size and index of a kernel is written.

Equal sizes compare equal however they were computed, which is what lets loops fuse, and most
bounds checks reduce to a constant.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from s2s.backends.numba.dtypes import INT

if TYPE_CHECKING:
    from s2s.backends.numba.loops import Buffer

Monomial = tuple["Buffer", ...]


def _serials(monomial: Monomial) -> list[int]:
    return [atom.serial for atom in monomial]


@dataclass(frozen=True)
class Poly:
    """A sum of products of integer variables, its *atoms*. The newest atoms come first."""

    terms: tuple[tuple[Monomial, int], ...] = ()
    atoms: tuple[Buffer, ...] = field(init=False, compare=False)
    kind = INT

    def __post_init__(self) -> None:
        found = {atom: None for monomial, _ in self.terms for atom in monomial}
        vars(self)["atoms"] = tuple(found)

    @staticmethod
    def of(value: Poly | Buffer | int) -> Poly:
        if isinstance(value, Poly):
            return value
        if isinstance(value, int):
            return Poly((((), int(value)),) if value else ())
        return Poly((((value,), 1),))

    @staticmethod
    def collect(terms: Iterable[tuple[Monomial, int]]) -> Poly:
        total: dict[Monomial, int] = {}
        for monomial, factor in terms:
            if len(monomial) > 1:
                monomial = tuple(sorted(monomial, key=lambda atom: -atom.serial))
            total[monomial] = total.get(monomial, 0) + factor
        kept = [term for term in total.items() if term[1]]
        if len(kept) > 1:
            kept.sort(key=lambda term: _serials(term[0]), reverse=True)
        return Poly(tuple(kept))

    def __add__(self, other: Poly | int) -> Poly:
        other = Poly.of(other)
        if not (self.terms and other.terms):
            return self if self.terms else other
        return Poly.collect(self.terms + other.terms)

    def __mul__(self, other: Poly | int) -> Poly:
        return Poly.collect((m + n, a * b) for m, a in self.terms for n, b in Poly.of(other).terms)

    def __neg__(self) -> Poly:
        return Poly(tuple((monomial, -factor) for monomial, factor in self.terms))

    def __sub__(self, other: Poly | int) -> Poly:
        return self + -other

    @property
    def constant(self) -> int | None:
        return None if self.atoms else self.offset

    @property
    def offset(self) -> int:
        return self.terms[-1][1] if self.terms and not self.terms[-1][0] else 0

    @property
    def atom(self) -> Buffer | None:
        """The variable that the polynomial is, if it is no more than that."""
        return self.atoms[0] if self.atoms and self.terms == (((self.atoms[0],), 1),) else None

    def slope(self, atom: Buffer) -> Poly | None:
        """The coefficient of an atom, or None if the polynomial is not linear in it."""
        terms = [(m, factor) for m, factor in self.terms if atom in m]
        if any(monomial.count(atom) > 1 for monomial, _ in terms):
            return None
        return Poly.collect((tuple(a for a in m if a is not atom), factor) for m, factor in terms)

    def substitute(self, values: Mapping[Buffer, Poly]) -> Poly:
        if values.keys().isdisjoint(self.atoms):
            return self
        if atom := self.atom:
            return values[atom]
        terms: list[tuple[Monomial, int]] = []
        for monomial, factor in self.terms:
            expanded = [(tuple(atom for atom in monomial if atom not in values), factor)]
            for value in (values[atom] for atom in monomial if atom in values):
                expanded = [(m + n, a * b) for m, a in expanded for n, b in value.terms]
            terms += expanded
        return Poly.collect(terms)

    @property
    def magnitude(self) -> int:
        """A bound on the absolute value, and on that of every partial sum."""
        return sum(abs(k) * math.prod(atom.magnitude for atom in m) for m, k in self.terms)

    def lowest(self, varies: Callable[[Buffer], bool] = lambda atom: True) -> Poly:
        """A lower bound, in which atoms that vary are replaced by their own bounds if possible."""
        for atom in sorted(filter(varies, self.atoms), key=lambda atom: -atom.serial):
            slope = self.slope(atom)
            if slope is not None and atom.low is not None and slope.is_natural():
                return self.substitute({atom: atom.low}).lowest(varies)
            if slope is not None and atom.high is not None and (-slope).is_natural():
                return self.substitute({atom: atom.high}).lowest(varies)
        return self

    def highest(self, varies: Callable[[Buffer], bool]) -> Poly:
        return -(-self).lowest(varies)

    def is_natural(self) -> bool:
        """Whether the value is certainly at least zero."""
        bound = (self.lowest() if self.atoms else self).constant
        return bound is not None and bound >= 0


ZERO, ONE = Poly(), Poly.of(1)


def product(factors: Iterable[Poly]) -> Poly:
    total = ONE
    for factor in factors:
        total *= factor
    return total
