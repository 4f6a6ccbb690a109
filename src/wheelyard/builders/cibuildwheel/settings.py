"""`[tool.wheelyard]` in cibuildwheel's terms, laid over the project's own config."""

from __future__ import annotations

import json
import os
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath

from wheelyard.audit.policy.libraries import DRIVERS
from wheelyard.builders.backend.call import architecture_variables
from wheelyard.builders.cibuildwheel.hosts import why_not_loaded
from wheelyard.builders.cibuildwheel.in_build import steps
from wheelyard.builders.repair.exclusions import exclusion_options
from wheelyard.deps.conan.install import CONAN, recipes_for
from wheelyard.deps.conan.standalone import conan_calls
from wheelyard.installation import installed_version
from wheelyard.project.cibw.table import Table
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.testing.standalone import commands, loading, processes

_STEPS_FOLDER = ".wheelyard-steps"
# Drivers' libraries belong to the user's machine. The other options are those of the cross builder's repair.
_REPAIR = {
    "linux": f"auditwheel repair {shlex.join(f'--exclude=lib{name}.*' for name in DRIVERS)} "
    '--wheel-dir "{dest_dir}" "{wheel}"',
    "macos": 'delocate-wheel --wheel-dir "{dest_dir}" "{wheel}"',
    # iOS and Pyodide have no repair.
    "android": "auditwheel repair --ldpaths {ldpaths} --wheel-dir {dest_dir} {wheel}",
    "windows": "delvewheel repair --analyze-existing --analyze-existing-exes --no-diagnostic "
    f'--exclude "vcruntime140.dll;vcruntime140_1.dll;{";".join(f"{name}.dll" for name in DRIVERS)}" '
    '--wheel-dir "{dest_dir}" "{wheel}"',
}
# Only for the repair: the tests must find each library in the wheel.
_FIND_LIBRARIES = {
    "linux": 'export LD_LIBRARY_PATH="$WHEELYARD_STEPS/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"',
    "macos": 'export DYLD_LIBRARY_PATH="$WHEELYARD_STEPS/lib"',
    "windows": 'set "PATH=%WHEELYARD_STEPS%\\lib;%PATH%"',
}


@dataclass(kw_only=True)
class Settings:
    steps_folder: Path
    # By cibuildwheel's names.
    options: dict[str, str] = field(default_factory=dict)
    # The options that add to the project's own; the others replace them.
    added: list[str] = field(default_factory=list)
    # Variables that the build's commands must see. cibuildwheel logs its options, so values travel here.
    carried: dict[str, str] = field(default_factory=dict)
    test_command: str | None = None

    def add(self, option: str, text: str) -> None:
        if text:
            self.options[option] = f"{self.options.get(option, '')} {text}".strip()
            self.added.append(option)

    def assign(self, name: str, value: str, *, joined_by: str | None = None) -> None:
        """Set a variable after the project's own `environment`, or join `value` to what it holds."""
        carrier = f"WHEELYARD_VALUE_{len(self.carried)}"
        self.carried[carrier] = value
        keep = f"${name}{joined_by}" if joined_by else ""
        self.add("environment", f'{name}="{keep}${carrier}"')

    def variables(self, platform: str) -> dict[str, str]:
        """Those of one platform are the strongest that cibuildwheel reads."""
        for_all = ("test-skip", "container-engine")
        names = {option: [f"{option}-{platform}"] for option in self.options}
        for option in self.options:
            if option in for_all or option.endswith("-image"):
                names[option].append(option)
        variables = {
            f"CIBW_{name.upper().replace('-', '_')}": value
            for option, value in self.options.items()
            for name in names[option]
        }
        for option in set(self.added):
            name = f"CIBW_{option}_{platform}".upper().replace("-", "_")
            variables[name] = f"{os.environ.get(name, '')} {variables[name]}".strip()
        inherit = "; ".join(f"{option}-{platform}: append" for option in dict.fromkeys(self.added))
        return self.carried | variables | {"CIBW_INHERIT": inherit}


