"""Sends agents' recorded requests to Reprise and to llama-server, and counts what each prefills.

Each request gets a reply of one token, so the time is that of the prompts alone. Both servers have
four slots, and RAM for the cache that stands for their default. Reprise has its disk too.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import chart
import models
import recorded
from driver import Setup, Stopwatch, running, take_turns
from harness import ONE_WORD, PEER, Json, Server


def ask(server: Server, request: Json) -> tuple[float, int]:
    """The seconds that a request took, and the tokens that were prefilled for it."""
    body = {name: request[name] for name in ("messages", "tools")} | ONE_WORD | {"max_tokens": 1}
    with Stopwatch() as watch:
        reply = server.ok("/v1/chat/completions", body)
    return watch.seconds, reply["timings"]["prompt_n"]


def compare(model: Path, flags: str, requests: Iterator[Json]) -> dict[str, int]:
    """Prints the totals, and returns the tokens that each server prefilled."""
    with tempfile.TemporaryDirectory() as disk:
        setups = {
            "Reprise": Setup(f"--cache-dir '{disk}' --cache-disk 800"),
            "llama-server": Setup(program=PEER),
        }
        with running(model, flags, setups) as servers:
            results = take_turns(servers.values(), requests, ask)
    prefilled = {}
    for name, server in servers.items():
        seconds, tokens = zip(*results[server], strict=True)
        prefilled[name] = sum(tokens)
        print(
            f"  {name}: {len(seconds)} requests, {prefilled[name]} tokens prefilled, "
            f"{sum(seconds):.1f} s in all, {max(seconds):.1f} s at most",
            flush=True,
        )
    return prefilled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--at-once", type=int, nargs="+", default=[1, 4], help="sessions that take turns")
    add("--sessions", default="*", help="a pattern of their names, such as 'django*'")
    add("--model", type=Path, help="a GGUF to use in place of the tiny hybrid")
    add("--template", type=Path, default=models.TOOL_TEMPLATE, help="a chat template with tools")
    add("--flags", default="", help="more flags for both, as --flags='--cache-ram 8192'")
    add("--chart", type=Path, help="write the tokens prefilled to this SVG file")
    args = parser.parse_args()
    model = args.model or models.worded("hybrid")
    flags = f"-np 4 --kv-unified --chat-template-file '{args.template}' {args.flags}"
    bars: dict[str, float] = {}
    for at_once in args.at_once:
        label = "one session at a time" if at_once == 1 else f"{at_once} sessions taking turns"
        print(label, flush=True)
        requests = recorded.interleaved(list(recorded.sessions(args.sessions)), at_once)
        for name, tokens in compare(model, flags, requests).items():
            bars[f"{label}: {name}"] = tokens / 1000
    if args.chart:
        title = "Thousands of prompt tokens prefilled, in recorded agent sessions"
        args.chart.write_text(chart.bars(title, bars))


if __name__ == "__main__":
    main()
