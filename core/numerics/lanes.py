"""64 bytes of floats as one value inside compiled code: eight doubles, or sixteen singles.

LLVM maps the type onto whatever vector registers the CPU has. It is for the few loops that
automatic vectorisation cannot do: register tiles, and minima that remember their position.
Arithmetic operators work on lanes, and a plain number beside them is repeated in every lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model
from numpy.polynomial import Chebyshev, Polynomial

from core.numerics.arrays import Floats
from core.numerics.jit import compiled

Lanes: TypeAlias = Any
BYTES = 64
DOUBLES = BYTES // 8
LOG2_E = 1 / math.log(2)
ROOMY = "+avx512f" in get_host_cpu_features()
"""Whether the CPU's registers hold 32 sets of lanes; AVX2's hold 8."""


def aligned(shape: tuple[int, ...], kind: Any = np.float64, make: Any = np.zeros) -> Floats:
    """An array that starts on a cache line, so that no load of its lanes reads two."""
    space = make(math.prod(shape) + BYTES, kind)
    return np.ndarray(shape, kind, space, -_address_of(space) % BYTES)


@compiled
def _address_of(array: Floats) -> int:
    return np.intp(array.ctypes.data)  # type: ignore[return-value]  # ten times as quick as NumPy's


class LanesType(types.Type):  # type: ignore[misc]
    """Numba's type for lanes of one kind of float."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype, self.count = dtype, 8 * BYTES // dtype.bitwidth


def _vector(kind: LanesType) -> Any:
    return ir.VectorType(ir.DoubleType() if kind.count == DOUBLES else ir.FloatType(), kind.count)


register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _vector(kind)))


def _instruction(typer: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(typer))


def _on_lanes(emit: Callable[..., Any], *kinds: Any) -> tuple[Any, Any]:
    """The signature and code generator for `emit(builder, *operands)`, numbers widened to lanes."""
    result = next(kind for kind in kinds if isinstance(kind, LanesType))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = []
        for kind, value in zip(signature.args, values, strict=True):
            if kind != result:
                number, index = context.cast(builder, value, kind, result.dtype), ir.IntType(32)
                first = builder.insert_element(_vector(result)(ir.Undefined), number, index(0))
                value = builder.shuffle_vector(
                    first, first, ir.VectorType(index, result.count)(None)
                )
            operands.append(value)
        return emit(builder, *operands)

    return result(*kinds), generate


def _lanes_of(array: Any) -> LanesType:
    if array.layout != "C" or array.dtype not in (types.float32, types.float64):
        raise TypeError(f"lanes need a C-ordered array of floats, not {array}")
    return LanesType(array.dtype)


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


@_instruction
def lane_count(_: Any, array: Any) -> Any:
    """How many of an array's values one load reads."""
    count = _lanes_of(array).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@_instruction
def load(_: Any, array: Any, offset: Any) -> Any:
    """The values from a flat offset on."""
    kind = _lanes_of(array)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, _vector(kind))
        return builder.load(address, align=4, typ=_vector(kind))

    return kind(array, types.intp), generate


@_instruction
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write lanes from a flat offset on, at the array's precision."""
    vector = ir.VectorType(_vector(_lanes_of(array)).element, value.count)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = values[2]
        if value.dtype != array.dtype:
            lanes = (builder.fptrunc if value.count == DOUBLES else builder.fpext)(lanes, vector)
        builder.store(lanes, _address(context, builder, signature, values, vector), align=4)

    return types.none(array, types.intp, value), generate


@_instruction
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start reading the memory at a flat offset into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.none(array, types.intp), generate


