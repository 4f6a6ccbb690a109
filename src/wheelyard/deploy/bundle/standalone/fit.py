"""Whether a bundle fits the machine that a profile describes. It runs inside install.py, on Python 3.10 or later."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from wheelyard.deploy.bundle.standalone.record import BundleRecord, InstallError, RecordedGpuCode
from wheelyard.gpu.compatibility import Version, cuda_of_driver, driver_for, lowest_cuda

_NEW_BUNDLE = "Make a bundle for this machine: probe it, and pass the profile to `wheelyard bundle --for`."


def check_python(bundle: BundleRecord, profile: Mapping[str, Any]) -> None:
    markers, tags, faults = profile["markers"], set(profile["tags"]), []
    python = markers["python_full_version"].rstrip("+")
    for wheel in bundle.wheels:
        if tags.isdisjoint(map(str, parse_wheel_filename(wheel.path.name)[3])):
            faults.append(f"{wheel.path.name} is for another Python, platform or C library")
        with suppress(InvalidSpecifier):
            if not SpecifierSet(wheel.requires_python or "").contains(python, prereleases=True):
                faults.append(f"{wheel.path.name} needs Python {wheel.requires_python}")
    if faults := faults or sorted(set(_lacking(bundle, markers))):
        libc = f" with {profile['libc']}" if profile["libc"] else ""
        kind = "free-threaded " if profile["tags"][0].split("-")[1].rstrip("d").endswith("t") else ""
        raise InstallError(
            f"The bundle was made for {_summary(bundle.markers)}, "
            f"and does not fit this {kind}{_summary(markers)}{libc}:",
            *(f"  {fault}" for fault in faults),
            f"{_NEW_BUNDLE} If this is the machine that was probed, use the same Python.",
        )


def _summary(markers: Mapping[str, str]) -> str:
    return "Python {python_full_version} on {platform_system} {platform_machine}".format_map(markers)


def _lacking(bundle: BundleRecord, markers: dict[str, str]) -> Iterator[str]:
    """Wheels may fit by their tags, and still have dependencies here that they did not have there."""
    wheels = {wheel.project: wheel for wheel in bundle.wheels}
    waiting = [(bundle.requirements, ""), *((wheel.requires, "") for wheel in bundle.wheels)]
    seen = set(waiting)
    while waiting:
        texts, extra = waiting.pop()
        for each in _parsed(texts):
            if not _applies(each, markers, extra):
                continue
            wheel = wheels.get(canonicalize_name(each.name))
            if wheel and each.specifier.contains(parse_wheel_filename(wheel.path.name)[1], prereleases=True):
                more = {(wheel.requires, name) for name in each.extras} - seen
                seen |= more
                waiting += more
            elif not _applies(each, bundle.markers, extra):
                yield f"it lacks {each.name}{each.specifier}, which is needed here"


def _applies(requirement: Requirement, markers: dict[str, str], extra: str) -> bool:
    try:
        return not requirement.marker or requirement.marker.evaluate({**markers, "extra": extra})
    except ValueError:
        # Some versions of packaging cannot compare a Linux kernel's release with a version.
        return False


def _parsed(texts: Iterable[str]) -> Iterator[Requirement]:
    for text in texts:
        with suppress(InvalidRequirement):
            yield Requirement(text)


def needs_gpus(bundle: BundleRecord) -> bool:
    """A bundle for a machine with no GPU may hold GPU code too, where a project has no CPU wheel."""
    return bool(bundle.gpus) and any(wheel.gpu for wheel in bundle.wheels)


def check_gpus(bundle: BundleRecord, profile: Mapping[str, Any]) -> None:
    if faults := list(_gpu_faults(bundle, profile)):
        raise InstallError(
            f"The bundle was made for GPUs of compute capability {', '.join(bundle.gpus)}, "
            "and does not fit this machine:",
            *(f"  {fault}" for fault in faults),
            f"{_NEW_BUNDLE} To install this one all the same, pass --skip-gpu-check.",
        )


def _gpu_faults(bundle: BundleRecord, profile: Mapping[str, Any]) -> Iterator[str]:
    # Where the mask hides every GPU, as outside a cluster's jobs, those are still the ones that will run the code.
    gpus = [gpu for gpu in profile["gpus"] if gpu["visible"]] or profile["gpus"]
    if not gpus:
        yield profile["gpu_problem"] or "it has no NVIDIA GPU, or no driver for one"
        return
    cuda = _driver_cuda(profile["driver"])
    # The parts of one project lie side by side, and each may serve another GPU.
    projects: dict[str, list[RecordedGpuCode]] = {}
    for wheel in bundle.wheels:
        if wheel.gpu:
            projects.setdefault(wheel.part_of or wheel.project, []).append(wheel.gpu)
    for project, builds in projects.items():
        for capability in sorted({gpu["capability"] for gpu in gpus}, key=float):
            gpu = int(capability.replace(".", ""))
            if not any(build.runs(gpu, None) for build in builds):
                served = sorted({each for build in builds for each in build.runs_on}, key=float)
                yield f"{project} does not run on {capability}, only on {', '.join(served)}"
            elif cuda and not any(build.runs(gpu, cuda) for build in builds):
                yield f"{project} needs {_driver_needed(builds, gpu)}, and the driver supports {cuda[0]}.{cuda[1]}"


def _version(text: str) -> Version:
    major, minor = text.split(".")
    return int(major), int(minor)


def _driver_cuda(driver: Mapping[str, Any]) -> Version | None:
    if driver["cuda"]:
        return _version(driver["cuda"])
    branch = (driver["version"] or "").partition(".")[0]
    return cuda_of_driver(int(branch)) if branch.isdecimal() else None


def _driver_needed(builds: list[RecordedGpuCode], gpu: int) -> str:
    floors = {lowest_cuda(code) for build in builds for code in build.codes}
    floors |= {_version(build.lowest_cuda) for build in builds if build.lowest_cuda}
    cuda = min(floor for floor in floors if any(build.runs(gpu, floor) for build in builds))
    driver = driver_for(cuda)
    return "CUDA {}.{}".format(*cuda) + (f" (driver {driver} or later)" if driver else "")
