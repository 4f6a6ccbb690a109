"""Convolution and pooling."""

import math
from typing import Any, Literal, NamedTuple

from felloe._device import Device
from felloe._errors import ArgumentError, ModelError
from felloe._inference import Pooling
from felloe._onnx.operators.table import Ints, operator
from felloe._tensor import Tensor

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


class Slide(NamedTuple):
    """How a window moves along one axis."""

    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    def padded(self, auto_pad: AutoPad, size: int) -> "Slide":
        if auto_pad == "NOTSET":
            return self
        reach = (-(-size // self.stride) - 1) * self.stride + (self.kernel - 1) * self.dilation + 1
        total = 0 if auto_pad == "VALID" else max(reach - size, 0)
        before = (total + (auto_pad == "SAME_LOWER")) // 2
        return self._replace(before=before, after=total - before)


def slides_of(kernel: Ints, strides: Ints, dilations: Ints, pads: Ints) -> list[Slide]:
    count = len(kernel)
    lists = strides or (1,) * count, dilations or (1,) * count, (pads or (0,) * 2 * count)[:count]
    if {*map(len, lists)} != {count} or len(pads) not in (0, 2 * count) or min(lists[0], default=0) < 1:
        raise ModelError(f"strides {strides}, dilations {dilations} and pads {pads} do not fit a kernel of {kernel}")
    return [*map(Slide, kernel, *lists, pads[count:] or (0,) * count)]


def geometry(rows: Slide, columns: Slide) -> dict[str, Any]:
    return {
        "stride": (rows.stride, columns.stride),
        "dilation": (rows.dilation, columns.dilation),
        "padding": (rows.before, columns.before, rows.after, columns.after),
    }


def slides_of_filters(
    w: Tensor, kernel_shape: Ints = (), strides: Ints = (), dilations: Ints = (), pads: Ints = (), **_: object
) -> list[Slide]:
    if kernel_shape not in ((), w.shape[2:]) or len(w.shape) not in (3, 4):
        raise ModelError(f"W has shape {w.shape}, and kernel_shape is {kernel_shape}; felloe convolves in 1-D and 2-D")
    return slides_of(w.shape[2:], strides, dilations, pads)


def _fitted(slides: list[Slide], auto_pad: AutoPad, shape: Ints) -> list[Slide]:
    if len(shape) != 2 + len(slides):
        raise ModelError(f"x has shape {shape}; it must have a batch, channels and {len(slides)} more axes")
    return [slide.padded(auto_pad, size) for slide, size in zip(slides, shape[2:], strict=True)]


@operator("Conv")
def conv(
    device: Device,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    slides = _fitted(slides_of_filters(w, kernel_shape, strides, dilations, pads), auto_pad, x.shape)
    if len(slides) == 2:
        return device.convolve(x, w, bias, groups=group, **geometry(*slides))
    x, w = (each.reshape((*each.shape[:2], 1, each.shape[2])) for each in (x, w))
    y = device.convolve(x, w, bias, groups=group, **geometry(Slide(), *slides))
    return y.reshape(y.shape[:2] + y.shape[3:])


def fused_conv(
    device: Device,
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    addend: Tensor | None,
    *,
    same: tuple[list[Slide], AutoPad] | None,
    arguments: dict[str, Any],
) -> Tensor:
    """`arguments` are the device's own. With `same`, the padding depends on x."""
    if same:
        arguments = arguments | geometry(*_fitted(*same, x.shape))
    try:
        return device.convolve(x, w, bias, addend, **arguments)
    except ArgumentError:
        if addend is None:
            raise
    # The addend may yet broadcast.
    y = device.convolve(x, w, bias, **{key: each for key, each in arguments.items() if key not in ("low", "high")})
    return device.clip(device.add(y, addend), arguments["low"], arguments["high"])


def _pool(device: Device, x: Tensor, kind: Pooling, slides: list[Slide], auto_pad: AutoPad, ceil_mode: int) -> Tensor:
    shape, ceil = x.shape, bool(ceil_mode) and auto_pad == "NOTSET"
    slides = _fitted(slides, auto_pad, shape)
    if len(slides) == 2:
        return device.pool(x, kind, (slides[0].kernel, slides[1].kernel), ceil_mode=ceil, **geometry(*slides))
    # A maximum or a mean over a box can be taken one axis at a time.
    for axis, slide in enumerate(slides, 2):
        columns = x.reshape((shape[0], math.prod(shape[1:axis]), shape[axis], math.prod(shape[axis + 1 :])))
        x = device.pool(columns, kind, (slide.kernel, 1), ceil_mode=ceil, **geometry(slide, Slide()))
        shape = (*shape[:axis], x.shape[2], *shape[axis + 1 :])
    return x.reshape(shape)


@operator("MaxPool")
def max_pool(
    device: Device,
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: int = 0,
    strides: Ints = (),
) -> Tensor:
    return _pool(device, x, "max", slides_of(kernel_shape, strides, dilations, pads), auto_pad, ceil_mode)


@operator("AveragePool")
def average_pool(
    device: Device,
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    kind: Pooling = "average_with_padding" if count_include_pad else "average"
    return _pool(device, x, kind, slides_of(kernel_shape, strides, dilations, pads), auto_pad, ceil_mode)


@operator("GlobalAveragePool")
def global_average_pool(device: Device, x: Tensor) -> Tensor:
    return device.mean(x, 2, -1)


@operator("GlobalMaxPool")
def global_max_pool(device: Device, x: Tensor) -> Tensor:
    shape = x.shape
    area = math.prod(shape[2:])
    return device.pool(x.reshape((*shape[:2], 1, area)), "max", (1, area)).reshape(shape[:2] + (1,) * (len(shape) - 2))
