"""A simplified graph, ready to run: its nodes in order, and the values that each is the last to read."""

import operator
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from felloe import _devices
from felloe._device import Device
from felloe._errors import ArgumentError, ArgumentTypeError, ModelError
from felloe._onnx.constants import Budget
from felloe._onnx.graph import Graph, Integers, Node, Port, Value
from felloe._onnx.operators.table import UnknownValuesError
from felloe._onnx.read import read_graph
from felloe._onnx.simplify import simplify
from felloe._onnx.support import bind_functions
from felloe._tensor import Tensor, outline, tensor

# What is wrong with these at two sizes of batch is wrong at any.
_BLIND_TO_THE_BATCH = ("Conv", "BatchNormalization")


class _NodeError(ModelError):
    def __init__(self, node: Node, cause: Exception) -> None:
        super().__init__(f"{node}: {cause}")
        self.operator = node.operator


class Program:
    def __init__(self, graph: Graph) -> None:
        self.inputs, self.outputs = graph.inputs, graph.outputs
        self._constants: dict[str, Any] = {**graph.constants, "": None}
        self._may_vary = any(
            port.shape is None or not all(type(n) is int for n in port.shape) for port in graph.inputs.values()
        )
        alive = {*graph.outputs, *self._constants}
        self._steps: list[tuple[Node, set[str]]] = []
        for node in reversed(graph.nodes):
            self._steps.append((node, set(node.inputs) - alive))
            alive.update(node.inputs)
        self._steps.reverse()

    def run(self, device: Device, inputs: Mapping[str, object]) -> dict[str, Tensor]:
        try:
            return self._compute(device, {name: _read(name, port, inputs[name]) for name, port in self.inputs.items()})
        except _NodeError as error:
            raise ModelError(str(error)) from None

    def try_shapes(self) -> None:
        """Run it on outlines, where the file gives every size but the batch."""
        ports = self.inputs.values()
        shapes = [port.shape for port in ports if port.shape is not None and port.type == "float32"]
        if len(shapes) < len(ports) or not all(isinstance(size, int) for shape in shapes for size in shape[1:]):
            return
        errors = []
        # Squeeze drops a batch of one, and a Reshape may allow no other.
        for batch in (1, 2):
            sizes = [tuple(size if isinstance(size, int) else batch for size in shape) for shape in shapes]
            try:
                with suppress(UnknownValuesError):
                    self._compute(_devices.device("cpu"), dict(zip(self.inputs, map(outline, sizes), strict=True)))
                return
            except ModelError as error:
                errors.append(error)
        if sizes == shapes or all(
            isinstance(each, _NodeError) and each.operator in _BLIND_TO_THE_BATCH for each in errors
        ):
            raise errors[0]

    def _compute(self, device: Device, values: dict[str, Any]) -> dict[str, Tensor]:
        values |= self._constants
        for node, spent in self._steps:
            try:
                values[node.outputs[0]] = node.function(device, *map(values.get, node.inputs), **node.attributes)
            except (ArgumentError, ModelError) as error:
                raise _NodeError(node, error) from None
            # The last reference to a tensor frees it.
            for name in spent:
                del values[name]
        results = {}
        for name, port in self.outputs.items():
            shape = values[name].shape
            # Exporters often leave an output's batch as it was, when they let the input's vary.
            if port.shape and not _fits(shape, (None, *port.shape[1:]) if self._may_vary else port.shape):
                raise ModelError(f"the output {name!r} has shape {shape}, and the file declares {port.shape}")
            # A tensor of its own, as the caller may free it, and it may be a constant or an input.
            results[name] = values[name].reshape(shape)
        return results


def load(path: Path) -> Program:
    budget = Budget()
    graph = read_graph(path, budget)
    bind_functions(graph)
    simplify(graph, budget)
    program = Program(graph)
    program.try_shapes()
    return program


def _fits(shape: tuple[int, ...], declared: tuple[int | str | None, ...]) -> bool:
    sizes = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(size == other for size, other in sizes if isinstance(other, int))


def _read(name: str, port: Port, data: object) -> Value:
    value: Value = _floats(data) if port.type == "float32" else _integers(name, data)
    if port.shape is not None and not _fits(value.shape, port.shape):
        raise ArgumentError(f"the input {name!r} has shape {value.shape}, and the model takes {port.shape}")
    return value


def _floats(data: object) -> Tensor:
    return data if isinstance(data, Tensor) else tensor(data)


def _integers(name: str, data: Any) -> Integers:
    nested = data.tolist() if hasattr(data, "tolist") else data
    shape, flat = tensor(nested).shape, [nested]
    for _ in shape:
        flat = [item for row in flat for item in row]
    try:
        return Integers(getattr(data, "shape", shape), tuple(map(operator.index, flat)))
    except TypeError:
        raise ArgumentTypeError(f"the input {name!r} is {reprlib.repr(nested)}; it must be integers") from None
