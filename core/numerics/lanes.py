"""Eight doubles as one value inside compiled code.

LLVM maps the type onto whatever vector registers the CPU has. It is for the few loops that
automatic vectorisation cannot do: register tiles, and minima that remember their position.
Arithmetic operators work on lanes, and a plain number beside them is repeated in every lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from core.numerics.jit import compiled

Lanes: TypeAlias = Any
WIDTH = 8

_DOUBLE = ir.DoubleType()
_DOUBLES = ir.VectorType(_DOUBLE, WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_LANES = type("LanesType", (types.Type,), {"__module__": __name__})("Lanes")
LanesType = type(_LANES)  # Numba's cache finds the type again under this name
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _instruction(typer: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(typer))


def _on_lanes(emit: Callable[..., Any], result: Any, *kinds: Any) -> tuple[Any, Any]:
    """The signature and code generator for `emit(builder, *operands)`, numbers widened to lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = []
        for kind, value in zip(signature.args, values, strict=True):
            if kind != _LANES:
                number = context.cast(builder, value, kind, types.float64)
                first = builder.insert_element(_DOUBLES(ir.Undefined), number, ir.IntType(32)(0))
                zeros = ir.VectorType(ir.IntType(32), WIDTH)(None)
                value = builder.shuffle_vector(first, first, zeros)
            operands.append(value)
        return emit(builder, *operands)

    return result(*kinds), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _DOUBLES.as_pointer())


def _require_doubles(array: Any) -> None:
    if array.dtype != types.float64 or array.layout != "C":
        raise TypeError(f"lanes need a C-ordered float64 array, not {array}")


@_instruction
def load(_: Any, array: Any, offset: Any) -> Any:
    """The eight values from a flat offset on."""
    _require_doubles(array)
    return _LANES(array, types.intp), lambda *call: call[1].load(
        _address(*call), align=8, typ=_DOUBLES
    )


@_instruction
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write eight values from a flat offset on."""
    _require_doubles(array)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.none(array, types.intp, _LANES), generate


@_instruction
def scratch(_: Any, height: Any, width: Any) -> Any:
    """An uninitialised matrix on the caller's stack; both sizes must be constants."""
    kind = types.Array(types.float64, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows, columns = height.literal_value, width.literal_value
        space = cgutils.alloca_once(builder, _DOUBLES, size=rows * columns // WIDTH)
        array = context.make_array(kind)(context, builder)
        size = context.get_value_type(types.intp)
        context.populate_array(
            array,
            data=builder.bitcast(space, _DOUBLE.as_pointer()),
            shape=[size(rows), size(columns)],
            strides=[size(8 * columns), size(8)],
            itemsize=8,
            meminfo=None,
        )
        return array._getvalue()

    return (kind(height, width), generate) if isinstance(height, types.IntegerLiteral) else None


@_instruction
def repeat(_: Any, number: Any) -> Any:
    """One number in every lane."""
    return _on_lanes(lambda builder, lanes: lanes, _LANES, number)


@_instruction
def positions(_: Any) -> Any:
    """0, 1, … 7."""
    return _on_lanes(lambda builder: _DOUBLES([float(i) for i in range(WIDTH)]), _LANES)


@_instruction
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if `a > b`, else `otherwise`."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _on_lanes(emit, _LANES, a, b, then, otherwise)


@_instruction
def lane(_: Any, lanes: Any, index: Any) -> Any:
    """The number in one lane."""
    return types.float64(_LANES, types.intp), lambda *call: call[1].extract_element(*call[3])


def _define_operator(operation: Any, name: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, name)(a, b, flags=["contract"])

    apply = intrinsic(lambda _, a, b: _on_lanes(emit, _LANES, a, b))
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")

_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_SERIES = [math.log(2) ** n / math.factorial(n) for n in range(13)]


@_instruction
def power_of_two(_: Any, exponent: Any) -> Any:
    """`2 ** exponent` to double precision for exponents up to 0; it is 0 below 2 ** -900."""

    def emit(builder: Any, exponent: Any) -> Any:
        def constant(number: float) -> Any:
            return _DOUBLES([number] * WIDTH)

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

        rounded = builder.fadd(exponent, constant(_ROUNDER))
        power = builder.fsub(exponent, builder.fsub(rounded, constant(_ROUNDER)))
        # Estrin's scheme: neighbouring terms are paired, so the chain is four steps, not twelve.
        terms = [constant(term) for term in _SERIES]
        while len(terms) > 1:
            paired = [
                multiply_add(b, power, a) for a, b in zip(terms[::2], terms[1::2], strict=False)
            ]
            terms, power = paired + terms[2 * len(paired) :], builder.fmul(power, power)
        shift = builder.shl(builder.bitcast(rounded, _INTEGERS), _INTEGERS([52] * WIDTH))
        value = builder.bitcast(builder.add(builder.bitcast(terms[0], _INTEGERS), shift), _DOUBLES)
        in_range = builder.fcmp_ordered(">", exponent, constant(-900.0))
        return builder.select(in_range, value, constant(0.0))

    return _on_lanes(emit, _LANES, exponent)


@compiled
def largest(lanes: Lanes, labels: Lanes) -> tuple[float, int]:
    """The largest lane, and the label beside it."""
    best, label = lane(lanes, 0), lane(labels, 0)
    for i in range(1, WIDTH):
        if lane(lanes, i) > best:
            best, label = lane(lanes, i), lane(labels, i)
    return best, int(label)
