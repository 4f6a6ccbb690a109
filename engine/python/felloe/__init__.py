"""A small neural-network library: eight operations, forward and backward, on float32 tensors."""

from felloe import _abi
from felloe._device import Device, device, devices
from felloe._errors import (
    ArgumentError,
    ArgumentTypeError,
    DeviceError,
    FelloeError,
    FreedTensorError,
    OutOfMemoryError,
)
from felloe._scope import scope
from felloe._tensor import Tensor, live_bytes, tensor

__version__ = (_abi.felloe_version() or b"").decode()

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "Device",
    "DeviceError",
    "FelloeError",
    "FreedTensorError",
    "OutOfMemoryError",
    "Tensor",
    "device",
    "devices",
    "live_bytes",
    "scope",
    "tensor",
]
