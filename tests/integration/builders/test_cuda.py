"""CUDA variants, through nvcc on the example project and through NVRTC on the engine."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.metadata import Metadata

from support.cuda import cuobjdump
from support.fatbins import container
from support.machine import CHECKOUT, needs, wheelyard
from support.projects import build, members
from support.splits import containers_in, dist_info_file, manifest_of, members_of
from support.wheels import MANYLINUX
from wheelyard import plan_wheels, read_report
from wheelyard.ci.release import check_release

EXAMPLE = CHECKOUT / "examples/saxpy"
ENGINE = CHECKOUT / "engine"
NATIVE = ("--target", "linux-x86_64")


def codes_in(wheel):
    libraries = (data for name, data in members_of(wheel).items() if name.endswith((".so", ".dll")))
    return sorted({name for data in libraries for entries in containers_in(data).values() for name, _ in entries})


def edited_example(folder, file, old, new):
    project = shutil.copytree(EXAMPLE, folder / "saxpy")
    text = (project / file).read_text()
    assert old in text
    (project / file).write_text(text.replace(old, new))
    return project


@pytest.fixture(scope="module")
def example_wheels(tmp_path_factory):
    output = tmp_path_factory.mktemp("saxpy")
    build(EXAMPLE, output, "--cuda", "cu13", *NATIVE)
    return {path.name.partition("-")[0]: path for path in output.glob("*.whl")}


def test_nvcc_and_the_runtime_through_cmake(example_wheels):
    assert {name: codes_in(wheel) for name, wheel in example_wheels.items()} == {
        "saxpy": [],
        "saxpy_cu13_sm75": ["sm_75"],
        "saxpy_cu13_sm86": ["sm_86"],
        "saxpy_cu13_sm120": ["compute_120", "sm_120"],
    }
    report = read_report(example_wheels["saxpy_cu13_sm86"])
    assert (report.evidence, report.gpu_evidence) == ("native", "inspected")
    assert report.trials[0].loaded == ("saxpy/libsaxpy_cuda.so",)
    assert report.tools["nvidia-cuda-nvcc"].startswith("13.0")


def test_unchanged_parts_are_reused(example_wheels, tmp_path):
    results = build(EXAMPLE, tmp_path, "--cuda", "cu13", *NATIVE)
    assert [result["reused"] for result in results] == [True] * 4
    for wheel in example_wheels.values():
        assert read_report(tmp_path / wheel.name) == read_report(wheel)


def test_a_part_runs_and_travels_with_the_common_wheel_beside_it(example_wheels, tmp_path):
    part = example_wheels["saxpy_cu13_sm86"]
    assert re.fullmatch(r"cpu: \[12.0, 24.0\]\ncuda: .+\n", wheelyard("run", part, "--", "-m", "saxpy").stdout)
    wheelyard("test", part, "--export", tmp_path / "kit", "--python", "{}.{}".format(*sys.version_info))
    ran = subprocess.run([sys.executable, tmp_path / "kit/run.py"], capture_output=True, text=True, check=True)
    assert "cuda: " in ran.stdout
    assert "common wheel is not beside it" in wheelyard("test", shutil.copy(part, tmp_path), status=2).stderr


@pytest.mark.slow
def test_per_arch_compiles_each_architecture_alone(tmp_path):
    listed = 'toolkit = "13.0"\narchitectures = ["7.5", "8.6", "12.0+PTX"]'
    alone = 'toolkit = "12.9"\narchitectures = ["5.0", "9.0a"]\nper-arch = true'
    project = edited_example(tmp_path, "pyproject.toml", listed, alone)
    result = wheelyard("build", project, "--cuda", "all", *NATIVE, "-o", tmp_path / "out")
    fat = re.findall(r"the wheel with every architecture is (.+)", result.stderr)
    assert sorted(map(codes_in, fat)) == [["sm_50"], ["sm_90a"]]
    (part,) = (tmp_path / "out").glob("*_sm50-*.whl")
    assert manifest_of(part)["gpu"]["lowest_cuda"] == "12.0"


def test_a_build_that_ignores_the_list_delivers_no_part(tmp_path):
    own_list = "set(CMAKE_CUDA_ARCHITECTURES 80-real)\n  add_library(saxpy_cuda"
    project = edited_example(tmp_path, "CMakeLists.txt", "add_library(saxpy_cuda", own_list)
    cpu, cuda = build(project, tmp_path / "out", "--cuda", "cu13", *NATIVE, "--no-test", status=1)
    assert "lacks sm_75, sm_86, sm_120, compute_120" in cuda["error"]["cause"]
    assert [str(path) for path in (tmp_path / "out").glob("*.whl")] == [cpu["wheel"]]


@pytest.mark.parametrize("target", ["linux-aarch64", "windows-amd64"])
def test_the_runtime_and_a_launch_for_other_targets(tmp_path, target):
    needs(target != "windows-amd64" or shutil.which("wine"), "wine wine64")
    project = edited_example(tmp_path, "pyproject.toml", '"7.5", "8.6", "12.0+PTX"', '"8.6"')
    (result,) = build(project, tmp_path / "out", "--cuda", "cu13", "-t", target, "--layout", "drop-in", "--require-run")
    wheel, report = Path(result["wheel"]), result["report"]
    (library,) = (name for name in report["trials"][0]["loaded"] if "saxpy_cuda" in name)
    assert (wheel.parent.name, codes_in(wheel), report["evidence"]) == ("sm86", ["sm_86"], "emulated")
    assert ("experimental" in {each["rule"] for each in report["findings"]}) == (target == "windows-amd64")
    # The host code registers the kernel by the name that NVIDIA's tool finds in the machine code.
    data = members_of(wheel)[library]
    ((start, entries),) = ((start, each) for start, each in containers_in(data).items() if len(each[0][1]) > 3000)
    (tmp_path / "code.fatbin").write_bytes(packed := container(*(entry for _, entry in entries)))
    (kernel,) = re.findall(r"Function (\w+):", cuobjdump(tmp_path / "code.fatbin", "-res-usage", folder=tmp_path))
    assert f"\0{kernel}\0".encode() in data[:start] + data[start + len(packed) :]


def test_wheel_variants_are_built_planned_and_reused(tmp_path):
    project = edited_example(
        tmp_path, "pyproject.toml", '"7.5", "8.6", "12.0+PTX"]', '"8.0", "9.0"]\nlocal-version = "cu13"'
    )
    arguments = ("--cuda", "cu13", *NATIVE, "--layout", "variants")
    results = build(project, tmp_path / "out", *arguments)
    assert {path.name for path in (tmp_path / "out").glob("*") if not path.name.endswith(".report.json")} == {
        *(f"saxpy-1.0+cu13-{MANYLINUX}{label}.whl" for label in ("", "-cu13.0_sm80", "-cu13.0_sm90")),
        "saxpy-1.0+cu13-variants.json",
    }
    assert [each["report"]["evidence"] for each in results] == ["native"] * 3
    assert (
        len(
            check_release(
                plan_wheels(project, cuda=["all"], targets=["x86_64"], layout="variants"), tmp_path / "out", "v1.0"
            )
        )
        == 3
    )
    assert [each["reused"] for each in build(project, tmp_path / "again", *arguments)] == [True] * 3


def test_the_named_layout_names_the_flag_that_works(tmp_path):
    both = "set_target_properties(saxpy_cpu PROPERTIES INSTALL_RPATH $ORIGIN)\n  add_library(saxpy_cuda"
    project = edited_example(tmp_path, "CMakeLists.txt", "add_library(saxpy_cuda", both)
    _, cuda = build(project, tmp_path / "out", "--cuda", "cu13", *NATIVE, "--no-test", status=1)
    assert "--layout drop-in" in cuda["error"]["mend"]


@pytest.mark.parametrize("target", ["linux-x86_64", pytest.param("windows-amd64", marks=pytest.mark.slow)])
def test_the_engines_parts(felloe_build, felloe_cuda_build, target):
    needs(target != "windows-amd64" or shutil.which("wine"), "wine wine64")
    folder, (cpu, _) = felloe_cuda_build(target), felloe_build(target)
    planned = json.loads(wheelyard("plan", ENGINE, "-t", target, "--cuda", "cu12", "--json").stdout)["jobs"]
    assert {path.name for path in folder.glob("*.whl")} == {job["file_name"] for job in planned}
    assert (folder / cpu.name).read_bytes() == cpu.read_bytes()
    promised = {part["name"].replace("-", "_"): part["gpu"] for part in manifest_of(cpu)["parts"]}
    for part in folder.glob("felloe_cu12_*.whl"):
        name = part.name.partition("-")[0]
        gpu = name.rpartition("sm")[2]
        (library,) = (member for member in members(part) if ".dist-info/" not in member)
        assert library.startswith(f"felloe/parts/cu12-sm{gpu}/")
        assert codes_in(part) == (["compute_120", "sm_120"] if gpu == "120" else [f"sm_{gpu}"])
        assert read_report(part).trials[0].loaded == (library,)
        assert manifest_of(part)["gpu"] == promised[name]


def test_every_common_wheel_has_the_same_metadata(felloe_build):
    targets = ("linux-x86_64", "linux-aarch64", "linux-ppc64le", "macos-arm64", "windows-amd64")
    (text,) = {dist_info_file(felloe_build(target)[0], "METADATA") for target in targets}

    def required(extra, system, machine):
        where = {"extra": extra, "sys_platform": system, "platform_machine": machine}
        return [
            f"{each.name}{each.specifier}"
            for each in Metadata.from_email(text).requires_dist
            if each.marker.evaluate(where)
        ]

    assert required("cu12-sm86", "win32", "AMD64") == ["felloe-cu12-sm86==0.1.0"]
    assert required("cu12-sm87", "linux", "aarch64") == ["felloe-cu12-sm87==0.1.0"]
    assert required("cu12-sm87", "linux", "x86_64") == required("cu12-sm86", "darwin", "arm64") == []


@pytest.mark.slow
@pytest.mark.parametrize("target", ["linux-x86_64", "linux-aarch64", "windows-amd64"])
def test_all_the_engines_variants_are_reproducible(tmp_path, target):
    copy = shutil.copytree(ENGINE, tmp_path / "café 日本")
    first, second = (
        build(source, tmp_path / source.name[0], "-t", target, "--cuda", "all", "--no-cache")
        for source in (ENGINE, copy)
    )
    assert len(first) >= 27
    assert [each["report"]["sha256"] for each in first] == [each["report"]["sha256"] for each in second]
