"""One SeaweedFS for all tests, with a prefix for each, and a proxy that can misbehave."""

import atexit
import functools
import re
import signal
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import Server, tiny_model
from seaweed import BUCKET, Seaweed, environment


@functools.cache
def seaweed():
    store = Seaweed()
    atexit.register(store.__exit__)
    return store


def metric(server, name):
    found = re.search(
        rf'reprise_cache_{name}{{home="bucket"}} (\S+)', server.ok("/metrics").decode()
    )
    return float(found[1]) if found else 0


class Fleet(ExitStack):
    """Servers that share a prefix of the bucket, each with a folder of its own."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.started = folder, 0
        self.prefix = f"a b+c/é=~{folder.name}/"  # all that signing has to encode

    def start(self, kind="hybrid", flags="", port=None, **variables):
        self.started += 1
        disk = f"--cache-dir {self.folder}/{self.started} --cache-disk 256"
        flags = f"-c 8192 {disk} --cache-url 's3://{BUCKET}/{self.prefix}' {flags}"
        variables = environment(port or seaweed().port) | variables
        server = Server(tiny_model(kind), flags, environment=variables)
        self.callback(server.stop, signal.SIGKILL)
        return server

    def objects(self, kinds="scl"):
        """The sizes of spans (s) and checkpoints (c, l), by key."""
        sizes = seaweed().sizes(self.prefix)
        return {
            key: size for key, size in sizes.items() if re.search(f"-[{kinds}].{{8}}-.{{32}}$", key)
        }

    def has_checkpoint(self, least):
        return any(int(key[-41:-33], 16) >= least for key in self.objects("cl"))


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        verb = "LIST" if "list-type" in self.path else self.command
        self.server.requests.append((verb, self.path, self.headers))
        fault = self.server.fault(verb)
        if fault == "hang":
            self.server.released.wait(60)
        if fault == "drop":
            self.close_connection = True
            return
        if isinstance(fault, tuple):  # an answer in the store's place
            status, answer, etag = *fault, None
        else:
            with closing(seaweed().connect()) as store:
                store.request(self.command, self.path, body, dict(self.headers))
                response = store.getresponse()
                status, answer, etag = response.status, response.read(), response.getheader("ETag")
        if fault == "busy":
            status, answer = 503, b"<Error><Code>SlowDown</Code></Error>"
        if fault == "portal":
            status, answer = 200, b"<html>Please log in</html>"
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", len(answer))
            if etag:
                self.send_header("ETag", etag)
            self.end_headers()
            while fault == "trickle" and answer and not self.server.released.wait(0.1):
                self.wfile.write(answer[:1])
                answer = answer[1:]
            self.wfile.write(answer)

    do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def proxy(fault=lambda verb: None):
    """Relays to the store, and does what `fault` says of each request until it is `released`."""
    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.requests, server.released, server.port = [], threading.Event(), server.server_port
        server.fault = lambda verb: None if server.released.is_set() else fault(verb)
        server.handle_error = lambda *_: None  # servers hang up on it
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()
