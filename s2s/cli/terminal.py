"""Colour and a spinner for a terminal. A pipe gets plain UTF-8."""

from __future__ import annotations

import contextlib
import sys
from contextlib import AbstractContextManager
from typing import Any


def _console(stream: Any) -> Any:
    from rich.console import Console

    return Console(file=stream, soft_wrap=True, highlight=False, markup=False, emoji=False)


def show_code(text: str) -> None:
    if sys.stdout.isatty():
        from rich.syntax import Syntax

        _console(sys.stdout).print(Syntax("", "python", theme="ansi_dark").highlight(text), end="")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())


def show_problem(message: str, colour: str = "red") -> None:
    """Print an error or a warning, with its first line and its caret picked out."""
    if not sys.stderr.isatty():
        print(message, file=sys.stderr)
        return
    for k, line in enumerate(message.split("\n")):
        stressed = k == 0 or line.strip() == "^"
        _console(sys.stderr).print(line, style=f"bold {colour}" if stressed else None)


def show_warning(message: str) -> None:
    show_problem(f"warning: {message}", "yellow")


def show_note(message: str) -> None:
    print(f"note: {message}", file=sys.stderr)


def progress(label: str) -> AbstractContextManager[Any]:
    """A spinner that is erased when the work ends."""
    return _console(sys.stderr).status(label) if sys.stderr.isatty() else contextlib.nullcontext()
