"""The quickest native build: one C function behind ctypes."""

import base64
import hashlib
import os
import subprocess
import zipfile
from pathlib import Path


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    Path("answer.c").write_text("int answer(void) { return 42; }\n")
    subprocess.run([os.environ["CC"], "-shared", "-fPIC", "answer.c", "-o", "libanswer.so"], check=True)
    tag = "py3-none-" + os.environ["_PYTHON_HOST_PLATFORM"].replace("-", "_")
    members = {
        "tiny/__init__.py": b"import ctypes\nanswer = ctypes.CDLL(__path__[0] + '/libanswer.so').answer\n",
        "tiny/libanswer.so": Path("libanswer.so").read_bytes(),
        "tiny-1.0.dist-info/METADATA": b"Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        "tiny-1.0.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
    }
    record = "tiny-1.0.dist-info/RECORD,,\n"
    name = f"tiny-1.0-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w") as archive:
        for member, data in members.items():
            archive.writestr(member, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            record += f"{member},sha256={digest},{len(data)}\n"
        archive.writestr("tiny-1.0.dist-info/RECORD", record)
    return name
