"""The checks that every row of samples goes through."""

import contextlib
import copy
import os
import tempfile
import warnings
from dataclasses import replace
from functools import cache, partial
from unittest import mock

import numpy as np
from emulation import emulated
from sampling import map_constants, tables
from support import assert_close, check, leaves, random_like, tree_map
from writing_models import written

import s2s
from s2s.backends.numba import partition
from s2s.backends.numba.lowering import Lowering, has_lowering
from s2s.environment.describe import describe
from s2s.environment.observe import World
from s2s.frontend.lower import lower
from s2s.helpers.adjoints import as_gradient
from s2s.ir import primitive as kinds
from s2s.ir import types as ty
from s2s.ir.nodes import Block, Op, walk
from s2s.ir.opcodes import Opcode
from s2s.passes import pipeline
from s2s.passes.pipeline import specialise
from s2s.passes.specialise import Parameter
from s2s.rules.registry import lookup


class DoesNotApply(Exception):
    """The check would show nothing, most often since the library rejects this variation."""


def _value(function, arguments):
    try:
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", DeprecationWarning)
            return function(*copy.deepcopy(arguments))
    except Exception as error:
        raise DoesNotApply("the library rejects it") from error


def _every(arguments):
    return tuple(range(len(arguments)))


def _check(row, function, arguments, **options):
    options = {"ahead": False, "wrt": _every(arguments), **options}
    check(function, *arguments, tolerance=row.tolerance, **options)


def _check_variation(row, dtype=float, as_method=False):
    try:
        model = (written(row, as_method) if as_method else written(row)).model
    except Exception as error:
        raise DoesNotApply("the library rejects it") from error
    value = _value(model, row.arguments(dtype))
    if not all(np.isfinite(x).all() for x in leaves(value)):
        raise DoesNotApply("the library's result is not finite")
    _check(row, model, row.arguments(dtype))


def first_order(row):
    """The value against the library, the tangent against finite differences, and the pullback
    against the tangent."""
    _check(row, written(row).model, row.arguments())


def _real_arguments(row):
    """For what the interface offers only on real input. A row may give a complex point."""
    if any(map(np.iscomplexobj, row.arguments())):
        raise DoesNotApply("its point is complex")
    return row.arguments()


def unknown_types(row):
    """The same, compiled with no knowledge of the arguments."""
    _check(row, written(row).model, _real_arguments(row), ahead=True, backends=())


def compiled(row):
    """The same, in machine code. A kernel is made even of a single operation."""
    least = "MIN_ARRAY_OPERATIONS" if any(draw.shape for draw in row.draws) else "MIN_OPERATIONS"
    # A kernel sorts only inside a loop, and a row has none.
    sorts = row.function in (np.sort, np.argsort, np.median, np.quantile, np.percentile)
    looping = mock.patch.object(Lowering, "in_loop", True) if sorts else contextlib.nullcontext()
    with mock.patch.object(partition, least, 1), looping:
        _check(row, written(row).model, row.arguments(), backends=("numba",))


def _is_lowered(function):
    prim = lookup(function)
    return isinstance(prim, kinds.Primitive) and has_lowering(Op(Opcode.APPLY, prim=prim))


@cache
def _first_rows():
    """Each function's first `row`, which is its plainest call."""
    rows = [row for table in tables().values() for row in table if row.kept is None]
    return set({ty.Known(row.function): row for row in reversed(rows)}.values())


def numba(row):
    """The same kernels, run in emulation, which is quick and checks every index.

    A lowering may leave unusual arguments to NumPy, but not those of the function's first row.
    """
    lowered, lower = set(), partition.Partition.lower

    def record(self, ops, *args):
        run = lower(self, ops, *args)
        lowered.update(ty.Known(op.function) for op in walk(Block(ops=ops)) if op.prim)
        return run

    with emulated() as kernels, mock.patch.object(partition.Partition, "lower", record):
        compiled(row)
    has_own = _is_lowered(row.function)
    if not kernels.ran or has_own and ty.Known(row.function) not in lowered:
        reason = "no kernel ran the function"
    elif kernels.fell_back:
        reason = "a kernel gave up"
    else:
        return
    assert not (has_own and row in _first_rows()), f"it is lowered, but {reason}"
    raise DoesNotApply(reason)


def numba_dtypes(row):
    """Kernels on float32 and on complex64 give what the NumPy back end gives, in dtype too."""
    model, ran = written(row).model, False
    least = "MIN_ARRAY_OPERATIONS" if any(draw.shape for draw in row.draws) else "MIN_OPERATIONS"
    for dtype in [np.float32, np.complex64][: 2 - ("complex" in row.skipped)]:
        arguments = row.arguments(dtype)
        with contextlib.suppress(DoesNotApply):
            ones = tree_map(lambda x: np.ones_like(x)[()], _value(model, arguments))
            with emulated() as kernels, mock.patch.object(partition, least, 1):
                both = [
                    s2s.vjp(model, _every(arguments), b)(*arguments) for b in ("numba", "numpy")
                ]
                got, want = ((value, pullback(ones)) for value, pullback in both)
            assert_close(got, want, 1e-4)
            assert [*map(np.result_type, leaves(got))] == [*map(np.result_type, leaves(want))]
            ran |= kernels.did_the_work
    if not ran:
        raise DoesNotApply("no kernel ran")


