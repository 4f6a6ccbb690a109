"""From a project's config to a list of jobs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import canonicalize_name, canonicalize_version

from wheelyard.builders.choice import choose_builder, load_builder
from wheelyard.config import BuilderName
from wheelyard.errors import BadInputError
from wheelyard.pipeline.cuda_jobs import split_names, variants_for, variants_to_build, with_cuda_jobs
from wheelyard.pipeline.refusals import without_refused
from wheelyard.pipeline.request import Request, read_request
from wheelyard.platforms.interpreter import (
    PYTHONS,
    RUNNING_PYTHON,
    Interpreter,
    listed,
    preferred_first,
    supported_pythons,
)
from wheelyard.platforms.targets import BUILD_MACHINE, Target, host_target
from wheelyard.progress import Progress
from wheelyard.project.cibw.config import inherit_config
from wheelyard.project.cibw.identifiers import OtherPython
from wheelyard.project.cibw.selection import allows, overruled_keys, select_pythons, selected_pythons
from wheelyard.project.cibw.table import read_table
from wheelyard.project.floor import with_floor
from wheelyard.project.job import Job, JobConfig
from wheelyard.project.model import Project, open_project
from wheelyard.project.overlay import Overlay
from wheelyard.report import Evidence
from wheelyard.toolchain.compilers.choice import choose_toolchain, find_toolchain


@dataclass(frozen=True, kw_only=True)
class PlannedWheel:
    target: str
    python: str | None
    cuda: str | None = None
    builder: str = "cross"
    # None where the compiler is not one of wheelyard's.
    toolchain: str | None = None
    file_name: str
    # Inside the output folder. Drop-in splits have one.
    folder: str = ""
    # What its CUDA variant adds to the version.
    local_version: str | None = None
    # The evidence that a passing build on this machine will have.
    evidence: Evidence
    how_tested: str
    # The keys of [tool.cibuildwheel] that this build goes without.
    not_honoured: tuple[str, ...] = ()


def plan_wheels(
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
    progress: Progress | None = None,
) -> list[PlannedWheel]:
    """What `build_wheels` would build with these arguments. Nothing is downloaded or built."""
    with open_project(source, Overlay.of(config, environment, config_settings, libraries)) as project:
        jobs = plan_jobs(project, targets, pythons, cuda, builder, toolchain, layout, progress)
        return [wheel for job in jobs for wheel in _describe(job)]


def plan_jobs(
    project: Project,
    targets: Iterable[str],
    pythons: Iterable[str],
    cuda: Iterable[str] = (),
    builder: str | None = None,
    toolchain: str | None = None,
    layout: str | None = None,
    progress: Progress | None = None,
) -> list[Job]:
    """The CPU jobs, then those of the variants. `progress` hears of each that a pattern chose and is left out."""
    names, targets, progress = list(cuda), list(targets), progress or Progress()
    supported = supported_pythons(project.setting("project", "requires-python"))
    pythons = [text for text in pythons if text.strip(", ")] or list(project.config.python)
    request = read_request(project, targets, pythons)
    asked = [*request.targets, *(build.target for build in request.builds)]
    every, variants = variants_to_build(project, names, layout, asked)
    if not asked:
        defaults = [variant.target.name for variant in variants] or project.config.targets
        request = read_request(project, defaults or [(host_target() or BUILD_MACHINE).name], pythons)
        asked = [*request.targets, *(build.target for build in request.builds)]
    fitting = variants_for(asked, variants, any_will_do="all" in map(str.lower, names))
    request = replace(request, matched=request.matched - {variant.target for variant in fitting})
    selected = _select(project, request, [variant.target for variant in fitting], supported, progress)
    bases = [
        job for target, each in selected.items() for job in _target_jobs(project, target, each, supported, builder)
    ]
    refused: dict[str, BadInputError] = {}
    for number, job in enumerate(bases):
        try:
            bases[number] = with_floor(project, _with_toolchain(job, toolchain))
        except BadInputError as error:
            refused[job.label] = error
    # All would have one name. The job that can run the tests natively is the best.
    pure = sorted((job for job in bases if job.config.pure), key=lambda job: job.target.runs_by != "native")
    bases = [job for job in bases if not job.config.pure or job is pure[0]]
    jobs = with_cuda_jobs(bases, fitting, offered=[each for each in every if each.layout == "named"])
    return without_refused(project, jobs, request, progress, refused)


def _with_toolchain(job: Job, flag: str | None) -> Job:
    """The flag comes first, then the project's own compiler for the target, then the key."""
    config = job.config if flag is None else replace(job.config, toolchain=find_toolchain(flag), compilers={})
    if job.builder == "cibuildwheel" and flag is not None:
        raise BadInputError(
            "--toolchain does not go with the cibuildwheel builder, which uses the platform's own compiler.",
            "Leave it out, or pass --builder cross or --builder docker.",
        )
    if job.builder == "cibuildwheel" or config.compiler_for(job.target):
        return replace(job, config=replace(config, toolchain=None))
    return replace(job, config=replace(config, toolchain=choose_toolchain(config.toolchain, job.target)))


