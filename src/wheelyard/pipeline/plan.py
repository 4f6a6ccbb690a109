"""From a project's config to a list of jobs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, canonicalize_version

from wheelyard.builders import choose_builder, load_builder
from wheelyard.config import PYTHON_VERSIONS, RUNNING_PYTHON, BuilderName, parse_python_versions
from wheelyard.errors import BadInputError
from wheelyard.platforms.targets import BUILD_MACHINE, Target, find_targets, host_target
from wheelyard.project.cibw.config import inherit_config
from wheelyard.project.cibw.selection import select_pythons
from wheelyard.project.cibw.table import read_table
from wheelyard.project.model import Project, open_project
from wheelyard.project.variants import Variant, choose_variants, require_cuda
from wheelyard.report import Evidence


@dataclass(frozen=True, kw_only=True)
class Job:
    """One wheel to build."""

    label: str
    target: Target
    builder: BuilderName
    # The version to compile against; None for a wheel that does not use Python's C API.
    python: str | None
    # The wheel is tested on the first of these that the target has.
    test_pythons: tuple[str, ...]
    # With `*` for what only the build can tell.
    file_name: str
    variant: Variant | None = None
    # The label of the CPU job whose wheel a variant is split on.
    base: str | None = None
    # Keys of [tool.cibuildwheel].
    not_honoured: tuple[str, ...] = ()

    def view_of(self, project: Project) -> Project:
        config = project.config
        # cibuildwheel reads its own table.
        if self.builder != "cibuildwheel":
            config, _ = inherit_config(project, self.target, self.python or self.test_pythons[0])
        return replace(project, config=self.variant.laid_over(config) if self.variant else config)


@dataclass(frozen=True, kw_only=True)
class PlannedWheel:
    target: str
    python: str | None
    cuda: str | None = None
    builder: str = "cross"
    file_name: str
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
) -> list[PlannedWheel]:
    """What `build_wheels` would build with these arguments. Nothing is downloaded or built."""
    with open_project(source) as project:
        return [
            wheel for job in plan_jobs(project, targets, pythons, cuda, builder) for wheel in _describe(project, job)
        ]


def plan_jobs(
    project: Project,
    targets: Iterable[str],
    pythons: Iterable[str],
    cuda: Iterable[str] = (),
    builder: str | None = None,
) -> list[Job]:
    """The CPU jobs, then those of the variants."""
    names, targets = list(cuda), list(targets)
    variants = choose_variants(project.variants, names)
    defaults = (
        [variant.target.name for variant in variants]
        or project.config.targets
        or [(host_target() or BUILD_MACHINE).name]
    )
    chosen = find_targets(targets) or find_targets(defaults)
    fitting = [variant for variant in variants if variant.target in chosen]
    for variant in variants:
        if not any(each.name == variant.name or "all" in map(str.lower, names) for each in fitting):
            require_cuda(chosen[0])
            raise BadInputError(
                f"The variant {variant.name} is not for {' or '.join(target.name for target in chosen)}.",
                f"Its targets are: {', '.join(each.target.name for each in variants if each.name == variant.name)}.",
            )
    words = [word for text in targets or defaults for word in text.replace(",", " ").split()]
    named = [found[0] for word in words if len(found := find_targets([word])) == 1]
    named += [variant.target for variant in fitting]
    bases = _cpu_jobs(project, chosen, named, pythons, builder or project.config.builder)
    return bases + [
        job for base in bases for each in fitting if each.target == base.target for job in _cuda_jobs(base, each)
    ]


def _cuda_jobs(base: Job, variant: Variant) -> list[Job]:
    each_alone = {variant.naming.extra(part): variant.only(part) for part in variant.parts}
    builds = each_alone if variant.settings.per_arch else {variant.name: variant}
    return [replace(base, label=f"{base.label} {name}", variant=each, base=base.label) for name, each in builds.items()]


def _cpu_jobs(
    project: Project, chosen: Sequence[Target], named: Sequence[Target], pythons: Iterable[str], builder: str | None
) -> list[Job]:
    supported = supported_pythons(project.setting("project", "requires-python"))
    versions = parse_python_versions(pythons) or parse_python_versions(project.config.python)
    if not supported:
        raise BadInputError(
            "The project's requires-python leaves out every Python that wheelyard has.",
            f"It has: {', '.join(PYTHON_VERSIONS)}.",
        )
    api = _python_api(project, chosen[0], supported[-1])
    default = (preferred_first(version for version in supported if _has_api(version, api)) or [RUNNING_PYTHON])[0]
    selected = select_pythons(project, chosen, named=named, asked=versions, supported=supported, default=default)
    return [
        _noting_keys(project, job)
        for target, each in selected.items()
        for job in _target_jobs(project, target, parse_python_versions(each), supported, builder)
    ]


def _noting_keys(project: Project, job: Job) -> Job:
    python = job.python or job.test_pythons[0]
    keys = [] if job.builder == "cibuildwheel" else inherit_config(project, job.target, python)[1]
    overruled = read_table(project, job.target, python).left_out_by
    return replace(job, not_honoured=tuple(sorted([*keys, *filter(None, [overruled])])))


def _target_jobs(
    project: Project, target: Target, versions: Sequence[str], supported: Sequence[str], builder: str | None
) -> list[Job]:
    api = _python_api(project, target, versions[0])
    # These can share one wheel. For an older Python the backend ignores the setting, and makes an ordinary one.
    sharing = [version for version in supported if _has_api(version, api)]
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
            builder=choose_builder(builder, target),
            python=python,
            test_pythons=(python,) if python else tuple(dict.fromkeys([*versions, *supported])),
            file_name=f"{name}-{version}-{tag}-{target.platform_tag}.whl",
        )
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


def _python_api(project: Project, target: Target, python: str) -> str:
    """`py3` or `cp310` where the backend is told to make one wheel for several Pythons."""
    api = inherit_config(project, target, python)[0].config_settings.get("wheel.py-api")
    return str(api or project.setting("tool", "scikit-build", "wheel", "py-api") or "")


def _has_api(version: str, api: str) -> bool:
    oldest = api.removeprefix("cp3")
    return api.startswith("py") or (oldest.isdecimal() and int(version.partition(".")[2]) >= int(oldest))


def _describe(project: Project, job: Job) -> list[PlannedWheel]:
    evidence, how = load_builder(job.builder).forecast(job)
    if evidence != "inspected":
        command = job.view_of(project).config.test_command
        how = f"{how}: load every binary" + (f", then run `{command}`" if command else "")
    whole = PlannedWheel(
        target=job.target.name,
        python=job.python,
        builder=job.builder,
        file_name=job.file_name,
        evidence=evidence,
        how_tested=how,
        not_honoured=job.not_honoured,
    )
    if not job.variant:
        return [whole]
    extras = (job.variant.naming.extra(part).replace("-", "_") for part in job.variant.parts)
    part = replace(whole, cuda=job.variant.name, how_tested=f"{how}; GPU code is inspected")
    return [replace(part, file_name=job.file_name.replace("-", f"_{extra}-", 1)) for extra in extras]