def prepare(
    project: Project, job: Job, own: Table, root: Path, package: Path, *, test: bool, contained: bool
) -> Settings:
    """Put wheelyard's steps in `root`, the copy of the sources, and say how they are to be called."""
    config = job.config
    _stage(project, job, root / _STEPS_FOLDER, package.relative_to(root), contained)
    folder = (PurePosixPath("/project") if contained else root) / _STEPS_FOLDER
    settings = Settings(steps_folder=root / _STEPS_FOLDER, carried={"WHEELYARD_STEPS": str(folder)})
    windows = job.target.system.label == "windows"
    run_steps = 'python "%WHEELYARD_STEPS%\\steps.py"' if windows else 'python "$WHEELYARD_STEPS/steps.py"'

    floor = job.target.build_variables if job.floor_origin else {}
    for name, value in {**config.environment, **floor}.items():
        settings.assign(name, value)
    for name, value in architecture_variables({}, job.variant.archs).items() if job.variant else ():
        settings.assign(name, value, joined_by=" " if name == "CMAKE_ARGS" else None)
    for key, values in config.config_settings.items():
        listed = [values] if isinstance(values, str) else values
        settings.add("config-settings", shlex.join(f"{key}={value}" for value in listed))

    repair = own.command("repair-wheel-command")
    if own.value("repair-wheel-command") is None and job.target.system.label in _REPAIR:
        repair = _REPAIR[job.target.system.label] + _exclusions(job)
    own_commands = {
        "before-all": config.before_all,
        "before-build": config.before_build,
        "before-test": config.before_test,
    }
    settings.options |= {key: command for key, command in own_commands.items() if command is not None}
    if config.conan.requires:
        before_build = settings.options.get("before-build", own.command("before-build"))
        settings.options["before-build"] = _chain(f"{run_steps} dependencies", before_build)
        _offer_dependencies(settings, folder, windows)
        repair = repair and _chain(_FIND_LIBRARIES[job.target.system.label], repair)
    settings.options["repair-wheel-command"] = repair
    if own.value("audit-command") is None:
        # wheelyard's own audit follows, whichever builder made the wheel.
        settings.options["audit-command"] = ""

    settings.options |= {"test-skip": "", "test-command": ""}
    if test:
        inherited = "" if config.test_command or own.matches("test-skip") else own.command("test-command")
        settings.test_command = config.test_command or inherited or None
        settings.options["test-command"] = _chain(f'{run_steps} test "{{wheel}}"', inherited)
        if not settings.test_command:
            settings.options |= dict.fromkeys(("before-test", "test-requires", "test-extras", "test-groups"), "")
        if not inherited:
            settings.options["test-sources"] = ""
        if why_not_loaded(job):
            # With no steps of wheelyard's, cibuildwheel runs the command and copies its files.
            settings.options["test-command"] = settings.test_command or ""
            if config.test_sources:
                settings.options["test-sources"] = shlex.join(config.test_sources)
        if config.test_requires:
            # cibuildwheel splits these as a shell would.
            settings.options["test-requires"] = shlex.join(config.test_requires)
        if config.test_groups:
            settings.options["test-groups"] = " ".join(config.test_groups)
        if config.test_extras:
            settings.options["test-extras"] = ",".join(config.test_extras)
    return settings


def _exclusions(job: Job) -> str:
    options = exclusion_options(job.target.system.repair_tool, job.config.repair_exclude)
    return "".join(
        f" {word}" for word in map('"{}"'.format if job.target.system.label == "windows" else shlex.quote, options)
    )


def _chain(*commands: str) -> str:
    return " && ".join(filter(None, commands))


def _offer_dependencies(settings: Settings, folder: PurePath, windows: bool) -> None:
    include, library = ("INCLUDE", "LIB") if windows else ("CPATH", "LIBRARY_PATH")
    for name in ("CMAKE_PREFIX_PATH", "PKG_CONFIG_PATH"):
        settings.assign(name, str(folder / "generators"), joined_by=";" if windows else ":")
    # To GCC and Clang an empty item means the current folder, so these are not joined.
    for name, child in {include: "include", library: "lib"}.items():
        settings.assign(name, str(folder / child), joined_by=";" if windows else None)


def _stage(project: Project, job: Job, folder: Path, package: Path, contained: bool) -> None:
    config, conan = job.config, job.config.conan
    folder.mkdir()
    (folder / ".gitignore").write_text("*\n")
    for module in (steps, conan_calls, commands, loading, processes):
        shutil.copy(str(module.__file__), folder)
    for number, recipe in enumerate(recipes_for(conan, project.folder) if conan.requires else ()):
        shutil.copytree(recipe, folder / f"recipes/{number:04}", ignore=shutil.ignore_patterns("__pycache__"))
    request = {
        "package": package.as_posix(),
        "conan": None if contained else CONAN,
        "conan_requirement": f"conan=={installed_version('conan')}",
        "remotes": dict(conan.remotes),
        "install_arguments": conan_calls.install_arguments(
            conan.requires, options=conan.options, remotes=conan.remotes, settings=job.target.conan_settings
        ),
        "command": config.test_command,
        "sources": config.test_sources,
        "timeout": config.test_timeout,
    }
    (folder / "request.json").write_text(json.dumps(request), encoding="utf-8")
