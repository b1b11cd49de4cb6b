"""The parts of the Hugging Face hub that a download uses, on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        status, headers, body = self.server.answer(unquote(self.path), self.headers)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Host(ThreadingHTTPServer):
    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.requests = answer, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class MockHub:
    """One repository. Like the real hub, it redirects downloads to another host."""

    def __init__(self, files):
        self.repository, self.commit, self.files = "owner/repo", "1" * 40, files
        self.token = None  # that the hub asks for
        self.ranges = True  # whether the storage host can start in mid-file
        self.cuts = []  # bytes after which the next downloads break off
        self.busy = []  # statuses that the next requests get
        self.busy_headers = {"Retry-After": 1}
        self.page_size = 1000  # files in one page of the list
        self.link_host = None  # that the link to the next page names, if not its own
        self.damage = False  # whether downloads arrive with a wrong byte
        self.size_error = 0  # added to the listed sizes
        self.api, self.storage = Host(self.answer_api), Host(self.answer_storage)

    def close(self):
        self.api.close()
        self.storage.close()

    def offsets(self):
        return [headers["Range"] for _, headers in self.storage.requests]

    def answer_api(self, path, headers):
        if self.busy and (status := self.busy.pop(0)):
            return status, self.busy_headers, b"{}"
        if self.token and headers["Authorization"] != f"Bearer {self.token}":
            return 401, {}, b"{}"
        if path == f"/api/models/{self.repository}/revision/main":
            return 200, {}, json.dumps({"sha": self.commit}).encode()
        tree, _, cursor = path.partition("&cursor=")
        if tree == f"/api/models/{self.repository}/tree/{self.commit}?recursive=true":
            start = int(cursor or 0)
            end = start + self.page_size
            link = {"Link": f'<{self.link_host or self.api.url}{tree}&cursor={end}>; rel="next"'}
            page = [self.entry(name) for name in list(self.files)[start:end]]
            return 200, link if end < len(self.files) else {}, json.dumps(page).encode()
        name = path.removeprefix(f"/{self.repository}/resolve/{self.commit}/")
        if name in self.files:
            return 302, {"Location": f"{self.storage.url}/{sha256(self.files[name])}"}, b"Found"
        return 404, {}, b"{}"

    def entry(self, name):
        data = self.files[name]
        size = len(data) + self.size_error
        return {"type": "file", "path": name, "size": size, "lfs": {"oid": sha256(data)}}

    def answer_storage(self, path, headers):
        data = next(data for data in self.files.values() if sha256(data) == path[1:])
        if self.damage:
            data = data[:-1] + bytes([data[-1] ^ 1])
        status, reply, start = 200, {}, 0
        if self.ranges and headers["Range"]:
            status, start = 206, int(headers["Range"].removeprefix("bytes=").rstrip("-"))
            if start >= len(data):
                return 416, {}, b""
            reply["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        reply["Content-Length"] = len(data) - start
        return status, reply, data[start:][: self.cuts.pop(0) if self.cuts else None]
