"""The cibuildwheel builder in real containers, on a private engine. Debian 12 stands in for manylinux."""

import json
import signal
import subprocess
import time
import zipfile

import pytest

from support.cibuildwheel_images import builder_image, toolchain_base
from support.docker_engine import BINFMT, binfmt_entry, debian_base, private_engine
from support.machine import CHECKOUT, WHEELYARD, wheelyard
from support.projects import CHECK_ANSWER, build_one, c_module, extension_project, failed_build, members
from wheelyard.platforms.targets import find_target

pytestmark = pytest.mark.slow

BUILDER = ("--builder", "cibuildwheel", "--python", "3.11")


@pytest.fixture(scope="module")
def client():
    with private_engine() as client:
        yield client


@pytest.fixture
def native(client, monkeypatch):
    monkeypatch.setenv("WHEELYARD_DOCKER_BASE_X86_64", builder_image(client, "x86_64"))
    yield
    assert client.containers.list(all=True) == []


def metadata(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return archive.read(next(name for name in archive.namelist() if name.endswith(".dist-info/METADATA")))


def test_felloe_is_built_and_tested_under_qemu(client, tmp_path):
    machine = "aarch64"
    env = {f"WHEELYARD_DOCKER_BASE_{machine.upper()}": toolchain_base(client, machine)}
    with binfmt_entry(find_target(machine)):
        wheel, report = build_one(CHECKOUT / "engine", tmp_path, *BUILDER, "--target", machine, env=env)
    (trial,) = report["trials"]
    assert (report["evidence"], trial["command"]) == ("emulated", "python -m pytest tests")
    assert report["tools"]["image"].startswith(f"wheelyard-{machine}:")
    assert "manylinux_2_" in wheel.name and wheel.name.endswith(f"_{machine}.whl")
    assert any("openblas" in member for member in trial["loaded"])
    assert any(".dist-info/licenses/openblas/" in member for member in members(wheel))
    assert client.containers.list(all=True) == []


def test_an_extension_is_built_and_tested_on_ppc64le(client, tmp_path):
    env = {"WHEELYARD_DOCKER_BASE_PPC64LE": toolchain_base(client, "ppc64le")}
    project = extension_project(tmp_path / "demo")
    with binfmt_entry(find_target("ppc64le")):
        wheel, report = build_one(project, tmp_path / "out", *BUILDER, "--target", "ppc64le", env=env)
    assert wheel.name.endswith("_ppc64le.whl")
    assert report["evidence"] == "emulated"
    assert report["trials"][0]["loaded"] == ["demo/_native.cpython-311-powerpc64le-linux-gnu.so"]


def test_a_missing_binfmt_entry_is_a_prerequisite(client, tmp_path):
    if any(BINFMT.glob("*ppc64le*")):
        pytest.skip("this machine has an entry for ppc64le")
    project = extension_project(tmp_path / "demo")
    result = wheelyard("build", project, *BUILDER, "--target", "ppc64le", "-o", tmp_path / "out", status=3)
    assert "qemu-user-static" in result.stderr


def test_felloe_has_the_metadata_of_the_cross_build(native, tmp_path):
    wheel, report = build_one(CHECKOUT / "engine", tmp_path / "contained", *BUILDER, "--no-test")
    crossed, cross_report = build_one(CHECKOUT / "engine", tmp_path / "crossed", "--builder", "cross", "--no-test")
    assert metadata(wheel) == metadata(crossed)
    assert b"Provides-Extra: cu12-sm86" in metadata(wheel)
    assert (report["evidence"], report["trials"]) == ("inspected", [])
    assert report["inputs"]["conan_packages"] == cross_report["inputs"]["conan_packages"]
    with zipfile.ZipFile(wheel) as archive:
        bill = json.loads(archive.read("felloe-0.1.0.dist-info/sboms/wheelyard.cdx.json"))
    assert [each["name"] for each in bill["components"]] == ["openblas"]


def test_wheelyards_config_is_laid_over_the_projects_own(native, tmp_path):
    secret = "a $(false) `b` 'c' \"d\" {project} s3cret"
    check = (
        "import os, demo._native as n\n"
        f"assert (n.answer(), os.environ['BOTH'], os.environ['OWN']) == (7, {secret!r}, 'kept')\n"
    )
    config = (
        f"environment = {{ BOTH = {json.dumps(secret)} }}\ntest-requires = [\"iniconfig >= 1; os_name == 'posix'\"]\n"
        '[tool.cibuildwheel]\nenvironment = { BOTH = "lost", OWN = "kept" }\n'
        'before-build = "echo \'#define ANSWER 7\' > answer.h"\ntest-command = "python {project}/t/check.py"\n'
    )
    source = c_module("return PyLong_FromLong(ANSWER);", '#include "answer.h"')
    project = extension_project(tmp_path / "my project", source=source, config=config, files={"t/check.py": check})
    _, report = build_one(project, tmp_path / "out", *BUILDER)
    (trial,) = report["trials"]
    assert (trial["evidence"], trial["command"]) == ("native", "python {project}/t/check.py")
    assert trial["loaded"] == ["demo/_native.cpython-311-x86_64-linux-gnu.so"]
    assert "s3cret" not in json.dumps(report)


def test_a_module_that_does_not_load_fails_with_no_test_command(native, tmp_path):
    source = c_module().replace("return PyModule_Create(&module);", "return PyErr_NoMemory();")
    project = extension_project(tmp_path / "demo", source=source, config="")
    step, error = failed_build(project, tmp_path / "out", *BUILDER)
    assert step == "load"
    assert "does not load: MemoryError" in error


def test_a_failing_test_command_delivers_nothing(native, tmp_path):
    project = extension_project(tmp_path / "demo", config=CHECK_ANSWER.replace("42", "43"))
    step, error = failed_build(project, tmp_path / "out", *BUILDER)
    assert step == "test"
    assert "AssertionError" in error


def test_no_container_outlives_ctrl_c(client, native, tmp_path):
    project = extension_project(tmp_path / "demo", config='[tool.cibuildwheel]\nbefore-all = "sleep 1000"\n')
    with subprocess.Popen([*WHEELYARD, "build", project, "-o", tmp_path / "out", *BUILDER]) as child:
        while not any("sleep 1000" in str(each.top()) for each in client.containers.list()):
            assert child.poll() is None
            time.sleep(0.2)
        child.send_signal(signal.SIGINT)
    assert child.returncode == 130
    assert client.containers.list(all=True) == []


def test_cpp_finds_a_conan_package_in_an_image_with_no_conan(client, tmp_path):
    container = client.containers.create(builder_image(client, "x86_64"), ["rm", "/usr/local/bin/conan"])
    container.start()
    assert container.wait()["StatusCode"] == 0
    image = container.commit("wheelyard-test-no-conan").tags[0]
    container.remove()
    body = 'float x = std::stof("6"), y = 7; return PyLong_FromLong(scipy_cblas_sdot(1, &x, 1, &y, 1));'
    project = extension_project(
        tmp_path / "demo",
        source=c_module(body, "#include <string>\n#include <cblas.h>"),
        options='libraries=["scipy_openblas"]',
        config=f'{CHECK_ANSWER}conan.requires = ["openblas/0.3.34"]\n',
    )
    (project / "native.c").rename(project / "native.cpp")
    (project / "setup.py").write_text((project / "setup.py").read_text().replace("native.c", "native.cpp"))
    _, report = build_one(project, tmp_path / "out", *BUILDER, env={"WHEELYARD_DOCKER_BASE_X86_64": image})
    assert any(member.startswith("demo.libs/libscipy_openblas") for member in report["trials"][0]["loaded"])


def test_the_dockerfile_builds_on_bare_debian_and_on_an_image_with_pythons(client, tmp_path):
    image = builder_image(client, "x86_64", builder_image(client, "x86_64", debian_base(client)))
    project = extension_project(tmp_path / "demo")
    _, report = build_one(project, tmp_path / "out", *BUILDER, env={"WHEELYARD_DOCKER_BASE_X86_64": image})
    assert report["evidence"] == "native"
    assert b"Conan version 2" in client.containers.run(image, ["conan", "--version"], remove=True, network_mode="none")
