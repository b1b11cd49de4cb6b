"""Runs many unruly clients against one server whose RAM and disk budgets are tight. Linux only.

A run fails on a reply that differs from a cold one (prefilled without the cache), on a cache that
is seldom hit, on a hit across API keys, on a wrong status, on a dead server or on growing memory. A
leak below MEMO_BYTES a request passes.
"""

import argparse
import http.client
import json
import math
import random
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from conversation import dictate, system, tool, user, words
from harness import EXACT_BOUND, KINDS, MIB, Json, Server, tiny_model
from protocols import CHAT, PROTOCOLS, Protocol

EXACT = "-c 4096 -np 8 -ub 128 -fa off -ctk f32 -ctv f32"
KEYS = ("red", "green", "blue")
SYSTEM = system(words(80, "system"))
MOST_WORDS = 400  # in one chat

WARM_UP = 1000  # requests until the budgets, the threads and the allocator's arenas have filled
# The memos of tokens, replies and recent paths are bounded, but take some 10,000 requests to fill.
MEMO_BYTES = 1024  # for each request
MEMORY_NOISE = 8 * MIB  # buffers for state come and go, a few MiB at a time


class Failure(Exception):
    """The server broke a promise."""


class Busy(Exception):
    """A 503, which the server may always give."""


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise Failure(problem)


def require_status(response: http.client.HTTPResponse, expected: int) -> None:
    if response.status == 503:
        raise Busy
    if response.status != expected:
        raise Failure(f"status {response.status} and not {expected}: {response.read(300)!r}")


def require_same(warm: Json, cold: Json) -> float:
    """Compares two chat completions at every token, and returns their widest gap."""

    def logprobs(reply: Json) -> dict[tuple[int, int], float]:
        tokens = enumerate(reply["choices"][0]["logprobs"]["content"])
        return {(at, c["id"]): c["logprob"] for at, t in tokens for c in [t, *t["top_logprobs"]]}

    a, b = logprobs(warm), logprobs(cold)
    gaps = [abs(a[key] - b[key]) for key in a.keys() & b.keys()]
    require(
        all(gap < EXACT_BOUND for gap in gaps), f"wrong answer, by {max(gaps):.4f}: {warm['cache']}"
    )
    return max(gaps)


