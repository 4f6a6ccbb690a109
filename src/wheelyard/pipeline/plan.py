"""From a project's config to a list of jobs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import canonicalize_name, canonicalize_version

from wheelyard.builders.choice import choose_builder, load_builder
from wheelyard.builders.cross.foreseen import refuse_known_obstacles
from wheelyard.config import BuilderName
from wheelyard.errors import BadInputError
from wheelyard.pipeline.cuda_jobs import split_names, variants_for, variants_to_build, with_cuda_jobs
from wheelyard.platforms.interpreter import (
    PYTHONS,
    RUNNING_PYTHON,
    Interpreter,
    find_pythons,
    listed,
    preferred_first,
    supported_pythons,
)
from wheelyard.platforms.targets import BUILD_MACHINE, Target, find_targets, host_target
from wheelyard.project.cibw.config import inherit_config
from wheelyard.project.cibw.selection import select_pythons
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
) -> list[PlannedWheel]:
    """What `build_wheels` would build with these arguments. Nothing is downloaded or built."""
    with open_project(source, Overlay.of(config, environment, config_settings, libraries)) as project:
        jobs = plan_jobs(project, targets, pythons, cuda, builder, toolchain, layout)
        return [wheel for job in jobs for wheel in _describe(job)]


def plan_jobs(
    project: Project,
    targets: Iterable[str],
    pythons: Iterable[str],
    cuda: Iterable[str] = (),
    builder: str | None = None,
    toolchain: str | None = None,
    layout: str | None = None,
) -> list[Job]:
    """The CPU jobs, then those of the variants. What no machine could build is refused."""
    names, targets = list(cuda), list(targets)
    every, variants = variants_to_build(project, names, layout, find_targets(targets))
    defaults = (
        [variant.target.name for variant in variants]
        or project.config.targets
        or [(host_target() or BUILD_MACHINE).name]
    )
    chosen = find_targets(targets) or find_targets(defaults)
    fitting = variants_for(chosen, variants, any_will_do="all" in map(str.lower, names))
    words = [word for text in targets or defaults for word in text.replace(",", " ").split()]
    named = [found[0] for word in words if len(found := find_targets([word])) == 1]
    named += [variant.target for variant in fitting]
    bases = _cpu_jobs(project, chosen, named, pythons, builder)
    bases = [with_floor(project, _with_toolchain(job, toolchain)) for job in bases]
    # All would have one name. The job that can run the tests natively is the best.
    pure = sorted((job for job in bases if job.config.pure), key=lambda job: job.target.runs_by != "native")
    bases = [job for job in bases if not job.config.pure or job is pure[0]]
    jobs = with_cuda_jobs(bases, fitting, offered=[each for each in every if each.layout == "named"])
    for job in jobs:
        if job.builder != "cibuildwheel":
            refuse_known_obstacles(project, job)
    return jobs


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


def _cpu_jobs(
    project: Project, chosen: Sequence[Target], named: Sequence[Target], pythons: Iterable[str], builder: str | None
) -> list[Job]:
    supported = supported_pythons(project.setting("project", "requires-python"))
    versions = find_pythons(pythons) or find_pythons(project.config.python)
    if not supported:
        raise BadInputError(
            "The project's requires-python leaves out every Python that wheelyard has.",
            f"It has: {listed(PYTHONS)}.",
        )
    api = _python_api(project, chosen[0], supported[-1])
    default = (preferred_first(version for version in supported if _has_api(version, api)) or [RUNNING_PYTHON])[0]
    selected = select_pythons(project, chosen, named=named, asked=versions, supported=supported, default=default)
    return [
        job
        for target, each in selected.items()
        for job in _target_jobs(project, target, list(dict.fromkeys(each)), supported, builder)
    ]


def _target_jobs(
    project: Project,
    target: Target,
    pythons: Sequence[Interpreter],
    supported: Sequence[Interpreter],
    flag: str | None,
) -> Iterator[Job]:
    api = _python_api(project, target, pythons[0])
    # These can share one wheel. For an older Python the backend ignores the setting, and makes an ordinary one.
    sharing = [python for python in supported if _has_api(python, api)]
    if left_out := sorted({*pythons} - {*supported}):
        raise BadInputError(
            f"The project's requires-python leaves out Python {listed(left_out, ' and ')}.",
            f"Pass --python with one of: {listed(supported)}.",
        )
    name = canonicalize_name(project.declared("name") or "*").replace("-", "_")
    version = canonicalize_version(project.declared("version") or "*", strip_trailing_zero=False)

    tags: dict[Interpreter | None, str] = {each: f"{each.tag}-{each.abi}" for each in pythons if each not in sharing}
    if api.startswith("py"):
        tags[None] = f"{api}-none"
    elif shared := [python for python in sharing if python in pythons]:
        tags[shared[0]] = f"{api}-abi3"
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


def _resolve_config(project: Project, target: Target, python: Interpreter, builder: BuilderName) -> JobConfig:
    # cibuildwheel reads its own table.
    config = JobConfig(**vars(project.config)) if builder == "cibuildwheel" else inherit_config(project, target, python)
    overruled = read_table(project, target, python).left_out_by
    return replace(config, not_honoured=tuple(sorted([*config.not_honoured, *filter(None, [overruled])])))


def _python_api(project: Project, target: Target, python: Interpreter) -> str:
    """`py3` or `cp310` where the backend is told to make one wheel for several Pythons."""
    api = inherit_config(project.for_job(target, python), target, python).config_settings.get("wheel.py-api")
    return str(api or project.setting("tool", "scikit-build", "wheel", "py-api") or "")


def _has_api(python: Interpreter, api: str) -> bool:
    return api.startswith("py") or python.takes([Tag(api, "abi3", "any")])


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
