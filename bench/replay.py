"""Replays recorded agent turns token by token, for task.py and cases.py.

Reprise generates the recorded replies, and pays for the grammar that dictates them. A peer, which
is any other server, generates as many tokens of one word, so it must not use drafts.
"""

import shlex
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from conversation import dictate_undrafted
from driver import PROGRAMS, Stopwatch
from harness import MIB, ONE_WORD, WORD, Json, Server
from recorded import Turn

TIMEOUT_SECONDS = 7200  # for one request, which on a large model and a CPU takes minutes


class Contender:
    """A running server, its conversations so far, and the sums of its timings."""

    def __init__(self, line: str, model: Path, flags: str, stack: ExitStack) -> None:
        """`line` is a name in PROGRAMS or a program's path, followed by that server's own flags.

        The server has its defaults but for these flags, and an empty disk cache. `stack` stops it.
        """
        name, *own = shlex.split(line)
        self.label = line
        self.dictates = name == "Reprise"
        self.conversations: defaultdict[int, list[int]] = defaultdict(list)  # by client
        self.sums: Counter[str] = Counter()  # of each field of the answers' `timings`
        self.seconds = 0.0  # that the clients have waited
        empty_cache = {"XDG_CACHE_HOME": stack.enter_context(tempfile.TemporaryDirectory())}
        program, flags = PROGRAMS.get(name, name), f"{flags} {shlex.join(own)}"
        self.server = stack.enter_context(Server(model, flags, program, empty_cache, bare=True))

    def play(self, at_once: Sequence[Turn]) -> None:
        """Continues one conversation for each turn, all at the same time."""
        with Stopwatch() as watch, ThreadPoolExecutor(len(at_once)) as clients:
            answers = list(clients.map(self._ask, range(len(at_once)), at_once))
        self.seconds += watch.seconds
        for timings in answers:
            self.sums.update({key: value or 0 for key, value in timings.items()})

    def _ask(self, client: int, turn: Turn) -> Json:
        added, reply = turn
        tokens = self.conversations[client]
        tokens += added
        fields = dictate_undrafted(reply) if self.dictates else ONE_WORD | {"n_predict": len(reply)}
        body = {"prompt": tokens} | fields
        status, answer = self.server.call("/completion", body, TIMEOUT_SECONDS)
        assert status == 200, answer
        assert answer["timings"]["predicted_n"] == len(reply), answer["timings"]
        tokens += reply if self.dictates else [WORD] * len(reply)
        return answer["timings"]

    def report(self, first: "Contender") -> str:
        """One line of totals, with the time as a multiple of the first server's."""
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
        parts += [
            f"loaded in {self.server.start_seconds:.1f} s",
            f"{self.server.peak_memory() // MIB} MiB",
        ]
        return "; ".join(parts)
