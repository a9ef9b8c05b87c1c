"""A Numba type for eight float64 numbers that move through the processor together.

Left to itself, LLVM vectorises neither a sparse row nor an activation. With packs the loops are
vector code by construction, on any processor, and need no fast-math flag: NaN and infinity keep
their meaning, and sums run in the order written. Offsets count elements of the flattened array
and are not checked, so kernels see only arrays that `Network` and `Head` have validated.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from echofold.support.arrays import Floats

LANES = 8

Pack = Any  # Packs exist only inside compiled code.

# Callers do not pass an intrinsic's first argument, which type checkers cannot know.
intrinsic: Callable[[Any], Any] = extending.intrinsic

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(64), LANES)


def padded(size: int) -> int:
    """The smallest whole number of packs that holds `size` elements, in elements."""
    return -(-size // LANES) * LANES


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no pack straddles two."""
    size = math.prod(shape)
    raw = np.zeros(size + LANES)
    skip = -raw.ctypes.data % (8 * LANES) // 8
    return raw[skip : skip + size].reshape(shape)


class _PackType(types.Type):
    """Numba finds how to store a type by its class."""


_PACK = _PackType("Pack")


@register_model(_PackType)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _vector_of(builder: Any, values: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(values[0].type, LANES), ir.Undefined)
    for place, value in enumerate(values):
        vector = builder.insert_element(vector, value, ir.IntType(32)(place))
    return vector


def _emitter(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt `emit(builder, *operands)`: arrays become pointers, and floats fill every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def operand(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            return _vector_of(builder, [value] * LANES) if kind == types.float64 else value

        return emit(builder, *map(operand, signature.args, arguments))

    return generate


def _address(builder: Any, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


def _element(builder: Any, data: Any, offset: Any) -> Any:
    return builder.load(builder.gep(data, [offset]))


def _call(builder: Any, name: str, *operands: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, operands)


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _PACK(types.float64), _emitter(lambda builder, vector: vector)


@intrinsic
def accumulators(_: Any) -> Any:
    """Room for LANES packs, which LLVM keeps in registers once it unrolls loops over them."""

    emit = partial(cgutils.alloca_once, ty=_VECTOR, size=LANES)
    return types.CPointer(_PACK)(), _emitter(emit)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """array[offset : offset + LANES]"""

    def emit(builder: Any, data: Any, at: Any) -> Any:
        return builder.load(_address(builder, data, at), align=8)

    return _PACK(array, types.intp), _emitter(emit)


@intrinsic
def store(_: Any, array: Any, offset: Any, pack: Any) -> Any:
    """array[offset : offset + LANES] = pack, which is also returned."""

    def emit(builder: Any, data: Any, at: Any, vector: Any) -> Any:
        builder.store(vector, _address(builder, data, at), align=8)
        return vector

    return _PACK(array, types.intp, _PACK), _emitter(emit)


@intrinsic
def repeat(_: Any, array: Any, offset: Any) -> Any:
    """array[offset] in every lane."""

    def emit(builder: Any, data: Any, at: Any) -> Any:
        return _vector_of(builder, [_element(builder, data, at)] * LANES)

    return _PACK(array, types.intp), _emitter(emit)


@intrinsic
def gather(_: Any, array: Any, indices: Any, offset: Any) -> Any:
    """array[indices[offset : offset + LANES]], for unsigned indices."""

    def emit(builder: Any, data: Any, table: Any, at: Any) -> Any:
        # Eight plain loads beat the gather instruction on most processors.
        found = [_element(builder, table, builder.add(at, at.type(i))) for i in range(LANES)]
        values = [_element(builder, data, builder.zext(index, at.type)) for index in found]
        return _vector_of(builder, values)

    return _PACK(array, indices, types.intp), _emitter(emit)


@intrinsic
def lane(_: Any, pack: Any, index: Any) -> Any:
    """pack[index]"""
    return types.float64(_PACK, types.intp), _emitter(ir.IRBuilder.extract_element)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, with one rounding where the processor can."""
    return _PACK(a, b, c), _emitter(lambda builder, *abc: _call(builder, "fmuladd", *abc))


@intrinsic
def clamp(_: Any, pack: Any, low: Any, high: Any) -> Any:
    """`pack` held between `low` and `high`. NaN stays NaN."""

    def emit(builder: Any, x: Any, floor: Any, ceiling: Any) -> Any:
        x = builder.select(builder.fcmp_ordered(">", floor, x), floor, x)
        return builder.select(builder.fcmp_ordered("<", ceiling, x), ceiling, x)

    return _PACK(pack, low, high), _emitter(emit)


@intrinsic
def shift_bits(_: Any, pack: Any, count: Any) -> Any:
    """The floats whose bit patterns are those of `pack`, moved `count` places to the left."""

    def emit(builder: Any, x: Any, places: Any) -> Any:
        shifted = builder.shl(builder.bitcast(x, _BITS), _vector_of(builder, [places] * LANES))
        return builder.bitcast(shifted, _VECTOR)

    return _PACK(pack, types.int64), _emitter(emit)


@intrinsic
def flip_bits(_: Any, pack: Any, mask: Any) -> Any:
    """The exclusive or of two packs' bit patterns."""

    def emit(builder: Any, x: Any, y: Any) -> Any:
        bits = builder.xor(builder.bitcast(x, _BITS), builder.bitcast(y, _BITS))
        return builder.bitcast(bits, _VECTOR)

    return _PACK(pack, mask), _emitter(emit)


def _define(symbol: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    """Give an operator its meaning between two packs, and between a pack and a float."""

    @type_callable(symbol)
    def result_type(_: Any) -> Callable[..., Any]:
        return lambda a, b: _PACK if _PACK in (a, b) else None

    for operands in (_PACK, _PACK), (_PACK, types.float64), (types.float64, _PACK):
        lower_builtin(symbol, *operands)(_emitter(instruction))


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
