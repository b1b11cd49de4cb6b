"""Times one recorded agent task, whole, on Reprise and on peers that take turns at each request.

The task only appends, so nothing is prefilled twice and the cache gains nothing. Reprise writes the
recorded replies, and pays for the grammar that dictates them. Where the recording counts more
tokens than it shows, noise that no draft can guess stands for the reasoning. A peer writes as many
tokens of one word, so it must not draft.
"""

import argparse
import random
import shlex
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import recorded
from dictation import dictating
from driver import in_turn
from harness import MIB, ONE_WORD, PEER, REPRISE, ROOT, WORD, Json, Server, generated

END = "<|im_end|>"
PROGRAMS = {"Reprise": REPRISE, "llama-server": PEER}

Turn = tuple[list[int], list[int]]  # the tokens that a request adds, and those of its reply


def shaped(shape: str, template: Path = recorded.TEMPLATE) -> Path:
    return generated("shaped", ROOT / "tools/shaped_model.py", *shape.split(), template)


def turns(server: Server, requests: list[Json]) -> Iterator[Turn]:
    rng = random.Random(0)
    for number, (request, following) in enumerate(pairwise(requests)):
        options = {"tools": request["tools"], "chat_template_kwargs": {"enable_thinking": False}}
        text = server.render(request["messages"], **options)
        if number > 0:
            last_reply = text.rindex("<|im_start|>assistant", 0, text.rindex(END))
            text = text[text.index(END, last_reply) :]
        replies = [one for one in following["messages"] if one["role"] == "assistant"]
        reply = server.tokens(recorded.spelled(replies[-1]))
        hidden = request["recorded_completion_tokens"] - len(reply)
        yield server.tokens(text), [rng.randrange(1000, 40000) for _ in range(hidden)] + reply


class Contender:
    """A running server, its conversations so far, and the sums of its timings."""

    def __init__(self, line: str, model: Path, flags: str, stack: ExitStack) -> None:
        name, *own = shlex.split(line)
        self.label = line
        self.dictates = name == "Reprise"
        self.conversations: defaultdict[int, list[int]] = defaultdict(list)
        self.sums: Counter[str] = Counter()
        self.seconds = 0.0
        empty_cache = {"XDG_CACHE_HOME": stack.enter_context(tempfile.TemporaryDirectory())}
        program, flags = PROGRAMS.get(name, name), f"{flags} {shlex.join(own)}"
        start = time.monotonic()
        self.server = stack.enter_context(Server(model, flags, program, empty_cache, bare=True))
        self.loading = time.monotonic() - start

    def take_turns(self, at_once: Sequence[Turn]) -> None:
        """Continues one conversation for each turn, all at the same time."""
        start = time.monotonic()
        with ThreadPoolExecutor(len(at_once)) as clients:
            answers = list(clients.map(self._ask, range(len(at_once)), at_once))
        self.seconds += time.monotonic() - start
        for timings in answers:
            self.sums.update({key: value or 0 for key, value in timings.items()})

    def _ask(self, client: int, turn: Turn) -> Json:
        added, reply = turn
        tokens = self.conversations[client]
        tokens += added
        fields = dictating(reply) if self.dictates else ONE_WORD | {"n_predict": len(reply)}
        status, answer = self.server.call("/completion", {"prompt": tokens} | fields, 7200)
        assert status == 200, answer
        assert answer["timings"]["predicted_n"] == len(reply), answer["timings"]
        tokens += reply if self.dictates else [WORD] * len(reply)
        return answer["timings"]

    def report(self, first: "Contender") -> str:
        sums = self.sums
        parts = [
            f"{self.label}: {self.seconds:.1f} s, {self.seconds / first.seconds:.2f} of the first"
        ]
        if sums:
            prefill = 1000 * sums["prompt_n"] / sums["prompt_ms"]
            decode = 1000 * sums["predicted_n"] / sums["predicted_ms"]
            parts += [
                f"prefill {sums['prompt_n']} tokens at {prefill:.1f}/s",
                f"decode {sums['predicted_n']} at {decode:.1f}/s",
                f"{sums['draft_n_accepted']} of {sums['draft_n']} drafted tokens kept",
            ]
        parts += [f"loaded in {self.loading:.1f} s", f"{self.server.peak_memory() // MIB} MiB"]
        return "; ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "servers",
        nargs="*",
        default=list(PROGRAMS),
        help="'Reprise' first, then 'llama-server' or any peer's path, each with its own flags",
    )
    add("--model", type=Path, help="a GGUF with ChatML's turns, in place of --shape")
    add("--shape", default="moe 8 UD-Q4_K_XL", help="for tools/shaped_model.py")
    add("--template", type=Path, default=recorded.TEMPLATE, help="the shaped model's")
    add("--flags", default="-c 32768 -t 2 -np 1", help="for every server")
    add("--session", default="django__django-15851")
    add("--turns", type=int, default=1000, help="only the first so many")
    args = parser.parse_args()
    model = args.model or shaped(args.shape, args.template)
    (requests,) = recorded.sessions(args.session)
    with ExitStack() as stack:
        contenders = [Contender(line, model, args.flags, stack) for line in args.servers]
        for number, turn in enumerate(turns(contenders[0].server, requests[: args.turns + 1])):
            for one in in_turn(contenders, number):
                one.take_turns([turn])
        for one in contenders:
            print(one.report(contenders[0]))


if __name__ == "__main__":
    main()
