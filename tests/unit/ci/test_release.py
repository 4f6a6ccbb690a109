import json
import subprocess
import sys
from dataclasses import replace

import pytest

from support.machine import CHECKOUT, wheelyard
from support.wheels import make_wheel
from wheelyard import BadInputError, CheckFailedError, PlannedWheel, Report, plan_wheels
from wheelyard.ci.release import check_release, matrices, read_plan, wheels_to_export
from wheelyard.files import sha256_of
from wheelyard.platforms.interpreter import RUNNING_PYTHON
from wheelyard.report import report_path, write_report

LINUX, MAC = "cp311-cp311-manylinux_2_28_x86_64", "cp311-cp311-macosx_11_0_arm64"
PART = {"demo_cu12_sm86-1.0.dist-info/wheelyard.json": '{"format_version": 1, "role": "part"}'}


def planned(target, name, cuda=None):
    return PlannedWheel(target=target, python="3.11", cuda=cuda, file_name=name, evidence="inspected", how_tested="")


PLAN = [
    planned("linux-x86_64", f"demo-1.0-{LINUX}.whl"),
    planned("linux-x86_64", f"demo_cu12_sm86-1.0-{LINUX}.whl", "cu12"),
    planned("macos-arm64", f"demo-1.0-{MAC}.whl"),
]
DYNAMIC = [replace(each, file_name=each.file_name.replace("demo", "*").replace("1.0", "*")) for each in PLAN]


def deliver(folder, tag, files=None, *, evidence="native", **names):
    wheel = make_wheel(folder, files, tag=tag, **names)
    write_report(wheel, Report(wheel=wheel.name, sha256=sha256_of(wheel), size=1, target="", evidence=evidence))
    return wheel


@pytest.fixture
def wheels(tmp_path):
    return [
        deliver(tmp_path, "cp311-cp311-manylinux_2_17_x86_64.manylinux_2_28_x86_64"),
        deliver(tmp_path, LINUX, PART, name="demo_cu12_sm86", evidence="inspected"),
        deliver(tmp_path, "cp310-abi3-macosx_11_0_arm64"),
    ]


def step(*arguments):
    command = [sys.executable, "-m", "wheelyard.cli.workflow", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("plan", [PLAN, DYNAMIC])
@pytest.mark.parametrize("tag", [None, "v1.0", "1.0.0"])
def test_a_complete_release_passes(tmp_path, wheels, plan, tag):
    assert check_release(plan, tmp_path, tag) == wheels


@pytest.mark.parametrize("plan", [PLAN, DYNAMIC])
@pytest.mark.parametrize("index", range(3))
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda wheel: wheel.unlink(), "is missing"),
        (lambda wheel: report_path(wheel).unlink(), "has no report"),
        (lambda wheel: report_path(wheel).write_text("{"), "not valid JSON"),
        (lambda wheel: wheel.write_bytes(wheel.read_bytes()[:-2] + b"\1\0!"), "SHA-256 differs"),
    ],
)
def test_each_wheel_is_needed_with_a_report_of_its_bytes(tmp_path, wheels, plan, index, damage, message):
    damage(wheels[index])
    with pytest.raises(CheckFailedError, match=message):
        check_release(plan, tmp_path)


@pytest.mark.parametrize(
    ("plan", "tag", "options", "message"),
    [
        (PLAN, MAC, {"evidence": "emulated"}, "has not passed on a real machine"),
        (PLAN, MAC, {"version": "1.1"}, "is missing"),
        (DYNAMIC, MAC, {"version": "1.1"}, "several versions: 1.0, 1.1"),
        (PLAN, "cp312-cp312-macosx_11_0_arm64", {}, "is missing"),
        (PLAN, "cp312-abi3-macosx_11_0_arm64", {}, "is missing"),
        (PLAN, "cp311-cp311-macosx_11_0_x86_64", {}, "is not in the plan"),
    ],
)
def test_another_wheel_does_not_take_a_planned_ones_place(tmp_path, wheels, plan, tag, options, message):
    wheels[2].unlink()
    deliver(tmp_path, tag, **options)
    with pytest.raises(CheckFailedError, match=message):
        check_release(plan, tmp_path)


@pytest.mark.parametrize("tag", ["v1.1", "v1.0rc1", "nightly", ""])
def test_the_tag_must_be_the_version(tmp_path, wheels, tag):
    with pytest.raises(CheckFailedError, match=r"it should be v1\.0"):
        check_release(PLAN, tmp_path, tag)


def test_kits_are_made_of_cpu_wheels_that_have_a_runner(tmp_path, wheels):
    assert list(wheels_to_export(PLAN, tmp_path, "macos-arm64")) == [("3.11", wheels[2])]
    assert list(wheels_to_export(PLAN, tmp_path, "linux-x86_64")) == [("3.11", wheels[0])]


def test_felloes_matrices():
    rows = matrices(plan_wheels(CHECKOUT / "engine", targets=["all"], cuda=["all"]))
    assert len(rows["build"]) == 6
    assert {"target": "windows-amd64", "cuda": "cu11,cu12,cu13", "kits": True} in rows["build"]
    assert {"target": "linux-ppc64le", "cuda": "", "kits": False} in rows["build"]
    assert [(row["target"], row["python"]) for row in rows["hardware"]] == [
        (target, str(RUNNING_PYTHON))
        for target in ("linux-x86_64", "linux-aarch64", "macos-arm64", "macos-x86_64", "windows-amd64")
    ]


@pytest.mark.parametrize("text", ["", "[]", '{"jobs": []}', '{"error": {}}'])
def test_an_empty_plan_does_not_make_a_complete_release(tmp_path, text):
    (tmp_path / "plan.json").write_text(text)
    with pytest.raises(BadInputError, match="lists no jobs"):
        read_plan(tmp_path / "plan.json")


def test_the_steps_read_what_plan_prints(tmp_path):
    plan = tmp_path / "plan.json"
    plan.write_text(wheelyard("plan", CHECKOUT / "tests/samples/tiny", "--json").stdout)
    outputs = dict(line.split("=", 1) for line in step("matrix", plan).stdout.splitlines())
    assert [json.loads(outputs[name])[0]["target"] for name in ("build", "hardware")] == ["linux-x86_64"] * 2
    failed = step("check", plan, tmp_path)
    assert (failed.returncode, "is missing" in failed.stderr) == (1, True)
    deliver(tmp_path, "py3-none-manylinux_2_28_x86_64", name="tiny")
    assert step("check", plan, tmp_path, "--tag", "v1.0").returncode == 0


def test_a_target_with_no_cpu_wheel_exports_no_kits():
    (row,) = matrices(plan_wheels(CHECKOUT / "examples/torch-softclip", targets=["x86_64"], cuda=["all"]))["build"]
    assert (row["cuda"], row["kits"]) == ("pt214,pt28", False)
