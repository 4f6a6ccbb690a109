"""A stored plan, as a workflow uses it: the matrices of jobs, and the check that they delivered."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.tags import parse_tag
from packaging.version import InvalidVersion, Version

from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.files import read_text
from wheelyard.gpu.manifest import read_manifest
from wheelyard.pipeline.plan import PlannedWheel
from wheelyard.platforms.interpreter import PYTHONS, RUNNING_PYTHON
from wheelyard.platforms.targets import target_of_wheel
from wheelyard.records import decode
from wheelyard.report import read_report
from wheelyard.wheel import WheelName, WheelReader

# GitHub's machines to test on. It has none for ppc64le. x86_64 Linux gets a second system, apart from the build's.
GITHUB_MACHINES = {
    "linux-x86_64": "ubuntu-24.04",
    "linux-aarch64": "ubuntu-24.04-arm",
    "macos-arm64": "macos-15",
    "macos-x86_64": "macos-15-intel",
    "windows-amd64": "windows-2025",
}


def read_plan(path: Path) -> list[PlannedWheel]:
    try:
        jobs = json.loads(read_text(path))["jobs"]
    except (ValueError, KeyError, TypeError):
        jobs = None
    if not jobs or not isinstance(jobs, list):
        raise BadInputError(f"{path} lists no jobs.", "Write it with `wheelyard plan --json`.")
    return [decode(PlannedWheel, job, f"{path}: jobs") for job in jobs]


def matrices(plan: Sequence[PlannedWheel]) -> dict[str, list[dict[str, object]]]:
    """One build for each target, as its parts are split on its CPU wheel; one test for each wheel that can have one."""
    return {
        "build": [
            {
                "target": target,
                "cuda": ",".join(dict.fromkeys(each.cuda for each in plan if each.cuda and each.target == target)),
                "kits": any(_is_tested_on_hardware(each) for each in plan if each.target == target),
            }
            for target in dict.fromkeys(each.target for each in plan)
        ],
        "hardware": [
            {
                "target": each.target,
                "python": each.python or str(RUNNING_PYTHON),
                "runner": GITHUB_MACHINES[each.target],
            }
            for each in filter(_is_tested_on_hardware, plan)
        ],
    }


def wheels_to_export(plan: Sequence[PlannedWheel], folder: Path, target: str) -> Iterator[tuple[str, Path]]:
    """The Python version and the wheel of each of the target's rows in the hardware matrix."""
    for planned in plan:
        if planned.target == target and _is_tested_on_hardware(planned):
            if not (found := _find(planned, folder)):
                raise CheckFailedError(f"{planned.file_name} is planned, and is not in {folder}.", "Build it first.")
            yield planned.python or str(RUNNING_PYTHON), found[0]


def check_release(plan: Sequence[PlannedWheel], folder: Path, tag: str | None = None) -> list[Path]:
    """The wheels in `folder`, if they are just those planned, each with its report, and of the tag's version."""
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
    problems += filter(None, (_report_problem(wheel, planned) for wheel, planned in wheels.items()))
    versions = sorted({_version_of_release(wheel, planned) for wheel, planned in wheels.items()})
    if len(versions) > 1:
        problems.append(f"The wheels have several versions: {', '.join(map(str, versions))}.")
    elif versions and tag is not None and _version_of_tag(tag) != versions[0]:
        problems.append(f"The tag {tag!r} is not the wheels' version: it should be v{versions[0]}.")
    if problems:
        raise CheckFailedError(
            "\n  ".join([f"{folder} is not fit to release:", *problems]),
            "Run the jobs of those wheels again, or mend the tag or the version.",
        )
    return list(wheels)


def _is_tested_on_hardware(planned: PlannedWheel) -> bool:
    """GitHub's machines have no GPU, so parts are left out."""
    return planned.cuda is None and planned.target in GITHUB_MACHINES


def _find(planned: PlannedWheel, folder: Path) -> list[Path]:
    return [wheel for wheel in sorted((folder / planned.folder).glob("*.whl")) if _is_planned(wheel, planned)]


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
    version = WheelName.parse(wheel.name).version
    return Version(version[: -len(planned.local_version) - 1] if planned.local_version else version)


def _report_problem(wheel: Path, planned: PlannedWheel) -> str | None:
    try:
        report = read_report(wheel)
    except BadInputError as error:
        return error.cause
    if report is None:
        return f"{wheel.name} has no report."
    if report.evidence != "native" and _is_tested_on_hardware(planned):
        return f"{wheel.name} has not passed on a real machine: it is only {report.evidence}."
    return None


def _version_of_tag(tag: str) -> Version | None:
    try:
        return Version(tag)
    except InvalidVersion:
        return None
