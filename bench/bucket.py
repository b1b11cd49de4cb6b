"""Measures a restore from an S3 store on loopback against a plain download of the same bytes."""

import argparse
import re
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from conversation import noise
from driver import Stopwatch, ratios, spread
from harness import KINDS, MIB, WORD, Server, tiny_model
from measures import generate, restore_seconds
from seaweed import BUCKET, Seaweed, environment

# An object's key ends with its kind (s for a span, c or l for a checkpoint), the position where it
# ends, and its hash: see docs/cache-format.md.
ENTRY = re.compile(r"-([scl])(\w{8})-\w{32}$")
CONNECTIONS = 8  # for the parallel download


def needed(store: Seaweed) -> tuple[dict[str, int], int]:
    """The sizes by key of the spans and the last checkpoint, and the position that they restore."""
    entries = [(key, size, ENTRY.search(key)) for key, size in store.sizes("state").items()]
    spans = [(int(m[2], 16), key, size) for key, size, m in entries if m and m[1] == "s"]
    checkpoints = [(int(m[2], 16), key, size) for key, size, m in entries if m and m[1] != "s"]
    sizes = {key: size for _, key, size in spans + sorted(checkpoints)[-1:]}
    return sizes, max(checkpoints or spans)[0]


def plain_download(store: Seaweed, keys: list[str], connections: int) -> float:
    """Seconds to GET each object whole, and keep none of it."""

    def download(share: list[str]) -> None:
        buffer = bytearray(MIB)
        with closing(store.connect()) as connection:
            for key in share:
                response = store.send(connection, "GET", key)
                assert response.status == 200
                while response.readinto(buffer):
                    pass

    with Stopwatch() as watch, ThreadPoolExecutor(connections) as pool:
        list(pool.map(download, [keys[i::connections] for i in range(connections)]))
    return watch.seconds


def compare(store: Seaweed, model: Path, flags: str, chat: list[int], rounds: int) -> None:
    sizes, position = needed(store)
    keys = list(sizes)

    def one_round() -> tuple[float, float, float]:
        """The seconds of a restore onto an empty disk, and of both kinds of download."""
        with tempfile.TemporaryDirectory() as folder:
            empty_disk = f"{flags} --cache-dir {folder}"
            with Server(model, empty_disk, environment=environment(store.port)) as server:
                generate(server, noise(2, 1), 1)  # warms up the engine
                # An erase returns only once the model is hashed, which a look-up does not wait for.
                server.ok("/slots/0?action=erase", {})
                one, several = (plain_download(store, keys, n) for n in (1, CONNECTIONS))
                return restore_seconds(server, chat, position), one, several

    plain_download(store, keys, 1)  # so that the store has the objects in memory for every side
    restores, *downloads = zip(*(one_round() for _ in range(rounds)), strict=True)
    size = sum(sizes.values()) / MIB
    rate = size / statistics.median(restores)
    print(f"restore of {size:.0f} MiB in {len(keys)} objects: {rate:.0f} MiB/s")
    names = ("one connection", f"{CONNECTIONS} connections")
    for name, times in zip(names, downloads, strict=True):
        rate, ratio = size / statistics.median(times), spread(ratios(times, restores))
        print(f"a plain download on {name}: {rate:.0f} MiB/s, ratio {ratio}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--kind", choices=(*KINDS, "full"), default="full", help="of the tiny model")
    add("--tokens", type=int, default=2048, help="in the conversation")
    add("--flags", default="", help="more flags, as --flags='-t 8'")
    add("--rounds", type=int, default=7)
    args = parser.parse_args()
    model, chat = tiny_model(args.kind), noise(args.tokens, 0)
    flags = f"-c {args.tokens + 2048} --cache-ram 2048 --cache-disk 65536 {args.flags}"
    flags += f" --cache-url s3://{BUCKET} --no-read-ahead"
    with Seaweed() as store, tempfile.TemporaryDirectory() as folder:
        first = f"{flags} --cache-dir {folder}"
        with Server(model, first, environment=environment(store.port)) as server:
            generate(server, chat, 1)
        compare(store, model, flags, [*chat, WORD], args.rounds)


if __name__ == "__main__":
    main()
