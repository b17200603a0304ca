"""Reads IR from the text that `s2s ir` prints, so that a test can give a pass any input.

A variable may be followed by a type from `TYPES` where it is defined. Without one, it has the type
of the first array that its operation reads, or else it is a float. What follows a `section`
belongs to the derivative. There, a loop undoes the forward loop over the same range.
"""

import ast
import math
import operator
import re
import textwrap

import numpy as np

from s2s.helpers import adjoints, linalg, shadows
from s2s.ir import syntax
from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Const, Function, Op, Var, walk
from s2s.ir.opcodes import Opcode
from s2s.ir.primitive import STRUCTURAL, Primitive, writes
from s2s.ir.printer import show
from s2s.ir.verifier import verify
from s2s.rules.registry import lookup

NAMESPACES = (syntax, linalg, operator, math, np, np.linalg, adjoints, shadows)
BUILTINS = {f.__name__: f for f in (range, reversed, print)}


def _array(*shape):
    return ty.Type(ty.ARRAY, ty.REAL, np.dtype(float), shape)


TYPES = {
    "float": ty.number(ty.REAL),
    "active": ty.number(ty.REAL)._replace(active=True),
    "int": ty.number(ty.INT),
    "bool": ty.BOOLEAN,
    "range": ty.Type(ty.RANGE),
    "list": ty.Type(ty.LIST),
    "dict": ty.Type(ty.DICT),
    "none": ty.type_of_constant(None),
    "vector": _array(3),
    "column": _array(3, 1),
    "matrix": _array(3, 3),
}


def _items(text):
    return [item.strip() for item in text.split(",") if item.strip()]


class _Reader:
    def __init__(self, text):
        self.lines = textwrap.dedent(text).strip().split("\n")
        self.values = {"unbound": UNBOUND}
        self.derived = False
        self.bodies = {}  # of the forward loops, by their ranges
        self.sources = {}  # the first operand of each result

    def value(self, text):
        return self.values.get(text) or Const(ast.literal_eval(text))

    def define(self, text, usual=TYPES["float"]):
        label, _, kind = text.partition(": ")
        t = TYPES[kind] if kind else usual
        if t.kinds & ty.MUTABLE:
            t = t._replace(sites=frozenset({ty.Site(t.kinds)}))
        name = None if label.startswith("%") else label.partition(".")[0]
        self.values[label] = Var(name, t, keep=name is not None)
        return self.values[label]

    def is_inside(self, indent):
        return self.lines and self.lines[0].startswith(" " * (indent + 1))

    def block(self):
        indent, params = re.fullmatch(r"( *)[\w ]+(?:\((.*)\))?:", self.lines.pop(0)).groups("")
        block = Block([self.define(param) for param in _items(params)])
        while self.is_inside(len(indent)):
            line = self.lines.pop(0)
            if ending := re.fullmatch(r" *(?:yield|return) (.*)", line):
                block.yields = [self.value(item) for item in _items(ending[1])]
            else:
                block.ops.append(self.op(line))
        return block

    def op(self, line):
        indent, results, name, rest = re.fullmatch(r"( *)(?:(.*) = )?(\w+) ?(.*)", line).groups("")
        if name == "section":
            self.derived = True
            return Op(Opcode.SECTION, payload=rest)
        op = Op(Opcode.APPLY, [self.value(item) for item in _items(rest)], derived=self.derived)
        if name.upper() in Opcode.__members__:
            op.code = Opcode[name.upper()]
        else:
            found = (getattr(space, name) for space in NAMESPACES if hasattr(space, name))
            function = BUILTINS.get(name) or next(found)
            rule = lookup(function)
            op.prim = rule if isinstance(rule, Primitive) else Primitive(function, STRUCTURAL)
        while self.is_inside(len(indent)):
            op.regions.append(self.block())
        if op.code is Opcode.FOR:
            op.regions[0].forward = self.bodies.get(self.sources.get(op.args[0]))
            self.bodies[op.args[0]] = op.regions[0]
        arrays = [arg.type for arg in op.args if arg.type.kinds == ty.ARRAY]
        op.results = [self.define(result, *arrays[:1]) for result in _items(results)]
        self.sources.update((result, arg) for result in op.results for arg in op.args[:1])
        return op


def read(text):
    body = _Reader(text).block()
    for op in walk(body):
        for site in writes(op) - {ty.OUTSIDE}:
            site.written = True
    return Function("f", body)


def assert_rewrites(run, before, after):
    """The pass turns the one text into the other, which is valid IR. Returns that IR."""
    function = read(before)
    verify("optimise", function)
    run(function)
    verify("optimise", function)
    assert show(function) == textwrap.dedent(after).strip() + "\n"
    return function


def assert_leaves(run, text):
    return assert_rewrites(run, text, show(read(text)))
