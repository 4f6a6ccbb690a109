"""The main job: the engine's wheel for each Linux target."""

import hashlib
import json
import shutil
import zipfile

import pytest

from support.machine import CHECKOUT, wheelyard
from support.projects import build_one, members

ENGINE = CHECKOUT / "engine"
EVIDENCE = {"linux-x86_64": "native", "linux-aarch64": "emulated", "linux-ppc64le": "emulated"}
each_target = pytest.mark.parametrize("target", EVIDENCE)

CONVOLVE = """
import felloe, platform
device = felloe.device("cpu")
x, w = felloe.tensor([1.0] * 9, shape=(1, 1, 3, 3)), felloe.tensor([2.0] * 9, shape=(1, 1, 3, 3))
print(platform.machine(), device.conv2d(x, w).tolist(), device.description)
print(*{line.split(maxsplit=5)[5] for line in open("/proc/self/maps") if "openblas" in line}, sep="", end="")
"""


@each_target
def test_report_describes_the_wheel(felloe_build, target):
    wheel, report = felloe_build(target)
    stored = wheel.with_name(f"{wheel.name}.report.json")
    assert set(wheel.parent.iterdir()) == {wheel, stored}
    assert json.loads(stored.read_text()) == report
    assert (report["target"], report["evidence"]) == (target, EVIDENCE[target])
    assert (report["sha256"], report["size"]) == (hashlib.sha256(wheel.read_bytes()).hexdigest(), wheel.stat().st_size)
    (trial,) = report["trials"]
    assert set(trial["loaded"]) == {name for name in members(wheel) if ".so" in name}
    assert trial["command"] == "python -m pytest tests"
    assert [reference.partition("/")[0] for reference in report["inputs"]["conan_packages"]] == ["openblas"]
    assert {"wheelyard", "auditwheel", "conan", "cmake", "scikit-build-core"} <= set(report["tools"])
    steps = ["provision", "dependencies", "build", "repair", "audit", "install", "load", "test"]
    assert [step["name"] for step in report["steps"]] == steps


@each_target
def test_plan_foretells_the_build(felloe_build, target):
    wheel, report = felloe_build(target)
    (job,) = json.loads(wheelyard("plan", ENGINE, "-t", target, "--json").stdout)["jobs"]
    assert (job["file_name"], job["evidence"]) == (wheel.name, report["evidence"])


@each_target
def test_openblas_is_vendored_and_used(felloe_build, target):
    wheel, _ = felloe_build(target)
    (vendored,) = (name for name in members(wheel) if name.startswith("felloe.libs/libscipy_openblas"))
    answer, mapped = wheelyard("run", wheel, "--", "-c", CONVOLVE).stdout.splitlines()
    assert answer.startswith(f"{target.removeprefix('linux-')} [[[[18.0]]]]")
    assert "OpenBLAS" in answer
    assert mapped.endswith(f"site-packages/{vendored}")


@each_target
def test_openblas_licence_is_shipped(felloe_build, target):
    wheel, _ = felloe_build(target)
    (name,) = (name for name in members(wheel) if ".dist-info/licenses/openblas/" in name)
    with zipfile.ZipFile(wheel) as archive:
        assert b"The OpenBLAS Project" in archive.read(name)


def test_same_bytes_from_another_folder(felloe_build, tmp_path):
    wheel, _ = felloe_build("linux-aarch64")
    folder = tmp_path / "café 日本"
    copy = shutil.copytree(ENGINE, folder / "the engine", copy_function=shutil.copy)
    again, _ = build_one(copy, folder / "the wheels", "-t", "aarch64", "--no-test", "--no-cache")
    assert hashlib.sha256(again.read_bytes()).hexdigest() == hashlib.sha256(wheel.read_bytes()).hexdigest()
