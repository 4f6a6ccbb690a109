"""Filling a folder index, serving it, and a judge of it that reads only what an installer reads."""

import hashlib
import json
import signal
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from email.parser import BytesHeaderParser

from packaging.utils import canonicalize_name
from pypi_simple import IndexPage, ProjectPage

from wheelyard.gpu.manifest import parse_manifest
from wheelyard.index.client.transport import local_path
from wheelyard.index.entries import Entry, GpuFacts, Item


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def item_of(path, **fields):
    members = {}
    if path.suffix == ".whl":
        with zipfile.ZipFile(path) as archive:
            members = {name.split("/")[1]: archive.read(name) for name in archive.namelist() if ".dist-info/" in name}
    if metadata := members.get("METADATA"):
        fields["metadata_sha256"] = sha256(metadata)
        fields["requires_python"] = BytesHeaderParser().parsebytes(metadata)["Requires-Python"]
    if "wheelyard.json" in members:
        manifest = parse_manifest(members["wheelyard.json"], path.name)
        fields["facts"] = GpuFacts(role=manifest.role, gpu=manifest.gpu, parts=manifest.parts)
    entry = Entry(filename=path.name, sha256=sha256(path.read_bytes()), size=path.stat().st_size, **fields)
    return Item(path=path, project=canonicalize_name(path.name.split("-")[0]), entry=entry, metadata=metadata)


def items_in(folder):
    return [item_of(path) for path in sorted(folder.rglob("*.whl"))]


def listed(index, page="index.html"):
    """The file names under each `simple/PROJECT`, once it is shown that every link leads to the right bytes."""
    found = {}
    for listing in [*index.glob(f"simple/{page}"), *index.glob(f"sm*/simple/{page}")]:
        for name in _read(IndexPage, listing).projects:
            assert (listing.parent / name / page).is_file()
    for path in [*index.glob(f"simple/*/{page}"), *index.glob(f"sm*/simple/*/{page}")]:
        files = _read(ProjectPage, path).packages
        found[path.parent.relative_to(index).as_posix()] = sorted(file.filename for file in files)
        for file in files:
            assert sha256(local_path(file.url).read_bytes()) == file.digests["sha256"]
            if file.filename.endswith(".whl"):
                assert sha256(local_path(file.metadata_url).read_bytes()) == file.metadata_digests["sha256"]
    return found


def _read(kind, path):
    text, base = path.read_text(encoding="utf-8"), {"base_url": path.as_uri()} if kind is ProjectPage else {}
    if path.suffix == ".json":
        return kind.from_json_data(json.loads(text), **base)
    return kind.from_html(path.parent.name, text, **base) if base else kind.from_html(text)


def public_files(index):
    paths = (path for path in index.rglob("*") if path.is_file() and ".wheelyard" not in path.parts)
    return {path.relative_to(index).as_posix(): path.read_bytes() for path in paths}


@contextmanager
def serving(index):
    """The URL of `wheelyard serve`, with no last slash."""
    command = [sys.executable, "-m", "wheelyard", "serve", index, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[1].rstrip("/")
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 130
