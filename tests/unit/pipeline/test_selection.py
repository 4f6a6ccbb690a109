"""Which jobs the words of --target and --python give. cibuildwheel's own selection is the reference."""

import dataclasses

import pytest
from cibuildwheel.options import CommandLineArguments, Options
from cibuildwheel.platforms import ALL_PLATFORM_MODULES, get_build_identifiers

from support.projects import write_files
from wheelyard.errors import BadInputError
from wheelyard.pipeline import refusals
from wheelyard.pipeline.plan import plan_jobs
from wheelyard.platforms.targets import MAIN_TARGETS, TARGETS
from wheelyard.progress import Progress
from wheelyard.project.cibw.identifiers import known_builds
from wheelyard.project.cibw.table import build_identifier
from wheelyard.project.model import open_project

TABLE = "[tool.cibuildwheel]\n"


class Heard(Progress):
    def __init__(self):
        self.lines = []

    def message(self, job, text):
        self.lines.append(text)


@pytest.fixture
def heard():
    return Heard()


@pytest.fixture
def plan(tmp_path, heard):
    def run(text, targets, pythons=(), **options):
        head = '[project]\nname = "demo"\nversion = "1"\n' + (
            "" if "requires-" in text else 'requires-python = ">=3.10"\n'
        )
        with open_project(write_files(tmp_path, {"pyproject.toml": head + text})) as project:
            return plan_jobs(project, targets, pythons, progress=heard, **options)

    return run


def identifiers(jobs):
    return sorted(build_identifier(job.target, job.python) for job in jobs)


def cibuildwheels(folder, monkeypatch, platforms):
    """What it would build on x86_64 and Arm runners."""
    found = set()
    for platform, machine in ((platform, machine) for platform in platforms for machine in ("x86_64", "aarch64")):
        monkeypatch.setattr("platform.machine", lambda machine=machine: machine)
        arguments = dataclasses.replace(CommandLineArguments.defaults(), package_dir=folder)
        chosen = Options(platform, arguments, env={}).globals
        found |= {*get_build_identifiers(ALL_PLATFORM_MODULES[platform], chosen.build_selector, chosen.architectures)}
    return sorted(found)


@pytest.mark.parametrize(
    "table",
    [
        'archs = "all"',
        'archs = "auto"',
        'archs = "auto64"\nskip = "cp3??t-* *-musllinux_aarch64"',
        'archs = "native"\nbuild = "cp31{0,4,5}*"',
        'linux.archs = ["auto", "s390x", "armv7l"]\nmacos.archs = "universal2"\nwindows.archs = "x86,ARM64"',
        'archs = "all"\nbuild = "*t-*"\noverrides = [{ select = "*", skip = "*" }]',
    ],
)
def test_every_target_and_python_is_what_cibuildwheel_builds(plan, tmp_path, monkeypatch, table):
    ours = identifiers(plan(TABLE + table, ["*"], ["all"]))
    assert ours == cibuildwheels(tmp_path, monkeypatch, ["linux", "macos", "windows"])


@pytest.mark.parametrize("enable", ["", "pypy", "pypy-eol graalpy pyodide-eol", "all"])
def test_a_pattern_of_identifiers_is_what_cibuildwheel_builds(plan, tmp_path, monkeypatch, enable):
    text = f'requires-python = ">=3.9"\n{TABLE}archs = "all"\nenable = "{enable}"\nskip = "cp314-android*"'
    ours = plan(text, ["*-{many,musl}linux_*", "*-android_*,pyodide-*"], builder="cibuildwheel")
    assert identifiers(ours) == cibuildwheels(tmp_path, monkeypatch, ["linux", "android", "pyodide"])
    assert len({job.label for job in ours}) == len(ours)


def test_every_identifier_is_known():
    theirs = {
        each.identifier for module in ALL_PLATFORM_MODULES.values() for each in module.all_python_configurations()
    }
    assert {build_identifier(*build) for build in known_builds().values()} == theirs


def test_with_no_table_there_is_every_job(plan):
    assert len(plan('requires-python = ">=3.13"', ["*"], ["all"])) == len(TARGETS) * 6


@pytest.mark.parametrize(
    ("table", "pythons", "is_built"),
    [("", "all", False), ("", "all,3.13t", True), ('enable = ["cpython-freethreading"]', "all", True)],
)
def test_a_table_must_ask_for_313t(plan, table, pythons, is_built):
    assert ("cp313t-manylinux_x86_64" in identifiers(plan(TABLE + table, ["x86_64"], [pythons]))) == is_built


