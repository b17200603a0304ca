"""The IR as text, for `s2s ir` and for debugging."""

from __future__ import annotations

from collections import Counter

from s2s.ir import types as ty
from s2s.ir.nodes import UNBOUND, Block, Const, Function, Op, Payload, Value, functions
from s2s.ir.opcodes import Opcode
from s2s.ir.payloads import Hint, Link, RuleOf
from s2s.ir.recursion import deep

_KINDS = {
    ty.TUPLE: "tuple",
    ty.LIST: "list",
    ty.DICT: "dict",
    ty.RECORD: "record",
    ty.NONE: "None",
    ty.STRING: "str",
    ty.SLICE: "slice",
    ty.RANGE: "range",
    ty.CODE: "function",
}


def show_type(t: ty.Type) -> str:
    """A short description. A trailing `'` marks a value that has a derivative."""
    parts = [name for kind, name in _KINDS.items() if t.kinds & kind]
    if t.kinds & ty.NUMERIC:
        name = str(t.dtype) if t.dtype is not None else "real" if t.is_real else "number"
        if isinstance(t.shape, tuple) and t.shape:
            name += f"[{', '.join(str(n) if isinstance(n, int) else ':' for n in t.shape)}]"
        parts.insert(0, f"{name}[...]" if t.rank is None else name)
    text = "any" if t.kinds & ty.FOREIGN else "|".join(parts) or "nothing"
    return f"{text}'" if t.varied else text


def _shown(payload: Payload) -> object:
    if isinstance(payload, Function | Link):
        return payload.name
    if isinstance(payload, RuleOf):
        return getattr(payload.function, "__name__", payload.function)
    return payload.value if isinstance(payload, Hint) else payload


class _Printer:
    def __init__(self, types: bool) -> None:
        self.types = types
        self.names: dict[Value, str] = {}
        self.taken: Counter[str] = Counter()
        self.lines: list[str] = []

    def value(self, value: Value) -> str:
        if value is UNBOUND:
            return "unbound"
        if isinstance(value, Const):
            return value.name or getattr(value.value, "__name__", None) or repr(value.value)
        if value not in self.names:
            stem = value.name or "%"
            self.taken[stem] += 1
            count = self.taken[stem]
            suffix = f".{count}" if count > 1 else ""
            self.names[value] = stem + (suffix if value.name else str(count))
        return self.names[value]

    def declare(self, values: list) -> str:
        return ", ".join(
            self.value(v) + (f": {show_type(v.type)}" if self.types else "") for v in values
        )

    def op(self, op: Op, indent: str) -> None:
        head = op.prim.name if op.prim else str(op.code)
        if op.payload is not None and not op.prim:
            head += f" {_shown(op.payload)}"
        args = ", ".join(
            {None: "", "*": "*", "**": "**"}.get(name, f"{name}=") + self.value(arg)
            for name, arg in zip(op.keywords(), op.args)
        )
        results = f"{self.declare(op.results)} = " if op.results else ""
        self.lines.append(f"{indent}{results}{head} {args}".rstrip())
        for k, region in enumerate(op.regions):
            label = {Opcode.IF: ("then", "else"), Opcode.TRY: ("do", "except")}.get(
                op.code, ("do",)
            )[k]
            self.block(region, f"{indent}  {label}", indent + "    ")

    @deep
    def block(self, block: Block, head: str, indent: str, last: str = "yield") -> None:
        self.lines.append(head + (f"({self.declare(block.params)}):" if block.params else ":"))
        for op in block.ops:
            self.op(op, indent)
        if block.yields:
            self.lines.append(f"{indent}{last} {', '.join(map(self.value, block.yields))}")


def show(entry: Function, types: bool = False) -> str:
    """The function and those it calls, one operation to a line."""
    texts = []
    for function in functions(entry):
        printer = _Printer(types)
        printer.block(function.body, f"function {function.name}", "  ", "return")
        texts.append("\n".join(printer.lines))
    return "\n\n".join(texts) + "\n"
