"""Measures the disk cache, by default at Qwen3.6-27B's state sizes. Linux only."""

import argparse
import fcntl
import os
import sqlite3
import statistics
import struct
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise, takewhile
from pathlib import Path

from conversation import noise
from driver import in_turn, spread
from harness import KINDS, MIB, ONE_WORD, Server, tiny_model

SETTLE_SECONDS = 2  # for the writes that are queued
QUIET_SECONDS = 30  # after which a tip is written
HEADER = struct.Struct("<12xI48xi4xi4xQ")  # flags, from, token count, payload: docs/cache-format.md


def bytes_written(server: Server) -> int:
    return int(Path(f"/proc/{server.process.pid}/io").read_text().split("wchar:")[1].split()[0])


def entries(folder: Path) -> tuple[dict[Path, int], dict[int, Path]]:
    """The spans with their bytes of KV, and the checkpoints by position."""
    spans, checkpoints = {}, {}
    for path in folder.rglob("*.entry"):
        with path.open("rb") as file:
            flags, start, _, payload = HEADER.unpack(file.read(HEADER.size))
        if flags & 1:
            checkpoints[start] = path
        else:
            spans[path] = payload
    return spans, checkpoints


def tool_loop(model: Path, flags: str, folder: Path, turns: int, size: int) -> list[int]:
    chat: list[int] = []
    with Server(model, flags) as server:
        start = time.monotonic()
        for turn in range(turns):
            chat += noise(size, turn)
            body = {"prompt": chat, "n_predict": 4, "return_tokens": True} | ONE_WORD
            chat += server.ok("/completion", body)["tokens"]
        seconds = time.monotonic() - start
        time.sleep(QUIET_SECONDS + SETTLE_SECONDS)
        written, kv = bytes_written(server), sum(entries(folder)[0].values())
        copied = int(
            server.ok("/metrics").split(b"\nreprise_cache_copied_bytes_total ")[1].split()[0]
        )
    print(
        f"tool loop of {turns} turns, {seconds / turns:.1f} s and {size + 4} tokens each: "
        f"{written / turns / MIB:.1f} MiB written a turn for {kv / turns / MIB:.1f} MiB of new KV, "
        f"ratio {written / max(kv, 1):.1f}; copied off the device {copied / max(kv, 1):.2f}"
    )
    return chat


def drop_from_page_cache(files: list[Path]) -> None:
    for path in files:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def plain_read(files: list[Path]) -> float:
    start, buffer = time.monotonic(), bytearray(MIB)
    for path in files:
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
    return time.monotonic() - start


def restore(server: Server, chat: list[int], expected: int) -> float:
    """Seconds from sending the request until its state is in the engine."""
    body = {"prompt": chat, "n_predict": 0, "return_progress": True}
    start = time.monotonic()
    with closing(server.stream("/completion", body)) as events:
        progress = next(event for event in events if "prompt_progress" in event)
    assert progress["prompt_progress"]["cache"] >= expected, progress
    return time.monotonic() - start


def compare_restore(model: Path, flags: str, folder: Path, chat: list[int], rounds: int) -> None:
    spans, checkpoints = entries(folder)
    last = max(checkpoints, default=len(chat) - 1)
    files = [*spans, *([checkpoints[last]] if checkpoints else [])]
    size = sum(path.stat().st_size for path in files) / MIB
    for name, prepare in (("the disk", drop_from_page_cache), ("the page cache", plain_read)):
        pairs = []
        for _ in range(rounds):
            with Server(model, f"{flags} --cache-write-budget 0") as server:
                prepare(files)
                plain = plain_read(files)
                prepare(files)
                pairs.append((plain, restore(server, chat, last)))
        rates = [size / statistics.median(times) for times in zip(*pairs, strict=True)]
        print(
            f"restore of {size:.0f} MiB from {name}: {rates[1]:.0f} MiB/s, a plain read "
            f"{rates[0]:.0f}, ratio {spread([plain / ours for plain, ours in pairs])}"
        )


