"""A native build for a Mac that lacks python.org's Python.

cibuildwheel takes no other, and installing that one needs root. So its steps run here without it, on a Python from
wheelyard's cache, with the same settings.
"""

from __future__ import annotations

import os
import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from string import Template

from wheelyard.builders.backend.call import run_backend
from wheelyard.builders.backend.environment import provision_build_environment
from wheelyard.builders.cibuildwheel.settings import Settings
from wheelyard.errors import MissingPrerequisiteError
from wheelyard.platforms.interpreter import PYTHONS
from wheelyard.platforms.systems import MACOS
from wheelyard.platforms.targets import host_target
from wheelyard.project.cibw.table import Table
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.resolver.clients.uv import JobUv
from wheelyard.testing.standalone.commands import fill_placeholders
from wheelyard.testing.trial import wheel_requirement
from wheelyard.toolchain.pythons.provision import provision_own_machines_python
from wheelyard.workspace import Workspace

FRAMEWORK_VERSIONS = Path("/Library/Frameworks/Python.framework/Versions")
_FREE_THREADED_VERSIONS = Path("/Library/Frameworks/PythonT.framework/Versions")
_NEED_CIBUILDWHEEL = (
    *("before-all", "before-build", "before-test", "build-frontend", "config-settings", "environment"),
    *("repair-wheel-command", "test-command", "test-environment"),
)
_REPAIR_TOOLS = {"delocate": ["delocate~=0.13.0"], "auditwheel": ["auditwheel~=6.8.2", "patchelf"]}


def is_needed(job: Job) -> bool:
    """For any other CPU or Python, cibuildwheel says itself what must be installed."""
    python = job.test_pythons[0]
    if job.target.system != MACOS or job.target != host_target() or python not in PYTHONS:
        return False
    return (
        not (_FREE_THREADED_VERSIONS if python.free_threaded else FRAMEWORK_VERSIONS).joinpath(python.version).is_dir()
    )


def check(job: Job, own: Table) -> None:
    if options := [option for option in _NEED_CIBUILDWHEEL if own.value(option)]:
        raise MissingPrerequisiteError(
            f"The project sets cibuildwheel's {', '.join(options)}, and cibuildwheel runs only on python.org's "
            f"Python {job.test_pythons[0]}, which this Mac lacks.",
            "Install it with python.org's installer, or move those settings to [tool.wheelyard].",
        )


def build(
    workspace: Workspace,
    project: Project,
    job: Job,
    package: Path,
    settings: Settings,
    env: Mapping[str, str],
    on_line: Callable[[str], None],
) -> dict[str, str]:
    """The repaired wheel goes to the job's folder `repaired`. Returns the names and versions of what made it."""
    target, version = job.target, job.test_pythons[0]
    base = provision_own_machines_python(workspace, target, version)
    tools = provision_build_environment(workspace, base, _REPAIR_TOOLS[target.system.repair_tool])
    env = {**env, **settings.carried, "CIBUILDWHEEL": "1", "_PYTHON_HOST_PLATFORM": target.sysconfig_platform}
    env |= _assigned(settings, env)

    def run(option: str, python: Path, cwd: Path, **places: Path) -> None:
        if command := settings.options.get(option):
            filled = fill_placeholders(command, {name: str(path) for name, path in places.items()})
            path = f"{python.parent}{os.pathsep}{env['PATH']}"
            workspace.run(["/bin/sh", "-c", filled], env={**env, "PATH": path}, cwd=cwd, on_line=on_line)

    run("before-build", tools.interpreter, package)
    # The settings hold the project's environment already, with what must be joined to it.
    built = run_backend(workspace, project, replace(job.config, environment={}), package, base, env)
    repaired = workspace.folder("repaired")
    run("repair-wheel-command", tools.interpreter, package, wheel=built.wheel, dest_dir=repaired)
    if settings.options["test-command"]:
        (wheel,) = repaired.glob("*.whl")
        uv = JobUv(workspace, "packages to test with")
        python = uv.make_environment(base, workspace.root / "environment")
        uv.install(python, [wheel_requirement(wheel, job.config.test_extras), *job.config.test_requires])
        run("test-command", python, workspace.folder("test"), wheel=wheel)
    return tools.tools | built.environment.tools


def _assigned(settings: Settings, env: Mapping[str, str]) -> dict[str, str]:
    """wheelyard's own assignments hold nothing but variables and separators."""
    known = defaultdict(str, env)
    for assignment in shlex.split(settings.options.get("environment", "")):
        name, _, value = assignment.partition("=")
        known[name] = Template(value).substitute(known)
    return dict(known)
