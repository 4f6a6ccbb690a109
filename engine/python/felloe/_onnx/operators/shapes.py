"""The operators that move values, or compute with shapes."""

import ctypes
import math
from typing import Literal

from felloe._device import Device
from felloe._errors import ModelError
from felloe._inference import PadMode
from felloe._onnx.graph import Integers, Value, check_integer_count
from felloe._onnx.operators.table import Ints, axes_of, floats_of, movement, operator, scalar
from felloe._tensor import Tensor, tensor

FLOAT32, INT32, INT64 = 1, 6, 7


@movement("Identity")
def identity(device: Device, x: Tensor) -> Tensor:
    return x


@operator("Dropout", ratio=1)
def dropout(
    device: Device, x: Tensor, ratio: Tensor | None = None, training_mode: Integers | None = None, *, seed: int = 0
) -> Tensor:
    return x


@operator("Shape")
def shape_of(device: Device, x: Value, *, start: int = 0, end: int | None = None) -> Integers:
    return Integers.of(x.shape[start:end])


@operator("Size")
def size_of(device: Device, x: Value) -> Integers:
    return Integers((), (math.prod(x.shape),))


@operator("Cast")
def cast(device: Device, x: Value, *, to: Literal[1, 6, 7], saturate: int = 1, round_mode: str = "up") -> Value:
    if to == FLOAT32:
        return x if isinstance(x, Tensor) else tensor([*x.values], x.shape)
    check_integer_count(x.shape)
    values = floats_of(x) if isinstance(x, Tensor) else x.values
    if not all(map(math.isfinite, values)):
        raise ModelError("it makes an integer of NaN or an infinity")
    width = ctypes.c_int32 if to == INT32 else ctypes.c_int64
    return Integers(x.shape, tuple(width(int(value)).value for value in values))


@operator("CastLike")
def cast_like(device: Device, x: Value, like: Value, *, saturate: int = 1, round_mode: str = "up") -> Value:
    return cast(device, x, to=1 if isinstance(like, Tensor) else 7)


@operator("ConstantOfShape", value=1)
def constant_of_shape(device: Device, shape: Integers, value: Value | None = None) -> Value:
    if not isinstance(value, Integers):
        return device.expand(tensor(0.0) if value is None else value.reshape(()), shape.values)
    check_integer_count(shape.values)
    if len(value.values) != 1 or min(shape.values, default=0) < 0:
        raise ModelError(f"{value.values} is not one value, or {shape.values} is not a shape")
    return Integers(shape.values, value.values * math.prod(shape.values))


@movement("Reshape")
def reshape(device: Device, x: Tensor, shape: Integers, *, allowzero: int = 0) -> Tensor:
    old = x.shape
    sizes = [
        old[axis] if size == 0 and not allowzero and axis < len(old) else size for axis, size in enumerate(shape.values)
    ]
    if sizes.count(-1) == 1 and (known := -math.prod(sizes)) > 0:
        sizes[sizes.index(-1)] = math.prod(old) // known
    return x.reshape(sizes)


@movement("Flatten")
def flatten(device: Device, x: Tensor, *, axis: int = 1) -> Tensor:
    shape = x.shape
    if abs(axis) > len(shape):
        raise ModelError(f"x has shape {shape}, and so no axis {axis}")
    return x.reshape((math.prod(shape[:axis]), math.prod(shape[axis:])))


@movement("Squeeze", axes=1)
def squeeze(device: Device, x: Tensor, axes: Integers | None = None) -> Tensor:
    shape = x.shape
    ones = [axis for axis, size in enumerate(shape) if size == 1]
    dropped = axes_of(axes.values, len(shape)) if axes and axes.values else ones
    if not set(dropped) <= set(ones):
        raise ModelError(f"x has shape {shape}, whose axes {dropped} are not all of size 1")
    return x.reshape([size for axis, size in enumerate(shape) if axis not in dropped])


@movement("Unsqueeze", axes=1)
def unsqueeze(device: Device, x: Tensor, axes: Integers) -> Tensor:
    sizes = [*x.shape]
    for axis in sorted(axes_of(axes.values, len(sizes) + len(axes.values))):
        sizes.insert(axis, 1)
    return x.reshape(sizes)


