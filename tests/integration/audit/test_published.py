"""Good wheels pass."""

import subprocess
import sys

import pytest

from wheelyard.audit import audit_wheel
from wheelyard.wheel import WheelReader, repack

NUMPY, PILLOW, CRYPTOGRAPHY = "numpy==2.3.4", "pillow==11.3.0", "cryptography==46.0.3"
PLATFORMS = ["manylinux_2_28_x86_64", "manylinux_2_28_aarch64", "musllinux_1_2_x86_64"]
MODULES = {NUMPY: "_multiarray_umath", PILLOW: "_imaging", CRYPTOGRAPHY: "_rust"}


@pytest.mark.parametrize(
    ("requirement", "platform"),
    [
        *((requirement, platform) for requirement in MODULES for platform in PLATFORMS),
        (CRYPTOGRAPHY, "manylinux_2_28_ppc64le"),
        (PILLOW, "musllinux_1_2_aarch64"),
    ],
)
def test_published_wheels_have_no_finding(published_wheel, requirement, platform):
    result = audit_wheel(published_wheel(requirement, platform=platform), own_build=True)
    assert result.findings == ()
    assert all(platform.endswith(facts.arch) for facts in result.binaries.values())
    assert any(MODULES[requirement] in facts.python_modules for facts in result.binaries.values())


@pytest.mark.parametrize(
    ("requirement", "platform", "arch"),
    [
        (NUMPY, "macosx_11_0_arm64", "aarch64"),
        (NUMPY, "macosx_14_0_arm64", "aarch64"),
        (NUMPY, "macosx_11_0_x86_64", "x86_64"),
        (NUMPY, "win_amd64", "x86_64"),
        (PILLOW, "macosx_11_0_arm64", "aarch64"),
        (PILLOW, "macosx_11_0_x86_64", "x86_64"),
        (PILLOW, "win_amd64", "x86_64"),
        (PILLOW, "win32", "i686"),
        (PILLOW, "win_arm64", "aarch64"),
        (CRYPTOGRAPHY, "win_amd64", "x86_64"),
    ],
)
def test_published_macos_and_windows_wheels_have_no_finding(published_wheel, requirement, platform, arch):
    result = audit_wheel(published_wheel(requirement, platform=platform), own_build=True)
    assert result.findings == ()
    assert {facts.arch for facts in result.binaries.values()} == {arch}
    assert any(MODULES[requirement] in facts.python_modules for facts in result.binaries.values())


def test_a_published_universal_wheel_passes(published_wheel):
    result = audit_wheel(published_wheel(CRYPTOGRAPHY, platform="macosx_10_9_universal2"))
    (facts,) = result.binaries.values()
    assert facts.arch == "aarch64+x86_64"
    assert "_rust" in facts.python_modules
    # Its tag says 10.9, which Rust does not build for.
    assert [(finding.rule, finding.severity) for finding in result.findings] == [("macos-version", "warning")]


@pytest.mark.parametrize("platform", ["macosx_11_0_arm64", "macosx_11_0_x86_64", "win_amd64", "manylinux_2_28_x86_64"])
def test_a_symbol_that_numpy_imports_is_missed(published_wheel, tmp_path, platform):
    source = published_wheel(NUMPY, platform=platform)
    with WheelReader(source) as wheel:
        (member,) = (name for name in wheel.members if "/_multiarray_umath.cp" in name and not name.endswith(".lib"))
        renamed = wheel.read(member).replace(b"cblas_sgemm", b"cblas_xgemm")
    repack(source, tmp_path / source.name, epoch=0, add={member: renamed})
    findings = audit_wheel(tmp_path / source.name, own_build=True).findings
    (finding,) = (finding for finding in findings if finding.rule == "missing-symbol")
    assert (finding.member, finding.severity) == (member, "error")
    assert "scipy_cblas_xgemm64_" in finding.message
    assert "libscipy_openblas" in finding.message


def test_windows_launchers_in_a_pure_wheel_only_warn(published_wheel):
    result = audit_wheel(published_wheel("distlib==0.4.0", platform="any"))
    assert result.passed
    assert {finding.rule for finding in result.findings} == {"binary-in-pure-wheel"}
    assert {facts.arch for facts in result.binaries.values()} == {"i686", "x86_64", "aarch64"}


def test_a_published_wheel_fails_under_an_older_tag(published_wheel, tmp_path):
    source = published_wheel(NUMPY, platform="manylinux_2_28_aarch64")
    tag = "cp311-cp311-manylinux2014_aarch64"
    retagged = tmp_path / f"numpy-2.3.4-{tag}.whl"
    wheel_file = f"Wheel-Version: 1.0\nTag: {tag}\n".encode()
    repack(source, retagged, epoch=0, add={"numpy-2.3.4.dist-info/WHEEL": wheel_file})
    findings = audit_wheel(retagged).findings
    assert {finding.rule for finding in findings} == {"symbol-version"}
    # auditwheel gave the published file this tag.
    assert "manylinux_2_27_aarch64" in source.name
    assert all("lowest true tag is manylinux_2_27_aarch64" in finding.message for finding in findings)


@pytest.mark.parametrize("installer", [["pip", "install", "--no-compile"], ["uv", "pip", "install"]], ids=["pip", "uv"])
def test_installers_take_a_repacked_wheel(published_wheel, tmp_path, installer):
    source = published_wheel("distlib==0.4.0", platform="any")
    repacked, target = tmp_path / source.name, tmp_path / "site"
    repack(source, repacked, epoch=0)
    options = ["--no-index", "--no-cache-dir", "--target", target]
    subprocess.run([sys.executable, "-m", *installer, *options, repacked], check=True)
    with WheelReader(source) as wheel:
        assert (target / "distlib/t64.exe").read_bytes() == wheel.read("distlib/t64.exe")
