"""Cold prefill and decode with the cache on, beside llama-server and llama-bench, in turns."""

import argparse
import json
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from conversation import noise
from harness import KINDS, ONE_WORD, PEER, Server, tiny_model
from rounds import in_turn, spread

Speeds = tuple[float, float]  # tokens a second, of prefill and of decode


def served(server: Server, clients: int, prompt: int, reply: int, round_number: int) -> Speeds:
    """All clients together. Decode starts from an empty context, as llama-bench's does."""

    def rate(size: int, count: int, first: int) -> float:
        # No two prompts share even their first token.
        seeds = range(first + round_number * clients, first + (round_number + 1) * clients)
        prompts = [[seed, *noise(size - 1, seed)] for seed in seeds]
        start = time.monotonic()
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(lambda tokens: complete(server, tokens, count), prompts))
        return clients * max(size, count) / (time.monotonic() - start)

    return rate(prompt, 1, 300), rate(1, reply, 650)


def complete(server: Server, prompt: list[int], reply: int) -> None:
    body = {"prompt": prompt, "n_predict": reply, "ignore_eos": True} | ONE_WORD
    timings = server.ok("/completion", body)["timings"]
    assert (timings["prompt_n"], timings["predicted_n"]) == (len(prompt), reply), timings


def llama_bench(model: Path, flags: str, prompt: int, reply: int, _round: int) -> Speeds:
    command = f"-t 1 -fa 1 -r 1 -o json -p {prompt} -n {reply}"
    if "-t " in flags:
        command = command.replace("-t 1 ", "")
    output = subprocess.run(
        [PEER.with_name("llama-bench"), *shlex.split(f"{command} {flags}"), "-m", str(model)],
        capture_output=True,
        check=True,
    ).stdout
    prefill, decode = json.loads(output)
    return prefill["avg_ts"], decode["avg_ts"]


def report(title: str, runners: dict[str, Callable[[int], Speeds]], rounds: int) -> None:
    """The first runner is Reprise. A round of warm-up is left out."""
    names = list(runners)
    results = []
    for n in range(1 + rounds):
        results.append({name: runners[name](n) for name in in_turn(names, n)})
    for phase, what in enumerate(("cold prefill", "decode")):
        ours = [result[names[0]][phase] for result in results[1:]]
        print(f"{title}, {what}: {statistics.median(ours):.0f} tokens a second", flush=True)
        for name in names[1:]:
            ratios = [a / b[name][phase] for a, b in zip(ours, results[1:], strict=True)]
            print(f"  against {name}: {spread(ratios)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--kind", choices=(*KINDS, "full"), default="hybrid", help="of the tiny model")
    add("--model", type=Path, help="a GGUF to use in place of a tiny model")
    add("--flags", default="", help="more flags for all three, as --flags='-t 8'")
    add("--server-flags", default="", help="more flags for the two servers")
    add("--clients", type=int, nargs="+", default=[1, 4])
    add("--no-limit", action="store_true", help="leave llama-bench out")
    add("--rounds", type=int, default=9)
    add("--prompt", type=int, default=2048, help="tokens in each prompt")
    add("--reply", type=int, default=256, help="tokens in each reply")
    args = parser.parse_args()
    model = args.model or tiny_model(args.kind)
    for clients in args.clients:
        flags = f"-np {clients} {args.flags} {args.server_flags}"
        with Server(model, flags) as ours, Server(model, flags, PEER) as theirs:
            runners: dict[str, Callable[[int], Speeds]] = {
                name: partial(served, server, clients, args.prompt, args.reply)
                for name, server in (("reprise", ours), ("llama-server", theirs))
            }
            if clients == 1 and not args.no_limit:
                runners["llama-bench"] = partial(
                    llama_bench, model, args.flags, args.prompt, args.reply
                )
            report(f"{clients} at once", runners, args.rounds)


if __name__ == "__main__":
    main()
