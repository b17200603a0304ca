"""The generated code as rows of text, and which rows do what a moment shows.

Each operation of the model has a span object of its own, which the lines written for it keep. So
the rows of `t2 = t1 * s` are found exactly, and what remains is to share them out among its edges:

    dt1 = dt2 * s          the edge from t1
    u3 = dt2 * t1          the edge from s: the row that adds to its adjoint,
    ds += u3               and the rows that work out its term
"""

from __future__ import annotations

import re
from collections import defaultdict

from s2s.emit.lines import Line
from s2s.emit.module import Module
from s2s.errors import Span
from s2s.ir.opcodes import Opcode
from s2s.passes.entry import REVERSE
from s2s.teach.choices import DECISION, Choice
from s2s.teach.folding import Fold
from s2s.teach.moments import Moment, Role
from s2s.teach.scopes import Decision
from s2s.teach.steps import Node

MAX_ROWS = 2_000
_ADJOINT = "(?:d|d_|grad_|adjoint_)"
_ASSIGNMENT = re.compile(r"\s*(\w+)(?:\[.*\])? [-+]?= (.*)")


def generated_lines(module: Module) -> list[Line]:
    """The generated functions, without docstrings, imports and helpers."""
    lines = module.lines
    spanned = [k for k, line in enumerate(lines) if line.span] or [len(lines) - 1]
    starts = [k for k, line in enumerate(lines) if line.text.startswith(("def ", "class ", "@"))]
    first = max((k for k in starts if k <= spanned[0]), default=0)
    last = min((k for k in starts if k > spanned[-1]), default=len(lines) + 2)
    code = [line for line in lines[first : last - 2] if not line.text.lstrip().startswith('"""')]
    return code[:MAX_ROWS]


