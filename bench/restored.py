"""Decode speed of a chat that was restored, or had a long neighbour, against a fresh one."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from conversation import noise
from driver import Setup, ratios, running, spread, take_turns
from harness import KINDS, LAYOUTS, WORD, Json, tiny_model
from measures import WRITE_BACK_SECONDS, decode_speed, generate

FRESH, FROM_RAM, FROM_DISK, BESIDE = "fresh", "from RAM", "from the disk", "beside a long neighbour"


class Prompts(NamedTuple):
    """What the servers are sent in one round."""

    number: int
    chat: list[int]
    neighbour: list[int]


def rounds(args: argparse.Namespace) -> Iterator[Prompts]:
    """Round 0 prefills the conversations and is not counted. Each later round appends a turn."""
    chat, neighbour = noise(args.chat, "chat"), noise(args.neighbour, "neighbour")
    for number in range(args.turns + 1):
        chat, neighbour = chat + noise(20, number), neighbour + noise(20, -number)
        yield Prompts(number, chat, neighbour)
        chat = chat + [WORD] * args.reply


def compare(model: Path, flags: str, args: argparse.Namespace) -> None:
    """Each server holds the same chat. All but the fresh one serve another between its turns.

    With one sequence, that other request pushes the chat out of the engine, to RAM or to the disk.
    """

    def turn(name: str, prompts: Prompts) -> Json:
        if name != FRESH:
            other = prompts.neighbour if name == BESIDE else noise(30, -prompts.number)
            generate(servers[name], other, 1)
        answer = generate(servers[name], prompts.chat, args.reply)
        if prompts.number == 0 and name == FROM_DISK:
            time.sleep(WRITE_BACK_SECONDS)
        return answer

    with tempfile.TemporaryDirectory() as folder:
        setups = {
            FRESH: Setup(),
            FROM_RAM: Setup(),
            FROM_DISK: Setup(f"--cache-ram 0 --cache-dir {folder} --cache-disk 32768"),
            BESIDE: Setup("-np 2"),
        }
        with running(model, flags, setups) as servers:
            answers = take_turns(servers, rounds(args), turn)
    fresh = list(map(decode_speed, answers.pop(FRESH)[1:]))
    for name, (_, *counted) in answers.items():
        tiers = sorted({answer["cache"]["home"] for answer in counted})
        against_fresh = ratios(map(decode_speed, counted), fresh)
        late = against_fresh[-max(2, len(counted) // 3) :]
        print(
            f"  {name} (tiers: {', '.join(tiers)}): {spread(against_fresh)}; "
            f"in the last third {spread(late)}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--kind", choices=(*KINDS, *LAYOUTS, "full"), default="hybrid", help="of the tiny model")
    add("--flags", default="", help="more flags, as --flags='--cache-ram 8192'")
    add("--turns", type=int, default=30)
    add("--chat", type=int, default=2000, help="tokens at its start")
    add("--neighbour", type=int, default=12000, help="tokens at its start")
    add("--reply", type=int, default=64, help="tokens in each timed reply")
    args = parser.parse_args()
    for attention in ("on", "off"):
        print(f"decode against fresh over {args.turns} turns, flash attention {attention}")
        compare(tiny_model(args.kind), f"{args.flags} -fa {attention}", args)


if __name__ == "__main__":
    main()
