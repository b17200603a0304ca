"""Back ends. Each turns optimised derivatives into the text of one module."""

from __future__ import annotations

import importlib
from typing import Any

from s2s.calling.options import check_backend

# For the specialiser. "unfold" reads into calls that no derivative passes through, to compile them.
FLAGS = {"numpy": (), "numba": ("unfold",)}


def load_backend(name: str) -> Any:
    """The back end's `write(derivatives, origin, default)`, which returns a `Module`."""
    check_backend(name)
    return importlib.import_module(f"s2s.backends.{name}").write
