"""`wheelyard jar`: check the wheels, write a jar for each classifier, and add them to a repository."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from wheelyard.audit import audit_wheel
from wheelyard.audit.accepting import UNUSABLE, check_rules
from wheelyard.audit.companions import Companions
from wheelyard.audit.findings import Finding, describe_finding, some_of
from wheelyard.audit.inherited import inherited_rules
from wheelyard.audit.platforms import Platform
from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.files import StagedFile, explaining_write_errors, make_output_folder, sha256_of
from wheelyard.gpu.manifest import read_manifest
from wheelyard.index.gather import distributions_at
from wheelyard.maven.jar import Source, write_jar
from wheelyard.maven.libraries import choose_libraries
from wheelyard.maven.names import NAME_A_VERSION, Coordinates, classifier_of, project_of
from wheelyard.maven.repository import project_model, versions_with, write_checksums, write_xml
from wheelyard.progress import Progress
from wheelyard.report import Evidence, read_report
from wheelyard.wheel import WheelReader

_JOB = "jar"
_MAX_ERRORS_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class Jar:
    path: Path
    # GROUP:ARTIFACT:VERSION:CLASSIFIER, as Gradle takes it.
    coordinates: str
    classifier: str
    sha256: str
    size: int
    wheel: Path
    # The wheel's. No JVM has loaded the jar.
    evidence: Evidence
    libraries: tuple[str, ...]
    left_out: tuple[str, ...]


def write_jars(
    wheels: Iterable[str | Path],
    coordinates: str,
    repository: str | Path,
    *,
    accept: Iterable[str] = (),
    progress: Progress | None = None,
) -> list[Jar]:
    """Write the native libraries of one release's wheels, or folders of them, as jars in a Maven repository folder.

    Nothing is written if a wheel fails its audit, or if the repository has one of the jars with other bytes.
    """
    progress, release, rules = progress or Progress(), Coordinates.parse(coordinates), check_rules(accept)
    given = [wheels] if isinstance(wheels, str | Path) else wheels
    paths = [path for each in given for path in distributions_at(Path(each)) if path.suffix == ".whl"]
    if not paths:
        raise BadInputError("There is no wheel to take libraries from.", "Give a wheel, or a folder of them.")
    root = make_output_folder(repository)
    sources = _one_for_each_classifier([_examine(path, rules, progress) for path in paths])
    release = replace(release, version=release.version or sources[0].version)
    listing = root / release.artifact_folder / "maven-metadata.xml"
    versions = versions_with(release, listing)
    with explaining_write_errors(root), ExitStack() as stack:
        staged = [stack.enter_context(StagedFile(root)) for _ in sources]
        jars = [_stage(source, release, root, file) for source, file in zip(sources, staged, strict=True)]
        jars[0].path.parent.mkdir(parents=True, exist_ok=True)
        for jar, file in zip(jars, staged, strict=True):
            write_checksums(file.path, jar.path)
            file.publish(jar.path)
        # One that is there may be that of the user's own classes.
        if not (pom := root / release.file(".pom")).exists():
            with WheelReader(sources[0].path) as reader:
                write_xml(pom, project_model(release, sources[0].project, reader.metadata))
        write_xml(listing, versions)
    return jars


def _examine(path: Path, accept: Collection[str], progress: Progress) -> Source:
    progress.output(_JOB, f"checking {path}")
    audit = audit_wheel(path, accept=accept)
    errors = [finding for finding in audit.findings if finding.severity == "error"]
    _refuse(path, [finding for finding in errors if finding.rule in UNUSABLE])
    with WheelReader(path) as reader:
        manifest, report = read_manifest(reader), read_report(path)
        classifier = classifier_of(reader, manifest)
        libraries = choose_libraries(
            audit.binaries, Platform.parse(reader.name.platform_tags[0]), Companions.of(manifest)
        )
        # What is wrong with a binary that stays behind does not matter to a JVM.
        relevant = [finding for finding in audit.findings if finding.member not in libraries.left_out]
        excused = inherited_rules(manifest, report)
        _refuse(path, [finding for finding in relevant if finding in errors and finding.rule not in excused])
        if not libraries.needs and not (manifest and manifest.role == "common"):
            reasons = "".join(f"\n  {member}: {why}" for member, why in [*libraries.left_out.items()][:5])
            raise CheckFailedError(
                f"{path.name} has no shared library that loads without Python.{reasons}",
                "Build the native code as a library of its own, which the extension module links to.",
            )
        for finding in relevant:
            progress.message(_JOB, f"warning: {path.name}: [{finding.rule}] {finding.message}")
        if libraries.left_out:
            progress.message(_JOB, f"note: {classifier} leaves out what no JVM can load: {some_of(libraries.left_out)}")
        if libraries.outside:
            progress.message(_JOB, f"warning: {classifier} needs, and does not hold: {some_of(libraries.outside)}")
        return Source(
            path=path,
            sha256=sha256_of(path),
            project=project_of(reader, manifest),
            version=reader.name.version,
            classifier=classifier,
            manifest=manifest,
            libraries=libraries,
            hashes={member: reader.sha256(member).hex() for member in libraries.needs},
            evidence=report.evidence if report else "inspected",
        )


def _refuse(path: Path, errors: Sequence[Finding]) -> None:
    if errors:
        lines = map(describe_finding, errors[:_MAX_ERRORS_SHOWN])
        raise CheckFailedError(
            "\n  ".join([f"No jar was written, as {path} fails its audit:", *lines]),
            "Mend it, or leave it out. --accept RULE lets an error through in a wheel that you cannot mend.",
        )


def _one_for_each_classifier(sources: Sequence[Source]) -> list[Source]:
    """The wheels of several Pythons may hold the same libraries."""
    if len(projects := {source.project for source in sources}) > 1:
        raise BadInputError(f"The wheels are of several projects: {some_of(projects)}.", "Give those of one.")
    if len(versions := {source.version for source in sources}) > 1:
        raise BadInputError(f"The wheels are of several versions: {some_of(versions)}.", "Give those of one.")
    chosen: dict[str, Source] = {}
    for source in sorted(sources, key=lambda source: (source.classifier, source.path.name)):
        first = chosen.setdefault(source.classifier, source)
        if first.hashes != source.hashes:
            raise BadInputError(
                f"{first.path} and {source.path} are both for {source.classifier}, and their libraries differ.",
                "Give only one of them.",
            )
    return list(chosen.values())


def _stage(source: Source, release: Coordinates, root: Path, file: StagedFile) -> Jar:
    write_jar(source, release, file)
    path, sha256 = root / release.file(f"-{source.classifier}.jar"), file.seal()
    if path.exists() and sha256_of(path) != sha256:
        raise CheckFailedError(
            f"No jar was written, as {path} is there with other bytes, and Maven never fetches a release twice.",
            f"It needs a new version. {NAME_A_VERSION} Or delete that folder, if nobody has used it.",
        )
    return Jar(
        path=path,
        coordinates=f"{release}:{source.classifier}",
        classifier=source.classifier,
        sha256=sha256,
        size=file.path.stat().st_size,
        wheel=source.path,
        evidence=source.evidence,
        libraries=tuple(source.libraries.needs),
        left_out=tuple(source.libraries.left_out),
    )