def second_order(row, dtype=float):
    loss, arguments = written(row).loss, row.arguments(dtype)
    if dtype is complex:
        _value(loss, arguments)
    gradient = s2s.grad(loss, _every(arguments))
    _check(row.within(10 * row.tolerance), gradient, arguments)


def directions(row):
    """Forward mode in all directions at once agrees with one direction."""
    model, arguments = written(row).model, _real_arguments(row)
    tangents = random_like(arguments[0], np.random.default_rng(0))
    jacobian = s2s.jacobian(model, mode="forward")(*arguments)
    product = tree_map(lambda block: np.tensordot(block, tangents, np.ndim(tangents)), jacobian)
    assert_close(product, s2s.jvp(model)(*arguments, tangents=tangents)[1], 1e-10)


def complex_second_order(row):
    if "complex" in row.skipped or "second_order" in row.skipped:
        raise DoesNotApply
    second_order(row, complex)


def real_with_complex(row):
    """A real first argument among complex ones gets a real gradient."""
    if "complex" in row.skipped or len(row.draws) < 2:
        raise DoesNotApply
    model, arguments = written(row).model, row.arguments()[:1] + row.arguments(complex)[1:]
    _value(model, arguments)
    _check(row, model, arguments)


def method(row):
    name = getattr(row.function, "__name__", "")
    if row.caller or not hasattr(np.ndarray, name) or getattr(np, name, None) is not row.function:
        raise DoesNotApply
    _check_variation(row, as_method=True)


def _is_elementwise(row):
    prim = lookup(row.function)
    return isinstance(prim, kinds.Primitive) and prim.derivative == kinds.ELEMENTWISE


def broadcasting(row):
    fixed = any(draw.values is not None or draw.finish for draw in row.draws)
    if len(row.draws) < 2 or fixed or not _is_elementwise(row):
        raise DoesNotApply
    shapes = iter([(3, 1), (2,), (), (1, 2), (2, 1, 1)])
    _check_variation(row.with_draws(lambda draw: replace(draw, shape=next(shapes))))


def _with_shapes(row, change):
    """The row with its random arrays in other shapes. Given values keep theirs."""
    if not any(draw.shape and draw.values is None for draw in row.draws):
        raise DoesNotApply

    def reshaped(draw):
        return (
            replace(draw, shape=change(draw.shape)) if draw.shape and draw.values is None else draw
        )

    return row.with_draws(reshaped)


def python_numbers(row):
    """Numbers in place of arrays."""
    _check_variation(_with_shapes(row, lambda shape: ()))


def stacked(row):
    """One more axis in front. An elementwise function has `broadcasting` for that."""
    if _is_elementwise(row):
        raise DoesNotApply
    _check_variation(_with_shapes(row, lambda shape: (2, *shape)))


def empty(row):
    """No elements along the first axis."""
    if _is_elementwise(row):
        raise DoesNotApply
    _check_variation(_with_shapes(row, lambda shape: (0, *shape[1:])))


def numpy_integers(row):
    """Each count, axis and index as a small NumPy integer, in which arithmetic wraps round."""
    changed = []

    def narrowed(x):
        if type(x) is not int or not -128 <= x < 256:
            return x
        changed.append(x)
        return np.int8(x) if x < 0 else np.uint8(x)

    row = map_constants(narrowed, row)
    if not changed:
        raise DoesNotApply
    _check_variation(row)


def _check_with_constants(row, convert):
    """Hold the first argument constant, and then all but the first."""
    checked = 0
    for first in (True, False) if len(row.draws) > 1 and row.caller is None else ():
        values = iter(enumerate(row.arguments()))

        def held(draw, first=first, values=values):
            k, value = next(values)
            return convert(value) if (k == 0) == first and draw.shape else draw

        varied = row.with_draws(held)
        if len(varied.draws) < len(row.draws):
            with contextlib.suppress(DoesNotApply):
                _check_variation(varied)
                checked += 1
    if not checked:
        raise DoesNotApply


def constant_lists(row):
    """A list of numbers beside an argument that is differentiated."""
    _check_with_constants(row, np.ndarray.tolist)


def constant_integers(row):
    """An unsigned array beside an argument that is differentiated."""
    if any(draw.values is not None for draw in row.draws):
        raise DoesNotApply  # those are chosen to stay clear of kinks
    _check_with_constants(row, lambda x: np.ceil(3 * np.abs(x)).astype(np.uint8))


def lists(row):
    """Lists of numbers in place of arrays."""
    model = written(row).model
    arguments = [np.asarray(x).tolist() for x in row.arguments()]
    if row.caller or not any(isinstance(x, list) for x in arguments):
        raise DoesNotApply
    shapes = partial(tree_map, np.shape)
    if shapes(_value(model, arguments)) != shapes(model(*row.arguments())):
        raise DoesNotApply
    _check(row, model, arguments)


