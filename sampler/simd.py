"""Eight float32 values as one Numba value, on LLVM's portable vectors.

No instruction set is named: LLVM makes one AVX register of them, or two of SSE or NEON. Arrays are
C-contiguous float32, addressed by flat index, without bounds checks.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

LANES = 8
RandomState = NDArray[np.uint32]
to_int64 = cast(Callable[[Any], int], np.int64)
"""Avoids one specialization of a function for each literal and each integer width."""

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


register_model(_LanesType)(
    lambda manager, value_type: models.PrimitiveModel(manager, value_type, _FLOATS)
)
_LANES = _LanesType()


def create_rng_state(seed: int) -> RandomState:
    """The state of `draw_uniform`: one xoshiro128+ generator for each lane."""
    return np.random.SeedSequence(seed).generate_state(4 * LANES).astype(np.uint32)


def _define_instruction(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(builder, *operands)` callable from kernels. An array arrives as its pointer."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[0])
            operands = [
                context.make_array(value_type)(context, builder, value).data
                if isinstance(value_type, types.Array)
                else value
                for value_type, value in zip(signature.args[0], values, strict=True)
            ]
            return emit(builder, *operands) or context.get_dummy_value()

        def typed(_context: Any, *operands: Any) -> Any:
            return result(types.StarArgTuple.from_types(operands)), generate

        return cast(Callable[..., Any], intrinsic(typed))

    return define


def _get_address(builder: Any, array: Any, position: Any, vector: Any = _FLOATS) -> Any:
    return builder.bitcast(builder.gep(array, [position]), vector.as_pointer())


def _shuffle_lanes(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(_INTS, order))


@_define_instruction(_LANES)
def load_vector(builder: Any, array: Any, position: Any) -> Any:
    return builder.load(_get_address(builder, array, position), align=4)


@_define_instruction(_LANES)
def load_doubles(builder: Any, array: Any, position: Any) -> Any:
    """Eight elements of a float64 array, rounded."""
    address = _get_address(builder, array, position, ir.VectorType(ir.DoubleType(), LANES))
    return builder.fptrunc(builder.load(address, align=8), _FLOATS)


@_define_instruction(types.void)
def store_vector(builder: Any, array: Any, position: Any, lanes: Any) -> None:
    builder.store(lanes, _get_address(builder, array, position), align=4)


@_define_instruction(types.void)
def add_at(builder: Any, array: Any, position: Any, amount: Any) -> None:
    """Add to one element. Tables that share a flat position need no register for their strides."""
    address = builder.gep(array, [position])
    builder.store(builder.fadd(builder.load(address), amount), address)


@_define_instruction(_LANES)
def splat_vector(builder: Any, number: Any) -> Any:
    """A float32 in every lane."""
    first = builder.insert_element(ir.Constant(_FLOATS, None), number, _INT(0))
    return _shuffle_lanes(builder, first, first, [0] * LANES)


@_define_instruction(_LANES)
def gather_lanes(builder: Any, array: Any, positions: Any) -> Any:
    """The elements at the whole-numbered positions that the lanes hold."""
    indices, lanes = builder.fptosi(positions, _INTS), ir.Constant(_FLOATS, None)
    for lane in map(_INT, range(LANES)):
        index = builder.zext(builder.extract_element(indices, lane), ir.IntType(64))
        lanes = builder.insert_element(lanes, builder.load(builder.gep(array, [index])), lane)
    return lanes


@_define_instruction(_LANES)
def select_le(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `left <= right`, and `otherwise` in the rest."""
    return builder.select(builder.fcmp_ordered("<=", left, right), then, otherwise)


@_define_instruction(_LANES)
def lane_maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@_define_instruction(_LANES)
def reinterpret_bits(builder: Any, lanes: Any) -> Any:
    """The value of each float's bits, read as an integer."""
    return builder.sitofp(builder.bitcast(lanes, _INTS), _FLOATS)


@_define_instruction(types.float32)
def sum_lanes(builder: Any, lanes: Any) -> Any:
    value_type = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
    add = cgutils.get_or_insert_function(
        builder.module, value_type, "llvm.vector.reduce.fadd.v8f32"
    )
    return builder.call(add, [ir.FloatType()(-0.0), lanes], fastmath=("reassoc",))


@_define_instruction(types.void)
def transpose_lanes(builder: Any, array: Any, position: Any) -> None:
    """Transpose, in place, the square of eight vectors that starts at `position`."""
    starts = [builder.add(position, position.type(row * LANES)) for row in range(LANES)]
    addresses = [_get_address(builder, array, start) for start in starts]
    rows = [builder.load(address, align=4) for address in addresses]
    for bit in (1, 2, 4):
        low = [lane - bit + LANES if lane & bit else lane for lane in range(LANES)]
        high = [lane + LANES if lane & bit else lane + bit for lane in range(LANES)]
        rows = [
            _shuffle_lanes(builder, rows[row & ~bit], rows[row | bit], high if row & bit else low)
            for row in range(LANES)
        ]
    for row, address in zip(rows, addresses, strict=True):
        builder.store(row, address, align=4)


@_define_instruction(types.void)
def prefetch_element(builder: Any, array: Any, position: Any) -> None:
    """Prefetch the cache line of the element at `position`."""
    address = builder.bitcast(builder.gep(array, [position]), cgutils.voidptr_t)
    value_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(builder.module, value_type, "llvm.prefetch.p0")
    builder.call(function, [address, _INT(0), _INT(3), _INT(1)])


@_define_instruction(_LANES)
def draw_uniform(builder: Any, state: Any) -> Any:
    """Eight draws from [0, 1), which advance a `create_rng_state` state."""

    def splat_int(count: int) -> Any:
        return ir.Constant(_INTS, [count] * LANES)

    addresses = [_get_address(builder, state, _INT(word * LANES), _INTS) for word in range(4)]
    a, b, c, d = (builder.load(address, align=4) for address in addresses)
    ac, bd = builder.xor(a, c), builder.xor(b, d)
    advanced = (
        builder.xor(a, bd),
        builder.xor(b, ac),
        builder.xor(ac, builder.shl(b, splat_int(9))),
        builder.or_(builder.shl(bd, splat_int(11)), builder.lshr(bd, splat_int(21))),
    )
    for word, address in zip(advanced, addresses, strict=True):
        builder.store(word, address, align=4)
    top = builder.sitofp(builder.lshr(builder.add(a, d), splat_int(8)), _FLOATS)
    return builder.fmul(top, ir.Constant(_FLOATS, [2.0**-24] * LANES))


def _define_arithmetic(name: str, *operators: Callable[..., Any]) -> None:
    @_define_instruction(_LANES)
    def apply(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, name)(left, right, flags=["contract"])

    def resolve(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if left == right == _LANES else None

    for operation in operators:
        overload(operation, strict=False)(resolve)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub)
_define_arithmetic("fmul", operator.mul)
_define_arithmetic("fdiv", operator.truediv)
