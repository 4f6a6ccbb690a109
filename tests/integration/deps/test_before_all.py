"""`before-all`, `before-test` and autoconf, as a project that came from cibuildwheel has them."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.machine import needs, wheelyard
from support.projects import CHECK_ANSWER, build, build_one, c_module, extension_project, failed_build, members
from wheelyard import build_wheels
from wheelyard.deps.before_all import run
from wheelyard.toolchain import namespace

LIBRARY = {
    "library/configure.ac": """\
AC_INIT([wyanswer], [1])
AC_PROG_CC
AC_CANONICAL_HOST
AC_RUN_IFELSE([AC_LANG_PROGRAM([], [return (char)-1 < 0])], [char=unsigned], [char=signed])
AC_SUBST([char])
AC_CONFIG_FILES([install.sh])
AC_OUTPUT
""",
    "library/install.sh.in": """\
set -e
echo 'int answer_of(void) { return 42; }' > a.c
@CC@ -shared -fPIC a.c -o @prefix@/lib/libwyanswer.so -Wl,-soname,libwyanswer.so
echo 'int answer_of(void); enum { @host_cpu@_@char@ };' > @prefix@/include/wyanswer.h
""",
}
USING = c_module("return PyLong_FromLong(answer_of() + aarch64_unsigned);", "#include <wyanswer.h>")
needs_namespaces = pytest.mark.skipif(not namespace.has_namespaces(), reason="This machine forbids user namespaces.")


def with_library(folder, config):
    needs(shutil.which("autoreconf"), "autoconf automake")
    options = 'libraries=["wyanswer"]'
    project = extension_project(folder / "demo", source=USING, options=options, config=config, files=LIBRARY)
    subprocess.run(["autoreconf", "--install"], cwd=project / "library", check=True, capture_output=True)
    return project


@needs_namespaces
def test_cibuildwheels_installs_into_a_private_usr_local_once(tmp_path):
    commands = [
        "sudo yum install -y libyaml-devel gcc-c++ nonesuch",
        # A probe that would go on without the library.
        "(pkg-config yaml-0.1 && echo probed > /tmp/wheelyard-probed || true)",
        "mkdir empty && cd library && ./configure && sh install.sh && test -f /usr/local/include/wyanswer.h",
    ]
    table = f'before-all = {commands}\nbefore-build = "cp /tmp/wheelyard-probed empty/"'
    project = with_library(tmp_path, f"{CHECK_ANSWER}[tool.cibuildwheel]\n{table}\n")
    wheel, report = build_one(project, tmp_path / "out", "-t", "aarch64", "--require-run")
    assert any(name.startswith("demo.libs/libwyanswer-") for name in members(wheel))
    assert any("yaml=0.2." in each for each in report["inputs"]["libraries"])
    (left_out,) = (each["message"] for each in report["findings"] if each["rule"] == "left-out")
    assert "asked a package manager for nonesuch, which" in left_out
    assert not Path("/usr/local/include/wyanswer.h").exists()
    assert not Path("/tmp/wheelyard-probed").exists()

    again = wheelyard("build", project, "-o", tmp_path / "again", "-t", "aarch64", "--no-test")
    assert "before-all: reused" in again.stderr
    assert (tmp_path / "again" / wheel.name).exists()


def test_without_namespaces_it_installs_into_prefix(tmp_path, monkeypatch):
    # A stand-in for a machine that forbids them.
    for module in (namespace, run):
        monkeypatch.setattr(module, "has_namespaces", lambda: False)
    project = with_library(tmp_path, f'before-all = "cd library && ./configure && sh install.sh"\n{CHECK_ANSWER}')
    (project / "native.c").write_text(USING.replace("aarch64_unsigned", "x86_64_signed"))
    (result,) = build_wheels(project, output=tmp_path / "out")
    assert result.error is None
    assert not Path("/usr/local/include/wyanswer.h").exists()


def test_a_failure_of_ones_own_stops_the_build_and_one_of_cibuildwheels_is_reported(tmp_path):
    own = extension_project(tmp_path / "own", config='before-all = "echo the reason; false"')
    step, error = failed_build(own, tmp_path / "none")
    assert (step, "before-all failed" in error, "the reason" in error) == ("dependencies", True, True)
    inherited = extension_project(
        tmp_path / "inherited", config='[tool.cibuildwheel]\nbefore-all = "touch demo/half.py; false"'
    )
    wheel, report = build_one(inherited, tmp_path / "out", "--no-test")
    assert "demo/half.py" not in members(wheel)
    assert ["cibuildwheel's before-all failed" in each["message"] for each in report["findings"]] == [True]


@pytest.mark.parametrize("target", ["x86_64", pytest.param("aarch64", marks=pytest.mark.slow)])
def test_before_test_installs_into_the_tests_python(tmp_path, target):
    config = """before-test = "pip install six && touch written"\ntest-command = 'python -c "import six"'\n"""
    project = extension_project(tmp_path / "demo", config=config)
    wheel, _ = build_one(project, tmp_path / "out", "-t", target, "--require-run")
    wheelyard("test", wheel)
    assert not (project / "written").exists()
    (tmp_path / "off.toml").write_text('before-test = ""')
    (result,) = build(project, tmp_path / "none", "-t", target, "--config", tmp_path / "off.toml", status=1)
    assert result["failed_step"] == "test"


def test_a_library_that_cibuildwheels_asks_for_in_vain_stops_nothing(tmp_path):
    project = extension_project(tmp_path / "demo", config='[tool.cibuildwheel]\nbefore-all = "yum install gsl-devel"')
    build_one(extension_project(tmp_path / "warm"), tmp_path / "warm-out", "--no-test")
    _, report = build_one(project, tmp_path / "out", "--no-test", env={"WHEELYARD_OFFLINE": "1"})
    assert [each["rule"] for each in report["findings"]] == ["left-out"]
