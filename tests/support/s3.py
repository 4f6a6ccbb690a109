"""S3 on loopback: SeaweedFS, a real server, and moto, a stand-in for what only Amazon's does."""

import json
import os
import secrets
import socket
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import boto3
import pytest
from botocore.exceptions import ClientError

from support.servers import free_port, listening
from wheelyard.toolchain.fetch.conda import provision_environment
from wheelyard.workspace import open_workspace

KEY, SECRET = "dummy-key", "dummy-secret"


@dataclass(frozen=True)
class S3Server:
    endpoint: str
    # boto3's.
    client: object
    # Anyone may read its objects, and only the login may list or write them.
    bucket: str = "wheels"

    def new_index(self):
        return f"s3://{self.bucket}/team/{secrets.token_hex(4)}"

    def http_url(self, index):
        return index.replace("s3:/", self.endpoint)

    def objects(self, index):
        """Their content, by location."""
        prefix = index.split("/", 3)[3] + "/"
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=prefix)
        keys = [each["Key"] for page in pages for each in page.get("Contents", ()) if not each["Key"].endswith("/")]
        read = {key: self.client.get_object(Bucket=self.bucket, Key=key)["Body"].read() for key in keys}
        return {key.removeprefix(prefix): data for key, data in read.items()}


@contextmanager
def s3_server(folder):
    """Until the block ends, this process and its children have the server's address and login."""
    with open_workspace("tests") as workspace:
        weed = provision_environment(workspace, "seaweedfs-linux-64", subdir="linux-64", what="SeaweedFS") / "bin/weed"
    login = {"accessKey": KEY, "secretKey": SECRET}
    identities = [
        {"name": "publisher", "credentials": [login], "actions": ["Admin", "Read", "List", "Write"]},
        {"name": "anonymous", "actions": ["Read"]},
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    with ExitStack() as held:
        ports = {name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}
    command = [weed, "-logtostderr", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=32"]
    command += [f"-s3.config={folder / 's3.json'}", "-s3.port.iceberg=0", "-volume.minFreeSpace=0"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with _pointing_at(endpoint), ExitStack() as cleanup:
        cleanup.callback(_remove_sockets, ports.values())
        cleanup.enter_context(listening(command, ports["s3.port"], folder / "server.log"))
        server = S3Server(endpoint, boto3.Session().client("s3", endpoint_url=endpoint))
        _wait_until_writable(server)
        yield server


@contextmanager
def moto_server(folder):
    """Its keys may end in a slash, and it keeps checksums."""
    port = free_port()
    endpoint, command = f"http://127.0.0.1:{port}", [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with _pointing_at(endpoint), listening(command, port, folder / "moto.log"):
        server = S3Server(endpoint, boto3.Session().client("s3", endpoint_url=endpoint))
        server.client.create_bucket(Bucket=server.bucket)
        rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::wheels/*"}
        policy = {"Version": "2012-10-17", "Statement": [rule]}
        server.client.put_bucket_policy(Bucket=server.bucket, Policy=json.dumps(policy))
        yield server


@contextmanager
def _pointing_at(endpoint):
    settings = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (settings | {"EC2_METADATA_DISABLED": "true"}).items():
            patch.setenv(f"AWS_{name}", value)
        yield


def _wait_until_writable(server):
    server.client.create_bucket(Bucket=server.bucket)
    deadline = time.monotonic() + 120
    while True:
        try:
            return server.client.put_object(Bucket=server.bucket, Key="ready", Body=os.urandom(4096))
        except ClientError:
            assert time.monotonic() < deadline
            time.sleep(0.2)


def _remove_sockets(ports):
    """It makes them in /tmp, and a kill leaves them."""
    for port in ports:
        for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
            path.unlink(missing_ok=True)
