"""Times all but the model for a long, warm chat request, beside llama-server.

Each request adds a few tokens to the one before it. Its overhead is the client's wait less the time
that the server says it spent on the prompt and the reply.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from conversation import system, tool, user, words
from driver import in_turn, spread
from harness import ONE_WORD, PEER, ROOT, Json, Server, tiny_model

CHAT = "/v1/chat/completions"
STEPS = 150
TOOLS = 20


def declaration(number: int) -> Json:
    properties = {
        name: {"type": kind, "description": words(10, (number, name))}
        for name, kind in (("path", "string"), ("line", "integer"), (f"flag{number}", "boolean"))
    }
    parameters = {"type": "object", "properties": properties, "required": ["path"]}
    function = {"name": f"tool{number}", "description": words(40, number), "parameters": parameters}
    return {"type": "function", "function": function}


def step(size: int, number: int) -> list[Json]:
    """A call and its result."""
    arguments = json.dumps({"path": words(3, number), "line": number})
    function = {"name": f"tool{number % TOOLS}", "arguments": arguments}
    call = {"id": "call_0", "type": "function", "function": function}
    return [{"role": "assistant", "content": "", "tool_calls": [call]}, tool(size, number)]


def tool_loop(size: int) -> Json:
    messages = [system(words(size // 10, "rules")), user(20, 0)]
    for number in range(STEPS):
        messages += step(size * 9 // 10 // STEPS, number)
    return {"messages": messages, "tools": [declaration(number) for number in range(TOOLS)]}


def one_message(size: int) -> Json:
    return {"messages": [system(words(size, "book")), user(20, 0)]}


def sized(server: Server, shape: Callable[[int], Json], tokens: int) -> Json:
    """The request of that shape whose prompt is nearest to `tokens` with this model."""
    small, large = (len(server.tokens(server.render(**shape(size)))) for size in (1000, 11000))
    return shape(max(200, 1000 + (tokens - small) * 10000 // (large - small)))


def overhead(server: Server, body: bytes) -> tuple[float, int]:
    """In milliseconds, and the prompt's tokens."""
    start = time.perf_counter()
    reply = server.ok(CHAT, body)
    wait = 1000 * (time.perf_counter() - start)
    timings = reply["timings"]
    return wait - timings["prompt_ms"] - timings["predicted_ms"], reply["usage"]["prompt_tokens"]


def compare(name: str, servers: list[Server], request: Json, rounds: int) -> None:
    times: list[list[float]] = [[], []]
    for number in range(rounds + 1):
        if "tools" in request:
            request["messages"] += step(10, STEPS + number)
        else:
            request["messages"] += [{"role": "assistant", "content": "so"}, user(10, number)]
        body = json.dumps(request | ONE_WORD | {"max_tokens": 1}).encode()
        for side in in_turn((0, 1), number):
            spent, tokens = overhead(servers[side], body)
            times[side].append(spent)
    ours, theirs = (side[1:] for side in times)  # the first request was cold
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    print(
        f"{name:12}{tokens:8}{statistics.median(ours):12.1f}{statistics.median(theirs):17.1f}"
        f"  {spread(ratios)}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--model", type=Path, help="default: the tiny recurrent model")
    parser.add_argument(
        "--template",
        type=Path,
        default=ROOT / "tests/chat/templates/qwen.jinja",
        help="one that can call tools",
    )
    parser.add_argument("--peer", default=PEER)
    options = parser.parse_args()

    model = options.model or tiny_model("recurrent")
    flags = f"-c {2 * options.tokens + 32768} --chat-template-file {options.template}"
    with Server(model, flags) as ours, Server(model, flags, options.peer) as theirs:
        print(f"{'':12}{'tokens':>8}{'Reprise, ms':>12}{'llama-server, ms':>17}  ratio")
        for name, shape in (("tool loop", tool_loop), ("one message", one_message)):
            compare(name, [ours, theirs], sized(ours, shape, options.tokens), options.rounds)


if __name__ == "__main__":
    main()
