"""The workloads from real agents: sessions that Artificial Analysis recorded, as chat requests.

They are the data of its agentperf-local package, under the Apache License 2.0:
https://github.com/ArtificialAnalysis/aa-agentperf-local
"""

import json
import random
import subprocess
import sys
import zipfile
from collections import deque
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path

from harness import CACHE, Json, Server

VERSION = "0.3.4"
END = "<|im_end|>"

Turn = tuple[list[int], list[int]]  # the tokens that a request adds, and those of its reply


def package() -> Path:
    """The package's wheel, which pip downloads on the first call. It is never installed."""
    path = CACHE / f"agentperf_local-{VERSION}-py3-none-any.whl"
    if not path.exists():
        options = ["-q", "--no-deps", "--python-version=3.12", "--only-binary=:all:", f"-d{CACHE}"]
        wanted = f"agentperf-local=={VERSION}"
        subprocess.run([sys.executable, "-m", "pip", "download", *options, wanted], check=True)
    return path


def reply_text(message: Json) -> str:
    """An assistant's message as a Qwen model would generate it, with its tool calls."""
    parts = [message["content"]] if message.get("content") else []
    for call in message.get("tool_calls") or []:
        lines = ["<tool_call>", f"<function={call['function']['name']}>"]
        for name, value in json.loads(call["function"]["arguments"]).items():
            text = value if isinstance(value, str) else json.dumps(value)
            lines += [f"<parameter={name}>", text, "</parameter>"]
        parts.append("\n".join([*lines, "</function>", "</tool_call>"]))
    return "\n\n".join(parts)


def sessions(pattern: str) -> Iterator[list[Json]]:
    """The requests of each session whose name matches this shell pattern."""
    with zipfile.ZipFile(package()) as archive:
        for name in sorted(archive.namelist()):
            if fnmatch(name, f"*/agentperf-default-v1/traces/{pattern}.jsonl"):
                yield [json.loads(line) for line in archive.read(name).splitlines()]


def interleaved(sessions: list[list[Json]], at_once: int) -> Iterator[Json]:
    """One request from each of `at_once` sessions in rotation. A new one replaces any that ends."""
    waiting = deque(map(deque, sessions))
    active = deque(waiting.popleft() for _ in range(min(at_once, len(waiting))))
    while active:
        yield active[0].popleft()
        if active[0]:
            active.rotate(-1)
            continue
        active.popleft()
        if waiting:
            active.append(waiting.popleft())


def turns(server: Server, requests: list[Json]) -> Iterator[Turn]:
    """One session as turns that only append tokens. `server` renders and tokenises them, in ChatML.

    A request's reply is the last assistant message of the next request. Where the recording counts
    more reply tokens than it shows, random tokens that no draft can guess stand for the reasoning.
    """
    rng = random.Random(0)
    for number, (request, following) in enumerate(pairwise(requests)):
        options = {"tools": request["tools"], "chat_template_kwargs": {"enable_thinking": False}}
        text = server.render(request["messages"], **options)
        if number > 0:  # keep only what follows the previous reply
            last_reply = text.rindex("<|im_start|>assistant", 0, text.rindex(END))
            text = text[text.index(END, last_reply) :]
        replies = [one for one in following["messages"] if one["role"] == "assistant"]
        reply = server.tokens(reply_text(replies[-1]))
        hidden = request["recorded_completion_tokens"] - len(reply)
        yield server.tokens(text), [rng.randrange(1000, 40000) for _ in range(hidden)] + reply
