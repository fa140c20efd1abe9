"""S3 servers on loopback, as fixtures, and a proxy that makes their requests fail."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

ACCESS_KEY = "leanset-test-key"
SECRET_KEY = "leanset-test-secret-marker"


def s3_environment(endpoint, access_key=ACCESS_KEY, secret_key=SECRET_KEY):
    """The variables that point every AWS client at `endpoint`, and at nothing else."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": access_key,
        "AWS_SECRET_ACCESS_KEY": secret_key,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1,localhost",
        "no_proxy": "127.0.0.1,localhost",
    }


@contextmanager
def pointed_at(endpoint, *keys):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in s3_environment(endpoint, *keys).items():
            patch.setenv(name, value)
        yield


def make_bucket(endpoint):
    """A fresh bucket's URI."""
    from leanset.objects.s3_requests import request

    name = f"test-{uuid.uuid4().hex[:12]}"
    with pointed_at(endpoint):
        request("create", name, lambda s3: s3.create_bucket(Bucket=name))
    return f"s3://{name}"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for held in sockets:
            held.bind(("127.0.0.1", 0))
        return [held.getsockname()[1] for held in sockets]


@contextmanager
def moto_server():
    """Yields the endpoint of moto's server."""
    (port,) = free_ports(1)
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with _serving(command, port) as endpoint:
        yield endpoint


@contextmanager
def seaweedfs_server():
    """Yields the endpoint of a SeaweedFS that checks signatures. `weed` must be on PATH."""
    weed = shutil.which("weed")
    if weed is None:
        raise RuntimeError("weed is not on PATH; install seaweedfs from conda-forge")
    flags = [
        f"{part}.port{kind}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    keys = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
    identity = {
        "name": "test",
        "credentials": [keys],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "s3.json")
        config.write_text(json.dumps({"identities": [identity]}))
        command = [
            *(weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-s3", f"-s3.config={config}", "-s3.port.iceberg=0"),
            # Each bucket takes several volumes of its own.
            *("-volume.max=5000", "-master.volumeSizeLimitMB=1024"),
            *(f"-{flag}={port}" for flag, port in ports.items()),
        ]
        with _serving(command, ports["s3.port"]) as endpoint:
            yield endpoint


@contextmanager
def _serving(command, port):
    """Runs a server until the block ends. It is ready once it has taken a write."""
    from leanset.objects import locate

    endpoint = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 120
            while not _listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start: {log.read()[-2000:]!r}")
                time.sleep(0.1)
            with pointed_at(endpoint):
                (locate(make_bucket(endpoint)) / "ready").create(b"ready")
            yield endpoint
        finally:
            process.kill()
            process.wait()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Fault:
    """What happens to the next `times` requests of a method whose path contains `path`.

    `action` is an HTTP status to answer with, "stall" (never answer), "lose" (let the server act,
    then hang up), "cut" (hang up halfway through the body), a body to answer with under status
    200, or a function to call first.
    """

    method: str
    action: int | str | bytes | Callable[[], object]
    times: int = 1
    path: str = ""


class FaultyProxy(ThreadingHTTPServer):
    """Passes requests on to an S3 server. Append to `faults`; `requests` lists those seen.

    `allows` stands for a grant: it is asked about each request's method, path and headers.
    """

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.upstream = upstream.removeprefix("http://")
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.faults = []
        self.requests = []
        self.allows = lambda method, path, headers: True
        self.closing = threading.Event()
        self._lock = threading.Lock()

    def next_action(self, method, path):
        with self._lock:
            self.requests.append((method, path))
            for fault in self.faults:
                if fault.times and fault.method == method and fault.path in path:
                    fault.times -= 1
                    return fault.action
        return None


class _Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        action = self.server.next_action(self.command, self.path)
        if not self.server.allows(self.command, self.path, self.headers):
            action = 403
        if callable(action):
            action()
        if action == "stall":
            self.server.closing.wait()
        elif isinstance(action, bytes):
            self.answer(200, {"Content-Length": len(action)}, action)
        elif isinstance(action, int):
            codes = {403: "AccessDenied", 409: "ConditionalRequestConflict", 503: "SlowDown"}
            # Real servers quote the caller's key in some errors.
            error = (
                f"<Error><Code>{codes.get(action, 'InternalError')}</Code>"
                f"<Message>{ACCESS_KEY}</Message></Error>"
            ).encode()
            self.answer(action, {"Content-Length": len(error)}, error)
        else:
            status, headers, data = self.ask_upstream(body)
            if action != "lose":
                self.answer(status, headers, data[: len(data) // 2] if action == "cut" else data)
        self.close_connection = True

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def ask_upstream(self, body):
        connection = http.client.HTTPConnection(self.server.upstream, timeout=60)
        try:
            headers = {k: v for k, v in self.headers.items() if k.lower() != "expect"}
            connection.request(self.command, self.path, body, headers)
            response = connection.getresponse()
            return response.status, dict(response.getheaders()), response.read()
        finally:
            connection.close()

    def answer(self, status, headers, data):
        with suppress(ConnectionError):
            self.send_response_only(status)
            for name, value in headers.items():
                if name.lower() not in ("connection", "transfer-encoding"):
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def faulty_proxy(upstream):
    with FaultyProxy(upstream) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.closing.set()
            proxy.shutdown()


@pytest.fixture(scope="session")
def s3_endpoint():
    servers = {"moto": moto_server, "seaweedfs": seaweedfs_server}
    with servers[os.environ.get("LEANSET_TEST_S3", "moto")]() as endpoint:
        yield endpoint


@pytest.fixture
def s3_bucket(s3_endpoint):
    """A fresh bucket's URI, with the environment pointed at its server."""
    with pointed_at(s3_endpoint):
        yield make_bucket(s3_endpoint)


@pytest.fixture
def s3_proxy(s3_endpoint, s3_bucket):
    """A `FaultyProxy` in front of `s3_bucket`, with two attempts to a request."""
    with faulty_proxy(s3_endpoint) as proxy, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", proxy.endpoint)
        patch.setenv("AWS_MAX_ATTEMPTS", "2")
        patch.setattr("leanset.objects.s3_requests.FIRST_PAUSE", 0.01)
        yield proxy


@pytest.fixture(params=["local", "s3"])
def store_uri(request, tmp_path):
    """An empty place for a store, once on disk and once on S3."""
    if request.param == "local":
        return str(tmp_path / "store")
    return f"{request.getfixturevalue('s3_bucket')}/store"
