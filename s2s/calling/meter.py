"""Evaluates the compiler's estimate of a call's time, and keeps the totals for the process."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any

from s2s.calling.cache import Compiled, Estimate
from s2s.environment.observe import READERS, World

MAX_ACCOUNTS = 4096

# Seconds for the call itself, then for one trip of each loop that is counted. A row has those with
# NumPy, those in machine code, and those that stay in Python on account of each obstacle.
Rows = Sequence[Sequence[float]]
Formula = Callable[[tuple[Any, ...], dict[str, Any]], Rows]


def _first(collection: Any) -> Any:
    return next(iter(dict.values(collection) if isinstance(collection, dict) else collection), None)


def _item(collection: Any, key: Any) -> Any:
    return dict.get(collection, key) if isinstance(collection, dict) else collection[key]


@lru_cache(maxsize=256)
def _compiled(text: str) -> CodeType:
    return compile(text, "<s2s>", "exec", dont_inherit=True)


def formula_of(estimate: Estimate, world: World) -> Formula:
    """It runs none of the user's code. It may raise, on arguments that the model will refuse."""
    scope: dict[str, Any] = {
        "first": _first,
        "item": _item,
        "field": object.__getattribute__,
        "read": lambda owner, how, key: READERS[how](world.objects[owner], key),
    }
    exec(_compiled(estimate.formula), scope)
    return scope["estimate"]


def evaluated(formula: Formula, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Rows | None:
    try:
        return formula(args, kwargs)
    except Exception:
        return None


def no_time(estimate: Estimate) -> Rows:
    return [[0.0] * (2 + len(estimate.obstacles))] * estimate.rows


class Account:
    """What the calls of one module have come to.

    Derivatives of one function share it, so `s2s.grad(f)(x)` in a loop counts as one derivative.
    """

    def __init__(self) -> None:
        self.spent = 0.0  # in NumPy, by calls that machine code would have made quicker
        self.machine_code: int | None = None  # the hash of the module that took over
        self.stays = False  # on NumPy, for good
        self.notes: list[str] = []  # why
        self.wasted = 0.0  # in code that could not be compiled
        self.warned = False


_accounts: dict[int, Account] = {}
_adding = threading.Lock()


def account_of(compiled: Compiled) -> Account:
    key = hash((compiled.text, *map(tuple, compiled.origins[-1:]), *compiled.log))
    with _adding:
        account = _accounts[key] = _accounts.pop(key) if key in _accounts else Account()
        if len(_accounts) > MAX_ACCOUNTS:
            del _accounts[next(iter(_accounts))]
    return account
