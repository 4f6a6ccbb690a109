"""Real models, exported by their own frameworks with the commands in engine/docs/onnx.md, and kept in the cache."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import CHECKOUT, run
from wheelyard.cache import Cache, fingerprint

_PYTORCH = ("torch==2.13.0", "timm==1.0.32", "onnx==1.24.0", "onnxscript==0.7.2")
_KERAS = ("keras==3.16.0", "tensorflow-cpu==2.22.1", "tf2onnx==1.17.0")
# Its trained weights are on no hub that can be relied on. One batch gives each normalisation real statistics, without
# which every image would give the same answer.
_MOBILENET = """
import keras, numpy
keras.utils.set_random_seed(0)
model = keras.applications.MobileNetV2(weights=None, classifier_activation=None)
for layer in model.layers:
    if isinstance(layer, keras.layers.BatchNormalization):
        layer.momentum = 0.0
model(numpy.random.standard_normal((8, 224, 224, 3)).astype("float32"), training=True)
model.export("FOLDER", format="tf_saved_model")
"""
SHAPES = {"resnet18.onnx": (3, 224, 224), "mobilenet_v2.onnx": (224, 224, 3), "model.onnx": (224, 224, 3)}


def exported(name: str) -> Path:
    """`model.onnx` is MobileNetV2 by way of a TensorFlow SavedModel."""
    section = (CHECKOUT / "engine/docs/onnx.md").read_text().partition("## Exporting")[2]
    pytorch, keras, tensorflow = re.findall(r"(?s)```\w+\n(.*?)```", section)[:3]
    commands = [["-c", _MOBILENET + keras], tensorflow.split()[1:]]
    packages: tuple[str, ...] = _KERAS
    if name == "resnet18.onnx":
        packages, commands = _PYTORCH, [["-c", f"import timm, torch\n{pytorch}"]]

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as site:
            run(sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable, "--target", site, *packages)
            for command in commands:
                run(sys.executable, "-S", *command, cwd=folder, env={**os.environ, "PYTHONPATH": site})

    return Cache.from_environment().entry(f"benchmarks/models-{fingerprint(packages, commands)[:8]}", fill) / name
