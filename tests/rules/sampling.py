"""The vocabulary of the sample tables in `samples/`. `docs/rules.md` shows how to add a row."""

import importlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Draw:
    """An argument to differentiate with respect to: random numbers, or else `values`."""

    shape: tuple[int, ...]
    low: float = -1.0
    high: float = 1.0
    values: object = None
    finish: Callable | None = None

    def then(self, finish):
        """Pass the numbers through a function, which should suit any size and dtype."""
        return replace(self, finish=finish)

    def make(self, rng, dtype):
        found = rng.uniform(self.low, self.high, self.shape) if self.values is None else self.values
        if np.dtype(dtype).kind == "c":
            found = found + 1j * rng.uniform(0.1, 0.4, self.shape)
        if self.finish:
            found = self.finish(np.asarray(found))
        if not np.iscomplexobj(found):
            dtype = np.finfo(dtype).dtype
        found = np.array(found, np.result_type(dtype, 1j if np.iscomplexobj(found) else 1.0))
        return found.item() if found.ndim == 0 and dtype in (float, complex) else found[()]


def between(low, high, *shape):
    return Draw(shape, low, high)


def real(*shape):
    return between(-1.0, 1.0, *shape)


def positive(*shape):
    return between(0.5, 2.0, *shape)


def given(values):
    return Draw(np.shape(values), values=np.asarray(values))


number = given


def map_draws(change, argument):
    """The argument, with `change` applied to each draw in it."""
    if type(argument) in (list, tuple):
        return type(argument)(map_draws(change, item) for item in argument)
    return change(argument) if isinstance(argument, Draw) else argument


@dataclass(frozen=True, eq=False)
class Row:
    """One call of a function that has a rule."""

    function: Callable
    args: tuple
    keywords: dict = field(default_factory=dict)
    caller: Callable | None = None
    passed_from: int | None = None
    skipped: tuple[str, ...] = ()
    kept: tuple[str, ...] | None = None
    tolerance: float = 1e-6

    def through(self, caller, passed_from=None):
        """Give the arguments to `caller`, which reaches the function in its own way.

        If it hands on all of them from some position, `passed_from` saves compiling it to see so.
        """
        return replace(self, caller=caller, passed_from=passed_from)

    def without(self, *checks):
        return replace(self, skipped=self.skipped + checks)

    def only(self, *checks):
        return replace(self, kept=checks)

    def takes(self, check):
        if check in ("numba_dtypes", "stays_single"):
            return self.takes("single_precision") and (
                check == "stays_single" or self.takes("numba")
            )
        check = "numba" if check == "compiled" else check
        return check not in self.skipped and (self.kept is None or check in self.kept)

    def within(self, tolerance):
        return replace(self, tolerance=tolerance)

    def with_draws(self, change):
        args = map_draws(change, self.args)
        keywords = {name: map_draws(change, value) for name, value in self.keywords.items()}
        return replace(self, args=args, keywords=keywords)

    @property
    def draws(self):
        found = []
        self.with_draws(found.append)
        return found

    @property
    def name(self):
        owner = getattr(self.function, "__self__", None)
        owner = getattr(self.function, "__objclass__", owner)
        prefix = getattr(owner, "__name__", None) or getattr(self.function, "__module__", None)
        own = getattr(self.function, "__name__", type(self.function).__name__)
        prefix = (prefix or "").rpartition(".")[2]
        return own if prefix in ("", "numpy", "_multiarray_umath") else f"{prefix}.{own}"

    def arguments(self, dtype=float):
        """Values for the draws. They are the same on every run."""
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        return [draw.make(rng, dtype) for draw in self.draws]


def map_constants(change, row):
    """The row, with `change` applied to each argument or item of one that is not a draw."""

    def changed(argument):
        if type(argument) in (list, tuple):
            return type(argument)(map(changed, argument))
        return argument if isinstance(argument, Draw) else change(argument)

    keywords = {name: changed(value) for name, value in row.keywords.items()}
    return replace(row, args=changed(row.args), keywords=keywords)


def row(function, /, *args, **keywords):
    return Row(function, args, keywords)


def form(function, /, *args, **keywords):
    """Another way to call a function that has a `row`. It leaves out the checks of the
    mathematics, such as the second order, which that row has been through."""
    return row(function, *args, **keywords).only(
        "first_order", "unknown_types", "numba", "result_type"
    )


def tables():
    """The rows of each table, by its name."""
    paths = sorted((Path(__file__).parent / "samples").glob("[!_]*.py"))
    return {path.stem: importlib.import_module(f"samples.{path.stem}").ROWS for path in paths}
