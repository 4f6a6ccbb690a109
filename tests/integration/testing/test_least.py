"""Loading on the least machine of a tag, with real emulators and real old releases of glibc."""

import functools
import shutil

import pytest

from support.machine import needs, wheelyard
from support.projects import build_one, c_module, extension_project
from support.wheels import library, make_wheel
from wheelyard import check_wheel, read_report
from wheelyard.platforms.interpreter import RUNNING_PYTHON
from wheelyard.platforms.targets import BUILD_MACHINE
from wheelyard.report import write_report
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.pythons.provision import provision_python
from wheelyard.workspace import open_workspace

MODULE = "demo/_native.so"
ALL_TRIED = "this machine; loaded again with glibc {} and a baseline x86_64 CPU (plus SSE3) under QEMU"
# A module that cannot live with one release of glibc shows which one it was loaded with.
REFUSES_GLIBC = """
#include <gnu/libc-version.h>
__attribute__((constructor)) static void check(void) { if (!strcmp(gnu_get_libc_version(), "%s")) abort(); }
"""


@pytest.fixture(autouse=True)
def qemu():
    needs(debian.is_available() or shutil.which("qemu-x86_64-static"), "qemu-user-static")


@functools.cache
def module(before="", on_import="", needs=("libc.so.6",)):
    with open_workspace("tests") as workspace:
        include = provision_python(workspace, BUILD_MACHINE, RUNNING_PYTHON).include
    source = c_module(before=before).replace("return PyModule_Create", f"{on_import}; return PyModule_Create")
    return library(f"-I{include}", source=source, needs=needs, runpath="$ORIGIN")


def wheel_of(folder, code, *, glibc="2_28", package="", **options):
    tag = f"{RUNNING_PYTHON.tag}-{RUNNING_PYTHON.abi}-manylinux_{glibc}_x86_64"
    return make_wheel(folder, {MODULE: code, "demo/__init__.py": package}, tag=tag, **options)


def found(report):
    return [(each.rule, each.severity, each.member) for each in report.findings]


@pytest.mark.parametrize("glibc", ["2_17", "2_28"])
def test_a_cxx_module_passes_and_the_trial_says_where(tmp_path, glibc):
    report = check_wheel(wheel_of(tmp_path, module(needs=("libc.so.6", "librt.so.1", "libstdc++.so.6")), glibc=glibc))
    assert (report.evidence, report.findings) == ("native", ())
    assert [trial.runner for trial in report.trials] == [ALL_TRIED.format(glibc.replace("_", "."))]


@pytest.mark.parametrize(
    ("instruction", "verdict"),
    [("pshufb %xmm0, %xmm0", "It loads on x86-64-v2"), ("vpaddd %ymm0, %ymm0, %ymm0", "It fails on x86-64-v2")],
)
def test_a_newer_instruction_is_a_warning_that_names_the_level(tmp_path, instruction, verdict):
    report = check_wheel(wheel_of(tmp_path, module(on_import=f'__asm__("{instruction}")')))
    assert found(report) == [("least-machine", "warning", MODULE)]
    assert "SIGILL" in report.findings[0].message
    assert verdict in report.findings[0].message
    assert "baseline" not in report.trials[0].runner


@pytest.mark.parametrize(("oldest", "tags"), [("2.28", "2_28"), ("2.17", "2_17_x86_64.manylinux_2_28")])
def test_the_glibc_is_that_of_the_oldest_tag(tmp_path, oldest, tags):
    report = check_wheel(wheel_of(tmp_path, module(REFUSES_GLIBC % oldest), glibc=tags))
    assert found(report) == [("least-machine", "warning", MODULE)]
    assert f"does not load with glibc {oldest}" in report.findings[0].message


@pytest.mark.parametrize("glibc", ["2_24", "2_34"])
def test_a_glibc_that_is_not_to_be_had_is_named(tmp_path, glibc):
    code = module(REFUSES_GLIBC % "2.28") if glibc == "2_34" else module()
    (finding,) = check_wheel(wheel_of(tmp_path, code, glibc=glibc)).findings
    assert (finding.rule, finding.severity) == ("not-tried", "note")
    assert finding.message.startswith(f"Not tried with glibc {glibc.replace('_', '.')}.")


def test_what_a_dependency_needs_is_not_held_against_the_wheel(tmp_path):
    greedy = library(source='__attribute__((constructor)) void f(void) { __asm__("pshufb %xmm0, %xmm0"); }')
    loads = "import ctypes; ctypes.CDLL(__path__[0] + '/lib.so')"
    files = {"greedy/__init__.py": loads, "greedy/lib.so": greedy}
    dependency = make_wheel(tmp_path, files, name="greedy", tag="py3-none-manylinux_2_28_x86_64")
    project = extension_project(tmp_path / "project", config=f'test-requires = ["greedy @ {dependency.as_uri()}"]')
    report = check_wheel(wheel_of(tmp_path, module(), package="import greedy"), project=project)
    assert (report.findings, report.trials[0].runner) == ((), ALL_TRIED.format("2.28"))

    needy = module(on_import='if (!PyImport_ImportModule("greedy")) return NULL')
    report = check_wheel(wheel_of(tmp_path, needy), project=project)
    assert (found(report), report.trials[0].runner) == ([("not-tried", "note", None)] * 2, "this machine")
    assert all("No module named 'greedy'" in each.message for each in report.findings)


def test_offline_it_goes_on_and_keeps_an_earlier_warning(tmp_path):
    wheel = wheel_of(tmp_path, module(on_import='__asm__("pshufb %xmm0, %xmm0")'))
    write_report(wheel, check_wheel(wheel))
    with open_workspace("tests") as workspace:
        python = provision_python(workspace, BUILD_MACHINE, RUNNING_PYTHON).prefix
    (tmp_path / "cache/conda").mkdir(parents=True)
    (tmp_path / "cache/conda" / python.name).symlink_to(python)
    env = {"WHEELYARD_OFFLINE": "1", "WHEELYARD_CACHE_DIR": tmp_path / "cache"}
    shown = wheelyard("test", wheel, env=env).stderr
    warning, glibc, *cpu = read_report(wheel).findings
    assert warning.rule == "least-machine"
    assert glibc.message.startswith("Not tried with glibc 2.28. WHEELYARD_OFFLINE is set")
    assert [each.message[:37] for each in cpu] == ["Not tried with a baseline x86_64 CPU."] * debian.is_available()
    assert "Not tried with glibc 2.28" in shown


@pytest.mark.slow
def test_aarch64_is_loaded_with_glibc_2_17_and_names_the_page_size(tmp_path):
    project = extension_project(
        tmp_path / "demo", source=c_module(before=REFUSES_GLIBC % "2.17"), config='glibc = "2.17"'
    )
    wheel, report = build_one(project, tmp_path / "out", "-t", "aarch64")
    warning, note = (each["message"] for each in report["findings"])
    assert "does not load with glibc 2.17" in warning
    assert note.startswith("Not tried with 64 KiB pages.")
    assert [each.message for each in check_wheel(wheel).findings] == [warning, note]
