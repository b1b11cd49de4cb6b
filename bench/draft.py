"""Times a copy-heavy edit and prose with each kind of draft, against none and against llama-server.

All servers of a table get the same flags and take turns, so that a change in the machine's load
falls on each. The client times a reply from its first streamed token to its last.
"""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import models
from driver import Setup, ratios, running, spread, take_turns
from harness import PEER, Json, Server, tiny_model

CODE = '''\
def read_orders(path):
    """Returns the orders in a file, one for each line that is not empty."""
    orders = []
    with open(path) as lines:
        for line in lines:
            if not line.strip():
                continue
            name, count, price = line.split(",")
            orders.append({"name": name, "count": int(count), "price": float(price)})
    return orders


def total_price(orders, discount=0.0):
    """Returns what the orders cost together, after the discount."""
    total = 0.0
    for order in orders:
        total += order["count"] * order["price"]
    return round(total * (1 - discount), 2)


def largest_order(orders):
    """Returns the order with the most items, or None if there is none."""
    largest = None
    for order in orders:
        if largest is None or order["count"] > largest["count"]:
            largest = order
    return largest
'''
TOPICS = ("the sea", "an old city", "how bread is made", "a winter journey")
# Each task is a request, the start of its answer, and the sampling settings. The given start keeps
# a small model to the task.
# Prose is sampled, since a small model's greedy prose goes round in loops.
TASKS = {
    "edit": (
        f"```python\n{CODE}```\nRename read_orders to load_orders, and write out the whole file.",
        '```python\ndef load_orders(path):\n    """Returns the orders in',
        {"temperature": 0},
    ),
    "prose": ("Write a long essay about TOPIC.", "", {"temperature": 1.2, "min_p": 0}),
}
BASELINE = ("none", "Reprise")  # a table's rows are keyed by the draft mode and the server


@dataclass
class Reply:
    tokens_per_second: float
    text: str
    drafted: int
    accepted: int


def ask(server: Server, task: str, clients: int, fields: Json, round_number: int) -> Reply:
    """Streams one reply for each client at the same time, and returns their totals."""
    request, opening, sampling = TASKS[task]

    def stream(number: int) -> list[tuple[float, Json]]:
        content = request.replace("TOPIC", TOPICS[number % len(TOPICS)])
        prompt = server.render([{"role": "user", "content": content}]) + opening
        body: Json = {"prompt": prompt, "ignore_eos": True, "seed": number}
        body |= sampling | fields
        return [(time.perf_counter(), event) for event in server.stream("/completion", body)]

    with ThreadPoolExecutor(clients) as pool:
        streams = list(
            pool.map(stream, range(round_number * clients, (round_number + 1) * clients))
        )
    timings = [events[-1][1]["timings"] for events in streams]
    seconds = max(events[-1][0] for events in streams) - min(events[0][0] for events in streams)
    return Reply(
        sum(one["predicted_n"] - 1 for one in timings) / seconds,
        "".join(event["content"] for events in streams for _, event in events),
        sum(one.get("draft_n", 0) for one in timings),
        sum(one.get("draft_n_accepted", 0) for one in timings),
    )


def compare(args: argparse.Namespace, model: Path, modes: dict[str, str], tasks: list[str]) -> None:
    """Prints a table for each task. `modes` maps a draft mode's name to its flags."""
    setups = {BASELINE: Setup("--spec-type none")}
    for mode, flags in modes.items():
        setups[mode, "Reprise"] = Setup(flags)
        if args.peer:
            setups[mode, "llama-server"] = Setup(flags, args.peer)
    fields: Json = {"n_predict": args.tokens}
    # Random weights generate bytes that are not UTF-8, for which llama-server fails the request.
    if model == tiny_model("mtp"):
        fields["logit_bias"] = [[byte, -100] for byte in range(256)]
    with running(model, f"-c 4096 -np {args.clients} {args.flags}", setups) as servers:

        def replies(task: str) -> dict[tuple[str, str], list[Reply]]:
            for server in servers.values():  # so that the prompt is cached before the rounds
                ask(server, task, args.clients, fields | {"n_predict": 4}, 0)
            return take_turns(
                servers,
                range(args.rounds),
                lambda key, number: ask(servers[key], task, args.clients, fields, number),
            )

        for task in tasks:
            report(f"{model.stem}, {task}", replies(task))


def report(title: str, replies: dict[tuple[str, str], list[Reply]]) -> None:
    def against(runs: list[Reply], others: list[Reply]) -> str:
        return spread(ratios(*([one.tokens_per_second for one in side] for side in (runs, others))))

    print(f"\n| {title} | tokens/s | to none | to llama-server | accepted | same text |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for (mode, name), runs in replies.items():
        speed = statistics.median(reply.tokens_per_second for reply in runs)
        same = sum(a.text == b.text for a, b in zip(runs, replies[BASELINE], strict=True))
        peer = replies.get((mode, "llama-server"))
        print(
            f"| {mode}, {name} | {speed:.1f} | {against(runs, replies[BASELINE])} "
            f"| {against(runs, peer) if peer else ''} "
            f"| {sum(one.accepted for one in runs)} of {sum(one.drafted for one in runs)} "
            f"| {same} of {len(runs)} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modes", default="default,ngram,model,mtp")
    parser.add_argument("--model", type=Path, help="default: SmolLM2-135M-Instruct, downloaded")
    parser.add_argument("--draft-model", type=Path, help="default: the model itself")
    parser.add_argument("--mtp-model", type=Path, help="default: a tiny one with random weights")
    parser.add_argument("--tasks", default="edit", help=f"of {','.join(TASKS)}")
    parser.add_argument("--peer", default=PEER if PEER.exists() else None)
    parser.add_argument("--flags", default="", help="for every server, such as '-t 4 -ngl 99'")
    parser.add_argument("--clients", type=int, default=1)
    parser.add_argument("--tokens", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=4)
    args = parser.parse_args()
    wanted, tasks = args.modes.split(","), args.tasks.split(",")

    if {"default", "ngram", "model"} & set(wanted):
        model = args.model or models.smollm()
        modes = {
            "default": "",
            "ngram": "--spec-type ngram-simple",
            "model": f"--spec-type draft-simple -md '{args.draft_model or model}'",
        }
        compare(args, model, {mode: modes[mode] for mode in modes if mode in wanted}, tasks)
    if "mtp" in wanted:
        flags = "--spec-type draft-mtp --spec-draft-n-max 3"
        compare(args, args.mtp_model or tiny_model("mtp"), {"mtp": flags}, tasks)


if __name__ == "__main__":
    main()