def aliasing(row):
    """A later write to the first argument shows in the result only if that is a view."""
    if not row.draws[0].shape:
        raise DoesNotApply
    _check(row, written(row).overwritten, row.arguments())


def _derivatives(model, arguments):
    wrt = _every(arguments)
    ones = partial(tree_map, lambda x: np.ones_like(x)[()])
    value, tangent = s2s.jvp(model, wrt)(*arguments, tangents=ones(tuple(arguments)))
    return value, tangent, s2s.vjp(model, wrt)(*arguments)[1](ones(value))


def single_precision(row, single=np.float32):
    """Each result has the dtype of what it is the derivative of."""
    model, arguments = written(row).model, row.arguments(single)
    expected = _value(model, arguments)
    value, tangent, gradients = found = _derivatives(model, arguments)
    for got, like in ((value, expected), (tangent, expected), (gradients, arguments)):
        for x, y in zip(leaves(got), leaves(like), strict=True):
            assert np.result_type(x) == np.result_type(y) or np.result_type(y).kind not in "fc"
    widened = [x.astype(np.result_type(x, np.float64)) for x in arguments]
    assert_close(found, _derivatives(model, widened), 2e-3)


# The rules of these work in double precision, or divide by a count, before they round.
ROUNDED_AFTERWARDS = """
    linspace logspace gradient interp polyval roots legvander lagvander hermvander
    hermevander max min amax amin nanmax nanmin ptp reduce norm cond var std nanvar nanstd median
    nanmedian quantile percentile simpson airy fresnel spence sici shichi ellipk ellipkm1 ellipe
    stdtr chdtr chdtrc betainc betaincc betaincinv betainccinv choose unique ldexp
"""


def _is_double_array(value):
    dtypes = ty.numpy_dtypes(value.type) or ()
    return value.type.shape != () and any(dtype.char in "dD" for dtype in dtypes)


def stays_single(row):
    """Where the model has only float32, no rule passes on float64, and few have it at all."""
    model, arguments, stages = written(row).model, row.arguments(np.float32), []
    _value(model, arguments)
    with (
        mock.patch.object(pipeline, "OBSERVERS", [lambda stage, found: stages.append(found)]),
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, S2S_CACHE_DIR=folder),
    ):
        s2s.vjp(model, _every(arguments), "numpy")(*arguments)
    ops = [op for stage in stages[-1:] for op in walk(stage.body) if op.prim]
    promoting = [op for op in ops if any(map(_is_double_array, op.results))]
    if not (ops and all(op.derived for op in promoting)):
        raise DoesNotApply("the model itself has double precision")
    assert not any(_is_double_array(op.args[0]) for op in ops if op.applies(as_gradient))
    if row.name.rpartition(".")[2] not in ROUNDED_AFTERWARDS.split():
        assert not [op.prim.name for op in promoting]


def complex_single_precision(row):
    if "complex" in row.skipped or "single_precision" in row.skipped:
        raise DoesNotApply
    single_precision(row, np.complex64)


def assert_has_type(value, t):
    if isinstance(value, tuple):
        assert t.kinds & ty.TUPLE
        for item, item_type in zip(value, t.items or (), strict=t.items is not None):
            assert_has_type(item, item_type)
    elif isinstance(value, list):
        assert t.kinds & ty.LIST
    else:
        kind = ty.SCALAR if isinstance(value, np.generic) else ty.NUMBER
        assert t.kinds & (ty.ARRAY if isinstance(value, np.ndarray) else kind), (t, type(value))
        dtype = np.result_type(value)
        assert t.numbers & ty.numbers_of(dtype) and (t.dtype is None or t.dtype == dtype), (
            t,
            dtype,
        )
        if isinstance(t.shape, tuple):
            for n, size in zip(t.shape, np.shape(value), strict=True):
                assert n == size if isinstance(n, int) else size != 1 or not ty.is_not_one(n), t


def specialised(model, arguments, active=False):
    """The model's typed IR. With `active`, derivatives pass through its arguments."""
    parameters = [Parameter(describe(x), active) for x in arguments]
    return specialise(lower(model), model, parameters, World())


def result_type(row):
    """What the compiler infers of the result is true, also where no derivative passes."""
    model = written(row).model
    integers = [np.rint(3 * np.real(x)).astype(int)[()] for x in row.arguments()]
    for arguments in [*map(row.arguments, (float, np.float32, complex)), integers]:
        try:
            value = _value(model, arguments)
        except DoesNotApply:
            continue
        assert_has_type(value, specialised(model, arguments).body.yields[0].type)


CHECKS = {
    "complex": partial(_check_variation, dtype=complex),
    **{
        test.__name__: test
        for test in (
            *(first_order, unknown_types, numba, second_order, complex_second_order),
            *(compiled, numba_dtypes, directions, stacked, empty, numpy_integers),
            *(constant_lists, constant_integers),
            *(real_with_complex, method, broadcasting, python_numbers, lists, aliasing),
            *(single_precision, stays_single, complex_single_precision, result_type),
        )
    },
}
