"""Makes servers write agents' recorded replies, and counts their steps or times them.

A grammar dictates each reply, but leaves a choice at every token, so that it gives a draft nothing.
Without --model, a tiny hybrid writes them and only steps are counted. With it, they are timed, less
the cost of dictating, which is measured on a tiny model with as large a vocabulary.
"""

import argparse
import hashlib
import re
import shlex
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import chart
import recorded
from harness import CACHE, PEER, REPRISE, ROOT, Json, Server, generated
from rounds import in_turn, spread

DECOY = 5  # a control token that no reply has
LONGEST_REPLY = 600
SERVERS = [
    "Reprise",
    "llama-server",
    "llama-server --spec-type ngram-simple"
    " --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 12",
]


@dataclass
class Written:
    tokens: int
    calls: int  # of the model
    seconds: float
    drafted: int
    accepted: int


def calls(server: Server) -> int:
    found = re.findall(rb"^llamacpp:n_decode_total (\S+)", server.ok("/metrics"), re.M)
    return int(float(found[0]))


def write(server: Server, body: Json) -> Written:
    before = calls(server)
    timings = server.ok("/completion", body)["timings"]
    drafts = timings.get("draft_n", 0), timings.get("draft_n_accepted", 0)
    seconds = timings["predicted_ms"] / 1000
    return Written(timings["predicted_n"], calls(server) - before, seconds, *drafts)


def read(server: Server, prompt: list[int], kept: Path | None) -> None:
    """Reads all but the last token. A slot file in `kept` spares other servers and runs that."""
    name = hashlib.sha256(repr(prompt).encode()).hexdigest()[:16]
    if kept and (kept / name).exists():
        server.ok("/slots/0?action=restore", {"filename": name})
        return
    server.ok("/completion", {"prompt": prompt[:-1], "n_predict": 1, "logit_bias": [[400, 100]]})
    if kept:
        server.ok("/slots/0?action=save", {"filename": name})


def dictate(server: Server, prompt: list[int], reply: list[int]) -> Written:
    grammar = "root ::= " + " ".join(f"(<[{token}]> | <[{DECOY}]>)" for token in reply)
    body = {"prompt": prompt, "n_predict": len(reply), "grammar": grammar, "temperature": 0}
    return write(server, body | {"logit_bias": [[DECOY, -100]]})


def dictating_seconds(tiny: Server, prompt: list[int], reply: list[int]) -> float:
    """What a token takes beyond the tiny model's calls, which are timed on noise."""
    dictated = dictate(tiny, prompt, reply)
    noise = {"temperature": 100, "min_p": 0, "seed": 1, "ignore_eos": True, "n_predict": 24}
    free = write(tiny, {"prompt": prompt + reply} | noise)
    call = free.seconds / (free.tokens - 1)
    return (dictated.seconds - (dictated.calls - 1) * call) / dictated.tokens


class Contender:
    """One of the command lines that are compared, and what it has written."""

    def __init__(self, line: str, args: argparse.Namespace, stack: ExitStack) -> None:
        name, *flags = shlex.split(line)
        program = REPRISE if name == "Reprise" else args.peer
        self.label = re.sub(r"--spec-(type |ngram-\w+-)", "", line)
        self.written: list[Written] = []
        self.dictating = 0.0
        self.kept: Path | None = None
        self.tiny: Server | None = None

        def start(model: Path, more: str = "") -> Server:
            all_flags = f"--metrics {args.flags} {shlex.join(flags)} {more}"
            return stack.enter_context(Server(model, all_flags, program))

        def worded(kind: str, size: int = 0) -> Path:
            return generated(f"worded-{kind}", ROOT / "tools/tiny_worded.py", kind, str(size))

        if args.model is None:
            self.server = start(worded("hybrid"))
            return
        stamp = repr((name, args.model.resolve(), args.model.stat().st_mtime, args.flags))
        self.kept = CACHE / "prompts" / hashlib.sha256(stamp.encode()).hexdigest()[:16]
        self.kept.mkdir(parents=True, exist_ok=True)
        self.server = start(args.model, f"--slot-save-path '{self.kept}'")
        with args.model.open("rb") as header:  # llama-server samples twice on a recurrent model
            kind = "hybrid" if b".ssm." in header.read(1 << 25) else "attention"
        self.tiny = start(worded(kind, self.server.ok("/v1/models")["data"][0]["meta"]["n_vocab"]))

    def replay(self, prompt: str, reply: str) -> None:
        tokens = self.server.tokens(prompt)
        read(self.server, tokens, self.kept)
        written = dictate(self.server, tokens, self.server.tokens(reply)[:LONGEST_REPLY])
        if self.tiny:
            tokens = self.tiny.tokens(prompt)
            read(self.tiny, tokens, None)
            each = dictating_seconds(self.tiny, tokens, self.tiny.tokens(reply)[:LONGEST_REPLY])
            written.seconds -= each * written.tokens
            self.dictating += each * written.tokens
        self.written.append(written)

    def total(self, field: str) -> float:
        return float(sum(getattr(one, field) for one in self.written))

    def speed(self) -> float:
        return self.total("tokens") / self.total("seconds")


def report(contenders: list[Contender], is_timed: bool) -> None:
    first = contenders[0]
    print(f"{len(first.written)} replies, {first.total('tokens'):.0f} tokens")
    for one in contenders:
        print(
            f"{one.label}: {one.total('calls'):.0f} calls, "
            f"{one.total('tokens') / one.total('calls'):.2f} tokens a step, "
            f"{one.total('accepted'):.0f} of {one.total('drafted'):.0f} drafted ones kept"
        )
        if is_timed:
            print(f"  {one.speed():.1f} tokens a second, less {one.dictating:.1f} s of dictating")
        if is_timed and one is not first:
            ratios = [
                b.seconds / a.seconds for a, b in zip(first.written, one.written, strict=True)
            ]
            print(f"  {first.label}: {first.speed() / one.speed():.2f}; by reply {spread(ratios)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("servers", nargs="*", default=SERVERS, help="'Reprise' or 'llama-server', with flags")
    add("--model", type=Path, help="a GGUF to time")
    add("--flags", default="", help="for every server, as --flags='-t 8'")
    add("--peer", default=PEER)
    add("--sessions", default="*", help="a pattern of their names, such as 'django*'")
    add("--turns", type=int, help="only the first of each session")
    add("--longest", type=int, default=65536, help="leave out prompts of more tokens")
    add("--only-read", action="store_true", help="read the prompts for later runs, and stop")
    add("--chart", type=Path, help="write the speeds to this SVG file")
    args = parser.parse_args()
    with ExitStack() as stack:
        contenders = [Contender(line, args, stack) for line in args.servers]
        for number, (prompt, reply) in enumerate(recorded.exchanges(args.sessions, args.turns)):
            if len(contenders[0].server.tokens(prompt)) > args.longest:
                continue
            for one in in_turn(contenders, number):
                if args.only_read:
                    read(one.server, one.server.tokens(prompt), one.kept)
                else:
                    one.replay(prompt, reply)
    if args.only_read:
        return
    report(contenders, args.model is not None)
    if args.chart and args.model:
        title = f"{args.model.stem}: tokens a second, on agents' recorded replies"
        args.chart.write_text(chart.bars(title, {one.label: one.speed() for one in contenders}))


if __name__ == "__main__":
    main()
