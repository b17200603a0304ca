"""Writes a command's result to a file, without ever losing what was there."""

from __future__ import annotations

import os
from pathlib import Path

from s2s.errors import UsageError
from s2s.version import MARK


def check_writable(path: Path, inputs: list[Path], force: bool) -> None:
    """Refuse to write over an input, or over a file that s2s did not write."""
    if not path.exists():
        return
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise UsageError(f"{path} is an input, and is never overwritten")
    if path.is_file() and not force:
        with path.open("rb") as stream:
            head = stream.read(4096)
        if head.strip() and MARK.encode() not in head:
            raise UsageError(f"{path} was not written by s2s; use --force to overwrite it")


def write_text(path: Path, text: str) -> None:
    """Replace the file all at once, so that a failure leaves the old one."""
    target = path.resolve()
    temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(text.encode())  # a device or a pipe
            return
        try:
            temporary.write_bytes(text.encode())
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