class Code:
    def __init__(self, module: Module, pulls: bool = False) -> None:
        """`pulls` says that the code is in pull style."""
        self.lines, self.pulls = generated_lines(module), pulls
        # By the identity of a span, and by whether they lie in a reverse sweep.
        self.rows_of: dict[tuple[int, bool], list[int]] = defaultdict(list)
        self.backward: list[int] = []
        backward = False
        for k, line in enumerate(self.lines):
            turns = line.text.strip() == f"# {REVERSE}" or self.is_a(k, Opcode.PULLBACK)
            backward = turns or backward and not line.text.startswith("def ")
            self.backward += [k] * backward
            if line.span:
                self.rows_of[id(line.span), backward].append(k)

    def is_a(self, k: int, *codes: Opcode) -> bool:
        op = self.lines[k].op
        return op is not None and op.code in codes

    def is_derived(self, k: int) -> bool:
        op = self.lines[k].op
        return op is not None and op.derived

    def own(self, span: Span | None, backward: bool) -> list[int]:
        return self.rows_of.get((id(span), backward), [])

    def rows(self, moment: Moment, backward: bool) -> list[int]:
        node = moment.node
        if moment.fold:
            return self.of_loop(moment.span, backward)
        if moment.decision:
            return self.of_decision(moment.decision)
        if node is None:
            return self.of_seed()
        if not backward:
            return self.of_forward(node, moment.role is Role.TANGENT)
        if self.pulls:
            return self.of_adjoint(node, moment.edges)
        folds = [link.target for link in moment.links if isinstance(link.target, Fold)]
        rows = {k for fold in folds for k in self.of_loop(fold.span, True)}
        return sorted(rows.union(*(self.of_edge(*edge) for edge in moment.edges)))

    def of_seed(self) -> list[int]:
        first = next((k for k in self.backward if self.lines[k].op), None)
        if first is None:
            return []
        seeds = self.is_a(first, Opcode.PULLBACK) or re.search(r"\b1\.0\b", self.lines[first].text)
        return [first] if seeds else []

    def of_loop(self, span: Span | None, backward: bool) -> list[int]:
        return [k for k in self.own(span, backward) if self.is_a(k, Opcode.FOR, Opcode.WHILE)]

    def of_decision(self, decision: Decision) -> list[int]:
        spans = [decision.test.span, *(comparison.span for comparison, _, _ in decision.compared)]
        rows = (k for span in spans for k in self.own(span, False))
        return sorted({k for k in rows if not self.is_derived(k)})

    def of_forward(self, node: Node, tangent: bool) -> list[int]:
        if isinstance(node.step, Choice):
            name = (_ADJOINT if tangent else "") + re.escape(node.step.name)
            return self.of_arm(node, False, name)
        if not node.parents:
            return self.of_input(node, tangent)
        rows = self.own(node.step.op.span, False)
        found = [k for k in rows if self.is_derived(k) == tangent]
        return found if tangent else found or rows

    def of_input(self, node: Node, tangent: bool) -> list[int]:
        if node.step.definition(node).text:  # a constant result
            return []
        start = re.compile(rf"\s+{_ADJOINT}{re.escape(_parameter(node))} = ")
        seeding = (k for k, line in enumerate(self.lines) if start.match(line.text))
        return [next(seeding, 0) if tangent else 0]

    def of_arm(self, node: Node, backward: bool, name: str) -> list[int]:
        """The `if` of a choice, and what the arm that was taken assigns to a matching name."""
        heads = [k for k in self.own(node.step.span, backward) if self.is_a(k, Opcode.IF)]
        if not heads:
            return []
        head, text = heads[0], self.lines[heads[0]].text
        depth = len(text) - len(text.lstrip())
        in_taken = node.args[DECISION].taken != text.lstrip().startswith(("if not ", "elif not "))
        found, assigns = [head], re.compile(rf" {{{depth + 4}}}{name}(_\d+|_branch)* [+]?= ")
        for k in range(head + 1, len(self.lines)):
            text = self.lines[k].text
            if text == " " * depth + "else:":
                in_taken = not in_taken
            elif not text.startswith(" " * (depth + 1)):
                break
            elif in_taken and assigns.match(text):
                found.append(k)
        return found

    def of_edge(self, node: Node, edge: int) -> list[int]:
        """In push style."""
        if isinstance(node.step, Choice):
            return self.of_arm(node, True, _ADJOINT + r"\w+")
        op, seed = node.step.op, self.of_seed()
        rows = [k for k in self.own(op.span, True) if k not in seed]
        if not rows:
            return []
        position = node.positions[edge][0]
        names = {arg: getattr(arg, "name", None) for arg in op.args if arg.type.varied}
        ends = {arg: self.assigning(rows, name) for arg, name in names.items() if name}
        arg = op.args[position]
        namesakes = [other for other, name in names.items() if name == names.get(arg)]
        mine = ends.get(arg, [])
        if len(namesakes) == len(mine) > 1:
            mine = [mine[namesakes.index(arg)]]
        stops = {k for found in ends.values() for k in found}
        if mine:
            return self.leading_to(mine, rows, stops)
        others = self.leading_to(sorted(stops), rows, stops)
        return [k for k in rows if k not in others] or rows

    def of_adjoint(self, node: Node, edges: list[tuple[Node, int]]) -> list[int]:
        """In pull style. The term of a long rule stays with the operation that it comes from."""
        name, label = _parameter(node), f"the input {_parameter(node)}"
        if node.parents:
            own = [k for k in self.own(node.step.span, True) if self.lines[k].text[-1] != ":"]
        else:
            own = [
                k for k in self.backward if getattr(self.lines[k].span, "statement", "") == label
            ]
        after_branch = self.own(node.step.within.span, True) if node.step.within else []
        for rows in (own, after_branch):
            if ends := self.assigning([k for k in rows if not self.is_a(k, Opcode.IF)], name):
                return self.leading_to(ends, rows, set())
        return sorted({k for edge in edges for k in self.of_edge(*edge)}) or own

    def assigning(self, rows: list[int], name: str) -> list[int]:
        """Those of the rows that assign or add to the adjoint of a variable."""
        adjoint = re.compile(_ADJOINT + re.escape(name))
        ops = {k: op for k in rows if (op := self.lines[k].op) and op.results}
        return [k for k, op in ops.items() if adjoint.fullmatch(op.result.name or "")]

    def leading_to(self, ends: list[int], rows: list[int], stops: set[int]) -> list[int]:
        """The `ends`, with the rows whose results they use. Those never lie in `stops`."""
        found, needed = [], set[str]()
        for k in reversed(rows):
            text = self.lines[k].text
            match = _ASSIGNMENT.match(text)
            if k in ends or k not in stops and match and match[1] in needed:
                found.append(k)
                needed.update(re.findall(r"\w+", match[2] if match else text))
        return found[::-1]


def _parameter(node: Node) -> str:
    """The parameter that an input is, or is part of."""
    return re.split(r"[.\[]", node.step.name)[0]
