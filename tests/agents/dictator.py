"""A loopback proxy that adds a grammar to an agent's requests, and so dictates the replies."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from tool_chat import say


@dataclass
class Step:
    prompt: int
    cached: int
    reply: int


def read_step(events):
    """The usage in the last event of either of OpenAI's streams."""
    last = json.loads([line for line in events.splitlines() if line.startswith(b"data: {")][-1][6:])
    timings = last.get("response", last)["timings"]
    return Step(
        timings["cache_n"] + timings["prompt_n"], timings["cache_n"], timings["predicted_n"]
    )


@contextmanager
def dictator(server, replies):
    """Yields its URL and the steps so far. Requests with tools get `replies` in turn."""
    steps = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            in_loop = bool(body.get("tools"))  # the others ask for titles
            fields = say(server, replies[len(steps)] if in_loop else "hm\n</think>\n\nA title")
            fields["n_predict"] = fields.pop("max_tokens")  # outranks the agent's own limit
            with server.request(self.path, body | fields) as response:
                answer = response.read()
            if in_loop and response.status == 200:
                steps.append(read_step(answer))
            self.send_response(response.status)
            self.send_header("Content-Type", response.getheader("Content-Type"))
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_request(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        Thread(target=proxy.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}/v1", steps
        finally:
            proxy.shutdown()
