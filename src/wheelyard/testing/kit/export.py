"""Writing a kit: all that it takes to test a wheel on a machine with no network."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from wheelyard.audit import audit_wheel, is_driver_library
from wheelyard.audit.reporting import require_passing
from wheelyard.binary import BinaryFacts
from wheelyard.config import Config
from wheelyard.errors import BadInputError, MissingPrerequisiteError
from wheelyard.files import explaining_write_errors, sha256_of
from wheelyard.installation import PACKAGE
from wheelyard.platforms.interpreter import Interpreter, find_python
from wheelyard.progress import Progress
from wheelyard.project.sources.listing import list_sources
from wheelyard.report import read_report
from wheelyard.resolver.catalogue import connections
from wheelyard.resolver.configured import configured_indexes
from wheelyard.resolver.resolve import NoWheelsError
from wheelyard.staged_folder import is_unused, is_work_file, staged_folder
from wheelyard.testing.existing import test_settings, wheel_target, with_common_wheel
from wheelyard.testing.kit.format import Kit, KitBinary
from wheelyard.testing.kit.packages import KitPackages
from wheelyard.testing.load import plan_loading
from wheelyard.testing.standalone.commands import copy_test_sources
from wheelyard.testing.trial import wheel_requirement
from wheelyard.wheel import WheelName
from wheelyard.workspace import Workspace, open_workspace

_PROGRAMS = ("run.py", "commands.py", "hardware.py", "loading.py", "processes.py")


@dataclass(frozen=True, kw_only=True)
class ExportedKit:
    folder: Path
    wheel: Path
    target: str
    pythons: tuple[str, ...]
    # Each Python version that the wheel fits and the kit lacks, and why.
    left_out: Mapping[str, str]
    command: str | None


def export_kit(
    wheel: str | Path,
    folder: str | Path,
    *,
    command: str | None = None,
    project: str | Path | None = None,
    python: str | None = None,
    progress: Progress | None = None,
) -> ExportedKit:
    """Audit the wheel, and write a kit that tests it into `folder`, which must be new or empty.

    The test settings are found as `check_wheel` finds them. The kit serves `python`, or by default every
    version that the wheel fits and that has wheels for all the requirements.
    """
    wheel, folder = Path(wheel), Path(folder).resolve()
    target, versions = wheel_target(wheel, python)
    stored, wheels = read_report(wheel), with_common_wheel(wheel)
    if WheelName.parse(wheel.name).variant:
        raise BadInputError(
            f"{wheel.name} is a wheel variant, and a kit installs with pip, which takes none.",
            "Export the wheel with no label, or the same split in the drop-in layout.",
        )
    if sys.platform != "linux":
        raise MissingPrerequisiteError("A kit can be exported only on Linux.")
    with (
        test_settings(project, stored, command, target, versions[0]) as (config, sources),
        staged_folder(folder, progress or Progress(), target.name, check=_require_unused) as partial,
        open_workspace(target.name, progress) as workspace,
    ):
        with workspace.step("audit"):
            binaries, not_loaded = _plan_binaries(require_passing(audit_wheel(wheel)).binaries)
        with workspace.step("download"), connections(workspace.progress) as (pool, downloads):
            indexes = configured_indexes(downloads, uv_files=False)
            supplies = [KitPackages(workspace, each, wheels, indexes, pool) for each in target.slices]
            by_cpu, left_out = _download_packages(supplies, wheels, config, versions)
            packages = {version: [path for each in cpus.values() for path in each] for version, cpus in by_cpu.items()}
            (pip,) = supplies[0].download(["pip"], find_python(next(iter(packages))))
        with workspace.step("write"), explaining_write_errors(folder):
            copies = {name: PACKAGE / "testing/standalone" / name for name in _PROGRAMS}
            copies |= {_in_kit(path): path for paths in [*packages.values(), [pip, wheel]] for path in paths}
            if sources and config.test_command:
                copies |= _source_copies(workspace, sources, config, leave_out=folder)
            for name, source in copies.items():
                (partial / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, partial / name)
                # Some file systems of removable drives have no modes.
                with suppress(OSError):
                    shutil.copymode(source, partial / name)
            files = {name: sha256_of(partial / name) for name in sorted(copies)}
            kit = Kit(
                wheel=wheel.name,
                sha256=files[_in_kit(wheel)],
                target=target.name,
                system=target.system.name,
                machine=target.machine,
                pip=_in_kit(pip),
                packages={version: tuple(dict.fromkeys(map(_in_kit, paths))) for version, paths in packages.items()},
                slices={
                    each.machine: {version: tuple(map(_in_kit, cpus[each.machine])) for version, cpus in by_cpu.items()}
                    for each in target.slices
                    if each != target
                },
                binaries=binaries,
                not_loaded=not_loaded,
                command=config.test_command,
                timeout=config.test_timeout,
                files=files,
            )
            (partial / "kit.json").write_text(json.dumps(asdict(kit), indent=2) + "\n", encoding="utf-8")
    return ExportedKit(
        folder=folder, wheel=wheel, target=target.name, pythons=tuple(packages), left_out=left_out, command=kit.command
    )


def _in_kit(wheel: Path) -> str:
    return f"packages/{wheel.name}"


def _require_unused(folder: Path) -> None:
    if not is_unused(folder):
        raise BadInputError(f"{folder} exists, and is not an empty folder.", "Choose a new one, or delete it.")


def _plan_binaries(binaries: Mapping[str, BinaryFacts]) -> tuple[tuple[KitBinary, ...], dict[str, str]]:
    """Planned as if no driver were needed: only the machine knows which it has."""
    drivers = {member: tuple(sorted(filter(is_driver_library, facts.needed))) for member, facts in binaries.items()}
    plan = plan_loading({member: replace(facts, needed=()) for member, facts in binaries.items()})
    planned = tuple(
        KitBinary(member=name, module=plan.modules.get(name), path=plan.libraries.get(name), drivers=drivers[name])
        for name in (*plan.modules, *plan.libraries)
    )
    return planned, plan.not_loaded


def _download_packages(
    supplies: list[KitPackages], wheels: list[Path], config: Config, versions: list[Interpreter]
) -> tuple[dict[str, dict[str, list[Path]]], dict[str, str]]:
    """For each version, oldest first: its wheels for each CPU, or why it has none."""
    first, *parts = wheels
    requirements = [wheel_requirement(first, config.test_extras), *map(wheel_requirement, parts), *config.test_requires]
    packages: dict[str, dict[str, list[Path]]] = {}
    failures: dict[str, NoWheelsError] = {}
    for version in sorted(versions):
        try:
            packages[str(version)] = {
                each.target.machine: [*wheels[:-1], *each.download(requirements, version)] for each in supplies
            }
        except NoWheelsError as error:
            failures[str(version)] = error
    if not packages:
        raise failures[str(versions[0])]
    return packages, {version: error.cause for version, error in failures.items()}


def _source_copies(workspace: Workspace, project: Path, config: Config, *, leave_out: Path) -> dict[str, Path]:
    """The test sources, and the project's where the command names its folder."""
    tests = workspace.folder("test")
    copy_test_sources(project, config.test_sources, tests)
    copies = {f"test/{path.relative_to(tests).as_posix()}": path for path in tests.rglob("*") if path.is_file()}
    if any(word in (config.test_command or "") for word in ("{project}", "{package}")):
        folders = (path.parent for path in project.rglob("kit.json"))
        earlier_kits = {each for each in folders if (each / "run.py").exists() and (each / "packages").is_dir()}
        # A kit goes to other people's machines, and ignored files are where secrets and build outputs lie.
        ignored = {
            path
            for repository in list_sources(project).repositories
            for path in repository.files("--others", "--ignored", "--exclude-standard", "--directory")
        }
        for path in list_sources(project, leave_out={leave_out, *earlier_kits, *ignored}).own_files:
            if (
                path.is_file()
                and not is_work_file(path)
                and not {".git", ".hg", ".svn"} & {*path.relative_to(project).parts}
            ):
                copies[f"project/{path.relative_to(project).as_posix()}"] = path
    return copies
