"""The job that makes the sdist, and the project as that holds it."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from packaging.utils import canonicalize_name, canonicalize_version

from wheelyard.builders.interface import BuildOptions
from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.files import replacing, sha256_of
from wheelyard.index.sdists import UnsoundSdistError, read_sdist
from wheelyard.installation import installed_version
from wheelyard.pipeline.plan import PlannedWheel
from wheelyard.pipeline.sdist.backend import call_backend, sdist_variables
from wheelyard.pipeline.sdist.repack import repack_sdist
from wheelyard.project.model import Project, open_project
from wheelyard.project.sources.copying import copy_sources
from wheelyard.report import SDIST, Inputs, Report, write_report
from wheelyard.sizes import format_size
from wheelyard.workspace import Workspace

_NOT_RUN = "An sdist is tested by building the wheels from it."
_INCLUDE = "Have the backend put it in the sdist (for setuptools, in MANIFEST.in), or build without --sdist."
FROM_SDIST = "The build was from the sdist. If it passes without --sdist, the sdist lacks a file."


def plan_sdist(source: str | Path) -> PlannedWheel:
    with open_project(source) as project:
        name = canonicalize_name(project.declared("name") or "*").replace("-", "_")
        version = canonicalize_version(project.declared("version") or "*", strip_trailing_zero=False)
        return PlannedWheel(
            target=SDIST,
            python=None,
            builder="backend",
            file_name=f"{name}-{version}.tar.gz" if project.source == project.folder else project.source.name,
            evidence="inspected",
            how_tested="the wheels are built from it",
        )


def make_sdist(workspace: Workspace, project: Project, options: BuildOptions) -> tuple[Path, Report]:
    """A source that is an sdist is delivered as it is."""
    inputs, tools = None, {}
    if project.source == project.folder:
        with workspace.step("provision"):
            sources = copy_sources(workspace, project.list_sources(options.output))
            env = sdist_variables(workspace, project) | {"PYTHONHASHSEED": "0"}
        with workspace.step("build"):
            made, environment = call_backend(workspace, project, sources.folder, env)
            sdist = workspace.folder("finished") / made.name
            repack_sdist(made, sdist, options.epoch)
        tools = environment.tools | {name: installed_version(name) for name in ("wheelyard", "build")}
        inputs = Inputs(
            source=str(project.source),
            source_sha256=sources.sha256,
            python=None,
            source_date_epoch=options.epoch,
            config_settings=project.config.config_settings,
            environment=tuple(sorted(project.config.environment)),
            conan_packages=(),
            builder="backend",
        )
    else:
        sdist = project.source
    with workspace.step("check"):
        _check(sdist, project, options.max_size)
    report = Report(
        wheel=sdist.name,
        sha256=sha256_of(sdist),
        size=sdist.stat().st_size,
        target=SDIST,
        not_run_because=_NOT_RUN,
        audited=False,
        inputs=inputs,
        tools=dict(sorted(tools.items())),
        steps=tuple(workspace.steps),
    )
    delivered = options.output / sdist.name
    with replacing(delivered) as temporary:
        shutil.copyfile(sdist, temporary)
        write_report(delivered, report)
    return delivered, report


def _check(sdist: Path, project: Project, max_size: int | None) -> None:
    if max_size is not None and (size := sdist.stat().st_size) > max_size:
        raise CheckFailedError(f"{sdist.name} is {format_size(size)}, over the limit of {format_size(max_size)}.")
    try:
        read_sdist(sdist)
    except UnsoundSdistError as error:
        raise CheckFailedError(f"No index would take {sdist.name}. {error}") from error
    if sdist != project.source:
        with _opened(sdist, project) as packed:
            for tool in ("wheelyard", "cibuildwheel"):
                if packed.setting("tool", tool) != project.setting("tool", tool):
                    raise CheckFailedError(f"{sdist.name} lacks the project's [tool.{tool}].", _INCLUDE)
            # Without it the wheels would build, and go untested.
            for name in ("cibuildwheel.toml", ".cibuildwheel.toml"):
                if (project.folder / name).is_file() and not (packed.folder / name).is_file():
                    raise CheckFailedError(f"{sdist.name} lacks the project's {name}.", _INCLUDE)


@contextmanager
def _opened(sdist: Path, project: Project) -> Iterator[Project]:
    with ExitStack() as stack:
        try:
            packed = stack.enter_context(open_project(sdist, project.overlay))
        except BadInputError as error:
            cause = error.cause.replace(str(sdist.resolve()), sdist.name)
            raise CheckFailedError(f"The wheels cannot be built from the sdist. {cause}", _INCLUDE) from error
        yield packed
