"""Real servers on loopback: a Ray cluster, and SeaweedFS as an S3 store."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from pyarrow import fs

KEY, SECRET = "tokpipe-test-key", "tokpipe/test+secret-0123"
SCOPED_KEY = "scoped"
RAY_ENVIRONMENT = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(OSError):
            if found := condition():
                return found
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def kill_tree(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        for one in (*process.children(recursive=True), process):
            with contextlib.suppress(psutil.NoSuchProcess):
                one.kill()
    process.wait()


class RayCluster:
    """A head that runs no tasks, and worker nodes of one CPU each."""

    def __init__(self):
        self.folder, (port,) = tempfile.mkdtemp(prefix="ray"), free_ports(1)  # short, as sockets live there
        self.address, self.nodes = f"127.0.0.1:{port}", []
        self._start(
            "--head",
            "--port",
            port,
            "--num-cpus",
            0,
            "--include-dashboard=false",
            "--disable-usage-stats",
            "--temp-dir",
            self.folder,
        )

    def add_node(self, **environment):
        return self._start("--address", self.address, "--num-cpus", 1, **environment)

    def _start(self, *arguments, **environment):
        log = Path(self.folder, f"{len(self.nodes)}.log")
        command = [Path(sys.prefix, "bin/ray"), "start", "--block", "--node-ip-address", "127.0.0.1", *arguments]
        command += ["--object-store-memory", 100_000_000, "--min-worker-port", 0, "--max-worker-port", 0]
        with open(log, "wb") as file:
            environment = os.environ | RAY_ENVIRONMENT | {"PYTHONUNBUFFERED": "1"} | environment
            self.nodes.append(psutil.Popen(list(map(str, command)), stdout=file, stderr=file, env=environment))
        until(lambda: b"Ray runtime started" in log.read_bytes() or self.nodes[-1].poll() is not None)
        assert self.nodes[-1].poll() is None, log.read_text()
        return self.nodes[-1]

    def close(self):
        for node in self.nodes:
            kill_tree(node)
        shutil.rmtree(self.folder, ignore_errors=True)


class Seaweed:
    def __init__(self, folder):
        program = shutil.which("weed") or pytest.skip("needs SeaweedFS's weed on PATH")
        identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        scoped = {"name": "team", "credentials": [{"accessKey": SCOPED_KEY, "secretKey": SECRET}]}
        scoped["actions"] = [
            f"{action}:bucket/teams/{name}/*" for action in ("Read", "Write", "List") for name in ("ours", "whole")
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": [identity, scoped]}))
        names = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = free_ports(len(names))
        self.folder, self.endpoint = folder, f"http://127.0.0.1:{ports[0]}"
        self._command = [program, "server", "-s3", f"-dir={folder}", f"-s3.config={folder}/s3.json", "-ip=127.0.0.1"]
        self._command += [
            "-ip.bind=127.0.0.1",
            "-s3.ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-s3.port.iceberg=0",
        ]
        self._command += ["-master.volumeSizeLimitMB=64", "-volume.max=50", "-master.electionTimeout=1s"]
        self._command += (f"{name}={port}" for name, port in zip(names, ports, strict=True))
        options = {
            "allow_bucket_creation": True,
            "request_timeout": 60,
            "retry_strategy": fs.AwsStandardS3RetryStrategy(1),
        }
        self.files = fs.S3FileSystem(
            access_key=KEY, secret_key=SECRET, endpoint_override=self.endpoint, region="us-east-1", **options
        )
        self.start()
        until(lambda: self.files.create_dir("bucket") or self.put("bucket/ready", b"x") or True)

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = psutil.Popen(self._command, stdout=log, stderr=log, cwd=self.folder)

    def put(self, path, content):
        with self.files.open_output_stream(path, compression=None) as stream:
            stream.write(content)

    def contents(self, folder):
        infos = self.files.get_file_info(fs.FileSelector(folder, recursive=True, allow_not_found=True))
        return {
            info.path[len(folder) + 1 :]: self.files.open_input_file(info.path).read() for info in infos if info.is_file
        }
