"""Build, repair, audit and test native wheels for every platform from one Linux machine.

The names in `__all__` are the public interface. Submodules are not.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wheelyard.audit import AuditResult as AuditResult
    from wheelyard.audit import Finding as Finding
    from wheelyard.audit import audit_wheel as audit_wheel
    from wheelyard.ci.init.run import InitialisedFile as InitialisedFile
    from wheelyard.ci.init.run import init_project as init_project
    from wheelyard.deploy.bundle.run import Bundle as Bundle
    from wheelyard.deploy.bundle.run import BundledWheel as BundledWheel
    from wheelyard.deploy.bundle.run import bundle_packages as bundle_packages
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
    from wheelyard.pipeline.doctor import Diagnosis as Diagnosis
    from wheelyard.pipeline.doctor import diagnose as diagnose
    from wheelyard.pipeline.plan import PlannedWheel as PlannedWheel
    from wheelyard.pipeline.plan import plan_wheels as plan_wheels
    from wheelyard.pipeline.run import BuildResult as BuildResult
    from wheelyard.pipeline.run import build_wheels as build_wheels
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

# Imported on first use, so that `wheelyard --help` starts quickly.
_NAMES_BY_MODULE = {
    "audit": ("AuditResult", "Finding", "audit_wheel"),
    "deps.conan.command": ("run_conan",),
    "pipeline.doctor": ("Diagnosis", "diagnose"),
    "testing.existing": ("check_wheel", "run_python"),
    "ci.init.run": ("InitialisedFile", "init_project"),
    "testing.kit.export": ("ExportedKit", "export_kit"),
    "testing.kit.results": ("ImportedResults", "import_results"),
    "pipeline.run": ("BuildResult", "build_wheels"),
    "pipeline.plan": ("PlannedWheel", "plan_wheels"),
    "deploy.bundle.run": ("Bundle", "BundledWheel", "bundle_packages"),
    "resolver.choose": ("Choice",),
    "deploy.probe.describe": ("describe_machine",),
    "deploy.install.run": ("Installation", "install_packages"),
    "platforms.machine": ("Machine",),
    "deploy.probe.script": ("probe_script",),
    "errors": ("BadInputError", "CheckFailedError", "MissingPrerequisiteError", "WheelyardError"),
    "gpu.inspection": ("Inspection", "inspect_wheel"),
    "gpu.split.delivery": ("SplitWheel",),
    "gpu.split.run": ("SplitResult", "split_wheels"),
    "index.static.server": ("serve_index",),
    "index.publish": ("PublishedFile", "publish_wheels"),
    "progress": ("Progress",),
    "report": ("Report", "read_report"),
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)  # noqa: PLE0605

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'wheelyard' has no attribute {name!r}")
        return getattr(importlib.import_module(f"wheelyard.{_MODULE_OF[name]}"), name)
