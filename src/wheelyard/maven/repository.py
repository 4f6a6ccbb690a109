"""The files that make a folder of jars a Maven repository: the POM, the list of versions, and checksums."""

from __future__ import annotations

import hashlib
import re
from email.message import Message
from pathlib import Path
from xml.etree import ElementTree as XML

from wheelyard.errors import BadInputError
from wheelyard.files import replacing, write_text
from wheelyard.maven.names import Coordinates

# Maven asks for the first two, and Gradle for the strongest.
_CHECKSUMS = ("md5", "sha1", "sha256", "sha512")
# Older projects put a licence's whole text in the field for its name.
_LONGEST_LICENSE_NAME = 100


def write_checksums(content: Path, path: Path) -> None:
    """Beside `path`, for the bytes that are in `content`."""
    for algorithm in _CHECKSUMS:
        with content.open("rb") as file:
            write_text(path.with_name(f"{path.name}.{algorithm}"), hashlib.file_digest(file, algorithm).hexdigest())


def write_xml(path: Path, root: XML.Element) -> None:
    XML.indent(root)
    with replacing(path) as temporary:
        temporary.write_bytes(XML.tostring(root, "UTF-8", xml_declaration=True) + b"\n")
        write_checksums(temporary, path)


def project_model(coordinates: Coordinates, project: str, metadata: Message) -> XML.Element:
    root = XML.Element("project", xmlns="http://maven.apache.org/POM/4.0.0")
    _add(root, modelVersion="4.0.0", groupId=coordinates.group, artifactId=coordinates.artifact)
    _add(root, version=coordinates.version, packaging="pom", name=f"The native libraries of {project}")
    _add(root, description=str(metadata.get("Summary", "")))
    named = str(metadata.get("License-Expression") or metadata.get("License") or "")
    classified = [
        text.rpartition(" :: ")[2] for text in metadata.get_all("Classifier", []) if text.startswith("License ::")
    ]
    if names := [named] if 0 < len(named) <= _LONGEST_LICENSE_NAME else classified:
        licenses = XML.SubElement(root, "licenses")
        for name in names:
            _add(XML.SubElement(licenses, "license"), name=name)
    return root


def versions_with(coordinates: Coordinates, path: Path) -> XML.Element:
    """The list of versions at `path`, which Maven may have written, with this one in it."""
    root = XML.Element("metadata")
    if path.exists():
        try:
            root = XML.parse(path).getroot()
        except XML.ParseError as error:
            raise BadInputError(f"{path} is damaged: {error}.", "Restore it, or delete it.") from error
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
    _child(root, "groupId").text, _child(root, "artifactId").text = coordinates.group, coordinates.artifact
    versions = _child(_child(root, "versioning"), "versions")
    present = {pom.parent.name for pom in path.parent.glob("*/*.pom")} | {coordinates.version}
    for version in sorted(present - {each.text for each in versions}):
        _add(versions, version=version)
    return root


def _child(parent: XML.Element, tag: str) -> XML.Element:
    found = parent.find(tag)
    return XML.SubElement(parent, tag) if found is None else found


def _add(parent: XML.Element, **texts: str) -> None:
    for tag, text in texts.items():
        if text:
            # XML cannot hold control characters, and Maven would fill in ${NAME}.
            XML.SubElement(parent, tag).text = re.sub(r"[\x00-\x20]+", " ", text).replace("${", "$ {")
