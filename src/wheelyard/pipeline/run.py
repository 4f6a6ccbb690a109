"""Running a project's jobs, each apart from the others."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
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
from wheelyard.pipeline.schedule import Turn, run_in_turn
from wheelyard.pipeline.sdist.backend import require_sdist_support
from wheelyard.pipeline.sdist.run import FROM_SDIST, make_sdist
from wheelyard.pipeline.shared_wheel import try_shared
from wheelyard.process import CommandFailedError
from wheelyard.progress import Progress
from wheelyard.project.cibw.not_honoured import describe_not_honoured
from wheelyard.project.floor import way_back
from wheelyard.project.job import Job
from wheelyard.project.model import Project, open_project
from wheelyard.project.overlay import Overlay
from wheelyard.report import SDIST, Report
from wheelyard.sizes import parse_size
from wheelyard.toolchain.fetch.pypi import ZIG
from wheelyard.wheel.variant import list_variants_beside
from wheelyard.wheel.writer import source_date_epoch
from wheelyard.workspace import Workspace

_COMPILERS_STEPS = ("dependencies", "build", "repair", "audit", "load", "test")
_WITH_ZIG = 'The compiler was GCC. If the project builds with Clang, set toolchain = "zig" in [tool.wheelyard].'
_HAS_ZIG = 'This cache has zig: toolchain = "zig" in [tool.wheelyard] builds without GCC.'


@dataclass(frozen=True, kw_only=True)
class BuildResult:
    """A job that passed has a `wheel` and a `report`. One that failed has an `error`, and keeps its `log`.

    The result for the sdist has the `target` "sdist", and its file as the `wheel`.
    """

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
    sdist: bool = False,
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
    With `sdist`, the first result is the project's sdist, and the wheels are built from that.
    """
    if require_run and not test:
        raise BadInputError("--require-run and --no-test contradict each other.", "Pass one of them.")
    progress, choice = progress or Progress(), (list(targets), list(pythons), list(cuda), builder, toolchain, layout)
    with ExitStack() as stack:
        project = stack.enter_context(open_project(source, Overlay.of(config, environment, config_settings, libraries)))
        planned = plan_jobs(project, *choice, progress)
        if debug_symbols is not None and any(job.builder == "cibuildwheel" for job in planned):
            raise BadInputError(
                "--debug-symbols does not go with the cibuildwheel builder, whose compiler wheelyard does not call.",
                "Leave it out, or pass --builder cross or --builder docker.",
            )
        for job in planned:
            load_builder(job.builder).check(project, job)
        for line in describe_not_honoured(key for job in planned for key in job.config.not_honoured):
            progress.message("plan", line)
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
        written = written_in(options.debug_symbols) if options.debug_symbols else ()
        results = [_attempt_sdist(replace(project, written=written), options, progress)] if sdist else []
        for result in results:
            if result.wheel is None:
                return results
            project = stack.enter_context(open_project(result.wheel, project.overlay))
            planned = plan_jobs(project, *choice)
        if not cache:
            forget_jobs(project)
        attempt = partial(
            _attempt,
            replace(project, written=written),
            options,
            progress,
            from_sdist=sdist,
            cache=Cache.from_environment(),
        )
        progress.jobs_planned([job.label for job in planned])
        built = _run_all(planned, attempt, jobs or core_count())
        list_variants_beside(result.wheel for result in built if result.wheel)
        return [*results, *built]


def build_sdist(source: Path, output: Path, progress: Progress) -> BuildResult:
    """The sdist alone, for wheels that other machines build."""
    options = BuildOptions(
        epoch=source_date_epoch(), output=make_output_folder(output), test=False, require_run=False, max_size=None
    )
    with open_project(source) as project:
        return _attempt_sdist(project, options, progress)


def _run_all(
    planned: Sequence[Job], attempt: Callable[[Job, Turn, threading.Event], list[BuildResult]], at_once: int
) -> list[BuildResult]:
    results: dict[str, list[BuildResult]] = {}
    cancelled = threading.Event()

    def run(job: Job, turn: Turn) -> Outputs:
        results[job.label] = attempt(job, turn, cancelled)
        return [(each.wheel, each.report) for each in results[job.label] if each.wheel and each.report]

    with ThreadPoolExecutor(at_once) as pool:
        try:
            run_in_turn(planned, run, pool, at_once)
        finally:
            # After Ctrl-C this makes each job end its children and clean up, which the pool waits for.
            cancelled.set()
    return [result for job in planned for result in results[job.label]]


