"""How each entry of an array step is computed, in a form that the page can fill in for any entry.

An entry is a sum of terms. Most terms are written in index notation, as for `np.einsum`. For
`dW += X.T @ dt1` the term is

    out "kj", sums {"i": 4}, parts [dt1 at "ij", " * ", X at "ik"]

A `_` in place of a letter is an axis of length 1 that was broadcast. Any other linear step on small
arrays has a table instead, which lists the entries and weights that go into each entry.
"""

from __future__ import annotations

import operator
import re
import string
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from s2s.emit.expressions import ATOM
from s2s.helpers.shadows import is_numeric
from s2s.teach.arrays import Arrays, rounded
from s2s.teach.formulas import split_slots
from s2s.teach.general_steps import General
from s2s.teach.moments import Moment, Role
from s2s.teach.steps import Elementwise, Node
from s2s.teach.sweeps import Sweep
from s2s.teach.view import View

MAX_TABLE_ROWS, MAX_TABLE_COLUMNS, MAX_TABLE_WEIGHTS = 64, 4_096, 512
MAX_EDGES = 8

Term = dict[str, Any]


class Map(NamedTuple):
    """An edge in index notation: child[...] = sum of parent[...] * factor[...]."""

    child: str
    parent: str
    factor: tuple[str, Any, str] | None = None  # its name, value and indices
    scale: str = ""  # a constant factor, as text


def _aligned(value: Any, result: Any) -> str:
    """The indices of an operand that is broadcast to the shape of a result."""
    shape, full = np.shape(value), np.shape(result)
    axes = range(len(full) - len(shape), len(full))
    return "".join(string.ascii_letters[k] if n == full[k] else "_" for k, n in zip(axes, shape))


def _indices(value: Any) -> str:
    return _aligned(value, value)


def _map(view: View, node: Node, edge: int) -> Map | None:
    step, k, parent = node.step, node.positions[edge][0], node.parents[edge].prototype
    if isinstance(step, Elementwise):
        weight, formula = step.partial(node, edge), view.label(node, edge)
        ends = _indices(node.value), _aligned(parent, node.value)
        if re.fullmatch(r"-?[0-9.]+", formula.text):
            return Map(*ends, scale=f" * {formula.at(ATOM)}")
        return Map(*ends, (formula.text, weight, _aligned(weight, node.value)))
    if not isinstance(step, General) or not step.op.prim or not is_numeric(node.args[k]):
        return None
    if step.op.applies(operator.matmul, np.matmul, np.dot) and len(node.args) == 2:
        if not all(isinstance(arg, np.ndarray) and arg.ndim in (1, 2) for arg in node.args):
            return None
        sides = "ik"[-node.args[0].ndim :], "kj"[: node.args[1].ndim]
        other = view.slots(node)[1 - k], node.args[1 - k], sides[1 - k]
        return Map("".join(sides).replace("k", ""), sides[k], other)
    return _reduction(node, parent) if step.op.applies(np.sum, np.mean) else None


def _reduction(node: Node, parent: Any) -> Map | None:
    op = node.step.op
    assert op.prim is not None
    given = dict(zip(op.prim.parameters(op.keywords())[1:], node.args[1:]))
    if given.keys() - {"axis", "keepdims"} or not np.size(parent) or not np.ndim(parent):
        return None
    indices, axis = _indices(parent), given.get("axis")
    summed = indices if axis is None else "".join(indices[k] for k in np.atleast_1d(axis))
    child = re.sub(f"[{summed}.]", "_" if given.get("keepdims") else "", indices)
    count = np.size(parent) // np.size(node.value)
    return Map(child, indices, scale=f" * (1/{count})" if op.function is np.mean else "")


