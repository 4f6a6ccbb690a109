"""Reads an ONNX file as a graph."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from felloe._errors import ModelError
from felloe._onnx.constants import Budget, read_constant
from felloe._onnx.graph import Graph, Integers, Node, Port, Unread, Value, in_order, needed
from felloe._onnx.schema import ModelProto, text, type_name
from felloe._tensor import Tensor, tensor

# protobuf's own limit.
LARGEST_FILE = 2**31 - 1
MOST_NODES = 100_000
_OWN_DOMAIN = (b"", b"ai.onnx")
# AttributeProto.AttributeType
_FLOAT, _INT, _STRING, _TENSOR, _FLOATS, _INTS = 1, 2, 3, 4, 6, 7
_CONSTANT_ATTRIBUTES = {"value", "value_float", "value_floats", "value_int", "value_ints"}

Reader = Callable[[Any], Value | Unread]


def read_graph(path: Path, budget: Budget) -> Graph:
    model = _parse(path)
    graph, read = model.graph, partial(read_constant, model=path, budget=budget)
    opsets = [each.version for each in model.opset_import if each.domain in _OWN_DOMAIN]
    if not (graph.output and opsets):
        raise ModelError("it has no outputs or no opset, so it is cut short or is no ONNX model; copy it again")
    if len(graph.node) > MOST_NODES:
        raise ModelError(f"it has {len(graph.node)} nodes, and the limit is {MOST_NODES}")
    sparse = {text(each.values.name): Unread("sparse") for each in graph.sparse_initializer}
    stored = {text(each.name): each for each in graph.initializer}
    if len(stored) < len(graph.initializer):
        raise ModelError("two of its constants have one name; export the model again")
    # Older files list their constants as inputs too.
    inputs = {name: _port(each) for each in graph.input if (name := text(each.name)) not in stored}
    outputs = {text(each.name): _port(each) for each in graph.output}
    nodes = [node for each in graph.node for node in _one_for_each_part(_node(each, read))]
    nodes = needed(in_order(nodes, [*inputs, *stored, *sparse], outputs), outputs)
    used = {*outputs, *(name for node in nodes for name in node.inputs)}
    constants = {name: read(each) for name, each in stored.items() if name in used}
    constants |= {name: each for name, each in sparse.items() if name in used}
    constants |= {node.outputs[0]: as_constant(*node.attributes.values()) for node in nodes if _is_constant(node)}
    return Graph(
        opset=opsets[0],
        inputs=inputs,
        outputs=outputs,
        constants={name: value for name, value in constants.items() if not isinstance(value, Unread)},
        unread={name: value for name, value in constants.items() if isinstance(value, Unread)},
        nodes=[node for node in nodes if not _is_constant(node)],
    )


def as_constant(attribute: object) -> Value | Unread:
    if isinstance(attribute, (Tensor, Integers, Unread)):
        return attribute
    if isinstance(attribute, int):
        return Integers((), (attribute,))
    if isinstance(attribute, tuple):
        return Integers.of(attribute)
    return Unread("string") if isinstance(attribute, str) else tensor(attribute).keep()


def _parse(path: Path) -> Any:
    try:
        if not path.is_file():
            raise ModelError("there is no such file")
        if path.stat().st_size > LARGEST_FILE:
            raise ModelError("it is over protobuf's limit of 2 GiB; export it with external data")
        data = path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read it: {error.strerror}") from None
    if data.startswith(b"version https://git-lfs"):
        raise ModelError("it is a Git LFS pointer, and not the model; run `git lfs pull`")
    try:
        return ModelProto.FromString(data)
    except DecodeError:
        raise ModelError("it is cut short, damaged or no ONNX model; copy or export it again") from None


def _port(proto: Any) -> Port:
    if not proto.type.HasField("tensor_type"):
        return Port("not a tensor" if proto.HasField("type") else "undeclared", None)
    declared = proto.type.tensor_type
    # Some exporters write -1 for a size that may vary.
    sizes = (
        each.dim_value if each.HasField("dim_value") and each.dim_value >= 0 else text(each.dim_param) or None
        for each in declared.shape.dim
    )
    return Port(type_name(declared.elem_type), tuple(sizes) if declared.HasField("shape") else None)


def _node(proto: Any, read: Reader) -> Node:
    operator = text(proto.op_type if proto.domain in _OWN_DOMAIN else proto.domain + b"." + proto.op_type)
    inputs, outputs = [*map(text, proto.input)], [*map(text, proto.output)] or [""]
    attributes = {text(each.name): _attribute(each, read) for each in proto.attribute}
    return Node(operator, text(proto.name) or outputs[0], inputs, outputs, attributes)


def _one_for_each_part(node: Node) -> list[Node]:
    """Every other operator has one output that felloe computes."""
    if node.operator != "Split":
        return [node]
    attributes = {"num_outputs": len(node.outputs), **node.attributes}
    return [
        Node(node.operator, node.name, [*node.inputs], [output], attributes | {"part": part})
        for part, output in enumerate(node.outputs)
    ]


def _attribute(proto: Any, read: Reader) -> object:
    """Integers are a tuple, and floats a list."""
    if proto.type == _TENSOR:
        return read(proto.t)
    plain = {_FLOAT: proto.f, _INT: proto.i, _STRING: text(proto.s), _FLOATS: [*proto.floats], _INTS: (*proto.ints,)}
    return plain.get(proto.type, Unread("graph, sparse tensor or list"))


def _is_constant(node: Node) -> bool:
    has_value = len(node.attributes) == 1 and node.attributes.keys() <= _CONSTANT_ATTRIBUTES
    return node.operator == "Constant" and has_value and len(node.outputs) == 1