def _attempt_sdist(project: Project, options: BuildOptions, progress: Progress) -> BuildResult:
    require_sdist_support()
    workspace, options = Workspace(SDIST, progress), _with_limit(options, project.config.max_size)
    blank = BuildResult(target=SDIST, python=None, seconds=0)
    return _results_of(workspace, blank, lambda: ([make_sdist(workspace, project, options)], False), explain)[0]


def _attempt(
    project: Project,
    options: BuildOptions,
    progress: Progress,
    job: Job,
    turn: Turn,
    cancelled: threading.Event,
    *,
    from_sdist: bool,
    cache: Cache,
) -> list[BuildResult]:
    workspace, options = Workspace(job.label, progress, cancelled, cache), _with_limit(options, job.config.max_size)

    def work() -> tuple[Outputs, bool]:
        if job.base and turn.common is None:
            workspace.failed_step = "split"
            raise CheckFailedError("The CPU build failed, and the parts need its wheel.", "Mend that failure first.")
        if job.builder == "cross" and not job.config.runs_own_commands:
            return _reuse_or_run(workspace, project, job, options, turn)
        return _run(workspace, project, job, options, turn).outputs, False

    blank = BuildResult(
        target=job.target.name, python=job.python_version, cuda=job.variant.name if job.variant else None, seconds=0
    )
    results = _results_of(
        workspace, blank, work, lambda error: _explained(error, job, workspace.failed_step, from_sdist)
    )
    if not cancelled.is_set():
        progress.job_finished(job.label, results[0].seconds, passed=results[0].error is None)
    return results


def _with_limit(options: BuildOptions, configured: str | None) -> BuildOptions:
    return replace(options, max_size=parse_size(configured)) if options.max_size is None and configured else options


def _results_of(
    workspace: Workspace,
    blank: BuildResult,
    work: Callable[[], tuple[Outputs, bool]],
    explained: Callable[[Exception], WheelyardError],
) -> list[BuildResult]:
    """`work` gives the job's outputs, and whether they were reused."""
    started, keep = time.monotonic(), False
    try:
        with workspace.blaming_the_cache():
            outputs, reused = work()
    except Exception as error:
        keep = True
        workspace.log_failure(error)
        failure = replace(blank, error=explained(error), failed_step=workspace.failed_step, log=workspace.log)
        return [replace(failure, seconds=time.monotonic() - started)]
    finally:
        workspace.close(keep=keep)
    seconds = time.monotonic() - started
    return [replace(blank, seconds=seconds, wheel=wheel, report=report, reused=reused) for wheel, report in outputs]


def _explained(error: Exception, job: Job, step: str | None, from_sdist: bool) -> WheelyardError:
    explained = explain(error)
    if type(explained) in (CheckFailedError, CommandFailedError):
        may_be_gcc = job.config.toolchain == "gcc" and step in _COMPILERS_STEPS and not explained.mend
        with_zig = _WITH_ZIG if may_be_gcc else None
        lacking = FROM_SDIST if from_sdist and step in _COMPILERS_STEPS else None
        explained.mend = "\n".join(filter(None, [explained.mend, lacking, way_back(job), with_zig])) or None
    elif _has_zig_and_no_gcc(explained, job):
        explained.mend = f"{explained.mend}\n{_HAS_ZIG}"
    return explained


def _has_zig_and_no_gcc(error: WheelyardError, job: Job) -> bool:
    """As a cache does that the first release warmed."""
    lacks_gcc = isinstance(error, OfflineError) and f"GCC for {job.target.name}" in error.lacking
    return lacks_gcc and Cache.from_environment().has(ZIG.cache_name)


def _run(workspace: Workspace, project: Project, job: Job, options: BuildOptions, turn: Turn) -> Finished:
    if turn.shared:
        return try_shared(workspace, project, job, options, turn.shared, turn.common)
    built = build_wheel(workspace, project, job, options)
    if job.variant:
        return finish_parts(workspace, built, job.variant, turn.common, options)
    turn.announce(built.product.wheel)
    return finish_whole(workspace, built, options)


def _reuse_or_run(
    workspace: Workspace, project: Project, job: Job, options: BuildOptions, turn: Turn
) -> tuple[Outputs, bool]:
    given = [report for _wheel, report in turn.shared]
    workspace.failed_step = "provision"
    key = job_key(workspace, project, job, options, turn.common, given)
    outputs = reuse_job(workspace, key, job, options, turn.common) if options.cache else None
    workspace.failed_step = None
    if outputs:
        return outputs, True
    finished = _run(workspace, project, job, options, turn)
    # A file that was saved meanwhile may or may not be in the wheel.
    if key == job_key(workspace, project, job, options, turn.common, given):
        store_job(workspace, key, job, options, finished)
    return finished.outputs, False