def speeds(server: Server, prompt: list[int], reply: int) -> tuple[float, float]:
    """Tokens a second of prefill and of decode, with the cache on and the prompt new to it."""
    body = {"prompt": prompt, "n_predict": reply} | ONE_WORD
    start, arrivals = time.monotonic(), []
    for event in server.stream("/completion", body):
        if event["content"]:
            arrivals.append(time.monotonic())
    timings = event["timings"]
    assert (timings["prompt_n"], timings["predicted_n"]) == (len(prompt), reply), timings
    assert len(arrivals) == reply, f"{len(arrivals)} pieces of text for {reply} tokens"
    return len(prompt) / (arrivals[0] - start), (reply - 1) / (arrivals[-1] - arrivals[0])


def compare_decode(model: Path, flags: str, rounds: int, reply: int) -> None:
    """Each reply is long enough to overlap the writing of the one before."""
    with Server(model, flags) as on, Server(model, f"{flags} --cache-disk 0") as off:
        ratios = []
        for n in range(rounds):
            speed = {}
            for i in in_turn((0, 1), n):
                speeds((on, off)[i], [300 + n, *noise(31, n)], 2)
                speed[i] = speeds((on, off)[i], [600 + n, 301], reply)[1]
                time.sleep(SETTLE_SECONDS)
            ratios.append(speed[0] / speed[1])
    print(f"decode with the disk on against off: ratio {spread(ratios)}")


def compare_start(count: int) -> None:
    """The entries are another model's, and their files are empty inside."""
    with tempfile.TemporaryDirectory() as folder:

        def seconds_to_first_answer() -> float:
            start = time.monotonic()
            with Server(tiny_model(), f"--cache-dir {folder} --cache-disk 4096") as server:
                server.next_logprobs(noise(5, 0))
                return time.monotonic() - start

        empty = seconds_to_first_answer()
        home = Path(folder) / "state-v1"
        with closing(sqlite3.connect(home / "index")) as index, index:
            for number in range(1, count + 1):
                row = (struct.pack("<QQ", 0, number), bytes(16))
                index.execute("INSERT INTO entries VALUES (?, ?, 0, 0, 0, 0, 1, 4096, 0)", row)
                with (home / f"{number:032x}.entry").open("wb") as file:
                    file.truncate(4096)
        full = seconds_to_first_answer()
        assert len(list(home.glob("*.entry"))) >= count
    print(f"start to first answer: {full:.2f} s with {count} entries, {empty:.2f} s with none")


def writer_seconds(tokens: int) -> float:
    """The processor time of all threads but the engine's, which is the busiest."""
    with tempfile.TemporaryDirectory() as folder:
        flags = f"-c {tokens + 1} --cache-dir {folder} --cache-disk 4096"
        with Server(tiny_model("recurrent"), flags) as server:
            server.next_logprobs(noise(tokens, 0))
            time.sleep(SETTLE_SECONDS)
            threads = Path(f"/proc/{server.process.pid}/task").glob("*/schedstat")
            times = sorted(int(stat.read_text().split()[0]) for stat in threads)
    return sum(times[:-1]) / 1e9


def longest_pause(is_frozen: bool) -> float:
    """Of a stream, beside prompts that overflow RAM. Holding its lock freezes the folder."""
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
        chat = tool_loop(model, flags, Path(folder), args.turns, args.result)
        compare_restore(model, flags, Path(folder), chat, args.rounds)
        compare_decode(model, flags, args.rounds, args.reply)
    compare_start(100_000)
    short, long = writer_seconds(1 << 16), writer_seconds(1 << 18)
    print(f"writing 64k and 256k tokens: {short:.2f} s and {long:.2f} s, ratio {long / short:.1f}")
    free, frozen = longest_pause(is_frozen=False), longest_pause(is_frozen=True)
    print(f"longest pause of a stream: {free * 1000:.0f} ms; frozen disk {frozen * 1000:.0f} ms")


if __name__ == "__main__":
    main()
