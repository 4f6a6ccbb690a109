"""A private Docker engine, and base images that no registry has to serve. It takes root, docker.io and mmdebstrap."""

import io
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import docker
import pytest

from wheelyard.cache import Cache, fingerprint
from wheelyard.files import sha256_of

SUITE = "bookworm"
BINFMT = Path("/proc/sys/fs/binfmt_misc")
_DOCKER_ARCHITECTURES = {"amd64": "amd64", "arm64": "arm64", "ppc64el": "ppc64le"}
_LEAVE_THE_NETWORK_ALONE = (
    "--iptables=false",
    "--ip6tables=false",
    "--bridge=none",
    "--ip-forward=false",
    "--ip-masq=false",
)


@contextmanager
def private_engine():
    """Yields a client. Meanwhile the environment points wheelyard, and the docker command, at this engine."""
    if os.geteuid() != 0 or not (shutil.which("dockerd") and shutil.which("mmdebstrap")):
        pytest.skip("needs root, and Debian's docker.io and mmdebstrap")
    # Not pytest's folder: a socket's path must be short.
    folder = Path(tempfile.mkdtemp(prefix="engine-"))
    address = f"unix://{folder}/sock"
    (folder / "daemon.json").write_text(json.dumps({"deprecated-key-path": str(folder / "key.json")}))
    command = [
        *("dockerd", "--host", address, "--config-file", folder / "daemon.json", "--pidfile", folder / "pid"),
        *("--data-root", folder / "data", "--exec-root", folder / "exec", *_LEAVE_THE_NETWORK_ALONE),
    ]
    with (folder / "log").open("wb") as log:
        daemon = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    try:
        with pytest.MonkeyPatch.context() as patch, closing(_wait_for(daemon, address, folder / "log")) as client:
            patch.setenv("DOCKER_HOST", address)
            patch.setenv("WHEELYARD_DOCKER_NETWORK", "host")
            for name in ("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
                patch.delenv(name, raising=False)
            yield client
    finally:
        daemon.terminate()
        daemon.wait()
        mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()]
        for mount in sorted((each for each in mounts if Path(each).is_relative_to(folder)), reverse=True):
            subprocess.run(["umount", mount], check=True)
        shutil.rmtree(folder)


def _wait_for(daemon, address, log):
    deadline = time.monotonic() + 120
    while daemon.poll() is None and time.monotonic() < deadline:
        try:
            return docker.DockerClient(base_url=address, timeout=600)
        except docker.errors.DockerException:
            time.sleep(0.2)
    raise AssertionError(f"dockerd did not start:\n{log.read_text()}")


def debian_base(client, arch="amd64", packages=()):
    """The tag of a Debian image for `arch`, as Debian spells it. A foreign one is only unpacked: no script has run."""
    variant = "minbase" if arch == "amd64" else "extract"
    name = f"{SUITE}-{arch}-{fingerprint(variant, sorted(packages))[:8]}"

    def fill(folder):
        include = [f"--include={','.join(packages)}"] if packages else []
        options = ["--quiet", f"--variant={variant}", f"--architectures={arch}", *include]
        subprocess.run(["mmdebstrap", *options, SUITE, folder / "layer.tar"], check=True)

    layer = Cache.from_environment().entry(f"test-images/{name}", fill) / "layer.tar"
    return load_image(client, layer, f"wheelyard-test-base:{name}", _DOCKER_ARCHITECTURES[arch])


def load_image(client, layer, tag, architecture):
    """`docker import` would label every image with the engine's own architecture."""
    config = {
        "architecture": architecture,
        "os": "linux",
        "config": {"Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], "Cmd": ["/bin/sh"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{sha256_of(layer)}"]},
        "history": [{"created_by": "mmdebstrap"}],
    }
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]
    with tempfile.TemporaryFile() as stream:
        with tarfile.open(fileobj=stream, mode="w") as archive:
            archive.add(layer, "layer.tar")
            for name, content in (("config.json", config), ("manifest.json", manifest)):
                member, data = tarfile.TarInfo(name), json.dumps(content).encode()
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        stream.seek(0)
        client.images.load(stream)
    return tag


@contextmanager
def binfmt_entry(target):
    """Let the kernel run the target's programs under QEMU. That is machine-wide, so all is put back afterwards."""
    from wheelyard.toolchain.runners.qemu import provision_static_qemu
    from wheelyard.workspace import open_workspace

    with open_workspace("tests") as workspace:
        qemu = provision_static_qemu(workspace, target.cpu).program
    machine = {"aarch64": "b7", "ppc64le": "15"}[target.cpu.name]
    magic, mask = f"7f454c46020101{'00' * 9}0200{machine}00", f"{'ff' * 7}00{'ff' * 8}feffffff"
    escaped = ["".join(f"\\x{byte:02x}" for byte in bytes.fromhex(each)) for each in (magic, mask)]
    entry = BINFMT / f"wheelyard-test-{target.cpu.name}-{os.getpid()}"
    mounted_here = not (BINFMT / "register").exists()
    if mounted_here:
        subprocess.run(["mount", "-t", "binfmt_misc", "binfmt_misc", BINFMT], check=True)
    try:
        (BINFMT / "register").write_text(f":{entry.name}:M::{':'.join(escaped)}:{qemu}:FP")
        try:
            yield
        finally:
            entry.write_text("-1")
    finally:
        # Unmounting would drop entries that others have added since.
        if mounted_here and {path.name for path in BINFMT.iterdir()} == {"register", "status"}:
            subprocess.run(["umount", BINFMT], check=True)
