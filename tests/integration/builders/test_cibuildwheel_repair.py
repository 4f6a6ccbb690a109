"""The cibuildwheel builder's repair commands, read by the real tools."""

import os
import shlex
import subprocess
import sys
import zipfile

from delvewheel._dll_utils import wildcard_contains

from support.wheels import extension, library, make_wheel
from wheelyard.audit import is_driver_library
from wheelyard.audit.policy.libraries import DRIVERS
from wheelyard.builders.cibuildwheel.settings import _REPAIR
from wheelyard.toolchain.fetch.pypi import PATCHELF, provision_wheel
from wheelyard.workspace import open_workspace

STEMS = [pattern.replace("*", "any") for pattern in DRIVERS]


def test_auditwheel_vendors_a_runtime_and_no_driver(tmp_path):
    # As Debian's packages spell them: auditwheel minds the case.
    packaged = ["libOpenCL.so.1", "libEGL.so.1", "libGLX.so.0", "libOpenGL.so.0", "libGLESv2.so.2", "libcuda.so"]
    drivers = sorted({*packaged, *(f"lib{stem}.so.1" for stem in STEMS)})
    assert all(map(is_driver_library, drivers))
    needs = [*drivers, "libcudart.so.12"]
    for name in needs:
        (tmp_path / name).write_bytes(library(soname=name))
    module = extension("m", "-lc", needs=needs)
    wheel = make_wheel(tmp_path, {"demo/m.so": module}, tag="cp311-cp311-linux_x86_64")
    with open_workspace("tests") as workspace:
        path = f"{provision_wheel(workspace, PATCHELF)}{os.pathsep}{os.environ['PATH']}"
    command = shlex.split(_REPAIR["linux"].format(dest_dir=tmp_path / "out", wheel=wheel))
    variables = os.environ | {"PATH": path, "LD_LIBRARY_PATH": str(tmp_path)}
    subprocess.run([sys.executable, "-m", *command], env=variables, check=True)
    with zipfile.ZipFile(next((tmp_path / "out").iterdir())) as repaired:
        vendored = [name.partition("-")[0] for name in repaired.namelist() if name.startswith("demo.libs/lib")]
    assert vendored == ["demo.libs/libcudart"]


def test_delvewheel_leaves_out_every_driver_and_no_runtime():
    words = shlex.split(_REPAIR["windows"])
    # delvewheel splits the list at the host's separator, so the command itself works only on Windows.
    excluded = set(words[words.index("--exclude") + 1].lower().split(";"))
    needs = [*(f"{stem.lower()}.dll" for stem in STEMS), "cudart64_12.dll"]
    assert [name for name in needs if not wildcard_contains(name, excluded)] == ["cudart64_12.dll"]
