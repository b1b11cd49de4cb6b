"""Agents' sessions that Artificial Analysis recorded, as prompts and replies in Qwen's format.

They are the data of its agentperf-local package, under the Apache License 2.0:
https://github.com/ArtificialAnalysis/aa-agentperf-local
"""

import json
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path

from harness import CACHE, Json

VERSION = "0.3.4"


def package() -> Path:
    path = CACHE / f"agentperf_local-{VERSION}-py3-none-any.whl"
    if not path.exists():
        options = ["-q", "--no-deps", "--python-version=3.12", "--only-binary=:all:", f"-d{CACHE}"]
        wanted = f"agentperf-local=={VERSION}"
        subprocess.run([sys.executable, "-m", "pip", "download", *options, wanted], check=True)
    return path


def spelled(message: Json) -> str:
    parts = [message["content"]] if message.get("content") else []
    for call in message.get("tool_calls") or []:
        lines = ["<tool_call>", f"<function={call['function']['name']}>"]
        for name, value in json.loads(call["function"]["arguments"]).items():
            text = value if isinstance(value, str) else json.dumps(value)
            lines += [f"<parameter={name}>", text, "</parameter>"]
        parts.append("\n".join([*lines, "</function>", "</tool_call>"]))
    return "\n\n".join(parts)


def rendered(request: Json) -> str:
    tools = "\n".join(map(json.dumps, request["tools"]))
    example = {"function": {"name": "example", "arguments": '{"name": "value"}'}}
    system = f"<tools>\n{tools}\n</tools>\n\n{spelled({'tool_calls': [example]})}"
    turns = [("system", system)]
    for message in request["messages"]:
        if message["role"] == "tool":
            turns.append(("user", f"<tool_response>\n{message['content']}\n</tool_response>"))
        else:
            turns.append((message["role"], spelled(message)))
    history = "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in turns)
    return history + "<|im_start|>assistant\n"


def sessions(pattern: str) -> Iterator[list[Json]]:
    """The requests of each session whose name matches."""
    with zipfile.ZipFile(package()) as archive:
        for name in sorted(archive.namelist()):
            if fnmatch(name, f"*/agentperf-default-v1/traces/{pattern}.jsonl"):
                yield [json.loads(line) for line in archive.read(name).splitlines()]


def exchanges(pattern: str, turns: int | None) -> Iterator[tuple[str, str]]:
    """Each prompt and its reply, in the first turns of the sessions whose names match."""
    for requests in sessions(pattern):
        for request, following in list(pairwise(requests))[:turns]:
            replies = [one for one in following["messages"] if one["role"] == "assistant"]
            yield rendered(request), spelled(replies[-1])
