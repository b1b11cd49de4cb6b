"""Single measurements that several benchmarks take: of a request, or of reading files."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from driver import Stopwatch
from harness import ONE_WORD, Json, Server

WRITE_BACK_SECONDS = 2  # enough for a server to finish the disk writes that it has queued


def generate(server: Server, prompt: list[int], tokens: int) -> Json:
    """Asks for a reply of exactly so many tokens, all harness.WORD, and returns the answer."""
    answer = server.ok("/completion", {"prompt": prompt, "n_predict": tokens} | ONE_WORD)
    assert answer["timings"]["predicted_n"] == tokens, answer["timings"]
    return answer


def decode_speed(answer: Json) -> float:
    """Tokens a second, as the server timed the reply."""
    return float(answer["timings"]["predicted_per_second"])


def restore_seconds(server: Server, prompt: list[int], least_reused: int) -> float:
    """The time from sending a prompt until its cached state is in the engine.

    The first progress event marks that moment, since it is sent before anything is prefilled.
    """
    body = {"prompt": prompt, "n_predict": 0, "return_progress": True}
    with Stopwatch() as watch, closing(server.stream("/completion", body)) as events:
        progress = next(event for event in events if "prompt_progress" in event)
    assert progress["prompt_progress"]["cache"] >= least_reused, progress
    return watch.seconds


def drop_from_page_cache(files: Iterable[Path]) -> None:
    """Makes the next read of these files come from the disk. Linux only."""
    for path in files:
        with path.open("rb") as file:
            os.fsync(file.fileno())  # the kernel keeps dirty pages
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