class Working:
    """The operands and terms of one moment."""

    def __init__(self, view: View, arrays: Arrays) -> None:
        self.view, self.arrays = view, arrays
        self.operands: list[dict[str, Any]] = []

    def figure(self, name: str, value: Any) -> dict[str, Any]:
        return {"name": name, "array": self.arrays.add(value)}

    def operand(self, name: str, value: Any) -> int:
        figure = self.figure(name, value)
        if figure not in self.operands:
            self.operands.append(figure)
        return self.operands.index(figure)

    def read(self, name: str, value: Any, indices: str) -> dict[str, Any]:
        return {"operand": self.operand(name, value), "at": indices}

    def along(self, node: Node, edge: int, name: str, value: Any, backward: bool) -> Term | None:
        """The term that an edge makes of an adjoint (`backward`), a tangent or a value."""
        found = _map(self.view, node, edge)
        if found is None:
            return self.table(node, edge, self.operand(name, value), backward)
        source, out = (found.child, found.parent) if backward else (found.parent, found.child)
        parts: list[Any] = [self.read(name, value, source)]
        sizes = dict(zip(source, np.shape(value)))
        if found.factor:
            parts += [" * ", self.read(*found.factor)]
            sizes |= dict(zip(found.factor[2], np.shape(found.factor[1])))
        sums = {index: size for index, size in sizes.items() if index not in f"{out}_"}
        return {"out": out, "sums": sums, "parts": [*parts, found.scale]}

    def table(self, node: Node, edge: int, operand: int, backward: bool) -> Term | None:
        jacobian = _jacobian(node, edge) if self.arrays.room > 0 else None
        if jacobian is None or np.count_nonzero(jacobian) > MAX_TABLE_WEIGHTS:
            return None
        matrix, table = jacobian.T if backward else jacobian, defaultdict(list)
        for row, column in zip(*np.nonzero(matrix)):
            table[int(row)].append([int(column), rounded(matrix[row, column])])
        self.arrays.room -= 3 * int(np.count_nonzero(matrix))
        return {"operand": operand, "table": table}

    def of_value(self, node: Node) -> list[Term | None]:
        view, step = self.view, node.step
        if isinstance(step, Elementwise) and all(map(is_numeric, node.args)):
            parts = [
                self.read(
                    view.slots(node)[part], node.args[part], _aligned(node.args[part], node.value)
                )
                if isinstance(part, int)
                else part
                for part in split_slots(step.definition(node).text)
            ]
            return [{"out": _indices(node.value), "sums": {}, "parts": parts}]
        if not node.parents:
            return []
        edges = range(len(node.parents))[:MAX_EDGES]
        if _map(view, node, 0):
            edges = range(1)  # a product is linear in its first operand, with the other as factor
        terms = [
            self.along(node, e, view.name(node.parents[e]), node.parents[e].value, False)
            for e in edges
        ]
        linear = (
            sum(step.push(node, e, node.parents[e].value) for e in edges) if all(terms) else None
        )
        return terms if linear is not None and np.allclose(linear, node.value) else [None]


def _jacobian(node: Node, edge: int) -> np.ndarray | None:
    """Of a small step, with the entries of both ends in a row."""
    shape, columns = np.shape(node.prototype), np.size(node.parents[edge].prototype)
    size = int(np.prod(shape))
    if not (0 < size <= MAX_TABLE_ROWS and columns <= MAX_TABLE_COLUMNS):
        return None
    units = (unit.reshape(shape)[()] for unit in np.eye(size))
    return np.array([np.ravel(node.step.pull(node, edge, unit)) for unit in units])


def working_of(view: View, sweep: Sweep, moment: Moment, arrays: Arrays) -> dict[str, Any] | None:
    """The arrays of a moment and its arithmetic, if it has any arrays."""
    node, edges = moment.node, moment.edges
    subject = (
        edges[0][0].parents[edges[0][1]] if moment.role is Role.PUSH and edges else moment.item
    )
    if not isinstance(subject, Node):
        return None
    ends = [subject, *(end for child, e in edges for end in (child, child.parents[e]))]
    if not any(np.ndim(end.prototype) for end in ends):
        return None
    working = Working(view, arrays)
    if moment.role is Role.VALUE:
        terms = working.of_value(subject)
        found = {"result": working.figure(view.name(subject), subject.value)}
    else:
        backward, terms = moment.role is not Role.TANGENT, []
        flow = sweep.flows[node][edges[0][1]] if node and moment.role is Role.PUSH else None
        if flow and flow.before is not None:
            before = working.read(f"{view.d(subject)} so far", flow.before, _indices(flow.before))
            terms.append({"out": before["at"], "sums": {}, "parts": [before]})
        for child, edge in edges[:MAX_EDGES]:
            source = child if backward else child.parents[edge]
            terms.append(working.along(child, edge, view.d(source), sweep.of(source), backward))
        terms += [None] * (len(moment.links) > len(edges[:MAX_EDGES]))
        found = {
            "result": working.figure(view.d(subject), moment.derivative),
            "value": working.figure(view.name(subject), subject.value),
        }
    return {**found, "operands": working.operands, "terms": terms if all(terms) else []}
