"""Back ends. Each turns optimised derivatives into the text of one module."""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any

from s2s.errors import CompileError

BACKENDS = ("numpy", "numba")
# For the specialiser. "unfold" reads into calls that no derivative passes through, to compile them.
FLAGS = {"numpy": (), "numba": ("unfold",)}


def check_backend(name: str) -> None:
    if name not in BACKENDS:
        raise ValueError(f"unknown backend {name!r}; choose from {', '.join(BACKENDS)}")
    if name == "numba" and importlib.util.find_spec("numba") is None:
        raise CompileError(
            "the numba back end needs Numba, which is not installed.\n"
            "Install it with `pip install numba scipy`, which is what the extra `fast` holds."
        )


def load_backend(name: str) -> Any:
    """The back end's `write(derivatives, origin, default)`, which returns a `Module`."""
    check_backend(name)
    return importlib.import_module(f"s2s.backends.{name}_backend").write