class Client:
    """One user. Each move makes a request or two, and checks what comes back."""

    def __init__(self, server: Server, seed: str) -> None:
        self.rng = random.Random(seed)
        self.counts: Counter[str] = Counter()
        self.widest_gap = 0.0
        self.use_key(server, self.rng.choice(KEYS))
        self.start_over()

    def run(self, stop: threading.Event, until: float, pause: float) -> None:
        """Makes every move at least once, however slow the machine is."""
        moves: list[Callable[[], object]] = [self.go_on] * 6 + [self.compare] * 2
        moves += [self.hang_up] * 2 + [self.edit, self.fork, self.switch, self.send_bad]
        moves += [self.look, self.change_key]
        first_round = True
        while True:
            for move in self.rng.sample(moves, len(moves)):
                is_over = not first_round and time.monotonic() > until
                if is_over or stop.wait(self.rng.uniform(0, 2 * pause)):
                    return
                if sum(len(message["content"].split()) for message in self.chat) > MOST_WORDS:
                    self.start_over()
                try:
                    move()
                    self.counts[move.__name__] += 1
                except Busy:
                    self.counts["busy"] += 1
            first_round = False

    def use_key(self, server: Server, key: str) -> None:
        self.key = key
        self.server = server.sending({"Authorization": f"Bearer {key}"})

    def start_over(self) -> None:
        """A chat always ends with the message that waits for a reply."""
        self.chat: list[Json] = [SYSTEM, user(30, self.rng.random())]
        self.other_chat = self.chat

    def reply(self, length: int = 3) -> tuple[Json, Json]:
        """An assistant's message, and the request fields that make the model generate it."""
        thought, answer = words(2, self.rng.random()), words(length, self.rng.random())
        message = {"role": "assistant", "reasoning_content": thought, "content": answer}
        return message, dictate(self.server.tokens(f"{thought}\n</think>\n\n{answer}"))

    def append(self, message: Json) -> None:
        """A tool's result keeps the reply's reasoning in the prompt, and a user's turn drops it."""
        length = 150 if self.rng.random() < 0.05 else self.rng.randint(5, 30)
        self.chat = [*self.chat, message, self.rng.choice([tool, user])(length, self.rng.random())]

    def ask(self, protocol: Protocol, message: Json, fields: Json) -> Json:
        """Returns the reply, or the part of its last event that has `cache`."""
        with self.server.request(protocol.path, protocol.body(self.chat) | fields) as response:
            require_status(response, 200)
            text, reply = protocol.parse(response, fields.get("stream", False))
        require(text == message["content"], f"{protocol.path} gave {text!r} for {message}: {reply}")
        self.counts[protocol.path] += 1
        self.counts[f"from {reply['cache']['home']}"] += 1
        return reply

    def go_on(self) -> Json:
        message, fields = self.reply()
        fields["stream"] = self.rng.random() < 0.5
        reply = self.ask(self.rng.choice(PROTOCOLS), message, fields)
        self.append(message)
        return reply

    def compare(self) -> None:
        """Only OpenAI's chat has log-probabilities, but all three protocols built this state."""
        if len(self.chat) == 2:
            self.go_on()
        message, fields = self.reply()
        fields |= {"logprobs": True, "top_logprobs": 5}
        warm = self.ask(CHAT, message, fields)
        cold = self.ask(CHAT, message, fields | {"cache_prompt": False})
        require(cold["cache"]["reused"] == 0, f"a cold request was warm: {cold['cache']}")
        self.widest_gap = max(self.widest_gap, require_same(warm, cold))
        self.counts["warm"] += warm["cache"]["reused"] > self.common_tokens()
        self.append(message)

    def common_tokens(self) -> int:
        """The most tokens that two chats share: the system prompt, and by chance a few words."""
        return len(self.server.tokens(self.server.render([SYSTEM, user(5, "")])))

    def change_key(self) -> None:
        """Another key must find nothing of this chat."""
        self.use_key(self.server, self.rng.choice([key for key in KEYS if key != self.key]))
        try:
            cache = self.go_on()["cache"]
        finally:
            self.start_over()
        require(cache["reused"] <= self.common_tokens(), f"a hit crossed keys: {cache}")

    def edit(self) -> None:
        at = self.rng.randrange(1, len(self.chat))
        text = self.chat[at]["content"].split()
        text[self.rng.randrange(len(text))] = words(1, self.rng.random())
        self.chat = list(self.chat)
        self.chat[at] = self.chat[at] | {"content": " ".join(text)}
        self.go_on()

    def fork(self) -> None:
        """Has an earlier reply generated again, and keeps the old branch."""
        self.other_chat = self.chat
        self.chat = self.chat[: self.rng.randrange(2, len(self.chat) + 1, 2)]
        self.go_on()

    def switch(self) -> None:
        self.chat, self.other_chat = self.other_chat, self.chat
        self.go_on()

    def hang_up(self) -> None:
        """Within the body, at a random moment after it, or some lines into the reply."""
        protocol, when = self.rng.choice(PROTOCOLS), self.rng.choice(["body", "time", "reply"])
        fields = self.reply(20)[1] | {"stream": when == "reply" or self.rng.random() < 0.5}
        body = json.dumps(protocol.body(self.chat) | fields).encode()
        sent = body[: self.rng.randrange(len(body))] if when == "body" else body
        headers = self.server.headers | {"Content-Length": str(len(body))}
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.port, 600)) as connection:
            connection.request("POST", protocol.path, sent, headers)
            if when == "time":
                time.sleep(self.rng.expovariate(30))
            elif when == "reply":
                with connection.getresponse() as response:
                    require_status(response, 200)
                    for _ in range(self.rng.randrange(20)):
                        response.readline()

    def send_bad(self) -> None:
        protocol = self.rng.choice(PROTOCOLS)
        path, body = protocol.path, protocol.body(self.chat)
        bad_bodies = [
            json.dumps(body).encode()[: self.rng.randrange(1, 200)],
            self.rng.randbytes(100),
            b"[" * 500,
            body | {"temperature": "hot"},
            body | {"grammar": "root ::= ("},
            body | {"logit_bias": [[10**8, 1]]},
            protocol.body([SYSTEM, {"role": "nobody", "content": "a"}]),
            protocol.body([SYSTEM, {"role": "user", "content": "a " * 5000}]),
        ]
        stranger = self.server.sending({"Authorization": "Bearer wrong"})
        cases = [(self.server, path, bad, 400) for bad in bad_bodies]
        cases += [(self.server, "/v1/nothing", None, 404), (stranger, "/v1/models", None, 401)]
        server, path, body, status = self.rng.choice(cases)
        with server.request(path, body) as response:
            require_status(response, status)

    def look(self) -> None:
        routes = [("/cache/state", None), ("/metrics", None), ("/slots", None)]
        path, body = self.rng.choice([*routes, ("/cache/explain", CHAT.body(self.chat))])
        with self.server.request(path, body) as response:
            require_status(response, 200)
            response.read()


@dataclass
class Sample:
    seconds: float
    requests: int
    memory: int


