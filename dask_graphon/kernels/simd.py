"""A 16-lane vector type for kernels, which LLVM lowers to whatever registers the CPU has.

Offsets count elements from the start of a C-contiguous array and are not bounds-checked.

Each operation is a Numba intrinsic. Its definition takes a typing context, which callers omit, and
the arguments' types. It returns a signature and a function that generates LLVM instructions.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16  # the number of float32 values in one cache line

_INT32 = ir.IntType(32)
_BFLOAT16_BITS = 16
_BFLOAT16_MASK = 0xFFFF0000
_BFLOAT16_HALF_ULP = 0x8000

_define_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class Vector(types.Type):
    """The Numba type of LANES values of `dtype`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element_type = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element_type, LANES))  # type: ignore[no-untyped-call]


def _emit_address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """Return a pointer to `pointee`, for a call whose first arguments are an array and offset."""
    array, offset = args[:2]
    data = context.make_array(signature.args[0])(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def _emit_broadcast(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    """Return `value` as a `vector`, repeating it in every lane if it is a scalar."""
    if value_type == vector:
        return value
    undefined = ir.Constant(context.get_value_type(vector), ir.Undefined)
    scalar = context.cast(builder, value, value_type, vector.dtype)
    first_lane = builder.insert_element(undefined, scalar, _INT32(0))
    zero_indices = ir.Constant(ir.VectorType(_INT32, LANES), None)
    return builder.shuffle_vector(first_lane, undefined, zero_indices)


def _make_int_vector(values: list[int]) -> Any:
    return ir.Constant(ir.VectorType(_INT32, len(values)), values)


@_define_intrinsic
def load(typing_context: Any, array: Any, offset: Any) -> Any:
    """Return the LANES elements of `array` that start at `offset`."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector_type = context.get_value_type(signature.return_type)
        return builder.load(_emit_address(context, builder, signature, args, vector_type), align=4)

    return Vector(array.dtype)(array, types.int64), generate_code


@_define_intrinsic
def store(typing_context: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write `vector` to the LANES elements of `array` that start at `offset`."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _, _, value = args
        builder.store(value, _emit_address(context, builder, signature, args, value.type), align=4)

    return types.void(array, types.int64, Vector(array.dtype)), generate_code


@_define_intrinsic
def prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    """Start to load the cache line that holds the element of `array` at `offset`."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _emit_address(context, builder, signature, args, ir.IntType(8))
        function_type = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")  # type: ignore[no-untyped-call]
        read_access = _INT32(0)
        all_cache_levels = _INT32(3)
        data_cache = _INT32(1)
        builder.call(function, [address, read_access, all_cache_levels, data_cache])

    return types.void(array, types.int64), generate_code


@_define_intrinsic
def make_zeros(typing_context: Any) -> Any:
    """Return a float32 vector of zeros."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Vector(types.float32)(), generate_code


@_define_intrinsic
def widen_lanes(typing_context: Any, vector: Any) -> Any:
    """Convert a float32 vector to float64."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fpext(args[0], context.get_value_type(signature.return_type))

    return Vector(types.float64)(vector), generate_code


@_define_intrinsic
def pack_bfloat16(typing_context: Any, first: Any, second: Any) -> Any:
    """Round two float32 vectors to bfloat16, and return them in the bits of one vector."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rounding = _make_int_vector([_BFLOAT16_HALF_ULP] * LANES)
        first_bits = builder.add(builder.bitcast(args[0], rounding.type), rounding)
        second_bits = builder.add(builder.bitcast(args[1], rounding.type), rounding)
        upper = builder.and_(first_bits, _make_int_vector([_BFLOAT16_MASK] * LANES))
        lower = builder.lshr(second_bits, _make_int_vector([_BFLOAT16_BITS] * LANES))
        return builder.bitcast(builder.or_(upper, lower), args[0].type)

    return first(first, second), generate_code


@_define_intrinsic
def unpack_bfloat16(typing_context: Any, packed: Any) -> Any:
    """Return the two float32 vectors that `pack_bfloat16` combined."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.VectorType(_INT32, LANES))
        first = builder.and_(bits, _make_int_vector([_BFLOAT16_MASK] * LANES))
        second = builder.shl(bits, _make_int_vector([_BFLOAT16_BITS] * LANES))
        vectors = [builder.bitcast(half, args[0].type) for half in (first, second)]
        return context.make_tuple(builder, signature.return_type, vectors)

    return types.UniTuple(packed, 2)(packed), generate_code  # type: ignore[no-untyped-call]


@_define_intrinsic
def sum_lanes(typing_context: Any, vector: Any) -> Any:
    """Return the sum of the lanes. Adding halves makes the order the same on every CPU."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        while value.type.count > 1:
            lanes = list(range(value.type.count))
            middle = len(lanes) // 2
            lower = builder.shuffle_vector(value, value, _make_int_vector(lanes[:middle]))
            upper = builder.shuffle_vector(value, value, _make_int_vector(lanes[middle:]))
            value = builder.fadd(lower, upper)
        return builder.extract_element(value, _INT32(0))

    return vector.dtype(vector), generate_code


@_define_intrinsic
def is_any_above(typing_context: Any, vector: Any, threshold: Any) -> Any:
    """Return whether any lane of `vector` exceeds `threshold`."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        thresholds = _emit_broadcast(context, builder, args[1], threshold, vector)
        is_above = builder.fcmp_ordered(">", args[0], thresholds)
        mask_type = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(is_above, mask_type), mask_type(0))

    return types.boolean(vector, threshold), generate_code


def _overload_operators(operators: list[Callable[..., Any]], instruction: str) -> None:
    """Make `operators` apply `instruction` lane by lane to a vector and a vector or scalar."""

    @_define_intrinsic
    def apply_instruction(typing_context: Any, vector: Any, other: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operand = _emit_broadcast(context, builder, args[1], other, vector)
            return getattr(builder, instruction)(args[0], operand, flags=["contract"])

        return vector(vector, other), generate_code

    # Numba requires the same signature as the lambda's, so there can be no annotations.
    def select_implementation(vector, other):  # type: ignore[no-untyped-def]
        if isinstance(vector, Vector):
            return lambda vector, other: apply_instruction(vector, other)
        return None

    for operator_function in operators:
        overload(operator_function)(select_implementation)


_overload_operators([operator.add, operator.iadd], "fadd")
_overload_operators([operator.sub, operator.isub], "fsub")
_overload_operators([operator.mul], "fmul")
