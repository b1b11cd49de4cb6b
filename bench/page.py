"""Measures decoding with the page open in Chromium against closed, in turns, on a filled cache."""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page

from browser import chromium
from conversation import noise
from driver import ratios, spread, take_turns
from harness import Server, tiny_model
from measures import decode_speed, generate

TARGET = 0.98  # the least share of decode speed that an open page may leave
# JavaScript that counts how often the page has asked for the cache's state.
POLLS = "performance.getEntriesByType('resource').filter(r => r.name.includes('/state')).length"


def fill(server: Server) -> None:
    """Gives the page much to show: a tree with many forks, and a full list of requests."""
    for i in range(60):
        server.next_logprobs(noise(600, i % 3)[: 10 * i] + noise(60, ("fork", i)))


def decode_rate(server: Server, tokens: int) -> float:
    return decode_speed(generate(server, noise(32, "go"), tokens))


def one_side(server: Server, page: Page, is_open: bool, tokens: int) -> float:
    page.goto(server.url if is_open else "about:blank")
    if is_open:
        page.wait_for_selector(".request")
    time.sleep(0.3)  # for the browser to finish loading
    rate = decode_rate(server, tokens)
    assert not is_open or page.evaluate(POLLS) > 1, "the page did not poll during the reply"
    return rate


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a GGUF; the default is the tiny hybrid")
    parser.add_argument("--flags", default="", help="more flags for the server")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=2.2, help="the length of a reply")
    given = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as folder,
        Server(
            given.model or tiny_model(),
            f"--cache-ram 1024 --cache-dir {folder} --cache-disk 1024 {given.flags}",
        ) as server,
        chromium() as browser,
    ):
        fill(server)
        tokens = 1 + int(given.seconds * decode_rate(server, 256))
        page = browser.new_page()
        opened, closed = take_turns(
            (True, False),
            range(given.rounds),
            lambda is_open, _: one_side(server, page, is_open, tokens),
        ).values()

    print(f"decode, median of {given.rounds} rounds of {tokens} tokens, in tokens a second")
    print(f"page open {statistics.median(opened):.0f}, closed {statistics.median(closed):.0f}")
    print(f"ratio {spread(ratios(opened, closed))}; target {TARGET}")
    return 0 if statistics.median(ratios(opened, closed)) >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
