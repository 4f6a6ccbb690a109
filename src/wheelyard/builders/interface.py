"""What a builder is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from wheelyard.report import Evidence, Inputs, ReportedFinding, Trial

if TYPE_CHECKING:
    from wheelyard.audit import AuditResult
    from wheelyard.pipeline.plan import Job
    from wheelyard.project.model import Project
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


@dataclass(frozen=True, kw_only=True)
class Product:
    """A repaired and finished wheel, in its job's folder."""

    wheel: Path
    inputs: Inputs
    # Installs these audited wheels together, the project's own first, loads their binaries and runs the tests.
    try_wheels: Callable[[Sequence[AuditResult]], Trial] | None = None
    # Of a builder that tests as it builds. It says nothing of a split's parts.
    passed: Trial | None = None
    # Why there is no `try_wheels`, for the report of a wheel that never runs.
    not_run_because: str | None = None
    # Warnings for the user and the report.
    findings: tuple[ReportedFinding, ...] = ()


class Builder(Protocol):
    """The project's config already has the job's variant laid over it."""

    def check(self, project: Project, job: Job) -> None:
        """Raise if this machine cannot do the job. It is called for every job before anything is downloaded."""

    def forecast(self, job: Job) -> tuple[Evidence, str]:
        """The evidence that a passing job will have, and where its tests run, or why they do not."""

    def build(self, workspace: Workspace, project: Project, job: Job, options: BuildOptions) -> Product:
        """Tools go into `workspace.tools`, and what must live until the job ends into `workspace.at_end`."""
