"""What the host and a job's container say to each other, a line at a time. Both run the same code.

Requests are pickles. What comes back has been near a project's build, so it is only ever read as JSON.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from wheelyard.project.job import Job
from wheelyard.report import Inputs, ReportedFinding

# Where the host puts things in the container.
JOB = PurePosixPath("/job")
CODE = JOB / "code"
SOURCE = JOB / "source"
WHEELS = JOB / "wheels"
CA_BUNDLE = JOB / "ca-bundle.crt"


@dataclass(frozen=True, kw_only=True)
class BuildRequest:
    job: Job
    # From SOURCE.
    project_folder: str
    source_sha256: str
    test: bool
    require_run: bool
    epoch: int
    debug_symbols: bool = False


@dataclass(frozen=True, kw_only=True)
class BuildAnswer:
    wheel: str
    inputs: Inputs
    tools: Mapping[str, str]
    can_try: bool
    not_run_because: str | None
    findings: tuple[ReportedFinding, ...]
    symbols: str | None = None


@dataclass(frozen=True, kw_only=True)
class TrialRequest:
    """Its answer is a TrialResult."""

    wheels: tuple[str, ...]
