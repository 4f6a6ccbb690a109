import re
import subprocess
from dataclasses import replace
from importlib.resources import files

import pytest
import yaml
from conan.internal.default_settings import default_settings_yml
from packaging.markers import default_environment
from uv import find_uv_bin

from wheelyard.errors import BadInputError
from wheelyard.platforms.interpreter import PYTHONS
from wheelyard.platforms.machine import oldest_platforms
from wheelyard.platforms.targets import TARGETS, find_target, find_targets, spellings_of, target_of_wheel
from wheelyard.project.cibw.table import build_identifier
from wheelyard.toolchain.containers.engine import docker_platform


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("linux-aarch64", ["aarch64", " AArch64 ", "linux_aarch64", "linux/arm64", "manylinux_2_28_aarch64"]),
        ("linux-x86_64", ["x86_64", "x86-64", "AMD64", "linux/amd64", "manylinux_x86_64"]),
        ("linux-ppc64le", ["ppc64le", "ppc64el", "powerpc64le"]),
    ],
)
def test_spellings(name, spellings):
    assert {find_target(spelling).name for spelling in spellings} == {name}


def test_lists_keep_order_without_repeats():
    assert [each.machine for each in find_targets(["ppc64le, aarch64,", "ppc64el"])] == ["ppc64le", "aarch64"]
    assert [each.name for each in find_targets(["ALL"])] == [
        *("linux-x86_64", "linux-aarch64", "linux-ppc64le", "macos-arm64", "macos-x86_64", "windows-amd64")
    ]


def test_patterns():
    assert find_targets(["*"]) == TARGETS
    assert [each.name for each in find_targets(["Windows-*,*_s390x"])] == [
        *("windows-amd64", "windows-arm64", "windows-x86", "linux-s390x", "musllinux-s390x")
    ]
    with pytest.raises(BadInputError, match="matches no target"):
        find_targets(["bsd-*"])


def test_a_universal_wheels_arm_half_is_never_older_than_apple_silicon():
    old = replace(find_target("macos-universal2"), floor=(10, 13))
    assert [each.platform_tag for each in old.slices] == ["macosx_10_13_x86_64", "macosx_11_0_arm64"]


def test_another_system_is_not_taken_for_a_typo():
    with pytest.raises(BadInputError) as caught:
        find_target("freebsd-amd64")
    assert caught.value.mend.startswith("Choose from: linux-x86_64")


def test_target_of_wheel():
    assert target_of_wheel(["manylinux2014_aarch64"]).name == "linux-aarch64"
    assert target_of_wheel(["musllinux_1_1_aarch64"]).name == "musllinux-aarch64"
    assert target_of_wheel(["android_24_x86_64"]) is None


# What each target must have for itself, in each tool's spelling.
OWN = {
    "name": lambda target: target.name,
    "platform tag": lambda target: target.platform_tag,
    "cibuildwheel": lambda target: build_identifier(target, PYTHONS[0]),
    "zig": lambda target: tuple(each.zig_triple for each in target.slices),
    "Rust": lambda target: tuple(each.rust_triple for each in target.slices),
    "uv": lambda target: target.uv_platform or target.name,
    "Pythons": lambda target: target.conda_subdir or (target.cpu.debian, target.libc.name),
    "sysconfig": lambda target: (target.sysconfig_platform, target.libc.name),
    "Conan": lambda target: (*target.conan_settings, target.libc.name),
    "markers": lambda target: (*filter(None, target.markers.values()), target.libc.name),
    "Docker": lambda target: (*map(docker_platform, target.slices), target.system.name, target.libc.name),
}


@pytest.mark.parametrize("tool", OWN)
def test_each_derived_spelling_exists_and_is_unique(tool):
    spellings = [OWN[tool](target) for target in TARGETS]
    assert all(spellings)
    assert not re.search(r"None|\{|''", repr(spellings))
    assert len(set(spellings)) == len(TARGETS)


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_every_spelling_leads_back_to_its_target_and_is_one_that_its_tool_knows(target):
    assert {find_target(spelling) for spelling in spellings_of(target)} == {target}
    assert target_of_wheel([target.platform_tag]) == target
    assert target.platform_tag in oldest_platforms(target)
    assert target.markers.keys() | PYTHONS[0].markers.keys() == default_environment().keys()
    assert (target.cpu.baseline is not None) or target.runs_by != "qemu"
    identifiers = (files("cibuildwheel") / "resources/build-platforms.toml").read_text()
    assert f'"{build_identifier(target, PYTHONS[-1])}"' in identifiers
    known = yaml.safe_load(default_settings_yml)
    conan = dict(setting.split("=") for setting in target.conan_settings)
    assert conan["os"] in known["os"]
    assert set(conan["arch"].split("|")) <= set(known["arch"])
    if target.uv_platform:
        resolve = [find_uv_bin(), "pip", "compile", "--quiet", "--python-platform", target.uv_platform, "-"]
        subprocess.run(resolve, input=b"", check=True)
