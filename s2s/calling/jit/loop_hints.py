"""Tells LLVM what s2s knows of a kernel's loops."""

from __future__ import annotations

from typing import Any

import numba
from llvmlite import ir as llvm
from numba.core import ir_utils


class _Distinct(llvm.MDValue):
    """Metadata that is equal only to itself."""

    __hash__, __eq__ = object.__hash__, object.__eq__

    def __init__(self, module: Any) -> None:
        super().__init__(module, [], name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


def _is_prange(function: Any, loop: Any) -> bool:
    """Whether the call that comes last ahead of a loop is one of `prange`, and gives its items."""
    entries = [function.blocks[label] for label in loop.entries]
    sources = [start.value for block in entries for start in block.find_exprs("getiter")]
    if len(entries) != 1 or len(sources) != 1:
        return False
    called = function.get_definition(sources[0]).func
    return ir_utils.guard(function.infer_constant, called) is numba.prange


def describe_loops(function: Any, module: Any, blocks: dict[int, Any], elements: set[Any]) -> None:
    """`blocks` gives the LLVM blocks of each of Numba's, and `elements` the addresses in arrays.

    The trips of a `prange` touch different elements, which LLVM would test for at run time, or fail
    to see. No loop is unrolled for an unknown count: that is slow to compile, and gains little.
    """
    graph = function.variable_lifetime.cfg
    for loop in graph.loops().values():
        name = _Distinct(module)
        name.operands = (name, module.add_metadata(["llvm.loop.unroll.runtime.disable"]))
        head = blocks[loop.header][0]
        back = llvm.IRBuilder(head.parent.append_basic_block())  # no other loop shares this jump
        back.branch(head).set_metadata("llvm.loop", name)
        for label, _ in graph.predecessors(loop.header):
            if label in loop.body:
                blocks[label][-1].terminator.replace_usage(head, back.block)
        if _is_prange(function, loop):
            group = _Distinct(module)
            name.operands += (module.add_metadata(["llvm.loop.parallel_accesses", group]),)
            inside = (block for label in loop.body for block in blocks[label])
            for step in (step for block in inside for step in block.instructions):
                if step.opname in ("load", "store") and step.operands[-1] in elements:
                    step.set_metadata("llvm.access.group", group)
