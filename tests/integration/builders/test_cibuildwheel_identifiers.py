"""What cibuildwheel is handed for each kind of identifier. No image is pulled, and nothing is compiled."""

import dataclasses
import shutil

import pytest
from cibuildwheel.options import CommandLineArguments, Options
from cibuildwheel.platforms import ALL_PLATFORM_MODULES, get_build_identifiers

from support.popular import release_wheels
from support.projects import extension_project
from wheelyard import build_wheels, plan_wheels
from wheelyard.builders.cibuildwheel.images import default_image, pinned_images
from wheelyard.builders.cibuildwheel.settings import prepare
from wheelyard.errors import BadInputError, MissingPrerequisiteError
from wheelyard.pipeline.plan import plan_jobs
from wheelyard.platforms.systems import LINUX
from wheelyard.platforms.targets import TARGETS
from wheelyard.process import Commands
from wheelyard.project.cibw.identifiers import known_builds
from wheelyard.project.cibw.table import read_table
from wheelyard.project.model import open_project

CONFIG = 'test-command = "python -m pytest"\ntest-requires = ["pytest"]\nenvironment.A = "b c"\n'
ANDROID = "cp313-android_arm64_v8a"


def pretend(monkeypatch, system, machine):
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: machine)


def test_cibuildwheel_accepts_the_settings_of_every_kind_of_identifier(tmp_path, monkeypatch):
    """The reader is cibuildwheel's private code. This machine stands in for an Arm Mac and for Windows on Arm."""
    source = extension_project(tmp_path / "demo", config=CONFIG)
    kinds = {(name[:2], build.target): name for name, build in known_builds().items()}
    for number, ((_, target), identifier) in enumerate(kinds.items()):
        label, root = target.system.label, tmp_path / str(number)
        pretend(monkeypatch, *(("Windows", "ARM64") if label == "windows" else ("Darwin", "arm64")))
        root.mkdir()
        with open_project(source) as project:
            (job,) = plan_jobs(project, [identifier], [], builder="cibuildwheel")
            own = read_table(project, job.target, job.python)
            env = prepare(project, job, own, root, root, test=True, contained=label == "linux").variables(label)
        arguments = dataclasses.replace(CommandLineArguments.defaults(), package_dir=source, only=own.identifier)
        options = Options(label, arguments, env)
        chosen = options.globals.build_selector, options.globals.architectures
        assert get_build_identifiers(ALL_PLATFORM_MODULES[label], *chosen) == [identifier]
        read = options.build_options(identifier)
        assert read.environment.as_dictionary(env)["A"] == "b c"
        assert read.test_requires == ["pytest"]
        # Phones take only `python -m`.
        assert (read.test_command == "python -m pytest") == (target not in TARGETS)
        assert bool(read.repair_command) == (label not in ("ios", "pyodide"))


def test_each_linux_targets_image_is_cibuildwheels_default(tmp_path):
    options = Options("linux", dataclasses.replace(CommandLineArguments.defaults(), package_dir=tmp_path), {})
    read = options.build_options(None)
    for target in (each for each in TARGETS if each.system == LINUX):
        theirs = read.musllinux_images if target.name.startswith("musl") else read.manylinux_images
        assert pinned_images(target)[default_image(target)] == theirs[target.machine]


def test_a_glibc_with_no_image_is_refused(tmp_path):
    with pytest.raises(BadInputError, match=r"no image of linux-armv7l with glibc 2\.17"):
        plan_wheels(extension_project(tmp_path, config='glibc = "2.17"'), targets=["armv7l"], builder="cibuildwheel")


@pytest.mark.parametrize(
    ("host", "identifier", "evidence"),
    [
        (("Linux", "x86_64"), "cp312-musllinux_i686", "native"),
        (("Linux", "x86_64"), "cp312-manylinux_armv7l", "emulated"),
        (("Linux", "x86_64"), "cp314-pyodide_wasm32", "inspected"),
        (("Darwin", "arm64"), "cp312-macosx_universal2", "native"),
        (("Darwin", "arm64"), "cp312-macosx_x86_64", "emulated"),
        (("Darwin", "x86_64"), "cp312-macosx_universal2", "inspected"),
        (("Windows", "AMD64"), "cp312-win32", "native"),
        (("Windows", "AMD64"), "cp312-win_arm64", "inspected"),
        (("Windows", "AMD64"), ANDROID, None),
        (("Linux", "x86_64"), "cp312-win32", None),
    ],
)
def test_the_host_decides_what_builds_and_runs(tmp_path, monkeypatch, host, identifier, evidence):
    pretend(monkeypatch, *host)
    try:
        (wheel,) = plan_wheels(extension_project(tmp_path), targets=[identifier], builder="cibuildwheel")
    except BadInputError as error:
        assert (evidence, "this is not one" in error.cause) == (None, True)
    else:
        assert wheel.evidence == evidence


def test_android_needs_its_sdk(tmp_path, monkeypatch):
    monkeypatch.delenv("ANDROID_HOME", raising=False)
    with pytest.raises(MissingPrerequisiteError, match="ANDROID_HOME"):
        build_wheels(extension_project(tmp_path), targets=[ANDROID], builder="cibuildwheel", output=tmp_path / "out")


@pytest.mark.parametrize("tagged", ["android_24", "android_21"])
def test_an_android_wheel_is_finished_and_audited(tmp_path, monkeypatch, tagged):
    """cibuildwheel only lists what it would build, and a published wheel stands in for its result."""
    (published,) = release_wheels("markupsafe==3.0.4", "cp313-android_24_arm64")
    run = Commands.run

    def stand_in(self, command, **options):
        if "cibuildwheel" not in command:
            return run(self, command, **options)
        assert run(self, [*command[:-2], "--print-build-identifiers", *command[-2:]], **options).split() == [ANDROID]
        shutil.copy(
            published, command[command.index("--output-dir") + 1] / published.name.replace("android_24", tagged)
        )
        return ""

    monkeypatch.setattr(Commands, "run", stand_in)
    monkeypatch.setenv("ANDROID_HOME", str(tmp_path))
    source = extension_project(tmp_path / "demo", config=CONFIG)
    (result,) = build_wheels(source, targets=[ANDROID], builder="cibuildwheel", output=tmp_path / "out")
    if tagged == "android_21":
        assert (result.failed_step, "API level 24" in str(result.error)) == ("audit", True)
        shutil.rmtree(result.log.parent)
    else:
        assert result.error is None
        assert (result.wheel.name, result.report.target) == (published.name, "android-arm64_v8a")
        assert (result.report.evidence, result.report.trials) == ("inspected", ())
        assert "cannot load binaries" in result.report.not_run_because
