"""Libraries that a wheel's dependencies install. They are linked where they lie, and the wheel requires their build."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from importlib.metadata import Distribution
from pathlib import Path

from packaging.version import Version

from wheelyard.audit import AuditResult
from wheelyard.binary import BinaryFacts
from wheelyard.builders.backend.call import BackendResult
from wheelyard.builders.backend.installed import (
    brought_in_by,
    distributions_in,
    is_nvidias,
    paths_of,
    site_packages_of,
)
from wheelyard.builders.repair.exclusions import is_excluded, lacking_libraries
from wheelyard.builders.repair.requirements import Requirements
from wheelyard.gpu.split.named.metadata import requirements_of
from wheelyard.gpu.split.outputs import fields_without, header_file
from wheelyard.platforms.interpreter import RUNNING_PYTHON
from wheelyard.platforms.systems import LINUX
from wheelyard.project.job import Job
from wheelyard.report import ReportedFinding
from wheelyard.resolver.requirements import name_required_by
from wheelyard.toolchain.cuda.provision import InstalledToolkit
from wheelyard.wheel import WheelReader

# A mangled name, other than one of the C++ library's own.
_CPP_SYMBOL = re.compile(r"\?|_?_Z(?!(T[ISVT])?N?K?(S[tasiod]|9__gnu_cxx|10__cxxabiv1)|n[wa]|d[la]|T[IS][a-zP])")


@dataclass(frozen=True, kw_only=True)
class Supplied:
    project: str
    # From site-packages.
    path: str


@dataclass(frozen=True, kw_only=True)
class Supply:
    # By member, and then by the library as the member names it.
    libraries: dict[str, dict[str, Supplied]] = field(default_factory=dict)
    # The wheel's Requires-Dist, if it must change.
    requirements: list[str] | None = None
    findings: tuple[ReportedFinding, ...] = ()

    @property
    def outside(self) -> dict[str, str]:
        return {posixpath.basename(name): each.project for own in self.libraries.values() for name, each in own.items()}

    def metadata(self, wheel: Path) -> dict[str, bytes]:
        """The wheel's METADATA by its name, if it must change."""
        if self.requirements is None:
            return {}
        with WheelReader(wheel) as reader:
            fields = fields_without(reader.metadata, "requires-dist")
            fields += (("Requires-Dist", text) for text in self.requirements)
            return {f"{reader.dist_info}/METADATA": header_file(fields, str(reader.metadata.get_payload()))}


def find_supply(
    audit: AuditResult, job: Job, built: BackendResult, toolkit: InstalledToolkit, vendorable: Collection[str]
) -> Supply:
    """`vendorable` names the libraries of the compiler and the native dependencies, which repair can copy."""
    if not (lacking := lacking_libraries(audit)):
        return Supply()
    installed = _installed(job, built, toolkit)
    owners = _owners(installed, {_file_name(library) for _member, library in lacking})
    with WheelReader(audit.path) as reader:
        declared = requirements_of(reader)
    markers = job.target.markers | (job.python or RUNNING_PYTHON).markers
    named = set(map(name_required_by, job.config.build_requires))
    runtime = toolkit.runtime.name if toolkit.runtime else None
    needs = [
        (member, library, owners[_file_name(library)]) for member, library in lacking if _file_name(library) in owners
    ]
    # An undeclared project is required too, unless its library is there to be copied, or is to be the machine's.
    undeclared = {
        each.project
        for member, library, each in needs
        if each.project != runtime and _file_name(library) not in vendorable
        if not is_excluded(library, job.config.repair_exclude)
        or each.project in named
        or _uses_cpp(audit.binaries[member])
        if each.project in named or is_nvidias(each.project) or not _leads_to(audit.binaries[member], library)
    }
    dependencies = brought_in_by([*declared, *undeclared], installed, markers)
    # One that merely has its own copy of a runtime, like libgomp, is not relied on for it.
    linked = {each.project for _, library, each in needs if _file_name(library) not in vendorable} & dependencies
    libraries: dict[str, dict[str, Supplied]] = {}
    for member, library, each in needs:
        if each.project in linked:
            libraries.setdefault(member, {})[library] = each
    exact = {
        each.project
        for member, own in libraries.items()
        for each in own.values()
        if each.project in named or (not is_nvidias(each.project) and _uses_cpp(audit.binaries[member]))
    }
    requirements = Requirements(declared, markers)
    # NVIDIA's come last, as the others may bring them in.
    for project in sorted(linked, key=lambda name: (is_nvidias(name), name)):
        version = Version(installed[project].version)
        if project not in named and not is_nvidias(project):
            requirements.check(project, version)
        if project in exact:
            requirements.pin(project, version)
        elif not requirements.naming(project) and project not in brought_in_by(requirements.texts, installed, markers):
            series = f">={version.major}.{version.minor},<{version.major + 1}"
            requirements.add(f"{project}{series if is_nvidias(project) else f'=={version.public}'}")
    changed = requirements.texts if requirements.findings else None
    return Supply(libraries=libraries, requirements=changed, findings=tuple(requirements.findings))


def _installed(job: Job, built: BackendResult, toolkit: InstalledToolkit) -> dict[str, Distribution]:
    """As the target has them. Where there is no copy of one, another Linux has the same paths."""
    site_packages = site_packages_of(built.environment.interpreter)
    folders = [*([site_packages] if job.target.system == LINUX else []), *built.target_folders, *toolkit.installed_in]
    return {name: each for folder in folders for name, each in distributions_in(folder).items()}


def _owners(installed: Mapping[str, Distribution], names: Collection[str]) -> dict[str, Supplied]:
    return {
        _file_name(path): Supplied(project=project, path=path)
        for project, distribution in installed.items()
        for path in paths_of(distribution)
        # Another wheel's vendored copies are its own affair.
        if _file_name(path) in names and not re.match(r"\.\./|[^/]+\.libs/|.*\.dylibs/", path)
    }


def _file_name(library: str) -> str:
    name = posixpath.basename(library)
    return name.lower() if name.lower().endswith(".dll") else name


def _leads_to(facts: BinaryFacts, library: str) -> bool:
    """Whether the build left a path of this machine in it, by which repair finds the library."""
    search = (facts.elf.runpath or facts.elf.rpath) if facts.elf else [p for each in facts.slices for p in each.rpaths]
    places = [Path(library), *(Path(folder, posixpath.basename(library)) for folder in search)]
    return any(place.is_absolute() and place.exists() for place in places)


def _uses_cpp(facts: BinaryFacts) -> bool:
    """A C++ interface changes with every release of its library."""
    imports = (each for part in (facts.elf, facts.pe, *facts.slices) if part for each in part.imports)
    return any(_CPP_SYMBOL.match(name) for name, _library in imports)
