"""What wheelyard asks of uv, with the user's pip settings and a cache inside wheelyard's."""

from __future__ import annotations

import functools
import os
import re
import subprocess
import sysconfig
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from uv import find_uv_bin

from wheelyard.cache import Cache, OfflineError
from wheelyard.cache.contents import damage_to_wheel, unpacked_by_uv
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.targets import Target
from wheelyard.process import Command, CommandFailedError
from wheelyard.resolver.clients.pip_settings import pip_forbids_indexes, pip_setting
from wheelyard.workspace import Workspace

# uv reads none of pip's settings, and one index must serve both.
_UV_NAMES_OF_PIP_SETTINGS = {
    "index-url": ("UV_DEFAULT_INDEX", "UV_INDEX_URL"),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", "UV_INDEX"),
    "find-links": ("UV_FIND_LINKS",),
    "trusted-host": ("UV_INSECURE_HOST",),
    "cert": ("SSL_CERT_FILE",),
    "client-cert": ("SSL_CLIENT_CERT",),
    "proxy": ("ALL_PROXY",),
}
_OWN_VARIABLES = ("CONFIG_FILE", "EXCLUDE_NEWER", "OVERRIDE", "PRERELEASE", "RESOLUTION", "TORCH_BACKEND")
_WHEELS_ONLY = "--only-binary=:all:"
_PINNED = re.compile(r"([\w.-]+)==([^\s;]+)")
_INSTALLED = re.compile(r"(?m)^ [+~] ([\w.-]+)")

# find_uv_bin reads these, and before Python 3.12 a job's thread could see them half filled by another's.
sysconfig.get_config_vars()


@dataclass(frozen=True)
class ForeignFolder:
    """The site-packages of a Python that uv cannot run."""

    path: Path
    target: Target
    python: Interpreter


class Uv(ABC):
    """The operations. A subclass says how the program is run."""

    @abstractmethod
    def run(self, verb: Sequence[str], arguments: Command) -> str:
        """Returns what it said."""

    def make_environment(self, python: Path, folder: Path, *, relocatable: bool = False) -> Path:
        """Returns the new environment's Python."""
        self.run(["venv"], ["--no-project", *_switches(relocatable=relocatable), "--python", python, folder])
        return folder / "bin/python"

    def resolve(
        self,
        python: Path,
        requirements: Collection[str],
        *,
        constraints: Collection[str] = (),
        version: Interpreter | None = None,
        target: Target | None = None,
        with_hashes: bool = False,
    ) -> tuple[str, ...]:
        """What it would install now, as NAME==VERSION or NAME @ URL.

        `version` and `target` stand in for those of `python`. For a target that uv does not know it resolves for all,
        and a pin may end in a marker. Hashes come after that, as `--hash` options.
        """
        with tempfile.TemporaryDirectory() as folder:
            wanted, limits, pins = (Path(folder, name) for name in ("wanted.in", "constraints.txt", "pins.txt"))
            wanted.write_text("\n".join(requirements), encoding="utf-8")
            options: list[str | Path] = ["--python", python, *_other_machine(version, target)]
            options += _switches(generate_hashes=with_hashes)
            if constraints:
                limits.write_text("\n".join(constraints), encoding="utf-8")
                # uv reads a space in this path as the start of another.
                options += ["--constraint", limits.as_uri()]
            self.run(["pip", "compile"], [*options, "--no-header", "--no-annotate", "--output-file", pins, wanted])
            lines = pins.read_text(encoding="utf-8").replace("\\\n", "").splitlines() if pins.exists() else []
        # The user's settings may add options, comments and hashes.
        lines = [line for line in lines if line.strip() and not line.lstrip().startswith(("-", "#"))]
        return tuple(line.strip() if with_hashes else line.partition("--hash")[0].strip() for line in lines)

    def install(
        self,
        python: Path,
        requirements: Collection[str],
        *,
        folder: ForeignFolder | None = None,
        wheels_only: bool = False,
        copy: bool = False,
        compile_bytecode: bool = False,
        no_deps: bool = False,
        reinstall: Collection[str] = (),
    ) -> None:
        """Into `folder`, or else the environment of `python`. Without `copy`, files may be links into the cache."""
        if not requirements:
            return
        options: list[str | Path] = ["--python", python, *_switches(compile_bytecode=compile_bytecode, no_deps=no_deps)]
        options += (f"--reinstall-package={project}" for project in reinstall)
        if folder:
            options += ["--target", folder.path, *_other_machine(folder.python, folder.target)]
        elif wheels_only:
            options.append(_WHEELS_ONLY)
        if copy:
            options.append("--link-mode=copy")
        said = self.run(["pip", "install"], [*options, "--", *requirements])
        if damaged := _discard_damaged_wheels(set(_INSTALLED.findall(said))):
            again = (f"--reinstall-package={project}" for project in damaged)
            self.run(["pip", "install"], [*options, *again, "--", *requirements])

    def uninstall(self, python: Path, projects: Collection[str]) -> None:
        self.run(["pip", "uninstall"], ["--python", python, "--", *projects])


