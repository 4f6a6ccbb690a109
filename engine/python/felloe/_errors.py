"""felloe's exceptions, and the native statuses behind them."""

from felloe import _abi


class FelloeError(Exception):
    """The base of every error that felloe raises."""


class ArgumentError(FelloeError, ValueError):
    """A shape or a value is wrong, or past a limit."""


class ArgumentTypeError(FelloeError, TypeError):
    """An argument's type, or a buffer's element type, is wrong."""


class FreedTensorError(FelloeError, ValueError):
    """A tensor was used after it was freed."""


class DeviceError(FelloeError, RuntimeError):
    """A device is not available, or it failed."""


class PluginError(DeviceError):
    """A file is not a plug-in that this felloe can use."""


class UnsupportedError(DeviceError):
    """A device's plug-in lacks the operation."""


class ModelError(FelloeError, ValueError):
    """A model cannot be read, uses what felloe lacks, or does not fit together."""


class OutOfMemoryError(FelloeError, MemoryError):
    """A device could not allocate memory."""


_BY_STATUS: dict[int, type[FelloeError]] = {
    _abi.FELLOE_INVALID_ARGUMENT: ArgumentError,
    _abi.FELLOE_INVALID_SHAPE: ArgumentError,
    _abi.FELLOE_TOO_LARGE: ArgumentError,
    _abi.FELLOE_OUT_OF_MEMORY: OutOfMemoryError,
    _abi.FELLOE_DEVICE_UNAVAILABLE: DeviceError,
    _abi.FELLOE_DEVICE_FAILED: DeviceError,
    _abi.FELLOE_BAD_PLUGIN: PluginError,
    _abi.FELLOE_UNSUPPORTED: UnsupportedError,
}


def check(status: int) -> None:
    """Raise the error behind the status of this thread's latest native call."""
    if status != _abi.FELLOE_OK:
        message = (_abi.felloe_last_error() or b"").decode(errors="replace")
        raise _BY_STATUS.get(status, FelloeError)(message)
