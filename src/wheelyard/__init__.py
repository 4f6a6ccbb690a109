"""Build, repair, audit and test native wheels for every platform from one Linux machine.

The names in `__all__` are the public interface. Submodules are not.
"""

from __future__ import annotations

import ast
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wheelyard.audit import AuditResult as AuditResult
    from wheelyard.audit import Finding as Finding
    from wheelyard.audit import audit_wheel as audit_wheel
    from wheelyard.ci.init.run import InitialisedFile as InitialisedFile
    from wheelyard.ci.init.run import init_project as init_project
    from wheelyard.compare.results import ComparedWheel as ComparedWheel
    from wheelyard.compare.results import Comparison as Comparison
    from wheelyard.compare.results import Difference as Difference
    from wheelyard.compare.results import PlatformCoverage as PlatformCoverage
    from wheelyard.compare.run import compare_wheels as compare_wheels
    from wheelyard.deploy.bundle.run import Bundle as Bundle
    from wheelyard.deploy.bundle.run import BundledWheel as BundledWheel
    from wheelyard.deploy.install.run import Installation as Installation
    from wheelyard.deploy.install.run import install_packages as install_packages
    from wheelyard.deploy.probe.describe import describe_machine as describe_machine
    from wheelyard.deploy.probe.script import probe_script as probe_script
    from wheelyard.deps.conan.command import run_conan as run_conan
    from wheelyard.errors import BadInputError as BadInputError
    from wheelyard.errors import CheckFailedError as CheckFailedError
    from wheelyard.errors import MissingPrerequisiteError as MissingPrerequisiteError
    from wheelyard.errors import WheelyardError as WheelyardError
    from wheelyard.gpu.inspection import Inspection as Inspection
    from wheelyard.gpu.inspection import inspect_wheel as inspect_wheel
    from wheelyard.gpu.split.delivery import SplitWheel as SplitWheel
    from wheelyard.gpu.split.run import SplitResult as SplitResult
    from wheelyard.gpu.split.run import split_wheels as split_wheels
    from wheelyard.index.publish import PublishedFile as PublishedFile
    from wheelyard.index.publish import publish_wheels as publish_wheels
    from wheelyard.index.static.server import serve_index as serve_index
    from wheelyard.index.withdraw import WithdrawnFile as WithdrawnFile
    from wheelyard.index.withdraw import remove_files as remove_files
    from wheelyard.index.withdraw import yank_files as yank_files
    from wheelyard.maven.run import Jar as Jar
    from wheelyard.maven.run import write_jars as write_jars
    from wheelyard.pipeline.bundle import bundle_packages as bundle_packages
    from wheelyard.pipeline.doctor import Diagnosis as Diagnosis
    from wheelyard.pipeline.doctor import diagnose as diagnose
    from wheelyard.pipeline.plan import PlannedWheel as PlannedWheel
    from wheelyard.pipeline.plan import plan_wheels as plan_wheels
    from wheelyard.pipeline.run import BuildResult as BuildResult
    from wheelyard.pipeline.run import build_wheels as build_wheels
    from wheelyard.pipeline.shell import run_in_build as run_in_build
    from wheelyard.platforms.machine import Machine as Machine
    from wheelyard.progress import Progress as Progress
    from wheelyard.report import Report as Report
    from wheelyard.report import read_report as read_report
    from wheelyard.resolver.choose import Choice as Choice
    from wheelyard.testing.existing import check_wheel as check_wheel
    from wheelyard.testing.existing import run_python as run_python
    from wheelyard.testing.kit.export import ExportedKit as ExportedKit
    from wheelyard.testing.kit.export import export_kit as export_kit
    from wheelyard.testing.kit.results import ImportedResults as ImportedResults
    from wheelyard.testing.kit.results import import_results as import_results

else:
    # The imports above are made on first use, so that `wheelyard --help` starts quickly.
    (_IMPORTS,) = (node.body for node in ast.parse(Path(__file__).read_bytes()).body if isinstance(node, ast.If))
    _MODULE_OF = {alias.name: node.module for node in _IMPORTS for alias in node.names}
    __all__ = sorted(_MODULE_OF)  # noqa: PLE0605

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'wheelyard' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULE_OF[name]), name)
