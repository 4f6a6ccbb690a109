"""Finds each node's function, or else lists everything in the model that felloe lacks."""

import functools
import inspect
import typing
from collections.abc import Iterator
from typing import Any, Literal

from felloe._errors import ModelError
from felloe._onnx.graph import Graph, Integers, Node, Unread
from felloe._onnx.operators import OPERATORS
from felloe._onnx.operators.shapes import FLOAT32
from felloe._onnx.operators.table import Operator
from felloe._onnx.read import as_constant
from felloe._onnx.schema import type_name
from felloe._tensor import Tensor

OPSETS = range(9, 30)
_KINDS: dict[str, type] = {"float32": Tensor, "int64": Integers, "int32": Integers}
_KIND_NAMES = {Tensor: "float32", Integers: "integers"}
_NAMES_SHOWN = 3

# Whether each value is a Tensor or Integers. One that is not here comes from something that has been listed.
Kinds = dict[str, type]

_signature = functools.cache(inspect.signature)


def bind_functions(graph: Graph) -> None:
    lacks: dict[str, list[str]] = {}
    if graph.opset not in OPSETS:
        lacks[f"opset {graph.opset}; export it with one from {OPSETS[0]} to {OPSETS[-1]}"] = []
    kinds: Kinds = {name: _KINDS[port.type] for name, port in graph.inputs.items() if port.type in _KINDS}
    for name in graph.inputs.keys() - kinds.keys():
        lacks.setdefault(f"an input that is {graph.inputs[name].type}", []).append(name)
    used = {*graph.outputs, *(name for node in graph.nodes for name in node.inputs)} - {""}
    for node in graph.nodes:
        for what in _lacks_of(node, graph, kinds, used):
            lacks.setdefault(what, []).append(node.name)
    for name, constant in graph.unread.items():
        lacks.setdefault(f"a constant that is {constant.type}", []).append(name)
    for name, port in graph.outputs.items():
        kind = type(graph.constants[name]) if name in graph.constants else kinds.get(name)
        if kind is Integers or (kind and port.type not in ("float32", "undeclared")):
            lacks.setdefault(f"an output that is {'integers' if kind is Integers else port.type}", []).append(name)
    if lacks:
        lines = (f"\n  {what}{_where(names)}" for what, names in sorted(lacks.items()))
        raise ModelError(f"it uses what felloe does not support:{''.join(lines)}")


