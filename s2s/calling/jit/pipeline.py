"""Runs those of Numba's passes that a kernel needs."""

from __future__ import annotations

from typing import Any

from numba.core import analysis, compiler, typed_passes, untyped_passes
from numba.core.rewrites import static_binop, static_getitem, static_raise
from numba.core.targetconfig import ConfigStack

from s2s.calling.jit.library import KernelLibrary
from s2s.calling.jit.lifetimes import free_after_last_use, share_exits
from s2s.calling.jit.lowering import KernelLowering
from s2s.calling.jit.signatures import Signatures

_REWRITES = (
    static_getitem.RewriteConstGetitems,
    static_raise.RewriteConstRaises,
    static_binop.DetectStaticBinops,
)


def _mark_constants(state: Any) -> None:
    """Note the constant indices and exponents, which Numba compiles in their own ways."""
    blocks = state.func_ir.blocks
    for kind in _REWRITES:
        rewrite = kind(state)
        for label, block in blocks.items():
            if rewrite.match(state.func_ir, block, None, None):
                blocks[label] = rewrite.apply()


def _infer_types(state: Any) -> None:
    signatures = Signatures(state, KernelCompiler)
    state.typemap, state.return_type, state.calltypes, _ = typed_passes.type_inference_stage(
        signatures, state.targetctx, state.func_ir, state.args, state.return_type
    )


class KernelCompiler(compiler.CompilerBase):
    """The passes are called directly, so none has to be registered with Numba."""

    def _compile_core(self) -> Any:
        state = self.state
        state.library = state.library or KernelLibrary(state)
        with ConfigStack().enter(state.flags.copy()):
            untyped_passes.TranslateByteCode().run_pass(state)
            untyped_passes.FixupArgs().run_pass(state)
            analysis.rewrite_semantic_constants(state.func_ir, state.args)
            analysis.dead_branch_prune(state.func_ir, state.args)
            _mark_constants(state)
            share_exits(state.func_ir)
            _infer_types(state)
            free_after_last_use(state)
            KernelLowering().run_pass(state)
            typed_passes.NoPythonBackend().run_pass(state)
        state.pipeline = None
        return state.cr
