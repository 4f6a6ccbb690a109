import json
import subprocess
import sys
import tarfile
from dataclasses import replace

import pytest

from support.machine import CHECKOUT, wheelyard
from support.projects import write_files
from support.wheels import make_wheel
from wheelyard import BadInputError, CheckFailedError, PlannedWheel, Report, plan_wheels
from wheelyard.cache import Cache
from wheelyard.ci.cache_share import trim_cache
from wheelyard.ci.release import check_release, matrices, read_plan, wheels_to_export
from wheelyard.files import sha256_of
from wheelyard.platforms.interpreter import PYTHONS, RUNNING_PYTHON
from wheelyard.platforms.targets import TARGETS
from wheelyard.project.sources.listing import files_sha256
from wheelyard.report import Inputs, Trial, report_path, write_report
from wheelyard.sizes import parse_size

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
    return with_report(make_wheel(folder, files, tag=tag, **names), evidence=evidence)


def with_report(path, **fields):
    write_report(path, Report(wheel=path.name, sha256=sha256_of(path), size=1, target="", **fields))
    return path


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
    builds = {row["target"]: (row["cuda"], row["kits"]) for row in rows["build"]}
    assert (builds["windows-amd64"], builds["linux-ppc64le"]) == (("cu11,cu12,cu13", True), ("", False))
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


WHOLE = [
    replace(planned(target.name, f"demo-1.0-{python.tag}-{python.abi}-{target.platform_tag}.whl"), python=str(python))
    for target in TARGETS
    for python in PYTHONS
]


def test_a_whole_release_fits_githubs_limits():
    rows = matrices(WHOLE)
    assert sum(parse_size(row["cache"]) for row in rows["build"]) <= 10 * 1000**3
    assert {row["pythons"] for row in rows["build"]} == {"3.10,3.11,3.12,3.13,3.13t,3.14,3.14t,3.15,3.15t"}
    runs = {(row["target"], row["python"], row["runner"]): row for row in rows["hardware"]}
    assert len(runs) == len(rows["hardware"]) <= 256
    assert runs["windows-x86", "3.14t", "windows-2025"]["architecture"] == "x86"
    assert runs["musllinux-aarch64", "3.14t", "ubuntu-24.04-arm"]["program"] == "/opt/python/cp314-cp314t/bin/python"
    assert {runner for target, _, runner in runs if target == "macos-universal2"} == {"macos-15", "macos-15-intel"}
    with pytest.raises(BadInputError, match="at most 256"):
        matrices(WHOLE * 3)


def test_a_stable_abi_is_tested_on_the_oldest_python_that_the_runner_has():
    own = replace(planned("windows-arm64", "demo-1.0-cp310-cp310-win_arm64.whl"), python="3.10")
    stable = replace(own, file_name="demo-1.0-cp310-abi3-win_arm64.whl")
    assert [[row["python"] for row in matrices([each])["hardware"]] for each in (own, stable)] == [[], ["3.11"]]


def test_a_free_threaded_wheel_has_no_substitute(tmp_path):
    plan = [each for each in WHOLE if each.target == "macos-arm64" and each.python.startswith("3.14")]
    deliver(tmp_path, "cp310-abi3-macosx_11_0_arm64")
    with pytest.raises(CheckFailedError, match=r"cp314t-macosx_11_0_arm64\.whl is missing"):
        check_release(plan, tmp_path)
    deliver(tmp_path, "cp314-cp314t-macosx_11_0_arm64")
    assert len(check_release(plan, tmp_path)) == 2


def test_a_universal_wheel_must_pass_on_both_macs(tmp_path):
    def trial(runner, evidence="native"):
        return Trial(evidence=evidence, runner=runner, python="3.11.9", loaded=(), not_loaded={}, command=None)

    wheel = make_wheel(tmp_path, tag="cp311-cp311-macosx_11_0_universal2")
    plan, trials = [planned("macos-universal2", wheel.name)], [trial("Darwin 24.6.0 arm64, from a kit")]
    with_report(wheel, evidence="native", trials=[*trials, trial("Rosetta, from a kit", "emulated")])
    with pytest.raises(CheckFailedError, match="with the CPU x86_64"):
        check_release(plan, tmp_path)
    with_report(wheel, evidence="native", trials=[*trials, trial("Darwin 24.6.0 x86_64, from a kit")])
    assert check_release(plan, tmp_path) == [wheel]


@pytest.mark.parametrize("name", ["demo-1.0.tar.gz", "*-*.tar.gz"])
def test_the_sdist_is_needed_and_must_be_the_wheels_source(tmp_path, name):
    def pack(text, version="1.0"):
        sources = write_files(tmp_path / "sources", {"setup.py": text})
        with tarfile.open(tmp_path / f"Demo-{version}.tar.gz", "w:gz") as archive:
            archive.add(sources, "Demo")
        return with_report(tmp_path / f"Demo-{version}.tar.gz"), files_sha256(sources, [sources / "setup.py"])

    plan, wheel = [planned("sdist", name), PLAN[2]], deliver(tmp_path, MAC)
    with pytest.raises(CheckFailedError, match=r"tar\.gz is missing"):
        check_release(plan, tmp_path)
    sdist, digest = pack("first")
    with_report(
        wheel,
        evidence="native",
        inputs=Inputs(
            source="",
            source_sha256=digest,
            python=None,
            source_date_epoch=0,
            config_settings={},
            environment=(),
            conan_packages=(),
        ),
    )
    assert check_release(plan, tmp_path, "v1.0") == [sdist, wheel]
    with pytest.raises(CheckFailedError, match="is not in the plan"):
        check_release(plan[1:], tmp_path)
    pack("second")
    with pytest.raises(CheckFailedError, match="not built from the sdist"):
        check_release(plan, tmp_path)
    sdist.unlink()
    pack("first", "1.1")
    with pytest.raises(CheckFailedError, match=r"is missing|several versions"):
        check_release(plan, tmp_path)


def test_a_cache_keeps_what_was_compiled_before_what_was_downloaded(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELYARD_CACHE_DIR", str(tmp_path))
    sizes = {"before-all/made": 600, "jobs-v1/job": 1, "conda/gcc": 500, "conda/python": 300}
    write_files(tmp_path, {f"{name}/file": "x" * size for name, size in sizes.items()} | {"locks/a": ""})
    trim_cache(Cache.from_environment(), 1000)
    assert [name for name in sizes if (tmp_path / name).exists()] == ["before-all/made", "conda/python"]
