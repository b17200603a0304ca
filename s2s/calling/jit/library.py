"""One unit of LLVM code, for a kernel and all the helpers that it calls."""

from __future__ import annotations

from typing import Any

from llvmlite import binding
from numba.core import codegen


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
        # Joining like statements into vectors pays for small matrices, but slows scalar code.
        # Numba leaves it off, since older versions of LLVM could get it wrong.
        if self.is_unrolled and binding.llvm_version_info >= (20,):
            passes, builder = self.codegen._module_pass_manager(slp_vectorize=True)
            passes.run(self._final_module, builder)
        else:
            super()._optimize_final_module()
