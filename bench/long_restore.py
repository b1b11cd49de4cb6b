"""Times restoring a long conversation from the disk, at Qwen3.6-27B's state sizes. Linux only.

The limit is the slower of reading its files and of libllama loading them from RAM. 100,000 tokens
take 6.3 GiB of disk, and as much RAM for the context.
"""

import argparse
import shlex
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from driver import Stopwatch, spread
from harness import FLAGS, MIB, REPRISE, WORD, Server, tiny_model
from measures import drop_from_page_cache, restore_seconds

READERS = 4  # as many threads as read entries in a restore


def fill(model: Path, flags: str) -> tuple[list[int], float]:
    """Runs direct/fill.cpp, which writes a conversation to the cache folder without prefilling it.

    Returns the conversation's tokens, and the seconds that libllama takes to load it from RAM.
    """
    command = [str(REPRISE.with_name("fill")), "-m", str(model), *shlex.split(f"{FLAGS} {flags}")]
    tokens, loads = subprocess.check_output(command, text=True).splitlines()[-2:]
    return list(map(int, tokens.split())), statistics.median(map(float, loads.split()))


def read_seconds(files: list[Path]) -> float:
    """Reads the files on READERS threads and keeps nothing. They stay in the page cache."""

    def read(path: Path) -> None:
        buffer = bytearray(MIB)
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass

    with Stopwatch() as watch, ThreadPoolExecutor(READERS) as pool:
        list(pool.map(read, files))
    return watch.seconds


def compare(
    model: Path, flags: str, folder: Path, chat: list[int], load: float, rounds: int
) -> None:
    files = sorted(folder.rglob("*.entry"))
    size = sum(path.stat().st_size for path in files) / MIB
    print(f"{len(chat)} tokens, {size:.0f} MiB; loading them takes {load:.2f} s")
    for name, prepare in (("the disk", drop_from_page_cache), ("the page cache", read_seconds)):
        pairs = []
        for _ in range(rounds):
            with Server(model, f"{flags} --cache-write-budget 0") as server:
                prepare(files)
                read = read_seconds(files)
                prepare(files)
                pairs.append((read, restore_seconds(server, [*chat, WORD], len(chat))))
        read, ours = (statistics.median(times) for times in zip(*pairs, strict=True))
        ratios = spread([ours / max(read, load) for read, ours in pairs])
        print(f"from {name}: {ours:.2f} s, reading {read:.2f} s; {ratios} of the limit", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=100_000)
    parser.add_argument("--folder", type=Path, help="on the disk to measure")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    model = tiny_model("full")
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        flags = f"-c {args.tokens + 1024} --cache-ram 2048 --cache-dir {folder} --cache-disk 65536"
        compare(model, flags, Path(folder), *fill(model, flags), args.rounds)


if __name__ == "__main__":
    main()
