"""felloe's Maven projects. Each is built in a copy, so that nothing is left in the checkout."""

from __future__ import annotations

import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from tools.jvm.maven import Maven
from wheelyard import Jar, write_jars

CHECKOUT = Path(__file__).resolve().parents[2]
ENGINE = CHECKOUT / "engine"
EXAMPLE = CHECKOUT / "examples/felloe-java"


def copy_project(source: Path, folder: Path) -> Path:
    return shutil.copytree(source, folder, ignore=shutil.ignore_patterns("target"), dirs_exist_ok=True)


def write_repository(maven: Maven, wheels: Iterable[Path], repository: Path) -> list[Jar]:
    jars = write_jars(wheels, "felloe:felloe-natives", repository, progress=maven.workspace.progress)
    project = copy_project(ENGINE / "java", maven.workspace.folder("engine/java"))
    shutil.copy(ENGINE / "LICENSE", project.parent)
    destination = f"-DaltDeploymentRepository=felloe::{repository.resolve().as_uri()}"
    maven.run(project, "-Dmaven.install.skip", "-Dmaven.test.skip", destination, "deploy")
    return jars


def build_tests(maven: Maven, repository: str) -> Path:
    """One jar of the tests, the benchmarks, the soak and felloe's classes, as the repository at this URL has them."""
    project = copy_project(ENGINE / "java/tests", maven.workspace.folder("tests"))
    values = subprocess.check_output([sys.executable, "-B", ENGINE / "tests/cases.py"])
    (project / "src/main/resources").mkdir(exist_ok=True)
    (project / "src/main/resources/cases.properties").write_bytes(values)
    maven.run(project, f"-Dfelloe.repository={repository}", "-Dmaven.test.skip", "package")
    return project / "target/felloe-tests.jar"


def format_sources(maven: Maven) -> dict[Path, bytes]:
    """The files that the formatter changes, each with its new text."""
    project = copy_project(ENGINE / "java", maven.workspace.folder("format"))
    copy_project(EXAMPLE, project / "example")
    maven.run(project, "spotless:apply")
    changed = {}
    for copy in sorted(project.rglob("*.java")):
        inner = copy.relative_to(project)
        original = EXAMPLE / inner.relative_to("example") if inner.parts[0] == "example" else ENGINE / "java" / inner
        if original.read_bytes() != copy.read_bytes():
            changed[original] = copy.read_bytes()
    return changed
