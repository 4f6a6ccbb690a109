"""A stored plan, as a workflow uses it: the matrices of jobs, and the check that they delivered."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.tags import parse_tag
from packaging.utils import InvalidSdistFilename, canonicalize_name, parse_sdist_filename
from packaging.version import InvalidVersion, Version

from wheelyard.ci.cache_share import GITHUB_CACHE_SIZE
from wheelyard.ci.machines import hardware_runs
from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.files import read_text
from wheelyard.gpu.manifest import read_manifest
from wheelyard.pipeline.plan import PlannedWheel
from wheelyard.platforms.interpreter import PYTHONS
from wheelyard.platforms.targets import TARGETS, find_target, target_of_wheel
from wheelyard.project.sources.listing import files_sha256, list_sources
from wheelyard.project.sources.sdist import unpack_sdist
from wheelyard.records import decode
from wheelyard.report import SDIST, read_report
from wheelyard.wheel import WheelName, WheelReader

# GitHub's limit.
_MAX_MATRIX_ROWS = 256


def read_plan(path: Path) -> list[PlannedWheel]:
    try:
        jobs = json.loads(read_text(path))["jobs"]
    except (ValueError, KeyError, TypeError):
        jobs = None
    if not jobs or not isinstance(jobs, list):
        raise BadInputError(f"{path} lists no jobs.", "Write it with `wheelyard plan --json`.")
    return [decode(PlannedWheel, job, f"{path}: jobs") for job in jobs]


def matrices(plan: Sequence[PlannedWheel]) -> dict[str, list[dict[str, object]]]:
    """One build for each target, as its jobs share tools and wheels; one test for each wheel and machine that fit."""
    plan = [each for each in plan if each.target != SDIST]
    own_targets, own_pythons = {each.name for each in TARGETS}, {None, *map(str, PYTHONS)}
    for each in (each for each in plan if each.target not in own_targets or each.python not in own_pythons):
        raise BadInputError(
            f"The workflow cannot build {each.file_name}, which takes cibuildwheel.",
            "Leave it out of WHEELYARD_TARGETS.",
        )
    by_target = {each.target: [other for other in plan if other.target == each.target] for each in plan}
    rows: dict[str, list[dict[str, object]]] = {
        "build": [
            {
                "target": target,
                "pythons": ",".join(dict.fromkeys(each.python for each in wheels if each.python)),
                "cuda": ",".join(dict.fromkeys(each.cuda for each in wheels if each.cuda)),
                "kits": any(map(hardware_runs, wheels)),
                "cache": f"{GITHUB_CACHE_SIZE // len(by_target) // 1000**2}MB",
            }
            for target, wheels in by_target.items()
        ],
        "hardware": [
            {
                "target": each.target,
                "python": str(python),
                "runner": machine.runner,
                "architecture": machine.architecture,
                "image": machine.image,
                "program": f"/opt/python/{python.tag}-{python.abi}/bin/python" if machine.image else "",
            }
            for each in plan
            for machine, python in hardware_runs(each)
        ],
    }
    for name in (name for name in rows if len(rows[name]) > _MAX_MATRIX_ROWS):
        raise BadInputError(
            f"The plan takes {len(rows[name])} {name} jobs, and GitHub runs at most {_MAX_MATRIX_ROWS} in a matrix.",
            "Build fewer targets or Pythons.",
        )
    return rows


def wheels_to_export(plan: Sequence[PlannedWheel], folder: Path, target: str) -> Iterator[tuple[str, Path]]:
    """The Python version and the wheel of each kit that the target's rows in the hardware matrix run."""
    for planned in (each for each in plan if each.target == target):
        for python in {python for _machine, python in hardware_runs(planned)}:
            if not (found := _find(planned, folder)):
                raise CheckFailedError(f"{planned.file_name} is planned, and is not in {folder}.", "Build it first.")
            yield str(python), found[0]


