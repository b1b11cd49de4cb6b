"""What the router adds to a first token, and how long a sleeping model takes to give one.

Waking is compared with loading the model and then restoring the conversation, without a router.
All three begin with the model and the cache out of the page cache, which needs Linux.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from conversation import noise
from driver import Stopwatch, spread, take_turns
from harness import ONE_WORD, Json, Server, tiny_model
from measures import drop_from_page_cache
from waiting import wait_until


def first_token(server: Server, body: Json) -> float:
    """The seconds until the first event of a streamed reply."""
    with Stopwatch() as watch:
        events = server.stream("/completion", body | {"n_predict": 1} | ONE_WORD)
        next(events)
    list(events)
    return watch.seconds


def overhead(rounds: int) -> None:
    """Prints the time to a first token without the router, and what the router adds to it."""
    model = tiny_model()
    with Server(model) as direct, Server(None, f"--models-dir '{model.parent}'") as routed:
        for size in (1000, 400_000):
            padding = 'some "text"\n' * (size // 15)  # 15 bytes each in JSON
            body = {"prompt": noise(50, 0), "padding": padding, "model": model.stem}
            waits = take_turns((direct, routed), [body] * (rounds + 1), first_token)
            alone, through = (1000 * statistics.median(side) for side in waits.values())
            print(f"a body of {size} bytes: {alone:.2f} ms, and {through - alone:.2f} more routed")


def waking(model: Path, tokens: int, rounds: int, folder: Path) -> None:
    """Times loading and restoring on a plain server, and then a wake, which has to do both."""

    def files() -> list[Path]:
        return [model, *(path for path in folder.rglob("*") if path.is_file())]

    flags = f"-c {tokens + 512} -t 2 --cache-ram 4096 --cache-disk 16384 --cache-dir '{folder}'"
    body = {"prompt": noise(tokens, 0)}
    with Server(model, flags) as server:
        first_token(server, body)
    against_both = []
    for _ in range(rounds):
        drop_from_page_cache(files())
        with Server(model, flags) as server:
            loading = server.start_seconds + first_token(server, {"prompt": [7]})
            restoring = first_token(server, body)
        with Server(model, f"{flags} --sleep-idle-seconds 1") as server:
            wait_until(lambda: server.ok("/props")["is_sleeping"])
            time.sleep(1)  # for the model's process to exit and unmap its files
            drop_from_page_cache(files())
            woken = first_token(server, body)
            prefilled = server.ok("/cache/state")["totals"]["read"]
        print(
            f"load {loading:.2f} s, restore {restoring:.2f} s, wake {woken:.2f} s; "
            f"{prefilled} tokens prefilled"
        )
        against_both.append(woken / (loading + restoring))
    print(f"waking against loading plus restoring: {spread(against_both)}")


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
