"""The cibuildwheel builder's refusals and settings. Real containers are in the integration tests."""

import os
import subprocess
import sys

import pytest

from support.machine import CHECKOUT, wheelyard
from support.projects import CHECK_ANSWER, extension_project
from wheelyard import build_wheels, plan_wheels
from wheelyard.builders.cibuildwheel import builder as cibuildwheel
from wheelyard.builders.cibuildwheel import rootless as cibuildwheel_rootless
from wheelyard.builders.cibuildwheel.settings import prepare
from wheelyard.errors import BadInputError, MissingPrerequisiteError
from wheelyard.pipeline.plan import plan_jobs
from wheelyard.project.cibw.table import read_table
from wheelyard.project.model import open_project

BUILDER = ("--builder", "cibuildwheel")


def own_and_settings(source, root, target="linux-aarch64", *, test=True, cuda=()):
    with open_project(source) as project:
        job = plan_jobs(project, [target], ["3.11"], cuda, "cibuildwheel")[-1]
        own = read_table(project, job.target, job.test_pythons[0]).with_variables(job.target.system.label)
        return own, prepare(project, job, own, root, root, test=test, contained=target.startswith("linux"))


@pytest.mark.parametrize("target", ["windows-amd64", "macos-arm64"])
def test_another_system_is_refused_before_any_download(tmp_path, target):
    env = {"WHEELYARD_CACHE_DIR": tmp_path / "cache"}
    project = extension_project(tmp_path / "demo")
    result = wheelyard("build", project, *BUILDER, "--target", target, "-o", tmp_path / "out", env=env, status=2)
    assert "--builder cross" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["demo"]


@pytest.mark.parametrize(("offline", "words"), [("", "No Docker engine"), ("1", "WHEELYARD_OFFLINE")])
def test_a_missing_engine_and_offline_mode_are_prerequisites(tmp_path, offline, words):
    env = {"DOCKER_HOST": f"unix://{tmp_path}/none", "WHEELYARD_OFFLINE": offline}
    result = wheelyard("build", extension_project(tmp_path), *BUILDER, "-o", tmp_path / "out", env=env, status=3)
    assert words in result.stderr


def test_the_plan_says_what_will_run(tmp_path):
    planned = plan_wheels(extension_project(tmp_path), targets=["x86_64,aarch64,windows"], builder="cibuildwheel")
    assert [each.evidence for each in planned] == ["native", "emulated", "inspected"]


def test_the_projects_own_test_command_follows_its_overrides(tmp_path):
    config = """
    [tool.cibuildwheel]
    test-command = "everywhere"
    linux.test-command = ["one", "two"]
    [[tool.cibuildwheel.overrides]]
    select = "cp3{10,11}-*_aarch64"
    inherit.test-command = "append"
    test-command = "three"
    [[tool.cibuildwheel.overrides]]
    select = "*_ppc64le"
    test-command = "other"
    """
    _, settings = own_and_settings(extension_project(tmp_path, config=config), tmp_path)
    assert settings.test_command == "one && two && three"
    assert settings.options["test-command"].endswith('test "{wheel}" && one && two && three')


def test_skipped_tests_are_not_reported_but_binaries_still_load(tmp_path):
    config = '[tool.cibuildwheel]\ntest-command = "pytest"\ntest-skip = "*_aarch64"\n'
    _, settings = own_and_settings(extension_project(tmp_path, config=config), tmp_path)
    assert settings.test_command is None
    assert settings.options["test-command"].endswith('steps.py" test "{wheel}"')


def test_no_test_turns_off_the_projects_own_command(tmp_path):
    config = f'{CHECK_ANSWER}[tool.cibuildwheel]\ntest-command = "pytest"\n'
    _, settings = own_and_settings(extension_project(tmp_path, config=config), tmp_path, test=False)
    assert settings.variables("linux")["CIBW_TEST_COMMAND_LINUX"] == ""


@pytest.mark.parametrize("text", ["tool = 3", "tool.cibuildwheel.linux = 3", 'tool.cibuildwheel.overrides = "x"'])
def test_a_misshapen_table_is_bad_input(tmp_path, text):
    (extension_project(tmp_path) / "cibuildwheel.toml").write_text(text)
    with pytest.raises(BadInputError, match=r"cibuildwheel\.toml: tool.* must be a (table|list)"):
        plan_wheels(tmp_path, builder="cibuildwheel")


