"""A loopback proxy that adds a grammar to an agent's requests, and so dictates the replies."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread

from history import user_text

from tool_chat import say

SUBTASK = "Count the sheep in the north field."
BYTES_A_TOKEN = 4  # of a real model; the tiny one has a token for each byte
ROOM = 10_000  # for a summary and for work


@dataclass
class Step:
    """One request of a scenario, and the reply that it gets."""

    name: str
    reply: str | Callable[[dict], str]
    # The agent is told that this reply has filled so many tokens, which makes it compact.
    claimed_tokens: int = 0

    @property
    def is_sub_agents(self):
        return self.name.startswith("sub-agent")

    @property
    def reasoning(self):
        return f"I think about this for a while ({self.name})."


@dataclass
class Served:
    step: Step
    request: dict
    prompt: int
    cached: int
    written: int
    cache: dict


def events_of(answer):
    if answer.startswith(b"{"):
        return [json.loads(answer)]
    return [json.loads(line[6:]) for line in answer.splitlines() if line.startswith(b"data: {")]


def served(step, request, answer):
    events = (event.get("response", event) for event in events_of(answer))
    last = [event for event in events if event.get("cache")][-1]
    cache, usage = last["cache"], last.get("usage") or {}
    written = usage.get("output_tokens") or last["timings"]["predicted_n"]
    return Served(step, request, cache["reused"] + cache["read"], cache["reused"], written, cache)


def claim(answer, tokens):
    answer = re.sub(rb'("cache_(?:read|creation)_input_tokens":)\d+', rb"\g<1>0", answer)
    return re.sub(rb'("(?:input|prompt|total)_tokens":)\d+', rb"\g<1>%d" % tokens, answer)


class Dictator(ThreadingHTTPServer):
    """Gives `steps` in turn to the requests that offer `main_tool`, and to a sub-agent's."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.main_tool = None
        self.target = None  # the server
        self.context = 0  # if set, the agent is told of this one, and of a real model's counts
        self.steps = []
        self.served = []
        self.others = []  # requests that are no step: titles, memories
        self.seen = []  # every request's path and headers
        self.refused = []
        self.lock = Lock()
        Thread(target=self.serve_forever).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def take_step(self, request):
        with self.lock:
            awaits_sub_agent = any(step.is_sub_agents for step in self.steps)
            is_sub_agents = awaits_sub_agent and SUBTASK in user_text(request)
            step = next((s for s in self.steps if s.is_sub_agents == is_sub_agents), None)
            is_main = not self.main_tool or f'"{self.main_tool}"' in json.dumps(
                request.get("tools")
            )
            if not step or not (is_main or is_sub_agents or step.name == "compaction"):
                return None
            self.steps.remove(step)
            return step


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        response, answer = self.forward(None)
        if self.server.context:
            answer = re.sub(rb'("n_ctx":)\d+', rb"\g<1>%d" % self.server.context, answer)
        self.send(response, answer)

    def do_POST(self):
        proxy = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "count_tokens" in self.path:
            self.send(*self.forward(request))
            return
        step = proxy.take_step(request)
        text = "hm\n</think>\n\nNothing"
        if step:
            reply = step.reply(request) if callable(step.reply) else step.reply
            text = f"{step.reasoning}\n</think>\n\n{reply}"
        fields = say(proxy.target, text)
        fields["n_predict"] = fields.pop("max_tokens")  # outranks the agent's own limit
        response, answer = self.forward(request | fields)
        if b'"cache":' in answer:
            (proxy.served if step else proxy.others).append(served(step, request, answer))
        elif response.status == 200:  # a stream that failed
            proxy.refused.append((self.path, answer[-500:]))
        if step and step.claimed_tokens:
            answer = claim(answer, step.claimed_tokens)
        elif step and proxy.context:
            answer = claim(answer, served(step, request, answer).prompt // BYTES_A_TOKEN + ROOM)
        self.send(response, answer)

    def forward(self, body):
        self.server.seen.append(f"{self.path}\n{self.headers}")
        headers = {k: v for k, v in self.headers.items() if k.lower().startswith("x-reprise-")}
        headers["Authorization"] = self.headers["Authorization"] or ""
        target = self.server.target.sending(headers)
        with target.request(self.path, body) as response:
            answer = response.read()
        if response.status != 200:
            self.server.refused.append((self.path, response.status, answer))
        return response, answer

    def send(self, response, answer):
        self.send_response(response.status)
        self.send_header("Content-Type", response.getheader("Content-Type"))
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_request(self, *_):
        pass
