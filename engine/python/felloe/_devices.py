"""Which devices there are, and why one is missing."""

import os
from pathlib import Path

from felloe import _abi, _registry
from felloe._device import Device
from felloe._errors import ArgumentError, ArgumentTypeError, DeviceError, check
from felloe._registry import kind_of


def device(name: str | None = None) -> Device:
    """The device of that name, the best of that kind, or the best. A missing one raises, and is never replaced."""
    if name is not None and not isinstance(name, str):
        raise ArgumentTypeError(f"name is of type {type(name).__name__}; pass a string such as 'cpu'")
    if name is None or kind_of(name) != "cpu":
        _registry.discover()
    # Escaped, because C would take a NUL for the end of the name.
    encoded = None if name is None else name.encode("unicode_escape")
    handle = _abi.felloe_device()
    try:
        check(_abi.felloe_device_find(encoded, handle))
    except DeviceError as error:
        raise DeviceError(_why_missing(name or "", str(error))) from None
    return _wrap(handle)


def devices() -> list[Device]:
    """The usable devices, best first."""
    _registry.discover()
    return _loaded()


def load_plugin(path: str | os.PathLike[str]) -> list[Device]:
    """Add the devices of the plug-in in this file. Returns the usable devices of its kind, best first."""
    try:
        file = Path(path)
        has_nul = b"\0" in os.fsencode(file)
    except TypeError:
        raise ArgumentTypeError(f"path is of type {type(path).__name__}; pass a string or a Path") from None
    except UnicodeError:
        raise ArgumentError(f"path is {path!a}, which this system cannot encode; pass a file's path") from None
    if has_nul:
        raise ArgumentError(f"path is {path!a}, which holds a NUL; pass a file's path")
    return _loaded(_registry.load(file))


def unavailable() -> list[tuple[str, str]]:
    """The name of each device or plug-in that cannot be used, with the reason and the mend."""
    kinds = dict.fromkeys(["cuda", "opencl", *(kind_of(name) for name, _ in _problems())])
    return [problem for kind in kinds for problem in _problems_of(kind)]


def _problems() -> list[tuple[str, str]]:
    not_loaded = _registry.discover()
    return list(dict.fromkeys([*_registry.unusable(), *not_loaded]))


def _problems_of(kind: str) -> list[tuple[str, str]]:
    problems = [(name, reason) for name, reason in _problems() if kind_of(name) == kind]
    has_plugin = bool(problems or _loaded(kind))
    if kind == "cuda":
        # Imported late, as only a failure needs it.
        from felloe import _parts

        return _parts.with_mends(problems) if has_plugin else _parts.without_a_part()
    if kind == "opencl" and not has_plugin:
        return [(kind, "this build of felloe has no OpenCL plug-in; install a wheel that has one")]
    return problems


def _why_missing(name: str, native_message: str) -> str:
    kind = kind_of(name)
    if kind == "cpu":
        return native_message
    problems = _problems_of(kind)
    # What is wrong with a whole kind explains each of its indexes, unless some of them work.
    explaining = (name,) if _loaded(kind) else (name, kind)
    reasons = [reason for other, reason in problems if name == kind or other in explaining]
    if reasons:
        return f"device {name!r} is unavailable: " + "\n".join(dict.fromkeys(reasons))
    return f"{native_message}; `python -m felloe` says what is unavailable, and why"


def _loaded(kind: str | None = None) -> list[Device]:
    return [each for each in map(_wrap, _registry.usable()) if kind in (None, kind_of(each.name))]


def _wrap(handle: _abi.felloe_device) -> Device:
    result = Device.__new__(Device)
    result._handle = handle
    return result
