"""How the benchmarks take turns, and report a ratio over their rounds."""

import statistics
from collections.abc import Iterable
from typing import TypeVar

Side = TypeVar("Side")


def in_turn(sides: Iterable[Side], round_number: int) -> list[Side]:
    """Another side goes first in each round, so that a change in load falls on all."""
    order = list(sides)
    first = round_number % len(order)
    return order[first:] + order[:first]


def spread(ratios: list[float]) -> str:
    low, middle, high = statistics.quantiles(ratios, method="inclusive")
    return f"{middle:.2f} (quartiles {low:.2f} to {high:.2f})"
