"""Copying the libraries that a wheel needs into it, with each platform's own tool."""

from __future__ import annotations

import os
import posixpath
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from wheelyard.audit import AuditResult, audit_wheel, is_driver_library
from wheelyard.audit.outside import Outside
from wheelyard.builders.backend.call import BackendResult
from wheelyard.builders.repair.apple_tools import provision_apple_tools
from wheelyard.builders.repair.exclusions import excluded_needs, exclusion_options, is_excluded, lacking_libraries
from wheelyard.builders.repair.search_paths import own_dlls, ways_to_dependencies, ways_to_own_libraries, with_ways
from wheelyard.builders.repair.suppliers import find_supply
from wheelyard.errors import CheckFailedError
from wheelyard.installation import installed_version
from wheelyard.platforms.targets import Target
from wheelyard.process import Command, CommandFailedError
from wheelyard.project.job import Job
from wheelyard.report import ReportedFinding
from wheelyard.toolchain.cuda.provision import InstalledToolkit
from wheelyard.toolchain.fetch.pypi import PATCHELF, provision_wheel
from wheelyard.toolchain.host import neutral_environment
from wheelyard.wheel import WheelName, repack
from wheelyard.wheel.writer import source_date_epoch
from wheelyard.workspace import Workspace

_SHOWN_ERRORS = 5


@dataclass(frozen=True, kw_only=True)
class RepairRequest:
    wheel: Path
    output: Path
    library_folders: Sequence[Path]
    # The options that leave out drivers, dependencies' libraries, DLLs that the wheel has, and the project's choice.
    exclusions: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class RepairTool:
    # The module that brings in most of the tool.
    main_import: str
    arguments: Callable[[RepairRequest], Command]
    # Returns the folder of the programs that the tool calls, and their names and versions.
    provision: Callable[[Workspace], tuple[Path, dict[str, str]]] = lambda workspace: (
        workspace.folder("no-programs"),
        {},
    )
    # Where the tool takes the libraries' folders from, if not from an argument.
    library_variable: str | None = None


@dataclass(frozen=True, kw_only=True)
class Repaired:
    wheel: Path
    outside: Outside
    findings: tuple[ReportedFinding, ...]
    # Empty if there was nothing for them to do.
    tools: Mapping[str, str] = field(default_factory=dict)


def _auditwheel_arguments(request: RepairRequest) -> Command:
    return [
        # The tag is set afterwards, and then audited.
        *("auditwheel", "repair", "--no-update-tags"),
        *("--ldpaths", os.pathsep.join(map(str, request.library_folders or [request.output]))),
        *request.exclusions,
        *("--wheel-dir", request.output, request.wheel),
    ]


def _delocate_arguments(request: RepairRequest) -> Command:
    return ["delocate.cmd.delocate_wheel", *request.exclusions, "--wheel-dir", request.output, request.wheel]


def _delvewheel_arguments(request: RepairRequest) -> Command:
    return [
        # Without --analyze-existing it vendors nothing for a DLL that ctypes loads; its diagnostics hold paths.
        *("delvewheel", "repair", "--analyze-existing", "--analyze-existing-exes", "--no-diagnostic"),
        *("--add-path", os.pathsep.join(map(str, request.library_folders))),
        # CPython ships these two, which delvewheel knows only of wheels with a cp tag.
        *("--exclude", os.pathsep.join(["vcruntime140.dll", "vcruntime140_1.dll"]), *request.exclusions),
        *("--wheel-dir", request.output, request.wheel),
    ]


REPAIR_TOOLS = {
    "delocate": RepairTool(
        main_import="delocate.delocating",
        provision=provision_apple_tools,
        arguments=_delocate_arguments,
        library_variable="DYLD_LIBRARY_PATH",
    ),
    "delvewheel": RepairTool(main_import="delvewheel._wheel_repair", arguments=_delvewheel_arguments),
    "auditwheel": RepairTool(
        main_import="auditwheel.repair",
        provision=lambda workspace: (provision_wheel(workspace, PATCHELF), PATCHELF.tools),
        arguments=_auditwheel_arguments,
    ),
}


@contextmanager
def ready_repair(
    workspace: Workspace, job: Job, library_folders: Sequence[Path], toolkit: InstalledToolkit
) -> Iterator[Callable[[BackendResult], Repaired]]:
    """For a job with libraries, start the tool now: its imports are half of its time."""
    target = job.target
    tool = REPAIR_TOOLS[target.system.repair_tool]
    programs, tools = tool.provision(workspace)
    tools = tools | {target.system.repair_tool: installed_version(target.system.repair_tool)}
    env = neutral_environment() | target.build_variables
    # Nothing of the machine's own: delvewheel would search it for DLLs.
    env["PATH"] = str(programs)
    if tool.library_variable:
        env[tool.library_variable] = os.pathsep.join(map(str, library_folders))
    env["TMPDIR"] = str(workspace.folder("tmp"))
    # The tool would look there for libraries, and take the build machine's.
    env.pop("LD_LIBRARY_PATH", None)
    launcher: Command = [sys.executable, "-I", Path(__file__).with_name("launcher.py"), tool.main_import]

    def start_late(arguments: Command) -> str:
        return workspace.run([*launcher, *arguments], env=env)

    has_libraries = any(any(folder.glob("*")) for folder in library_folders)
    with workspace.standing_by(launcher, env=env) if has_libraries else nullcontext(start_late) as run_tool:
        yield partial(_repair, workspace, job, library_folders, toolkit, programs, tools, run_tool)


