"""A loaded model, and running it."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, cast

from felloe import _devices
from felloe._device import Device
from felloe._errors import ArgumentError, ArgumentTypeError, ModelError
from felloe._tensor import Tensor

if TYPE_CHECKING:
    from felloe._onnx.program import Program


class Model:
    """An ONNX model. Get one from `felloe.load_onnx`. Threads may share it."""

    if TYPE_CHECKING:
        _program: Program
        _fallbacks: dict[str, tuple[str, ...]]

    def __init__(self, *_: object) -> None:
        raise ArgumentTypeError("Model cannot be called; use felloe.load_onnx(path)")

    @property
    def inputs(self) -> dict[str, tuple[int | str | None, ...] | None]:
        """Each one's shape, as the file declares it. A size that may vary is a name, or None."""
        return {name: port.shape for name, port in self._program.inputs.items()}

    @property
    def outputs(self) -> dict[str, tuple[int | str | None, ...] | None]:
        """As `inputs`."""
        return {name: port.shape for name, port in self._program.outputs.items()}

    @property
    def cpu_fallbacks(self) -> dict[str, tuple[str, ...]]:
        """By a device's name: the operations that its plug-in lacked in the runs so far, which the CPU ran."""
        return dict(self._fallbacks)

    def run(self, inputs: Mapping[str, object], device: Device | str | None = None) -> dict[str, Tensor]:
        """The outputs, for inputs that are tensors or anything that `felloe.tensor` takes. By default, on the best."""
        if not isinstance(inputs, Mapping):
            raise ArgumentTypeError(f"inputs is of type {type(inputs).__name__}; pass a dict, by the inputs' names")
        if inputs.keys() != self._program.inputs.keys():
            raise ArgumentError(f"the model's inputs are {list(self._program.inputs)}, and {list(inputs)} were given")
        chosen = device if isinstance(device, Device) else _devices.device(device)
        name = chosen.name
        if name == "cpu":
            return self._program.run(chosen, inputs)
        from felloe._onnx.fallback import WithFallback

        helped = WithFallback(chosen)
        outputs = self._program.run(cast(Device, helped), inputs)
        known = self._fallbacks.get(name, ())
        if new := {operation: why for operation, why in helped.lacked.items() if operation not in known}:
            self._fallbacks[name] = tuple(sorted({*known, *new}))
            listed = ", ".join(f"{operation}{why}" for operation, why in sorted(new.items()))
            warnings.warn(f"the CPU ran what {name} lacks: {listed}; update its plug-in", RuntimeWarning, stacklevel=2)
        return outputs

    def __repr__(self) -> str:
        return f"<felloe.Model from {self.inputs} to {self.outputs}>"


def load_onnx(path: str | os.PathLike[str]) -> Model:
    """Read a model, check that felloe can run all of it, and simplify it. It needs the extra `onnx`."""
    if not isinstance(path, (str, os.PathLike)):
        raise ArgumentTypeError(f"path is of type {type(path).__name__}; pass a string or a Path")
    try:
        # Imported late, as protobuf is optional.
        from felloe._onnx.program import load
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "google":
            raise
        raise ModelError(
            "reading ONNX needs felloe's extra `onnx`, which is one package: pip install protobuf"
        ) from None
    model = Model.__new__(Model)
    try:
        model._program, model._fallbacks = load(Path(path)), {}
    except (ModelError, ArgumentError) as error:
        raise ModelError(f"{os.fspath(path)}: {error}") from None
    return model
