"""From a project's config to a list of jobs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, canonicalize_version

from wheelyard.build.project import Project, open_project
from wheelyard.config import PYTHON_VERSIONS, RUNNING_PYTHON, parse_python_versions
from wheelyard.errors import BadInputError
from wheelyard.report import Evidence
from wheelyard.targets import BUILD_MACHINE, Target, find_targets
from wheelyard.toolchain.readiness import forecast_run


@dataclass(frozen=True, kw_only=True)
class Job:
    """One wheel to build."""

    label: str
    target: Target
    # The version to compile against; None for a wheel that does not use Python's C API.
    python: str | None
    # The wheel is tested on the first of these that the target has.
    test_pythons: tuple[str, ...]
    # With `*` for what only the build can tell.
    file_name: str


@dataclass(frozen=True, kw_only=True)
class PlannedWheel:
    target: str
    python: str | None
    file_name: str
    # The evidence that a passing build on this machine will have.
    evidence: Evidence
    how_tested: str


def plan_wheels(
    source: str | Path = ".", *, targets: Iterable[str] = (), pythons: Iterable[str] = ()
) -> list[PlannedWheel]:
    """What `build_wheels` would build with these arguments. Nothing is downloaded or built."""
    with open_project(source) as project:
        return [_describe(project, job) for job in plan_jobs(project, targets, pythons)]


def plan_jobs(project: Project, targets: Iterable[str], pythons: Iterable[str]) -> list[Job]:
    chosen = find_targets(targets) or find_targets(project.config.targets) or (BUILD_MACHINE,)
    supported = supported_pythons(project.setting("project", "requires-python"))
    versions = parse_python_versions(pythons) or parse_python_versions(project.config.python)
    api = _python_api(project)
    if not supported:
        raise BadInputError(
            "The project's requires-python leaves out every Python that wheelyard has.",
            f"It has: {', '.join(PYTHON_VERSIONS)}.",
        )
    # These can share one wheel. For an older Python the backend ignores the setting, and makes an ordinary one.
    sharing = [version for version in supported if _has_api(version, api)]
    if not versions:
        versions = parse_python_versions(preferred_first(sharing)[:1] or [RUNNING_PYTHON])
    if left_out := sorted({*versions} - {*supported}):
        raise BadInputError(
            f"The project's requires-python leaves out Python {' and '.join(left_out)}.",
            f"Pass --python with one of: {', '.join(supported)}.",
        )
    name = canonicalize_name(project.declared("name") or "*").replace("-", "_")
    version = canonicalize_version(project.declared("version") or "*", strip_trailing_zero=False)

    tags: dict[str | None, str] = {
        python: "cp{0}-cp{0}".format(python.replace(".", "")) for python in versions if python not in sharing
    }
    if api.startswith("py"):
        tags[None] = f"{api}-none"
    elif shared := [python for python in sharing if python in versions]:
        tags[shared[0]] = f"{api}-abi3"
    return [
        Job(
            label=f"{target.name} {python}" if len(tags) > 1 else target.name,
            target=target,
            python=python,
            test_pythons=(python,) if python else tuple(dict.fromkeys([*versions, *supported])),
            file_name=f"{name}-{version}-{tag}-{target.platform_tag}.whl",
        )
        for target in chosen
        for python, tag in tags.items()
    ]


def supported_pythons(requires_python: object) -> list[str]:
    try:
        allowed = SpecifierSet(str(requires_python or ""))
    except InvalidSpecifier as error:
        raise BadInputError(f"requires-python is not valid: {error}.", 'Write it like ">=3.10".') from error
    return [version for version in PYTHON_VERSIONS if f"{version}.0" in allowed or f"{version}.99" in allowed]


def preferred_first(versions: Iterable[str]) -> list[str]:
    return sorted(versions, key=lambda version: version != RUNNING_PYTHON)


def _python_api(project: Project) -> str:
    """`py3` or `cp310` where the backend is told to make one wheel for several Pythons."""
    api = project.config.config_settings.get("wheel.py-api")
    return str(api or project.setting("tool", "scikit-build", "wheel", "py-api") or "")


def _has_api(version: str, api: str) -> bool:
    oldest = api.removeprefix("cp3")
    return api.startswith("py") or (oldest.isdecimal() and int(version.partition(".")[2]) >= int(oldest))


def _describe(project: Project, job: Job) -> PlannedWheel:
    evidence, how = forecast_run(job.target, job.test_pythons)
    if evidence != "inspected":
        command = project.config.test_command
        how = f"{how}: load every binary" + (f", then run `{command}`" if command else "")
    return PlannedWheel(
        target=job.target.name, python=job.python, file_name=job.file_name, evidence=evidence, how_tested=how
    )
