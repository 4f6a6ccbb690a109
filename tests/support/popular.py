"""The published wheels of popular projects, from the user's index."""

import functools
import re

from packaging.version import Version

from wheelyard.platforms.interpreter import Interpreter
from wheelyard.progress import Progress
from wheelyard.resolver.configured import configured_indexes

PINS = [
    "aiohttp==3.14.5",
    "av==18.1.1",
    "bcrypt==5.1.0",
    "cffi==2.1.1",
    "charset-normalizer==3.5.3",
    "cryptography==51.0.1",
    "debugpy==1.8.23",
    "greenlet==3.5.6",
    "grpcio==1.86.1",
    "h5py==3.16.0",
    "lightgbm==4.7.0",
    "lxml==6.2.1",
    "matplotlib==3.11.2",
    "numba==0.68.1",
    "numpy==2.4.6",
    "onnxruntime==1.32.0",
    "orjson==3.13.0",
    "pandas==3.1.2",
    "pillow==13.0.0",
    "protobuf==7.37.1",
    "psutil==7.2.2",
    "psycopg2==2.9.13",
    "psycopg-binary==3.3.11",
    "pyarrow==27.0.0",
    "pycryptodome==4.8.1",
    "pydantic-core==2.50.5",
    "pygame==2.6.1",
    "pykdtree==1.4.3",
    "pynacl==1.6.2",
    "pytokens==0.4.1",
    "pyyaml==6.0.5",
    "pyzmq==27.3.0",
    "rpds-py==2026.9.1",
    "scikit-learn==1.9.1",
    "scipy==1.17.1",
    "shapely==2.2.0",
    "tokenizers==1.0.1",
    "ulid-transform==2.2.9",
    "uvloop==0.24.0",
    "zstandard==0.26.0",
]
# How a platform tag starts, and how it may end.
PLATFORMS = [
    ("manylinux", "x86_64"),
    ("manylinux", "aarch64"),
    ("manylinux", "ppc64le"),
    ("macosx", ("arm64", "universal2")),
    ("macosx", ("x86_64", "universal2")),
    ("win", "amd64"),
]
PYTHON = Interpreter(12)
LARGEST = 60_000_000


@functools.cache
def indexes():
    return configured_indexes(Progress())


def wheels_of(pin):
    """One wheel for each platform that the release has."""
    project, version = pin.split("==")
    offered = indexes().files(project)
    files = [
        file
        for file in sorted(offered, key=lambda file: file.filename)
        if file.wheel and file.version == Version(version) and PYTHON.takes(file.wheel.tags)
    ]
    chosen = {}
    for start, end in PLATFORMS:
        fitting = [f for f in files if any(t.startswith(start) and t.endswith(end) for t in f.wheel.platform_tags)]
        chosen |= {file: None for file in fitting[:1] if (file.size or 0) <= LARGEST}
    return [offered[file].download(file) for file in chosen]


def release_wheels(pin, pattern=""):
    """The release's wheels whose names have a match of `pattern`."""
    project, version = pin.split("==")
    offered = _files(project)
    files = [f for f in offered if f.wheel and f.version == Version(version) and re.search(pattern, f.filename)]
    return [offered[file].download(file) for file in sorted(files, key=lambda file: file.filename)]


@functools.cache
def _files(project):
    return indexes().files(project)
