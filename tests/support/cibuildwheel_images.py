"""Images for cibuildwheel, made with no registry: Debian stands in for manylinux.

`builder_image` gives an image that plain cibuildwheel can use too, for C and C++.
"""

import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

from support.docker_engine import load_image
from wheelyard.cache import Cache, fingerprint
from wheelyard.resolver.clients.uv import uv_environment
from wheelyard.toolchain.containers.engine import provision_image
from wheelyard.workspace import open_workspace

# Debian's and Docker's names for each machine.
_NAMES = {"x86_64": ("amd64", "amd64"), "aarch64": ("arm64", "arm64"), "ppc64le": ("ppc64el", "ppc64le")}
_PACKAGES = (
    "base-files bash dash coreutils debianutils findutils grep sed mawk tar gzip libc-bin "
    "gcc g++ make cmake ninja-build pkgconf python3 python3-dev python3-yaml python3-markupsafe"
)
_PYTHON_PACKAGES = ("pip", "build", "virtualenv", "auditwheel~=6.8.2", "patchelf", "conan>=2.35,<3")
# Debian's packages make these links when they are configured, which unpacking leaves out.
_LINKS = {"cc": "gcc", "c++": "g++", "awk": "mawk", "which": "which.debianutils"}


def toolchain_archive(machine):
    """A Debian 12 tree with compilers and build tools. All is unpacked from the host's side, as emulation is slow."""

    def fill(folder):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            root = Path(scratch, "root")
            _unpack_debian(machine, root)
            _add_python_packages(machine, root)
            subprocess.run(["tar", "-C", root, "-cf", folder / "root.tar", "."], check=True)

    name = f"test-images/toolchain-{machine}-{fingerprint(_PACKAGES, _PYTHON_PACKAGES, _LINKS)[:8]}"
    return Cache.from_environment().entry(name, fill) / "root.tar"


def toolchain_base(client, machine):
    """The archive as an image: a base for docker/aarch64 and docker/ppc64le."""
    tag = f"wheelyard-test-toolchain:{machine}"
    return tag if client.images.list(tag) else load_image(client, toolchain_archive(machine), tag, _NAMES[machine][1])


def builder_image(client, machine, base=None):
    """The image that wheelyard builds in on that base. A foreign one needs `binfmt_entry`.

    x86_64 has no Dockerfile, and borrows aarch64's, in which nothing depends on the CPU.
    """
    with open_workspace("tests") as workspace:
        return provision_image(
            workspace,
            client,
            "aarch64" if machine == "x86_64" else machine,
            base=base or toolchain_base(client, machine),
            platform=f"linux/{_NAMES[machine][1]}",
        )


def _unpack_debian(machine, root):
    skipped = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "man", "locale")]
    options = ["--variant=extract", f"--architectures={_NAMES[machine][0]}", f"--include={_PACKAGES}"]
    sources = [*Path("/etc/apt").glob("sources.list"), *Path("/etc/apt/sources.list.d").glob("debian.*")]
    subprocess.run(["mmdebstrap", "--quiet", *options, *skipped, "bookworm", root, *sources], check=True)
    for name, program in _LINKS.items():
        (root / "usr/bin" / name).symlink_to(program)
    (root / "etc/passwd").write_text("root:x:0:0:root:/root:/bin/bash\n")
    (root / "etc/group").write_text("root:x:0:\n")


def _add_python_packages(machine, root):
    site = root / "usr/local/lib/python3.11/dist-packages"
    uv = [find_uv_bin(), "pip", "compile", "--quiet", "--no-header", "--no-annotate", "--python-version=3.11"]
    # Debian supplies these two, which have no wheels for every machine.
    uv += ["--no-emit-package=pyyaml", "--no-emit-package=markupsafe", "-"]
    env = uv_environment(Cache.from_environment())
    pins = subprocess.check_output(uv, input="\n".join(_PYTHON_PACKAGES), env=env, text=True).split()
    tags = [f"--platform={tag}_{machine}" for tag in ("manylinux_2_28", "manylinux2014", "manylinux1")]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--python-version=3.11"]
    subprocess.run([*pip, *tags, "--target", site, *pins], check=True)
    (site / "bin/patchelf").rename(root / "usr/bin/patchelf")
    if platform.python_version_tuple()[:2] == ("3", "11"):
        program = "import compileall, sys; [compileall.compile_dir(folder, quiet=2) for folder in sys.argv[1:]]"
        folders = [site, root / "usr/lib/python3.11", root / "usr/lib/python3"]
        subprocess.run([sys.executable, "-Wignore", "-c", program, *folders], check=True)
