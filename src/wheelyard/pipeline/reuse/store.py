"""The store of finished jobs. A job whose inputs are unchanged takes its wheels and their evidence from it."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from wheelyard.audit import audit_wheel
from wheelyard.audit.reporting import require_passing
from wheelyard.builders.choice import load_builder
from wheelyard.builders.interface import BuildOptions
from wheelyard.builders.symbols.folder import deliver_symbols
from wheelyard.cache import Cache, fingerprint
from wheelyard.cache.contents import walk
from wheelyard.errors import BadInputError, DiskFullError, WheelyardError
from wheelyard.files import read_text, sha256_of
from wheelyard.gpu.split.variants import without_label
from wheelyard.pipeline.delivery import Finished, Outputs, deliver
from wheelyard.pipeline.reuse.key import project_key, tools_key
from wheelyard.platforms.interpreter import RUNNING_PYTHON, Interpreter, find_python
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.records import decode
from wheelyard.report import Report
from wheelyard.resolver.clients.uv import JobUv
from wheelyard.testing.trial import wheel_requirement
from wheelyard.wheel import WheelName
from wheelyard.workspace import Workspace

STORE = "jobs-v1"
MAX_STORE_BYTES = 2 * 1000**3
MAX_ENTRIES = 1000
_SMALL_BYTES = 1000**2
_RECORD = "job.json"
_SYMBOLS = "symbols.zip"


@dataclass(frozen=True, kw_only=True)
class StoredJob:
    reports: tuple[Report, ...]
    build_requirements: tuple[str, ...]
    # NAME==VERSION of what the job installed, to build and to test.
    build_packages: tuple[str, ...]
    test_packages: tuple[str, ...]
    symbols_sha256: str | None = None


def reuse_job(workspace: Workspace, key: str, job: Job, options: BuildOptions, common: Path | None) -> Outputs | None:
    """Deliver the stored job, if it is whole and its dependencies still resolve as they did."""
    entry = workspace.cache.root / STORE / key
    if not entry.is_dir():
        return None
    try:
        stored = _read(entry)
        # Another process may evict the entry.
        wheels = [Path(shutil.copy(entry / each.wheel, workspace.folder("stored"))) for each in stored.reports]
        if [*map(sha256_of, wheels)] != [report.sha256 for report in stored.reports]:
            raise BadInputError("A wheel has changed.")
        symbols = Path(shutil.copy(entry / _SYMBOLS, workspace.folder("stored"))) if stored.symbols_sha256 else None
        if symbols and sha256_of(symbols) != stored.symbols_sha256:
            raise BadInputError("The symbols have changed.")
        os.utime(entry)
    except (OSError, ValueError, BadInputError):
        workspace.say("the stored result is damaged: building again")
        return None
    if options.require_run and not all(report.trials for report in stored.reports):
        return None
    if not options.loading_will_do(job) and not any(trial.command for trial in stored.reports[0].trials):
        return None
    if changed := _changed_dependencies(workspace, stored, job, common or wheels[-1]):
        workspace.say(f"building again: {changed}")
        return None
    for wheel in wheels:
        if options.max_size is not None and wheel.stat().st_size > options.max_size:
            with workspace.step("audit"):
                require_passing(audit_wheel(wheel, max_size=options.max_size, own_build=True))
    workspace.say("reused with its evidence, as no input has changed (--no-cache builds again)")
    findings = (each for report in stored.reports for each in report.findings if each.severity != "note")
    for message in dict.fromkeys(each.message for each in findings):
        workspace.say(message)
    deliver_symbols(symbols, options.debug_symbols)
    return [deliver(wheel, report, options.output) for wheel, report in zip(wheels, stored.reports, strict=True)]


def store_job(workspace: Workspace, key: str, job: Job, options: BuildOptions, finished: Finished) -> None:
    """Keep a job that has just passed. A full disk only costs a later build."""
    could_run = options.test and load_builder(job.builder).forecast(job)[0] != "inspected"
    if could_run and finished.test_packages is None:
        # What stopped its tests, like a missing dependency, is not in the key.
        return
    environment = finished.build_environment
    stored = StoredJob(
        reports=tuple(report for _wheel, report in finished.outputs),
        build_requirements=environment.requirements if environment else (),
        build_packages=environment.pins if environment else (),
        test_packages=finished.test_packages or (),
        symbols_sha256=sha256_of(finished.symbols) if finished.symbols else None,
    )

    def fill(folder: Path) -> None:
        for wheel, _report in finished.outputs:
            shutil.copyfile(wheel, folder / wheel.name)
        if finished.symbols:
            shutil.copyfile(finished.symbols, folder / _SYMBOLS)
        record = asdict(stored)
        (folder / _RECORD).write_text(json.dumps([fingerprint(record), record]), encoding="utf-8")

    with suppress(OSError, DiskFullError):
        workspace.cache.discard(f"{STORE}/{key}")
        tidy = partial(evict, workspace.cached(f"{STORE}/{key}", fill).parent)
        if finished.symbols or sum(wheel.stat().st_size for wheel, _ in finished.outputs) > _SMALL_BYTES:
            tidy()
        else:
            # It reads the whole store, and a release has a hundred jobs.
            workspace.cache.asked_once(evict, tidy)


def forget_jobs(project: Project) -> None:
    """All of the project's: whatever made one of them stale, unseen, is likely to be read by the others too."""
    cache = Cache.from_environment()
    for entry in list(cache.root.glob(f"{STORE}/[!.]*-{project_key(project)}-*")):
        cache.discard(f"{STORE}/{entry.name}")


