"""Small pieces of Python's spelling."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable


def identifier(text: str) -> str:
    name = text if text.isidentifier() else re.sub(r"\W+", "_", text).strip("_")
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"v_{name}"


def is_dotted_name(text: str) -> bool:
    return all(map(str.isidentifier, text.split(".")))


def tuple_items(texts: Iterable[str]) -> str:
    """What goes between a tuple's parentheses."""
    items = list(texts)
    return f"{items[0]}," if len(items) == 1 else ", ".join(items)


def aliased(original: str, name: str) -> str:
    """What follows `import`, to give something this name."""
    return name if name == original else f"{original} as {name}"
