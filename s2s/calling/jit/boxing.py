"""Hands a kernel's arrays to Python."""

from __future__ import annotations

from typing import Any

from llvmlite import ir as llvm
from numba.core import cgutils, pythonapi


class KernelPythonAPI(pythonapi.PythonAPI):
    def unserialize(self, pickled: Any) -> Any:
        """Unpickle a constant once. Numba would unpickle the class `ndarray` for each result."""
        if not isinstance(pickled, llvm.GlobalVariable):
            return super().unserialize(pickled)
        builder, name = self.builder, self.module.get_unique_name("unpickled")
        kept = llvm.GlobalVariable(self.module, self.pyobj, name)
        kept.linkage, kept.initializer = "internal", self.pyobj(None)
        with builder.if_then(cgutils.is_null(builder, builder.load(kept)), likely=False):
            builder.store(super().unserialize(pickled), kept)
        self.incref(found := builder.load(kept))
        return found
