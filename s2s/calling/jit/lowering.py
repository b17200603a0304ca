"""Writes the commonest statements of a kernel in a few LLVM instructions each.

Numba copies a whole array descriptor to reach one element, and LLVM then spends most of its time
in taking those copies apart.
"""

from __future__ import annotations

import operator
from functools import partial
from typing import Any

from numba.core import cgutils, ir, lowering, typed_passes, types
from numba.core.dispatcher import Dispatcher

from s2s.calling.jit.boxing import KernelPythonAPI
from s2s.calling.jit.lifetimes import is_counted, lent_arguments
from s2s.calling.jit.loop_hints import describe_loops
from s2s.calling.jit.signatures import HelperSignature

_NO_OVERFLOW = ("nsw",)
_RANGE, _ITERATOR = types.range_state64_type, types.range_iter64_type


class _Lower(lowering.Lower):
    def init(self) -> None:
        super().init()
        function = self.func_ir.func_id.func
        self.is_kernel = isinstance(function.__globals__.get(function.__name__), Dispatcher)
        self.lent = lent_arguments(self.func_ir)
        self.counted: dict[Any, bool] = {}
        self.operators: dict[Any, Any] = {}
        self.elements: set[Any] = set()  # the addresses of all that are read or written
        self.written: dict[Any, list[Any]] = {}  # the LLVM blocks for each of Numba's

    def lower_block(self, block: Any) -> None:
        first, count = self.builder.block, len(self.function.blocks)
        super().lower_block(block)
        last = self.builder.block
        self.written[block] = [first, *self.function.blocks[count:], last]

    def post_lower(self) -> None:
        super().post_lower()
        if self.is_kernel:
            blocks = {label: self.written[block] for label, block in self.blocks.items()}
            describe_loops(self.func_ir, self.module, blocks, self.elements)

    def create_cpython_wrapper(self, release_gil: bool = False) -> None:
        # The context is this function's own copy.
        self.context.get_python_api = partial(KernelPythonAPI, self.context)
        super().create_cpython_wrapper(release_gil)

    # Variables

    def is_counted(self, kind: Any) -> bool:
        if kind not in self.counted:
            self.counted[kind] = is_counted(self.context, kind)
        return self.counted[kind]

    def incref(self, kind: Any, value: Any) -> None:
        if self.is_counted(kind):
            super().incref(kind, value)

    def alloca_lltype(self, name: str, lltype: Any, datamodel: Any = None) -> Any:
        return cgutils.alloca_once(self.builder, lltype)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self.lent or name in self._singly_assigned_vars:
            self._blk_local_varmap[name] = value
            return
        if self.is_counted(self.typeof(name)):
            self.delvar(name)
        self.builder.store(value, self.getvar(name))

    def delvar(self, name: str) -> None:
        kind, builder = self.typeof(name), self.builder
        if type(kind) is not types.Array or name in self._singly_assigned_vars:
            return super().delvar(name)
        if not self.context.enable_nrt:
            return
        position = self.context.data_model_manager[kind].get_field_position("meminfo")
        slot = cgutils.gep_inbounds(builder, self.getvar(name), 0, position)
        owner = builder.load(slot)
        declared = cgutils.ir.FunctionType(cgutils.ir.VoidType(), [owner.type])
        release = cgutils.get_or_insert_function(self.module, declared, "NRT_decref")
        builder.call(release, [owner])
        builder.store(owner.type(None), slot)

    def lower_assign(self, kind: Any, inst: Any) -> Any:
        if isinstance(inst.value, ir.Arg) and inst.target.name in self.lent:
            given = self.typeof(f"arg.{inst.value.name}")
            return self.context.cast(self.builder, self.fnargs[inst.value.index], given, kind)
        return super().lower_assign(kind, inst)

    def field(self, var: Any, name: str, *path: int) -> Any:
        """One part of a variable that holds a structure."""
        position = self.context.data_model_manager[self.typeof(var.name)].get_field_position(name)
        if var.name in self._blk_local_varmap:
            return self.builder.extract_value(self.loadvar(var.name), [position, *path])
        slot = self.getvar(var.name)
        return self.builder.load(cgutils.gep_inbounds(self.builder, slot, 0, position, *path))

    # Elements

    def address(self, array: Any, index: Any) -> Any:
        """That of an element of a contiguous array, or None if the index selects something else."""
        kind, builder = self.typeof(array.name), self.builder
        if type(kind) is not types.Array or kind.layout != "C" or self.context.enable_boundscheck:
            return None
        given = self.typeof(index.name)
        kinds = list(given) if isinstance(given, types.containers.BaseTuple) else [given]
        if not kinds or [isinstance(k, types.Integer) for k in kinds] != [True] * kind.ndim:
            return None
        value, address, offset = self.loadvar(index.name), self.field(array, "data"), None
        positions = [value] if given in kinds else cgutils.unpack_tuple(builder, value)
        for axis, (position, each) in enumerate(zip(positions, kinds)):
            position = self.context.cast(builder, position, each, types.intp)
            if each.signed and not self.is_kernel:  # a kernel never counts from the end
                from_end = builder.add(position, self.field(array, "shape", axis))
                position = builder.select(cgutils.is_neg_int(builder, position), from_end, position)
            if offset is not None:
                rows = builder.mul(offset, self.field(array, "shape", axis), flags=_NO_OVERFLOW)
                if axis < kind.ndim - 1:
                    position = builder.add(rows, position, flags=_NO_OVERFLOW)
                else:  # LLVM would split this step off itself, and forget that both are in bounds
                    address = builder.gep(address, [rows], inbounds=True)
            offset = position
        self.elements.add(address := builder.gep(address, [offset], inbounds=True))
        return address

    def alignment(self, array: Any) -> int | None:
        return None if self.typeof(array.name).aligned else 1

    def lower_getitem(self, kind: Any, expr: Any, array: Any, index: Any, signature: Any) -> Any:
        if (address := self.address(array, index)) is None:
            return super().lower_getitem(kind, expr, array, index, signature)
        dtype = self.typeof(array.name).dtype
        value = self.context.unpack_value(self.builder, dtype, address, self.alignment(array))
        return self.context.cast(self.builder, value, dtype, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> None:
        given = self.typeof(value.name)
        is_number = isinstance(given, types.Number | types.Boolean)
        if not is_number or (address := self.address(array, index)) is None:
            return super().lower_setitem(array, index, value, signature)
        dtype = self.typeof(array.name).dtype
        stored = self.context.cast(self.builder, self.loadvar(value.name), given, dtype)
        self.context.pack_value(self.builder, dtype, stored, address, self.alignment(array))

    # Loops. The iterator of a range holds its next value in `iter`, and keeps no count.

    def structure(self, kind: Any, **fields: Any) -> Any:
        model = self.context.data_model_manager[kind]
        made = model.get_value_type()(None)
        for name, value in fields.items():
            made = self.builder.insert_value(made, value, model.get_field_position(name))
        return made

    def start_range(self, trips: Any) -> Any:
        start, stop, step = (self.field(trips, name) for name in ("start", "stop", "step"))
        counter = cgutils.alloca_once_value(self.builder, start)
        return self.structure(_ITERATOR, iter=counter, stop=stop, step=step)

    def next_in_range(self, kind: Any, iterator: Any) -> Any:
        builder = self.builder
        counter, stop, step = (self.field(iterator, name) for name in ("iter", "stop", "step"))
        now = builder.load(counter)
        # Numba takes this step ahead of the test. LLVM then often fails to see that the counter
        # rises evenly, and does not vectorise the loop.
        with builder.goto_block(self.blkmap[self._cur_ir_block.terminator.truebr]):
            builder.store(builder.add(now, step, flags=_NO_OVERFLOW), counter)
        above, below = (builder.icmp_signed(sign, now, stop) for sign in "><")
        goes_on = builder.select(cgutils.is_neg_int(builder, step), above, below)
        return self.structure(kind, first=now, second=goes_on)

    def lower_expr(self, kind: Any, expr: Any) -> Any:
        if self.is_kernel and expr.op in ("getiter", "iternext"):
            if self.typeof(expr.value.name) == _RANGE:
                return self.start_range(expr.value)
            if self.typeof(expr.value.name) == _ITERATOR:
                return self.next_in_range(kind, expr.value)
        if expr.op in ("pair_first", "pair_second") and not self.is_counted(kind):
            return self.field(expr.value, expr.op.removeprefix("pair_"))
        return super().lower_expr(kind, expr)

    # Calls

    def operands(self, given: Any, signature: Any) -> list[Any]:
        return [self._cast_var(var, kind) for var, kind in zip(given, signature.args)]

    def lower_binop(self, kind: Any, expr: Any, op: Any) -> Any:
        if op in (operator.pow, operator.ipow):  # a constant exponent is compiled in
            return super().lower_binop(kind, expr, op)
        signature, typing = self.fndesc.calltypes[expr], self.context.typing_context
        if (key := (op, signature.args)) not in self.operators:
            function = typing.resolve_value_type(op)
            exact = function.get_call_type(typing, signature.args, {})
            self.operators[key] = self.context.get_function(function, exact)
        value = self.operators[key](self.builder, self.operands((expr.lhs, expr.rhs), signature))
        return self.context.cast(self.builder, value, signature.return_type, kind)

    def lower_call(self, kind: Any, expr: Any) -> Any:
        signature = self.fndesc.calltypes[expr]
        if not isinstance(signature, HelperSignature):
            return super().lower_call(kind, expr)
        args = self.operands(expr.args, signature)
        value = self.context.call_internal(self.builder, signature.fndesc, signature, args)
        return self.context.cast(self.builder, value, signature.return_type, kind)


class KernelLowering(typed_passes.NativeLowering):
    lowering_class = _Lower
