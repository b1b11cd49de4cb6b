"""Measures a restore from an S3 store on loopback against a plain download of the same bytes."""

import argparse
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from conversation import noise
from disk import restore
from driver import spread
from harness import KINDS, MIB, ONE_WORD, Server, tiny_model
from seaweed import BUCKET, Seaweed, environment

ENTRY = re.compile(r"-([scl])(\w{8})-\w{32}$")  # its kind and its end: docs/cache-format.md
CONNECTIONS = 8


def needed(store: Seaweed) -> tuple[dict[str, int], int]:
    """The sizes of the spans and the last checkpoint, and the position that they restore."""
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

    start = time.monotonic()
    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(download, [keys[i::connections] for i in range(connections)]))
    return time.monotonic() - start


def compare(store: Seaweed, model: Path, flags: str, chat: list[int], rounds: int) -> None:
    sizes, position = needed(store)
    keys, times = list(sizes), []
    plain_download(store, keys, 1)  # so that the store has them in memory for both
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            empty_disk = f"{flags} --cache-dir {folder}"
            with Server(model, empty_disk, environment=environment(store.port)) as server:
                server.ok("/completion", {"prompt": noise(2, 1), "n_predict": 1})
                while not any(Path(folder).rglob("*.entry")):  # until it has hashed the model
                    time.sleep(0.1)
                one, several = (plain_download(store, keys, n) for n in (1, CONNECTIONS))
                times.append((restore(server, chat, position), one, several))
    size = sum(sizes.values()) / MIB
    rates = [size / statistics.median(column) for column in zip(*times, strict=True)]
    print(f"restore of {size:.0f} MiB in {len(keys)} objects: {rates[0]:.0f} MiB/s")
    for i, name in ((1, "one connection"), (2, f"{CONNECTIONS} connections")):
        ratio = spread([row[i] / row[0] for row in times])
        print(f"a plain download on {name}: {rates[i]:.0f} MiB/s, ratio {ratio}")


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
            server.ok("/completion", {"prompt": chat, "n_predict": 1} | ONE_WORD)
        compare(store, model, flags, [*chat, 400], args.rounds)


if __name__ == "__main__":
    main()