def _repair(
    workspace: Workspace,
    job: Job,
    library_folders: Sequence[Path],
    toolkit: InstalledToolkit,
    programs: Path,
    tools: Mapping[str, str],
    run_tool: Callable[[Command], str],
    built: BackendResult,
) -> Repaired:
    target, wheel, patterns = job.target, built.wheel, job.config.repair_exclude
    tool, audit = REPAIR_TOOLS[target.system.repair_tool], audit_wheel(wheel)
    if job.config.pure:
        if WheelName.parse(wheel.name).platform_tags != ("any",):
            raise CheckFailedError(f"pure = true, and the backend made {wheel.name}.", "Remove that setting.")
        return Repaired(wheel=wheel, outside={}, findings=())
    _check_native_code(target, audit, workspace.log)
    needed = {name for facts in audit.binaries.values() for name in facts.needed}
    vendored = {path.name for folder in library_folders for path in folder.glob("*")}
    supply = find_supply(audit, job, built, toolkit, {name for name in vendored if not is_excluded(name, patterns)})
    ways = ways_to_own_libraries(workspace, audit, vendored), ways_to_dependencies(supply, job.variant)
    beside = _runtime_beside(audit, toolkit, [*supply.outside, *patterns])
    if changes := with_ways(workspace, audit, programs, *ways) | supply.metadata(wheel) | beside:
        repack(wheel, wheel, epoch=source_date_epoch(), add=changes)
    left_out = {*filter(is_driver_library, needed), *own_dlls(audit, vendored), *map(posixpath.basename, beside)}
    # delocate takes no pattern. What a copied library needs is among the libraries that can be copied.
    by_name = {posixpath.basename(name) for name in (*needed, *vendored) if is_excluded(name, patterns)}
    excluded = by_name if target.system.repair_tool == "delocate" else patterns
    # auditwheel reads the C library from the file's name, and else fails on a module that does not need libc.
    name = replace(WheelName.parse(wheel.name), platform_tags=(target.platform_tag,))
    request = RepairRequest(
        wheel=wheel.rename(wheel.with_name(str(name))),
        output=workspace.folder("repaired"),
        library_folders=[*library_folders, *(toolkit.runtime.library_folders if toolkit.runtime else ())],
        exclusions=exclusion_options(target.system.repair_tool, sorted({*left_out, *supply.outside, *excluded})),
    )
    if not (changes or needed & vendored or supply.outside) and _needs_no_repair(request.wheel):
        return Repaired(wheel=request.wheel, outside={}, findings=supply.findings)
    try:
        run_tool(tool.arguments(request))
    except CommandFailedError as error:
        error.mend = (
            "Libraries are taken from `libraries`, Conan and before-all, or linked where a build "
            "requirement installs them. Name one that users' machines must have in tool.wheelyard.repair-exclude."
        )
        raise
    (repaired,) = request.output.glob("*.whl")
    outside = {**excluded_needs(repaired, patterns), **supply.outside}
    return Repaired(wheel=repaired, outside=outside, findings=supply.findings, tools=tools)


def _needs_no_repair(wheel: Path) -> bool:
    """Its binaries need only the system's libraries, and name no folder. The tool would outlast most builds."""
    audit = audit_wheel(wheel)
    names_folders = any(each.rpaths for facts in audit.binaries.values() for each in facts.slices)
    return not names_folders and not any(each.library or each.member in audit.binaries for each in audit.findings)


def _runtime_beside(audit: AuditResult, toolkit: InstalledToolkit, left_out: Sequence[str]) -> dict[str, bytes]:
    """The CUDA runtime's DLL goes beside what needs it. delvewheel's way would change the package's Python code."""
    dlls = (
        [path for folder in toolkit.runtime.library_folders for path in folder.glob("*.dll")] if toolkit.runtime else []
    )
    return {
        posixpath.join(posixpath.dirname(member), dll.name): dll.read_bytes()
        for member, library in lacking_libraries(audit)
        for dll in dlls
        if library.lower() == dll.name and not is_excluded(library, left_out)
    }


def _check_native_code(target: Target, audit: AuditResult, log: Path) -> None:
    """Refuse what the repair tool would explain badly."""
    if not audit.binaries:
        # A backend goes on after an optional extension fails, so the compiler's words are far up the log.
        lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
        errors = [f"  {line}" for line in lines if "error: " in line][:_SHOWN_ERRORS]
        raise CheckFailedError(
            "\n".join([f"The backend made {audit.path.name}, which has no native code.", *errors]),
            "If an optional extension failed to compile, the log says why. For a pure wheel, set pure = true.",
        )
    for member, facts in audit.binaries.items():
        if facts.format != target.system.binary_format or target.cpu.name not in facts.architectures:
            raise CheckFailedError(
                f"{member} is {facts.format} code for {facts.arch}, in a wheel for {target.name}.",
                "Make the build use the compilers in CC and CXX, and remove stale binaries from the sources.",
            )
