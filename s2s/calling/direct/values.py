"""A translated expression, and the operations on arrays that need none of Numba's care."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from numba.core import cgutils, types

from s2s.helpers.kernel_workspace import array_at

VARIES: Any = object()
EXACT = ("nsw",)  # the flag of integer arithmetic that does not overflow


class NotTranslatable(Exception):
    """Numba has to read this function itself."""


@dataclass(frozen=True)
class Value:
    type: Any  # Numba's
    code: Any  # LLVM's
    known: Any = VARIES  # the Python object, if it is a constant or a global
    items: tuple[Value, ...] | None = None  # of a tuple that was built here
    fields: tuple[Any, ...] | None = None  # of an array: its data, sizes and strides


def with_fields(context: Any, builder: Any, value: Value) -> Value:
    """Take an array's structure apart once, for all the elements that will be read."""
    if not isinstance(value.type, types.npytypes.Array) or value.fields:
        return value
    model = context.data_model_manager[value.type]

    def field(name: str) -> Any:
        return builder.extract_value(value.code, model.get_field_position(name))

    strides = cgutils.unpack_tuple(builder, field("strides")) if value.type.layout == "A" else ()
    sizes = cgutils.unpack_tuple(builder, field("shape"))
    return replace(value, fields=(field("data"), sizes, strides))


def address(builder: Any, array: Value, index: Sequence[Any]) -> Any:
    """Where an element lies. The kernel has checked that the index is in range."""
    assert array.fields
    data, sizes, strides = array.fields
    if array.type.layout == "A":
        for position, stride in zip(index, strides):
            data = cgutils.pointer_add(builder, data, builder.mul(position, stride, flags=EXACT))
        return data
    axes = list(zip(index, sizes))[:: 1 if array.type.layout == "C" else -1]
    offset = axes[0][0] if axes else cgutils.intp_t(0)
    for position, size in axes[1:]:
        offset = builder.add(builder.mul(offset, size, flags=EXACT), position, flags=EXACT)
    return builder.gep(data, [offset], inbounds=True)


def empty(context: Any, builder: Any, sizes: Sequence[Any], dtype: Any) -> Value:
    """`np.empty`. A negative size asks for more memory than there is."""

    def allocate(size: Any) -> tuple[Any, Any]:
        owner = context.nrt.meminfo_alloc_aligned(builder, size, 64)
        return context.nrt.meminfo_data(builder, owner), owner

    made = types.npytypes.Array(dtype, len(sizes), "C")  # type: ignore[no-untyped-call]
    return Value(made, array_at(context, builder, made, sizes, allocate))


def whole_power(builder: Any, base: Value, exponent: int) -> Any:
    """By repeated squaring, in the order that Numba uses."""
    multiply = builder.fmul if isinstance(base.type, types.scalars.Float) else builder.mul
    result, square = base.code.type(1), base.code
    while exponent:
        result = multiply(result, square) if exponent & 1 else result
        exponent >>= 1
        square = multiply(square, square) if exponent else square
    return result
