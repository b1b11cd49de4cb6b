"""Sends agents' recorded requests to Reprise and to llama-server, and counts what each reads.

Each request gets a reply of one token, so the time is that of the prompts alone. Both servers have
four slots, and RAM for the cache that stands for their default. Reprise has its disk too.
"""

import argparse
import tempfile
import time
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

import chart
import recorded
from driver import in_turn
from harness import ONE_WORD, PEER, ROOT, Json, Server, generated


def interleaved(sessions: list[list[Json]], at_once: int) -> Iterator[Json]:
    waiting = deque(map(deque, sessions))
    active = deque(waiting.popleft() for _ in range(min(at_once, len(waiting))))
    while active:
        yield active[0].popleft()
        if active[0]:
            active.rotate(-1)
            continue
        active.popleft()
        if waiting:
            active.append(waiting.popleft())


def replay(model: Path, flags: str, requests: Iterator[Json]) -> Counter[str]:
    """Prints the totals, and returns the tokens that each server read."""
    read: Counter[str] = Counter()
    waits: dict[str, list[float]] = {"Reprise": [], "llama-server": []}
    with (
        tempfile.TemporaryDirectory() as disk,
        Server(model, f"{flags} --cache-dir '{disk}' --cache-disk 800") as ours,
        Server(model, flags, PEER) as theirs,
    ):
        servers = list(zip(waits, (ours, theirs), strict=True))
        for number, request in enumerate(requests):
            body = {name: request[name] for name in ("messages", "tools")} | ONE_WORD
            for name, server in in_turn(servers, number):
                start = time.monotonic()
                reply = server.ok("/v1/chat/completions", body | {"max_tokens": 1})
                waits[name].append(time.monotonic() - start)
                read[name] += reply["timings"]["prompt_n"]
    for name, seconds in waits.items():
        print(
            f"  {name}: {len(seconds)} requests, {read[name]} tokens read, "
            f"{sum(seconds):.1f} s in all, {max(seconds):.1f} s at most",
            flush=True,
        )
    return read


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--at-once", type=int, nargs="+", default=[1, 4], help="sessions that take turns")
    add("--sessions", default="*", help="a pattern of their names, such as 'django*'")
    add("--model", type=Path, help="a GGUF to use in place of the tiny hybrid")
    add("--template", type=Path, default=recorded.TEMPLATE, help="a chat template that has tools")
    add("--flags", default="", help="more flags for both, as --flags='--cache-ram 8192'")
    add("--chart", type=Path, help="write the tokens read to this SVG file")
    args = parser.parse_args()
    model = args.model or generated("worded-hybrid", ROOT / "tools/tiny_worded.py", "hybrid", "0")
    flags = f"-np 4 --kv-unified --chat-template-file '{args.template}' {args.flags}"
    bars: dict[str, float] = {}
    for at_once in args.at_once:
        label = "one session at a time" if at_once == 1 else f"{at_once} sessions taking turns"
        print(label, flush=True)
        read = replay(model, flags, interleaved(list(recorded.sessions(args.sessions)), at_once))
        bars |= {f"{label}: {name}": read[name] / 1000 for name in ("Reprise", "llama-server")}
    if args.chart:
        title = "Thousands of prompt tokens read, in recorded agent sessions"
        args.chart.write_text(chart.bars(title, bars))


if __name__ == "__main__":
    main()
