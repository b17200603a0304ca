"""Translates a kernel, with its parts and the helpers that it calls, into one LLVM module."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from numba.core import cgutils, types
from numba.core.callconv import excinfo_ptr_t

from s2s.calling.direct.expressions import plain
from s2s.calling.direct.statements import RETURNED, RETURNED_NONE, Body
from s2s.calling.direct.values import NotTranslatable, Value
from s2s.helpers import kernel_threads

_FUSED = ("fadd", "fsub", "fmul")


class Translated(NamedTuple):
    """An LLVM function. It takes places for its result and its exception, and gives a status."""

    function: Any
    result: Any  # Numba's type

    def attempt(self, context: Any, builder: Any, exception: Any, args: Sequence[Any]) -> Any:
        """Call the function. Returns its status and its result."""
        own = self.function
        callee = cgutils.get_or_insert_function(builder.module, own.function_type, own.name)
        kind = self.result.type if isinstance(self.result, types.misc.Optional) else self.result
        place = cgutils.alloca_once(builder, context.get_value_type(kind))
        status = builder.call(callee, [builder.bitcast(place, cgutils.voidptr_t), exception, *args])
        return status, builder.load(place)

    def call(self, context: Any, builder: Any, args: Sequence[Any]) -> Any:
        status, value = self.attempt(context, builder, builder.function.args[1], args)
        returned, none = (builder.icmp_signed("==", status, x) for x in (RETURNED, RETURNED_NONE))
        with builder.if_then(builder.not_(builder.or_(returned, none)), likely=False):
            builder.ret(status)
        if not isinstance(self.result, types.misc.Optional):
            return value
        some = context.make_optional_value(builder, self.result.type, value)
        return builder.select(none, context.make_optional_none(builder, self.result.type), some)


class Program:
    def __init__(
        self,
        context: Any,
        library: Any,
        definitions: Mapping[str, ast.FunctionDef],
        variables: Mapping[str, Any],
    ) -> None:
        self.context, self.definitions, self.variables = context, definitions, variables
        self.module = library.create_ir_module(library.name)
        self.helpers: dict[tuple[str, Any], Translated | None] = {}
        self.resolved: dict[tuple[Any, Any], tuple[Any, Any]] = {}

    def resolve(self, function: Any, args: tuple[Any, ...]) -> tuple[Any, Any]:
        """Numba's signature for a call, and what writes its code."""
        if (function, args) not in self.resolved:
            typing = self.context.typing_context
            is_type = isinstance(function, types.abstract.Type)
            callee = function if is_type else typing.resolve_value_type(function)
            signature = typing.resolve_function_type(callee, args, {})
            self.resolved[function, args] = signature, self.context.get_function(callee, signature)
        return self.resolved[function, args]

    def translate(self, name: str, args: Sequence[Any], symbol: str | None = None) -> Translated:
        """A function of the module, for arguments of these types. A symbol makes it public."""
        node, ir = self.definitions[name], cgutils.ir
        params = [cgutils.voidptr_t, excinfo_ptr_t.as_pointer()]
        declared = ir.FunctionType(
            RETURNED.type, [*params, *map(self.context.get_value_type, args)]
        )
        function = ir.Function(
            self.module, declared, symbol or self.module.get_unique_name(f"{name}.own")
        )
        body = Body(self, function)
        try:
            body.write(node, args)
        except Exception:
            del self.module.globals[function.name]
            raise
        options = ast.unparse(node.decorator_list[-1])
        function.linkage = "external" if symbol else "internal"
        if "njit" in options or "forceinline" in options:
            function.attributes.add("noinline" if "njit" in options else "alwaysinline")
        for block in function.blocks if "contract" in options else ():
            for step in block.instructions:
                step.flags += ["contract"] * (step.opname in _FUSED)
        optional = body.result and body.may_give_none
        result = types.misc.Optional(body.result) if optional else body.result or types.none  # type: ignore[no-untyped-call]
        return Translated(function, result)

    def helper(self, name: str, args: tuple[Any, ...]) -> Translated | None:
        if (name, args) not in self.helpers:
            self.helpers[name, args] = None
            try:
                self.helpers[name, args] = self.translate(name, args)
            except NotTranslatable:
                return None
        return self.helpers[name, args]

    def call(self, builder: Any, function: Any, args: Sequence[Value]) -> Value | None:
        """Call a function of the module, unless that is for Numba to do."""
        name = getattr(function, "__name__", "")
        if name not in self.definitions or self.variables[name] is not function:
            return None
        if name.rstrip("_") == kernel_threads.in_parallel.__name__:
            return self.in_parallel(builder, *args)
        if "intrinsic" in ast.unparse(self.definitions[name].decorator_list[-1]):
            return None
        found = self.helper(name, tuple(plain(arg.type) for arg in args))
        if found is None:
            return None
        return Value(found.result, found.call(self.context, builder, [arg.code for arg in args]))

    def in_parallel(self, builder: Any, *args: Value) -> Value | None:
        """The part goes into this module, where Numba's own way would optimise it twice."""
        part, pieces, threads, given = args
        found = self.helper(part.known.__name__, (types.intp, *given.type))
        if found is None:
            return None

        def run(inner: Any, args: Sequence[Any]) -> Any:
            exception = cgutils.alloca_once(inner, excinfo_ptr_t)
            status, finished = found.attempt(self.context, inner, exception, args)
            return inner.select(
                inner.icmp_signed("==", status, RETURNED), finished, cgutils.false_bit
            )

        done = kernel_threads.launch(
            self.context, builder, run, pieces.code, threads.code, given.code
        )
        return Value(types.boolean, done)
