"""The published xgboost wheels, split for compute capability 8.6."""

import functools
import re
import subprocess
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from support.cuda import cuobjdump, listed_codes
from support.machine import needs
from support.wheels import findings_of
from wheelyard import audit_wheel, split_wheels
from wheelyard.errors import CannotRunError
from wheelyard.gpu.manifest import read_manifest
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import target_of_wheel
from wheelyard.toolchain.runners.provision import provision_runner
from wheelyard.wheel import WheelReader
from wheelyard.workspace import open_workspace

LINUX, ARM, WINDOWS = "manylinux_2_28_x86_64", "manylinux_2_28_aarch64", "win_amd64"
SLOW_ARM = pytest.param(ARM, marks=pytest.mark.slow)
LIBRARY = "xgboost/lib/libxgboost.so"
TRAIN = """
import hashlib, sys
sys.path.insert(0, sys.argv[1])
import numpy, xgboost
assert xgboost.__file__.startswith(sys.argv[1]) and xgboost.build_info()["USE_CUDA"]
x = numpy.random.default_rng(0).random((500, 4))
y = x[:, 0] + x[:, 1] > 1
data = xgboost.DMatrix(x, label=y)
predictions = xgboost.train({"objective": "binary:logistic", "nthread": 1}, data, 10).predict(data)
assert ((predictions > 0.5) == y).mean() > 0.95
print(hashlib.sha256(predictions.tobytes()).hexdigest())
"""


@pytest.fixture(scope="session")
def whole(published_wheel):
    return lambda platform: published_wheel("xgboost==3.2.0", platform=platform)


@pytest.fixture(scope="session")
def split(whole, tmp_path_factory):
    @functools.cache
    def make(platform, shrink):
        output = tmp_path_factory.mktemp("xgboost")
        (wheel,) = split_wheels([whole(platform)], output, architectures=["8.6"], shrink=shrink).wheels
        return wheel.path

    return lambda platform, shrink=False: make(platform, shrink)


def unpack(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize(("platform", "megabytes"), [(LINUX, 37), (WINDOWS, 15)])
def test_the_split_is_small(whole, split, platform, megabytes):
    assert whole(platform).stat().st_size > 100e6
    assert split(platform).stat().st_size <= megabytes * 1e6


@pytest.mark.parametrize("platform", [LINUX, WINDOWS, SLOW_ARM])
def test_the_split_has_no_new_finding(whole, split, platform):
    before = set(findings_of(audit_wheel(whole(platform))))
    for shrink in (False, True):
        assert set(findings_of(audit_wheel(split(platform, shrink)))) <= before


# The Linux build of cuobjdump cannot read a DLL.
@pytest.mark.parametrize("platform", [LINUX, SLOW_ARM])
def test_cuobjdump_accepts_the_split(whole, split, platform, tmp_path):
    wheels = (whole(platform), split(platform), split(platform, shrink=True))
    original, pruned, shrunk = (unpack(wheel, tmp_path / str(index)) / LIBRARY for index, wheel in enumerate(wheels))
    before = Counter(listed_codes(original))
    kept = "sm_86" if "sm_86" in before else "sm_80"
    assert len(before) > 3
    assert Counter(listed_codes(pruned)) == Counter(listed_codes(shrunk)) == {kept: before[kept]}
    assert shrunk.stat().st_size < original.stat().st_size * 0.6

    def cubins(library):
        folder = library.parent / "cubins"
        folder.mkdir()
        said = cuobjdump(library, "-xelf", f"{kept}.cubin", folder=folder)
        return [Path(folder, name).read_bytes() for name in re.findall(r"\d: (\S+\.cubin)", said)]

    expected = cubins(original)
    assert len(expected) == before[kept]
    assert cubins(pruned) == cubins(shrunk) == expected
    # These cubins are CUDA 12's, whose ELF ABI is older than that of the pinned nvcc.
    with WheelReader(split(platform)) as reader:
        support = read_manifest(reader).gpu
    assert (support.lowest_cuda, support.lowest_driver) == ("12.0", "525.60.13")


@pytest.mark.parametrize("platform", [LINUX, pytest.param(WINDOWS, marks=pytest.mark.slow), SLOW_ARM])
def test_the_split_trains_the_same_model_on_the_cpu(whole, split, platform, tmp_path):
    with open_workspace("tests") as workspace:
        try:
            runner = provision_runner(workspace, target_of_wheel([platform]), [Interpreter(11)])
        except CannotRunError:
            needs(platform != WINDOWS, "wine64")
            raise
        # The wheels are unpacked, as installing one would fetch NCCL, which only several GPUs need.
        environment = runner.install(["numpy==2.3.4", "scipy==1.16.3"])

        def predictions(wheel, name):
            command = [*environment.python, "-c", TRAIN, environment.spell(unpack(wheel, tmp_path / name))]
            result = subprocess.run(command, env=environment.variables, capture_output=True, text=True, check=False)
            assert result.returncode == 0, result.stdout + result.stderr
            return result.stdout.strip()

        expected = predictions(whole(platform), "whole")
        assert len(expected) == 64
        assert predictions(split(platform), "split") == expected
        assert predictions(split(platform, shrink=True), "shrunk") == expected
