"""felloe's jars, as Maven, Gradle and real JVMs take them. NVIDIA's driver is a stand-in, which runs no kernel."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest
from tools.jvm.maven import Maven
from tools.jvm.projects import ENGINE, EXAMPLE, build_tests, copy_project, write_repository

from support.file_server import file_server
from support.machine import needs
from support.projects import write_files
from support.standin_cuda import build_standin_driver, standin_settings
from support.wheels import compile_c
from wheelyard import write_jars
from wheelyard.gpu.arch import dotted
from wheelyard.gpu.compatibility import KNOWN_GPUS
from wheelyard.platforms.cpus import AARCH64
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import find_target
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.fetch.conda import provision_environment
from wheelyard.toolchain.runners.provision import provision_runner
from wheelyard.toolchain.runners.qemu import provision_qemu
from wheelyard.workspace import open_workspace

JUNIT = ["org.junit.platform.console.ConsoleLauncher", "execute", "--select-package=felloe.tests", "--details=summary"]
REPORT = "felloe.tests.Report"
EDGES = "[0.0, 5.0, 0.0, 0.0, 2.0]"
VERSION = tomllib.loads((ENGINE / "pyproject.toml").read_text())["project"]["version"]
# These JVMs are short-lived.
QUICK = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


@pytest.fixture(scope="module")
def maven():
    with open_workspace("tests") as workspace:
        yield Maven(workspace)


@pytest.fixture(scope="module")
def repository(maven, felloe_cuda_build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("maven") / "the repository"
    write_repository(maven, [felloe_cuda_build("linux-x86_64")], folder)
    return folder


@contextmanager
def served(folder):
    with file_server() as server:
        server.mirror(folder)
        yield server


@pytest.fixture(scope="module")
def junit_jar(maven, repository):
    with served(repository) as server:
        jar = build_tests(maven, server.url)
    assert f"/felloe/felloe/{VERSION}/felloe-{VERSION}.jar" in dict(server.requests)
    return jar


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return build_standin_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    return tmp_path_factory.mktemp("unpacked")


def natives(repository, classifier="linux-x86_64"):
    return repository / f"felloe/felloe-natives/{VERSION}/felloe-natives-{VERSION}-{classifier}.jar"


@pytest.fixture
def start(maven, junit_jar, unpacked, tmp_path):
    def started(jars, *arguments, **variables):
        # OpenCL is slow to start, so it has no driver unless a test asks.
        settings = {"FELLOE_CACHE_DIR": unpacked, "OCL_ICD_VENDORS": tmp_path / "none", "LC_ALL": "C.UTF-8"} | variables
        env = os.environ | {name: str(value) for name, value in settings.items() if value is not None}
        env.pop("CUDA_VISIBLE_DEVICES", None)
        command = [maven.java, *QUICK, "-cp", os.pathsep.join(map(str, [*jars, junit_jar])), *arguments]
        return subprocess.Popen(command, env=env, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    return started


def output_of(process, status=0):
    text = process.communicate()[0].decode(errors="replace")
    assert process.returncode == status, text
    return text


def rows(process):
    return dict(line.split("=", 1) for line in output_of(process).splitlines() if "=" in line)


def passed(text):
    assert re.search(r"\b0 tests failed", text), text
    return int(re.search(r"(\d+) tests successful", text)[1])


def test_every_pom_has_the_engines_version():
    for folder, key in [("java", "{*}version"), ("java/tests", "{*}version"), (EXAMPLE, "*/{*}felloe.version")]:
        assert ElementTree.parse(ENGINE / folder / "pom.xml").findtext(key) == VERSION


def test_junit_passes_on_the_cpu_and_on_opencl(start, repository):
    needs(Path("/etc/OpenCL/vendors/pocl.icd").exists(), "pocl-opencl-icd")
    text = output_of(start([natives(repository)], *JUNIT, "--details=tree", OCL_ICD_VENDORS=None))
    assert passed(text) > 50
    assert "conv2d on opencl:0" in text


def test_jvms_that_start_together_unpack_once_and_mend_a_damaged_file(start, repository, tmp_path):
    cache = tmp_path / "é 日本"
    together = [start([natives(repository)], REPORT, FELLOE_CACHE_DIR=cache) for _ in range(4)]
    assert all("OpenBLAS" in rows(process)["cpu"] for process in together)
    (library,) = cache.rglob("libfelloe.so")
    sound, files = library.read_bytes(), {path: path.stat().st_ino for path in cache.rglob("*.so*")}
    library.write_bytes(bytes(len(sound)))
    rows(start([natives(repository)], REPORT, FELLOE_CACHE_DIR=cache))
    assert library.read_bytes() == sound
    assert [path for path, inode in files.items() if path.stat().st_ino != inode] == [library]
    assert [*cache.rglob(".partial")] == []


def test_what_keeps_the_library_from_loading_is_named(start, repository, tmp_path):
    dependency = f"add the dependency felloe:felloe-natives:{VERSION}:linux-x86_64 "
    assert dependency in output_of(start([], REPORT), status=1)
    (tmp_path / "file").touch()
    unwritable = start([natives(repository)], REPORT, FELLOE_CACHE_DIR=tmp_path / "file/cache")
    assert "set FELLOE_CACHE_DIR" in output_of(unwritable, status=1)
    zipfile.ZipFile(natives(repository)).extractall(tmp_path / "changed")
    next(tmp_path.rglob("libfelloe.so")).write_bytes(b"filtered")
    changed = start([tmp_path / "changed"], REPORT, FELLOE_CACHE_DIR=tmp_path / "cache")
    assert "LibraryException: libfelloe.so is missing from its jar, or was changed" in output_of(changed, status=1)


def test_the_library_path_comes_first_and_has_plugins(start, repository, tmp_path):
    zipfile.ZipFile(natives(repository)).extractall(tmp_path / "own")
    folder = next(tmp_path.rglob("libfelloe.so")).parent
    toy = compile_c((ENGINE / "tests/c/toy_plugin.c").read_text(), "-shared", "-fPIC", f"-I{ENGINE}/include")
    (folder / "libfelloe_toy.so").write_bytes(toy)
    (folder / "libfelloe_opencl.so").write_text("not a library")
    path = os.pathsep.join(["relative", str(folder)])
    found = rows(start([natives(repository)], REPORT, FELLOE_LIBRARY_PATH=path, FELLOE_CACHE_DIR=tmp_path / "unused"))
    assert found["toy:1"] == "a toy"
    assert "cannot load" in found["no opencl"]
    assert "'relative' is not searched" in found["no FELLOE_LIBRARY_PATH"]
    assert not (tmp_path / "unused").exists()


@pytest.mark.parametrize("cuda", ["11.8", "12.4", "13.0"])
def test_each_gpu_is_advised_the_part_that_python_advises(start, repository, felloe_cuda_build, driver, tmp_path, cuda):
    (wheel,) = felloe_cuda_build("linux-x86_64").rglob("felloe-*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    (tmp_path / "site/felloe/lib/libfelloe_opencl.so").unlink()
    gpus = [*KNOWN_GPUS, 130]
    for some in (gpus[:16], gpus[16:]):
        settings = standin_settings(driver, ",".join(map(dotted, some)), cuda=cuda)
        java = start([natives(repository)], REPORT, **settings)
        env = {**settings, "PYTHONPATH": str(tmp_path / "site")}
        listing = subprocess.check_output([sys.executable, "-S", "-m", "felloe"], env=env, text=True)
        python = {f"no {name}": text for name, text in re.findall(r"(?m)^  (cuda:\d+) +(.*)", listing)}
        java = rows(java)
        assert len(python) == len(some)
        for name, text in python.items():
            facts = [set(re.findall(r"cu\d+-sm\d+|update the|no part for", each)) for each in (text, java[name])]
            assert facts[0] == facts[1] != set(), (text, java[name])


def test_a_fat_jar_made_here_picks_among_another_machines_gpus(maven, start, repository, driver, tmp_path):
    project = copy_project(EXAMPLE, tmp_path / "example")
    maven.run(project, f"-Dfelloe.repository={repository.as_uri()}", "-Dpart=cu12-sm86", "package")
    fat = project / "target/edges.jar"
    assert EDGES in output_of(start([fat], "Edges"))
    settings = standin_settings(driver, "8.9,7.5,9.0", cuda="12.9")
    found = rows(start([fat, natives(repository, "linux-x86_64-cu12-sm80")], REPORT, **settings))
    assert found["cuda:0"].endswith("machine code for sm_86")
    advice = f"add the dependency felloe:felloe-natives:{VERSION}:linux-x86_64-cu12-sm90 "
    failure = output_of(start([fat], "Edges", "cuda:2", **settings), status=1)
    assert f"this GPU is sm_90 and the installed part is for sm_86: {advice}" in failure


@pytest.mark.slow
@pytest.mark.parametrize("place", ["folder", "server"])
def test_gradle_resolves_the_jars(maven, repository, tmp_path, place):
    gradle = provision_environment(maven.workspace, "gradle", subdir="linux-64", what="Gradle") / "bin/gradle"
    with served(repository) as server:
        script = f"""
            repositories {{ maven {{ url = '{server.url if place == "server" else repository.as_uri()}' }} }}
            configurations {{ wanted }}
            dependencies {{
                wanted('felloe:felloe:{VERSION}') {{ transitive = false }}
                wanted 'felloe:felloe-natives:0.+:linux-x86_64', 'felloe:felloe-natives:0.+:linux-x86_64-cu12-sm86'
            }}
            tasks.register('fetch', Copy) {{ from configurations.wanted; into 'fetched' }}
        """
        write_files(tmp_path, {"build.gradle": script, "settings.gradle": ""})
        command = [gradle, "--no-daemon", f"--gradle-user-home={tmp_path / 'home'}", "fetch"]
        subprocess.run(command, cwd=tmp_path, env=maven.variables, check=True)
    fetched = {path.name: path.read_bytes() for path in (tmp_path / "fetched").iterdir()}
    assert len(fetched) == 3
    assert fetched == {name: next(repository.rglob(name)).read_bytes() for name in fetched}


@pytest.mark.slow
def test_a_machine_with_no_jdk_or_maven_makes_the_same_classes(repository, felloe_cuda_build, tmp_path, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **kw: None if name in ("javac", "mvn") else which(name, **kw))
    with open_workspace("tests") as workspace:
        fetched = Maven(workspace)
        assert fetched.java.is_relative_to(workspace.cache.root)
        workspace.cache.discard("maven")
        write_repository(fetched, [felloe_cuda_build("linux-x86_64")], tmp_path)
    jars = [
        zipfile.ZipFile(folder / f"felloe/felloe/{VERSION}/felloe-{VERSION}.jar") for folder in (repository, tmp_path)
    ]
    assert jars[0].namelist() == jars[1].namelist()
    assert natives(tmp_path).read_bytes() == natives(repository).read_bytes()


@pytest.mark.slow
def test_junit_passes_on_aarch64_under_qemu(maven, junit_jar, felloe_build, tmp_path):
    needs(debian.is_available(), "apt")
    (jar,) = write_jars([felloe_build("linux-aarch64")[0]], "felloe:felloe-natives", tmp_path)
    name = "openjdk-17-jre-headless" if debian.own_suite() == "bookworm" else "default-jre-headless"
    root = debian.provision_packages(
        maven.workspace, "java-arm64", [name], architecture="arm64", what="Java for aarch64", finish=lambda root: None
    ).root
    qemu = [provision_qemu(maven.workspace, AARCH64).program, "-L", root, "-cpu", AARCH64.baseline]
    java = next(root.glob("usr/lib/jvm/*/bin/java")).resolve()
    command = [*qemu, java, *QUICK, "-Xmx1g", "-Djna.nosys", "-cp", f"{junit_jar}:{jar.path}", *JUNIT]
    env = {"FELLOE_CACHE_DIR": str(tmp_path / "cache"), "LC_ALL": "C.UTF-8"}
    assert passed(output_of(subprocess.Popen(command, env=env, cwd=tmp_path, stdout=subprocess.PIPE))) > 30


@pytest.mark.slow
def test_junit_and_a_fat_jar_for_a_gpu_run_under_wine(maven, junit_jar, repository, felloe_cuda_build, tmp_path):
    needs(shutil.which("wine"), "wine")
    write_jars([felloe_cuda_build("windows-amd64")], "felloe:felloe-natives", repository)
    project = copy_project(EXAMPLE, tmp_path / "example")
    options = ["-Dplatform=windows-x86_64", "-Dpart=cu12-sm86"]
    maven.run(project, f"-Dfelloe.repository={repository.as_uri()}", *options, "package")
    driver = build_standin_driver(tmp_path, "windows-amd64")
    with open_workspace("tests") as workspace:
        jdk = provision_environment(workspace, "jdk-win-64", subdir="win-64", what="Java for Windows")
        wine = provision_runner(workspace, find_target("windows-amd64"), [Interpreter(11)]).install([])
        # Wine would pass OpenCL on to PoCL, whose compiler takes over the signal with which Wine ends threads.
        wine.variables["OCL_ICD_VENDORS"] = str(tmp_path / "none")
        class_path = ";".join(map(wine.spell, [project / "target/edges.jar", junit_jar]))

        def java(*arguments, **variables):
            command = [*wine.python[:-1], jdk / "Library/lib/jvm/bin/java.exe", *QUICK, "-cp", class_path, *arguments]
            return subprocess.Popen(command, env=wine.variables | variables, cwd=tmp_path, stdout=subprocess.PIPE)

        assert passed(output_of(java(*JUNIT))) > 30
        assert EDGES in output_of(java("Edges"))
        shutil.copy(driver, Path(wine.variables["WINEPREFIX"], "drive_c/windows/system32"))
        found = rows(java(REPORT, **standin_settings(driver, "8.9,9.0", cuda="12.9")))
    assert "OpenBLAS" in found["cpu"]
    assert found["cuda:0"].strip().endswith("machine code for sm_86")
    assert f"felloe:felloe-natives:{VERSION}:windows-x86_64-cu12-sm90" in found["no cuda:1"]
