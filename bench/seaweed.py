"""Runs SeaweedFS, a real S3 store, on loopback for the bucket's tests and benchmark.

Its small client signs requests itself, so that it shares no code with Reprise's.
"""

import hashlib
import hmac
import http.client
import json
import re
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Self
from urllib.parse import quote

BUCKET = "cache"
REGION = "eu-west-3"
ACCESS_KEY, SECRET_KEY = "reprise", "not/a+real:secret"


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def environment(port: int) -> dict[str, str]:
    """The variables that point Reprise at a store on this port, whatever the shell has set."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": "",
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_SESSION_TOKEN": "",
        "no_proxy": "127.0.0.1",
    }


def signed(method: str, host: str, path: str, query: str) -> dict[str, str]:
    """The headers of Signature Version 4, for a path and query that are encoded and sorted."""
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    headers = {"host": host, "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
    names, scope = ";".join(headers), f"{now[:8]}/{REGION}/s3/aws4_request"
    lines = [f"{name}:{value}" for name, value in headers.items()]
    request = "\n".join([method, path, query, *lines, "", names, "UNSIGNED-PAYLOAD"])
    text = "\n".join(["AWS4-HMAC-SHA256", now, scope, hashlib.sha256(request.encode()).hexdigest()])
    key = f"AWS4{SECRET_KEY}".encode()
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    proof = f"Credential={ACCESS_KEY}/{scope}, SignedHeaders={names}, Signature={key.hex()}"
    return headers | {"Authorization": f"AWS4-HMAC-SHA256 {proof}"}


class Seaweed:
    """A running store with one bucket, which checks signatures. Leaving `with` deletes it all."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory()
        folder = Path(self._folder.name)
        user = {
            "name": "reprise",
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        parts = ("s3", "master", "volume", "filer")
        names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.port = ports["s3.port"]
        self._sockets = [f"/tmp/seaweedfs-{p}-grpc-{ports[f'{p}.port.grpc']}.sock" for p in parts]
        self._log = folder / "log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [
                    *("weed", f"-logdir={folder}", "server", "-s3", f"-dir={folder}"),
                    *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
                    *("-master.peers=none", "-master.volumeSizeLimitMB=4096", "-volume.max=16"),
                    *("-s3.config=s3.json", "-s3.port.iceberg=0", "-volume.minFreeSpace=0"),
                    *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
                    *(f"-{name}={port}" for name, port in ports.items()),
                ],
                cwd=folder,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        self._wait_until_writable()

    def _wait_until_writable(self) -> None:
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                self.call("PUT", "")
                # A new store accepts its first write at once, but delays the second until the store
                # is 15 s old. So two writes must succeed.
                if all(self.call("PUT", "ready", bytes(4096))[0] == 200 for _ in range(2)):
                    return
            time.sleep(0.1)
        log = self._log.read_text(errors="replace")
        self.__exit__()
        raise RuntimeError(f"SeaweedFS did not start:\n{log[-4000:]}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()
        for path in self._sockets:  # SeaweedFS has no flag that puts these in our folder
            Path(path).unlink(missing_ok=True)

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def send(
        self,
        connection: http.client.HTTPConnection,
        method: str,
        key: str,
        body: bytes | None = None,
        query: str = "",
    ) -> http.client.HTTPResponse:
        """Sends a signed request for an object, or for the bucket itself if `key` is empty."""
        path = quote(f"/{BUCKET}/{key}".removesuffix("/"))
        headers = signed(method, f"127.0.0.1:{self.port}", path, query)
        connection.request(method, f"{path}?{query}".removesuffix("?"), body, headers)
        return connection.getresponse()

    def call(
        self, method: str, key: str, body: bytes | None = None, query: str = ""
    ) -> tuple[int, bytes]:
        with closing(self.connect()) as connection:
            response = self.send(connection, method, key, body, query)
            return response.status, response.read()

    def sizes(self, prefix: str) -> dict[str, int]:
        """The size of each object whose key has this prefix, in the order of the keys."""
        found: dict[str, int] = {}
        while True:
            after = quote(next(reversed(found), prefix), safe="")
            query = f"list-type=2&prefix={quote(prefix, safe='')}"
            status, page = self.call("GET", "", query=query + f"&start-after={after}" * bool(found))
            assert status == 200, page
            for key, size in re.findall(r"<Key>(.*?)</Key>.*?<Size>(\d+)<", page.decode()):
                found[key] = int(size)
            if b"<IsTruncated>true" not in page:
                return found
