"""What the router adds to a first token, and how long a sleeping model takes to give one.

Waking is compared with the slower of loading the model and restoring the conversation, each alone.
All three begin with the model and the cache out of the page cache, which needs Linux.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from conversation import noise
from driver import in_turn, spread
from harness import ONE_WORD, Json, Server, tiny_model


def first_token(server: Server, body: Json) -> float:
    start = time.perf_counter()
    events = server.stream("/completion", body | {"n_predict": 1} | ONE_WORD)
    next(events)
    seconds = time.perf_counter() - start
    list(events)
    return seconds


def overhead(rounds: int) -> None:
    model = tiny_model()
    with Server(model) as direct, Server(None, f"--models-dir '{model.parent}'") as routed:
        for size in (1000, 400_000):
            body = {"prompt": noise(50, 0), "padding": 'some "text"\n' * (size // 15)}
            waits: dict[Server, list[float]] = {direct: [], routed: []}
            for number in range(rounds + 1):
                for server in in_turn(waits, number):
                    waits[server].append(first_token(server, body | {"model": model.stem}))
            alone, through = (1000 * statistics.median(waits[one]) for one in (direct, routed))
            print(f"a body of {size} bytes: {alone:.2f} ms, and {through - alone:.2f} more routed")


def forget(*paths: Path) -> None:
    for file in (file for path in paths for file in [path, *path.rglob("*")] if file.is_file()):
        with file.open("rb") as opened:
            os.fsync(opened.fileno())
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def waking(model: Path, tokens: int, rounds: int, folder: Path) -> None:
    flags = f"-c {tokens + 512} -t 2 --cache-ram 4096 --cache-disk 16384 --cache-dir '{folder}'"
    body = {"prompt": noise(tokens, 0)}
    with Server(model, flags) as server:
        first_token(server, body)
    ratios = []
    for _ in range(rounds):
        forget(model, folder)
        start = time.perf_counter()
        with Server(model, flags) as server:
            first_token(server, {"prompt": [7]})
            loading = time.perf_counter() - start
            restoring = first_token(server, body)
        with Server(model, f"{flags} --sleep-idle-seconds 1") as server:
            while not server.ok("/props")["is_sleeping"]:
                time.sleep(0.1)
            time.sleep(1)
            forget(model, folder)
            woken = first_token(server, body)
            read = server.ok("/cache/state")["totals"]["read"]
        print(f"load {loading:.2f} s, restore {restoring:.2f} s, wake {woken:.2f} s; read {read}")
        ratios.append(woken / max(loading, restoring))
    print(f"waking against the slower: {spread(ratios)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="to wake; default: the tiny one with full state")
    parser.add_argument("--tokens", type=int, default=4096)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    overhead(40 * args.rounds)
    with tempfile.TemporaryDirectory() as folder:
        waking(args.model or tiny_model("full"), args.tokens, args.rounds, Path(folder))


if __name__ == "__main__":
    main()
