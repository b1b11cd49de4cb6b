"""Agents' sessions that Artificial Analysis recorded, as requests, with replies in Qwen's format.

They are the data of its agentperf-local package, under the Apache License 2.0:
https://github.com/ArtificialAnalysis/aa-agentperf-local
"""

import json
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from harness import CACHE, ROOT, Json

VERSION = "0.3.4"
TEMPLATE = ROOT / "tests/chat/templates/qwen.jinja"  # a small one that writes tools as Qwen does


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


def sessions(pattern: str) -> Iterator[list[Json]]:
    """The requests of each session whose name matches."""
    with zipfile.ZipFile(package()) as archive:
        for name in sorted(archive.namelist()):
            if fnmatch(name, f"*/agentperf-default-v1/traces/{pattern}.jsonl"):
                yield [json.loads(line) for line in archive.read(name).splitlines()]
