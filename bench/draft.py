"""Times a copy-heavy edit with each kind of draft, against none and against llama-server.

All servers of a table get the same flags and take turns, so that a change in the machine's load
falls on each. The client times a reply from its first streamed token to its last.
"""

import argparse
import statistics
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import convert_smollm
from harness import PEER, REPRISE, ROOT, Json, Server, generated, tiny_model
from rounds import in_turn, spread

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
# Each is a request and the start of its answer, which keeps a small model to the task.
TASKS = {
    "edit": (
        f"```python\n{CODE}```\nRename read_orders to load_orders, and write out the whole file.",
        '```python\ndef load_orders(path):\n    """Returns the orders in',
    ),
    "prose": ("Explain why the sky is blue, in three paragraphs.", ""),
}


@dataclass
class Reply:
    tokens_per_second: float
    text: str
    drafted: int
    accepted: int


def trained_model() -> Path:
    convert_smollm.download()
    return generated("SmolLM2-135M-Instruct", ROOT / "tools/convert_smollm.py")


def write(server: Server, task: str, tokens: int, fields: Json) -> Reply:
    request, opening = TASKS[task]
    prompt = server.render([{"role": "user", "content": request}]) + opening
    body = {"prompt": prompt, "n_predict": tokens, "temperature": 0, "ignore_eos": True}
    body |= fields
    events = [(time.perf_counter(), event) for event in server.stream("/completion", body)]
    timings = events[-1][1]["timings"]
    return Reply(
        (timings["predicted_n"] - 1) / (events[-1][0] - events[0][0]),
        "".join(event["content"] for _, event in events),
        timings.get("draft_n", 0),
        timings.get("draft_n_accepted", 0),
    )


def compare(args: argparse.Namespace, model: Path, modes: dict[str, str], tasks: list[str]) -> None:
    programs = {"Reprise": REPRISE, "llama-server": args.peer}
    # Random weights write bytes that are not UTF-8, for which llama-server fails the request.
    is_random = model == tiny_model("mtp")
    fields = {"logit_bias": [[byte, -100] for byte in range(256)]} if is_random else {}
    with ExitStack() as stack:
        servers = {
            (mode, name): stack.enter_context(
                Server(model, f"-c 4096 {args.flags} {flags}", program)
            )
            for mode, flags in ({"none": ""} | modes).items()
            for name, program in programs.items()
        }
        for task in tasks:
            replies: dict[tuple[str, str], list[Reply]] = {key: [] for key in servers}
            for server in servers.values():
                write(server, task, 4, fields)  # reads the prompt
            for number in range(args.rounds):
                for key in in_turn(servers, number):
                    replies[key].append(write(servers[key], task, args.tokens, fields))
            report(f"{model.stem}, {task}", replies)


def report(title: str, replies: dict[tuple[str, str], list[Reply]]) -> None:
    def against(runs: list[Reply], others: list[Reply]) -> str:
        pairs = zip(runs, others, strict=True)
        return spread([a.tokens_per_second / b.tokens_per_second for a, b in pairs])

    print(f"\n| {title} | tokens/s | to none | to llama-server | accepted | same text |")
    print("| --- | ---: | ---: | ---: | ---: | --- |")
    for (mode, name), runs in replies.items():
        speed = statistics.median(reply.tokens_per_second for reply in runs)
        same = all(reply.text == replies["none", name][0].text for reply in runs)
        print(
            f"| {mode}, {name} | {speed:.1f} | {against(runs, replies['none', name])} "
            f"| {against(runs, replies[mode, 'llama-server'])} "
            f"| {runs[0].accepted} of {runs[0].drafted} | {'yes' if same else 'no'} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modes", default="ngram,model,mtp")
    parser.add_argument("--model", type=Path, help="default: SmolLM2-135M-Instruct, downloaded")
    parser.add_argument("--draft-model", type=Path, help="default: the model itself")
    parser.add_argument("--mtp-model", type=Path, help="default: a tiny one with random weights")
    parser.add_argument("--tasks", default="edit", help=f"of {','.join(TASKS)}")
    parser.add_argument("--peer", default=PEER if PEER.exists() else None)
    parser.add_argument("--flags", default="", help="for every server, such as '-t 4 -ngl 99'")
    parser.add_argument("--tokens", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=4)
    args = parser.parse_args()
    wanted, tasks = args.modes.split(","), args.tasks.split(",")

    if {"ngram", "model"} & set(wanted):
        model = args.model or trained_model()
        modes = {
            "ngram": "--spec-type ngram-simple",
            "model": f"--spec-type draft-simple -md '{args.draft_model or model}'",
        }
        compare(args, model, {mode: modes[mode] for mode in modes if mode in wanted}, tasks)
    if "mtp" in wanted:
        flags = "--spec-type draft-mtp --spec-draft-n-max 3"
        compare(args, args.mtp_model or tiny_model("mtp"), {"mtp": flags}, tasks)


if __name__ == "__main__":
    main()
