"""Overrides, `--config` and the flags that go over `[tool.wheelyard]`."""

import pytest

from support.machine import wheelyard
from support.projects import extension_project, write_files
from wheelyard import BadInputError, plan_wheels
from wheelyard.pipeline.plan import plan_jobs
from wheelyard.project.cibw.not_honoured import describe_not_honoured
from wheelyard.project.model import open_project
from wheelyard.project.overlay import Overlay

OVERRIDES = """\
libraries = ["yaml"]
environment = { A = "1", B = "1" }
[[tool.wheelyard.overrides]]
targets = ["macos-*", "windows"]
libraries = []
environment.B = "2"
[[tool.wheelyard.overrides]]
targets = "macos-arm64"
python = "3.13"
macos = "14.0"
"""


def jobs_of(project, overlay=None):
    with open_project(project, overlay) as opened:
        jobs = plan_jobs(opened, ["aarch64", "macos-arm64", "windows"], ["3.12", "3.13"], (), None, None)
    return {job.label: job for job in jobs}


def test_an_override_sets_keys_for_what_it_selects(tmp_path):
    jobs = jobs_of(extension_project(tmp_path, config=OVERRIDES))
    assert {label for label, job in jobs.items() if job.config.libraries} == {
        "linux-aarch64 3.12",
        "linux-aarch64 3.13",
    }
    assert jobs["windows-amd64 3.12"].config.environment == {"A": "1", "B": "2"}
    assert [label for label, job in jobs.items() if "macosx_14_0" in job.file_name] == ["macos-arm64 3.13"]


def test_the_file_goes_over_the_project_and_flags_over_both(tmp_path):
    project = extension_project(tmp_path / "demo", config=OVERRIDES)
    text = '[tool.wheelyard]\nenvironment = { A = "file", C = "file" }\nconan.recipes = ["own"]'
    write_files(tmp_path, {"more.toml": text, "own/conanfile.py": ""})
    overlay = Overlay.of(tmp_path / "more.toml", {"B": "flag"}, {"key": ("a", "b")}, ["zlib"])
    config = jobs_of(project, overlay)["windows-amd64 3.12"].config
    assert config.environment == {"A": "file", "B": "flag", "C": "file"}
    assert (config.libraries, config.config_settings) == (("zlib",), {"key": ("a", "b")})
    assert config.conan.recipes == (str(tmp_path / "own"),)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[[overrides]]\nglibc = "2.17"', "selects nothing"),
        ('[[overrides]]\ntargets = "linx-*"', "matches no target"),
        ('[[overrides]]\npython = "3.12"\nlibrarys = []', "libraries"),
        ('[overrides]\npython = "3.12"', "double brackets"),
        ('libraries = ["a; b"]', "is not a library"),
        ("tool.wheelyard = 3", "table"),
        ('rust = "stable"', "not a version of Rust"),
    ],
)
def test_a_fault_in_the_file_names_it(tmp_path, text, words):
    (tmp_path / "more.toml").write_text(text)
    with pytest.raises(BadInputError, match=words) as caught:
        plan_wheels(extension_project(tmp_path / "demo"), config=tmp_path / "more.toml")
    assert "more.toml" in caught.value.cause


def test_a_variable_needs_its_value(tmp_path):
    assert "NAME=VALUE" in wheelyard("plan", extension_project(tmp_path), "--env", "A", status=2).stderr


def test_keys_that_may_change_the_wheel_are_named_first_and_apart():
    keys = ["build-verbosity", "test-requires (./a)", "environment.CC", "repair-wheel-command", "new-key"]
    matter, harmless = describe_not_honoured(keys)
    assert matter.endswith("may change the wheel: environment.CC, new-key, repair-wheel-command.")
    assert harmless.endswith("no effect on the wheel: build-verbosity, test-requires (./a).")
