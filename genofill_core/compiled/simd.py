"""64-byte vectors for Numba kernels, because its auto-vectoriser can't turn packed bits into lane masks.

LLVM lowers them to whatever the processor has. A mask is a plain integer with one bit per lane. Arithmetic,
bitwise and `<` operators work lane by lane, and a scalar on the right is spread over the lanes.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16  # of 32 bits
SHORT_LANES = 32  # of 16 bits
BYTE_LANES = 64

_MASK = ir.IntType(64)
_Typed = tuple[Any, Callable[..., Any]]  # a signature and its code generator


def intrinsic(definition: Callable[..., _Typed]) -> Callable[..., Any]:
    """Kernels call the result with the definition's arguments, less the first."""
    return cast(Callable[..., Any], extending.intrinsic(definition))


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes, self.is_float = dtype, 512 // dtype.bitwidth, isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _indices(lanes: list[int]) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    one = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(one, empty, _indices([0] * vector.lanes))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, index_type = signature.args[:2]
    parts = zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    array = context.make_array(array_type)(context, builder, args[0])
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, context.get_value_type(Vector(array_type.dtype)).as_pointer())


def _call(builder: Any, name: str, result: Any, args: list[Any], fastmath: tuple[str, ...] = ()) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [a.type for a in args]), name)
    return builder.call(function, args, fastmath=fastmath)


def _suffix(vector: Vector) -> str:
    return f"v{vector.lanes}{'f' if vector.is_float else 'i'}{vector.dtype.bitwidth}"


def _less(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
    return (builder.fcmp_ordered if vector.is_float else builder.icmp_unsigned)("<", left, right)


def _to_mask(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), _MASK)


def _lanewise(emit: Callable[..., Any], vector: Vector) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, value, kind, vector) for value, kind in pairs))

    return generate


def _define_operator(function: Callable[..., Any], emit: Callable[..., Any], result: Any = None) -> None:
    def typer(left: Any, right: Any) -> Any:
        return (result or left) if isinstance(left, Vector) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = signature.args[0]
        return _lanewise(lambda b, x, y: emit(b, vector, x, y), vector)(context, builder, signature, args)

    type_callable(function)(lambda context: typer)
    lower_builtin(function, Vector, types.Any)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
        if vector.is_float:
            return getattr(builder, "f" + name)(left, right, flags=("contract",))
        return getattr(builder, name)(left, right)

    return emit


for _function, _name in [
    (operator.add, "add"),
    (operator.iadd, "add"),
    (operator.sub, "sub"),
    (operator.mul, "mul"),
    (operator.and_, "and_"),
    (operator.or_, "or_"),
    (operator.xor, "xor"),
]:
    _define_operator(_function, _arithmetic(_name))
_define_operator(operator.lt, lambda b, vector, x, y: _to_mask(b, _less(b, vector, x, y)), types.int64)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> _Typed:
    """The 64 bytes that start at array[index]."""
    return Vector(array.dtype)(array, index), lambda c, b, s, args: b.load(_address(c, b, s, args), align=1)


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> _Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = _spread(context, builder, args[2], value, Vector(array.dtype))
        builder.store(lanes, _address(context, builder, signature, args), align=1)

    return types.none(array, index, value), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> _Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, *map(ir.IntType(32), (0, 2, 1))])

    return types.none(array, index), generate


@intrinsic
def splat(typing: Any, scalar: Any) -> _Typed:
    return Vector(scalar)(scalar), _lanewise(lambda builder, lanes: lanes, Vector(scalar))


@intrinsic
def where(typing: Any, mask: Any, if_set: Any, if_clear: Any) -> _Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.trunc(context.cast(builder, args[0], mask, types.int64), ir.IntType(if_set.lanes))
        flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), if_set.lanes))
        return builder.select(flags, args[1], _spread(context, builder, args[2], if_clear, if_set))

    return if_set(mask, if_set, if_clear), generate


