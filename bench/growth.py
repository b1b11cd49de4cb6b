"""Shows how time and memory grow with a request's size, and how soon a limit refuses a request.

Each kind of request is sent at a usual size, at ten times that, and past its limit. It goes to
/cache/explain, which does all the work of a chat request except running the model. Linux only.
"""

import argparse
import json
import random
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from conversation import noise, tool_definition, tool_step, user, words
from driver import Stopwatch
from harness import MIB, Json, Server, tiny_model
from measures import generate
from models import TOOL_TEMPLATE, projector
from pictures import bmp_of, image_part

ROUTE = "/cache/explain"
ROUNDS = 5
# Put before the chat template, so that a request can make the template run as long as it likes.
LOOPS = "{% for _ in range(loops or 0) %}{% for _ in range(1000) %}{% endfor %}{% endfor %}"


def text(count: int, seed: int) -> Json:
    return {"messages": [user(count, seed)]}


def messages(count: int, seed: int) -> Json:
    steps = (tool_step(20, seed * count + number) for number in range(count // 2))
    return {"messages": [user(5, seed), *(message for pair in steps for message in pair)]}


def calls(count: int, seed: int) -> Json:
    """Tool calls that are all in one message, with their results in reverse order."""
    steps = [tool_step(1, seed * count + number) for number in range(count)]
    made = [caller["tool_calls"][0] | {"id": str(n)} for n, (caller, _) in enumerate(steps)]
    results = [result | {"tool_call_id": str(n)} for n, (_, result) in enumerate(steps)]
    return {"messages": [user(5, seed), {"role": "assistant", "tool_calls": made}, *results[::-1]]}


def tools(count: int, seed: int) -> Json:
    declared = [tool_definition(seed * count + number) for number in range(count)]
    return text(5, seed) | {"tools": declared, "tool_choice": "required"}


def depth(count: int, seed: int) -> Json:
    schema: Json = {"const": seed}
    for _ in range(count):
        schema = {"type": "array", "items": schema}
    return text(5, seed) | {"json_schema": schema}


def grammar(count: int, seed: int) -> Json:
    """A grammar of `count` rules, of 100 bytes each."""
    rules = (f'r{n} ::= "{words(30, (seed, n)):.75}" r{n // 2}?'.ljust(99) for n in range(count))
    return text(5, seed) | {"grammar": "\n".join([f"root ::= r{count - 1}", *rules])}


def images(count: int, seed: int) -> Json:
    rng = random.Random(seed)
    content = [image_part(bmp_of(96, 96, rng.randbytes(96 * 96 * 3))) for _ in range(count)]
    return {"messages": [{"role": "user", "content": content}]}


def loops(count: int, seed: int) -> Json:
    return text(5, seed) | {"chat_template_kwargs": {"loops": count}}


@dataclass
class Shape:
    """One way in which a request can be large. `usual` and `too_many` are counts of `unit`."""

    unit: str
    body: Callable[[int, int], Json]  # from a count and a seed
    usual: int
    too_many: int


SHAPES = (
    Shape("words in a message", text, 100_000, 24_000_000),
    Shape("messages", messages, 500, 20_002),
    Shape("calls in a message", calls, 500, 20_001),
    Shape("tools", tools, 100, 2_049),
    Shape("levels of a schema", depth, 9, 101),
    Shape("rules of a grammar", grammar, 200, 11_000),
    Shape("images", images, 20, 513),
    Shape("thousand loops of a template", loops, 20, 100_000),
)


def start(has_images: bool, template: Path) -> Server:
    flags = f"--chat-template-file {template}"
    if not has_images:
        return Server(tiny_model("recurrent"), f"{flags} -c 4000000")
    return Server(tiny_model("hybrid"), f"{flags} --mmproj {projector()}")


def timed(server: Server, body: Json) -> tuple[float, int]:
    """The milliseconds that a request took, and its HTTP status."""
    data = json.dumps(body).encode()
    with Stopwatch() as watch:
        status, _ = server.call(ROUTE, data)
    return 1000 * watch.seconds, status


def cost(server: Server, run: Callable[[int], float]) -> tuple[float, float]:
    """The median of `run`'s milliseconds, and the MiB that the first run adds to the peak."""
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # resets the peak
    before, first = server.peak_memory(), run(1)
    added = (server.peak_memory() - before) / MIB
    return statistics.median([first, *map(run, range(2, ROUNDS + 1))]), added


def of_shape(shape: Shape, count: int, template: Path) -> tuple[float, float]:
    with start(shape.body is images, template) as server:

        def run(seed: int) -> float:
            spent, status = timed(server, shape.body(count, seed))
            assert status == 200, server.call(ROUTE, shape.body(count, seed))
            return spent

        server.ok(ROUTE, shape.body(2, 0))
        return cost(server, run)


def of_queue(count: int) -> tuple[float, float]:
    """The cost of `count` short completions that are all sent at once."""
    with Server(tiny_model("attention"), "--cache-ram 0") as server:

        def complete(seed: int) -> None:
            generate(server, noise(64, seed), 1)

        def run(seed: int) -> float:
            with Stopwatch() as watch, ThreadPoolExecutor(count) as pool:
                list(pool.map(complete, range(seed * count, (seed + 1) * count)))
            return 1000 * watch.seconds

        complete(0)
        return cost(server, run)


def show(name: str, usual: tuple[float, float], large: tuple[float, float], refusal: str) -> None:
    times = f"{usual[0]:.0f} and {large[0]:.0f} | {large[0] / usual[0]:.1f}"
    print(f"| {name} | {times} | {usual[1]:.1f} and {large[1]:.1f} | {refusal} |", flush=True)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| usual size | ms, at it and at ten times | ratio | MiB | past the limit |")
    print("| --- | ---: | ---: | ---: | --- |")
    with tempfile.TemporaryDirectory() as folder:
        template = Path(folder) / "template.jinja"
        template.write_text(LOOPS + TOOL_TEMPLATE.read_text())
        for shape in SHAPES:
            usual, large = (of_shape(shape, n * shape.usual, template) for n in (1, 10))
            with start(shape.body is images, template) as server:
                spent, status = timed(server, shape.body(shape.too_many, 0))
            show(f"{shape.usual:,} {shape.unit}", usual, large, f"{status} in {spent:.0f} ms")
    show("50 requests at once", of_queue(50), of_queue(500), "")


if __name__ == "__main__":
    main()
