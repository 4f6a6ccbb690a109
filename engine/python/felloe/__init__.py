"""A small neural-network library: eight operations, forward and backward, on float32 tensors."""

from felloe import _abi
from felloe._device import Device
from felloe._devices import device, devices, load_plugin
from felloe._errors import (
    ArgumentError,
    ArgumentTypeError,
    DeviceError,
    FelloeError,
    FreedTensorError,
    OutOfMemoryError,
    PluginError,
)
from felloe._scope import scope
from felloe._tensor import Tensor, copied_bytes, live_bytes, tensor

__version__ = (_abi.felloe_version() or b"").decode()

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "Device",
    "DeviceError",
    "FelloeError",
    "FreedTensorError",
    "OutOfMemoryError",
    "PluginError",
    "Tensor",
    "copied_bytes",
    "device",
    "devices",
    "live_bytes",
    "load_plugin",
    "scope",
    "tensor",
]
