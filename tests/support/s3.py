"""A real S3 server, SeaweedFS, on loopback only."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
from pyarrow import fs

from support.programs import program

HOST = "127.0.0.1"
REGION = "us-east-1"
ACCESS_KEY = "test-access-key"
SECRET_KEY = "test/secret+key"

_BUCKET = "hushtally"
_START_SECONDS = 180


class Server(NamedTuple):
    port: int

    @property
    def environment(self):
        return {
            "AWS_ENDPOINT_URL_S3": f"http://{HOST}:{self.port}",
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": HOST,
        }

    def new_folder(self):
        return f"s3://{_BUCKET}/{secrets.token_hex(4)}"


@contextmanager
def s3_server():
    """While it runs, this process and its children are pointed at it."""
    weed = program("weed")
    # Not under pytest's folder, whose path is too long for a socket's name.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        ports = _free_ports(["master", "volume", "filer", "s3"])
        server, log = Server(ports["s3.port"]), Path(folder, "log")
        for name, value in server.environment.items():
            patch.setenv(name, value)
        with log.open("wb") as output:
            command = [weed, "server", *_flags(Path(folder), ports)]
            process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        try:
            _wait_until_writable(server, process, log)
            yield server
        finally:
            process.kill()
            process.wait()


def _free_ports(services):
    names = [f"{service}.{kind}" for service in services for kind in ("port", "port.grpc")]
    with ExitStack() as stack:
        listeners = {name: stack.enter_context(socket.create_server((HOST, 0))) for name in names}
        return {name: listener.getsockname()[1] for name, listener in listeners.items()}


def _flags(folder, ports):
    identity = {
        "name": "test",
        "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
        "actions": ["Admin", "Read", "List", "Write"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    flags = ports | {
        "dir": folder,
        "ip": HOST,
        "ip.bind": HOST,
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 32,
        "filer.localSocket": folder / "filer.sock",
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.ip.bind": HOST,
        "s3.localSocket": folder / "s3.sock",
        "s3.port.iceberg": 0,
    }
    return [f"-{name}={value}" for name, value in flags.items()]


def _wait_until_writable(server, process, log):
    filesystem = fs.S3FileSystem(
        access_key=ACCESS_KEY,
        secret_key=SECRET_KEY,
        region=REGION,
        endpoint_override=f"{HOST}:{server.port}",
        scheme="http",
        allow_bucket_creation=True,
    )
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            filesystem.create_dir(_BUCKET)
            with filesystem.open_output_stream(f"{_BUCKET}/ready") as stream:
                stream.write(b"ready")
            return
        except OSError:
            time.sleep(0.2)
    pytest.fail(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
