"""A JDK and Maven: the machine's, or pinned ones from conda-forge if it has none."""

from __future__ import annotations

import os
import re
import shutil
import ssl
import subprocess
from pathlib import Path

import requests.utils

from wheelyard.errors import MissingPrerequisiteError
from wheelyard.platforms.targets import BUILD_MACHINE, host_target
from wheelyard.toolchain.fetch.conda import provision_environment
from wheelyard.workspace import Workspace

OLDEST_JAVA = 17
_OLDEST_MAVEN = (3, 8)


class Maven:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.variables = dict(os.environ)
        home = _own_jdk()
        if home is None:
            home = _fetch(workspace, "jdk-linux-64", "a JDK") / "lib/jvm"
            options = f"-Djavax.net.ssl.trustStore={_trust_store(workspace, home)} {os.environ.get('MAVEN_OPTS', '')}"
            self.variables["MAVEN_OPTS"] = options
        self.variables["JAVA_HOME"] = str(home)
        self.java = home / "bin/java"
        self._program = self._own_maven() or _fetch(workspace, "maven", "Maven") / "opt/maven/bin/mvn"

    def run(self, project: Path, *arguments: str) -> str:
        cache = self.workspace.cache
        with self.workspace.lock("maven"):
            downloads = cache.folder("maven")
            # Maven never looks at a release again, and felloe's is built anew under the same version.
            shutil.rmtree(downloads / "felloe", ignore_errors=True)
            offline = ["--offline", "-Daether.offline.protocols=file"] if cache.offline else []
            command = [str(self._program), "--batch-mode", f"-Dmaven.repo.local={downloads}", *offline]
            command += ["--no-transfer-progress", "--file", str(project / "pom.xml"), *arguments]
            return self.workspace.run(command, env=self.variables, cwd=self.workspace.root)

    def _own_maven(self) -> Path | None:
        if not (program := shutil.which("mvn")):
            return None
        said = subprocess.run([program, "--version"], env=self.variables, capture_output=True, text=True, check=False)
        version = re.search(r"Apache Maven (\d+)\.(\d+)", said.stdout)
        return Path(program) if version and (int(version[1]), int(version[2])) >= _OLDEST_MAVEN else None


def _own_jdk() -> Path | None:
    compiler = shutil.which("javac", path=f"{home}/bin" if (home := os.environ.get("JAVA_HOME")) else None)
    release = Path(compiler).resolve().parents[1] / "release" if compiler else None
    if release and release.is_file() and (version := re.search(r'JAVA_VERSION="(\d+)', release.read_text())):
        return release.parent if int(version[1]) >= OLDEST_JAVA else None
    return None


def _fetch(workspace: Workspace, environment: str, what: str) -> Path:
    if host_target() != BUILD_MACHINE:
        raise MissingPrerequisiteError(
            f"This machine lacks {what}.", f"Install Maven and a JDK of Java {OLDEST_JAVA} or later, and set JAVA_HOME."
        )
    return provision_environment(workspace, environment, subdir="linux-64", what=what)


def _trust_store(workspace: Workspace, home: Path) -> str:
    """A fetched JDK knows none of the machine's own authorities, such as a company's."""
    bundle = ssl.get_default_verify_paths().cafile or requests.utils.DEFAULT_CA_BUNDLE_PATH
    # Maven's script splits its options at spaces, so this is named from the folder that it runs in.
    store = "authorities.jks"
    workspace.run([home / "bin/java", Path(__file__).with_name("TrustStore.java"), bundle, store], cwd=workspace.root)
    return store
