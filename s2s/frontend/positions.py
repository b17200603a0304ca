"""Finds where each node lies in the text, even in a sum of a thousand terms.

libcst does that by recursion, which Python 3.12 cuts off at about 700 levels whatever the recursion
limit says. So long chains of operators are regrouped as balanced trees meanwhile. Those spell the
same text.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from s2s.frontend.scopes import children

LONG = 50  # operators in a chain
_BINARY = (cst.BinaryOperation, cst.BooleanOperation)


def _long_chains(module: cst.Module) -> Iterator[list[Any]]:
    """The nodes of each chain such as `a + b + c`, from left to right. The last is the whole."""
    pending: list[Any] = [module]
    while pending:
        node = pending.pop()
        if not isinstance(node, _BINARY):
            pending += children(node)
            continue
        chain: list[Any] = [node]
        while isinstance(chain[-1].left, _BINARY) and not chain[-1].left.lpar:
            chain.append(chain[-1].left)
        pending += [chain[-1].left, *(link.right for link in chain)]
        if len(chain) > LONG:
            yield chain[::-1]


def _link(node: Any, left: Any, right: Any) -> Any:
    object.__setattr__(node, "left", left)
    object.__setattr__(node, "right", right)
    return node


def _balanced(nodes: list[Any], operands: list[Any]) -> Any:
    if not nodes:
        return operands[0]
    k = len(nodes) // 2
    left = _balanced(nodes[:k], operands[: k + 1])
    return _link(nodes[k], left, _balanced(nodes[k + 1 :], operands[k + 1 :]))


def positions_in(module: cst.Module) -> Mapping[cst.CSTNode, CodeRange]:
    """The parts of a long chain are all given the position of the whole."""
    chains = list(_long_chains(module))
    links = [(node, node.left, node.right) for chain in chains for node in chain]
    for *parts, whole in chains:
        operands = [parts[0].left, *(part.right for part in parts)]
        _link(whole, _balanced(parts, operands), whole.right)
    found = dict(MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider))
    for link in links:
        _link(*link)
    found.update((part, found[whole]) for *parts, whole in chains for part in parts)
    return found
