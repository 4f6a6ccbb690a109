"""A plug-in's device, with the CPU for the operations that it lacks."""

import functools
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from felloe import _devices
from felloe._device import Device
from felloe._errors import ArgumentError, DeviceError, OutOfMemoryError, UnsupportedError
from felloe._tensor import Tensor, tensor


class WithFallback:
    """It has a device's operations."""

    def __init__(self, device: Device) -> None:
        self._device = device
        # Each operation that the CPU ran, with the plug-in's own words if it refused.
        self.lacked: dict[str, str] = {}

    def __getattr__(self, operation: str) -> Callable[..., Tensor]:
        return functools.partial(self._call, operation)

    def convolve(
        self,
        x: Tensor,
        w: Tensor,
        bias: Tensor | None = None,
        addend: Tensor | None = None,
        *,
        low: float = -math.inf,
        high: float = math.inf,
        **window: Any,
    ) -> Tensor:
        if bias is not None or addend is not None or (low, high) != (-math.inf, math.inf):
            with suppress(UnsupportedError):
                return self._device.convolve(x, w, bias, addend, low=low, high=high, **window)
        # In steps, of which an older plug-in can take the costly one.
        y = self._call("convolve", x, w, **window)
        if bias is not None:
            y = self.add(y, bias.reshape((w.shape[0], 1, 1)))
        if addend is not None:
            y = self.add(y, addend)
        if high == math.inf and low in (0, -math.inf):
            return self._call("relu", y) if low == 0 else y
        return self._call("clip", y, low, high)

    def _call(self, operation: str, *arguments: object, **options: object) -> Tensor:
        try:
            result: Tensor = getattr(self._device, operation)(*arguments, **options)
        except (DeviceError, ArgumentError, OutOfMemoryError) as error:
            is_declared = isinstance(error, UnsupportedError)
            if not is_declared and not self._is_older():
                raise
            result = getattr(_devices.device("cpu"), operation)(*arguments, **options)
            self.lacked[operation] = "" if is_declared else f" ({error})"
        return result

    def _is_older(self) -> bool:
        """Such a plug-in has no way to say what it lacks, but to fail."""
        try:
            self._device.clip(tensor([]))
        except UnsupportedError:
            return True
        return False
