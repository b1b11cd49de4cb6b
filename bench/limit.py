"""The least time that a request can take: libllama evaluating only the tokens that it needs."""

import shlex
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import FLAGS, REPRISE


@contextmanager
def limit(model: Path, flags: str) -> Iterator[Callable[[int, int], float]]:
    """Gives the seconds for a count of tokens at a depth."""
    command = [str(REPRISE.with_name("limit")), "-m", str(model), *shlex.split(f"{FLAGS} {flags}")]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def seconds(depth: int, count: int) -> float:
            assert process.stdout
            print(depth, count, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield seconds
