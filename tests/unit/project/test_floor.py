import pytest

from support.projects import PROJECT, write_files
from wheelyard import plan_wheels
from wheelyard.errors import BadInputError
from wheelyard.pipeline.plan import plan_jobs
from wheelyard.platforms.targets import BUILD_MACHINE
from wheelyard.project.model import open_project

VARIABLE = "MACOSX_DEPLOYMENT_TARGET"
OLD_LINUX = "manylinux2014_x86_64.manylinux_2_17_x86_64.manylinux_2_28_x86_64"
IMAGE = "manylinux-x86_64-image"


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """The platform tags of a target's wheel, and what is not honoured."""
    monkeypatch.delenv(VARIABLE, raising=False)

    def plan(target, cibuildwheel="", own="", python="3.12", **options):
        text = f"{PROJECT}[tool.wheelyard]\n{own}\n[tool.cibuildwheel]\n{cibuildwheel}"
        write_files(tmp_path, {"pyproject.toml": text})
        (wheel,) = plan_wheels(tmp_path, targets=[target], pythons=[python], **options)
        return (wheel.file_name.removesuffix(".whl").rpartition("-")[2], *wheel.not_honoured)

    return plan


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("manylinux2014", (OLD_LINUX,)),
        ("quay.io/pypa/manylinux2014_x86_64:2024.01.08-1", (OLD_LINUX,)),
        ("quay.io/pypa/manylinux2014_x86_64@sha256:cc68", (OLD_LINUX,)),
        ("quay.io/pypa/manylinux_2_28_x86_64", ("manylinux_2_28_x86_64",)),
        ("manylinux_2_34", ("manylinux_2_28_x86_64", IMAGE)),
        ("example.org/team/manylinux2014_x86_64_cuda", ("manylinux_2_28_x86_64", IMAGE)),
    ],
)
def test_an_image_sets_the_glibc(plan, image, expected):
    assert plan("linux-x86_64", f'{IMAGE} = "{image}"') == expected


def test_an_image_counts_for_its_own_builds_and_after_the_key(plan):
    table = (
        f'{IMAGE} = "manylinux_2_28"\n[[tool.cibuildwheel.overrides]]\nselect = "cp310-*"\n{IMAGE} = "manylinux2014"'
    )
    assert plan("linux-x86_64", table, python="3.10") == (OLD_LINUX,)
    assert plan("linux-x86_64", table, 'glibc = "2.28"', python="3.10") == ("manylinux_2_28_x86_64",)
    assert plan("linux-x86_64", table, 'glibc = "2.17"') == (OLD_LINUX,)
    assert plan("linux-aarch64", table, python="3.10") == ("manylinux_2_28_aarch64",)
    assert plan("windows-amd64", table, 'glibc = "2.17"\nmacos = "10.13"') == ("win_amd64",)


def test_zig_has_no_old_glibc_for_ppc64le(plan):
    option = "manylinux-ppc64le-image"
    assert plan("ppc64le", f'{option} = "manylinux2014"', toolchain="zig") == ("manylinux_2_28_ppc64le", option)
    with pytest.raises(BadInputError, match=r"zig cannot build linux-ppc64le for glibc 2\.17"):
        plan("ppc64le", own='glibc = "2.17"', toolchain="zig")


@pytest.mark.parametrize(
    ("target", "python", "value", "expected"),
    [
        ("macos-x86_64", "3.12", "10.14", ("macosx_10_14_x86_64",)),
        ("macos-x86_64", "3.14", "10.13", ("macosx_10_15_x86_64",)),
        ("macos-x86_64", "3.10", "10.9", ("macosx_10_13_x86_64", f"environment.{VARIABLE} (10.9 is raised to 10.13)")),
        ("macos-x86_64", "3.12", "$(cat floor)", ("macosx_11_0_x86_64", f"environment.{VARIABLE}")),
        ("macos-arm64", "3.12", "10.9", ("macosx_11_0_arm64",)),
        ("macos-arm64", "3.12", "14", ("macosx_14_0_arm64",)),
        ("macos-arm64", "3.12", "12.3", ("macosx_13_0_arm64", f"environment.{VARIABLE} (12.3 is raised to 13.0)")),
        ("linux-x86_64", "3.12", "10.14", ("manylinux_2_28_x86_64",)),
    ],
)
def test_the_deployment_target_sets_the_macos(plan, target, python, value, expected):
    assert plan(target, f'environment.{VARIABLE} = "{value}"', python=python) == expected


def test_the_order_of_macos_settings(plan, monkeypatch):
    monkeypatch.setenv(VARIABLE, "15.0")
    table, own = f'environment = "{VARIABLE}=14.0"', f'environment.{VARIABLE} = "13.0"\n'
    assert plan("macos-x86_64") == ("macosx_15_0_x86_64",)
    assert plan("macos-x86_64", table) == ("macosx_14_0_x86_64",)
    assert plan("macos-x86_64", table, own) == ("macosx_13_0_x86_64",)
    assert plan("macos-x86_64", table, own + 'macos = "10.13"') == ("macosx_10_13_x86_64",)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ('glibc = "2.34"', r"(?s)tool\.wheelyard\.glibc: .*\"2\.17\" or \"2\.28\""),
        ("glibc = 2.17", r"tool\.wheelyard\.glibc"),
        ('macos = "10.9"', r"(?s)zig.*Write \"10\.13\""),
        ('macos = "12.3"', r"(?s)tag.*Write \"13\.0\""),
        ('macos = "Sonoma"', "not a version of macOS"),
        (f'environment.{VARIABLE} = "99"', f"{VARIABLE} in .*not a version of macOS"),
    ],
)
def test_a_bad_floor_is_explained(plan, own, message):
    with pytest.raises(BadInputError, match=message):
        plan("macos-x86_64", own=own)


def test_parts_have_the_floor_of_their_common_wheel(tmp_path):
    variant = '[tool.wheelyard.cuda.cu12]\ntoolkit = "12.9"\narchitectures = ["8.6"]'
    write_files(tmp_path, {"pyproject.toml": f'{PROJECT}[tool.wheelyard]\nglibc = "2.17"\n{variant}'})
    assert [each.file_name.endswith(f"{OLD_LINUX}.whl") for each in plan_wheels(tmp_path, cuda=["all"])] == [True] * 2
    with open_project(tmp_path) as project:
        (job,) = plan_jobs(project, ["x86_64"], [])
    assert (job.target, job.target.runs_by, job.target.floor) == (BUILD_MACHINE, "native", (2, 17))