def memory_of(process: int) -> int:
    """Resident bytes that no file backs, with those of a router's models. Linux only."""
    total = 0
    for file in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):  # the process has ended
            status = dict(
                line.partition(":")[::2] for line in file.read_text(errors="replace").splitlines()
            )
            if process in (int(status["Pid"]), int(status["PPid"])):
                total += int(status.get("RssAnon", "0").split()[0]) * 1024
    return total


def memory_by_tenths(samples: list[Sample]) -> str:
    """The median of each tenth of the run, in MiB, which shows whether it levels off."""
    size = math.ceil(len(samples) / 10)
    parts = (samples[at : at + size] for at in range(0, len(samples), size))
    return " ".join(f"{statistics.median(s.memory for s in part) / MIB:.0f}" for part in parts)


def judge_memory(samples: list[Sample]) -> str:
    """Compares the medians of the first and the last third of the time after the warm-up."""
    warm = [sample for sample in samples if sample.requests >= WARM_UP]
    if not warm or warm[-1].requests < 2 * WARM_UP:
        return f"not judged in a run of under {2 * WARM_UP} requests"
    third = max(1, len(warm) // 3)
    first, last = warm[:third], warm[-third:]
    before, after = (statistics.median(s.memory for s in part) for part in (first, last))
    requests = last[third // 2].requests - first[third // 2].requests
    allowed = MEMORY_NOISE + requests * MEMO_BYTES
    verdict = (
        f"{before / MIB:.1f} to {after / MIB:.1f} MiB over {requests} requests,"
        f" and {allowed / MIB:.1f} MiB of growth is allowed"
    )
    problem = f"memory is not flat: {verdict}. By tenths of the run: {memory_by_tenths(samples)}"
    require(after - before <= allowed, problem)
    return verdict


def tight_budgets(model: Path, clients: int) -> tuple[int, int]:
    """MiB of RAM and of disk, so that chats come from both and are evicted from both."""
    with Server(model, EXACT) as server:
        state = server.ok("/cache/state")
    chat = (state["checkpoint_bytes"] + MOST_WORDS * state["token_bytes"]) / MIB
    return math.ceil(clients * chat / 2), math.ceil(3 * clients * chat)


def drive(server: Server, clients: list[Client], seconds: float, pause: float) -> list[Sample]:
    """Runs the clients until the time is over or one fails."""
    samples, start, stop = [], time.monotonic(), threading.Event()
    with ThreadPoolExecutor(len(clients)) as pool:
        runs = [pool.submit(client.run, stop, start + seconds, pause) for client in clients]
        try:
            while not all(run.done() for run in runs):
                for run in wait(runs, 1, FIRST_EXCEPTION).done:
                    run.result()
                requests = sum(client.counts[p.path] for client in clients for p in PROTOCOLS)
                samples.append(
                    Sample(time.monotonic() - start, requests, memory_of(server.process.pid))
                )
        finally:
            stop.set()
    return samples


def soak(options: argparse.Namespace) -> str:
    """Returns the summary, or raises."""
    model = tiny_model(options.kind)
    ram, disk = tight_budgets(model, options.clients)
    with tempfile.TemporaryDirectory() as folder:
        flags = f"{EXACT} --cache-ram {ram} --cache-disk {disk} --cache-dir '{folder}'"
        with Server(model, f"{flags} --api-key {','.join(KEYS)} {options.flags}") as server:
            clients = [Client(server, f"{options.seed} {i}") for i in range(options.clients)]
            samples = drive(server, clients, options.seconds, options.pause)
    counts = sum((client.counts for client in clients), Counter[str]())

    def listed(*names: str) -> str:
        return ", ".join(f"{counts[name]} {name.replace('_', ' ')}" for name in names)

    compared = f"{counts['compare']} answers, of which {counts['warm']} reused their own chat"
    require(10 * counts["warm"] > counts["compare"], f"too few were warm: {compared}")
    return f"""\
{options.clients} clients on {options.kind} for {samples[-1].seconds:.0f} s, seed {options.seed}
replies   {listed(*(protocol.path for protocol in PROTOCOLS))}
moves     {listed("hang_up", "edit", "fork", "switch", "change_key", "send_bad", "busy")}
tiers     {listed("from engine", "from ram", "from disk")}; {ram} MiB of RAM, {disk} of disk
compared  {compared}; widest gap {max(client.widest_gap for client in clients):.1e}
MiB       {memory_by_tenths(samples)}
memory    {judge_memory(samples)}"""


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=1200)
    parser.add_argument("--pause", type=float, default=0, help="mean seconds before each move")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kind", choices=KINDS, default="hybrid")
    parser.add_argument("--flags", default="", help="more for the server, as --flags='-t 4'")
    return parser.parse_args(arguments)


if __name__ == "__main__":
    print(soak(parse()))