@_instruction
def scratch(_: Any, like: Any, height: Any, width: Any) -> Any:
    """An uninitialised matrix on the caller's stack; both sizes must be constants."""
    lanes, kind = _lanes_of(like), types.Array(like.dtype, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows, columns, item = height.literal_value, width.literal_value, BYTES // lanes.count
        space = cgutils.alloca_once(builder, _vector(lanes), size=rows * columns // lanes.count)
        array, size = context.make_array(kind)(context, builder), context.get_value_type(types.intp)
        context.populate_array(
            array,
            data=builder.bitcast(space, _vector(lanes).element.as_pointer()),
            shape=[size(rows), size(columns)],
            strides=[size(item * columns), size(item)],
            itemsize=item,
            meminfo=None,
        )
        return array._getvalue()

    known = isinstance(height, types.IntegerLiteral)
    return (kind(like, height, width), generate) if known else None


@_instruction
def flat(_: Any, array: Any) -> Any:
    """A C-ordered array as one row. Numba's own `ravel` may allocate."""
    kind = types.Array(_lanes_of(array).dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        row, item = context.make_array(kind)(context, builder), whole.itemsize
        context.populate_array(
            row, data=whole.data, shape=[whole.nitems], strides=[item], itemsize=item, meminfo=None
        )
        return row._getvalue()

    return kind(array), generate


@_instruction
def zeros(_: Any, like: Any) -> Any:
    """0 in every lane, at an array's precision."""
    kind = _lanes_of(like)
    return kind(like), lambda *_: _vector(kind)(None)


@_instruction
def positions(_: Any) -> Any:
    """0, 1, … 7, as doubles."""
    kind = LanesType(types.float64)
    return kind(), lambda *_: _vector(kind)([float(i) for i in range(DOUBLES)])


@_instruction
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if `a > b`, else `otherwise`."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _on_lanes(emit, a, b, then, otherwise)


@_instruction
def absolute(_: Any, lanes: Any) -> Any:
    """Each lane without its sign."""
    bits = lanes.dtype.bitwidth
    integers = ir.VectorType(ir.IntType(bits), lanes.count)

    def emit(builder: Any, value: Any) -> Any:
        mask = integers([2 ** (bits - 1) - 1] * lanes.count)
        return builder.bitcast(builder.and_(builder.bitcast(value, integers), mask), value.type)

    return _on_lanes(emit, lanes)


@_instruction
def _lane(_: Any, lanes: Any, index: Any) -> Any:
    return lanes.dtype(lanes, types.intp), lambda *call: call[1].extract_element(*call[3])


@compiled
def largest(lanes: Lanes, labels: Lanes) -> tuple[float, int]:
    """The largest of eight doubles, and the label beside it."""
    best, label = _lane(lanes, 0), _lane(labels, 0)
    for i in range(1, DOUBLES):
        if _lane(lanes, i) > best:
            best, label = _lane(lanes, i), _lane(labels, i)
    return best, int(label)


def _define_operator(operation: Any, name: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, name)(a, b, flags=["contract"])

    apply = intrinsic(lambda _, a, b: _on_lanes(emit, a, b))
    overload(operation)(
        lambda a, b: (lambda a, b: apply(a, b)) if LanesType in (type(a), type(b)) else None
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _series(degree: int) -> list[float]:
    """The coefficients of 2 ** x on [-1/2, 1/2], with the error spread evenly and none at 0."""
    quotient = Polynomial([math.log(2) ** n / math.factorial(n) for n in range(1, 20)])
    even = quotient.convert(kind=Chebyshev, domain=[-0.5, 0.5]).truncate(degree)
    return [1.0, *map(float, even.convert(kind=Polynomial).coef)]


@_instruction
def power_of_two(_: Any, exponent: Any) -> Any:
    """`2 ** exponent` to a few rounding errors, for exponents up to 100.

    It is 0 below 2 ** -900 (2 ** -100 in single precision), which keeps later products normal.
    """
    bits, degree, lowest = (52, 11, -900.0) if exponent.count == DOUBLES else (23, 6, -100.0)
    integers = ir.VectorType(ir.IntType(exponent.dtype.bitwidth), exponent.count)

    def emit(builder: Any, power: Any) -> Any:
        def constant(number: float) -> Any:
            return power.type([number] * exponent.count)

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

        rounder = constant(1.5 * 2.0**bits)  # adding it leaves the nearest integer in the low bits
        rounded = builder.fadd(power, rounder)
        x = builder.fsub(power, builder.fsub(rounded, rounder))
        # Terms are paired first, which halves the chain of steps that wait for each other.
        terms, square = list(map(constant, _series(degree))), builder.fmul(x, x)
        pairs = [multiply_add(b, x, a) for a, b in zip(terms[::2], terms[1::2], strict=False)]
        *pairs, value = pairs + terms[2 * len(pairs) :]
        for pair in reversed(pairs):
            value = multiply_add(value, square, pair)
        shift = builder.shl(builder.bitcast(rounded, integers), integers([bits] * exponent.count))
        value = builder.bitcast(builder.add(builder.bitcast(value, integers), shift), power.type)
        return builder.select(
            builder.fcmp_ordered(">", power, constant(lowest)), value, constant(0.0)
        )

    return _on_lanes(emit, exponent)


@compiled
def exponentiate(values: Floats) -> None:
    """Replace doubles of at most 0 by their exponentials, as `power_of_two` gives them."""
    whole = values.size // DOUBLES * DOUBLES
    for k in range(0, whole, DOUBLES):
        store(values, k, power_of_two(load(values, k) * LOG2_E))
    last = scratch(values, 1, DOUBLES)  # so that no result depends on its place
    for k in range(DOUBLES):
        last[0, k] = values[whole + k] if whole + k < values.size else 0.0
    store(last, 0, power_of_two(load(last, 0) * LOG2_E))
    for k in range(whole, values.size):
        values[k] = last[0, k - whole]
