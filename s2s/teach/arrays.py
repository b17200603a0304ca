"""The arrays that a page holds. Of a large one it holds every so many rows and columns."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

MAX_ENTRIES = 4_096  # of one array
ROOM = 50_000  # numbers in all
MAX_ENTRIES_WHEN_FULL = 16


def rounded(x: float) -> float | str:
    """A number as short JSON, which has no way to write the numbers that are not finite."""
    if not math.isfinite(x):
        return str(x)
    short = float(f"{x:.4g}")
    return int(short) if short.is_integer() and abs(short) < 1e15 else short


class Arrays:
    def __init__(self) -> None:
        self.held: list[dict[str, Any]] = []
        self.positions: dict[Any, int] = {}
        self.room = ROOM
        self.sampled = 0  # how many of them are held only in part

    def add(self, value: Any) -> int:
        """The array's position in `held`. Equal arrays share one."""
        array = np.asarray(value)
        sample = array[tuple(slice(None, None, k) for k in _strides(array.shape, MAX_ENTRIES))]
        key = array.shape, np.asarray(sample, float).tobytes()
        if key not in self.positions:
            strides = _strides(array.shape, MAX_ENTRIES if self.room > 0 else MAX_ENTRIES_WHEN_FULL)
            sample = np.asarray(array[tuple(slice(None, None, k) for k in strides)], float)
            self.positions[key] = len(self.held)
            entries = list(map(rounded, sample.ravel().tolist()))
            self.held.append({"shape": array.shape, "strides": strides, "entries": entries})
            self.room -= len(entries)
            self.sampled += len(entries) < array.size
        return self.positions[key]


def _strides(shape: tuple[int, ...], limit: int) -> list[int]:
    """Thin out the longest axis until few enough entries are left."""
    strides, sizes = [1] * len(shape), list(shape)
    while math.prod(sizes) > limit:
        k = sizes.index(max(sizes))
        strides[k] *= 2
        sizes[k] = -(-shape[k] // strides[k])
    return strides
