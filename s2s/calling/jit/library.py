"""One unit of LLVM code, for a kernel and all the helpers that it calls."""

from __future__ import annotations

from typing import Any

from numba.core import codegen


class KernelLibrary(codegen.JITCodeLibrary):
    def __init__(self, state: Any) -> None:
        super().__init__(state.targetctx.codegen(), state.func_id.func_qualname)
        self.enable_object_caching()
        self.helpers: dict[Any, Any] = {}  # what has been compiled into it, by function and types

    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole library do this work again, so it is left to them."""
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        for helper in self.helpers.values():  # so that none is kept once it has been inlined
            self._final_module.get_function(helper.fndesc.llvm_func_name).linkage = "internal"
        super()._optimize_final_module()
