"""Measures what the disk cache costs: bytes written, decode speed, start time and pauses.

The model has Qwen3.6-27B's state sizes by default. long_restore.py times restoring. Linux only.
"""

import argparse
import fcntl
import sqlite3
import struct
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise, takewhile
from pathlib import Path

from conversation import noise
from driver import Setup, Stopwatch, ratios, running, spread, take_turns
from harness import KINDS, MIB, ONE_WORD, WORD, Server, tiny_model
from measures import WRITE_BACK_SECONDS, decode_speed, generate

QUIET_SECONDS = 30  # a server writes a conversation's last checkpoint after so long without a turn
# The flags and the payload's size in an entry's header: see docs/cache-format.md.
HEADER = struct.Struct("<12xI64xQ")
CHECKPOINT_FLAG = 1


def bytes_written(server: Server) -> int:
    return int(Path(f"/proc/{server.process.pid}/io").read_text().split("wchar:")[1].split()[0])


def kv_bytes(folder: Path) -> int:
    """The payload of all spans in a cache folder, which is the least that had to be written."""
    total = 0
    for path in folder.rglob("*.entry"):
        with path.open("rb") as file:
            flags, payload = HEADER.unpack(file.read(HEADER.size))
        total += 0 if flags & CHECKPOINT_FLAG else payload
    return total


def tool_loop(model: Path, flags: str, folder: Path, turns: int, size: int) -> None:
    """Prints how many bytes a loop of short turns writes, against the KV cache that it adds."""
    chat: list[int] = []
    reply = [WORD] * 4
    with Server(model, flags) as server:
        with Stopwatch() as watch:
            for turn in range(turns):
                chat += noise(size, turn)
                generate(server, chat, len(reply))
                chat += reply
        time.sleep(QUIET_SECONDS + WRITE_BACK_SECONDS)
        written, kv = bytes_written(server), kv_bytes(folder)
        metrics = server.ok("/metrics")
    copied = int(metrics.split(b"\nreprise_cache_copied_bytes_total ")[1].split()[0])
    print(
        f"tool loop of {turns} turns, {watch.seconds / turns:.1f} s and {size + len(reply)} tokens "
        f"each: {written / turns / MIB:.1f} MiB written a turn for {kv / turns / MIB:.1f} MiB of "
        f"new KV, ratio {written / max(kv, 1):.1f}; copied off the device {copied / max(kv, 1):.2f}"
    )


def compare_decode(model: Path, flags: str, rounds: int, reply: int) -> None:
    """Prints decode speed while the previous conversation is written, against without a disk."""

    def speed(server: Server, number: int) -> float:
        generate(server, [300 + number, *noise(31, number)], 2)
        answer = generate(server, [600 + number, 301], reply)
        time.sleep(WRITE_BACK_SECONDS)  # or these writes would slow the other server's turn
        return decode_speed(answer)

    with running(model, flags, {"on": Setup(), "off": Setup("--cache-disk 0")}) as servers:
        on, off = take_turns(servers.values(), range(rounds), speed).values()
    print(f"decode with the disk on against off: ratio {spread(ratios(on, off))}")


def compare_start(count: int) -> None:
    """Prints the time from a start to a first answer, with a full cache folder and an empty one.

    The entries belong to another model, so the server never opens them, and their files are sparse.
    """
    with tempfile.TemporaryDirectory() as folder:

        def seconds_to_first_answer() -> float:
            with (
                Server(tiny_model(), f"--cache-dir {folder} --cache-disk 4096") as server,
                Stopwatch() as watch,
            ):
                server.next_logprobs(noise(5, 0))
            return server.start_seconds + watch.seconds

        empty = seconds_to_first_answer()
        state = Path(folder) / "state-v1"
        with closing(sqlite3.connect(state / "index")) as index, index:
            for number in range(1, count + 1):
                # A span of one token. A span without its tokens would count as a damaged index.
                name = struct.pack("<QQ", 0, number)
                index.execute("INSERT INTO tokens VALUES (?, ?)", (name, bytes(4)))
                row = (name, bytes(16))
                index.execute("INSERT INTO entries VALUES (?, ?, 0, 0, 0, 0, 1, 4096, 0)", row)
                with (state / f"{number:032x}.entry").open("wb") as file:
                    file.truncate(4096)
        full = seconds_to_first_answer()
        assert len(list(state.glob("*.entry"))) >= count
    print(f"start to first answer: {full:.2f} s with {count} entries, {empty:.2f} s with none")


def writer_seconds(tokens: int) -> float:
    """The processor time that writing a prompt of this length to the disk takes.

    That is the time of all threads but the engine's, which is taken to be the busiest.
    """
    with tempfile.TemporaryDirectory() as folder:
        flags = f"-c {tokens + 1} --cache-dir {folder} --cache-disk 4096"
        with Server(tiny_model("recurrent"), flags) as server:
            server.next_logprobs(noise(tokens, 0))
            time.sleep(WRITE_BACK_SECONDS)
            threads = Path(f"/proc/{server.process.pid}/task").glob("*/schedstat")
            times = sorted(int(stat.read_text().split()[0]) for stat in threads)
    return sum(times[:-1]) / 1e9


def longest_pause(is_frozen: bool) -> float:
    """The longest gap between a stream's tokens, while other prompts overflow RAM onto the disk.

    With `is_frozen`, this process holds the cache folder's lock, so every write has to wait.
    """
    with tempfile.TemporaryDirectory() as folder:
        flags = f"-np 2 --cache-ram 8 --cache-dir {folder} --cache-disk 512"
        with Server(tiny_model(), flags) as server, ThreadPoolExecutor() as pool:
            server.next_logprobs(noise(100, 0))
            with Path(folder, "state-v1/lock").open() as lock:
                if is_frozen:
                    fcntl.flock(lock, fcntl.LOCK_EX)
                others = pool.submit(
                    lambda: [server.next_logprobs(noise(3000, n)) for n in range(12)]
                )
                events = server.stream("/completion", {"prompt": [400]} | ONE_WORD)
                times = [time.monotonic() for _ in takewhile(lambda _: not others.done(), events)]
                events.close()
    return max(later - earlier for earlier, later in pairwise(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--kind", choices=(*KINDS, "full"), default="full", help="of the tiny model")
    add("--folder", type=Path, help="on the disk to measure (default: the temporary folder)")
    add("--flags", default="", help="more flags, as --flags='-t 8'")
    add("--turns", type=int, default=120, help="of the tool loop")
    add("--result", type=int, default=60, help="tokens in each tool result")
    add("--reply", type=int, default=32, help="tokens in each timed reply")
    add("--rounds", type=int, default=7)
    args = parser.parse_args()
    model = tiny_model(args.kind)
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        flags = f"-c 8192 --cache-ram 2048 --cache-dir {folder} --cache-disk 16384 {args.flags}"
        tool_loop(model, flags, Path(folder), args.turns, args.result)
        compare_decode(model, flags, args.rounds, args.reply)
    compare_start(100_000)
    short, long = writer_seconds(1 << 16), writer_seconds(1 << 18)
    print(f"writing 64k and 256k tokens: {short:.2f} s and {long:.2f} s, ratio {long / short:.1f}")
    free, frozen = longest_pause(is_frozen=False), longest_pause(is_frozen=True)
    print(f"longest pause of a stream: {free * 1000:.0f} ms; frozen disk {frozen * 1000:.0f} ms")


if __name__ == "__main__":
    main()
