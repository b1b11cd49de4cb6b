"""Sends seeded random requests to a server that it starts on loopback. Linux only.

A run fails on a crash, a hang, a status that blames the server, a reply that breaks its grammar or
schema, or too much memory. Meanwhile a neighbour, which is a well-behaved client, streams one reply
again and again, and the run also fails if that reply changes or stalls. A failure names its
request's number, and `--first NUMBER --requests 1` sends that request again.
"""

import argparse
import http.client
import json
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from random import Random
from threading import Event

import fuzz_parts as parts
import models
from conversation import noise, words
from harness import EXACT, EXACT_BOUND, MIB, ROOT, Json, Server, generated
from pictures import data_url
from soak import Failure, require

CHAT = "/v1/chat/completions"
COMPLETIONS = ("/completion", "/v1/completions", "/infill")
CHATS = (CHAT, CHAT, "/v1/messages", "/v1/responses")
OTHERS = ("/cache/explain", "/apply-template", "/v1/messages/count_tokens")
PLAIN = ("/tokenize", "/detokenize", "/embeddings", "/v1/embeddings", "/lora-adapters")
GETS = ("/health", "/metrics", "/slots", "/cache/state", "/props", "/v1/models")
NEIGHBOUR = {"prompt": noise(50, 0), "n_predict": 100, "temperature": 0, "ignore_eos": True}


@dataclass
class Case:
    """One request, and what its reply must satisfy."""

    path: str
    body: Json
    accepts: Callable[[str], bool] | None = None  # checks a reply that was not cut short
    tools: Json = None  # the schemas, by name, that its calls must fit
    hangs_up: bool = False


def fits_text(text: str, schema: Json) -> bool:
    try:
        return parts.fits(json.loads(text), schema)
    except ValueError:
        return False


def chat_fields(rng: Random, path: str, tools: Json) -> Json:
    text = words(rng.choice([1, 20, 300]), rng.randrange(5))
    urls = [data_url(parts.image(rng)) for _ in range(rng.choice([0, 0, 1, 3]))]
    listed = [{"name": name, "parameters": schema} for name, schema in tools.items()]
    forced = bool(tools) and rng.random() < 0.7
    content: list[Json] = [{"type": "text", "text": text}]
    fields: Json = {"thinking_budget_tokens": rng.choice([0, 0, 3, -1])}
    if path.startswith("/v1/messages"):
        content += [{"type": "image", "source": {"data": url}} for url in urls]
        fields["tools"] = [{"name": name, "input_schema": rules} for name, rules in tools.items()]
        fields["tool_choice"] = {"type": "any" if forced else "auto"}
    else:
        content += [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        is_flat = path == "/v1/responses"
        fields["tools"] = [
            {"type": "function"} | (t if is_flat else {"function": t}) for t in listed
        ]
        fields["tool_choice"] = "required" if forced else "auto"
    turn = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "hm"}]
    messages = [*turn * rng.randrange(3), {"role": "user", "content": content}]
    return fields | {"input" if path == "/v1/responses" else "messages": messages}


def constrain(rng: Random, case: Case) -> None:
    """Adds a random grammar or JSON schema to most cases."""
    kind = rng.randrange(10)
    if kind < 3:
        expression, match = parts.grammar(rng)
        case.body["grammar"], case.tools = f"root ::= {expression}", None
        if case.path in COMPLETIONS:  # in a chat, this text would be parsed as reasoning
            case.accepts = lambda text: len(text) in match(text, {0})
    elif kind < 6:
        schema = case.body["json_schema"] = parts.schema(rng)
        case.accepts = lambda text: fits_text(text, schema)
    elif kind == 6:
        case.body["grammar"], case.tools = rng.choice(parts.HARD_GRAMMARS), None
    elif kind == 7:
        case.body["json_schema"] = rng.choice(parts.HARD_SCHEMAS)


