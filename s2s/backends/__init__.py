"""Back ends. Each turns optimised derivatives into the text of one module."""

from __future__ import annotations

import importlib
from typing import Any

from s2s.calling.options import check_backend, first_backend

KERNEL_BACKENDS = ("numba",)  # those that write machine code


def load_backend(name: str) -> Any:
    """The back end's `write(derivatives, origin, default)`, which returns a `Module`."""
    check_backend(name)
    return importlib.import_module(f"s2s.backends.{first_backend(name)}").write
