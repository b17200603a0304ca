"""Arithmetic on numbers that are known only when the derivative is called."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

# A number that is known now, or the name of a variable of the formula. None is an unknown number.
Term = float | str
Factors = tuple[Term | None, ...]


class Formulas:
    """The assignments of one Python function. An expression that comes twice is assigned once."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self.guesses: set[Term] = set()  # the variables that may be far from the truth

    def let(self, template: str, *terms: Term | None, guess: bool = False) -> Term | None:
        """The value of `template.format(*terms)`, which is unknown if one of the terms is."""
        if None in terms:
            return None
        text = template.format(*(f"({t})" if isinstance(t, float) else t for t in terms))
        if terms and all(isinstance(term, float) for term in terms):
            try:
                return finite(eval(text))
            except (ArithmeticError, ValueError):
                return None
        name = self.names.setdefault(text, f"v{len(self.names)}")
        if guess or self.guesses.intersection(terms):
            self.guesses.add(name)
        return name

    def product(self, factors: Iterable[Term | None]) -> Term | None:
        """Unknown factors count as 1."""
        known = [factor for factor in factors if factor not in (None, 1.0)]
        if len(known) < 2:
            return known[0] if known else 1.0
        return self.let(" * ".join(["{}"] * len(known)), *known)

    def function(self, head: str, result: str) -> str:
        """The text of a function that returns `result`, with only the assignments that it needs."""
        needed, lines = set(_variables(result)), [f"return {result}"]
        for text, name in reversed(self.names.items()):
            if name in needed:
                needed.update(_variables(text))
                lines.append(f"{name} = {text}")
        return "\n    ".join([head, *reversed(lines)]) + "\n"


def _variables(text: str) -> list[str]:
    return re.findall(r"\bv\d+\b", text)


def finite(value: object) -> float | None:
    real = isinstance(value, int | float) and -1e100 < value < 1e100
    return float(value) if real else None  # type: ignore[arg-type]


class Sum:
    """A sum of products of terms, with like products gathered."""

    def __init__(self) -> None:
        self.coefficients: dict[tuple[str, ...], float] = {}

    def add(self, *factors: Term | None) -> None:
        """Unknown factors count as 1."""
        names = tuple(sorted(factor for factor in factors if isinstance(factor, str)))
        scale = math.prod(factor for factor in factors if isinstance(factor, float))
        self.coefficients[names] = self.coefficients.get(names, 0.0) + scale

    def include(self, other: Sum, scale: float = 1.0) -> None:
        for names, coefficient in other.coefficients.items():
            self.add(scale * coefficient, *names)

    def __str__(self) -> str:
        products = [
            " * ".join([f"{min(scale, 1e100):.3g}", *names])
            for names, scale in self.coefficients.items()
            if scale > 0
        ]
        # Python's compiler recurses on a long chain of additions.
        return (
            f"sum(({', '.join(products)}))" if len(products) > 50 else " + ".join(products) or "0"
        )
