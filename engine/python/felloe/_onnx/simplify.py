"""Computes what depends on no input, and fuses what follows a convolution into it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from felloe._devices import device
from felloe._errors import ArgumentError, ModelError
from felloe._onnx.constants import Budget
from felloe._onnx.graph import Graph, Integers, Node, Value, needed
from felloe._onnx.operators import arithmetic, shapes, windows
from felloe._onnx.operators.table import UnknownValuesError, floats_of
from felloe._tensor import Tensor, outline, tensor


@contextmanager
def blaming(node: Node) -> Iterator[None]:
    try:
        yield
    except (ArgumentError, ModelError) as error:
        raise ModelError(f"{node}: {error}") from None


def simplify(graph: Graph, budget: Budget) -> None:
    simplifier = _Simplifier(graph, budget)
    for node in graph.nodes:
        with blaming(node):
            simplifier.add(node)
    graph.nodes = needed([*simplifier.makers.values()], graph.outputs)
    used = {*graph.outputs, *(name for node in graph.nodes for name in node.inputs)}
    graph.constants = {name: value for name, value in graph.constants.items() if name in used}


class _Simplifier:
    def __init__(self, graph: Graph, budget: Budget) -> None:
        self._constants, self._budget, self._cpu = graph.constants, budget, device("cpu")
        self._uses = Counter([*graph.outputs, *(name for node in graph.nodes for name in node.inputs)])
        # In the order in which they run.
        self.makers: dict[str, Node] = {}

    def add(self, node: Node) -> None:
        if all(name in self._constants for name in node.inputs if name):
            self._fold(node)
            return
        fixed = all(name in self._constants for name in node.inputs[1:] if name)
        if fixed and node.operator == "BatchNormalization":
            epsilon = node.attributes.get("epsilon", 1e-5)
            scale, shift = arithmetic.scale_and_shift_of(self._cpu, self._values(node)[1:], epsilon)
            self._rewrite(node, arithmetic.scale_and_shift, {}, node.inputs[0], scale, shift)
        elif fixed and node.operator == "Clip":
            self._rewrite(node, arithmetic.clip_between, arithmetic.bounds(*self._values(node)[1:]), node.inputs[0])
        elif fixed and node.operator == "Conv" and len(self._values(node)[1].shape) == 4:
            self._begin_fusing(node)
        for place, name in enumerate(node.inputs):
            conv = self.makers.get(name)
            if conv and conv.function is windows.fused_conv and self._uses[name] == 1 and self._fuse(conv, node, place):
                # It moves to this node's place, by which all that it now reads has been made.
                del self.makers[name]
                conv.outputs = node.outputs[:1]
                self.makers[conv.outputs[0]] = conv
                return
        self.makers[node.outputs[0]] = node

    def _values(self, node: Node) -> list[Any]:
        return [self._constants.get(name) for name in node.inputs]

    def _fold(self, node: Node) -> None:
        values = self._values(node)
        # A small file can describe a huge constant, so its shape is found first.
        with suppress(UnknownValuesError):
            # A bound and a constant of padding are read as values.
            outlined = 1 if node.operator in ("Pad", "Clip") else len(values)
            outlines = [outline(each.shape) if isinstance(each, Tensor) else each for each in values[:outlined]]
            outlines += values[outlined:]
            if node.operator == "ConstantOfShape":
                self._budget.spend(outline(values[0].values).shape)
            elif node.operator not in ("Reshape", "Identity", "Unsqueeze", "Squeeze"):
                self._budget.spend(node.function(self._cpu, *outlines, **node.attributes).shape)
        self._keep(node.outputs[0], node.function(self._cpu, *values, **node.attributes))
        self._set_inputs(node)

    def _keep(self, name: str, value: Value) -> str:
        self._constants[name] = value.keep() if isinstance(value, Tensor) else value
        return name

    def _set_inputs(self, node: Node, *inputs: str | Tensor) -> None:
        """A constant is freed as soon as its last reader lets go."""
        earlier = node.inputs
        node.inputs = [each if isinstance(each, str) else self._keep(f"\0{id(each)}", each) for each in inputs]
        self._uses.update(node.inputs)
        self._uses.subtract(earlier)
        for name in earlier:
            if not self._uses[name]:
                self._constants.pop(name, None)

    def _rewrite(
        self, node: Node, function: Callable[..., Value], attributes: dict[str, Any], *inputs: str | Tensor
    ) -> None:
        node.function, node.attributes = function, attributes
        self._set_inputs(node, *inputs)

    def _begin_fusing(self, conv: Node) -> None:
        x, w, bias = [*conv.inputs, ""][:3]
        slides = windows.slides_of_filters(self._values(conv)[1], **conv.attributes)
        auto_pad = conv.attributes.get("auto_pad", "NOTSET")
        same = (slides, auto_pad) if auto_pad.startswith("SAME") else None
        slides = [slide.padded(auto_pad, 1) for slide in slides]
        if not same and (zeros := self._zeros_around(x)) and min(min(each.before, each.after) for each in slides) >= 0:
            x = self.makers[x].inputs[0]
            slides = [
                slide._replace(before=slide.before + before, after=slide.after + after)
                for slide, before, after in zip(slides, *zeros, strict=True)
            ]
        arguments = {"groups": conv.attributes.get("group", 1), "low": -math.inf, "high": math.inf}
        attributes = {"same": same, "arguments": arguments | windows.geometry(*slides)}
        self._rewrite(conv, windows.fused_conv, attributes, x, w, bias, "")

    def _zeros_around(self, name: str) -> tuple[list[int], list[int]] | None:
        """The widths before and after the rows and columns, if a Pad node makes this value by adding only those."""
        pad = self.makers.get(name)
        if not pad or pad.operator != "Pad" or pad.attributes.get("mode", "constant") != "constant":
            return None
        _, pads, value, axes = [*self._values(pad), None, None][:4]
        if not isinstance(pads, Integers) or not all(each in self._constants for each in pad.inputs[1:] if each):
            return None
        before, after = shapes.widths_of(pads, axes, 4)
        is_zero = value is None or floats_of(value) == [0]
        return (
            (before[2:], after[2:])
            if is_zero and min(pads.values, default=0) >= 0 == sum(before[:2] + after[:2])
            else None
        )

    def _fuse(self, conv: Node, node: Node, place: int) -> bool:
        """The order within a fused convolution is: the weights, the bias, the addend, the bounds."""
        arguments, others = conv.attributes["arguments"], node.inputs[:place] + node.inputs[place + 1 :]
        if (arguments["low"], arguments["high"]) != (-math.inf, math.inf):
            return False
        if node.function in (arithmetic.relu, arithmetic.clip_between):
            arguments |= node.attributes or {"low": 0.0}
            return True
        if conv.inputs[3]:
            return False
        if linear := self._as_linear(node, place, self._values(conv)[1].shape[0]):
            self._absorb(conv, *linear)
            return True
        if node.operator in ("Add", "Sum") and len(others) == 1 and others[0] not in self._constants:
            self._set_inputs(conv, *conv.inputs[:3], others[0])
            self._set_inputs(node)
            return True
        return False

    def _as_linear(self, node: Node, place: int, filters: int) -> tuple[Tensor | None, Tensor | None] | None:
        """A finite factor and a term for each filter, if the node applies no more than those to this input."""
        values, cpu = self._values(node), self._cpu
        found: tuple[Tensor | None, Tensor | None]
        if node.function is arithmetic.scale_and_shift and values[1].shape == (filters,):
            found = values[1], values[2]
        elif node.operator in ("Add", "Mul") or (node.operator in ("Sub", "Div") and place == 0):
            other = values[1 - place]
            if other is None or (1,) * (4 - len(other.shape)) + other.shape not in ((1,) * 4, (1, filters, 1, 1)):
                return None
            each = cpu.expand(other, (1, filters, 1, 1)).reshape((filters,))
            inverse = {"Sub": arithmetic.negate, "Div": arithmetic.reciprocal}.get(node.operator, shapes.identity)
            found = (None, inverse(cpu, each)) if node.operator in ("Add", "Sub") else (inverse(cpu, each), None)
        else:
            return None
        return found if all(math.isfinite(value) for each in found if each for value in floats_of(each)) else None

    def _absorb(self, conv: Node, factor: Tensor | None, term: Tensor | None) -> None:
        cpu, (_, w, bias, _) = self._cpu, self._values(conv)
        filters = w.shape[0]
        bias = bias or cpu.expand(tensor(0.0), (filters,))
        if bias.shape != (filters,):
            raise ModelError(f"the bias of {conv} has shape {bias.shape}; it must be ({filters},)")
        if factor:
            if self._uses[conv.inputs[1]] > 1:
                self._budget.spend(w.shape)
            w, bias = cpu.multiply(w, factor.reshape((filters, 1, 1, 1))), cpu.multiply(bias, factor)
        self._set_inputs(conv, conv.inputs[0], w, cpu.add(bias, term) if term else bias, "")
