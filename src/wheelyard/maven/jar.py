"""One jar: a wheel's libraries, and what describes them. docs/reference/formats.md has the layout."""

from __future__ import annotations

import json
import posixpath
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from wheelyard.files import StagedFile
from wheelyard.gpu.arch import dotted
from wheelyard.gpu.compatibility import KNOWN_GPUS
from wheelyard.gpu.manifest import Manifest
from wheelyard.maven.libraries import Libraries
from wheelyard.maven.names import Coordinates
from wheelyard.report import Evidence
from wheelyard.wheel import WheelReader, WheelWriter, installed_path
from wheelyard.wheel.layout import SITE_PACKAGES
from wheelyard.wheel.zipformat import FIRST_EPOCH

FORMAT_VERSION = 1
_LICENSE = re.compile(r"(?i)(licen[cs]e|copying|copyright|notice|authors|third[-_]?party)")
_MANIFEST_WIDTH = 70


@dataclass(frozen=True, kw_only=True)
class Source:
    """A wheel that has passed its checks."""

    path: Path
    sha256: str
    project: str
    version: str
    classifier: str
    manifest: Manifest | None
    libraries: Libraries
    # Of each library, by its member's name.
    hashes: Mapping[str, str]
    evidence: Evidence


def write_jar(source: Source, coordinates: Coordinates, destination: StagedFile) -> None:
    """Every path but the manifest's has the classifier in it, so that any jars can be merged into one."""
    own = f"{coordinates.group}/{coordinates.artifact}/{source.classifier}"
    native, about = f"native/{own}", f"META-INF/native/{own}"
    with WheelReader(source.path) as reader, WheelWriter(destination, dist_info=about, epoch=FIRST_EPOCH) as jar:

        def copy(member: str, name: str) -> None:
            facts = reader.member(member)
            if facts.method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                known = source.hashes.get(member)
                jar.copy(reader, member, to=name, sha256=bytes.fromhex(known) if known else None)
            else:
                jar.write_chunks(name, reader.chunks(member), size=facts.size, executable=facts.executable)

        jar.write("META-INF/MANIFEST.MF", _jar_manifest(source, coordinates, f"{about}/sbom.cdx.json"))
        # json escapes all but ASCII as a .properties file does.
        lines = (f"{key}={json.dumps(str(value))[1:-1]}\n" for key, value in _properties(source, coordinates))
        jar.write(f"{native}/libraries.properties", "".join(lines).encode())
        for member in source.libraries.needs:
            copy(member, f"{native}/{_place(member)}")
        jar.write(f"{about}/sbom.cdx.json", _software_bill(source, coordinates))
        for member in sorted(reader.members):
            inner = member.removeprefix(f"{reader.dist_info}/")
            if inner != member and inner.startswith(("licenses/", "sboms/")):
                copy(member, f"{about}/{inner}")
            elif _is_license(member, reader):
                copy(member, f"{about}/licenses/{member}")


def _is_license(member: str, reader: WheelReader) -> bool:
    name = posixpath.basename(member)
    is_declared = member.removeprefix(f"{reader.dist_info}/") in reader.metadata.get_all("License-File", [])
    return is_declared or (bool(_LICENSE.match(name)) and not name.endswith((".py", ".pyi", ".pyc", ".so", ".pyd")))


def _place(member: str) -> str:
    """Libraries keep their places beside each other, which their search paths depend on."""
    return (installed_path(member) or member).removeprefix(SITE_PACKAGES)


def _properties(source: Source, coordinates: Coordinates) -> Iterator[tuple[str, object]]:
    yield "format-version", FORMAT_VERSION
    yield "version", coordinates.version
    yield "wheel", source.path.name
    yield "wheel.sha256", source.sha256
    yield "wheel.evidence", source.evidence
    numbers = {member: number for number, member in enumerate(source.libraries.needs)}
    yield "libraries", len(numbers)
    for member, number in numbers.items():
        yield f"library.{number}.path", _place(member)
        yield f"library.{number}.sha256", source.hashes[member]
        yield f"library.{number}.needs", " ".join(str(numbers[other]) for other in source.libraries.needs[member])
    parts = source.manifest.parts if source.manifest else ()
    yield "parts", " ".join(part.extra for part in parts)
    for part in parts:
        has_ptx = any(code.kind == "ptx" and not code.suffix for code in part.gpu.codes)
        yield f"part.{part.extra}.architectures", " ".join(part.gpu.architectures)
        yield f"part.{part.extra}.runs-on", " ".join(part.gpu.runs_on)
        yield f"part.{part.extra}.runs-after", dotted(max(KNOWN_GPUS)) if has_ptx else ""
        yield f"part.{part.extra}.lowest-cuda", part.gpu.lowest_cuda or ""


def _jar_manifest(source: Source, coordinates: Coordinates, software_bill: str) -> bytes:
    # Without a name of its own, each classifier would be the same module.
    words = [*coordinates.group.split("."), coordinates.artifact, source.classifier]
    module = ".".join(re.sub(r"\W|^(?=\d)", "_", word) for word in words)
    fields = ["Manifest-Version: 1.0", f"Automatic-Module-Name: {module}", f"Sbom-Location: {software_bill}"]
    folded = ("\r\n ".join(re.findall(f".{{1,{_MANIFEST_WIDTH}}}", field)) for field in fields)
    return "".join(f"{field}\r\n" for field in [*folded, ""]).encode()


def _software_bill(source: Source, coordinates: Coordinates) -> bytes:
    """It leads to the wheel, whose own bills lie beside it and say what the libraries are made of."""

    def component(kind: str, name: str, sha256: str) -> dict[str, object]:
        return {"type": kind, "name": name, "hashes": [{"alg": "SHA-256", "content": sha256}]}

    version, distribution = quote(coordinates.version), source.path.name.partition("-")[0].lower().replace("_", "-")
    wheel = component("library", distribution, source.sha256) | {
        "version": source.version,
        "purl": f"pkg:pypi/{distribution}@{quote(source.version)}?file_name={quote(source.path.name)}",
    }
    jar = {
        "type": "library",
        "group": coordinates.group,
        "name": coordinates.artifact,
        "version": coordinates.version,
        "purl": f"pkg:maven/{coordinates.group}/{coordinates.artifact}@{version}?classifier={source.classifier}",
        "pedigree": {"ancestors": [wheel]},
    }
    files = [component("file", _place(member), sha256) for member, sha256 in source.hashes.items()]
    bill = {"bomFormat": "CycloneDX", "specVersion": "1.6", "version": 1, "metadata": {"component": jar}}
    return (json.dumps(bill | {"components": files}, indent=2) + "\n").encode()
