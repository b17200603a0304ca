r"""Keeps Python from warning again of an unknown escape, such as the one in "\sigma".

It warned when the module was imported. A warnings filter would silence every thread of the
program. So each such backslash is swapped for a control character while the text is compiled.
"""

from __future__ import annotations

import ast
import re
from typing import Any

_STAND_IN = "\x1f"
_ESCAPE = re.compile(r"""\\(?:[\n\\'"abfnrtv0-7xNuU]|(.))""")


def hidden(text: str) -> str:
    """The text, with the same positions and no unknown escape."""
    if _STAND_IN in text or re.search(r"\\(x1f|u001f|U0000001f|0?37)", text, re.IGNORECASE):
        return text
    return _ESCAPE.sub(lambda found: _STAND_IN + found[1] if found[1] else found[0], text)


def restored(constant: Any) -> Any:
    """A constant that was compiled from `hidden` text, with its backslashes again."""
    if isinstance(constant, str):
        return constant.replace(_STAND_IN, "\\")
    if isinstance(constant, bytes):
        return constant.replace(_STAND_IN.encode(), b"\\")
    if isinstance(constant, tuple | frozenset):
        return type(constant)(map(restored, constant))
    return constant


def parse(text: str, name: str = "<unknown>") -> ast.Module:
    """As `ast.parse`, without those warnings."""
    quiet = hidden(text)
    tree = ast.parse(quiet, name)
    for node in ast.walk(tree) if quiet != text else ():
        if isinstance(node, ast.Constant):
            node.value = restored(node.value)
    return tree


def literal(text: str) -> Any:
    """The value of a string literal."""
    statement: Any = parse(text).body[0]
    return statement.value.value
