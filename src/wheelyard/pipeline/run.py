"""Running a project's jobs, each apart from the others."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.builders.choice import load_builder
from wheelyard.builders.interface import BuildOptions
from wheelyard.builders.symbols.folder import written_in
from wheelyard.cache import Cache, OfflineError
from wheelyard.errors import BadInputError, CheckFailedError, WheelyardError, explain
from wheelyard.files import make_output_folder
from wheelyard.gpu.workers import core_count
from wheelyard.pipeline.delivery import Finished, Outputs, build_wheel, finish_whole
from wheelyard.pipeline.parts import finish_parts
from wheelyard.pipeline.plan import plan_jobs
from wheelyard.pipeline.reuse.key import job_key
from wheelyard.pipeline.reuse.store import forget_jobs, reuse_job, store_job, stored_wheels
from wheelyard.pipeline.shared_wheel import try_shared
from wheelyard.platforms.targets import Target
from wheelyard.process import CommandFailedError
from wheelyard.progress import Progress
from wheelyard.project.cibw.not_honoured import describe_not_honoured
from wheelyard.project.floor import way_back
from wheelyard.project.job import Job
from wheelyard.project.model import Project, open_project
from wheelyard.project.overlay import Overlay
from wheelyard.report import Report
from wheelyard.sizes import parse_size
from wheelyard.toolchain.fetch.pypi import ZIG
from wheelyard.wheel import WheelName
from wheelyard.wheel.variant import list_variants_beside
from wheelyard.wheel.writer import source_date_epoch
from wheelyard.workspace import Workspace

_COMPILERS_STEPS = ("dependencies", "build", "repair", "audit", "load", "test")
_WITH_ZIG = 'The compiler was GCC. If the project builds with Clang, set toolchain = "zig" in [tool.wheelyard].'
_HAS_ZIG = 'This cache has zig: toolchain = "zig" in [tool.wheelyard] builds without GCC.'


@dataclass(frozen=True, kw_only=True)
class BuildResult:
    """A job that passed has a `wheel` and a `report`. One that failed has an `error`, and keeps its `log`."""

    target: str
    python: str | None
    # The variant that a part is of.
    cuda: str | None = None
    seconds: float
    wheel: Path | None = None
    report: Report | None = None
    error: WheelyardError | None = None
    failed_step: str | None = None
    # The build tree is the log's folder.
    log: Path | None = None
    # No input had changed, so the wheel and its report are those of an earlier run.
    reused: bool = False


def build_wheels(
    source: str | Path = ".",
    *,
    targets: Iterable[str] = (),
    pythons: Iterable[str] = (),
    cuda: Iterable[str] = (),
    builder: str | None = None,
    toolchain: str | None = None,
    layout: str | None = None,
    config: str | Path | None = None,
    environment: Mapping[str, str] | None = None,
    config_settings: Mapping[str, str | tuple[str, ...]] | None = None,
    libraries: Iterable[str] = (),
    output: str | Path = "wheels",
    debug_symbols: str | Path | None = None,
    test: bool = True,
    require_run: bool = False,
    cache: bool = True,
    max_size: int | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[BuildResult]:
    """Build, repair, audit and test a project folder or an sdist, and put the wheels that pass in `output`.

    Empty `targets` and `pythons` mean those of the project's config. Up to `jobs` run at once, by default one
    for each core. A failed job is a result with an `error`; only what stops all jobs is raised.
    Each variant named in `cuda` adds a result for each of its splits, whose `layout` is "named", "drop-in" or
    "variants". `builder` is "cross", "docker" or "cibuildwheel"; by default it follows from this machine and the
    target. `toolchain` is "gcc" or "zig".
    The TOML file `config` is laid over `[tool.wheelyard]`; `environment`, `config_settings` and `libraries` add to it.
    Without `cache`, no earlier job is reused, now or later, and no compile cache is used.
    The folder `debug_symbols` gets the symbols of the wheels' binaries, which stay stripped.
    """
    if require_run and not test:
        raise BadInputError("--require-run and --no-test contradict each other.", "Pass one of them.")
    with open_project(source, Overlay.of(config, environment, config_settings, libraries)) as project:
        planned = plan_jobs(project, targets, pythons, cuda, builder, toolchain, layout)
        if debug_symbols is not None and any(job.builder == "cibuildwheel" for job in planned):
            raise BadInputError(
                "--debug-symbols does not go with the cibuildwheel builder, whose compiler wheelyard does not call.",
                "Leave it out, or pass --builder cross or --builder docker.",
            )
        for job in planned:
            load_builder(job.builder).check(project, job)
        for line in describe_not_honoured(key for job in planned for key in job.config.not_honoured):
            (progress or Progress()).message("plan", line)
        if not cache:
            forget_jobs(project)
        options = BuildOptions(
            epoch=source_date_epoch(),
            output=make_output_folder(output),
            debug_symbols=None if debug_symbols is None else make_output_folder(debug_symbols),
            test=test,
            require_run=require_run,
            max_size=max_size,
            cache=cache,
            earlier_wheels=stored_wheels() if cache and any(job.builder == "cross" for job in planned) else (),
        )
        sources = replace(project, written=written_in(options.debug_symbols)) if options.debug_symbols else project
        cancelled = threading.Event()
        with ThreadPoolExecutor(jobs or core_count()) as pool:
            try:
                # A job comes after those that it waits for, so they have their threads first.
                futures: dict[str, Future[list[BuildResult]]] = {}
                latest: dict[tuple[Target, object], Future[list[BuildResult]]] = {}
                for job in sorted(planned, key=lambda job: (bool(job.variant), job.python.minor if job.python else 0)):
                    base = futures[job.base] if job.base else None
                    # Only its wheel tells whether the job for an older Python has done this one's build.
                    kind = (job.target, job.variant and (job.variant.name, job.variant.archs))
                    older = latest.get(kind) if job.builder == "cross" else None
                    future = pool.submit(_attempt, sources, job, options, progress, cancelled, base=base, older=older)
                    futures[job.label] = latest[kind] = future
                results = [result for job in planned for result in futures[job.label].result()]
                list_variants_beside(result.wheel for result in results if result.wheel)
                return results
            finally:
                # After Ctrl-C this makes each job end its children and clean up, which the pool waits for.
                cancelled.set()


def _attempt(
    project: Project,
    job: Job,
    options: BuildOptions,
    progress: Progress | None,
    cancelled: threading.Event,
    *,
    base: Future[list[BuildResult]] | None,
    older: Future[list[BuildResult]] | None,
) -> list[BuildResult]:
    if options.max_size is None and job.config.max_size:
        options = replace(options, max_size=parse_size(job.config.max_size))
    made = [(each.wheel, each.report) for each in (older.result() if older else []) if each.wheel and each.report]
    shared = [output for output in made if job.python and job.python.takes(WheelName.parse(output[0].name).tags)]
    started = time.monotonic()
    workspace = Workspace(job.label, progress, cancelled)
    cuda = job.variant.name if job.variant else None
    blank = BuildResult(target=job.target.name, python=job.python_version, cuda=cuda, seconds=0)
    keep = False
    try:
        with workspace.blaming_the_cache():
            if job.builder == "cross" and not job.config.runs_own_commands:
                outputs, reused = _reuse_or_run(workspace, project, job, options, base=base, shared=shared)
            else:
                outputs, reused = _run(workspace, project, job, options, base=base, shared=shared).outputs, False
    except Exception as error:
        keep = True
        workspace.log_failure(error)
        failure = replace(
            blank,
            error=_explained(error, job, workspace.failed_step),
            failed_step=workspace.failed_step,
            log=workspace.log,
        )
        return [replace(failure, seconds=time.monotonic() - started)]
    finally:
        workspace.close(keep=keep)
    seconds = time.monotonic() - started
    return [replace(blank, seconds=seconds, wheel=wheel, report=report, reused=reused) for wheel, report in outputs]


def _explained(error: Exception, job: Job, step: str | None) -> WheelyardError:
    explained = explain(error)
    if type(explained) in (CheckFailedError, CommandFailedError):
        may_be_gcc = job.config.toolchain == "gcc" and step in _COMPILERS_STEPS and not explained.mend
        with_zig = _WITH_ZIG if may_be_gcc else None
        explained.mend = "\n".join(filter(None, [explained.mend, way_back(job), with_zig])) or None
    elif _has_zig_and_no_gcc(explained, job):
        explained.mend = f"{explained.mend}\n{_HAS_ZIG}"
    return explained


def _has_zig_and_no_gcc(error: WheelyardError, job: Job) -> bool:
    """As a cache does that the first release warmed."""
    lacks_gcc = isinstance(error, OfflineError) and f"GCC for {job.target.name}" in error.lacking
    return lacks_gcc and Cache.from_environment().has(ZIG.cache_name)


def _run(
    workspace: Workspace,
    project: Project,
    job: Job,
    options: BuildOptions,
    *,
    base: Future[list[BuildResult]] | None,
    shared: Outputs,
) -> Finished:
    if shared:
        common = _common_wheel(workspace, base) if base else None
        return try_shared(workspace, project, job, options, shared, common)
    if base and base.done():
        _common_wheel(workspace, base)
    built = build_wheel(workspace, project, job, options)
    if job.variant:
        return finish_parts(workspace, built, job.variant, _common_wheel(workspace, base) if base else None, options)
    return finish_whole(workspace, built, options)


def _reuse_or_run(
    workspace: Workspace,
    project: Project,
    job: Job,
    options: BuildOptions,
    *,
    base: Future[list[BuildResult]] | None,
    shared: Outputs,
) -> tuple[Outputs, bool]:
    common = _common_wheel(workspace, base) if base else None
    given = [report for _wheel, report in shared]
    workspace.failed_step = "provision"
    key = job_key(workspace, project, job, options, common, given)
    outputs = reuse_job(workspace, key, job, options, common) if options.cache else None
    workspace.failed_step = None
    if outputs:
        return outputs, True
    finished = _run(workspace, project, job, options, base=base, shared=shared)
    # A file that was saved meanwhile may or may not be in the wheel.
    if key == job_key(workspace, project, job, options, common, given):
        store_job(workspace, key, job, options, finished)
    return finished.outputs, False


def _common_wheel(workspace: Workspace, base: Future[list[BuildResult]]) -> Path:
    (result,) = base.result()
    if result.wheel is None:
        workspace.failed_step = "split"
        raise CheckFailedError("The CPU build failed, and the parts need its wheel.", "Mend that failure first.")
    return result.wheel
