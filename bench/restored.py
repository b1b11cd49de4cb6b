"""Decode speed of a chat that was restored, or had a long neighbour, against a fresh one."""

import argparse
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from conversation import noise
from disk import SETTLE_SECONDS
from driver import in_turn, spread
from harness import KINDS, LAYOUTS, ONE_WORD, Server, tiny_model


def turn(server: Server, chat: list[int], reply: int) -> tuple[float, str, list[int]]:
    """Tokens a second, the home that the chat came from, and the reply."""
    body = {"prompt": chat, "n_predict": reply, "return_tokens": True} | ONE_WORD
    answer = server.ok("/completion", body)
    return answer["timings"]["predicted_per_second"], answer["cache"]["home"], answer["tokens"]


def compare(model: Path, flags: str, args: argparse.Namespace) -> None:
    """Each server holds the same chat, and all but the first serve another between its turns."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        setups = {
            "fresh": "",
            "from RAM": "",
            "from the disk": f"--cache-ram 0 --cache-dir {folder} --cache-disk 32768",
            "beside a long neighbour": "-np 2",
        }
        servers = {
            name: stack.enter_context(Server(model, f"{flags} {more}"))
            for name, more in setups.items()
        }
        chat, neighbour = noise(args.chat, "chat"), noise(args.neighbour, "neighbour")
        speeds: dict[str, list[float]] = {name: [] for name in servers}
        homes: dict[str, set[str]] = {name: set() for name in servers}
        names = list(servers)
        for n in range(args.turns + 1):
            chat += noise(20, n)
            neighbour += noise(20, -n)
            for name in in_turn(names, n):
                if name != "fresh":
                    turn(servers[name], neighbour if "neighbour" in name else noise(30, -n), 1)
                speed, home, tokens = turn(servers[name], chat, args.reply)
                if n == 0 and "disk" in name:
                    time.sleep(SETTLE_SECONDS)
                if n > 0:
                    speeds[name].append(speed)
                    homes[name].add(home)
            chat += tokens
    for name in names[1:]:
        ratios = [a / b for a, b in zip(speeds[name], speeds["fresh"], strict=True)]
        late = ratios[-max(2, len(ratios) // 3) :]
        print(
            f"  {name} (homes: {', '.join(sorted(homes[name]))}): {spread(ratios)}; "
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
