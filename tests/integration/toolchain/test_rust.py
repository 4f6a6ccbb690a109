"""Rust extensions, with a crate that compiles C, through both backends."""

import json
import shutil
import zipfile

import pytest

from support.machine import needs, wheelyard
from support.projects import CHECK_ANSWER, PROJECT, build, build_one, failed_build, write_files
from wheelyard.platforms.targets import MAIN_TARGETS, find_target

BACKENDS = {
    "maturin": """\
[build-system]
requires = ["maturin"]
build-backend = "maturin"
[tool.maturin]
module-name = "demo._native"
""",
    "setuptools-rust": """\
[build-system]
requires = ["setuptools", "setuptools-rust"]
build-backend = "setuptools.build_meta"
[tool.setuptools]
packages = ["demo"]
[[tool.setuptools-rust.ext-modules]]
target = "demo._native"
""",
}
CARGO = """\
[package]
name = "demo"
version = "1.0.0"
edition = "2021"
rust-version = "%s"
[lib]
name = "_native"
crate-type = ["cdylib"]
[dependencies]
pyo3 = { version = "=0.29.3", features = ["extension-module"] }
[build-dependencies]
cc = "1"
"""
FILES = {
    "build.rs": 'fn main() { cc::Build::new().file("forty.c").compile("forty"); }',
    "forty.c": '#include <stdio.h>\n#include <stdlib.h>\nint forty(void) { char text[9]; snprintf(text, 9, "%d", rand() * 0 + 40); return atoi(text); }',  # noqa: E501
    "src/lib.rs": """\
use pyo3::prelude::*;
extern "C" { fn forty() -> i32; }
#[pyfunction]
fn answer() -> i32 {
    let unwound = std::panic::catch_unwind(|| panic!("caught")).is_err() as i32;
    // A set takes random numbers from the system.
    let one = std::collections::HashSet::from([7]).len() as i32;
    std::thread::spawn(|| unsafe { forty() }).join().unwrap() + one + unwound
}
#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> { module.add_function(wrap_pyfunction!(answer, module)?) }
""",
    "demo/__init__.py": "",
}
# With the standard library built from its sources.
MORE = ("linux-armv7l", "linux-s390x", "musllinux-x86_64", "windows-arm64", "macos-universal2")
IN_CI = ("maturin", "linux-aarch64")


def rust_project(folder, backend="maturin", rust="1.85", config=""):
    pyproject = f"{BACKENDS[backend]}{PROJECT}[tool.wheelyard]\n{CHECK_ANSWER}{config}"
    return write_files(folder / "demo", {**FILES, "Cargo.toml": CARGO % rust, "pyproject.toml": pyproject})


@pytest.mark.parametrize(
    ("backend", "target"),
    [
        pytest.param(backend, target.name, marks=() if (backend, target.name) == IN_CI else pytest.mark.slow)
        for backend in BACKENDS
        for target in (*MAIN_TARGETS, *(map(find_target, MORE) if backend == "maturin" else ()))
    ],
)
def test_it_builds_runs_and_lists_its_crates(tmp_path, backend, target):
    needs("windows" not in target or shutil.which("wine"), "wine wine64")
    python = ["--python", "3.14t"] if target == "windows-arm64" else []
    wheel, report = build_one(rust_project(tmp_path, backend), tmp_path / "out", "-t", target, *python)
    assert bool(report["trials"]) != ("macos" in target)
    assert report["tools"]["rust"] == "1.93.1"
    with zipfile.ZipFile(wheel) as archive:
        sbom = json.loads(archive.read("demo-1.0.dist-info/sboms/wheelyard.cdx.json"))
    crates = {each["purl"] for each in sbom["components"] if each.get("purl", "").startswith("pkg:cargo/")}
    assert "pkg:cargo/pyo3@0.29.3" in crates
    # These ran during the build, and are not in the wheel.
    assert not [each for each in crates if each.startswith(("pkg:cargo/cc@", "pkg:cargo/syn@"))]


@pytest.mark.slow
def test_a_project_that_needs_a_newer_rust_is_told_and_can_name_it(tmp_path):
    project = rust_project(tmp_path, rust="1.94")
    assert 'rust = "1.94.0"' in failed_build(project, tmp_path / "none", "-t", "aarch64")[1]
    project = rust_project(tmp_path, rust="1.94", config='rust = "1.94.0"')
    assert build_one(project, tmp_path / "out", "-t", "aarch64")[1]["tools"]["rust"] == "1.94.0"


@pytest.mark.slow
def test_offline_it_has_the_crates_that_it_fetched_and_no_others(tmp_path):
    project, offline = rust_project(tmp_path), {"WHEELYARD_OFFLINE": "1"}
    build_one(project, tmp_path / "online", "--no-test")
    (project / "demo/__init__.py").write_text("changed = True")
    build_one(project, tmp_path / "offline", "--no-test", env=offline)
    (project / "Cargo.toml").write_text(CARGO % "1.85" + 'left-pad = "1"\n')
    (result,) = build(project, tmp_path / "none", "--no-test", env=offline, status=1)
    assert "once without WHEELYARD_OFFLINE" in result["error"]["mend"]


def test_a_plan_leaves_out_the_target_that_it_cannot_be_linked_for(tmp_path):
    project = rust_project(tmp_path)
    jobs = json.loads(wheelyard("plan", project, "-t", "windows-*", "--json").stdout)["jobs"]
    assert [job["target"] for job in jobs] == ["windows-amd64", "windows-arm64"]
    assert "cannot link Rust" in wheelyard("plan", project, "-t", "windows-x86", status=2).stderr
