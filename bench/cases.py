"""Times many models, quantisations and kinds of work, on Reprise and on peers that take turns.

Each case is an excerpt of a recorded task that task.py does not use, and is replayed as task.py
does it. The table gives how many times as long each peer took as Reprise.
"""

import argparse
import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import recorded
from driver import in_turn
from harness import ROOT, Json, Server, generated
from task import PROGRAMS, Contender, Turn, shaped, turns

SESSIONS = (
    "django__django-14500",
    "sphinx-doc__sphinx-10614",
    "task_meeting_council_votes",
    "task_meeting_council_budget",
)
# The first turns of a session only look around, and repeat nothing yet.
FIRST_TURN = 4


def smollm() -> Path:
    return generated("SmolLM2-135M-Instruct-Q8_0", ROOT / "tools/convert_smollm.py", "--q8_0")


def tiny_attention() -> Path:
    return generated("worded", ROOT / "tools/tiny_worded.py", "attention", "49200")


def encoder(repository: str) -> Path:
    return generated("encoder", ROOT / "tools/bert.py", repository)


def excerpts() -> list[list[Turn]]:
    """Each session's turns. All models here have SmolLM2's vocabulary."""
    with Server(smollm(), f"--chat-template-file {recorded.TEMPLATE}") as server:
        sessions = (next(recorded.sessions(name)) for name in SESSIONS)
        return [list(islice(turns(server, one), FIRST_TURN, None)) for one in sessions]


@dataclass(frozen=True)
class Task:
    """Turns of recorded sessions. Of each tool result, only the end is kept."""

    model: Callable[[], Path]
    turns: int
    session: int = 0
    clients: int = 1
    longest_append: int = 300
    context: int = 0  # tokens of the sessions' text that the first turn starts with
    flags: str = ""

    def server_flags(self) -> str:
        return f"-c {self.context + 8192 * self.clients} -np {self.clients} {self.flags}"

    def run(self, contenders: list[Contender], sessions: list[list[Turn]]) -> None:
        text = [token for session in sessions for added, _ in session for token in added]
        chosen = sessions[self.session : self.session + self.clients]
        for number, whole in enumerate(islice(zip(*chosen, strict=False), self.turns)):
            before = text[: self.context] if number == 0 else []
            cut = [(before + added[-self.longest_append :], reply) for added, reply in whole]
            for one in in_turn(contenders, number):
                one.take_turns(cut)


@dataclass(frozen=True)
class Encoding:
    """Requests of 16 passages, which are cut from a session's tool results."""

    model: Callable[[], Path]
    flags: str
    route: str
    body: Callable[[list[str]], Json]

    def server_flags(self) -> str:
        return f"-c 2048 -b 2048 -ub 2048 -np 4 {self.flags}"

    def run(self, contenders: list[Contender], _: list[list[Turn]]) -> None:
        messages = next(recorded.sessions(SESSIONS[2]))[-1]["messages"]
        text = " ".join(str(one["content"]) for one in messages if one["role"] == "tool")
        words = text.split()
        passages = [" ".join(words[at:])[: 100 + at % 500] for at in range(0, 64 * 31, 31)]
        for number in range(4):
            body = self.body(passages[16 * number : 16 * (number + 1)])
            for one in in_turn(contenders, number):
                start = time.monotonic()
                one.server.ok(self.route, body)
                one.seconds += time.monotonic() - start


def of_shape(shape: str) -> Callable[[], Path]:
    return partial(shaped, shape)


CASES: dict[str, Task | Encoding] = {
    "dense IQ4_XS, Q8_0 KV": Task(of_shape("dense 4 IQ4_XS"), 2, flags="-ctk q8_0 -ctv q8_0"),
    "dense Q3_K_M": Task(of_shape("dense 4 Q3_K_M"), 2),
    "window Q4_K_M": Task(of_shape("window 6 Q4_K_M"), 2),
    "MoE UD-IQ3_XXS": Task(of_shape("moe 4 UD-IQ3_XXS"), 4, session=1),
    "MoE UD-IQ4_XS": Task(of_shape("moe 4 UD-IQ4_XS"), 4, session=2),
    "MoE Q4_K_M, four clients": Task(of_shape("moe 4 Q4_K_M"), 1, clients=4),
    "MoE Q4_0": Task(of_shape("moe 4 Q4_0"), 4, session=3),
    "MoE IQ4_NL": Task(of_shape("moe 4 IQ4_NL"), 4),
    "MoE BF16": Task(of_shape("moe 4 BF16"), 2, session=2),
    "SmolLM2 Q8_0": Task(smollm, 4),
    "SmolLM2 Q8_0, appends of 20": Task(smollm, 6, session=1, longest_append=20),
    "SmolLM2 Q8_0, four clients": Task(smollm, 2, clients=4),
    "tiny model, 65,000 tokens": Task(tiny_attention, 8, context=65000),
    "MiniLM embeddings": Encoding(
        partial(encoder, "sentence-transformers/all-MiniLM-L6-v2"),
        "--embeddings",
        "/v1/embeddings",
        lambda passages: {"input": passages},
    ),
    "MiniLM reranking": Encoding(
        partial(encoder, "cross-encoder/ms-marco-MiniLM-L6-v2"),
        "--reranking",
        "/v1/rerank",
        lambda passages: {"query": "How did the council vote?", "documents": passages},
    ),
}


def start(lines: list[str], case: Task | Encoding, flags: str, stack: ExitStack) -> list[Contender]:
    """Leaves out a peer that cannot serve the case, and says so."""
    contenders = []
    for line in lines:
        try:
            contenders.append(
                Contender(line, case.model(), f"{case.server_flags()} {flags}", stack)
            )
        except RuntimeError as error:
            if not contenders:
                raise
            print(f"  {line} does not start: {str(error).splitlines()[-1]}")
    return contenders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("servers", nargs="*", default=list(PROGRAMS), help="as for task.py")
    add("--only", default="", help="the cases whose names match this pattern")
    add("--flags", default="-t 2 -fa on", help="for every server")
    args = parser.parse_args()
    sessions = excerpts()
    for name, case in CASES.items():
        if not re.search(args.only, name):
            continue
        print(name, flush=True)
        with ExitStack() as stack:
            contenders = start(args.servers, case, args.flags, stack)
            case.run(contenders, sessions)
            for one in contenders:
                print(f"  {one.report(contenders[0])}", flush=True)


if __name__ == "__main__":
    main()
