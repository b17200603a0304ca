"""Translates kernels straight from their text to LLVM's language, which shortens a first call.

Most of Numba's time goes into recovering loops and types from bytecode, and into counting
references at every exit. A kernel needs little of that, since each of its variables keeps one type
and no index is negative. So Numba is given only a function that calls the translation. It still
types and implements each operation, passes the arguments, and makes the machine code.

Whatever cannot be translated is left to Numba's usual pipeline, with the same results.
"""

from __future__ import annotations

import ast
import logging
from collections.abc import Mapping
from types import FunctionType
from typing import Any

from llvmlite import binding
from numba.core import cgutils, compiler, config, target_extension, targetconfig, types
from numba.extending import intrinsic

from s2s.calling.cache import files
from s2s.calling.direct.functions import Program, Translated


def _caller(function: FunctionType, translated: Translated) -> FunctionType:
    """A function with the same name and parameters, which only calls the translation."""

    @intrinsic
    def body(typing: Any, *args: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = [builder.extract_value(values[0], k) for k in range(len(args))]
            return translated.call(context, builder, given)

        return translated.result(types.containers.StarArgTuple(args)), generate

    code = function.__code__
    params = ", ".join(code.co_varnames[: code.co_argcount])
    variables: dict[str, Any] = {"__name__": function.__module__, "s2s_body": body}
    exec(f"def {function.__name__}({params}): return s2s_body({params})", variables)
    return variables[function.__name__]


class DirectCompiler(compiler.Compiler):
    """Numba's pipeline, for the kernels of a module whose jitted functions are `definitions`."""

    def __init__(self, definitions: Mapping[str, ast.FunctionDef], *args: Any) -> None:
        super().__init__(*args)  # type: ignore[no-untyped-call]
        self.definitions = definitions

    def compile_extra(self, func: FunctionType) -> Any:
        try:
            func = func if config.BOUNDSCHECK else self.translate(func)
        except Exception as problem:  # if the fault is the kernel's, Numba will report it
            when_not_translated(func.__name__, problem)
        return super().compile_extra(func)  # type: ignore[no-untyped-call]

    def translate(self, function: FunctionType) -> FunctionType:
        state, context = self.state, self.state.targetctx
        library = context.codegen().create_library(function.__name__)
        library.enable_object_caching()
        program = Program(context, library, self.definitions, function.__globals__)
        with (
            targetconfig.ConfigStack().enter(state.flags.copy()),  # type: ignore[no-untyped-call]
            target_extension.target_override("cpu"),
            context.push_code_library(library),
        ):
            symbol = files.digest(f"{function.__module__} {function.__name__} {state.args}")
            translated = program.translate(function.__name__, state.args, f"s2s_{symbol}")
        module = binding.parse_assembly(cgutils.normalize_ir_text(str(program.module)))  # type: ignore[no-untyped-call]
        module.verify()
        library._final_module.link_in(module)  # `add_ir_module` would optimise it an extra time
        caller = _caller(function, translated)
        state.typingctx.refresh()
        state.library = library
        return caller


def when_not_translated(name: str, problem: Exception) -> None:
    logging.getLogger("s2s").debug("Numba reads %s itself: %r", name, problem)
