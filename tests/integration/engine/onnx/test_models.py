"""Graphs that ONNX's own cases leave out, against ONNX Runtime; and the command."""

import json
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from onnx.reference import ReferenceEvaluator

from support.machine import CHECKOUT
from support.onnx_models import model_of, node, normal, runtime_answers, small_classifier
from support.wheels import compile_c

SAMPLE = CHECKOUT / "engine/tests/model"


def inputs_for(model):
    shapes = {
        port.name: [size.dim_value or 3 for size in port.type.tensor_type.shape.dim] for port in model.graph.input
    }
    return {name: normal(*shape, seed=seed) for seed, (name, shape) in enumerate(shapes.items())}


@pytest.fixture
def agree(load, device):
    def check(model, reference=runtime_answers):
        inputs = inputs_for(model)
        expected, outputs = reference(model, inputs), load(model).run(inputs, device)
        assert list(outputs) == list(expected)
        for name, wanted in expected.items():
            message = str(model.graph.node)
            numpy.testing.assert_allclose(outputs[name], wanted, 1e-4, 1e-4, err_msg=message, strict=True)

    return check


def random_window(dice, axes):
    kernel, strides, dilations = (
        [dice.choice(sizes) for _ in range(axes)] for sizes in [(1, 2, 3, 3, 5), *[(1, 1, 2, 3)] * 2]
    )
    sides = [
        (size - 1) * gap + dice.choice([1, 2, 4, 7, 8, 16, 33]) for size, gap in zip(kernel, dilations, strict=True)
    ]
    return sides, {"kernel_shape": kernel, "strides": strides, "dilations": dilations}


