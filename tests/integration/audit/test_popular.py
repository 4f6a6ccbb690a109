"""The audit of 40 popular projects' published wheels. A finding that is not listed here is taken to be false."""

import re
import subprocess
import zipfile

import pytest

from support.popular import PINS, wheels_of
from wheelyard.audit import audit_wheel

pytestmark = pytest.mark.slow

KNOWN = {
    # Its Windows wheel has 32-bit programs, to attach to 32-bit Pythons.
    "debugpy": {("wrong-architecture", "error")},
    "h5py": {("dll-name", "warning")},
    # Tagged 10.9, and built for 12.0.
    "protobuf": {("macos-version", "error")},
    "pyarrow": {("dll-name", "warning")},
    "pygame": {("dll-name", "warning")},
    "scikit-learn": {("dll-name", "warning")},
}
# Many wheels need the Visual C++ runtime, or a slightly newer macOS than their tag names.
COMMON = {("vendor-runtime", "warning"), ("macos-version", "warning")}


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("pin", PINS)
def test_only_true_findings(pin):
    results = [audit_wheel(wheel) for wheel in wheels_of(pin)]
    assert results
    assert all(result.binaries for result in results)
    found = {(finding.rule, finding.severity) for result in results for finding in result.findings}
    assert found - COMMON == KNOWN.get(pin.partition("==")[0], set())


@pytest.mark.parametrize("project", [name for name, rules in KNOWN.items() if ("dll-name", "warning") in rules])
def test_objdump_sees_the_plain_names_too(project, tmp_path):
    (pin,) = (pin for pin in PINS if pin.startswith(f"{project}=="))
    (wheel,) = (wheel for wheel in wheels_of(pin) if "win_amd64" in wheel.name)
    (finding,) = (finding for finding in audit_wheel(wheel).findings if finding.rule == "dll-name")
    with zipfile.ZipFile(wheel) as archive:
        files = [archive.extract(name, tmp_path) for name in archive.namelist() if name.endswith((".pyd", ".dll"))]
    imported = set(re.findall(r"dll name: (\S+)", output("objdump", "-p", *files).lower()))
    shipped = {file.rpartition("/")[2].lower() for file in files}
    assert set() < set(re.findall(r"\S+\.dll", finding.message.lower())) <= imported & shipped


def test_a_release_with_an_executable_stack(published_wheel, tmp_path):
    wheel = published_wheel("onnxruntime==1.16.3", platform="manylinux2014_x86_64")
    result = audit_wheel(wheel)
    with zipfile.ZipFile(wheel) as archive:
        headers = {name: output("readelf", "-lW", archive.extract(name, tmp_path)) for name in result.binaries}
    asking = [name for name, text in headers.items() if re.search("GNU_STACK.* RWE ", text)]
    assert asking
    assert [(each.rule, each.member) for each in result.findings] == [("executable-stack", name) for name in asking]
