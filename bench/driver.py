"""Runs servers side by side, lets them take turns, and summarises how they compare.

A machine's speed can change by a third from one second to the next. So a benchmark keeps all its
servers running, gives each the same work in every round, and compares them round by round.
"""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from harness import PEER, REPRISE, Server

Name = TypeVar("Name")
Side = TypeVar("Side")
Round = TypeVar("Round")
Result = TypeVar("Result")

PROGRAMS = {"Reprise": REPRISE, "llama-server": PEER}


class Setup(NamedTuple):
    """What sets one server apart from the others in a benchmark."""

    flags: str = ""
    program: Path | str = REPRISE


@contextmanager
def running(model: Path, flags: str, setups: Mapping[Name, Setup]) -> Iterator[dict[Name, Server]]:
    """Starts a server for each setup, whose own flags override the common `flags`."""
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(Server(model, f"{flags} {setup.flags}", setup.program))
            for name, setup in setups.items()
        }


def take_turns(
    sides: Iterable[Side], rounds: Iterable[Round], measure: Callable[[Side, Round], Result]
) -> dict[Side, list[Result]]:
    """Calls `measure` for each side in each round, and returns each side's results in order.

    Another side goes first in each round, so that no side always follows the same one. `rounds` may
    be a generator: it is advanced only after every side has finished the previous round.
    """
    order = list(sides)
    results: dict[Side, list[Result]] = {side: [] for side in order}
    for work in rounds:
        for side in order:
            results[side].append(measure(side, work))
        order.append(order.pop(0))
    return results


class Stopwatch:
    """Measures the wall-clock time of its `with` block. Read `seconds` after the block."""

    seconds: float

    def __enter__(self) -> Self:
        self._start = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds = time.perf_counter() - self._start


def ratios(ours: Iterable[float], theirs: Iterable[float]) -> list[float]:
    """Divides each round's figure by the other side's in the same round."""
    return [a / b for a, b in zip(ours, theirs, strict=True)]


def spread(values: list[float]) -> str:
    """The median with its quartiles. This needs at least two values, and so two rounds."""
    low, middle, high = statistics.quantiles(values, method="inclusive")
    return f"{middle:.2f} (quartiles {low:.2f} to {high:.2f})"