def test_random_convolutions(agree):
    dice = random.Random(0)
    for _ in range(250):
        sides, window = random_window(dice, dice.choice([1, 2, 2, 2, 2]))
        if set(window["dilations"]) == {1} and dice.random() < 0.5:
            # Where the stride passes the kernel, ONNX Runtime pads by a negative amount, and ONNX's reference does not.
            window |= {"auto_pad": dice.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
            window["strides"] = [*map(min, window["strides"], window["kernel_shape"])]
        elif dice.random() < 0.8:
            window["pads"] = [dice.randrange(4) for _ in sides * 2]
        group, channels, filters = (dice.choice(sizes) for sizes in [(1, 1, 2, 5), (1, 1, 3, 17), (1, 2, 5, 12, 70)])
        weights = {"w": normal(group * filters, channels, *window["kernel_shape"]), "b": normal(group * filters)}
        nodes = [node("Conv", dice.choice(["x w", "x w b"]), "y", group=group, **window)]
        agree(model_of(nodes, {"x": [dice.choice([1, 3]), group * channels, *sides]}, **weights))


@pytest.mark.parametrize(
    ("x", "w"), [((5, 16, 80, 81), (9, 16, 3, 3)), ((2, 70, 48, 48), (14, 70, 1, 1)), ((3, 40, 50, 50), (40, 1, 3, 3))]
)
def test_convolutions_of_several_spans_and_threads(agree, x, w):
    nodes = [node("Conv", "x w", "y", group=x[1] // w[1], auto_pad="SAME_UPPER")]
    agree(model_of(nodes, {"x": x}, w=normal(*w)))


def test_random_pools(agree):
    dice = random.Random(1)
    for _ in range(250):
        sides, window = random_window(dice, dice.choice([1, 2, 2, 2, 3]))
        if dice.random() < 0.6:
            window["dilations"] = [1] * len(sides)
        window |= {
            "ceil_mode": dice.randrange(2),
            "pads": [dice.randrange(size) for size in window["kernel_shape"] * 2],
        }
        operator, extra = dice.choice([("MaxPool", {}), *(("AveragePool", {"count_include_pad": n}) for n in (0, 1))])
        if extra.get("count_include_pad") and max(window["dilations"]) > 1:
            window["ceil_mode"] = 0
        agree(model_of([node(operator, "x", "y", **window, **extra)], {"x": [2, 2, *sides]}, opset=22))


def test_random_broadcasts_and_products(agree):
    dice = random.Random(2)
    for _ in range(150):
        full = [dice.choice([2, 3, 19]) for _ in range(dice.randrange(4))]
        a, b = ([dice.choice([1, size]) for size in full[dice.randint(0, len(full)) :]] for _ in "ab")
        agree(model_of([node(dice.choice(["Add", "Sub", "Mul", "Div"]), "a b", "y")], {"a": a, "b": b}))
        rows, depth, columns = (dice.choice([1, 2, 5, 37, 150]) for _ in range(3))
        agree(model_of([node("MatMul", "a b", "y")], {"a": [*a[-2:], rows, depth], "b": [*b[-2:], depth, columns]}))
        flips = {"transA": dice.randrange(2), "transB": dice.randrange(2)}
        shapes = {"a": [rows, depth][:: 1 - 2 * flips["transA"]], "b": [depth, columns][:: 1 - 2 * flips["transB"]]}
        agree(model_of([node("Gemm", "a b", "y", **flips)], shapes))


CONV = node("Conv", "x w b", "c", pads=[1, 1, 1, 1])
CONSTANTS = {
    "w": normal(4, 4, 3, 3),
    "b": normal(4),
    "each": normal(4, 1, 1),
    "row": normal(4),
    "pads": [0, 0, 1, 2] * 2,
}
CONSTANTS |= {"one": numpy.float32(1), "zero": numpy.float32(0), "wide": [0, 1, 0, 0] * 2, "w6": normal(4, 6, 1, 1)}
# Each is near a pattern that loading fuses, and must not be taken for it.
NEAR_FUSIONS = {
    "read twice": [CONV, node("Relu", "c", "r"), node("Add", "r c", "y")],
    "added to itself": [CONV, node("Add", "c c", "y")],
    "scaled after the bounds": [CONV, node("Relu", "c", "r"), node("Mul", "r each", "y")],
    "scaled after the addend": [CONV, node("Add", "x c", "s"), node("Mul", "s each", "y")],
    "two addends": [CONV, node("Add", "c x", "s"), node("Sum", "s x", "y")],
    "two bounds": [CONV, node("Clip", "c  one", "r"), node("Relu", "r", "y")],
    "scaled along a row": [CONV, node("Mul", "c row", "y")],
    "subtracted from": [CONV, node("Sub", "each c", "y")],
    "subtracted and divided": [CONV, node("Sub", "c each", "s"), node("Div", "s each", "y")],
    "divided by zero": [CONV, node("Div", "c zero", "y")],
    "an addend that is made later": [CONV, node("Tanh", "x", "t"), node("Add", "c t", "y")],
    "an addend that broadcasts": [
        CONV,
        node("GlobalMaxPool", "x", "t"),
        node("Add", "c t", "s"),
        node("Relu", "s", "y"),
    ],
    "shared weights": [CONV, node("Mul", "c each", "m"), node("Conv", "m w b", "y")],
    "padded with ones": [node("Pad", "x pads one", "p"), node("Conv", "p w", "y")],
    "padded by reflection": [node("Pad", "x pads", "p", mode="reflect"), node("Conv", "p w", "y")],
    "padded in channels": [node("Pad", "x wide", "p"), node("Conv", "p w6", "y")],
    "padded twice": [node("Pad", "x pads", "p"), node("Conv", "p w", "y", auto_pad="SAME_LOWER", strides=[2, 2])],
    "in no order": [node("Relu", "c", "y"), CONV],
}


@pytest.mark.parametrize("name", NEAR_FUSIONS)
def test_fusing_changes_no_result(agree, name):
    agree(model_of(NEAR_FUSIONS[name], {"x": [2, 4, 5, 4]}, **CONSTANTS))


def test_an_output_is_not_fused_away(agree):
    agree(model_of([CONV, node("Relu", "c", "y")], {"x": [2, 4, 5, 4]}, "c y", **CONSTANTS))


@pytest.mark.parametrize(
    "early",
    [
        node("Softmax", "x", "y"),
        node("Clip", "x", "y", min=-0.5),
        node("Pad", "x", "y", pads=[0, 0, 1, -1, 0, 0, 2, 0], value=3.0),
        node("Slice", "x", "y", starts=[1, -3], ends=[99, -1], axes=[1, 3]),
        node("ReduceMean", "x", "y", axes=[0, 2], keepdims=0),
        node("Unsqueeze", "x", "y", axes=[4, 0]),
        node("Dropout", "x", "y mask", ratio=0.3),
    ],
    ids=lambda each: each.op_type,
)
def test_opset_9(agree, early):
    agree(model_of([early], {"x": [2, 4, 5, 4]}, opset=9))


def test_a_squeeze_that_would_drop_a_batch_of_one(agree):
    nodes = [node("GlobalAveragePool", "x", "p"), node("Squeeze", "p", "s"), node("Gemm", "s w", "y")]
    agree(model_of(nodes, {"x": ["batch", 4, 5, 5]}, {"y": ["batch", 3]}, w=normal(4, 3)))


def test_an_even_lrn_reaches_forward(agree):
    """ONNX Runtime refuses it. The reference counts channels by the batch, so those are as many."""
    model = model_of([node("LRN", "x", "y", size=4, alpha=2.0)], {"x": [6, 6, 2, 2]})
    agree(model, lambda model, inputs: {"y": ReferenceEvaluator(model).run(None, inputs)[0]})


def test_loading_leaves_two_convolutions_and_each_tensor_goes_after_its_last_use(felloe, load, monkeypatch):
    chain = load(model_of([node("Tanh", f"t{n}", f"t{n + 1}") for n in range(9)], {"t0": [1000]}, "t9"))
    classifier, calls = load(small_classifier()), []
    for name in ("tanh", "convolve", "add", "multiply", "relu", "clip", "pad", "transpose"):

        def counted(*arguments, name=name, original=getattr(felloe.Device, name), **options):  # noqa: B008
            calls.append((name, felloe.live_bytes()))
            return original(*arguments, **options)

        monkeypatch.setattr(felloe.Device, name, counted)
    chain.run({"t0": normal(1000)}, "cpu")
    assert len({live for _, live in calls}) == 1
    classifier.run({"x": normal(1, 3, 17, 19)}, "cpu")
    assert [name for name, _ in calls[9:]] == ["convolve", "convolve"]


def test_threads_share_a_model_at_any_batch(load, device):
    source = small_classifier()
    model, batches = load(source), [{"x": normal(size, 3, 17, 19)} for size in (1, 2, 7) * 4]
    with ThreadPoolExecutor(4) as pool:
        for inputs, outputs in zip(batches, pool.map(lambda each: model.run(each, device), batches), strict=True):
            numpy.testing.assert_allclose(outputs["y"], runtime_answers(source, inputs)["y"], atol=1e-5)


def test_freeing_an_output_leaves_the_models_constant(load):
    model = load(model_of([node("Identity", "w", "y")], {}, w=normal(2)))
    model.run({}, "cpu")["y"].free()
    assert model.run({}, "cpu")["y"].tolist() == normal(2).tolist()


def test_the_engines_sample_is_this_model_with_onnx_runtimes_answer():
    """With WRITE_SAMPLES set, it writes them."""
    model, x = small_classifier(), normal(2, 3, 17, 19)
    answer = runtime_answers(model, {"x": x})["y"]
    if os.environ.get("WRITE_SAMPLES"):
        (SAMPLE / "small.onnx").write_bytes(model.SerializeToString())
        (SAMPLE / "y.json").write_text(json.dumps(answer.tolist()) + "\n")
        numpy.save(SAMPLE / "x.npy", x)
    stored = type(model).FromString((SAMPLE / "small.onnx").read_bytes())
    stored_answer = runtime_answers(stored, {"x": numpy.load(SAMPLE / "x.npy")})["y"]
    numpy.testing.assert_allclose(json.loads((SAMPLE / "y.json").read_text()), stored_answer, atol=1e-6)
    assert stored.graph.node == model.graph.node


@pytest.fixture
def command(felloe_site, tmp_path):
    def run(*arguments, flags=(), status=0, **variables):
        env = os.environ | {"PYTHONPATH": str(felloe_site), **variables}
        line = [sys.executable, *flags, "-m", "felloe", *arguments]
        result = subprocess.run(line, env=env, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert (result.returncode, "Traceback" in result.stderr) == (status, False), result.stderr
        return result

    return run


def assert_is_the_answer(printed):
    numpy.testing.assert_allclose(json.loads(printed)["y"], json.loads((SAMPLE / "y.json").read_text()), atol=1e-5)


@pytest.mark.parametrize("saved_as", [numpy.asfortranarray, numpy.float64, lambda x: x.astype(">f4")])
def test_the_command_reads_arrays_as_people_save_them_with_pure_protobuf(command, tmp_path, saved_as):
    numpy.save(tmp_path / "é x.npy", saved_as(numpy.load(SAMPLE / "x.npy")))
    arguments = ["run", SAMPLE / "small.onnx", "é x.npy", "--device=cpu"]
    assert_is_the_answer(command(*arguments, PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION="python").stdout)


def test_the_command_names_what_is_wrong(command, tmp_path):
    numpy.save(tmp_path / "bytes.npy", numpy.zeros(3, "uint8"))
    numpy.save(tmp_path / "small.npy", normal(3, 17, 19))
    (tmp_path / "short.npy").write_bytes((SAMPLE / "x.npy").read_bytes()[:-1])
    for inputs, words in [
        ([], "in this order: x"),
        (["absent.npy"], "cannot read absent.npy"),
        (["bytes.npy"], ".astype('float32')"),
        (["short.npy"], "too short"),
        (["small.npy"], "the model takes ('batch', 3, 17, 19)"),
        ([SAMPLE / "y.json"], "not a .npy file"),
    ]:
        assert words in command("run", SAMPLE / "small.onnx", *inputs, "--device=cpu", status=1).stderr
    assert "pip install protobuf" in command("run", SAMPLE / "small.onnx", flags=["-S"], status=1).stderr


def test_a_plugin_of_the_first_release_runs_what_it_has(command, tmp_path):
    """Its one operation is ReLU, and it has room only for small tensors."""
    sources = CHECKOUT / "tests/samples/plugin-v1"
    toy = compile_c((sources / "toy_plugin.c").read_text(), "-shared", "-fPIC", f"-I{sources}")
    (tmp_path / "libfelloe_toy.so").write_bytes(toy)
    arguments = ["run", SAMPLE / "small.onnx", SAMPLE / "x.npy", "--device=toy"]
    result = command(*arguments, FELLOE_LIBRARY_PATH=str(tmp_path))
    assert_is_the_answer(result.stdout)
    assert (
        "the CPU ran what toy:0 lacks: add, clip, convolve, matmul, mean, pool, relu (the toy is full)" in result.stderr
    )
    nodes = [node("Relu", "x", "r"), node("Conv", "r w", "c"), node("Sigmoid", "c", "y")]
    model, x = model_of(nodes, {"x": [1, 2, 5, 5]}, w=normal(2, 2, 3, 3)), normal(1, 2, 5, 5)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    numpy.save(tmp_path / "x.npy", x)
    result = command("run", "model.onnx", "x.npy", "--device=toy", FELLOE_LIBRARY_PATH=str(tmp_path))
    numpy.testing.assert_allclose(json.loads(result.stdout)["y"], runtime_answers(model, {"x": x})["y"], atol=1e-5)
    assert "lacks: convolve (the toy knows only relu), sigmoid (the toy knows only relu);" in result.stderr
