"""Reads buffers and nested lists as row-major float32 values, and writes nested lists."""

import ctypes
import math
import sys
from array import array
from collections.abc import Sequence
from typing import Any

from felloe import _abi
from felloe._errors import ArgumentError, ArgumentTypeError, check

Shape = tuple[int, ...]

_FLOAT32_FORMATS = ("f", "@f", "=f", "<f" if sys.byteorder == "little" else ">f")
_NESTED = (list, tuple)


def native_shape(shape: Shape) -> "ctypes.Array[ctypes.c_int64]":
    return (ctypes.c_int64 * len(shape))(*shape)


def read_values(data: Any) -> tuple[Shape, memoryview]:
    """Return the shape of the data, and its values in a contiguous buffer that ctypes can point to."""
    if isinstance(data, (*_NESTED, float, int)):
        return _read_nested(data)
    try:
        view = memoryview(data)
    except (TypeError, ValueError, BufferError) as error:
        raise ArgumentTypeError(
            f"cannot read a {type(data).__name__} as a tensor ({error}); "
            "pass a float32 buffer, nested lists or a number"
        ) from None
    return _read_buffer(view)


def nest(values: list[Any], shape: Shape) -> Any:
    nested: list[Any] = values
    for axis in reversed(range(len(shape))):
        size = shape[axis]
        nested = [nested[i * size : (i + 1) * size] for i in range(math.prod(shape[:axis]))]
    return nested[0]


def _check_limits(shape: Shape) -> None:
    """Called before any copy: a broadcast array or a repeated list can be huge and take no memory."""
    check(_abi.felloe_shape_count(len(shape), native_shape(shape), ctypes.c_size_t()))


def _read_buffer(view: memoryview) -> tuple[Shape, memoryview]:
    if view.format not in _FLOAT32_FORMATS:
        raise ArgumentTypeError(
            f"the buffer's elements have format '{view.format}', and felloe takes native float32 ('f'); "
            "convert it with .astype('float32') or array.array('f', values)"
        )
    shape = view.shape or ()
    if view.c_contiguous and not view.readonly:
        return shape, view
    _check_limits(shape)
    return shape, memoryview(bytearray(view))


def _read_nested(data: object) -> tuple[Shape, memoryview]:
    shape: Shape = ()
    first = data
    # The bound also ends the descent into a list that holds itself.
    while isinstance(first, _NESTED) and len(shape) <= _abi.FELLOE_MAX_RANK:
        shape += (len(first),)
        first = first[0] if first else None
    _check_limits(shape)
    values = array("f")
    if shape:
        _flatten(data, shape, (), values)
    else:
        _extend(values, [data], ())
    return shape, memoryview(values)


def _flatten(data: object, shape: Shape, place: Shape, values: "array[float]") -> None:
    size = shape[len(place)]
    if not isinstance(data, _NESTED) or len(data) != size:
        raise ArgumentError(f"the lists are ragged: {_name(place)} must be a list of {size}, like the first")
    if len(place) + 1 == len(shape):
        _extend(values, data, place)
        return
    for index, item in enumerate(data):
        _flatten(item, shape, (*place, index), values)


def _extend(values: "array[float]", row: Sequence[Any], place: Shape) -> None:
    try:
        values.extend(row)
    except TypeError as error:
        if any(isinstance(item, _NESTED) for item in row):
            raise ArgumentError(f"the lists are ragged: {_name(place)} must hold numbers only") from None
        raise ArgumentTypeError(f"{_name(place)} must hold real numbers only ({error})") from None
    except OverflowError:
        raise ArgumentError(f"{_name(place)} holds an integer too large for a float; scale it") from None


def _name(place: Shape) -> str:
    return "data" + "".join(f"[{index}]" for index in place)
