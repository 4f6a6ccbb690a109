"""Copying the libraries that a wheel needs into it, with each platform's own tool."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from wheelyard.audit import AuditResult, audit_wheel, is_driver_library
from wheelyard.builders.repair.apple_tools import provision_apple_tools
from wheelyard.builders.repair.own_libraries import lead_to_own_libraries, own_dlls
from wheelyard.errors import CheckFailedError
from wheelyard.installation import installed_version
from wheelyard.platforms.targets import Target
from wheelyard.process import Command, CommandFailedError
from wheelyard.toolchain.fetch.pypi import PATCHELF, provision_wheel
from wheelyard.toolchain.host import neutral_environment
from wheelyard.wheel import WheelName
from wheelyard.workspace import Workspace

_SHOWN_ERRORS = 5


@dataclass(frozen=True, kw_only=True)
class RepairRequest:
    wheel: Path
    output: Path
    library_folders: Sequence[Path]
    # Driver libraries, which belong to the user's machine, and DLLs that the wheel has.
    leave_out: Sequence[str]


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
class Repair:
    # Takes one wheel, and gives the repaired one.
    run: Callable[[Path], Path]
    tools: Mapping[str, str]


def _auditwheel_arguments(request: RepairRequest) -> Command:
    return [
        # The tag is set afterwards, and then audited.
        *("auditwheel", "repair", "--no-update-tags"),
        *("--ldpaths", os.pathsep.join(map(str, request.library_folders or [request.output]))),
        *(f"--exclude={name}" for name in request.leave_out),
        *("--wheel-dir", request.output, request.wheel),
    ]


def _delocate_arguments(request: RepairRequest) -> Command:
    excluded = (f"--exclude={name}" for name in request.leave_out)
    return ["delocate.cmd.delocate_wheel", *excluded, "--wheel-dir", request.output, request.wheel]


def _delvewheel_arguments(request: RepairRequest) -> Command:
    return [
        # Without --analyze-existing it vendors nothing for a DLL that ctypes loads; its diagnostics hold paths.
        *("delvewheel", "repair", "--analyze-existing", "--analyze-existing-exes", "--no-diagnostic"),
        *("--add-path", os.pathsep.join(map(str, request.library_folders))),
        # CPython ships these two, which delvewheel knows only of wheels with a cp tag.
        *("--exclude", os.pathsep.join(["vcruntime140.dll", "vcruntime140_1.dll", *request.leave_out])),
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
def ready_repair(workspace: Workspace, target: Target, library_folders: Sequence[Path]) -> Iterator[Repair]:
    """Start the tool, whose imports are half of its time."""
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
    with workspace.standing_by(launcher, env=env) as run_tool:
        yield Repair(run=partial(_repair, workspace, target, library_folders, programs, run_tool), tools=tools)


def _repair(
    workspace: Workspace,
    target: Target,
    library_folders: Sequence[Path],
    programs: Path,
    run_tool: Callable[[Command], str],
    wheel: Path,
) -> Path:
    tool, audit = REPAIR_TOOLS[target.system.repair_tool], audit_wheel(wheel)
    _check_native_code(target, audit, workspace.log)
    needed = {name for facts in audit.binaries.values() for name in facts.needed}
    vendored = {path.name for folder in library_folders for path in folder.glob("*")}
    lead_to_own_libraries(workspace, audit, programs, vendored)
    # auditwheel reads the C library from the file's name, and else fails on a module that does not need libc.
    name = replace(WheelName.parse(wheel.name), platform_tags=(target.platform_tag,))
    request = RepairRequest(
        wheel=wheel.rename(wheel.with_name(str(name))),
        output=workspace.folder("repaired"),
        library_folders=library_folders,
        leave_out=sorted({*filter(is_driver_library, needed), *own_dlls(audit, vendored)}),
    )
    try:
        run_tool(tool.arguments(request))
    except CommandFailedError as error:
        error.mend = "Libraries are taken from the packages in tool.wheelyard.conan.requires, and from nowhere else."
        raise
    (repaired,) = request.output.glob("*.whl")
    return repaired


def _check_native_code(target: Target, audit: AuditResult, log: Path) -> None:
    """Refuse what the repair tool would explain badly."""
    if not audit.binaries:
        # A backend goes on after an optional extension fails, so the compiler's words are far up the log.
        lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
        errors = [f"  {line}" for line in lines if "error: " in line][:_SHOWN_ERRORS]
        raise CheckFailedError(
            "\n".join([f"The backend made {audit.path.name}, which has no native code.", *errors]),
            "If an optional extension failed to compile, the log says why. A pure-Python project needs no cross build.",
        )
    for member, facts in audit.binaries.items():
        if facts.format != target.system.binary_format or target.cpu.name not in facts.architectures:
            raise CheckFailedError(
                f"{member} is {facts.format} code for {facts.arch}, in a wheel for {target.name}.",
                "Make the build use the compilers in CC and CXX, and remove stale binaries from the sources.",
            )