def check_release(plan: Sequence[PlannedWheel], folder: Path, tag: str | None = None) -> list[Path]:
    """The files in `folder`, if they are just those planned, each with its report, and of the tag's version."""
    problems = []
    wheels: dict[Path, PlannedWheel] = {}
    for planned in plan:
        found = _find(planned, folder)
        if len(found) != 1:
            problems.append(f"{planned.file_name} is {f'there {len(found)} times' if found else 'missing'}.")
        wheels |= dict.fromkeys(found, planned)
    # As deep as `publish` looks.
    files = sorted(path for pattern in ("*.whl", "*.tar.gz") for path in folder.rglob(pattern))
    problems += [f"{path.relative_to(folder)} is not in the plan." for path in files if path not in wheels]
    sdist = next((path for path, planned in wheels.items() if planned.target == SDIST), None)
    sources = _sources_in(sdist) if sdist else None
    problems += filter(None, (_report_problem(wheel, planned, sources) for wheel, planned in wheels.items()))
    versions = sorted({_version_of_release(wheel, planned) for wheel, planned in wheels.items()})
    if len(versions) > 1:
        problems.append(f"The files have several versions: {', '.join(map(str, versions))}.")
    elif versions and tag is not None and _version_of_tag(tag) != versions[0]:
        problems.append(f"The tag {tag!r} is not the wheels' version: it should be v{versions[0]}.")
    if problems:
        raise CheckFailedError(
            "\n  ".join([f"{folder} is not fit to release:", *problems]),
            "Run the jobs of those wheels again, or mend the tag or the version.",
        )
    return list(wheels)


def _sources_in(sdist: Path) -> str:
    """As the report of a wheel that was built from it has them."""
    with tempfile.TemporaryDirectory(prefix="wheelyard-sdist-") as scratch:
        folder = unpack_sdist(sdist, Path(scratch))
        return files_sha256(folder, list_sources(folder, is_sdist=True).own_files)


def _find(planned: PlannedWheel, folder: Path) -> list[Path]:
    if planned.target == SDIST:
        return [path for path in sorted(folder.glob("*.tar.gz")) if _is_planned_sdist(path, planned)]
    return [wheel for wheel in sorted((folder / planned.folder).glob("*.whl")) if _is_planned(wheel, planned)]


def _is_planned_sdist(sdist: Path, planned: PlannedWheel) -> bool:
    """An older backend spells the name as the project does."""
    name, _, version = planned.file_name.removesuffix(".tar.gz").rpartition("-")
    try:
        own_name, own_version = parse_sdist_filename(sdist.name)
    except InvalidSdistFilename:
        return False
    return canonicalize_name(name) in ("*", own_name) and (version == "*" or _version_of_tag(version) == own_version)


def _is_planned(wheel: Path, planned: PlannedWheel) -> bool:
    """Not by the whole name: repair may add platform tags, and a backend may make one wheel for many Pythons."""
    name = WheelName.parse(wheel.name)
    distribution, version, *rest = planned.file_name.removesuffix(".whl").split("-")
    python, abi, _platform, *label = rest[1:] if planned.folder else rest
    if not fnmatchcase(name.variant or "", "".join(label)):
        return False
    target = target_of_wheel(name.platform_tags)
    if target is None or target.name != planned.target or not fnmatchcase(name.distribution.lower(), distribution):
        return False
    if not fnmatchcase(str(Version(name.version)), version.replace("+", "[+.]")) and (
        "*" in version or Version(version) != Version(name.version)
    ):
        return False
    if not all(each.takes(name.tags) for each in PYTHONS if each.takes(parse_tag(f"{python}-{abi}-any"))):
        return False
    # A name that the plan does not know is `*`, which fits the parts too.
    with WheelReader(wheel) as reader:
        manifest = read_manifest(reader)
    return planned.cuda is not None or not manifest or manifest.role != "part"


def _version_of_release(wheel: Path, planned: PlannedWheel) -> Version:
    """Without the local part that its CUDA variant added."""
    if planned.target == SDIST:
        return parse_sdist_filename(wheel.name)[1]
    version = WheelName.parse(wheel.name).version
    return Version(version[: -len(planned.local_version) - 1] if planned.local_version else version)


def _report_problem(wheel: Path, planned: PlannedWheel, sources: str | None) -> str | None:
    try:
        report = read_report(wheel)
    except BadInputError as error:
        return error.cause
    if report is None:
        return f"{wheel.name} has no report."
    if sources and planned.target != SDIST and (not report.inputs or report.inputs.source_sha256 != sources):
        return f"{wheel.name} was not built from the sdist."
    if not hardware_runs(planned):
        return None
    if report.evidence != "native":
        return f"{wheel.name} has not passed on a real machine: it is only {report.evidence}."
    slices = find_target(planned.target).slices
    for machine in (each.machine for each in slices if len(slices) > 1):
        if not any(trial.evidence == "native" and f" {machine}," in trial.runner for trial in report.trials):
            return f"{wheel.name} has not passed on a real machine with the CPU {machine}."
    return None


def _version_of_tag(tag: str) -> Version | None:
    try:
        return Version(tag)
    except InvalidVersion:
        return None
