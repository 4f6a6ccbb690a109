"""A device's operations that run only forward."""

import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from typing import Literal, SupportsIndex

from felloe import _abi
from felloe._arguments import IntOrPair, choice, integer, integers, pair, real
from felloe._errors import ArgumentError, ArgumentTypeError, check
from felloe._tensor import Handle, Tensor, adopt, handle_of
from felloe._values import native_shape

Pooling = Literal["max", "average", "average_with_padding"]
PadMode = Literal["constant", "edge", "reflect", "wrap"]
Sizes = Sequence[SupportsIndex]

_POOLINGS = {
    "max": _abi.FELLOE_POOL_MAX,
    "average": _abi.FELLOE_POOL_AVERAGE,
    "average_with_padding": _abi.FELLOE_POOL_AVERAGE_WITH_PADDING,
}
_PAD_MODES = {
    "constant": _abi.FELLOE_PAD_CONSTANT,
    "edge": _abi.FELLOE_PAD_EDGE,
    "reflect": _abi.FELLOE_PAD_REFLECT,
    "wrap": _abi.FELLOE_PAD_WRAP,
}


class InferenceOperations:
    """The `padding` of a window is an integer, (height, width) or (top, left, bottom, right)."""

    __slots__ = ("_handle",)
    _handle: _abi.felloe_device

    def convolve(
        self,
        x: Tensor,
        w: Tensor,
        bias: Tensor | None = None,
        addend: Tensor | None = None,
        *,
        stride: IntOrPair = 1,
        padding: IntOrPair = 0,
        dilation: IntOrPair = 1,
        groups: SupportsIndex = 1,
        low: float = -math.inf,
        high: float = math.inf,
    ) -> Tensor:
        """clip(convolution + bias + addend), for x of (N, C, H, W) and w of (filters, C / groups, height, width)."""
        try:
            settings = _remembered_settings(stride, dilation, padding, groups, low, high)  # type: ignore[arg-type]
        except TypeError:
            # A list cannot be remembered.
            settings = _settings(stride, dilation, padding, groups, low, high)
        return self._call(
            _abi.felloe_convolve,
            handle_of("x", x),
            handle_of("w", w),
            None if bias is None else handle_of("bias", bias),
            None if addend is None else handle_of("addend", addend),
            *settings,
        )

    def pool(
        self,
        x: Tensor,
        kind: Pooling,
        kernel: IntOrPair,
        stride: IntOrPair | None = None,
        padding: IntOrPair = 0,
        dilation: IntOrPair = 1,
        ceil_mode: bool = False,
    ) -> Tensor:
        """The maximum or mean of each window of x, which is (N, C, H, W). The stride defaults to the kernel."""
        window = _window(kernel if stride is None else stride, dilation, padding)
        how = choice("kind", kind, _POOLINGS)
        return self._call(_abi.felloe_pool, handle_of("x", x), how, *pair("kernel", kernel), window, bool(ceil_mode))

    def matmul(self, a: Tensor, b: Tensor, transpose_a: bool = False, transpose_b: bool = False) -> Tensor:
        """The products of the matrices in the last two axes. The other axes broadcast."""
        flips = bool(transpose_a), bool(transpose_b)
        return self._call(_abi.felloe_matmul, handle_of("a", a), handle_of("b", b), *flips)

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        """a + b, broadcast."""
        return self._call(_abi.felloe_add, handle_of("a", a), handle_of("b", b))

    def subtract(self, a: Tensor, b: Tensor) -> Tensor:
        """a - b, broadcast."""
        return self._call(_abi.felloe_subtract, handle_of("a", a), handle_of("b", b))

    def multiply(self, a: Tensor, b: Tensor) -> Tensor:
        """a * b, broadcast."""
        return self._call(_abi.felloe_multiply, handle_of("a", a), handle_of("b", b))

    def divide(self, a: Tensor, b: Tensor) -> Tensor:
        """a / b, broadcast."""
        return self._call(_abi.felloe_divide, handle_of("a", a), handle_of("b", b))

    def clip(self, x: Tensor, low: float = -math.inf, high: float = math.inf) -> Tensor:
        """min(max(x, low), high)."""
        return self._call(_abi.felloe_clip, handle_of("x", x), real("low", low), real("high", high))

    def sqrt(self, x: Tensor) -> Tensor:
        """The square root, which is NaN below zero."""
        return self._call(_abi.felloe_sqrt, handle_of("x", x))

    def mean(self, x: Tensor, first_axis: SupportsIndex, last_axis: SupportsIndex) -> Tensor:
        """The mean over the axes from the first to the last, both included. Each keeps a size of 1."""
        axes = integer("first_axis", first_axis), integer("last_axis", last_axis)
        return self._call(_abi.felloe_mean, handle_of("x", x), *axes)

    def concat(self, tensors: Sequence[Tensor], axis: SupportsIndex) -> Tensor:
        """The tensors one after another along an axis."""
        if not isinstance(tensors, Sequence):
            raise ArgumentTypeError(f"tensors is of type {type(tensors).__name__}; pass a list of tensors")
        handles = [handle_of("a tensor", each) for each in tensors]
        pointers = (_abi.felloe_tensor * len(handles))(*handles)
        return self._call(_abi.felloe_concat, len(handles), pointers, integer("axis", axis))

    def pad(self, x: Tensor, before: Sizes, after: Sizes, mode: PadMode = "constant", value: float = 0.0) -> Tensor:
        """As numpy.pad, with a width before and after each axis."""
        first, last = integers("before", before), integers("after", after)
        if len(first) != len(last):
            raise ArgumentError(f"before has {len(first)} numbers, and after has {len(last)}; give one an axis")
        widths = len(first), native_shape(first), native_shape(last)
        filling = choice("mode", mode, _PAD_MODES), real("value", value)
        return self._call(_abi.felloe_pad, handle_of("x", x), *widths, *filling)

    def transpose(self, x: Tensor, order: Sizes) -> Tensor:
        """Axis i of the result is axis order[i] of x."""
        axes = integers("order", order)
        return self._call(_abi.felloe_transpose, handle_of("x", x), len(axes), native_shape(axes))

    def slice(
        self, x: Tensor, axis: SupportsIndex, start: SupportsIndex, count: SupportsIndex, step: SupportsIndex = 1
    ) -> Tensor:
        """Along an axis, the `count` positions start, start + step, and so on."""
        numbers = map(integer, ("axis", "start", "count", "step"), (axis, start, count, step))
        return self._call(_abi.felloe_slice, handle_of("x", x), *numbers)

    def expand(self, x: Tensor, shape: Sizes) -> Tensor:
        """x, broadcast against a shape."""
        dims = integers("shape", shape)
        return self._call(_abi.felloe_expand, handle_of("x", x), len(dims), native_shape(dims))

    def _call(self, function: Callable[..., int], *arguments: object) -> Tensor:
        y = Handle()
        check(function(self._handle, *arguments, y))
        return adopt(y)


def _window(stride: IntOrPair, dilation: IntOrPair, padding: IntOrPair) -> "ctypes.Array[ctypes.c_int64]":
    is_uneven = isinstance(padding, (tuple, list)) and len(padding) == 4
    pads = integers("padding", padding) if is_uneven else pair("padding", padding) * 2  # type: ignore[arg-type]
    return native_shape((*pair("stride", stride), *pair("dilation", dilation), *pads))


def _settings(
    stride: IntOrPair, dilation: IntOrPair, padding: IntOrPair, groups: SupportsIndex, low: float, high: float
) -> tuple[object, ...]:
    bounds = ctypes.c_double(real("low", low)), ctypes.c_double(real("high", high))
    return _window(stride, dilation, padding), ctypes.c_int64(integer("groups", groups)), *bounds


# Reading them takes as long as a small layer does.
_remembered_settings = functools.lru_cache(maxsize=512, typed=True)(_settings)
