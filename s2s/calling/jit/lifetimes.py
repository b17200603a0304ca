"""Says where a kernel lets go of its arrays. Numba would say that of each number too."""

from __future__ import annotations

from typing import Any

from numba.core import ir, postproc


def _constant_returned(block: Any) -> str | None:
    """The text of the constant, if all that a block does is to return one."""
    if len(block.body) == 3 and isinstance(block.terminator, ir.Return):
        made = getattr(block.body[0], "value", None)
        if isinstance(made, ir.Const) and block.body[1].value.op == "cast":
            return repr(made.value)
    return None


def share_exits(function: Any) -> None:
    """Give up in one place, so that the code which frees every array is written only once."""
    first: dict[str, int] = {}
    shared = {}
    for label, block in sorted(function.blocks.items()):
        constant = _constant_returned(block)
        if constant and first.setdefault(constant, label) != label:
            shared[label] = first[constant]
            del function.blocks[label]
    for end in (block.terminator for block in function.blocks.values()):
        for field in vars(end).keys() & {"target", "truebr", "falsebr"}:
            setattr(end, field, shared.get(getattr(end, field), getattr(end, field)))


def is_counted(context: Any, kind: Any) -> bool:
    """Whether values of a type hold memory with a reference count."""
    return bool(context.data_model_manager[kind].contains_nrt_meminfo())


def lent_arguments(function: Any) -> set[str]:
    """Those that are never assigned. The caller keeps them alive, so they need no counting."""
    return {name for name in function.arg_names if len(function._definitions[name]) == 1}


def free_after_last_use(state: Any) -> None:
    function, kinds = state.func_ir, set(state.typemap.values())
    counted = {kind for kind in kinds if is_counted(state.targetctx, kind)}
    owners = {name for name, kind in state.typemap.items() if kind in counted}
    owners -= lent_arguments(function)
    lifetimes = postproc.VariableLifetime(function.blocks)
    for by_block in lifetimes.usedefs:
        for names in by_block.values():
            names &= owners
    function.variable_lifetime = lifetimes
    postproc.PostProcessor(function)._insert_var_dels()
