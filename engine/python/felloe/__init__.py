"""A small neural-network library: operations on float32 tensors, and ONNX models made of them."""

from felloe import _abi
from felloe._device import Device
from felloe._devices import device, devices, load_plugin
from felloe._errors import (
    ArgumentError,
    ArgumentTypeError,
    DeviceError,
    FelloeError,
    FreedTensorError,
    ModelError,
    OutOfMemoryError,
    PluginError,
    UnsupportedError,
)
from felloe._model import Model, load_onnx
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
    "Model",
    "ModelError",
    "OutOfMemoryError",
    "PluginError",
    "Tensor",
    "UnsupportedError",
    "copied_bytes",
    "device",
    "devices",
    "live_bytes",
    "load_onnx",
    "load_plugin",
    "scope",
    "tensor",
]