def _select(
    project: Project,
    request: Request,
    with_cuda: Sequence[Target],
    supported: Sequence[Interpreter],
    progress: Progress,
) -> dict[Target, list[Interpreter]]:
    selected = {}
    if request.targets:
        if not supported:
            raise BadInputError(
                "The project's requires-python leaves out every Python that wheelyard has.",
                f"It has: {listed(PYTHONS)}.",
            )
        api = _python_api(project, request.targets[0], supported[-1].with_gil)
        having = preferred_first(each for each in supported if _has_api(each, api) and not each.free_threaded)
        default = having[0] if having else RUNNING_PYTHON.with_gil
        selected = select_pythons(
            project,
            request.targets,
            named={*request.named, *with_cuda},
            matched=request.matched,
            asked=request.pythons,
            every=request.every_python,
            supported=supported,
            default=default,
        )
        if not request.pythons and not request.every_python:
            _mention_other_pythons(project, selected, supported, progress)
    elif all(request.builds.values()) and (unused := {*request.pythons} - {each.python for each in request.builds}):
        progress.message("plan", f"Python {listed(sorted(unused))} is not built: an identifier names its own Python.")
    for target, python in request.builds:
        selected.setdefault(target, []).append(python)
    return {target: list(dict.fromkeys(pythons)) for target, pythons in selected.items()}


def _mention_other_pythons(
    project: Project,
    chosen: Mapping[Target, Sequence[Interpreter]],
    supported: Sequence[Interpreter],
    progress: Progress,
) -> None:
    others = {
        python
        for target, pythons in chosen.items()
        if read_table(project, target, pythons[0]).value("build")
        for python in selected_pythons(project, target, supported)
        if python not in pythons
    }
    if others:
        text = f"build in [tool.cibuildwheel] also selects Python {listed(sorted(others))}: pass --python all."
        progress.message("plan", text)


def _target_jobs(
    project: Project,
    target: Target,
    pythons: Sequence[Interpreter],
    supported: Sequence[Interpreter],
    flag: str | None,
) -> Iterator[Job]:
    api = _python_api(project, target, pythons[0])
    if left_out := [python for python in pythons if not allows(project, python)]:
        raise BadInputError(
            f"The project's requires-python leaves out Python {listed(left_out, ' and ')}.",
            f"Pass --python with one of: {listed(supported)}.",
        )
    name = canonicalize_name(project.declared("name") or "*").replace("-", "_")
    version = canonicalize_version(project.declared("version") or "*", strip_trailing_zero=False)

    # These can share one wheel. For any other Python the backend ignores the setting, and makes an ordinary one.
    sharing = sorted((python for python in pythons if _has_api(python, api)), key=lambda python: python.minor)
    tags: dict[Interpreter | None, str] = {each: _python_tags(each) for each in pythons if each not in sharing}
    if api.startswith("py"):
        tags[None] = f"{api}-none"
    elif sharing:
        tags[sharing[0]] = f"{api}-abi3"
    for python, tag in tags.items():
        test_pythons = (python,) if python else tuple(dict.fromkeys([*pythons, *supported]))
        own = project.for_job(target, test_pythons[0])
        builder = choose_builder(flag or own.config.builder, target)
        yield Job(
            label=f"{target.name} {python}" if len(tags) > 1 else target.name,
            target=target,
            builder=builder,
            python=python,
            test_pythons=test_pythons,
            config=_resolve_config(own, target, test_pythons[0], builder),
            file_name=f"{name}-{version}-{tag}-{target.platform_tag}.whl",
        )


def _python_tags(python: Interpreter) -> str:
    return f"{python.tag}-{'*' if isinstance(python, OtherPython) else python.abi}"


def _resolve_config(project: Project, target: Target, python: Interpreter, builder: BuilderName) -> JobConfig:
    # cibuildwheel reads its own table.
    config = JobConfig(**vars(project.config)) if builder == "cibuildwheel" else inherit_config(project, target, python)
    return replace(config, not_honoured=tuple(sorted([*config.not_honoured, *overruled_keys(project, target, python)])))


def _python_api(project: Project, target: Target, python: Interpreter) -> str:
    """`py3` or `cp310` where the backend is told to make one wheel for several Pythons."""
    api = inherit_config(project.for_job(target, python), target, python).config_settings.get("wheel.py-api")
    return str(api or project.setting("tool", "scikit-build", "wheel", "py-api") or "")


def _has_api(python: Interpreter, api: str) -> bool:
    return api.startswith("py") or (not isinstance(python, OtherPython) and python.takes([Tag(api, "abi3", "any")]))


def _describe(job: Job) -> list[PlannedWheel]:
    evidence, how = load_builder(job.builder).forecast(job)
    if evidence != "inspected":
        command = job.config.test_command
        how = f"{how}: load every binary" + (f", then run `{command}`" if command else "")
    whole = PlannedWheel(
        target=job.target.name,
        python=job.python_version,
        builder=job.builder,
        toolchain=job.config.toolchain,
        file_name=job.file_name,
        evidence=evidence,
        how_tested=how,
        not_honoured=job.config.not_honoured,
    )
    if job.config.pure:
        return [replace(whole, file_name="-".join([*job.file_name.split("-")[:2], "py3-none-any.whl"]))]
    if not job.variant:
        return [whole]
    local = job.variant.settings.local_version
    part = replace(whole, cuda=job.variant.name, local_version=local, how_tested=f"{how}; GPU code is inspected")
    return [replace(part, folder=folder, file_name=name) for folder, name in split_names(job.file_name, job.variant)]
