import json
import os
import subprocess
import sys

import pytest

from support.machine import wheelyard
from support.projects import PROJECT, write_files
from wheelyard import plan_wheels
from wheelyard.errors import BadInputError
from wheelyard.pipeline.plan import plan_jobs
from wheelyard.platforms.interpreter import PYTHONS
from wheelyard.project.cibw.table import build_identifier
from wheelyard.project.model import open_project

LAYERED = """
test-command = ["a", "b"]
test-requires = "pytest 'numpy >= 2' -r more.txt ."
test-groups = ["test"]
test-extras = "x,y"
test-skip = "*-macosx_*"
environment = 'A=1 B="$A 2" CC=gcc'
config-settings = "k=1 k=2 j=3"
before-all = "yum install x"
windows.test-command = "w"
[[tool.cibuildwheel.overrides]]
select = "*_{aarch64,ppc64le}"
inherit = { test-command = "prepend", environment = "append" }
test-command = "first"
environment = { C = "$B" }
[dependency-groups]
base = ["six"]
test = [{ include-group = "base" }]
"""


def project(folder, table):
    return write_files(folder, {"pyproject.toml": f"{PROJECT}[tool.cibuildwheel]\n{table}", "more.txt": "idna # c\n"})


def config_of(folder, target, builder="cross"):
    with open_project(folder) as opened:
        (job,) = plan_jobs(opened, [target], ["3.12"], builder=builder)
        return job.config


def planned(folder, **options):
    return [(wheel.target, wheel.python, *wheel.not_honoured) for wheel in plan_wheels(folder, **options)]


def test_layers_replace_or_inherit(tmp_path):
    config = config_of(project(tmp_path, LAYERED), "linux-aarch64")
    assert config.test_command == "first && a && b"
    assert config.test_requires == ("pytest", "numpy >= 2", "idna", "six")
    assert config.test_extras == ("x", "y")
    assert config.config_settings == {"k": ("1", "2"), "j": "3"}
    assert [each.name for each in config.assignments] == ["A", "B", "C"]
    assert config_of(tmp_path, "windows-amd64").test_command == "w"
    skipped = config_of(tmp_path, "macos-arm64")
    assert (skipped.test_command, skipped.test_requires) == (None, ())


def test_wheelyard_wins_key_by_key(tmp_path):
    own = '[tool.wheelyard]\ntest-requires = []\ntest-groups = []\nenvironment.B = "b"\nconfig-settings.k = "own"\n'
    config = config_of(project(tmp_path, LAYERED + own), "linux-x86_64")
    assert (config.test_command, config.test_requires) == ("a && b", ())
    assert config.config_settings == {"k": "own", "j": "3"}
    assert [each.name for each in config.assignments] == ["A"]


def test_cibuildwheel_does_not_get_its_table_twice(tmp_path):
    config = config_of(project(tmp_path, LAYERED), "linux-x86_64", "cibuildwheel")
    assert (config.test_command, config.config_settings, config.assignments) == (None, {}, ())


def test_plan_names_each_key_once(tmp_path):
    shown = wheelyard("plan", project(tmp_path, LAYERED), "--target", "all")
    assert (shown.stdout + shown.stderr).count("environment.CC") == 1
    (job,) = json.loads(wheelyard("plan", tmp_path, "--json").stdout)["jobs"]
    assert job["not_honoured"] == ["environment.CC", "test-requires (.)"]