@pytest.mark.parametrize(
    ("config", "variables"),
    [
        ('[[tool.cibuildwheel.overrides]]\nselect = "*"\ninherit = "test-command: append"\ntest-command = "two"', {}),
        ("", {"CIBW_INHERIT": "test-command: append", "CIBW_TEST_COMMAND": "two"}),
        ("", {"CIBW_INHERIT": "test-command-linux: append", "CIBW_TEST_COMMAND_LINUX": "two"}),
    ],
)
def test_inherit_may_be_a_string(tmp_path, monkeypatch, config, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    project = extension_project(tmp_path, config=f'[tool.cibuildwheel]\ntest-command = "one"\n{config}')
    assert own_and_settings(project, tmp_path)[1].test_command == "one && two"


def test_a_variants_architectures_are_passed_on(tmp_path):
    _, settings = own_and_settings(CHECKOUT / "engine", tmp_path, cuda=["cu13"])
    script = f'{settings.options["environment"]}; echo "$CUDAARCHS|$CMAKE_ARGS"'
    shown = subprocess.check_output(["sh", "-c", script], env=settings.carried | {"CMAKE_ARGS": "-DOWN=1"}, text=True)
    archs, arguments = shown.strip().split("|")
    assert "110" in archs
    assert arguments == f"-DOWN=1 -DCMAKE_CUDA_ARCHITECTURES={archs}"
    assert "cmake.define.FELLOE_CUDA=ON" in settings.options["config-settings"]


@pytest.mark.parametrize("target", ["windows-amd64", "macos-arm64", "linux-ppc64le"])
def test_cibuildwheel_accepts_felloes_settings(tmp_path, target):
    own, settings = own_and_settings(CHECKOUT / "engine", tmp_path, target)
    # Unlike a listing of identifiers, this reads every option. It is cibuildwheel's private code.
    program = (
        "import os, sys; from cibuildwheel.options import *; arguments = CommandLineArguments.defaults()\n"
        "options = Options(sys.argv[1], arguments, os.environ).build_options(sys.argv[2])\n"
        "print(options.environment.as_dictionary(os.environ), options.config_settings)"
    )
    command = [sys.executable, "-c", program, target.partition("-")[0], own.identifier]
    env = os.environ | settings.variables(target.partition("-")[0])
    shown = subprocess.check_output(command, env=env, cwd=CHECKOUT / "engine", text=True)
    assert "'cmake.define.FELLOE_BLAS': 'openblas'" in shown


def test_a_mac_refuses_settings_that_it_would_ignore_until_it_has_the_framework(tmp_path, monkeypatch):
    """A folder stands in for python.org's framework, and this machine for the Mac."""
    versions = tmp_path / "Versions"
    (versions / "3.12").mkdir(parents=True)
    monkeypatch.setattr(cibuildwheel_rootless, "FRAMEWORK_VERSIONS", versions)
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.machine", lambda: "arm64")

    def check(name, config):
        with open_project(extension_project(tmp_path / name, config=config)) as project:
            (job,) = plan_jobs(project, ["macos-arm64"], ["3.11"], builder="cibuildwheel")
            cibuildwheel.check(project, job)

    brews = '[tool.cibuildwheel.macos]\nbefore-all = "brew install x"\n'
    check("plain", brews.replace("macos", "linux"))
    with pytest.raises(MissingPrerequisiteError, match=r"before-all.*Python 3\.11, which this Mac lacks"):
        check("brews", brews)
    (versions / "3.11").mkdir()
    check("brews", brews)


@pytest.mark.slow
def test_the_steps_for_a_mac_with_no_root_build_felloe(tmp_path, monkeypatch):
    """Linux stands in for the Mac, with its own compiler, and auditwheel for delocate."""
    monkeypatch.setattr(cibuildwheel.rootless, "is_needed", lambda own: True)
    (result,) = build_wheels(CHECKOUT / "engine", builder="cibuildwheel", output=tmp_path)
    assert result.error is None
    (trial,) = result.report.trials
    assert (trial.evidence, trial.runner) == ("native", "this machine")
    assert any("openblas" in member for member in trial.loaded)
    assert "cibuildwheel" not in result.report.tools
