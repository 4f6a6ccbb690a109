"""A device, and the operations that it runs."""

import ctypes
from collections.abc import Callable
from typing import SupportsIndex

from felloe import _abi
from felloe._arguments import IntOrPair, integer, normalisation, pair, pooling
from felloe._errors import ArgumentTypeError, check
from felloe._inference import InferenceOperations
from felloe._tensor import Handle, Tensor, adopt, handle_of


class Device(InferenceOperations):
    """Runs operations, each with the meaning and defaults of PyTorch's. Get one from `felloe.device`.

    `OP_backward` takes `dy`, the gradient at OP's result, and then OP's own arguments.
    """

    __slots__ = ()

    def __init__(self, *_: object) -> None:
        raise ArgumentTypeError("Device cannot be called; use felloe.device(name)")

    @property
    def name(self) -> str:
        """What `felloe.device` takes to give this device."""
        return self._read_text(_abi.felloe_device_name)

    @property
    def description(self) -> str:
        """A line for people, whose wording may change."""
        return self._read_text(_abi.felloe_device_description)

    def __eq__(self, other: object) -> bool:
        return self._handle.value == other._handle.value if isinstance(other, Device) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._handle.value)

    def __repr__(self) -> str:
        return f"<felloe.Device {self.name!r}: {self.description}>"

    def sigmoid(self, x: Tensor) -> Tensor:
        """1 / (1 + exp(-x))."""
        y = Handle()
        check(_abi.felloe_sigmoid(self._handle, handle_of("x", x), y))
        return adopt(y)

    def sigmoid_backward(self, dy: Tensor, x: Tensor) -> Tensor:
        """The gradient at x."""
        dx = Handle()
        check(_abi.felloe_sigmoid_backward(self._handle, handle_of("dy", dy), handle_of("x", x), dx))
        return adopt(dx)

    def relu(self, x: Tensor) -> Tensor:
        """max(x, 0)."""
        y = Handle()
        check(_abi.felloe_relu(self._handle, handle_of("x", x), y))
        return adopt(y)

    def relu_backward(self, dy: Tensor, x: Tensor) -> Tensor:
        """The gradient at x."""
        dx = Handle()
        check(_abi.felloe_relu_backward(self._handle, handle_of("dy", dy), handle_of("x", x), dx))
        return adopt(dx)

    def tanh(self, x: Tensor) -> Tensor:
        """The hyperbolic tangent."""
        y = Handle()
        check(_abi.felloe_tanh(self._handle, handle_of("x", x), y))
        return adopt(y)

    def tanh_backward(self, dy: Tensor, x: Tensor) -> Tensor:
        """The gradient at x."""
        dx = Handle()
        check(_abi.felloe_tanh_backward(self._handle, handle_of("dy", dy), handle_of("x", x), dx))
        return adopt(dx)

    def softmax(self, x: Tensor, axis: SupportsIndex) -> Tensor:
        """exp(x), scaled to sum to 1 along an axis. A negative one counts from the last."""
        y = Handle()
        check(_abi.felloe_softmax(self._handle, handle_of("x", x), integer("axis", axis), y))
        return adopt(y)

    def softmax_backward(self, dy: Tensor, x: Tensor, axis: SupportsIndex) -> Tensor:
        """The gradient at x."""
        dx = Handle()
        check(
            _abi.felloe_softmax_backward(
                self._handle, handle_of("dy", dy), handle_of("x", x), integer("axis", axis), dx
            )
        )
        return adopt(dx)

    def lrn(self, x: Tensor, size: SupportsIndex, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
        """x / (k + alpha * mean of x**2 over `size` neighbouring channels)**beta, for x of (N, C, ...)."""
        y = Handle()
        check(_abi.felloe_lrn(self._handle, handle_of("x", x), *normalisation(size, alpha, beta, k), y))
        return adopt(y)

    def lrn_backward(
        self,
        dy: Tensor,
        x: Tensor,
        size: SupportsIndex,
        alpha: float = 1e-4,
        beta: float = 0.75,
        k: float = 1.0,
    ) -> Tensor:
        """The gradient at x."""
        dx = Handle()
        check(
            _abi.felloe_lrn_backward(
                self._handle, handle_of("dy", dy), handle_of("x", x), *normalisation(size, alpha, beta, k), dx
            )
        )
        return adopt(dx)

    def conv2d(self, x: Tensor, w: Tensor, stride: IntOrPair = 1, padding: IntOrPair = 0) -> Tensor:
        """Cross-correlate x, (N, C, H, W) or (C, H, W), with w, (filters, C, height, width)."""
        y = Handle()
        check(
            _abi.felloe_conv2d(
                self._handle,
                handle_of("x", x),
                handle_of("w", w),
                *pair("stride", stride),
                *pair("padding", padding),
                y,
            )
        )
        return adopt(y)

    def conv2d_backward(
        self, dy: Tensor, x: Tensor, w: Tensor, stride: IntOrPair = 1, padding: IntOrPair = 0
    ) -> tuple[Tensor, Tensor]:
        """The gradients at x and at w."""
        dx, dw = Handle(), Handle()
        check(
            _abi.felloe_conv2d_backward(
                self._handle,
                handle_of("dy", dy),
                handle_of("x", x),
                handle_of("w", w),
                *pair("stride", stride),
                *pair("padding", padding),
                dx,
                dw,
            )
        )
        return adopt(dx), adopt(dw)

    def max_pool2d(
        self, x: Tensor, kernel: IntOrPair, stride: IntOrPair | None = None, padding: IntOrPair = 0
    ) -> Tensor:
        """The maximum of each window. The stride defaults to the kernel."""
        y = Handle()
        check(_abi.felloe_max_pool2d(self._handle, handle_of("x", x), *pooling(kernel, stride, padding), y))
        return adopt(y)

    def max_pool2d_backward(
        self,
        dy: Tensor,
        x: Tensor,
        kernel: IntOrPair,
        stride: IntOrPair | None = None,
        padding: IntOrPair = 0,
    ) -> Tensor:
        """The gradient at x."""
        dx = Handle()
        check(
            _abi.felloe_max_pool2d_backward(
                self._handle, handle_of("dy", dy), handle_of("x", x), *pooling(kernel, stride, padding), dx
            )
        )
        return adopt(dx)

    def avg_pool2d(
        self, x: Tensor, kernel: IntOrPair, stride: IntOrPair | None = None, padding: IntOrPair = 0
    ) -> Tensor:
        """The mean of each window, with padding counted as zeros. The stride defaults to the kernel."""
        y = Handle()
        check(_abi.felloe_avg_pool2d(self._handle, handle_of("x", x), *pooling(kernel, stride, padding), y))
        return adopt(y)

    def avg_pool2d_backward(
        self,
        dy: Tensor,
        x: Tensor,
        kernel: IntOrPair,
        stride: IntOrPair | None = None,
        padding: IntOrPair = 0,
    ) -> Tensor:
        """The gradient at x."""
        dx = Handle()
        check(
            _abi.felloe_avg_pool2d_backward(
                self._handle, handle_of("dy", dy), handle_of("x", x), *pooling(kernel, stride, padding), dx
            )
        )
        return adopt(dx)

    def _read_text(self, getter: Callable[[_abi.felloe_device, ctypes.c_char_p], int]) -> str:
        text = ctypes.c_char_p()
        check(getter(self._handle, text))
        return (text.value or b"").decode(errors="replace")