@pytest.mark.parametrize(
    ("platform", "archs", "targets"),
    [
        ("linux", "x86_64,aarch64", "linux-x86_64,linux-aarch64"),
        ("macos", "x86_64,arm64", "macos-x86_64,macos-arm64"),
        ("windows", "AMD64", "windows-amd64"),
    ],
)
def test_selection_agrees_with_cibuildwheel(tmp_path, platform, archs, targets):
    project(tmp_path, 'build = "cp31{0,2,3}-* cp314-win*"\nskip = ["*musl*", "cp310-*_{aarch64,arm64} cp313-win*"]')
    command = [sys.executable, "-m", "cibuildwheel", "--print-build-identifiers", "--platform", platform]
    env = {name: value for name, value in os.environ.items() if not name.startswith("CIBW_")}
    theirs = subprocess.check_output([*command, "--archs", archs], cwd=tmp_path, env=env, text=True).split()
    with open_project(tmp_path) as opened:
        ours = [build_identifier(job.target, job.python) for job in plan_jobs(opened, [targets], [])]
    assert sorted(ours) == sorted(name for name in theirs if "t-" not in name)


def test_what_is_asked_for_by_name_is_built(tmp_path):
    project(tmp_path, 'build = "cp310-*"\nskip = "*-win* *_ppc64le"')
    assert {each[:2] for each in planned(tmp_path, targets=["all"], pythons=["3.10"])} == {
        (target, "3.10") for target in ("linux-x86_64", "linux-aarch64", "macos-arm64", "macos-x86_64")
    }
    assert planned(tmp_path, targets=["windows-amd64"], pythons=["3.10"]) == [("windows-amd64", "3.10", "skip")]
    assert planned(tmp_path, targets=["linux-x86_64"], pythons=["3.12"]) == [("linux-x86_64", "3.12", "build")]


def test_an_abi3_project_has_one_job_for_any_python(tmp_path):
    project(tmp_path, 'build = "cp310-*"\nconfig-settings = { "wheel.py-api" = "cp310" }')
    for pythons in ([], ["3.11"], ["all"], [str(each) for each in PYTHONS if not each.free_threaded]):
        (wheel,) = plan_wheels(tmp_path, pythons=pythons)
        assert "-cp310-abi3-" in wheel.file_name


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("linux = 3", "tool.cibuildwheel.linux must be a table"),
        ("skip = 3", "tool.cibuildwheel.skip cannot be 3"),
        ('skip = "*"', "leave out every target"),
        ("environment = 'A=\"open'", "tool.cibuildwheel.environment cannot be"),
        ("environment = 'A=1; make'", "tool.cibuildwheel.environment cannot be"),
        ("config-settings.cmake.args = 'x'", "config-settings cannot be"),
        ("overrides = [{ test-command = 'x' }]", "lacks the key 'select'"),
        ("overrides = [{ select = '*', inherit.environment = 'add' }]", "inherit cannot be"),
        ("test-command = 'x'\ntest-groups = ['absent']", "absent"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, table, message):
    with pytest.raises(BadInputError, match=message):
        plan_wheels(project(tmp_path, table), targets=["all"])


@pytest.mark.parametrize(
    ("command", "excluded", "not_honoured"),
    [
        ("auditwheel repair --exclude libc10.so --exclude=libtorch* -w {dest_dir} {wheel}", "libc10.so libtorch*", ""),
        ("delocate-wheel -e /opt/lib/libomp -w {dest_dir} -v {wheel}", "*libomp*", ""),
        ('python -m delvewheel repair --no-dll "a.dll;b.dll" -w {dest_dir} {wheel}', "a.dll b.dll", ""),
        ("auditwheel repair --exclude a.so --exclude $B {wheel}", "a.so", " (all but its exclusions)"),
        ("auditwheel repair --exclude a.so {wheel} && tar --exclude b.so", "a.so", " (all but its exclusions)"),
        ("delocate-wheel -e /opt/intel/lib -e torch/lib/ -w {dest_dir} {wheel}", "", " "),
        ("./repair.sh --exclude a.so", "", " "),
    ],
)
def test_the_repair_commands_exclusions_are_inherited(tmp_path, command, excluded, not_honoured):
    config = config_of(project(tmp_path, f"repair-wheel-command = '''{command}'''"), "x86_64")
    assert list(config.repair_exclude) == excluded.split()
    assert config.not_honoured == ((f"repair-wheel-command{not_honoured}".strip(),) if not_honoured else ())
