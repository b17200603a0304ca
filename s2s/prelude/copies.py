"""Lets a derivative into a copy that Python has made, by storing the original's numbers again."""

# mypy: allow-untyped-defs, no-check-untyped-defs

from __future__ import annotations


def linked(new, old, around):
    """The deep copy `new`, with the derivative of `old`. The compiler writes this out by type."""
    return new


def _keys(container):
    return list(container) if isinstance(container, dict) else range(len(container))


def linked_items(new, old, around):
    for key in _keys(old):
        new[key] = linked(new[key], old[key], around)
    return new


def linked_tuple(new, old, around):
    return tuple([linked(new[k], old[k], around) for k in range(len(old))])


def same_items(new, old):
    for key in _keys(old):
        new[key] = old[key]
