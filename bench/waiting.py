"""Waits for what a server does in the background, such as writing to the disk after a reply."""

import time
from collections.abc import Callable


def wait_until(holds: Callable[[], object], timeout: float = 60) -> None:
    """Polls the condition, and fails if it is still false after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
