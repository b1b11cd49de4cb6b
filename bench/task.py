"""Times one recorded agent task, whole, on Reprise and on peers that take turns at each request.

The task only appends, so nothing is prefilled twice and the cache gains nothing. Reprise generates
the recorded replies, and pays for the grammar that dictates them. Where the recording counts more
tokens than it shows, noise that no draft can guess stands for the reasoning. A peer generates as
many tokens of one word, so it must not draft.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

import models
import recorded
from driver import PROGRAMS, take_turns
from replay import Contender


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
    add("--template", type=Path, default=models.TOOL_TEMPLATE, help="the shaped model's")
    add("--flags", default="-c 32768 -t 2 -np 1", help="for every server")
    add("--session", default="django__django-15851")
    add("--turns", type=int, default=1000, help="only the first so many")
    args = parser.parse_args()
    model = args.model or models.shaped(args.shape, args.template)
    (requests,) = recorded.sessions(args.session)
    with ExitStack() as stack:
        contenders = [Contender(line, model, args.flags, stack) for line in args.servers]
        turns = recorded.turns(contenders[0].server, requests[: args.turns + 1])
        take_turns(contenders, ([turn] for turn in turns), Contender.play)
        for one in contenders:
            print(one.report(contenders[0]))


if __name__ == "__main__":
    main()