def stored_wheels() -> list[Path]:
    """Those that this very wheelyard packed, newest first."""
    try:
        wheels = Cache.from_environment().root.glob(f"{STORE}/{tools_key()}-*/*.whl")
        return sorted(wheels, key=lambda wheel: wheel.stat().st_mtime, reverse=True)
    except OSError:
        return []


def evict(store: Path, max_bytes: int = MAX_STORE_BYTES, max_entries: int = MAX_ENTRIES) -> None:
    """Remove the entries that were used longest ago, until the rest fit."""
    entries = sorted(store.glob("[!.]*"), key=lambda entry: entry.stat().st_mtime, reverse=True)
    kept_bytes = kept = 0
    for entry in entries:
        size = sum(file.stat().st_size for file in walk(entry))
        if kept_bytes + size > max_bytes or kept == max_entries:
            shutil.rmtree(entry, ignore_errors=True)
        else:
            kept_bytes, kept = kept_bytes + size, kept + 1


def _read(entry: Path) -> StoredJob:
    match json.loads(read_text(entry / _RECORD)):
        case [checksum, record] if checksum == fingerprint(record):
            return decode(StoredJob, record, _RECORD)
    raise BadInputError("The record has changed.")


def _changed_dependencies(workspace: Workspace, stored: StoredJob, job: Job, wheel: Path) -> str:
    """A requirement by path or address never matches, as its content is unknown."""
    uv, changed = JobUv(workspace, "the job's dependencies"), {pin for pin in stored.build_packages if " @ " in pin}
    try:
        if stored.build_requirements:
            pins = uv.resolve(Path(sys.executable), stored.build_requirements, version=job.python or RUNNING_PYTHON)
            changed |= {*pins} - {*stored.build_packages}
        if stored.test_packages:
            python = find_python(".".join(stored.reports[0].trials[-1].python.split(".")[:2]))
            changed |= _test_packages(uv, job, python, wheel) - {*stored.test_packages}
    except WheelyardError:
        workspace.stop_if_cancelled()
        return "its dependencies cannot be resolved"
    names = sorted(re.sub(r" @ .*", " (not from an index)", pin) for pin in changed)
    return f"its dependencies now resolve to {', '.join(names)}" if names else ""


def _test_packages(uv: JobUv, job: Job, python: Interpreter, wheel: Path) -> set[str]:
    """What its tests would install now, besides the wheel."""
    wheel = without_label(wheel, uv.workspace.folder("unlabelled"))
    wanted = [wheel_requirement(wheel, job.config.test_extras), *job.config.test_requires]
    own = canonicalize_name(WheelName.parse(wheel.name).distribution)
    lines = uv.resolve(Path(sys.executable), wanted, version=python, target=job.target)
    return {
        pin
        for pin, _, marker in (line.partition(" ; ") for line in lines)
        if not pin.startswith(f"{own} @ ")
        and (not marker or Marker(marker).evaluate(job.target.markers | python.markers))
    }
