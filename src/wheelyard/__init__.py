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
    from wheelyard.build.conan_command import run_conan as run_conan
    from wheelyard.build.doctor import Diagnosis as Diagnosis
    from wheelyard.build.doctor import diagnose as diagnose
    from wheelyard.build.existing import check_wheel as check_wheel
    from wheelyard.build.existing import run_python as run_python
    from wheelyard.build.init import InitialisedFile as InitialisedFile
    from wheelyard.build.init import init_project as init_project
    from wheelyard.build.kit_export import ExportedKit as ExportedKit
    from wheelyard.build.kit_export import export_kit as export_kit
    from wheelyard.build.kit_import import ImportedResults as ImportedResults
    from wheelyard.build.kit_import import import_results as import_results
    from wheelyard.build.pipeline import BuildResult as BuildResult
    from wheelyard.build.pipeline import build_wheels as build_wheels
    from wheelyard.build.plan import PlannedWheel as PlannedWheel
    from wheelyard.build.plan import plan_wheels as plan_wheels
    from wheelyard.deploy.bundle import Bundle as Bundle
    from wheelyard.deploy.bundle import BundledWheel as BundledWheel
    from wheelyard.deploy.bundle import bundle_packages as bundle_packages
    from wheelyard.deploy.choose import Choice as Choice
    from wheelyard.deploy.describe import describe_machine as describe_machine
    from wheelyard.deploy.install import Installation as Installation
    from wheelyard.deploy.install import install_packages as install_packages
    from wheelyard.deploy.machine import Machine as Machine
    from wheelyard.deploy.probe_script import probe_script as probe_script
    from wheelyard.errors import BadInputError as BadInputError
    from wheelyard.errors import CheckFailedError as CheckFailedError
    from wheelyard.errors import MissingPrerequisiteError as MissingPrerequisiteError
    from wheelyard.errors import WheelyardError as WheelyardError
    from wheelyard.gpu.delivery import SplitWheel as SplitWheel
    from wheelyard.gpu.inspection import Inspection as Inspection
    from wheelyard.gpu.inspection import inspect_wheel as inspect_wheel
    from wheelyard.gpu.split import SplitResult as SplitResult
    from wheelyard.gpu.split import split_wheels as split_wheels
    from wheelyard.index.publish import PublishedFile as PublishedFile
    from wheelyard.index.publish import publish_wheels as publish_wheels
    from wheelyard.index.server import serve_index as serve_index
    from wheelyard.progress import Progress as Progress
    from wheelyard.report import Report as Report
    from wheelyard.report import read_report as read_report

# Imported on first use, so that `wheelyard --help` starts quickly.
_NAMES_BY_MODULE = {
    "audit": ("AuditResult", "Finding", "audit_wheel"),
    "build.conan_command": ("run_conan",),
    "build.doctor": ("Diagnosis", "diagnose"),
    "build.existing": ("check_wheel", "run_python"),
    "build.init": ("InitialisedFile", "init_project"),
    "build.kit_export": ("ExportedKit", "export_kit"),
    "build.kit_import": ("ImportedResults", "import_results"),
    "build.pipeline": ("BuildResult", "build_wheels"),
    "build.plan": ("PlannedWheel", "plan_wheels"),
    "deploy.bundle": ("Bundle", "BundledWheel", "bundle_packages"),
    "deploy.choose": ("Choice",),
    "deploy.describe": ("describe_machine",),
    "deploy.install": ("Installation", "install_packages"),
    "deploy.machine": ("Machine",),
    "deploy.probe_script": ("probe_script",),
    "errors": ("BadInputError", "CheckFailedError", "MissingPrerequisiteError", "WheelyardError"),
    "gpu.inspection": ("Inspection", "inspect_wheel"),
    "gpu.delivery": ("SplitWheel",),
    "gpu.split": ("SplitResult", "split_wheels"),
    "index.server": ("serve_index",),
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
