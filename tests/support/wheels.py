"""Small wheels, and binaries to put in them, made without wheelyard's own code, and ways to examine them."""

import base64
import csv
import hashlib
import io
import os
import platform
import random
import shutil
import subprocess
import sys
import tempfile
import warnings
import zipfile
from itertools import product
from pathlib import Path

import pytest

from wheelyard.binary import CorruptBinaryError, read_binary

DIST_INFO = "demo-1.0.dist-info"
MANYLINUX = "py3-none-manylinux_2_28_x86_64"


def record_row(name, data, algorithm="sha256"):
    digest = base64.urlsafe_b64encode(hashlib.new(algorithm, data).digest()).rstrip(b"=").decode()
    return [name, f"{algorithm}={digest}", str(len(data))]


def make_wheel(
    folder,
    files=None,
    *,
    tag="py3-none-any",
    name="demo",
    version="1.0",
    requires=(),
    executable=(),
    after_record=None,
    compression=zipfile.ZIP_DEFLATED,
):
    """Write a sound wheel of `files`, which maps names to bytes or text, and return its path.

    `files` may replace METADATA or WHEEL.
    `after_record` changes members once RECORD is made; None removes one.
    """
    dist_info = f"{name}-{version}.dist-info"
    tags = map("-".join, product(*(part.split(".") for part in tag.split("-"))))
    members = {
        f"{dist_info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {requirement}\n" for requirement in requires),
        f"{dist_info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: {str(tag.endswith('-any')).lower()}\n"
        + "".join(f"Tag: {each}\n" for each in tags),
    } | ({f"{name}/__init__.py": "answer = 42\n"} if files is None else files)
    members = {member: data.encode() if isinstance(data, str) else data for member, data in members.items()}
    record = io.StringIO()
    csv.writer(record).writerows([*map(record_row, members, members.values()), [f"{dist_info}/RECORD", "", ""]])
    members |= {f"{dist_info}/RECORD": record.getvalue(), **(after_record or {})}

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in members.items():
            info = zipfile.ZipInfo(date_time=(2021, 2, 3, 4, 5, 6))
            info.filename = member  # The constructor would clean it up.
            info.external_attr = (0o100775 if member in executable else 0o100664) << 16
            if data is not None:
                archive.writestr(info, data, compression)
    return path


def append_member(path, name, data):
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(path, "a") as archive:
        archive.writestr(name, data)


def patch_bytes(data, offset, new):
    return data[:offset] + new + data[offset + len(new) :]


def host_tool(*command, cwd):
    """Run gcc or one of binutils on an x86-64 Linux host."""
    if sys.platform != "linux" or platform.machine() != "x86_64":
        pytest.skip("These binaries are built with an x86-64 Linux host's gcc.")
    if not shutil.which(command[0]):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            f"{command[0]} is missing: apt-get install gcc libc6-dev"
        )
    subprocess.run(command, cwd=cwd, check=True)


def compile_c(source, *flags, files=None, compiler=None):
    """What gcc, or the callable `compiler`, makes. `{}` in a flag is the folder that has `files`."""
    with tempfile.TemporaryDirectory() as folder:
        for name, data in {"in.c": source.encode(), **(files or {})}.items():
            Path(folder, name).write_bytes(data)
        arguments = [f"{folder}/in.c", "-o", f"{folder}/out", *(flag.replace("{}", folder) for flag in flags)]
        if compiler:
            compiler(*arguments)
        else:
            host_tool("gcc", *arguments, cwd=folder)
        return Path(folder, "out").read_bytes()


def library(*flags, source="int f(void) { return 1; }", soname=None, needs=(), rpath=None, runpath=None):
    """An x86-64 library with no C runtime. `needs` are the names that it asks the loader for."""
    flags = ["-shared", "-fPIC", "-nostdlib", "-Wl,--no-as-needed", *flags]
    files = {f"need{index}.so": library(soname=name) for index, name in enumerate(needs)}
    flags += files
    flags += [f"-Wl,-soname,{soname}"] if soname else []
    flags += [f"-Wl,--disable-new-dtags,-rpath,{rpath}"] if rpath else []
    flags += [f"-Wl,--enable-new-dtags,-rpath,{runpath}"] if runpath else []
    return compile_c(source, *flags, files=files)


def extension(module="m", *flags, **options):
    return library(*flags, source=f"void *PyInit_{module}(void) {{ return 0; }}", **options)


def importing(*names, flags=(), **options):
    """The extension module `m`, which calls these functions."""
    calls = " + ".join(f"{name}()" for name in names)
    source = "".join(f"int {name}(void);" for name in names) + f"int PyInit_m(void) {{ return {calls}; }}"
    return library("-fno-builtin", *flags, source=source, **options)


def library_needing_version(soname, version, *flags, compiler=None):
    """A library linked to a stand-in for `soname` whose one function has that symbol version."""
    shared = ("-shared", "-fPIC", "-nostdlib")
    stand_in = compile_c(
        "int f(void) { return 1; }",
        *shared,
        f"-Wl,-soname,{soname}",
        "-Wl,--version-script,{}/versions",
        files={"versions": f"{version} {{ global: f; }};".encode()},
        compiler=compiler,
    )
    source = "int f(void); int g(void) { return f(); }"
    return compile_c(source, *shared, "{}/need.so", *flags, files={"need.so": stand_in}, compiler=compiler)


def outcomes_of_corruption(sound):
    """What reading gives once a few bytes are changed. Padding is left alone, as nothing reads it."""
    dice, outcomes = random.Random(0), set()
    places = [offset for offset in range(4, len(sound) - 8) if any(sound[offset - 2 : offset + 2])]
    for _ in range(1500):
        data = sound
        for _ in range(3):
            data = patch_bytes(data, dice.choice(places), dice.choice([dice.randbytes(1), b"\xff" * 4, bytes(4)]))
        try:
            outcomes.add(type(read_binary(io.BytesIO(data))).__name__)
        except CorruptBinaryError:
            outcomes.add("error")
    return outcomes


def findings_of(result):
    return [(finding.rule, finding.severity, finding.member) for finding in result.findings]
