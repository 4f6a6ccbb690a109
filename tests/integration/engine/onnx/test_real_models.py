"""Models as PyTorch, Keras and TensorFlow export them."""

import json
import zipfile

import numpy
import onnxruntime
import pytest
from benchmarks.engine.exported import SHAPES, exported

from support.machine import wheelyard
from support.onnx_models import normal

pytestmark = pytest.mark.slow


def runtime_answer(path, x):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: x})[0]


@pytest.mark.parametrize("name", SHAPES)
def test_it_agrees_with_onnx_runtime(felloe, device, name):
    model = felloe.load_onnx(exported(name))
    for batch in (1, 3):
        x = normal(batch, *SHAPES[name])
        (found,) = model.run(dict.fromkeys(model.inputs, x), device).values()
        expected = runtime_answer(exported(name), x)
        numpy.testing.assert_allclose(found, expected, rtol=0, atol=1e-4, strict=True)
    assert abs(expected[0] - expected[1]).max() > 0.01


@pytest.mark.parametrize(
    "target", ["linux-aarch64", "linux-ppc64le", "linux-armv7l", "musllinux-x86_64", "windows-amd64"]
)
def test_resnet_gives_the_same_top_five_on_other_machines(felloe_build, published_wheel, tmp_path, target):
    model, x = exported("resnet18.onnx"), normal(1, 3, 224, 224)
    numpy.save(tmp_path / "x.npy", x)
    zipfile.ZipFile(published_wheel("protobuf", platform="any")).extractall(tmp_path)
    command = ["-m", "felloe", "run", model, "x.npy", "--device=cpu"]
    printed = wheelyard("run", felloe_build(target)[0], "--", *command, cwd=tmp_path).stdout
    found, expected = numpy.array(json.loads(printed)["logits"]), runtime_answer(model, x)
    assert found[0].argsort()[-5:].tolist() == expected[0].argsort()[-5:].tolist()
    numpy.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)
