"""Small ONNX models, written by the onnx package, and ONNX Runtime's answers for them."""

import numpy
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


def normal(*shape, seed=0):
    return numpy.random.default_rng([seed, *shape]).standard_normal(shape, "float32")


def node(operator, inputs, output, **attributes):
    return helper.make_node(operator, inputs.split(" "), output.split(), **attributes)


def model_of(nodes, inputs, outputs="y", *, opset=19, **constants):
    """`inputs` has shapes, and `outputs` is names or has shapes too. A constant that is no array is integers."""
    outputs = dict.fromkeys(outputs.split()) if isinstance(outputs, str) else outputs
    ports = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in each.items()]
        for each in (inputs, outputs)
    )
    stored = [numpy_helper.from_array(numpy.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "test", *ports, stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def runtime_answers(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return dict(zip((each.name for each in session.get_outputs()), session.run(None, inputs), strict=True))


def small_classifier():
    """It has one of each thing that loading folds or fuses."""
    nodes = [
        node("Pad", "x pads", "padded"),
        node("Conv", "padded w1", "a", strides=[2, 1]),
        node("BatchNormalization", "a scale bias mean variance", "b"),
        node("Relu", "b", "c"),
        node("Conv", "c w2", "d", group=8, auto_pad="SAME_UPPER"),
        node("Mul", "d factor", "e"),
        node("Add", "e c", "f"),
        node("Clip", "f low high", "g"),
        node("MaxPool", "g", "h", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
        node("ReduceMean", "h spatial", "i"),
        node("Shape", "i", "shape"),
        node("Gather", "shape first", "batch"),
        node("Concat", "batch rest", "flat", axis=0),
        node("Reshape", "i flat", "j"),
        node("Transpose", "w3", "columns"),
        node("Gemm", "j columns", "k"),
        node("Softmax", "k", "y"),
    ]
    weights = {"w1": normal(8, 3, 3, 3) / 5, "w2": normal(8, 1, 3, 3) / 3, "w3": normal(5, 8) / 3}
    weights |= {name: normal(8, seed=seed) for seed, name in enumerate(["scale", "bias", "mean"])}
    weights |= {"variance": normal(8) ** 2 + 1, "factor": normal(1, 8, 1, 1)}
    others = {"low": numpy.float32(0), "high": numpy.float32(6), "pads": [0, 0, 0, 1, 0, 0, 1, 2]}
    shapes = {"x": ["batch", 3, 17, 19]}, {"y": ["batch", 5]}
    return model_of(nodes, *shapes, **weights, **others, spatial=[2, 3], first=[0], rest=[-1])