def make_case(seed: int, number: int) -> Case:
    """The request with this number. One in five has a field replaced by a value from parts.ODD."""
    rng = Random(f"{seed} {number}")
    path = rng.choice(rng.choices([COMPLETIONS, CHATS, OTHERS, PLAIN, GETS], [6, 10, 2, 1, 1])[0])
    if path in GETS:
        return Case(path, None)
    text, tokens = words(rng.choice([1, 50, 900]), number), noise(rng.choice([1, 9]), number) * 20
    prompt = rng.choice([text, tokens])
    case = Case(path, parts.sampling(rng), hangs_up=rng.random() < 0.1)
    case.body |= {"max_tokens": rng.choice([1, 20, 150]), "stream": rng.random() < 0.3}
    if path in PLAIN:
        case.body = {"content": prompt, "input": prompt, "tokens": tokens, "with_pieces": True}
    elif path in COMPLETIONS:
        case.body |= {"prompt": prompt, "input_prefix": text, "input_suffix": tokens}
    else:
        tools = case.tools = {f"f{n}": parts.object_schema(rng) for n in range(rng.randrange(3))}
        if rng.random() < 0.1:
            tools["g"], case.tools = {"properties": {"a": rng.choice(parts.HARD_SCHEMAS)}}, None
        case.body |= chat_fields(rng, path, tools)
    constrain(rng, case)
    if (case.accepts or case.tools) and rng.random() < 0.5:  # so that the reply ends and is checked
        case.body |= {"max_tokens": 300, "stream": False, "thinking_budget_tokens": 0}
        case.body |= {"ignore_eos": False, "logit_bias": [[" \t\r\n", -5]]}
    if rng.random() < 0.2:
        case = Case(path, json.loads(json.dumps(case.body | {"stop": ["e"], "n_predict": 20})))
        container, key = rng.choice(list(parts.places(case.body)))
        container[key] = rng.choice(parts.ODD)
        case.body["n_predict"] = 20
    return case


def ended_reply(path: str, reply: Json) -> tuple[str, list[tuple[str, str]]] | None:
    """The text and the calls, unless a limit cut the reply short."""
    if path in ("/completion", "/infill"):
        return (reply["content"], []) if reply["stop_type"] == "eos" else None
    if path == "/v1/messages" and reply["stop_reason"] != "max_tokens":
        blocks = reply["content"]
        calls = [(b["name"], json.dumps(b["input"])) for b in blocks if b["type"] == "tool_use"]
        return "".join(block.get("text", "") for block in blocks), calls
    if path == "/v1/responses" and reply["status"] == "completed":
        items = reply["output"]
        texts = [part["text"] for i in items if i["type"] == "message" for part in i["content"]]
        return "".join(texts), [(i["name"], i["arguments"]) for i in items if "arguments" in i]
    if "choices" not in reply or (choice := reply["choices"][0])["finish_reason"] == "length":
        return None
    if path != CHAT:
        return choice["text"], []
    functions = [call["function"] for call in choice["message"].get("tool_calls", [])]
    return choice["message"]["content"], [(f["name"], f["arguments"]) for f in functions]


def check_reply(case: Case, reply: Json) -> bool:
    """Raises Failure if the reply breaks its constraint. Returns whether there was one to check."""
    if not (ended := ended_reply(case.path, reply)):
        return False
    text, calls = ended
    if calls and case.tools:
        for name, arguments in calls:
            is_right = name in case.tools and fits_text(arguments, case.tools[name])
            require(is_right, f"a call breaks its schema: {name} {arguments}")
        return True
    if case.accepts and not calls:
        require(case.accepts(text), f"the reply breaks its constraint: {text!r}")
        return True
    return False


def send(server: Server, case: Case, timeout: float) -> str:
    """Sends and checks one case. Returns a word for the outcome, which the report counts."""
    with server.request(case.path, case.body, timeout) as response:
        if case.hangs_up:
            return "hung up"
        data = response.read()
    require(response.status in (200, 400, 503), f"status {response.status}: {data[:300]!r}")
    if response.status != 200:
        return str(response.status)
    if response.headers["Content-Type"] == "text/event-stream":
        for line in data.splitlines():
            event = json.loads(line[6:]) if line.startswith(b"data: {") else {}
            # Only the type counts: the Responses API gives every error in a stream the code
            # server_error.
            kind = (event.get("error") or {}).get("type")
            require(kind not in ("server_error", "api_error"), f"the stream failed: {line!r}")
        return "streamed"
    is_reply = case.path in COMPLETIONS + CHATS
    return "checked" if is_reply and check_reply(case, json.loads(data)) else "200"


def fuzz_until(stop: Event, server: Server, numbers: range, options: argparse.Namespace) -> Json:
    outcomes: Counter[str] = Counter()
    for number in numbers:
        if stop.is_set():
            break
        case = make_case(options.seed, number)
        try:
            outcomes[send(server, case, options.timeout)] += 1
        except (Failure, OSError, http.client.HTTPException) as error:
            body = json.dumps(case.body)
            raise Failure(f"request {number}: {error!r}\n{case.path} {body:.3000}") from error
    return outcomes