def _where(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f" ({', '.join(map(repr, names[:_NAMES_SHOWN]))}{more})" if names else ""


def _lacks_of(node: Node, graph: Graph, kinds: Kinds, used: set[str]) -> Iterator[str]:
    if node.operator not in OPERATORS:
        with_attributes = f" with {', '.join(node.attributes)}" if node.operator == "Constant" else ""
        yield f"the operator {node.operator}{with_attributes}"
        return
    operator = OPERATORS[node.operator]
    _move_attributes_to_inputs(node, operator, graph)
    kinds |= {name: type(graph.constants[name]) for name in node.inputs if name in graph.constants}
    parameters = [*_signature(operator.function).parameters.values()][1:]
    attributes = {each.name: each for each in parameters if each.kind is each.KEYWORD_ONLY}
    if "opset" in attributes:
        node.attributes["opset"] = graph.opset
    on_integers = operator.on_integers if kinds.get(node.inputs[0] if node.inputs else "") is Integers else None
    node.function = on_integers or operator.function
    found = [
        *_attribute_lacks(node, attributes),
        *_input_lacks(node, [each for each in parameters if each.name not in attributes], kinds, bool(on_integers)),
        *_special_lacks(node, graph, used),
    ]
    yield from (f"{node.operator} {what}" for what in found)
    if not found and all(name in kinds for name in node.inputs if name):
        kinds[node.outputs[0]] = Integers if on_integers else _result_kind(node, kinds)


def _move_attributes_to_inputs(node: Node, operator: Operator, graph: Graph) -> None:
    for attribute, place in operator.became_inputs.items():
        if attribute in node.attributes and not any(node.inputs[place : place + 1]):
            name, value = f"{node.outputs[0]}\0{attribute}", as_constant(node.attributes.pop(attribute))
            node.inputs += [""] * (place + 1 - len(node.inputs))
            node.inputs[place] = name
            if isinstance(value, Unread):
                graph.unread[name] = value
            else:
                graph.constants[name] = value


def _attribute_lacks(node: Node, known: dict[str, inspect.Parameter]) -> Iterator[str]:
    for name, value in node.attributes.items():
        if name not in known:
            yield f"with the attribute {name}"
        elif not _fits(value, known[name].annotation):
            shown = type_name(value) if name == "to" and isinstance(value, int) else repr(value)[:40]
            yield f"with {name}={shown}"
    for name, parameter in known.items():
        if parameter.default is parameter.empty and name not in node.attributes:
            yield f"without the attribute {name}"


def _fits(value: object, annotation: Any) -> bool:
    if typing.get_origin(annotation) is Literal:
        return any(type(value) is type(each) and value == each for each in typing.get_args(annotation))
    if typing.get_origin(annotation) is tuple:
        return isinstance(value, tuple)
    return any(_fits(value, each) for each in typing.get_args(annotation)) or type(value) is annotation


def _input_lacks(node: Node, parameters: list[inspect.Parameter], kinds: Kinds, on_integers: bool) -> Iterator[str]:
    if parameters[-1].kind is inspect.Parameter.VAR_POSITIONAL:
        parameters = parameters[:-1] + parameters[-1:] * (len(node.inputs) - len(parameters) + 1)
    if any(node.inputs[len(parameters) :]):
        yield f"with {len(node.inputs)} inputs"
    del node.inputs[len(parameters) :]
    for place, parameter in enumerate(parameters):
        name = node.inputs[place] if place < len(node.inputs) else ""
        allowed = typing.get_args(parameter.annotation) or (parameter.annotation,)
        if not name and parameter.default is parameter.empty:
            yield f"without its input {place}"
        elif name in kinds and kinds[name] not in ((Integers,) if on_integers else allowed):
            yield f"with {_KIND_NAMES[kinds[name]]} as its input {place}"


def _special_lacks(node: Node, graph: Graph, used: set[str]) -> Iterator[str]:
    # Batch normalisation of early opsets trains if it has more outputs, used or not.
    for place, name in enumerate(node.outputs[1:], 1):
        if name in used or (name and node.operator == "BatchNormalization"):
            yield f"with its output {place}"
    if node.operator == "Dropout" and any(node.inputs[2:]):
        mode = graph.constants.get(node.inputs[2])
        if not isinstance(mode, Integers) or any(mode.values):
            yield "in training mode"
    if node.operator in ("MaxPool", "AveragePool"):
        yield from _pool_lacks(node.attributes)
    if node.operator == "Conv" and len(node.inputs) > 1:
        weights = graph.constants.get(node.inputs[1]) or graph.inputs.get(node.inputs[1])
        kernel = weights.shape[2:] if weights and weights.shape else node.attributes.get("kernel_shape")
        if isinstance(kernel, tuple) and len(kernel) > 2:
            yield f"in {len(kernel)} dimensions"


def _pool_lacks(attributes: dict[str, Any]) -> Iterator[str]:
    lists = [attributes.get(name, ()) for name in ("kernel_shape", "dilations", "pads")]
    kernel, dilations, pads = (each if isinstance(each, tuple) else () for each in lists)
    reaches = [(size - 1) * gap + 1 for size, gap in zip(kernel, dilations or (1,) * len(kernel), strict=False)]
    if any(pad >= reach > 0 for pad, reach in zip(pads, reaches * 2, strict=False)):
        yield "with pads as large as its kernel"
    # For these two, ONNX's reference and ONNX Runtime give different answers.
    if attributes.get("ceil_mode") and attributes.get("auto_pad") == "VALID":
        yield "with ceil_mode and auto_pad='VALID' at once"
    if attributes.get("ceil_mode") and attributes.get("count_include_pad") and max(dilations, default=1) > 1:
        yield "with dilations, ceil_mode and count_include_pad at once"


def _result_kind(node: Node, kinds: Kinds) -> type:
    if node.operator == "Cast":
        return Tensor if node.attributes["to"] == FLOAT32 else Integers
    if node.operator in ("CastLike", "ConstantOfShape"):
        return kinds[node.inputs[1]] if any(node.inputs[1:]) else Tensor
    kind: type = _signature(node.function).return_annotation
    return kind
