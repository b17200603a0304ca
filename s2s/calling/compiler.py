"""The one import that runs against the layers: a derivative loads the compiler on a cache miss."""

from __future__ import annotations

import threading
from types import ModuleType

compiling = threading.RLock()  # one derivative is compiled at a time


def compiler() -> ModuleType:
    """`s2s.driver`, which takes a good part of a second to import."""
    from s2s import driver

    return driver