class Neighbour:
    """Asks for one greedy reply again and again."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.expected = server.ok("/completion", NEIGHBOUR | {"n_probs": 2})
        self.longest_wait = 0.0

    def stream(self, timeout: float) -> int:
        """Streams the reply once, checks its tokens, and returns how many there were."""
        tokens, last = [], time.monotonic()
        with self.server.request("/completion", NEIGHBOUR | {"stream": True}, timeout) as response:
            for line in response:
                if line.startswith(b"data: {") and (new := json.loads(line[6:]).get("tokens")):
                    tokens += new
                    self.longest_wait = max(self.longest_wait, time.monotonic() - last)
                    last = time.monotonic()
                require(time.monotonic() - last < timeout, "the neighbour stalled")
        expected = self.expected["completion_probabilities"]
        require(len(tokens) == len(expected), f"the neighbour got {len(tokens)} tokens")
        for token, entry in zip(tokens, expected, strict=True):
            if token != entry["id"]:
                top = {other["id"]: other["logprob"] for other in entry["top_logprobs"]}
                is_tie = abs(top.get(token, -1e9) - entry["logprob"]) < EXACT_BOUND
                require(is_tie, "the neighbour generated other tokens")
                break
        return len(tokens)

    def pace(self, goes_on: Callable[[], bool], timeout: float) -> float:
        """Streams the reply at least once and until `goes_on` is false. Returns tokens a second."""
        begun, count = time.monotonic(), self.stream(timeout)
        while goes_on():
            count += self.stream(timeout)
        return count / (time.monotonic() - begun)


def start() -> Server:
    model = generated("fim", ROOT / "tools/tiny_adapter.py", "--seed", "0", "fim", "hybrid")
    projector = models.projector()
    template = ROOT / "tests/e2e/tools.jinja"
    flags = f"-c 16384 -np 4 {EXACT} --embeddings --pooling mean"
    return Server(model, f"{flags} --mmproj '{projector}' --chat-template-file '{template}'")


def fuzz(server: Server, options: argparse.Namespace) -> str:
    """Raises Failure, or returns a report."""
    neighbour, stop = Neighbour(server), Event()
    warm = time.monotonic() + min(options.seconds / 50, 2)
    alone = neighbour.pace(lambda: time.monotonic() < warm, options.timeout)
    before, end = server.peak_memory(), time.monotonic() + options.seconds
    numbers = range(options.first, options.first + options.requests)
    with ThreadPoolExecutor(options.clients + 1) as pool:
        beside = pool.submit(neighbour.pace, lambda: not stop.is_set(), options.timeout)
        clients = [
            pool.submit(fuzz_until, stop, server, numbers[n :: options.clients], options)
            for n in range(options.clients)
        ]
        while wait(clients, 0.05).not_done:
            has_failed = any(one.done() and one.exception() for one in (beside, *clients))
            if has_failed or time.monotonic() > end:
                stop.set()
            if server.process.poll() is None and server.peak_memory() - before > options.mib * MIB:
                server.process.kill()
                stop.set()
                raise Failure(f"the server grew by more than {options.mib} MiB")
        stop.set()
    require(server.process.poll() is None, f"the server crashed:\n{server.log()[-2000:]}")
    outcomes: Counter[str] = sum((client.result() for client in clients), Counter())
    return (
        f"{outcomes.total()} requests: {dict(outcomes.most_common())}; the server grew by "
        f"{(server.peak_memory() - before) // MIB} MiB; the neighbour kept "
        f"{beside.result() / alone:.2f} of its pace,"
        f" and waited {neighbour.longest_wait:.2f} s at most"
    )


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the first request")
    parser.add_argument("--requests", type=int, default=10**9, help="the most to send")
    parser.add_argument("--seconds", type=float, default=240, help="the longest to go on")
    parser.add_argument("--clients", type=int, default=2)
    parser.add_argument("--timeout", type=float, default=30, help="seconds that make a hang")
    parser.add_argument("--mib", type=int, default=1024, help="the most that the server may grow")
    return parser.parse_args(arguments)


if __name__ == "__main__":
    arguments = parse()
    with start() as running:
        print(fuzz(running, arguments))
