"""Answers type inference, which asks about each call in each of its rounds."""

from __future__ import annotations

from dataclasses import dataclass
from types import FunctionType
from typing import Any

from numba.core import compiler, registry, types
from numba.core.typing import Signature


class HelperSignature(Signature):
    """That of a helper which lies in the library of its caller."""

    fndesc: Any


@dataclass
class Signatures:
    """Stands for Numba's typing context, for one function."""

    state: Any
    pipeline: type

    def __post_init__(self) -> None:
        self.known: dict[Any, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self.state.typingctx, name)

    def resolve_function_type(self, function: Any, args: Any, keywords: Any) -> Any:
        resolve = self.state.typingctx.resolve_function_type
        if keywords:
            return resolve(function, args, keywords)
        if (key := (function, *args)) not in self.known:
            self.known[key] = self.helper(function, args) or resolve(function, args, keywords)
        return self.known[key]

    def resolve_setitem(self, *kinds: Any) -> Any:
        if kinds not in self.known:
            self.known[kinds] = self.state.typingctx.resolve_setitem(*kinds)
        return self.known[kinds]

    def helper(self, callee: Any, args: Any) -> HelperSignature | None:
        """Compile a `register_jitable` function of the same module into the caller's library.

        Numba would make machine code of it alone, and then again wherever it is inlined.
        """
        state, function = self.state, getattr(callee, "typing_key", None)
        own = state.func_id.func.__globals__
        if not isinstance(function, FunctionType) or function.__globals__ is not own:
            return None
        options = callee.templates[0]._jit_options | {"nopython": True}
        flags = registry.cpu_target.options.parse_as_flags(compiler.Flags(), options)
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        args, library = tuple(map(types.misc.unliteral, args)), state.library
        if (key := (function, args, flags.get_mangle_string())) not in library.helpers:
            contexts = state.typingctx, registry.cpu_target.target_context
            library.helpers[key] = compiler.compile_extra(
                *contexts, function, args, None, flags, {}, library, self.pipeline
            )
        compiled = library.helpers[key]
        signature = HelperSignature(compiled.signature.return_type, args, None)
        signature.fndesc = compiled.fndesc
        return signature
