"""A small model on every device, with only protobuf. wheelyard's own tests compare many more with ONNX Runtime."""

import json
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import felloe

pytest.importorskip("google.protobuf")

# tests/integration/engine/onnx/test_models.py in wheelyard writes them, and holds the answer to ONNX Runtime's.
MODEL, IMAGES, ANSWER = (Path(__file__).with_name("model") / name for name in ("small.onnx", "x.npy", "y.json"))


def flat(rows):
    return [value for row in rows for value in row]


@pytest.fixture
def images():
    count = 2 * 3 * 17 * 19
    return felloe.tensor(struct.unpack(f"<{count}f", IMAGES.read_bytes()[-4 * count :]), (2, 3, 17, 19))


def test_it_agrees_with_onnx_runtime_and_keeps_only_its_result(device, images):
    with felloe.scope():
        model = felloe.load_onnx(MODEL)
    assert (model.inputs, model.outputs) == ({"x": ("batch", 3, 17, 19)}, {"y": ("batch", 5)})
    before = felloe.live_bytes()
    outputs = model.run({"x": images}, device)
    assert felloe.live_bytes() - before == 2 * 5 * 4
    assert flat(outputs["y"].tolist()) == pytest.approx(flat(json.loads(ANSWER.read_text())), abs=1e-5)
    assert model.cpu_fallbacks == {}


def test_the_command_prints_it():
    printed = subprocess.check_output([sys.executable, "-m", "felloe", "run", MODEL, IMAGES, "--device", "cpu"])
    assert flat(json.loads(printed)["y"]) == pytest.approx(flat(json.loads(ANSWER.read_text())), abs=1e-5)