@movement("Transpose")
def transpose(device: Device, x: Tensor, *, perm: Ints | None = None) -> Tensor:
    return device.transpose(x, range(len(x.shape))[::-1] if perm is None else perm)


@movement("Concat", variadic=True)
def concat(device: Device, first: Tensor, *others: Tensor, axis: int) -> Tensor:
    return device.concat([first, *others], axis)


@movement("Expand")
def expand(device: Device, x: Tensor, shape: Integers) -> Tensor:
    return device.expand(x, shape.values)


@movement("Slice", starts=1, ends=2, axes=3)
def slice_(
    device: Device,
    x: Tensor,
    starts: Integers,
    ends: Integers,
    axes: Integers | None = None,
    steps: Integers | None = None,
) -> Tensor:
    shape, count = x.shape, len(starts.values)
    lists = (
        axes_of(axes.values if axes else range(count), len(shape)),
        ends.values,
        steps.values if steps else [1] * count,
    )
    if {*map(len, lists)} != {count} or 0 in lists[2]:
        raise ModelError("its starts, ends, axes and steps must be as many, and no step may be 0")
    for start, axis, end, step in zip(starts.values, *lists, strict=True):
        # Unlike Python, ONNX moves a start that is before the first position onto it, also when it steps back.
        taken = range(shape[axis])[max(start, -shape[axis]) : end : step]
        x = device.slice(x, axis, taken.start, len(taken), taken.step)
    return x


@movement("Split", split=1)
def split(
    device: Device, x: Tensor, sizes: Integers | None = None, *, num_outputs: int, part: int, axis: int = 0
) -> Tensor:
    """Reading makes a node for each `part`."""
    (axis,) = axes_of([axis], len(x.shape))
    extent = x.shape[axis]
    most = -(-extent // max(num_outputs, 1))
    lengths = sizes.values if sizes else (most,) * (part + 1)
    if part >= num_outputs or (sizes and (sum(lengths), len(lengths)) != (extent, num_outputs)):
        raise ModelError(f"it cannot cut axis {axis} of shape {x.shape} into {num_outputs} parts of {lengths}")
    start = sum(lengths[:part])
    return device.slice(x, axis, start, min(lengths[part], extent - start))


@movement("Gather")
def gather(device: Device, x: Tensor, indices: Integers, *, axis: int = 0) -> Tensor:
    shape = x.shape
    (axis,) = axes_of([axis], len(shape))
    if not all(-shape[axis] <= index < shape[axis] for index in indices.values):
        raise ModelError(f"an index is outside axis {axis} of shape {shape}")
    parts = {index: device.slice(x, axis, index % shape[axis], 1) for index in set(indices.values)}
    joined = device.concat([parts[index] for index in indices.values], axis) if parts else device.slice(x, axis, 0, 0)
    return joined.reshape(shape[:axis] + indices.shape + shape[axis + 1 :])


def widths_of(pads: Integers, axes: Integers | None, rank: int) -> tuple[list[int], list[int]]:
    """Before and after each axis."""
    chosen = axes_of(axes.values, rank) if axes else range(rank)
    if len(pads.values) != 2 * len(chosen):
        raise ModelError(f"it has {len(pads.values)} pads for {len(chosen)} axes; it must have two for each")
    before, after = [0] * rank, [0] * rank
    for place, axis in enumerate(chosen):
        before[axis], after[axis] = pads.values[place :: len(chosen)]
    return before, after


@operator("Pad", pads=1, value=2)
def pad(
    device: Device,
    x: Tensor,
    pads: Integers,
    value: Tensor | None = None,
    axes: Integers | None = None,
    *,
    mode: PadMode = "constant",
) -> Tensor:
    shape = x.shape
    before, after = widths_of(pads, axes, len(shape))
    for axis, size in enumerate(shape):
        if before[axis] < 0 or after[axis] < 0:
            start, end = max(-before[axis], 0), size + min(after[axis], 0)
            x = device.slice(x, axis, start, end - start)
            before[axis], after[axis] = max(before[axis], 0), max(after[axis], 0)
    return device.pad(x, before, after, mode, 0.0 if value is None else scalar("constant_value", value))
