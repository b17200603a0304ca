"""`backend="auto"`: run the NumPy version until compiling to machine code pays.

This is the ski-rental problem. To compile once the calls have taken as long as compiling would is
never worse than twice the best choice in hindsight. All times here are the compiler's estimates,
and no clock is read, so a script switches at the same call in each run.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

from s2s.calling import cache, slowness
from s2s.calling.cache.loader import count_trips
from s2s.calling.compiler import compiling
from s2s.calling.dispatch import Version
from s2s.calling.meter import Rows, account_of, evaluated, formula_of, no_time
from s2s.calling.options import INSTALL_NUMBA, has_numba
from s2s.calling.slowness import Watch, in_python
from s2s.calling.warner import Warner
from s2s.environment.observe import World

WORTHWHILE = 0.9  # a call counts only if machine code would take less than this share of its time
EAGERNESS = 0.7  # compile a little early, since the machine code may be in the cache
MANY_TRIPS = 1000

_NO_NUMBA = f"Numba is not installed, so it runs as Python. {INSTALL_NUMBA}"
_TOO_LATE = (
    "this call has turned out long, and after a print, a random draw or an unknown call it "
    'cannot start again as machine code. Pass backend="numba" to compile before the first call.'
)


class Restart(BaseException):
    """Drops a call that has left no trace so far, so that machine code can do it instead."""


def _gain(seconds: Sequence[float]) -> float:
    """The time with NumPy, by a row of an estimate, if machine code is worth having for it."""
    return seconds[0] if sum(seconds[1:]) < WORTHWHILE * seconds[0] else 0.0


def _typical(rows: Rows) -> list[float]:
    """The seconds for a long call, in which each loop that is counted has many trips."""
    return [column[0] + MANY_TRIPS * sum(column[1:]) for column in zip(*rows)]


class Automatic:
    """Stands before a module of the NumPy back end, until it is settled which back end runs.

    It then changes the version in place, and so leaves the path of later calls.
    """

    def __init__(
        self,
        version: Version,
        module: ModuleType,
        world: World,
        with_numba: Callable[[], tuple[World, cache.Compiled]],
        load: Callable[[cache.Compiled, World], ModuleType],
        warner: Warner,
    ) -> None:
        assert version.compiled.estimate
        self.estimate, self.account = version.compiled.estimate, account_of(version.compiled)
        version.notes = self.account.notes
        self.version, self.numpy, self.module = version, replace(version), module
        self.with_numba, self.load, self.warner = with_numba, load, warner
        self.formula = formula_of(self.estimate, world)
        self.limit = EAGERNESS * self.estimate.compiling
        self.may_restart = {row for _, row, allowed in self.estimate.counters if allowed}
        self.gains = [0.0] * self.estimate.rows
        self.switched = False
        if not self.account.stays:
            version.run = self.run
            count_trips(module, self._trip)

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        account = self.account
        try:  # as `evaluated`, without the cost of one more call
            rows = self.formula(args, kwargs)
        except Exception:
            rows = no_time(self.estimate)
        with_numpy, compiled = rows[0]
        if decides := compiled < WORTHWHILE * with_numpy:
            account.spent += with_numpy
        if self.estimate.counters:
            self.gains, decides = list(map(_gain, rows)), True
        # The switch is judged by this call, so a slight one must leave it to those that paid.
        if decides and account.spent > self.limit and self._switch(args, kwargs, rows):
            return self.version.run(*args, **kwargs)
        while True:
            try:
                return self.numpy.run(*args, **kwargs)
            except Restart:
                pass
            if self._switch(args, kwargs, rows):
                return self.version.run(*args, **kwargs)

    def _trip(self, row: int) -> None:
        self.account.spent += self.gains[row]
        if self.account.spent > self.limit:
            if row in self.may_restart:
                raise Restart
            if self.account.spent > self.limit + slowness.LONG:
                count_trips(self.module, None)
                reason = _TOO_LATE if has_numba() else _NO_NUMBA
                self.warner.warn(self.account, self.estimate.place, reason)

    def _switch(self, args: tuple[Any, ...], kwargs: dict[str, Any], rows: Rows) -> bool:
        """Move to machine code, if that can be had and is of use. Returns whether it runs now."""
        with compiling:
            if self.account.stays:
                self._stay()
            elif not has_numba():
                self._stay()
                with_numpy, compiled = _typical(rows)
                if compiled < with_numpy / 2:
                    self.warner.warn(self.account, self.estimate.place, _NO_NUMBA)
            elif not self.switched:
                self._try_numba(args, kwargs, rows)
            return self.switched

    def _try_numba(self, args: tuple[Any, ...], kwargs: dict[str, Any], rows: Rows) -> None:
        account = self.account
        try:
            world, compiled = self.with_numba()
            if not compiled.estimate:  # it is too slight to compile
                return self._stay()
            seconds = _typical(
                evaluated(formula_of(compiled.estimate, world), args, kwargs) or rows
            )
            module = self.load(compiled, world) if compiled.has_kernels and _gain(seconds) else None
        except Exception as error:
            return self._failed(error)
        if module is None:
            self._stay(compiled.estimate.notes)
            if in_python(seconds):
                self.warner.blame(account, compiled.estimate, seconds)
        elif account.machine_code not in (None, hash(compiled.text)):
            # A constant that only the kernels hold has changed. The new ones must earn their cost.
            account.spent, account.machine_code = 0.0, None
        else:
            account.machine_code = hash(compiled.text)
            vars(module)["when_numba_fails"] = lambda kernel, error: self._failed(error)
            self.version.become(Version.of(module, compiled, world))
            more = set(compiled.relied_on) - set(self.numpy.compiled.relied_on)
            if more and not self.version.fits([*args, *kwargs.values()]):
                return self._stay()  # the objects have changed in what only kernels look at
            Watch(self.version, module, world, self.warner, account)
            self.switched = True

    def _stay(self, notes: Sequence[str] = ()) -> None:
        self.account.stays, self.switched = True, False
        self.account.notes += notes
        count_trips(self.module, None)
        self.version.become(self.numpy)

    def _failed(self, error: Exception) -> None:
        self._stay(["Not compiled: Numba could not compile this derivative."])
        reason = (
            f"compiling it to machine code failed with {type(error).__name__}, so it runs as "
            'Python. Pass backend="numba" to see why, or backend="numpy" not to try.'
        )
        self.warner.warn(self.account, self.estimate.place, reason)
