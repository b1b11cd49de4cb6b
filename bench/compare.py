"""Runs Reprise and llama-server side by side, and prints each figure with their ratio.

The two get the same flags and take turns request by request, in alternating order, so that a
change in the machine's load falls on both. The client takes every time.
"""

import argparse
import shutil
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from conversation import Client, Turn
from harness import KINDS, MIB, PEER, REPRISE, Json, Server, tiny_model
from limit import limit
from rounds import in_turn
from workloads import WORKLOADS

OVERHEAD_MIB = 64  # what Reprise may use beyond the engine's own memory and --cache-ram


@dataclass
class Setup:
    model: Path
    peer: str
    flags: str
    peer_flags: str
    cache_ram: int

    def reprise(self, cache_ram: int, more: str = "") -> Server:
        return Server(self.model, f"{self.flags} --cache-ram {cache_ram} {more}", REPRISE)

    @contextmanager
    def both(self) -> Iterator[tuple[Server, Server]]:
        flags = f"{self.flags} --cache-ram {self.cache_ram} {self.peer_flags}"
        with self.reprise(self.cache_ram) as ours, Server(self.model, flags, self.peer) as theirs:
            yield ours, theirs


def ratio(ours: float, theirs: float) -> str:
    return f"{ours / theirs:.2f}" if theirs else "-"


def replay(setup: Setup, name: str) -> tuple[list[Turn], list[Turn]]:
    with setup.both() as servers:
        clients = [Client(server) for server in servers]

        def chat(messages: list[Json], think: int = 12) -> Json:
            for client in in_turn(clients, len(clients[0].turns)):
                reply = client.chat(messages, think)  # dictated, so the same from both
            return reply

        WORKLOADS[name](chat)
    return clients[0].turns, clients[1].turns


def print_reuse(name: str, ours: list[Turn], theirs: list[Turn]) -> None:
    wasted = [sum(turn.wasted for turn in turns) for turns in (ours, theirs)]
    wait = [1000 * statistics.mean(turn.wait for turn in turns) for turns in (ours, theirs)]
    print(
        f"{name:18}{sum(turn.needed for turn in ours):8}"
        f"{wasted[0]:10}{wasted[1]:8}{ratio(*wasted):>7}"
        f"{wait[0]:12.0f}{wait[1]:8.0f}{ratio(*wait):>7}",
        flush=True,
    )


def compare_reuse(setup: Setup, names: list[str]) -> None:
    print(f"{'':26}{'wasted tokens':>25}{'mean ms to first token':>27}")
    print(f"{'':18}{'needed':>8}{'reprise':>10}{'peer':>8}{'ratio':>7}", end="")
    print(f"{'reprise':>12}{'peer':>8}{'ratio':>7}")
    all_ours, all_theirs = [], []
    for name in names:
        ours, theirs = replay(setup, name)
        print_reuse(name, ours, theirs)
        all_ours += ours
        all_theirs += theirs
    print_reuse("all", all_ours, all_theirs)


def against_limit(setup: Setup, name: str) -> tuple[list[Turn], float]:
    """Reprise's turns, and the seconds that libllama alone takes for the tokens that they need."""
    with (
        # Or it would read ahead while the limit is being timed.
        setup.reprise(setup.cache_ram, "--no-read-ahead") as server,
        limit(setup.model, setup.flags) as seconds,
    ):
        client, least = Client(server), []

        def chat(messages: list[Json], think: int = 12) -> Json:
            reply = client.chat(messages, think)
            turn = client.turns[-1]
            needed = max(1, turn.needed)  # state holds no logits
            least.append(seconds(turn.known + turn.needed - needed, needed))
            return reply

        WORKLOADS[name](chat)
    return client.turns, sum(least)


def compare_limit(setup: Setup, names: list[str]) -> None:
    def show(name: str, turns: list[Turn], least: float) -> None:
        wasted, wait = [turn.wasted for turn in turns], sum(turn.wait for turn in turns)
        print(f"{name:18}{sum(wasted):8}{max(wasted):8}{wait:10.1f}{ratio(wait, least):>14}")

    print(f"{'':18}{'wasted':>8}{'worst':>8}{'waited, s':>10}{'of the limit':>14}")
    all_turns, all_least = [], 0.0
    for name in names:
        turns, least = against_limit(setup, name)
        show(name, turns, least)
        all_turns += turns
        all_least += least
    show("all", all_turns, all_least)


def compare_idle(setup: Setup, pause: float) -> None:
    """The user takes `pause` seconds to type each turn of `dropped_reasoning` but the first."""
    with setup.both() as servers:
        clients = [Client(server) for server in servers]

        def chat(messages: list[Json], think: int = 12) -> Json:
            is_users = messages[-1]["role"] == "user" and len(clients[0].turns) > 0
            time.sleep(pause if is_users else 0)
            for client in in_turn(clients, len(clients[0].turns)):
                reply = client.chat(messages, think)
            if is_users:
                ours, theirs = (client.turns[-1] for client in clients)
                print(
                    f"after {pause:.0f} s: first token in {ours.wait:.2f} s for {ours.read} read, "
                    f"the peer's in {theirs.wait:.2f} s for {theirs.read}: "
                    f"{ratio(theirs.wait, ours.wait)} times sooner",
                    flush=True,
                )
            return reply

        WORKLOADS["dropped_reasoning"](chat)


def peak_mib(setup: Setup, cache_ram: int, names: list[str]) -> float:
    """One server runs all the workloads, so that its cache fills."""
    with setup.reprise(cache_ram) as server:
        for name in names:
            WORKLOADS[name](Client(server).chat)
        return server.peak_memory() / MIB


def check_memory(setup: Setup, names: list[str]) -> bool:
    engine, peak = (peak_mib(setup, cache_ram, names) for cache_ram in (0, setup.cache_ram))
    bound = engine + setup.cache_ram + OVERHEAD_MIB
    print(
        f"peak memory {peak:.0f} MiB, {'within' if peak <= bound else 'OVER'} {bound:.0f} = "
        f"{engine:.0f} with --cache-ram 0 + {setup.cache_ram} of cache + {OVERHEAD_MIB}"
    )
    return peak <= bound


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", choices=("reuse", "limit", "idle", "memory"), help="run one part")
    add("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS), metavar="NAME")
    add("--kind", choices=(*KINDS, "full"), default="hybrid", help="of the tiny model")
    add("--model", type=Path, help="a GGUF to use in place of a tiny model")
    add("--peer", default=PEER, help="the program to compare with")
    add("--flags", default="", help="more flags for both, as --flags='-t 8'")
    add("--peer-flags", default="", help="more flags for the peer alone")
    add("--cache-ram", type=int, default=64, help="MiB, for both")
    add("--pause", type=float, default=20, help="seconds before a user's turn, for `idle`")
    args = parser.parse_args()
    for program in (str(REPRISE), args.peer):
        if not shutil.which(program):
            parser.error(f"there is no program {program}")
    return args


def main() -> None:
    args = parse_arguments()
    model = args.model or tiny_model(args.kind)
    setup = Setup(model, args.peer, args.flags, args.peer_flags, args.cache_ram)
    print(f"{model.name}; the peer is {args.peer} {args.peer_flags}\n")
    if args.only in (None, "reuse"):
        compare_reuse(setup, args.workloads)
        print()
    if args.only in (None, "limit"):
        compare_limit(setup, args.workloads)
        print()
    if args.only in (None, "idle"):
        compare_idle(setup, args.pause)
        print()
    if args.only in (None, "memory") and not check_memory(setup, args.workloads):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
