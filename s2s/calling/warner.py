"""Issues `PerformanceWarning`."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from s2s.errors import PerformanceWarning

if TYPE_CHECKING:
    from s2s.calling.cache import Estimate
    from s2s.calling.meter import Account


class Warner:
    """Issues at most one warning for a derivative."""

    def __init__(self, name: str) -> None:
        self.name, self.warned = name, False

    def warn(self, account: Account, place: Sequence[Any], reason: str) -> None:
        """`place` starts with the model's file and line, which Python shows under the message."""
        silent = self.warned or account.warned
        self.warned = account.warned = True
        if not silent:
            file, line = place[:2]
            message = f"`{self.name}` is slow at {file}:{line}: {reason}"
            warnings.warn_explicit(message, PerformanceWarning, file, line)

    def blame(self, account: Account, estimate: Estimate, seconds: Sequence[float]) -> None:
        """Warn of the obstacle that costs most in this row of the estimate."""
        left = list(seconds[2:])
        file, line, _, complaint = estimate.obstacles[left.index(max(left))]
        self.warn(account, (file, line), complaint)