def test_all_and_the_default_pythons_keep_their_meaning(plan, heard):
    jobs = plan(f'{TABLE}build = "cp3*"\narchs = "auto"', ["all"])
    assert {(job.target, job.python_version) for job in jobs} == {
        (target, f"3.{minor}") for target in MAIN_TARGETS for minor in range(10, 15)
    }
    assert {job.target.name for job in jobs if job.config.not_honoured == ("archs",)} == {"linux-ppc64le"}
    assert heard.lines == ["build in [tool.cibuildwheel] also selects Python 3.14t, 3.15, 3.15t: pass --python all."]


def test_the_default_has_the_gil(plan):
    assert identifiers(plan(f'{TABLE}skip = "cp31[0-4]-*"', ["x86_64"])) == ["cp315-manylinux_x86_64"]


def test_a_free_threaded_python_has_no_share_in_an_abi3_wheel(plan):
    jobs = plan('[tool.scikit-build]\nwheel.py-api = "cp310"', ["x86_64"], ["3.14t", "3.12", "3.11"])
    assert [(job.python_version, job.file_name.split("-")[3]) for job in jobs] == [
        ("3.14t", "cp314t"),
        ("3.11", "abi3"),
    ]


def test_an_identifier_names_its_own_python(plan, heard):
    assert identifiers(plan("", ["cp314t-win32"], ["3.12"])) == ["cp314t-win32"]
    assert heard.lines == ["Python 3.12 is not built: an identifier names its own Python."]


def test_patterns_in_the_config(plan):
    text = '[tool.wheelyard]\ntargets = ["windows-*"]\noverrides = [{ targets = ["*-x8?"], test-command = "t" }]'
    commands = {job.target.name: job.config.test_command for job in plan(text, [])}
    assert commands == {"windows-amd64": None, "windows-arm64": None, "windows-x86": "t"}


@pytest.fixture
def obstacles(monkeypatch):
    """A stand-in for the cross builder's list: nothing for s390x, and no 3.15t."""

    def refuse(project, job):
        if job.target.cpu.name == "s390x" or job.python_version == "3.15t":
            raise BadInputError("It cannot be.")

    monkeypatch.setattr(refusals, "refuse_known_obstacles", refuse)


def test_what_a_pattern_chose_is_left_out_with_its_reason(plan, heard, obstacles):
    jobs = plan('requires-python = ">=3.15"', ["linux-s*", "linux-i686"], ["all"])
    assert identifiers(jobs) == ["cp315-manylinux_i686"]
    assert heard.lines == ["Left out: linux-s390x, linux-i686 (3.15t). It cannot be."]


@pytest.mark.parametrize(
    ("targets", "pythons"),
    [
        ("s390x,x86_64", "3.12"),
        ("s390x,x86_64", "all"),
        ("linux-*", "3.12,3.15t"),
        ("*-s390x", "all"),
        ("all", "3.15t"),
    ],
)
def test_what_is_named_is_refused(plan, obstacles, targets, pythons):
    with pytest.raises(BadInputError, match="It cannot be"):
        plan("", [targets], [pythons])


@pytest.mark.parametrize(
    ("text", "target", "builder", "message"),
    [
        ("", "cp313-android_arm64_v8a", "cross", "Only cibuildwheel builds for android-arm64_v8a"),
        ("", "pp311-manylinux_x86_64", "cross", "Only cibuildwheel builds for Python pypy3.11"),
        ("", "cp313-android_arm64", "cibuildwheel", "no identifier of cibuildwheel"),
        ("", "pp*", "cibuildwheel", "left out by cibuildwheel's enable or requires-python"),
        ("", "cp39-manylinux_x86_64", "cibuildwheel", "leaves out Python 3.9"),
        ("", "cp314-ios_arm64_iphoneos", "cibuildwheel", "only on a Mac"),
        (f'{TABLE}archs = "x68"', "*", "cross", "archs cannot be 'x68'"),
        (f'{TABLE}archs = "s390x"', "windows-*", "cross", "archs in .* leave out every target"),
    ],
)
def test_a_bad_choice_is_explained(plan, text, target, builder, message):
    with pytest.raises(BadInputError, match=message):
        plan(text, [target], builder=builder)
