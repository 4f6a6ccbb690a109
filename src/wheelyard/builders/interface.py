"""What a builder is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from wheelyard.audit import AuditResult
from wheelyard.builders.backend.environment import BuildEnvironment
from wheelyard.project.job import Job
from wheelyard.project.model import Project
from wheelyard.report import Evidence, Inputs, ReportedFinding, Trial
from wheelyard.testing.trial import TrialResult
from wheelyard.toolchain.package import NativePackage
from wheelyard.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    output: Path
    test: bool
    require_run: bool
    max_size: int | None
    epoch: int
    # Whether finished jobs and compiled files are reused.
    cache: bool = False
    # Results of this very wheelyard, whose unchanged members need not be compressed again.
    earlier_wheels: Sequence[Path] = ()
    # The folder for debug symbols, if they are wanted.
    debug_symbols: Path | None = None
    # Without `cache`: the results of before-all that this run has made anew, and that its other jobs may take.
    renewed: set[str] = field(default_factory=set)

    def loading_will_do(self, job: Job) -> bool:
        """Whether the job may pass with its binaries loaded, on a machine that cannot run its test command."""
        return not (self.require_run and job.config.test_command)


@dataclass(frozen=True, kw_only=True)
class Product:
    """A repaired and finished wheel, in its job's folder."""

    wheel: Path
    inputs: Inputs
    # Names and versions of what built it and of what tests it.
    tools: Mapping[str, str]
    # Where it is known, a later run can tell whether the same would be installed again.
    build_environment: BuildEnvironment | None = None
    # Installs these audited wheels together, the project's own first, loads their binaries and runs the tests.
    try_wheels: Callable[[Sequence[AuditResult]], TrialResult] | None = None
    # Of a builder that tests as it builds. It says nothing of a split's parts.
    passed: Trial | None = None
    # Why there is no `try_wheels`, for the report of a wheel that never runs.
    not_run_because: str | None = None
    # Warnings for the user and the report.
    findings: tuple[ReportedFinding, ...] = ()
    # An archive of what goes into the folder for debug symbols.
    symbols: Path | None = None


class Builder(Protocol):
    def check(self, project: Project, job: Job) -> None:
        """Raise if this machine cannot do the job. It is called for every job before anything is downloaded."""

    def forecast(self, job: Job) -> tuple[Evidence, str]:
        """The evidence that a passing job will have, and where its tests run, or why they do not."""

    def build(self, workspace: Workspace, project: Project, job: Job, options: BuildOptions) -> Product:
        """What must live until the job ends goes into `workspace.at_end`."""


def describe_inputs(
    project: Project, job: Job, options: BuildOptions, source_sha256: str, packages: Sequence[NativePackage]
) -> Inputs:
    return Inputs(
        source=str(project.source),
        source_sha256=source_sha256,
        python=job.python_version,
        source_date_epoch=options.epoch,
        config_settings=job.config.config_settings,
        environment=tuple(sorted(job.config.variable_names)),
        conan_packages=tuple(package.reference for package in packages if package.origin == "conan"),
        builder=job.builder,
        libraries=tuple(sorted(package.reference for package in packages if package.origin == "conda")),
    )
