"""One unit of LLVM code, for a kernel and all the helpers that it calls."""

from __future__ import annotations

from typing import Any

from llvmlite import binding
from numba.core import codegen, config

LEVEL = 2  # of optimisation; the next takes longer to compile, and makes kernels no quicker


class KernelLibrary(codegen.JITCodeLibrary):
    def __init__(self, state: Any) -> None:
        super().__init__(state.targetctx.codegen(), state.func_id.func_qualname)
        self.enable_object_caching()
        self.helpers: dict[Any, Any] = {}  # what has been compiled into it, by function and types
        sizes = dict(zip(state.func_id.arg_names, state.args)).get("fixed", ())
        self.is_unrolled = any(map(len, sizes))  # it is compiled for some short axes

    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole library do this work again, so it is left to them."""
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        for helper in self.helpers.values():  # so that none is kept once it has been inlined
            self._final_module.get_function(helper.fndesc.llvm_func_name).linkage = "internal"
        if binding.llvm_version_info < (20,):  # its SLP vectoriser has been known to miscompile
            return super()._optimize_final_module()
        # Joining like statements into vectors (SLP) pays for small matrices, but slows scalar code.
        passes, builder = self.codegen._module_pass_manager(
            opt=min(LEVEL, config.OPT), slp_vectorize=self.is_unrolled
        )
        passes.run(self._final_module, builder)
