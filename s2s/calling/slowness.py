"""Warns of a derivative whose time goes into code that is not compiled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from s2s.calling.cache.loader import count_trips
from s2s.calling.dispatch import Version
from s2s.calling.meter import Account, account_of, evaluated, formula_of, no_time
from s2s.calling.warner import Warner
from s2s.environment.observe import World

NOTICEABLE, LONG = 0.05, 1.0  # seconds
PATIENCE = 50  # after so many good calls in a row, calls are no longer watched
_GAVE_UP = (
    "its machine code keeps giving up on these arguments, and NumPy then does the work again. "
    "It does so on an integer beyond 32 bits, on an angle beyond 4e12, on an error that the model "
    "catches, on a NaN in a discarded value, on a gradient of one number that is not finite, on "
    "broadcasting that depends on the data, and on an unknown call whose results vary in type. "
    'Avoid that case, or pass backend="numpy".'
)


def in_python(seconds: Sequence[float]) -> float:
    """The time that stays in Python, by a row of an estimate, if that is most of the time."""
    left = sum(seconds[2:])
    return left if left > seconds[1] else 0.0


class Watch:
    """Stands before a module of the Numba back end, for as long as its calls look slow."""

    def __init__(
        self,
        version: Version,
        module: ModuleType,
        world: World,
        warner: Warner,
        account: Account | None = None,
    ) -> None:
        assert version.compiled.estimate
        self.version, self.module, self.estimate = version, module, version.compiled.estimate
        self.formula, self.warner = formula_of(self.estimate, world), warner
        self.account = account or account_of(version.compiled)
        self.unwatched: Callable[..., Any] = version.run
        self.trips = [0] * self.estimate.rows
        self.gave_up, self.repeats, self.repeated_seconds = False, 0, 0.0
        if not self.account.warned:
            vars(module)["when_numpy_takes_over"] = self._numpy_takes_over
            self._start(PATIENCE if self.estimate.obstacles else 1)

    def _start(self, patience: int) -> None:
        self.patience = patience
        self._replace(self.unwatched, self.run)
        count_trips(self.module, self._trip)

    def _stop(self) -> None:
        self.repeats, self.repeated_seconds, self.account.wasted = 0, 0.0, 0.0
        self._replace(self.run, self.unwatched)
        count_trips(self.module, None)

    def _replace(self, old: Callable[..., Any], new: Callable[..., Any]) -> None:
        if self.version.run == old:  # or else the version has gone back to NumPy
            self.version.run = new

    def _trip(self, row: int) -> None:
        self.trips[row] += 1

    def _numpy_takes_over(self) -> None:
        if not self.account.warned:
            self.gave_up = True
            self._start(PATIENCE)

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        rows = evaluated(self.formula, args, kwargs) or no_time(self.estimate)
        if self.account.wasted + in_python(rows[0]) > NOTICEABLE:  # say so before a long wait
            self.warner.blame(self.account, self.estimate, rows[0])
        self.trips = trips = [1] + [0] * (len(rows) - 1)
        try:
            result = self.unwatched(*args, **kwargs)
        except BaseException:
            self.gave_up = False  # a kernel leaves every error to the NumPy version
            raise
        self._judge([sum(n * s for n, s in zip(trips, column)) for column in zip(*rows)])
        return result

    def _judge(self, seconds: list[float]) -> None:
        """Take note of a call that took so long."""
        account, gave_up, self.gave_up = self.account, self.gave_up, False
        if gave_up:
            self.repeats += 1
            self.repeated_seconds += seconds[0]
            if self.repeated_seconds > (NOTICEABLE if self.repeats > 1 else LONG):
                self.warner.warn(account, self.estimate.place, _GAVE_UP)
        elif in_python(seconds):
            account.wasted += in_python(seconds)
            if account.wasted > NOTICEABLE:
                self.warner.blame(account, self.estimate, seconds)
        else:
            self.patience -= 1
        if account.warned or self.patience <= 0:
            self._stop()