@intrinsic
def has_bits(typing: Any, vector: Any, bits: Any) -> _Typed:
    """The mask of lanes that have any of the bits."""

    def emit(builder: Any, lanes: Any, wanted: Any) -> Any:
        return _to_mask(builder, builder.icmp_unsigned("!=", builder.and_(lanes, wanted), lanes.type(None)))

    return types.int64(vector, bits), _lanewise(emit, vector)


@intrinsic
def minimum(typing: Any, vector: Any, other: Any) -> _Typed:
    return vector(vector, other), _lanewise(lambda b, x, y: b.select(_less(b, vector, x, y), x, y), vector)


@intrinsic
def maximum(typing: Any, vector: Any, other: Any) -> _Typed:
    return vector(vector, other), _lanewise(lambda b, x, y: b.select(_less(b, vector, y, x), x, y), vector)


@intrinsic
def scale_down(typing: Any, vector: Any, fraction: Any) -> _Typed:
    """Multiply 16-bit lanes by fraction / 65536."""

    def emit(builder: Any, lanes: Any, factor: Any) -> Any:
        wide = ir.VectorType(ir.IntType(32), SHORT_LANES)
        product = builder.mul(builder.zext(lanes, wide), builder.zext(factor, wide))
        return builder.trunc(builder.lshr(product, _indices([16] * SHORT_LANES)), lanes.type)

    return vector(vector, fraction), _lanewise(emit, vector)


@intrinsic
def rough_log2(typing: Any, vector: Any) -> _Typed:
    """log2 of positive floats, exact at powers of two and linear between them."""

    def emit(builder: Any, lanes: Any) -> Any:
        bits = builder.sitofp(builder.bitcast(lanes, ir.VectorType(ir.IntType(32), LANES)), lanes.type)
        return builder.fsub(builder.fmul(bits, lanes.type([2.0**-23] * LANES)), lanes.type([127.0] * LANES))

    return vector(vector), _lanewise(emit, vector)


@intrinsic
def count_bits(typing: Any, value: Any) -> _Typed:
    """Of an integer, or of each lane."""
    name = "llvm.ctpop." + (_suffix(value) if isinstance(value, Vector) else f"i{value.bitwidth}")
    return value(value), lambda context, builder, signature, args: _call(builder, name, args[0].type, list(args))


@intrinsic
def lowest_bit(typing: Any, value: Any) -> _Typed:
    return value(value), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def total(typing: Any, vector: Any) -> _Typed:
    def emit(builder: Any, lanes: Any) -> Any:
        name = "llvm.vector.reduce.fadd." + _suffix(vector)
        return _call(builder, name, ir.FloatType(), [ir.FloatType()(-0.0), lanes], ("reassoc", "nsz"))

    return vector.dtype(vector), _lanewise(emit, vector)


@intrinsic
def largest(typing: Any, vector: Any) -> _Typed:
    name = "llvm.vector.reduce.fmax." + _suffix(vector)
    return vector.dtype(vector), _lanewise(lambda b, x: _call(b, name, ir.FloatType(), [x], ("nnan", "nsz")), vector)


@intrinsic
def union(typing: Any, vector: Any) -> _Typed:
    """The bits that any lane has."""
    name = "llvm.vector.reduce.or." + _suffix(vector)
    return vector.dtype(vector), _lanewise(lambda b, x: _call(b, name, x.type.element, [x]), vector)


@intrinsic
def interleave(typing: Any, vector: Any, other: Any) -> _Typed:
    """Alternate the lanes of two vectors, giving two."""
    pair = types.UniTuple(vector, 2)
    order = [lane // 2 + lane % 2 * vector.lanes for lane in range(2 * vector.lanes)]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = order[: vector.lanes], order[vector.lanes :]
        return context.make_tuple(builder, pair, [builder.shuffle_vector(*args, _indices(half)) for half in halves])

    return pair(vector, other), generate
