"""Times the work outside the model for a long, cached chat request, beside llama-server.

Each request adds a few tokens to the one before it. Its overhead is the client's wait less the time
that the server says it spent on the prompt and the reply.
"""

import argparse
import json
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from conversation import TOOL_COUNT, system, tool_definition, tool_step, user, words
from driver import Setup, Stopwatch, ratios, running, spread, take_turns
from harness import ONE_WORD, PEER, Json, Server, tiny_model
from models import TOOL_TEMPLATE

CHAT = "/v1/chat/completions"
STEPS = 150  # tool calls in the tool loop


def tool_loop(size: int) -> Json:
    """An agent's request of about `size` words, of which the system prompt is a tenth."""
    messages = [system(words(size // 10, "rules")), user(20, 0)]
    for number in range(STEPS):
        messages += tool_step(size * 9 // 10 // STEPS, number)
    return {"messages": messages, "tools": list(map(tool_definition, range(TOOL_COUNT)))}


def one_message(size: int) -> Json:
    return {"messages": [system(words(size, "book")), user(20, 0)]}


def sized(server: Server, shape: Callable[[int], Json], tokens: int) -> Json:
    """The request of that shape whose prompt is nearest to `tokens` with this model."""
    small, large = (len(server.tokens(server.render(**shape(size)))) for size in (1000, 11000))
    return shape(max(200, 1000 + (tokens - small) * 10000 // (large - small)))


def growing(request: Json, count: int) -> Iterator[bytes]:
    """Bodies that each add a turn. They come encoded, to keep the client's work out of the time."""
    for number in range(count):
        if "tools" in request:
            request["messages"] += tool_step(10, STEPS + number)
        else:
            request["messages"] += [{"role": "assistant", "content": "so"}, user(10, number)]
        yield json.dumps(request | ONE_WORD | {"max_tokens": 1}).encode()


def overhead(server: Server, body: bytes) -> tuple[float, int]:
    """The overhead in milliseconds, and the prompt's length in tokens."""
    with Stopwatch() as watch:
        reply = server.ok(CHAT, body)
    in_model = reply["timings"]["prompt_ms"] + reply["timings"]["predicted_ms"]
    return 1000 * watch.seconds - in_model, reply["usage"]["prompt_tokens"]


def compare(name: str, servers: list[Server], request: Json, rounds: int) -> None:
    results = take_turns(servers, growing(request, rounds + 1), overhead)
    # The first request prefilled the whole prompt, so it is left out.
    ours, theirs = ([spent for spent, _ in side[1:]] for side in results.values())
    _, tokens = results[servers[0]][-1]
    print(
        f"{name:12}{tokens:8}{statistics.median(ours):12.1f}{statistics.median(theirs):17.1f}"
        f"  {spread(ratios(ours, theirs))}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--model", type=Path, help="default: the tiny recurrent model")
    parser.add_argument("--template", type=Path, default=TOOL_TEMPLATE, help="one with tools")
    parser.add_argument("--peer", default=PEER)
    options = parser.parse_args()

    model = options.model or tiny_model("recurrent")
    flags = f"-c {2 * options.tokens + 32768} --chat-template-file {options.template}"
    with running(model, flags, {"ours": Setup(), "theirs": Setup(program=options.peer)}) as servers:
        print(f"{'':12}{'tokens':>8}{'Reprise, ms':>12}{'llama-server, ms':>17}  ratio")
        for name, shape in (("tool loop", tool_loop), ("one message", one_message)):
            request = sized(servers["ours"], shape, options.tokens)
            compare(name, list(servers.values()), request, options.rounds)


if __name__ == "__main__":
    main()