@dataclass(frozen=True)
class JobUv(Uv):
    """In a job, with its output in the job's log."""

    workspace: Workspace
    # The packages that it fetches, in words, should the cache lack them offline.
    what: str

    def run(self, verb: Sequence[str], arguments: Command) -> str:
        cache = self.workspace.cache
        env = uv_environment(cache)
        if cache.offline:
            env["UV_OFFLINE"] = "1"
        command = [find_uv_bin(), *verb, *_switches(no_index=pip_forbids_indexes()), *arguments]
        try:
            return self.workspace.run(command, env=env, cwd=self.workspace.root)
        except CommandFailedError as error:
            if cache.offline and "network" in error.output.lower():
                raise OfflineError(self.what) from error
            raise


def uv_environment(cache: Cache) -> dict[str, str]:
    env = {
        "UV_SYSTEM_CERTS": "1",
        **_pip_settings_for_uv(),
        **os.environ,
        "UV_CACHE_DIR": str(cache.folder("uv")),
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_NO_PROGRESS": "1",
        "NO_COLOR": "1",
    }
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_NO_CACHE", "FORCE_COLOR"):
        env.pop(name, None)
    return env


def has_own_settings() -> bool:
    """Whether the user has settings that bear on uv's choice, and that only uv can read."""
    folders = (*platformdirs.PlatformDirs("uv", multipath=True).iter_config_paths(), Path("/etc/uv"))
    has_file = any((folder / "uv.toml").is_file() for folder in folders)
    return has_file or any(os.environ.get(f"UV_{name}") for name in _OWN_VARIABLES)


def pinned_versions(pins: Collection[str]) -> dict[str, str]:
    """By project, leaving out those that are pinned to a URL."""
    return {match[1]: match[2] for match in map(_PINNED.match, pins) if match}


def describe_requirements(requirements: Sequence[str]) -> str:
    names = [f"the dependencies of {text.partition(' @ ')[0]}" if " @ " in text else text for text in requirements]
    return f"packages to test with ({', '.join(names)})"


def _discard_damaged_wheels(projects: Collection[str]) -> set[str]:
    """uv installs whatever is left of a wheel that it has unpacked. Returns the projects that it must fetch again."""
    cache = Cache.from_environment()
    unpacked = {folder: project for folder, project in unpacked_by_uv(cache.root / "uv").items() if project in projects}
    damaged = {project for folder, project in unpacked.items() if damage_to_wheel(folder)}
    if damaged:
        clean = [find_uv_bin(), "cache", "clean", "--", *damaged]
        subprocess.run(clean, env=uv_environment(cache), capture_output=True, check=True)
    return damaged


def _switches(**switches: bool) -> list[str]:
    return [f"--{name.replace('_', '-')}" for name, on in switches.items() if on]


def _other_machine(version: Interpreter | None, target: Target | None) -> list[str]:
    options = ["--python-version", version.version] if version else []
    if target:
        platform = ["--python-platform", target.uv_platform] if target.uv_platform else ["--universal"]
        # An sdist would be built for this machine.
        options += [*platform, _WHEELS_ONLY]
    return options


@functools.cache
def _pip_settings_for_uv() -> dict[str, str]:
    settings = {}
    for option, names in _UV_NAMES_OF_PIP_SETTINGS.items():
        if (value := pip_setting(option)) and not any(name in os.environ for name in names):
            if option in ("find-links", "extra-index-url"):
                places = [place for place in value.split() if _may_exist(place)]
                value = ("," if option == "find-links" else " ").join(places)
            if value:
                settings[names[0]] = value
    if "UV_EXTRA_INDEX_URL" in settings:
        # As pip does. uv would stop at the first index that has the name, even with no wheel for the target.
        settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    return settings


def _may_exist(place: str) -> bool:
    """pip passes over a missing folder, and uv fails on it."""
    path = place.removeprefix("file://")
    return "://" in path or "%" in path or Path(path).exists()
