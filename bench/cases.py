"""Times many models, quantisations and kinds of work, on Reprise and on peers that take turns.

Each case is an excerpt of a recorded task that task.py does not use, and is replayed as task.py
does it. The table gives how many times as long each peer took as Reprise.
"""

import argparse
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import models
import recorded
from driver import PROGRAMS, Stopwatch, take_turns
from harness import Json, Server
from recorded import Turn
from replay import Contender

SESSIONS = (
    "django__django-14500",
    "sphinx-doc__sphinx-10614",
    "task_meeting_council_votes",
    "task_meeting_council_budget",
)
# The first turns of a session only look around, and repeat nothing yet.
FIRST_TURN = 4


def excerpts() -> list[list[Turn]]:
    """Each session's turns. All the tasks' models have SmolLM2's vocabulary, so one copy serves."""
    with Server(models.smollm_q8_0(), f"--chat-template-file {models.TOOL_TEMPLATE}") as server:
        sessions = (next(recorded.sessions(name)) for name in SESSIONS)
        return [list(islice(recorded.turns(server, one), FIRST_TURN, None)) for one in sessions]


@dataclass(frozen=True)
class Task:
    """Turns of recorded sessions. Of each tool result, only the end is kept."""

    model: Callable[[], Path]
    turns: int
    session: int = 0  # the first client's index in SESSIONS; further clients take the next ones
    clients: int = 1
    longest_append: int = 300  # tokens kept of each tool result
    context: int = 0  # tokens of the sessions' text that the first turn starts with
    flags: str = ""

    def server_flags(self) -> str:
        return f"-c {self.context + 8192 * self.clients} -np {self.clients} {self.flags}"

    def run(self, contenders: list[Contender], sessions: list[list[Turn]]) -> None:
        take_turns(contenders, self._rounds(sessions), Contender.play)

    def _rounds(self, sessions: list[list[Turn]]) -> Iterator[list[Turn]]:
        """Each round has one turn for each client."""
        text = [token for session in sessions for added, _ in session for token in added]
        chosen = sessions[self.session : self.session + self.clients]
        for number, whole in enumerate(islice(zip(*chosen, strict=False), self.turns)):
            before = text[: self.context] if number == 0 else []
            yield [(before + added[-self.longest_append :], reply) for added, reply in whole]


@dataclass(frozen=True)
class Encoding:
    """Four requests to an encoder, each of 16 passages from a session's tool results."""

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
        # 64 overlapping passages, of 100 to 600 characters.
        passages = [" ".join(words[at:])[: 100 + at % 500] for at in range(0, 64 * 31, 31)]

        def send(contender: Contender, body: Json) -> None:
            with Stopwatch() as watch:
                contender.server.ok(self.route, body)
            contender.seconds += watch.seconds

        take_turns(contenders, (self.body(passages[at : at + 16]) for at in range(0, 64, 16)), send)


def of_shape(shape: str) -> Callable[[], Path]:
    return partial(models.shaped, shape)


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
    "SmolLM2 Q8_0": Task(models.smollm_q8_0, 4),
    "SmolLM2 Q8_0, appends of 20": Task(models.smollm_q8_0, 6, session=1, longest_append=20),
    "SmolLM2 Q8_0, four clients": Task(models.smollm_q8_0, 2, clients=4),
    "tiny model, 65,000 tokens": Task(partial(models.worded, "attention", 49200), 8, context=65000),
    "MiniLM embeddings": Encoding(
        partial(models.encoder, models.EMBEDDER),
        "--embeddings",
        "/v1/embeddings",
        lambda passages: {"input": passages},
    ),
    "MiniLM reranking": Encoding(
        partial(models.encoder, models.RANKER),
        "--reranking",
        "/v1/rerank",
        lambda passages: {"query": "How did the council vote?", "documents": passages},
    ),
}


def start(lines: list[str], case: Task | Encoding, flags: str, stack: ExitStack) -> list[Contender]:
    """Starts a server for each line. A peer that cannot serve the case is reported and left out."""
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
